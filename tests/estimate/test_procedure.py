"""`fit` as a user meets it: the gate, the choice of method, the result and the command."""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import symident
from symident import InputError, Model
from symident.appendix import criss_cross_study
from symident.cli import main
from symident.errors import NoEstimateError
from symident.identify import planner
from symident.sweep import Runner

BOTH = "P(attend=1, independence=1)"
DESIGN = symident.load("criss-cross-simulation")
DATA = DESIGN.simulate(500, seed=1)
TABLE = {"X": [0, 0, 1, 1, 0, 1, None, None, None], "Y": [0, 1, 0, 1, None, None, 0, 1, None]}
TABLE["n"] = [300, 100, 150, 250, 80, 120, 90, 110, 50]


def run(*words, given=None):
    return CliRunner().invoke(main, ["fit", *words], input=given)


def lines(*words, given=None):
    done = run(*words, "--json", given=given)
    assert done.exit_code == 0, done.output
    return [json.loads(line, parse_constant=pytest.fail) for line in done.stdout.splitlines()]


def test_the_slovenian_estimates_through_the_command():
    def estimate(model, *more):
        (fitted,) = lines(model, "slovenia", "--counts", "count", "-q", BOTH, *more)
        return round(fitted["estimates"][BOTH]["estimate"], 4)

    expected = {1: 0.8920, 3: 0.8814, 4: 0.7651, 5: 0.8439, 9: 0.8674}  # The manual has the rest.
    assert {k: estimate(f"slovenia-{k}") for k in expected} == expected
    assert estimate("slovenia-4", "--method", "ignorable") == 0.8920


@pytest.mark.parametrize("method", [None, "mle", "em", "ignorable", "complete-case", "mi", "gee"])
def test_no_method_estimates_what_is_not_identified(method):
    model = symident.load("criss-cross-binary")
    fit = model.fit(TABLE, ["P(Y=1)", "OR(X, Y)"], counts="n", method=method)
    assert [*fit.estimates] == [*fit.tidy().term] == [*fit.cov_params()] == ["OR(X, Y)"]
    assert [*fit.to_dict()["estimates"]] == ["OR(X, Y)"]
    with pytest.raises(NoEstimateError, match=r"suggest"):
        fit["P(Y=1)"]
    assert "bounds" in fit.withheld["P(Y=1)"]


def test_the_command_points_to_bounds_and_suggest():
    words = "slovenia-no-assumption", "slovenia", "--counts", "count"
    done = run(*words)
    assert done.exit_code == 0
    assert all(word in done.output for word in ("Not identified", "bounds", "suggest", "1,549"))
    (fitted,) = lines(*words)
    assert (fitted["estimates"], fitted["method"]) == ({}, None)
    assert set(fitted["verdicts"].values()) == {"not-identified"}


def test_of_the_parameters_only_the_identified_are_given():
    fit = symident.load("criss-cross-binary").fit(TABLE, "parameters", counts="n")
    assert fit.params.to_dict() == pytest.approx(
        {"P(R_Y=1|X=0,R_X=1)": 400 / 480, "P(R_Y=1|X=1,R_X=1)": 400 / 520}
    )
    assert len(fit.withheld) == 7


def test_a_redundant_parameter_is_withheld_though_the_law_is_identified():
    fit = Model("X; R_X", {"X": "Normal(a + b, var=v)"}).fit(DATA[["X"]])
    assert set(fit.withheld) == {"a", "b"}
    assert fit["v"].estimate == pytest.approx(DATA.X.var(ddof=0))


def test_a_latents_tables_are_withheld_though_the_full_law_is_identified():
    model = Model("U -> X; U -> Y; R_Y", dict.fromkeys("UXY", 2), latent=["U"])
    fit = model.fit(
        {"X": [0, 1, 0], "Y": [0, 1, None], "n": [40, 60, 10]}, "parameters", counts="n"
    )
    assert fit.params.to_dict() == pytest.approx({"P(R_Y=1)": 100 / 110})
    assert [fit.verdicts[name] for name in fit.withheld] == ["not-identified"] * 5


