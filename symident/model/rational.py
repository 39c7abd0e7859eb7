"""Find the rational functions of probabilities inside an expression.

Identification is a question about rational functions of the table entries. A logarithm or an
exponential on top of one changes nothing, because it is one-to-one; `core` strips it.
"""

import math
from collections.abc import Callable, Iterator
from fractions import Fraction

from symident.model.expressions import FUNCTIONS, MAX_POWER, Apply, Expr, combine, power, subtract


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
    product = _logarithms(expr, Fraction(1))
    return _product(product[0]) if product else None


def zero_set(expr: Expr) -> Expr | None:
    """Return a rational expression that vanishes exactly where this does, if one is evident."""
    if is_rational(expr):
        return expr
    product = _logarithms(expr, Fraction(1))
    if product is None or product[1]:
        return None
    ratio = _product(product[0])
    return None if ratio is None else subtract(ratio, Fraction(1))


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


def _logarithms(expr: Expr, scale: Fraction) -> tuple[list[tuple[Expr, Fraction]], Fraction] | None:
    """Write scale * expr as a sum of multiples of logarithms, plus a constant."""
    if isinstance(expr, Fraction):
        return [], scale * expr
    if not isinstance(expr, Apply):
        return None
    if expr.op == "log" and is_rational(expr.args[0]):
        return [(expr.args[0], scale)], Fraction(0)
    if expr.op == "+":
        sums = [_logarithms(arg, scale) for arg in expr.args]
        terms = [term for term in sums if term]
        if len(terms) < len(sums):
            return None
        return [log for logs, _ in terms for log in logs], sum((c for _, c in terms), Fraction(0))
    if expr.op in ("*", "/") and len(expr.args) == 2:
        left, right = expr.args
        if isinstance(right, Fraction):
            return _logarithms(left, scale * right if expr.op == "*" else scale / right)
        if isinstance(left, Fraction) and expr.op == "*":
            return _logarithms(right, scale * left)
    return None


def _product(logs: list[tuple[Expr, Fraction]]) -> Expr | None:
    unit = Fraction(
        math.gcd(*(c.numerator for _, c in logs)), math.lcm(*(c.denominator for _, c in logs))
    )
    if any(abs(c / unit) > MAX_POWER for _, c in logs):
        return None
    return combine("*", Fraction(1), *(power(arg, c / unit) for arg, c in logs))
