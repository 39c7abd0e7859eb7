"""Percentile intervals, from refits to resampled units.

Each resample has its own seed, so the intervals are the same however the work is split. Where
a likelihood's fit is regular, a refit starts from each maximum that it found.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from numbers import Integral

import numpy as np

from symident.data.sample import Sample
from symident.errors import InputError, LimitError
from symident.estimate import methods
from symident.estimate.estimates import LEVEL, Estimate, Estimates
from symident.estimate.mle import Estimator
from symident.model.document import from_document
from symident.model.families import Definitions, definitions
from symident.model.names import listing
from symident.model.queries import Query
from symident.model.query_reader import read_query
from symident.model.spec import Spec
from symident.numerics.arrays import Floats
from symident.sweep import Runner

MIN_REPLICATES, MAX_REPLICATES = 20, 100_000
MIN_FOR_INTERVALS = 39
"""Even the least and the greatest of fewer resamples make less than a 95% interval."""

_BATCH = 10
_MOST_FAILED = 0.05
"""A quantity that has no estimate in a larger share of the resamples gets no interval."""


@dataclass(frozen=True, eq=False)
class Refit:
    """A method's fit to a resample. It holds the model as text, so that a worker can be sent it."""

    document: str
    method: str
    queries: tuple[str, ...]
    parameters: bool
    starts: Sequence[Floats]

    @classmethod
    def of(
        cls,
        spec: Spec,
        method: str,
        queries: Sequence[Query],
        parameters: bool = True,
        starts: Sequence[Floats] = (),
    ) -> "Refit":
        """`parameters` and `starts` are those of a likelihood's `Estimator`."""
        texts = tuple(query.text for query in queries)
        return cls(json.dumps(spec.to_document()), method, texts, parameters, starts)

    def __call__(self, sample: Sample, seed: list[int]) -> Estimates:
        estimator = _estimator(
            self.document, self.method, self.queries, self.parameters, definitions()
        )
        if isinstance(estimator, Estimator):
            return estimator.fit(sample, seed, starts=self.starts, test=False)[0]
        return estimator(sample)


def fit(
    spec: Spec,
    sample: Sample,
    method: str = "mle",
    *,
    queries: Sequence[Query] = (),
    parameters: bool = True,
    thorough: bool = False,
    seed: int = 0,
    replicates: int = 500,
    runner: Runner | None = None,
) -> Estimates:
    """Fit by a likelihood, with the standard errors and intervals of the bootstrap."""
    whole, starts = Estimator(spec, method, queries, parameters).fit(
        sample, seed, thorough=thorough
    )
    if not whole.converged:
        return whole
    refit = Refit.of(spec, method, queries, parameters, starts)
    return resampled(whole, refit, sample, seed, replicates, runner or Runner())


def _with_rivals(bootstrapped: Estimates, whole: Estimates) -> Estimates:
    """Resamples can all stay at one of several maxima, so keep the intervals that span them."""
    values = {
        name: estimate if estimate.se is None else estimate.no_narrower_than(whole.values[name])
        for name, estimate in bootstrapped.values.items()
    }
    ratios = np.array([estimate.se for estimate in values.values()], float)
    ratios /= np.array([estimate.se for estimate in bootstrapped.values.values()], float)
    return replace(
        bootstrapped, values=values, covariance=bootstrapped.covariance * np.outer(ratios, ratios)
    )


def refuse_unfit(sample: Sample, replicates: int) -> None:
    if not isinstance(replicates, Integral) or replicates < MIN_REPLICATES:
        raise InputError(f"A bootstrap needs {MIN_REPLICATES} replicates or more; 500 is usual.")
    if replicates > MAX_REPLICATES:
        raise LimitError(f"A bootstrap may have at most {MAX_REPLICATES:,} replicates.")
    if (sample.counts % 1).any():
        raise InputError("A bootstrap resamples units, so the counts must be whole numbers.")


