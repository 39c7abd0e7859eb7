"""Estimates from the derivation, against statsmodels, a jackknife and exact tables."""

import itertools

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

from symident import InputError, Model, UnjustifiedError

RNG = np.random.default_rng(0)
Z = RNG.normal(size=300)
X = Z + RNG.normal(size=300)
Y = X + Z + RNG.normal(size=300)
B = 1.0 * (RNG.random(300) < expit(X))
OPEN = dict.fromkeys("XYZ", "continuous")


def hidden(values, odds, seed=1):
    return np.where(np.random.default_rng(seed).random(300) < expit(odds), values, np.nan)


@pytest.mark.parametrize("method", [None, "complete-case"])
def test_a_slope_survives_two_variables_that_censor_themselves(method):
    data = pd.DataFrame({"X": hidden(X, 1 + X), "B": hidden(B, 2 - B, 2)})
    model = Model("X -> {B R_X}; B -> R_B", {"X": "continuous", "B": "Bernoulli(~ X)"})
    fit, some = model.fit(data, "B.X", method=method), data.dropna()
    logit = sm.Logit(some.B, sm.add_constant(some.X)).fit(disp=False)
    assert (fit.method, fit.comparison) == ("complete-case", None)
    assert (fit["B.X"].estimate, fit["B.X"].se) == pytest.approx((logit.params.X, logit.bse.X))
    with pytest.raises(UnjustifiedError):
        model.fit(data, "B.intercept", method="complete-case")


def test_an_infinite_slope_gets_no_estimate():
    model = Model("X -> {B R_X}", {"X": "continuous", "B": "Bernoulli(~ X)"})
    fit = model.fit({"X": hidden(X, X), "B": 1 * (X > 0)}, "B.X", method="complete-case")
    assert list(fit.withheld) == ["B.X", "B.intercept"]


@pytest.mark.usefixtures("plain_sandwich")
def test_weighted_regressions_match_least_squares_and_a_jackknife():
    y = hidden(Y, 1 + Z / 2)
    seen, design = ~np.isnan(y), sm.add_constant(X)

    def line(mass):
        z, gamma = np.c_[design, Z], np.zeros(3)
        for _ in range(8):
            p = expit(z @ gamma)
            gamma += np.linalg.solve(z.T * mass * p * (1 - p) @ z, z.T * mass @ (seen - p))
        weighted = design.T * mass * seen / p
        a, b = np.linalg.solve(weighted @ design, weighted @ np.nan_to_num(y))
        return np.array([a, b, a + 2 * b])

    whole = line(np.ones(300))
    moves = [(line(1 + 1e-5 * unit) - whole) / 1e-5 for unit in np.eye(300)]
    model = Model("Z -> X; {Z X} -> {Y R_Y}", OPEN)
    fit = model.fit({"X": X, "Y": y, "Z": Z}, ["E[Y | X]", "E[Y | X=2]"], method="ipw")
    assert list(fit) == ["Y.intercept", "Y.X", "E[Y | X=2]"]
    assert fit.params.tolist() == pytest.approx(whole)
    assert fit.bse.tolist() == pytest.approx(np.linalg.norm(moves, axis=0), rel=1e-3)


@settings(max_examples=5, derandomize=True, deadline=None)
@given(st.lists(st.integers(1, 9), min_size=12, max_size=12))
def test_a_population_table_gives_the_population_values(odds):
    law = np.reshape(odds[:8], (2, 2, 2)) / sum(odds[:8])
    shows_a, shows_b = np.array(odds[8:10]) / 10, np.array(odds[10:]) / 10
    rows = []
    for a, b, c, ra, rb in itertools.product((0, 1), repeat=5):
        chance = abs(1 - ra - shows_a[b]) * abs(1 - rb - shows_b[c])
        rows.append((a if ra else None, b if rb else None, c, 1e6 * law[a, b, c] * chance))
    pair = law.sum(axis=2)
    truths = {
        "P(A=1 | C=0) - E[A*B]": law[1, :, 0].sum() / law[..., 0].sum() - pair[1, 1],
        "OR(A, B)": pair[0, 0] * pair[1, 1] / pair[0, 1] / pair[1, 0],
        "P(B=1 | R_B=0)": law[:, 1].sum(axis=0) @ (1 - shows_b) / (law @ (1 - shows_b)).sum(),
    }
    model = Model("C -> {A B R_B}; B -> {A R_A}", dict.fromkeys("ABC", 2))
    table = pd.DataFrame(rows, columns=[*"ABCn"])
    fit = model.fit(table, list(truths), method="ipw", counts="n")
    assert fit.params.to_dict() == pytest.approx(truths)


