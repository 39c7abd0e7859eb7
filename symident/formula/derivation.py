"""What the steps so far have found, and which of them a further step or a query rests on."""

import itertools
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

from symident.certificates import terms
from symident.certificates.steps import (
    AtRandom,
    Block,
    ByPattern,
    Conditional,
    Deduced,
    Identity,
    KeptOdds,
    Known,
    Mixture,
    OddsRatios,
    Product,
    Response,
    ShadowedOdds,
    Step,
    System,
    Tilt,
)
from symident.formula import odds, strata
from symident.formula.known_odds import KnownOdds
from symident.model import expressions as ex
from symident.model import independence
from symident.model.expressions import Apply, Causal, Event, Expr, Names, Pins, Prob, Term
from symident.model.queries import Query
from symident.model.question import Question
from symident.model.spec import Spec

Row = tuple[int, ...]
"""Levels of the indicators among a node's parents."""


class Need(NamedTuple):
    """A conditional law that a query is computed from."""

    targets: Names
    given: Names = ()


class Derivation:
    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        self.parents = independence.without_latents(spec)
        self.uses: dict[Step, list[Step]] = {}
        """Each step in order, with the steps that it rests on."""
        self._rows: dict[str, dict[Row, Step]] = {name: {} for name in self.parents}
        self._laws: list[tuple[set[str], set[str], Step]] = []
        """Each law that is found: all its nodes, those given, and its step."""
        self._effects: dict[Term, Step] = {}
        self._odds: dict[odds.Sides | None, KeptOdds] = {}
        self._partial: list[tuple[Term, Step]] = []
        """The laws found in some strata only, and response probabilities that are no table."""
        self.known_odds = cache(partial(KnownOdds, spec))
        """Returns the odds ratios that some of the known statements give."""

    def gates(self, name: str) -> Names:
        """Return the indicators among a node's parents."""
        return tuple(p for p in self.parents[name] if self.spec.nodes[p].role == "indicator")

    def rows(
        self, name: str, seen: Collection[str] = (), missing: Collection[str] = ()
    ) -> Iterator[Row]:
        """Yield the rows of a node's table that can occur with these indicators fixed."""
        gates = self.gates(name)
        fixed = self.spec.indicator_levels(
            [name, *(gate for gate in gates if gate in seen)],
            [gate for gate in gates if gate in missing],
        )
        rows = itertools.product(*([fixed[gate]] if gate in fixed else [0, 1] for gate in gates))
        if not self.spec.with_zeros or name not in self.spec.indicators:
            return rows
        responds = {name: fixed[name]}
        return (r for r in rows if self.spec.possible(responds | dict(zip(gates, r, strict=True))))

    def table(
        self, name: str, seen: Collection[str] = (), missing: Collection[str] = (), at: Pins = ()
    ) -> list[Step] | None:
        """Return the steps that found those rows of a table, or None if some row is not found.

        With `at`, the rows are needed only where those variables have those levels.
        """
        solved = self._rows[name]
        for _, step in self._partial if at else ():
            if not isinstance(step, Tilt) or step.indicator != name:
                continue
            if self.is_table(step) and set(step.at) <= set(at):
                solved = dict.fromkeys(self.rows(name, step.seen), step) | solved
        if not solved:
            return None
        try:
            return list(dict.fromkeys(map(solved.__getitem__, self.rows(name, seen, missing))))
        except KeyError:
            return None

    def solved_rows(self, name: str) -> Mapping[Row, Step]:
        return self._rows[name]

    def is_table(self, step: Tilt) -> bool:
        """Say whether a tilt's probability is given exactly the indicator's parents."""
        return {step.variable, *step.given} == set(self.parents[step.indicator])

    def held_in(self, step: Tilt) -> dict[str, int]:
        """Return the levels of a tilt's conditions that do not range."""
        return dict(step.at) | self.spec.indicator_levels(r for r in step.seen if r in step.given)

    def chance(self, step: Tilt) -> Term:
        """Return the probability that a tilt finds."""
        held = self.held_in(step) | self.spec.indicator_levels([step.indicator])
        causes = self.spec.ordered((step.variable, *step.given))
        return Term((step.indicator,), causes, tuple(held.items()))

    def causes(self, step: System) -> Names:
        """Return the nodes that the probability which a step finds is a function of."""
        if isinstance(step, Block):
            return self.spec.ordered({p for r in step.seen for p in self.parents[r]} - {*step.seen})
        return self.parents[step.indicator]

    def complete_in(self, indicators: Collection[str]) -> Names:
        """Return the variables that are seen whenever these indicators say "seen"."""
        gate_of = self.spec.indicator_of
        return tuple(v for v in self.spec.variables if v not in gate_of or gate_of[v] in indicators)

    def hidden(self, step: System) -> Names:
        """Return the parents that a step's linear system sums over."""
        if isinstance(step, Block):
            return tuple(name for name in self.causes(step) if name not in step.strata)
        hiders = step.missing if isinstance(step, Mixture) else (step.indicator,)
        return tuple(
            p for p in self.parents[step.indicator] if self.spec.indicator_of.get(p) in hiders
        )

    def strata(self, step: System) -> Names:
        """Return the parents at each level of which the system is solved on its own."""
        if isinstance(step, Block):
            return step.strata
        fixed = {*self.hidden(step), *step.seen, *step.missing}
        return tuple(p for p in self.parents[step.indicator] if p not in fixed)

    def divisors(self, step: Response | Conditional) -> set[str]:
        """Return the nodes that a step's weights depend on."""
        return {parent for name in step.weights for parent in self.parents[name]}

    def support(self, step: Step) -> list[Step] | None:
        """Return the earlier steps that a step needs, or None if it uses what is not to hand."""
        if isinstance(step, Product):
            return self._product(step.nodes)
        if isinstance(step, Identity):
            return _joined(map(self.term, terms.terms(step.right)))
        if isinstance(step, Known | ByPattern | Deduced):
            return []
        if isinstance(step, OddsRatios | ShadowedOdds | AtRandom):
            return [] if self._visible(step.nodes, step.nodes) else None
        if isinstance(step, KeptOdds):
            is_seen = self._visible(step.targets + step.given, step.seen)
            return [] if is_seen and len(step.targets) == 2 else None
        if isinstance(step, Block):
            return self._block(step)
        if isinstance(step, Tilt):
            return self._tilt(step)
        if isinstance(step, Mixture):
            shown = self.strata(step) + step.shadows
            if not self._visible(shown, {*step.seen, step.indicator}):
                return None
            return self._product(shown + self.hidden(step) + step.seen + step.missing)
        if not isinstance(step, Response | Conditional):
            return list(self.uses)
        if isinstance(step, Conditional):
            shown = step.targets + step.given
        elif step.indicator in step.seen:
            return None
        else:
            shown = self.strata(step) + tuple(s for s in step.shadows if s in self.parents)
        usable = {*self.spec.forcers(*step.seen), *step.weights} <= set(step.seen)
        if not usable or not self._visible([*shown, *self.divisors(step)], step.seen):
            return None
        return _joined(self.table(name, step.seen) for name in step.weights)

    def add(self, step: Step, rows: Mapping[str, Iterable[Row]] | None = None) -> None:
        """Record a step that holds. An algebraic step comes with the rows that it completes."""
        uses = self.support(step)
        assert uses is not None
        self.uses.setdefault(step, uses)
        match step:
            case Response() | Mixture():
                rows = {step.indicator: self.rows(step.indicator, step.seen, step.missing)}
            case Tilt() if self.is_table(step) and not step.at:
                rows = {step.indicator: self.rows(step.indicator, step.seen)}
            case Tilt():
                held = tuple(self.held_in(step).items())
                self._partial.append((replace(self.chance(step), pins=held), step))
            case KeptOdds(targets, given):
                self._odds[odds.Sides(targets, given)] = step
            case Block(seen):
                self._laws.append((set(self.complete_in(seen)), set(), step))
                rows = {} if seen[1:] else {seen[0]: [()]}
            case Identity(left) if left.do or left.symbol != "P":
                self._effects[left] = step
            case Identity(left) if self._stratum(dict(left.pins)):
                self._partial.append((left, step))
            case Identity(left) if left.pins:
                rows = {left.targets[0]: self.rows(left.targets[0], dict(left.pins))}
            case Identity(Term(targets, given)) | Conditional(targets, given):
                self._add_law(step, targets, given)
            case Product(nodes) | OddsRatios(nodes) | Known(nodes) | AtRandom(nodes):
                self._add_law(step, nodes, ())
            case ShadowedOdds(nodes) | ByPattern(nodes, at=()):
                self._add_law(step, nodes, ())
            case ByPattern(nodes, at=at):
                targets = tuple(name for name in nodes if name not in dict(at))
                self._partial.append((Term(targets, tuple(dict(at)), at), step))
        for name, completed in (rows or {}).items():
            for row in completed:
                self._rows[name].setdefault(row, step)

    def add_deduced(self, step: Step, deduced: Deduced) -> None:
        """Record a step, after the deductions that give its independences."""
        if deduced.deductions:
            self.add(deduced)
        self.add(step)
        self.uses[step] += [deduced] if deduced.deductions else []

    def _add_law(self, step: Step, targets: Names, given: Names) -> None:
        self._laws.append(({*targets, *given}, set(given), step))
        if given == self.parents[targets[0]] and not self.gates(targets[0]):
            self._rows[targets[0]].setdefault((), step)

    def kept_odds(self, expr: Expr) -> KeptOdds | None:
        """Return the step that gives an expression, if it is an odds ratio that has one."""
        return self._odds.get(odds.sides(self.spec, expr))

    def covering(self, wanted: Expr | Need) -> list[Step] | None:
        """Return steps from which a quantity can be computed, or None if there are none yet."""
        if isinstance(wanted, Need):
            return self._law(wanted)
        if isinstance(wanted, Apply):
            if kept := self.kept_odds(wanted):
                return [kept]
            options = [self.covering(arg) for arg in wanted.args]
            if wanted.op == "either":
                return min((o for o in options if o is not None), key=len, default=None)
            return _joined(options)
        law = terms.law_of(self.spec, wanted)
        if law is None:
            return None if isinstance(wanted, ex.Parameter) else []
        if law in self._effects:
            return [self._effects[law]]
        if not isinstance(wanted, Prob):
            held = ex.held(wanted.do + wanted.given) if isinstance(wanted, Causal) else {}
            for left, step in self._effects.items():
                if replace(left, pins=()) == law and set(left.pins) <= set(self._stratum(held)):
                    return [step]
            return None
        if all(map(self._observed, (wanted.joint, wanted.given))):
            return []
        steps = self._conditional(Need(law.targets, law.given), wanted.given)
        if steps is None and self._partial and (by_strata := strata.split(self.spec, wanted)):
            return self.covering(by_strata)
        return steps

    def covers(self, query: Query) -> bool:
        """Say whether the data and the steps so far give a query."""
        wanted = [Need(query.law)] if query.law else query.parts
        return all(self.covering(part) is not None for part in wanted)

    def with_support(self, steps: Iterable[Step]) -> list[Step]:
        """Return the steps and all that they rest on, in order."""
        needed = set(steps)
        for step in reversed(self.uses):
            if step in needed:
                needed.update(self.uses[step])
        return [step for step in self.uses if step in needed]

    def _block(self, step: Block) -> list[Step] | None:
        causes, complete = set(self.causes(step)), set(self.complete_in(step.seen))
        earlier = set(self.spec.forcers(*step.seen))
        usable = (
            step.seen
            and earlier <= set(step.seen)
            and set(step.strata) <= causes <= complete
            and set(step.shadows) <= complete - causes
        )
        return self._law(Need(step.strata + step.shadows)) if usable else None

    def _tilt(self, step: Tilt) -> list[Step] | None:
        spec, held = self.spec, self.held_in(step)
        if not set(step.statements) <= set(spec.known) or step.at != self._stratum(dict(step.at)):
            return None
        known, table = self.known_odds(step.statements), (step.indicator, step.variable, step.given)
        if table not in known.tables() or not set(held) <= set(step.given):
            return None
        if known.statements(*table, held) is None:
            return None
        if not self.is_table(step):
            is_plain = not step.seen and not step.weights
            return [] if is_plain and set(step.given) <= set(self.complete_in(())) else None
        response = Response(step.indicator, step.seen, step.weights)
        is_whole = set(self.spec.forcers(step.indicator)) <= set(step.seen)
        is_alone = self.hidden(response) == (step.variable,)
        return self.support(response) if is_whole and is_alone else None

    def _stratum(self, levels: Mapping[str, int]) -> Pins:
        """Keep the variables that have levels. Any other stands at 0 for any value."""
        nodes = self.spec.nodes
        return tuple(
            (name, k)
            for name, k in levels.items()
            if nodes[name].role == "variable" and nodes[name].levels
        )

    def _conditional(self, need: Need, given: Event) -> list[Step] | None:
        """Return the steps to a conditional law, which is needed only where `given` holds."""
        levels, seen = ex.held(given), self._seen_in(given)
        steps = self._as_table(need, seen) or self._law(need)
        if steps is not None or not self._partial:
            return steps
        for law, step in self._partial:
            is_inside = {*need.targets, *need.given} <= set(law.nodes)
            if is_inside and set(law.given) <= set(need.given) and set(law.pins) <= levels.items():
                return [step]
        return self._as_table(need, seen, self._stratum(levels))

    def _as_table(self, need: Need, seen: Collection[str] = (), at: Pins = ()) -> list[Step] | None:
        is_table = len(need.targets) == 1 and need.given == self.parents.get(need.targets[0])
        return self.table(need.targets[0], seen, at=at) if is_table else None

    def _law(self, need: Need) -> list[Step] | None:
        nodes = {*need.targets, *need.given}
        if self._visible(nodes, ()):
            return []
        if steps := self._as_table(need):
            return steps
        for covered, given, step in self._laws:
            if nodes <= covered and given.issubset(need.given):
                return [step]
        return None

    def term(self, term: Term) -> list[Step] | None:
        """Return the steps that give one term of a formula, or None if there are none yet."""
        if term.do or term.symbol != "P":
            return None
        pins = dict(term.pins)
        joint, given = (
            tuple((n, (pins[n],) if n in pins else (0, 1)) for n in names)
            for names in (term.nodes, term.given)
        )
        if self._observed(joint) and self._observed(given):
            return []
        return self._conditional(Need(term.targets, term.given), given)

    def _product(self, nodes: Names) -> list[Step] | None:
        """The variables' joint law may come whole, or a table at a time."""
        needed = self.spec.ordered(independence.closure(self.parents, nodes))
        variables = tuple(name for name in needed if self.spec.nodes[name].role == "variable")
        if any(map(self.gates, variables)):  # Their law is then no factor of the joint law.
            return _joined(self._law(Need((name,), self.parents[name])) for name in needed)
        whole = self._law(Need(variables)) if variables else []
        rest = [name for name in needed if whole is None or name not in variables]
        return _joined([whole or [], *map(self.table, rest)])

    def _seen_in(self, event: Event) -> list[str]:
        return [name for name, levels in event if levels == (self.spec.nodes[name].seen,)]

    def _observed(self, event: Event) -> bool:
        return self._visible([name for name, _ in event], self._seen_in(event))

    def _visible(self, names: Iterable[str], seen: Collection[str]) -> bool:
        indicator_of, seen = self.spec.indicator_of, set(seen)
        return all(
            n in self.parents and (n not in indicator_of or indicator_of[n] in seen) for n in names
        )


def rests_on_steps(question: Question, has_steps: bool) -> bool:
    """Say whether a positive result's proof is its steps. What is read from the data needs none.

    Steps give laws from the observed law. Whether a family's parameters follow is another matter.
    """
    spec, query = question.spec, question.query
    if question.using or (query.keyword == "parameters" and spec.parameters):
        return False
    return has_steps or Derivation(spec).covers(query)


def _joined(groups: Iterable[list[Step] | None]) -> list[Step] | None:
    steps: dict[Step, None] = {}
    for group in groups:
        if group is None:
            return None
        steps.update(dict.fromkeys(group))
    return list(steps)
