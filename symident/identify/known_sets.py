"""Every minimal set of quantities whose knowledge fixes a query, each with its verdict."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from symident.errors import OutOfTimeError, UnsettledError
from symident.identify import planner
from symident.identify.conclusion import conclude
from symident.identify.facts import Fact, Facts
from symident.identify.finite.known_sets import kernel_rows, minimal_sets
from symident.model import prose
from symident.model.question import Question
from symident.results import KnownSets, Result


def known_sets(question: Question, among: Sequence[str]) -> KnownSets:
    """Return every minimal set of these quantities, or of the parameters, that fixes the query."""
    query, using = question.query, question.using
    answer = KnownSets(query.text, prose.subject(question.spec, query), using.text if using else "")
    search = _with_families if question.needs_densities else _with_tables
    try:
        return search(answer, question, among)
    except (UnsettledError, OutOfTimeError) as error:
        return replace(answer, notes=(str(error),), complete=False)


def _with_tables(answer: KnownSets, question: Question, among: Sequence[str]) -> KnownSets:
    with planner.exact_arithmetic():
        names, rows, wanted = kernel_rows(question, among, np.random.default_rng(0))
        sets = [tuple(names[k] for k in members) for members in minimal_sets(rows, wanted)]

    def checked(known: tuple[str, ...]) -> Result:
        told = question.knowing(*known)
        return conclude(told, planner.establish(told, planner.plan(told)))

    return replace(answer, sets=tuple((known, checked(known)) for known in sets))


def _with_families(answer: KnownSets, question: Question, among: Sequence[str]) -> KnownSets:
    """The equations are written and solved once, and each set adds its own to them."""
    from symident.identify.parametric import engines as families
    from symident.identify.parametric.known import Candidates

    with planner.exact_arithmetic():
        system = families.system_of(question, np.random.default_rng(0))
        candidates = Candidates(system, question.query, among)
        answer = replace(answer, combinations=candidates.combinations(), notes=candidates.notes)
        members = minimal_sets(candidates.rows, candidates.wanted)
        sets = [tuple(candidates.names[k] for k in each) for each in members]

    def checked(known: tuple[str, ...]) -> Result:
        def equations(told: Question, facts: Facts) -> Iterator[Fact]:
            yield families.Equations(candidates.knowing(known))

        told = question.knowing(*known)
        engines = [equations, *planner.deciding_with_families(), families.counterexample]
        return conclude(told, planner.establish(told, engines))

    return replace(answer, sets=tuple((known, checked(known)) for known in sets))
