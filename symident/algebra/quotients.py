"""Ratios of FLINT polynomials, under the four operations."""

from dataclasses import dataclass
from typing import Any

from symident import budget
from symident.errors import UnsettledError

MAX_PRODUCT = 2_000_000


@dataclass(frozen=True, eq=False)
class Quotient:
    """No common factor is cancelled unless the denominators are equal."""

    above: Any
    below: Any

    def cancelled(self) -> "Quotient":
        if self.below.is_one():
            return self
        common = self.above.gcd(self.below)
        common *= (self.below / common).leading_coefficient()
        return Quotient(self.above / common, self.below / common)

    def __add__(self, other: "Quotient") -> "Quotient":
        if self.below == other.below:
            return Quotient(self.above + other.above, self.below)
        above = product(self.above, other.below) + product(other.above, self.below)
        return Quotient(above, product(self.below, other.below))

    def __mul__(self, other: "Quotient") -> "Quotient":
        return Quotient(product(self.above, other.above), product(self.below, other.below))

    def __truediv__(self, other: "Quotient") -> "Quotient":
        if other.above.is_zero():
            raise ZeroDivisionError
        return self * Quotient(other.below, other.above)


def product(a: Any, b: Any) -> Any:
    """Multiply two polynomials, unless the result may be too large to work with."""
    budget.check()
    if len(a) * len(b) > MAX_PRODUCT:
        raise UnsettledError("An expression is too large to expand as a polynomial.")
    return a * b
