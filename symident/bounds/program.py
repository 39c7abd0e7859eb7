"""The laws that fit an observed law, as linear rows and products of two unknowns.

The unknowns are the cells of the full law, so the data are linear in them. The graph says that a
node is independent of its non-descendants c given its parents: P(c, level) = P(c) * entry. For an
indicator this is also written as P(c, missing) = P(c, seen) * odds, which is linear wherever
P(c, seen) is a cell of the data. A node whose parents are all its non-descendants needs no product,
so a model that assumes nothing is a linear program from the start.

The population of a sample that is selected, or is an experiment, has cells of its own, so that its
data are linear too, and bind however few units are selected. It shares the entries of each table
that the selection or the intervention leaves alone.
"""

import copy
import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from symident import budget
from symident.bounds.designs import Population, blocks_of, populations_of
from symident.bounds.fibre import TargetLaw
from symident.bounds.steps import Affine, Operation, Step, Within
from symident.bounds.worlds import Band, Cells, Table, World, proportional_tables
from symident.law.tensor.cube import Cube, Entry
from symident.model import independence
from symident.model.expressions import Event, Parameter, Prob
from symident.model.restrictions import Restriction
from symident.numerics.arrays import Floats, Ints
from symident.numerics.functions import INCREASING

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
    def __init__(self, cube: Cube, target: TargetLaw, restrictions: Iterable[Restriction]) -> None:
        self.cube, self.tolerance = cube, target.tolerance
        self.spans: list[tuple[float, float]] = []
        self.rows: list[Row] = []
        self.products: list[Product] = []
        self.functions: list[tuple[str, int, int]] = []
        """Each function's name, result and argument."""
        self.entries: dict[Entry, int] = {}
        self.spares: dict[int, int] = {}
        self._steps: dict[Step, int] = {}
        self._masses: dict[Cells, int] = {}
        self._results: dict[tuple[int, int], int] = {}
        self._parents = independence.parents_of(cube.spec)
        self._children = independence.children_of(self._parents)
        self._worlds: dict[Population, World] = {}
        self._world_of: list[World] = []
        self._read(target)
        for population, world in self._worlds.items():
            changed = independence.closure(self._parents, dict(population.given))
            for name in (n for n in cube.spec.nodes if n not in {*changed, *dict(population.do)}):
                budget.check()
                self._add_node(world, name)
            if population.given:
                self._add_selection(world, self._worlds[Population(population.do)])
            elif population.do:
                self._add_experiment(world)
        for restriction in restrictions:
            budget.check()
            for table in proportional_tables(self._own, restriction):
                self._add_proportions(table)

    def box(self, known: Floats | None = None) -> Floats:
        """Return the least and greatest values, as two rows. The first columns may be known."""
        box = np.array(self.spans).T.copy()
        if known is not None:
            box[:, : known.shape[1]] = known
        return box

    def extended(self, steps: Sequence[Step]) -> tuple["Program", int]:
        """Return a copy with a column for a number, and that column."""
        other = copy.copy(self)
        for name, value in vars(self).items():
            if isinstance(value, list | dict):
                setattr(other, name, value.copy())
        columns: list[int] = []
        for step in steps:
            key = step
            if isinstance(step, Affine | Operation):
                key = replace(step, args=tuple(columns[arg] for arg in step.args))
            # Statements that share a free parameter share its columns too.
            if key not in other._steps or not other.spares:
                other._steps[key] = other._add_step(step, columns)
            columns.append(other._steps[key])
        return other, columns[-1]

    def restricted(self, steps: Sequence[Step], most: float = 0) -> "Program":
        """Return a copy in which a number is zero, or lies between that and `most`."""
        other, column = self.extended(steps)
        other.rows.append(Row((column,), (1.0,), -self.tolerance, most + self.tolerance))
        return other

    def point(self, solution: Floats) -> Floats:
        """Return the law of the model that a relaxed solution suggests."""
        entries = {entry: solution[column] for entry, column in self.entries.items()}
        point = self.cube.from_joint(solution[: self.cube.count], entries)
        for spare, column in self.spares.items():
            point[self.cube.layout.size + spare] = np.clip(solution[column], 0, 1)
        return point

    @property
    def _own(self) -> World:
        return self._worlds[Population()]

    def _read(self, target: TargetLaw) -> None:
        band = target.tolerance * target.scales
        least, most = np.zeros((2, len(self.cube.cells)))
        least[target.cells] = np.maximum(target.values - band, 0)
        most[target.cells] = target.values + band
        for population, cube in populations_of(self.cube).items():
            world = self._worlds[population] = World(population, cube, len(self._world_of), [])
            self._world_of += [world] * cube.count
        complete = set()
        for block in blocks_of(self.cube):
            low, high, owner = least[block.cells], most[block.cells], block.cube.owner
            if high.all():
                complete.add(block.population)
            high = np.where(high > 0, high, max(1 - low.sum(), 0) + 1e-14)
            read = Band(block, low, high, owner.tolist(), np.bincount(owner))
            self._worlds[block.population].bands.append(read)
        for cell in range(len(self._world_of)):
            self._mass((cell,))
        for population, world in self._worlds.items():
            for read in world.bands:
                for (shown,), cells in world.groups([read.block.cube.owner]).items():
                    if len(cells) > 1:
                        span = read.least[shown], read.most[shown]
                        self.rows.append(Row(cells, [1.0] * len(cells), *span))
            if population not in complete:
                self.rows.append(Row(world.cells, [1.0] * world.cube.count, 1.0, 1.0))
        self._one = self._column(1, 1)

    def _column(self, low: float = -math.inf, high: float = math.inf) -> int:
        self.spans.append((low, high))
        return len(self.spans) - 1

    def _define(self, column: int, args: Sequence[int], weights: Iterable[float], c: float) -> None:
        self.rows.append(Row((*args, column), (*weights, -1.0), -c, -c))

    def _mass(self, cells: Cells) -> int:
        """Return the column of a set of cells. It starts between the data's own bounds."""
        if cells not in self._masses:
            column = self._column(*self._world_of[cells[0]].span(cells) if cells else (0, 0))
            self._masses[cells] = column
            if len(cells) > 1:
                self._define(column, cells, [1.0] * len(cells), 0)
        return self._masses[cells]

    def _add_node(self, world: World, name: str) -> None:
        spec, levels = self.cube.spec, world.cube.levels
        node, parents, children = spec.nodes[name], self._parents, self._children
        below = independence.closure(children, [name])
        if node.role == "indicator":
            others = [n for n in spec.nodes if n not in below and n not in node.parents]
            seen = [self._seen(world, n, name, below) for n in others]
            self._add_independence(world, name, node.parents, [[levels[n] for n in others], seen])
            return
        hidden = set(spec.nodes) - independence.closure(parents, spec.variables + spec.latents)
        blanket = {p for n in (name, *children[name]) if n not in hidden for p in (n, *parents[n])}
        reached = independence.closure(children, hidden.intersection(children[name])) | {name}
        families = {node.parents: [n for n in spec.nodes if n not in below | hidden]}
        if hidden - reached and not world.population.given:
            given = spec.ordered(blanket - {name})
            given = node.parents if set(given) == set(node.parents) else given
            if given != node.parents or world is self._own:
                families[given] = [n for n in spec.nodes if n not in reached]
        for given, others in families.items():
            self._add_independence(world, name, given, [[levels[n] for n in others]])

    def _add_independence(
        self, world: World, name: str, given: Names, contexts: list[list[Ints]]
    ) -> None:
        """Make a node independent of each context's nodes, given some others."""
        row = [world.cube.levels[n] for n in given]
        rows: dict[Cells, dict[Cells, None]] = defaultdict(dict)
        for context in contexts:
            for key, cells in world.groups(row + context).items():
                rows[key[: len(row)]][cells] = None
        is_shared = world is not self._own and given == self._parents[name]
        for at, groups in rows.items():
            budget.check()
            if is_shared:
                self._entry(Entry(name, (*at, 0)))
            if is_shared or len(groups) > 1:
                self._add_row(world, name, given, at, groups)

    def _add_proportions(self, table: Table) -> None:
        """Make two lists of masses proportional, in each form that the data may make linear."""
        first, second = ([self._mass(cells) for cells in side] for side in table)
        totals = [self._mass(tuple(sorted(itertools.chain(*side)))) for side in table]
        odds = self._column(0)
        for above, below in zip([*first, totals[0]], [*second, totals[1]], strict=True):
            self._multiply(above, odds, below)
        shares = [self._column(0, 1) for _ in first]
        self.rows.append(Row(shares, [1.0] * len(shares), 1.0, 1.0))
        for side, total in zip((first, second), totals, strict=True):
            for mass, share in zip(side, shares, strict=True):
                self._multiply(mass, share, total, share)

    def _add_experiment(self, world: World) -> None:
        """What an intervention does not reach keeps its law, and no cell becomes less likely."""
        names, own = self.cube.spec.nodes, self._own
        reached = independence.closure(self._children, dict(world.population.do))
        before = own.margin(name for name in names if name not in reached)
        for key, cells in world.margin(name for name in names if name not in reached).items():
            self._define(self._mass(cells), [self._mass(before[key])], [1.0], 0)
        before = own.margin(names)
        for key, cells in world.margin(names).items():
            if key in before:
                self.rows.append(Row((*cells, *before[key]), (1.0, -1.0), 0, math.inf))

    def _add_selection(self, world: World, whole: World) -> None:
        """Tie the law of the selected units to that of all units.

        A cell of the whole is the selected one times the share that is selected. A cell of the
        nodes that come before the selection is the selected one times a weight, which depends on
        the selection's parents alone.
        """
        spec, given = self.cube.spec, world.population.given
        selected = whole.within(given)
        for groups in [world.margin(spec.nodes), *self._shown(world, set(spec.nodes), [])]:
            for cells in groups.values():
                same = tuple(selected[cell - world.start] for cell in cells)
                self._multiply(self._mass(same), self._mass(selected), self._mass(cells))
        earlier = set(spec.nodes) - independence.closure(self._children, dict(given))
        causes = spec.ordered({p for n, _ in given for p in self._parents[n]} - set(dict(given)))
        if not earlier.issuperset(causes):
            return
        weights = {row: self._column(0) for row in world.margin(causes)}
        finest = [*causes, *spec.ordered(earlier)]
        pairs = [(world.margin(names), whole.margin(names)) for names in (causes, finest)]
        pairs += zip(
            self._shown(world, earlier, causes),
            self._shown(whole, earlier, causes, world),
            strict=True,
        )
        for groups, of_whole in pairs:
            for key, cells in groups.items():
                weight = weights[key[: len(causes)]]
                self._multiply(self._mass(of_whole[key]), weight, self._mass(cells))

    def _shown(
        self, world: World, among: set[str], rows: Sequence[str], by: World | None = None
    ) -> list[dict[Cells, Cells]]:
        """Group a world's cells by some nodes, and by what each of its blocks shows of others."""
        spec, levels, groupings = self.cube.spec, world.cube.levels, []
        later = set(spec.nodes) - among
        for band in (by or world).bands:
            names = (spec.behind(name).name for name in band.block.cube.view.shown)
            seen = [self._seen(world, name, "", later) for name in names if name in among]
            groupings.append(world.groups([*(levels[name] for name in rows), *seen]))
        return groupings

    def _seen(self, world: World, name: str, gate: str, later: set[str]) -> Ints:
        """Return a node's level in each cell, or -1 where the data would not show it even with
        this gate open. What later indicators hide is never shown."""
        spec, levels = self.cube.spec, world.cube.levels
        indicator = spec.indicator_of.get(name, gate)
        if indicator == gate:
            return np.where(name in spec.latents, -1, levels[name])
        shown = (levels[indicator] == spec.nodes[indicator].seen) & (indicator not in later)
        return np.where(shown, levels[name], -1)

    def _add_row(
        self, world: World, name: str, given: Names, at: Cells, contexts: Iterable[Cells]
    ) -> None:
        """Make a node's law the same in each context: a set of cells with the given levels."""
        node, table = self.cube.spec.nodes[name], self.cube.layout.tables[name]
        level_of = dict(enumerate(world.cube.levels[name].tolist(), world.start))
        if given == node.parents and table.index[at].max() < 0:
            return
        whole = world.within(tuple(zip(given, zip(at), strict=True)))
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
        for cells in dict.fromkeys([*contexts, whole]):
            parts = [tuple(c for c in cells if level_of[c] == level) for level in range(count)]
            if world is self._own and not given and len(cells) == self.cube.count:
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
            most = float(self.cube.layout.tables[entry.node].positive[entry.cell])
            self.entries[entry] = self._event((entry,)) if is_root else self._column(0, most)
        return self.entries[entry]

    def _event(self, event: Event) -> int:
        return self._mass(self._own.within(event))

    def _entry(self, entry: Entry) -> int:
        name, (*parents, level) = entry
        table = self.cube.layout.tables[name]
        if table.index[tuple(parents)].max() < 0:
            return self._one if table.rest[entry.cell] else self._column(0, 0)
        opposite = Entry(name, (*parents, 1 - level))
        if entry not in self.entries and opposite not in self.entries:
            self._add_row(self._own, name, table.scope[:-1], tuple(parents), [])
        if entry not in self.entries:
            self._define(self._new_entry(entry), [self.entries[opposite]], [-1.0], 1)
        return self.entries[entry]

    def _add_step(self, step: Step, columns: Sequence[int]) -> int:
        """Return a step's column, given those of the steps before it."""
        match step:
            case Prob(event):
                return self._event(event)
            case Within(population, event):
                return self._mass(self._worlds[population].within(event))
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
