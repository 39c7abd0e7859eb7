"""The methods of `Model` for the range of a query."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from symident import budget
from symident.api.base import DEFAULT_TIMEOUT, Base, Texts, one
from symident.model.levels import Levels

if TYPE_CHECKING:
    from symident.bounds.results import Bounds
    from symident.data.matching import Codes


class Bounding(Base):
    def bounds(
        self,
        data: Any,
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
        """Return the range of a query over all laws of a categorical model that fit a table.

        `data` is a file, a data frame or a dict of columns, and `counts` names its column of
        frequencies or probabilities. `against` asks for the range at each value of a quantity; True
        picks a log odds ratio of response. The work stops when the outer and the attained range are
        within `tolerance`, or after `timeout` seconds with the ranges so far.

        >>> from symident import Model
        >>> data = {"Y": ["yes", "no", None], "n": [30, 50, 20]}
        >>> Model("Y -> R_Y", {"Y": ["no", "yes"]}).bounds(data, "P(Y=yes)", counts="n").attained
        (0.3, 0.5)
        """
        from symident.bounds.answer import Question
        from symident.bounds.reading import with_levels_shown
        from symident.data.frequencies import refuse_unnamed_counts
        from symident.data.matching import cell_masses, open_table, read_sample

        limit, spec = budget.seconds(timeout), self._asking(query, known, None, levels)
        table = open_table(spec, data, counts=counts, weights=weights)
        spec, notes = with_levels_shown(spec, table, na)
        parameter = against if isinstance(against, bool) else one(against) or False
        question = Question(spec, parameter, tolerance, solver)
        sample = read_sample(spec, table, counts=counts, weights=weights, na=na)
        masses = cell_masses(question.study.layers[0].laws.layout, sample)
        if counts is None and weights is None:
            refuse_unnamed_counts(spec, table, sample)
        with budget.allow(limit, progress):
            result = question.answer(masses)
        return replace(result, notes=(*spec.notes, *notes, *sample.notes, *result.notes))
