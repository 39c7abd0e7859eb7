"""An odds ratio may be typed as four probabilities."""

import math

import pytest

from symident import Model, UnjustifiedError

MODEL = Model("X -> Y -> R_X -> R_Y; X -> R_Y", {"X": 2, "Y": 2})
DATA = {"X": [0, 0, 1, 1, None], "Y": [0, 1, 0, 1, 1], "n": [40, 10, 20, 30, 5]}


@pytest.mark.parametrize("below", ["P(Y=1|X=0)*P(Y=0|X=1)", "P(Y=0|X=1)*P(Y=1|X=0)"])
def test_four_probabilities_are_read_as_an_odds_ratio(below):
    typed = f"P(Y=1|X=1)*P(Y=0|X=0) / ({below})"
    fit = MODEL.fit(DATA, [typed, "OR(X, Y)"], method="pairwise", counts="n")
    assert fit[typed] == fit["OR(X, Y)"]
    assert fit[typed].estimate == pytest.approx(6)


def test_they_may_be_given_values_of_a_continuous_variable():
    model = Model("X -> Y -> R_X -> R_Y; X -> R_Y", {"X": "continuous", "Y": 2})
    typed = "log(P(Y=1|X=1.5)*P(Y=0|X=0.5) / (P(Y=1|X=0.5)*P(Y=0|X=1.5)))"
    fit = model.fit(DATA, typed, method="pairwise", counts="n")
    assert math.exp(fit[typed].estimate) == pytest.approx(6)


def test_another_ratio_of_four_is_not():
    typed = "P(Y=1|X=1)*P(Y=0|X=0) / (P(Y=1|X=0)*P(Y=1|X=1))"
    with pytest.raises(UnjustifiedError, match="odds ratios only"):
        MODEL.fit(DATA, typed, method="pairwise", counts="n")


def test_a_ratio_with_interventions_below_is_read_as_typed():
    typed = "P(Y=1|X=1)*P(Y=0|X=0) / (P(Y=1|do(X=0))*P(Y=0|do(X=1)))"
    fit = Model("X -> Y", {"X": 2, "Y": 2}).fit(
        {k: v[:4] for k, v in DATA.items()}, typed, counts="n"
    )
    assert fit[typed].estimate == pytest.approx(6)
