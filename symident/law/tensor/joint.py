"""A product of tables whose rows sum to one, at given values of their free entries."""

import math
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from typing import Protocol

import numpy as np

from symident.algebra import contraction
from symident.algebra.contraction import Factor
from symident.algebra.rings import Array, Ring

Selection = Sequence[tuple[str, Sequence[int]]]
"""Names, each with the positions allowed along its axis."""

_TABULATE = 4_096


class Table(Protocol):
    """The last axis of `index` sums to one. It points into the free entries followed by 1 and 0."""

    @property
    def scope(self) -> tuple[str, ...]: ...
    @property
    def index(self) -> Array: ...
    @property
    def reference(self) -> int: ...


class TensorLaw:
    """The tables at one point (a vector) or at a batch of points (a column each)."""

    def __init__(self, tables: Mapping[str, Table], ring: Ring, point: Array) -> None:
        self.tables = tables
        self.ring = ring
        self.point = point if point.ndim == 2 else point[:, None]
        constants = ring.array([Fraction(1), Fraction(0)])[:, None]
        self._entries = np.concatenate([self.point, constants.repeat(self.point.shape[1], axis=1)])
        self._arrays: dict[str, Array] = {}
        self._margins: dict[tuple[str, ...], Array] = {}

    def array(self, name: str) -> Array:
        """Return a table, with the two batch axes."""
        if name not in self._arrays:
            table = self.tables[name]
            array = self._entries[table.index]
            rest = self._entries[-2] - self.ring.sum(array, (array.ndim - 2,))
            array[..., table.reference, :] = self.ring.reduce(rest)
            self._arrays[name] = array[..., None]
        return self._arrays[name]

    def factors(self, names: Iterable[str]) -> list[Factor]:
        """Return the tables of these names and their ancestors. The others sum to one."""
        found = dict.fromkeys(names)
        stack = list(found)
        while stack:
            for parent in self.tables[stack.pop()].scope:
                if parent not in found:
                    found[parent] = None
                    stack.append(parent)
        return [(self.tables[name].scope, self.array(name)) for name in found]

    def margin(self, keep: Sequence[str], weights: Sequence[Factor] = ()) -> Array:
        """Return the table over the names kept, after multiplying by the weights."""
        factors = self.factors([*keep, *(name for scope, _ in weights for name in scope)])
        return contraction.contract(self.ring, [*factors, *weights], keep)

    def mask(self, name: str, positions: Sequence[int]) -> Factor:
        """Return the weight that keeps only these positions along a name's axis."""
        weight = np.zeros((self.tables[name].index.shape[-1], 1, 1), dtype=np.int64)
        weight[list(positions)] = 1
        return (name,), self.ring.lift(weight)

    def total(self, selection: Selection) -> Array:
        """Return the sum of the selected entries of the product, at each point."""
        names = tuple(name for name, _ in selection)
        if math.prod(self.tables[name].index.shape[-1] for name in names) > _TABULATE:
            return self.margin((), [self.mask(*item) for item in selection])[:, 0]
        if names not in self._margins:
            self._margins[names] = self.margin(names)[..., 0]
        chosen = self._margins[names][np.ix_(*(positions for _, positions in selection))]
        return self.ring.sum(chosen, tuple(range(len(names))))

    def gradient(self, weights: Sequence[Factor]) -> tuple[Array, Array]:
        """Return the weighted sum, and its derivative by each free entry on a leading axis."""
        factors = self.factors(name for scope, _ in weights for name in scope)
        varying = [f for f in factors if self.tables[f[0][-1]].index.max() >= 0]
        constant = [f for f in factors if self.tables[f[0][-1]].index.max() < 0]
        value, *slopes = contraction.differentiate(
            self.ring, [*varying, *constant, *weights], len(varying)
        )
        gradient = self.ring.lift(np.zeros((len(self.point), *value.shape), dtype=np.int64))
        for (scope, _), slope in zip(varying, slopes, strict=True):
            table = self.tables[scope[-1]]
            free = table.index >= 0
            reference = slope[..., table.reference, None, :, :]
            gradient[table.index[free]] = self.ring.reduce((slope - reference)[free])
        return value, gradient
