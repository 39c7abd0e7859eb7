"""Where the comparisons in a family's arguments change."""

from collections.abc import Iterable
from fractions import Fraction

import sympy


def linear_cuts(tests: Iterable[sympy.Rel], x: sympy.Symbol) -> list[Fraction] | None:
    """Return the value of x at which each comparison changes, if each is linear in x alone."""
    gaps = [test.lhs - test.rhs for test in tests]
    cuts = [-gap.subs(x, 0) / gap.diff(x) for gap in gaps]
    if all(gap.diff(x).is_Rational for gap in gaps) and all(cut.is_Rational for cut in cuts):
        return [Fraction(cut.p, cut.q) for cut in cuts]
    return None
