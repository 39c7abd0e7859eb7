"""Identified or not. A "yes" is derived by hand, and a "no" is shown by two laws.

The two laws live on a small obstruction inside the graph. Every other edge is left without effect,
which the model allows, so the pair is short however large the graph.
"""

import itertools
from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from symident.algebra.varieties import Piece
from symident.identify.finite.rank import Rank, generic_rank
from symident.law.tensor.evidence import EvidenceMap
from symident.model.queries import Knowledge
from symident.model.query_reader import read_query
from symident.model.tables import Layout
from symident.teach import problems, routes
from symident.teach.diagrams import LETTERS, Diagram, Entry, Law, read_probability, value
from symident.teach.marking import equal_formulas, refutes
from symident.teach.problems import Block, Given, Part, Posed, confirm, maths, table, tex
from symident.teach.stable_rng import StableRng

TITLE = "Identified or not"
RULES = (
    "A quantity is identified if any two laws of the model with the same observed law give it the "
    "same value. A formula may use `+ - * /` and probabilities of what is seen, such as "
    "`P(Y=1 | X=0, R_Y=1)`, and sums such as `sum_x P(X=x)`."
)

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


class _Obstruction(NamedTuple):
    name: str
    edges: str
    first: str
    second: str
    """Each law's entries, as node:parents' levels=value. Those left out are 1/2."""


_UNEVEN = "R_Y:X0Y0=3/8 R_Y:X0Y1=3/4 R_Y:X1Y0=3/4 R_Y:X1Y1=3/8"
_CROSS = ("R_X:Y1=1/3 R_Y:X0R_X0=5/6 R_Y:X1R_X0=1/6", "R_X:Y0=1/3 R_Y:X0R_X0=1/6 R_Y:X1R_X0=5/6")
_OBSTRUCTIONS = (
    _Obstruction("self-censoring", "Y>R_Y", "", "Y:=2/3 R_Y:Y0=3/4 R_Y:Y1=3/8"),
    _Obstruction(
        "a hidden common cause", "U>Y U>R_Y", "", "Y:U0=1/5 Y:U1=3/5 R_Y:U0=1/4 R_Y:U1=3/4"
    ),
    _Obstruction("self-censoring", "X>Y X>R_Y Y>R_Y", "", f"Y:X0=1/3 Y:X1=2/3 {_UNEVEN}"),
    _Obstruction("self-censoring", "Y>X X>R_Y Y>R_Y", "", f"X:Y0=1/3 X:Y1=2/3 {_UNEVEN}"),
    _Obstruction("a colluder", "X>R_Y R_X>R_Y", "", "R_Y:X0R_X0=1/4 R_Y:X1R_X0=3/4"),
    _Obstruction(
        "a criss-cross",
        "X>Y Y>R_X R_X>R_Y X>R_Y",
        f"X:=11/20 Y:X0=1/3 Y:X1=9/11 {_CROSS[0]}",
        f"X:=9/20 Y:X0=2/11 Y:X1=2/3 {_CROSS[1]}",
    ),
    _Obstruction(
        "a criss-cross",
        "Y>X Y>R_X R_X>R_Y X>R_Y",
        f"Y:=3/5 X:Y0=1/4 X:Y1=3/4 {_CROSS[0]}",
        f"Y:=2/5 X:Y0=1/4 X:Y1=3/4 {_CROSS[1]}",
    ),
)


