"""Climb a likelihood from one start, by Newton's method within a trust region.

Steps are measured in a metric made from the design matrices, so the units of a covariate do not
matter. Known equations are kept by stepping along them and then back onto them. Limits that join
several parameters are kept by a logarithmic barrier, which is lowered until it does not matter.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from symident.estimate.space import Space
from symident.law.quadrature.completions import MAX_ROWS
from symident.law.quadrature.likelihood import Evaluation, Likelihood
from symident.law.quadrature.quantities import Quantities
from symident.numerics import optimize
from symident.numerics.arrays import Floats
from symident.numerics.derivatives import Array
from symident.numerics.quadrature import FINEST

MAX_STEPS = 300
FLAT = 1e-9
"""The information for each unit below which a step of unit length is taken to have none."""

_BARRIERS = (1e-3, 1e-5, 1e-7, 1e-9)
_FLOOR = 1e-12
"""Added to each curvature, so that a flat direction takes no step."""
_NEAR = 0.05
_RESTORATIONS = 4
"""How often the way back to the equations may change its direction."""
_SLACK = 2e-3
"""The curvature below which the error of quadrature can outweigh a true slope."""
_SILENT = 1e-9
"""The mean squared score below which a direction may be a ridge."""
_NOISE = 3e-5
"""The error that quadrature may leave in a slope or a curvature."""


@dataclass(frozen=True, eq=False)
class Point:
    """The likelihood at one point, in the free coordinates."""

    u: Array
    theta: Array
    slope: Array
    """The derivative of each free parameter in its coordinate."""
    evaluation: Evaluation
    value: float
    gradient: Array
    hessian: Array
    """That of the Lagrangian, where there are equations."""
    normals: Array
    """The gradient of each equation."""
    level: int
    converged: bool = False
    steps: int = 0

    @property
    def log(self) -> float:
        """The mean log likelihood, with no barrier."""
        return self.evaluation.value


class Problem:
    """A likelihood over a space of parameters, under known equations."""

    def __init__(
        self, likelihood: Likelihood, space: Space, equations: Quantities | None, held: Array = None
    ) -> None:
        """`held` is a linear function of the coordinates, which a climb leaves as it finds it."""
        self.likelihood, self.space, self.equations, self.held = likelihood, space, equations, held

    def point(
        self, u: Array, level: int, barrier: float = 0.0, detail: bool = False, em: bool = False
    ) -> Point | None:
        """Return None outside the model. With `em`, the Hessian is that of EM's objective."""
        space = self.space
        if not space.is_inside(u):
            return None
        theta, slope, bend = space.theta(u)
        found = self.likelihood.at(theta, level, detail)
        value, gradient = found.value, found.gradient.copy()
        hessian = (found.curvature if em else found.hessian).copy()
        for formula in space.walls.values() if barrier else ():
            wall = formula.on({}).at(theta)
            height, own = float(np.ravel(wall.value)[0]), wall.parameters
            rise = wall.scores(1)[:, 0] / height
            value += barrier * np.log(height / (1 + height))
            push = barrier / (1 + height)
            gradient[own] += push * rise
            fall = np.outer(rise, rise) * (1 + 2 * height) / (1 + height)
            hessian[own[:, None], own] += push * (wall.curvature(np.ones(1) / height) - fall)
        gradient = gradient[space.free]
        hessian = self.moved(hessian, slope) + np.diag(gradient * bend)
        gradient, normals = gradient * slope, np.zeros((0, space.size))
        if not (np.isfinite(value) and np.isfinite(hessian).all()):
            return None
        if self.equations:
            normals = self._gaps(u)[1]
            hessian -= self._bend(u, normals, gradient)
        if self.held is not None:
            normals = np.vstack([normals, self.held])
        return Point(u, theta, slope, found, value, gradient, hessian, normals, level)

    @property
    def is_rough(self) -> bool:
        """Whether the likelihood depends on the level of quadrature."""
        return not (self.likelihood.completions.is_exact or self.likelihood.completions.is_frozen)

    @property
    def precision(self) -> float:
        """The tolerance of a final search."""
        return 1e-11 if self.is_rough else 1e-13

    def error(self, point: Point) -> Array:
        """Return how the gradient changes at the next level of quadrature, or else the last."""
        finer = (
            point.level < FINEST and self.likelihood.completions.count(point.level + 1) <= MAX_ROWS
        )
        other = self.likelihood.at(
            point.theta, point.level + 1 if finer else max(point.level - 1, 0)
        )
        return (
            np.nan_to_num(other.gradient - point.evaluation.gradient)[self.space.free] * point.slope
        )

    def moved(self, matrix: Array, slope: Array) -> Array:
        """Return a quadratic form in the parameters as one in the coordinates."""
        free = self.space.free
        return matrix[free[:, None], free] * slope * slope[:, None]

    def frame(self, point: Point) -> Array:
        """Return steps of unit length that are at right angles, a column for each."""
        plain = ~self.space.bounded
        metric = self.moved(point.evaluation.metric, plain * 1.0) + np.diag(0.1 * ~plain)
        scale = np.sqrt(np.diag(metric))
        scale[~(scale > 0)] = 1
        sizes, axes = np.linalg.eigh(metric / scale / scale[:, None])
        sizes[sizes < 1e-13] = 1  # Terms that repeat others have no length of their own.
        return (axes / np.sqrt(sizes)) @ axes.T / scale[:, None]

    def silent(self, point: Point, basis: Array) -> tuple[Array, Array]:
        """Return the steps along which every unit's score is zero, and the others."""
        scores = (basis.T * point.slope) @ point.evaluation.scores[self.space.free]
        sizes, axes = np.linalg.eigh((scores * self.likelihood.units.shares) @ scores.T)
        return basis @ axes[:, sizes < _SILENT], basis @ axes[:, sizes >= _SILENT]

    def split(self, point: Point, basis: Array) -> tuple[Array, Array]:
        """Return the steps along a ridge, and the others. The point must have its detail.

        Slightly off the top, or under the error of quadrature, a ridge has a little curvature.
        Every unit's score along it is still zero, and its square is far below that curvature.
        """
        silent, others = self.silent(point, basis)
        bends, axes = np.linalg.eigh(-silent.T @ point.hessian @ silent)
        noise = 100 * np.linalg.norm(point.gradient @ others)
        if self.is_rough:
            noise = _NOISE
        flat = np.abs(bends) < min(noise, _NOISE)
        return silent @ axes[:, flat], np.hstack([others, silent @ axes[:, ~flat]])

    def is_contradicted(self, point: Point) -> bool:
        """Say whether an equation holds a probability at 0 although some unit needs it.

        The equation then has no slope left, and yet the likelihood rises across it by those
        units' share.
        """
        lengths = np.linalg.norm(point.normals, axis=1)
        spent = (lengths > 0) & (lengths < 1e-8)
        rises = np.abs(point.normals[spent] @ point.gradient) / lengths[spent]
        return bool((rises > max(self.likelihood.units.shares.min() / 10, 1e-6)).any())

    def restored(self, u: Array, frame: Array) -> Array | None:
        """Return a nearby point at which the equations hold, if one is found."""
        if not self.equations:
            return u
        for _ in range(_RESTORATIONS):
            u, gap = self._across(u, frame)
            if gap < 1e-9:
                return u
        return None

    def _across(self, u: Floats, frame: Floats) -> tuple[Floats, float]:
        """Move at right angles to the equations' level sets here. Also return the gap left."""
        first = self._usable_gaps(u)
        if first is None:
            return u, np.inf
        across, sizes = frame @ _split(first[1] @ frame)[0], dict[bytes, float]()

        def linearize(move: Floats) -> optimize.Linearization | None:
            here = self._usable_gaps(u + across @ move) if move.any() else first
            if here is None:
                return None
            gaps, jacobian = here[0], here[1] @ across
            size = sizes[move.tobytes()] = float(np.linalg.norm(gaps))
            is_solved = size < 1e-14 or size < 1e-13 * np.linalg.norm(jacobian, axis=1).min()
            return optimize.Linearization(gaps, jacobian, bool(is_solved))

        move = optimize.root(linearize, across.shape[1], radius=1.0)
        return u + across @ move, sizes[move.tobytes()]

    def _usable_gaps(self, u: Floats) -> tuple[Floats, Floats] | None:
        if not self.space.is_inside(u):
            return None
        gaps, normals = self._gaps(u)
        return (gaps, normals) if np.isfinite(gaps.sum() + normals.sum()) else None

    def _gaps(self, u: Array) -> tuple[Array, Array]:
        assert self.equations
        theta, slope, _ = self.space.theta(u)
        numbers = self.equations.at(theta)
        return numbers.values, numbers.gradients[:, self.space.free] * slope

    def _bend(self, u: Array, normals: Array, gradient: Array) -> Array:
        """Return the equations' curvature times their multipliers, from their gradients."""
        multipliers = np.linalg.lstsq(normals.T, gradient, rcond=1e-12)[0]
        total = np.zeros((len(u), len(u)))
        sizes = np.abs(normals).max(axis=0)
        for k in np.flatnonzero(sizes > 1e-12 * sizes.max(initial=0)):
            shift = np.zeros(len(u))
            shift[k] = 1e-5 * min(1.0, float(np.median(sizes[sizes > 0])) / sizes[k])
            above, below = (self._gaps(u + sign * shift)[1] for sign in (1, -1))
            total[k] = multipliers @ (above - below) / (2 * shift[k])
        return np.nan_to_num(total + total.T) / 2


