"""Steps that bring a weighted sum of chances to a given value, as an equation in means asks.

Each chance is a part over a whole, and both are sums of cells. A step moves mass in a direction
that keeps every whole, so the equation is linear along it. The step divides only by sums of cells,
so it is defined at, and leaves alone, each law that meets the equation.
"""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from symident.algebra.rings import Array, Ring
from symident.algebra.scalings import Equation, Sums
from symident.errors import UnsettledError


class Shift:
    """Rescale one part, at the expense of the cells of its whole that are in no part.

    Attributes
    ----------
    numbers : list of Fraction
        The weights, and then minus the value, in units of that part's weight.
    """

    def __init__(
        self, weights: Sequence[Fraction], chances: Sequence[Equation], value: Fraction
    ) -> None:
        if any(sorted(chance.powers.values()) != [-1, 1] for chance in chances):
            raise UnsettledError
        parts, wholes = ([chance.side(sign)[0] for chance in chances] for sign in (1, -1))
        k = max(range(len(parts)), key=lambda k: (wholes[k][0], parts[k][-1]))
        alike = (part for part, whole in zip(parts, wholes, strict=True) if whole == wholes[k])
        self._part, self._whole = parts[k], wholes[k]
        self._rest = tuple(sorted(set(self._whole).difference(*alike)))
        if not self._rest:
            raise UnsettledError
        self.numbers = [*(weight / weights[k] for weight in weights), -value / weights[k]]
        self._parts, self._wholes = parts, wholes
        self._sums = Sums([*parts, *wholes])

    def excess(self, ring: Ring, cells: Array, one: Array) -> Array:
        """Return the weighted sum less the value, as a single cell."""
        sums, position = self._sums(ring, cells), self._sums.position
        above, below = (sums[[position[s] for s in side]] for side in (self._parts, self._wholes))
        terms = np.concatenate([ring.mul(above, ring.inverse(below)), one])
        return _total(ring, ring.mul(terms, ring.array(self.numbers)[:, None, None]))

    def __call__(self, ring: Ring, cells: Array, one: Array) -> Array:
        moved = ring.mul(self.excess(ring, cells, one), _total(ring, cells[[*self._whole]]))
        shifted = cells.copy()
        for group, change in (([*self._part], np.subtract), ([*self._rest], np.add)):
            shifted[group] = ring.reduce(change(cells[group], _shared(ring, moved, cells[group])))
        return shifted


class Exchange(Shift):
    """A shift between two wholes that differ in one node, which keeps the law of all the others.

    What a cell of one whole loses, the cell at the same place in the other gains. This applies to
    an equation such as E[Y | R=0] = E[Y | R=1] + 1, where Y counts for one side against the other.
    """

    def __init__(
        self, weights: Sequence[Fraction], chances: Sequence[Equation], value: Fraction
    ) -> None:
        super().__init__(weights, chances, value)
        others = set(self._wholes) - {self._whole}
        if [len(other) for other in others] != [len(self._whole)]:
            raise UnsettledError
        (self._other,) = others
        self._partner = dict(zip(self._whole, self._other, strict=True))
        twin = tuple(self._partner[cell] for cell in self._part), self._other
        terms = zip(self.numbers, self._parts, self._wholes, strict=False)
        self._against = -sum((x for x, *chance in terms if tuple(chance) == twin), Fraction(0))
        if self._against <= 0 or not set(self._whole).isdisjoint(self._other):
            raise UnsettledError

    def __call__(self, ring: Ring, cells: Array, one: Array) -> Array:
        wholes = [_total(ring, cells[[*whole]]) for whole in (self._whole, self._other)]
        weights = ring.array([Fraction(1), self._against])[:, None, None]
        slope = _total(ring, ring.mul(ring.inverse(np.concatenate(wholes)), weights))
        moved, shifted = ring.mul(self.excess(ring, cells, one), ring.inverse(slope)), cells.copy()
        for group, is_part in ((self._part, True), (self._rest, False)):
            own, partners = [*group], [self._partner[cell] for cell in group]
            shares = _shared(ring, moved, ring.reduce(cells[own] + cells[partners]))
            losers, gainers = (own, partners) if is_part else (partners, own)
            shifted[losers] = ring.reduce(cells[losers] - shares)
            shifted[gainers] = ring.reduce(cells[gainers] + shares)
        return shifted


def _total(ring: Ring, cells: Array) -> Array:
    return ring.sum(cells, (0,))[None]


def _shared(ring: Ring, mass: Array, cells: Array) -> Array:
    """Share a mass in proportion to some cells."""
    return ring.mul(cells, ring.mul(mass, ring.inverse(_total(ring, cells))))
