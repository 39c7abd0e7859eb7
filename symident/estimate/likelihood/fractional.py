"""EM with fractional imputation (Kim 2011).

Each unit gets every level of a finite value that it hides, and random draws of any other. The
draws are kept. The E step weights them by the model's density over the proposal's, and the M step
raises the weighted complete-data likelihood. Draws say little about laws far from the proposal, so
each answer is checked by quadrature.
"""

from dataclasses import replace

import numpy as np

from symident.errors import InputError
from symident.estimate.estimates import CRITICAL
from symident.estimate.likelihood.maximization import maximize
from symident.estimate.likelihood.objective import Iterate, Objective, tangent
from symident.law.quadrature.likelihood import Likelihood
from symident.numerics.arrays import Floats

DRAWS = 100
"""The imputations of each unit that hides a value with a density."""

_STEPS = 200


def expectation_maximisation(
    objective: Objective, u: Floats, rng: np.random.Generator
) -> tuple[Floats, int]:
    """Run EM on draws from the start's law, and then on draws from the law that it reached."""
    exact, steps = objective.likelihood.completions.is_exact, 0
    if not exact and objective.likelihood.is_selected:
        raise InputError(
            "EM imputes what units hide, and not the units that `given` leaves out. Use the method "
            "mle."
        )
    if not exact:
        _refuse_ridges(objective, u, rng)
    for _ in range(1 if exact else 2):
        impute(objective, u, rng)
        point = maximize(objective, u, 0, 1e-5, em=True, most=_STEPS)
        # EM crawls near the top, where Newton's steps on the same draws take over.
        last = maximize(objective, point.u, 0, 1e-7) if point else None
        if point and last:
            u, steps = last.u, steps + point.steps + last.steps
    return u, steps


def impute(objective: Objective, u: Floats, rng: np.random.Generator) -> None:
    """Units that show the same values are one row, which takes the draws of up to 300 of them."""
    likelihood = objective.likelihood
    draws = np.resize(DRAWS * likelihood.units.counts.clip(1, 300), likelihood.size)
    likelihood.completions.freeze(objective.space.theta(u)[0], draws, rng)


def trusted(objective: Objective, points: list[Iterate]) -> list[Iterate]:
    """Return the maxima that are not an accident of the draws."""
    likelihood = objective.likelihood
    if likelihood.completions.is_exact or not points:
        return points
    exact, slack = by_quadrature(objective), 1e-3 + 1 / likelihood.units.total
    kept = [point for point in points if point.log < exact.log(point.theta, 1) + slack]
    if not kept:
        raise InputError(
            "EM ended where its imputations no longer stand for the missing values. Use the "
            "method mle, which needs none."
        )
    return kept


def by_quadrature(objective: Objective) -> Objective:
    likelihood = objective.likelihood
    return replace(objective, likelihood=Likelihood(likelihood.model, likelihood.units))


def refuse_if_beaten(exact: Objective, point: Iterate, top: Iterate) -> None:
    """Refuse an answer that a likelihood ratio test would reject beside the top by quadrature.

    The draws may miss a tail, or hide a higher maximum that is far from their proposal.
    """
    if not (point.converged and top.converged):
        return
    loss = exact.log(top.theta, top.level) - exact.log(point.theta, top.level)
    if 2 * loss > CRITICAL**2 * exact.likelihood.units.squares.sum():
        raise InputError(
            "EM with random imputations stopped short of the highest likelihood for these data. "
            "Use the method mle, which needs none."
        )


def _refuse_ridges(objective: Objective, u: Floats, rng: np.random.Generator) -> None:
    """Random draws give a flat likelihood bumps, which would pass for information."""
    centre = objective.point(u, 0, detail=True)
    if centre is None:
        return
    frame = objective.frame(centre)
    u = objective.space.toward(u, frame @ rng.normal(size=len(u)) * 0.2)
    point = objective.point(u, 2, detail=True)
    if point is None:
        return
    silent = objective.silent(point, tangent(frame, point.normals))[0]
    # A direction that complete data would not see either, such as an empty stratum's, is harmless.
    complete = silent.T @ objective.moved(point.evaluation.curvature, point.derivative) @ silent
    if (np.abs(complete) > 1e-6).any():
        raise InputError(
            "EM with random imputations needs every parameter to be identified, and these data "
            "leave some open. Use the method mle."
        )
