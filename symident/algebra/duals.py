"""A ring whose numbers carry their derivatives through any computation on arrays."""

from collections.abc import Collection
from fractions import Fraction

from symident.algebra.rings import Array, Ring


class Duals(Ring):
    """Numbers of another ring along a last axis: a value, and then its derivatives.

    A constant has a last axis of length one. It may multiply, but may not be added.
    """

    def __init__(self, base: Ring) -> None:
        self.base, self.dtype = base, base.dtype

    def array(self, values: Collection[Fraction]) -> Array:
        return self.base.array(values)

    def reduce(self, a: Array) -> Array:
        return self.base.reduce(a)

    def mul(self, a: Array, b: Array) -> Array:
        product = self.base.mul(a, b[..., :1])
        if b.shape[-1] > 1:
            product[..., 1:] = self.reduce(product[..., 1:] + self.base.mul(b[..., 1:], a[..., :1]))
        return product

    def inverse(self, a: Array) -> Array:
        value = self.base.inverse(a[..., :1])
        result = self.base.mul(a, self.reduce(-self.base.mul(value, value)))
        result[..., :1] = value
        return result
