"""Known statements that put a probability at 0 or 1, as zeros in the nodes' tables.

Every other entry is positive. So an event on one node and its parents has probability 0 exactly if
that node's entries for it are 0. An event on other nodes could be ruled out in several ways.
"""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction

from symident.errors import InputError, LimitError
from symident.model import expressions as ex
from symident.model.expressions import Causal, Expr, Prob
from symident.model.names import listing
from symident.model.nodes import Node
from symident.model.possibility import Zero
from symident.model.queries import MAX_CELLS, Query
from symident.model.spec import Spec


def zeros_of(
    spec: Spec, difference: Expr, ranging: Collection[str]
) -> list[tuple[str, Zero]] | None:
    """Return the zeros that an equation states, or None unless it puts a probability at 0 or 1.

    `ranging` holds the conditions that have no levels, and stand for all of their values.
    """
    terms = ex.summands(difference)
    constant = sum(scale * term for scale, term in terms if isinstance(term, Fraction))
    varying = [(scale, term) for scale, term in terms if not isinstance(term, Fraction)]
    if len(varying) != 1:
        return None
    ((scale, term),) = varying
    if not isinstance(term, Prob | Causal) or not ex.is_probability(term):
        return None
    if constant not in (0, -scale) or not dict(term.event).keys().isdisjoint(ranging):
        return None
    if isinstance(term, Causal):
        raise InputError("A structural zero is written with no do( ), as in P(Y=1 | T=0) = 0.")
    if term.integral:
        raise InputError(
            f"A structural zero needs levels for {listing(term.integral.nodes)}. Declare them, or "
            "make the event certain in a family, as in Bernoulli((Y > 0))."
        )
    given = {name: set(levels) for name, levels in term.given if name not in ranging}
    if constant == 0:
        return list(_zeros(spec, given | {name: set(levels) for name, levels in term.event}))
    zeros: list[tuple[str, Zero]] = []
    for name, levels in term.event:
        others = given.get(name, set(range(spec.level_count(name)))).difference(levels)
        zeros += _zeros(spec, given | {name: others})
    return zeros


def _zeros(spec: Spec, event: Mapping[str, set[int]]) -> Iterator[tuple[str, Zero]]:
    named = spec.ordered(n for n, levels in event.items() if len(levels) < spec.level_count(n))
    if not named:
        raise InputError("No law satisfies this: it rules out every value.")
    *parents, last = named
    node = spec.nodes[last]
    if far := [name for name in parents if name not in node.parents]:
        raise InputError(
            f"A structural zero must lie in one table: that of a node given its parents. Here "
            f"{far[0]} is no parent of {last}, so several tables could hold it. Say which does, or "
            f"add the edge {far[0]} -> {last}."
        )
    if node.family:
        raise InputError(
            f"{last} has a family, so write this zero into it, as in Bernoulli(Z*p), which is 0 "
            "where Z is."
        )
    if math.prod(len(event[name]) for name in named) > MAX_CELLS:
        raise LimitError(f"A structural zero may cover at most {MAX_CELLS:,} cells.")
    for cell in ex.grid({name: sorted(event[name]) for name in named}):
        yield last, Zero(tuple((name, cell[name]) for name in parents), cell[last])


def with_zeros(spec: Spec, statements: Iterable[Query]) -> Spec:
    """Return the model with the zeros of these statements, and of no others."""
    stated: dict[str, dict[Zero, str]] = {n: {} for n, x in spec.nodes.items() if x.stated_zeros}
    for statement in statements:
        for name, zero in statement.zeros:
            stated.setdefault(name, {}).setdefault(zero, statement.text)
    nodes = {name: _restated(spec.nodes[name], zeros) for name, zeros in stated.items()}
    if all(node == spec.nodes[name] for name, node in nodes.items()):
        return spec
    return replace(spec, nodes={**spec.nodes, **nodes})


def _restated(node: Node, stated: Mapping[Zero, str]) -> Node:
    earlier = {zero for _, zero in node.stated_zeros}
    own = [zero for zero in node.zeros if zero not in earlier]
    added = {zero: text for zero, text in stated.items() if zero not in own}
    texts = tuple((text, zero) for zero, text in added.items())
    return replace(node, zeros=(*own, *added), stated_zeros=texts)


def refuse_dead_ends(spec: Spec, statements: Sequence[Query]) -> None:
    """Point at the first of some zeros that leaves a node no value, with those before it."""
    try:
        with_zeros(spec, statements).refuse_dead_ends()
    except InputError as error:
        if not statements:
            raise
        refuse_dead_ends(spec, statements[:-1])
        text = statements[-1].text
        message = error.message + reminder(with_zeros(spec, statements[:-1]))
        raise InputError(message, text, length=len(text)) from None


def reminder(spec: Spec) -> str:
    """Return a sentence that names the stated zeros, or "" if there are none."""
    texts = dict.fromkeys(text for node in spec.nodes.values() for text, _ in node.stated_zeros)
    return f" It is known that {listing(texts)}." if texts else ""
