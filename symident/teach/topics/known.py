"""Which parameters must be known: in a categorical model, or in a criss-cross model with families.

The criss-cross questions follow Guo, Zhao and Nabi (2023): the graph identifies P(X | Y), and the
coefficients of its logarithm are the equations. The worked solution solves them one at a time.
"""

from collections.abc import Mapping, Sequence
from functools import cache, lru_cache, partial
from typing import NamedTuple

import msgspec
import sympy

from symident.api import Model
from symident.model.functions import write
from symident.teach import phrasing, problems, routes
from symident.teach.diagrams import Diagram, Probability
from symident.teach.problems import Form, Posed, confirm
from symident.teach.prose import tex
from symident.teach.stable_rng import StableRng

_words = partial(phrasing.words, "known")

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

_CRISS_CROSS = Diagram(
    (("X", 2), ("Y", 2), ("R_X", 2), ("R_Y", 2)),
    (("X", "Y"), ("Y", "R_X"), ("X", "R_Y"), ("R_X", "R_Y")),
)
_A, _B, _K, _M, _S, _V, _X, _Y = sympy.symbols("a b k m s v x y", real=True)


class Given(msgspec.Struct, frozen=True, omit_defaults=True):
    """A categorical model has a diagram. A criss-cross model has a family for X and one for Y."""

    query: str
    among: list[str]
    diagram: Diagram | None = None
    cause: str = ""
    outcome: str = ""


class _Cause(NamedTuple):
    words: str
    log_density: sympy.Expr
    """Less the terms that hold no parameter or no x."""
    is_binary: bool = False


class _Outcome(NamedTuple):
    mean: sympy.Expr
    variance: sympy.Expr


_LOG_ODDS = _X * sympy.log(_M / (1 - _M))
_CAUSES = {
    "Poisson(m)": _Cause("is Poisson with mean $m$", _X * sympy.log(_M)),
    "Bernoulli(m)": _Cause("is 1 with probability $m$, and else 0", _LOG_ODDS, is_binary=True),
    "Binomial(3, m)": _Cause("is binomial, with 3 trials and probability $m$", _LOG_ODDS),
    "Normal(m, var=s)": _Cause(
        "is normal with mean $m$ and variance $s$", _M * _X / _S - _X**2 / (2 * _S)
    ),
    "Normal(m, var=1)": _Cause("is normal with mean $m$ and variance 1", _M * _X - _X**2 / 2),
    "Exponential(m)": _Cause("is exponential with rate $m$", -_M * _X),
    "Gamma(shape=k, rate=m)": _Cause(
        "is gamma with shape $k$ and rate $m$", (_K - 1) * sympy.log(_X) - _M * _X
    ),
}
_OUTCOMES = {
    "Normal(a + b*X, var=v)": _Outcome(_A + _B * _X, _V),
    "Normal(a + b*X, var=1)": _Outcome(_A + _B * _X, sympy.Integer(1)),
    "Normal(a + X, var=v)": _Outcome(_A + _X, _V),
    "Normal(b*X, var=v)": _Outcome(_B * _X, _V),
}


class _Families(NamedTuple):
    """The two families of a criss-cross model, with their formulas typeset."""

    cause: _Cause
    log_density: str
    mean: list[str]
    variance: str
    twice_variance: str


class _System(NamedTuple):
    """What the evidence fixes, and what is wanted, in the parameters."""

    parameters: list[str]
    equations: list[tuple[str, sympy.Expr]]
    """Each as a typeset source and a sympy expression."""
    wanted: list[sympy.Expr]
    sets: list[list[str]]
    """The engine's minimal sets, among all the parameters."""


_TABLE_SETS: dict[object, list[list[str]]] = {}
"""The sets of each system so far. Graphs that differ only in their letters have one system."""


