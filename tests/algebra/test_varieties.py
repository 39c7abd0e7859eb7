"""The pieces of a solution set."""

from fractions import Fraction

from symident.algebra import varieties
from symident.algebra.polynomials import Polynomials
from symident.algebra.rings import RATIONALS


def test_a_component_where_a_slope_vanishes_is_not_lost():
    """With a = x - 1/2 and b = y - 1/2, a z = b / 2 and a (z - 1/3) = 0 hold at a = b = 0."""
    x, y, z = Polynomials(range(3)).context.gens()
    a, b = (2 * x - 1) / 2, (2 * y - 1) / 2
    pieces = varieties.decompose([a * z - b / 2, a * (3 * z - 1)], [], [[0], [1], [2]])
    start = RATIONALS.array([Fraction(2, 5), Fraction(3, 7), Fraction(5, 11)])[:, None]
    points = [[str(v) for v in piece.complete(RATIONALS, start)[:, 0]] for piece in pieces]
    assert len(points) == 2
    assert ["1/2", "1/2", "5/11"] in points
    assert "1/3" in [point[2] for point in points]


def test_a_piece_gives_its_relations_with_their_derivatives():
    """(2 x3 + 1) x0 - x3^2, at x0 = 5 and x3 = 7."""
    relation = varieties.Relation(0, {(3,): Fraction(2), (): Fraction(1)}, {(3, 3): Fraction(-1)})
    point = RATIONALS.array([*map(Fraction, (5, 1, 1, 7))])[:, None]
    values, gradients = varieties.Piece((relation,)).measure(RATIONALS, point, gradient=True)
    assert values.tolist() == [[26]]
    assert gradients[:, 0, 0].tolist() == [15, 0, 0, -4]
