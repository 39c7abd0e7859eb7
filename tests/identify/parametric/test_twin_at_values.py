"""On an exceptional set, `at_values` shows a second law with the same observed law."""

import itertools
import math
from fractions import Fraction

import pytest

from symident import Model, verify

RESPONSE = {"P(R_Y=1|Y=0)": "1/2", "P(R_Y=1|Y=1)": "3/4"}
IDLE_SHADOW = {"P(Y=1)": "1/2", "P(Z=1|Y=0)": "1/3", "P(Z=1|Y=1)": "1/3"} | RESPONSE
SELECTION = {"Y": "Normal(m, var=v)", "R_Y": "Bernoulli(expit(a + b*Y))"}


def observed(law):
    """The law of (Y, Z) among the units with Y seen, and that of Z among the rest."""
    cells = dict.fromkeys(itertools.product((0, 1, None), (0, 1)), 0)
    for y, z in itertools.product((0, 1), repeat=2):
        joint = math.prod(Fraction(law[name]) for name in (f"P(Y={y})", f"P(Z={z}|Y={y})"))
        seen = Fraction(law[f"P(R_Y=1|Y={y})"])
        cells[y, z] += joint * seen
        cells[None, z] += joint * (1 - seen)
    return cells


def test_an_idle_shadow_variable_leaves_a_second_table():
    result = Model("Y -> {Z R_Y}", {"Y": 2, "Z": 2}, values=IDLE_SHADOW).check(at_values=True)
    pair = result.counterexample
    assert (result.verdict, result.unique) == ("undecided", False)
    assert IDLE_SHADOW.items() <= pair.first.items()
    assert observed(pair.first) == observed(pair.second)
    assert pair.first["P(Y=1)"] != pair.second["P(Y=1)"]
    assert "pair" in [finding.claim for finding in result.checked]
    saved = result.to_dict()
    assert verify(saved).valid is True
    saved["counterexample"]["second"]["P(R_Y=1|Y=0)"] = "1/7"
    assert verify(saved).valid is False


def test_the_twin_of_miao_ding_and_geng():
    values = {"m": "1", "v": "1", "a": "-3/2", "b": "1"}
    result = Model("Y -> R_Y", SELECTION, values=values).check(at_values=True)
    assert result.counterexample.first == values
    assert result.counterexample.second == {"m": "2", "v": "1", "a": "3/2", "b": "-1"}
    assert "at the given values, a second law" in str(result)
    assert verify(result.to_dict()).valid is True


@pytest.mark.parametrize(("slope", "verdict"), [(0, "undecided"), (2, "generic")])
def test_no_twin_is_shown_where_there_is_none(slope, verdict):
    """With the slope 0 the rank falls, but the seen values are normal only for that slope."""
    values = {"m": 1, "v": 1, "a": "-3/2", "b": slope}
    result = Model("Y -> R_Y", SELECTION, values=values).check(at_values=True)
    assert (result.verdict, result.counterexample) == (verdict, None)


def test_a_twin_keeps_what_is_known():
    model = Model("Y -> {Z R_Y}", {"Y": 2, "Z": 2}, values=IDLE_SHADOW, known=["P(Y)"])
    assert model.check("P(R_Y | Y)", at_values=True).counterexample is None
