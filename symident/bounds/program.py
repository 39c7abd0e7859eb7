"""The laws that fit an observed law, as linear rows and products of two unknowns.

The unknowns are the cells of the full law, so the data are linear in them. The graph says that a
node is independent of its non-descendants c given its parents: P(c, level) = P(c) * entry. For an
indicator this is also written as P(c, missing) = P(c, seen) * odds, which is linear wherever
P(c, seen) is a cell of the data. A node whose parents are all its non-descendants needs no product,
so a model that assumes nothing is a linear program from the start.
"""

import copy
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from symident import budget
from symident.bounds.fibre import TargetLaw
from symident.bounds.steps import Affine, Step
from symident.law.tensor.cube import Cube, Entry
from symident.model import independence
from symident.model.expressions import Event, Parameter, Prob
from symident.numerics.arrays import Floats, Ints
from symident.numerics.functions import INCREASING

Cells = tuple[int, ...]
Names = tuple[str, ...]


class Row(NamedTuple):
    columns: Sequence[int]
    weights: Sequence[float]
    low: float
    high: float


class Product(NamedTuple):
    """z = x * y. A product of zero and infinity may be anything."""

    z: int
    x: int
    y: int
    branch_on: int = -1
    """The table entry to split to make it exact, or -1 if either factor will do."""


