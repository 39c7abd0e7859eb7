"""Branch and bound on the table entries, for one end of one number's range.

Each box is narrowed by interval arithmetic and bounded by its linear program. A box is dropped only
when it is proved to hold no law that beats the best one found. The rest are split where the bound
leans hardest on a product that the relaxed solution breaks. The least bound among all boxes, open
or dropped, is an outer bound at every moment, so the search may be stopped at any time.
"""

import heapq
import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from symident.bounds.intervals import ROUNDING, System
from symident.bounds.laws import Floats
from symident.bounds.relaxation import KNOWN, Relaxation, Solution

_MARGIN = 0.01
"""A law must beat the best by this share of the tolerance to be worth finding."""
_PROBES = 3
_BLIND = 40
"""The boxes to try while no law that gives the number a finite value is known."""
_DEEPEST = 150


def is_closed(bound: float, best: float, tolerance: float) -> bool:
    """Say whether a lower bound has met a value. Above 100 the tolerance grows with the value."""
    if math.isinf(best):
        return bound == best
    return best - bound <= tolerance * max(1, abs(best) / 100)


def solve_entries(system: System, box: Floats, rounds: int = 12, only: Sequence[int] = ()) -> bool:
    """Narrow each factor of a curved product to its range in the relaxation, over and over.

    Identified entries shrink to points, which makes their products linear, which in turn solves
    more. Return False if the box proves empty.
    """
    for _ in range(rounds):
        if not system.narrow(box):
            return False
        relaxation = Relaxation(system, box)
        factors = (part[relaxation.curved] for part in (system.lever, system.x, system.y))
        columns = [c for c in dict.fromkeys(np.concatenate([*factors]).tolist()) if c >= 0]
        columns = list(only) or columns
        before = np.minimum(box[1] - box[0], 1e9)[columns]
        relaxation.load(box)
        if not _probe(relaxation, box, columns):
            return False
        after = np.minimum(box[1] - box[0], 1e9)[columns]
        if not ((after < 0.7 * before) & (before > KNOWN)).any():
            break
    return system.narrow(box)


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


class Search:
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
        self._widths = np.clip(box[1] - box[0], KNOWN, 1e3)
        self._dropped = math.inf
        self._order = itertools.count()
        self._open: list[tuple[float, int, int, Floats, Any]] = []
        self._add(box.copy(), -math.inf, 0, None)

    @property
    def bound(self) -> float:
        return min(self._dropped, self._open[0][0] if self._open else math.inf)

    @property
    def finished(self) -> bool:
        """Whether more work would be of no use."""
        if not self._open or self._dropped <= self._open[0][0] - self.tolerance:
            return True
        if self.best() == math.inf:
            return self.boxes >= _BLIND
        return is_closed(self._open[0][0], self.best(), self.tolerance / 2)

    def advance(self) -> None:
        """Work on the box with the least bound. It stays open until the work is done."""
        bound, height, _, box, basis = self._open[0]
        self.boxes += 1
        box = box.copy()
        solution = self._relax(box, basis)
        if solution and solution.point is not None and self._is_due():
            self.offer(solution.point)
        if solution and not is_closed(self._least(box), self.best(), self.tolerance / 2):
            columns = self._ranked(box, solution)[:_PROBES]
            basis = self.relaxation.basis()
            solution = self._relax(box, basis) if _probe(self.relaxation, box, columns) else None
        heapq.heappop(self._open)
        if solution is None:
            return
        bound, columns = max(bound, self._least(box)), self._ranked(box, solution)
        if not columns or height < -_DEEPEST or is_closed(bound, self.best(), self.tolerance / 2):
            self._dropped = min(self._dropped, bound)
            return
        column, basis = columns[0], self.relaxation.basis()
        cut = _cut(*box[:, column], None if solution.point is None else solution.point[column])
        for side in (0, 1):
            part = box.copy()
            part[side, column] = cut
            self._add(part, bound, height - 1, basis)

    def _add(self, box: Floats, bound: float, height: int, basis: Any) -> None:
        entry = max(bound, self._least(box)), height, next(self._order), box, basis
        heapq.heappush(self._open, entry)

    def _least(self, box: Floats) -> float:
        return float((self.sign * box[:, self.column]).min())

    def _is_due(self) -> bool:
        return self.boxes <= 4 or self.boxes % math.isqrt(self.boxes) == 0

    def _relax(self, box: Floats, basis: Any) -> Solution | None:
        """Narrow a box to the laws that beat the best, and solve its program. None if it has none."""
        sign, column, near = self.sign, self.column, int(self.sign < 0)
        cutoff = self.best() - _MARGIN * self.tolerance
        if cutoff < sign * box[1 - near, column]:
            self._dropped = min(self._dropped, max(cutoff, self._least(box)))
            box[1 - near, column] = sign * cutoff
        if (box[0] > box[1]).any() or not self.system.narrow(box):
            return None
        self.relaxation.load(box, basis)
        solution = self.relaxation.minimise(column, sign)
        room = sign * box[1 - near, column] - solution.bound
        if room < 0:
            return None
        box[near, column] = sign * max(sign * box[near, column], solution.bound)
        if solution.costs is not None:
            moved = np.flatnonzero(np.abs(solution.costs) > 1e-7)
            side = (solution.costs[moved] > 0).astype(int)
            ends, reach = box[1 - side, moved], room / np.abs(solution.costs[moved])
            limit = ends + (2 * side - 1) * (reach + ROUNDING * (reach + np.abs(ends)))
            box[side, moved] = np.clip(limit, *box[:, moved])
        return solution

    def _ranked(self, box: Floats, solution: Solution) -> list[int]:
        """Return the columns worth splitting, best first."""
        system, curved = self.system, self.relaxation.curved
        z, x, y, lever = (part[curved] for part in (system.z, system.x, system.y, system.lever))
        widths = np.minimum(box[1] - box[0], 1e3)
        shares = widths / self._widths
        chosen = np.where(lever >= 0, lever, np.where(shares[x] >= shares[y], x, y))
        scores = 1e-9 * shares[chosen]
        if (point := solution.point) is not None:
            absent = self.relaxation.absent
            errors = np.abs(point[z] - point[x] * point[y]) * ~(absent[x] | absent[y] | absent[z])
            scores += np.minimum(errors, widths[z]) * (self.relaxation.pressure(solution) + 0.01)
        totals = np.zeros(system.size)
        np.add.at(totals, chosen, scores)
        for _, result, arg in system.program.functions:
            totals[arg] += widths[result] ** 2 / 8 + 1e-9 * shares[arg]
        totals[(widths < KNOWN / 10) | np.isinf(box).any(axis=0)] = 0
        return [c for c in np.argsort(-totals, kind="stable")[:_PROBES].tolist() if totals[c] > 0]


def _cut(low: float, high: float, relaxed: float | None) -> float:
    middle = (low + high) / 2
    return middle if relaxed is None else (middle + min(max(relaxed, low), high)) / 2
