"""Solve equations numerically inside a region, from many starts, and then to any precision.

Nothing here is trusted: what it finds is checked exactly afterwards.
"""

from collections.abc import Callable

import numpy as np
from flint import arb

from symident import budget
from symident.algebra.rings import Array

System = Callable[[Array, Array], tuple[Array, Array]]
"""From points (a column each) and their numbers in the batch, to residuals (point, equation) and
Jacobians (point, equation, entry)."""

Room = Callable[[Array], tuple[Array, Array]]
"""From points, to how far each entry may fall and rise before the point leaves the region."""

_CONVERGED = 1e-13
_STUCK = 1e-7


def solve(
    system: System, room: Room, starts: Array, free: Array, steps: int
) -> tuple[Array, Array]:
    """Move the free entries by Levenberg-Marquardt; return the points and which are solutions."""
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


def refine(
    residual: Callable[[Array], Array], jacobian: Array, point: Array, free: Array, bits: int
) -> Array | None:
    """Improve a solution, held as balls, to this many bits by reusing one float Jacobian."""
    inverse = np.linalg.pinv(jacobian[:, free])
    point = point.copy()
    previous = arb(1)
    while True:
        budget.check()
        errors = [value.mid() for value in residual(point)]
        size = max(map(abs, errors))
        if size < arb(2) ** -bits:
            return point
        if not size < previous / 16:
            return None
        previous = size
        step = inverse @ np.array([float(error / size) for error in errors])
        for i, change in zip(free, step.tolist(), strict=True):
            point[i] = (point[i] - size * change).mid()
