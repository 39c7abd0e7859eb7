"""The pairwise likelihood, and the ways to type an odds ratio."""

import math

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import expit

from symident import Model
from symident.errors import LimitError, UnjustifiedError
from symident.estimate.criss_cross import pairs
from tests.estimate.examples import DATA, DESIGN, ODDS, RESPONSES, REVERSED, near

BINARY = Model("X -> Y -> R_X -> R_Y; X -> R_Y", {"X": 2, "Y": 2})
TABLE = {"X": [0, 0, 1, 1, None], "Y": [0, 1, 0, 1, 1], "n": [40, 10, 20, 30, 5]}


@pytest.mark.parametrize("below", ["P(Y=1|X=0)*P(Y=0|X=1)", "P(Y=0|X=1)*P(Y=1|X=0)"])
def test_four_probabilities_are_read_as_an_odds_ratio(below):
    typed = f"P(Y=1|X=1)*P(Y=0|X=0) / ({below})"
    fit = BINARY.fit(TABLE, [typed, "OR(X, Y)"], method="pairwise", counts="n")
    assert fit[typed] == fit["OR(X, Y)"]
    assert fit[typed].estimate == pytest.approx(6)


def test_they_may_be_given_values_of_a_continuous_variable():
    model = Model("X -> Y -> R_X -> R_Y; X -> R_Y", {"X": "continuous", "Y": 2})
    typed = "log(P(Y=1|X=1.5)*P(Y=0|X=0.5) / (P(Y=1|X=0.5)*P(Y=0|X=1.5)))"
    fit = model.fit(TABLE, typed, method="pairwise", counts="n")
    assert math.exp(fit[typed].estimate) == pytest.approx(6)


def test_another_ratio_of_four_is_not():
    typed = "P(Y=1|X=1)*P(Y=0|X=0) / (P(Y=1|X=0)*P(Y=1|X=1))"
    with pytest.raises(UnjustifiedError, match="odds ratios only"):
        BINARY.fit(TABLE, typed, method="pairwise", counts="n")


def test_a_ratio_with_interventions_below_is_read_as_typed():
    typed = "P(Y=1|X=1)*P(Y=0|X=0) / (P(Y=1|do(X=0))*P(Y=0|do(X=1)))"
    fit = Model("X -> Y", {"X": 2, "Y": 2}).fit(
        {k: v[:4] for k, v in TABLE.items()}, typed, counts="n"
    )
    assert fit[typed].estimate == pytest.approx(6)


def test_pairwise_is_a_logistic_fit_to_all_pairs_with_the_u_statistic_variance():
    x, y = DATA.dropna()[["X", "Y"]].to_numpy().T
    d = np.subtract.outer(x, x) * np.subtract.outer(y, y)
    upper = d[np.triu_indices(len(x), 1)]
    logistic = sm.Logit((upper > 0) * 1.0, abs(upper)).fit(disp=False, tol=1e-12)
    shares = (d * expit(-logistic.params[0] * d)).sum(axis=1)
    fitted = DESIGN.fit(DATA, method="pairwise")[ODDS]
    assert fitted.estimate == pytest.approx(logistic.params[0], rel=1e-8)
    assert fitted.se == pytest.approx(np.linalg.norm(shares) * logistic.bse[0] ** 2, rel=1e-5)
    assert fitted.se > 10 * logistic.bse[0]


@pytest.mark.parametrize("seed", range(4))
def test_pairwise_survives_outliers_and_wild_weights(seed):
    rng = np.random.default_rng(seed)
    x, w = np.r_[1e8, rng.standard_cauchy(399)], rng.lognormal(0, 4, 400)
    y = 3 * x + rng.standard_cauchy(400)
    fit = Model("X -> Y").fit({"X": x, "Y": y, "w": w}, ODDS, method="pairwise", weights="w")
    d = np.subtract.outer(x, x) * np.subtract.outer(y, y)
    below, above = (w @ (d * expit(-k * fit[ODDS].estimate * d)) @ w for k in (0.9999, 1.0001))
    assert below * above < 0


@pytest.mark.parametrize("edge", ["Z -> R_X", "Z -> R_Y"])
def test_a_continuous_covariate_joins_the_side_where_it_cancels(edge):
    families = {"Z": "Normal(0, var=1)", "Y": "Normal(Z, var=1)", "X": "Normal(b*Y + Z, var=1)"}
    name, graph = edge[-3:], f"{REVERSED}; Z -> {{X Y}}; {edge}"
    responses = RESPONSES | {name: RESPONSES[name][:-2] + " + Z))"}
    data = Model(graph, families | responses, values={"b": 0.5}).simulate(2_000)
    near(
        Model(graph, families).fit(data, "logOR(X, Y | Z=3)", method="pairwise"),
        {"logOR(X, Y | Z=3)": 0.5},
    )
    with pytest.raises(UnjustifiedError, match="depends on both"):
        Model(f"{graph}; Z -> {{R_X R_Y}}").fit(data, "logOR(X, Y | Z=3)", method="pairwise")


def test_heavy_tails_are_not_taken_for_separation():
    rng = np.random.default_rng(15)
    x = rng.standard_t(1, (2, 300))[0]
    y = 2 * x / 3 + rng.normal(size=300)
    model = Model("X -> Y", {"X": "continuous", "Y": "Normal(a + b*X + c*X^2, var=v)"})
    odds = model.fit({"X": x, "Y": y}, ODDS, method="pairwise")[ODDS]
    assert abs(odds.estimate - 2 / 3) < 2 * odds.se < 0.3


def test_too_many_pairs_are_refused(monkeypatch):
    monkeypatch.setattr(pairs, "MAX_PAIRS", 1_000)
    with pytest.raises(LimitError, match="pairs of distinct rows"):
        DESIGN.fit(DATA, method="pairwise")
