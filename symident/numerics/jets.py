"""Forward differentiation: the rules for sums, products and functions, written once.

The rules only add and multiply, so they serve floats, arrays, balls, residues and sympy's
expressions alike. Derivatives are sparse: one that is left out is 0.
"""

from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any, Generic, NamedTuple, Protocol, Self, TypeVar

import numpy as np

from symident.numerics.arrays import Floats
from symident.numerics.functions import FUNCTIONS


class Arithmetic(Protocol):
    def __add__(self, other: Self, /) -> Self: ...

    def __mul__(self, other: Self, /) -> Self: ...


Number = TypeVar("Number", bound=Arithmetic)
Partials = dict[Any, Number]
"""Derivatives, each under whatever names its variable or its pair of variables."""

Differentiated = tuple[float, Floats]
"""A float, and its gradient as one vector."""


class Jet(NamedTuple, Generic[Number]):
    """A value with its derivatives."""

    value: Number
    gradient: Partials[Number]
    hessian: Partials[Number] | None = None
    """The second derivative in each pair (p, q) with p <= q. None if those are not wanted."""


def add(*terms: Jet[Number]) -> Jet[Number]:
    """Return a sum."""
    value = terms[0].value
    for term in terms[1:]:
        value = value + term.value
    gradient = _total(term.gradient for term in terms)
    hessians = [term.hessian for term in terms if term.hessian is not None]
    hessian = _total(hessians) if len(hessians) == len(terms) else None
    return Jet(value, gradient, hessian)


def multiply(*factors: Jet[Number]) -> Jet[Number]:
    """Return a product."""
    return reduce(_product, factors)


def chain(
    inner: Jet[Number], value: Number, first: Number, second: Number | None = None
) -> Jet[Number]:
    """Return a function of a jet, from the function's value and derivatives there."""
    gradient = _scaled(inner.gradient, first)
    if inner.hessian is None or second is None:
        return Jet(value, gradient)
    curved = _scaled(inner.gradient, second).items()
    outer = {(p, q): a * b for p, a in inner.gradient.items() for q, b in curved if p <= q}
    return Jet(value, gradient, _add_scaled(outer, inner.hessian, first))


def apply(operation: str, args: Sequence[Jet[Floats]]) -> Jet[Floats]:
    """Apply +, *, ^ with a constant exponent, or one of the `FUNCTIONS`, to jets of floats."""
    if operation == "+":
        return add(*args)
    if operation == "*":
        return multiply(*args)
    if operation == "^":
        return _power(args[0], float(args[1].value))
    inner, function = args[0], FUNCTIONS[operation]
    value = function.value(inner.value)
    if not inner.gradient:
        return Jet(value, {}, inner.hessian)
    return chain(inner, value, *function.derivatives(inner.value, value))


def compose(operation: str, args: Sequence[Differentiated]) -> Differentiated:
    """Do as `apply` does, for floats that each have their gradient in one vector. Also divide."""
    if operation == "/":  # A power of a tiny divisor would overflow.
        (top, above), (bottom, below) = args
        quotient = np.float64(top) / bottom
        return quotient, (above - quotient * below) / bottom
    scalars: list[Jet[Any]] = [Jet(np.float64(value), {0: vector}) for value, vector in args]
    result = apply(operation, scalars)
    return np.float64(result.value), result.gradient[0]


def _power(base: Jet[Floats], exponent: float) -> Jet[Floats]:
    x = base.value
    if not base.gradient:
        return Jet(x**exponent, {}, base.hessian)
    first = exponent * x ** (exponent - 1)
    second = None if base.hessian is None else exponent * (exponent - 1) * x ** (exponent - 2)
    return chain(base, x**exponent, first, second)


def _product(a: Jet[Number], b: Jet[Number]) -> Jet[Number]:
    gradient = _add_scaled(_scaled(a.gradient, b.value), b.gradient, a.value)
    if a.hessian is None or b.hessian is None:
        return Jet(a.value * b.value, gradient)
    hessian = _add_scaled(_scaled(a.hessian, b.value), b.hessian, a.value)
    for p, left in a.gradient.items():
        for q, right in b.gradient.items():
            term = (left + left) * right if p == q else left * right
            pair = (p, q) if p < q else (q, p)
            hessian[pair] = hessian[pair] + term if pair in hessian else term
    return Jet(a.value * b.value, gradient, hessian)


def _add_scaled(
    total: Partials[Number], partials: Partials[Number], scale: Number
) -> Partials[Number]:
    """Add a multiple of some derivatives to others, in place."""
    for key, partial in partials.items():
        total[key] = total[key] + partial * scale if key in total else partial * scale
    return total


def _scaled(partials: Partials[Number], scale: Number) -> Partials[Number]:
    return {key: partial * scale for key, partial in partials.items()}


def _total(parts: Iterable[Partials[Number]]) -> Partials[Number]:
    total: Partials[Number] = {}
    for part in parts:
        for key, partial in part.items():
            total[key] = total[key] + partial if key in total else partial
    return total
