"""The rules that use a model's restrictions: its independences and its equal laws.

They read `Knowledge.restrictions` and the graph, and never ask how those were written. Each holds
in any state space. In order of the plainness of their formulas, they are: complete cases, Rubin's
MAR, borrowing by stated equalities, no self-censoring, and borrowing by independences.
One more rule needs completeness: that for self-censoring (Li and others 2023).
"""

import contextlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property

from symident.certificates.steps import (
    AtRandom,
    ByPattern,
    Conditional,
    Deduced,
    OddsRatios,
    ShadowedOdds,
    Step,
)
from symident.errors import LimitError
from symident.formula.derivation import Derivation, Need
from symident.formula.patterns import PatternSpace
from symident.graphical.borrowing import Borrower
from symident.graphical.completeness import size
from symident.graphical.deductions import Deducer, Proof
from symident.graphical.hazards import Hazards
from symident.model import independence
from symident.model.expressions import Names, Pins
from symident.model.query_reader import statements
from symident.model.restrictions import (
    Independent,
    NoInteraction,
    Restriction,
    SameLaw,
    holds_if_idle,
)

_MOST_SWITCHES = 100

Found = tuple[Step, Proof]


class Restricted:
    def __init__(self, derivation: Derivation, restrictions: Sequence[Restriction]) -> None:
        self.derivation, self.spec = derivation, derivation.spec
        self._stated = restrictions
        self.restrictions = [x for x in restrictions if not isinstance(x, NoInteraction)]
        self.deducer, self.hazards = Deducer(self.spec, restrictions), Hazards(derivation)
        self._borrowers: dict[Names, Borrower | None] = {}
        self._failed: set[tuple[Need, Pins]] = set()

    def reach(self, need: Need, levels: Mapping[str, int]) -> bool:
        """Add the steps to a law, which is needed only where its conditions have these levels."""
        at = tuple((name, k) for name, k in levels.items() if name in self._contexts)
        if (need, at) in self._failed:
            return False
        for step, proof in self._options(need, at):
            if self._add(step, proof):
                return True
        self._failed.add((need, at))
        return False

    def reach_by_shadows(self, nodes: Names) -> bool:
        """Add a step that needs completeness, for indicators that depend on what they hide."""
        spec, scope = self.spec, self._scopes(nodes)[-1]
        variables, indicators = _apart(scope, spec.indicators)
        if not self._allow_any_variables() or spec.with_zeros:
            return False

        def prove(indicator: str, names: Names) -> Proof | None:
            return self.deducer.prove([indicator], names, {*scope} - {indicator, *names})

        own = {r: tuple(v for v in variables if spec.indicator_of.get(v) == r) for r in indicators}
        censoring = [name for name in indicators if prove(name, own[name]) is None]
        shadows, proof = {}, Proof()
        for name in indicators:
            free = own[name]
            if name in censoring:
                free = shadows[name] = tuple(v for v in variables if prove(name, (v,)) is not None)
                if not self._may_be_complete(own[name], free):
                    return False
            others = (v for other in censoring if other != name for v in own[other])
            if (more := prove(name, spec.ordered([*free, *others]))) is None:
                return False
            proof += more
        return bool(shadows) and self._add(ShadowedOdds(scope, (*shadows.items(),)), proof)

    def is_at_random(self) -> bool:
        """Say whether the restrictions state Rubin's MAR, with no need for a deduction."""
        borrower = self._borrower(self.spec.indicators)
        return borrower is not None and borrower.is_at_random(self.spec.variables) == ()

    def _add(self, step: Step, proof: Proof) -> bool:
        is_usable = self.derivation.support(step) is not None and self.hazards.allow(step)
        if is_usable:
            self.derivation.add_deduced(step, Deduced(tuple(dict.fromkeys(proof))))
        return is_usable

    def _allow_any_variables(self) -> bool:
        """Say whether the variables may have any law of the graph, if the indicators ignore it."""
        spec = self.spec
        is_bound = spec.distributions or any(x.binds_numbers for x in statements(spec).values())
        return not is_bound and all(holds_if_idle(each, spec.indicators) for each in self._stated)

    def _may_be_complete(self, hidden: Names, shadows: Names) -> bool:
        """One hidden variable needs a neighbour among its shadows that is as rich as itself."""
        nodes, (name, *others) = self.spec.nodes, hidden
        near = (s for s in shadows if s in nodes[name].parents or name in nodes[s].parents)
        is_matched = any(size(self.spec, shadow) >= size(self.spec, name) for shadow in near)
        return is_matched and not others and name not in shadows

    def _options(self, need: Need, at: Pins) -> Iterator[Found]:
        nodes = self.spec.ordered(need.targets + need.given)
        scopes = self._scopes(nodes)
        yield from self._complete_cases(need)
        yield from self._at_random(scopes[-1])
        yield from self._by_pattern(nodes, scopes[-1:], (), thorough=False)
        for scope in scopes:
            yield from self._odds_ratios(scope)
        yield from self._by_pattern(nodes, scopes, (), thorough=True)
        for thorough in (False, True) if at else ():
            yield from self._by_pattern(nodes, scopes[-1:], at, thorough)

    def _scopes(self, nodes: Names) -> list[Names]:
        """Return the nodes above these, and then those that restrictions join to them as well."""
        spec = self.spec
        named = dict.fromkeys(frozenset(each.nodes) for each in self.restrictions)
        narrow = wide = independence.closed_under_indicators(spec, nodes)
        while more := {n for names in named if names.intersection(wide) for n in names} - {*wide}:
            wide = independence.closed_under_indicators(spec, more.union(wide))
        shown = self.derivation.parents
        return [tuple(filter(shown.__contains__, scope)) for scope in dict.fromkeys([narrow, wide])]

    def _complete_cases(self, need: Need) -> Iterator[Found]:
        if set(self.spec.variables).issuperset(need.targets + need.given):
            seen = independence.needed_seen(self.spec, need.targets + need.given)
            if (proof := self.deducer.prove(need.targets, seen, need.given)) is not None:
                yield Conditional(*need, seen, ()), proof

    def _at_random(self, scope: Names) -> Iterator[Found]:
        """With one indicator, borrowing gives the same law by a plainer formula."""
        variables, indicators = _apart(scope, self.spec.indicators)
        can_be_complete = self.hazards.can_occur(self.spec.indicator_levels(indicators), variables)
        borrower = self._borrower(indicators) if indicators[1:] and can_be_complete else None
        if borrower and (proof := borrower.is_at_random(variables)) is not None:
            yield AtRandom(scope), proof

    def _odds_ratios(self, scope: Names) -> Iterator[Found]:
        spec, proof = self.spec, Proof()
        for indicator in _apart(scope, spec.indicators)[1]:
            own = set(spec.nodes[indicator].indicates).intersection(scope)
            more = self.deducer.prove([indicator], own, set(scope) - own - {indicator})
            if more is None or spec.forcers(indicator):
                return
            proof += more
        yield OddsRatios(scope), proof

    def _by_pattern(
        self, nodes: Names, scopes: Sequence[Names], at: Pins, thorough: bool
    ) -> Iterator[Found]:
        """Borrow for the nodes' own variables, or failing that for all those of a scope."""
        spec = self.spec
        for scope in scopes:
            others, switches = _apart(scope, self._contexts)
            if not (borrower := self._borrower(switches)):
                continue
            own, asked = _apart(nodes, switches)
            patterns = borrower.space.listed(borrower.space.where(at))
            goals = [*dict.fromkeys(tuple(p for p in each if p[0] in asked) for each in patterns)]
            for variables in dict.fromkeys([own, others]):
                if solved := borrower.solve(variables, goals, thorough):
                    found = spec.ordered(variables + asked)
                    yield ByPattern(found, switches, tuple(solved[0]), at), solved[1]

    def _borrower(self, switches: Names) -> Borrower | None:
        if switches not in self._borrowers:
            self._borrowers[switches] = None
            with contextlib.suppress(LimitError):
                if len(switches) <= _MOST_SWITCHES:
                    space = PatternSpace(self.spec, switches)
                    borrower = Borrower(space, self.restrictions, self.deducer, self.hazards)
                    self._borrowers[switches] = borrower
        return self._borrowers[switches]

    @cached_property
    def _contexts(self) -> set[str]:
        """The indicators, and the always-seen variables that some restriction holds at a level."""
        spec = self.spec
        events = [each.context for each in self.restrictions if isinstance(each, Independent)]
        for each in self.restrictions:
            events += each.first + each.second if isinstance(each, SameLaw) else ()
        held = {name for event in events for name, _ in event}
        return (
            held.intersection(spec.variables).difference(spec.indicator_of).union(spec.indicators)
        )


def _apart(names: Names, chosen: Collection[str]) -> tuple[Names, Names]:
    """Return the names that are not chosen, and those that are."""
    return tuple(n for n in names if n not in chosen), tuple(n for n in names if n in chosen)
