"""Contrasts that selection cannot bias, since they are the same at every law.

If X is independent of Y, and stays so among the units that are seen, then E[Y | X=1] - E[Y | X=0]
is 0 in both, however selection shifts each mean.
"""

import random
from collections.abc import Collection
from dataclasses import replace
from fractions import Fraction

from symident.model import expressions, independence, integrands
from symident.model.expressions import Expr, Prob, conditional_of, leaves
from symident.model.queries import Query

_RANGE = 2**64


def cancel(parents: independence.Parents, query: Query, gates: Collection[str]) -> bool:
    """Say whether a query is constant once the conditions that never matter are dropped."""
    terms = {t for part in query.parts for t in leaves(part) if not isinstance(t, Fraction)}
    plain = [t for t in terms if isinstance(t, Prob)]
    if query.is_table or len(plain) < max(len(terms), 2):
        return False
    reduced: dict[Expr, Expr] = {t: _without_idle(parents, t, gates) for t in plain}
    distinct = set(reduced.values())
    if len(distinct) == len(reduced):
        return False
    rng, outcomes = random.Random(0), []
    for _ in range(2):
        drawn = {term: Fraction(rng.randrange(1, _RANGE)) for term in distinct}
        values = {term: drawn[reduced[term]] for term in reduced}
        outcomes.append([_value(part, values) for part in query.parts])
    return outcomes[0] == outcomes[1]


def _without_idle(parents: independence.Parents, term: Prob, gates: Collection[str]) -> Expr:
    """Drop each condition that is separated from the term's targets, with and without selection."""
    targets, given, _ = conditional_of(term) or ((), (), ())
    kept = set(given)
    for name in given:
        conditions = (kept - {name}, kept.union(gates) - {name})
        if all(independence.separated(parents, targets, [name], each) for each in conditions):
            kept.remove(name)
    idle = set(given) - kept
    integral = term.integral
    if integral:
        if idle & integrands.nodes_in(integral.integrand, integral.within):
            return term
        settings = tuple(item for item in integral.given if item[0] not in idle)
        nodes = tuple(name for name in integral.nodes if name not in idle)
        integral = replace(integral, given=settings, nodes=nodes)
    return Prob(term.event, tuple(item for item in term.given if item[0] not in idle), integral)


def _value(expr: Expr, values: dict[Expr, Fraction]) -> Fraction:
    def of_leaf(leaf: Expr) -> Fraction:
        return leaf if isinstance(leaf, Fraction) else values[leaf]

    return expressions.interpret(expr, of_leaf, expressions.arithmetic)
