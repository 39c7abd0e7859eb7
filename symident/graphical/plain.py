"""The plain questions: the class of the mechanism, complete cases, and what the data can test."""

from collections.abc import Iterator
from dataclasses import replace

from symident.formula import terms
from symident.formula.terms import Names
from symident.graphical import causal, full_law
from symident.model import independence
from symident.model.expressions import Apply, Expr, Mediated, Parameter, conditional_of
from symident.model.names import listing, quoted
from symident.model.queries import Query
from symident.model.spec import Spec
from symident.results import Result

MAX_TESTABLE = 50
_VISITS = 6_000
"""About how many nodes the search for testable independences may visit in all."""


def answer(spec: Spec, query: Query, result: Result) -> Result:
    parents = independence.parents_of(spec)
    children = independence.children_of(parents)
    return replace(
        result,
        mechanism=_mechanism(spec, parents),
        complete_cases=_complete_cases(spec, query, parents, children),
        testable=tuple(
            line
            for line, _ in zip(
                _testable(spec, parents, children), range(MAX_TESTABLE), strict=False
            )
        ),
    )


def obstruction(spec: Spec, query: Query) -> dict[str, str] | None:
    """Name an obstruction among the nodes that bear on a query."""
    nodes = independence.closed_under_indicators(spec, query.nodes)
    found = full_law.obstruction(replace(spec, nodes={name: spec.nodes[name] for name in nodes}))
    return found and {"name": found[0], "edges": found[1]}


def _mechanism(spec: Spec, parents: independence.Parents) -> str:
    """As in Mohan, Pearl and Tian (2013). A latent counts if it causes a variable."""
    substantive = independence.closure(parents, spec.variables)
    outside = {name: () if name in substantive else own for name, own in parents.items()}
    causes = independence.closure(outside, spec.indicators) & substantive
    if not causes:
        return "MCAR"
    return (
        "MNAR"
        if any(name in spec.indicator_of or spec.nodes[name].role == "latent" for name in causes)
        else "MAR"
    )


def _complete_cases(
    spec: Spec, query: Query, parents: independence.Parents, children: independence.Parents
) -> bool | None:
    """Say whether the units with every variable that the query needs seen give its value.

    False is said only of one conditional law, for which d-connection means a bias at some laws.
    """
    options = (
        [[(query.law, ())]]
        if query.law
        else _needs(spec, Apply("+", tuple(expr for _, expr in query.cells)))
    )
    for needs in options:
        nodes = {name for targets, given in needs for name in targets + given}
        if any(spec.nodes[name].role != "variable" for name in nodes):
            return None
        gates = {spec.indicator_of[name] for name in nodes if name in spec.indicator_of}
        if all(
            gates.isdisjoint(independence.connected(parents, children, t, set(g))) for t, g in needs
        ):
            return True
    simple = query.law or not any(isinstance(e, Apply) and e.op != "+" for _, e in query.cells)
    return False if simple and len(options) == 1 and len(options[0]) == 1 else None


def _needs(spec: Spec, expr: Expr) -> list[list[tuple[Names, Names]]]:
    """Return the alternative lists of conditional laws from which an expression is computed."""
    if isinstance(expr, Apply):
        options = [_needs(spec, arg) for arg in expr.args]
        if expr.op == "either":
            return options[0] + options[1]
        count = max(map(len, options)) if all(options) else 0
        return [
            list(dict.fromkeys(need for o in options for need in o[min(k, len(o) - 1)]))
            for k in range(count)
        ]
    if isinstance(expr, Mediated) and expr.covariates is None:
        return []
    law = conditional_of(expr)
    if law is None and not isinstance(expr, Mediated):
        return [] if isinstance(expr, Parameter) else [[]]
    tree = (
        causal.mediation(spec, expr)
        if isinstance(expr, Mediated)
        else terms.Term(*law[:2])
        if law
        else None
    )
    if law and law[2]:
        tree = causal.intervention(spec, spec.ordered(law[0]), law[2], law[1])
    return (
        [] if tree is None else [[*dict.fromkeys((t.targets, t.given) for t in terms.terms(tree))]]
    )


def _testable(
    spec: Spec, parents: independence.Parents, children: independence.Parents
) -> Iterator[str]:
    """Yield each node's independences from earlier ones, given its parents, that can be seen."""
    pillows = independence.without_latents(spec)
    order, gate_of, visits = list(pillows), spec.indicator_of, 0
    for k in range(1, len(order)):
        name, given = order[k], pillows[order[k]]
        gates = {gate_of[n] for n in (name, *given) if n in gate_of}
        if name in gates:
            continue
        reached = None
        for other in reversed(order[:k]):
            own = gate_of.get(other, other)
            if other in given or other in gates or own == name:
                continue
            if reached is None:
                reached = set(independence.connected(parents, children, [name], {*given, *gates}))
                visits += len(reached)
            seen = gates | ({own} - {other})
            if other not in reached and own in reached:
                wider = independence.connected(parents, children, [name], {*given, *seen})
                visits += len(wider)
                if other in wider:
                    continue
            visits += 1
            if visits > _VISITS:
                return
            if other not in reached and not {name, other} & set(spec.dropout):
                held = [
                    spec.term(n, spec.nodes[n].seen) if n in seen else quoted(n)
                    for n in spec.ordered([*given, *seen])
                ]
                yield (
                    f"{quoted(other)} is independent of {quoted(name)}"
                    + f" given {listing(held, len(held))}" * bool(held)
                )
