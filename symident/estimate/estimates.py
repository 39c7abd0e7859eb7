"""What every estimator returns: named estimates, their uncertainty, and how it went."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import NormalDist
from typing import Any

LEVEL = 0.95
CRITICAL = NormalDist().inv_cdf((1 + LEVEL) / 2)


@dataclass(frozen=True)
class Estimate:
    """One number, its standard error and its 95% interval; None where there is none."""

    estimate: float
    se: float | None = None
    lower: float | None = None
    upper: float | None = None

    @classmethod
    def wald(cls, estimate: float, variance: float | None) -> Estimate:
        """Return the estimate with the normal interval, if the variance is usable."""
        estimate = float(estimate)
        if variance is None or not math.isfinite(variance) or variance < 0:
            return cls(estimate)
        se = math.sqrt(variance)
        return cls(estimate, se, estimate - CRITICAL * se, estimate + CRITICAL * se)

    def within(self, low: float, high: float) -> Estimate:
        """Return the estimate with its interval cut to the quantity's range."""
        if self.lower is None or self.upper is None or not low <= self.estimate <= high:
            return self
        return replace(self, lower=max(self.lower, low), upper=min(self.upper, high))

    def no_narrower_than(self, other: Estimate) -> Estimate:
        """Return the estimate with an interval that holds another's, or none if that has none."""
        if other.lower is None or other.upper is None:
            return Estimate(self.estimate)
        if self.se is None or other.se is None or self.lower is None or self.upper is None:
            return Estimate(self.estimate, None, other.lower, other.upper)
        lower, upper = min(self.lower, other.lower), max(self.upper, other.upper)
        return Estimate(self.estimate, max(self.se, other.se), lower, upper)

    def as_ratio(self) -> Estimate:
        """Return the estimate with the interval that is normal for its logarithm."""
        if self.se is None or not self.estimate > 0:
            return self
        factor = math.exp(min(CRITICAL * self.se / self.estimate, 700))
        return replace(self, lower=self.estimate / factor, upper=self.estimate * factor)


@dataclass(frozen=True)
class GoodnessOfFit:
    """A test of the model against the saturated one."""

    statistic: float
    df: int
    p_value: float | None
    test: str = "likelihood ratio"


@dataclass(frozen=True)
class Solution:
    """Another point that fits as well, or a lower local maximum."""

    values: Mapping[str, float]  # under the same names as the estimates
    log_likelihood: float | None = None


@dataclass(frozen=True)
class Estimates:
    """The output of one estimator on one sample.

    `values` holds parameters by name and queries as typed, in the order to print.
    `covariance` is a square array in that order, or None. `notes` are sentences for
    the reader: non-convergence, a boundary, weak identification. They hold no
    estimates, because an estimate may be withheld. `errors` says where the standard
    errors come from, such as "observed information" or "sandwich".
    """

    method: str
    values: Mapping[str, Estimate]
    covariance: Any = field(default=None, compare=False, repr=False)
    errors: str = ""
    log_likelihood: float | None = None
    converged: bool = True
    iterations: int | None = None
    notes: tuple[str, ...] = ()
    solutions: tuple[Solution, ...] = ()
    has_rivals: bool = False
    """Whether the intervals span other maxima, which a test would not reject."""
    goodness_of_fit: GoodnessOfFit | None = None
    monte_carlo_errors: Mapping[str, float] = field(default_factory=dict)
    """For a method that averages random draws, each estimate's standard deviation over seeds."""
    allowances: Mapping[str, float] = field(default_factory=dict)
    """The part of each variance that no resample would show, or NaN if it cannot be estimated."""

    @classmethod
    def wald(
        cls, method: str, names: Sequence[str], point: Any, covariance: Any, **rest: Any
    ) -> Estimates:
        """Return estimates with normal intervals from a point and its covariance."""
        values = {
            name: Estimate.wald(point[i], None if covariance is None else covariance[i][i])
            for i, name in enumerate(names)
        }
        return cls(method, values, covariance, **rest)