def draw(rng: StableRng, difficulty: str) -> Given:
    while True:
        if difficulty == "hard":
            cause, outcome = rng.pick(list(_CAUSES)), rng.pick(list(_OUTCOMES))
            coefficient = "a" if _OUTCOMES[outcome].mean.has(_A) else "b"
            given = Given(rng.pick(("parameters", "m", coefficient)), [], None, cause, outcome)
        else:
            diagram = Diagram.shaped(rng, rng.pick(_SHAPES[difficulty]))
            hidden = [v for v in diagram.missing if v in diagram.parents[f"R_{v}"]]
            queries = [diagram.name(e) for e in diagram.entries if e.node in hidden]
            margins = [diagram.written({name: 1}) for name in hidden]
            given = Given(rng.pick([*queries, *margins, "target"]), [], diagram)
        system = _system(given)
        count = {"easy": 4, "medium": 6}.get(difficulty) or 3 + rng.below(3)
        # Knowing the quantity itself is no exercise.
        offered = [p for p in system.parameters if [p] != list(map(str, system.wanted))]
        among = rng.some(offered, count)
        sets = _offered(system, among)
        if sets and sets[0] and _solved(system, sets) and len(among) > len(sets[0]):
            return msgspec.structs.replace(given, among=among)


def pose(given: Given) -> Posed:
    system, among = _system(given), given.among
    sets = _offered(system, among)
    solved = _solved(system, sets)
    assert solved is not None
    chosen, order = solved
    families = None if given.diagram else _families(given)
    equations = [(source, _latex(expression)) for source, expression in system.equations]
    steps = [(k, name, _root(k, system.equations[k - 1][1], name)) for k, name in order]
    working = _words("minimal_set", given, families, equations, chosen, steps, sets)
    entries = _entries(given.diagram) if given.diagram else {}
    form: Form = {"names": among, "aliases": entries}
    idle = [name for name in among if not any(name in members for members in sets)]
    return _words("statement", given, families, diagram=given.diagram or _CRISS_CROSS).passages, [
        problems.part("names", working, form, ", ".join(chosen), {"sets": sets, "minimal": True}),
        problems.names(_words("idle", idle), among, idle, entries),
    ]


def _offered(system: _System, among: Sequence[str]) -> list[list[str]]:
    return [members for members in system.sets if set(members) <= set(among)]


def _solved(
    system: _System, sets: list[list[str]]
) -> tuple[list[str], list[tuple[int, str]]] | None:
    """Return the first set that lets the equations be solved in turn, and each one's unknown."""
    held = {k: frozenset(map(str, e.free_symbols)) for k, (_, e) in enumerate(system.equations, 1)}
    wanted = {str(symbol) for expression in system.wanted for symbol in expression.free_symbols}
    for members in sets:
        known = set(members)
        order = list(routes.in_turn(held, known))
        if wanted <= known:
            needed, steps = set(wanted), []
            for k, name in reversed(order):
                if name in needed:
                    needed |= held[k]
                    steps.append((k, name))
            return members, steps[::-1]
    return None


@lru_cache(maxsize=1_024)
def _root(k: int, expression: sympy.Expr, name: str) -> str | None:
    """Typeset the solution of equation k for one parameter, if it has just one."""
    (unknown,) = (symbol for symbol in expression.free_symbols if symbol.name == name)
    roots = sympy.solve(expression - sympy.Symbol(f"c{k}"), unknown, check=False, simplify=False)
    if len(roots) != 1:
        return None
    return _latex(min((sympy.expand(roots[0]), sympy.factor(roots[0])), key=sympy.count_ops))


@lru_cache(maxsize=1_024)
def _latex(expression: sympy.Expr) -> str:
    return tex(_positive_first(expression))


def _positive_first(expression: sympy.Expr) -> str:
    """Write an expression. Each sum in it starts with a positive term, if it has one."""
    terms = sorted(expression.as_ordered_terms(), key=lambda term: term.could_extract_minus_sign())
    text = " + ".join(map(write, terms)).replace("+ -", "- ")
    for inner in sympy.preorder_traversal(expression):
        if inner.is_Add and inner != expression:
            text = text.replace(f"({write(inner)})", f"({_positive_first(inner)})")
    return text


