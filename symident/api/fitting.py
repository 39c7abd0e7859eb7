"""The methods of `Model` for estimates and simulated data."""

from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING

from symident import budget
from symident.api.base import Texts
from symident.api.simulating import Simulating
from symident.errors import InputError
from symident.model.levels import Levels

if TYPE_CHECKING:
    from symident.data.files import Source
    from symident.data.matching import Codes
    from symident.estimate.fits import Fit, Fits
    from symident.estimate.knowns import Grid

CHECK_TIMEOUT = 10.0


class Fitting(Simulating):
    def fit(
        self,
        data: "Source",
        query: Texts = None,
        *,
        method: str | None = None,
        known: Texts = None,
        grid: "Grid | None" = None,
        levels: Levels | None = None,
        counts: str | None = None,
        weights: str | None = None,
        na: "Codes" = (),
        bootstrap: int = 0,
        seed: int = 0,
        jobs: int = 1,
        scheduler: str | None = None,
        timeout: float | None = CHECK_TIMEOUT,
        progress: budget.Progress | None = None,
    ) -> "Fit | Fits":
        """Estimate some queries from data. One that is not identified is withheld.

        Parameters
        ----------
        data : path, DataFrame or dict of columns
            A column for each variable, with its missing values left empty.
        query : str or sequence of str, optional
            What to estimate. By default, the model's own queries.
        method : str, optional
            A likelihood ("mle", "em"), a weighted estimator ("pairwise", "gee", "optimal-gee",
            "eif") or a comparison ("ignorable", "complete-case", "multiple-imputation",
            "oracle"). By default, one that the model justifies.
        known : str or sequence of str, optional
            Equations to add to the model's, such as "OR(Y, R_Y) = 2".
        grid : dict or str, optional
            Known values to try in turn, such as ``{"g": [-2, 0, 2]}``.
        levels : int or dict, optional
            The levels of variables that the model leaves undeclared.
        counts : str, optional
            The column that says how many units each row stands for.
        weights : str, optional
            The column of sampling weights.
        na : str, number or sequence, optional
            Codes that mean "missing". "Y=99" is a code for one column.
        bootstrap : int
            The number of resamples for percentile intervals. With 0, there is no bootstrap.
        seed : int
            The seed of random starts, imputations and resamples.
        jobs : int
            The number of processes for the bootstrap.
        scheduler : str, optional
            The address of a Dask scheduler, to run the bootstrap on.
        timeout : float or None
            The seconds allowed for a check of identification. The fit itself has no limit.
        progress : callable, optional
            Called with a stage's name, its steps done and its steps in all.

        Returns
        -------
        Fit or Fits
            With a grid, a `Fit` for each of its points.

        Raises
        ------
        InputError
            If the data do not match the model, or the model does not justify the method.

        Examples
        --------
        >>> from symident import Model
        >>> data = {"Y": ["yes", "no", None], "n": [30, 50, 20]}
        >>> fit = Model("Y; R_Y", {"Y": ["no", "yes"]}).fit(data, "P(Y=yes)", counts="n")
        >>> round(fit["P(Y=yes)"].estimate, 6)
        0.375
        """
        from symident.estimate import knowns, methods
        from symident.estimate.fits import Fits
        from symident.estimate.procedure import Procedure, Settings
        from symident.estimate.reading import read_data
        from symident.sweep import Runner

        for number, what in ((bootstrap, "number of resamples"), (seed, "seed")):
            if not isinstance(number, Integral) or isinstance(number, bool) or number < 0:
                raise InputError(f"The {what} must be a whole number, 0 or more.")
        method = None if method is None else methods.named(method)
        runner, spec = Runner(jobs, scheduler), self._amended(known, levels)
        queries = self._asked(query)
        points = list(knowns.points(spec, () if grid is None else grid))
        gridded = bool(points[0][0])
        settings = Settings(
            method, bool(query), gridded, budget.seconds(timeout), int(seed), int(bootstrap), runner
        )
        spec, sample = read_data(
            points[0][1], queries, data, method == "oracle", counts, weights, na
        )
        with budget.allow(budget.seconds(None), progress):
            fits = tuple(
                replace(
                    Procedure(replace(spec, known=told.known), queries, settings)(sample),
                    grid=point,
                )
                for point, told in budget.track("Fitting", points)
            )
        return Fits(fits) if gridded else fits[0]
