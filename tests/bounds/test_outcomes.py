"""A continuous outcome with limits, against closed forms."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from symident import InputError, Model

SELF = Model("Y -> R_Y")
TRIAL = "T -> Y -> R_Y; T -> R_Y"
rng = np.random.default_rng(0)
DATA = pd.DataFrame({"T": rng.integers(0, 2, 2000), "W": rng.normal(size=2000)})
DATA["Y"] = np.where(rng.random(2000) < 0.8, rng.uniform(5, 30, 2000) + 4 * DATA["T"], np.nan)


def ends(model, query, data=DATA, **keys):
    return model.bounds(data, query, range="Y=0,52", **keys).attained


@settings(max_examples=8, derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 52), min_size=1), st.sampled_from(["<", "<=", ">", ">=", "=="]))
def test_a_value_on_a_threshold_keeps_its_side(values, sign):
    data = pd.DataFrame({"Y": [*values, 10, None], "p": 0.5})
    inside = data.query(f"Y {sign} 10").Y
    most = {"<": 10, "<=": 10, "==": 10}.get(sign, 52)
    expected = np.array([inside.sum(), inside.sum() + most]) / len(data)
    assert ends(SELF, f"E[Y*(Y {sign} 10)]", data, counts="p") == pytest.approx(expected, abs=1e-6)


def test_an_effect_beside_an_idle_covariate():
    least, most = (DATA.fillna(end).groupby("T").Y.mean() for end in (0, 52))
    effect = ends(Model(f"{TRIAL}; T -> W"), "E[Y | do(T=1)] - E[Y | do(T=0)]")
    assert effect == pytest.approx((least[1] - most[0], most[1] - least[0]))


def test_a_bounded_shift_has_the_interval_of_a_mean():
    shift = "E[Y | R_Y=0] = E[Y | R_Y=1] + delta"
    model = Model("Y -> R_Y", known=shift, parameters={"delta": "(-5, 0)"})
    result, mean = model.bounds(DATA, "E[Y]", range={"Y": (0, 52)}), DATA.Y.mean()
    assert result.attained == pytest.approx((mean - 5 * DATA.Y.isna().mean(), mean), abs=1e-4)
    assert 1 < (result.interval[1] - mean) / (1.96 * DATA.Y.sem()) < 1.1


def test_a_shadow_variable_gets_only_outer_ends():
    result = Model("T -> Y -> R_Y").bounds(DATA, "E[Y]", range="Y=0,52")
    assert (result.lower, result.upper) == pytest.approx(ends(SELF, "E[Y]"))
    assert result.attained is None and not result.closed and "only outer" in str(result)


@pytest.mark.parametrize(
    ("graph", "query", "limits", "message"),
    [
        ("Y -> R_Y", "E[Y]", None, '--range "Y='),
        ("Y -> R_Y", "E[Y]", "Y=0,30", r"row \d+ holds .* outside the range 0 to 30"),
        ("Y -> R_Y", "E[Y]", "Y=52,0", "the lower first"),
        ("Y -> R_Y", "E[Y^2]", "Y=0,52", "means and thresholds"),
        ("Y -> R_Y", "E[1/Y]", "Y=1,52", "means and thresholds"),
        (f"{TRIAL}; W -> {{T Y}}", "E[Y | do(T=1)]", "Y=0,52 W=-9,9", "effect of T"),
    ],
)
def test_refusals(graph, query, limits, message):
    with pytest.raises(InputError, match=message):
        Model(graph).bounds(DATA, query, range=limits)
