"""Intervals under heavy weights, and what a fit or a range says before its numbers."""

import numpy as np
import pytest
from scipy.special import expit

import symident
from symident import Model
from symident.estimate import coefficients, methods, simulation
from symident.identify import planner
from symident.model.query_reader import read_query

DESIGN = symident.load("criss-cross-simulation")
STRATA = Model("Z -> {Y R_Y}", {"Z": 2, "Y": 2})
CELLS = {"Z": [0, 0, 0, 1, 1, 1], "Y": [0, 1, None] * 2}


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


def test_too_few_resamples_give_no_percentile_interval():
    data = CELLS | {"n": [60, 40, 10, 30, 40, 10]}
    few, enough = (STRATA.fit(data, "E[Y]", counts="n", bootstrap=k)["E[Y]"] for k in (38, 39))
    assert few.se and few.lower is None
    assert enough.lower < enough.estimate < enough.upper


def test_a_regression_under_mar_asks_the_checker_nothing(monkeypatch):
    rng = np.random.default_rng(0)
    data = {f"X{k}": rng.normal(size=300) for k in range(4)}
    data |= {f"F{k}": rng.integers(3, size=300) for k in range(5)} | {"T": np.arange(300) % 2}
    dummies = [data[f"F{k}"] == level for k in range(5) for level in (1, 2)]
    design = np.array([data["T"], np.ones(300), *(data[f"X{k}"] for k in range(4)), *dummies]).T
    y, seen = data["T"] + rng.normal(size=300), rng.random(300) < expit(1 + data["X0"])
    variables = {"T": 2, "Y": f"Normal(~ {' + '.join(data)})"} | {f"F{k}": 3 for k in range(5)}
    model = Model(f"{{{' '.join(data)}}} -> {{Y R_Y}}", variables)
    monkeypatch.delattr(planner, "check")
    fit = model.fit(data | {"Y": np.where(seen, y, np.nan)}, "Y.T")
    assert fit["Y.T"].estimate == pytest.approx(np.linalg.lstsq(design[seen], y[seen])[0][0])
    assert (fit.verdicts, fit.notes, len(fit.estimates)) == ({"Y.T": "generic"}, (), 17)


@pytest.mark.parametrize(
    ("graph", "variables", "names"),
    [
        ("X -> {Y R_Y}", {"Y": "Normal(a + b*X, var=v)"}, "abv"),
        ("X -> {Y R_X}", {"Y": "Poisson(exp(a + b*X))"}, "ab"),
        ("X -> Y -> R_Y", {"Y": "Normal(a + b*X, var=v)"}, ""),
        ("X -> Y -> R_X", {"Y": "Normal(a + b*X, var=v)"}, ""),
        ("X -> {Y R_Y}", {"Y": "Normal(a + b*X, var=v^2)"}, ""),
        ("X -> {Y R_Y}", {"Y": "Normal((a + b)*X, var=v)"}, ""),
        ("X -> {Y R_Y}", {"X": 2, "Y": "Normal(a*X + b*X^2, var=v)"}, ""),
        ("X -> {R_X R_Y}; R_X -> R_Y; Y", {"R_Y": "Bernoulli(expit(a*X + b*R_X))"}, ""),
    ],
)
def test_only_plain_regressions_go_unchecked(graph, variables, names):
    assert coefficients.identified(Model(graph, variables).spec) == set(names)


def test_a_time_out_is_not_called_a_verdict():
    model = Model("X -> Y -> R_Y", {"X": 2, "Y": "Bernoulli(expit(c + d*X))"})
    data = {"X": CELLS["Z"], "Y": CELLS["Y"], "n": [60, 20, 20, 20, 50, 30]}
    fit = model.fit(data, "d", counts="n", timeout=1e-9)
    assert fit.timed_out == ("d",)
    assert "Time ran out" in fit.summary().splitlines()[1]
    assert "Undecided" not in fit.summary() and "ocally" not in fit.summary()
    assert str(model.check("d", timeout=1e-9)).startswith("Undecided: time ran out")
    assert "No change that was tried" not in str(model.suggest("d", timeout=1e-9))


def test_a_grid_on_a_log_odds_ratio_is_identified_at_each_point():
    model, data = Model("Z -> Y; {Z Y} -> R_Y"), CELLS | {"n": [40, 30, 20, 25, 50, 15]}
    fits = model.fit(data, "P(Y=1 | Z=1)", counts="n", grid={"logOR(Y, R_Y | Z=1)": [-1, 0.3, 2]})
    for fit, log_ratio in zip(fits, (-1, 0.3, 2), strict=True):
        unseen = expit(np.log(50 / 25) - log_ratio)
        assert fit.verdicts["P(Y=1 | Z=1)"] == "identified"
        assert fit["P(Y=1 | Z=1)"].estimate == pytest.approx((50 + 15 * unseen) / 90)


def test_equal_log_odds_ratios_stay_equal_for_the_check():
    model, data = Model("Z -> Y; {Z Y} -> R_Y"), CELLS | {"n": [40, 30, 20, 25, 50, 15]}
    known = ["logOR(Y, R_Y | Z=0) = 1", "logOR(Y, R_Y | Z=1) = 1"]
    known += ["OR(Y, R_Y | Z=0) = OR(Y, R_Y | Z=1)"]
    assert model.fit(data, "P(Y=1)", counts="n", known=known).verdicts == {"P(Y=1)": "identified"}


def test_a_known_logarithm_that_is_no_tilt_is_checked_at_a_fraction():
    model, data = Model("Z -> Y -> R_Y"), CELLS | {"n": [40, 30, 20, 25, 50, 15]}
    fit = model.fit(data, "P(Y=1)", counts="n", known="logOR(Z, Y) = 1")
    assert fit.verdicts == {"P(Y=1)": "generic"}


def test_a_working_model_is_stated_before_the_numbers():
    fit = symident.load("criss-cross").fit(DESIGN.simulate(2_000), "E[X | Y]", method="gee")
    assert "the log odds of R_Y are linear in X" in fit.assumptions
    assert fit.summary().splitlines()[1].startswith("The estimates also assume that")


def test_completeness_is_stated_before_the_numbers():
    z, noise = np.random.default_rng(0).normal(size=(2, 200))
    y = np.where(np.arange(200) % 4, z + noise, np.nan)
    fit = Model("Z -> Y -> R_Y").fit({"Z": z, "Y": y}, "target")
    assert fit.verdicts["target"] == "conditional"
    assert "complete" in fit.assumptions[0]


def test_a_range_covers_the_table_that_was_rounded():
    model, data = Model("Z -> Y -> R_Y").with_levels(2), {"Z": CELLS["Z"], "Y": CELLS["Y"]}
    rounded = model.bounds(
        data | {"n": [0.1, 0.167, 0.067, 0.2, 0.333, 0.133]}, "P(Y=1)", counts="n"
    )
    assert rounded.lower <= 0.5 and 0.7 <= rounded.upper < 0.72
    assert rounded.lower > 0.48


def test_a_range_that_time_cut_short_says_so_first():
    model = Model("Z -> Y -> R_Y").with_levels(2)
    fitted = model.bounds(CELLS | {"n": [3, 5, 2, 6, 1, 4]}, "P(Y=1)", counts="n", timeout=1e-9)
    assert str(fitted).startswith("Time ran out")
