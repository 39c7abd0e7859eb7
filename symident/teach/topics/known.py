"""Which parameters must be known: in a categorical model, or in a criss-cross model with families.

The criss-cross questions follow Guo, Zhao and Nabi (2023): the graph identifies P(X | Y), and the
coefficients of its logarithm are the equations. The worked solution solves them one at a time.
"""

import json
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple

import sympy

from symident.api import Model
from symident.teach import algebra, problems
from symident.teach.diagrams import Diagram, read_probability
from symident.teach.problems import (
    Block,
    Given,
    Part,
    Posed,
    bullets,
    confirm,
    display,
    subscripted,
    tex,
)
from symident.teach.stable_rng import StableRng

TITLE = "Which parameters must be known"
RULES = (
    "A set of parameters is enough if, at almost every law, knowing their values as well as the "
    "evidence leaves the quantity finitely many values. It is minimal if it is enough and none of "
    "its members can be dropped."
)

_SHAPES = {
    "easy": (
        "Y R_Y: Y>R_Y",
        "Y3 R_Y: Y>R_Y",
        "X Y R_Y: Y>R_Y",
        "X Y R_X R_Y: X>R_X",
        "X Y R_Y: X>R_Y Y>R_Y",
        "X Y R_X R_Y: X>R_X Y>R_Y",
    ),
    "medium": (
        "X Y R_Y: X>Y X>R_Y Y>R_Y",
        "X3 Y R_Y: X>Y X>R_Y Y>R_Y",
        "X Y3 R_Y: X>Y X>R_Y Y>R_Y",
        "X3 Y R_X R_Y: X>R_X Y>R_Y",
        "X Y R_X R_Y: X>Y X>R_Y Y>R_Y",
    ),
}

_A, _B, _C, _K, _M, _S, _V, _X, _Y = sympy.symbols("a b c k m s v x y", real=True)
_CAUSES: dict[str, tuple[str, Any]] = {
    # Each family, in words, and its log density less the terms that hold no parameter or no x.
    "Poisson(m)": ("is Poisson with mean $m$", _X * sympy.log(_M)),
    "Bernoulli(m)": ("is 1 with probability $m$, and else 0", _X * sympy.log(_M / (1 - _M))),
    "Binomial(3, m)": (
        "is binomial, with 3 trials and probability $m$",
        _X * sympy.log(_M / (1 - _M)),
    ),
    "Normal(m, var=s)": (
        "is normal with mean $m$ and variance $s$",
        _M * _X / _S - _X**2 / (2 * _S),
    ),
    "Normal(m, var=1)": ("is normal with mean $m$ and variance 1", _M * _X - _X**2 / 2),
    "Exponential(m)": ("is exponential with rate $m$", -_M * _X),
    "Gamma(shape=k, rate=m)": (
        "is gamma with shape $k$ and rate $m$",
        (_K - 1) * sympy.log(_X) - _M * _X,
    ),
}
_OUTCOMES: dict[str, tuple[Any, Any]] = {
    # The normal outcome's family, mean and variance.
    "Normal(a + b*X, var=v)": (_A + _B * _X, _V),
    "Normal(a + b*X, var=1)": (_A + _B * _X, sympy.Integer(1)),
    "Normal(a + X, var=v)": (_A + _X, _V),
    "Normal(b*X, var=v)": (_B * _X, _V),
}


class _System(NamedTuple):
    """What the evidence fixes, and what is wanted, in the parameters."""

    parameters: list[str]
    equations: list[tuple[str, Any]]
    """Each as a typeset source and a sympy expression."""
    wanted: list[Any]
    sets: list[list[str]]
    """The engine's minimal sets, among all the parameters."""


def draw(rng: StableRng, difficulty: str) -> Given:
    while True:
        given: Given
        if difficulty == "hard":
            given = {"cause": rng.pick(list(_CAUSES)), "outcome": rng.pick(list(_OUTCOMES))}
            given["query"] = rng.pick(
                ("parameters", "m", "a" if "a +" in given["outcome"] else "b")
            )
        else:
            diagram = Diagram.shaped(rng, rng.pick(_SHAPES[difficulty]))
            hidden = [v for v in diagram.missing if v in diagram.parents[f"R_{v}"]]
            queries = [diagram.name(e) for e in diagram.entries if e.node in hidden]
            margins = [diagram.written({name: 1}) for name in hidden]
            given = {"diagram": diagram.saved(), "query": rng.pick([*queries, *margins, "target"])}
        system = _system(given)
        count = {"easy": 4, "medium": 6}.get(difficulty) or 3 + rng.below(3)
        # Knowing the quantity itself is no exercise.
        offered = [p for p in system.parameters if [p] != list(map(str, system.wanted))]
        given["among"] = rng.some(offered, count)
        sets = _offered(system, given["among"])
        if sets and sets[0] and _solved(system, sets) and len(given["among"]) > len(sets[0]):
            return given


