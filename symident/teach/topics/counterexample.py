"""Build a counterexample: given one law, find another that fits the same data.

The worked solution does what a student would. It gives one entry a new value, and solves the
observed probabilities for the others, one equation at a time.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache, partial
from typing import NamedTuple

from symident.teach import phrasing, problems, routes
from symident.teach.diagrams import Diagram, Entry, Event, Law, Probability
from symident.teach.marking import refutes
from symident.teach.problems import Form, Key, Posed, confirm
from symident.teach.stable_rng import StableRng, denominator

_words = partial(phrasing.words, "counterexample")

_SHAPES = {
    "easy": (
        "Y R_Y: Y>R_Y",
        "Y3 R_Y: Y>R_Y",
        "X Y R_Y: Y>R_Y",
        "X Y R_Y: X>R_Y Y>R_Y",
        "X Y R_X R_Y: X>R_X R_X>R_Y",
    ),
    "medium": (
        "X Y R_Y: X>Y X>R_Y Y>R_Y",
        "X Y R_X R_Y: X>R_X Y>R_Y",
        "X Y R_X R_Y: X>R_Y R_X>R_Y",
        "U Y R_Y: U>Y U>R_Y",
        "X Y R_X R_Y: Y>R_Y R_X>R_Y",
    ),
    "hard": (
        "X Y R_X: X>Y X>R_X Y>R_X",
        "X Y R_X R_Y: X>Y X>R_Y Y>R_Y",
        "X Y R_X R_Y: X>Y X>R_X Y>R_X",
        "X3 Y R_X R_Y: X>R_Y R_X>R_Y",
        "X Y3 R_Y: X>Y X>R_Y Y>R_Y",
        "X Y R_X R_Y: X>Y X>R_Y Y>R_Y R_X>R_Y",
    ),
}
_TRIES = [
    Fraction(a, b) for b in (2, 3, 4, 5, 6) for a in range(1, b) if Fraction(a, b).denominator == b
]
_MAX_DENOMINATOR = 16
_MAX_UNITS = 400


@dataclass(frozen=True)
class Given:
    diagram: Diagram
    first: dict[str, str]
    query: str
    cell: dict[str, int]
    """The observed event whose probability is asked for."""


class _Twin(NamedTuple):
    law: Law
    steps: list[tuple[Entry, int | None]]
    """Each entry in turn, with the number of the event that fixes it, or None if it is chosen."""
    events: list[Event]
    chances: list[Fraction]
    """The probability of each event, under both laws."""


def draw(rng: StableRng, difficulty: str) -> Given:
    diagram = Diagram.shaped(rng, rng.pick(_SHAPES[difficulty]))
    hidden = [name for name in diagram.missing if {name, "U"} & set(diagram.parents[f"R_{name}"])]
    entries = [e for e in diagram.entries if e.node in hidden and "U" not in diagram.size]
    if not hidden:
        entries = [entry for entry in diagram.entries if entry.row[-1:] == (0,)]
    queries = [Probability.of(diagram, {name: 1}) for name in hidden]
    queries += [Probability.of(diagram, {e.node: e.level}, diagram.row(e)) for e in entries]
    while True:
        law = diagram.random_law(rng, (2, 3, 4, 4, 5, 5))
        if denominator(diagram.chances(law, diagram.cells.values())) > _MAX_UNITS:
            continue
        gaps = [event for cell, event in diagram.cells.items() if cell.count(None) == 1]
        query, cell = rng.pick(queries), rng.pick(gaps)
        if _twin(query, frozenset(law.items())):
            return Given(diagram, diagram.named(law), query.text, dict(cell))


def pose(given: Given) -> Posed:
    diagram = given.diagram
    query, first = Probability.read(diagram, given.query), diagram.read(given.first)
    twin = _twin(query, frozenset(first.items()))
    assert twin is not None
    second = diagram.named(twin.law)
    confirm(refutes(query.question, given.first, second), "a counterexample")
    cell, chance = given.cell, Probability.of(diagram, given.cell).at(first)
    terms = [[diagram.entry(first, entry) for entry in term] for term in diagram.terms(cell)]
    letters = list(diagram.letters.values())
    form: Form = {"entries": list(second), "letters": letters, "model": diagram.document()}
    key: Key = {"first": given.first, "query": query.text}
    answer = "\n".join(f"{entry} = {number}" for entry, number in second.items())
    return _words("statement", first, diagram=diagram).passages, [
        problems.number(_words("observed", diagram, cell, terms, chance), chance),
        problems.part("law", _words("second_law", diagram, query, first, twin), form, answer, key),
    ]


@lru_cache(maxsize=64)
def _twin(query: Probability, entries: frozenset[tuple[Entry, Fraction]]) -> _Twin | None:
    """Return a second law in small fractions that can be found one equation at a time."""
    diagram, first = query.diagram, dict(entries)
    events = _observed_events(diagram)
    data, value = diagram.chances(first, events), query.at(first)
    for pivot in diagram.entries:
        plan = _plan(diagram, pivot)
        laws = [first | {pivot: number} for number in _TRIES] if (pivot, None) in plan else []
        for entry, k in plan:
            if laws and k is not None:
                ends = [law | {entry: Fraction(end)} for law in laws for end in (0, 1)]
                chances = diagram.chance_under_each(ends, events[k])
                for law, low, high in zip(laws, chances[::2], chances[1::2], strict=True):
                    law[entry] = (data[k] - low) / (high - low) if high != low else Fraction(0)
            laws = [law for law in laws if _is_small_share(law[entry])]
        for second in _moving(query, value, laws):
            rows = (diagram.free(entry._replace(level=0)) for entry in second)
            is_law = all(sum(second[entry] for entry in row) < 1 for row in rows)
            if is_law and diagram.chances(second, events) == data:
                return _Twin(second, plan, events, data)
    return None


@lru_cache(maxsize=1_024)
def _plan(diagram: Diagram, pivot: Entry) -> list[tuple[Entry, int | None]]:
    """Solve for what can be solved for, and choose an entry when stuck: the pivot first."""
    equations = _equations(diagram)
    known: set[Entry] = set()
    plan: list[tuple[Entry, int | None]] = []
    for chosen in (None, pivot, *diagram.entries):
        if chosen is not None and chosen not in known:
            known.add(chosen)
            plan.append((chosen, None))
        plan += [(entry, k) for k, entry in routes.in_turn(equations, known)]
    return plan


@lru_cache(maxsize=256)
def _equations(diagram: Diagram) -> dict[int, frozenset[Entry]]:
    """Return the free entries that the probability of each observed event holds."""
    return {
        k: frozenset(e for term in diagram.terms(event) for t in term for e in diagram.free(t))
        for k, event in enumerate(_observed_events(diagram))
    }


def _moving(query: Probability, value: Fraction, laws: Sequence[Law]) -> list[Law]:
    """Return the laws at which the query does not have this value."""
    if not laws:
        return []
    above, below = (query.diagram.chance_under_each(laws, e) for e in (query.joint, query.given))
    return [law for law, a, b in zip(laws, above, below, strict=True) if a != value * b]


def _is_small_share(value: Fraction) -> bool:
    return 0 < value < 1 and value.denominator <= _MAX_DENOMINATOR


@lru_cache(maxsize=512)
def _observed_events(diagram: Diagram) -> list[Event]:
    """Return the cells of the observed table and of its margins, the simplest first."""
    views: list[list[Event]] = []
    for name in diagram.variables:
        gate = {f"R_{name}": 1} if name in diagram.missing else {}
        values = [{name: level} | gate for level in reversed(range(diagram.size[name]))]
        views.append([{}, *values, *([gate, dict.fromkeys(gate, 0)] if gate else [])])
    events = [{k: v for view in row for k, v in view.items()} for row in itertools.product(*views)]
    return sorted(events[1:], key=lambda event: (len(diagram.terms(event)), len(event)))
