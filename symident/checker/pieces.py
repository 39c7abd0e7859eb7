"""Random laws that satisfy a model's known equations, one on each irreducible piece.

The equations are expanded here, from the checker's own law, and each point that is drawn is put
back into them. That no piece is left out rests on `algebra.varieties`, which the engines use too.
"""

from fractions import Fraction
from functools import lru_cache

import numpy as np

from symident.algebra import varieties
from symident.algebra.polynomials import Polynomials
from symident.algebra.quotients import Quotient
from symident.algebra.varieties import Piece
from symident.checker.law import Law
from symident.errors import UnsettledError
from symident.model import expressions as ex
from symident.model import rational
from symident.model.expressions import Expr
from symident.model.queries import Knowledge
from symident.model.tables import Layout

_MOST_ENTRIES = 200


def sides(knowledge: Knowledge) -> tuple[Expr, ...]:
    """Return rational expressions that are all zero just where the known equations hold."""
    rewritten = [rational.zero_set(difference) for _, difference in knowledge.equations]
    if None in rewritten:
        raise UnsettledError("a known equation is not one between ratios of probabilities.")
    return tuple(side for side in rewritten if side is not None)


@lru_cache(maxsize=4)
def split(layout: Layout, knowledge: Knowledge) -> list[Piece]:
    """Return the pieces into which the known equations split a model of tables."""
    if not knowledge.equations:
        return [Piece()]
    slopes = Law.random(layout).gradients(sides(knowledge))
    every = [row for name in layout.spec.nodes for row in layout.tables[name].rows.tolist()]
    rows = [row for row in every if slopes[:, row].any()]
    if sum(map(len, rows)) > _MOST_ENTRIES:
        raise UnsettledError("the known equations hold too many entries to be solved.")
    ring = Polynomials([i for row in rows for i in row])
    point, one = ring.point(layout.size), ring.number(Fraction(1))
    for row in (row for row in every if row not in rows):  # These cancel, so any value serves.
        point[row] = ring.array([Fraction(1, len(row) + 1)])
    law, positive = Law(layout, ring, point), []

    def leaf(term: Expr) -> Quotient:
        if isinstance(term, Fraction):
            return Quotient(ring.number(term), one)
        means = [law.mean(mean) * one for mean in law.means_in(term)]
        positive.extend(means if ex.is_probability(term) else [])
        return Quotient(*[*means, one][:2]).cancelled()

    ratios = [ex.interpret(side, leaf, ex.arithmetic).cancelled() for side in sides(knowledge)]
    try:
        pieces = varieties.decompose([r.above for r in ratios], positive, rows)
    except UnsettledError:
        raise UnsettledError("the known equations cannot be solved an entry at a time.") from None
    if not pieces:
        raise UnsettledError("no law of the model satisfies the known equations.")
    return pieces


def random_law(layout: Layout, knowledge: Knowledge, piece: Piece) -> Law:
    """Draw a law on a piece, modulo a fresh prime."""
    free = Law.random(layout)
    law = Law(layout, free.ring, piece.complete(free.ring, free.point[:, None])[:, 0])
    if np.any([law.value(side) for side in sides(knowledge)]):
        raise UnsettledError("a law that was drawn does not satisfy the known equations.")
    return law
