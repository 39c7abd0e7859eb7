"""What data add to a report. Every number is one that `fit` or `bounds` gave."""

import math
import re
import time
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
from symident.data.matching import open_table, variable_columns
from symident.data.missingness import patterns
from symident.data.reading import Reading
from symident.data.sample import Sample
from symident.data.table import rows_unnamed
from symident.document.blocks import (
    Block,
    Column,
    Figure,
    Folded,
    Heading,
    Items,
    Paragraph,
    Strong,
    Table,
    Text,
    Verbatim,
)
from symident.errors import InputError, OutOfTimeError, SymidentError
from symident.estimate import comparisons, departures, description, justification, knowns, plot
from symident.estimate.departures import Departure
from symident.estimate.fits import Fit, Fits
from symident.estimate.from_data import read_data
from symident.estimate.procedure import Procedure, Settings
from symident.estimate.sensitivity import Sensitivity
from symident.law.base import totals_in
from symident.model.expressions import Prob
from symident.model.names import listing, quoted
from symident.model.queries import Query
from symident.model.query_reader import read_query, settled
from symident.model.spec import Spec
from symident.model.writing import to_toml
from symident.report import figures, notes
from symident.verdicts import Verdict

T = TypeVar("T")

_NAME_ONE = "Name a number with --query."
_POOR_FIT = 0.01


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
    is_own: bool = False


