"""An odds ratio inside a query, and the same ratio among the units that are seen."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from symident.model.expressions import Apply, Expr, Names, Prob, leaves, substituted
from symident.model.spec import Spec


class Sides(NamedTuple):
    """The two variables of an odds ratio, and those that fix its stratum."""

    pair: Names
    strata: Names


def sides(spec: Spec, expr: Expr) -> Sides | None:
    """Recognise OR(X, Y | W=w), which the reader writes in P(Y | X, w) and in P(X | Y, w)."""
    if not isinstance(expr, Apply) or expr.op != "either":
        return None
    cells = [leaves(arg)[0] for arg in expr.args]
    pair: list[str] = []
    named: set[str] = set()
    for cell in cells:
        if not isinstance(cell, Prob) or any(len(levels) != 1 for _, levels in cell.given):
            return None
        pair += [name for name, _ in cell.event]
        named.update(name for name, _ in cell.given)
    if len(pair) != 2 or not named.issubset(spec.variables):
        return None
    return Sides(spec.ordered(pair), spec.ordered(named.difference(pair)))


def among_seen(spec: Spec, expr: Expr, indicators: Iterable[str]) -> Expr:
    """Return an expression with each probability taken where these indicators say "seen"."""
    return among(expr, {name: spec.nodes[name].seen for name in indicators})


def among(expr: Expr, levels: Mapping[str, int]) -> Expr:
    """Return an expression with each probability taken where some nodes are at a level."""
    seen = {name: (level,) for name, level in levels.items()}

    def selected(leaf: Expr) -> Expr:
        if not isinstance(leaf, Prob):
            return leaf
        return replace(leaf, given=tuple(sorted((dict(leaf.given) | seen).items())))

    return substituted(expr, selected)