def tangent(frame: Array, normals: Array) -> Array:
    """Return the unit steps that keep some functions constant, to first order."""
    return frame @ _split(normals @ frame)[1] if len(normals) else frame


def _split(gradients: Floats) -> tuple[Floats, Floats]:
    """Return orthonormal columns that span some gradients, and others that span the rest."""
    lengths = np.linalg.norm(gradients, axis=1)
    axes, rank = np.eye(gradients.shape[1]), 0
    if lengths.any():
        _, sizes, axes = np.linalg.svd(gradients[lengths > 0] / lengths[lengths > 0, None])
        rank = (sizes > 1e-8).sum()
    return axes[:rank].T, axes[rank:].T


def climb(
    problem: Problem,
    u: Array,
    level: int,
    tolerance: float,
    *,
    found: Sequence[Point] = (),
    em: bool = False,
    most: int = MAX_STEPS,
    settled: bool = False,
) -> Point | None:
    """Return the maximum above a start, or None if the start is outside the model.

    The climb ends where twice the gain left is below `tolerance`, or at a maximum already `found`.
    A start that is `settled` has been through the higher barriers. With `em`, the steps are those
    of EM with one Newton step for each M step (Lange 1995).
    """
    barriers = (_BARRIERS[-1:] if settled else _BARRIERS) if problem.space.walls else (0.0,)
    point, steps = None, 0
    for barrier in barriers:
        ends = found if barrier == barriers[-1] else ()
        enough = tolerance if barrier == barriers[-1] else max(tolerance, barrier / 10)
        point = _Newton(problem, level, barrier, em, enough, ends).run(u, most)
        if point is None or any(point is other for other in found):
            return point
        u, steps = point.u, steps + point.steps
    return point and replace(point, steps=steps)


