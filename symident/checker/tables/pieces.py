"""Random laws that satisfy a model's known equations, one on each irreducible piece.

The equations are expanded here, from the checker's own law, and each point that is drawn is put
back into them. Restrictions are put back too, and their own gradients must give the piece's tangent
space. That no piece is left out rests on `algebra.varieties` and `algebra.restricted`, which the
engines use too.

A piece speaks for the model only if it holds a valid law. With x^2 + y^2 z = 0 and z > 0, the one
piece has dimension 2, but the laws are the line x = y = 0 on its edge, where ranks differ. Once a
largest piece holds a valid law, all such edges have measure zero.
"""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import lru_cache, partial

import numpy as np
from flint import fmpq_mpoly

from symident.algebra import inequalities, linear, restricted, varieties
from symident.algebra.polynomials import Polynomials
from symident.algebra.quotients import Quotient
from symident.algebra.restricted import Known
from symident.algebra.rings import FLOATS, RATIONALS, Array, Residues
from symident.algebra.varieties import Piece
from symident.checker.findings import WrongError
from symident.checker.tables import restrictions
from symident.checker.tables.exact import ExactLaw
from symident.checker.tables.law import Law
from symident.errors import InputError, UnsettledError
from symident.model import expressions as ex
from symident.model import rational
from symident.model.expressions import Expr
from symident.model.queries import Knowledge
from symident.model.restrictions import Restriction
from symident.model.tables import Layout

_MOST_ENTRIES = 200
_COPIES = 8
_SEARCHES = ((8, 3), (32, 20))
"""How many tables each search for a valid law starts from, and their greatest odds."""


def sides(knowledge: Knowledge) -> tuple[Expr, ...]:
    """Return rational expressions that are all zero just where the known equations hold."""
    return _sides(knowledge.equations)


def split(layout: Layout, knowledge: Knowledge) -> list[Piece]:
    """Return the pieces into which the known equations and restrictions split a model of tables."""
    return _split(layout, knowledge).pieces


def by_retraction(layout: Layout, knowledge: Knowledge) -> bool:
    """Say whether the split rests on docs/lemmas/retraction.md."""
    return bool(_split(layout, knowledge).rescaled.pivots)


@lru_cache(maxsize=4)
def _split(layout: Layout, knowledge: Knowledge) -> restricted.Split:
    layout.refuse_loose_shorthands()
    found = restricted.Split([Piece()])
    if knowledge.equations or knowledge.unlisted:
        try:
            found = restricted.pieces(
                layout, knowledge, partial(_tables_of, layout), partial(_decomposed, layout)
            )
        except InputError as error:
            raise UnsettledError(f"the known equations cannot be solved. {error}") from None
        _require_component(layout, found)
    if not any(holds_a_law(layout, piece) for piece in largest(found.pieces)):
        raise UnsettledError("no law was found that satisfies the known equations.")
    return found


def _sides(equations: Sequence[Known]) -> tuple[Expr, ...]:
    rewritten = [rational.zero_set(difference) for _, difference in equations]
    if None in rewritten:
        raise UnsettledError("a known equation is not one between ratios of probabilities.")
    return tuple(side for side in rewritten if side is not None)


def _tables_of(layout: Layout, equations: Sequence[Known]) -> list[set[str]]:
    slopes = Law.random(layout).gradients(_sides(equations))
    return [{layout.owners[i] for i in np.flatnonzero(slope)} for slope in slopes]


