"""What data add to a report. Every number is one that `fit` or `bounds` gave."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from numbers import Real
from typing import NamedTuple, TypeVar

import numpy as np

from symident import budget
from symident.bounds import outcomes
from symident.bounds.from_data import bounds_from_data
from symident.data.files import Source
from symident.data.matching import open_table
from symident.data.missingness import patterns
from symident.data.reading import Reading
from symident.data.sample import Sample
from symident.document.blocks import (
    Block,
    Column,
    Figure,
    Folded,
    Heading,
    Paragraph,
    Strong,
    Table,
    Text,
    Verbatim,
)
from symident.errors import InputError, OutOfTimeError, SymidentError
from symident.estimate import comparisons, description, justification, knowns, methods, plot
from symident.estimate.fits import Fit, Fits
from symident.estimate.from_data import read_data
from symident.estimate.procedure import Procedure, Settings
from symident.estimate.sensitivity import Sensitivity
from symident.law.base import totals_in
from symident.model.declarations import read_interval
from symident.model.expressions import Apply
from symident.model.names import listing
from symident.model.queries import Query
from symident.model.query_reader import read_query, settled
from symident.model.spec import Spec
from symident.model.writing import to_toml
from symident.report import figures, notes

T = TypeVar("T")

_STEPS = 4
"""The steps of a default grid on each side of its middle."""
_LOG_ODDS = 2.0
_NAME_ONE = "Name a number with --query."


class Choices(NamedTuple):
    """The data, and the options of `fit` and `bounds` that a report takes."""

    data: Source
    reading: Reading
    ranges: outcomes.RangeOption
    grid: knowns.Grid | None
    null: float | None


@dataclass(frozen=True)
class _Column:
    """One analysis in the table of estimates. In place of a fit it may have a reason."""

    label: str
    meaning: str
    fit: Fit | str
    families: Mapping[str, str] = field(default_factory=dict)


class Analysis:
    """A model with its data. Bad input is refused at once, and each part then gets `seconds`."""

    def __init__(self, spec: Spec, texts: Sequence[str], choices: Choices, seconds: float) -> None:
        null = choices.null
        if null is not None and not (isinstance(null, Real) and math.isfinite(null)):
            raise InputError(f"The null must be a finite number, not {null!r}.")
        self.limits = outcomes.read_limits(spec.without_families(), choices.ranges)
        self.axes = knowns.read_grid(spec, choices.grid or ())
        if self.axes:
            plot.varying(self.axes)
        self.declared, self.texts, self.choices, self.seconds = spec, texts, choices, seconds
        self.table = open_table(spec, choices.data, choices.reading)
        self.spec, self.sample = read_data(spec, texts, self.table, False, choices.reading)
        self.queries = [read_query(self.spec, text) for text in texts]
        self.settings = Settings(explicit=True, brief=True, seconds=seconds / 6)

    def document(self, is_settled: Sequence[bool]) -> list[Block]:
        """`is_settled` says of each query whether the model gives it one value."""
        sizes = patterns(self.spec, self.sample)
        document: list[Block] = [
            Heading("Patterns of missing values"),
            description.pattern_table(sizes),
            notes.paragraphs(notes.closing([*self.spec.notes, *self.sample.notes])),
            Heading("Estimates"),
            *self._estimates(),
        ]
        if not self.spec.sometimes_unseen:
            return [*document, Paragraph("Nothing is hidden, so there are no bounds and no curve.")]
        document.append(Heading("Bounds"))
        for query, has_one_value in zip(self.queries, is_settled, strict=True):
            work = partial(self._bounds, query, has_one_value)
            document += self._part(f"No bounds on {query.text}.", work)
        return [*document, Heading("Sensitivity"), *self._sensitivity()]

    def _tried(self, work: Callable[[], T], share: float = 1) -> T | str:
        """Return what some work gives, or the reason why it gives nothing."""
        try:
            with budget.allow(self.seconds * share):
                return work()
        except OutOfTimeError:
            return "Time ran out. Allow more with --timeout."
        except SymidentError as error:
            return str(error)

    def _part(self, absent: str, work: Callable[[], list[Block]]) -> list[Block]:
        blocks = self._tried(work)
        return [Paragraph(f"{absent} {blocks}")] if isinstance(blocks, str) else blocks

    def _fit(self, spec: Spec, sample: Sample, method: str | None = None) -> Fit:
        """Fit those of the queries that a model can read."""
        gone = {*self.spec.nodes, *self.spec.parameters}.difference(spec.nodes, spec.parameters)
        texts = [query.text for query in self.queries if gone.isdisjoint(query.names)]
        if not texts:
            raise InputError("The queries name parts of the mechanism, which this leaves out.")
        return Procedure(settled(spec), texts, replace(self.settings, method=method))(sample)

    @cached_property
    def _alone(self) -> Spec:
        if self.spec.samples:
            raise InputError("No comparison model is built for several samples.")
        return comparisons.variables_alone(self.spec)

    @cached_property
    def _families(self) -> dict[str, str]:
        asked = {name for query in self.queries for name in query.nodes}
        families = comparisons.working_families(self._alone, asked)
        seen = comparisons.always_seen(self.spec)
        return {n: f for n, f in families.items() if n not in seen or self._alone.nodes[n].parents}

    def _ignorable(self) -> Spec:
        return comparisons.amended(self._alone, self._families, self.spec)

    def _first_with_estimates(self, label: str, *ways: Callable[[], _Column]) -> _Column:
        failures = []
        for way in ways:
            column = self._tried(way, 1 / len(ways))
            if isinstance(column, str):
                column = _Column(label, "", column)
            if isinstance(column.fit, Fit) and column.fit.estimates:
                return column
            failures.append(column)
        return failures[0]

    def _complete_cases(self) -> _Column:
        label, spec, sample = "Complete cases", self.spec, self.sample
        meaning = "Only the units with nothing missing, as if they were a random sample."
        if spec.samples:
            return _Column(
                label, meaning, self._tried(lambda: self._fit(spec, sample, "complete-case"))
            )

        def fitted(is_working: bool) -> _Column:
            seen = [sample.values[name] == spec.nodes[name].seen for name in spec.indicators]
            if not (is_complete := np.all(seen, axis=0)).any():
                raise InputError("No unit is complete.")
            families = self._families if is_working else {}
            values = {name: sample.values[name] for name in spec.variables}
            complete = replace(sample, values=values).take(is_complete)
            fit = self._fit(comparisons.amended(self._alone, families), complete)
            return _Column(label, meaning, fit, families)

        return self._first_with_estimates(label, partial(fitted, True), partial(fitted, False))

    def _at_random(self) -> _Column:
        label, spec, sample = "MAR", self.spec, self.sample
        meaning = "All units, with values taken to be missing at random given all that is seen."
        if spec.samples:
            return _Column(
                label, meaning, self._tried(lambda: self._fit(spec, sample, "ignorable"))
            )

        def by_likelihood() -> _Column:
            fit = self._fit(self._ignorable(), sample, "ignorable")
            return _Column(label, meaning, fit, self._families)

        def by_weights() -> _Column:
            seen = comparisons.always_seen(spec)
            fit = self._fit(comparisons.at_random(comparisons.amended(self._alone, {}, spec)), sample)
            causes = f"depend only on {listing(seen)}" if seen else "be completely at random"
            narrow = f"A special case of missing at random: what is missing is taken to {causes}."
            return _Column("MAR given what is always seen" if seen else "MCAR", narrow, fit)

        return self._first_with_estimates(label, by_likelihood, by_weights)

    def _estimates(self) -> list[Block]:
        spec = self.spec
        own = _Column("This model", "", self._tried(lambda: self._fit(spec, self.sample)))
        columns = [own]
        if spec.indicators:
            columns.append(self._complete_cases())
            has_estimates = isinstance(own.fit, Fit) and own.fit.estimates
            if has_estimates and self._tried(lambda: justification.ignorable(spec)) is True:
                meaning = "It has values missing at random, so it is the MAR analysis too."
                columns[0] = replace(own, label="This model (MAR)", meaning=meaning)
            else:
                columns.append(self._at_random())
        fits = [column.fit if isinstance(column.fit, Fit) else None for column in columns]
        terms = dict.fromkeys(term for fit in fits if fit for term in fit)
        rows: list[list[Text]] = [
            [term, *(description.cell(fit.estimates.get(term) if fit else None) for fit in fits)]
            for term in terms
        ]
        head = ["", *(column.label for column in columns)]
        legend = "Each is an estimate (standard error), with its 95% interval."
        if len(columns) > 1:
            legend += " The comparisons keep the graph among the variables, and may be biased here."
        table = Table(
            [head], rows, [Column(), *[Column("center")] * len(fits)], "", [legend], most=14
        )
        return [*([table] if rows else []), *(block for c in columns for block in self._account(c))]

    def _account(self, column: _Column) -> list[Block]:
        """Say what an analysis assumes, and all that its fit warns of."""
        name, fit = Strong(f"{column.label}. "), column.fit
        if isinstance(fit, str):
            return [Paragraph((name, f"No estimate. {fit}"))]
        said = {*self.spec.notes, *self.sample.notes}
        is_own = not column.meaning or column.label.startswith("This")
        fit = replace(fit, notes=tuple(note for note in fit.notes if note not in said))
        sentences = [
            column.meaning,
            *description.account(
                fit if is_own else replace(fit, goodness_of_fit=None, log_likelihood=None)
            ),
        ]
        if column.families:
            working = (f"{name}: {family}" for name, family in column.families.items())
            count = f"the working families {listing(working, 3)}"
            sentences.insert(1, f"It takes {count}.")
        return [Paragraph((name, " ".join(filter(None, sentences)))), *description.solutions(fit)]

    def _bounds(self, query: Query, is_settled: bool) -> list[Block]:
        spec, ranges, lead = self.declared, self.choices.ranges, "Under this model."
        if query.keyword == "parameters" or not query.cells and not _is_small(self.spec, query):
            raise InputError(_NAME_ONE)
        names = _free_of_the_graph(self.spec, query)
        if is_settled and names is None:
            raise InputError(
                "Where the verdict's conditions hold, this model leaves it one value. A range that "
                "assumes nothing is given only for a law of the variables, or a randomised effect."
            )
        if names and (is_settled or any(not spec.level_count(name) for name in spec.distributions)):
            spec = comparisons.unrestricted(self.spec, names)
            ranges = {name: ends for name, ends in self.limits.items() if name in names}
            lead = "With nothing assumed about why values are missing, and no families."
        reading, seconds = self.choices.reading, self.seconds / 3
        found = bounds_from_data(
            spec, [query.text], self.table, reading, ranges, False, 1e-4, "auto", seconds
        )
        said = {*self.spec.notes, *self.sample.notes}
        found = replace(found, notes=tuple(note for note in found.notes if note not in said))
        return [Paragraph(Strong(lead)), *found.document()]

    def _sensitivity(self) -> list[Block]:
        if self.axes:
            lead = f"This model is fitted at each given value of {listing(self.axes)}."
            return self._part(
                "No curve.", lambda: self._curve(lead, self.spec, self.texts, self.axes)
            )
        if found := comparisons.sensitivity_parameter(self.spec):
            return self._part(f"No curve against {found[0]}.", partial(self._own_curve, *found))
        return [
            block
            for query in self.queries
            for block in self._part(
                f"No curve for {query.text}.", partial(self._default_curve, query)
            )
        ]

    def _own_curve(self, name: str, multiplied: str | None) -> list[Block]:
        outcome = next(filter(None, map(self._outcome, self.queries)), None)
        if multiplied:
            reach = _LOG_ODDS / self._spread(multiplied)
        else:
            reach = 2 * self._spread(outcome) if outcome else 2
        low, high = map(float, read_interval(name, self.spec.intervals.get(name, "(-inf, inf)")))
        values = _around_zero(reach)
        if math.isfinite(high - low):
            values = [low + (high - low) * k / 10 for k in range(1, 10)]
        elif low >= 0:
            values = [low + 2 ** (k / 2) for k in range(-_STEPS, _STEPS + 1)]
        elif high <= 0:
            values = [high - 2 ** (k / 2) for k in range(-_STEPS, _STEPS + 1)]
        grid = {name: [f"{x:.4g}" for x in values if low < x < high]}
        lead = f"This model is fitted at several values of its parameter {name}. {_OWN_RANGE}"
        return self._curve(lead, self.spec, self.texts, knowns.read_grid(self.spec, grid))

    def _default_curve(self, query: Query) -> list[Block]:
        outcome = self._outcome(query)
        if query.keyword and not _is_small(self.spec, query):
            raise InputError(_NAME_ONE)
        if outcome is None or not set(query.nodes) <= set(self.spec.variables):
            raise InputError("No default shift applies to it. Name a parameter with --grid.")
        base, spread = self._ignorable(), self._spread(outcome)
        law = base.distributions.get(outcome)
        is_normal = law is not None and law.normal
        others = "All other missingness is taken to be ignorable."
        name = "delta" if is_normal else "tilt"
        while name in (*base.nodes, *base.parameters):
            name += "_"
        if is_normal:
            arm = _arm(base, query, outcome)
            spec, reach = comparisons.shifted(base, outcome, arm, name), 2 * spread
            where = f" and {base.term(arm, 1)}" if arm else ""
            change = f"where {outcome} is missing{where}, its mean is {name} more than MAR predicts"
        else:
            spec, reach = comparisons.tilted(base, outcome, name), _LOG_ODDS / spread
            if methods.no_likelihood(spec):  # Weights need the causes of the other indicators.
                spec = comparisons.at_random(spec, but=spec.indicator_of[outcome])
                others = "Other values are missing at random, given what is always seen."
            step = f"each unit of {outcome}"
            if len(levels := base.nodes[outcome].levels) == 2 and base.nodes[outcome].values == (
                0,
                1,
            ):
                step = f"{base.term(outcome, 1)}, against {levels[0]},"
            change = f"{step} adds {name} to the log odds that {outcome} is seen"
        lead = (
            f"A default departure from missing at random, in place of this model's mechanism: "
            f"{change}. {others} For another departure, put a parameter "
            "in the model, and give --grid."
        )
        axes = knowns.read_grid(spec, {name: [f"{x:.4g}" for x in _around_zero(reach)]})
        file = Folded("The model behind this curve", [Verbatim(to_toml(spec, (query.text,)))])
        return [*self._curve(lead, spec, [query.text], axes), file]

    def _curve(self, lead: str, spec: Spec, texts: Sequence[str], axes: knowns.Axes) -> list[Block]:
        study = Sensitivity(spec, texts, self.sample, axes, self.settings, lambda _, fit: fit)
        fits = study.fits(self.choices.null)
        if not any(fit.estimates for fit in fits):
            raise InputError(" ".join(description.account(fits[0])))
        blocks: list[Block] = [Paragraph(lead), *description.tipping(fits.tipping), _drawn(fits)]
        if not fits.tipping:
            blocks.append(Paragraph("A whole law has no tipping point, unless you give --null."))
        if doubts := description.doubts(fits):
            blocks.append(notes.paragraphs(doubts))
        return [*blocks, Folded("The estimates along the curve, and their notes", fits.document())]

    def _outcome(self, query: Query) -> str | None:
        """Return the last of a query's variables that can be missing."""
        hidden = self.spec.ordered(name for name in query.nodes if name in self.spec.indicator_of)
        return hidden[-1] if hidden else None

    def _spread(self, name: str) -> float:
        """Return the scale of a default grid: the range of the levels, or the seen values' SD."""
        if self.spec.nodes[name].levels:
            return float(max(self.spec.nodes[name].values) - min(self.spec.nodes[name].values))
        values = self.sample.values[name]
        if values.ndim > 1 or len(np.unique(values[seen := ~np.isnan(values)])) < 2:
            return 1
        return math.sqrt(np.cov(values[seen], aweights=self.sample.mass[seen], bias=True))


