"""What `fit` returns. A quantity that is not identified has no number anywhere in it."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, overload

import numpy as np

from symident import serialize
from symident.document.blocks import Document
from symident.document.described import Described
from symident.errors import InputError, NoEstimateError, did_you_mean
from symident.estimate import description
from symident.estimate.estimates import Estimate
from symident.estimate.records import FitRecord
from symident.estimate.tipping import Tipping
from symident.model.names import listing, unspaced
from symident.serialize import Json

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_COLUMNS = ["estimate", "se", "lower", "upper"]


class Summary(str):
    """Text that shows as it prints."""

    __slots__ = ()

    def __repr__(self) -> str:
        return str(self)


class _Tabulated(Described):
    """What one fit and a grid of them share."""

    @property
    @abstractmethod
    def _fits(self) -> Sequence[FitRecord]: ...

    def document(self, width: int = 80, everything: bool = False) -> Document:
        return description.describe(self._fits)

    def summary(self, width: int = 80) -> Summary:
        """Return the text that the command prints, wrapped at `width` characters.

        Parameters
        ----------
        width : int
        """
        return Summary(self.to_text(width))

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

    def imputed(self, verbatim: bool = False) -> "pd.DataFrame":
        """Return the data as given, and then each completed copy, for a fit with `imputations`.

        The column `.imp` numbers the copies, with 0 for the data as given, and `.id` numbers the
        rows of each. With a grid, its columns come first, and each point has all of those.

        Parameters
        ----------
        verbatim : bool
            Whether a text file's numbers stay text, as they are written there.

        Raises
        ------
        UnjustifiedError
            If the model has no law to draw from, or the data do not determine it.
        """
        import pandas as pd

        frames = []
        for fit in self._fits:
            if fit.imputer is None:
                raise InputError("Say how many copies to draw, as in fit(..., imputations=20).")
            try:
                frame = fit.imputer(verbatim)
            except InputError as error:
                if fit.grid:
                    raise type(error)(f"At {description.point(fit.grid)}: {error}") from None
                raise
            for place, (name, value) in enumerate(fit.grid.items()):
                frame.insert(place, f"grid {name}" if name in frame else name, value, True)
            frames.append(frame)
        return pd.concat(frames, ignore_index=True)

    def __repr__(self) -> str:
        return self.to_text()


class Fit(FitRecord, _Tabulated):
    """Estimates from one method, with what the checker said of them.

    `fit["E[Y]"]` is one `Estimate`, and raises `NoEstimateError` if that was withheld.

    Attributes
    ----------
    method : str or None
        None if everything asked for was withheld, so that nothing was fitted.
    estimates : mapping of str to Estimate
        Each has an `estimate`, an `se`, and the 95% interval from `lower` to `upper`.
    params, bse : pandas.Series
        The estimates and their standard errors, as in statsmodels.
    withheld : mapping of str to str
        The quantities that have no estimate, each with the reason.
    verdicts : mapping of str to Verdict
        What the checker said of each quantity.
    timed_out : tuple of str
        The quantities whose verdict is `local` or `undecided` only as far as time allowed.
    keywords : mapping of str to str
        The queries that name a whole law, each with its keyword, such as "target".
    units : float
        The size of the sample.
    patterns : mapping of tuple to float
        The number of units in each pattern, under the variables that it lacks.
    comparison : str or None
        Why the method is only a comparison, if the model does not justify it.
    assumptions : tuple of str
        What the estimates need that the model does not state, each as a clause.
    grid : mapping of str to float
        The values that were held fixed, if this is one point of a grid.
    errors : str
        Where the standard errors come from, such as "sandwich".
    covariance : numpy.ndarray or None
        In the order of `estimates`.
    monte_carlo_errors : mapping of str to float
        With multiple imputation, each estimate's standard deviation over seeds.
    log_likelihood : float or None
    conditional_log_likelihood : float or None
        The same without the tables of the `covariates`, as software for regressions reports it.
    covariates : tuple of str
        The always seen causes of a family that have levels, and so tables in the likelihood.
    converged : bool
    goodness_of_fit : GoodnessOfFit or None
        A test against the saturated model.
    solutions : tuple of OtherSolution
        Other points that fit as well, and lower local maxima.
    notes : tuple of str
    tipping : tuple of Tipping
        In a grid, where each interval reaches the null, along the line through this point.
    imputer : callable or None
        What `imputed` runs. It holds the data.
    """

    @property
    def _fits(self) -> Sequence[FitRecord]:
        return [self]

    def __getitem__(self, name: str) -> Estimate:
        """Return the estimate of a parameter or a query. Spaces in the name do not matter."""
        for term in (term for term in (*self, *self.withheld) if unspaced(term) == unspaced(name)):
            if term in self:
                return self.estimates[term]
            raise NoEstimateError(f"There is no estimate of {term}. {self.withheld[term]}")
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
        """Return the covariance of the estimates, with their names on both axes."""
        import pandas as pd

        names = list(self.estimates)
        return pd.DataFrame(self.covariance, index=names, columns=names, dtype=float)

    def to_dict(self) -> dict[str, Json]:
        """Return the fit's JSON as a dictionary. A number that is not finite is None."""
        private = ("covariance", "keywords", "imputer")
        stored = {k: v for k, v in vars(self).items() if k not in private}
        patterns = [{"missing": names, "units": count} for names, count in self.patterns.items()]
        return dict(serialize.to_finite(stored | {"units": self.units, "patterns": patterns}))

    def to_json(self) -> str:
        """Return one line of JSON, with the keys that docs/fit.md lists."""
        return serialize.to_json(self.to_dict())

    def _table(self) -> "pd.DataFrame":
        return self.tidy().set_index("term")