class Analysis:
    """A model with its data. Bad input is refused at once, and the parts share `seconds`."""

    def __init__(self, spec: Spec, texts: Sequence[str], choices: Choices, seconds: float) -> None:
        null = choices.null
        if null is not None and not (isinstance(null, Real) and math.isfinite(null)):
            raise InputError(f"The null must be a finite number, not {null!r}.")
        self.limits = outcomes.read_limits(spec.without_families(), choices.ranges)
        self.axes = knowns.read_grid(spec, choices.grid or ())
        if self.axes:
            plot.varying(self.axes)
        self.declared, self.texts, self.choices, self._left = spec, texts, choices, seconds
        with rows_unnamed():
            self.table = open_table(spec, choices.data, choices.reading)
        read = partial(read_data, spec, texts, self.table, False, choices.reading)
        try:
            with rows_unnamed():
                self.spec, self.sample = read()
        except InputError:  # This goes to the user and not to the page, so it may name the rows.
            self.spec, self.sample = read()
        columns = variable_columns(self.spec, self.table, choices.reading.na) if self.limits else {}
        outcomes.refuse_outside(columns, self.limits)  # The message has a row, so no page may.
        self.queries = [read_query(self.spec, text) for text in texts]
        self.settings = Settings(explicit=True, brief=True, seconds=seconds / 4)

    def summary(self, text: str) -> Paragraph:
        """Return the estimate of a query in a line, or nothing if it is not one number."""
        fit, lead = self._own, Strong("From these data: ")
        if isinstance(fit, str) or text in fit.withheld:
            return Paragraph((lead, "no estimate. See Estimates for the reason."))
        if text not in fit:
            return Paragraph("")
        legend = ", with its standard error and 95% interval. See Estimates for what it assumes."
        test = fit.goodness_of_fit
        is_poor = test and test.p_value is not None and test.p_value < _POOR_FIT
        warning = Strong(f" The data reject this model (p < {_POOR_FIT}).") if is_poor else ""
        return Paragraph((lead, description.cell(fit[text]), legend, warning))

    @cached_property
    def _own(self) -> Fit | str:
        return self._tried(lambda: self._fit(self.spec, self.sample), 1 / 2)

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
            document += self._part(f"No bounds on {query.text}.", work, 1 / (2 + len(is_settled)))
        return [*document, Heading("Sensitivity"), *self._sensitivity()]

    def _tried(self, work: Callable[[], T], share: float = 1 / 3) -> T | str:
        """Return what some work gives in a share of the time left, or why it gives nothing."""
        start = time.monotonic()
        try:
            with budget.allow(self._left * share), rows_unnamed():
                return work()
        except OutOfTimeError:
            return "Time ran out. Allow more with --timeout."
        except SymidentError as error:
            is_late = time.monotonic() - start > self.settings.seconds
            return f"{error} A check may have run out of time." if is_late else str(error)
        finally:
            self._left -= time.monotonic() - start

    def _part(self, absent: str, work: Callable[[], list[Block]], share: float) -> list[Block]:
        blocks = self._tried(work, share)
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
        for design in self.spec.samples:
            if not set(self.spec.indicators).isdisjoint(dict(design.given)):
                raise InputError(f"An indicator picks the units of sample {design.name}.")
        return comparisons.variables_alone(self.spec)

    @cached_property
    def _families(self) -> dict[str, str]:
        families = comparisons.working_families(self._alone, self.queries)
        seen = comparisons.always_seen(self.spec)
        return {n: f for n, f in families.items() if n not in seen or self._alone.nodes[n].parents}

    def _ignorable(self) -> Spec:
        return comparisons.amended(self._alone, self._families, self.spec)

    def _first_with_estimates(self, label: str, *ways: Callable[[], _Column]) -> _Column:
        failures = []
        for way in ways:
            column = self._tried(way)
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
            meaning = "Each sample drops the units that lack a value, as if completely at random."

        def fitted(is_working: bool) -> _Column:
            gaps = [sample.values[name] == 1 - spec.nodes[name].seen for name in spec.indicators]
            if not (is_complete := ~np.any(gaps, axis=0)).any():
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

        def by_likelihood() -> _Column:
            fit = self._fit(self._ignorable(), sample, "ignorable")
            return _Column(label, meaning, fit, self._families)

        def by_weights() -> _Column:
            seen = comparisons.always_seen(spec)
            fit = self._fit(
                comparisons.at_random(comparisons.amended(self._alone, {}, spec)), sample
            )
            causes = f"depend only on {listing(seen)}" if seen else "be completely at random"
            narrow = f"A special case of missing at random: what is missing is taken to {causes}."
            return _Column("MAR given what is always seen" if seen else "MCAR", narrow, fit)

        return self._first_with_estimates(label, by_likelihood, by_weights)

    def _estimates(self) -> list[Block]:
        spec = self.spec
        own = _Column("This model", "", self._own, is_own=True)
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
            legend += (
                " The comparisons keep the graph among the variables, their families and what is "
                "known of them. They may be biased here."
            )
        else:
            legend += " No variable has an indicator, so there are no comparisons."
        table = Table(
            [head], rows, [Column(), *[Column("center")] * len(fits)], "", [legend], most=14
        )
        return [*([table] if rows else []), *(block for c in columns for block in self._account(c))]

    def _account(self, column: _Column) -> list[Block]:
        """Say what an analysis assumes, and all that its fit warns of."""
        name, fit = Strong(f"{column.label}. "), column.fit
        if isinstance(fit, str):
            return [Paragraph((name, f"No estimate. {fit}"))]
        fit = replace(fit, notes=self._unsaid(fit.notes))
        if not column.is_own:  # These would be of the comparison's made-up mechanism.
            fit = replace(fit, goodness_of_fit=None, log_likelihood=None)
        sentences = [column.meaning, *description.account(replace(fit, assumptions=(), notes=()))]
        more: list[Block] = []
        if fit.assumptions:
            sentences.append("The estimates also assume that:")
            more.append(Items(fit.assumptions, "bullet"))
        more += [notes.paragraphs(notes.closing(fit.notes)), *description.solutions(fit)]
        if column.families:
            sentences.insert(1, f"It adds working regressions for {listing(column.families)}.")
            working = Table([], [*column.families.items()])
            more.append(Folded("The working regressions", [working]))
        return [Paragraph((name, " ".join(filter(None, sentences)))), *more]

    def _bounds(self, query: Query, is_settled: bool) -> list[Block]:
        spec, ranges, lead = self.declared, self.choices.ranges, "In this model."
        if query.keyword == "parameters" or (not query.cells and not _is_small(self.spec, query)):
            raise InputError(_NAME_ONE)
        names = _free_of_the_graph(self.spec, query)
        if isinstance(own := self._own, Fit):  # The levels in the data may undo the verdict.
            is_settled &= own.verdicts.get(query.text) != Verdict.NOT_IDENTIFIED
        if is_settled and names is None:
            raise InputError(
                "Where the verdict's conditions hold, this model leaves it one value. A range that "
                "assumes nothing is given only for a law of the variables, or a randomised effect."
            )
        if names and (is_settled or any(not spec.level_count(name) for name in spec.distributions)):
            spec = comparisons.unrestricted(self.spec, names)
            ranges = [f"{quoted(n)}={a},{b}" for n, (a, b) in self.limits.items() if n in names]
            lead = "In a model that assumes nothing about why values are missing, and no families."
            if treatments := _treatments(query):
                lead += f" As in the graph, {listing(sorted(treatments))} is set at random."
        reading, seconds = self.choices.reading, budget.remaining() / 2
        found = bounds_from_data(
            spec, [query.text], self.table, reading, ranges, False, 1e-4, "auto", seconds
        )
        found = replace(found, notes=self._unsaid(found.notes))
        for name, (low, high) in self.limits.items():
            if name in spec.nodes:
                lead += f" {name} is taken to lie from {float(low):g} to {float(high):g}."
        return [Paragraph(Strong(lead)), *found.document()]

    def _unsaid(self, sentences: Sequence[str]) -> tuple[str, ...]:
        """Leave out the notes on the data, which stand under the patterns."""
        return tuple(x for x in sentences if x not in (*self.spec.notes, *self.sample.notes))

    def _sensitivity(self) -> list[Block]:
        meaning = f"This model is fitted at each given value of {listing(self.axes)}."
        own = (
            Departure(self.spec, self.axes, meaning)
            if self.axes
            else self._tried(lambda: departures.own(self.spec, self.queries, self.sample))
        )
        if isinstance(own, str):
            return [Paragraph(f"No curve. {own}")]
        if own:
            absent = f"No curve against {listing(own.axes)}."
            return self._part(absent, partial(self._curve, own, self.texts), 1)
        document: list[Block] = []
        for done, query in enumerate(self.queries):
            absent = f"No curve for {query.text} in the default model of a departure from MAR."
            work = partial(self._default_curve, query)
            document += self._part(absent, work, 1 / (len(self.queries) - done))
        return document

    def _default_curve(self, query: Query) -> list[Block]:
        if query.keyword and not _is_small(self.spec, query):
            raise InputError(_NAME_ONE)
        if self.spec.samples:
            raise InputError("There is none for several samples. Name a parameter with --grid.")
        base = self._ignorable()
        if not set(query.nodes) <= set(base.variables):
            raise InputError("No default shift applies to it. Name a parameter with --grid.")
        departure = departures.default(base, query, self.sample)
        if self._families:
            added = f" It adds working regressions for {listing(self._families)}."
            departure = departure._replace(meaning=departure.meaning + added)
        file = Verbatim(to_toml(departure.spec, (query.text,)))
        advice = Paragraph("For another departure, put a parameter in the model, and give --grid.")
        curve = self._curve(departure, [query.text])
        return [*curve, advice, Folded("The model of this curve", [file])]

    def _curve(self, departure: Departure, texts: Sequence[str]) -> list[Block]:
        spec, axes, meaning = departure
        settings = replace(self.settings, seconds=2 * self.settings.seconds)  # One check serves.
        study = Sensitivity(spec, texts, self.sample, axes, settings, lambda _, fit: fit)
        fits = study.fits(self.choices.null)
        if not any(fit.estimates for fit in fits):
            raise InputError(" ".join(description.account(fits[0])))
        if self.choices.null is None and all(_is_chance(read_query(spec, x)) for x in texts):
            fits = Fits(tuple(replace(fit, tipping=()) for fit in fits))
        tipping = description.tipping(fits.tipping)
        return [
            Paragraph(meaning),
            *(
                tipping
                or [Paragraph("For a tipping point, give the value of interest with --null.")]
            ),
            _drawn(fits),
            notes.paragraphs(description.doubts(fits)),
            Folded("The estimates along the curve, and their notes", fits.document()),
        ]


def _is_small(spec: Spec, query: Query) -> bool:
    return bool(query.law) and 0 < math.prod(map(spec.level_count, query.law)) <= plot.MAX_PANELS


def _is_chance(query: Query) -> bool:
    """Say whether a query is a plain probability, for which 0 is no null."""
    return bool(query.cells) and all(
        isinstance(expr, Prob) and not expr.integral for _, expr in query.cells
    )


def _treatments(query: Query) -> set[str]:
    return {name for total in totals_in(expr for _, expr in query.cells) for name, _ in total.do}


def _free_of_the_graph(spec: Spec, query: Query) -> list[str] | None:
    """Return a query's variables, treatments first, if their joint law alone gives its value."""
    totals, treatments = totals_in(expr for _, expr in query.cells), _treatments(query)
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
    bare = re.sub(r"^.*?<svg|<metadata>.*?</metadata>", "", drawing, flags=re.DOTALL)
    return Figure(svg=f'<svg role="img" aria-label="The estimates along the curve"{bare}')
