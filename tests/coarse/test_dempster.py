"""Dempster's polytope, against all orderings of the states."""

import itertools
from fractions import Fraction as F

import pytest
from hypothesis import given

from symident import LimitError, coarse
from symident.coarse import Coarsening, Data, Polytope
from tests.coarse.cases import (
    quick,
    samples_and_laws,
    subsets,
)


@quick
@given(samples_and_laws())
def test_the_polytope_against_all_orderings(case):
    data, law = case
    polytope = Polytope(data)
    corners = {tuple(polytope.vertex(o).values()) for o in itertools.permutations(data.states)}
    assert sorted(corners) == sorted(tuple(v.values()) for v in polytope.vertices())

    def chance(corner, event):
        return sum(p for w, p in zip(data.states, corner, strict=True) if w in event)

    inside = True
    for event in subsets(data.states):
        values = [chance(corner, event) for corner in corners]
        assert polytope.bounds(event) == (min(values), max(values))
        inside &= chance(law.values(), event) >= min(values)
        if ratios := [
            chance(c, {"a"} & set(event)) / v for c in corners if (v := chance(c, event))
        ]:
            assert polytope.bounds("a", given=event) == (min(ratios), max(ratios))
    assert polytope.state_bounds() == {w: polytope.bounds(w) for w in data.states}
    result = coarse.compatibility(data, law)
    assert result.holds == inside == (law in polytope)
    if inside:
        table = Coarsening(law, result.coarsening.table)
        assert table.observed_law() == {s: n / data.total for s, n in data.observed.items()}
    else:
        assert chance(law.values(), result.event) < polytope.bounds(result.event)[0]


def test_enumerations_have_limits_and_bounds_do_not():
    data = Data({tuple(range(k, k + 3)): 1 for k in range(40)})
    with pytest.raises(LimitError, match="12 states"):
        Polytope(data).vertices()
    assert Polytope(data).bounds(range(5)) == (F(3, 40), F(5, 40))
    assert not coarse.weak_maxima(data, limit=5).complete
