"""Jaeger's examples, and his theorems on random small cases, against brute force."""

import itertools
import math
from fractions import Fraction as F

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog, minimize

from symident import LimitError, coarse
from symident.coarse import Coarsening, Data, Polytope

TABLE = coarse.load("jaeger-table-1")
quick = settings(max_examples=40)


def subsets(states):
    return [s for k in range(1, len(states) + 1) for s in itertools.combinations(states, k)]


def normalised(weights):
    return [F(w, sum(weights)) for w in weights]


def weights(size):
    return st.lists(st.integers(0, 3), min_size=size, max_size=size).filter(any)


@st.composite
def samples(draw):
    states = "abcd"[: draw(st.integers(2, 4))]
    sets = st.sampled_from(subsets(states)[::-1])
    return Data(draw(st.dictionaries(sets, st.integers(1, 9), min_size=1, max_size=6)), [*states])


@st.composite
def samples_and_laws(draw):
    data = draw(samples())
    return data, dict(zip(data.states, normalised(draw(weights(len(data.states)))), strict=True))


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


@pytest.mark.parametrize(
    ("name", "values", "scores"),
    [
        ("P1", "1 1/27 1/27 1/27", "2/3 1 2/3"),
        ("P2", "1/4 4/27 1/27 1/108", "1 5/3 1"),
        ("P3", "4/9 1/27 4/243 4/243", "5/6 4/3 5/6"),
    ],
)
def test_table_2_and_example_3_8(name, values, scores):
    data, law = TABLE.data, TABLE.laws[name]
    found = [
        coarse.face_value(data, law),
        coarse.factor(data, [w for w in law if law[w]]).value,
        coarse.profile(data, law, "weak"),
        coarse.profile(data, law, "strong"),
    ]
    assert [value.exact for value in found] == list(map(F, values.split()))
    assert coarse.observed_likelihood(data, TABLE.coarsenings[name]).exact == found[2].exact
    assert [*coarse.compatibility(data, law, "weak").scores.values()] == [*map(F, scores.split())]


def test_example_4_8_and_the_vertices_of_figure_2():
    weak, strong = coarse.weak_maxima(TABLE.data), coarse.strong_maximum(TABLE.data)
    assert weak.complete and [m.law for m in weak] == [TABLE.laws["P1"], TABLE.laws["P2"]]
    assert (strong.law, strong.exact, strong.unique) == (TABLE.laws["P1"], True, True)
    thirds = {tuple(3 * p for p in law.values()) for law in Polytope(TABLE.data).vertices()}
    assert thirds == {(0, 3, 0), (2, 1, 0), (2, 0, 1), (1, 0, 2), (0, 1, 2)}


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


@quick
@given(samples())
def test_lemma_4_1_and_the_optimality_of_c(data):
    found = {s: coarse.factor(data, s) for s in subsets(data.states)}
    for small, large in itertools.combinations(found, 2):
        if set(small) <= set(large):
            assert found[small].value.log >= found[large].value.log - 1e-9
    for support, c in found.items():
        slack = 0 if c.exact else 1e-9
        for w in support:
            row = sum(x for s, x in c.table.items() if w in s)
            assert row <= 1 + slack and abs((1 - row) * c.multipliers[w]) <= slack
        for s, n in data.observed.items():
            if set(s) & set(support):
                assert abs(n / c.table[s] - sum(c.multipliers.get(w, 0) for w in s)) <= slack


@quick
@given(samples_and_laws())
def test_theorem_4_4(case):
    data, drawn = case
    top = coarse.saturated_likelihood(data)
    maxima = coarse.weak_maxima(data)
    for law in [drawn, *(m.law for m in maxima)]:
        if coarse.face_value(data, law).log == -math.inf:
            assert not coarse.compatibility(data, law, "weak")
            continue
        limit = coarse.em(data, law, tolerance=1e-6)
        answers = {
            coarse.compatibility(data, law, "weak").holds,
            coarse.profile(data, law, "weak").log > top.log - 1e-9,
            coarse.face_value(data, law).log > limit.log_face_value - 1e-9,
            all(abs(p - law[w]) < 1e-9 for w, p in coarse.em_step(data, law).items()),
        }
        assert answers == {True} or (answers == {False} and law is drawn)


@quick
@given(samples_and_laws())
def test_theorem_4_7(case):
    data, drawn = case
    best = coarse.strong_maximum(data)
    limit = coarse.em(data, tolerance=1e-5)
    assert -1e-9 <= best.face_value.log - limit.log_face_value <= limit.gap + 1e-9
    for law in (drawn, best.law):
        check = coarse.compatibility(data, law, "strong")
        answers = {
            check.holds,
            coarse.profile(data, law, "strong").log > coarse.saturated_likelihood(data).log - 1e-9,
            coarse.face_value(data, law).log > best.face_value.log - 1e-9,
        }
        assert answers == {True} or (answers == {False} and law is drawn)
        if check.coarsening:
            assert check.coarsening.strong_car()
            assert check.coarsening.observed_law() == {
                s: n / data.total for s, n in data.observed.items()
            }


@quick
@given(samples())
def test_theorem_4_9_and_the_list_of_supports(data):
    supports = set()
    for within in subsets(data.states):
        if all(set(s) & set(within) for s in data.observed):
            found = coarse.weak_maximum(data, within)
            assert set(found.support) <= set(within)
            assert coarse.compatibility(data, found.law, "weak")
            supports.add(found.support)
    assert sorted(m.support for m in coarse.weak_maxima(data)) == sorted(supports)