def test_a_local_verdict_brings_the_other_solution():
    fit = Model("X; R_X", {"X": "Normal(m, var=s^2)"}).fit(DATA[["X"]], "parameters")
    (other,) = fit.solutions
    assert other.values["s"] == pytest.approx(-fit["s"].estimate)
    assert "Locally identified" in fit.summary()
    assert "Other solutions" in fit.summary()


def test_an_undecided_verdict_is_said():
    fit = symident.load("normal-selection-probit").fit(DATA[["Y"]], "mu", timeout=1e-9)
    assert fit.verdicts["mu"] == "undecided"
    assert "Time ran out on checking whether the data determine mu" in fit.summary(200)


def test_the_mediation_formula_is_not_used_where_it_does_not_apply():
    model = Model("T -> L -> M -> Y; L -> Y; T -> Y; R_Y", dict.fromkeys("TLMY", 2))
    data = pd.DataFrame(np.random.default_rng(0).integers(0, 2, (200, 4)), columns=[*"TLMY"])
    fit = model.fit(data, "NIE(T, M, Y)")
    assert not fit.estimates
    assert "mediation formula" in fit.withheld["NIE(T, M, Y)"]


def test_a_second_fit_does_not_check_again(monkeypatch):
    first = symident.load("slovenia-2").fit("slovenia", counts="count")
    monkeypatch.setattr(planner, "check", None)
    assert symident.load("slovenia-2").fit("slovenia", counts="count") == first


@pytest.mark.parametrize(
    ("model", "query", "method"),
    [
        ("criss-cross", "OR(X, Y)", "pairwise"),
        ("criss-cross", "E[X | Y=2]", "gee"),
        ("income-simulated", None, "gee"),
        ("X -> Y -> R_X -> R_Y", "E[X | Y=2]", "gee"),
        ("X -> Y -> R_X -> R_Y", "E[X*Y]", "eif"),
        ("criss-cross", "E[X]", None),
    ],
)
def test_the_default_method(model, query, method):
    assert symident.load(model).fit(DATA, query).method == method


def test_a_comparison_is_labelled_only_where_the_model_does_not_justify_it():
    assert "For comparison only" in DESIGN.fit(DATA, method="ignorable").summary()
    model = Model("Y -> X; Y -> R_X", {"Y": "Normal(m, var=s)", "X": "Normal(~ Y)"})
    data = DATA[DATA.Y.notna()]
    assert model.fit(data, "E[X]", method="ignorable").comparison is None
    assert "the law of Y, and" in model.fit(data, "E[X]", method="complete-case").comparison
    assert (
        Model("X; R_X", {"X": "Normal(m, var=s)"}).fit(data, method="complete-case").comparison
        is None
    )


def test_the_oracle_takes_the_full_data():
    full = DESIGN.simulate(300, complete=True)
    fit = DESIGN.fit(full, method="oracle")
    assert fit["beta"].estimate == pytest.approx(np.polyfit(full.Y, full.X, 1)[0])
    with pytest.raises(InputError, match="nothing hidden"):
        DESIGN.fit(DATA, method="oracle")


def test_a_grid_gives_a_line_for_each_point():
    text = pd.DataFrame(TABLE).astype("Int64").to_csv(index=False)
    words = "criss-cross-binary", "-", "--counts", "n", "-q", "P(X=1)", "-m", "gee"
    fitted = lines(*words, "--grid", "P(Y=1)=0.4,1/2", given=text)
    assert [line["grid"] for line in fitted] == [{"P(Y=1)": 0.4}, {"P(Y=1)": 0.5}]
    (single,) = lines(*words, "--known", "P(Y=1) = 0.5", given=text)
    assert fitted[1]["estimates"] == single["estimates"]
    fits = DESIGN.fit(DATA, "E[X]", method="gee", known="mu = 7", grid={"mu": [0, 2]})
    assert fits.tidy().columns.tolist() == ["mu", "term", "estimate", "se", "lower", "upper"]
    assert fits[0]["E[X]"].estimate == pytest.approx(
        DESIGN.fit(DATA, method="gee")["alpha"].estimate
    )


