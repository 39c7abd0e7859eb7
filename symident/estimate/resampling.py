"""The bootstrap for the estimators that are not likelihoods."""

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from symident.data.sample import Sample
from symident.errors import InputError
from symident.estimate import methods
from symident.estimate.bootstrap import _BATCH, MAX_REPLICATES, MIN_REPLICATES, _summarised
from symident.estimate.derivatives import Array
from symident.estimate.estimates import Estimates
from symident.model.document import from_document
from symident.model.spec import Spec
from symident.sweep import Runner


def bootstrap(
    spec: Spec,
    queries: Sequence[str],
    sample: Sample,
    whole: Estimates,
    seed: int,
    replicates: int,
    runner: Runner,
) -> Estimates:
    """Return the estimates with the standard errors and intervals of the bootstrap."""
    if not MIN_REPLICATES <= replicates <= MAX_REPLICATES or (sample.counts % 1).any():
        raise InputError(
            f"A bootstrap needs whole counts, and {MIN_REPLICATES} to {MAX_REPLICATES:,} resamples."
        )
    asking = json.dumps(spec.to_document()), whole.method, tuple(queries)
    work = partial(_refits, asking, list(whole.values), sample, seed)
    batches = [range(k, min(k + _BATCH, replicates)) for k in range(0, replicates, _BATCH)]
    return _summarised(whole, np.vstack([*runner.map("Bootstrap", work, batches, len(batches))]))


def _refits(
    asking: tuple[str, str, tuple[str, ...]],
    names: list[str],
    sample: Sample,
    seed: int,
    batch: range,
) -> Array:
    estimator = methods.weighted(from_document(json.loads(asking[0])), *asking[1:])
    found, size = np.full((len(batch), len(names)), np.nan), int(sample.counts.sum())
    for row, number in zip(found, batch, strict=True):
        counts = np.random.default_rng([seed, 1, number]).multinomial(size, sample.counts / size)
        try:
            with np.errstate(all="ignore"):
                own = estimator(replace(sample, counts=counts.astype(float)).take(counts > 0))
        except InputError:  # Such as separation in a resample. It counts as failed.
            continue
        if own.converged:
            row[:] = [own.values[name].estimate if name in own.values else np.nan for name in names]
    return found
