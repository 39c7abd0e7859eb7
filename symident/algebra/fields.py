"""Real algebraic numbers: exact arithmetic in Q(a), and recognising them from their digits.

What is recognised is only a guess, which the caller checks exactly.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import TypeAlias

import numpy as np
from flint import arb, arb_poly, ctx, fmpq, fmpq_poly, fmpz_mat, fmpz_poly

from symident import budget
from symident.algebra.rings import RATIONALS, Array, to_fraction
from symident.numerics.arrays import Floats, Ints


@dataclass(frozen=True)
class Field:
    """Q(a), where a is a real root, counted from the lowest, of an irreducible polynomial."""

    coefficients: tuple[int, ...]
    """From the constant term up."""
    root: int

    @cached_property
    def modulus(self) -> fmpq_poly:
        return fmpq_poly(list(self.coefficients))

    def is_valid(self) -> bool:
        factors = self.modulus.factor()[1]
        irreducible = len(factors) == 1 and factors[0][1] == 1
        return irreducible and 0 <= self.root < len(self.real_roots())

    def real_roots(self) -> list[arb]:
        """Return disjoint balls around the real roots, at the working precision."""
        roots = fmpz_poly(list(self.coefficients)).complex_roots()
        return sorted((z.real for z, _ in roots if z.imag.is_zero()), key=arb.mid)

    def element(self, coefficients: Sequence[Fraction | fmpq]) -> "Algebraic":
        return Algebraic(self, fmpq_poly([RATIONALS.number(c) for c in coefficients]))


class Algebraic:
    """A polynomial in a field's root. It mixes with integers and FLINT's rationals."""

    def __init__(self, field: Field, polynomial: fmpq_poly) -> None:
        self.field = field
        self.polynomial = polynomial % field.modulus

    def __add__(self, other: "Operand") -> "Algebraic":
        return Algebraic(self.field, self.polynomial + _polynomial(other))

    def __mul__(self, other: "Operand") -> "Algebraic":
        return Algebraic(self.field, self.polynomial * _polynomial(other))

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> "Algebraic":
        return Algebraic(self.field, -self.polynomial)

    def __sub__(self, other: "Operand") -> "Algebraic":
        return Algebraic(self.field, self.polynomial - _polynomial(other))

    def __rsub__(self, other: "Operand") -> "Algebraic":
        return Algebraic(self.field, _polynomial(other) - self.polynomial)

    def __truediv__(self, other: "Operand") -> "Algebraic":
        if other == 0:
            raise ZeroDivisionError
        unit, inverse, _ = _polynomial(other).xgcd(self.field.modulus)
        return Algebraic(self.field, self.polynomial * inverse / unit[0])

    def __rtruediv__(self, other: "Operand") -> "Algebraic":
        return Algebraic(self.field, _polynomial(other)) / self

    def __eq__(self, other: object) -> bool:
        return bool(self.polynomial == _polynomial(other))

    def __gt__(self, other: "Operand") -> bool:
        return bool(self != other and (self - other).floor() >= 0)

    def floor(self) -> int:
        """Return the floor. A number that is not rational is no integer, so this ends."""
        if self.polynomial.degree() < 1:
            return math.floor(to_fraction(self.polynomial[0]))
        bits = 128
        while True:
            budget.check()
            with ctx.workprec(bits):
                root = self.field.real_roots()[self.field.root]
                result = arb_poly(self.polynomial)(root).floor().unique_fmpz()
            if result is not None:
                return int(result)
            bits *= 2


Operand: TypeAlias = "Algebraic | fmpq | int"


def _polynomial(number: "Operand") -> fmpq_poly:
    return number.polynomial if isinstance(number, Algebraic) else fmpq_poly([number])


def refine(
    residual: Callable[[Array], Array], jacobian: Floats, point: Array, free: Ints, bits: int
) -> Array | None:
    """Improve a solution, held as balls, to this many bits by reusing one float Jacobian."""
    inverse = np.linalg.pinv(jacobian[:, free])
    point = point.copy()
    previous = arb(1)
    while True:
        budget.check()
        errors = [value.mid() for value in residual(point)]
        size = max(map(abs, errors))
        if size < arb(2) ** -bits:
            return point
        if not size < previous / 16:
            return None
        previous = size
        step = inverse @ np.array([float(error / size) for error in errors])
        for i, change in zip(free, step.tolist(), strict=True):
            point[i] = (point[i] - size * change).mid()


def midpoint(ball: arb) -> Fraction:
    mantissa, exponent = ball.mid().man_exp()
    return int(mantissa) * Fraction(2) ** int(exponent)


def recognise_rational(value: Fraction, bits: int) -> Fraction | None:
    """Return the fraction that agrees with a value to about this many bits, if a short one does."""
    guess = value.limit_denominator(1 << (bits // 2 - 12))
    return guess if abs(guess - value) * (1 << bits) < 1 else None


def recognise_algebraic(
    values: Sequence[Fraction], bits: int, max_degree: int
) -> tuple[Field, list[list[Fraction]]] | None:
    """Guess, by lattice reduction, one field that holds the values, and their coefficients."""
    with ctx.workprec(bits + 64):
        balls = [arb(RATIONALS.number(value)) for value in values]
        best: tuple[list[int], arb] | None = None
        for generator in balls:
            if best and _express(generator, *best, bits):
                continue
            relations = (
                _relation([generator**k for k in range(degree + 1)], bits)
                for degree in range(len(best[0]) if best else 1, max_degree + 1)
            )
            relation = next(filter(None, relations), None)
            if relation is None or not Field(tuple(relation), 0).is_valid():
                return None
            best = relation, generator
        if best is None:
            return None
        roots = Field(tuple(best[0]), 0).real_roots()
        coefficients = [_express(ball, *best, bits) for ball in balls]
        if not roots or not all(coefficients):
            return None
        nearest = min(range(len(roots)), key=lambda k: abs(roots[k] - best[1]).mid())
        return Field(tuple(best[0]), nearest), coefficients


def _express(value: arb, minimal: list[int], root: arb, bits: int) -> list[Fraction]:
    """Write a value as a polynomial in the root, or return []."""
    derivative = fmpq_poly(minimal).derivative()
    # Times the minimal polynomial's derivative, a value has far smaller coefficients.
    scale = arb_poly(derivative)(root)
    lead = fmpq(minimal[-1])
    powers = [root**k for k in range(len(minimal) - 1)]
    relation = _relation([*powers, value * scale / arb(lead)], bits)
    if not relation or not relation[-1]:
        return []
    field = Field(tuple(minimal), 0)
    above = Algebraic(field, fmpq_poly(relation[:-1]) * -lead / relation[-1])
    return [to_fraction(c) for c in (above / Algebraic(field, derivative)).polynomial.coeffs()]


def _relation(numbers: list[arb], bits: int) -> list[int] | None:
    """Return integers, too small to be chance, whose combination of the numbers is zero."""
    budget.check()
    if not all(number.is_finite() for number in numbers):
        return None
    count = len(numbers)
    rows = [
        [int(i == j) for j in range(count)] + [int(midpoint(number) * (1 << bits))]
        for i, number in enumerate(numbers)
    ]
    shortest = [int(x) for x in fmpz_mat(rows).lll().tolist()[0]]
    small = max(abs(x) for x in shortest).bit_length() < bits // count - 16
    return shortest[:-1] if small else None
