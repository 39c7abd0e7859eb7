"""The derivations that a student can do by hand. templates/routes.txt gives their reasons.

* `chain`: the chain rule, where d-separation lets each factor be read from the units in which its
  variables are seen (Mohan, Pearl and Tian 2013).
* `weights`: complete cases, divided by response probabilities that can be read in that way.
* `shadow`: linear equations for a response probability, from a shadow variable.

The engines know more, and will learn more still. Questions are chosen by these three alone, so that
a stronger engine changes no worksheet. The engines then give the answer. That there is no route at
all is shown by the `rank`, and equations in a model's entries are solved `in_turn`, as on paper.
"""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple, TypeVar

import numpy as np

from symident.algebra.varieties import Piece
from symident.identify.finite.rank import Rank, generic_rank
from symident.law.tensor.evidence import EvidenceMap
from symident.model.names import probability
from symident.model.queries import Knowledge
from symident.teach.diagrams import Diagram, Probability
from symident.teach.prose import tex

State = Mapping[str, int | str]
"""A level for each variable, or the letter that stands for one."""
Level = TypeVar("Level")
K = TypeVar("K")
U = TypeVar("U")


class Factor(NamedTuple):
    """P(node | given), which equals P(node | given, each of `gates` at 1)."""

    node: str
    given: tuple[str, ...]
    gates: tuple[str, ...]

    def sides(
        self, state: Mapping[str, Level]
    ) -> tuple[dict[str, Level | int], dict[str, Level | int]]:
        """Return the event and the condition at these levels. Indicators are at 1."""
        given = {name: state.get(name, 1) for name in self.given + self.gates}
        return {self.node: state.get(self.node, 1)}, given


@dataclass(frozen=True)
class Route:
    """A way to the law of `variables` given `given`."""

    kind: Literal["chain", "weights", "shadow"]
    diagram: Diagram
    variables: tuple[str, ...]
    given: tuple[str, ...] = ()
    factors: tuple[Factor, ...] = ()
    """For `shadow`, the variables are the shadow and the hidden one, and there are no factors."""
    cancelled: tuple[str, ...] = ()
    """Indicators whose response probabilities are left out, since they cancel in a conditional."""

    def cell(self, state: State) -> tuple[str, str]:
        """Return the numerator and the denominator, if any, of one cell."""
        written = self.diagram.written
        product = "*".join(written(*factor.sides(state)) for factor in self.factors)
        if self.kind == "chain":
            return product, ""
        gates = dict.fromkeys(self.diagram.gates(self.variables), 1)
        return written({v: state[v] for v in self.variables} | gates), product

    def formula(self, query: Probability) -> str:
        """Write a query in observed probabilities, as a student would type it."""
        totals = []
        for fixed in self._margins(query):
            cells = (self.cell(state | fixed) for state in self.diagram.states(self.summed(fixed)))
            totals.append(" + ".join(f"{top}/({low})" if low else top for top, low in cells))
        return totals[0] if len(totals) == 1 else f"({totals[0]}) / ({totals[1]})"

    def length(self, query: Probability) -> int:
        """Count the probabilities in a query's formula."""
        cells = sum(
            math.prod(self.diagram.size[name] for name in self.summed(fixed))
            for fixed in self._margins(query)
        )
        return cells * (len(self.factors) if self.kind == "chain" else len(self.factors) + 1)

    def _margins(self, query: Probability) -> list[dict[str, int]]:
        """Return the event whose cells are added, then that of the divisor, if there is one."""
        return [query.joint] if len(query.given) == len(self.given) else [query.joint, query.given]

    def summed(self, fixed: State) -> list[str]:
        return [name for name in self.variables if name not in fixed]

    @property
    def any_state(self) -> dict[str, str]:
        """A letter for the level of each variable."""
        return {name: name.lower() for name in self.variables}

    def unrestricted(self, factor: Factor) -> str:
        """Write a factor without its gates."""
        indicators, names = self.diagram.indicators, (factor.node, *factor.given)
        node, *held = (f"{name}=1" if name in indicators else name for name in names)
        return probability([node], held)

    def seen(self, factor: Factor) -> list[str]:
        return [name for name in self.diagram.missing if f"R_{name}" in factor.gates]

    def typeset(self, state: State) -> str:
        top, low = self.cell(state)
        return rf"\frac{{{tex(top)}}}{{{tex(low)}}}" if low else tex(top)


