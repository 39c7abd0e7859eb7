"""Means by the efficient influence function."""

import numpy as np
import pytest
from scipy.special import expit

from symident import Model
from tests.estimate.examples import DATA


@pytest.mark.parametrize(("outlier", "is_seen"), [(-1e7, False), (1e3, False), (-100, True)])
def test_a_mean_that_one_distant_row_makes_wild_is_withheld(outlier, is_seen):
    rng = np.random.default_rng(1)
    x, noise = rng.normal(size=(2, 2_000))
    y = np.where(rng.random(2_000) < expit(0.5 + x), np.tanh(x) + noise, np.nan)
    x[0], y[0] = outlier, 0.5 if is_seen else np.nan
    model = Model("X -> {Y R_Y}", {"X": "continuous", "Y": "continuous"})
    fit = model.fit({"X": x, "Y": y}, "E[Y]")
    assert list(fit.withheld) == ["E[Y]"]
    assert any(note.startswith("Row 1 is so far") for note in fit.notes)


def test_with_one_indicator_the_influence_function_gives_the_stratified_mean():
    data = DATA.dropna(subset="Y").assign(Y=lambda rows: (rows.Y > 2) * 1)
    fit = Model("Y -> {X R_X}", {"Y": 2}).fit(data, "E[X^2]")
    assert fit.method == "eif"
    assert fit["E[X^2]"].estimate == pytest.approx(
        (data.X**2).groupby(data.Y).transform("mean").mean()
    )


def test_a_conditional_mean_is_held_to_the_values_seen_under_its_condition():
    rng = np.random.default_rng(1)
    (x, noise), z = rng.normal(size=(2, 2_000)), rng.integers(2, size=2_000)
    y = np.where(rng.random(2_000) < expit(0.5 + x), 100 + 0.3 * x * x + noise, np.nan)
    model = Model("{X Z} -> {Y R_Y}", {"X": "continuous", "Z": 2, "Y": "continuous"})
    data, query = {"X": x, "Y": y, "Z": z}, "E[Y | Z=1]"
    assert model.fit(data, query)[query].estimate == pytest.approx(100.3, abs=0.15)
    x[0], y[0], z[0] = 1_000, np.nan, 1
    assert list(model.fit(data, query).withheld) == [query]


@pytest.mark.parametrize("query", ["P(Y=1)", "E[Y]", "1 - P(Y=0)"])
@pytest.mark.parametrize(("seed", "is_above"), [(20, True), (21, False)])
def test_a_chance_above_one_has_a_note(query, seed, is_above):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=60)
    y = np.where(rng.random(60) < expit(0.3 + 1.5 * x), rng.random(60) < expit(3 - 2 * x), np.nan)
    model = Model("X -> {Y R_Y}", {"X": "continuous", "Y": 2})
    fit = model.fit({"X": x, "Y": y}, query, method="eif")
    assert (fit[query].estimate > 1) is is_above
    assert any("outside 0 to 1" in note for note in fit.notes) is is_above
