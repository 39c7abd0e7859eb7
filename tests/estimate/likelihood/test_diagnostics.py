"""What a likelihood fit reports: boundaries, separation, other maxima, weakness and misfit."""

import math

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import optimize, stats

from symident import Model
from symident.estimate.likelihood import mle
from tests.estimate.examples import CELLS, NOISE, SHADOW, UNIFORM, X, estimates, fit, noted, pairs


@pytest.mark.parametrize("method", ["mle", "em"])
def test_a_boundary_solution_puts_every_missing_value_at_one_level(method):
    fitted = fit(
        SHADOW, {**CELLS, "n": [40, 20, 50, 20, 40, 5]}, "P(Y=1)", counts="n", method=method
    )
    assert fitted.values["P(R_Y=1|Y=1)"].estimate == 1
    assert fitted.values["P(R_Y=1|Y=1)"].se is None
    p = 60 / 175
    assert pairs(fitted, "P(Y=1)").ravel() == pytest.approx([p, math.sqrt(p * (1 - p) / 175)])
    assert noted(fitted, "Boundary solution: P(R_Y=1|Y=1)")
    assert (fitted.goodness_of_fit.df, fitted.goodness_of_fit.p_value) == (0, None)


def test_the_intervals_at_a_boundary_are_those_of_the_profile_likelihood():
    counts = np.array([100, 70, 60, 70, 100, 40])
    fitted = fit(SHADOW, {**CELLS, "n": counts}, "P(Y=1)", counts="n")

    def slack(t):
        z, y0, y1, *seen = t
        joint = np.array([[1 - y0, y0], [1 - y1, y1]]) * [[1 - z], [z]]
        cells = np.c_[joint * seen, joint @ (1 - np.array(seen))].ravel()
        return (counts @ np.log(cells.clip(1e-9)) - fitted.log_likelihood + 3.8415 / 2) / 440

    def end(quantity, sign):
        start, inside = [0.48, 0.32, 0.5, 0.65, 0.95], {"type": "ineq", "fun": slack}
        best = optimize.minimize(
            lambda t: sign * quantity(t),
            start,
            bounds=[(0.2, 1)] * 5,
            constraints=inside,
            tol=1e-10,
        )
        return sign * best.fun

    for name, quantity in {
        "P(Y=1)": lambda t: (1 - t[0]) * t[1] + t[0] * t[2],
        "P(R_Y=1|Y=0)": lambda t: t[3],
        "P(R_Y=1|Y=1)": lambda t: t[4],
    }.items():
        value = fitted.values[name]
        assert [value.lower, value.upper] == pytest.approx(
            [end(quantity, 1), end(quantity, -1)], abs=2e-3
        )
    mean = fitted.values["P(Y=1)"]
    assert mean.estimate + 1.96 * mean.se == pytest.approx(mean.upper, 1e-4)
    assert fitted.covariance[-1, -1] == pytest.approx(mean.se**2)


def test_an_empty_cell_has_an_interval_and_too_many_boundaries_leave_none(monkeypatch):
    fitted = fit(Model("Y", {"Y": 2}), {"Y": [0] * 20}).values["P(Y=1)"]
    assert (fitted.estimate, fitted.se, fitted.lower) == (0, None, 0)
    assert fitted.upper == pytest.approx(1 - math.exp(-3.8415 / 2 / 20), 0.02)
    monkeypatch.setattr(mle, "MAX_WALKS", 0)
    crowded = fit(SHADOW, {**CELLS, "n": [100, 70, 60, 70, 100, 40]}, counts="n")
    assert all(value.se is None and value.lower is None for value in crowded.values.values())
    assert noted(crowded, "boundaries")


def test_a_maximum_on_a_limit_that_joins_two_parameters():
    model = Model("X -> Y", {"X": 2, "Y": "Bernoulli(a + b*X)"})
    fitted = fit(model, {"X": [0, 0, 0, 1, 1], "Y": [0, 0, 1, 1, 1]})
    assert pairs(fitted, "a", "b")[0] == pytest.approx([1 / 3, 2 / 3], abs=1e-6)
    assert noted(fitted, "Boundary solution")


def test_separation_names_the_column_and_the_row():
    z = np.arange(300) >= 290
    model = Model("{X Z} -> Y", {"Y": "Bernoulli(~ X + Z)"})
    y = (X + NOISE > 0) | z
    fitted = fit(model, {"X": X, "Z": z * 1, "Y": y * 1})
    assert noted(fitted, "column Y with certainty in row 291 and for 9 more units, so Y.Z has no")
    assert math.isnan(fitted.values["Y.Z"].estimate)
    rest = sm.Logit(y[~z] * 1.0, sm.add_constant(X[~z])).fit(disp=0)
    assert pairs(fitted, "Y.X").ravel() == pytest.approx([rest.params[1], rest.bse[1]], 1e-5)


