"""The linear program that encloses a polynomial one on a box, and proved bounds from its duals.

A product is replaced by McCormick's (1976) four planes, or by one thin slab where a factor is
known. HiGHS solves the program in floating point, but its answer is never trusted. For any
multipliers y, c.x = y.Ax + (c - A'y).x, and the right side is bounded below on the box by interval
arithmetic, less a bound on all rounding (Neumaier and Shcherbina 2004). Poor multipliers give a
weak bound, never a wrong one. An empty box is proved empty in the same way, with c = 0.
"""

import math
from dataclasses import dataclass
from typing import Any

import highspy
import numpy as np

from symident import budget
from symident.bounds.intervals import LIBRARY, ROUNDING, System
from symident.numerics.arrays import Bools, Floats
from symident.numerics.functions import INCREASING

_LARGE = 1e7
"""A column that may exceed this is left out, with every row that holds it."""
_OPTIONS: dict[str, str | float] = {
    "output_flag": False,
    "presolve": "off",
    "solver": "simplex",
    "simplex_strategy": 0,
    "simplex_dual_edge_weight_strategy": 1,
    "primal_feasibility_tolerance": 1e-9,
    "dual_feasibility_tolerance": 1e-9,
    "small_matrix_value": 1e-12,
}


def settled(box: Floats) -> Bools:
    """Say which columns are known, but for the tolerance of the observed law."""
    return np.asarray(box[1] - box[0] < 1e-9 + 1e-6 * np.abs(box).min(axis=0))


def unbounded(box: Floats) -> Bools:
    return np.asarray(np.abs(box).max(axis=0) > _LARGE)


@dataclass(frozen=True, eq=False)
class RelaxedSolution:
    bound: float
    """Proved. It is infinite if the box is empty."""
    point: Floats | None = None
    costs: Floats | None = None
    """How fast the bound rises as each column leaves the better end of its interval."""
    duals: Floats | None = None


