"""Stand a few levels in for a continuous outcome that has limits.

The thresholds that the question names cut the range into bands. A seen value is split between the
two ends of its band, in the shares that keep its mean. Every mean and every chance of a threshold
then keeps its value, and a missing value is at its most extreme at the ends of a band.

The levels are a noisy copy of the outcome, so its children may depend on each other and on its
parents given that copy. The graph gets those edges (Shachter 1986). Each law of the model thus has
a finite one with the same query, and the outer range holds. The converse needs more: see `_doubt`.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from symident.bounds.records import Range
from symident.bounds.tally import Pieces
from symident.data.columns import Column
from symident.data.sample import Sample
from symident.errors import InputError
from symident.model import expressions as ex
from symident.model import independence, integrands, relevance
from symident.model.expressions import Apply, Causal, Comparison, Expr, Mediated, Prob, Variable
from symident.model.levels import items
from symident.model.names import clean, listing, number_in, quoted
from symident.model.queries import Query
from symident.model.query_reader import settled
from symident.model.question import Question
from symident.model.spec import Spec
from symident.model.stand_ins import number_label
from symident.numerics.arrays import Floats

Limits = dict[str, tuple[Fraction, Fraction]]
RangeOption = str | Sequence[str] | Mapping[str, Sequence[float]] | None

_OPEN = Fraction(1, 10**10)
"""How far inside an open end of a band its level lies, as a share of the range."""
_POINT = 1e-6
_ADVICE = 'Write a range as a name and two finite limits, the lower first: "Y=0,52".'


def read_limits(spec: Spec, ranges: RangeOption) -> Limits:
    """Read `--range`."""
    if isinstance(ranges, Mapping):
        pairs = [(name, [*map(str, np.ravel(ends).tolist())]) for name, ends in ranges.items()]
    else:
        texts = ranges if isinstance(ranges, list | tuple) else [] if ranges is None else [ranges]
        value = r"[\[(]?\s*([^\s,;]+)\s*,\s*([^\s,;\])]+)\s*[\])]?"
        found = (match for text in texts for match in items(str(text), value, _ADVICE))
        pairs = [((match[1] or "").strip("`"), [match[2], match[3]]) for match in found]
    limits: Limits = {}
    for name, texts in pairs:
        ends = [end for end in map(number_in, texts) if end is not None and abs(end) < 1e15]
        if not name or not len(texts) == len(ends) == 2 or ends[0] >= ends[1]:
            raise InputError(_ADVICE)
        node = spec.node(clean(str(name)))
        if node.role != "variable" or node.levels or node.family:
            raise InputError(
                f"A range is for a measured variable with no levels and no family, which "
                f"{node.name} is not. Take it out of --range, or declare it as continuous."
            )
        if node.name in limits:
            raise InputError(f"{node.name} has two ranges. Give it one.")
        limits[node.name] = ends[0], ends[1]
    return limits


def marked(spec: Spec, limits: Limits, continuous: bool) -> Spec:
    """A continuous variable gets no levels from the data, but has no mass at any one value."""
    nodes = {name: replace(spec.nodes[name], continuous=continuous) for name in limits}
    return replace(spec, nodes={**spec.nodes, **nodes}) if limits else spec


def refuse_outside(columns: Mapping[str, Sequence[Column]], limits: Limits) -> None:
    for name, (low, high) in limits.items():
        numbers = columns[name][0].numbers()
        is_outside = (numbers < float(low)) | (numbers > float(high))
        why = f"which is outside the range {number_label(low)} to {number_label(high)}"
        columns[name][0].refuse(is_outside, why, "Correct it, or widen the range.", coded=True)


class _Bands(NamedTuple):
    """The values of one variable that the question's comparisons do not tell apart."""

    cuts: list[tuple[str, Fraction]]
    ends: dict[tuple[bool, ...], tuple[Fraction, Fraction]]
    """The least and the greatest level at which the comparisons come out in each way."""
    is_averaged: bool

    @classmethod
    def of(
        cls, name: str, limits: tuple[Fraction, Fraction], statements: Sequence[Query]
    ) -> "_Bands":
        (low, high), uses = limits, [_use(statement, name) for statement in statements]
        cuts, is_averaged = [cut for own, _ in uses for cut in own], any(use[1] for use in uses)
        step = Fraction(10) ** math.floor(math.log10(high - low)) * _OPEN
        levels = {low, high, *(at + k * step for _, at in cuts for k in (-1, 0, 1))}
        ends: dict[tuple[bool, ...], tuple[Fraction, Fraction]] = {}
        for level in sorted(x for x in levels if low <= x <= high):
            way = tuple(integrands.COMPARISONS[sign](level, at) for sign, at in cuts)
            ends[way] = ends.get(way, (level,))[0], level
        if len(ends) > 1 and not is_averaged:
            ends = {way: (first, first) for way, (first, _) in ends.items()}
        return cls(cuts, ends, is_averaged)

    @property
    def levels(self) -> list[Fraction]:
        return sorted({end for pair in self.ends.values() for end in pair})

    def split(self, values: Floats) -> tuple[Floats, Floats]:
        """Return the levels below the values and then those above, with the share of each."""
        levels, upper = np.full((2, len(values)), np.nan), np.zeros(len(values))
        for way, (low, high) in self.ends.items():
            inside = ~np.isnan(values)
            for (sign, at), holds in zip(self.cuts, way, strict=True):
                inside &= integrands.COMPARISONS[sign](values, float(at)) == holds
            levels[:, inside] = [[self.levels.index(low)], [self.levels.index(high)]]
            if low < high:
                upper[inside] = np.clip((values[inside] - float(low)) / float(high - low), 0, 1)
        return levels.ravel(), np.r_[1 - upper, upper]