def pose(given: Given) -> Posed:
    system, among = _system(given), given["among"]
    sets = _offered(system, among)
    solved = _solved(system, sets)
    assert solved is not None
    chosen, steps = solved
    statement, derivation, subject = (_tables if "diagram" in given else _families)(given)
    statement.append(f"You want {subject}. Another source could give you any of {_listed(among)}.")
    lines = [
        rf"c_{{{k}}} &= {source}{_latex(expression)}"
        for k, (source, expression) in enumerate(system.equations, 1)
    ]
    everything = "; ".join(rf"$\lbrace {subscripted(','.join(s))} \rbrace$" for s in sets)
    entries = _entries(Diagram.of(given["diagram"])) if "diagram" in given else {}
    idle = [name for name in among if not any(name in members for members in sets)]
    spare = (
        "A parameter is in no minimal set if the evidence fixes it already, if it has no bearing "
        "on the quantity, or if it helps only together with one that is not on offer."
    )
    return statement, [
        Part(
            "names",
            "Give one minimal set of these that is enough.",
            {"names": among, "aliases": entries},
            ", ".join(chosen),
            [
                *derivation,
                display(*lines),
                f"Suppose that {_listed(chosen)} {'are' if chosen[1:] else 'is'} known. Then:",
                bullets(steps),
                f"That gives {subject}. "
                f"If {'any one of the set' if chosen[1:] else _listed(chosen)} were not known, it "
                "could be changed a little and the equations solved again, with a different "
                "answer. So the set is minimal.",
                f"The minimal sets are {everything}. Any of them is right."
                if sets[1:]
                else "It is the only minimal set.",
            ],
            {"sets": sets, "minimal": True},
        ),
        problems.names(
            "Which of those on offer are in no minimal set? List them, or write `none`.",
            among,
            idle,
            [f"{spare} The minimal sets in (a) leave out {_listed(idle) or 'nothing'}."],
            spare,
            entries,
        ),
    ]


def _listed(names: Sequence[str]) -> str:
    return problems.maths(map(subscripted, names), "")


def _offered(system: _System, among: Sequence[str]) -> list[list[str]]:
    return [members for members in system.sets if set(members) <= set(among)]


def _solved(system: _System, sets: list[list[str]]) -> tuple[list[str], list[str]] | None:
    """Return the first set with which the equations can be solved in turn, and the steps."""
    held = {k: frozenset(map(str, e.free_symbols)) for k, (_, e) in enumerate(system.equations, 1)}
    wanted = {str(symbol) for expression in system.wanted for symbol in expression.free_symbols}
    for members in sets:
        known = set(members)
        found = list(algebra.in_turn(held, known))
        if wanted <= known:
            needed, steps = set(wanted), []
            for k, name in reversed(found):
                if name in needed:
                    needed |= held[k]
                    steps.append(_step(k, system.equations[k - 1][1], name))
            return members, steps[::-1]
    return None


@lru_cache(maxsize=1_024)
def _step(k: int, expression: Any, name: str) -> str:
    (unknown,) = (symbol for symbol in expression.free_symbols if symbol.name == name)
    roots = sympy.solve(expression - sympy.Symbol(f"c{k}"), unknown, check=False, simplify=False)
    if len(roots) != 1:
        return (
            f"$c_{{{k}}}$ is a quadratic in ${subscripted(name)}$, which leaves at most two values."
        )
    root = min((sympy.expand(roots[0]), sympy.factor(roots[0])), key=sympy.count_ops)
    return rf"$c_{{{k}}}$ gives $\displaystyle {subscripted(name)} = {_latex(root)}$."


@lru_cache(maxsize=1_024)
def _latex(expression: Any) -> str:
    return str(sympy.latex(expression, order="rev-grlex"))


def _system(given: Given) -> _System:
    if "diagram" not in given:
        return _family_system(given["cause"], given["outcome"], given["query"])
    # The sets do not depend on the variables' letters, so one computation serves for all.
    diagram = Diagram.of(given["diagram"])
    plain = str.maketrans("".join(diagram.variables), "XYZ"[: len(diagram.variables)])
    renamed = json.dumps(given["diagram"]).translate(plain)
    sets = _table_sets(Diagram.of(json.loads(renamed)), given["query"].translate(plain))
    symbols = {entry: sympy.Symbol(name) for entry, name in algebra.letters(diagram).items()}

    def polynomial(event: Mapping[str, int], held: Mapping[str, int]) -> Any:
        """`held` gives parents of the event's nodes, whose own factors cancel."""
        return sympy.Add(
            *(
                sympy.Mul(
                    *(
                        symbols.get(e) or 1 - sum(symbols[f] for f in diagram.free(e))
                        for e in term
                        if e.node not in held
                    )
                )
                for term in diagram.terms({**held, **event})
            )
        )

    equations = [
        (f"{tex(diagram.written(event, held))} = ", polynomial(event, held))
        for event, held in _readable(diagram)
    ]
    wanted = (
        [symbols[entry] for entry in diagram.entries if entry.node in diagram.variables]
        if given["query"] == "target"
        else [polynomial(*read_probability(given["query"]))]
    )
    return _System(list(map(str, symbols.values())), equations, wanted, sets)


