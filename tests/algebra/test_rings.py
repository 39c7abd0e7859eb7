"""Residues against integers."""

from fractions import Fraction

import numpy as np
from hypothesis import given

from symident.algebra.rings import Residues
from tests.algebra import seeds


@given(seeds)
def test_residues_multiply_and_invert_as_integers_do(rng):
    ring = Residues.random(rng)
    p = ring.prime
    a, b = (np.append(ring.draw(rng, 40), [1, p - 1, p - 1]) for _ in range(2))
    assert ring.mul(a, b).tolist() == [
        x * y % p for x, y in zip(a.tolist(), b.tolist(), strict=True)
    ]
    assert ring.inverse(a).tolist() == [pow(x, -1, p) for x in a.tolist()]
    assert ring.fraction(ring.number(Fraction(-355, 113))) == Fraction(-355, 113)
