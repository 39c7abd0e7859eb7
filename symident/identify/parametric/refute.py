"""Show that a query is not identified in a model with families, and find a pair to illustrate it.

The verdict needs a continuum of values at almost every law. A rank deficit in all of the evidence
gives that, and so do the theorems on what unrestricted indicators can hide. A pair under two
mechanisms that were built for it does not: it refutes only `identified`.
"""

import contextlib
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from symident.errors import InputError, UnsettledError
from symident.identify.finite.counterexamples import NO_PAIR
from symident.identify.parametric import evidence, finite_cause, mechanisms, pairs, self_censoring
from symident.identify.parametric.ranks import unseeded
from symident.identify.parametric.self_censoring import Law
from symident.identify.parametric.system import EquationSystem
from symident.law.closed_form import moments
from symident.law.closed_form.domain import Values
from symident.law.closed_form.quantities import Quantity
from symident.model.functions import write
from symident.model.names import listing
from symident.model.queries import Query
from symident.model.spec import Spec
from symident.results import Counterexample, Result, Verdict
from symident.verifier import densities
from symident.verifier.laws import WrongError

_CANDIDATES = 48


@dataclass(frozen=True)
class Hiding:
    """Why unrestricted indicators can hide a change in a query."""

    note: str
    laws: tuple[Law, Law] | None = None
    """A pair to verify, if the argument gives one."""


def by_rank(
    problem: EquationSystem, query: Query, wanted: Quantity, result: Result
) -> Iterator[Result]:
    """The evidence to hand leaves the query free. Show that all of it does, or say it may not."""
    partial = problem
    if not problem.evidence.complete:
        full = problem.with_evidence(evidence.from_full_law(problem.evidence))
        problem = full if full.moves(wanted) else problem
    refuted = replace(result, verdict=Verdict.NOT_IDENTIFIED, unique=False)
    if problem.evidence.complete:
        yield refuted
    pair = None
    if problem.evidence.complete or set(problem.joint.nuisance) & set(
        problem.joint.spec.indicators
    ):
        pair = _along_fibre(problem, query, wanted)
    if problem.evidence.complete:
        yield _illustrated(refuted, pair)
    elif pair:
        yield replace(result, counterexample=pair, unique=False).noting(
            "The two mechanisms were built to hide the difference. With others, the tails of the "
            "observed law may show it. `symident known-sets` lists what would settle the query."
        )
    else:
        titles = [
            b.subject.probability(partial.joint.spec)
            for b in partial.evidence.blocks
            if b.subject.kind == "log_law"
        ]
        drawn = f" ({listing(titles[-3:])})" if titles else ""
        yield result.noting(
            f"What was drawn from the observed law{drawn} has rank {len(partial.ranks.lower)} of "
            f"{len(partial.truth)} and does not determine this. The rest of the observed law may "
            "or may not. `symident known-sets` lists what would settle it."
        )


def hiding(problem: EquationSystem, query: Query, wanted: Quantity) -> Hiding | None:
    """Return a theorem by which a query moves, for almost every unrestricted mechanism."""
    joint, spec = problem.joint, problem.joint.spec
    if problem.evidence.complete or (spec.known and set(joint.tabled) & set(spec.indicators)):
        return None
    held = {s for block in problem.given for s in block.parameters}

    def moves(free: list[Any], indicators: Iterable[str]) -> bool:
        # The indicators change too, so what depends on their tables may stay as it is.
        entries = {s for name in indicators for s in joint.private(name)}
        blocks = [block for block in wanted.blocks if entries.isdisjoint(block.parameters)]
        others = [s for s in problem.truth if s not in free]
        is_moved = bool(free) and problem.holding(others).moves(replace(wanted, blocks=blocks))
        return is_moved and moments.means_exist(joint, query)

    for variable in self_censoring.self_censored(joint):
        if stratum := self_censoring.idle_stratum(variable, query):
            note = variable.note(self_censoring.event(spec, stratum))
            if variable.name in joint.nuisance and spec.nodes[variable.name].levels:
                return Hiding(note, self_censoring.pair(variable, stratum, unseeded()))
            return Hiding(note)
        free = self_censoring.hidden_parameters(variable, joint.private(variable.name) - held)
        if moves(free, [variable.indicator]) or self_censoring.shifts_mean(variable, free, query):
            return Hiding(variable.note([]))
    cause = finite_cause.cause(joint)
    if cause and moves([*joint.private(cause) - held], spec.indicators):
        return Hiding(finite_cause.note(joint, cause))
    return None


def by_mechanism(
    problem: EquationSystem, query: Query, wanted: Quantity, result: Result, hiding: Hiding
) -> Iterator[Result]:
    refuted = replace(
        result, verdict=Verdict.NOT_IDENTIFIED, unique=False, rank=None, error_bound=0
    ).noting(hiding.note)
    yield refuted
    if hiding.laws:
        pair = _verified(problem.joint.spec, query, *hiding.laws)
    else:
        pair = _along_fibre(problem, query, wanted) if problem.moves(wanted) else None
    yield _illustrated(refuted, pair)


def _illustrated(refuted: Result, pair: Counterexample | None) -> Result:
    if pair is None:
        return refuted.noting(NO_PAIR)
    return replace(refuted, counterexample=pair)


def _along_fibre(problem: EquationSystem, query: Query, wanted: Quantity) -> Counterexample | None:
    candidates = pairs.along_fibre(
        problem.pool, problem.blocks, problem.ranks, problem.truth, wanted.blocks, unseeded()
    )
    return certified(problem, query, candidates)


def certified(
    problem: EquationSystem, query: Query, candidates: Iterator[tuple[Values, Values]]
) -> Counterexample | None:
    """Give candidate pairs their mechanisms, and return the first that the verifier accepts."""
    joint, spec = problem.joint, problem.joint.spec
    for pair in itertools.islice(candidates, _CANDIDATES):
        plain = {} if spec.using else mechanisms.plain(joint, spec.indicators)
        options: list[Any] = [(plain, plain)]
        if plain and not problem.evidence.complete:
            options = [mechanisms.equivalent(joint, *pair)]
        for both in filter(None, options):
            first, second = (
                {s.name: write(s.xreplace(joint.fixed).xreplace(values)) for s in joint.declared}
                | {name: write(expr) for name, expr in mechanism.items()}
                for values, mechanism in zip(pair, both, strict=True)
            )
            if verified := _verified(spec, query, first, second):
                return verified
    return None


def _verified(
    spec: Spec, query: Query, first: dict[str, str], second: dict[str, str]
) -> Counterexample | None:
    with contextlib.suppress(WrongError, UnsettledError, InputError):
        if values := densities.compare(spec, first, spec, second, query):
            return Counterexample(True, first, second, values)
    return None