def test_a_likelihood_with_no_maximum_is_reported():
    fitted = fit(Model("Y", {"Y": "Normal(m, var=v)"}), {"Y": [1.5, 1.5]})
    assert not fitted.converged
    assert noted(fitted, "did not converge")
    assert fitted.values["m"].se is None


def test_an_infinite_mean_has_no_estimate():
    model = Model("X -> Y", {"X": "Exponential(r)", "Y": "Exponential(a*X)"})
    fitted = fit(model, {"X": UNIFORM, "Y": np.exp(X)}, "E[Y]", "E[X]")
    assert math.isnan(fitted.values["E[Y]"].estimate)
    assert fitted.values["E[X]"].estimate == pytest.approx(UNIFORM.mean())


def test_the_other_solution_is_found():
    fitted = fit(Model("Y", {"Y": "Normal(m, var=s^2)"}), {"Y": X}, thorough=True)
    (other,) = fitted.solutions
    assert sorted([fitted.values["s"].estimate, other.values["s"]]) == pytest.approx(
        [-X.std(), X.std()]
    )
    assert noted(fitted, "Another solution fits as well")


def test_a_weak_shadow_variable_is_reported_and_a_strong_one_is_not():
    weak = fit(SHADOW, {**CELLS, "n": [100, 90, 60, 90, 100, 61]}, counts="n")
    strong = fit(SHADOW, {**CELLS, "n": [170, 20, 60, 20, 170, 61]}, counts="n")
    assert noted(weak, "Weak identification")
    assert not strong.notes


def test_goodness_of_fit_in_a_table_is_the_likelihood_ratio():
    table = np.array([[30, 20, 10], [15, 25, 20]])
    data = {"A": [0, 0, 0, 1, 1, 1], "B": [0, 1, 2] * 2, "n": table.ravel()}
    test = fit(Model("A; B", {"A": 2, "B": 3}), data, counts="n").goodness_of_fit
    theirs = stats.chi2_contingency(table, lambda_="log-likelihood")
    assert [test.statistic, test.df, test.p_value] == pytest.approx(
        [theirs.statistic, theirs.dof, theirs.pvalue]
    )


def test_goodness_of_fit_with_densities_keeps_its_level_and_has_power():
    model, rng = Model("X -> Y", {"Y": "Normal(~ X)"}), np.random.default_rng(0)

    def p_value(y):
        return fit(model, {"X": X, "Y": y}, seed=int(rng.integers(99))).goodness_of_fit.p_value

    assert stats.kstest([p_value(X + rng.normal(size=300)) for _ in range(40)], "uniform")[1] > 0.01
    assert p_value(X + rng.exponential(size=300)) < 1e-3
    assert p_value(X**2 + NOISE) < 1e-3


def test_a_fit_that_does_not_converge_has_no_estimate():
    fitted = fit(Model("Y", {"Y": "Normal(m, var=v)"}), {"Y": [1.5, 1.5]})
    assert np.isnan(estimates(fitted, "m v")).all()


def test_variables_that_are_never_seen_together_get_a_note_and_no_test_of_fit():
    first, model = np.arange(200) % 2 == 0, Model("A -> Y; R_A; R_Y", {"A": 2, "Y": 2})
    a, y = np.random.default_rng(0).integers(2, size=(2, 200))
    fitted = model.fit({"A": np.where(first, a, np.nan), "Y": np.where(first, np.nan, y)}, "P(A=1)")
    assert fitted.goodness_of_fit is None
    assert any(note.startswith("A and Y are never seen together") for note in fitted.notes)


def test_the_log_likelihood_is_also_given_without_the_tables_of_covariates():
    rng = np.random.default_rng(0)
    t, x = rng.integers(2, size=100), rng.normal(size=100)
    y = np.where(np.arange(100) < 80, t + x + rng.normal(size=100), np.nan)
    model = Model("{T X} -> Y; X -> R_Y", {"T": 2, "Y": "Normal(~ T + X)"})
    fitted = model.fit({"T": t, "X": x, "Y": y}, "Y.T")
    squares = np.linalg.lstsq(np.c_[t, x, np.ones(100)][:80], y[:80])[1][0]
    expected = -40 * (np.log(2 * np.pi * squares / 80) + 1)
    assert fitted.conditional_log_likelihood == pytest.approx(expected)
    assert f"or {expected:.3f} given T." in fitted.summary()