def find(diagram: Diagram, nodes: Sequence[str], given: Sequence[str] = ()) -> Route | None:
    """Return the shortest route to P(nodes | given), if there is one."""
    wanted = {*nodes, *given}
    if not wanted <= set(diagram.variables):
        return None
    rest = [name for name in diagram.variables if name not in wanted]
    sets = [
        tuple(name for name in diagram.variables if name in {*wanted, *extra})
        for count in range(len(rest) + 1)
        for extra in itertools.combinations(rest, count)
    ]
    routes = itertools.chain(
        (r for names in sets for r in _chains(diagram, names, tuple(given))),
        (r for names in sets if given for r in _chains(diagram, names, ())),
        (r for names in sets for r in _weights(diagram, names, given)),
        shadows(diagram, wanted),
    )
    return next(routes, None)


def for_query(query: Probability) -> Route | None:
    return find(query.diagram, list(query.event), list(query.given))


@lru_cache(maxsize=256)
def _factor(diagram: Diagram, node: str, given: tuple[str, ...]) -> Factor | None:
    gates = tuple(gate for gate in diagram.gates([node, *given]) if gate not in given)
    readable = node not in gates and diagram.separated([node], gates, given)
    return Factor(node, given, gates) if readable else None


def _chains(diagram: Diagram, names: tuple[str, ...], given: tuple[str, ...]) -> Iterator[Route]:
    for order in itertools.permutations(name for name in names if name not in given):
        factors = [_factor(diagram, name, given + order[:k]) for k, name in enumerate(order)]
        if all(factors):
            yield Route("chain", diagram, order, given, tuple(filter(None, factors)))


def _weights(diagram: Diagram, names: tuple[str, ...], given: Sequence[str]) -> Iterator[Route]:
    """With `given`, a response probability that depends on those alone need not be found."""
    gates = diagram.gates(names)
    if all(set(diagram.parents[gate]) <= {*names, *gates} for gate in gates):
        idle = tuple(g for g in gates if given and set(diagram.parents[g]) <= {*given, *gates})
        factors = [_factor(diagram, g, diagram.parents[g]) for g in gates if g not in idle]
        if factors and all(factors):
            yield Route("weights", diagram, names, (), tuple(filter(None, factors)), idle)


def shadows(diagram: Diagram, wanted: set[str]) -> Iterator[Route]:
    """Yield the routes by a shadow variable to a law that holds the wanted variables."""
    always = [name for name in diagram.variables if name not in diagram.missing]
    for hidden, shadow in itertools.product(diagram.missing, always):
        joined = {(hidden, shadow), (shadow, hidden)} & set(diagram.edges)
        if joined and diagram.parents[f"R_{hidden}"] == (hidden,) and wanted <= {hidden, shadow}:
            yield Route("shadow", diagram, (shadow, hidden))


def in_turn(equations: Mapping[K, frozenset[U]], known: set[U]) -> Iterator[tuple[K, U]]:
    """Yield each equation that has one unknown left, with that unknown, which joins `known`."""
    while ready := [key for key, held in equations.items() if len(held - known) == 1]:
        (unknown,) = equations[ready[0]] - known
        known.add(unknown)
        yield ready[0], unknown


@lru_cache(maxsize=256)
def rank(diagram: Diagram, query: Probability | None = None) -> Rank:
    """Return the rank of the observed law's equations, and whether they leave a query free."""
    evidence = EvidenceMap(diagram.layout, Knowledge(), Piece())
    return generic_rank(evidence, query.question.query if query else None, np.random.default_rng(0))
