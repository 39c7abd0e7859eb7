"""Restrictions, and known ratios, as equations "a product of powers of probabilities is a number".

An independence says that some odds ratios are 1, and so does an equality of two conditional laws.
The absence of an interaction says the same of ratios of odds ratios. Each is taken against the
first levels that can occur, and for an indicator "seen" comes first. An equation in means is no
product, and is kept as a weighted sum.
"""

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

from symident import budget
from symident.errors import InputError, UnsettledError
from symident.model import expressions as ex
from symident.model.expressions import Apply, Event, Expr, Names, Pins, Prob
from symident.model.restrictions import Events, Independent, NoInteraction, Restriction, SameLaw
from symident.model.spec import Spec

Cases = tuple[Pins, ...]
"""An event, as the disjoint assignments that make it up."""

Cell = Mapping[str, int]


class Binomial(NamedTuple):
    """The product of each event's probability to its power is `constant`, as `text` says."""

    powers: Mapping[Cases, int]
    constant: Fraction
    text: str


class Balance(NamedTuple):
    """A weighted sum of probabilities is `constant`. Each is a binomial's left side."""

    weights: tuple[Fraction, ...]
    chances: tuple[Binomial, ...]
    constant: Fraction


def of_restriction(spec: Spec, restriction: Restriction) -> list[Binomial]:
    """Return equations that say just what a restriction does, at laws with the model's zeros."""
    binomials = []
    for stratum in _cells(spec, restriction.given):
        budget.check()
        if isinstance(restriction, NoInteraction):
            contrasts = _interactions(spec, restriction.among, stratum)
        else:
            contrasts = _odds_ratios(_two_way_table(spec, restriction, stratum), restriction.text)
        binomials += [Binomial(powers, Fraction(1), restriction.text) for powers in contrasts]
    return binomials


def of_equation(spec: Spec, difference: Expr, text: str) -> Binomial | Balance:
    """Read an equation between two products of probabilities, or two sums of them.

    Raises `UnsettledError` for any other.
    """
    terms = [(scale, term) for scale, term in ex.summands(difference) if scale and term != 0]
    if len(terms) == 2:
        (a, left), (b, right) = terms
        return _product(spec, ex.combine("/", left, right), -b / a, text)
    varying = [(scale, term) for scale, term in terms if not isinstance(term, Fraction)]
    if not varying or not all(isinstance(term, Prob) for _, term in varying):
        raise UnsettledError
    weights, chances = zip(*varying, strict=True)
    numbers = (scale * term for scale, term in terms if isinstance(term, Fraction))
    products = tuple(_product(spec, chance, Fraction(1), text) for chance in chances)
    return Balance(weights, products, -sum(numbers, Fraction(0)))


def _product(spec: Spec, product: Expr, value: Fraction, text: str) -> Binomial:
    powers: Counter[Cases] = Counter()

    def gather(part: Expr, power: int) -> Fraction:
        """Add up the powers of the events in a product, and return the number in it."""
        match part:
            case Fraction() if part:
                return part**power
            case Prob(integral=None):
                powers[_cases(spec, {}, (part.joint,))] += power
                powers[_cases(spec, {}, (part.given,))] -= power
                return Fraction(1)
            case Apply("either", (first, _)):
                return gather(first, power)
            case Apply("^", (base, Fraction() as exponent)):
                return gather(base, power * int(exponent))
            case Apply("/", (above, below)):
                return gather(above, power) * gather(below, -power)
            case Apply("*", args):
                return math.prod((gather(arg, power) for arg in args), start=Fraction(1))
        raise UnsettledError

    constant = value / gather(product, 1)
    if constant <= 0 or () in powers:
        raise UnsettledError
    return Binomial({cases: k for cases, k in powers.items() if k}, constant, text)


def _two_way_table(
    spec: Spec, restriction: Independent | SameLaw, stratum: Cell
) -> list[list[Cases]]:
    """Return events in rows and columns, whose probabilities are to make a matrix of rank one."""
    if isinstance(restriction, SameLaw):
        cells = [{**stratum, **cell} for cell in _cells(spec, restriction.targets)]
        sides = restriction.second, restriction.first
        return [[_cases(spec, cell, events) for cell in cells] for events in sides]
    cells = [{**stratum, **cell} for cell in _cells(spec, restriction.right)]
    return [
        [_cases(spec, cell | left, (restriction.context,)) for cell in cells]
        for left in _cells(spec, restriction.left)
    ]


def _odds_ratios(table: Sequence[Sequence[Cases]], text: str) -> Iterator[Counter[Cases]]:
    rows = [row for row in table if any(row)]
    if len({tuple(map(bool, row)) for row in rows}) > 1:
        raise InputError(
            "No law satisfies this: it equates a probability that a structural zero makes 0 with "
            "one that is positive.",
            text,
            length=len(text),
        )
    if rows:
        top, *others = ([*filter(None, row)] for row in rows)
        for row, k in itertools.product(others, range(1, len(top))):
            powers = Counter([row[k], top[0]])
            powers.subtract([row[0], top[k]])
            yield powers


def _interactions(spec: Spec, among: Names, stratum: Cell) -> Iterator[Counter[Cases]]:
    first, *others = _cells(spec, among)
    if not all(spec.possible({**stratum, **cell}) for cell in (first, *others)):
        raise UnsettledError
    for cell in others:
        if all(cell[name] != first[name] for name in among):
            powers: Counter[Cases] = Counter()
            for corner in ex.grid({name: (cell[name], first[name]) for name in among}):
                flips = sum(corner[name] == first[name] for name in among)
                powers[_cases(spec, {**stratum, **corner}, ((),))] = (-1) ** flips
            yield powers


def _cells(spec: Spec, names: Names) -> list[dict[str, int]]:
    def levels(name: str) -> Sequence[int]:
        node = spec.nodes[name]
        return (node.seen, 1 - node.seen) if node.role == "indicator" else range(len(node.levels))

    return [*ex.grid({name: levels(name) for name in names})]


def _cases(spec: Spec, cell: Cell, events: Events) -> Cases:
    """Return the assignments that can occur, in which a cell holds and so does some event."""

    def within(event: Event) -> Iterator[dict[str, int]]:
        for case in ex.grid(dict(event)) if event else [{}]:
            if all(cell.get(name, level) == level for name, level in case.items()):
                yield {**cell, **case}

    cases = (case for event in events for case in within(event) if spec.possible(case))
    return tuple(tuple(sorted(case.items())) for case in cases)
