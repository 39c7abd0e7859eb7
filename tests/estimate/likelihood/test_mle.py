"""Maximum likelihood against closed forms, statsmodels and published values."""

import math
import tomllib

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import optimize, special, stats

from symident import Model, load
from symident.appendix import mediation_study
from symident.data.files import read_table
from symident.errors import InputError
from symident.estimate import simulation
from symident.estimate.likelihood import mle
from symident.model.sources import read_text
from tests.estimate.examples import CELLS, NOISE, SHADOW, UNIFORM, X, estimates, fit, noted, pairs

EFFECTS = ["NIE(T, M, Y)", "NDE(T, M, Y)"]


@pytest.mark.parametrize("number", range(1, 10))
def test_the_nine_slovenian_models(number):
    name, query = f"slovenia-{number}", "P(attend=1, independence=1)"
    fitted = fit(load(name), "slovenia", query, counts="count")
    published = tomllib.loads(read_text(name))["published"]["estimate"]
    assert fitted.values[query].estimate == pytest.approx(published, abs=5e-5)
    assert fitted.converged
    assert (fitted.goodness_of_fit and fitted.goodness_of_fit.df) == [2, 1, 1, 1, 1, *[None] * 4][
        number - 1
    ]
    ignorable = fit(load(name), "slovenia", query, counts="count", method="ignorable")
    assert ignorable.values[query].estimate == pytest.approx(0.8920, abs=5e-5)


@pytest.mark.parametrize(
    ("family", "y", "peer"),
    [
        ("Bernoulli(~ X)", special.expit(X) > UNIFORM, sm.Logit),
        ("Bernoulli(~ X, link=probit)", X + NOISE > 0, sm.Probit),
        ("Poisson(~ X)", stats.poisson.ppf(UNIFORM, np.exp(5 + X)), sm.Poisson),
    ],
)
def test_a_regression_is_that_of_statsmodels_whatever_the_unit(family, y, peer):
    theirs = peer(y * 1.0, sm.add_constant(X)).fit(disp=0, tol=1e-12)
    model = Model("X -> Y", {"Y": family})
    ours = fit(model, {"X": X, "Y": y * 1})
    assert pairs(ours, "Y.intercept", "Y.X") == pytest.approx(np.array([theirs.params, theirs.bse]))
    assert ours.log_likelihood == pytest.approx(theirs.llf)
    rescaled = fit(model, {"X": 1e9 + 1e7 * X, "Y": y * 1})
    assert 1e7 * pairs(rescaled, "Y.X") == pytest.approx(pairs(ours, "Y.X"))
    assert not rescaled.notes


def test_weights_give_the_sandwich_and_counts_repeat_rows():
    y, w = 5e4 + 1e4 * (X + NOISE * (1 + X**2)), 1 + (5 * UNIFORM).round()
    model, data = Model("X -> Y", {"Y": "Normal(~ X)"}), {"X": X, "Y": y, "w": w}
    theirs = sm.WLS(y, sm.add_constant(X), w).fit(cov_type="HC0")
    ours = fit(model, data, weights="w")
    assert pairs(ours, "Y.intercept", "Y.X") == pytest.approx(np.array([theirs.params, theirs.bse]))
    assert ours.errors == "sandwich"
    frame = pd.DataFrame(data)
    long = fit(model, frame.loc[frame.index.repeat(w)].reset_index(drop=True))
    assert pairs(fit(model, data, counts="w"), "Y.X") == pytest.approx(pairs(long, "Y.X"))


def test_the_sampling_variation_of_a_covariate_with_no_family_counts():
    y = np.where(special.expit(1 + X) > UNIFORM, 2 * X + NOISE, np.nan)
    model, seen = Model("X -> {Y R_Y}", {"Y": "Normal(~ X)"}), ~np.isnan(y)
    fitted = fit(model, {"X": X, "Y": y}, "E[Y]", "E[X]")
    line, middle = sm.OLS(y[seen], sm.add_constant(X[seen])).fit(), np.array([1, X.mean()])
    within = middle @ line.normalized_cov_params @ middle * line.ssr / seen.sum()
    se = math.sqrt(within + line.params[1] ** 2 * X.var() / len(X))
    assert pairs(fitted, "E[Y]").ravel() == pytest.approx([middle @ line.params, se])
    assert pairs(fitted, "E[X]").ravel() == pytest.approx([X.mean(), X.std() / math.sqrt(len(X))])
    # With the mean known, the intercept is minus the slope times the mean of X.
    held = fit(model, {"X": X, "Y": y}, "E[Y]", known=["E[Y] = 0"])

    def through(centre):
        return sm.OLS(y[seen], X[seen] - centre).fit()

    line, centre = through(X.mean()), X.mean()
    above, below = (-c * through(c).params[0] for c in (centre + 1e-5, centre - 1e-5))
    within = centre**2 * line.normalized_cov_params[0, 0] * line.ssr / seen.sum()
    se = math.sqrt(within + ((above - below) / 2e-5) ** 2 * X.var() / len(X))
    assert pairs(held, "Y.intercept").ravel() == pytest.approx([-centre * line.params[0], se], 0.05)
    assert held.values["E[Y]"].se is None