class _Pair(NamedTuple):
    name: str
    core: Diagram
    laws: tuple[Law, Law]
    """Laws of the core."""

    def lifted(self, diagram: Diagram) -> list[Law]:
        def entry(full: Entry) -> Entry:
            row = dict(zip(diagram.parents[full.node], full.row, strict=True))
            return Entry(full.node, 1, tuple(row[p] for p in self.core.parents.get(full.node, ())))

        half = Fraction(1, 2)
        return [{e: law.get(entry(e), half) for e in diagram.entries} for law in self.laws]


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
        found = {query: routes.for_query(diagram, query) for query in queries}
        # A formula is asked only of a quantity that the missing values bear on.
        sized = (
            query
            for query, route in found.items()
            if route
            and route.kind != "shadow"
            and route.formula(query).count("P(") in _TERMS[difficulty]
        )
        asked = list(itertools.islice(sized, 1))
        for grade in wanted if asked else ():
            fitting = (q for q in queries if q not in asked and _is(grade, diagram, q, found[q]))
            asked += itertools.islice(fitting, 1)
        if len(asked) == 3:
            return {
                "diagram": diagram.saved(),
                "queries": asked[1:],
                "formula": asked[0],
                "generic": difficulty == "hard",
            }
    return None


def pose(given: Given) -> Posed:
    diagram = Diagram.of(given["diagram"])
    statement = [diagram.described(), diagram.picture()]
    if given["generic"]:
        statement.append(
            "Answer `identified` if the observed law fixes the quantity at every law of the model, "
            "`generic` if it does so at almost every law but not at every one, and "
            "`not identified` otherwise."
        )
    verdicts = [_verdict(diagram, query, given["generic"]) for query in given["queries"]]
    return statement, [*verdicts, _formula(diagram, given["formula"])]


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


def _queries(rng: StableRng, diagram: Diagram, difficulty: str) -> Iterator[str]:
    """Yield margins, conditionals and joint cells that name a variable that can be missing."""
    at = {name: rng.below(2) for name in diagram.variables}
    for name in diagram.missing:
        yield diagram.written({name: 1})
    for a, b in itertools.permutations(diagram.variables, 2):
        if diagram.gates([a, b]):
            yield diagram.written({a: 1}, {b: at[b]})
            if a < b:
                yield diagram.written({a: 1, b: at[b]})
    for gate in diagram.indicators if difficulty != "easy" else ():
        for name in set(diagram.parents[gate]) & {gate[2:]}:
            yield diagram.written({gate: 1}, {name: at[name]})
        for name in diagram.missing:
            if {name, f"R_{name}"} <= set(diagram.parents[gate]):
                yield diagram.written({gate: 1}, {name: at[name], f"R_{name}": 0})


def _is(grade: str, diagram: Diagram, query: str, route: routes.Route | None) -> bool:
    """Say whether a query has this grade, for a reason that can be given by hand."""
    if grade == "identified":
        return route is not None and route.kind != "shadow"
    if grade == "generic":
        return route is not None and route.kind == "shadow" and bool(_pair(diagram, query))
    return route is None and bool(_pair(diagram, query)) and _rank(diagram, query).moves_query


def _rank(diagram: Diagram, query: str) -> Rank:
    evidence = EvidenceMap(Layout(diagram.spec), Knowledge(), Piece())
    return generic_rank(evidence, read_query(diagram.spec, query), np.random.default_rng(0))


def _pair(diagram: Diagram, query: str) -> _Pair | None:
    """Return the first obstruction in the graph whose two laws differ on the query."""
    for found in _OBSTRUCTIONS:
        for x, y in itertools.permutations(diagram.variables, 2):
            rename = str.maketrans("XY", x + y)
            edges = [edge.partition(">")[::2] for edge in found.edges.translate(rename).split()]
            if not set(edges) <= set(diagram.edges):
                continue
            nodes = {node for edge in edges for node in edge}
            nodes |= {*diagram.gates(nodes), *(node.removeprefix("R_") for node in nodes)}
            core = Diagram(tuple((n, 2) for n in diagram.size if n in nodes), tuple(edges))
            laws = (_law(core, found.first, rename), _law(core, found.second, rename))
            pair = _Pair(found.name, core, laws)
            if len({value(diagram, law, query) for law in pair.lifted(diagram)}) == 2:
                return pair
    return None


