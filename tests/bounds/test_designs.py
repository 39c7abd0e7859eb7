"""Several samples, against the classical bounds."""

import math

import numpy as np
import pytest

from symident import InputError, Model
from symident.bounds.designs import SampleCube
from symident.model.tables import Layout
from tests.bounds.test_ranges import assert_range, bounds

CASE_CONTROL = Model(
    "X -> Y",
    {"X": 2, "Y": 2},
    samples=[{"name": "cases", "given": "Y=1"}, {"name": "controls", "given": "Y=0"}],
)
EXPOSURES = {"cases": {"X": [0, 1], "n": [40, 60]}, "controls": {"X": [0, 1], "n": [150, 50]}}


def table(first, second, counts):
    return {first: [0, 0, 1, 1], second: [0, 1, 0, 1], "n": counts}


def matched(first, second):
    samples = [{"name": "a", "sees": ["X", "Y"]}, {"name": "b", "sees": ["X", "Z"]}]
    model = Model("X -> Y -> Z; X -> Z", {"X": 2, "Y": 2, "Z": 2}, samples=samples)
    return bounds(model, {"a": table("X", "Y", first), "b": table("X", "Z", second)}, "P(Y=1, Z=1)")


def test_file_matching_gives_the_frechet_bounds():
    result = matched([10, 30, 40, 20], [30, 50, 20, 100])
    assert result.observed_law.kind == "exact" and result.method == "linear program"
    assert_range(result, 0.15 + 0.1 + 1e-12, 0.25 + 0.2 - 1e-12, 1e-8)


def test_files_that_disagree_are_pooled_by_their_sizes():
    result = matched([10, 30, 40, 20], [45, 75, 20, 60])
    low = 160 / 300  # The share of X=0.
    terms = [(40, 0.4 / low), (60, 0.6 / (1 - low)), (120, 0.6 / low), (80, 0.4 / (1 - low))]
    deviance = 2 * sum(count * math.log(ratio) for count, ratio in terms)
    assert result.observed_law.deviance == pytest.approx(deviance)
    ends = low * 3 / 8 + (1 - low) / 12, low * 5 / 8 + (1 - low) / 3
    assert_range(result, ends[0] + 1e-7, ends[1] - 1e-7, 1e-6)


def test_case_control_data_give_the_odds_ratio_and_bound_the_risks():
    assert_range(bounds(CASE_CONTROL, EXPOSURES, "OR(X, Y)"), 4.5, 4.5, 1e-6)
    assert_range(bounds(CASE_CONTROL, EXPOSURES, "P(Y=1 | X=1) / P(Y=1 | X=0)"), 1, 4.5)
    result = bounds(CASE_CONTROL, EXPOSURES, "P(Y=1 | X=1)", known="0.01 <= P(Y=1) <= 0.1")
    low, high = (0.6 * p / (0.6 * p + 0.25 * (1 - p)) for p in (0.01, 0.1))
    assert_range(result, low + 1e-9, high - 1e-9)


def test_selection_by_a_cause_binds_however_few_are_selected():
    model = Model("X -> Y; X -> S", {"X": 2, "Y": 2}, samples=[{"given": "S=1"}])
    result = bounds(model, table("X", "Y", [40, 10, 20, 30]), "P(Y=1)")
    assert (result.lower, result.upper) == pytest.approx((0.2, 0.6), abs=1e-4)
    assert result.attained == pytest.approx((0.2, 0.6), abs=1e-3)


@pytest.mark.parametrize("keys", [{"graph": "T -> Y; T <-> Y"}, {"graph": "U -> T -> Y; U -> Y"}])
def test_a_trial_narrows_the_natural_bounds(keys):
    samples = [
        {"name": "trial", "sees": ["Y"], "do": ["T"]},
        {"name": "cohort", "sees": ["T", "Y"]},
    ]
    latent = ["U"] if "U" in keys["graph"] else []
    levels = dict.fromkeys(["T", "Y", *latent], 2)
    model = Model(keys["graph"], levels, latent=latent, samples=samples)
    cohort = table("T", "Y", [30, 20, 10, 40])
    both = {"trial": table("T", "Y", [55, 45, 30, 70]), "cohort": cohort}
    assert_range(bounds(model, both, "P(Y=1 | do(T=1))"), 0.7, 0.7, 1e-6)
    untreated = {"trial": {"T": [0, 0], "Y": [0, 1], "n": [55, 45]}, "cohort": cohort}
    result = bounds(model, untreated, "P(Y=1 | do(T=1))", timeout=1)
    assert result.lower == pytest.approx(0.4, abs=0.01) and result.upper <= 0.9 + 1e-6


def test_a_cell_that_a_sample_cannot_show_is_refused():
    model = Model("X -> Y; X -> S", {"X": 2, "Y": 2}, samples=[{"given": "S=1"}])
    with pytest.raises(InputError, match="cannot occur"):
        bounds(model, table("X", "Y", [4, 1, 2, 3]), "P(Y=1)", known="P(S=1 | X=0) = 0")


def test_the_derivatives_agree_with_differences():
    samples = [{"sees": ["Y"], "do": ["X"], "given": "S=1"}, {"sees": ["X"]}]
    spec = Model("X -> Y -> S; Y -> R_Y", {"X": 2, "Y": 3}, samples=samples).spec
    cube, rng = SampleCube(Layout(spec), 0, True), np.random.default_rng(0)
    point, weights = rng.uniform(0.2, 0.8, cube.size), rng.normal(size=len(cube.cells))
    step = 1e-6 * rng.normal(size=cube.size)
    change = cube.observed(point + step) - cube.observed(point - step)
    assert cube.jacobian(point) @ step == pytest.approx(change / 2, abs=1e-13)
    change = weights @ (cube.jacobian(point + step) - cube.jacobian(point - step))
    assert cube.hessian(point, weights) @ step == pytest.approx(change / 2, abs=1e-13)