def _require_component(layout: Layout, found: restricted.Split) -> None:
    """Require a piece to meet its equations, and to have just the tangents that they leave."""
    if not found.restrictions and not found.ratios:
        return
    piece, ratios = found.rescaled, _sides(found.ratios)
    law = _drawn(layout, piece, ratios, found.restrictions)
    ring, rng = law.ring, np.random.default_rng()
    assert isinstance(ring, Residues)
    count = piece.codimension
    sketch = np.zeros((count + count // 4 + 8, layout.size), dtype=np.int64)
    for rows in itertools.chain(
        [law.gradients(ratios)], restrictions.gradients(law, found.restrictions)
    ):
        kept = rows[rows.any(axis=1)]
        for _ in range(_COPIES):  # Random sums of the rows can only have too low a rank.
            for start in range(0, len(kept), len(sketch)):
                part = kept[start : start + len(sketch)]
                places = rng.permutation(len(sketch))[: len(part)]
                mixed = ring.mul(part, ring.draw(rng, len(part), 1))
                sketch[places] = ring.reduce(sketch[places] + mixed)
    normals = piece.measure(ring, law.point[:, None], gradient=True)[1][:, 0].T
    stacks = sketch, normals, np.vstack([sketch, normals])
    if any(
        linear.rank(rows[:, rows.any(axis=0)], ring) != count
        for rows in stacks
        if rows.any() or count
    ):
        raise UnsettledError("the laws that were drawn may not be all that meet the restrictions.")


def _decomposed(layout: Layout, equations: Sequence[Known]) -> list[Piece]:
    slopes = Law.random(layout).gradients(_sides(equations))
    rows = [row for row in layout.rows if slopes[:, row].any()]
    if sum(map(len, rows)) > _MOST_ENTRIES:
        raise UnsettledError("the known equations hold too many entries to be solved.")
    ring = Polynomials([i for row in rows for i in row])
    point, one = ring.point(layout.size), ring.number(Fraction(1))
    for row in layout.rows:
        if row not in rows:  # These cancel, so any value serves.
            point[row] = ring.array([Fraction(1, len(row) + 1)])
    law = Law(layout, ring, point)
    positive: list[fmpq_mpoly] = []

    def leaf(term: Expr) -> Quotient:
        if isinstance(term, Fraction):
            return Quotient(ring.number(term), one)
        means = [law.mean(mean) * one for mean in law.means_in(term)]
        positive.extend(mean for mean in means if ex.is_probability(term) and not mean.is_zero())
        return Quotient(*[*means, one][:2]).cancelled()

    ratios = [ex.interpret(side, leaf, ex.arithmetic).cancelled() for side in _sides(equations)]
    try:
        pieces = varieties.decompose([r.above for r in ratios], positive, rows)
    except UnsettledError:
        raise UnsettledError("the known equations cannot be solved an entry at a time.") from None
    if not pieces:
        raise UnsettledError("no law of the model satisfies the known equations.")
    return pieces


def largest(pieces: Sequence[Piece]) -> list[Piece]:
    fewest = min(piece.codimension for piece in pieces)
    return [piece for piece in pieces if piece.codimension == fewest]


def holds_a_law(layout: Layout, piece: Piece) -> bool:
    return not (piece.pivots or layout.inequalities) or any(valid_laws(layout, piece))


def valid_laws(layout: Layout, piece: Piece) -> Iterator[ExactLaw]:
    """Yield valid laws strictly inside the inequalities. Each is tested exactly, however found."""
    for guess in _guesses(layout, piece):
        with contextlib.suppress(ZeroDivisionError, WrongError, UnsettledError):
            free = RATIONALS.array([Fraction(round(x * 2**32), 2**32) for x in guess.tolist()])
            law = ExactLaw(layout, piece.complete(RATIONALS, free[:, None])[:, 0])
            law.require_valid("drawn")
            if law.is_inside:
                yield law


def _guesses(layout: Layout, piece: Piece) -> Iterator[Array]:
    """Yield random tables, and then where Newton's method takes them on the piece."""
    rng = np.random.default_rng(0)
    widths = np.array([len(row) for row in layout.rows])
    used = np.array(piece.involved, dtype=int)
    parts = inequalities.parts_of(layout.inequalities)
    if parts:
        used = np.union1d(used, np.flatnonzero(Law.random(layout).gradients(parts).any(axis=0)))

    def totals(points: Array) -> Array:
        return np.repeat(np.add.reduceat(points, widths.cumsum() - widths), widths, axis=0)

    def room(points: Array) -> tuple[Array, Array]:
        return points, (1 - totals(points)) / widths.repeat(widths)[:, None]

    def of_parts(points: Array) -> tuple[Array, Array]:
        laws = [Law(layout, FLOATS, point) for point in points.T]
        values = [[*map(law.value, parts)] for law in laws]
        return np.array(values), np.array([law.gradients(parts) for law in laws])

    def system(points: Array, _: Array) -> tuple[Array, Array]:
        values, gradients = piece.measure(FLOATS, points, gradient=True)
        norms = np.linalg.norm(gradients, axis=0)
        return values / norms, (gradients / norms).transpose(1, 2, 0)

    uniform = 1 / (1 + widths.repeat(widths))
    for count, spread in _SEARCHES:
        odds = rng.uniform(1, spread, (layout.size, count))
        odds /= rng.uniform(1, spread, (len(widths), count)).repeat(widths, axis=0)
        starts = odds / (1 + totals(odds))
        yield from starts.T[:2]
        if not piece.is_triangular:
            yield from (uniform + (starts[:, 0] - uniform) / scale for scale in (4, 64))
        search = system, room, starts, used
        for roots, is_root in inequalities.roots_inside(layout.inequalities, of_parts, *search):
            yield from roots.T[is_root]


def random_law(layout: Layout, knowledge: Knowledge, piece: Piece) -> Law:
    """Draw a law on a piece, modulo a fresh prime."""
    return _drawn(layout, piece, sides(knowledge), knowledge.unlisted)


def _drawn(layout: Layout, piece: Piece, zeros: Sequence[Expr], met: Sequence[Restriction]) -> Law:
    free = Law.random(layout)
    law = Law(layout, free.ring, piece.complete(free.ring, free.point[:, None])[:, 0])
    if np.any([law.value(side) for side in zeros]) or restrictions.broken(law, met):
        raise UnsettledError("a law that was drawn does not satisfy the known equations.")
    return law
