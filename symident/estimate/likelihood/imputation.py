"""Multiple imputation from the model's own law, with its mechanism unless that is ignorable.

Each imputation draws the parameters, and then the missing values given those and what each unit
shows, so it is proper in the sense of Rubin (1987). The parameters maximise the
likelihood under Dirichlet weights on the units (Newton and Raftery 1994), which keeps them inside
the model and on its known equations. A hidden value with levels is drawn exactly, and any other
by resampling weighted draws. The same model is fitted to each completed sample, indicators and
known values included, so that Rubin's rules hold for pooling the fits (Meng 1994).

Filling in adds no information. So what the seen values leave undetermined has no estimate,
although each completed sample gives it one.
"""

import math
from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import replace

import numpy as np
import sympy
from scipy import special

from symident import budget
from symident.data.sample import Sample
from symident.errors import InputError, LimitError
from symident.estimate.estimates import LEVEL, Estimate, Estimates
from symident.estimate.likelihood.maximization import maximize
from symident.estimate.likelihood.objective import Iterate, Objective
from symident.law.quadrature.completions import Completions
from symident.law.quadrature.joint import QuadratureLaw
from symident.law.quadrature.likelihood import Units
from symident.model.functions import symbol
from symident.numerics.arrays import Floats

MAX_UNITS = 1_000_000
FEWEST = 50
"""The first number of imputations, which grows until the Monte Carlo errors are small."""
ROUGH = 10
"""The number for one of many fits, of which only the spread is wanted."""
PRECISION = 0.05
"""The Monte Carlo error that is aimed at, as a share of the standard error."""

_CANDIDATES = 40
"""The weighted draws from which a value with a density is picked."""
_BLOCK = 5_000


def completed(
    objective: Objective, top: Iterate, sample: Sample, rng: np.random.Generator
) -> Iterator[Sample]:
    """Yield ever more copies of a sample with every variable filled in.

    `objective` is the sample's likelihood, and `top` its maximum.
    """
    if (sample.counts % 1).any():
        raise InputError("Multiple imputation needs counts that are whole numbers.")
    if sample.counts.sum() > MAX_UNITS:
        raise LimitError(
            f"Multiple imputation takes at most {MAX_UNITS:,} units. The default method gives "
            "the estimates that it tends to."
        )
    model, units = objective.likelihood.model, objective.likelihood.units
    sample = sample.take(np.repeat(np.arange(len(sample.counts)), sample.counts.astype(int)))
    sample = replace(sample, counts=np.ones(len(sample.counts)))
    level = max(top.level - 1, 0)  # The maximum was checked on a rule that is finer than needed.
    likelihood = copy(objective.likelihood)  # The same rows, so their completions serve again.
    while True:
        budget.check()
        likelihood.units = _reweighted(units, rng)
        drawn = maximize(replace(objective, likelihood=likelihood), top.u, level, 1e-7)
        yield filled(model, (drawn or top).theta, sample, rng)


def filled(model: QuadratureLaw, theta: Floats, sample: Sample, rng: np.random.Generator) -> Sample:
    """Return a sample of single units, with each missing value drawn given what its unit shows."""
    values = {column: numbers.copy() for column, numbers in model.values_of(sample).items()}
    hidden = [column for name in model.spec.indicator_of for column in model.columns(name)]
    incomplete = np.flatnonzero(np.any([np.isnan(values[column]) for column in hidden], axis=0))
    for start in range(0, len(incomplete), _BLOCK):
        block = incomplete[start : start + _BLOCK]
        completions = Completions(
            model,
            {column: numbers[block] for column, numbers in values.items()},
            {name: np.ones(len(block), bool) for name in model.factors},
            len(block),
            integrand=sympy.Add(*map(symbol, hidden)),
        )
        completions.freeze(theta, np.full(len(block), _CANDIDATES), rng)
        for part in completions.at(theta, 0, gradients=False):
            rows = part.rows
            # The row with the largest log weight plus Gumbel noise is a draw by the weights.
            noisy = np.fmax(part.log, -np.inf) + rng.gumbel(size=len(part.log))
            chosen = noisy == np.maximum.reduceat(noisy, rows.starts)[rows.owner]
            for column in hidden:
                values[column][block[rows.units[rows.owner[chosen]]]] = rows.values[column][chosen]
    variables = {
        name: np.array([values[c] for c in model.columns(name)]).T.reshape(numbers.shape)
        for name, numbers in sample.values.items()
    }
    return replace(sample, values=variables)


def pooled(
    samples: Iterator[Sample],
    analyse: Callable[[Sample], Estimates],
    seen: Estimates,
    *,
    is_regular: bool,
    count: int,
) -> Estimates:
    """Pool the fits to `count` completed samples, or with 0, enough for small Monte Carlo errors.

    `seen` is the likelihood's fit. Rubin's rules do not allow for a boundary, another maximum or
    a survey's design, so unless that fit `is_regular`, no interval is narrower than its own.
    """
    determined = np.isfinite([estimate.estimate for estimate in seen.values.values()])
    fits: list[Estimates] = []
    wanted = count or FEWEST
    while len(fits) < wanted:
        fits += [analyse(next(samples)) for _ in range(wanted - len(fits))]
        points, within, between = _moments(fits)
        lost = np.diag(between) / np.diag(within + between)
        if not count:
            largest = lost[determined & np.isfinite(lost)].max(initial=0)
            wanted = 10 * math.ceil(largest / PRECISION**2 / 10)

    covariance = within + (1 + 1 / len(fits)) * between
    values, noise = {}, {}
    for k, name in enumerate(seen.values):
        estimate = _interval(float(points[k]), covariance[k, k], between[k, k], len(fits))
        if not determined[k]:
            estimate = Estimate(math.nan)
        elif not is_regular or seen.values[name].se is None:
            estimate = estimate.no_narrower_than(seen.values[name])
        values[name] = estimate
        noise[name] = math.sqrt(between[k, k] / len(fits))
    return replace(
        seen,
        covariance=covariance,
        errors=f"Rubin's rules on {len(fits)} imputations",
        log_likelihood=None,
        conditional_log_likelihood=None,
        converged=all(fit.converged for fit in fits),
        monte_carlo_errors=noise,
    ).revised(values)


def _reweighted(units: Units, rng: np.random.Generator) -> Units:
    """Give each unit an exponential weight. A row takes the sum for its units.

    In a survey, whole clusters are resampled within their strata.
    """
    if units.survey:
        shares = units.shares * units.survey.multipliers(rng)
    else:
        scales = units.squares / units.shares
        shares = rng.gamma(units.shares / scales, scales)
    return replace(units, shares=shares / shares.sum())


def _moments(fits: list[Estimates]) -> tuple[Floats, Floats, Floats]:
    """Return the mean of the estimates, and their covariance within and between the fits.

    A probability that one completed sample puts at 0 or 1 has no variance in that sample.
    """
    points = np.array([[estimate.estimate for estimate in fit.values.values()] for fit in fits])
    within = np.nan_to_num([fit.covariance for fit in fits]).mean(axis=0)
    return points.mean(axis=0), within, np.atleast_2d(np.cov(points.T))


def _interval(mean: float, variance: float, between: float, count: int) -> Estimate:
    if not variance > 0:
        return Estimate(mean)
    df = (count - 1) / max((1 + 1 / count) * between / variance, 1e-6) ** 2
    reach = float(special.stdtrit(df, (1 + LEVEL) / 2)) * math.sqrt(variance)
    return Estimate(mean, math.sqrt(variance), mean - reach, mean + reach)