@dataclass(eq=False)
class _Chart:
    """A point with its own coordinates: the axes of its Hessian, along the equations."""

    point: Point
    frame: Floats
    reach: float = 1.0
    """The longest step on one axis."""
    is_fading: bool = False
    """Whether the last step gained more than was hoped, as on the way to a boundary."""
    reached: Point | None = None
    """The maximum of an earlier search, if this point is on the way to it."""
    basis: Floats = field(init=False)
    gradient: Floats = field(init=False)
    curvatures: Floats = field(init=False)
    stretch: Floats = field(init=False)
    """How many times as long as Newton's the step on each axis is."""
    decrement: float = field(init=False)
    """Twice the gain that is left."""


class _Newton:
    """The steps of one search, at one height of the barrier."""

    def __init__(
        self,
        problem: Problem,
        level: int,
        barrier: float,
        em: bool,
        tolerance: float,
        found: Sequence[Point],
    ) -> None:
        self.problem, self.level, self.barrier, self.em = problem, level, barrier, em
        self.tolerance, self.found = tolerance, found
        self._rulers: list[tuple[Point, Floats]] = []
        self._error: tuple[Floats, Floats] | None = None
        self._moves = 0

    def run(self, u: Floats, most: int) -> Point | None:
        problem = self.problem
        point = self._at(u, True)
        if point is not None and problem.equations:
            point = self._at(problem.restored(u, problem.frame(point)), True)
        if point is None:
            return None
        chart, steps = _Chart(point, problem.frame(point)), 0
        self._rulers = [(other, _ruler(other, chart.frame)) for other in self.found]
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
            chart, steps = _Chart(higher, problem.frame(higher)), steps + 1
        return replace(chart.point, steps=most)

    def _at(self, u: Floats | None, detail: bool) -> Point | None:
        if u is None:
            return None
        return self.problem.point(u, self.level, self.barrier, detail, self.em)

    def _approximate(self, chart: _Chart) -> optimize.Quadratic | None:
        point = chart.point
        chart.curvatures, chart.basis = principal_axes(point, tangent(chart.frame, point.normals))
        gradient = chart.gradient = point.gradient @ chart.basis
        slack = np.abs(chart.curvatures) < _SLACK
        if slack.any() and np.linalg.norm(gradient) < 10 * _SLACK and self.problem.is_rough:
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
        if (
            self._error is None
            or np.linalg.norm(np.linalg.solve(chart.frame, u - self._error[0])) > 0.3
        ):
            self._error = u, self.problem.error(chart.point)
        return self._error[1]

    def _known_maximum(self, point: Point, move: Floats) -> Point | None:
        """Return the maximum of an earlier search that this move leads to, if there is one."""
        for other, ruler in self._rulers:
            is_near = np.linalg.norm(ruler @ (point.u + move - other.u)) < _NEAR
            if is_near and (len(ruler) == len(move) or abs(other.value - point.value) < 1e-4):
                return other
        return None

    def _move(self, chart: _Chart, step: Floats) -> tuple[_Chart, float] | None:
        problem, step = self.problem, step[: len(chart.gradient)]
        self._moves += 1
        renews_frame = bool(np.linalg.norm(step) > 0.3) or self._moves % 4 == 0
        trial = self._at(
            problem.restored(chart.point.u + chart.basis @ step, chart.frame), renews_frame
        )
        if trial is None:
            return None
        plain = step / chart.stretch
        hoped = chart.gradient @ plain - chart.curvatures @ plain**2 / 2
        gain = self._gain(chart.point, trial, chart.frame, hoped)
        frame = problem.frame(trial) if renews_frame else chart.frame
        return _Chart(
            trial,
            frame,
            max(1.0, 2 * float(np.abs(step).max())),
            not self.em and gain > 1.2 * hoped,
        ), gain

    def _gain(self, point: Point, trial: Point, frame: Floats, hoped: float) -> float:
        """A small gain drowns in rounding or in quadrature's error, so take it from gradients."""
        gain = trial.value - point.value
        if hoped > (1e-2 if self.problem.is_rough else 1e-10):
            return gain
        move, total = np.linalg.solve(frame, trial.u - point.u), 0.0
        noise = 1e-2 if self.problem.is_rough and move @ move < 0.1 else 1e-10
        if hoped > noise or abs(gain) > 10 * noise:
            return gain
        for end in (point, trial):
            along = tangent(np.eye(len(move)), end.normals @ frame)
            total += end.gradient @ frame @ along @ (move @ along) / 2
        return float(total)

    def _off_saddle(self, chart: _Chart) -> Point | None:
        """Return a higher point along the axis that curves upwards, if there is one."""
        if chart.curvatures.min(initial=0) > -(_SLACK if self.problem.is_rough else 1e-6):
            return None
        for length in (0.5, -0.5, 0.05, -0.05):
            u = chart.point.u + length * chart.basis[:, 0]
            trial = self._at(self.problem.restored(u, chart.frame), True)
            if trial is not None and trial.value > chart.point.value + 1e-8:
                return trial
        return None


def principal_axes(point: Point, basis: Floats) -> tuple[Floats, Floats]:
    """Return the eigenvalues of minus the Hessian within some steps, and a step for each."""
    curvatures, axes = np.linalg.eigh(-basis.T @ point.hessian @ basis)
    return curvatures, basis @ axes


def _ruler(maximum: Point, frame: Array) -> Array:
    """Return the map from a step to its length in each direction that is not flat at a maximum."""
    bends, axes = np.linalg.eigh(frame.T @ maximum.hessian @ frame)
    return axes[:, np.abs(bends) > 100 * FLAT].T @ np.linalg.inv(frame)