class Outcomes:
    """Some questions, restated with levels for the variables that have limits and bear on them.

    `doubt` says why the ranges may be wider than the sharp ones, and is empty if they are sharp.
    """

    def __init__(self, questions: Sequence[Question], against: str | bool, limits: Limits) -> None:
        self.questions, self.against, self.doubt = questions, against, ""
        self.bands: dict[str, _Bands] = {}
        if not limits:
            return
        spec = questions[0].spec
        if against is True:
            self.against = _shift(spec, [n for q in questions for n in q.query.nodes], limits)
        curves = [questions[0].asking(self.against)] if isinstance(self.against, str) else []
        asked = [*questions, *curves]
        idle = set() if spec.samples else set(spec.nodes)
        idle.intersection_update(*map(relevance.idle_nodes, asked))
        if idle.issuperset(limits):
            return
        spec = finite = relevance.without(spec, idle) if idle else spec
        statements = [*(each.query for each in asked), *questions[0].on(spec).statements.values()]
        for name in spec.ordered(limits.keys() - idle):
            self.bands[name] = _Bands.of(name, limits[name], statements)
            finite = _with_reversed_edges(finite, name, statements)
        labels = {name: tuple(map(number_label, own.levels)) for name, own in self.bands.items()}
        finite = settled(finite.declaring(labels))
        self.questions = [question.on(finite) for question in questions]
        doubts = (_doubt(spec, finite, n, own.is_averaged) for n, own in self.bands.items())
        self.doubt = next(filter(None, doubts), "")

    def pieces(self, sample: Sample) -> Pieces:
        """Split each row between the levels on either side of its values."""
        rows, parts, columns = Pieces.whole(sample)
        for name, bands in self.bands.items():
            levels, shares = bands.split(columns[name])
            kept = np.flatnonzero(shares)
            source = kept % len(rows)
            columns = {other: column[source] for other, column in columns.items()}
            columns[name], rows, parts = levels[kept], rows[source], parts[source] * shares[kept]
        return Pieces(rows, parts, columns)

    def claimed(self, span: Range) -> Range:
        """In doubt, a law of the levels attains nothing. A range that is a point is still sharp."""
        if not self.doubt or span.upper - span.lower < _POINT * max(1, abs(span.upper)):
            return span
        curve = tuple((value, self.claimed(part)) for value, part in span.curve)
        return replace(span, attained=None, closed=False, laws=(), curve=curve)


def _shift(spec: Spec, named: Sequence[str], limits: Limits) -> str | bool:
    """Return what a curve runs against by default, since an odds ratio needs levels."""
    names = [name for name in (*named, *limits) if name in spec.indicator_of]
    if spec.outside_families or not names or names[0] not in limits:
        return quoted(spec.outside_families[0]) if spec.outside_families else True
    name, indicator = names[0], spec.nodes[spec.indicator_of[names[0]]]
    levels = 1 - indicator.seen, indicator.seen
    return " - ".join(f"E[{quoted(name)} | {spec.term(indicator.name, k)}]" for k in levels)


