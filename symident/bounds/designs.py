"""The observed law of several samples, on the cube of a model's tables.

A sample shows one law at each value of its `do`: a block of cells that add up to 1. The blocks'
sizes are set by design, and so say nothing.
"""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from symident.law.tensor.cube import Cube, View
from symident.model.expressions import Causal, Event
from symident.model.queries import as_event, assignments
from symident.model.spec import Spec
from symident.model.tables import Layout
from symident.numerics.arrays import Floats


class Population(NamedTuple):
    """The units `given`, under an intervention. With neither, it is the model's own."""

    do: Event = ()
    given: Event = ()


class Block(NamedTuple):
    """The cells that one sample shows of one population."""

    key: tuple[int, ...]
    """The sample's position, and the levels of its `do`."""
    cube: Cube
    cells: slice
    """Their places among those of all the blocks."""

    @property
    def population(self) -> Population:
        return Population(self.cube.view.do, self.cube.view.given)


class SampleCube(Cube):
    """A cube whose observed law is that of each block in turn.

    Each of its `cells` is a block's key, followed by the levels of what the sample shows. Without
    `experiments`, the samples that have a `do` are left out.
    """

    def __init__(self, layout: Layout, spare: int, experiments: bool) -> None:
        super().__init__(layout, spare)
        self.blocks: list[Block] = []
        self.cells = []
        for key, view in views(self.spec).items():
            if experiments or not view.do:
                cube, start = Cube(layout, spare, view), len(self.cells)
                self.cells += [(*key, *cell) for cell in cube.cells]
                self.blocks.append(Block(key, cube, slice(start, len(self.cells))))
        self.populations: dict[Population, Cube] = {Population(): self}
        """The full law of each block's population, after the one that it is selected from."""
        for block in self.blocks:
            whole = Population(block.population.do)
            if whole not in self.populations:
                view = block.cube.view._replace(given=())
                is_selected = bool(block.population.given)
                self.populations[whole] = Cube(layout, spare, view) if is_selected else block.cube
            self.populations.setdefault(block.population, block.cube)

    def observed(self, point: Floats) -> Floats:
        """Return each cell's share of its block, which is NaN if no unit is selected."""
        shares = np.empty(len(self.cells))
        for block in self.blocks:
            shares[block.cells] = _shares(block.cube, point)[0]
        return shares

    def jacobian(self, point: Floats) -> Floats:
        rows = np.empty((len(self.cells), self.size))
        for block in self.blocks:
            shares, total = _shares(block.cube, point)
            masses = block.cube.jacobian(point)
            rows[block.cells] = (masses - np.outer(shares, masses.sum(axis=0))) / total
        return rows

    def hessian(self, point: Floats, weights: Floats) -> Floats:
        hessian = np.zeros((self.size, self.size))
        for block in self.blocks:
            shares, total = _shares(block.cube, point)
            centred = (weights[block.cells] - weights[block.cells] @ shares) / total
            masses = block.cube.jacobian(point)
            crossed = np.outer(centred @ masses, masses.sum(axis=0) / total)
            hessian += block.cube.hessian(point, centred) - crossed - crossed.T
        return hessian


def views(spec: Spec) -> dict[tuple[int, ...], View]:
    """Return what each block shows, under its key."""
    return {
        (position, *levels.values()): View(shown, _event(levels), _event(spec.selection(sample)))
        for position, sample in enumerate(spec.samples)
        if (shown := spec.shown(sample))
        for levels in assignments(spec, sample.do)
    }


def blocks_of(cube: Cube) -> list[Block]:
    """Return a cube's blocks. With no samples it is its own only one."""
    if isinstance(cube, SampleCube):
        return cube.blocks
    return [Block((), cube, slice(0, len(cube.cells)))]


def populations_of(cube: Cube) -> dict[Population, Cube]:
    return cube.populations if isinstance(cube, SampleCube) else {Population(): cube}


def experiment_cells(spec: Spec) -> Iterator[tuple[tuple[int, ...], Causal]]:
    """Yield each cell of the samples that have a `do`, with its probability."""
    for key, (shown, do, given) in views(spec).items():
        levels = [range(spec.level_count(name)) for name in shown]
        for cell in itertools.product(*levels) if do else ():
            event = _event_of(spec, shown, cell)
            if event is not None and all(dict(event).get(n, at) == at for n, at in given):
                yield (*key, *cell), Causal(tuple(e for e in event if e not in given), given, do)


def cell_words(layout: Layout, cell: tuple[int, ...]) -> str:
    """Write an observed cell, such as X=0,Y=?, with its sample if there are samples."""
    spec = layout.spec
    if not spec.samples:
        return layout.cell_name(layout.observed, cell)
    sample = spec.samples[cell[0]]
    return (
        f"{layout.cell_name((*sample.do, *spec.shown(sample)), cell[1:])} in sample {sample.name}"
    )


def _event_of(spec: Spec, shown: tuple[str, ...], cell: tuple[int, ...]) -> Event | None:
    """Return the event that some nodes and seen copies are at these levels, if they can be."""
    levels: list[tuple[str, int]] = []
    for name, level in zip(shown, cell, strict=True):
        node = spec.behind(name)
        is_seen = level < len(node.levels)
        levels += [(node.name, level)] if is_seen else []
        if name in spec.proxied:
            indicator = spec.nodes[spec.indicator_of[node.name]]
            levels.append((indicator.name, indicator.seen if is_seen else 1 - indicator.seen))
    return _event(dict(levels)) if len(dict(levels)) == len(set(levels)) else None


def _event(levels: dict[str, int]) -> Event:
    return as_event({name: {level} for name, level in levels.items()})


def _shares(cube: Cube, point: Floats) -> tuple[Floats, float]:
    masses = cube.observed(point)
    total = float(masses.sum()) if masses.sum() > 1e-100 else np.nan
    return masses / total, total