def test_a_family_only_replaces_a_working_model():
    graph, data = "Z -> X; {Z X} -> {Y R_Y}", {"X": X, "Y": hidden(Y, 1 + Z), "Z": Z}
    plain = Model(graph, OPEN).fit(data, "P(Y>0 | X=1)")
    families = {"R_Y": "Bernoulli(~ Z + X)", "Y": "Normal(~ X + Z)"}
    declared = Model(graph, OPEN | families).fit(data, "P(Y>0 | X=1)")
    assert plain.method == declared.method == "ipw"
    assert declared.params.tolist() == pytest.approx(plain.params.tolist())
    assert not any("R_Y" in clause for clause in declared.assumptions)
    assert any("no use of the family of Y" in note for note in declared.notes)


def test_each_query_gets_a_method_or_a_reason():
    model = Model("X -> Y -> R_X -> R_Y; X -> R_Y; Z", OPEN)
    x = hidden(X, 1 + Y / 4)
    data = {"X": x, "Y": hidden(Y, 1 + X / 2, 2), "Z": Z}
    fit = model.fit(data, ["logOR(X, Y)", "E[Z]", "E[Y]", "E[Z^2 | X]"], bootstrap=20)
    assert list(fit) == ["logOR(X, Y)", "E[Z]"]
    assert fit.method.split("+")[0] == "pairwise"
    assert np.isnan(fit.covariance[0, 1])
    assert fit.withheld["E[Y]"].startswith("Not identified")
    assert "until X is given a value" in fit.withheld["E[Z^2 | X]"]
    with pytest.raises(UnjustifiedError, match="No method estimates"):
        model.fit(data, "E[Z^2 | X]")


def test_only_the_parameters_with_other_roots_are_called_local():
    families = {"X": "Normal(0, var=1)", "Y": "Normal(a + b^2*X, var=1)"}
    fit = Model("X -> {Y R_Y}", families | {"R_Y": "Bernoulli(expit(X))"}).fit(
        {"X": X, "Y": hidden(Y, X)}, "parameters"
    )
    assert "other values of b may" in fit.summary()


def test_what_a_sample_does_not_see_is_not_missing():
    model = Model(
        "X -> {Y R_Y}", {"X": 2, "Y": 2}, samples=[{"name": "a"}, {"name": "b", "sees": ["X"]}]
    )
    data = {"a": {"X": [0, 0, 1, 1, 1], "Y": [0, 1, 0, 1, None]}, "b": {"X": [0, 1]}}
    assert model.fit(data, "P(X=1)").patterns == {(): 6, ("Y",): 1}


def test_a_joint_law_is_a_chain_of_regressions_with_names_of_their_own():
    model = Model("Z -> X -> Y; Z -> {Y R_Y}", OPEN)
    data = {"X": X, "Y": hidden(Y, 1 + Z), "Z": Z}
    fit, some = model.fit(data, "P(X, Y | Z)"), pd.DataFrame(data).dropna()
    slopes = sm.OLS(some.Y, sm.add_constant(some[["Z", "X"]])).fit().params
    assert fit.params[["Y.Z", "Y.X"]].tolist() == pytest.approx(slopes[["Z", "X"]].tolist())
    assert fit["X.Z"].estimate == pytest.approx(np.polyfit(Z, X, 1)[0])
    declared = Model("Z -> X -> Y; Z -> {Y R_Y}", OPEN | {"Y": "Normal(a*X + b*Z, var=1)"})
    for each, other in [(model, "E[Y | X, Z]"), (model, "P(X, Y | Z)"), (declared, "E[Y | Z]")]:
        with pytest.raises(InputError, match="Two regressions of Y"):
            each.fit(data, ["E[Y | X]", other], method="ipw")


@pytest.mark.parametrize("method", ["gee", "ipw"])
def test_a_regression_does_not_drop_a_condition_on_its_outcome(method):
    with pytest.raises(UnjustifiedError):
        Model("X -> {Y R_Y}", {"X": "continuous", "Y": "continuous"}).fit(
            {"X": X, "Y": hidden(Y, X)}, "E[Y | X, Y>0]", method=method
        )


