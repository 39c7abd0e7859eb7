"""A ring in which a computation bounds the degree and the bits of its own result."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from symident.algebra.rings import Array, Objects


@dataclass(frozen=True, eq=False)
class Atom:
    """An integer polynomial, of which `size` bounds the degree plus the bits of its norm."""

    size: int


class Product:
    """A rational function, as powers of atoms. It stands for the function only in size."""

    def __init__(self, powers: Mapping[Atom, int]) -> None:
        self.powers = powers

    def __mul__(self, other: "Product") -> "Product":
        powers = dict(self.powers)
        for atom, power in other.powers.items():
            powers[atom] = powers.get(atom, 0) + power
        return Product({atom: power for atom, power in powers.items() if power})

    def __truediv__(self, other: "Product") -> "Product":
        return self * Product({atom: -power for atom, power in other.powers.items()})

    def __add__(self, other: "Product") -> "Product":
        return _sum([self, other])

    __sub__ = __add__


class Products(Objects):
    """The ring of `Product`. A sum is a new atom, times the factor that its terms share."""

    def __init__(self) -> None:
        super().__init__(self._constant)
        self._sums: dict[Hashable, Product] = {}

    def variables(self, count: int) -> Array:
        return np.fromiter((Product({Atom(1): 1}) for _ in range(count)), object, count)

    def sum(self, a: Array, axes: tuple[int, ...]) -> Array:
        (axis,) = axes
        moved = np.moveaxis(a, axis, -1)
        totals = (self._total(terms) for terms in moved.reshape(-1, moved.shape[-1]).tolist())
        return np.fromiter(totals, object).reshape(moved.shape[:-1])

    def _total(self, terms: list[Product]) -> Product:
        key = tuple(terms)
        if key not in self._sums:
            self._sums[key] = _sum(terms)
        return self._sums[key]

    @staticmethod
    def _constant(value: Fraction) -> Product:
        parts = zip(map(abs, value.as_integer_ratio()), (1, -1), strict=True)
        return Product({Atom(part.bit_length()): power for part, power in parts if part > 1})


def size_over_one_denominator(functions: Iterable[Product]) -> int:
    """Bound the size of each numerator, and of the denominator, once they share that."""
    _, size = _common_factor([*functions, Product({})])
    return size


def _sum(terms: list[Product]) -> Product:
    if len(terms) == 1:
        return terms[0]
    common, size = _common_factor(terms)
    return Product({**common, Atom(size + math.ceil(math.log2(len(terms)))): 1})


def _common_factor(terms: list[Product]) -> tuple[dict[Atom, int], int]:
    """Return the least power of each atom, and the greatest size of a term divided by those."""
    least: dict[Atom, int] = {}
    holders: Counter[Atom] = Counter()
    for term in terms:
        holders.update(term.powers.keys())
        for atom, power in term.powers.items():
            if power < least.setdefault(atom, power):
                least[atom] = power
    common = {a: k for a, k in least.items() if k < 0 or holders[a] == len(terms)}

    def size(powers: Mapping[Atom, int]) -> int:
        return sum(atom.size * power for atom, power in powers.items())

    return common, max(size(term.powers) for term in terms) - size(common)
