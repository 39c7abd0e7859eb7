"""The methods of `Model` for estimates and simulated data."""

from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING, Any

from symident import budget
from symident.api.base import Texts
from symident.api.simulating import Simulating
from symident.errors import InputError
from symident.model.levels import Levels

if TYPE_CHECKING:
    from symident.data.matching import Codes
    from symident.estimate.fits import Fit, Fits
    from symident.estimate.knowns import Grid

CHECK_TIMEOUT = 10.0


class Fitting(Simulating):
    def fit(
        self,
        data: Any,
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
        """Estimate the queries, by default the model's. One that is not identified is withheld.

        `data` is a file, a data frame or a dict of columns. `method` is by default one that the
        model justifies. `grid`, such as {"g": [-2, 0, 2]}, gives a fit for each known value.
        `bootstrap` is a number of resamples. `timeout` limits the check of identification.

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
        runner, spec = Runner(jobs, scheduler), self._asking(query, known, None, levels)
        points = list(knowns.points(spec, () if grid is None else grid))
        gridded = bool(points[0][0])
        settings = Settings(
            method, bool(query), gridded, budget.seconds(timeout), int(seed), int(bootstrap), runner
        )
        spec, sample = read_data(points[0][1], data, method == "oracle", counts, weights, na)
        with budget.allow(budget.seconds(None), progress):
            fits = tuple(
                replace(Procedure(replace(spec, known=told.known), settings)(sample), grid=point)
                for point, told in budget.track("Fitting", points)
            )
        return Fits(fits) if gridded else fits[0]
