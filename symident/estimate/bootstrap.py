"""Percentile intervals, from refits to resampled units, or clusters.

Each resample has its own seed, so the intervals are the same however the work is split. Where
a likelihood's fit is regular, a refit starts from each maximum that it found.
"""

import json
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from numbers import Integral
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from symident.data.sample import Sample
from symident.data.strata import in_sole_clusters
from symident.data.table import name_rows
from symident.errors import InputError, LimitError
from symident.estimate import methods
from symident.estimate.estimates import Estimate, Estimates, critical
from symident.estimate.likelihood.mle import Estimator
from symident.estimate.weighted import Weighted
from symident.law.base import totals_in
from symident.law.quadrature.expectations import cells, floats
from symident.model.document import from_document
from symident.model.families import Definitions, definitions
from symident.model.names import listing
from symident.model.queries import Query
from symident.model.query_reader import read_query
from symident.model.spec import Spec
from symident.numerics.arrays import Floats
from symident.sweep import Runner

MIN_REPLICATES, MAX_REPLICATES = 20, 100_000

_BATCH = 10
_PINNED = 1e-6
"""How far an estimate on the edge of an inequality moves by the search's error alone."""
_MOST_FAILED = 0.05
"""A quantity that has no estimate in a larger share of the resamples gets no interval."""


class _Refit(NamedTuple):
    """What to fit to each resample. The model is text, so that a worker can be sent it."""

    document: str
    method: str
    queries: tuple[str, ...]
    seconds: float
    """The time for each check that the method needs."""

    @classmethod
    def of(cls, spec: Spec, method: str, queries: Sequence[Query], seconds: float) -> "_Refit":
        texts = tuple(query.text for query in queries)
        return cls(json.dumps(spec.to_document()), method, texts, seconds)


class _Refitted(NamedTuple):
    values: Floats
    assumptions: tuple[str, ...] = ()


def refuse_unfit(sample: Sample, replicates: int) -> None:
    if not isinstance(replicates, Integral) or replicates < MIN_REPLICATES:
        raise InputError(f"A bootstrap needs {MIN_REPLICATES} replicates or more; 500 is usual.")
    if replicates > MAX_REPLICATES:
        raise LimitError(f"A bootstrap may have at most {MAX_REPLICATES:,} replicates.")
    if (sample.counts % 1).any():
        raise InputError("A bootstrap resamples units, so the counts must be whole numbers.")


def resampled(
    whole: Estimates,
    spec: Spec,
    queries: Sequence[Query],
    sample: Sample,
    replicates: int,
    seed: int = 0,
    runner: Runner | None = None,
    starts: Sequence[Floats] = (),
    seconds: float = np.inf,
) -> Estimates:
    """Return any method's estimates from a sample, with the errors and intervals of its refits."""
    if not (replicates and whole.converged):
        return whole
    refuse_unfit(sample, replicates)
    refit = _Refit.of(spec, whole.method, queries, seconds)
    work = partial(_refits, refit, starts, list(whole.values), sample, seed)
    batches = [range(k, min(k + _BATCH, replicates)) for k in range(0, replicates, _BATCH)]
    done = (runner or Runner()).map("Bootstrap", work, batches, len(batches))
    refits = [each for batch in done for each in batch]
    draws = np.array([each.values for each in refits])
    further = [[x for x in each.assumptions if x not in whole.assumptions] for each in refits]
    if any(further):
        note = (
            f"{sum(map(bool, further)):,} of the resamples were too thin for the same working "
            f"models, and assume that {'; '.join(dict.fromkeys(x for xs in further for x in xs))}."
        )
        whole = replace(whole, notes=(*whole.notes, note))
    bootstrapped = _summarised(whole, draws, sample.survey.df if sample.survey else np.inf)
    if not (whole.has_rivals or whole.is_irregular):
        return bootstrapped
    # Resamples can all stay at one of several maxima, or on an edge, so keep the wider intervals.
    spread = {name: value for name, value in bootstrapped.values.items() if value.se is not None}
    return bootstrapped.revised({n: spread[n].no_narrower_than(whole.values[n]) for n in spread})


