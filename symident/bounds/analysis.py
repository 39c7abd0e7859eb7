"""Answer a question about bounds: the ranges, their curves against a parameter, and the notes.

The ranges are found in the part of the model that bears on the queries. The likelihood is that
part's times a factor with other parameters (see `model.relevance`), so its laws that fit, or fit
best, are the margins of the whole model's. The whole is fitted only to say how well it fits, and to
give the attaining laws their other tables.
"""

import contextlib
import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np

from symident import budget
from symident.bounds import rounding, scip, uncertainty
from symident.bounds.designs import blocks_of
from symident.bounds.layers import Case, Estimand, LayeredModel, Masses
from symident.bounds.ranges import Ends
from symident.bounds.restating import NotFiniteError
from symident.bounds.results import Bounds, Range
from symident.bounds.tally import Tally
from symident.errors import InputError, LimitError, OutOfTimeError
from symident.model import expressions as ex
from symident.model import relevance
from symident.model.names import listing, quoted
from symident.model.question import Question
from symident.model.spec import Spec

SOLVERS = ("auto", "own", "scip")
MAX_NUMBERS = 256
MAX_CURVES = 12

_POINTS = 21
_BAND_SECONDS = 2.0
_CURVE_TOLERANCE = 1e-3
_INTERVAL_SHARE, _INTERVAL_SECONDS = 1 / 12, 5.0
"""The intervals get this share of the time allowed, this long, or half of what the ranges took."""
_REACH = 4.0
"""How far a curve follows a parameter that has no bound: an odds ratio of 55, for a logarithm."""


