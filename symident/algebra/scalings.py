"""Solve equations between products of sums of positive cells, by rescaling some of the cells.

An equation is met by multiplying the cells of one of its sums, its pivot, by the ratio of its two
sides. That changes nothing where the equation held already, which is all that the callers rely on:
they test whether the steps together meet every equation. Elimination among the powers gives each
equation a pivot of its own, and the order of the steps is chosen so that they usually do.

A pivot may lie inside another sum of its equation, as in P(R=0, X=x) / P(X=x). Then that sum is
kept as it was, at the expense of its first cell.
"""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import reduce

import numpy as np

from symident import budget
from symident.algebra.rings import Array, Ring
from symident.errors import InputError, UnsettledError
from symident.model.names import listing

Sum = tuple[int, ...]
"""The numbers of some cells, in order. The higher a cell's number, the sooner it is rescaled."""


@dataclass(frozen=True)
class Equation:
    """The product of the sums to their powers is `constant`. It follows from the `sources`."""

    powers: Mapping[Sum, int]
    constant: Fraction
    sources: frozenset[str]

    def times(self, other: "Equation", power: int) -> "Equation":
        powers = dict(self.powers)
        for cells, k in other.powers.items():
            powers[cells] = powers.get(cells, 0) + power * k
        constant = self.constant if other.constant == 1 else self.constant * other.constant**power
        return Equation(
            {s: k for s, k in powers.items() if k}, constant, self.sources | other.sources
        )

    def side(self, sign: int) -> list[Sum]:
        """Return the sums above the line, or for -1 below it, repeated for their powers."""
        return [cells for cells, power in self.powers.items() for _ in range(sign * power)]

    def nested(self) -> list[tuple[Sum, Sum]]:
        """Return each of its sums that lies inside another, with that one."""
        pairs = itertools.permutations(self.powers, 2)
        return [(a, b) for a, b in pairs if len(a) < len(b) and set(b).issuperset(a)]

    def in_odds(self) -> "Equation":
        """Write that a chance is a number, or is another chance, as the same of their odds."""
        pairs = [(a, b) for a, b in self.nested() if self.powers[a] == -self.powers[b] in (1, -1)]
        signs = sorted(self.powers[part] for part, _ in pairs)
        if not len(self.powers) == len({*itertools.chain(*pairs)}) == 2 * len(pairs):
            return self
        constant = self.constant
        if len(signs) == 1 and constant ** signs[0] < 1:
            constant = (1 / constant ** signs[0] - 1) ** -signs[0]
        elif signs != [-1, 1] or constant != 1:
            return self
        odds = Equation({}, constant, self.sources)
        for part, whole in pairs:
            rest = tuple(sorted(set(whole) - set(part)))
            ratio = Equation({part: 1, rest: -1}, Fraction(1), self.sources)
            odds = odds.times(ratio, self.powers[part])
        return odds


class Sums:
    """Some sums of cells, laid out to be computed together. Arrays have the cells first."""

    def __init__(self, sums: Iterable[Sum]) -> None:
        distinct = sorted(set(sums), key=lambda cells: (len(cells), cells))
        self.position = {cells: k for k, cells in enumerate(distinct)}
        self._groups = [np.array([*alike]) for _, alike in itertools.groupby(distinct, key=len)]

    def __call__(self, ring: Ring, cells: Array) -> Array:
        totals = [
            ring.sum(cells[group], (1,)) if group.shape[1] > 1 else cells[group[:, 0]]
            for group in self._groups
        ]
        return np.concatenate([cells[:0], *totals])


class Ratios:
    """For each of some equations, the factor by which its left side falls short of its right."""

    def __init__(self, equations: Sequence[Equation]) -> None:
        self._sums = Sums(cells for equation in equations for cells in equation.powers)
        self._constants = [equation.constant for equation in equations]
        self._sides = []
        for sign in (1, -1):
            rows = [[self._sums.position[s] for s in each.side(sign)] for each in equations]
            self._sides.append(np.array([*itertools.zip_longest(*rows, fillvalue=-1)]))

    def __call__(self, ring: Ring, cells: Array, one: Array) -> Array:
        sums = np.concatenate([self._sums(ring, cells), one])
        above, below = (reduce(ring.mul, (sums[k] for k in side)) for side in self._sides)
        ratios = ring.mul(below, ring.inverse(above))
        if all(constant == 1 for constant in self._constants):
            return ratios
        return ring.mul(ratios, ring.array(self._constants)[:, None, None])


