"""Maximise a likelihood from one start, by Newton's method within scipy's trust region.

This module gives scipy the quadratic approximation at each point, in the data's scale. Known
equations are kept by stepping along them and then back onto them. Inequalities that join several
parameters are kept by a logarithmic barrier, which is lowered until it does not matter.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from symident.estimate.likelihood.objective import (
    FLAT,
    Iterate,
    Objective,
    distance,
    principal_axes,
    tangent,
)
from symident.numerics import optimize
from symident.numerics.arrays import Floats

MAX_STEPS = 300

_BARRIERS = (1e-3, 1e-5, 1e-7, 1e-9)
_FAR_BELOW = 0.05
"""A mean log likelihood that no lower barrier would make up, so that it need not be lowered."""
_FLOOR = 1e-12
"""Added to each curvature, so that a flat direction takes no step."""
_NEAR = 0.05
_SLACK = 2e-3
"""The curvature below which the error of quadrature can outweigh a true gradient."""


def maximize(
    objective: Objective,
    u: Floats,
    level: int,
    tolerance: float,
    *,
    earlier: Sequence[Iterate] = (),
    em: bool = False,
    most: int = MAX_STEPS,
    settled: bool = False,
) -> Iterate | None:
    """Return the maximum above a start `u`, or None if that is outside the model.

    The search ends where twice the gain that is left is below `tolerance`, or after `most` steps
    at each height of the barrier. A `settled` start has been through the higher barriers. A search
    that nears one of the `earlier` maxima returns it. With `em`, the steps are those of EM, with
    one Newton step for each M step (Lange 1995).
    """
    barriers: Sequence[float] = _BARRIERS[-1:] if settled else _BARRIERS
    if not objective.has_inequalities:
        barriers = (0.0,)
    if not settled:
        if (inside := objective.entered(u)) is None:
            return None
        u = inside
    point, steps = None, 0
    for barrier in barriers:
        ends = earlier if barrier == barriers[-1] else ()
        enough = tolerance if barrier == barriers[-1] else max(tolerance, barrier / 10)
        point = _Newton(objective, level, barrier, em, enough, ends).run(u, most)
        if point is None or any(point is other for other in earlier):
            return point
        u, steps = point.u, steps + point.steps
        if objective.limits and any(point.log < other.log - _FAR_BELOW for other in earlier):
            break
    return None if point is None else replace(point, steps=steps)


@dataclass(eq=False)
class _Chart:
    """A point with its own coordinates: the axes of its Hessian, along the equations."""

    point: Iterate
    frame: Floats
    reach: float = 1.0
    """The longest step on one axis."""
    is_fading: bool = False
    """Whether the last step gained more than was hoped, as on the way to a boundary."""
    reached: Iterate | None = None
    """The maximum of an earlier search, if this point is on the way to it."""
    basis: Floats = field(init=False)
    gradient: Floats = field(init=False)
    curvatures: Floats = field(init=False)
    stretch: Floats = field(init=False)
    """How many times as long as Newton's the step on each axis is."""
    decrement: float = field(init=False)
    """Twice the gain that is left."""


