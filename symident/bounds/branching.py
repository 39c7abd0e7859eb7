"""Branch and bound on the table entries, for one end of one number's range.

Each box is narrowed by interval arithmetic and bounded by its linear program. A box is dropped only
when it is proved to hold no law that beats the best one found. The rest are split where the bound
leans hardest on a product that the relaxed solution breaks, weighed by what such splits have gained
before (reliability branching). The least bound among all boxes, open or dropped, is an outer bound
at every moment, so the search may be stopped at any time.
"""

import heapq
import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import highspy
import numpy as np

from symident.bounds.intervals import ROUNDING, System
from symident.bounds.relaxation import Relaxation, RelaxedSolution, settled, unbounded
from symident.numerics.arrays import Floats

_MARGIN = 0.01
"""A law must beat the best by this share of the tolerance to be worth finding."""
_RELIABLE, _TRIALS, _MEMORY = 2, 3, 0.8
"""Tries before a column's record is trusted; new columns tried for a box; the weight of the past.
On hard three-variable graphs this did better than probing each box's entries."""
_BLIND = 40
"""The boxes to try while no law that gives the number a finite value is known."""
_DEEPEST, _THIN = 150, 1e-9


def is_closed(bound: float, best: float, tolerance: float) -> bool:
    """Say whether a lower bound has met a value. Above 100 the tolerance grows with the value."""
    if math.isinf(best):
        return bound == best
    return best - bound <= tolerance * max(1, abs(best) / 100)


def solve_entries(system: System, box: Floats, rounds: int = 40, only: Sequence[int] = ()) -> bool:
    """Narrow the factors of each product to their ranges in the relaxation, over and over.

    Identified entries shrink to points, which makes their products linear, which in turn solves
    more. The cheapest stage that still gains is used: the entries by the linear products alone,
    then by all products, then the masses too. Return False if the box proves empty.
    """
    stage = 2 if only else 0
    for _ in range(rounds):
        if not system.narrow(box):
            return False
        widths = np.minimum(box[1] - box[0], 1e9)
        known = settled(box)
        chosen = ~known[system.x] & (known[system.y] if stage == 0 else ~known[system.y])
        factors = np.r_[system.x[chosen], system.y[chosen & (stage == 2)]]
        if columns := list(only) or [*dict.fromkeys(factors.tolist())]:
            relaxation = Relaxation(system, box, planes=stage > 0)
            relaxation.load(box)
            if not _probe(relaxation, box, columns) or not system.narrow(box):
                return False
        narrowed = np.minimum(box[1] - box[0], 1e9)[columns]
        if not ((narrowed < 0.7 * widths[columns]) & ~known[columns]).any():
            stage += 1
        elif not only:
            stage = min(stage, 0 if settled(box)[columns].any() else 1)
        if stage > 2:
            break
    return True


def _probe(relaxation: Relaxation, box: Floats, columns: Iterable[int]) -> bool:
    """Move each end of these columns as far as the loaded program allows."""
    reached = np.zeros(box.shape, dtype=bool)
    for side, column in itertools.product((0, 1), columns):
        if reached[side, column] or relaxation.absent[column]:
            continue
        sign = 1 - 2 * side
        solution = relaxation.minimise(column, sign)
        if solution.bound == math.inf:
            return False
        box[side, column] = sign * max(sign * box[side, column], solution.bound)
        if solution.point is not None:
            reached |= np.abs(box - solution.point) <= 1e-3 * np.minimum(box[1] - box[0], 1)
    return True


class _Node(NamedTuple):
    bound: float
    height: int
    """Minus the depth: among equal bounds, the deepest box comes first."""
    order: int
    box: Floats
    solution: RelaxedSolution | None
    basis: highspy.HighsBasis | None


