"""The regressions that weights are made of, and what is said where one has no overlap."""

from collections.abc import Mapping

import numpy as np

from symident.data.table import name_rows
from symident.errors import InputError
from symident.estimate.stacked import Fitted, Operand, Stack
from symident.estimate.working import WorkingFit, WorkingModel
from symident.model.names import listing


def response(
    stack: Stack, model: WorkingModel, name: str, at: Mapping[str, int], weights: Operand = 1.0
) -> tuple[WorkingFit, list[str]]:
    """Fit an indicator's chance of "seen" where others are `at` a level. Return notes with it."""
    spec, rows = model.spec, stack.rows
    node, among = spec.nodes[name], rows.marks(at)
    seen, hidden = rows.marks({name: node.seen}), node.indicates[0]
    if not (among & seen).any():
        terms = " and ".join(spec.term(*pair) for pair in at.items())
        where = f" where {terms}" if terms else ""
        which = f" ({name_rows(rows.numbers[among])})" if among.any() else ""
        raise InputError(
            f"Column {hidden} is never seen{where}{which}, so no unit can stand for those."
        )
    fit = model.fit(stack, seen, Fitted.of(weights).where(among))
    if not fit.separated.any() or seen[among].all():
        return fit, []
    cause, lost = f"Separation: {_predicting(fit)} with certainty", fit.separated & ~seen
    if lost.any():
        raise InputError(
            f"{cause} that column {hidden} is missing, in "
            f"{name_rows(np.sort(rows.numbers[lost]))}. No complete unit can stand for those."
        )
    which = name_rows(np.sort(rows.numbers[fit.separated]))
    return fit, [f"{cause} that column {hidden} is seen, in {which}. Their chance was taken as 1."]


def _predicting(fit: WorkingFit) -> str:
    """Name the one column that marks off the separated rows, or else all of them."""
    values, marked = fit.model.columns(fit.rows, fit.used), fit.separated[fit.used]
    alone = [name for name, x in values.items() if not np.isin(x[marked], x[~marked]).any()]
    columns = alone if len(alone) == 1 else list(values)
    if columns[1:]:
        return f"columns {listing(columns)} predict"
    return f"column {listing(columns)} predicts"
