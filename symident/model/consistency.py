"""Find known statements that contradict each other, and inequalities that can only be equations.

Each probability, mean, parameter and nonlinear term is taken as an unknown of its own, which leaves
a linear system. Fourier-Motzkin elimination decides it exactly. What it finds is true of the model,
but it does not see all that the graph implies, so an engine must still find a law.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Literal, NamedTuple

from symident.errors import InputError
from symident.model import expressions as ex
from symident.model.expressions import Apply, Event, Expr, Parameter, Prob
from symident.model.free_parameters import parameter_range
from symident.model.queries import Query, as_event, assignments
from symident.model.query_text import Syntax
from symident.model.restrictions import Equation, Inequality
from symident.model.spec import Spec
from symident.model.supports import support_of

_MOST_ROWS = 200
"""Past this, nothing is found."""
_MOST_CELLS = 256
_ONE = Fraction(1)

Sign = Literal["=", ">=", ">"]

_DENIALS: dict[Sign, Sign] = {">": ">=", ">=": ">"}
"""To deny that x compares so with 0 is to say that -x compares in the other way."""


class Claim(NamedTuple):
    """How an expression compares with 0, by the statement with this text."""

    expr: Expr
    sign: Sign
    text: str


@dataclass(frozen=True)
class _Row:
    """A sum of multiples of terms, compared with 0. The term 1 carries the constant."""

    terms: dict[Expr, Fraction]
    sign: Sign
    sources: frozenset[str] = frozenset()
    """The statements that it follows from."""

    def without(self, term: Expr, pivot: "_Row") -> "_Row":
        """Add the multiple of another row that removes a term."""
        scale = -self.terms[term] / pivot.terms[term]
        terms = dict(self.terms)
        for key, x in pivot.terms.items():
            terms[key] = terms.get(key, 0) + scale * x
        sign = pivot.sign if pivot.sign == ">" else self.sign
        return _Row({key: x for key, x in terms.items() if x}, sign, self.sources | pivot.sources)


def reconciled(
    spec: Spec, known: Sequence[Query]
) -> tuple[list[Equation], list[Inequality], dict[str, str]]:
    """Return the statements' equations and inequalities, and the statement that each is part of.

    An inequality that follows from the equations is left out. One that cannot be strict is an
    equation.
    """
    equations = [(each.text, cell) for each in known if each.is_equation for cell in each.cells]
    bounds = [(each.text, bound) for each in known for bound in each.inequalities]
    origins = {label: text for text, (label, _) in equations if label != text}
    origins |= {bound.text: text for text, bound in bounds if bound.text != text}
    listed = [cell for _, cell in equations]
    equal = [row for text, (_, gap) in equations for row in _rows(spec, gap, "=", text)]
    signed = [(bound.excess, bound.is_strict, text) for text, bound in bounds]
    rows = [r for x, strict, text in signed for r in _rows(spec, x, ">" if strict else ">=", text)]
    # Bounds and estimates allow equations that put a probability at 0.
    is_positive = bool(bounds) and not spec.distributions and not spec.with_zeros
    terms = dict.fromkeys(term for row in equal + rows for term in row.terms)
    ranges = [row for term in terms for row in _range(spec, term, is_positive)]
    rows += equal + ranges
    if clash := _contradiction(rows):
        raise refusal(spec, [each.text for each in known if each.text in clash.sources])
    inequalities = []
    for text, bound in bounds:
        shortfall = ex.subtract(Fraction(0), bound.excess)
        broken = _rows(spec, shortfall, ">=" if bound.is_strict else ">")
        if _contradiction([*equal, *ranges, *broken]):
            continue
        if bound.is_strict or not _contradiction(rows + _rows(spec, bound.excess, ">")):
            inequalities.append(bound)
        else:
            equal += _rows(spec, bound.excess, "=")
            listed.append((_as_equation(spec, bound.text), bound.excess))
            origins[listed[-1][0]] = text
    return listed, inequalities, origins


def claims_of(known: Sequence[Query]) -> list[Claim]:
    claims = [Claim(x, "=", each.text) for each in known if each.is_equation for _, x in each.cells]
    for each in known:
        claims += (
            Claim(x.excess, ">" if x.is_strict else ">=", each.text) for x in each.inequalities
        )
    return claims


def clashing(spec: Spec, claims: Sequence[Claim], may_vanish: bool) -> list[str]:
    """Return the texts of some claims that no law meets together, if any are found.

    This looks further than `reconciled`: at the signs of odds ratios, and at the joint law's cells.
    """
    is_positive = not may_vanish or any(claim.sign != "=" for claim in claims)
    is_positive &= not spec.is_cut_off
    rows = [row for claim in claims for row in _rows(spec, *claim)]
    terms = list(dict.fromkeys(term for row in rows for term in row.terms))
    ranges = (_range(spec, term, is_positive and _is_uncertain(spec, term)) for term in terms)
    ranged = [*rows, *itertools.chain(*ranges)]
    clash = _contradiction([*ranged, *_odds_signs(spec, terms, ranged)])
    if not clash and is_positive:
        clash = _contradiction(_in_cells(spec, rows))
    texts = dict.fromkeys(claim.text for claim in claims)
    return [text for text in texts if clash and text in clash.sources]


def _is_uncertain(spec: Spec, term: Expr) -> bool:
    """Say whether the structural zeros are seen to let a term's event both happen and fail."""
    if not spec.with_zeros or isinstance(term, Apply):  # An odds ratio with a zero is read as 0.
        return True
    if not isinstance(term, Prob) or term.integral:
        return False
    options = {name: range(spec.level_count(name)) for name, _ in term.event} | dict(term.given)
    cells = filter(spec.possible, itertools.islice(ex.grid(options), _MOST_CELLS))
    return len({all(cell[name] in levels for name, levels in term.event) for cell in cells}) == 2


