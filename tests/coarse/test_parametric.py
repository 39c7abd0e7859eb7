"""The maxima of a parametric model."""

import itertools
import math
from fractions import Fraction as F

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from symident import coarse
from symident.coarse import Data, Family
from tests.coarse.cases import (
    EXAMPLE,
    SIMPLEX,
    UNIT,
    brackets,
)


def drawn_data(states):
    sets = [s for k in (2, 3, 1) for s in itertools.combinations(states, k)]
    counts = st.dictionaries(st.sampled_from(sets), st.integers(1, 9), min_size=1, max_size=5)
    return counts.map(lambda observed: Data(observed, states))


GRID = [EXAMPLE.family.law({"a": F(i, 8), "b": F(j, 8)}) for i in range(9) for j in range(9)]


def test_example_4_12():
    data, fit = EXAMPLE.data, coarse.fit(EXAMPLE.data, EXAMPLE.family)
    a, b = fit.strong.values.values()
    assert np.polyval([364, -928, 884, -375, 60], a) == pytest.approx(0, abs=1e-10)
    assert np.polyval([196, -420, 260, -125, 50], b) == pytest.approx(0, abs=1e-10)
    assert (round(a, 6), round(b, 6)) == (0.845828, 0.632952)
    assert not fit.strong.exact and not fit.strong.is_global
    assert fit.weak.values == {"a": F(9, 13), "b": 1} and fit.weak.exact and fit.weak.is_global
    assert fit.weak.likelihood.exact == F(6**6 * 3**6, 13**13)
    assert coarse.factor(data, fit.weak.support).value.exact == F(1, 2916)
    assert coarse.factor(data).value.exact == F(7**7 * 6**6, 13**13)
    assert [str(e.likelihood) for e in fit.by_support] == ["1.12298e-07", "6.38833e-08"]
    assert fit.statistics == {"strong": pytest.approx(1.1281948064), "weak": 0}
    printed = EXAMPLE.family.law(EXAMPLE.published["strong_maximum"])
    assert coarse.face_value(data, printed).log < fit.strong.face_value.log


@pytest.mark.parametrize(
    ("a", "b"), [("a", "b"), ("expit(E)", "Phi(lambda)"), ("1 - exp(-r)", "s / (1 + s)")]
)
def test_without_its_boundary_the_example_is_ignorable(a, b):
    ranges = {"a": "(0, 1)", "b": "(0, 1)", "r": "(0, inf)", "s": "(0, inf)"}
    ranges |= {"E": "(-inf, inf)", "lambda": "(-inf, inf)"}
    cells = [f"({a})*({b})", f"({a})*(1-{b})", f"(1-({a}))*(1-{b})", f"(1-({a}))*({b})"]
    names = {"a": "a b", "e": "E lambda", "1": "r s"}[a[0]].split()
    family = Family(dict(zip(EXAMPLE.states, cells, strict=True)), {n: ranges[n] for n in names})
    result = coarse.analyse(EXAMPLE.data, family, replicates=0)
    assert result.verdict == "either" and result.distinct["weak"].holds
    assert result.estimates["weak"]["A=1,B=1"] == pytest.approx(0.5353682852)


@settings(max_examples=30)
@given(drawn_data(SIMPLEX.states))
def test_the_simplex_as_a_family_agrees_with_the_saturated_model(data):
    fit = coarse.fit(data, SIMPLEX, starts=4)
    assert fit.strong.face_value.log == pytest.approx(coarse.strong_maximum(data).face_value.log)
    assert fit.strong.is_global and fit.complete and not fit.estimate_changes
    assert fit.statistics == {"strong": 0, "weak": 0}
    reached = {e.support for e in fit.by_support if e.is_global}
    assert reached == {m.support for m in coarse.weak_maxima(data)}


