"""Damped Newton steps that stay in the unit cube, and may end on its faces.

Every local search for bounds takes these steps. Ranges end on faces, at laws whose tables are not
identified, and scipy's bounded methods crawl there or stop short.
"""

import math
from collections.abc import Callable

import numpy as np

from symident import budget
from symident.numerics.arrays import Bools, Floats

_ROUNDS = 25


def descend(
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
    """Lower a value from a point. `derivatives` gives its gradient and hessian.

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
            trial = step(point, gradient, hessian, damping)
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


def step(point: Floats, gradient: Floats, hessian: Floats, damping: float) -> Floats | None:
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
