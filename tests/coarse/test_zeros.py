"""The smaller supports of a parametric model."""

import math

import pytest

from symident import coarse
from symident.coarse import Data, Family
from tests.coarse.cases import UNIT


@pytest.mark.parametrize(
    ("middle", "ends", "zero"),
    [
        ("(t - 1/3)^2", UNIT, 1 / 3),
        ("(t^2 - 1/2)^2", UNIT, 0.5**0.5),
        ("1 - exp(-t)*(1 + t)", "[0, inf)", 0),
        ("(exp(t) - 2)^2 / 4", UNIT, math.log(2)),
    ],
)
def test_supports_are_found_wherever_a_probability_vanishes(middle, ends, zero):
    side = f"(1 - ({middle})) / 2"
    fit = coarse.fit(
        coarse.load("jaeger-table-1").data,
        Family({"w1": side, "w2": middle, "w3": side}, {"t": ends}),
    )
    (result,) = (e for e in fit.by_support if e.support == ("w1", "w3"))
    assert result.values["t"] == pytest.approx(zero) and result.is_global


def test_a_boundary_that_cannot_be_solved_for_is_admitted():
    middle = "(t - exp(-t))^2 / 4"
    family = Family({"a": f"1/4 - {middle}", "b": middle, "c": "3/4"}, {"t": "(0, 1)"})
    result = coarse.analyse(Data({"a|b": 1, "b|c": 1, "*": 1}), family, replicates=0)
    assert (result.verdict, result.estimate_changes) == ("strong-at-least", None)
    assert result.distinct["weak"].holds is None
