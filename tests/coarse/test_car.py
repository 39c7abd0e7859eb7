"""Weak car, strong car and repairs: Jaeger's examples, and random tables against brute force."""

from fractions import Fraction as F

from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog

from symident.coarse import Coarsening
from tests.coarse.cases import TABLE, normalised, subsets, weights


@st.composite
def coarsenings(draw):
    """Strong-car tables with some rows drawn afresh, so that every answer occurs."""
    states = "abc"
    shared = {s: F(draw(st.integers(0, 3)), 6) for s in subsets(states) if len(s) > 1}
    law = dict(zip(states, normalised(draw(weights(3))), strict=True))
    table = {}
    for w in states:
        row = {s: x for s, x in shared.items() if w in s}
        if sum(row.values()) > 1 or draw(st.integers(0, 3)) == 3 or not law[w]:
            row = dict(zip(row, normalised(draw(weights(4))), strict=False))
        table[w] = row | {(w,): 1 - sum(row.values())}
    return Coarsening(law, table)


def test_table_1_and_examples_3_3_and_3_6():
    for name, both in TABLE.coarsenings.items():
        assert both.weak_car() and both.fair_evidence()
        assert both.strong_car().holds == (name != "P2")
    second = TABLE.coarsenings["P2"]
    broken = second.strong_car().violations
    assert [v.set for v in broken] == [("w2", "w3"), ("w1", "w2", "w3")]
    assert broken[0].entries == {"w2": 0, "w3": F(2, 3)}
    repair = second.make_strong()
    assert (repair.possible, repair.state, sum(repair.forced.values())) == (False, "w2", F(5, 3))


@settings(max_examples=100)
@given(coarsenings())
def test_theorem_3_5(both):
    law = both.law
    third = all(
        both.entry(w, s) == both.observed_law().get(s, 0) / sum(law[v] for v in s)
        for s in subsets(both.states)
        for w in s
        if law[w]
    )
    assert both.weak_car().holds == both.fair_evidence().holds == third
    assert [v.set for v in both.weak_car().violations] == [
        v.set for v in both.fair_evidence().violations
    ]


@settings(max_examples=100)
@given(coarsenings())
def test_a_repair_exists_exactly_when_a_linear_program_finds_one(both):
    sets, repair = subsets(both.states), both.make_strong()
    rows = [[w in s for s in sets] for w in both.states]
    fixed = [(w, s) for s in sets for w in s if both.law[w]]
    rows += [[s == other for other in sets] for _, s in fixed]
    sums = [1] * 3 + [float(both.entry(w, s)) for w, s in fixed]
    assert repair.possible == linprog([0] * len(sets), A_eq=rows, b_eq=sums).success
    if repair:
        assert Coarsening(both.law, repair.repaired.table).strong_car()
        assert all(repair.repaired.entry(w, s) == both.entry(w, s) for w, s in fixed)