class BoundsAnalysis:
    """The ranges of some queries about one model, set up before any data are read.

    The curves run `against` a quantity; True picks one. `bearing` is the part of the model that
    bears on the queries. `fitted` is the whole if it is finite and small enough, else that part.
    """

    def __init__(
        self, questions: Sequence[Question], against: str | bool, tolerance: float, solver: str
    ) -> None:
        if solver not in SOLVERS:
            raise InputError(f"There is no solver {solver}. There are {listing(SOLVERS)}.")
        if not 1e-6 <= tolerance <= 1:
            raise InputError("The tolerance must lie between 1e-6 and 1.")
        if solver == "scip":
            scip.library()
        self.tolerance, self.solver, self.timed_out = tolerance, solver, False
        texts = _sensitivity_parameters(questions, against)
        asked = [*questions, *map(questions[0].asking, texts)]
        self.idle = _idle_nodes(asked)
        self.fitted = self.bearing = LayeredModel(_without(asked, self.idle))
        if self.idle:
            with contextlib.suppress(NotFiniteError, LimitError):
                self.fitted = LayeredModel(asked)
        estimands = self.bearing.estimands
        self.estimands = [number for query in estimands[: len(questions)] for number in query]
        most = MAX_CURVES if against else MAX_NUMBERS
        if len(self.estimands) > most:
            limit = "limit for curves" if against else "limit"
            raise LimitError(
                f"The query has {len(self.estimands):,} numbers, and the {limit} is {most}. Fix "
                "some levels, as in P(Y=1 | X)."
            )
        self.parameters: dict[str, Estimand] = {}
        for text, numbers in zip(texts, estimands[len(questions) :], strict=True):
            if len(numbers) > 1:
                example = numbers[-1].label
                raise InputError(f"A curve runs against one number, such as {example}; not {text}.")
            self.parameters[text] = numbers[0]

    def answer(self, masses: Masses, tally: Tally) -> Bounds:
        """Return the ranges for a table over the cells of `fitted`, and a tally of `bearing`."""
        began, allowed = time.monotonic(), budget.remaining()
        try:
            cases, observed = self.bearing.fit(self._margin(masses))
            whole_cases = cases
            if self.fitted is not self.bearing:
                whole_cases, whole = self.fitted.fit(masses)
                observed = replace(whole, tolerance=observed.tolerance)
        except OutOfTimeError:
            unknown = (e.range([Ends.unknown()], self.tolerance) for e in self.estimands)
            return Bounds(tuple(unknown), None, timed_out=True)
        self.timed_out |= self.bearing.timed_out or self.fitted.timed_out
        share = 1 / 2 if self.parameters else 1 - _INTERVAL_SHARE * tally.has_units
        with budget.allow(budget.remaining() * share):
            ends = self._ends(cases, self.estimands, self.tolerance)
        result = Bounds(_joined(self.estimands, ends, self.tolerance), observed)
        for span in result.ranges:
            if span.lower > span.upper:
                raise InputError(f"{span.query} has no value at any law that fits the data.")
        if self.fitted is self.bearing and any(span.attained for span in result.ranges):
            result = replace(result, observed_law=replace(observed, in_model=True))
        elif not observed.in_model:
            size = float(tally.sizes.max()) if tally.has_units else math.inf
            with budget.allow(budget.remaining() / 4):
                is_doubted = self.fitted.may_be_refuted(whole_cases, size)
            result = replace(result, observed_law=replace(observed, may_be_refuted=is_doubted))
        notes = self._notes(len(whole_cases), result, len(masses))
        spent = time.monotonic() - began
        with budget.allow(max(allowed * _INTERVAL_SHARE, _INTERVAL_SECONDS, spent / 2)):
            numbers = list(zip(self.estimands, result.ranges, zip(*ends, strict=True), strict=True))
            ranges, reasons = uncertainty.with_intervals(self.bearing, tally, cases, numbers)
        result, notes = replace(result, ranges=ranges), notes + reasons
        if self.parameters:
            result = self._with_curves(cases, result)
            if not self.timed_out and not any(span.curve for span in result.ranges):
                notes.append(f"No law was found at which {result.against} is finite: no curve.")
        result = replace(result, timed_out=self.timed_out, notes=tuple(notes))
        return self._with_idle_tables(whole_cases, self._with_rounding(masses, cases, result))

    def _margin(self, masses: Masses) -> Masses:
        """Sum a table over the variables that do not bear on the queries."""
        if self.fitted is self.bearing:
            return masses
        kept = [self.fitted.spec.variables.index(name) for name in self.bearing.spec.variables]
        margin: dict[tuple[int, ...], Fraction] = {}
        for cell, mass in masses.items():
            key = tuple(cell[k] for k in kept)
            margin[key] = margin.get(key, Fraction()) + mass
        return margin

    def _with_idle_tables(self, whole_cases: Sequence[Case], result: Bounds) -> Bounds:
        """Complete the attaining laws by the tables of the idle nodes, from any law that fits."""
        examples = [case[-1] for case in whole_cases if case[-1].points]
        if self.fitted is self.bearing or not examples:
            return result
        cube = examples[0].fibre.cube
        idle = [name for name in self.idle if name in cube.spec.nodes]
        tables = cube.tables(examples[0].points[0], idle)
        ranges = (
            replace(span, laws=tuple({**law, **tables} for law in span.laws))
            for span in result.ranges
        )
        return replace(result, ranges=tuple(ranges))

    def _with_rounding(self, masses: Masses, cases: Sequence[Case], result: Bounds) -> Bounds:
        """Widen the ranges that hang on the last digit of a table of probabilities."""
        tables = [(t, unit) for t in self._tables(masses) if (unit := rounding.last_digit(t))]
        if result.timed_out or not tables:
            return result
        units = {cell: unit for table, unit in tables for cell in table}
        nearby = []
        for table in rounding.neighbours(masses, units):
            # A known equation may rule a neighbour out.
            with (
                contextlib.suppress(InputError, OutOfTimeError),
                budget.allow(budget.remaining() / 8),
            ):
                other_cases, _ = self.bearing.fit(self._margin(table))
                nearby.append(self._ranges(other_cases, self.estimands, rounding.TOLERANCE))
        band = max(
            rounding.band(self._margin(table), self._margin(dict.fromkeys(table, unit / 2)))
            for table, unit in tables
        )
        ranges, names = [], []
        for estimand, span, *others in zip(self.estimands, result.ranges, *nearby, strict=True):
            if rounding.matters(span, others, max(units.values())):
                names.append(span.query)
                banded = [[feasible.within(band) for feasible in case] for case in cases]
                with budget.allow(min(budget.remaining() / 8, _BAND_SECONDS)):
                    span = rounding.widened(span, others, *self._ranges(banded, [estimand], 1.0))
            ranges.append(span)
        if not names:
            return result
        note = (
            f"The range of {listing(names)} hangs on the last digit of the probabilities, so it "
            "covers all tables that round to these."
        )
        return replace(result, ranges=tuple(ranges), notes=(note, *result.notes))

    def _tables(self, masses: Masses) -> Iterator[Masses]:
        """Yield the table of each sample or arm that a band can be put around.

        Beside an open latent, an arm enters the outer range by exact equations.
        """
        for block in blocks_of(self.fitted.cube):
            if not (block.population.do and self.fitted.spec.undeclared):
                yield {cell: x for cell, x in masses.items() if cell[: len(block.key)] == block.key}

    def _ranges(
        self, cases: Sequence[Case], estimands: Sequence[Estimand], tolerance: float
    ) -> tuple[Range, ...]:
        return _joined(estimands, self._ends(cases, estimands, tolerance), tolerance)

    def _ends(
        self, cases: Sequence[Case], estimands: Sequence[Estimand], tolerance: float
    ) -> list[list[Ends]]:
        """Return what is found of each number in each case."""
        ends = [[Ends.unknown() for _ in estimands] for _ in cases]
        for done, (case, case_ends) in enumerate(zip(cases, ends, strict=True)):
            try:
                with budget.allow(budget.remaining() / (len(cases) - done)):
                    self.bearing.close(case, estimands, case_ends, tolerance, self.solver)
            except OutOfTimeError:
                self.timed_out = True
        return ends

    def _with_curves(self, cases: Sequence[Case], result: Bounds) -> Bounds:
        """Hold the first parameter that the data leave open at each value of a grid."""
        grids = {}
        for text, parameter in self.parameters.items():
            with budget.allow(budget.remaining() / 5):
                (span,) = self._ranges(cases, [parameter], _CURVE_TOLERANCE)
            grids[text] = _grid(span)
            if len(grids[text]) > 1:
                break
        text, grid = max(grids.items(), key=lambda option: len(option[1]))
        parameter, tolerance = self.parameters[text], max(self.tolerance, _CURVE_TOLERANCE)
        points, parts = [], cases
        try:
            for done, value in enumerate(budget.track("Tracing the curve", grid)):
                with budget.allow(budget.remaining() / (len(grid) - done) ** 0.8):
                    parts = [
                        _held(parameter, value, *pair) for pair in zip(cases, parts, strict=True)
                    ]
                    points.append((value, self._ranges(parts, self.estimands, tolerance)))
        except OutOfTimeError:
            self.timed_out = True
        ranges = []
        for k, whole in enumerate(result.ranges):
            curve = [(value, _within(spans[k], whole)) for value, spans in points]
            possible = ((value, part) for value, part in curve if part.lower <= part.upper)
            ranges.append(replace(whole, curve=tuple(possible)))
        return replace(result, ranges=tuple(ranges), against=text)

    def _notes(self, ties: int, result: Bounds, filled: int) -> list[str]:
        notes = []
        if self.idle and self.fitted is self.bearing:
            notes.append(
                f"{listing(self.idle)} cannot bear on the query, so the fit and the attaining laws "
                "are those of the other nodes."
            )
        if ties > 1:
            notes.append(
                f"{ties} observed laws were found equally likely. The ranges cover them all."
            )
        if empty := len(self.fitted.cube.cells) - filled:
            notes.append(
                f"{empty} of the {empty + filled} observed cells {'is' if empty == 1 else 'are'} "
                "empty. Laws that put probability 0 there are allowed, so a query that `check` "
                "calls identified can have a range."
            )
        if open_latents := self.fitted.spec.undeclared:
            fit = ", as does the fit to the counts."
            if self.fitted.fits_inner:
                fit = ". The counts were fitted with a few states for each latent."
            notes.append(
                f"The outer range allows any state space for {listing(open_latents)}, and uses "
                f"only the independences among the other nodes{fit}"
            )
            if not result.closed:
                notes[-1] += " So a gap between the ranges may be the method's."
        names = [span.query for span in result.ranges if not span.attained]
        if names and not self.timed_out and result.observed_law and result.observed_law.in_model:
            notes.append(
                f"No law was found that fits and gives {listing(names)} a value. It may divide 0 "
                "by 0, or be conditioned on something that never happens."
            )
        return notes


