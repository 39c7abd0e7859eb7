"""The confidence interval against closed forms."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

from symident import Model

SELF = Model("Y -> R_Y", {"Y": 2})
SEEN = Model("Y", {"Y": 2})


def interval(model, counts, **keys):
    return model.bounds({"Y": [1, 0, None], "n": counts}, "P(Y=1)", counts="n", **keys).interval


def test_each_end_is_that_of_a_binomial_share():
    low, high = interval(SELF, [3000, 5000, 2000])
    assert low == pytest.approx(stats.binomtest(3000, 10_000).proportion_ci().low, abs=1e-4)
    assert high == pytest.approx(stats.binomtest(5000, 10_000).proportion_ci().high, abs=1e-4)


def test_an_empty_cell_leaves_room():
    low, high = interval(SELF, [0, 40, 0])
    assert low == 0
    assert high == pytest.approx(stats.binomtest(0, 40).proportion_ci().high, abs=1e-3)


def test_equal_pieces_raise_the_critical_value():
    """Each of 3 levels of Z bounds P(Y=1) below by 0.3, so all three must move."""
    data = {"Z": np.repeat(range(3), 3), "Y": [1, 0, None] * 3, "n": [30_000, 50_000, 20_000] * 3}
    result = Model("Z -> R_Y; Y -> R_Y", {"Z": 3, "Y": 2}).bounds(data, "P(Y=1)", counts="n")
    margin = np.sqrt(stats.chi2.ppf(0.95, 3) * 0.3 * 0.7 / 300_000)
    assert 0.3 - result.interval[0] == pytest.approx(margin, rel=0.01)


def test_a_probit_slope_gets_its_likelihood_interval():
    ones, sizes, z = np.array([300, 520, 690]), 1000, np.arange(3)

    def deviance(slope):
        def loss(a):
            return -2 * stats.binom.logpmf(ones, sizes, special.ndtr(a + slope * z)).sum()

        return optimize.minimize_scalar(loss, (-1, 0)).fun

    model = Model("Z -> Y", {"Z": 3, "Y": "Bernoulli(Phi(a + b*Z))"})
    data = {"Z": [*z, *z], "Y": [1] * 3 + [0] * 3, "n": [*ones, *(sizes - ones)]}
    result = model.bounds(data, "b", counts="n")
    rises = [deviance(end) - deviance(result.lower) for end in result.interval]
    assert rises == pytest.approx([3.84, 3.84], abs=0.1)


def test_clusters_and_weights_give_the_sandwich():
    rng, cluster = np.random.default_rng(0), np.repeat(range(400), 20)
    y = rng.random(8000) < rng.beta(2, 2, 400)[cluster]
    data = pd.DataFrame({"Y": y.astype(int), "c": cluster, "w": rng.uniform(1, 4, 400)[cluster]})
    result = SEEN.bounds(data, "P(Y=1)", weights="w", cluster="c")
    totals = (data.w * (data.Y - result.lower)).groupby(data.c).sum() / data.w.sum()
    assert np.ptp(result.interval) / 2 == pytest.approx(1.966 * totals.std() * 20, rel=0.04)


def test_each_sample_has_its_own_size():
    files = [{"name": "a", "sees": ["X"]}, {"name": "b", "sees": ["Y"]}]
    data = {"a": {"X": [0, 1], "n": [5000, 5000]}, "b": {"Y": [0, 1], "n": [32_000, 8000]}}
    model = Model("X -> Y", {"X": 2, "Y": 2}, samples=files)
    low, high = model.bounds(data, "P(X=1) - P(Y=1)", counts="n").interval
    assert (high - low) / 2 == pytest.approx(1.96 * np.sqrt(0.25 / 1e4 + 0.16 / 4e4), rel=0.01)


def test_probabilities_get_no_interval():
    result = SELF.bounds({"Y": [1, 0, None], "p": [0.3, 0.5, 0.2]}, "P(Y=1)", counts="p")
    assert json.loads(result.to_json())["interval"] is None
    assert "holds probabilities" in result.notes[-1]
