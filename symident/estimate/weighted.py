"""What the estimators share that leave part of the mechanism unrestricted."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping

import numpy as np

from symident.data.sample import Sample
from symident.estimate.estimates import Estimate, Estimates, in_range
from symident.model.expressions import Expr, Names, is_probability
from symident.model.question import Question
from symident.model.spec import Spec
from symident.numerics.arrays import Floats
from symident.numerics.jets import Differentiated


class Weighted(ABC):
    """An estimator, ready for any sample. Making one may raise `UnjustifiedError`."""

    method: str
    evidence: str
    """What it estimates, in words."""
    outside: Collection[str] = ()
    """The parameters that do not occur in that."""

    def __init__(self, spec: Spec) -> None:
        self.spec, self.notes = spec, list[str]()
        self.assumptions: list[str] = []
        """The forms that it takes for what the model leaves open, each as a clause."""
        self.numbers: dict[str, Expr] = {}
        """What the queries ask for, by label."""
        self.regressions: list[tuple[str, Names]] = []
        """The outcome and the causes of each working regression whose coefficients it lists."""
        self.ranges: Mapping[str, tuple[float, float]] = {}

    @abstractmethod
    def __call__(self, sample: Sample, thorough: bool = False) -> Estimates: ...

    def unproved(self, label: str) -> Question | None:
        """Return the question by which to check a quantity, unless the justification covers it."""
        return None

    def _delta(
        self,
        numbers: Mapping[str, Differentiated],
        covariance: Floats,
        errors: str,
        notes: Iterable[str] = (),
        allowance: Floats | float = 0.0,
        *,
        df: float,
    ) -> Estimates:
        """Return estimates from each one's value and gradient. NaN stays with its estimate.

        `allowance` is a part of the covariance that the sample's spread does not show, and `df`
        is that of the rows.
        """
        point = np.array([value for value, _ in numbers.values()], float)
        gradients = np.reshape([d for _, d in numbers.values()], (len(point), len(covariance)))
        gradients[~np.isfinite(point)] = np.nan
        total = gradients @ (covariance + allowance) @ gradients.T
        added = (gradients @ np.broadcast_to(allowance, covariance.shape) * gradients).sum(axis=1)
        values = {}
        for name, value, variance in zip(numbers, point, np.diag(total), strict=True):
            estimate = Estimate.wald(value, variance, df)
            expr = self.numbers.get(name)
            values[name] = in_range(estimate, expr, self.ranges.get(name))
            # No spread in the sample, as when an event never occurs, is no sign of certainty.
            size = max(abs(estimate.estimate), 1 if expr and is_probability(expr) else 0)
            if estimate.se is not None and estimate.se <= 1e-12 * size:
                values[name] = Estimate(estimate.estimate)
        allowances = dict(zip(numbers, added.tolist(), strict=True))
        notes = tuple(dict.fromkeys([*self.notes, *notes]))
        return Estimates(self.method, values, total, errors, notes=notes, allowances=allowances)
