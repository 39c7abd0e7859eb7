"""Climb a likelihood from one start, by Newton's method within a trust region.

Steps are measured in a metric made from the design matrices, so the units of a covariate do not
matter. Known equations are kept by stepping along them and then back onto them. Limits that join
several parameters are kept by a logarithmic barrier, which is lowered until it does not matter.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from symident import budget
from symident.estimate.space import Space
from symident.law.quadrature.completions import MAX_ROWS
from symident.law.quadrature.likelihood import Evaluation, Likelihood
from symident.law.quadrature.quantities import Quantities
from symident.numerics.derivatives import Array
from symident.numerics.quadrature import FINEST

MAX_STEPS = 300
FLAT = 1e-9
"""The information for each unit below which a step of unit length is taken to have none."""

_BARRIERS = (1e-3, 1e-5, 1e-7, 1e-9)
_FLOOR = 1e-12
"""Added to each curvature, so that a flat direction takes no step."""
_NEAR = 0.05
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
        step, last = np.zeros(len(u)), np.inf
        for _ in range(200):
            gaps, normals = self._gaps(u + step)
            size = float(np.linalg.norm(gaps)) if self.space.is_inside(u + step) else np.inf
            if not (size < last and np.isfinite(normals).all()):
                if np.abs(step).max(initial=0) < 1e-13:
                    break
                step /= 2
                continue
            u, last = u + step, size
            inner = np.linalg.lstsq(normals @ frame, -gaps, rcond=1e-12)[0]
            if size < 1e-14 or np.linalg.norm(inner) < 1e-13:
                break
            step = frame @ inner / max(1.0, np.linalg.norm(inner))
        return u if last < 1e-9 else None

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
    slopes = normals @ frame
    lengths = np.linalg.norm(slopes, axis=1)
    if not lengths.any():
        return frame
    _, sizes, axes = np.linalg.svd(slopes[lengths > 0] / lengths[lengths > 0, None])
    return frame @ axes[(sizes > 1e-8).sum() :].T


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
        point = _Climb(problem, level, barrier, em).run(u, enough, ends, most)
        if point is None or any(point is other for other in found):
            return point
        u, steps = point.u, steps + point.steps
    return point and replace(point, steps=steps)


@dataclass(frozen=True)
class _Climb:
    problem: Problem
    level: int
    barrier: float
    em: bool

    def at(self, u: Array | None, detail: bool) -> Point | None:
        if u is None:
            return None
        return self.problem.point(u, self.level, self.barrier, detail, self.em)

    def run(self, u: Array, tolerance: float, found: Sequence[Point], most: int) -> Point | None:
        problem = self.problem
        point = self.at(u, True)
        if point is not None and problem.equations:
            point = self.at(problem.restored(u, problem.frame(point)), True)
        if point is None:
            return None
        radius, frame, anchor, error, fading = 1.0, problem.frame(point), None, None, False
        rulers = [(other, _ruler(other, frame)) for other in found]
        for count in range(most):
            budget.check()
            if count and point.evaluation.scores is not None:
                frame = problem.frame(point)
            basis = tangent(frame, point.normals)
            bends, axes = np.linalg.eigh(-basis.T @ point.hessian @ basis)
            basis = basis @ axes
            slopes = point.gradient @ basis
            slack = np.abs(bends) < _SLACK
            if slack.any() and np.linalg.norm(slopes) < 10 * _SLACK and problem.is_rough:
                if anchor is None or np.linalg.norm(np.linalg.solve(frame, point.u - anchor)) > 0.3:
                    anchor, error = point.u, problem.error(point)
                # A slope within the rule's own error leads nowhere, and on a ridge it never ends.
                slopes[slack & (np.abs(slopes) < 3 * np.linalg.norm(error @ basis[:, slack]))] = 0
            # Damping that vanishes at the top keeps steps from sliding along a ridge.
            sizes = np.abs(bends) + _FLOOR + 0.05 * min(float(np.linalg.norm(slopes)), 1.0)
            left = slopes @ (slopes / sizes)
            if left < tolerance or radius < 1e-11:
                higher = self._off_saddle(point, frame, basis, bends)
                if higher is None:
                    return replace(point, converged=left < max(tolerance, 1e-8), steps=count)
                point, radius = higher, 1.0
                continue
            step = _within(slopes, sizes, radius)
            hoped = slopes @ step - bends @ step**2 / 2
            if fading and not self.em:
                step = step * np.where(slack, min(3.0, max(1.0, radius / np.linalg.norm(step))), 1)
            length, move = float(np.linalg.norm(step)), basis @ step
            for other, ruler in rulers if left < 1e-3 else ():
                near = np.linalg.norm(ruler @ (point.u + move - other.u)) < _NEAR
                if near and (len(ruler) == len(move) or abs(other.value - point.value) < 1e-4):
                    return other
            trial = self.at(problem.restored(point.u + move, frame), length > 0.3 or count % 4 == 3)
            share = -1.0 if trial is None else self._gain(point, trial, frame, hoped) / hoped
            # On the way to a boundary each step gains more than was hoped, and longer ones pay.
            fading = share > 1.2
            if share < 0.25:
                radius = length / 4
            elif share > 0.75 and length > 0.9 * radius:
                radius *= 2
            if trial is not None and share > 1e-4:
                point = trial
        return replace(point, steps=most)

    def _gain(self, point: Point, trial: Point, frame: Array, hoped: float) -> float:
        """A small gain drowns in rounding or in the quadrature's error, so take it from slopes."""
        gain = trial.value - point.value
        move, total = np.linalg.solve(frame, trial.u - point.u), 0.0
        noise = 1e-2 if self.problem.is_rough and move @ move < 0.1 else 1e-10
        if hoped > noise or abs(gain) > 10 * noise:
            return gain
        for end in (point, trial):
            along = tangent(np.eye(len(move)), end.normals @ frame)
            total += end.gradient @ frame @ along @ (move @ along) / 2
        return float(total)

    def _off_saddle(self, point: Point, frame: Array, basis: Array, bends: Array) -> Point | None:
        least = _SLACK if self.problem.is_rough else 1e-6
        for length in (0.5, -0.5, 0.05, -0.05) if len(bends) and bends[0] < -least else ():
            trial = self.at(self.problem.restored(point.u + length * basis[:, 0], frame), True)
            if trial is not None and trial.value > point.value + 1e-8:
                return trial
        return None


def _ruler(maximum: Point, frame: Array) -> Array:
    """Return the map from a step to its length in each direction that is not flat at a maximum."""
    bends, axes = np.linalg.eigh(frame.T @ maximum.hessian @ frame)
    return axes[:, np.abs(bends) > 10 * FLAT].T @ np.linalg.inv(frame)


def _within(slopes: Array, sizes: Array, radius: float) -> Array:
    """Return Newton's step, with every curvature raised until the step is short enough."""
    shift = 0.0
    for _ in range(50):
        step = slopes / (sizes + shift)
        length = np.linalg.norm(step)
        if length <= 1.05 * radius:
            break
        shift += (length / radius - 1) * length**2 / (step @ (step / (sizes + shift)))
    return step