@pytest.mark.parametrize(("method", "tolerance"), [("mle", 1e-5), ("em", 3e-3)])
def test_a_probit_selection_model_against_its_closed_form(method, tolerance):
    model = load("normal-selection-probit")
    frame = model.simulate(2_000, seed=3, values={"b": 2})
    y, missing = frame["Y"].dropna().to_numpy(), frame["Y"].isna().sum()

    def loss(theta):
        mu, v, a, b = theta
        unseen = special.log_ndtr(-(a + b * mu) / math.sqrt(1 + b * b * v))
        seen = -((y - mu) ** 2) / (2 * v) - math.log(2 * math.pi * v) / 2
        return -(seen + special.log_ndtr(a + b * y)).sum() - missing * unseen

    best = optimize.minimize(loss, [0, 1, 1, 2], method="BFGS", jac="3-point")
    errors = np.sqrt(np.diag(np.linalg.inv(sm.tools.numdiff.approx_hess(best.x, loss))))
    fitted = fit(model, frame, method=method)
    estimates, ses = pairs(fitted, "mu", "v", "a", "b")
    assert estimates == pytest.approx(best.x, abs=10 * tolerance)
    assert ses == pytest.approx(errors, rel=30 * tolerance)
    assert fitted.log_likelihood == pytest.approx(-best.fun, abs=100 * tolerance)


def test_a_query_has_a_standard_error_though_the_parameters_are_not_identified():
    table = read_table("muscatine").frame
    boys = table[table.sex == "boys"].rename(columns={"obese1977": "X", "obese1981": "Y"})
    fitted = fit(load("criss-cross-binary"), boys, "logOR(X, Y)", "P(Y=1)", counts="count")
    woolf = math.sqrt(
        (1 / boys["count"][boys.X.isin(["0", "1"]) & boys.Y.isin(["0", "1"])].astype(float)).sum()
    )
    assert pairs(fitted, "logOR(X, Y)").ravel() == pytest.approx([2.4416, woolf], abs=5e-5)
    assert math.isnan(fitted.values["P(Y=1)"].estimate)
    assert noted(fitted, "do not determine")
    assert (fitted.solutions, fitted.goodness_of_fit) == ((), None)


@pytest.mark.parametrize("seed", [0, 1])
def test_a_ridge_under_quadrature_is_seen_to_be_flat(seed):
    items = dict.fromkeys("AB", "Bernoulli(~ U)")
    model = Model("U -> {A B}", {"U": "Normal(0, var=1)", **items}, latent="U")
    data = {"A": [0, 0, 1, 1], "B": [0, 1, 0, 1], "n": [260, 280, 80, 380]}
    fitted = fit(model, data, "logOR(A, B)", counts="n", seed=seed)
    exact = [math.log(260 * 380 / 280 / 80), math.sqrt(sum(1 / n for n in data["n"]))]
    assert pairs(fitted, "logOR(A, B)").ravel() == pytest.approx(exact, abs=2e-4)
    assert math.isnan(fitted.values["A.U"].estimate)
    with pytest.raises(InputError, match="every parameter to be identified"):
        fit(model, data, counts="n", method="em")


SECOND = X + np.roll(NOISE, 1)


