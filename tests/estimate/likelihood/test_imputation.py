"""Multiple imputation against closed forms, and what no method may estimate."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from symident import InputError, Model, UnjustifiedError
from symident.cli import main
from symident.data.reading import PLAIN
from symident.estimate.from_data import read_data
from symident.estimate.likelihood import imputation
from symident.law.quadrature.joint import numeric

METHODS = ["mle", "em", "ignorable", "complete-case", "mi", "gee", "optimal-gee", "eif", "pairwise"]


def two_files(a, y):
    """Return data in which A and Y are never seen together."""
    first = np.arange(len(a)) % 2 == 0
    return {"A": np.where(first, a, np.nan), "Y": np.where(first, np.nan, y)}


def estimates(model, data, queries, method):
    try:
        return model.fit(data, queries, method=method, imputations=10).estimates
    except InputError:
        return {}


@pytest.mark.parametrize("method", METHODS)
def test_no_method_relates_levels_that_are_never_seen_together(method):
    rng = np.random.default_rng(0)
    data = two_files(rng.random(200) < 0.3, rng.random(200) < 0.6)
    model = Model("A -> Y; R_A; R_Y", {"A": 2, "Y": 2})
    assert not estimates(model, data, "logOR(A, Y)", method)
    assert not estimates(model, data, "P(Y=1 | A=1)", method)


@pytest.mark.parametrize("method", METHODS)
def test_no_method_gives_a_slope_between_numbers_that_are_never_seen_together(method):
    a, noise = np.random.default_rng(1).normal(size=(2, 100))
    model = Model("A -> Y; R_A; R_Y", {"A": "Normal(m, var=s)", "Y": "Normal(a + b*A, var=v)"})
    fitted = estimates(model, two_files(a, a + noise), ["b", "m"], method)
    assert set(fitted) <= {"m", "s"}
    if method in ("mle", "ignorable", "mi"):
        assert fitted["m"].estimate == pytest.approx(a[::2].mean(), abs=0.03)


def test_a_missing_covariate_is_drawn_from_its_law_given_the_outcome():
    model = Model("X -> Y -> R_X", {"X": "Normal(m, var=1)", "Y": "Normal(2*X, var=1)"})
    data = {"X": [0.5] + [None] * 6000, "Y": [1.0] + [3.0] * 6000}
    spec, sample = read_data(model.spec, (), data, False, PLAIN)
    drawn = imputation.filled(numeric(spec, True), np.ones(1), sample, np.random.default_rng(0))
    x = drawn.values["X"]
    assert x[0] == 0.5
    assert x[1:].mean() == pytest.approx((1 + 2 * 3) / 5, abs=0.02)
    assert x[1:].var() == pytest.approx(1 / 5, rel=0.06)


def test_seeds_agree_within_the_monte_carlo_error_that_is_shown():
    model = Model("Z -> {Y R_Y}", {"Z": 2, "Y": 2})
    data = {"Z": [0, 0, 0, 1, 1, 1], "Y": [0, 1, None] * 2, "n": [40, 20, 140, 60, 110, 30]}
    p = np.array([20 / 60, 110 / 170])
    variance = (p * (1 - p) / [60, 170]).sum() / 4 + p.var() / 400
    for seed in range(2):
        fit = model.fit(data, "P(Y=1)", counts="n", method="mi", seed=seed)
        fitted, noise = fit["P(Y=1)"], fit.monte_carlo_errors["P(Y=1)"]
        assert fitted.se == pytest.approx(variance**0.5, rel=0.1)
        assert 0 < noise <= 0.05 * fitted.se
        assert fitted.estimate == pytest.approx(p.mean(), abs=3.5 * noise)
    assert "MC error" in fit.summary()
    assert fit.to_dict()["monte_carlo_errors"] == {"P(Y=1)": noise}


def test_an_empty_cell_keeps_the_interval_of_the_likelihood():
    model = Model("Z -> {Y R_Y}", {"Z": 2, "Y": 2})
    data = {"Z": [0, 0, 1, 1, 1], "Y": [0, None, 0, 1, None], "n": [8, 90, 50, 50, 10]}
    seen, imputed = (
        model.fit(data, "P(Y=1)", counts="n", method=method)["P(Y=1)"]
        for method in ("ignorable", "mi")
    )
    assert imputed.upper >= seen.upper > 0.33


def test_imputed_values_follow_a_known_tilt_and_vary_with_the_parameters():
    data = {"Y": ["no", "yes", None], "n": [30, 30, 400]}
    model = Model("Y -> R_Y", {"Y": ["no", "yes"]}, known=["OR(Y, R_Y) = 3"])
    fit = model.fit(data, "P(Y=yes)", counts="n", method="mi", imputations=40)
    assert fit.comparison is None
    assert fit["P(Y=yes)"].estimate == pytest.approx(130 / 460, abs=0.02)
    copies = fit.imputed().query("`.imp` > 0 and `.id` > 60")
    shares = (copies["Y"] == "yes").groupby(copies[".imp"]).mean()
    assert set(copies["n"]) == {1}
    assert shares.mean() == pytest.approx(1 / 4, abs=0.025)
    assert shares.std() == pytest.approx(((3 / 16) ** 2 / 15 + 3 / 16 / 400) ** 0.5, rel=0.3)


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (Model("A -> Y; R_A; R_Y", {"A": 2, "Y": 2}), "undetermined"),
        (Model("A -> R_A; Y; R_Y", {"A": 2, "Y": 2}), "Not identified"),
        (Model("Y; R_Y", {"Y": "continuous"}), r'Y = "Normal\(~ 1\)"'),
    ],
)
def test_what_has_no_determined_law_is_not_imputed(model, reason):
    data = two_files(*np.random.default_rng(0).random((2, 100)).round())
    fit = model.fit(data, "E[Y]", imputations=2)
    with pytest.raises(UnjustifiedError, match=reason):
        fit.imputed()


def test_saved_long_data_keep_every_cell_and_gain_the_absent_visits(tmp_path):
    model, data, out = (tmp_path / name for name in ("m.toml", "long.csv", "out.csv"))
    model.write_text("""
        graph = "Y1 -> Y2; R_Y2 -> Y2"
        variables = {Y1 = "Normal(m, var=s)", Y2 = "Normal(a + b*Y1 + d*(1 - R_Y2), var=v)"}
    """)
    y = np.random.default_rng(0).normal(size=(20, 2))
    lines = [f"{k:03},{t + 1},=A{k},{y[k, t]:.2f}" for k in range(20) for t in range(1 + (k > 4))]
    data.write_text("\n".join(["id,t,site,Y", *lines]))
    words = ["fit", str(model), str(data), "--id=id", "--time=t", "--grid=d=0,100", "--force"]
    words += ["--imputations=2", "--save-imputed"]
    assert "is an input" in CliRunner().invoke(main, [*words, str(data)]).output
    assert CliRunner().invoke(main, [*words, str(out)]).exit_code == 0
    saved = pd.read_csv(out, dtype=str).set_index(["d", ".imp"])
    for (shift, imputation_number), copy in saved.groupby(level=[0, 1]):
        added = (copy["id"] < "005") & (copy["t"] == "2")
        kept = copy[~added].drop(columns=".id").agg(",".join, axis=1)
        assert [line.replace("\N{NO-BREAK SPACE}=", "=") for line in kept] == lines
        assert copy["site"].str.startswith("\N{NO-BREAK SPACE}").all()
        expected = np.nan if imputation_number == "0" else float(shift)
        drawn = copy["Y"][added].astype(float).tolist()
        assert drawn == pytest.approx([expected] * 5, abs=5, nan_ok=True)


def test_completed_data_keep_thousands_and_lose_the_codes_of_an_unused_visit(tmp_path):
    rows = [f'{k},{t},{k % 5 if t == 1 and k else 99},"1,25{k}"' for k in range(9) for t in (1, 2)]
    (file := tmp_path / "long.csv").write_text("\n".join(["id,t,Y,pay", *rows]))
    model = Model("Y1; R_Y1", {"Y1": "Normal(m, var=v)"})
    copies = model.fit(file, "m", id="id", time="t", na="Y=99", imputations=2).imputed()
    assert copies["pay"][0] == "1,250"
    assert copies["Y"][copies["t"] == 2].isna().all()
