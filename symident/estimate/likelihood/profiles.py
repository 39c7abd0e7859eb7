"""The values near a boundary or a weak solution that a likelihood ratio test would not reject.

Standard errors at a boundary hold it fixed, as if it were known. So for each coordinate that lies
on one, a walk goes inwards, holding that coordinate and refitting the rest, until the test rejects.
Each stop has normal intervals, shortened by the likelihood that it has lost. Together they span a
profile-likelihood interval for every quantity at once. Where identification is weak, the same walk
goes both ways along each nearly flat direction. Where only the shape of a density tells of a hidden
value, the likelihood can be far from quadratic well before it is nearly flat. So the direction with
the least information is probed, and walked if the normal intervals stop short.
"""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from symident.estimate.estimates import CRITICAL, critical
from symident.estimate.likelihood.maximization import maximize
from symident.estimate.likelihood.uncertainty import DeltaEstimates, Uncertainty
from symident.law.quadrature.quantities import Quantities
from symident.numerics import optimize
from symident.numerics.arrays import Floats

MAX_WALKS = 40

_FIRST = 0.2, 0.6
"""Where a walk begins, as the root of the likelihood ratio statistic before the refit."""
_DISTANCES = (1.0, 2.0, 4.0, 8.0, 16.0, 32.0, 64.0)
_STRIDE, _MOST_STOPS = 0.4, 30
_AMPLE = 150
"""The information, for a step of unit length, above which no direction is probed."""
_SHORT = 1.1
"""How many times as far as a normal interval the likelihood must reach, for a walk."""


class ProfileDirection(NamedTuple):
    held: Floats
    """The linear function of the coordinates that a walk holds at each stop."""
    direction: Floats
    distance: float
    """How far along the direction the likelihood begins to fall."""


class Profiles:
    def __init__(self, top: Uncertainty) -> None:
        self.top, self.objective, self.level = top, top.objective, top.point.level

    def ways(self) -> Iterator[ProfileDirection]:
        """Yield a way in from each boundary. A ridge has none."""
        top, taken = self.top, list[Floats]()
        for normal in top.edges:
            inner = normal @ top.frame
            yield from self._entered(normal, top.frame @ inner / np.linalg.norm(inner), (1,))
        lengths = np.linalg.norm(top.flat, axis=1)
        for k in np.flatnonzero(lengths > 1e-2 * np.linalg.norm(top.frame, axis=1)):
            inner = top.flat[k] / lengths[k]
            if all(abs(inner @ other) < 0.999 for other in taken):
                taken.append(inner)
                direction = top.flat @ inner
                if min(self._ahead(s * direction) for s in (1, -1)) < _FIRST[0] / 4:
                    yield from self._entered(np.eye(len(direction))[k], direction, (1, -1))

    def weak_ways(self) -> Iterator[ProfileDirection]:
        """Yield both ways along each direction that is nearly flat."""
        for direction in self.top.steep[:, self.top.slack].T:
            held = -self.top.point.hessian @ direction
            for sign in (1, -1):
                yield from self._entered(held, direction, (sign,))

    def skewed_ways(self, asked: Quantities, reading: DeltaEstimates) -> Iterator[ProfileDirection]:
        """Yield each way along the least informed direction in which an interval stops short."""
        top, whole = self.top, self.objective
        nodes = whole.likelihood.model.spec.nodes
        if all(nodes[name].levels for name in whole.likelihood.completions.hidden):
            return
        if not top.curvatures.size:
            return
        direction, errors = top.steep[:, 0], np.sqrt(np.diag(reading.covariance))
        information = top.curvatures[0] / top.scale(direction)
        if information > _AMPLE:
            return
        errors *= critical(top.units.df) / CRITICAL
        held = -top.point.hessian @ direction
        objective = replace(whole, held=held)
        for sign in (1, -1):
            start = top.point.u + sign * CRITICAL * direction / np.sqrt(information)
            end = maximize(objective, start, self.level, 1e-6, settled=True, most=20)
            if end is not None:
                moves = np.abs(asked.at(end.theta).values - reading.values)
                if not (moves > _SHORT * self._root(end.log, end.u) * errors).any():
                    continue
            yield from self._entered(held, direction, (sign,))

    def towards(self, u: Floats) -> Iterator[ProfileDirection]:
        """Yield the way to another point, and on past it."""
        inner = np.linalg.solve(self.top.frame, u - self.top.point.u)
        inner /= np.linalg.norm(inner)
        held = np.linalg.solve(self.top.frame.T, inner)
        yield from self._entered(held, self.top.frame @ inner, (1,))

    def walk(self, way: ProfileDirection) -> Iterator[tuple[Uncertainty, float]]:
        """Yield the stops of one walk. The last is where the test begins to reject.

        Each comes with the share of the test's critical value that is left for other directions.
        """
        objective = replace(self.objective, held=way.held)
        u, move, last, heading = self.top.point.u, way.distance * way.direction, 0.0, way.direction
        step = min(way.distance, 0.2)
        for _ in range(_MOST_STOPS):
            point = maximize(objective, u + move, self.level, 1e-10, settled=True, most=60)
            root = self._root(point.log, point.u) if point else np.inf
            if point is None or root > min(last + 2 * _STRIDE, CRITICAL + 0.01):
                aim = min(last + _STRIDE, CRITICAL)
                share = float(np.clip((aim - last) / (root - last), 0.2, 0.95))
                move, step = move * share, step * share
                continue
            yield Uncertainty(objective, point), max(1 - (root / CRITICAL) ** 2, 0)
            if root > CRITICAL - 0.01:
                return
            if u is not self.top.point.u:
                heading = (point.u - u) / step
                aim = min(root + _STRIDE, CRITICAL)
                step = min(step * (aim - root) / max(root - last, _STRIDE / 20), 3 * step, 2.0)
            u, last, move = point.u, root, step * heading
            # The last move is a guide, unless it holds a jump to another boundary.
            if self._ahead(u + move - self.top.point.u) > last + 3 * _STRIDE:
                move = step * way.direction

    def _entered(
        self, held: Floats, direction: Floats, signs: tuple[int, ...]
    ) -> Iterator[ProfileDirection]:
        """Yield the way along a direction, with the first sign in which the likelihood falls."""
        for far, sign in itertools.product(_DISTANCES, signs):
            side = cache(partial(self._side, sign * direction))
            if side(far) >= 0:
                distance = optimize.scalar_root(side, far / 2 if far > 1 else 0.0, far)
                if side(distance) == 0:
                    yield ProfileDirection(held, sign * direction, distance)
                return

    def _side(self, direction: Floats, distance: float) -> float:
        """Return -1, 0 or 1, as a point lies before, at or past the place where a walk begins."""
        root = self._ahead(distance * direction) if distance else 0.0
        if root <= _FIRST[0]:
            return -1.0
        return 0.0 if root < _FIRST[1] else 1.0

    def _ahead(self, move: Floats) -> float:
        u, space = self.top.point.u + move, self.objective.space
        if not self.objective.is_inside(u):
            return np.inf
        log = self.objective.log(space.theta(u)[0], self.level)
        return self._root(log, u) if np.isfinite(log) else np.inf

    def _root(self, log: float, u: Floats) -> float:
        """Return the root of the statistic. With weights, the sample has its effective size."""
        top = self.top.point
        return float(np.sqrt(2 * max(top.log - log, 0) / self.top.scale(u - top.u)))
