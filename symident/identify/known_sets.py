"""Every minimal set of quantities whose knowledge fixes a query, each with its verdict."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from symident.errors import OutOfTimeError, UnsettledError
from symident.identify import cut, planner
from symident.identify.conclusion import conclude
from symident.identify.facts import Fact, Facts
from symident.identify.finite.engines import UNDERSTOOD
from symident.identify.finite.known_sets import kernel_rows, minimal_sets
from symident.model import prose
from symident.model.constructs import Construct, require, understands
from symident.model.question import Question
from symident.results import KnownSets, Result

if TYPE_CHECKING:
    from symident.identify.parametric.known import Candidates


def known_sets(question: Question, among: Sequence[str]) -> KnownSets:
    """Return every minimal set of these quantities, or of the parameters, that fixes the query."""
    query, using = question.query, question.using
    answer = KnownSets(query.text, prose.subject(question.spec, query), using.text if using else "")
    part = _searched(question, among)
    require(part.constructs, _understood(part), "`known-sets`")
    candidates, rng = None, np.random.default_rng(0)
    try:
        with planner.exact_arithmetic():
            if not part.needs_densities:
                names, rows, wanted = kernel_rows(part, among, rng)
            else:
                from symident.identify.parametric.known import Candidates
                from symident.identify.parametric.system import system_of

                candidates = Candidates(system_of(part, rng), part.query, among)
                names, rows, wanted = candidates.names, candidates.rows, candidates.wanted
                combinations = candidates.combinations()
                answer = replace(answer, combinations=combinations, notes=candidates.notes)
            sets = [tuple(names[k] for k in members) for members in minimal_sets(rows, wanted)]
    except (UnsettledError, OutOfTimeError) as error:
        return replace(answer, notes=(*answer.notes, str(error)), complete=False)
    verdicts = tuple((known, _checked(question, part, known, candidates)) for known in sets)
    return replace(answer, sets=verdicts)


def _understood(question: Question) -> Construct:
    if not question.needs_densities:
        return UNDERSTOOD
    from symident.identify.parametric import engines as families

    return families.UNDERSTOOD


def _searched(question: Question, among: Sequence[str]) -> Question:
    """Return the question without the open or continuous nodes that cannot bear on the query.

    Their parameters are in no minimal set. A node stays if a candidate names it.
    """
    if question.has_tables_only:
        return question
    told = cut.bearing_part(question.knowing(*among))
    is_simpler = told.needs_densities and told.spec.undeclared != question.spec.undeclared
    if not (told.has_tables_only or is_simpler) or not set(among) <= set(told.spec.known):
        return question
    known = tuple(text for text in question.spec.known if text in told.spec.known)
    return question.on(replace(told.spec, known=known))


def _checked(
    whole: Question, part: Question, known: tuple[str, ...], candidates: "Candidates | None"
) -> Result:
    """The families' equations are written and solved once, and each set adds its own to them."""
    told = whole.knowing(*known)
    if candidates is None:
        return conclude(told, planner.establish(told, planner.plan(told)))
    from symident.identify.parametric import engines as families

    @understands(families.UNDERSTOOD)
    def equations(told: Question, facts: Facts) -> Iterator[Fact]:
        yield families.Equations(candidates.knowing(known))

    engines = [equations, *planner.deciding_with_families(), families.counterexample]
    if part is not whole:
        engines = [cut.on_part(part.knowing(*known), engines)]
    return conclude(told, planner.establish(told, engines))