@pytest.mark.parametrize(("centre", "unit"), [(5e4, 1e4), (1e-4, 1e-5)])
@pytest.mark.parametrize(
    ("graph", "variables", "columns"),
    [
        ("U [latent]; U -> A", {"U": 2, "A": "Normal(~ U)"}, {"A": NOISE + 3 * (UNIFORM < 0.3)}),
        (
            "U [latent]; U -> {A B C}",
            {"U": "Normal(m, var=v)", "A": "Normal(U, var=w)"} | dict.fromkeys("BC", "Normal(~ U)"),
            {"A": X + NOISE, "B": SECOND, "C": X + np.roll(NOISE, 2)},
        ),
        (
            "V",
            {"V": "MultivariateNormal([a, b], cov=[[s, c], [c, t]])"},
            {"V[1]": X, "V[2]": SECOND},
        ),
    ],
)
def test_the_maximum_is_the_same_in_any_unit(graph, variables, columns, centre, unit):
    model = Model(graph, variables)
    plain = fit(model, columns)
    moved = fit(model, {name: centre + unit * x for name, x in columns.items()})
    jacobian = len(columns) * len(X) * math.log(unit)
    assert moved.log_likelihood + jacobian == pytest.approx(plain.log_likelihood, abs=1e-3)
    assert all(value.se for value in moved.values.values())


@pytest.mark.parametrize(("centre", "unit"), [(170, 10), (3e7, 1e5)])
def test_a_median_dose_is_that_of_the_logistic_regression(centre, unit):
    y = (X + NOISE > 0.3) * 1
    theirs = sm.Logit(y, sm.add_constant(X)).fit(disp=0)
    (a, b), model = theirs.params, Model("X -> Y", {"Y": "Bernoulli(expit(b*(X - c)))"})
    slopes = np.array([-1 / b, a / b**2])
    dose, se = pairs(fit(model, {"X": centre + unit * X, "Y": y}), "c").ravel()
    expected = [-a / b, math.sqrt(slopes @ theirs.cov_params() @ slopes)]
    assert [(dose - centre) / unit, se / unit] == pytest.approx(expected, 1e-4)


def test_a_mixture_does_not_end_as_one_class():
    y = stats.gamma.ppf(special.ndtr(NOISE), 8) * np.where(UNIFORM < 0.4, 2e3, 8e3)
    model = Model("U -> Y", {"U": 2, "Y": "Gamma(mean=~ U, shape=k)"}, latent="U")
    for seed in range(8):
        slope = fit(model, {"Y": y}, seed=seed).values["Y.U"].estimate
        assert abs(slope) == pytest.approx(math.log(4), abs=0.1)


@pytest.mark.parametrize("rate", [0.6, -0.6])
def test_a_curve_is_that_of_least_squares_whichever_way_it_bends(rate):
    y, model = (
        np.exp(rate * X) + 0.3 * NOISE,
        Model("X -> Y", {"Y": "Normal(a + b*exp(c*X), var=v)"}),
    )
    best = optimize.curve_fit(lambda x, a, b, c: a + b * np.exp(c * x), X, y, [0, 1, rate])[0]
    fitted = fit(model, {"X": X, "Y": 5e4 + 1e4 * y})
    assert fitted.values["c"].estimate == pytest.approx(best[2], 1e-4)


def test_pooled_intervals_stay_in_range():
    data = {**CELLS, "n": [170, 1, 60, 20, 1, 41]}
    fitted = fit(
        SHADOW, data, "P(Y=1)", "OR(Z, Y)", counts="n", method="multiple-imputation"
    ).values
    ratio = fitted["OR(Z, Y)"]
    assert fitted["P(Y=1)"].lower >= 0
    assert ratio.lower * ratio.upper == pytest.approx(ratio.estimate**2)


def test_a_known_equation_is_the_same_as_a_model_that_is_written_with_it():
    data = {"Y": [0, 1, None], "n": [50, 20, 30]}
    equation = ["P(R_Y=1|Y=0) = 1.5*P(R_Y=1|Y=1)"]
    held = fit(Model("Y -> R_Y", {"Y": 2}), data, "P(Y=1)", counts="n", known=equation)
    written = Model("Y -> R_Y", {"Y": 2, "R_Y": "Bernoulli(r*(1.5 - Y/2))"})
    assert held.values["P(Y=1)"].estimate == pytest.approx(30 / 80)
    assert pairs(held, "P(Y=1)") == pytest.approx(
        pairs(fit(written, data, "P(Y=1)", counts="n"), "P(Y=1)"), 1e-5
    )
    with pytest.raises(InputError, match="known equations hold"):
        fit(written, data, counts="n", known=["P(Y=1) = 0.2", "P(Y=0)^2 = 0.04"])


