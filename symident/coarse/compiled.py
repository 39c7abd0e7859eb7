"""Expressions of the model language as derivatives, floats and numpy functions."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import sympy
from scipy import special

from symident.coarse.concave import Floats

_NAMES = {
    "expit": special.expit,
    "Phi": special.ndtr,
    "exp": np.exp,
    "log": np.log,
    "sqrt": np.sqrt,
    "abs": np.abs,
    "sign": np.sign,
}


def derivative(expr: Any, x: Any) -> Any:
    """Differentiate only the factors and terms that hold the parameter, which is much quicker."""
    if expr == x:
        return sympy.S.One
    if expr.is_Add:
        return sympy.Add(*(derivative(e, x) for e in expr.args if x in e.free_symbols))
    if expr.is_Mul:
        parts = expr.args
        return sympy.Add(
            *(
                sympy.Mul(*parts[:k], derivative(e, x), *parts[k + 1 :])
                for k, e in enumerate(parts)
                if x in e.free_symbols
            )
        )
    if expr.is_Pow and expr.exp.is_number:
        return expr.exp * expr.base ** (expr.exp - 1) * derivative(expr.base, x)
    return expr.diff(x)


def function(free: Sequence[Any], exprs: Sequence[Any]) -> Callable[[Floats], Floats]:
    """Return the expressions as a function of one point, or of many given as a column each.

    Users' names are replaced before any code is made. What has no real value gives NaN.
    """
    own = {x: sympy.Symbol(f"x{k}") for k, x in enumerate(free)}
    plain = [e.xreplace(own) for e in exprs]
    compute = sympy.lambdify(list(own.values()), plain, [_NAMES, "math"], docstring_limit=0)

    def at(point: Floats) -> Floats:
        try:
            values = compute(*point)
            if point.ndim > 1:
                values = [np.broadcast_to(value, point.shape[1:]) for value in values]
            return np.array(values, float)
        except (ArithmeticError, TypeError):  # Only constants are Python's own numbers.
            return np.full((len(plain), *point.shape[1:]), math.nan)

    return at


def approximate(number: Any) -> Any:
    """Return a fraction as it is, and any other constant as a float."""
    if number.is_Rational:
        return number
    with np.errstate(all="ignore"):
        return float(function([], [number])(np.zeros(0))[0])
