"""The bootstrap for the estimators that are not likelihoods."""

import json
from collections.abc import Sequence
from functools import lru_cache, partial

from symident.data.sample import Sample
from symident.estimate import methods
from symident.estimate.bootstrap import refuse_unfit, resampled
from symident.estimate.estimates import Estimates
from symident.model.document import from_document
from symident.model.families import Definitions, definitions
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
    refuse_unfit(sample, replicates)
    refit = partial(_refit, (json.dumps(spec.to_document()), whole.method, tuple(queries)))
    return resampled(whole, refit, sample, seed, replicates, runner)


@lru_cache(maxsize=8)
def _estimator(
    document: str, method: str, queries: tuple[str, ...], _: Definitions
) -> methods.Weighted:
    return methods.weighted(from_document(json.loads(document)), method, queries)


def _refit(asking: tuple[str, str, tuple[str, ...]], sample: Sample, _: list[int]) -> Estimates:
    return _estimator(*asking, definitions())(sample)
