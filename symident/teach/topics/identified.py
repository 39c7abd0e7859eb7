"""Identified or not. A "yes" is derived by hand, and a "no" is shown by two laws.

The two laws live on a small obstruction inside the graph. Every other edge is left without effect,
which the model allows, so the pair is short however large the graph.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache, partial
from typing import NamedTuple

from symident.teach import phrasing, problems, routes
from symident.teach.diagrams import LETTERS, Diagram, Law, Probability
from symident.teach.marking import is_formula_for, refutes
from symident.teach.problems import Key, Part, Posed, Words, confirm
from symident.teach.stable_rng import StableRng

_words = partial(phrasing.words, "identified")

_GRADES = ("identified", "generic", "not identified")
_GRAPHS = 60
_CRISS_CROSS = (
    "X Y R_X R_Y: X>Y Y>R_X R_X>R_Y X>R_Y",
    "X Y R_Y R_X: X>Y X>R_Y R_Y>R_X Y>R_X",
    "X Y Z R_X R_Y: X>Y Y>Z X>Z Y>R_X R_X>R_Y X>R_Y",
    "X Y Z R_Y R_Z: X>Y Y>Z Z>R_Y R_Y>R_Z Y>R_Z",
)
"""Random edges seldom make one."""
_TERMS = {"easy": range(1, 5), "medium": range(2, 7), "hard": range(3, 9)}
"""How many probabilities the formula that is asked for may have."""


@dataclass(frozen=True)
class Given:
    diagram: Diagram
    queries: list[str]
    """Those whose verdict is asked for."""
    formula: str
    """The query whose formula is asked for."""
    generic: bool
    """Whether `generic` is among the options."""


class _TwoTables(NamedTuple):
    """P(node = 1) under each of two laws, in each row of its parents. The last varies fastest."""

    node: str
    parents: tuple[str, ...]
    first: str
    second: str


_UNEVEN = _TwoTables("R_Y", ("X", "Y"), "1/2 1/2 1/2 1/2", "3/8 3/4 3/4 3/8")
_CROSSED = (
    _TwoTables("R_X", ("Y",), "1/2 1/3", "1/3 1/2"),
    _TwoTables("R_Y", ("R_X", "X"), "5/6 1/6 1/2 1/2", "1/6 5/6 1/2 1/2"),
)
_OBSTRUCTIONS = (
    (
        "self-censoring",
        [_TwoTables("Y", (), "1/2", "2/3"), _TwoTables("R_Y", ("Y",), "1/2 1/2", "3/4 3/8")],
    ),
    (
        "a hidden common cause",
        [
            _TwoTables("Y", ("U",), "1/2 1/2", "1/5 3/5"),
            _TwoTables("R_Y", ("U",), "1/2 1/2", "1/4 3/4"),
        ],
    ),
    ("self-censoring", [_TwoTables("Y", ("X",), "1/2 1/2", "1/3 2/3"), _UNEVEN]),
    ("self-censoring", [_TwoTables("X", ("Y",), "1/2 1/2", "1/3 2/3"), _UNEVEN]),
    ("a colluder", [_TwoTables("R_Y", ("X", "R_X"), "1/2 1/2 1/2 1/2", "1/4 1/2 3/4 1/2")]),
    (
        "a criss-cross",
        [
            _TwoTables("X", (), "11/20", "9/20"),
            _TwoTables("Y", ("X",), "1/3 9/11", "2/11 2/3"),
            *_CROSSED,
        ],
    ),
    (
        "a criss-cross",
        [
            _TwoTables("Y", (), "3/5", "2/5"),
            _TwoTables("X", ("Y",), "1/4 3/4", "1/4 3/4"),
            *_CROSSED,
        ],
    ),
)
"""Each has a name, and two laws that fit the same data. A node with no table is a fair coin."""


class _Pair(NamedTuple):
    name: str
    core: Diagram
    tables: Sequence[_TwoTables]

    def laws(self, diagram: Diagram) -> tuple[Law, Law]:
        """Return the two laws of the core, or of a diagram that holds it."""
        first, second = (dict.fromkeys(diagram.entries, Fraction(1, 2)) for _ in range(2))
        for two in self.tables:
            rows = list(diagram.states(two.parents))
            for entry in (entry for entry in diagram.entries if entry.node == two.node):
                k = rows.index({parent: diagram.row(entry)[parent] for parent in two.parents})
                first[entry] = Fraction(two.first.split()[k])
                second[entry] = Fraction(two.second.split()[k])
        return first, second


def draw(rng: StableRng, difficulty: str) -> Given:
    options = _GRADES if difficulty == "hard" else _GRADES[::2]
    while True:
        # Few graphs have room for some pairs of grades, so a pair is given up in time.
        if given := _search(rng, difficulty, [rng.pick(options) for _ in range(2)]):
            return given


def _search(rng: StableRng, difficulty: str, wanted: list[str]) -> Given | None:
    for _ in range(_GRAPHS):
        diagram = _diagram(rng, difficulty)
        if not diagram.is_joined:
            continue
        queries = rng.shuffled(_queries(rng, diagram, difficulty))
        if "generic" in wanted and not any(routes.shadows(diagram, set())):
            continue
        route_of = {query: routes.for_query(query) for query in queries}
        # A formula is asked only of a quantity that the missing values bear on.
        sized = (
            query
            for query, route in route_of.items()
            if route and route.kind != "shadow" and route.length(query) in _TERMS[difficulty]
        )
        asked = list(itertools.islice(sized, 1))
        for grade in wanted if asked else ():
            fitting = (q for q in queries if q not in asked and _is(grade, q, route_of[q]))
            asked += itertools.islice(fitting, 1)
        if len(asked) == 3:
            formula, *others = (query.text for query in asked)
            return Given(diagram, others, formula, difficulty == "hard")
    return None


def pose(given: Given) -> Posed:
    diagram = given.diagram
    statement = _words("statement", given.generic, diagram=diagram).passages
    verdicts = [_verdict(Probability.read(diagram, text), given.generic) for text in given.queries]
    return statement, [*verdicts, _formula(Probability.read(diagram, given.formula))]


def _diagram(rng: StableRng, difficulty: str) -> Diagram:
    letters = rng.pick(LETTERS)
    if difficulty == "easy":
        return Diagram.random(rng, letters[: rng.pick((2, 3))], 2, 2 + rng.below(2))
    if rng.chance(1, 12):
        return Diagram.shaped(rng, rng.pick(_CRISS_CROSS))
    edges = 4 + rng.below(3 if difficulty == "hard" else 2)
    diagram = Diagram.random(rng, letters[:3], 2, edges)
    if difficulty == "hard" and rng.chance(1, 3):
        hidden = rng.pick(diagram.missing)
        return diagram.with_latent(hidden, f"R_{hidden}")
    return diagram


def _queries(rng: StableRng, diagram: Diagram, difficulty: str) -> Iterator[Probability]:
    """Yield margins, conditionals and joint cells that name a variable that can be missing."""
    at = {name: rng.below(2) for name in diagram.variables}
    for name in diagram.missing:
        yield Probability.of(diagram, {name: 1})
    for a, b in itertools.permutations(diagram.variables, 2):
        if diagram.gates([a, b]):
            yield Probability.of(diagram, {a: 1}, {b: at[b]})
            if a < b:
                yield Probability.of(diagram, {a: 1, b: at[b]})
    for gate in diagram.indicators if difficulty != "easy" else ():
        for name in diagram.missing:
            if gate == f"R_{name}" and name in diagram.parents[gate]:
                yield Probability.of(diagram, {gate: 1}, {name: at[name]})
        for name in diagram.missing:
            if {name, f"R_{name}"} <= set(diagram.parents[gate]):
                yield Probability.of(diagram, {gate: 1}, {name: at[name], f"R_{name}": 0})


def _is(grade: str, query: Probability, route: routes.Route | None) -> bool:
    """Say whether a query has this grade, for a reason that can be given by hand."""
    if grade == "identified":
        return route is not None and route.kind != "shadow"
    if grade == "generic":
        return route is not None and route.kind == "shadow" and bool(_pair(query))
    return route is None and bool(_pair(query)) and routes.rank(query.diagram, query).moves_query


@lru_cache(maxsize=256)
def _pair(query: Probability) -> _Pair | None:
    """Return the first obstruction in the graph whose two laws differ on the query."""
    diagram = query.diagram
    for name, tables in _OBSTRUCTIONS:
        for x, y in itertools.permutations(diagram.variables, 2):
            names = {"U": "U", "X": x, "Y": y, "R_X": f"R_{x}", "R_Y": f"R_{y}"}
            edges = tuple((names[p], names[t.node]) for t in tables for p in t.parents)
            if not set(edges) <= set(diagram.edges):
                continue
            nodes = {node for edge in edges for node in edge}
            nodes |= {*diagram.gates(nodes), *(v for v in diagram.missing if f"R_{v}" in nodes)}
            core = Diagram(tuple((n, 2) for n in diagram.size if n in nodes), edges)
            named = [
                t._replace(node=names[t.node], parents=tuple(names[p] for p in t.parents))
                for t in tables
            ]
            pair = _Pair(name, core, named)
            if len({query.at(law) for law in pair.laws(diagram)}) == 2:
                return pair
    return None


def _verdict(query: Probability, graded: bool) -> Part:
    grade, words = _grade(query, graded)
    if graded:
        return problems.choice(words, _GRADES, grade)
    aliases = {"identified": "yes", "not identified": "no"}
    return problems.yes_or_no(words, grade == "identified", aliases)


def _grade(query: Probability, graded: bool) -> tuple[str, Words]:
    diagram, route = query.diagram, routes.for_query(query)
    if route and route.kind != "shadow":
        confirm(is_formula_for(query.question, route.formula(query)), "a formula")
        confirm(diagram.model.check(query.text).unique is not False, "an identified quantity")
        return "identified", _words("identified", query, graded, route)
    pair, rank = _pair(query), routes.rank(diagram, query)
    assert pair is not None
    confirm(rank.moves_query != bool(route), "a verdict")
    laws = map(diagram.named, pair.laws(diagram))
    confirm(refutes(query.question, *laws), "a pair of laws")
    if route is None:
        return "not identified", _words("not_identified", query, graded, pair, rank)
    confirm(diagram.model.check(query.text).verdict in ("generic", "local"), "a shadow variable")
    return "generic", _words("generic", query, graded, route, pair)


def _formula(query: Probability) -> Part:
    diagram, route = query.diagram, routes.for_query(query)
    assert route is not None
    formula = route.formula(query)
    confirm(is_formula_for(query.question, formula), "a formula")
    gates = dict.fromkeys(diagram.gates(query.joint), 1)
    key: Key = {"query": query.text, "complete": diagram.written(query.event, query.given | gates)}
    words = _words("formula", query, route)
    return problems.part("formula", words, {"model": diagram.document()}, formula, key)
