"""A rational map from any tables to tables that meet some equations (docs/lemmas/retraction.md).

The tables of a block of nodes are multiplied out, the cells are rescaled, and the tables are read
off again. Each step leaves alone a law that meets the equations. So if the result always meets
them, the laws that do are the map's image: one smooth piece, with a rational parametrisation.
"""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from fractions import Fraction
from functools import cached_property, reduce

import numpy as np

from symident.algebra.binomials import Binomial, Cases
from symident.algebra.degrees import Products, size_over_one_denominator
from symident.algebra.duals import Duals
from symident.algebra.rings import Array, Residues, Ring, chance_of_zero
from symident.algebra.scalings import Equation, Ratios, Scalings, Sum, Sums
from symident.algebra.shifts import Shift
from symident.errors import UnsettledError
from symident.model.expressions import Names
from symident.model.expressions import height as height_of
from symident.model.spec import Spec
from symident.model.tables import Layout

MAX_CELLS = 2_048
_RISK = 1e-15


class Block:
    """The joint table of some nodes, given the earlier ones that bear on them or are asked about.

    The cells are those that can occur. They are numbered by how many indicators say "missing".

    Attributes
    ----------
    entries : list of int
        The parameters of the nodes' tables.
    size : float
        Bounds the degree plus bits of a sum of cells, as a polynomial in those.
    """

    def __init__(self, layout: Layout, nodes: Names, axes: Names) -> None:
        spec, self._axes = layout.spec, axes
        grid = np.indices(layout.shape(axes)).reshape(len(axes), -1)
        if spec.with_zeros:
            grid = grid[
                :, [spec.possible(dict(zip(axes, c, strict=True))) for c in grid.T.tolist()]
            ]
        is_indicator = np.array([name in spec.indicators for name in axes])
        missing = grid != np.array([[spec.nodes[name].seen] for name in axes])
        places = np.where(is_indicator[:, None], missing, grid)
        grid = grid[:, np.lexsort([*places[::-1], missing[is_indicator].sum(axis=0)])]
        self.size = len(nodes) + sum(2 * math.log2(count) for count in layout.shape(axes))
        self._numbers = np.full(layout.shape(axes), -1)
        self._numbers[tuple(grid)] = np.arange(grid.shape[1])
        self._sums: dict[Cases, Sum] = {}

        rows = [row for name in nodes for row in layout.tables[name].rows]
        self.entries = [i for row in rows for i in row]
        local = {i: k for k, i in enumerate(self.entries)}
        self._rows = Sums(tuple(local[i] for i in row) for row in rows)
        rests = {self.entries[row[-1]]: len(local) + k for row, k in self._rows.position.items()}
        self._factors, shares = [], {}
        for name in nodes:
            table = layout.tables[name]
            at = tuple(grid[axes.index(each)] for each in table.scope)
            own, last = table.index[at], table.index.max(axis=-1)[at[:-1]]
            last = np.broadcast_to(last, own.shape)
            pairs = zip(own.tolist(), last.tolist(), strict=True)
            self._factors.append([local[i] if i >= 0 else rests.get(j, -1) for i, j in pairs])
            for i in np.unique(own[own >= 0]).tolist():
                part = np.flatnonzero(own == i)
                whole = np.flatnonzero(last == last[part[0]])
                shares[local[i]] = tuple(part.tolist()), tuple(whole.tolist())
        self._read = [*shares]
        self._shares = Sums(cells for share in shares.values() for cells in share)
        self._places = np.array([[self._shares.position[s] for s in x] for x in shares.values()])

    def equation(self, binomial: Binomial) -> Equation:
        """Write an equation between probabilities as one between sums of these cells."""
        powers: Counter[Sum] = Counter()
        for cases, power in binomial.powers.items():
            if cases not in self._sums:
                slices = (tuple(dict(c).get(n, slice(None)) for n in self._axes) for c in cases)
                numbers = [k for at in slices for k in self._numbers[at].ravel().tolist()]
                self._sums[cases] = tuple(sorted(k for k in numbers if k >= 0))
            powers[self._sums[cases]] += power
        kept = {cells: power for cells, power in powers.items() if power}
        return Equation(kept, binomial.constant, frozenset([binomial.text]))

    def cells(self, ring: Ring, entries: Array, one: Array) -> Array:
        """Multiply the tables. `one` is like a single entry that is 1."""
        rests = ring.reduce(one - self._rows(ring, entries))
        values = np.concatenate([entries, rests, one])
        return reduce(ring.mul, (values[factor] for factor in self._factors))

    def tables(self, ring: Ring, cells: Array, entries: Array) -> Array:
        """Read the entries off the cells. Those that only an intervention reaches are kept."""
        sums, entries = self._shares(ring, cells), entries.copy()
        parts, wholes = self._places.T
        entries[self._read] = ring.mul(sums[parts], ring.inverse(sums[wholes]))
        return entries