class Relaxation:
    """Serves for the box that it is made with, and for any box inside it."""

    def __init__(self, system: System, box: Floats, planes: bool = True) -> None:
        """Without `planes`, only the products that are linear are kept."""
        self.system = system
        z, x, y = system.z, system.x, system.y
        known = settled(box)
        thin = known[x] ^ known[y]
        self.curved = np.flatnonzero(~known[x] & ~known[y] & planes)
        """The products that are not linear on this box."""
        self._slabs = z[thin], np.where(known[x], x, y)[thin], np.where(known[x], y, x)[thin]
        functions = np.array([f[1:] for f in system.program.functions], np.int64).reshape(-1, 2)
        triples = np.repeat(np.column_stack([z, x, y])[self.curved], 4, axis=0)
        pairs = np.vstack([np.column_stack(self._slabs[::2]), functions])
        self._columns = np.r_[triples.ravel(), system.columns, pairs.ravel()].astype(np.int32)
        lengths = np.r_[np.full(len(triples), 3), system.lengths, np.full(len(pairs), 2)]
        self._rows = np.repeat(np.arange(len(lengths)), lengths)
        self._starts = (np.cumsum(lengths) - lengths).astype(np.int32)
        terms = lengths.max(initial=0) + np.bincount(self._columns).max(initial=0)
        self._rounding = (terms + 8) * ROUNDING
        solver: Any = highspy.Highs
        self._highs = solver()
        for key, value in _OPTIONS.items():
            self._highs.setOptionValue(key, value)
        self._highs.setOptionValue("simplex_iteration_limit", 20 * (len(lengths) + system.size))
        self._objective = 0

    @property
    def is_linear(self) -> bool:
        return not len(self.curved)

    def basis(self) -> highspy.HighsBasis:
        basis: highspy.HighsBasis = self._highs.getBasis()
        return basis

    def load(self, box: Floats, basis: highspy.HighsBasis | None = None) -> None:
        """Write the rows for a box. A basis from a box nearby saves most of the work."""
        system = self.system
        self.absent = unbounded(box)
        self._box = np.where(self.absent, 0, box)
        self._sizes = np.abs(self._box).max(axis=0)
        with np.errstate(all="ignore"):
            blocks = self._planes(box), (system.weights, system.sides), *self._lines(box)
        weights, sides = (np.concatenate(part, axis=-1) for part in zip(*blocks, strict=True))
        unusable = ~(np.abs(weights) <= _LARGE) | (self.absent[self._columns] & (weights != 0))
        dropped = np.bincount(self._rows, unusable, sides.shape[1]) > 0
        dropped |= ~(sides[0] < _LARGE**2) | ~(sides[1] > -(_LARGE**2))
        self._weights = np.where(dropped[self._rows], 0, weights)
        self._sides = np.where(dropped, [[-math.inf], [math.inf]], sides)
        shape = system.size, len(dropped), len(weights)
        self._highs.passModel(
            *shape,
            int(highspy.MatrixFormat.kRowwise),
            int(highspy.ObjSense.kMinimize),
            0.0,
            np.zeros(system.size),
            *self._box,
            *self._sides,
            self._starts,
            self._columns,
            self._weights,
            np.zeros(system.size, dtype=np.int32),
        )
        if basis is not None and basis.valid:
            self._highs.setBasis(basis)

    def minimise(self, column: int, sign: int) -> RelaxedSolution:
        """Bound sign * column from below on the box last loaded."""
        budget.check()
        highs, costs = self._highs, np.zeros(self.system.size)
        costs[column] = 0 if self.absent[column] else sign
        highs.changeColCost(self._objective, 0.0)
        highs.changeColCost(column, costs[column])
        highs.setOptionValue("time_limit", highs.getRunTime() + max(budget.remaining(), 1e-3))
        self._objective = column
        highs.run()
        if highs.getModelStatus() == highspy.HighsModelStatus.kInfeasible:
            _, has_ray, ray = highs.getDualRay()
            empty = bool(has_ray) and self._proved(0 * costs, np.asarray(ray))[0] > 0
            return RelaxedSolution(math.inf if empty else -math.inf)
        answer = highs.getSolution()
        if not (answer.value_valid and answer.dual_valid):
            return RelaxedSolution(-math.inf)
        point, duals = np.array(answer.col_value), np.array(answer.row_dual)
        if self.absent[column]:
            return RelaxedSolution(-math.inf, point)
        bound, reduced = self._proved(costs, duals)
        return RelaxedSolution(bound, point, reduced, duals)

    def pressure(self, solution: RelaxedSolution) -> Floats:
        """Return how hard the bound leans on the planes of each curved product."""
        if solution.duals is None:
            return np.zeros(len(self.curved))
        return np.asarray(np.abs(solution.duals[: 4 * len(self.curved)]).reshape(-1, 4).sum(axis=1))

    def _proved(self, costs: Floats, duals: Floats) -> tuple[float, Floats]:
        sides = np.where(duals > 0, self._sides[0], self._sides[1])
        usable = np.isfinite(sides) & (np.abs(duals) < 1e30)
        duals, sides = np.where(usable, duals, 0), np.where(usable, sides, 0)
        weighted = self._weights * duals[self._rows]
        reduced = costs - np.bincount(self._columns, weighted, len(costs))
        terms = np.concatenate(
            [duals * sides, reduced * np.where(reduced > 0, self._box[0], self._box[1])]
        )
        size = np.abs(terms).sum() + np.abs(weighted) @ self._sizes[self._columns]
        return math.fsum(terms[terms != 0].tolist()) - self._rounding * float(size), reduced

    def _planes(self, box: Floats) -> tuple[Floats, Floats]:
        """At each corner (a, b), (x - a)(y - b) has one sign: z - bx - ay against -ab."""
        a = box[[0, 1, 0, 1]][:, self.system.x[self.curved]].T
        b = box[[0, 1, 1, 0]][:, self.system.y[self.curved]].T
        weights = np.stack([np.ones(a.shape), -b, -a], axis=-1)
        corner, above = -a * b, np.array([True, True, False, False])
        sides = np.where(above, corner, -math.inf), np.where(above, math.inf, corner)
        return weights.ravel(), np.reshape(sides, (2, -1))

    def _lines(self, box: Floats) -> list[tuple[Floats, Floats]]:
        """A result stays close to a line in its one argument: products first, then functions."""
        _, known, other = self._slabs
        midpoints = box[:, known].mean(axis=0)
        room = np.abs(box[:, known] - midpoints).max(axis=0) * np.abs(box[:, other]).max(axis=0)
        blocks = [
            (
                np.column_stack([np.ones(len(midpoints)), -midpoints]).ravel(),
                np.array([-room, room]),
            )
        ]
        for name, _, arg in self.system.program.functions:
            function, (low, high) = INCREASING[name], box[:, arg]
            left, right = function.value(low), function.value(high)
            slope = (right - left) / (high - low)
            gaps = left - slope * low, right - slope * high
            error = LIBRARY * (1 + abs(left) + abs(right) + abs(slope) * (abs(low) + abs(high)))
            least, most = np.array(function.curvature(low, high)) * (high - low) ** 2 / 7.99
            sides = [[min(gaps) - most - error], [max(gaps) - least + error]]
            blocks.append((np.array([1, -slope]), np.array(sides)))
        return blocks
