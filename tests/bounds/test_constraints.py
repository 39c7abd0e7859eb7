"""Inequalities, free parameters, restrictions and zeros, against closed forms."""

import math

import pytest

from symident import InputError, Model
from tests.bounds.test_ranges import ANSWERS, SELF, assert_range, bounds

PAIRS = {
    "A": [0, 0, 1, 1, 0, 1, None, None, None],
    "B": [0, 1, 0, 1, None, None, 0, 1, None],
    "n": [10, 20, 30, 15, 5, 6, 7, 8, 4],
}


def share(odds_ratio):
    """Of the answers, 30 are 1, 50 are 0 and 20 are missing."""
    odds = 30 / 50 / odds_ratio
    return 0.3 + 0.2 * odds / (1 + odds)


@pytest.mark.parametrize(
    ("known", "low", "high"),
    [
        ("1/2 <= OR(Y, R_Y) <= 2", share(2), share(1 / 2)),
        ("-1 < logOR(Y, R_Y) < log(3)", share(3), share(1 / math.e)),
        ("P(R_Y=1 | Y=1) >= P(R_Y=1 | Y=0)", 0.3, share(1)),
        ("sqrt(P(Y=1)) <= 2/3", 0.3, 4 / 9),
        ("1 / (P(Y=1) - 0.35) >= 10", 0.35, 0.45),
    ],
)
def test_an_inequality_narrows_the_range(known, low, high):
    assert_range(bounds(SELF, ANSWERS, "P(Y=1)", known=known), low + 1e-9, high - 1e-9)


def test_counts_that_break_an_inequality_are_fitted_on_its_edge():
    result = bounds(SELF, ANSWERS, "P(Y=1)", known="P(Y=1) <= 0.2")
    deviance = 2 * (30 * math.log(0.3 / 0.2) + 70 * math.log(0.7 / 0.8))
    assert result.observed_law.deviance == pytest.approx(deviance)
    assert_range(result, 0.2, 0.2, 1e-5)


@pytest.mark.parametrize(
    ("right", "interval", "low", "high"),
    [
        ("E[Y | R_Y=1] + d", "(-0.1, 0.2)", 0.355, 0.415),
        ("E[Y | R_Y=1] + d", "(0, inf)", 0.375, 0.5),
        ("d * E[Y | R_Y=1]", "(0.5, 2)", 0.3375, 0.45),
        ("d * E[Y | R_Y=1]", "(-inf, 1)", 0.3, 0.375),
    ],
)
def test_a_free_parameter_keeps_to_its_range(right, interval, low, high):
    known = f"E[Y | R_Y=0] = {right}"
    model = Model("Y -> R_Y", {"Y": 2}, known=known, parameters={"d": interval})
    assert_range(bounds(model, ANSWERS, "E[Y]"), low + 1e-9, high - 1e-9)


def test_a_curve_runs_against_the_free_parameter():
    known = "E[Y | R_Y=0] = E[Y | R_Y=1] + d"
    model = Model("Y -> R_Y", {"Y": 2}, known=known, parameters={"d": "(-0.1, 0.2)"})
    result = bounds(model, ANSWERS, "E[Y]", against=True)
    assert result.against == "d" and len(result.curve) == 21
    assert all(part.upper == pytest.approx(0.375 + 0.2 * d, abs=1e-3) for d, part in result.curve)


def test_a_mechanism_is_not_its_envelope():
    model = Model("A -> B; R_A; R_B", {"A": 2, "B": 2}, mechanism="ccmv")
    value = (15 + 6 * 15 / 45 + 8 * 15 / 35 + 4 * 15 / 75) / 105
    assert_range(bounds(model, PAIRS, "P(A=1, B=1)"), value, value, 1e-6)


def test_a_restriction_that_cannot_be_listed_is_refused():
    model = Model("U -> Y -> R_Y; U -> R_Y", {"Y": 2}, latent="U", known="Y _||_ R_Y | U")
    with pytest.raises(InputError, match="needs the levels of the latent U"):
        bounds(model, ANSWERS, "P(Y=1)")


def test_zeros_bind_and_data_must_respect_them():
    known = "P(R_Y=0 | Y=0) = 0"
    assert_range(bounds(SELF, ANSWERS, "P(Y=1)", known=known), 0.5, 0.5, 1e-8)
    with pytest.raises(InputError, match="cannot occur"):
        bounds(SELF, ANSWERS, "P(Y=1)", known="P(R_Y=1 | Y=0) = 0")


def test_a_row_that_only_an_intervention_reaches_is_free():
    model = Model("Z -> T -> Y; Z -> Y", {"Z": 2, "T": "Bernoulli(Z*p)", "Y": 2})
    data = {"Z": [0, 0, 1, 1, 1, 1], "T": [0, 0, 0, 0, 1, 1], "Y": [0, 1] * 3}
    result = bounds(model, data | {"n": [20, 20, 10, 10, 10, 30]}, "P(Y=1 | do(T=1))")
    assert_range(result, 0.45 + 1e-9, 0.85 - 1e-9)


def test_an_indicator_may_cause_a_variable():
    """In a pattern mixture, the 15 units with A=1 and Y missing may have any Y."""
    model = Model("R_Y -> Y; R_Y -> A; Y <-> A", {"Y": 2, "A": 2})
    data = {"Y": [0, 1, None] * 2, "A": [0, 0, 0, 1, 1, 1], "n": [25, 15, 5, 25, 15, 15]}
    assert_range(bounds(model, data, "P(Y=1, A=1)"), 0.15 + 1e-9, 0.3 - 1e-9)


def test_a_latent_class_has_a_range():
    """Y is 1 only in the class 1, so that class is at least as common."""
    model = Model("K -> Y", {"K": 2, "Y": 2}, latent="K", known="P(Y=1 | K=0) = 0")
    assert_range(bounds(model, {"Y": [0, 1], "n": [70, 30]}, "P(K=1)"), 0.3 + 1e-9, 1)