def _system(given: Given) -> _System:
    diagram = given.diagram
    if diagram is None:
        return _family_system(given.cause, given.outcome, given.query)
    symbols = {entry: sympy.Symbol(name) for entry, name in diagram.letters.items()}

    def polynomial(event: Mapping[str, int], held: Mapping[str, int]) -> sympy.Expr:
        """`held` gives parents of the event's nodes, whose own factors cancel."""
        terms = diagram.terms({**held, **event})
        factors = ([diagram.entry(symbols, e) for e in t if e.node not in held] for t in terms)
        return sympy.Add(*(sympy.Mul(*product) for product in factors))

    equations = [
        (tex(diagram.written(event, held)), polynomial(event, held))
        for event, held in _readable(diagram)
    ]
    if given.query != "target":
        query = Probability.read(diagram, given.query)
        wanted = [polynomial(query.event, query.given)]
    else:
        wanted = [symbols[entry] for entry in diagram.entries if entry.node in diagram.variables]
    parameters = list(map(str, symbols.values()))
    key = tuple(parameters), tuple(expression for _, expression in equations), tuple(wanted)
    if key not in _TABLE_SETS:
        _TABLE_SETS[key] = _sets(diagram.model, given.query, None, _entries(diagram))
    return _System(parameters, equations, wanted, _TABLE_SETS[key])


def _readable(diagram: Diagram) -> list[tuple[dict[str, int], dict[str, int]]]:
    """Return observed probabilities that fix the observed law, for the shapes above."""
    readable = []
    for name in diagram.variables:
        gates = dict.fromkeys(diagram.gates([name]), 1)
        causes = {p for node in (name, *gates) for p in diagram.parents[node]} - {name}
        strata = [v for v in diagram.variables if v in causes]
        for held in diagram.states(strata):
            seen = held | dict.fromkeys(diagram.gates(strata), 1)
            levels = range(0 if gates else 1, diagram.size[name])
            readable += [({name: level} | gates, seen) for level in levels]
    return readable


def _entries(diagram: Diagram) -> dict[str, str]:
    return {diagram.name(entry): letter for entry, letter in diagram.letters.items()}


def _sets(model: Model, query: str, using: str | None, names: Mapping[str, str]) -> list[list[str]]:
    answer = model.known_sets(query, using=using, among=list(names))
    confirm(answer.complete, "the known sets")
    sets = ([names[name] for name in names if name in known] for known, _ in answer.sets)
    return sorted(sets, key=lambda members: (len(members), members))


@cache
def _family_system(cause: str, outcome: str, query: str) -> _System:
    mean, variance = _OUTCOMES[outcome]
    log_density = sympy.expand(
        _CAUSES[cause].log_density - (_Y - mean) ** 2 / (2 * variance), log=False
    )
    if _CAUSES[cause].is_binary:
        log_density = log_density.subs(_X**2, _X)
    terms = log_density.as_independent(_X, as_Add=True)[1].as_coefficients_dict(_X, _Y)
    features = [_X * _Y, _X**2, _X, sympy.log(_X)]
    coefficients = {f: terms[f] for f in features if f in terms and terms[f].free_symbols}
    symbols = [s for s in (_K, _M, _S, _A, _B, _V) if any(c.has(s) for c in coefficients.values())]
    names = list(map(str, symbols))
    model = Model("X -> Y -> R_X -> R_Y; X -> R_Y", {"X": cause, "Y": outcome})
    return _System(
        names,
        [(_latex(f), c) for f, c in coefficients.items()],
        [symbol for symbol in symbols if query in ("parameters", symbol.name)],
        _sets(model, query, "P(X|Y)", dict(zip(names, names, strict=True))),
    )


def _families(given: Given) -> _Families:
    cause, (mean, variance) = _CAUSES[given.cause], _OUTCOMES[given.outcome]
    terms = [_latex(term) for term in mean.as_ordered_terms()]
    return _Families(cause, _latex(cause.log_density), terms, str(variance), _latex(2 * variance))
