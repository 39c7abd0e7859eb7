"""Maximum likelihood for any categorical or parametric model."""

from collections.abc import Sequence

from symident.data.sample import Sample
from symident.estimate.estimates import Estimates
from symident.estimate.numeric import obstacle
from symident.model.spec import Spec

__all__ = ["METHODS", "fit", "labels", "obstacle"]

METHODS = ("mle", "em", "ignorable", "complete-case", "mi")
"""The last three are comparisons: they leave the mechanism out, and need `obstacle(spec, True)`
to be None. The first two need `obstacle(spec)` to be None."""


def fit(
    spec: Spec,
    sample: Sample,
    method: str = "mle",
    *,
    queries: Sequence[str] | None = None,
    parameters: bool = True,
    thorough: bool = False,
    seed: int = 0,
) -> Estimates:
    """Return the estimates of the `parameters`, and then of the queries, by default the model's.

    `spec.known` restricts the model, and each entry needs a value. A quantity that these data
    leave undetermined, or infinite, has the estimate NaN, and a note says so. `thorough` tries
    many more starts, for a model whose verdict is `local`; other maxima are in `solutions`.

    For bootstrap intervals, see `estimate.bootstrap.fit`, which takes these arguments and also
    `replicates` and `runner`.
    """
    raise NotImplementedError


def labels(spec: Spec, query: str, method: str = "mle") -> list[str]:
    """Return the names under which `fit` reports a query: itself, its cells, or parameters."""
    raise NotImplementedError
