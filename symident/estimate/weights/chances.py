"""The regressions that weights are made of, and what is said where one has no overlap.

Each is a ratio of two weightings of the rows, as a function of some nodes. If one weighting keeps a
part of the other, the ratio is a chance. If not, it is the odds that a unit of the two together
belongs to the first.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Protocol, Self, TypeVar, cast

import numpy as np

from symident.data.table import name_rows
from symident.errors import InputError
from symident.estimate.rows import Rows
from symident.estimate.stacked import Fitted, Operand, Stack
from symident.estimate.weights.heavy_weights import Overlap
from symident.estimate.weights.working import WorkingFit, WorkingModel, passed_over
from symident.model.names import listing, quoted
from symident.model.spec import Spec
from symident.numerics.arrays import Bools

T = TypeVar("T")

_FEWEST_IN_CELLS, FEW_CELLS = 15, 8
"""Many cells need this many units each on average, or the sandwich misses their spread."""
_FEWEST = 3
"""Odds have slopes only if the smaller side has this many units for each."""


class Model(Protocol):
    """What the output says of a fitted model, as `WorkingModel` has it."""

    assumptions: list[str]
    description: str


class Chances:
    """The working regressions that have been fitted to a stack's rows.

    Attributes
    ----------
    models : list of Model
    notes : list of str
        What the reader should know of their fits.
    overlaps : list of Overlap
        How well the units that each one weights stand for the rest.
    """

    may_pool = False
    """Whether a saturated model gives way to a linear one where its cells are too thin."""

    def __init__(self, spec: Spec, stack: Stack, sample: Mapping[str, int] | None = None) -> None:
        """If only some rows may be read, they are those at the levels in `sample`."""
        self.spec, self.stack, self._sample = spec, stack, sample or {}
        self.models: list[Model] = []
        self.notes: list[str] = []
        self.overlaps: list[Overlap] = []
        self._found: dict[object, object] = {}

    @property
    def assumptions(self) -> list[str]:
        """The form of each working model so far that could be wrong, as a clause."""
        return list(dict.fromkeys(x for model in self.models for x in model.assumptions))

    def marks(self, levels: Mapping[str, int]) -> Bools:
        """Say of each row whether it may be read, and has some nodes at these levels."""
        return self.stack.rows.marks({**self._sample, **levels})

    def once(self, find: Callable[[Self], T]) -> T:
        """Return what a function finds for these rows, calling it the first time only."""
        if find not in self._found:
            self._found[find] = find(self)
        return cast(T, self._found[find])

    def record(self, model: Model, notes: Iterable[str] = ()) -> None:
        """Note a working model that was fitted."""
        self.models.append(model)
        self.notes += notes

    def pass_over(self, indicators: Iterable[str], model: Model | None = None) -> None:
        """Note that some indicators' families, if they have any, give way to a `model`."""
        self.notes += passed_over(self.spec, indicators, [model.description] if model else [])

    def response(
        self, model: WorkingModel, name: str, at: Mapping[str, int], weights: Operand = 1.0
    ) -> WorkingFit:
        """Fit an indicator's chance of "seen" where other nodes are `at` a level."""
        spec, rows = self.spec, self.stack.rows
        node, among = spec.nodes[name], self.marks(at)
        seen, hidden = rows.marks({name: node.seen}), node.indicates[0]
        if not (among & seen).any():
            terms = " and ".join(spec.term(*pair) for pair in at.items())
            where = f" where {terms}" if terms else ""
            which = f" ({name_rows(rows.numbers[among])})" if among.any() else ""
            raise InputError(
                f"Column {hidden} is never seen{where}{which}, so no unit can stand for those."
            )
        if seen[among].all():  # Any regression would put the chance at 1.
            return WorkingModel(spec, model.subject, ()).fit(self.stack, seen, among)
        model = self._pooled(model, among & ~seen, among & seen)
        fit = model.fit(self.stack, seen, Fitted.of(weights).where(among))
        self.record(model)
        self.pass_over([] if model.is_declared else [name], model)
        self.overlaps.append(Overlap.of(quoted(name), fit, seen & fit.used))
        if (lost := fit.separated & ~seen).any():
            raise InputError(
                f"Separation: {predicting(fit)} with certainty that column {hidden} is missing, "
                f"in {name_rows(np.sort(rows.numbers[lost]))}. No complete unit can stand for "
                "those."
            )
        if fit.separated.any():
            self.notes.append(
                f"Separation: {predicting(fit)} with certainty that column {hidden} is seen, in "
                f"{name_rows(np.sort(rows.numbers[fit.separated]))}. Their chance was taken as 1."
            )
        return fit

    def share(
        self, model: WorkingModel, part: Fitted, whole: Fitted, is_selection: bool = True
    ) -> WorkingFit:
        """Fit the chance that a unit of one weighting is in another, which keeps a part of it.

        A small chance is poor overlap only if the part is a selection that stands for the whole.
        """
        fit = model.fit_totals(self.stack, part, whole)
        kept = part.value != 0
        self.record(model)
        if is_selection and (fit.used & ~kept).any():
            self.overlaps.append(Overlap.of(model.subject, fit, kept))
        self._refuse_lost(fit, kept)
        return fit

    def odds(
        self,
        subject: str,
        causes: Sequence[str],
        above: Fitted,
        below: Fitted,
        where: Bools,
        indicators: Iterable[str] = (),
    ) -> Fitted:
        """Return the ratio of two weightings' laws of some causes, in some rows of the second.

        It stands in for the chances of the `indicators` in which the two differ.
        """
        rows, takers, donors = self.stack.rows, above.value != 0, below.value != 0
        if not takers.any():
            return Fitted.of(np.zeros(len(rows)))
        if not donors.any():
            which = name_rows(np.sort(rows.numbers[takers]))
            raise InputError(f"No unit can stand for {which}: there is none for {subject}.")
        model = self.sparing(subject, causes, takers, donors)
        if model.is_saturated:
            cells = (
                f" in each cell of {listing(map(quoted, model.causes), 20)}" if model.causes else ""
            )
            model.description = f"the odds of {subject} are one number{cells}"
        self.pass_over(indicators, model)
        fit = model.fit_totals(self.stack, above, above + below)
        self.record(model)
        if not (takers & donors).any():  # Else the fitted chance is not that of a unit.
            self.overlaps.append(Overlap.of(subject, fit, donors, of_rest=True))
        self._refuse_lost(fit, donors)
        return fit.odds(where)

    def sparing(
        self, subject: str, causes: Sequence[str], takers: Bools, donors: Bools
    ) -> WorkingModel:
        """Return a model that tells some rows from others, with no slopes if a side has few."""
        model = self._pooled(WorkingModel(self.spec, subject, causes), takers, donors)
        count = min(self.stack.rows.counts[side].sum() for side in (takers, donors))
        if not model.is_saturated and count < _FEWEST * len(causes):
            model = WorkingModel(self.spec, subject, ())
            model.assumptions.append(f"the odds of {subject} are constant, for want of rows")
        return model

    def _pooled(self, model: WorkingModel, takers: Bools, donors: Bools) -> WorkingModel:
        reason = thinness(model, self.stack.rows, takers, donors) if self.may_pool else None
        if not reason:
            return model
        pooled = model.without_cells()
        if not pooled.is_declared:
            self.notes.append(f"The model for {model.subject} has no interactions, since {reason}.")
        return pooled

    def _refuse_lost(self, fit: WorkingFit, kept: Bools) -> None:
        lost = fit.separated & ~kept
        if lost.any():
            raise InputError(
                f"Separation: {predicting(fit)} {fit.model.subject} with certainty, in "
                f"{name_rows(np.sort(fit.rows.numbers[lost]))}. No unit can stand for those."
            )


def thinness(model: WorkingModel, rows: Rows, takers: Bools, donors: Bools) -> str | None:
    """Say why some rows are too few to stand for others in a saturated model, if they are."""
    if not model.is_saturated or len(model.causes) < 2:
        return None
    filled = np.unique(model.cells(rows, donors))
    lost = rows.numbers[takers][~np.isin(model.cells(rows, takers), filled)]
    if len(lost):
        return f"no unit that is seen shares a cell with {name_rows(np.sort(lost))}"
    if len(filled) > max(FEW_CELLS, rows.counts[donors].sum() / _FEWEST_IN_CELLS):
        return f"its {len(filled)} cells have too few units"
    return None


def predicting(fit: WorkingFit) -> str:
    """Name the one column that marks off the separated rows, or else all of them."""
    values, marked = fit.model.columns(fit.rows, fit.used), fit.separated[fit.used]
    alone = [name for name, x in values.items() if not np.isin(x[marked], x[~marked]).any()]
    columns = alone if len(alone) == 1 else list(values)
    if columns[1:]:
        return f"columns {listing(columns)} predict"
    return f"column {listing(columns)} predicts"