def _odds_signs(spec: Spec, terms: Sequence[Expr], rows: list[_Row]) -> Iterator[_Row]:
    """The odds ratio of a binary node lies on the side of 1 that its ratio of chances does."""
    for ratio in (term for term in terms if isinstance(term, Apply) and term.op == "either"):
        for form in ratio.args:
            first, _, second, _ = ex.leaves(form) if len(ex.leaves(form)) == 4 else [None] * 4
            if not (isinstance(first, Prob) and isinstance(second, Prob)) or first.integral:
                continue
            is_binary = [spec.level_count(name) for name, _ in first.event] == [2]
            gap = ex.subtract(first, second)
            if not is_binary or not _row(spec, gap, "=").terms.keys() <= {*terms, _ONE}:
                continue
            for side, (sign, denial) in itertools.product((_ONE, -_ONE), _DENIALS.items()):
                denied = _row(spec, ex.combine("*", side, ex.subtract(_ONE, ratio)), denial)
                if proof := _contradiction([*rows, denied]):
                    yield _row(spec, ex.combine("*", side, gap), sign, *proof.sources)


def _in_cells(spec: Spec, rows: Sequence[_Row]) -> list[_Row]:
    """Write each row whose terms have one condition in the positive cells of the joint law."""
    linear = [(row, given) for row in rows if (given := _condition(row)) is not None]
    nodes = ex.nodes_named(*(term for row, _ in linear for term in row.terms))
    if math.prod(map(spec.level_count, nodes)) > _MOST_CELLS:
        return []

    def weight(row: _Row, given: Event, cell: dict[str, int]) -> Fraction:
        events = ((t.joint if isinstance(t, Prob) else given, x) for t, x in row.terms.items())
        return sum((x for e, x in events if all(cell[n] in ks for n, ks in e)), Fraction(0))

    # Cells that have the same weight in every row are one unknown.
    columns: dict[tuple[Fraction, ...], Expr] = {
        tuple(weight(*each, cell) for each in linear): Prob(as_event({n: {cell[n]} for n in cell}))
        for cell in filter(spec.possible, assignments(spec, nodes))
    }
    written = [
        replace(row, terms={cell: column[k] for column, cell in columns.items() if column[k]})
        for k, (row, _) in enumerate(linear)
    ]
    return written + [_Row({cell: _ONE}, ">") for cell in columns.values()]


def _condition(row: _Row) -> Event | None:
    """Return the condition that all of a row's terms have, if they are plain probabilities."""
    terms = row.terms.keys() - {_ONE}
    givens = {t.given if isinstance(t, Prob) and not t.integral else None for t in terms}
    return givens.pop() if len(givens) == 1 else None


def refusal(spec: Spec, texts: Sequence[str]) -> InputError:
    suspects = "the ranges under [parameters]" if spec.intervals else "the graph"
    return InputError(
        f"No law with every probability strictly between 0 and 1 satisfies {'; '.join(texts)}. "
        f"Check the known values, and {suspects}.",
        texts[-1],
        length=len(texts[-1]),
    )


