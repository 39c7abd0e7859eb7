"""Find a second law with the same evidence as the model's `[values]`.

The solver divides only by what is not zero at its point, so it can be started on an exceptional
set. A root that it cannot refute there is a candidate, and so is a step along a fibre that the
fallen rank has opened. The checker decides.
"""

import contextlib
import itertools
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from symident.checker import claims, verdicts
from symident.checker.families.observables import UNDERSTOOD
from symident.checker.tables import exact
from symident.errors import LimitError, UnsettledError
from symident.identify.facts import AtValues, Fact, Facts
from symident.identify.finite.counterexamples import checked_pair
from symident.identify.parametric import pairs, refute
from symident.identify.parametric.at_values import Point
from symident.identify.parametric.system import EquationSystem
from symident.law.closed_form import quantities
from symident.law.closed_form.domain import Values
from symident.model.constructs import understands
from symident.model.question import Question
from symident.model.tables import Layout
from symident.records import Claim, Counterexample

_CANDIDATES = 12


@understands(UNDERSTOOD)
def twin(question: Question, facts: Facts) -> Iterator[Fact]:
    """Where the verdict for almost every law does not apply, look for a second law."""
    point, here = facts.get(Point), facts.get(AtValues)
    if not point or not here or here.objection is None:
        return
    with contextlib.suppress(UnsettledError, LimitError):
        system = point.system.at(point.values)
        candidates = _candidates(question, system)
        if question.needs_densities:
            pair = refute.certified(system, question, candidates)
        else:
            pair = _in_tables(question, system, candidates)
        if pair:
            finding = claims.finding(Claim.PAIR, partial(verdicts.pair, question, pair))
            if finding.holds:
                yield replace(here, twin=pair, checked=(finding,))


def _candidates(question: Question, system: EquationSystem) -> Iterator[tuple[Values, Values]]:
    wanted = quantities.quantity(system.joint, question.query).blocks
    if not system.ranks.is_full:
        yield from pairs.along_fibre(system, wanted, start=system.truth)
    yield from pairs.twins(system.solve(wanted), start=system.truth)


def _in_tables(
    question: Question, system: EquationSystem, candidates: Iterator[tuple[Values, Values]]
) -> Counterexample | None:
    """Return the first candidate in fractions that the checker accepts."""
    if not question.has_tables_only:
        return None
    layout, joint = Layout.of(question), system.joint
    for pair in itertools.islice(candidates, _CANDIDATES):
        laws = [{s: s.xreplace(joint.fixed).xreplace(x) for s in joint.declared} for x in pair]
        if all(value.is_Rational for law in laws for value in law.values()):
            first, second = (
                exact.read_law(layout, {s.name: str(x) for s, x in law.items()}, which)
                for law, which in zip(laws, ("first", "second"), strict=True)
            )
            if accepted := checked_pair(first, second, question.knowledge, question.query):
                return accepted
    return None
