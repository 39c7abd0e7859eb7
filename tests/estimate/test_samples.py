"""`simulate` and `fit` with several samples, against closed forms."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import optimize, stats

from symident import InputError, load
from symident.cli import main

SELECTED = '[[samples]]\ngiven = "S=1"\n'
TRIAL = """
graph = "Z -> {T Y S R_Y}; T -> Y"
query = "P(Y=1 | do(T=1))"
variables = {Z = 2, T = 2, Y = 2}
[[samples]]
name = "trial"
sees = ["Z", "Y"]
do = ["T"]
given = "S=1"
[[samples]]
name = "survey"
sees = ["Z"]
"""
TABLES = {
    "trial": {
        "Z": [0] * 5 + [1] * 5,
        "T": [0, 0, 1, 1, 1] * 2,
        "Y": [0, 1, 0, 1, None] * 2,
        "n": [30, 20, 10, 40, 7, 15, 5, 12, 8, 9],
    },
    "survey": {"Z": [0, 1], "n": [100, 300]},
}
VALUES = {
    "P(Z=1)": 0.7,
    **{f"P({name}=1|Z={z})": 0.6 - z / 2 for name in ("T", "S", "R_Y") for z in (0, 1)},
    **{f"P(Y=1|Z={z},T={t})": 0.2 + z * t / 2 for z in (0, 1) for t in (0, 1)},
}


@pytest.mark.parametrize("method", ["mle", "em", "pairwise"])
def test_a_case_control_study_has_woolfs_odds_ratio(method):
    model = load('graph = "X -> Y -> S"\nvariables = {X = 2, Y = 2}\n' + SELECTED)
    counts = np.array([400, 100, 150, 120])
    data = {"X": [0, 0, 1, 1], "Y": [0, 1, 0, 1], "n": counts}
    fitted = model.fit(data, "logOR(X, Y)", counts="n", method=method)["logOR(X, Y)"]
    assert fitted.estimate == pytest.approx(np.log(400 * 120 / 100 / 150), 1e-5)
    assert fitted.se == pytest.approx(np.sqrt((1 / counts).sum()), 1e-2)


def test_two_lists_give_lincoln_and_petersens_count():
    lists = 'variables = {A = 2, B = 2, S = "Bernoulli(1 - (1 - A)*(1 - B))"}\n'
    model = load('graph = "{A B} -> S"\n' + lists + SELECTED)
    data = {"A": [1, 1, 0], "B": [1, 0, 1], "n": [30, 70, 50]}
    caught = model.fit(data, "P(S=1)", counts="n")["P(S=1)"].estimate
    assert 150 / caught == pytest.approx(100 * 80 / 30, 1e-6)
    with pytest.raises(
        InputError, match=r"probability 0 to row 3 of sample 1, since A=0, B=0, S=1"
    ):
        model.fit(data | {"B": [1, 0, 0]}, "P(S=1)", counts="n")


def test_a_truncated_regression_is_fitted_given_its_covariate():
    families = 'variables = {Y = "Normal(a + b*X, sd=s)", S = "Bernoulli((Y > 0))"}\n'
    model = load('graph = "X -> Y -> S"\n' + families + SELECTED)
    x, noise = np.random.default_rng(0).normal(size=(2, 300))
    x, y = x[x + noise > 0], (x + noise)[x + noise > 0]

    def loss(p):
        mean = p[0] + p[1] * x
        return (stats.norm.logcdf(mean / p[2]) - stats.norm.logpdf(y, mean, p[2])).sum()

    best = optimize.minimize(loss, [0, 1, 1])
    fit = model.fit({"X": x, "Y": y}, ["a", "b", "s"], timeout=0.1)
    assert [*fit.params, fit.log_likelihood] == pytest.approx([*best.x, -best.fun], abs=1e-3)
    with pytest.raises(InputError, match="law of X in the whole population"):
        model.fit({"X": x, "Y": y}, "E[Y]", timeout=0.01)


def test_a_trial_is_standardised_to_a_survey():
    fit = load(TRIAL.replace("; T -> Y", "; T -> Y; T <-> Y")).fit(TABLES, counts="n")
    variance = 0.25**2 * 0.16 / 50 + 0.75**2 * 0.24 / 20 + 0.4**2 * 0.25 * 0.75 / 400
    fitted = fit["P(Y=1 | do(T=1))"]
    assert [fitted.estimate, fitted.se] == pytest.approx([0.5, variance**0.5], 1e-4)
    assert fit.goodness_of_fit.df == 3


def test_a_covariate_with_no_law_is_averaged_over_the_survey_alone():
    model = load(TRIAL.replace("Z = 2, T = 2, Y = 2", 'T = 2, Y = "Normal(a + b*Z + T, var=v)"'))
    z, noise, others = np.random.default_rng(0).normal(size=(3, 100))
    y = np.where(np.arange(100) < 5, np.nan, 2 * z + noise)
    tables = {"trial": {"Z": z, "T": [0] * 100, "Y": y}, "survey": {"Z": others + 3}}
    fitted = model.fit(tables, "E[Y | do(T=0)]", timeout=0.1)["E[Y | do(T=0)]"]
    line = np.polyfit(z[5:], y[5:], 1)
    assert fitted.estimate == pytest.approx(np.polyval(line, others.mean() + 3), 1e-6)


def test_a_bootstrap_keeps_the_size_of_each_sample():
    model = load('graph = "Y"\nvariables.Y = 2\n[[samples]]\n[[samples]]')
    tables = {"1": {"Y": [0] * 30}, "2": {"Y": [1] * 10}}
    fitted = model.fit(tables, "P(Y=1)", bootstrap=20)["P(Y=1)"]
    assert (fitted.estimate, fitted.se) == (pytest.approx(0.25), None)


def test_simulated_samples_are_selected_balanced_and_read_back():
    model = load(TRIAL)
    data = model.simulate(4_000, values=VALUES)
    trial, survey = (data[data["sample"] == name] for name in ("trial", "survey"))
    assert list(data) == ["sample", "Z", "T", "Y"] and len(survey) == 4_000
    assert trial["T"].sum() == 2_000 and survey[["T", "Y"]].isna().all(axis=None)
    assert [trial["Z"].mean(), survey["Z"].mean()] == pytest.approx([0.28, 0.7], abs=0.03)
    fitted = model.fit(data)["P(Y=1 | do(T=1))"]
    assert abs(fitted.estimate - 0.55) < 3 * fitted.se


def test_the_command_takes_a_file_for_each_sample(tmp_path):
    (tmp_path / "model.toml").write_text(TRIAL)
    words = ["fit", str(tmp_path / "model.toml"), "--counts", "n"]
    for name, table in TABLES.items():
        pd.DataFrame(table).to_csv(tmp_path / f"{name}.csv", index=False)
        words.append(f"{name}={tmp_path / name}.csv")
    assert "0.5000" in CliRunner().invoke(main, words).stdout
    assert "no data for sample survey" in CliRunner().invoke(main, words[:-1]).stderr


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (TABLES | {"survay": TABLES["survey"]}, "no sample survay. Did you mean survey"),
        (TABLES["trial"], "Add a column `sample`"),
        (TABLES["trial"] | {"sample": ["trial"] * 10}, "no data for sample survey"),
        (TABLES["trial"] | {"sample": ["trial"] * 9 + ["poll"]}, "row 10 holds 'poll'"),
        (TABLES | {"survey": {"X": [0, 1]}}, "Sample survey: The data have no column Z"),
        (TABLES | {"trial": TABLES["trial"] | {"S": [1] * 9 + [0]}}, "S=1, .* not so in row 10"),
    ],
)
def test_data_that_do_not_match_the_samples_are_refused(data, message):
    with pytest.raises(InputError, match=message):
        load(TRIAL).fit(data, counts="n")


@pytest.mark.parametrize("method", ["gee", "eif", "multiple-imputation"])
def test_a_method_for_one_sample_names_one_that_applies(method):
    with pytest.raises(InputError, match=r"sample.* Try --method mle"):
        load(TRIAL).fit(TABLES, counts="n", method=method)


def test_the_search_tries_both_signs_of_a_confounder():
    model = load("""
        graph = "U -> {T Y}; T -> Y"
        latent = ["U"]
        samples = [{do = ["T"]}, {}]
        variables.U = "Normal(0, var=1)"
        variables.T = "Normal(U, var=1)"
        variables.Y = "Normal(a + b*T + c*U, var=1)"
    """)
    data = model.simulate(300, values={"a": 1, "b": 1, "c": 2})
    for seed in (3, 5):
        fit = model.fit(data, "b", seed=seed, timeout=0.1)
        assert fit["b"].estimate == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize("command", ["fit", "bounds"])
def test_counts_under_another_name_in_one_sample_are_not_taken_for_units(command):
    trial = {"Z": [0, 0, 1, 1], "T": [1, 1, 1, 1], "Y": [0, 1, 0, 1], "n": [10, 30, 30, 10]}
    survey = {"Z": [0, 1], "count": [100, 300]}
    with pytest.raises(InputError, match=r"Sample survey: .* Rename the column count to n"):
        getattr(load(TRIAL), command)({"trial": trial, "survey": survey}, counts="n")


@pytest.mark.parametrize("law", ["", 'Z = "Normal(m, var=1)", '])
def test_a_sample_of_one_row_gives_no_error_to_what_rests_on_it(law):
    families = law + 'T = 2, Y = "Normal(a + b*Z + T, var=v)"'
    model, query = load(TRIAL.replace("Z = 2, T = 2, Y = 2", families)), "E[Y | do(T=0)]"
    z, noise = np.random.default_rng(0).normal(size=(2, 50))
    tables = {"trial": {"Z": z, "T": [0] * 50, "Y": 2 * z + noise}, "survey": {"Z": [0.5]}}
    fit = model.fit(tables, [query, "b"], timeout=0.1)
    assert (fit[query].se, fit[query].lower) == (None, None) and fit["b"].se > 0
