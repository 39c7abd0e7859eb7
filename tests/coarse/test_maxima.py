"""The maxima of an unrestricted law: Jaeger's theorems on random small cases."""

import math
from fractions import Fraction as F

import numpy as np
import pytest
from hypothesis import given, settings
from scipy.optimize import linprog

from symident import coarse
from symident.coarse import Data, Polytope
from tests.coarse.cases import TABLE, quick, samples, samples_and_laws, subsets


def test_example_4_8_and_the_vertices_of_figure_2():
    weak, strong = coarse.weak_maxima(TABLE.data), coarse.strong_maximum(TABLE.data)
    assert weak.complete and [m.law for m in weak] == [TABLE.laws["P1"], TABLE.laws["P2"]]
    assert (strong.law, strong.exact, strong.unique) == (TABLE.laws["P1"], True, True)
    thirds = {tuple(3 * p for p in law.values()) for law in Polytope(TABLE.data).vertices()}
    assert thirds == {(0, 3, 0), (2, 1, 0), (2, 0, 1), (1, 0, 2), (0, 1, 2)}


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
            result = coarse.weak_maximum(data, within)
            assert set(result.support) <= set(within)
            assert coarse.compatibility(data, result.law, "weak")
            supports.add(result.support)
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
    result = coarse.strong_maximum(twins)
    assert (result.support, result.exact, result.unique) == (("a", "b"), True, True)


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