class Retraction:
    """The map for one block. Raises `UnsettledError` unless its image meets the equations.

    Attributes
    ----------
    pivots : list of int
        The parameters that it changes. They may be more than its `codimension`.
    complexity : int
        Bounds the factor by which it grows a polynomial's degree plus bits.
    """

    def __init__(
        self, block: Block, equations: Sequence[Equation], shifts: Sequence[Shift]
    ) -> None:
        scalings = Scalings(equations)
        self.block, self.equations, self.shifts = block, scalings.equations, shifts
        self._steps: list[Scalings | Shift] = [scalings, *shifts]
        self._moved: list[int] = []
        self.complexity = 1
        if self.equations or shifts:
            self._test()
        self.pivots = [block.entries[k] for k in self._moved]

    @cached_property
    def codimension(self) -> int:
        """The trace of I - D at a point of the image, where the derivative D is a projection."""
        ring, drawn = self.random_point()
        slopes = self._differentiated(ring, drawn[..., 0])[:, 0, 1:]
        return (len(slopes) - sum(slopes.diagonal().tolist())) % ring.prime

    def random_point(self) -> tuple[Residues, Array]:
        """Draw the block's entries at a point of the image, with two more axes of length one."""
        rng = np.random.default_rng()
        ring = Residues.random(rng)
        return ring, self._map(ring, ring.draw(rng, len(self.block.entries), 1, 1))

    def __call__(self, ring: Ring, points: Array) -> Array:
        """Return the new values of the pivots, for points in columns."""
        return self._map(ring, points[self.block.entries, :, None])[self._moved, :, 0]

    def measure(self, ring: Ring, points: Array, gradient: bool) -> tuple[Array, Array]:
        """Return how far each pivot is from its image, as `Piece.measure` does."""
        shape = len(points) if gradient else 0, points.shape[1], len(self.pivots)
        gradients = ring.lift(np.zeros(shape, dtype=np.int64))
        if not gradient:
            return ring.reduce(points[self.pivots] - self(ring, points)).T, gradients
        images = self._differentiated(ring, points[self.block.entries])[self._moved]
        gradients[self.block.entries] = -images[..., 1:].T
        gradients[self.pivots, :, np.arange(len(self.pivots))] += 1
        return ring.reduce(points[self.pivots] - images[..., 0]).T, ring.reduce(gradients)

    def _map(self, ring: Ring, entries: Array, one: Array | None = None) -> Array:
        if one is None:
            one = ring.array([Fraction(1)] * entries.shape[1])[None, :, None]
        cells = self.block.cells(ring, entries, one)
        for step in self._steps:
            cells = step(ring, cells, one)
        return self.block.tables(ring, cells, entries)

    def _differentiated(self, ring: Ring, entries: Array) -> Array:
        count, points = entries.shape
        units = np.eye(count + 1, dtype=np.int64)[:, None].repeat(points, axis=1)
        duals = ring.lift(units)
        duals[1:, :, 0] = entries
        return self._map(Duals(ring), duals[1:], duals[:1])

    def _test(self) -> None:
        """Bound the degree, and then test the equations at enough random points of the image."""
        ratios, one = Ratios(self.equations), np.ones((1, 1, 1), dtype=np.int64)
        moved = np.zeros(len(self.block.entries), dtype=bool)

        def trial() -> None:
            rng = np.random.default_rng()
            ring = Residues.random(rng)
            drawn = ring.draw(rng, len(moved), 1, 1)
            image = self._map(ring, drawn)
            moved[(image != drawn).ravel()] = True
            cells = self.block.cells(ring, image, one)
            if self.equations and (ratios(ring, cells, one) != 1).any():
                raise UnsettledError
            if any(shift.excess(ring, cells, one).any() for shift in self.shifts):
                raise UnsettledError

        trial()
        sizes = Products()
        images = self._map(sizes, sizes.variables(len(moved))[:, None, None])[:, 0, 0]
        self.complexity = 2 * (1 + size_over_one_denominator(images))
        numbers = [[each.constant] for each in self.equations] + [x.numbers for x in self.shifts]
        height = max(sum(map(height_of, each)) for each in numbers)
        lengths = [sum(map(abs, each.powers.values())) for each in self.equations]
        longest = max(lengths + [2 * len(shift.numbers) for shift in self.shifts])
        risk = chance_of_zero(min(2**60, self.complexity * longest * self.block.size + height))
        if risk > 0.01:
            raise UnsettledError
        for _ in range(math.ceil(math.log(_RISK) / math.log(risk)) - 1):
            trial()
        self._moved = np.flatnonzero(moved).tolist()


def enclosing(
    spec: Spec, binomials: Sequence[Binomial], least: Collection[str]
) -> tuple[Names, Names]:
    """Return the nodes and the axes of the smallest block, with these in it, for some equations.

    The nodes are the last of the axes. The law of the other axes must cancel from each equation.
    """
    events = {cases for binomial in binomials for cases in binomial.powers}
    named = {name for cases in events for case in cases for name, _ in case}
    nodes = set(least) or {spec.ordered(named)[-1]}
    while True:
        axes = spec.ordered(named.union(nodes, *(spec.nodes[name].parents for name in nodes)))
        if math.prod(map(spec.level_count, axes)) > MAX_CELLS:
            raise UnsettledError
        start = min(map(axes.index, nodes))
        if len(nodes) < len(axes) - start:
            nodes.update(axes[start:])
        elif start and not all(_cancels(spec, binomial, nodes) for binomial in binomials):
            nodes.add(axes[start - 1])
        else:
            return axes[start:], axes


def _cancels(spec: Spec, binomial: Binomial, nodes: Collection[str]) -> bool:
    """Each event must fix what bears on it from outside, and each such stratum must cancel."""
    bearing = {name for cases in binomial.powers for case in cases for name, _ in case}
    for name in reversed(spec.ordered(nodes)):
        if name in bearing:
            bearing.update(spec.nodes[name].parents)
    outside = bearing.difference(nodes)
    powers: Counter[object] = Counter()
    for cases, power in binomial.powers.items():
        stratum, *others = {tuple(x for x in case if x[0] in outside) for case in cases}
        if others or len(stratum) < len(outside):
            return False
        powers[stratum] += power
    return not any(powers.values())