@settings(max_examples=25)
@given(drawn_data(EXAMPLE.states))
def test_no_point_of_a_grid_beats_the_fit(data):
    fit = coarse.fit(data, EXAMPLE.family)
    supports = [tuple(w for w in law if law[w]) for law in GRID]
    factors = {s: coarse.factor(data, s).value.log for s in set(supports)}
    for law, support in zip(GRID, supports, strict=True):
        face = coarse.face_value(data, law).log
        assert face <= fit.strong.face_value.log + 1e-8
        assert face + factors[support] <= fit.weak.likelihood.log + 1e-8
        assert coarse.profile(data, law, "none").log <= fit.unrestricted.likelihood.log + 1e-8
    assert coarse.profile(data, fit.weak.law, "weak").log == pytest.approx(fit.weak.likelihood.log)


def test_the_genetic_linkage_model_has_its_closed_form():
    cells = ["1/2", "t/4", "(1 - t)/4", "(1 - t)/4", "t/4"]
    fit = coarse.fit(
        Data({(0, 1): 125, 2: 18, 3: 20, 4: 34}), Family(dict(enumerate(cells)), {"t": UNIT})
    )
    assert fit.strong.values["t"] == pytest.approx((15 + math.sqrt(53809)) / 394, abs=1e-12)


def test_flat_and_tied_maxima_are_reported():
    product = Family({"a": "x*y", "b": "1 - x*y"}, {"x": UNIT, "y": UNIT})
    assert coarse.fit(Data({"a": 1, "b": 2}), product).strong.flat
    mirrored = Family({"a": "t^2", "b": "2*t*(1-t)", "c": "(1-t)^2"}, {"t": UNIT})
    assert coarse.fit(Data({"a|c": 3, "b": 1}), mirrored).strong.tied
    runaway = Family({"a": "expit(t)", "b": "expit(-t)"}, {"t": "(-inf, inf)"})
    assert coarse.fit(Data({"a": 1, "a|b": 2}), runaway).strong.flat


@pytest.mark.parametrize(("centre", "unit"), [(170, 10), (40_000, 20_000), (1995, 5)])
def test_the_units_of_a_parameter_do_not_change_the_fit(centre, unit):
    data = Data({"a": 20, "b": 30, "c": 35, "d": 15, "a|b": 10, "c|d": 12})
    ranges = {"m": "(-inf, inf)", "s": "(0, inf)"}
    plain, moved = (
        coarse.fit(data, brackets([f"Phi(({c + k * u} - m)/s)" for k in (-1, 0, 1)], ranges))
        for c, u in ((0, 1), (centre, unit))
    )
    m, s = plain.strong.values.values()
    assert moved.strong.values == pytest.approx({"m": centre + unit * m, "s": unit * s})
    assert moved.statistics == pytest.approx(plain.statistics) and not moved.strong.flat


def test_a_tiny_slope_gives_the_same_statistic():
    def statistic(unit):
        law = {}
        for x in range(3):
            chance = f"expit(a + b*{x * unit})"
            law |= {f"X={x},Y=1": f"{chance}/3", f"X={x},Y=0": f"(1 - {chance})/3"}
        counts = dict(zip([*law, "X=1", "Y=1"], [5, 20, 12, 13, 22, 4, 6, 3], strict=True))
        family = Family(law, dict.fromkeys("ab", "(-inf, inf)"))
        return coarse.fit(Data(counts, law), family).statistics["strong"]

    assert statistic(30_000) == pytest.approx(statistic(1))


def test_a_search_that_leaves_the_model_comes_back_to_its_edge():
    cells = {"w": "a^2", "x": "2*a*b", "y": "b^2", "z": "1 - (a + b)^2"}
    family = Family(cells, {"a": UNIT, "b": UNIT})
    result = coarse.fit(Data({"x": 6, "x|y|z": 25}), family).unrestricted
    # On a + b = 1, the likelihood is (2ab)^6 b^50.
    assert result.values == pytest.approx({"a": 3 / 31, "b": 28 / 31}, abs=1e-5)