@dataclass(frozen=True, repr=False)
class Fits(_Tabulated, Sequence[Fit]):
    """A `Fit` for each point of a grid. It is a sequence of them.

    Attributes
    ----------
    fits : tuple of Fit
    tipping : tuple of Tipping
        Where each interval reaches the null: along the first name, at each value of any others.
    """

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

    @property
    def tipping(self) -> tuple[Tipping, ...]:
        return description.searches(self.fits)

    def plot(self) -> "Figure":
        """Return a matplotlib figure of each estimate, its interval and its tipping points.

        With two names in the grid, it is a map of where the interval excludes the null.
        """
        from symident.estimate.plot import figure

        return figure(self.fits, self.tipping)

    def to_json(self) -> str:
        """Return one line of JSON for each point."""
        return "\n".join(fit.to_json() for fit in self.fits)


def combined(whole: Fit, parts: Sequence[Fit]) -> Fit:
    """Return a fit with the estimates of several methods, between which no covariance is known."""
    parts = [replace(part, method=part.method if part.estimates else None) for part in parts]
    fitted = [part for part in parts if part.method]
    estimates = {name: e for part in fitted for name, e in part.estimates.items()}
    covariance = np.full((len(estimates),) * 2, np.nan)
    for part in fitted:
        places = [list(estimates).index(name) for name in part]
        covariance[np.ix_(places, places)] = part.covariance
    methods = dict.fromkeys(str(part.method) for part in fitted)
    notes = [f"The method {part.method} gives {listing(part.estimates)}." for part in fitted]
    fits = [whole, *parts]
    return replace(
        whole,
        method="+".join(methods) or None,
        estimates=estimates,
        withheld={name: reason for fit in fits for name, reason in fit.withheld.items()},
        verdicts={name: verdict for fit in fits for name, verdict in fit.verdicts.items()},
        errors="; ".join(dict.fromkeys(part.errors for part in fitted)),
        converged=all(part.converged for part in parts),
        goodness_of_fit=next((p.goodness_of_fit for p in parts if p.goodness_of_fit), None),
        solutions=tuple(solution for part in parts for solution in part.solutions),
        notes=tuple(
            dict.fromkeys(
                [*(notes if len(methods) > 1 else []), *(n for f in fits for n in f.notes)]
            )
        ),
        covariance=covariance,
        assumptions=tuple(dict.fromkeys(clause for part in parts for clause in part.assumptions)),
        timed_out=tuple(dict.fromkeys(name for fit in fits for name in fit.timed_out)),
    )
