"""Damped Newton steps that stay in the unit cube, and may end on its faces."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from symident import budget
from symident.bounds.laws import Floats

_ROUNDS = 25


def descend(
    value: Callable[[Floats], float],
    model: Callable[[Floats], tuple[Floats, Floats]],
    point: Floats,
    steps: int,
    *,
    goal: float = -math.inf,
    gain: float = 0.0,
    noise: float = 0.0,
    damping: float = 1e-3,
) -> Floats:
    """Lower a value from a point. `model` gives its gradient and curvature.

    Stop at the goal, or when a step gains less than a share `gain` of the value. A step may raise
    the value by `noise`, so that the gradient can lead on where rounding hides the gain.
    """
    height = value(point)
    for _ in range(steps):
        budget.check()
        if not goal < height < math.inf:
            break
        gradient, curvature = model(point)
        while True:
            trial = step(point, gradient, curvature, damping)
            if trial is not None and (lower := value(trial)) <= height + noise:
                break
            damping *= 10
            if damping > 1e12:
                return point
        finished = np.abs(trial - point).max() < 1e-14 or abs(height - lower) < gain * abs(height)
        point, height, damping = trial, lower, max(damping / 10, 1e-12)
        if finished:
            break
    return point


def step(point: Floats, gradient: Floats, curvature: Floats, damping: float) -> Floats | None:
    """Lower a damped quadratic within the cube, by active sets. None if it is not convex."""
    matrix = curvature + damping * np.eye(len(point))
    here, slope = point, gradient
    held = _blocked(here, slope)
    for _ in range(_ROUNDS):
        budget.check()
        free = np.flatnonzero(~held)
        block = matrix[free[:, None], free]
        move = np.zeros(len(point))
        try:
            np.linalg.cholesky(block)
            move[free] = -np.linalg.solve(block, slope[free])
        except np.linalg.LinAlgError:
            return None
        trial = np.clip(here + move, 0, 1)
        outside = trial != here + move
        change = trial - here
        if outside.any() and change @ (slope + matrix @ change / 2) >= 0:
            shares = np.where(outside, change / np.where(outside, move, 1), 1)
            outside &= shares == shares.min()
            trial = np.where(outside, trial, np.clip(here + shares.min() * move, 0, 1))
        here, slope = trial, gradient + matrix @ (trial - point)
        if outside.any():
            held |= outside
        elif (held & ~(blocked := _blocked(here, slope))).any():
            held &= blocked
        else:
            break
    return here


def _blocked(point: Floats, slope: Floats) -> NDArray[np.bool_]:
    return ((point <= 0) & (slope >= 0)) | ((point >= 1) & (slope <= 0))
