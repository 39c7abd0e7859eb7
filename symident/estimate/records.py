"""The findings of `fit`, as plain data."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from symident.estimate.estimates import Estimate, GoodnessOfFit, OtherSolution
from symident.estimate.tipping import Tipping
from symident.model.queries import Keyword
from symident.numerics.arrays import Floats
from symident.verdicts import Verdict

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False)
class FitRecord:
    """The fields of a `Fit`, which explains each."""

    method: str | None
    estimates: Mapping[str, Estimate]
    withheld: Mapping[str, str]
    verdicts: Mapping[str, Verdict]
    patterns: Mapping[tuple[str, ...], float]
    comparison: str | None = None
    grid: Mapping[str, float] = field(default_factory=dict)
    errors: str = ""
    log_likelihood: float | None = None
    converged: bool = True
    goodness_of_fit: GoodnessOfFit | None = None
    solutions: tuple[OtherSolution, ...] = ()
    notes: tuple[str, ...] = ()
    covariance: Floats | None = field(default=None, compare=False, repr=False)
    monte_carlo_errors: Mapping[str, float] = field(default_factory=dict)
    assumptions: tuple[str, ...] = ()
    timed_out: tuple[str, ...] = ()
    keywords: Mapping[str, Keyword] = field(default_factory=dict)
    tipping: tuple[Tipping, ...] = ()
    imputer: "Callable[[bool], pd.DataFrame] | None" = field(default=None, compare=False)
    conditional_log_likelihood: float | None = None
    covariates: tuple[str, ...] = ()

    @property
    def units(self) -> float:
        return sum(self.patterns.values())