@settings(max_examples=60)
@given(samples())
def test_uniqueness_against_linear_programs(data):
    best = coarse.strong_maximum(data)
    rows = [[w in s for w in data.states] for s in [*data.observed, data.states]]
    sums = [float(best.probability(s)) for s in [*data.observed, "*"]]
    ranges = [
        [sign * linprog(sign * unit, A_eq=rows, b_eq=sums).fun for sign in (1, -1)]
        for unit in np.eye(len(data.states))
    ]
    assert best.unique == all(high - low < 1e-6 for low, high in ranges)
    assert best.range("a") == pytest.approx(ranges[0], abs=1e-6)
    assert best.support == tuple(w for w, r in zip(data.states, ranges, strict=True) if r[1] > 1e-6)


def test_a_maximum_is_unique_though_unused_states_tie_with_it():
    # c and d have s = 1 and the same sets, but only a negative mass on one could make room.
    twins = Data({"a|c|d": 1, "b|c|d": 1, "a": 1, "b": 1})
    found = coarse.strong_maximum(twins)
    assert (found.support, found.exact, found.unique) == (("a", "b"), True, True)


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
    found = coarse.compatibility(data, law)
    assert found.holds == inside == (law in polytope)
    if inside:
        table = Coarsening(law, found.coarsening.table)
        assert table.observed_law() == {s: n / data.total for s, n in data.observed.items()}
    else:
        assert chance(law.values(), found.event) < polytope.bounds(found.event)[0]


@quick
@given(samples_and_laws())
def test_the_unrestricted_profile_against_a_general_optimiser(case):
    data, law = case
    assume(coarse.face_value(data, law).exact)
    pairs = [(w, s) for s in data.observed for w in s]
    chances = np.array([[float(law[w]) * (s == t) for w, t in pairs] for s in data.observed])
    rows = np.array([[w == v for v, _ in pairs] for w in data.states])
    m = np.array(data.frequencies, float)
    found = minimize(
        lambda x: -m @ np.log(chances @ x),
        np.full(len(pairs), 0.1),
        method="SLSQP",
        bounds=[(1e-9, 1)] * len(pairs),
        constraints={"type": "ineq", "fun": lambda x: 1 - rows @ x},
        tol=1e-12,
    )
    value = coarse.profile(data, law, "none")
    assert value.log / data.total == pytest.approx(-found.fun, abs=1e-6)
    assert (value.exact == coarse.saturated_likelihood(data).exact) == (law in Polytope(data))


def test_a_rational_maximum_with_a_long_denominator_is_exact():
    n00, n01, n10, n11, n0, n1 = 1_000_003, 70_001, 500_009, 90_007, 123_457, 987_659
    data = Data({"a": n00, "b": n01, "c": n10, "d": n11, "a|b": n0, "c|d": n1})
    best = coarse.strong_maximum(data)
    assert best.exact and best.law["a"] == (n00 + n01 + n0) / data.total * F(n00, n00 + n01)
    c = coarse.factor(data)
    assert c.exact and c.value.exact is None and c.table["a", "b"] == F(n0, n00 + n01 + n0)
    assert str(best.face_value).partition("e")[2] == str(
        math.floor(best.face_value.log / math.log(10))
    )


def test_an_irrational_maximum_is_within_its_stated_error():
    data = Data({"a": 2, "b": 1, "c": 1, "a|b": 1, "b|c": 1})
    best, c = coarse.strong_maximum(data), coarse.factor(data)
    limit = coarse.em(data, tolerance=1e-15, steps=500)
    assert not best.exact and not c.exact and c.value.exact is None and best.unique
    assert abs(best.face_value.log - limit.log_face_value) <= best.face_value.error < 1e-12
    assert not coarse.compatibility(data, best.law, "strong").exact


@pytest.mark.parametrize("largest", [4, 150])
def test_a_large_maximum_meets_the_conditions_for_optimality(largest):
    rng = np.random.default_rng(0)
    sets = [rng.choice(200, rng.integers(1, largest), replace=False).tolist() for _ in range(900)]
    data = Data([(s, 1) for s in sets], range(200))
    p = np.array(list(coarse.strong_maximum(data).law.values()))
    scores = np.zeros(200)
    for members in sets:
        scores[members] += 1 / p[members].sum() / len(sets)
    assert scores.max() < 1 + 1e-11 and p.sum() == pytest.approx(1) and p.min() == 0


def test_enumerations_have_limits_and_bounds_do_not():
    data = Data({tuple(range(k, k + 3)): 1 for k in range(40)})
    with pytest.raises(LimitError, match="12 states"):
        Polytope(data).vertices()
    assert Polytope(data).bounds(range(5)) == (F(3, 40), F(5, 40))
    assert not coarse.weak_maxima(data, limit=5).complete


def test_parameter_distinctness_of_the_classes():
    found = coarse.distinctness(["a", "b", "c"], "weak")
    first, second = found.witness
    assert first.table == second.table and first.weak_car() and not second.weak_car()
    assert found.holds is False and coarse.distinctness(["a", "b", "c"], "strong")
    for supports, holds in [(["a|b"], True), (["a", "b"], True), (["a|b", "b|c"], False)]:
        assert coarse.distinctness(["a", "b", "c"], "weak", supports).holds is holds
