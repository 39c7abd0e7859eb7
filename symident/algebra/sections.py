"""The laws of a retraction's image that meet one more equation, a*u + b = 0.

The variable u is one that the retraction does not hold. The image is smooth at each valid law, so
every piece of the solutions has one dimension less. One is u = -b/a. Any other is a surface on
which a = b = 0, and a random line meets it, so that a and b have a common root along that line.
"""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from flint import nmod_poly

from symident.algebra.polynomials import Terms, evaluate
from symident.algebra.rings import Objects, Residues, residue
from symident.algebra.varieties import Piece, Relation
from symident.errors import UnsettledError
from symident.model.tables import Layout

_MOST_WORK = 20_000_000
"""The most terms in the equation, times the retraction's complexity."""
_LINES = 3


def section(layout: Layout, image: Piece, polynomial: Terms) -> Piece:
    """Return the piece of an image where a polynomial is 0, if it is shown to be the only one.

    The image is that of retractions alone. Raises `UnsettledError` if nothing is shown.
    """
    outside = set[int]().union(*polynomial).difference(image.involved)
    linear = [i for i in outside if all(monomial.count(i) < 2 for monomial in polynomial)]
    if not linear or len(polynomial) * image.complexity > _MOST_WORK:
        raise UnsettledError
    pivot = min(linear, key=lambda i: (sum(i in monomial for monomial in polynomial), -i))
    slope = {tuple(i for i in m if i != pivot): c for m, c in polynomial.items() if pivot in m}
    relation = Relation(pivot, slope, {m: c for m, c in polynomial.items() if pivot not in m})
    if not all(_are_coprime(layout, image, relation) for _ in range(_LINES)):
        raise UnsettledError
    return Piece((relation,), image.retractions)


def _are_coprime(layout: Layout, image: Piece, relation: Relation) -> bool:
    """Say whether, along a random line, a and b share no root where no entry is 0 or infinite."""
    rng = np.random.default_rng()
    field = Residues.random(rng)
    one = nmod_poly([1], field.prime)
    ring = Objects(lambda value: _OnLine(one * residue(value, field.prime), one))
    line = (nmod_poly(each, field.prime) for each in field.draw(rng, layout.size, 2).tolist())
    points = image.complete(ring, np.fromiter((_OnLine(x, one) for x in line), object)[:, None])
    a, b = (evaluate(terms, ring, points)[0].above for terms in (relation.slope, relation.offset))
    if a.is_zero() or b.is_zero():
        return False
    common, entries = a.gcd(b), points[:, 0].tolist()
    unit = ring.number(Fraction(1))
    rests = [unit - ring.sum(points[row], (0,))[0] for row in layout.rows]
    for entry in entries + rests:
        while (shared := common.gcd(entry.above * entry.below)).degree() > 0:
            common //= shared
    return bool(common.degree() == 0)


@dataclass(frozen=True)
class _OnLine:
    """A ratio of polynomials in one variable, modulo a prime, in lowest terms."""

    above: nmod_poly
    below: nmod_poly

    @classmethod
    def of(cls, above: nmod_poly, below: nmod_poly) -> "_OnLine":
        common = above.gcd(below)
        return cls(above // common, below // common)

    def __add__(self, other: "_OnLine") -> "_OnLine":
        above = self.above * other.below + other.above * self.below
        return self.of(above, self.below * other.below)

    def __sub__(self, other: "_OnLine") -> "_OnLine":
        return self + _OnLine(-other.above, other.below)

    def __mul__(self, other: "_OnLine") -> "_OnLine":
        return self.of(self.above * other.above, self.below * other.below)

    def __truediv__(self, other: "_OnLine") -> "_OnLine":
        return self * _OnLine(other.below, other.above)
