"""Weights for the steps that go one pattern at a time.

The units of a pattern lack some variables, so other units stand for them, weighted by the odds of
that pattern given what it shows. The donors are those that a borrowed law names (Chen 2022), or
the complete units under no self-censoring (Malinsky, Shpitser and Tchetgen Tchetgen 2022).
"""

from collections.abc import Callable, Collection, Iterator
from functools import reduce
from operator import add

import numpy as np

from symident.certificates.steps import Borrowing, ByPattern
from symident.data.table import name_rows
from symident.errors import InputError
from symident.estimate.stacked import Fitted
from symident.estimate.weights import at_random
from symident.estimate.weights.chances import Chances
from symident.estimate.weights.working import WorkingModel
from symident.formula.patterns import PatternSpace
from symident.model.expressions import Names, Pins
from symident.model.names import listing, quoted
from symident.model.spec import Spec
from symident.numerics.arrays import Bools

Patterns = dict[Pins, Fitted]
"""For each pattern that occurs, weights under which the rows have the variables' law within it."""


class Borrowed:
    """The laws that a step borrows, as weights on the donors' rows."""

    def __init__(self, step: ByPattern, chances: Chances) -> None:
        self.step, self.chances, self.spec = step, chances, chances.spec
        self.space = PatternSpace(self.spec, step.switches)
        self._weights: dict[Borrowing, Fitted] = {}
        for borrowing in step.borrowings:
            self.space.add(borrowing)
        self._rows = dict(_occurring(chances, step.switches))

    def within(self, at: Pins) -> Fitted:
        """Return weights for the step's variables in an event."""
        step = self.step
        variables = [name for name in step.nodes if name not in step.switches]
        patterns = self.space.listed(self.space.where(at))
        cells = dict.fromkeys(tuple(x for x in each if x[0] in step.nodes) for each in patterns)
        return reduce(add, (self._law(variables, cell, step.borrowings) for cell in cells))

    def _law(self, variables: Collection[str], at: Pins, usable: Collection[Borrowing]) -> Fitted:
        cover = self.space.cover(variables, self.space.where(at), usable)
        assert cover is not None
        seen = np.zeros(len(self.chances.stack.rows), bool)
        for pattern in self.space.listed(cover.seen):
            seen |= self._rows.get(pattern, False)
        return sum(map(self._borrowed, cover.borrowings), Fitted.of(seen))

    def _borrowed(self, borrowing: Borrowing) -> Fitted:
        if borrowing not in self._weights:
            targets, given, at = borrowing.targets, borrowing.given, borrowing.at
            earlier = self.step.borrowings[: self.step.borrowings.index(borrowing)]
            takers = self._law(given, at, earlier)
            self._weights[borrowing] = takers
            if takers.value.any():
                donors = reduce(
                    add, (self._law(targets + given, x, earlier) for x in borrowing.donors)
                )
                sides = " or ".join(_event(self.spec, each) for each in borrowing.donors)
                subject = f"{_event(self.spec, at)} against {sides}"
                indicators = [name for name, _ in at if name in self.spec.indicators]
                rows = donors.value != 0
                odds = self.chances.odds(subject, given, takers, donors, rows, indicators)
                self._weights[borrowing] = donors * odds
        return self._weights[borrowing]


def by_odds_ratios(
    nodes: Names, chances: Chances, find: Callable[[Pins, Fitted, Fitted], Fitted] | None = None
) -> Patterns:
    """Find the interaction of each set of indicators, which is free of what they hide.

    If it is not, `find` gives it, from the pattern and the weights of its units and their donors.
    """
    spec, rows = chances.spec, chances.stack.rows
    indicators = tuple(name for name in nodes if name in spec.indicators)
    everyone = tuple(spec.indicator_levels(indicators).items())
    complete = _complete(chances, nodes)
    occurring = {
        frozenset(at).difference(everyone): (at, x) for at, x in _occurring(chances, indicators)
    }
    interactions: dict[frozenset[tuple[str, int]], Fitted] = {}
    weights = {everyone: Fitted.of(complete)}
    for missing in filter(None, sorted(occurring, key=len)):
        at, takers = occurring[missing]
        for pin in sorted(missing):
            if frozenset([pin]) not in occurring:
                raise InputError(
                    f"No row lacks only {listing(spec.nodes[pin[0]].indicates)}, so the odds of "
                    f"{spec.term(*pin)} in {name_rows(np.sort(rows.numbers[takers]))} cannot be "
                    "found."
                )
        donors = Fitted.of(complete)
        for part, interaction in interactions.items():
            if part < missing:
                donors *= interaction
        subject = f"{_event(spec, at)} against the complete rows"
        if len(missing) > 1:
            subject += " weighted by its smaller sets of missing variables"
        causes = _shown(spec, nodes, at)
        units = Fitted.of(takers)
        if find:
            chances.pass_over(indicators)
            interactions[missing] = find(at, units, donors)
        else:
            interactions[missing] = chances.odds(
                subject, causes, units, donors, complete, indicators
            )
        weights[at] = donors * interactions[missing]
    # The odds of a set of missing variables hold the interaction of each smaller set.
    if absent := {missing - {pin} for missing in occurring for pin in missing} - {*occurring}:
        first = tuple((dict(everyone) | dict(min(map(sorted, absent)))).items())
        model = WorkingModel(spec, _event(spec, first), ())
        model.assumptions.append(
            f"the interaction of the missing variables is constant in {model.subject}, and in any "
            "other pattern that no row has"
        )
        chances.record(model)
    return weights