def _as_equation(spec: Spec, text: str) -> str:
    syntax = Syntax.of(text, spec.parameters)
    sign = syntax.tree.children[1]
    return f"{syntax.text[: sign.start_pos]}={syntax.text[sign.end_pos :]}"


def _rows(spec: Spec, expr: Expr, sign: Sign, *sources: str) -> list[_Row]:
    """Say how an expression compares with 0, and for a logarithm how its argument does with 1."""
    forms = [expr]
    match list(ex.collected(expr).items()):
        case [(Apply("log", (ratio,)), scale)]:
            forms.append(ex.combine("*", scale, ex.subtract(ratio, _ONE)))
    return [_row(spec, form, sign, *sources) for form in forms]


def _row(spec: Spec, expr: Expr, sign: Sign, *sources: str) -> _Row:
    terms: dict[Expr, Fraction] = {}
    for scale, term in ex.summands(expr):
        for x, part in _parts(spec, term):
            terms[part] = terms.get(part, 0) + scale * x
    return _Row({term: x for term, x in terms.items() if x}, sign, frozenset(sources))


def _parts(spec: Spec, term: Expr) -> list[tuple[Fraction, Expr]]:
    """Write a term in a standard way: P(Y=0) is 1 - P(Y=1) for a binary Y."""
    match term:
        case Fraction():
            return [(term, _ONE)]
        case Prob(((name, (0,)),), given, None) if spec.level_count(name) == 2:
            return [(_ONE, _ONE), (-_ONE, Prob(((name, (1,)),), given))]
    return [(_ONE, term)]


def _range(spec: Spec, term: Expr, is_open: bool) -> Iterator[_Row]:
    low: Fraction | None = None
    high: Fraction | None = None
    if ex.is_probability(term):
        low, high = Fraction(0), _ONE
        event = term.event if isinstance(term, Prob) and not term.integral else ()
        is_open &= any(len(levels) < spec.level_count(name) for name, levels in event)
    elif isinstance(term, Prob | ex.Causal) and term.integral:
        low, high, is_open = _range_of_mean(spec, term, term.integral)
    elif isinstance(term, Apply) and term.op == "either":
        low = Fraction(0)
    elif isinstance(term, Parameter):
        low, high = parameter_range(spec, term.name)
        is_open = True
    if low is not None:
        yield _Row({term: _ONE, _ONE: -low}, ">" if is_open else ">=")
    if high is not None:
        yield _Row({term: -_ONE, _ONE: high}, ">" if is_open else ">=")


def _range_of_mean(
    spec: Spec, term: Prob | ex.Causal, integral: ex.Integral
) -> tuple[Fraction | None, Fraction | None, bool]:
    """Return the ends that a variable's values give the mean of its power, and if they are open."""
    base, power = integral.integrand, _ONE
    match base:
        case Apply("^", (inner, Fraction() as exponent)):
            base, power = inner, exponent
    if not isinstance(base, ex.Variable) or base.values or integral.point:
        return None, None, False
    support = support_of(spec, base.node)
    is_signed = support.kind in ("positive", "count")
    is_open = support.kind == "positive" and not support.atoms and not integral.on(term.event)
    low = Fraction(0) if is_signed or power % 2 == 0 else None
    return low, _ONE if support.is_share else None, is_open


def _contradiction(rows: Sequence[_Row]) -> _Row | None:
    """Return a false claim about a number that follows from the rows, if one is found."""
    left = list(rows)
    while True:
        for row in (row for row in left if row.terms.keys() <= {_ONE}):
            x = row.terms.get(_ONE, 0)
            if not {"=": x == 0, ">=": x >= 0, ">": x > 0}[row.sign]:
                return row
        left = [row for row in left if row.terms.keys() - {_ONE}]
        if not left or len(left) > _MOST_ROWS:
            return None
        pivot = next((row for row in left if row.sign == "="), left[0])
        term = next(term for term in pivot.terms if term != _ONE)
        holding = [row for row in left if term in row.terms]
        left = [row for row in left if term not in row.terms]
        if pivot.sign == "=":
            left += [row.without(term, pivot) for row in holding if row is not pivot]
        else:
            below = [row for row in holding if row.terms[term] < 0]
            left += [a.without(term, b) for a in holding if a.terms[term] > 0 for b in below]
