"""Intervals where some units are seldom seen."""

import numpy as np
import pytest
from scipy.special import expit

from symident import Model
from symident.estimate import methods, simulation
from symident.model.query_reader import read_query
from tests.estimate.examples import CELLS, DESIGN, STRATA


def test_gee_covers_under_heavy_weights():
    """The plain sandwich covers about 87% here."""
    spec, hits = DESIGN.spec, []
    estimator = methods.weighted(spec, "gee", [read_query(spec, "alpha")])
    for seed in range(300):
        sample = simulation.as_sample(spec, simulation.simulate(spec, 1_000, seed))
        with np.errstate(all="ignore"):
            fitted = estimator(sample).values["alpha"]
        hits.append(fitted.lower <= -1.4 <= fitted.upper)
    assert 0.92 <= np.mean(hits) <= 0.98


def test_a_rare_stratum_adds_one_unit_of_its_weight():
    fitted = STRATA.fit(CELLS | {"n": [6, 4, 190, 300, 400, 100]}, "E[Y]", counts="n", method="eif")
    p, shares, seen = np.array([0.4, 4 / 7]), np.array([0.2, 0.8]), np.array([10, 700])
    sandwich = shares**2 @ (p * (1 - p) / seen) + shares @ (p - shares @ p) ** 2 / 1_000
    assert fitted["E[Y]"].se ** 2 == pytest.approx(sandwich + 20 * 19 * 0.24 / 1_000**2)


@pytest.mark.parametrize("resamples", [0, 40])
@pytest.mark.parametrize("method", ["gee", "eif"])
def test_there_is_no_interval_where_many_units_are_almost_never_seen(method, resamples):
    rng = np.random.default_rng(0)
    x = rng.normal(size=300)
    y = np.where(rng.random(300) < expit(4 * x - 1), x + rng.normal(size=300), np.nan)
    model = Model("X -> {Y R_Y}", {"R_Y": "Bernoulli(~ X)"})
    fit = model.fit({"X": x, "Y": y}, "E[Y]", method=method, bootstrap=resamples)
    assert (fit["E[Y]"].se, fit["E[Y]"].lower) == (None, None)
    assert "too few for standard errors" in " ".join(fit.notes)


def test_gee_covers_in_the_samples_that_just_get_an_interval():
    """Most samples here get none. The others are those that understate how rare some units are."""
    model = Model(
        "Y -> X; Y -> R_X -> R_Y; X -> R_Y",
        {
            "Y": "Normal(2, var=1)",
            "X": "Normal(alpha + beta*Y, var=v)",
            "R_X": "Bernoulli(expit(Y - 1/2))",
            "R_Y": "Bernoulli(~ R_X + X)",
        },
        values={"alpha": -1.4, "beta": 0.9, "v": 8.19}
        | {"R_Y.intercept": 2, "R_Y.R_X": -1, "R_Y.X": 1},
    )
    spec, hits = model.spec, []
    estimator = methods.weighted(spec, "gee", [read_query(spec, "alpha")])
    for seed in range(7_000, 7_500):
        with np.errstate(all="ignore"):
            sample = simulation.as_sample(spec, simulation.simulate(spec, 100, seed))
            fitted = estimator(sample).values["alpha"]
        if fitted.se is not None:
            hits.append(fitted.lower <= -1.4 <= fitted.upper)
    assert len(hits) > 30
    assert np.mean(hits) >= 0.92
