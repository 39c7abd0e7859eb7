"""Exact algebraic numbers."""

from flint import arb, ctx

from symident.algebra import fields


def test_algebraic_numbers_are_recognised_and_exact():
    with ctx.workprec(1200):
        root = arb(2).root(3)
        values = [fields.midpoint(x) for x in (root / 3, (1 + root) / (5 - root**2))]
    field, coefficients = fields.recognise_algebraic(values, 1000, 4)
    a, b = (field.element(c) for c in coefficients)
    assert a * a * a * 27 == 2
    assert b == (1 + 3 * a) / (5 - 9 * a * a)
    assert (a * 3000).floor() == 1259