@dataclass(eq=False)
class _Newton:
    """The steps of one search, at one height of the barrier."""

    objective: Objective
    level: int
    barrier: float
    em: bool
    tolerance: float
    earlier: Sequence[Iterate]
    _error: tuple[Floats, Floats] | None = None
    _moves: int = 0

    def run(self, u: Floats, most: int) -> Iterate | None:
        objective = self.objective
        point = objective.point(u, self.level, self.barrier, True, self.em)
        if point is not None and objective.equations:
            point = self._after(_Chart(point, objective.frame(point)), np.zeros_like(u), True)
        if point is None:
            return None
        chart, steps = _Chart(point, objective.frame(point)), 0
        self._rulers = [(other, _ruler(other, chart.frame)) for other in self.earlier]
        while steps < most:
            chart, tried = optimize.trust_region(chart, self._approximate, self._move, most - steps)
            steps += tried
            if chart.reached:
                return chart.reached
            if steps >= most:
                break
            higher = self._off_saddle(chart)
            if higher is None:
                converged = chart.decrement < max(self.tolerance, 1e-8)
                return replace(chart.point, converged=converged, steps=steps)
            chart, steps = _Chart(higher, objective.frame(higher)), steps + 1
        return replace(chart.point, steps=most)

    def _after(self, chart: _Chart, move: Floats, detail: bool) -> Iterate | None:
        """Return the point after a move and the way back to the equations, if there is one."""
        u = self.objective.restored(chart.point.u + move, chart.frame)
        if u is None:
            return None
        return self.objective.point(u, self.level, self.barrier, detail, self.em)

    def _approximate(self, chart: _Chart) -> optimize.Quadratic | None:
        point = chart.point
        chart.curvatures, chart.basis = principal_axes(point, tangent(chart.frame, point.normals))
        gradient = chart.gradient = point.gradient @ chart.basis
        slack = np.abs(chart.curvatures) < _SLACK
        if slack.any() and np.linalg.norm(gradient) < 10 * _SLACK and self.objective.is_rough:
            # A gradient within the rule's error leads nowhere, and on a ridge it never ends.
            error = np.linalg.norm(self._quadrature_error(chart) @ chart.basis[:, slack])
            gradient[slack & (np.abs(gradient) < 3 * error)] = 0
        # Damping that vanishes at the top keeps steps from sliding along a ridge.
        sizes = np.abs(chart.curvatures) + _FLOOR + 0.05 * min(float(np.linalg.norm(gradient)), 1.0)
        chart.decrement = float(gradient @ (gradient / sizes))
        if chart.decrement < self.tolerance:
            return None
        if chart.decrement < 1e-3:
            chart.reached = self._known_maximum(point, chart.basis @ (gradient / sizes))
            if chart.reached:
                return None
        chart.stretch = np.where(slack & chart.is_fading, 3.0, 1.0)
        # A dogleg follows the gradient if one flat axis makes Newton's step long, so limit each.
        sizes = np.maximum(sizes / chart.stretch, np.abs(gradient) / chart.reach)
        # The directions across the equations are kept, with no gradient, so the count is fixed.
        padded, diagonal = np.zeros(len(point.u)), np.ones(len(point.u))
        padded[: len(sizes)], diagonal[: len(sizes)] = gradient, sizes
        return optimize.Quadratic(padded, np.diag(diagonal))

    def _quadrature_error(self, chart: _Chart) -> Floats:
        """Return the rule's error in the gradient, which is computed again only after a move."""
        u = chart.point.u
        if self._error is None or distance(chart.frame, u, self._error[0]) > 0.3:
            self._error = u, self.objective.error(chart.point)
        return self._error[1]

    def _known_maximum(self, point: Iterate, move: Floats) -> Iterate | None:
        """Return the maximum of an earlier search that this move leads to, if there is one."""
        for other, ruler in self._rulers:
            is_near = np.linalg.norm(ruler @ (point.u + move - other.u)) < _NEAR
            if is_near and (len(ruler) == len(move) or abs(other.value - point.value) < 1e-4):
                return other
        return None

    def _move(self, chart: _Chart, step: Floats) -> tuple[_Chart, float] | None:
        objective, step = self.objective, step[: len(chart.gradient)]
        self._moves += 1
        renews_frame = bool(np.linalg.norm(step) > 0.3) or self._moves % 4 == 0
        trial = self._after(chart, chart.basis @ step, renews_frame)
        if trial is None:
            return None
        plain = step / chart.stretch
        hoped = float(chart.gradient @ plain - chart.curvatures @ plain**2 / 2)
        gain = self._gain(chart.point, trial, chart.frame, hoped)
        frame = objective.frame(trial) if renews_frame else chart.frame
        reach = max(1.0, 2 * float(np.abs(step).max()))
        return _Chart(trial, frame, reach, is_fading=not self.em and gain > 1.2 * hoped), gain

    def _gain(self, point: Iterate, trial: Iterate, frame: Floats, hoped: float) -> float:
        """A small gain drowns in rounding or in quadrature's error, so take it from gradients."""
        gain = trial.value - point.value
        if hoped > (1e-2 if self.objective.is_rough else 1e-10):
            return gain
        move, total = np.linalg.solve(frame, trial.u - point.u), 0.0
        noise = 1e-2 if self.objective.is_rough and move @ move < 0.1 else 1e-10
        if hoped > noise or abs(gain) > 10 * noise:
            return gain
        for end in (point, trial):
            along = tangent(np.eye(len(move)), end.normals @ frame)
            total += float(end.gradient @ frame @ along @ (move @ along)) / 2
        return total

    def _off_saddle(self, chart: _Chart) -> Iterate | None:
        """Return a higher point along the axis that curves upwards, if there is one."""
        if chart.curvatures.min(initial=0) > -(_SLACK if self.objective.is_rough else 1e-6):
            return None
        for length in (0.5, -0.5, 0.05, -0.05):
            trial = self._after(chart, length * chart.basis[:, 0], True)
            if trial is not None and trial.value > chart.point.value + 1e-8:
                return trial
        return None


def _ruler(maximum: Iterate, frame: Floats) -> Floats:
    """Return the map from a step to its length in each direction that is not flat at a maximum."""
    curvatures, axes = np.linalg.eigh(frame.T @ maximum.hessian @ frame)
    return np.asarray(axes[:, np.abs(curvatures) > 100 * FLAT].T @ np.linalg.inv(frame))