_OWN_RANGE = "The range is a default, and --grid chooses another."


def _around_zero(reach: float) -> list[float]:
    step = float(f"{reach / _STEPS:.1g}")
    return [step * k for k in range(-_STEPS, _STEPS + 1)]


def _is_small(spec: Spec, query: Query) -> bool:
    return bool(query.law) and 0 < math.prod(map(spec.level_count, query.law)) <= plot.MAX_PANELS


def _arm(spec: Spec, query: Query, outcome: str) -> str | None:
    """Return the variable whose two levels a query contrasts. A shift at both would nearly cancel."""
    others = [name for name in query.nodes if name != outcome]
    is_contrast = len(query.cells) == 1 and isinstance(query.cells[0][1], Apply)
    if is_contrast and len(others) == 1 and spec.level_count(others[0]) == 2:
        return others[0] if spec.position[others[0]] < spec.position[outcome] else None
    return None


def _free_of_the_graph(spec: Spec, query: Query) -> list[str] | None:
    """Return a query's variables, treatments first, if their joint law alone gives its value."""
    totals = totals_in(expr for _, expr in query.cells)
    treatments = {name for total in totals for name, _ in total.do}
    is_randomised = not any(spec.nodes[name].parents for name in treatments)
    is_plain = set(query.nodes) <= set(spec.variables) and query.names.isdisjoint(spec.parameters)
    if spec.samples or any(total.crossing for total in totals) or not (is_randomised and is_plain):
        return None
    return sorted(spec.ordered(query.nodes), key=lambda name: name not in treatments)


def _drawn(fits: Fits) -> Figure:
    try:
        drawing = figures.to_bytes(fits.plot(), "svg").decode()
    except SymidentError as error:
        return Figure(absent=f"The curve is not drawn. {error}")
    return Figure(svg=drawing[drawing.index("<svg") :])
