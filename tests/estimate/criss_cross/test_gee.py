"""Weighted estimating equations, against their written formulas and the truth."""

import numpy as np
import pytest
import statsmodels.api as sm

import symident
from symident import InputError, Model
from symident.errors import UnjustifiedError
from symident.estimate.criss_cross.conditionals import conditional
from symident.estimate.rows import Rows
from symident.law.quadrature.joint import numeric
from tests.estimate.examples import CRISS_CROSS, DATA, DESIGN, RESPONSES, REVERSED, near


def reference_gee(data, optimal):
    """The estimator and its variance, written out for a normal X and a logistic response."""
    some = data[data.X.notna()]
    x, y, r = some.X.to_numpy(), some.Y.fillna(0).to_numpy(), some.Y.notna().to_numpy()
    z, a = sm.add_constant(x), sm.add_constant(y)
    response = sm.Logit(r * 1.0, z).fit(disp=False, tol=1e-12)
    (g0, g1), chance = response.params, response.predict()
    w, f = r / chance, a
    for again in (optimal, False):
        theta = np.linalg.solve((f.T * w) @ a, (f.T * w) @ x)
        if not again:
            break
        m = a @ theta
        v = w @ (x - m) ** 2 / w.sum()
        f = a / (v + (v + g1**2 * v**2) * np.exp(-g0 - g1 * m + g1**2 * v / 2))[:, None]
    psi = f * (w * (x - a @ theta))[:, None]
    psi -= (z * (r - chance)[:, None]) @ response.cov_params() @ (z.T * (1 - chance)) @ psi
    return theta, np.linalg.norm(psi @ np.linalg.inv((f.T * w) @ a).T, axis=0)


@pytest.mark.parametrize("method", ["gee", "optimal-gee"])
@pytest.mark.usefixtures("plain_sandwich")
def test_gee_equals_the_written_formulas_however_the_model_is_written(method):
    theta, errors = reference_gee(DATA, method != "gee")
    forward = Model(CRISS_CROSS, {"X": "Normal(m, var=s)", "Y": "Normal(a + b*X, var=v)"})
    others = [forward, symident.load("criss-cross"), symident.load("criss-cross-bivariate-normal")]
    fits = [(DESIGN.fit(DATA, method=method), ["alpha", "beta"])]
    fits += [
        (model.fit(DATA, "E[X | Y]", method=method), ["X.intercept", "X.Y"]) for model in others
    ]
    for fit, names in fits:
        assert fit.params[names].tolist() == pytest.approx(theta, rel=1e-5)
        assert fit.bse[names].tolist() == pytest.approx(errors, rel=1e-4)


@pytest.mark.parametrize(
    ("graph", "x", "y", "values", "known"),
    [
        (CRISS_CROSS, "Poisson(c)", "Normal(a + b*X, var=v)", {"c": 2, "b": 1, "v": 1}, "a = 0"),
        (CRISS_CROSS, "Bernoulli(c)", "Normal(b*X, var=1)", {"c": 0.4, "b": 1}, ()),
        (CRISS_CROSS, "Exponential(c)", "Exponential(a + b*X)", {"c": 1, "a": 1, "b": 1}, ()),
        (
            CRISS_CROSS,
            "Gamma(shape=3, rate=2)",
            "Normal(1/(a + b*X), var=1/20)",
            {"a": 0.5, "b": 1},
            (),
        ),
        (REVERSED, "Poisson(exp(a + b*Y))", "Normal(0, var=1)", {"a": 0.5, "b": 0.4}, ()),
        (REVERSED, "Binomial(3, Phi(a + b*Y))", "Normal(0, var=1)", {"a": 0.2, "b": 0.5}, ()),
        (
            REVERSED,
            "TwoPart(positive=expit(c + Y), mean=exp(b*Y), shape=k)",
            "Normal(0, var=1)",
            {"c": 1, "b": 0.4, "k": 2},
            (),
        ),
    ],
)
def test_gee_recovers_the_target_law_under_a_known_set(graph, x, y, values, known):
    families = {"X": x, "Y": y}
    data = Model(graph, families | RESPONSES, values=values, known=known).simulate(1_500, seed=4)
    near(Model(graph, families).fit(data, "parameters", method="optimal-gee", known=known), values)


