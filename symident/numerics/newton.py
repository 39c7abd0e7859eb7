"""The Newton loops that are not scipy's, because scipy's cost for each call outweighs the work.

docs/benchmarks.md has the measurements. Any other search belongs to `numerics.optimize`.
"""

import math
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from symident import budget
from symident.numerics.arrays import Bools, Floats, Ints

State = TypeVar("State")

System = Callable[[Floats, Ints], tuple[Floats, Floats]]
"""From points (a column each) and their numbers in the batch, to residuals (point, equation) and
Jacobians (point, equation, entry)."""

Room = Callable[[Floats], tuple[Floats, Floats]]
"""From points, to how far each entry may fall and rise before the point leaves the region."""

_ROUNDS = 25
_CONVERGED = 1e-13
_STUCK = 1e-7


def damped_newton(
    start: State,
    is_solved: Callable[[State], bool],
    advance: Callable[[State, float], State | None],
    steps: int,
    halvings: int = 49,
) -> tuple[State, int]:
    """Take Newton's steps, halving each until it is accepted.

    This is for equations whose weights and rank change from step to step, so that no one sum of
    squares falls along the way. The caller judges each step.

    Parameters
    ----------
    start : object
        The first point, with its step.
    is_solved : callable
        Whether to stop at a point.
    advance : callable
        From a point and a share of its step, to the next point, or to None if that is refused.
    steps : int
        The most steps.
    halvings : int
        The most times that one step is halved.

    Returns
    -------
    point : object
        The last point accepted.
    steps : int
        The number of steps taken.
    """
    point = start
    for done in range(steps):
        budget.check()
        if is_solved(point):
            return point, done
        trials = (advance(point, 0.5**k) for k in range(halvings + 1))
        following = next((trial for trial in trials if trial is not None), None)
        if following is None:
            return point, done
        point = following
    return point, steps


def batch_roots(
    system: System, room: Room, starts: Floats, free: Ints, steps: int
) -> tuple[Floats, Bools]:
    """Solve equations inside a region from many starts at once, by Levenberg-Marquardt.

    One evaluation serves the whole batch, where scipy would make one for each start.

    Parameters
    ----------
    system : callable
        The equations, as `System` describes.
    room : callable
        The region, as `Room` describes.
    starts : Floats
        A column for each start.
    free : Ints
        The entries that may move.
    steps : int
        The most steps.

    Returns
    -------
    points : Floats
        Where each search ended.
    solved : Bools
        Which of them are roots.
    """
    points = starts.copy()
    solved = np.zeros(points.shape[1], dtype=bool)
    active = np.arange(points.shape[1])
    with np.errstate(all="ignore"):
        for _ in range(steps if len(active) else 0):
            budget.check()
            residual, jacobian = system(points[:, active], active)
            size = np.linalg.norm(residual, axis=1)
            below, above = (side[free].T for side in room(points[:, active]))
            scale = below * above / (below + above)
            solved[active] = size < _CONVERGED * np.sqrt(residual.shape[1])
            going = ~solved[active] & np.isfinite(jacobian).all(axis=(1, 2)) & np.isfinite(size)
            going &= scale.min(axis=1) > _STUCK
            if not going.any():
                break
            active, below, above, scale = active[going], below[going], above[going], scale[going]
            scaled = jacobian[going][:, :, free] * scale[:, None, :]
            normal = scaled.mT @ scaled
            damping = 0.02 * size[going] ** 2 + 1e-15 * np.trace(normal, axis1=1, axis2=2) + 1e-30
            normal += damping[:, None, None] * np.eye(len(free))
            step = (
                -np.linalg.solve(normal, scaled.mT @ residual[going][:, :, None])[:, :, 0] * scale
            )
            limit = np.where(step > 0, above, below)
            points[np.ix_(free, active)] += (step / np.sqrt(1 + (step / limit) ** 2)).T
    return points, solved


def descend_in_cube(
    value: Callable[[Floats], float],
    derivatives: Callable[[Floats], tuple[Floats, Floats]],
    point: Floats,
    steps: int,
    *,
    goal: float = -math.inf,
    gain: float = 0.0,
    noise: float = 0.0,
    damping: float = 1e-3,
) -> Floats:
    """Lower a value within the unit cube. `derivatives` gives its gradient and hessian.

    A minimum may lie on a face, and need not be isolated. scipy's bounded methods crawl there or
    stop short, and made `bounds` 4 to 6 times slower.

    Stop at the goal, or when a step gains less than a share `gain` of the value. A step may raise
    the value by `noise`, so that the gradient can lead on where rounding hides the gain.
    """
    current = value(point)
    for _ in range(steps):
        budget.check()
        if not goal < current < math.inf:
            break
        gradient, hessian = derivatives(point)
        while True:
            trial = step_in_cube(point, gradient, hessian, damping)
            lower = math.inf if trial is None else value(trial)
            if trial is not None and lower <= current + noise:
                break
            damping *= 10
            if damping > 1e12:
                return point
        finished = np.abs(trial - point).max() < 1e-14 or abs(current - lower) < gain * abs(current)
        point, current, damping = trial, lower, max(damping / 10, 1e-12)
        if finished:
            break
    return point


def step_in_cube(point: Floats, gradient: Floats, hessian: Floats, damping: float) -> Floats | None:
    """Lower a damped quadratic within the cube, by active sets. None if it is not convex."""
    matrix = hessian + damping * np.eye(len(point))
    here, local_gradient = point, gradient
    held = _blocked(here, local_gradient)
    for _ in range(_ROUNDS):
        budget.check()
        free = np.flatnonzero(~held)
        block = matrix[free[:, None], free]
        move = np.zeros(len(point))
        try:
            np.linalg.cholesky(block)
            move[free] = -np.linalg.solve(block, local_gradient[free])
        except np.linalg.LinAlgError:
            return None
        trial = np.clip(here + move, 0, 1)
        outside = trial != here + move
        change = trial - here
        if outside.any() and change @ (local_gradient + matrix @ change / 2) >= 0:
            shares = np.where(outside, change / np.where(outside, move, 1), 1)
            outside &= shares == shares.min()
            trial = np.where(outside, trial, np.clip(here + shares.min() * move, 0, 1))
        here, local_gradient = trial, gradient + matrix @ (trial - point)
        if outside.any():
            held |= outside
            continue
        blocked = _blocked(here, local_gradient)
        if not (held & ~blocked).any():
            break
        held &= blocked
    return here


def _blocked(point: Floats, gradient: Floats) -> Bools:
    return ((point <= 0) & (gradient >= 0)) | ((point >= 1) & (gradient <= 0))
