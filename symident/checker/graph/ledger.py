"""The laws that are seen or found so far, and the queries that they give.

A law P(A, B | C) that is found gives every P(A | B, C), by summing and dividing. It may be found
only at some levels of C. Several such findings together give a law if they leave out no stratum
that can occur.
"""

import math
from collections.abc import Collection, Iterable, Mapping
from fractions import Fraction
from typing import NamedTuple

from symident import budget
from symident.checker.graph.reasons import Factorisation
from symident.model import expressions as ex
from symident.model.expressions import Apply, Causal, Event, Expr, Mediated, Names, Prob, Term
from symident.model.queries import MAX_CELLS, Query
from symident.model.spec import Spec

Levels = Mapping[str, int]


class _Law(NamedTuple):
    nodes: set[str]
    given: set[str]
    do: set[str]
    at: Levels


class Ledger(Factorisation):
    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self._laws: dict[str, list[_Law]] = {name: [] for name in spec.nodes}
        self._odds_ratios: set[tuple[frozenset[str], frozenset[str]]] = set()
        self._two_worlds: set[tuple[Names, tuple[int, ...]]] = set()

    def add_law(
        self, targets: Names, given: Names = (), at: Levels | None = None, do: Names = ()
    ) -> None:
        """Record P(targets | given, do), where some conditions are `at` these levels. No check."""
        at = {name: k for name, k in (at or {}).items() if name in given + do}
        law = _Law({*targets, *given}, set(given), set(do), at)
        for name in targets:
            self._laws[name].append(law)

    def add_table(self, node: str, at: Levels | None = None) -> None:
        """Record the rows of a node's table in which some parents have these levels. No check."""
        self.add_law((node,), self.parents[node], at)

    def has_law(
        self, targets: Names, given: Names = (), at: Levels | None = None, do: Names = ()
    ) -> bool:
        """Say whether P(targets | given, do) is to hand, where some conditions have `at`."""
        at = {name: k for name, k in (at or {}).items() if name in given + do}
        if not targets or (not do and self.is_seen(targets + given, at)):
            return True
        nodes, conditions = {*targets, *given}, set(given)
        strata = [
            law.at
            for law in self._laws[targets[0]]
            if law.given <= conditions and law.do == set(do) and nodes <= law.nodes
        ]
        node = self.spec.nodes[targets[0]]
        if not do and len(targets) == 1 and node.role == "indicator" and node.every_zero:
            at |= self.spec.indicator_levels(targets)  # Where that cannot be, its chance is 0.
        return self._cover(strata, at, is_observational=not do)

    def has_table(self, node: str, seen: Iterable[str] = (), at: Levels | None = None) -> bool:
        """Say whether a node's table is found, in the rows with these indicators and levels."""
        levels = {**(at or {}), **self.spec.indicator_levels(seen)}
        return node in self.parents and self.has_law((node,), self.parents[node], levels)

    def has_term(self, term: Term) -> bool:
        """Say whether a probability in a formula is read from the data, or is found."""
        pins = dict(term.pins)
        fixed = {name: k for name, k in pins.items() if name in term.given}
        is_read = self.is_seen(term.nodes, pins) and self.is_seen(term.given, fixed)
        is_plain = term.symbol == "P" and not term.do
        return is_plain and (is_read or self.has_law(term.targets, term.given, fixed))

    def is_seen(self, names: Collection[str], at: Levels) -> bool:
        """Say whether the data show these nodes among the units with some indicators' levels."""
        spec = self.spec
        gates = {spec.indicator_of[name] for name in names if name in spec.indicator_of}
        is_open = all(at.get(gate) == spec.nodes[gate].seen for gate in gates)
        return is_open and all(name in self.parents or name in spec.proxied for name in names)

    def gives(self, query: Query) -> bool:
        """Say whether a query is a function of the observed law and of what is found."""
        if query.law:
            return bool(self.law_of(query)) and self.has_law(query.law)
        return all(map(self.has_value, query.parts))

    def law_of(self, query: Query) -> Names:
        """Return the nodes whose joint law a query is. The families' parameters are no law."""
        return () if query.keyword == "parameters" and self.spec.parameters else query.law

    def has_value(self, expr: Expr) -> bool:
        """Say the same of one expression."""
        match expr:
            case Apply("either", forms):
                return sides_of(expr) in self._odds_ratios or any(map(self.has_value, forms))
            case Apply(_, args):
                return all(map(self.has_value, args))
            case Mediated(treatment, mediator, outcome):
                worlds = expr.direct, expr.indirect
                return ((treatment, mediator, outcome), worlds) in self._two_worlds
            case Prob() | Causal():
                targets, given, do = ex.conditional_of(expr) or ((), (), ())
                at = ex.held(expr.given + (expr.do if isinstance(expr, Causal) else ()))
                if self.has_law(targets, given, at, do):
                    return True
                return not do and self._has_event(expr.joint) and self._has_event(expr.given)
        return isinstance(expr, Fraction)

    def _has_event(self, event: Event) -> bool:
        """An event's chance is read from the data, or summed over strata that are always seen."""
        names = tuple(name for name, _ in event)
        if self.is_seen(names, ex.held(event)):
            return True
        strata = {name: levels for name, levels in event if name in self.complete_in(())}
        counts = [len(self.spec.nodes[name].levels) and len(strata[name]) for name in strata]
        if not 0 < math.prod(counts) <= MAX_CELLS:
            return False
        rest = tuple(name for name in names if name not in strata)
        return all(self.has_law(rest, tuple(strata), at) for at in ex.grid(strata))

    def _cover(self, strata: list[Levels], at: dict[str, int], is_observational: bool) -> bool:
        budget.check()
        strata = [each for each in strata if all(at.get(n, k) == k for n, k in each.items())]
        if any(each.keys() <= at.keys() for each in strata):
            return True
        if is_observational and not self.spec.possible(at):
            return True
        free = [name for each in strata for name in each if name not in at]
        levels = range(self.spec.level_count(free[0])) if free else ()
        return bool(levels) and all(
            self._cover(strata, at | {free[0]: k}, is_observational) for k in levels
        )


def sides_of(ratio: Expr) -> tuple[frozenset[str], frozenset[str]] | None:
    """Return the two nodes of an odds ratio of single levels, and those that fix its stratum."""
    if not isinstance(ratio, Apply) or ratio.op != "either":
        return None
    cells = ex.leaves(ratio)
    plain = [x for x in cells if isinstance(x, Prob) and len(ex.held(x.given)) == len(x.given)]
    pair = frozenset(name for cell in plain for name, _ in cell.event)
    strata = frozenset(name for cell in plain for name, _ in cell.given) - pair
    return (pair, strata) if len(plain) == len(cells) and len(pair) == 2 else None
