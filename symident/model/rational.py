"""Find the rational functions of probabilities inside an expression.

Identification is a question about rational functions of the table entries. A logarithm or an
exponential on top of one changes nothing, because it is one-to-one; `core` strips it.
"""

import math
from collections.abc import Callable, Iterator
from fractions import Fraction

from symident.model import expressions as ex
from symident.model.expressions import FUNCTIONS, MAX_POWER, Apply, Expr


def is_rational(expr: Expr) -> bool:
    return not isinstance(expr, Apply) or (
        expr.op not in FUNCTIONS and all(map(is_rational, expr.args))
    )


def parts(expr: Expr) -> Iterator[Expr]:
    """Yield the largest rational subexpressions, which together determine the expression."""
    if isinstance(expr, Apply) and not is_rational(expr):
        for arg in expr.args:
            yield from parts(arg)
    else:
        yield expr


def core(expr: Expr) -> Expr | None:
    """Return a rational expression of which this is a one-to-one function, if one is evident."""
    if not isinstance(expr, Apply) or is_rational(expr):
        return expr
    varying = [arg for arg in expr.args if not isinstance(arg, Fraction)]
    if expr.op in FUNCTIONS:
        return core(expr.args[0])
    if len(varying) == 1 and expr.op != "^" and 0 not in expr.args:
        return core(varying[0])
    logarithm = _as_logarithm(expr)
    return logarithm[0] if logarithm else None


def zero_set(expr: Expr) -> Expr | None:
    """Return a rational expression that vanishes exactly where this does, if one is evident."""
    if is_rational(expr):
        return expr
    ratio, constant = _as_logarithm(expr) or (None, None)
    return None if ratio is None or constant else ex.subtract(ratio, Fraction(1))


def write_value(expr: Expr, value: Callable[[Expr], str]) -> str:
    """Write an expression with each of its rational parts replaced by that part's value."""
    if not isinstance(expr, Apply) or is_rational(expr):
        return value(expr)
    written = [write_value(arg, value) for arg in expr.args]
    if expr.op in FUNCTIONS:
        return f"{expr.op}({written[0]})"
    return f" {expr.op} ".join(
        p if p.isdigit() or p.startswith(FUNCTIONS) else f"({p})" for p in written
    )


def _as_logarithm(expr: Expr) -> tuple[Expr, Fraction] | None:
    """Write a sum of logarithms as a multiple of one. Return its argument, and what is added."""
    logs, constant = [], Fraction(0)
    for scale, term in ex.summands(expr):
        if isinstance(term, Fraction):
            constant += scale * term
        elif isinstance(term, Apply) and term.op == "log" and is_rational(term.args[0]):
            logs.append((term.args[0], scale))
        else:
            return None
    unit = Fraction(
        math.gcd(*(c.numerator for _, c in logs)), math.lcm(*(c.denominator for _, c in logs))
    )
    if any(abs(c / unit) > MAX_POWER for _, c in logs):
        return None
    return ex.combine("*", Fraction(1), *(ex.power(arg, c / unit) for arg, c in logs)), constant
