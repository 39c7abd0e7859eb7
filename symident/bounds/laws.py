"""The laws of a categorical model as points of a unit cube, in floating point.

Each row of each table is a balanced tree of two-way splits, and each split's probability is one
coordinate. A cell of the full law is then a product of coordinates and their complements, which
makes its derivatives products too. The faces of the cube are the laws with a probability of 0 or 1.
"""

import math
from collections.abc import Mapping
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from symident.bounds.steps import Steps
from symident.errors import LimitError
from symident.law.tensor.quantities import refuse_if_large
from symident.model.expressions import Event
from symident.model.spec import Spec
from symident.model.tables import Layout
from symident.numerics.functions import INCREASING

MAX_CELLS = 20_000
MAX_PARAMETERS = 1_500

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Entry = tuple[str, tuple[int, ...]]


class Laws:
    def __init__(self, spec: Spec, spare: int = 0) -> None:
        """The last `spare` coordinates belong to no table."""
        self.spec = spec
        layout = self.layout = Layout(spec)
        names = tuple(spec.nodes)
        if layout.count_cells(names) > MAX_CELLS or layout.size > MAX_PARAMETERS:
            raise LimitError(
                f"The model is too large for bounds: the limits are {MAX_CELLS:,} cells in the "
                f"full law and {MAX_PARAMETERS:,} parameters. `check` takes larger models, and "
                "a query that it finds identified needs no bounds."
            )
        refuse_if_large(layout.count_cells(layout.observed), layout.size)
        self.size = layout.size + spare
        self._one, self._zero = 2 * self.size, 2 * self.size + 1
        self._paths = {name: self._splits(name) for name in names}
        grid = np.indices(layout.shape(names)).reshape(len(names), -1)
        levels = dict(zip(names, grid, strict=True))
        factors = np.hstack([self._paths[name][self._at(name, levels)] for name in names])
        possible = (factors != self._zero).all(axis=1)
        self.levels = {name: own[possible] for name, own in levels.items()}
        """Each node's level in each cell of the full law."""
        self._factors = factors[possible]
        self.count = len(self._factors)
        cells, owners = np.unique(self._shown(), axis=0, return_inverse=True)
        self.cells = list(map(tuple, cells.tolist()))
        """The cells of the observed law."""
        self.owner: Ints = owners.ravel()
        """The observed cell that each cell of the full law falls in."""

    def within(self, event: Event) -> Ints:
        """Return the cells of the full law that make up an event."""
        inside = np.ones(self.count, dtype=bool)
        for name, levels in event:
            inside &= np.isin(self.levels[name], levels)
        return np.flatnonzero(inside)

    def joint(self, point: Floats) -> Floats:
        return np.asarray(self._values(point)[self._factors].prod(axis=1))

    def observed(self, point: Floats) -> Floats:
        return _totals(self.owner, self.joint(point), len(self.cells))

    def jacobian(self, point: Floats) -> Floats:
        """Return the derivatives of the observed law, a row for each cell."""
        slopes = _without_each(self._values(point)[self._factors]) * self._signs
        places = self.owner[:, None] * self.size + self._coordinates
        return _totals(places, slopes, len(self.cells) * self.size).reshape(-1, self.size)

    def hessian(self, point: Floats, weights: Floats) -> Floats:
        """Return the second derivatives of a weighted sum of the observed cells."""
        values = self._values(point)[self._factors]
        same = np.eye(values.shape[1], dtype=bool)
        pairs = _without_each(np.where(same, 1.0, values[:, None, :])) * ~same
        pairs *= (weights[self.owner, None] * self._signs)[:, :, None] * self._signs[:, None, :]
        places = self._coordinates[:, :, None] * self.size + self._coordinates[:, None, :]
        return _totals(places, pairs, self.size**2).reshape(self.size, self.size)

    def from_joint(self, joint: Floats, entries: Mapping[Entry, float]) -> Floats:
        """Return the tables of a full law. Rows that it never reaches take the entries given."""
        weights = np.broadcast_to(np.maximum(joint, 0)[:, None], self._factors.shape)
        mass = _totals(self._factors, weights, self._zero + 1) + 1e-18
        for (name, cell), value in entries.items():
            mass[self._paths[name][cell]] += 1e-12 * max(value, 0)
        first, second = mass[: self.size], mass[self.size : self._one]
        return first / (first + second)

    def tables(self, point: Floats, names=None) -> dict[str, float]:
        """Return a law's table entries under their names, such as P(Y=1|X=0)."""
        values, layout = self._values(point), self.layout
        return {
            layout.entry_name(name, cell): float(values[self._paths[name][cell]].prod())
            for name in (self.spec.nodes if names is None else names)
            for cell in layout.entries(name)
        }

    def terms(self, op: str, detail: object) -> Ints:
        """Return a mass, an entry or a spare as a sum of products, with a row of factors each."""
        if isinstance(detail, int):
            return np.array([[self.layout.size + detail]])
        assert isinstance(detail, tuple)
        if op == "mass":
            return np.asarray(self._factors[self.within(detail)])
        return np.asarray(self._paths[detail[0]][detail[1]][None])

    def total(self, terms: Ints, point: Floats) -> float:
        return float(self._values(point)[terms].prod(axis=1).sum())

    def slopes(self, terms: Ints, point: Floats) -> Floats:
        both = _totals(terms, _without_each(self._values(point)[terms]), self._zero + 1)
        return both[: self.size] - both[self.size : self._one]

    @cached_property
    def _coordinates(self) -> Ints:
        return np.asarray(self._factors % self.size)

    @cached_property
    def _signs(self) -> Floats:
        return np.asarray(np.take([1.0, -1.0, 0.0], self._factors // self.size))

    def _values(self, point: Floats) -> Floats:
        return np.concatenate([point, 1 - point, (1.0, 0.0)])

    def _at(self, name: str, levels: Mapping[str, Ints]) -> tuple[Ints, ...]:
        return tuple(levels[node] for node in self.layout.tables[name].scope)

    def _shown(self) -> Ints:
        spec, columns = self.spec, []
        for name in spec.variables:
            own = self.levels[name]
            if indicator := spec.indicator_of.get(name):
                seen = self.levels[indicator] == spec.nodes[indicator].seen
                own = np.where(seen, own, len(spec.nodes[name].levels))
            columns.append(own)
        return np.column_stack(columns)

    def _splits(self, name: str) -> Ints:
        """Return for each entry of a table the positions of its factors among `_values`."""
        table = self.layout.tables[name]
        count = table.index.shape[-1]
        paths = np.full((*table.index.shape, (count - 1).bit_length()), self._one)
        free = np.delete(table.index, table.reference, axis=-1)
        pending = [(0, count, 0)]
        for low, high, depth in pending:
            if high - low > 1:
                middle = (low + high) // 2
                paths[..., middle:high, depth] = free[..., middle - 1, None]
                paths[..., low:middle, depth] = free[..., middle - 1, None] + self.size
                pending += [(low, middle, depth + 1), (middle, high, depth + 1)]
        fixed = (free < 0).all(axis=-1)
        paths[fixed] = self._zero
        paths[fixed, table.reference] = self._one
        return paths


class Number:
    """A query's cell, or the two sides of an equation subtracted, as a function of the law."""

    def __init__(self, laws: Laws, steps: Steps) -> None:
        self.laws, self.steps = laws, steps
        self._terms = {
            k: laws.terms(step.op, step.detail)
            for k, step in enumerate(steps)
            if step.op in ("mass", "entry", "spare")
        }

    def value(self, point: Floats) -> float:
        """Return the number, which is infinite or NaN where it divides by zero."""
        return float(self._forward(point)[0][-1])

    def gradient(self, point: Floats) -> Floats:
        partials = self._forward(point)[1]
        pulls = np.zeros(len(self.steps))
        pulls[-1] = 1
        total = np.zeros(self.laws.size)
        with np.errstate(all="ignore"):
            for k in reversed(range(len(self.steps))):
                for arg, partial in zip(self.steps[k].args, partials[k], strict=True):
                    pulls[arg] += pulls[k] * partial
                if k in self._terms:
                    total += pulls[k] * self.laws.slopes(self._terms[k], point)
        return np.where(np.abs(total) < 1e100, total, 0)

    def _forward(self, point: Floats) -> tuple[Floats, list[tuple[float, ...]]]:
        """Return each step's value, and its derivatives in its arguments."""
        values = np.zeros(len(self.steps))
        partials: list[tuple[float, ...]] = []
        with np.errstate(all="ignore"):
            for k, step in enumerate(self.steps):
                args = [values[arg] for arg in step.args]
                own: tuple[float, ...] = ()
                if k in self._terms:
                    values[k] = self.laws.total(self._terms[k], point)
                elif step.op == "sum":
                    own = tuple(map(float, step.detail[0]))
                    values[k] = np.dot(own, args) + float(step.detail[1])
                elif step.op == "*":
                    values[k], own = args[0] * args[1], (args[1], args[0])
                elif step.op == "/":
                    values[k] = args[0] / args[1]
                    own = 1 / args[1], -values[k] / args[1]
                elif args[0] >= (function := INCREASING[step.op]).domain:
                    values[k], own = function.value(args[0]), (function.derivative(args[0]),)
                else:
                    values[k], own = math.nan, (math.nan,)
                partials.append(own)
        return values, partials


def _totals(places: Ints, values: Floats, size: int) -> Floats:
    return np.asarray(np.bincount(places.ravel(), values.ravel(), size), dtype=np.float64)


def _without_each(values: Floats) -> Floats:
    """Return the products along the last axis that each leave one factor out."""
    products = np.ones(values.shape)
    products[..., 1:] = values[..., :-1].cumprod(axis=-1)
    products[..., :-1] *= values[..., :0:-1].cumprod(axis=-1)[..., ::-1]
    return products
