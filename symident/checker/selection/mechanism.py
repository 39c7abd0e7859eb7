"""The class of a mechanism (Rubin 1976), by the lemma in docs/lemmas/mechanism.md.

A model is MAR if, at each of its laws, the chance of each pattern is free of the variables that the
pattern hides. It is MCAR if that chance is free of them all, and MNAR if one law is not MAR.
"""

import contextlib
from collections.abc import Callable, Iterator, Mapping

from symident.certificates.selection import PlainAnswers
from symident.checker.findings import Basis, Grade, WrongError
from symident.checker.graph.patterns import PatternLedger
from symident.checker.selection import plain_laws
from symident.checker.selection.restrictions import Restrictions, is_level_along, on_tables
from symident.checker.separation import ancestors
from symident.checker.tables.law import Law
from symident.errors import UnsettledError
from symident.model.constructs import Construct, understands
from symident.model.question import Question
from symident.model.restrictions import Independent
from symident.model.spec import Spec

_LEMMAS = ("mechanism",)


@understands(~Construct.SAMPLES)
def check(question: Question, claimed: str, answers: PlainAnswers) -> Basis:
    """Check that a model's mechanism is MCAR, MAR or MNAR."""
    if not question.spec.indicators and claimed != "MCAR":
        raise WrongError("the model has no indicator, so nothing is missing.")
    restrictions = Restrictions(question)
    if claimed in ("MAR", "MCAR") and _is_stated(restrictions, completely=claimed == "MCAR"):
        return Basis(Grade.EXACT, "the model's restrictions state it.")
    is_causing = question.spec.has_causing_indicator
    if (is_causing or question.knowledge.restrictions) and (how := plain_laws.mnar(question)):
        if claimed != "MNAR":
            raise WrongError(f"the result says {claimed}, but the mechanism is MNAR.")
        return Basis(Grade.EXACT, how, lemmas=("plain-laws",))
    if is_causing:
        raise UnsettledError(
            "the class of a mechanism is not tested where an indicator is a cause."
        )
    true, basis = _classified(restrictions, answers)
    if claimed == true or (restrictions.nodes and (claimed, true) == ("MAR", "MCAR")):
        return basis
    if (claimed, true) == ("MCAR", "MAR") and restrictions.nodes:
        raise UnsettledError("the mechanism is MAR, but was not shown to be MCAR.")
    raise WrongError(f"the result says {claimed}, but the mechanism is {true}.")


def _is_stated(restrictions: Restrictions, completely: bool) -> bool:
    spec, statements = restrictions.spec, restrictions.statements
    if not restrictions.knowledge.restrictions:
        return False
    if statements.give(Independent(spec.indicators, spec.variables)):
        return True
    if not completely:
        with contextlib.suppress(UnsettledError):
            return PatternLedger(statements, spec.indicators).is_at_random(spec.variables)
    return False


def _classified(restrictions: Restrictions, answers: PlainAnswers) -> tuple[str, Basis]:
    spec, causes = restrictions.spec, Causes(restrictions)
    hidden = list(causes.while_hidden())
    for indicator, variable, tables in hidden:
        if restrictions.nodes.isdisjoint(tables):
            how = f"{indicator} can depend on {variable} where that is hidden."
            grade = Grade.EXACT if tables == {indicator} else Grade.THEOREM
            return "MNAR", Basis(grade, how, lemmas=_LEMMAS)
    bearing = spec.ordered(name for r in spec.indicators for name in causes.of(r, {}))
    if not bearing:
        return "MCAR", restrictions.basis("no variable bears on an indicator.", *_LEMMAS)
    nodes = bearing + spec.indicators
    behind = ancestors(restrictions.graph, nodes) if spec.latents else nodes
    if (hidden or spec.known) and restrictions.tied and restrictions.are_tables(behind):
        how = "the definition was tested on random laws of the tables."
        if restrictions.always(_is_free_of(spec, bearing, completely=True), nodes):
            return "MCAR", on_tables(how, True)
        is_mar = restrictions.always(_is_free_of(spec, bearing, completely=False), nodes)
        if hidden and is_mar is not None:
            return "MAR" if is_mar else "MNAR", on_tables(how, is_mar)
    if not hidden:
        how = "no variable bears on an indicator while it is hidden."
        return "MAR", restrictions.basis(how, *_LEMMAS)
    restrictions.require_draws()
    from symident.checker.selection import simulation

    patterns = [(variable, _hiding(spec, variable, r)) for r, variable, _ in hidden]
    return "MNAR", simulation.not_at_random(restrictions, answers, bearing, patterns)


class Causes:
    """Which variables bear on an indicator: its parents, and those joined to it by latents."""

    def __init__(self, restrictions: Restrictions) -> None:
        self.spec, self._parents = restrictions.spec, restrictions.parents
        self._graph = {n: self._parents(n, {}) for n in self.spec.variables + self.spec.latents}
        self._families: dict[str, list[str]] = {name: [] for name in self.spec.latents}
        for child, parents in self._graph.items():
            for latent in self._families.keys() & {child, *parents}:
                self._families[latent].append(child)
        self._before_variables = ancestors(self._graph, self.spec.variables)

    def of(self, indicator: str, levels: Mapping[str, int]) -> dict[str, set[str]]:
        """Return each such variable where the indicator has a choice, with the tables between."""
        spec = self.spec
        levels = {**spec.indicator_levels(spec.forcers(indicator)), **levels}
        parents = self._parents(indicator, levels)
        waiting = [name for name in parents if name in self._families]
        own = ancestors(self._graph, waiting) if waiting else set()
        reached, tables = set(waiting), {indicator}
        while waiting:
            for child in self._families[waiting.pop()]:
                if child in own or child in self._before_variables:
                    members = {child, *self._graph[child]} - reached
                    waiting += members.intersection(self._families)
                    reached |= members
                    tables.add(child)
        joined = dict.fromkeys(reached, tables) | {name: {indicator} for name in parents}
        return {n: each for n, each in joined.items() if spec.nodes[n].role == "variable"}

    def while_hidden(self) -> Iterator[tuple[str, str, set[str]]]:
        """Yield each indicator, a variable that bears on it while hidden, and their tables."""
        spec = self.spec
        for indicator in spec.indicators:
            for variable in spec.ordered(self.of(indicator, {})):
                if spec.indicator_of.get(variable) not in (None, *spec.forcers(indicator)):
                    causes = self.of(indicator, _hiding(spec, variable, indicator))
                    if variable in causes:
                        yield indicator, variable, causes[variable]


def _hiding(spec: Spec, variable: str, indicator: str) -> dict[str, int]:
    """Return the levels that indicators must have if a variable is hidden and one has a choice."""
    missing = spec.indicator_levels((), [spec.indicator_of[variable]])
    return spec.indicator_levels(spec.forcers(indicator)) | missing | spec.implied(missing)


def _is_free_of(spec: Spec, variables: tuple[str, ...], completely: bool) -> Callable[[Law], bool]:
    """Return the test that each pattern's chance is free of what it hides, or of all variables."""

    def identity(law: Law) -> bool:
        totals = law.margin(variables)[(..., *[None] * len(spec.indicators))]
        chances = law.ring.mul(law.margin(variables + spec.indicators), law.ring.inverse(totals))
        for axis, name in enumerate(variables):
            patterns, gate = chances, spec.indicator_of.get(name)
            if gate and not completely:
                gate_axis = len(variables) + spec.indicators.index(gate)
                patterns = chances.take(1 - spec.nodes[gate].seen, gate_axis)
            if (gate or completely) and not is_level_along(patterns, axis):
                return False
        return True

    return identity
