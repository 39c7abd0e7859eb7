"""Which maxima a fit finds, and which fits may make do with one start."""

import math

import numpy as np
import pytest
import sympy
from scipy import optimize, special, stats

from symident import Model
from symident.data.matching import read_sample
from symident.estimate.likelihood import maxima, mle
from symident.law.quadrature import steepness
from symident.model import families
from symident.numerics import quadrature
from tests.estimate.examples import HECKMAN, estimates, fit, skewed, tops


def cauchy(centre):
    return families.Distribution(
        lambda x: [(sympy.pi * (1 + (x[0] - centre) ** 2), -1)],
        {"centre": centre},
        [centre],
        kind="real",
        quantile=lambda u, a: [a["centre"] + np.tan(np.pi * (u[0] - 0.5))],
    )


def test_a_new_family_with_heavy_tails_gets_several_starts(monkeypatch):
    forms = (frozenset({"centre"}),)
    family = families.Family(cauchy, "Cauchy(centre)", ("centre",), forms, {"centre": "identity"})
    monkeypatch.setitem(families.FAMILIES, "Cauchy", family)
    y = np.array([-0.1, 0, 0.1, 0.05, 3.9, 4, 4.1, 4.05, 3.95])
    fit = Model("Y", {"Y": "Cauchy(~ 1)"}).fit({"Y": y}, "parameters")
    best = optimize.minimize(lambda m: np.log1p((y - m) ** 2).sum(), [4])
    assert fit["Y.intercept"].estimate == pytest.approx(best.x[0], abs=1e-4)


@pytest.mark.parametrize("family", ["Normal(~ X)", "Poisson(~ X)", "Gamma(mean=~ X)"])
def test_a_plain_regression_gets_one(monkeypatch, family):
    monkeypatch.setattr(maxima, "_CHEAP_STARTS", None)
    data = {"X": [0.5, 1.1, 2.3, 3.2, 4.8, 5.5], "Y": [1, 3, 2, 5, 4, 9]}
    assert Model("X -> Y", {"X": "continuous", "Y": family}).fit(data, "parameters").converged


def test_a_slope_that_two_outcomes_share_gets_the_higher_of_its_maxima():
    rng = np.random.default_rng(6)
    x = rng.normal(size=30)
    y, w = (slope * x + rng.normal(size=30) * rng.uniform(0.2, 1) for slope in (0, 4))
    families = {"X": "continuous", "Y": "Normal(b*X, sd=s)", "W": "Normal(b*X, sd=t)"}
    fit = Model("X -> {Y W}", families).fit({"X": x, "Y": y, "W": w}, "parameters")
    best = min(np.linspace(-1, 5, 601), key=lambda b: sum((y - b * x) ** 2) * sum((w - b * x) ** 2))
    assert fit["b"].estimate == pytest.approx(best, abs=0.01)


@pytest.mark.parametrize("spreads", [(0.2, 0.6), (0.6, 0.2)])
def test_a_mean_that_two_distant_samples_share_is_near_the_tighter(spreads):
    y, w = np.outer(spreads, np.linspace(-1, 1, 30)) + np.array([[0], [9]])
    model = Model("Y; W", {"Y": "Normal(m, sd=s)", "W": "Normal(m, sd=t)"})
    fit = model.fit({"Y": y, "W": w}, "parameters")
    assert fit["m"].estimate == pytest.approx(9 * np.argmin(spreads), abs=0.01)


def test_a_selection_model_has_both_maxima_of_its_closed_form():
    data, loss = skewed(8, 3)
    (best, second), fitted = tops(loss), fit(HECKMAN, data)
    expected = [*best.x[:-1], math.tanh(best.x[-1])]
    assert expected[-1] > 0.98
    assert estimates(fitted, "b0 b1 s g0 g1 g2 rho") == pytest.approx(expected, abs=1e-4)
    assert fitted.log_likelihood == pytest.approx(-best.fun, abs=1e-6)
    (other,) = fitted.solutions
    assert other.log_likelihood == pytest.approx(-second.fun, abs=1e-6)
    assert second.fun - best.fun > 10
    assert fitted.values["rho"].lower > 0.9


