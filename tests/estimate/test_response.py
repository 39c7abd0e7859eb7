"""The fitted chance of being seen, and separation."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special

import symident
from symident import InputError, Model
from symident.data.matching import read_sample
from symident.estimate.rows import Rows
from symident.estimate.stacked import Stack
from symident.estimate.weights.chances import Chances
from symident.estimate.weights.working import WorkingModel
from symident.model.document import from_document
from tests.estimate.examples import CRISS_CROSS, DATA, ODDS


@pytest.mark.parametrize("outlier", [1e3, 1e7, -1e7, 1e9])
def test_one_distant_row_is_no_separation(outlier):
    rng = np.random.default_rng(0)
    x = rng.normal(size=200)
    seen = rng.random(200) < special.expit(0.5 + x)
    signs = np.where(seen, 1, -1)
    best = optimize.minimize(lambda g: -special.log_expit(signs * (g[0] + g[1] * x)).sum(), [0, 0])
    variables = {"X": "continuous", "Y": "continuous"}
    spec = from_document({"graph": "X -> {Y R_Y}", "variables": variables})
    data = {"X": [*x, outlier], "Y": np.where([*seen, outlier > 0], 1.5, np.nan)}
    chances = Chances(spec, Stack(Rows.read(spec, read_sample(spec, data))))
    fitted = chances.response(WorkingModel(spec, "R_Y", ["X"]), "R_Y", {})
    assert fitted.block.coefficients == pytest.approx(best.x, abs=1e-4)
    assert not chances.notes


@pytest.mark.parametrize("seed", [160, 263, 485])
def test_a_stratum_that_is_never_seen_is_refused_beside_distant_rows(seed):
    rng = np.random.default_rng(seed)
    x, z = rng.standard_cauchy(300) ** 3, rng.integers(0, 2, 300)
    seen = (rng.random(300) < special.expit(0.5 + 3 * x.clip(-9, 9))) & (z == 1)
    data = {"X": x, "Z": z, "Y": np.where(seen, rng.normal(size=300), np.nan)}
    model = Model("{X Z} -> {Y R_Y}", {"X": "continuous", "Z": 2, "Y": "continuous"})
    with pytest.raises(InputError, match="Separation"):
        model.fit(data, "E[Y]", method="eif")


def test_separation_names_the_columns_and_a_row():
    model, x = symident.load("criss-cross"), np.arange(12.0)
    gaps = pd.DataFrame({"X": [np.nan, 3.5], "Y": [1, np.nan]})
    with pytest.raises(InputError, match=r"Separation in columns X and Y.* rows \d"):
        model.fit(
            pd.concat([pd.DataFrame({"X": x, "Y": x**2}), gaps], ignore_index=True),
            method="pairwise",
        )
    cut = DATA.assign(Y=DATA.Y.fillna(1).where(~(DATA.X < 0)))
    with pytest.raises(
        InputError, match=r"Separation: column X .* column Y is missing, in rows \d"
    ):
        model.fit(cut, method="gee")
    table = {"X": [0, 1, 1, None, 0], "Y": [0, 0, 1, 1, None], "n": [5] * 5}
    binary = symident.load("criss-cross-binary")
    with pytest.raises(InputError, match=r"no complete unit with X=0 \(see row \d\) has Y=1"):
        binary.fit(table, ODDS, method="pairwise", counts="n")
    with pytest.raises(
        InputError, match=r"Separation: in the complete row \d, a value of column X"
    ):
        binary.fit(table, ODDS, method="gee", counts="n")


@pytest.mark.parametrize("level", [0, 1, 2])
def test_separation_at_any_level_is_found(level):
    rows = [(x, y) for x in (0, 1, 2, None) for y in (0, 1, None)]
    model = Model(CRISS_CROSS, {"X": 3, "Y": 2})

    def without(*ys):
        kept = [(x, y, 1000) for x, y in rows if x != level or y not in ys]
        return pd.DataFrame(kept, columns=["X", "Y", "n"])

    with pytest.raises(InputError, match=r"Separation: column X predicts .* Y is missing, in row"):
        model.fit(without(0, 1), "E[X | Y=1]", method="gee", counts="n")
    for method in ("pairwise", "gee"):
        with pytest.raises(InputError, match=r"Separation.* rows? \d"):
            model.fit(without(1), ODDS, method=method, counts="n")


def test_a_level_that_is_always_seen_has_the_weight_one():
    table = {"X": [0, 0, 1, 1, None, 0], "Y": [0, 1, 0, 1, 1, None], "n": [8, 4, 3, 6, 5, 12]}
    fit = symident.load("criss-cross-binary").fit(table, "P(X=1 | Y=1)", method="gee", counts="n")
    assert fit["P(X=1 | Y=1)"].estimate == pytest.approx(6 / (6 + 2 * 4))
    assert any("Their chance was taken as 1" in note for note in fit.notes)


def test_a_response_model_that_overflows_is_refused():
    variables = {"X": "continuous", "Y": "continuous", "R_Y": "Bernoulli(expit(a + exp(b*X)))"}
    data = {"X": [-9e3, -1.5, 0.5, 2.5, 9e3], "Y": [None, 1.5, None, 0.5, None]}
    with pytest.raises(InputError, match="R_Y could not be fitted"):
        Model("X -> Y; X -> R_Y", variables).fit(data, "E[Y]", method="eif")
