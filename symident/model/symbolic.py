"""A query's arithmetic and integrands in sympy, which closed forms and quadrature both use."""

from collections.abc import Callable, Mapping
from fractions import Fraction

import sympy

from symident.errors import InputError
from symident.model.expressions import Among, Comparison, Expr, Variable, interpret
from symident.model.functions import FUNCTIONS, indicator, symbol
from symident.model.level_values import LevelValue

_OPERATIONS: Mapping[str, Callable[..., sympy.Expr]] = {
    **FUNCTIONS,
    "+": sympy.Add,
    "*": sympy.Mul,
    "/": lambda a, b: a / b,
    "^": sympy.Pow,
}


def apply(op: str, args: list[sympy.Expr]) -> sympy.Expr:
    return _OPERATIONS[op](*args)


def as_sympy(expr: Expr | str) -> sympy.Expr:
    """Return an integrand, in the symbols of the nodes."""
    if isinstance(expr, str):
        raise InputError(
            f"A variable is compared with the word {expr}, but it has no such level. List its "
            "levels under [variables]."
        )
    return interpret(expr, _leaf, apply)


def _leaf(expr: Expr) -> sympy.Expr:
    if isinstance(expr, Variable):
        if expr.values == tuple(range(len(expr.values))):
            return symbol(expr.component)
        return LevelValue(symbol(expr.component), *map(sympy.Rational, expr.values))
    if isinstance(expr, Among):
        return sympy.Add(*(indicator(sympy.Eq(symbol(expr.node), k)) for k in expr.levels))
    if isinstance(expr, Comparison):
        return indicator(sympy.Rel(as_sympy(expr.left), as_sympy(expr.right), expr.sign))
    assert isinstance(expr, Fraction)
    return sympy.Rational(expr)
