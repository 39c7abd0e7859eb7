"""What every estimator returns: named estimates, their uncertainty, and how it went."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from statistics import NormalDist
from typing import TYPE_CHECKING

from symident.model.expressions import Apply, Expr, is_probability

if TYPE_CHECKING:
    from symident.numerics.arrays import Floats

LEVEL = 0.95
CRITICAL = NormalDist().inv_cdf((1 + LEVEL) / 2)


def critical(df: float) -> float:
    """Return the number of standard errors in half an interval, by Student's t."""
    if math.isinf(df):
        return CRITICAL
    from scipy.special import stdtrit

    return float(stdtrit(df, (1 + LEVEL) / 2))


@dataclass(frozen=True)
class Estimate:
    """One number, its standard error and its 95% interval; None where there is none.

    Attributes
    ----------
    estimate : float
    se : float or None
        The standard error.
    lower, upper : float or None
        The ends of the interval.
    """

    estimate: float
    se: float | None = None
    lower: float | None = None
    upper: float | None = None

    @classmethod
    def wald(cls, estimate: float, variance: float | None, df: float = math.inf) -> Estimate:
        """Return the estimate with the normal or t interval, if the variance is usable."""
        estimate = float(estimate)
        if variance is None or not math.isfinite(variance) or variance < 0:
            return cls(estimate)
        se = math.sqrt(variance)
        half = critical(df) * se
        return cls(estimate, se, estimate - half, estimate + half)

    def no_narrower_than(self, other: Estimate) -> Estimate:
        """Return the estimate with an interval that holds another's, or none if that has none."""
        if other.lower is None or other.upper is None:
            return Estimate(self.estimate)
        if self.se is None or other.se is None or self.lower is None or self.upper is None:
            return Estimate(self.estimate, None, other.lower, other.upper)
        lower, upper = min(self.lower, other.lower), max(self.upper, other.upper)
        return Estimate(self.estimate, max(self.se, other.se), lower, upper)


def in_range(estimate: Estimate, expr: Expr | None, limits: tuple[float, float] | None) -> Estimate:
    """Cut a symmetric interval to a quantity's range. An odds ratio's is made so in its log."""
    value, lower, upper = estimate.estimate, estimate.lower, estimate.upper
    if lower is None or upper is None:
        return estimate
    if isinstance(expr, Apply) and expr.op == "either" and value > 0:
        factor = math.exp(min((upper - value) / value, 700))
        return replace(estimate, lower=value / factor, upper=value * factor)
    if expr is not None and is_probability(expr):
        limits = 0.0, 1.0
    if limits is None or not limits[0] <= value <= limits[1]:
        return estimate
    return replace(estimate, lower=max(lower, limits[0]), upper=min(upper, limits[1]))


@dataclass(frozen=True)
class GoodnessOfFit:
    """A test of the model against the saturated one, or against the frequencies of some events.

    Attributes
    ----------
    statistic : float
    df : int
        The degrees of freedom.
    p_value : float or None
        None where there are no degrees of freedom.
    test : str
        "likelihood ratio", "simulated moments", "Wald" or "Hansen's J".
    """

    statistic: float
    df: int
    p_value: float | None
    test: str = "likelihood ratio"

    @classmethod
    def wald(cls, statistic: float, df: int, design_df: float) -> GoodnessOfFit:
        """Return a Wald test, by Hotelling's law if a survey's design gave its covariance."""
        from scipy.special import chdtrc, fdtrc

        if math.isinf(design_df):
            return cls(statistic, df, float(chdtrc(df, statistic)), "Wald")
        spare = design_df - df + 1
        if spare <= 0 or not df:
            return cls(statistic, df, None, "Wald")
        return cls(
            statistic, df, float(fdtrc(df, spare, statistic * spare / df / design_df)), "Wald"
        )


@dataclass(frozen=True)
class OtherSolution:
    """Another point that fits as well, or a lower local maximum.

    Attributes
    ----------
    values : mapping of str to float
        Under the same names as the estimates.
    log_likelihood : float or None
        None for a method that has no likelihood.
    conditional_log_likelihood : float or None
        The same without the tables of the fit's `covariates`, if it has any.
    """

    values: Mapping[str, float]
    log_likelihood: float | None = None
    conditional_log_likelihood: float | None = None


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
    covariance: Floats | None = field(default=None, compare=False, repr=False)
    errors: str = ""
    log_likelihood: float | None = None
    converged: bool = True
    notes: tuple[str, ...] = ()
    solutions: tuple[OtherSolution, ...] = ()
    has_rivals: bool = False
    """Whether the intervals span other maxima, which a test would not reject."""
    is_irregular: bool = False
    """Whether resamples would spread too little, as on the edge of an inequality."""
    goodness_of_fit: GoodnessOfFit | None = None
    monte_carlo_errors: Mapping[str, float] = field(default_factory=dict)
    """For a method that averages random draws, each estimate's standard deviation over seeds."""
    allowances: Mapping[str, float] = field(default_factory=dict)
    """The part of each variance that no resample would show, or NaN if it cannot be estimated."""
    assumptions: tuple[str, ...] = ()
    """The working models that the fit came to need, each as a clause."""
    conditional_log_likelihood: float | None = None
    covariates: tuple[str, ...] = ()
    """Those whose tables are in the log likelihood, and not in the conditional one."""

    def revised(self, values: Mapping[str, Estimate]) -> Estimates:
        """Return these with some values replaced, and the covariance scaled to their errors."""
        assert self.covariance is not None
        values = {**self.values, **values}
        errors = [math.nan if e.se is None else e.se for e in values.values()]
        ratios = errors / self.covariance.diagonal() ** 0.5
        return replace(self, values=values, covariance=self.covariance * ratios * ratios[:, None])
