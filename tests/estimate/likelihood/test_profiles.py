"""Intervals where a normal one is too short, against likelihoods in scipy."""

import math

import numpy as np
import pytest
from scipy import optimize, special, stats

from symident import Model, load
from tests.estimate.examples import CELLS, HECKMAN, fit, selected, skewed, tops


def profile(data, rho):
    x, z, y = data.values()

    def loss(p):
        index, residual = p[3] + p[4] * x + p[5] * z, (y - p[0] - p[1] * x) / np.exp(p[2])
        shown = special.log_ndtr((index + rho * residual) / np.sqrt(1 - rho**2))
        shown += stats.norm.logpdf(residual) - p[2]
        return -np.where(np.isnan(y), special.log_ndtr(-index), shown).sum()

    return -optimize.minimize(loss, [0, 1, 0, 0.3, 0.5, 0.5]).fun


@pytest.mark.parametrize("rho", [0.5, 0.9])
def test_a_correlation_has_its_profile_interval_and_its_usual_error(rho):
    data = selected(rho)
    fit = HECKMAN.fit(data, "rho")
    fitted, step = fit["rho"], 1e-3
    assert 2 * (fit.log_likelihood - profile(data, fitted.lower)) == pytest.approx(3.84, abs=0.3)
    below, top, above = (profile(data, fitted.estimate + k * step) for k in (-1, 0, 1))
    assert fitted.se == pytest.approx(step / np.sqrt(2 * top - below - above), rel=0.02)


def test_an_interval_holds_a_maximum_that_the_data_do_not_reject():
    data, loss = skewed(7, 10)
    (best, second), fitted = tops(loss), fit(HECKMAN, data)
    assert 0.01 < second.fun - best.fun < 1.92
    assert abs(best.x[0] - second.x[0]) > 1
    for top in (best, second):
        assert fitted.values["b0"].lower < top.x[0] < fitted.values["b0"].upper
        assert fitted.values["rho"].lower < math.tanh(top.x[-1]) < fitted.values["rho"].upper


def test_an_interval_holds_both_of_two_equal_solutions():
    y = np.random.default_rng(0).normal(size=100)
    fitted = fit(Model("Y", {"Y": "Normal(m, var=s^2)"}), {"Y": y}, thorough=True).values
    reach = y.std() * (1 + 1.959964 / math.sqrt(200))
    assert [fitted["s"].lower, fitted["s"].upper] == pytest.approx([-reach, reach], 1e-5)
    assert fitted["m"].se == pytest.approx(y.std() / 10, 1e-5)


@pytest.mark.parametrize("curve", ["logit", "probit"])
def test_an_interval_holds_the_level_place_where_selection_vanishes(curve):
    model = load(f"normal-selection-{curve}")
    data = model.simulate(400, seed=1)
    fitted, y = fit(model, data), data["Y"].dropna()
    at_random = stats.norm.logpdf(y, *stats.norm.fit(y)).sum()
    at_random += special.xlogy([len(y), 400 - len(y)], [len(y) / 400, 1 - len(y) / 400]).sum()
    assert 1 < fitted.log_likelihood - at_random < 1.92
    assert fitted.values["b"].lower < 0 < fitted.values["b"].estimate
    assert fitted.values["mu"].upper > y.mean()
    assert not fitted.solutions


def test_the_interval_under_weak_identification_holds_that_of_the_profile_likelihood():
    counts = np.array([132, 53, 83, 100, 66, 66])
    model = Model("Z -> Y -> R_Y", {"Z": 2, "Y": 2})
    fitted = fit(model, {**CELLS, "n": counts}, "P(Y=1)", counts="n")

    def slack(t):
        z, y0, y1, *seen = t
        joint = np.array([[1 - y0, y0], [1 - y1, y1]]) * [[1 - z], [z]]
        cells = np.c_[joint * seen, joint @ (1 - np.array(seen))].ravel()
        return (counts @ np.log(cells.clip(1e-9)) - fitted.log_likelihood + 3.8415 / 2) / 500

    def end(sign):
        best = optimize.minimize(
            lambda t: sign * ((1 - t[0]) * t[1] + t[0] * t[2]),
            [0.46, 0.29, 0.39, 0.69, 0.72],
            bounds=[(0.1, 1)] * 5,
            constraints={"type": "ineq", "fun": slack},
            tol=1e-10,
        )
        return sign * best.fun

    ours = fitted.values["P(Y=1)"]
    assert "Weak identification" in fitted.notes[0]
    assert ours.lower < end(1)
    assert ours.upper == pytest.approx(end(-1), abs=0.01)
