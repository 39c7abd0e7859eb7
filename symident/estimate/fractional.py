"""EM with fractional imputation (Kim 2011).

Each unit gets every level of a finite value that it hides, and random draws of any other. The
draws are kept. The E step weights them by the model's density over the proposal's, and the M step
climbs the weighted complete-data likelihood. Draws say little about laws far from the proposal, so
each answer is checked by quadrature.
"""

import numpy as np

from symident.errors import InputError
from symident.estimate.optimize import Point, Problem, climb, tangent
from symident.law.quadrature.likelihood import Likelihood
from symident.numerics.derivatives import Array

DRAWS = 100
"""The imputations of each unit that hides a value with a density."""

_STEPS = 200


def expectation_maximisation(
    problem: Problem, u: Array, rng: np.random.Generator
) -> tuple[Array, int]:
    """Run EM on draws from the start's law, and then on draws from the law that it reached."""
    exact, steps = problem.likelihood.completions.is_exact, 0
    if not exact:
        _refuse_ridges(problem, u, rng)
    for _ in range(1 if exact else 2):
        impute(problem, u, rng)
        point = climb(problem, u, 0, 1e-5, em=True, most=_STEPS)
        # EM crawls near the top, where Newton's steps on the same draws take over.
        last = point and climb(problem, point.u, 0, 1e-7)
        if point and last:
            u, steps = last.u, steps + point.steps + last.steps
    return u, steps


def impute(problem: Problem, u: Array, rng: np.random.Generator) -> None:
    """Units that show the same values are one row, which takes the draws of up to 300 of them."""
    likelihood = problem.likelihood
    draws = DRAWS * likelihood.units.counts.clip(1, 300)
    likelihood.completions.freeze(problem.space.theta(u)[0], draws, rng)


def trusted(problem: Problem, found: list[Point]) -> list[Point]:
    """Return the maxima that are not an accident of the draws."""
    likelihood = problem.likelihood
    if likelihood.completions.is_exact or not found:
        return found
    exact, slack = Likelihood(likelihood.model, likelihood.units), 1e-3 + 1 / likelihood.units.total
    kept = [point for point in found if point.log < exact.at(point.theta, 1).value + slack]
    if not kept:
        raise InputError(
            "EM ended where its imputations no longer stand for the missing values. Use the "
            "method mle, which needs none."
        )
    return kept


def _refuse_ridges(problem: Problem, u: Array, rng: np.random.Generator) -> None:
    """Random draws give a flat likelihood bumps, which would pass for information."""
    centre = problem.point(u, 0, detail=True)
    if centre is None:
        return
    frame = problem.frame(centre)
    moved = (u + frame @ rng.normal(size=len(u)) * 0.2 / 2**k for k in range(8))
    u = next((own for own in moved if problem.space.is_inside(own)), u)
    point = problem.point(u, 2, detail=True)
    if point is None:
        return
    silent = problem.silent(point, tangent(frame, point.normals))[0]
    # A direction that complete data would not see either, such as an empty stratum's, is harmless.
    complete = silent.T @ problem.moved(point.evaluation.curvature, point.slope) @ silent
    if (np.abs(complete) > 1e-6).any():
        raise InputError(
            "EM with random imputations needs every parameter to be identified, and these data "
            "leave some open. Use the method mle."
        )
