"""What `fit` returns. A quantity that is not identified has no number anywhere in it."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any, overload

from symident.errors import NoEstimateError, did_you_mean
from symident.estimate.estimates import Estimate, GoodnessOfFit, Solution
from symident.results import Verdict

if TYPE_CHECKING:
    import pandas as pd

_COLUMNS = ["estimate", "se", "lower", "upper"]


class Summary(str):
    """Text that shows as it prints."""

    __slots__ = ()

    def __repr__(self) -> str:
        return str(self)


class _Shown:
    @property
    def _fits(self) -> Sequence["Fit"]:
        raise NotImplementedError

    def summary(self, width: int = 80) -> Summary:
        """Return the text that the command prints."""
        from symident.report.fit import describe

        return Summary(describe(self._fits, width))

    def tidy(self) -> "pd.DataFrame":
        """Return a data frame with a row for each estimate, after any columns of the grid."""
        import pandas as pd

        grid = [
            f"grid {name}" if name in ("term", *_COLUMNS) else name for name in self._fits[0].grid
        ]
        rows = [
            [*fit.grid.values(), name, *(math.nan if x is None else x for x in vars(e).values())]
            for fit in self._fits
            for name, e in fit.estimates.items()
        ]
        return pd.DataFrame(rows, columns=[*grid, "term", *_COLUMNS])

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        from symident.report.fit import html

        return html(self._fits)


@dataclass(frozen=True, repr=False)
class Fit(_Shown):
    """Estimates from one method, with what the checker said of them."""

    method: str | None
    """None if everything asked for was withheld, so that nothing was fitted."""
    estimates: Mapping[str, Estimate]
    withheld: Mapping[str, str]
    """The quantities that have no estimate, each with the reason."""
    verdicts: Mapping[str, Verdict]
    patterns: Mapping[tuple[str, ...], float]
    """The number of units in each pattern, under the variables that it lacks."""
    comparison: str | None = None
    """Why the method is only a comparison, if the model does not justify it."""
    grid: Mapping[str, float] = field(default_factory=dict)
    errors: str = ""
    log_likelihood: float | None = None
    converged: bool = True
    goodness_of_fit: GoodnessOfFit | None = None
    solutions: tuple[Solution, ...] = ()
    notes: tuple[str, ...] = ()
    covariance: Any = field(default=None, compare=False, repr=False)
    monte_carlo_errors: Mapping[str, float] = field(default_factory=dict)
    """With multiple imputation, each estimate's standard deviation over seeds."""
    assumptions: tuple[str, ...] = ()
    """What the estimates need that the model does not state, each as a clause."""
    timed_out: tuple[str, ...] = ()
    """The quantities whose verdict is `local` or `undecided` only as far as time allowed."""

    @property
    def _fits(self) -> Sequence["Fit"]:
        return [self]

    @property
    def units(self) -> float:
        return sum(self.patterns.values())

    def __getitem__(self, name: str) -> Estimate:
        """Return the estimate of a parameter or a query. Spaces in the name do not matter."""
        same = ["".join(name.split())]
        for own, estimate in self.estimates.items():
            if "".join(own.split()) in same:
                return estimate
        for own, reason in self.withheld.items():
            if "".join(own.split()) in same:
                raise NoEstimateError(f"There is no estimate of {own}. {reason}")
        raise NoEstimateError(
            f"There is no estimate of {name}.{did_you_mean(name, self.estimates)}"
        )

    def __contains__(self, name: object) -> bool:
        return name in self.estimates

    def __iter__(self) -> Iterator[str]:
        return iter(self.estimates)

    @property
    def params(self) -> "pd.Series[float]":
        return self._table()["estimate"]

    @property
    def bse(self) -> "pd.Series[float]":
        return self._table()["se"]

    def conf_int(self) -> "pd.DataFrame":
        """Return the 95% intervals."""
        return self._table()[["lower", "upper"]]

    def cov_params(self) -> "pd.DataFrame":
        import pandas as pd

        names = list(self.estimates)
        return pd.DataFrame(self.covariance, index=names, columns=names, dtype=float)

    def to_dict(self) -> dict[str, Any]:
        document = {key: value for key, value in asdict(self).items() if key != "covariance"}
        patterns = [{"missing": names, "units": count} for names, count in self.patterns.items()]
        found: dict[str, Any] = _strict({**document, "units": self.units, "patterns": patterns})
        return found

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), allow_nan=False)

    def _table(self) -> "pd.DataFrame":
        return self.tidy().set_index("term")


@dataclass(frozen=True, repr=False)
class Fits(_Shown, Sequence[Fit]):
    """A fit for each point of a grid."""

    fits: tuple[Fit, ...]

    @property
    def _fits(self) -> Sequence[Fit]:
        return self.fits

    @overload
    def __getitem__(self, index: int) -> Fit: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Fit]: ...
    def __getitem__(self, index: int | slice) -> Fit | Sequence[Fit]:
        return self.fits[index]

    def __len__(self) -> int:
        return len(self.fits)

    def to_json(self) -> str:
        """Return one line of JSON for each point."""
        return "\n".join(fit.to_json() for fit in self.fits)


def _strict(value: Any) -> Any:
    """Return plain JSON values, with null for a number that is not finite."""
    if isinstance(value, Mapping):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    return value.item() if hasattr(value, "item") else value
