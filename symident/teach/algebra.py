"""A model's entries as letters, and its observed probabilities as polynomials in them.

Each polynomial has degree one in each letter. So equations can be solved as on paper: one at a
time, whenever an equation has a single unknown left.
"""

import itertools
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import TypeVar

import numpy as np

from symident.algebra.varieties import Piece
from symident.identify.finite.rank import Rank, generic_rank
from symident.law.tensor.evidence import EvidenceMap
from symident.model.names import latex_name
from symident.model.queries import Knowledge
from symident.teach.diagrams import Diagram, Entry, Event, Probability

K = TypeVar("K")
U = TypeVar("U")


@lru_cache(maxsize=512)
def letters(diagram: Diagram) -> dict[Entry, str]:
    """Name each entry: a letter for its table, then its level if need be, and its parents'."""
    stems = {"U": "u"} | dict(zip(diagram.variables, "pqs", strict=False))
    stems |= dict(zip(diagram.indicators, "rt", strict=False))
    names = {}
    for entry in diagram.entries:
        digits = (entry.level, *entry.row) if diagram.size[entry.node] > 2 else entry.row
        names[entry] = stems[entry.node] + "".join(map(str, digits))
    return names


def polynomial(diagram: Diagram, event: Event) -> str:
    """Typeset an event's probability as a sum of products of entries, such as (1-p) r0 + p r1."""
    names = letters(diagram)

    def factor(entry: Entry) -> str:
        free = [latex_name(names[e]) for e in diagram.free(entry)]
        return free[0] if entry.level else f"(1 - {' - '.join(free)})"

    return " + ".join(" ".join(map(factor, term)) for term in diagram.terms(event))


@lru_cache(maxsize=512)
def observed_events(diagram: Diagram) -> list[Event]:
    """Return the cells of the observed table and of its margins, the simplest first."""
    views: list[list[Event]] = []
    for name in diagram.variables:
        gate = {f"R_{name}": 1} if name in diagram.missing else {}
        values = [{name: level} | gate for level in reversed(range(diagram.size[name]))]
        views.append([{}, *values, *([gate, dict.fromkeys(gate, 0)] if gate else [])])
    events = [{k: v for view in row for k, v in view.items()} for row in itertools.product(*views)]
    return sorted(events[1:], key=lambda event: (len(diagram.terms(event)), len(event)))


@lru_cache(maxsize=256)
def rank(diagram: Diagram, query: Probability | None = None) -> Rank:
    """Return the rank of the observed law's equations, and whether they leave a query free."""
    evidence = EvidenceMap(diagram.layout, Knowledge(), Piece())
    return generic_rank(evidence, query.question.query if query else None, np.random.default_rng(0))


def in_turn(equations: Mapping[K, frozenset[U]], known: set[U]) -> Iterator[tuple[K, U]]:
    """Yield each equation that has one unknown left, with that unknown, which joins `known`."""
    while ready := [key for key, held in equations.items() if len(held - known) == 1]:
        (unknown,) = equations[ready[0]] - known
        known.add(unknown)
        yield ready[0], unknown
