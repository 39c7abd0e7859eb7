"""Values with their gradients, under the four operations, in any ring."""

from dataclasses import dataclass
from fractions import Fraction

from symident.algebra.rings import Array, Ring


@dataclass(frozen=True, eq=False)
class Jet:
    """A value at each point. The gradient, with a row for each entry, is None if it is zero."""

    ring: Ring
    value: Array
    gradient: Array | None = None

    @classmethod
    def constant(cls, ring: Ring, number: Fraction) -> "Jet":
        return cls(ring, ring.array([number]))

    def __add__(self, other: "Jet") -> "Jet":
        value = self.ring.reduce(self.value + other.value)
        return Jet(self.ring, value, self._add(self.gradient, other.gradient))

    def __mul__(self, other: "Jet") -> "Jet":
        gradient = self._add(self._scaled(other.value), other._scaled(self.value))
        return Jet(self.ring, self.ring.mul(self.value, other.value), gradient)

    def __truediv__(self, other: "Jet") -> "Jet":
        inverse = self.ring.inverse(other.value)
        slope = self.ring.reduce(-self.ring.mul(inverse, inverse))
        return self * Jet(self.ring, inverse, other._scaled(slope))

    def _scaled(self, factor: Array) -> Array | None:
        return None if self.gradient is None else self.ring.mul(self.gradient, factor)

    def _add(self, a: Array | None, b: Array | None) -> Array | None:
        return b if a is None else a if b is None else self.ring.reduce(a + b)
