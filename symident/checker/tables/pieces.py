"""Random laws that satisfy a model's known equations, one on each irreducible piece.

The equations are expanded here, from the checker's own law, and each point that is drawn is put
back into them. That no piece is left out rests on `algebra.varieties`, which the engines use too.

A piece speaks for the model only if it holds a valid law. With x^2 + y^2 z = 0 and z > 0, the one
piece has dimension 2, but the laws are the line x = y = 0 on its edge, where ranks differ. Once a
largest piece holds a valid law, all such edges have measure zero.
"""

import contextlib
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import lru_cache

import numpy as np

from symident.algebra import varieties
from symident.algebra.polynomials import Polynomials
from symident.algebra.quotients import Quotient
from symident.algebra.rings import FLOATS, RATIONALS, Array
from symident.algebra.varieties import Piece
from symident.checker.findings import WrongError
from symident.checker.tables.exact import ExactLaw
from symident.checker.tables.law import Law
from symident.errors import UnsettledError
from symident.model import expressions as ex
from symident.model import rational
from symident.model.expressions import Expr
from symident.model.queries import Knowledge
from symident.model.tables import Layout
from symident.numerics.newton import batch_roots

_MOST_ENTRIES = 200
_SEARCHES = ((8, 3), (32, 20))
"""How many tables each search for a valid law starts from, and their greatest odds."""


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
    rows = [row for row in layout.rows if slopes[:, row].any()]
    if sum(map(len, rows)) > _MOST_ENTRIES:
        raise UnsettledError("the known equations hold too many entries to be solved.")
    ring = Polynomials([i for row in rows for i in row])
    point, one = ring.point(layout.size), ring.number(Fraction(1))
    for row in (
        row for row in layout.rows if row not in rows
    ):  # These cancel, so any value serves.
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
    if not any(holds_a_law(layout, piece) for piece in largest(pieces)):
        raise UnsettledError("no law was found that satisfies the known equations.")
    return pieces


def largest(pieces: Sequence[Piece]) -> list[Piece]:
    fewest = min(len(piece.relations) for piece in pieces)
    return [piece for piece in pieces if len(piece.relations) == fewest]


def holds_a_law(layout: Layout, piece: Piece) -> bool:
    return not piece.relations or any(valid_laws(layout, piece))


def valid_laws(layout: Layout, piece: Piece) -> Iterator[ExactLaw]:
    """Yield laws of a piece with positive entries. Each is tested exactly, however it was found."""
    for guess in _guesses(layout, piece):
        with contextlib.suppress(ZeroDivisionError, WrongError):
            free = RATIONALS.array([*map(Fraction, guess)])
            law = ExactLaw(layout, piece.complete(RATIONALS, free[:, None])[:, 0])
            law.require_valid("drawn")
            yield law


def _guesses(layout: Layout, piece: Piece) -> Iterator[Array]:
    """Yield random tables, and then where Newton's method takes them on the piece."""
    rng = np.random.default_rng(0)
    widths = np.array([len(row) for row in layout.rows])
    used = np.array(sorted({i for each in piece.relations for term in each.terms for i in term}))

    def totals(points: Array) -> Array:
        return np.repeat(np.add.reduceat(points, widths.cumsum() - widths), widths, axis=0)

    def room(points: Array) -> tuple[Array, Array]:
        return points, (1 - totals(points)) / widths.repeat(widths)[:, None]

    def system(points: Array, _: Array) -> tuple[Array, Array]:
        values, gradients = piece.measure(FLOATS, points, gradient=True)
        norms = np.linalg.norm(gradients, axis=0)
        return values / norms, (gradients / norms).transpose(1, 2, 0)

    for count, spread in _SEARCHES:
        odds = rng.uniform(1, spread, (layout.size, count))
        odds /= rng.uniform(1, spread, (len(widths), count)).repeat(widths, axis=0)
        starts = odds / (1 + totals(odds))
        yield from starts.T[:2]
        roots, is_root = batch_roots(system, room, starts, used, 200)
        yield from roots.T[is_root]


def random_law(layout: Layout, knowledge: Knowledge, piece: Piece) -> Law:
    """Draw a law on a piece, modulo a fresh prime."""
    free = Law.random(layout)
    law = Law(layout, free.ring, piece.complete(free.ring, free.point[:, None])[:, 0])
    if np.any([law.value(side) for side in sides(knowledge)]):
        raise UnsettledError("a law that was drawn does not satisfy the known equations.")
    return law
