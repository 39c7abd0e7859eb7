"""The two Newton loops that are not scipy's, because scipy's cost for each call outweighs the work.

docs/benchmarks.md has the measurements. Any other search belongs to `numerics.optimize`.
"""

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

_HALVINGS = 50
_CONVERGED = 1e-13
_STUCK = 1e-7


def damped_newton(
    start: State,
    is_solved: Callable[[State], bool],
    advance: Callable[[State, float], State | None],
    steps: int,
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
        trials = (advance(point, 0.5**halvings) for halvings in range(_HALVINGS))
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
