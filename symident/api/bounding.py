"""The methods of `Model` for the range of a query."""

from dataclasses import replace
from typing import TYPE_CHECKING

from symident import budget
from symident.api.base import DEFAULT_TIMEOUT, Base, Texts, one
from symident.model.levels import Levels
from symident.model.question import Question

if TYPE_CHECKING:
    from symident.bounds.results import Bounds
    from symident.data.files import Source
    from symident.data.matching import Codes

_LEVELS_READ = (
    "A missing value is taken to be one of those levels. If it may be another, list them all "
    "under [variables] in a model file: the range may then be wider."
)


class Bounding(Base):
    def bounds(
        self,
        data: "Source",
        query: Texts = None,
        *,
        counts: str | None = None,
        weights: str | None = None,
        na: "Codes" = (),
        known: Texts = None,
        levels: Levels | None = None,
        against: str | bool | None = None,
        tolerance: float = 1e-4,
        solver: str = "auto",
        timeout: float | None = DEFAULT_TIMEOUT,
        progress: budget.Progress | None = None,
    ) -> "Bounds":
        """Return the range of a query over all laws of a finite model that fit a table.

        Parameters
        ----------
        data : path, pandas.DataFrame or dict of columns
            A row for each unit, or with `counts` for each cell.
        query : str or list of str, optional
            Numbers, or tables for a range on each cell. By default, the model's queries.
        counts : str, optional
            The column of frequencies or probabilities.
        weights : str, optional
            The column of sampling weights.
        na : value, list or dict, optional
            Codes that mean missing, in every column or by column.
        known : str or list of str, optional
            Equations that restrict the model, such as ``"OR(Y, R_Y) = 2"``.
        levels : int or dict, optional
            Levels for undeclared variables. Those left open are read from the data.
        against : str or bool, optional
            A quantity, to get the range at each of 21 values of it. True picks a log odds ratio
            of response.
        tolerance : float, default 1e-4
            The work stops when the outer and the attained range are this close.
        solver : {"auto", "own", "scip"}, default "auto"
            "own" proves every bound. "auto" turns to SCIP, if it is installed, when that is slow.
        timeout : float or None, default 60
            Seconds after which the ranges so far are returned.
        progress : callable, optional
            Told of each stage as the work goes on.

        Returns
        -------
        Bounds
            For each number, an outer range that no fitting law leaves, and a range that fitting
            laws attain. Neither allows for sampling error.

        Raises
        ------
        InputError
            If a node that bears on the query is not finite, or the data do not match the model.

        Examples
        --------
        >>> from symident import Model
        >>> data = {"Y": ["yes", "no", None], "n": [30, 50, 20]}
        >>> Model("Y -> R_Y", {"Y": ["no", "yes"]}).bounds(data, "P(Y=yes)", counts="n").attained
        (0.3, 0.5)
        """
        from symident.bounds.analysis import BoundsAnalysis
        from symident.data.frequencies import refuse_unnamed_counts
        from symident.data.levels import with_data_levels
        from symident.data.matching import cell_masses, open_table, read_sample

        limit, spec = budget.seconds(timeout), self._amended(known, levels)
        queries = self._asked(query)
        table = open_table(spec, data, counts=counts, weights=weights)
        notes: tuple[str, ...] = ()
        if not set(spec.undeclared) <= set(spec.latents):
            spec, notes = with_data_levels(spec, table, queries, na=na)
        if notes:
            notes = (*notes, _LEVELS_READ)
        questions = [Question.read(spec, text) for text in dict.fromkeys(queries)]
        parameter = against if isinstance(against, bool) else one(against) or False
        analysis = BoundsAnalysis(questions, parameter, tolerance, solver)
        sample = read_sample(spec, table, counts=counts, weights=weights, na=na)
        masses = cell_masses(analysis.fitted.layout, sample)
        if counts is None and weights is None:
            refuse_unnamed_counts(spec, table, sample)
        with budget.allow(limit, progress):
            result = analysis.answer(masses)
        return replace(result, notes=(*spec.notes, *notes, *sample.notes, *result.notes))