def when_at_random(nodes: Names, chances: Chances) -> Patterns:
    """Find the chance of each pattern, which depends only on what that pattern shows."""
    spec = chances.spec
    indicators = tuple(name for name in nodes if name in spec.indicators)
    complete = _complete(chances, nodes)
    everyone = tuple(spec.indicator_levels(indicators).items())
    occurring = dict(_occurring(chances, indicators))
    seen = {at: {name for name, _ in set(at).intersection(everyone)} for at in occurring}
    order = sorted(occurring, key=lambda at: len(seen[at]))[:-1]
    weights = {everyone: Fitted.of(complete)}
    if all(
        seen[at] < seen[later] for at, later in zip(order, [*order[1:], everyone], strict=False)
    ):
        # The patterns are nested, so each is dropout from those that are left.
        stays, earlier = [], set[str]()
        for at, later in zip(order, [*order[1:], everyone], strict=False):
            name = spec.ordered(seen[later] - seen[at])[0]
            held = spec.indicator_levels(spec.ordered(seen[at]))
            last = [spec.term(*pin) for pin in held.items() if pin[0] not in earlier]
            subject = f"{quoted(name)} where {listing(last)}" if last else quoted(name)
            model, earlier = WorkingModel(spec, subject, _shown(spec, nodes, at)), seen[at]
            stays.append(chances.response(model, name, held).mean(complete) + ~complete)
        later_weight = weights[everyone]
        for at, stay in zip(order[::-1], stays[::-1], strict=True):
            weights[at] = later_weight * (1 / stay - 1)
            later_weight /= stay
        return weights
    patterns = [
        at_random.Pattern(_event(spec, at), _shown(spec, nodes, at), occurring[at]) for at in order
    ]
    return weights | dict(zip(order, at_random.odds(chances, patterns, complete), strict=True))


def within(patterns: Patterns, at: Pins) -> Fitted:
    """Return weights for the variables in an event."""
    nothing = Fitted.of(np.zeros_like(next(iter(patterns.values())).value))
    return sum((x for pattern, x in patterns.items() if set(at) <= set(pattern)), nothing)


def _occurring(chances: Chances, switches: Names) -> Iterator[tuple[Pins, Bools]]:
    """Yield each pattern that some row has, with its rows."""
    rows = chances.stack.rows
    left = chances.marks({})
    while left.any():
        first = left.argmax()
        levels = {name: int(rows.values[name][first]) for name in switches}
        marks = chances.marks(levels)
        left &= ~marks
        if not chances.spec.possible(levels):
            raise InputError(
                f"The model rules out {_event(chances.spec, tuple(levels.items()))}, which occurs "
                f"in {name_rows(np.sort(rows.numbers[marks]))}."
            )
        yield tuple(levels.items()), marks


def _complete(chances: Chances, nodes: Names) -> Bools:
    spec = chances.spec
    indicators = [name for name in nodes if name in spec.indicators]
    complete = chances.marks(spec.indicator_levels(indicators))
    if not complete.any():
        variables = [name for name in nodes if name in spec.indicator_of]
        raise InputError(f"No row has all of {listing(variables)} seen.")
    return complete


def _shown(spec: Spec, nodes: Names, at: Pins) -> Names:
    missing = {name for name, level in at if level != spec.nodes[name].seen}
    variables = (name for name in nodes if name not in spec.indicators)
    return tuple(name for name in variables if spec.indicator_of.get(name) not in missing)


def _event(spec: Spec, at: Pins) -> str:
    return f"({', '.join(spec.term(*pin) for pin in at)})" if at else "all units"