class Scalings:
    """The steps for some equations, which are homogeneous in the cells.

    Raises `InputError` if the equations contradict each other, and `UnsettledError` if one would
    need a root. `equations` is an equivalent list, with none that is a product of the others.
    """

    def __init__(self, equations: Sequence[Equation]) -> None:
        wholes = {whole for equation in equations for _, whole in equation.nested()}
        pivots = _echelon(equations, wholes)
        order = sorted(pivots, key=lambda cells: (len(cells), cells[-1]))
        self.equations = [pivots[cells] for cells in order]
        self._layers = [_Layer({p: pivots[p] for p in layer}) for layer in _layers(order, pivots)]

    def __call__(self, ring: Ring, cells: Array, one: Array) -> Array:
        """Rescale the cells, which have two more axes. `one` is like a single cell that is 1."""
        for layer in self._layers:
            budget.check()
            cells = layer(ring, cells, one)
        return cells


class _Layer:
    """Steps that can be taken at once."""

    def __init__(self, pivots: Mapping[Sum, Equation]) -> None:
        self._ratios = Ratios([*pivots.values()])
        self._cells = np.array([cell for pivot in pivots for cell in pivot])
        self._owners = np.repeat(np.arange(len(pivots)), [*map(len, pivots)])
        charged: dict[int, Sum] = {}
        for pivot, equation in pivots.items():
            for whole in [b for a, b in equation.nested() if a == pivot][:1]:
                payer = next(cell for cell in whole if cell not in pivot)
                charged[payer] = charged.get(payer, ()) + pivot
        self._charges = Sums(charged.values())
        self._payers = np.array([*charged], dtype=int)
        self._places = [self._charges.position[cells] for cells in charged.values()]

    def __call__(self, ring: Ring, cells: Array, one: Array) -> Array:
        scaled = cells.copy()
        factors = self._ratios(ring, cells, one)[self._owners]
        scaled[self._cells] = ring.mul(cells[self._cells], factors)
        if self._places:
            gains = self._charges(ring, scaled) - self._charges(ring, cells)
            scaled[self._payers] = ring.reduce(scaled[self._payers] - gains[self._places])
        return scaled


def _echelon(equations: Sequence[Equation], wholes: set[Sum]) -> dict[Sum, Equation]:
    """Return equivalent equations, each under its highest sum, whose power is 1."""

    def rank(cells: Sum) -> tuple[bool, int, int, Sum]:
        return cells not in wholes, cells[-1], -len(cells), cells

    pivots: dict[Sum, Equation] = {}
    for equation in equations:
        budget.check()
        while equation.powers and (pivot := max(equation.powers, key=rank)) in pivots:
            equation = equation.times(pivots[pivot], -equation.powers[pivot])
        if equation.powers:
            pivots[pivot] = _root(equation, equation.powers[pivot])
        elif equation.constant != 1:
            raise InputError(
                f"No law satisfies {listing(sorted(equation.sources))} together. Check the known "
                "values, and the graph."
            )
    return pivots


def _root(equation: Equation, power: int) -> Equation:
    """Divide the powers by one of them. Of positive numbers, a root is unique."""
    if math.gcd(*equation.powers.values()) < abs(power) or (
        abs(power) > 1 and equation.constant != 1
    ):
        raise UnsettledError
    powers = {cells: k // power for cells, k in equation.powers.items()}
    return Equation(powers, equation.constant**power, equation.sources)


def _layers(order: Sequence[Sum], pivots: Mapping[Sum, Equation]) -> list[list[Sum]]:
    """Put each step as early as it can be, without changing what any step reads."""
    layers: list[list[Sum]] = []
    written: dict[int, int] = {}
    read: dict[int, int] = {}
    for pivot in order:
        kept = {whole for _, whole in pivots[pivot].nested()}
        inputs = [cell for cells in pivots[pivot].powers if cells not in kept for cell in cells]
        after = max(written.get(cell, -1) for cell in (*inputs, *pivot)) + 1
        depth = max(after, *(read.get(cell, 0) for cell in pivot))
        if depth == len(layers):
            layers.append([])
        layers[depth].append(pivot)
        written |= dict.fromkeys(pivot, depth)
        read |= {cell: max(depth, read.get(cell, 0)) for cell in inputs}
    return layers
