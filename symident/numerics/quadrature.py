"""Rules for the mean of a function of standard normal numbers, from coarse to fine.

Coarse levels are Gauss-Hermite rules. Fine ones are trapezoid rules, which converge faster on a
steep response curve. Where a product of rules would be too large, Sobol points with exact first
and second moments take its place.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import special

from symident.numerics.arrays import Floats

_POINTS = (7, 13, 20, 40, 80, 160, 320)
"""The points on each axis, by level, unless their product passes the budget."""
_BUDGETS = (150, 800, 3_000, 12_000, 30_000, 60_000, 120_000)
_SPLIT_POINTS = (40, 56, 80, 112, 160, 224, 320)
"""The points on each side of a steep curve's turn."""
FINEST = len(_POINTS) - 1


class Rule(NamedTuple):
    points: Floats
    """A row for each point."""
    log_weights: Floats
    slack: float
    """How far off its centre and scale a normal integrand may lie, in standard deviations."""


@cache
def rule(dimension: int, level: int, split: bool = False) -> Rule:
    """Return the rule for a standard normal vector, at a level from 0 to `FINEST`.

    With `split`, it is for one side of a steep curve's turn, which needs more points.
    """
    if not dimension:
        return Rule(np.zeros((1, 0)), np.zeros(1), math.inf)
    allowed = int(_BUDGETS[level] ** (1 / dimension))
    count = _SPLIT_POINTS[level] if split else max(3 + level, min(_POINTS[level], allowed))
    if count**dimension > 10 * _BUDGETS[level]:
        return _sobol(dimension, _BUDGETS[level])
    if count <= 20:
        points, logs, slack = gauss_hermite(dimension, count)
    else:
        axis = np.linspace(-1, 1, count) * 2.3 * math.log(count)
        points, logs, slack = _product(dimension, axis, np.exp(-(axis**2) / 2))
    kept = logs > logs.max() - (25 + 6 * level)
    return Rule(points[kept], logs[kept], slack)


@cache
def gauss_hermite(dimension: int, count: int) -> Rule:
    """Return the Gauss-Hermite rule with this many points on each axis."""
    return _product(dimension, *np.polynomial.hermite_e.hermegauss(count))


def stratified(size: int, draws: int, dimension: int, rng: np.random.Generator) -> Floats:
    """Return `size` Latin hypercube samples of normal numbers, one after another."""
    strata = rng.permuted(np.broadcast_to(np.arange(draws), (size, dimension, draws)), axis=2)
    uniform = (strata + rng.uniform(1e-9, 1 - 1e-9, strata.shape)) / draws
    return np.asarray(special.ndtri(uniform).transpose(0, 2, 1).reshape(size * draws, dimension))


def _product(dimension: int, axis: Floats, weights: Floats) -> Rule:
    grid = np.indices([len(axis)] * dimension).reshape(dimension, -1).T
    logs = np.log(weights / weights.sum())[grid].sum(axis=1)
    return Rule(axis[grid], logs, 0.6 if len(axis) > 5 else 0.02)


def _sobol(dimension: int, budget: int) -> Rule:
    from scipy.stats import qmc

    power = math.ceil(math.log2(max(budget, 8 * dimension)))
    half = special.ndtri(qmc.Sobol(dimension, seed=0).random_base2(power - 1).clip(1e-9, 1 - 1e-9))
    points = np.vstack([half, -half])
    root = np.linalg.cholesky(points.T @ points / len(points))
    return Rule(np.linalg.solve(root, points.T).T, np.full(2**power, -power * math.log(2)), 0.02)
