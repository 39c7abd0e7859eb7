"""The tables of a small finite model as the points of a unit cube, in floating point.

Each row of each table is a balanced tree of two-way splits, and each split's probability is one
coordinate. The faces of the cube are the laws with a probability of 0 or 1, so an optimiser needs
no other constraint. A cell of the full law is a product of coordinates and their complements. The
cells are listed once, which is far quicker than a contraction at each of many points.
"""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from symident.model.expressions import Event, Parameter, Prob
from symident.model.tables import Layout
from symident.numerics.arrays import Bools, Floats, Ints

Terms = Ints
"""A sum of products, with a row of factors for each. A factor is a position among the coordinates,
their complements, 1 and 0."""


class Entry(NamedTuple):
    """A node, with its parents' levels and then its own."""

    node: str
    cell: tuple[int, ...]


Leaf = Prob | Entry | Parameter
"""A probability with no condition, a table entry, or a spare coordinate named by its index."""


class View(NamedTuple):
    """What a sample records: some nodes and seen copies, of the units `given`, under `do`."""

    shown: tuple[str, ...]
    do: Event = ()
    given: Event = ()


class Cube:
    """A parametrisation of a model's tables, with its observed law and two derivatives of that.

    The full law must be small enough to list. The `spare` coordinates come last, in no table.
    With a `view`, the cells are those of its units alone, and add up to the share of these units.

    Attributes
    ----------
    size : int
        The number of coordinates.
    count : int
        The number of cells in the full law that can occur.
    levels : dict of str to Ints
        Each node's level in each of those.
    cells : list of tuple of int
        The cells of the observed law.
    owner : Ints
        The observed cell that each cell of the full law falls in.
    """

    def __init__(self, layout: Layout, spare: int = 0, view: View | None = None) -> None:
        self.layout, self.spec = layout, layout.spec
        self.view = view or View(layout.observed)
        self.size = layout.size + spare
        self._one, self._zero = 2 * self.size, 2 * self.size + 1
        names = tuple(self.spec.nodes)
        self._paths = {name: self._splits(name) for name in names}
        grid = dict(
            zip(names, np.indices(layout.shape(names)).reshape(len(names), -1), strict=True)
        )
        at = {name: tuple(grid[node] for node in layout.tables[name].scope) for name in names}
        drawn = [name for name in names if name not in dict(self.view.do)]
        factors = np.hstack([self._paths[name][at[name]] for name in drawn])
        possible = (factors != self._zero).all(axis=1)
        for name, allowed in self.view.do + self.view.given:
            possible &= np.isin(grid[name], allowed)
        self.levels = {name: levels[possible] for name, levels in grid.items()}
        self._factors: Terms = factors[possible]
        self._coordinates = self._factors % self.size
        self._signs = np.take([1.0, -1.0, 0.0], self._factors // self.size)
        self.count = len(self._factors)
        cells, owners = np.unique(self._shown(), axis=0, return_inverse=True)
        self.cells = list(map(tuple, cells.tolist()))
        self.owner: Ints = owners.ravel()

    def within(self, event: Event) -> Ints:
        """Return the cells of the full law that make up an event."""
        inside = np.ones(self.count, dtype=bool)
        for name, levels in event:
            inside &= np.isin(self.levels[name], levels)
        return np.flatnonzero(inside)

    def joint(self, point: Floats) -> Floats:
        """Return the probability of each cell of the full law."""
        return np.asarray(self._values(point)[self._factors].prod(axis=1))

    def observed(self, point: Floats) -> Floats:
        """Return the probability of each observed cell."""
        return _totals(self.owner, self.joint(point), len(self.cells))

    def reached(self, point: Floats) -> Bools:
        """Say of each coordinate whether it splits a positive probability, and so matters."""
        factors = self._factors[self.joint(point) > 0]
        return np.isin(range(self.size), factors[factors < self._one] % self.size)

    def jacobian(self, point: Floats) -> Floats:
        """Return the derivatives of the observed law, a row for each cell."""
        partials = _without_each(self._values(point)[self._factors]) * self._signs
        places = self.owner[:, None] * self.size + self._coordinates
        return _totals(places, partials, len(self.cells) * self.size).reshape(-1, self.size)

    def hessian(self, point: Floats, weights: Floats) -> Floats:
        """Return the second derivatives of a weighted sum of the observed cells."""
        values = self._values(point)[self._factors]
        same = np.eye(values.shape[1], dtype=bool)
        pairs = _without_each(np.where(same, 1.0, values[:, None, :])) * ~same
        pairs *= (weights[self.owner, None] * self._signs)[:, :, None] * self._signs[:, None, :]
        places = self._coordinates[:, :, None] * self.size + self._coordinates[:, None, :]
        return _totals(places, pairs, self.size**2).reshape(self.size, self.size)

    def from_joint(self, joint: Floats, entries: Mapping[Entry, float]) -> Floats:
        """Return the point of a full law. Rows that it never reaches take the entries given."""
        weights = np.broadcast_to(np.maximum(joint, 0)[:, None], self._factors.shape)
        mass = _totals(self._factors, weights, self._zero + 1) + 1e-18
        for entry, value in entries.items():
            mass[self.terms(entry)] += 1e-12 * max(value, 0)
        first, second = mass[: self.size], mass[self.size : self._one]
        return first / (first + second)

    def tables(self, point: Floats, names: Iterable[str]) -> dict[str, float]:
        """Return the entries of some nodes' tables under their names, such as P(Y=1|X=0)."""
        values, layout = self._values(point), self.layout
        return {
            layout.entry_name(name, cell): float(values[self._paths[name][cell]].prod())
            for name in names
            for cell in layout.entries(name)
        }

    def terms(self, leaf: Leaf) -> Terms:
        """Write a number as a sum of products."""
        if isinstance(leaf, Prob):
            return np.asarray(self._factors[self.within(leaf.event)])
        if isinstance(leaf, Entry):
            return np.asarray(self._paths[leaf.node][leaf.cell][None])
        return np.array([[self.layout.size + int(leaf.name)]])

    def total(self, terms: Terms, point: Floats) -> float:
        """Return a sum of products, in the point's own type of number."""
        total: float = self._values(point)[terms].prod(axis=1).sum()
        return total

    def gradient(self, terms: Terms, point: Floats) -> Floats:
        """Return the derivatives of a sum of products."""
        values = np.asarray(self._values(point), float)
        both = _totals(terms, _without_each(values[terms]), self._zero + 1)
        return both[: self.size] - both[self.size : self._one]

    def _values(self, point: Floats) -> Floats:
        return np.concatenate([point, 1 - point, (1, 0)])

    def _shown(self) -> Ints:
        """Return what is seen of each variable in each cell. Missing comes after the last level."""
        spec, columns = self.spec, []
        for shown in self.view.shown:
            name = spec.proxied.get(shown, shown)
            levels = self.levels[name]
            if name != shown:
                indicator = spec.indicator_of[name]
                seen = self.levels[indicator] == spec.nodes[indicator].seen
                levels = np.where(seen, levels, len(spec.nodes[name].levels))
            columns.append(levels)
        return np.column_stack(columns)

    def _splits(self, name: str) -> Ints:
        """Return for each entry of a table the positions of its factors among `_values`."""
        table = self.layout.tables[name]
        count = table.index.shape[-1]
        positive, index = table.positive.reshape(-1, count), table.index.reshape(-1, count)
        paths = np.full((*index.shape, (count - 1).bit_length()), self._one)
        paths[~positive] = self._zero
        for pattern in np.unique(positive, axis=0):
            rows, levels = np.flatnonzero((positive == pattern).all(axis=1)), pattern.nonzero()[0]
            free = index[rows][index[rows] >= 0].reshape(len(rows), len(levels) - 1)
            pending = [(0, len(levels), 0)]
            for low, high, depth in pending:
                if high - low > 1:
                    middle = (low + high) // 2
                    split = free[:, middle - 1, None]
                    paths[rows[:, None], levels[middle:high], depth] = split
                    paths[rows[:, None], levels[low:middle], depth] = split + self.size
                    pending += [(low, middle, depth + 1), (middle, high, depth + 1)]
        return paths.reshape(*table.index.shape, paths.shape[-1])


def _totals(places: Ints, values: Floats, size: int) -> Floats:
    return np.asarray(np.bincount(places.ravel(), values.ravel(), size), dtype=np.float64)


def _without_each(values: Floats) -> Floats:
    """Return the products along the last axis that each leave one factor out."""
    products = np.ones(values.shape)
    products[..., 1:] = values[..., :-1].cumprod(axis=-1)
    products[..., :-1] *= values[..., :0:-1].cumprod(axis=-1)[..., ::-1]
    return products
