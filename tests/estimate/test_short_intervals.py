"""Intervals where a normal one is too short, and fits that reach no maximum."""

import numpy as np
import pytest
from scipy import optimize, special, stats

from symident import Model, load
from symident.estimate import methods, simulation
from symident.model.query_reader import read_query

HECKMAN = Model(
    "X -> Y -> R_Y; {X Z} -> R_Y",
    {
        "X": "continuous",
        "Z": "continuous",
        "Y": "Normal(b0 + b1*X, sd=s)",
        "R_Y": "Bernoulli(Phi((g0 + g1*X + g2*Z + rho*(Y - b0 - b1*X)/s)/sqrt(1 - rho^2)))",
    },
    parameters={"rho": "(-1, 1)"},
)


def selected(rho, size=300):
    x, z, u, e = np.random.default_rng(1).normal(size=(4, size))
    seen = 0.3 + 0.5 * x + 0.5 * z + rho * u + np.sqrt(1 - rho**2) * e > 0
    return {"X": x, "Z": z, "Y": np.where(seen, x + u, np.nan)}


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


def test_a_local_verdict_names_its_parameters_and_conditions_name_their_query():
    fit = HECKMAN.fit(selected(0.5), "b1", timeout=100)
    assert "other values of b0, s, g0, g1, g2 and rho may" in fit.summary(200)
    assert any(note.startswith("The query b1 is identified provided") for note in fit.notes)


@pytest.mark.parametrize(
    "options",
    [{}, {"bootstrap": 40}, *({"method": m} for m in ("em", "ignorable", "multiple-imputation"))],
)
def test_a_fit_with_no_maximum_has_no_number(options):
    model = Model("Y; R_Y", {"Y": "Normal(m, var=v)"})
    fit = model.fit({"Y": [1.5, 1.5, None]}, "m", **options)
    assert (fit.converged, fit.estimates, fit.log_likelihood) == (False, {}, None)
    assert "No maximum" in fit.withheld["m"]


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


def test_no_interval_leaves_out_a_solution_that_fits_as_well():
    x, noise = np.random.default_rng(0).normal(size=(2, 100))
    data = {"X": x, "Y": np.where(np.arange(100) % 10, 4 * x + noise, np.nan)}
    model = Model("X -> Y; R_Y", {"X": "continuous", "Y": "Normal(b^2*X, var=v)"})
    imputed = model.fit(data, "b", method="multiple-imputation")["b"]
    assert imputed.lower < -2 and imputed.upper > 2
    weighted = model.fit(data, ["b", "b^2"], method="gee")
    assert weighted["b"].lower is None
    assert weighted["b^2"].lower < 4 < weighted["b^2"].upper


@pytest.mark.parametrize("level", [0, 1])
def test_an_event_that_never_varies_has_no_interval_of_no_width(level):
    data = {"Z": [0, 0, 0, 1, 1], "Y": [0, 1, None, 0, None], "n": [30, 20, 10, 12, 20]}
    model, query = Model("Z -> {Y R_Y}", {"Z": 2, "Y": 2}), f"P(Y={level} | Z=1)"
    fitted = model.fit(data, query, counts="n", method="eif")[query]
    assert (fitted.estimate, fitted.lower) == (pytest.approx(1 - level), None)


def test_a_model_file_may_have_decimals_as_levels(tmp_path):
    path = tmp_path / "dose.toml"
    path.write_text('graph = "D; R_D"\n[variables]\nD = [10.0, -2, 0.50]\n', encoding="utf-8")
    fit = load(path).fit({"D": [10, -2, 0.5, 0.5, None]}, "E[D]")
    assert fit["E[D]"].estimate == pytest.approx(9 / 4)
