"""The likelihoods and the factor c, against Jaeger's Table 2 and a general optimiser."""

import itertools
from fractions import Fraction as F

import numpy as np
import pytest
from hypothesis import assume, given
from scipy.optimize import minimize

from symident import coarse
from symident.coarse import Polytope
from tests.coarse.cases import (
    TABLE,
    quick,
    samples,
    samples_and_laws,
    subsets,
)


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
    result = [
        coarse.face_value(data, law),
        coarse.factor(data, [w for w in law if law[w]]).value,
        coarse.profile(data, law, "weak"),
        coarse.profile(data, law, "strong"),
    ]
    assert [value.exact for value in result] == list(map(F, values.split()))
    assert coarse.observed_likelihood(data, TABLE.coarsenings[name]).exact == result[2].exact
    assert [*coarse.compatibility(data, law, "weak").scores.values()] == [*map(F, scores.split())]


@quick
@given(samples())
def test_lemma_4_1_and_the_optimality_of_c(data):
    result = {s: coarse.factor(data, s) for s in subsets(data.states)}
    for small, large in itertools.combinations(result, 2):
        if set(small) <= set(large):
            assert result[small].value.log >= result[large].value.log - 1e-9
    for support, c in result.items():
        slack = 0 if c.exact else 1e-9
        for w in support:
            row = sum(x for s, x in c.table.items() if w in s)
            assert row <= 1 + slack and abs((1 - row) * c.multipliers[w]) <= slack
        for s, n in data.observed.items():
            if set(s) & set(support):
                assert abs(n / c.table[s] - sum(c.multipliers.get(w, 0) for w in s)) <= slack


@quick
@given(samples_and_laws())
def test_the_unrestricted_profile_against_a_general_optimiser(case):
    data, law = case
    assume(coarse.face_value(data, law).exact)
    pairs = [(w, s) for s in data.observed for w in s]
    chances = np.array([[float(law[w]) * (s == t) for w, t in pairs] for s in data.observed])
    rows = np.array([[w == v for v, _ in pairs] for w in data.states])
    m = np.array(data.frequencies, float)
    result = minimize(
        lambda x: -m @ np.log(chances @ x),
        np.full(len(pairs), 0.1),
        method="SLSQP",
        bounds=[(1e-9, 1)] * len(pairs),
        constraints={"type": "ineq", "fun": lambda x: 1 - rows @ x},
        tol=1e-12,
    )
    value = coarse.profile(data, law, "none")
    assert value.log / data.total == pytest.approx(-result.fun, abs=1e-6)
    assert (value.exact == coarse.saturated_likelihood(data).exact) == (law in Polytope(data))