def test_a_likelihood_that_rises_until_a_correlation_of_one_has_no_maximum():
    data, loss = skewed(10, 1)
    assert math.tanh(tops(loss)[0].x[-1]) > 1 - 1e-6
    fitted = fit(HECKMAN, data)
    assert np.isnan(estimates(fitted, "b0 rho")).all()
    assert "rho at the end of the range" in fitted.notes[0]


@pytest.mark.parametrize(
    ("curve", "chance"),
    [
        ("expit(a + b*Y)", special.expit),
        ("1 - exp(-exp(a + b*Y))", lambda u: -np.expm1(-np.exp(np.minimum(u, 50)))),
    ],
)
def test_a_steep_selection_has_the_maximum_of_a_fine_grid(curve, chance):
    rng = np.random.default_rng(1)
    y = rng.normal(size=400)
    seen, z = rng.random(400) < chance(20 * y + 4), np.linspace(-8, 8, 8001)
    weights = stats.norm.pdf(z) / stats.norm.pdf(z).sum()

    def loss(theta):
        m, s, a, b = theta
        shown = np.log(chance(a + b * y[seen]) / abs(s) + 1e-300) - ((y[seen] - m) / s) ** 2 / 2
        unseen = np.log(weights @ (1 - chance(a + b * (m + s * z))))
        return seen.sum() * math.log(2 * math.pi) / 2 - shown.sum() - (~seen).sum() * unseen

    best = optimize.minimize(loss, [0, 1, 4, 20], jac="3-point", tol=1e-8)
    model = Model("Y -> R_Y", {"Y": "Normal(m, sd=s)", "R_Y": f"Bernoulli({curve})"})
    fitted = fit(model, {"Y": np.where(seen, y, np.nan)})
    assert best.x[-1] > 10
    assert estimates(fitted, "m s a b") == pytest.approx(best.x, rel=1e-3, abs=1e-4)
    assert fitted.log_likelihood == pytest.approx(-best.fun, abs=1e-3)


def test_a_maximum_that_another_rule_moves_is_withheld(monkeypatch):
    monkeypatch.setattr(quadrature, "FINEST", 1)
    monkeypatch.setattr(steepness, "_STEEP", math.inf)
    rng = np.random.default_rng(1)
    y = rng.normal(size=400)
    y[rng.random(400) < special.expit(6 * y**2 - 6)] = np.nan
    model = Model("Y -> R_Y", {"Y": "Normal(m, sd=s)", "R_Y": "Bernoulli(expit(6 - 6*Y^2))"})
    spec = model.spec
    fitted = mle.Estimator(spec, "mle", ()).fit(read_sample(spec, {"Y": y}), starts=[np.zeros(2)])[
        0
    ]
    assert np.isnan(estimates(fitted, "m s")).all()
    assert "had not settled" in fitted.notes[0]


@pytest.mark.parametrize("scale", ["sd={}", "var=1/{}"])
@pytest.mark.parametrize("ranges", [{}, {"s": "(0, 200)", "t": "(0, 200)"}])
def test_a_shared_mean_is_near_the_tighter_sample_with_a_value_hidden(scale, ranges):
    y, w = np.outer((0.2, 0.6), np.linspace(-1, 1, 30)) + np.array([[0], [9]])
    z, y[0] = y + np.cos(np.arange(30)) / 10, np.nan
    families = {name: f"Normal(m, {scale.format(s)})" for name, s in ("Ys", "Wt")}
    model = Model("Y -> Z; W; R_Y", families | {"Z": "Normal(Y, sd=u)"}, parameters=ranges)
    assert fit(model, {"Y": y, "W": w, "Z": z}).values["m"].estimate == pytest.approx(0, abs=0.02)


def test_a_cubic_mean_gets_its_highest_maximum():
    x, y = np.arange(100) % 2, np.random.default_rng(1).normal(size=100)
    model = Model("X -> Y", {"X": 2, "Y": "Normal((1-X)*m/4 + X*(m^3 - 3*m + 9), var=1)"})
    m = np.linspace(-5, 5, 10_001)[:, None]
    squares = ((y - (1 - x) * m / 4 - x * (m**3 - 3 * m + 9)) ** 2).sum(axis=1)
    estimate = model.fit({"X": x, "Y": y}, "m", seed=1)["m"].estimate
    assert estimate == pytest.approx(m[squares.argmin(), 0], abs=0.002)