def _joined(
    estimands: Sequence[Estimand], ends: Sequence[Sequence[Ends]], tolerance: float
) -> tuple[Range, ...]:
    return tuple(
        estimand.range(by_case, tolerance)
        for estimand, *by_case in zip(estimands, *ends, strict=True)
    )


def _idle_nodes(questions: Sequence[Question]) -> tuple[str, ...]:
    """Return the nodes that bear on no query. A whole law has a range for each of its cells."""
    spec = questions[0].spec
    if spec.samples or any(question.query.keyword for question in questions):
        return ()
    idle = (set(relevance.idle_nodes(question)) for question in questions)
    return spec.ordered(set.intersection(*idle))


def _without(questions: Sequence[Question], idle: Sequence[str]) -> Sequence[Question]:
    if not idle:
        return questions
    smaller = relevance.without(questions[0].spec, idle)
    return [question.on(smaller) for question in questions]


def _sensitivity_parameters(questions: Sequence[Question], against: str | bool) -> list[str]:
    """By default, try each free parameter, then each variable's log odds ratio with its indicator.

    The query's variables come first.
    """
    if against is not True:
        return [against] if against else []
    spec = questions[0].spec
    if not spec.indicators and not spec.outside_families:
        raise InputError("No variable can be missing, so name a quantity with --against.")
    named = [name for question in questions for name in question.query.nodes]
    names = [name for name in dict.fromkeys([*named, *spec.variables]) if name in spec.indicator_of]
    ratios = (_log_odds_ratio(spec, name) for name in names if spec.nodes[name].levels)
    return [*map(quoted, spec.outside_families), *ratios]


