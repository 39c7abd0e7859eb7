"""Answer a question about bounds: the ranges, their curves against a parameter, and the notes."""

import contextlib
import decimal
import math
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np

from symident import budget
from symident.bounds import rounding, scip
from symident.bounds.ranges import End, Ends
from symident.bounds.results import Bounds, Range
from symident.bounds.search import is_closed
from symident.bounds.study import Case, Cell, Study, refuse_unless_categorical
from symident.errors import InputError, LimitError, OutOfTimeError
from symident.model import expressions as ex
from symident.model.expressions import Causal, Prob
from symident.model.names import listing, quoted
from symident.model.query_reader import read_query
from symident.model.spec import Spec

SOLVERS = ("auto", "own", "scip")
MAX_NUMBERS = 256
MAX_CURVES = 12

_POINTS = 21
_BAND_SECONDS = 2.0
_CURVE_TOLERANCE = 1e-3
_REACH = 4.0
"""How far a curve follows a parameter that has no bound: an odds ratio of 55, for a logarithm."""
_METHODS = ("linear program", "branch and bound", "SCIP", "formula")


class Question:
    def __init__(self, spec: Spec, against: str | bool, tolerance: float, solver: str) -> None:
        if solver not in SOLVERS:
            raise InputError(f"There is no solver {solver}. There are {listing(SOLVERS)}.")
        if not 1e-6 <= tolerance <= 1:
            raise InputError("The tolerance must lie between 1e-6 and 1.")
        if solver == "scip":
            scip.library()
        self.tolerance, self.solver, self.timed_out = tolerance, solver, False
        refuse_unless_categorical(spec)
        self.parameters = _parameters(spec, against)
        self.study = Study(spec, [*spec.queries, *self.parameters])
        self.cells = [
            cell for text in dict.fromkeys(spec.queries) for cell in self.study.cells[text]
        ]
        if len(self.cells) > (most := MAX_CURVES if against else MAX_NUMBERS):
            raise LimitError(
                f"The query has {len(self.cells):,} numbers, and the limit"
                f"{' for curves' * bool(against)} is {most}. Fix some levels, as in P(Y=1 | X)."
            )
        for text in self.parameters:
            if len(self.study.cells[text]) > 1:
                example = self.study.cells[text][-1][0]
                raise InputError(f"A curve runs against one number, such as {example}; not {text}.")

    def answer(self, masses: rounding.Masses) -> Bounds:
        try:
            cases, law = self.study.fit(masses)
        except OutOfTimeError:
            ranges = (_range(cell, [Ends.unknown()], self.tolerance) for cell in self.cells)
            return Bounds(tuple(ranges), None, timed_out=True)
        self.timed_out |= self.study.timed_out
        if self.study.spec.undeclared:
            law = replace(law, in_model=any(own.found for case in cases for own in case[1:]))
        with budget.allow(budget.remaining() / (2 if self.parameters else 1)):
            result = Bounds(self._ranges(cases, self.cells, self.tolerance), law)
        for own in result.ranges:
            if own.lower > own.upper:
                raise InputError(f"{own.query} has no value at any law that fits the data.")
        notes = self._notes(cases, result, len(masses))
        if self.parameters:
            result = self._with_curves(cases, result)
            if not self.timed_out and not any(own.curve for own in result.ranges):
                notes.append(f"No law was found at which {result.against} is finite: no curve.")
        result = replace(result, timed_out=self.timed_out, notes=tuple(notes))
        return self._with_rounding(masses, cases, result)

    def _with_rounding(
        self, masses: rounding.Masses, cases: Sequence[Case], result: Bounds
    ) -> Bounds:
        """Widen the ranges that hang on the last digit of a table of probabilities."""
        if result.timed_out or (unit := rounding.last_digit(masses)) is None:
            return result
        nearby = []
        for table in rounding.neighbours(masses, unit):
            # A known equation may rule a neighbour out.
            with (
                contextlib.suppress(InputError, OutOfTimeError),
                budget.allow(budget.remaining() / 8),
            ):
                nearby.append(
                    self._ranges(self.study.fit(table)[0], self.cells, rounding.TOLERANCE)
                )
        ranges, names = [], []
        for cell, own, *others in zip(self.cells, result.ranges, *nearby, strict=True):
            if rounding.matters(own, others, unit):
                names.append(own.query)
                banded = [self.study.within(case, rounding.band(masses, unit)) for case in cases]
                with budget.allow(min(budget.remaining() / 8, _BAND_SECONDS)):
                    own = rounding.widened(own, others, *self._ranges(banded, [cell], 1.0))
            ranges.append(own)
        if not names:
            return result
        note = (
            f"The range of {listing(names)} hangs on the last digit of the probabilities, so it "
            "covers all tables that round to these."
        )
        return replace(result, ranges=tuple(ranges), notes=(note, *result.notes))

    def _ranges(
        self, cases: Sequence[Case], cells: Sequence[Cell], tolerance: float
    ) -> tuple[Range, ...]:
        ends = [[Ends.unknown() for _ in cells] for _ in cases]
        for done, (case, own) in enumerate(zip(cases, ends, strict=True)):
            try:
                with budget.allow(budget.remaining() / (len(cases) - done)):
                    self.study.close(case, cells, own, tolerance, self.solver)
            except OutOfTimeError:
                self.timed_out = True
        return tuple(_range(cell, own, tolerance) for cell, *own in zip(cells, *ends, strict=True))

    def _with_curves(self, cases: Sequence[Case], result: Bounds) -> Bounds:
        """Hold the first parameter that the data leave open at each value of a grid."""
        options = []
        for text in self.parameters:
            with budget.allow(budget.remaining() / 5):
                (span,) = self._ranges(cases, self.study.cells[text], _CURVE_TOLERANCE)
            options.append((text, _grid(span)))
            if len(options[-1][1]) > 1:
                break
        text, grid = max(options, key=lambda option: len(option[1]))
        ((_, parameter),) = self.study.cells[text]
        points, parts = [], cases
        try:
            for done, value in enumerate(budget.track("Tracing the curve", grid)):
                with budget.allow(budget.remaining() / (len(grid) - done) ** 0.8):
                    parts = [
                        _held(parameter, value, *pair) for pair in zip(cases, parts, strict=True)
                    ]
                    tolerance = max(self.tolerance, _CURVE_TOLERANCE)
                    points.append((value, self._ranges(parts, self.cells, tolerance)))
        except OutOfTimeError:
            self.timed_out = True
        ranges = []
        for k, whole in enumerate(result.ranges):
            curve = ((value, _within(own[k], whole)) for value, own in points)
            ranges.append(replace(whole, curve=tuple(p for p in curve if p[1].lower <= p[1].upper)))
        return replace(result, ranges=tuple(ranges), against=text)

    def _notes(self, cases: Sequence[Case], result: Bounds, filled: int) -> list[str]:
        spec, notes = self.study.spec, []
        if len(cases) > 1:
            notes.append(
                f"{len(cases)} observed laws were found equally likely. The ranges cover them all."
            )
        if empty := len(self.study.layers[0].laws.cells) - filled:
            notes.append(
                f"{empty} of the {empty + filled} observed cells {'is' if empty == 1 else 'are'} "
                "empty. Laws that put probability 0 there are allowed, so a query that `check` "
                "calls identified can have a range."
            )
        if spec.undeclared:
            notes.append(
                f"The outer range allows any state space for {listing(spec.undeclared)}, and uses "
                "only the independences among the other nodes, as does the fit to the counts."
                + " So a gap between the ranges may be the method's."
                * (not result.closed)
            )
        names = [own.query for own in result.ranges if not own.attained]
        if names and not self.timed_out and result.observed_law and result.observed_law.in_model:
            notes.append(
                f"No law was found that fits and gives {listing(names)} a value. It may divide 0 "
                "by 0, or be conditioned on something that never happens."
            )
        return notes


