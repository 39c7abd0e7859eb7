"""The ways to give the classes of some latents other labels, which no data can tell apart."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from symident.model import expressions as ex
from symident.model import rational
from symident.model.expressions import Apply, Expr, Names
from symident.model.queries import Knowledge
from symident.model.tables import Layout

Labels = Mapping[str, Sequence[int]]
"""For each of some latents, the old level that each new level stands for."""

T = TypeVar("T", bound=np.generic)

_MOST_TRIED = 720


def candidates(layout: Layout, latents: Names) -> Iterator[Labels]:
    """Yield relabellings that change some label and keep the model's zeros, up to a limit."""

    def extended(labels: Labels, rest: Names) -> Iterator[Labels]:
        if not rest:
            yield labels
            return
        levels = tuple(range(layout.spec.level_count(rest[0])))
        for order in itertools.permutations(levels):
            yield from extended(labels if order == levels else {**labels, rest[0]: order}, rest[1:])

    tried = itertools.islice(extended({}, latents), 1, _MOST_TRIED)
    return (labels for labels in tried if is_allowed(layout, labels))


def is_allowed(layout: Layout, labels: Labels) -> bool:
    """Say whether some labels permute the levels of latents, and leave each zero where it was."""
    spec = layout.spec
    for name, order in labels.items():
        if name not in spec.latents or sorted(order) != list(range(spec.level_count(name))):
            return False
    for name in spec.nodes:
        table = layout.tables[name]
        varies = table.positive & (table.index >= 0).any(axis=-1, keepdims=True)
        for mask in (varies,) if table.zeros is None else (varies, table.zeros):
            if not np.array_equal(mask, permuted(mask, table.scope, labels)):
                return False
    return True


def permuted(table: NDArray[T], scope: Names, labels: Labels) -> NDArray[T]:
    """Return a table, whose first axes are those of its scope, under the new labels."""
    for axis, name in enumerate(scope):
        if name in labels:
            table = table.take(labels[name], axis)
    return table


def slacks(knowledge: Knowledge) -> list[Expr]:
    """Return a rational expression with the sign of each inequality's excess, where one is evident.

    Divisors that are positive are cleared, so that OR(A, K) > 1 gives a difference of products.
    """
    forms = (rational.zero_set(each.excess) for each in knowledge.inequalities)
    return [_cleared(form)[0] for form in forms if form is not None]


def _cleared(expr: Expr) -> tuple[Expr, Expr]:
    """Write an expression as a ratio whose denominator is positive."""
    one = Fraction(1)

    def times(*factors: Expr) -> Expr:
        return ex.combine("*", one, *factors)

    match expr:
        case Apply("either", (first, _)):
            return _cleared(first)
        case Apply("/", (above, below)) if _is_positive(below):
            (a, b), (c, d) = _cleared(above), _cleared(below)
            return times(a, d), times(b, c)
        case Apply("*", args):
            aboves, belows = zip(*map(_cleared, args), strict=True)
            return times(*aboves), times(*belows)
        case Apply("+", (first, *others)):
            a, b = _cleared(first)
            for c, d in map(_cleared, others):
                a, b = ex.combine("+", times(a, d), times(c, b)), times(b, d)
            return a, b
    return expr, one


def _is_positive(expr: Expr) -> bool:
    """Say whether a divisor is evidently positive, wherever it is not 0."""
    if isinstance(expr, Apply):
        return all(map(_is_positive, expr.args))
    return expr > 0 if isinstance(expr, Fraction) else ex.is_probability(expr)