def _log_odds_ratio(spec: Spec, name: str) -> str:
    count = len(spec.nodes[name].levels)
    variable = quoted(name) if count == 2 else spec.term(name, count - 1)
    return f"logOR({variable}, {quoted(spec.indicator_of[name])})"


def _grid(span: Range) -> list[float]:
    if not span.attained or span.attained[0] == math.inf or span.attained[1] == -math.inf:
        return []
    low, high = span.attained
    if high - low < _CURVE_TOLERANCE:
        return [low]
    if span.lower == -math.inf:
        low = max(low, min(-_REACH, high - _REACH))
    if span.upper == math.inf:
        high = min(high, max(_REACH, low + _REACH))
    # Just inside the ends, since rounding may have moved them out.
    inset = 1e-8 * max(1, abs(low), abs(high))
    first = low if low == -_REACH else low + inset
    last = high if high == _REACH else high - inset
    return [round(value, 10) + 0.0 for value in np.linspace(first, last, _POINTS).tolist()]


def _held(parameter: Estimand, value: float, case: Case, before: Case) -> Case:
    """Return the part of a case at one value of a parameter, starting from the value before."""
    return [
        feasible.given(ex.subtract(expr, Fraction(value)), [*near.points, *feasible.points])
        for expr, feasible, near in zip(parameter.expressions, case, before, strict=False)
    ]


def _within(part: Range, whole: Range) -> Range:
    """A part of the laws cannot have a wider outer range than the whole."""
    low, high = part.attained or (math.inf, -math.inf)
    lower, upper = max(part.lower, min(whole.lower, low)), min(part.upper, max(whole.upper, high))
    return replace(part, lower=lower, upper=upper, laws=())
