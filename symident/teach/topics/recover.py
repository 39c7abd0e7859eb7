"""Recover the law from a table of counts.

The counts are exactly proportional to the observed law of some law of the model. Every valid
formula therefore gives the same answer, which would not be so for a sampled table.
"""

from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import NamedTuple

from symident.model.names import probability
from symident.teach import phrasing, problems, routes
from symident.teach.diagrams import LETTERS, Diagram, Event, Probability
from symident.teach.problems import Key, Part, Posed, Words, confirm
from symident.teach.prose import tex
from symident.teach.stable_rng import StableRng, denominator

_words = partial(phrasing.words, "recover")

_MAX_UNITS = {"easy": 200, "medium": 400, "hard": 600}
_BIAS = Fraction(1, 50)
"""Complete cases must be at least this far out, so that rounding cannot rescue them."""

_SHAPES = {
    "easy": (
        "X Y R_Y: X>Y X>R_Y",
        "X3 Y R_Y: X>Y X>R_Y",
        "X Y3 R_Y: X>Y X>R_Y",
        "X Y R_X: X>Y Y>R_X",
        "X Y3 R_X: X>Y Y>R_X",
    ),
    "hard": (
        "X Y R_X R_Y: X>Y X>R_Y Y>R_X",
        "X Y R_X R_Y: X>Y X>R_Y Y>R_X",
        "X3 Y R_X R_Y: X>Y X>R_Y Y>R_X",
        "X Y R_Y: X>Y Y>R_Y",
        "X Y R_X: X>Y X>R_X",
        "X Y Z R_Y R_Z: X>Y Y>Z X>R_Y Y>R_Z",
    ),
}

_Cells = list[tuple[dict[str, int], Fraction]]
"""Each state of the variables, with its probability."""


@dataclass(frozen=True)
class Given:
    diagram: Diagram
    counts: list[int]
    queries: list[str]


class _Counts:
    def __init__(self, diagram: Diagram, counts: list[int]) -> None:
        self.diagram = diagram
        self.counts = dict(zip(diagram.cells, counts, strict=True))
        self.units = sum(counts)

    def count(self, event: Event) -> int:
        cells = self.diagram.cells
        return sum(n for cell, n in self.counts.items() if event.items() <= cells[cell].items())

    def ratio(self, event: Event, given: Event) -> str:
        return rf"\tfrac{{{self.count({**event, **given})}}}{{{self.count(given)}}}"

    def complete_cases(self, event: Event, given: Event) -> Fraction:
        seen = {**given, **dict.fromkeys(self.diagram.indicators, 1)}
        return Fraction(self.count({**event, **seen}), self.count(seen))


class _Shadow(NamedTuple):
    rows: list[list[int]]
    """At each level of the shadow variable: the units seen at each level, and all the units."""
    weights: list[Fraction]


def draw(rng: StableRng, difficulty: str) -> Given:
    while True:
        diagram = _diagram(rng, difficulty)
        route = routes.find(diagram, diagram.variables)
        biased = any(set(diagram.parents[r]) & set(diagram.variables) for r in diagram.indicators)
        if not (route and biased and (route.kind == "chain" or difficulty == "hard")):
            continue
        for _ in range(30):
            law = diagram.random_law(rng, (2, 3, 4, 4, 5, 5))
            cells = diagram.chances(law, diagram.cells.values())
            units = denominator(cells)
            if units > _MAX_UNITS[difficulty]:
                continue
            units *= 1 + rng.below(max(1, _MAX_UNITS[difficulty] // 2 // units))
            counts = [int(cell * units) for cell in cells]
            hidden = rng.pick(diagram.missing)
            event = {hidden: 1 + rng.below(diagram.size[hidden] - 1)}
            naive = _Counts(diagram, counts).complete_cases(event, {})
            if abs(naive - Probability.of(diagram, event).at(law)) >= _BIAS:
                a, b = rng.shuffled(diagram.variables)[:2]
                conditional = diagram.written({a: 1}, {b: rng.below(diagram.size[b])})
                queries = [diagram.written(event), conditional]
                return Given(diagram, counts, queries)


def pose(given: Given) -> Posed:
    diagram = given.diagram
    data = _Counts(diagram, given.counts)
    result = diagram.model.check("target")
    confirm(result.unique, "that a law can be recovered")
    names = diagram.spec.variables
    order = [diagram.variables.index(name) for name in names]
    values = result.evaluate({tuple(cell[k] for k in order): n for cell, n in data.counts.items()})
    law = [
        (state, Fraction(values[probability((f"{v}={state[v]}" for v in names), gap="")]))
        for state in diagram.states(diagram.variables)
    ]
    named = {diagram.written(state): str(p) for state, p in law}
    key: Key = {
        "values": named,
        "complete": {diagram.written(s): str(data.complete_cases(s, {})) for s, _ in law},
    }
    answer = "\n".join(f"{name} = {p}" for name, p in named.items())
    whole = problems.part("table", _working(data, law), {"entries": list(named)}, answer, key)
    statement = _words("statement", data.counts, diagram=diagram).passages
    queries = (Probability.read(diagram, text) for text in given.queries)
    return statement, [whole, *(_quantity(data, law, query) for query in queries)]


def _diagram(rng: StableRng, difficulty: str) -> Diagram:
    if difficulty in _SHAPES:
        return Diagram.shaped(rng, rng.pick(_SHAPES[difficulty]))
    while True:
        count = rng.pick((2, 2, 3))
        diagram = Diagram.random(rng, rng.pick(LETTERS)[:count], 4 - count, count + rng.below(2))
        if diagram.is_joined:
            return diagram


def _working(data: _Counts, law: _Cells) -> Words:
    diagram = data.diagram
    route = routes.find(diagram, diagram.variables)
    assert route is not None
    seen = dict.fromkeys(diagram.indicators, 1)
    shadow = _shadow(data, route) if route.kind == "shadow" else None
    lines = []
    for state, chance in law:
        name, complete = diagram.written(state), Fraction(data.count(state | seen), data.units)
        sides = [factor.sides(state) for factor in route.factors]
        product = r" \cdot ".join(data.ratio(*side) for side in sides)
        worked = Fraction(1)
        for event, held in sides:
            worked *= Fraction(data.count(event | held), data.count(held))
        if route.kind == "weights":
            product = rf"{data.ratio(state | seen, {})} \Big/ \Big({product}\Big)"
            worked = complete / worked
        elif shadow:
            weight = shadow.weights[state[route.variables[1]]]
            product = rf"{tex(weight)} \cdot {data.ratio(state | seen, {})}"
            worked = complete * weight
        confirm(worked == chance, "a recovered law")
        lines.append((name, product, worked))
    return _words("law", route, lines, shadow)


def _shadow(data: _Counts, route: routes.Route) -> _Shadow:
    shadow, hidden = route.variables
    rows = [
        [*(data.count({shadow: z, hidden: y}) for y in (0, 1)), data.count({shadow: z})]
        for z in (0, 1)
    ]
    (a, b, first), (c, d, second) = rows
    determinant = a * d - b * c
    weights = [
        Fraction(first * d - b * second, determinant),
        Fraction(a * second - first * c, determinant),
    ]
    return _Shadow(rows, weights)


def _quantity(data: _Counts, law: _Cells, query: Probability) -> Part:
    def cells(fixed: Event) -> list[Fraction]:
        return [p for state, p in law if fixed.items() <= state.items()]

    above, below = cells(query.joint), cells(query.given)
    answer, naive = Fraction(sum(above), sum(below)), data.complete_cases(query.event, query.given)
    return problems.number(_words("quantity", query, above, below, answer, naive), answer, naive)