def _parameters(spec: Spec, against: str | bool) -> list[str]:
    """By default, try each variable's log odds ratio with its indicator, the query's first."""
    if against is not True:
        return [against] if against else []
    if not spec.indicators:
        raise InputError("No variable can be missing, so name a quantity with --against.")
    named = [name for text in spec.queries for name in read_query(spec, text).nodes]
    names = [name for name in dict.fromkeys([*named, *spec.variables]) if name in spec.indicator_of]
    texts = []
    for name in names:
        count = len(spec.nodes[name].levels)
        variable = quoted(name) if count == 2 else spec.term(name, count - 1)
        texts.append(f"logOR({variable}, {quoted(spec.indicator_of[name])})")
    return texts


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
    grid = np.linspace(low + inset * (low != -_REACH), high - inset * (high != _REACH), _POINTS)
    return [round(value, 10) + 0.0 for value in grid.tolist()]


def _held(parameter: Sequence[ex.Expr], value: float, case: Case, before: Case) -> Case:
    return [
        setting.given(ex.subtract(expr, Fraction(value)), [*near.found, *setting.found])
        for expr, setting, near in zip(parameter, case, before, strict=False)
    ]


def _within(part: Range, whole: Range) -> Range:
    """A part of the laws cannot have a wider outer range than the whole."""
    low, high = part.attained or (math.inf, -math.inf)
    lower, upper = max(part.lower, min(whole.lower, low)), min(part.upper, max(whole.upper, high))
    return replace(part, lower=lower, upper=upper, laws=())


def _range(cell: Cell, cases: Sequence[Ends], tolerance: float) -> Range:
    """Join the cases' ends, and round them to ten digits: the outer ones outward."""
    label, (*_, expr) = cell
    evident = (0.0, -1.0) if isinstance(expr, Prob | Causal) else (-math.inf, -math.inf)
    outer, proved, best, closed = [], [], [], True
    for floor, ends in zip(evident, zip(*cases, strict=True), strict=True):
        end: End = min(ends, key=lambda end: (end.best, not end.law))
        bound = max(floor, min(end.best, *(other.bound for other in ends)))
        mode = decimal.ROUND_HALF_EVEN if end.method == "formula" else decimal.ROUND_FLOOR
        outer.append(_rounded(bound, mode))
        proved.append(
            _rounded(max(floor, min(bound, *(e.proved for e in ends))), decimal.ROUND_FLOOR)
        )
        best.append(end)
        closed &= is_closed(bound, end.best, tolerance)
    found = [end.law for end in best if end.law]
    low, high = (
        _rounded(max(e.best, b), decimal.ROUND_HALF_EVEN) for e, b in zip(best, outer, strict=True)
    )
    return Range(
        label,
        outer[0] + 0.0,
        0.0 - outer[1],
        (low + 0.0, 0.0 - high) if len(found) == 2 else None,
        (proved[0] + 0.0, 0.0 - proved[1]),
        closed,
        max((end.method for ends in cases for end in ends), key=_METHODS.index),
        tuple(laws.tables(point) for laws, point in found),
    )


def _rounded(value: float, mode: str) -> float:
    return float(decimal.Context(prec=10, rounding=mode).create_decimal(value))