def test_something_known_needs_a_value():
    families = {"Y": "Normal(mu, var=1)", "X": "Normal(~ Y)"}
    model = Model("Y -> X; Y -> R_X -> R_Y; X -> R_Y", families, known="mu", query="E[X]")
    with pytest.raises(InputError, match="mu is known, but an estimate needs its value"):
        model.fit(DATA)
    told = model.fit(DATA, known="mu = 2")
    from_values = DESIGN.fit(DATA, "E[X]", method="gee", known="mu")
    assert vars(told["E[X]"]) == pytest.approx(vars(from_values["E[X]"]))


@pytest.mark.parametrize("method", ["pairwise", "mle"])
def test_the_bootstrap_is_seeded_and_near_the_formula(method):
    model, keys = symident.load("criss-cross-binary"), {"counts": "n", "method": method}
    plain = model.fit(TABLE, "logOR(X, Y)", **keys)["logOR(X, Y)"]
    first, second = (model.fit(TABLE, "logOR(X, Y)", bootstrap=20, **keys) for _ in range(2))
    assert first == second
    assert first.params.iloc[0] == plain.estimate
    assert first.bse.iloc[0] == pytest.approx(plain.se, rel=0.45)


def test_codes_for_missing_values_and_levels():
    text = pd.DataFrame(TABLE).fillna(99).astype(int).to_csv(index=False)
    words = "X -> Y -> R_X -> R_Y; X -> R_Y", "-", "--counts", "n", "--levels", "2", "-q", "OR(X,Y)"
    (fitted,) = lines(*words, "--na", "99", given=text)
    assert fitted["estimates"]["OR(X,Y)"]["estimate"] == pytest.approx(5)
    assert fitted["patterns"][0] == {"missing": [], "units": 800}
    assert "99" in run(*words, given=text).stderr


@pytest.mark.parametrize(
    ("levels", "query", "truth"),
    [
        (["no", "yes"], "P(Y=yes)", 3 / 8),
        ([0, 1], "E[Y]", 3 / 8),
        ([2, 7], "E[Y]", 31 / 8),
        ([2, 7], "P(Y > 4)", 3 / 8),
    ],
)
def test_undeclared_levels_are_read_from_the_data(levels, query, truth):
    fit = Model("Y; R_Y").fit({"Y": [*levels, None], "n": [50, 30, 20]}, query, counts="n")
    assert fit[query].estimate == pytest.approx(truth)
    assert "read from the data" in fit.summary(200)


def test_coded_levels_get_their_own_odds_ratio():
    table = pd.DataFrame(TABLE) + np.array([1, 1, 0])
    fit = Model("X -> Y -> R_X -> R_Y; X -> R_Y").fit(table, "OR(X, Y)", method="gee", counts="n")
    assert fit["OR(X, Y)"].estimate == pytest.approx(5)


@pytest.mark.parametrize(
    ("data", "column"),
    [
        ({"Y": [0, 1, None], "people": [50, 30, 20]}, "people"),
        ({"Y": [*range(14), None], "people": [9, 4, 2] * 5, "id": range(15)}, "people"),
        ({"sex": [*"fffmmm"], "Y": [0, 1, None] * 2, "Count": [5, 3, 2, 8, 8, 1]}, "Count"),
        ({"Y": [0, 1, None], "id": [1, 2, 3]}, None),
        ({"Y": [0, 1, None, 1], "age": [50, 30, 20, 41]}, None),
        ({"Y": [0.5, 1.25, None, 3], "n": [50, 30, 20, 41]}, None),
        ({"Y": [*range(900, 9000, 500), None], "n": [1, 2, 3] * 6}, None),
    ],
)
def test_a_table_of_counts_is_not_taken_for_units(data, column):
    if column:
        with pytest.raises(InputError, match=f"Add --counts {column}"):
            Model("Y; R_Y").fit(data, "E[Y]")
    else:
        fitted = Model("Y; R_Y").fit(data, "E[Y]", method="eif")["E[Y]"]
        assert fitted.estimate == pytest.approx(pd.Series(data["Y"]).mean())