def _readable(diagram: Diagram) -> list[tuple[dict[str, int], dict[str, int]]]:
    """Return observed probabilities that fix the observed law, for the shapes above."""
    found = []
    for name in diagram.variables:
        gates = dict.fromkeys(diagram.gates([name]), 1)
        causes = {p for node in (name, *gates) for p in diagram.parents[node]} - {name}
        strata = [v for v in diagram.variables if v in causes]
        for held in diagram.states(strata):
            seen = held | dict.fromkeys(diagram.gates(strata), 1)
            levels = range(not gates, diagram.size[name])
            found += [({name: level} | gates, seen) for level in levels]
    return found


@cache
def _table_sets(diagram: Diagram, query: str) -> list[list[str]]:
    return _sets(diagram.model, query, None, _entries(diagram))


def _entries(diagram: Diagram) -> dict[str, str]:
    return {diagram.name(entry): letter for entry, letter in algebra.letters(diagram).items()}


def _sets(model: Model, query: str, using: str | None, names: Mapping[str, str]) -> list[list[str]]:
    found = model.known_sets(query, using=using, among=list(names))
    confirm(found.complete, "the known sets")
    sets = ([names[name] for name in names if name in known] for known, _ in found.sets)
    return sorted(sets, key=lambda members: (len(members), members))


@cache
def _family_system(cause: str, outcome: str, query: str) -> _System:
    mean, variance = _OUTCOMES[outcome]
    log_density = sympy.expand(_CAUSES[cause][1] - (_Y - mean) ** 2 / (2 * variance), log=False)
    if cause.startswith("Bernoulli"):
        log_density = log_density.subs(_X**2, _X)
    terms = log_density.as_independent(_X, as_Add=True)[1].as_coefficients_dict(_X, _Y)
    features = [_X * _Y, _X**2, _X, sympy.log(_X)]
    equations = [("", terms[f], f) for f in features if f in terms and terms[f].free_symbols]
    symbols = sorted({s for _, e, _ in equations for s in e.free_symbols}, key=_order)
    names = list(map(str, symbols))
    model = Model("X -> Y -> R_X -> R_Y; X -> R_Y", {"X": cause, "Y": outcome})
    return _System(
        names,
        [(rf"\text{{coefficient of }} {sympy.latex(f)} = ", e) for _, e, f in equations],
        [symbol for symbol in symbols if query in ("parameters", symbol.name)],
        _sets(model, query, "P(X|Y)", dict(zip(names, names, strict=True))),
    )


def _order(symbol: Any) -> int:
    return "kmsabv".index(symbol.name)


def _tables(given: Given) -> tuple[list[Block], list[Block], str]:
    diagram, query = Diagram.of(given["diagram"]), given["query"]
    statement = [
        f"{diagram.described()} The evidence is the observed law.",
        diagram.picture(),
        algebra.legend(diagram, {}),
    ]
    subject = f"the law of {problems.maths(diagram.variables)}"
    derivation = "The observed law fixes these numbers, and is fixed by them:"
    return statement, [derivation], subject if query == "target" else f"${tex(query)}$"


def _families(given: Given) -> tuple[list[Block], list[Block], str]:
    variance = _OUTCOMES[given["outcome"]][1]
    written = tex(given["outcome"].removeprefix("Normal(").partition(",")[0].lower())
    edges = (("X", "Y"), ("Y", "R_X"), ("X", "R_Y"), ("R_X", "R_Y"))
    diagram = Diagram(tuple((node, 2) for node in ("X", "Y", "R_X", "R_Y")), edges)
    statement = [
        f"$X$ {_CAUSES[given['cause']][0]}. Given $X = x$, $Y$ is normal with mean "
        f"${written}$ and variance ${variance}$. Both can be missing. The edges are "
        f"{problems.maths(f'{a}->{b}' for a, b in edges)}. This graph identifies "
        r"$p(x \mid y)$: take that conditional law as the only evidence.",
        diagram.picture(),
    ]
    log_density = sympy.latex(_CAUSES[given["cause"]][1])
    square = rf"\frac{{(y - {written.replace('+', '-')})^2}}{{{sympy.latex(2 * variance)}}}"
    derivation = [
        "By Bayes' rule, up to terms that are free of $x$ or free of the parameters,",
        display(rf"\log p(x \mid y) = {log_density} - {square}."),
        "Expand the square"
        + ", and note that $x^2 = x$" * given["cause"].startswith("Bernoulli")
        + ". The evidence fixes the coefficient of each function of $x$, and nothing more:",
    ]
    query = given["query"]
    return statement, derivation, "all the parameters" if query == "parameters" else f"${query}$"