def without_one_cluster_intervals(
    whole: Estimates, spec: Spec, queries: Sequence[Query], sample: Sample, seconds: float
) -> Estimates:
    """Take the interval from what cannot be estimated without one cluster, which has no spread."""
    is_sole = in_sole_clusters(spec, sample, _conditions(spec, queries))
    if not is_sole.any() or whole.covariance is None:
        return whole
    names, rest = list(whole.values), np.full(len(whole.values), np.nan)
    if not is_sole.all():
        refit = _Refit.of(spec, whole.method, queries, seconds)
        rest = _refitted(refit, (), names, sample.take(~is_sole), [0]).values
    lost = [name for name, x in zip(names, rest, strict=True) if np.isnan(x)]
    lost = [name for name in lost if np.isfinite(whole.values[name].estimate)]
    if not lost:
        return whole
    note = (
        f"There is no interval for {listing(lost)}, which would rest on a level that lies in one "
        f"cluster ({name_rows(sample.rows[is_sole])})."
    )
    revised = whole.revised({name: Estimate(whole.values[name].estimate) for name in lost})
    return replace(revised, notes=(*whole.notes, note))


def _conditions(spec: Spec, queries: Sequence[Query]) -> Iterator[dict[str, int]]:
    """Yield the levels of the variables that each term is given, or sets."""
    names = {name for name in spec.variables if spec.nodes[name].levels}
    for total in totals_in(expr for query in queries for _, expr in cells(spec, query) or ()):
        held = floats(tuple(item for item in total.held + total.do if item[0] in names))
        yield {name: int(level) for name, level in held.items()}


@lru_cache(maxsize=8)
def _estimator(refit: _Refit, _: Definitions) -> Estimator | Weighted:
    spec = from_document(json.loads(refit.document))
    queries = [read_query(spec, text) for text in refit.queries]
    if methods.is_weighted(spec, refit.method, queries, refit.seconds):
        return methods.weighted(spec, refit.method, queries, refit.seconds)
    return Estimator(spec, refit.method, queries)


def _refits(
    refit: _Refit,
    starts: Sequence[Floats],
    names: list[str],
    sample: Sample,
    seed: int,
    batch: range,
) -> list[_Refitted]:
    draws = []
    for number in batch:
        again = sample.resampled(np.random.default_rng([seed, 1, number]))
        draws.append(_refitted(refit, starts, names, again, [seed, 2, number]))
    return draws


def _refitted(
    refit: _Refit, starts: Sequence[Floats], names: list[str], sample: Sample, seed: list[int]
) -> _Refitted:
    """Return the estimates, or NaN. An input error, such as no complete case, is a failure."""
    estimator = _estimator(refit, definitions())
    with suppress(InputError), np.errstate(all="ignore"):
        if isinstance(estimator, Estimator):
            fitted = estimator.fit(sample, seed, starts=starts, test=False)[0]
        else:
            fitted = estimator(sample)
        if fitted.converged:
            values = [fitted.values.get(name, Estimate(np.nan)).estimate for name in names]
            return _Refitted(np.array(values), fitted.assumptions)
    return _Refitted(np.full(len(names), np.nan))


def least_for_intervals(df: float = math.inf) -> int:
    """Even the least and the greatest of fewer resamples make less than a 95% interval."""
    return math.ceil(round(1 / _tail(df) - 1, 6))


def _tail(df: float) -> float:
    """With few clusters, the percentiles lie as far out as Student's quantile (Hesterberg 2015)."""
    return max(NormalDist().cdf(-critical(df)), 1e-12)


def _summarised(whole: Estimates, draws: Floats, df: float) -> Estimates:
    tail, least = _tail(df), least_for_intervals(df)
    values, failed, short = {}, [], 0
    for (name, estimate), column in zip(whole.values.items(), draws.T, strict=True):
        kept = column[np.isfinite(column)]
        values[name] = Estimate(estimate.estimate)
        allowance = whole.allowances.get(name, 0.0)
        if np.isnan(estimate.estimate) or np.isnan(allowance):
            continue
        if len(kept) < (1 - _MOST_FAILED) * len(column):
            failed.append(name)
        elif np.ptp(kept) > max(1e-9 * np.abs(kept).max(), 0 if estimate.se else _PINNED):
            short = max(short, len(column) - len(kept))
            if allowance:
                centre = np.median(kept)
                column[:] = centre + (column - centre) * np.sqrt(1 + allowance / kept.var(ddof=1))
                kept = column[np.isfinite(column)]
            ends = np.quantile(kept, [tail, 1 - tail], method="weibull")
            values[name] = Estimate(estimate.estimate, float(kept.std(ddof=1)))
            if len(draws) >= least:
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
    if len(draws) < least:
        errors = f"bootstrap, from {len(draws)} resamples; an interval needs {least:,}"
    return replace(whole, values=values, covariance=covariance, errors=errors, notes=tuple(notes))