class BranchAndBound:
    """Minimises sign * column. `best` gives the least value attained so far, and `offer` looks
    for a law near a relaxed solution."""

    def __init__(
        self,
        system: System,
        box: Floats,
        objective: tuple[int, int],
        best: Callable[[], float],
        offer: Callable[[Floats], None],
        tolerance: float,
    ) -> None:
        self.system, self.best, self.offer, self.tolerance = system, best, offer, tolerance
        self.column, self.sign = objective
        self.relaxation = Relaxation(system, box)
        self.boxes = 0
        self._widths = np.clip(box[1] - box[0], _THIN, 1e3)
        self._dropped = math.inf
        self._order = itertools.count()
        self._open = [_Node(self._least(box), 0, next(self._order), box.copy(), None, None)]
        self._tries, self._gains, self._promises = np.zeros((3, system.size))

    @property
    def bound(self) -> float:
        return min(self._dropped, self._open[0].bound if self._open else math.inf)

    @property
    def exhausted(self) -> bool:
        return not self._open

    @property
    def finished(self) -> bool:
        """Whether more work would be of no use."""
        if self.exhausted or self._dropped <= self._open[0].bound - self.tolerance:
            return True
        if self.best() == math.inf:
            return self.boxes >= _BLIND
        return is_closed(self._open[0].bound, self.best(), self.tolerance / 2)

    def advance(self) -> None:
        """Work on the box with the least bound. It stays open until the work is done."""
        node = self._open[0]
        self.boxes += 1
        parts = self._split(node)
        heapq.heappop(self._open)
        for part in parts:
            if is_closed(part.bound, self.best(), self.tolerance / 2):
                self._dropped = min(self._dropped, part.bound)
            else:
                heapq.heappush(self._open, part)

    def _split(self, node: _Node) -> list[_Node]:
        if node.solution is None:
            return self._solved(node, node.box.copy())
        if node.solution.point is not None and self._is_due():
            self.offer(node.solution.point)
        scores = self._scores(node.box, node.solution)
        if not scores.any() or node.height < -_DEEPEST:
            self._dropped = min(self._dropped, node.bound)
            return []
        rates = (self._gains + 1e-9) / (self._promises + 1e-9)
        ranked = [c for c in np.argsort(-scores * rates, kind="stable").tolist() if scores[c] > 0]
        untried = [c for c in ranked if self._tries[c] < _RELIABLE][:_TRIALS]
        trials = []
        for column in untried + [c for c in ranked if self._tries[c] >= _RELIABLE][:1]:
            parts = self._halves(node, column)
            gain = self._gain(node, parts)
            self._tries[column] += 1
            self._gains[column] = _MEMORY * self._gains[column] + gain
            self._promises[column] = _MEMORY * self._promises[column] + scores[column]
            if len(parts) < 2:
                return parts
            trials.append((gain, parts))
        return max(trials, key=lambda trial: trial[0])[1]

    def _halves(self, node: _Node, column: int) -> list[_Node]:
        """Cut between the middle and the relaxed solution, and return the parts that survive."""
        cut = node.box[:, column].mean()
        if node.solution and node.solution.point is not None:
            cut = (cut + np.clip(node.solution.point[column], *node.box[:, column])) / 2
        parts = []
        for side in (0, 1):
            box = node.box.copy()
            box[side, column] = cut
            parts += self._solved(node, box)
        return parts

    def _gain(self, node: _Node, parts: list[_Node]) -> float:
        """Return the geometric mean of the rises in the bound, each with a little to start."""
        gap = min(self.best() - node.bound, 1.0) if self.best() > node.bound else 0.0
        rises = [min(p.bound - node.bound, gap) if p.bound > node.bound else 0 for p in parts]
        first, second, *_ = (rise + 0.02 * gap for rise in [*rises, gap, gap])
        return math.sqrt(first * second) - 0.0199 * gap

    def _solved(self, parent: _Node, box: Floats) -> list[_Node]:
        solution = self._relax(box, parent.basis)
        if solution is None:
            return []
        bound, basis = max(parent.bound, self._least(box)), self.relaxation.basis()
        return [_Node(bound, parent.height - 1, next(self._order), box, solution, basis)]

    def _least(self, box: Floats) -> float:
        return float((self.sign * box[:, self.column]).min())

    def _is_due(self) -> bool:
        return self.boxes <= 4 or self.boxes % math.isqrt(self.boxes) == 0

    def _relax(self, box: Floats, basis: highspy.HighsBasis | None) -> RelaxedSolution | None:
        """Narrow a box to the laws that beat the best, and solve it. None if it has none."""
        sign, column, near = self.sign, self.column, int(self.sign < 0)
        cutoff = self.best() - _MARGIN * self.tolerance
        if cutoff < sign * box[1 - near, column]:
            self._dropped = min(self._dropped, max(cutoff, self._least(box)))
            box[1 - near, column] = sign * cutoff
        if (box[0] > box[1]).any() or not self.system.narrow(box):
            return None
        self.relaxation.load(box, basis)
        solution = self.relaxation.minimise(column, sign)
        room = sign * float(box[1 - near, column]) - solution.bound
        if solution.bound == math.inf or room < 0:
            return None
        box[near, column] = sign * max(sign * box[near, column], solution.bound)
        if solution.costs is not None:
            moved = np.flatnonzero(np.abs(solution.costs) > 1e-7)
            side = (solution.costs[moved] > 0).astype(int)
            ends, reach = box[1 - side, moved], room / np.abs(solution.costs[moved])
            limit = ends + (2 * side - 1) * (reach + ROUNDING * (reach + np.abs(ends)))
            box[side, moved] = np.clip(limit, *box[:, moved])
        return solution

    def _scores(self, box: Floats, solution: RelaxedSolution) -> Floats:
        """Return what splitting each column promises."""
        system, curved = self.system, self.relaxation.curved
        z, x, y, branch_on = (
            part[curved] for part in (system.z, system.x, system.y, system.branch_on)
        )
        widths = np.minimum(box[1] - box[0], 1e3)
        shares = widths / self._widths
        chosen = np.where(branch_on >= 0, branch_on, np.where(shares[x] >= shares[y], x, y))
        scores = 1e-9 * shares[chosen]
        if (point := solution.point) is not None:
            absent = unbounded(box)
            errors = np.abs(point[z] - point[x] * point[y]) * ~(absent[x] | absent[y] | absent[z])
            scores += np.minimum(errors, widths[z]) * (self.relaxation.pressure(solution) + 0.01)
        totals = np.zeros(system.size)
        np.add.at(totals, chosen, scores)
        for _, result, arg in system.program.functions:
            totals[arg] += widths[result] ** 2 / 8 + 1e-9 * shares[arg]
        totals[(widths < _THIN) | np.isinf(box).any(axis=0)] = 0
        return totals