def _use(statement: Query, name: str) -> tuple[list[tuple[str, Fraction]], bool]:
    """Return a statement's thresholds on a variable, and whether it takes its mean."""
    cuts, degree = [], 0
    is_kept = not (statement.law or statement.is_outline or statement.outline)
    for term in (leaf for expr in statement.expressions for leaf in ex.leaves(expr)):
        if isinstance(term, Mediated):
            degree = max(degree, 2 if name in (term.treatment, term.mediator) else 0)
            degree = max(degree, term.outcome == name)
        elif isinstance(term, Prob | Causal) and (integral := term.integral):
            is_kept &= name not in dict(integral.given + integral.do + integral.point)
            degree = max(degree, _degree(integral.integrand, name))
            for part in integrands.parts(Apply("*", (integral.integrand, integral.within))):
                if isinstance(part, Comparison) and name in integrands.nodes_in(part):
                    is_kept &= isinstance(part.cut, Fraction)
                    cuts += [(part.sign, part.cut)] if isinstance(part.cut, Fraction) else []
    if name in statement.nodes and (not is_kept or statement.restriction or degree > 1):
        y = quoted(name)
        raise InputError(
            f"With a range for {name}, bounds take its means and thresholds, as in E[{y} | ...] "
            f"and P({y}>10 | ...), and {statement.text} needs more. Write it in those, such as an "
            f"odds ratio with P({y}>10 | ...)/P({y}<=10 | ...), or list the levels of {name}."
        )
    return cuts, degree == 1


def _degree(expr: Expr, name: str) -> int:
    """Return an integrand's degree in a variable, with 2 for whatever is not linear."""
    if not isinstance(expr, Apply):
        return int(isinstance(expr, Variable) and expr.node == name)
    first, *others = (_degree(arg, name) for arg in expr.args)
    if expr.op in ("+", "*"):
        return max([first, *others]) if expr.op == "+" else first + sum(others)
    return first + 2 * sum(others) if expr.op == "/" else 2 * (first + sum(others))


def _with_reversed_edges(spec: Spec, name: str, statements: Collection[Query]) -> Spec:
    """Give each child of a variable its parents, its earlier children and their parents."""
    children = independence.children_of(independence.parents_of(spec))
    terms = (x for each in statements for expr in each.expressions for x in ex.leaves(expr))
    treated = {node for sample in spec.samples for node in sample.do}
    for term in terms:
        treated.update(dict(term.do) if isinstance(term, Causal) else ())
        treated.update((term.treatment, term.mediator) if isinstance(term, Mediated) else ())
    if after := treated.intersection(independence.closure(children, [name])):
        raise InputError(
            f"A range does not serve for {name}, since the effect of {min(after)} depends on all "
            f"its values. Cut {name} into levels, or take it out and draw <-> among its children."
        )
    nodes, shared = dict(spec.nodes), set(spec.nodes[name].parents)
    for child in (nodes[child] for child in spec.ordered(children[name])):
        if child.family or child.name in spec.under_shorthands or child.name in spec.group_of:
            raise InputError(
                f"A range for {name} does not fix what the model says of its child {child.name}. "
                f"Leave the law of {child.name} free, or list the levels of {name}."
            )
        shared.update(child.parents)
        nodes[child.name] = replace(child, parents=spec.ordered(shared))
        shared.add(child.name)
    return replace(spec, nodes=nodes)


def _doubt(spec: Spec, finite: Spec, name: str, is_averaged: bool) -> str:
    """Say why a law of the levels may have no law of the model behind it.

    One is made by drawing each seen value from the data of its cell and band. That keeps the
    graph if no independence involves the variable, and keeps the means if no other is hidden.
    """
    apart = [
        other
        for other, node in spec.nodes.items()
        if other != name and other not in spec.nodes[name].parents
        if name not in node.parents or set(node.parents) != set(finite.nodes[other].parents)
    ]
    unmeasured = () if spec.known else set(spec.latents).intersection(spec.undeclared)
    hidden = spec.ordered(spec.sometimes_unseen.difference([name], unmeasured))
    if apart:
        return f"what the graph says of {name} and {listing(apart)} is used only in part"
    if is_averaged and (hidden or len(spec.samples) > 1):
        return f"the whole law of {name} may say more of {listing(hidden) or 'the samples'}"
    return ""