def resampled(
    whole: Estimates, refit: Refit, sample: Sample, seed: int, replicates: int, runner: Runner
) -> Estimates:
    """Return any estimator's estimates, with the errors and intervals of its refits."""
    refuse_unfit(sample, replicates)
    work = partial(_refits, refit, list(whole.values), sample, seed)
    batches = [range(k, min(k + _BATCH, replicates)) for k in range(0, replicates, _BATCH)]
    draws = np.vstack([*runner.map("Bootstrap", work, batches, len(batches))])
    bootstrapped = _summarised(whole, draws)
    return _with_rivals(bootstrapped, whole) if whole.has_rivals else bootstrapped


@lru_cache(maxsize=8)
def _estimator(
    document: str, method: str, texts: tuple[str, ...], parameters: bool, _: Definitions
) -> Estimator | methods.Weighted:
    spec = from_document(json.loads(document))
    queries = [read_query(spec, text) for text in texts]
    if method in methods.WEIGHTED:
        return methods.weighted(spec, method, queries)
    return Estimator(spec, method, queries, parameters)


def _refits(refit: Refit, names: list[str], sample: Sample, seed: int, batch: range) -> Floats:
    draws, size = np.full((len(batch), len(names)), np.nan), int(sample.counts.sum())
    for row, number in zip(draws, batch, strict=True):
        counts = np.random.default_rng([seed, 1, number]).multinomial(size, sample.counts / size)
        again = replace(sample, counts=counts.astype(float)).take(counts > 0)
        try:
            with np.errstate(all="ignore"):
                fitted = refit(again, [seed, 2, number])
        except InputError:  # Such as a resample with no complete case. It counts as failed.
            continue
        if fitted.converged:
            row[:] = [
                fitted.values[name].estimate if name in fitted.values else np.nan for name in names
            ]
    return draws


def _summarised(whole: Estimates, draws: Floats) -> Estimates:
    values, failed, short = {}, [], 0
    for (name, estimate), column in zip(whole.values.items(), draws.T, strict=True):
        kept = column[np.isfinite(column)]
        values[name] = Estimate(estimate.estimate)
        allowance = whole.allowances.get(name, 0.0)
        if np.isnan(estimate.estimate) or np.isnan(allowance):
            continue
        if len(kept) < (1 - _MOST_FAILED) * len(column):
            failed.append(name)
        elif np.ptp(kept) > 1e-9 * np.abs(kept).max():
            short = max(short, len(column) - len(kept))
            if allowance:
                centre = np.median(kept)
                column[:] = centre + (column - centre) * np.sqrt(1 + allowance / kept.var(ddof=1))
                kept = column[np.isfinite(column)]
            ends = np.quantile(kept, [(1 - LEVEL) / 2, (1 + LEVEL) / 2], method="weibull")
            values[name] = Estimate(estimate.estimate, float(kept.std(ddof=1)))
            if len(draws) >= MIN_FOR_INTERVALS:
                values[name] = replace(values[name], lower=float(ends[0]), upper=float(ends[1]))
    usable = np.array([value.se is not None for value in values.values()], bool)
    rows = draws[np.isfinite(draws[:, usable]).all(axis=1)]
    covariance = np.full((len(values),) * 2, np.nan)
    if usable.any() and len(rows) > 1:
        covariance[np.ix_(usable, usable)] = np.cov(rows[:, usable].T)
    notes = list(whole.notes)
    if short:
        notes.append(f"Up to {short:,} of the resamples gave no estimate, and were left out.")
    if failed:
        notes.append(
            f"Over {_MOST_FAILED:.0%} of the resamples gave no finite estimate of "
            f"{listing(failed)}, so there is no interval."
        )
    errors = f"bootstrap, with percentile intervals from {len(draws):,} resamples"
    if len(draws) < MIN_FOR_INTERVALS:
        errors = f"bootstrap, from {len(draws)} resamples; an interval needs {MIN_FOR_INTERVALS}"
    return replace(whole, values=values, covariance=covariance, errors=errors, notes=tuple(notes))