class Program:
    def __init__(self, cube: Cube, target: TargetLaw) -> None:
        self.cube, self.tolerance = cube, target.tolerance
        self.spans: list[tuple[float, float]] = []
        self.rows: list[Row] = []
        self.products: list[Product] = []
        self.functions: list[tuple[str, int, int]] = []
        """Each function's name, result and argument."""
        self.entries: dict[Entry, int] = {}
        self.spares: dict[int, int] = {}
        self._masses: dict[Cells, int] = {}
        self._results: dict[tuple[int, int], int] = {}
        self._read(target)
        for name in cube.spec.nodes:
            budget.check()
            self._add_node(name)

    def box(self, known: Floats | None = None) -> Floats:
        """Return the least and greatest values, as two rows. The first columns may be known."""
        box = np.array(self.spans).T.copy()
        if known is not None:
            box[:, : known.shape[1]] = known
        return box

    def extended(self, steps: Sequence[Step]) -> tuple["Program", int]:
        """Return a copy with a column for a number, and that column."""
        other = copy.copy(self)
        for key, value in vars(self).items():
            if isinstance(value, list | dict):
                setattr(other, key, value.copy())
        columns: list[int] = []
        for step in steps:
            columns.append(other._add_step(step, columns))
        return other, columns[-1]

    def restricted(self, steps: Sequence[Step]) -> "Program":
        """Return a copy in which a number is zero."""
        other, column = self.extended(steps)
        other.rows.append(Row((column,), (1.0,), -self.tolerance, self.tolerance))
        return other

    def point(self, solution: Floats) -> Floats:
        """Return the law of the model that a relaxed solution suggests."""
        entries = {entry: solution[column] for entry, column in self.entries.items()}
        point = self.cube.from_joint(solution[: self.cube.count], entries)
        for spare, column in self.spares.items():
            point[self.cube.layout.size + spare] = np.clip(solution[column], 0, 1)
        return point

    def _read(self, target: TargetLaw) -> None:
        cube = self.cube
        band = target.tolerance * target.scales
        self._least = np.zeros(len(cube.cells))
        self._least[target.cells] = np.maximum(target.values - band, 0)
        self._most = np.full(len(cube.cells), max(1 - self._least.sum(), 0) + 1e-14)
        self._most[target.cells] = target.values + band
        self._owners, self._sizes = cube.owner.tolist(), np.bincount(cube.owner)
        for cell in range(cube.count):
            self._mass((cell,))
        for shown, cells in self._groups([cube.owner]).items():
            if len(cells) > 1:
                span = self._least[shown[0]], self._most[shown[0]]
                self.rows.append(Row(cells, [1.0] * len(cells), *span))
        if len(target.cells) < len(cube.cells):
            self.rows.append(Row(range(cube.count), [1.0] * cube.count, 1.0, 1.0))
        self._one = self._column(1, 1)

    def _column(self, low: float = -math.inf, high: float = math.inf) -> int:
        self.spans.append((low, high))
        return len(self.spans) - 1

    def _define(self, column: int, args: Sequence[int], weights: Iterable[float], c: float) -> None:
        self.rows.append(Row((*args, column), (*weights, -1.0), -c, -c))

    def _mass(self, cells: Cells) -> int:
        """Return the column of a set of cells. It starts between the data's own bounds."""
        if cells not in self._masses:
            shown = Counter(map(self._owners.__getitem__, cells))
            least = math.fsum(self._least[k] for k, n in shown.items() if n == self._sizes[k])
            most = math.fsum(self._most[k] for k in shown)
            column = self._column(least * (1 - 1e-15), min(most * (1 + 1e-15), 1))
            self._masses[cells] = column
            if len(cells) > 1:
                self._define(column, cells, [1.0] * len(cells), 0)
        return self._masses[cells]

    def _groups(self, keys: Sequence[Ints]) -> dict[Cells, Cells]:
        groups = defaultdict(list)
        for cell, key in enumerate(zip(*(column.tolist() for column in keys), strict=True)):
            groups[key].append(cell)
        return {key: tuple(cells) for key, cells in groups.items()}

    def _add_node(self, name: str) -> None:
        spec, levels = self.cube.spec, self.cube.levels
        node, parents = spec.nodes[name], independence.parents_of(spec)
        children = independence.children_of(parents)
        if node.role == "indicator":
            below = independence.closure(children, [name])
            others = [n for n in spec.nodes if n not in below and n not in node.parents]
            seen = [self._seen(n, name, below) for n in others]
            self._add_independence(name, node.parents, [[levels[n] for n in others], seen])
            return
        hidden = set(spec.indicators)
        below = independence.closure(children, [name]) | hidden
        blanket = {p for n in (name, *children[name]) if n not in hidden for p in (n, *parents[n])}
        reached = independence.closure(children, hidden.intersection(children[name])) | {name}
        families = {node.parents: [n for n in spec.nodes if n not in below]}
        if hidden - reached:
            given = spec.ordered(blanket - {name})
            given = node.parents if set(given) == set(node.parents) else given
            families[given] = [n for n in spec.nodes if n not in reached]
        for given, others in families.items():
            self._add_independence(name, given, [[levels[n] for n in others]])

    def _add_independence(self, name: str, given: Names, contexts: list[list[Ints]]) -> None:
        """Make a node independent of each context's nodes, given some others."""
        row = [self.cube.levels[n] for n in given]
        rows: dict[Cells, dict[Cells, None]] = defaultdict(dict)
        for context in filter(None, contexts):
            for key, cells in self._groups(row + context).items():
                rows[key[: len(row)]][cells] = None
        for at, groups in rows.items():
            budget.check()
            if len(groups) > 1:
                self._add_row(name, given, at, groups)

    def _seen(self, name: str, gate: str, later: set[str]) -> Ints:
        """Return a node's level in each cell, or -1 where the data would not show it even with
        this gate open. What later indicators hide is never shown."""
        spec, levels = self.cube.spec, self.cube.levels
        indicator = spec.indicator_of.get(name, gate)
        if indicator == gate:
            return np.where(name in spec.latents, -1, levels[name])
        shown = (levels[indicator] == spec.nodes[indicator].seen) & (indicator not in later)
        return np.where(shown, levels[name], -1)

    def _add_row(self, name: str, given: Names, at: Cells, contexts: Iterable[Cells]) -> None:
        """Make a node's law the same in each context: a set of cells with the given levels."""
        node, level_of = self.cube.spec.nodes[name], self.cube.levels[name].tolist()
        table = self.cube.layout.tables[name]
        if given == node.parents and table.index[at].max() < 0:
            return
        whole = self.cube.within(tuple(zip(given, zip(at), strict=True)))
        count = len(node.levels)
        levels = [1 - table.reference] if count == 2 else list(range(count))
        entries = [
            self._new_entry(Entry(name, (*at, k))) if given == node.parents else self._column(0, 1)
            for k in levels
        ]
        if count > 2 and given:
            self.rows.append(Row(entries, [1.0] * count, 1.0, 1.0))
        if node.role == "indicator":
            odds, weight = self._column(0), self._column(1)
            self._define(weight, [odds], [1.0], 1)
            self._multiply(self._one, entries[0], weight, entries[0])
        for cells in dict.fromkeys([*contexts, tuple(whole.tolist())]):
            parts = [tuple(c for c in cells if level_of[c] == level) for level in range(count)]
            if len(cells) == self.cube.count:
                continue
            for level, entry in zip(levels, entries, strict=True):
                self._multiply(self._mass(parts[level]), entry, self._mass(cells), entry)
            if node.role == "indicator":
                missing, seen = self._mass(parts[table.reference]), self._mass(parts[levels[0]])
                self._multiply(missing, odds, seen, entries[0])

    def _multiply(self, z: int, x: int, y: int, branch_on: int = -1) -> None:
        if self._results.get((y, x)) != z:
            self.products.append(Product(z, x, y, branch_on))
        self._results[x, y] = self._results[y, x] = z

    def _new_entry(self, entry: Entry) -> int:
        if entry not in self.entries:
            is_root = len(entry.cell) == 1
            self.entries[entry] = self._event((entry,)) if is_root else self._column(0, 1)
        return self.entries[entry]

    def _event(self, event: Event) -> int:
        return self._mass(tuple(self.cube.within(event).tolist()))

    def _entry(self, entry: Entry) -> int:
        name, (*parents, level) = entry
        table = self.cube.layout.tables[name]
        if table.index[tuple(parents)].max() < 0:
            return self._one if level == table.reference else self._column(0, 0)
        opposite = Entry(name, (*parents, 1 - level))
        if entry not in self.entries and opposite not in self.entries:
            self._add_row(name, table.scope[:-1], tuple(parents), [])
        if entry not in self.entries:
            self._define(self._new_entry(entry), [self.entries[opposite]], [-1.0], 1)
        return self.entries[entry]

    def _add_step(self, step: Step, columns: Sequence[int]) -> int:
        """Return a step's column, given those of the steps before it."""
        match step:
            case Prob(event):
                return self._event(event)
            case Entry():
                return self._entry(step)
            case Parameter(index):
                return self.spares.setdefault(int(index), self._column(0, 1))
            case Affine(args, weights, constant):
                return self._sum([columns[arg] for arg in args], weights, constant)
        if step.op in INCREASING:
            result = self._column(*INCREASING[step.op].span)
            self.functions.append((step.op, result, columns[step.args[0]]))
            return result
        x, y = (columns[arg] for arg in step.args)
        if step.op == "*" and (x, y) in self._results:
            return self._results[x, y]
        positive = (x == y and step.op == "*") or min(self.spans[x][0], self.spans[y][0]) >= 0
        if x == y:
            y = self._sum([x], [Fraction(1)], Fraction(0))
        column = self._column(0 if positive else -math.inf)
        if step.op == "*":
            self._multiply(column, x, y)
        else:
            self.products.append(Product(x, column, y))
            if step.span:
                self.spans[column] = _outward(*step.span)
        return column

    def _sum(self, args: list[int], weights: Sequence[Fraction], constant: Fraction) -> int:
        merged: dict[int, Fraction] = defaultdict(Fraction)
        for arg, weight in zip(args, weights, strict=True):
            merged[arg] += weight
        merged = {arg: weight for arg, weight in merged.items() if weight}
        column = self._column()
        if all(math.isfinite(end) for arg in merged for end in self.spans[arg]):
            # In exact numbers, so that 1 - P is known not to be negative.
            ends = [sorted(w * Fraction(end) for end in self.spans[a]) for a, w in merged.items()]
            self.spans[column] = _outward(*(constant + sum(e[k] for e in ends) for k in (0, 1)))
        self._define(column, list(merged), map(float, merged.values()), float(constant))
        return column


def _outward(low: Fraction, high: Fraction) -> tuple[float, float]:
    below, above = float(low), float(high)
    return (
        below if below <= low else math.nextafter(below, -math.inf),
        above if above >= high else math.nextafter(above, math.inf),
    )