def _law(core: Diagram, text: str, rename: dict[int, int]) -> Law:
    law = dict.fromkeys(core.entries, Fraction(1, 2))
    for item in text.translate(rename).split():
        name, number = item.split("=")
        node, row = name.split(":")
        levels = read_probability(row.replace("0", "=0,").replace("1", "=1,"))[0]
        law[Entry(node, 1, tuple(levels[p] for p in core.parents[node]))] = Fraction(number)
    return law


def _verdict(diagram: Diagram, query: str, generic: bool) -> Part:
    route, name = routes.for_query(diagram, query), f"${tex(query)}$"
    if route and route.kind != "shadow":
        grade, working = "identified", route.working(query)
        confirm(equal_formulas(diagram.spec, route.formula(query), query), "a formula")
        confirm(diagram.model.check(query).unique is not False, "an identified quantity")
        wrong = f"{name} has a formula that holds at every law. {route.factors[-1].reason()}"
    else:
        pair, rank = _pair(diagram, query), _rank(diagram, query)
        assert pair is not None
        confirm(rank.moves_query != bool(route), "a verdict")
        edges = maths(f"{a}->{b}" for a, b in pair.core.edges)
        grade, working = "not identified", _two_laws(diagram, query, pair)
        wrong = f"The graph has {pair.name}, {edges}: two laws fit the same data and differ on it."
        if route:
            confirm(diagram.model.check(query).verdict in ("generic", "local"), "a shadow variable")
            grade = "generic"
            working = [*route.working(query), "The condition cannot be dropped.", *working]
            wrong = (
                f"${route.variables[0]}$ is a shadow variable, but it helps only at laws where it "
                f"is associated with ${route.variables[1]}$."
            )
        elif generic:
            wrong = f"The graph has {pair.name}, {edges}, and no shadow variable makes up for it."
            working.append(
                "The failure is not confined to such laws. At almost every law, the map from the "
                f"{rank.parameters} parameters to the observed law has rank {rank.rank}, and "
                f"{name} changes along a direction that leaves the observed law fixed. (This rank "
                "was found by computer.)"
            )
    if generic:
        return problems.choice(f"Classify {name}.", _GRADES, grade, working, wrong)
    words = {"identified": "yes", "not identified": "no"}
    return problems.yes_or_no(
        f"Is {name} identified?", words[grade] == "yes", working, wrong, words
    )


def _two_laws(diagram: Diagram, query: str, pair: _Pair) -> list[Block]:
    core, laws = pair.core, pair.lifted(diagram)
    confirm(refutes(diagram.spec, query, *map(diagram.named, laws)), "a pair of laws")
    rest = "Let every other node be a fair coin, and every other edge have no effect. "
    first, second = (tex(value(diagram, law, query)) for law in laws)
    cells = [
        ",".join("?" if level is None else str(level) for level in cell) for cell in core.cells
    ]
    return [
        f"The graph has {pair.name}: {maths(f'{a}->{b}' for a, b in core.edges)}. "
        + rest * (core != diagram)
        + "These are two laws of the model:",
        core.pair_table(dict(zip(("first", "second"), pair.laws, strict=True)), core.entries),
        "Both give this observed law, where ? is a missing value:",
        table(
            [f"${', '.join(core.variables)}$", *cells],
            ["chance", *(core.chance(pair.laws[0], event) for event in core.cells.values())],
        ),
        f"Yet ${tex(query)}$ is ${first}$ in the first and ${second}$ in the second.",
    ]


def _formula(diagram: Diagram, query: str) -> Part:
    route = routes.for_query(diagram, query)
    assert route is not None
    formula = route.formula(query)
    confirm(equal_formulas(diagram.spec, formula, query), "a formula")
    event, given = read_probability(query)
    gates = dict.fromkeys(diagram.gates([*event, *given]), 1)
    return Part(
        "formula",
        f"${tex(query)}$ is identified. Write a formula for it in the observed law.",
        {"model": diagram.document()},
        formula,
        route.working(query),
        {"query": query, "complete": diagram.written(event, given | gates)},
    )