def test_a_working_regression_keeps_no_tie_to_the_nodes_that_it_leaves_out():
    a, x = 1 * (Z > 0), hidden(X, Y)
    model = Model("{X A} -> B; X -> R_B", {"X": "continuous", "A": 2, "B": 2}, known="P(B=1|A=0)=0")
    data = pd.DataFrame({"X": X, "A": a, "B": hidden(B * a, 1 + X)})
    logit = sm.Logit(data.B, sm.add_constant(data.X), missing="drop").fit(disp=False)
    assert model.fit(data, "E[B | X]")["B.X"].estimate == pytest.approx(logit.params.X)
    fit = Model("X -> Y -> R_X").fit({"X": x, "Y": Y}, "P(R_X | Y)")
    logit = sm.Logit(np.isfinite(x), sm.add_constant(Y)).fit(disp=False)
    assert fit.params.tolist() == pytest.approx(logit.params)


def test_a_query_may_hold_a_power():
    fit = Model("X -> Y -> R_X").fit({"X": hidden(X, Y), "Y": Y}, "E[Y^2] - E[Y]^2", method="ipw")
    (variance,) = fit.estimates.values()
    error = np.std((Y - Y.mean()) ** 2) / np.sqrt(300)
    assert (variance.estimate, variance.se) == pytest.approx((Y.var(), error))


def test_a_regression_may_be_on_a_vector():
    vector = "MultivariateNormal([m, n], cov=[[1, 0], [0, 1]])"
    model = Model("V -> B -> Y -> R_B", {"V": vector, "B": 2, "Y": "continuous"})
    fit = model.fit({"V[1]": X, "V[2]": Z, "Y": Y, "B": hidden(B, 2)}, "E[B | V]", method="ipw")
    assert fit.params.tolist() == pytest.approx([0, 1, 0], abs=0.5)


def test_one_regression_for_the_target_points_to_the_whole_law():
    fit = Model("X -> Y -> R_X; X -> R_Y").fit({"X": hidden(X, 2 + Y / 3), "Y": hidden(Y, 2, 2)})
    assert "For each variable's mean or table, give --method ipw." in fit.notes


def test_a_root_that_only_the_rest_of_the_model_picks_is_not_guessed():
    model = Model("X -> Y -> R_X", {"X": "continuous", "Y": "Normal(b^2*X, var=1)"}, known="b < 0")
    with pytest.raises(UnjustifiedError, match="other values of b"):
        model.fit({"X": hidden(X, Y / 2), "Y": Y}, "b", method="ipw")


def test_complete_cases_show_the_other_parameters_that_they_give():
    model = Model("X -> B -> R_B", {"X": "Normal(m, var=s)", "B": "Bernoulli(~ X)"})
    fit = model.fit({"X": X, "B": hidden(B, 2 - B)}, "m", method="complete-case")
    assert set(fit.estimates) == {"m", "s", "B.X"}
    assert fit["s"].estimate == pytest.approx(X.var())


@pytest.mark.parametrize(
    ("family", "query", "method"),
    [
        ("continuous", "E[Y | X, X>0]", "ipw"),
        ("continuous", "E[Y | X, X>0]", "gee"),
        ("Normal(~ B + X)", "P(Y | B)", "gee"),
        ("continuous", "P(B=1 | B=1)", "eif"),
    ],
)
def test_no_other_regression_or_mean_is_given_for_a_query(family, query, method):
    model = Model("X -> B; {X B} -> Y; R_Y", {"X": "continuous", "B": 2, "Y": family})
    with pytest.raises(UnjustifiedError):
        model.fit({"X": X, "B": B, "Y": hidden(Y, 1)}, query, method=method)


def test_a_known_zero_leaves_the_means_of_its_variable():
    a, laws = 1 * (Z > 0), {"X": "continuous", "A": 2, "B": 2}
    model = Model("{X A} -> B; X -> R_B", laws, known="P(B=1|A=0)=0")
    data = pd.DataFrame({"X": X, "A": a, "B": hidden(B * a, 1 + X)})
    logit = sm.Logit(data.B, sm.add_constant(data.X), missing="drop").fit(disp=False)
    fit = model.fit(data, ["E[B | X=1]", "P(B=0 | A=0, X=1)"], method="ipw")
    assert fit.params.tolist() == pytest.approx([expit(logit.params.sum()), 1])


def test_a_separated_outcome_has_one_error_whichever_level_comes_first():
    model = Model("{X A} -> B; X -> R_B", {"X": "continuous", "A": 2, "B": 2})
    for seed in range(4):
        a = np.random.default_rng([seed, 1]).integers(2, size=300)
        data = {"X": X, "B": hidden(B * a, 1 + X / 2)}
        first, second = (model.fit(data | {"A": x}, "E[B]", method="aipw") for x in (a, 1 - a))
        assert first["E[B]"].se == pytest.approx(second["E[B]"].se, rel=1e-3)
