"""Which fits may make do with one start."""

import numpy as np
import pytest
import sympy
from scipy import optimize

from symident import Model
from symident.estimate import maxima
from symident.model import families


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