def test_the_comparisons_under_mar():
    model = Model("Z -> {Y R_Y}", {"Z": 2, "Y": 2})
    data = {**CELLS, "n": [120, 30, 150, 60, 210, 30]}
    fitted = {m: fit(model, data, "P(Y=1)", counts="n", method=m) for m in mle.METHODS}
    values = {method: value.values["P(Y=1)"] for method, value in fitted.items()}
    truth = (30 / 150 + 210 / 270) / 2
    assert values["complete-case"].estimate == pytest.approx(240 / 420)
    for method in ("mle", "em", "ignorable"):
        assert values[method].estimate == pytest.approx(truth)
    assert values["multiple-imputation"].estimate == pytest.approx(truth, abs=0.012)
    assert values["multiple-imputation"].se == pytest.approx(values["mle"].se, rel=0.15)


def test_the_bootstrap_agrees_with_the_delta_method_and_repeats():
    model, data = Model("Y; R_Y", {"Y": 2}), {"Y": [0, 1, None], "n": [140, 60, 50]}
    first, second = (model.fit(data, "E[Y]", counts="n", bootstrap=100)["E[Y]"] for _ in "12")
    se = math.sqrt(0.3 * 0.7 / 200)
    assert first == second
    assert first.se == pytest.approx(se, rel=0.2)
    assert [first.lower, first.upper] == pytest.approx([0.3 - 2 * se, 0.3 + 2 * se], abs=0.9 * se)


@pytest.mark.parametrize("name", ["a1", "b2", "c3", "d4", "e4"])
def test_each_mediation_setting_recovers_its_law(name):
    scenario = mediation_study.Scenario(name)
    model = load(f"mediation-setting-{name}")
    fitted = fit(model, model.simulate(1_500, seed=1), *EFFECTS)
    for label, truth in mediation_study.true_values(scenario).items():
        if label in fitted.values:
            assert abs(fitted.values[label].estimate - truth) < 3.5 * fitted.values[label].se


def test_the_sensitivity_model_recovers_the_effects_at_the_true_offsets():
    model, offsets = load("job-corps-simulated"), {"gh": 2, "gm": -2}
    frame = model.simulate(8_000, values=offsets)
    right = fit(model, frame, "E[Y]", *EFFECTS, known=[f"{k} = {v}" for k, v in offsets.items()])
    wrong = fit(model, frame, "E[Y]", *EFFECTS)
    full = simulation.simulate(simulation.with_values(model.spec, offsets), 8_000)["Y"].mean()
    assert abs(right.values["E[Y]"].estimate - full) < 2 * right.values["E[Y]"].se
    assert right.log_likelihood > wrong.log_likelihood + 50
    assert right.values["gh"].estimate == 2


def test_a_query_may_compare_a_square_a_product_or_an_exponential():
    x, noise = np.random.default_rng(0).normal(size=(2, 50))
    model = Model("X -> Y", {"X": "Normal(0, sd=1)", "Y": "Normal(k*X, sd=1)"})
    queries = ["P(Y^2>1)", "P(X*Y>0)", "P(exp(Y)>2)", "P(Y^2>-1)"]
    fitted = fit(model, {"X": x, "Y": x / 2 + noise}, *queries)
    k = fitted.values["k"].estimate
    tail = stats.norm(0, math.hypot(1, k)).sf
    expected = [2 * tail(1), 0.5 + math.atan(k) / math.pi, tail(math.log(2)), 1]
    assert estimates(fitted, " ".join(queries)) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("third", ["Normal(~ U)", "Poisson(~ U)"])
def test_an_item_with_no_residual_variance_keeps_its_intercept_and_loading(third):
    rng = np.random.default_rng(0)
    u, noise = rng.normal(size=(2, 60))
    data = {"A": 1 + 2 * u, "B": u + noise, "C": rng.poisson(np.exp(1 + u / 2 - noise / 4))}
    items = {"A": "Normal(m + l*U, var=v)", "B": "Normal(~ U)", "C": third}
    model = Model("U [latent]; U -> {A B C}", {"U": "Normal(0, var=1)", **items})
    fitted, spread = fit(model, data), data["A"].std()
    expected = [0, data["A"].mean(), spread]
    assert np.abs(estimates(fitted, "v m l")) == pytest.approx(expected, abs=1e-4)
    assert fitted.values["m"].se == pytest.approx(spread / math.sqrt(60), 0.01)
    assert fitted.values["v"].upper > 0
