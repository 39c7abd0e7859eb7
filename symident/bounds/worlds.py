"""The cells of one population's law as columns of a program, and what the data say of them."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from symident.bounds.designs import Block, Population
from symident.law.tensor.cube import Cube
from symident.model.expressions import Event, grid
from symident.model.restrictions import Events, Independent, Restriction, SameLaw
from symident.numerics.arrays import Floats, Ints

Cells = tuple[int, ...]
Table = tuple[list[Cells], list[Cells]]
"""Two lists of sets of cells, whose masses are proportional."""


class Band(NamedTuple):
    """The least and the greatest value of each cell of a block."""

    block: Block
    least: Floats
    most: Floats
    owners: list[int]
    sizes: Ints
    """How many cells of the population's law each holds."""


class World(NamedTuple):
    """The cells of a population's law, as columns from `start`, and what the data say of them."""

    population: Population
    cube: Cube
    start: int
    bands: list[Band]

    @property
    def cells(self) -> Cells:
        return tuple(range(self.start, self.start + self.cube.count))

    def within(self, event: Event) -> Cells:
        return tuple((self.start + self.cube.within(event)).tolist())

    def groups(self, keys: Sequence[Ints]) -> dict[Cells, Cells]:
        """Return the cells at each value of some functions of them."""
        groups = defaultdict(list)
        rows = zip(*(column.tolist() for column in keys), strict=True)
        for cell, key in enumerate(rows, self.start):
            groups[key].append(cell)
        return {key: tuple(cells) for key, cells in groups.items()} if keys else {(): self.cells}

    def margin(self, names: Iterable[str]) -> dict[Cells, Cells]:
        return self.groups([self.cube.levels[name] for name in names])

    def span(self, cells: Cells) -> tuple[float, float]:
        """Return the data's own bounds on a set of cells."""
        low, high = float(len(cells) == self.cube.count), float(bool(cells))
        for _, least, most, owners, sizes in self.bands:
            shown = Counter(owners[cell - self.start] for cell in cells)
            low = max(low, math.fsum(least[k] for k, n in shown.items() if n == sizes[k]))
            high = min(high, math.fsum(most[k] for k in shown))
        return low * (1 - 1e-15), min(high * (1 + 1e-15), 1)


def proportional_tables(world: World, restriction: Restriction) -> Iterator[Table]:
    """Yield what equal laws say in each stratum. It holds at the model's limits too."""
    match restriction:
        case SameLaw(targets, given, first, second):
            yield from _tables(world, targets, given, first, second)
        case Independent(left, right, given, context):
            spec = world.cube.spec
            targets, others = sorted(
                (left, right), key=lambda side: max(spec.position[n] for n in side)
            )
            *events, last = (
                (*context, *((name, (level,)) for name, level in at.items()))
                for at in grid({name: range(spec.level_count(name)) for name in others})
            )
            for event in events:
                yield from _tables(world, targets, given, (event,), (last,))


def _tables(
    world: World, targets: Sequence[str], given: Sequence[str], first: Events, second: Events
) -> Iterator[Table]:
    sides = [
        {cell for event in events for cell in world.within(event)} for events in (first, second)
    ]
    strata: dict[Cells, Table] = defaultdict(lambda: ([], []))
    for key, cells in world.margin([*given, *targets]).items():
        for side, inside in zip(strata[key[: len(given)]], sides, strict=True):
            side.append(tuple(cell for cell in cells if cell in inside))
    return (table for table in strata.values() if all(map(any, table)) and table[0][1:])