def test_gee_reports_the_twin_of_a_local_solution():
    model = symident.load("criss-cross-bernoulli")
    families = {"X": "Bernoulli(1/2)", "Y": "Bernoulli(1/10 + X/2)"}
    data = Model(CRISS_CROSS, families | RESPONSES).simulate(20_000)
    fit = model.fit(data, method="gee", known="b = 1/2")
    (twin,) = fit.solutions
    assert fit.verdicts["a"] == "local"
    assert fit["a"].estimate + twin.values["a"] == pytest.approx(1 / 2)


def test_bayes_rule_on_a_coarse_grid_gives_no_root_at_infinity():
    laws = {"X": "Normal(0.2, var=0.64)", "Y": "Normal(1/(0.135 - 0.3*X), var=0.66)"}
    data = Model(CRISS_CROSS, laws | RESPONSES).simulate(200, seed=0)
    fit = symident.load("criss-cross-inverse-link").fit(data, "mu", method="gee")
    assert "mu" in fit.withheld


def test_the_grid_of_bayes_rule_is_refined_where_the_law_is_sharp():
    model = Model("X -> Y", {"X": "Normal(0, var=1)", "Y": "Normal(exp(b*X), var=0.04)"})
    x, noise = np.random.default_rng(0).normal(size=(2, 50))
    y, theta = np.exp(x) + noise / 5, np.ones(1)
    rows = Rows({"X": x, "Y": y}, np.full(50, 0.02), np.full(50, 4e-4), np.ones(50), x, False)
    law = conditional(numeric(model.spec), "X", ["X", "Y"], rows)
    while law.refine(theta):
        pass
    grid = np.linspace(-7, 7, 5000)[:, None]
    density = np.exp(-(grid**2) / 2 - (y - np.exp(grid)) ** 2 / 0.08)
    means = (grid * density).sum(axis=0) / density.sum(axis=0)
    assert law.moments(theta)[0].residuals[0] == pytest.approx(x - means, abs=1e-3)


def test_a_quadratic_in_years_is_fitted_and_what_cannot_be_is_refused():
    model = Model(REVERSED, {"X": "Normal(~ Y + I(Y^2))"})
    before, after = (model.fit(DATA.assign(Y=3 * DATA.Y + k), method="gee") for k in (0, 2000))
    assert after.converged
    assert vars(after["X.I(Y^2)"]) == pytest.approx(vars(before["X.I(Y^2)"]), rel=1e-2)
    with pytest.raises(InputError, match="Column X varies too little"):
        DESIGN.fit(DATA.assign(X=DATA.X + 1e9), method="gee")
    with pytest.raises(InputError, match=r"Column Y, row \d+ holds a number too large"):
        DESIGN.fit(DATA * 1e200, method="pairwise")
    with pytest.raises(UnjustifiedError, match="does not give"):
        DESIGN.fit(DATA, "logOR(X, Y | R_Y=0)", method="gee")


def test_a_curve_with_no_root_is_not_called_collinear():
    model = Model("X -> {Y R_Y}", {"X": "continuous", "Y": "Normal(a + b*expit(c*X), var=v)"})
    x = np.linspace(-2, 2, 41)
    fit = model.fit({"X": x, "Y": x**3}, "E[Y | X=1]", method="gee")
    assert "No solution" in fit.withheld["E[Y | X=1]"]


@pytest.mark.parametrize("link", ["expit", "Phi"])
def test_separation_by_one_coefficient_is_refused(link):
    model = Model("T -> {Y R_Y}", {"T": 2, "Y": f"Bernoulli({link}(a + b*T))"})
    data = {"T": [0, 0, 0, 1, 1], "Y": [0, 1, None, 0, None], "n": [50, 50, 20, 100, 30]}
    with pytest.raises(InputError, match="Separation"):
        model.fit(data, "b", method="gee", counts="n")
