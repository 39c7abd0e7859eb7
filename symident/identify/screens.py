"""Engines that take a quick look at a question, to say whether it is worth a check.

They look at one random law, or in one order of the nodes, so their facts support no verdict.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from symident.algebra import linear
from symident.algebra.rings import Residues
from symident.graphical.rules import Rules
from symident.identify import graph
from symident.identify.facts import Fact, Facts, Groundwork
from symident.identify.finite.engines import UNDERSTOOD, LinearSystems, Pieces, linear_systems
from symident.law.tensor import quantities
from symident.law.tensor.evidence import EvidenceMap
from symident.model.constructs import understands, understood_by
from symident.model.queries import Query
from symident.model.question import Question

_WIDEST_GAP = 40


@dataclass(frozen=True)
class Gap(Groundwork):
    """The number of dimensions in which the query can move while the evidence stays put."""

    dimensions: int


@dataclass(frozen=True)
class Derivable(Groundwork):
    """The graph's rules reach the query."""


@dataclass(frozen=True)
class Assumed(Groundwork):
    """What is known gives the query with no data at all."""


@understands(understood_by(graph.formula))
def by_graph(question: Question, facts: Facts) -> Iterator[Fact]:
    """Try the graph's rules, short of their longest search. An open model may use completeness."""
    if graph.is_about_the_law(question):
        is_open = bool(question.spec.undeclared) and not question.needs_densities
        rules = Rules(question.spec, [], completeness=is_open)
        rules.patient = False
        rules.know(question.knowledge)
        if rules.derive(question.query, is_open) is not None:
            yield Derivable()


@understands(understood_by(linear_systems))
def by_linear_systems(question: Question, facts: Facts) -> Iterator[Fact]:
    """Try the graph's rules with the systems that have full rank at a random law."""
    if systems := facts.get(LinearSystems):
        systems.rules.know(question.knowledge)
        if systems.rules.derive(question.query) is not None:
            yield Derivable()


@understands(UNDERSTOOD)
def gap_in_tables(question: Question, facts: Facts) -> Iterator[Fact]:
    if split := facts.get(Pieces):
        yield Gap(_added_rank(split.maps[0], question.query, facts.rng, with_data=True))


@understands(UNDERSTOOD)
def assumed_in_tables(question: Question, facts: Facts) -> Iterator[Fact]:
    split = facts.get(Pieces)
    if split and not _added_rank(split.maps[0], question.query, facts.rng, with_data=False):
        yield Assumed()


def gap_in_families(question: Question, facts: Facts) -> Iterator[Fact]:
    """Leave no gap unless the equations, even with the tails of the law, were shown to."""
    from symident.identify.parametric.system import EquationSystem, system_of
    from symident.law.closed_form.quantities import quantity

    system = system_of(question, facts.rng)
    wanted = quantity(system.joint, question.query)

    def may_fix(each: EquationSystem | None) -> bool:
        reduced = each.reduce(wanted) if each else None
        if not each or not reduced:
            return False
        return each.ranks.determine(reduced[0].blocks) is not False

    if may_fix(system) or may_fix(system.with_tails()):
        yield Gap(0)


def assumed_in_families(question: Question, facts: Facts) -> Iterator[Fact]:
    from symident.identify.parametric.ranks import Ranks
    from symident.identify.parametric.system import system_of
    from symident.law.closed_form.quantities import quantity

    system = system_of(question, facts.rng)
    wanted = quantity(system.joint, question.query)
    given = Ranks.at(system.truth, facts.rng).plus(system.given)
    if not wanted.unrestricted and given.determine(wanted.blocks):
        yield Assumed()


def _added_rank(
    evidence: EvidenceMap, query: Query, rng: np.random.Generator, with_data: bool
) -> int:
    """Return what the query's gradients add to the rank of the evidence, or of what is known."""
    layout, law = evidence.layout, evidence.random_network(rng)
    ring = law.ring
    assert isinstance(ring, Residues)
    count = min(layout.count_cells(query.law), _WIDEST_GAP if with_data else 1)
    wanted = quantities.query_gradients(law, query, rng, count)
    rows = evidence.jacobian(law, rng, layout.size if with_data else 0)
    before = linear.rank(rows, ring) if len(rows) else 0
    return linear.rank(np.concatenate([rows, wanted.T]), ring) - before