def test_a_method_says_what_it_cannot_use():
    model = Model("X -> Y -> R_X -> R_Y; X -> R_Y", {"Y": "Normal(~ X)"})
    with pytest.raises(InputError, match=r"would take X as normal.* Try --method pairwise"):
        model.fit(DATA, "logOR(X, Y)", method="gee")
    model = Model("X -> Y -> R_X -> R_Y", {"X": 2, "Y": 2}, known="P(X=1) = 0.1")
    assert "no use of what is known" in model.fit(TABLE, method="eif", counts="n").notes[0]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--method", "pairwse"], "Did you mean pairwise"),
        (["--grid", "gama=1,2"], "Did you mean gamma"),
        (["--grid", "gamma"], "Write a grid"),
        (["--grid", "gamma=1,"], "Write a grid"),
        (["--grid", "gamma=1,two"], "must be a number"),
        (["--grid", "gamma=-1"], "satisfies gamma = -1"),
        (["--bootstrap", "3"], "20"),
        (["--query", "P(Q)"], "no node Q"),
    ],
)
def test_bad_options(words, message):
    done = run("slovenia-6", "slovenia", "--counts", "count", *words)
    assert (done.exit_code, done.stdout) == (2, "")
    assert message in done.stderr


def test_names_stay_text_in_html():
    model = Model('"<b>" -> Y; R_Y', {"<b>": 2, "Y": 2})
    html = model.fit({"<b>": [0, 1, 1, 0, 1], "Y": [0, 1, None, 1, 0]})._repr_html_()
    assert "&lt;b&gt;" in html
    assert "<b>" not in html


def test_the_study_shows_the_bias_of_a_wrong_response_model():
    first, second, figure = criss_cross_study.exhibits(4, Runner(), 0)
    assert (len(first.rows), len(second.rows), len(figure.panels)) == (10, 12, 2)
    bias, mse, sd = (row[2].value for row in second.rows[-3:])
    assert bias == pytest.approx(-0.4599, abs=0.25)
    assert mse == pytest.approx(bias**2 + sd**2 * 3 / 4)


def test_a_law_is_named_by_its_keyword_however_it_was_typed():
    fit = symident.load("criss-cross-binary").fit(TABLE, "TARGET", counts="n")
    assert list(fit.withheld) == ["TARGET"]
    assert "No estimate of the target law." in fit.summary()


@pytest.mark.parametrize(
    "options",
    [{}, {"bootstrap": 40}, *({"method": m} for m in ("em", "ignorable", "multiple-imputation"))],
)
def test_a_fit_with_no_maximum_has_no_number(options):
    model = Model("Y; R_Y", {"Y": "Normal(m, var=v)"})
    fit = model.fit({"Y": [1.5, 1.5, None]}, "m", **options)
    assert (fit.converged, fit.estimates, fit.log_likelihood) == (False, {}, None)
    assert "No maximum" in fit.withheld["m"]


def test_no_interval_leaves_out_a_solution_that_fits_as_well():
    x, noise = np.random.default_rng(0).normal(size=(2, 100))
    data = {"X": x, "Y": np.where(np.arange(100) % 10, 4 * x + noise, np.nan)}
    model = Model("X -> Y; R_Y", {"X": "continuous", "Y": "Normal(b^2*X, var=v)"})
    imputed = model.fit(data, "b", method="multiple-imputation")["b"]
    assert imputed.lower < -2 and imputed.upper > 2
    weighted = model.fit(data, ["b", "b^2"], method="gee")
    assert weighted["b"].lower is None
    assert weighted["b^2"].lower < 4 < weighted["b^2"].upper
