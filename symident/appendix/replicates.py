"""What every simulation study does: repeat a fit, find the truth, and measure the errors.

A replicate draws from its own seed, so a study gives the same numbers however the work is split.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

import numpy as np

from symident.appendix.exhibits import Boxes, Measured
from symident.errors import InputError, SymidentError
from symident.estimate import simulation
from symident.estimate.estimates import Estimates
from symident.law.quadrature import expectations
from symident.law.quadrature.joint import numeric
from symident.law.quadrature.quantities import Quantities
from symident.model.question import Question
from symident.model.spec import Spec
from symident.numerics.arrays import Floats
from symident.sweep import Runner

Design = TypeVar("Design")
Outcome = TypeVar("Outcome")

ERRORS = "Monte Carlo standard errors are in brackets."


def run(
    stage: str,
    replicate: Callable[[Design, int], Outcome],
    designs: Sequence[Design],
    count: int,
    runner: Runner,
) -> list[list[Outcome]]:
    """Return `replicate(design, number)` by design and then by number. It must pickle."""
    tasks = list(itertools.product(designs, range(count)))
    outcomes = list(runner.map(stage, partial(_task, replicate), tasks, len(tasks)))
    return [outcomes[start : start + count] for start in range(0, len(tasks), count)]


def point_estimates(fit: Callable[[], Estimates], names: Sequence[str]) -> list[float]:
    """Return some estimates of a fit, or NaN for each if it is refused or does not converge."""
    try:
        estimates = fit()
    except InputError:  # Such as a small sample with no complete case.
        return [math.nan] * len(names)
    return [estimates.values[name].estimate if estimates.converged else math.nan for name in names]


def true_value(spec: Spec, name: str) -> float:
    """Return a parameter or a query at the model's values; NaN unless it is one sure number."""
    law = numeric(spec)
    theta = simulation.parameters(spec, law.unrestricted)
    if name in law.names:
        return float(law.shown(theta)[0][law.names.index(name)])
    try:
        cells = [
            cell for _, cell in expectations.cells(spec, Question.read(spec, name).query) or ()
        ]
        quantities = Quantities(law, None, cells)
        quantities.refine(theta)
        values = quantities.at(theta).values
    except SymidentError:
        return math.nan
    return float(values[0]) if len(values) == 1 and quantities.is_accurate else math.nan


def mean(draws: Floats) -> Measured | None:
    """Measure the mean of the draws that are finite, if two or more are."""
    finite = draws[np.isfinite(draws)]
    if len(finite) < 2:
        return None
    return Measured(float(finite.mean()), _standard_error(finite))


def spread(draws: Floats) -> Measured | None:
    """Measure their standard deviation. Its error allows for heavy tails."""
    finite = draws[np.isfinite(draws)]
    if len(finite) < 2:
        return None
    sd = float(finite.std(ddof=1))
    if sd == 0:
        return Measured(0.0, 0.0)
    return Measured(sd, _standard_error((finite - finite.mean()) ** 2) / (2 * sd))


def boxes(labels: Sequence[str], places: Sequence[str], draws: Floats) -> list[Boxes]:
    """Return a series for each label. The axes of the draws are the replicate, label and place."""
    return [Boxes(label, places, draws[:, k].T.tolist()) for k, label in enumerate(labels)]


def failures(draws: Floats) -> int:
    """Count the fits that lack an estimate. The last axis runs over a fit's estimates."""
    return int(np.isnan(draws).any(axis=-1).sum())


def _standard_error(draws: Floats) -> float:
    return float(draws.std(ddof=1)) / math.sqrt(len(draws))


def _task(replicate: Callable[[Design, int], Outcome], task: tuple[Design, int]) -> Outcome:
    return replicate(*task)
