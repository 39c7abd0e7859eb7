"""Put a line of a formula as the chain rule and a few rules of do-calculus, for a reader.

In a sum of a product, the chain rule gives each factor the conditions of the left side and the
targets of the factors before it. Each move from there to the factor at hand rests on a d-separation
that is tested here (Pearl 2009, theorem 3.4.1).
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from symident.certificates.steps import Identity, Independence
from symident.checker.separation import ancestors, separated
from symident.model.expressions import Apply, Names, Sum, Term
from symident.model.spec import Spec


class Move(NamedTuple):
    """One rule. Its `claim` holds without the edges into `weights` and out of `treatments`."""

    rule: int
    before: Term
    after: Term
    claim: Independence


def moves(spec: Spec, step: Identity) -> list[Move] | None:
    """Return the moves behind a line, or None if it has another form or no short route is found."""
    left, right = step.left, step.right
    over, body = (right.over, right.body) if isinstance(right, Sum) else ((), right)
    factors = body.args if isinstance(body, Apply) and body.op == "*" else (body,)
    laws = [factor for factor in factors if isinstance(factor, Term)]
    targets = [name for law in laws for name in law.targets]
    if len(laws) < len(factors) or sorted(targets) != sorted(left.targets + over):
        return None
    found: list[Move] = []
    given = left.given
    for law in _in_order(laws):
        chained = Term(law.targets, spec.ordered(given), left.pins, left.do)
        if (route := _route(spec, chained, law)) is None:
            return None
        found += route
        given += law.targets
    return found


def _in_order(laws: list[Term]) -> list[Term]:
    """The chain rule may take the factors as they stand, or with the conditions' own laws first."""
    is_forward = set(laws[0].given).isdisjoint(name for law in laws for name in law.targets)
    return laws if is_forward else laws[::-1]


def _route(spec: Spec, start: Term, end: Term) -> list[Move] | None:
    route: list[Move] = []
    law = start
    while (set(law.given), set(law.do)) != (set(end.given), set(end.do)):
        options = (_move(spec, law, *option) for option in _options(spec, law, end))
        if (move := next(filter(None, options), None)) is None:
            return None
        pins = {**dict(start.pins), **dict(end.pins)}
        route.append(move._replace(before=_at(move.before, pins), after=_at(move.after, pins)))
        law = move.after
    return route


def _options(spec: Spec, law: Term, end: Term) -> Iterator[tuple[int, Names, Term]]:
    """Yield each rule that brings some nodes to their last places: all at once, then singly."""

    def place(term: Term, name: str) -> str:
        return "given" if name in term.given else "do" if name in term.do else ""

    groups: dict[tuple[str, str], list[str]] = {}
    for name in spec.ordered(law.nodes + end.nodes):
        if place(law, name) != place(end, name):
            groups.setdefault((place(law, name), place(end, name)), []).append(name)
    singles = [(change, [name]) for change, names in groups.items() for name in names]
    for change, names in [*groups.items(), *singles]:
        rule = 2 if all(change) else 1 if "given" in change else 3
        given, do = (
            spec.ordered({*nodes, *names} if side == change[1] else set(nodes).difference(names))
            for side, nodes in (("given", law.given), ("do", law.do))
        )
        yield rule, tuple(names), Term(law.targets, given, do=do)


def _move(spec: Spec, before: Term, rule: int, names: Names, after: Term) -> Move | None:
    do = tuple(name for name in before.do if name not in names)
    given = tuple(name for name in before.given if name not in names)
    graph = {name: () if name in do else node.parents for name, node in spec.nodes.items()}
    into, out_of = do, names if rule == 2 else ()
    if rule == 3:
        into = spec.ordered({*do, *set(names).difference(ancestors(graph, given))})
    graph = {
        name: () if name in into else tuple(p for p in parents if p not in out_of)
        for name, parents in graph.items()
    }
    held = spec.ordered(given + do)
    if not separated(graph, before.targets, names, held):
        return None
    return Move(rule, before, after, Independence(before.targets, names, held, into, out_of))


def _at(term: Term, pins: dict[str, int]) -> Term:
    return replace(term, pins=tuple(pin for pin in pins.items() if pin[0] in term.nodes))
