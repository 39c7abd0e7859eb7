"""A family that a user adds works in every command, whatever its arguments are called."""

import inspect
import json
import math
from dataclasses import replace

import numpy as np
import pytest
import sympy
from scipy import optimize, special, stats

import symident
from symident import Model
from symident.data.matching import read_sample
from symident.errors import InputError
from symident.estimate.likelihood import mle
from symident.model.families import FAMILIES, Distribution, Family
from symident.model.functions import symbol
from symident.model.query_reader import read_query


def rayleigh(scale):
    return Distribution(
        powers=lambda x: [(x[0], 1), (scale, -2), (sympy.E, -(x[0] ** 2) / (2 * scale**2))],
        arguments={"scale": scale},
        mean=[scale * sympy.sqrt(sympy.pi / 2)],
        positive={"the scale": scale},
        kind="positive",
        quantile=lambda u, a: [a["scale"] * np.sqrt(-2 * np.log1p(-u[0]))],
    )


def lognormal(shape, rate):
    return Distribution(
        powers=lambda x: [
            (2 * sympy.pi, -sympy.S.Half),
            (shape * x[0], -1),
            (sympy.E, -(sympy.log(rate * x[0]) ** 2) / (2 * shape**2)),
        ],
        arguments={"shape": shape, "rate": rate},
        mean=[sympy.exp(shape**2 / 2) / rate],
        positive={"the shape": shape, "the rate": rate},
        kind="positive",
        quantile=lambda u, a: [np.exp(a["shape"] * special.ndtri(u[0])) / a["rate"]],
    )


def geometric(rate):
    return Distribution(
        powers=lambda x: [(1 - sympy.exp(-rate), 1), (sympy.E, -rate * x[0])],
        arguments={"rate": rate},
        mean=[1 / (sympy.exp(rate) - 1)],
        positive={"the rate": rate},
        kind="count",
        quantile=lambda u, a: [np.floor(-np.log1p(-u[0]) / a["rate"])],
    )


def ladder(ratio):
    """On 0, 1 and 2, each value is `ratio` times as likely as the one before."""
    total = 1 + ratio + ratio**2
    return Distribution(
        powers=lambda x: [(ratio, x[0]), (total, -1)],
        arguments={"ratio": ratio},
        mean=[(ratio + 2 * ratio**2) / total],
        positive={"the ratio": ratio},
        points=[(0,), (1,), (2,)],
    )


def coin(odds):
    return Distribution(
        powers=lambda x: [(odds, x[0]), (1 + odds, -1)],
        arguments={"odds": odds},
        mean=[odds / (1 + odds)],
        positive={"the odds": odds},
        points=[(0,), (1,)],
    )


@pytest.fixture(autouse=True)
def families(monkeypatch):
    for build in (rayleigh, lognormal, geometric, ladder, coin):
        keys = tuple(inspect.signature(build).parameters)
        family = Family(build, "New(...)", keys, (frozenset(keys),), {keys[-1]: "log"})
        monkeypatch.setitem(FAMILIES, build.__name__.title(), family)


def fit(family, y, *queries):
    spec = Model("Y", {"Y": family}).spec
    queries = [read_query(spec, text) for text in queries]
    return mle.Estimator(spec, "mle", queries).fit(read_sample(spec, {"Y": y}))[0].values


def test_a_tail_of_the_rayleigh_law():
    y = stats.rayleigh.rvs(scale=2, size=200, random_state=0)
    found = fit("Rayleigh(s)", y, "P(Y>1)")["P(Y>1)"]
    s = math.sqrt(np.mean(y**2) / 2)
    tail = stats.rayleigh.sf(1, scale=s)
    assert [found.estimate, found.se] == pytest.approx([tail, tail / s**2 / 2 / 200**0.5], 1e-5)


def test_shape_and_rate_do_not_make_a_gamma_law():
    y = stats.lognorm.rvs(0.6, scale=2, size=200, random_state=0)
    found = fit("Lognormal(k, r)", y, "P(Y>3)")["P(Y>3)"]
    assert found.estimate == pytest.approx(stats.norm.sf(math.log(3), *stats.norm.fit(np.log(y))))


def test_a_rate_does_not_make_a_poisson_law():
    y = stats.geom.rvs(0.05, size=200, random_state=0) - 1
    found, p = fit("Geometric(r)", y, "E[Y]", "P(Y>40)"), 1 / (1 + y.mean())
    assert found["E[Y]"].estimate == pytest.approx(y.mean())
    assert found["P(Y>40)"].estimate == pytest.approx(stats.geom.sf(41, p))


def test_gee_matches_the_mean_of_the_rayleigh_law():
    model = Model("Y; R_Y", {"Y": "Rayleigh(s)"}, query="s", values={"s": 2, "P(R_Y=1)": "3/4"})
    data = model.simulate(400)
    found = model.fit(data, method="gee")["s"].estimate
    assert found == pytest.approx(data.Y.mean() / math.sqrt(math.pi / 2))


def test_a_family_that_is_defined_again_is_fitted_by_its_new_law(monkeypatch):
    data = {"Y": [1.0, 2.0, None, 3.0, 6.0] * 20}
    for unit in (1, 2):
        family = replace(FAMILIES["Rayleigh"], build=lambda scale, k=unit: rayleigh(k * scale))
        monkeypatch.setitem(FAMILIES, "Rayleigh", family)
        fit = Model("Y; R_Y", {"Y": "Rayleigh(s)"}, query="s").fit(data, method="gee")
        assert fit["s"].estimate == pytest.approx(3 / unit / math.sqrt(math.pi / 2))


def test_gee_matches_the_variance_of_the_family_and_not_of_a_gamma_law():
    y = stats.lognorm.rvs(0.6, scale=2, size=300, random_state=0)
    model = Model("Y; R_Y", {"Y": "Lognormal(k, r)"}, query="parameters")
    found = model.fit({"Y": np.r_[y, [np.nan] * 50]}, ["k", "r"], method="gee")
    k = optimize.brentq(lambda k: math.expm1(k * k) - y.var() / y.mean() ** 2, 0.1, 2)
    expected = [k, math.exp(k * k / 2) / y.mean()]
    assert [found["k"].estimate, found["r"].estimate] == pytest.approx(expected, 1e-5)


def test_zero_is_in_the_support_only_where_the_density_is_positive():
    with pytest.raises(InputError, match="above 0"):
        fit("Lognormal(shape=1, rate=r)", [0.0, 1.0, 2.0])
    assert fit("Exponential(r)", [0.0, 1.0, 2.0])["r"].estimate == pytest.approx(1)


def test_a_rate_does_not_make_a_natural_exponential_family():
    def is_exponential(family):
        law = Model("X -> Y", {"Y": family}).spec.distributions["Y"]
        return law.is_exponential_in(symbol("X"))

    assert is_exponential("Gamma(shape=k, rate=exp(X))")
    assert is_exponential("Gamma(shape=k, mean=exp(a + X))")
    assert is_exponential("Normal(a*X, sd=s)")
    assert not is_exponential("Lognormal(k, exp(X))")


SLOPES = {"Y.intercept": 0, "Y.X": "log(2)"}
MEANS = {"Rayleigh": (math.sqrt(math.pi / 2), math.sqrt(2 * math.pi)), "Ladder": (1, 10 / 7)}
"""The mean of Y at each X, from its scale or its ratio, which is 1 and then 2."""
LOG_ODDS_RATIO = {"Rayleigh": 9 / 8, "Ladder": math.log(2)}
"""Of Y=2 against Y=1."""
CRISS_CROSS = "X -> Y -> R_X -> R_Y; X -> R_Y"


def at_random(family):
    values = {"P(X=1)": "1/2", **SLOPES, "R_Y.intercept": 0, "R_Y.X": "log(3)"}
    variables = {"X": 2, "Y": f"{family}(~ X)", "R_Y": "Coin(~ X)"}
    return Model("X -> {Y R_Y}", variables, query="E[Y]", values=values)


def ideal(family, x, size):
    """Return evenly spaced quantiles of Y at one X."""
    chances = (np.arange(size) + 0.5) / size
    if family == "Rayleigh":
        return stats.rayleigh.ppf(chances, scale=2**x)
    masses = 2.0 ** (x * np.arange(3))
    return np.searchsorted(masses.cumsum() / masses.sum(), chances).astype(float)


def survey(family):
    """Return 420 units at each X, of which a half and three quarters are seen."""
    y = [*ideal(family, 0, 210), *[np.nan] * 210, *ideal(family, 1, 315), *[np.nan] * 105]
    return {"X": np.repeat([0, 1], 420), "Y": np.array(y)}


@pytest.mark.parametrize("family", MEANS)
class TestEveryCommand:
    def test_check_and_verify(self, family):
        result = at_random(family).check()
        assert (result.verdict, result.rank, result.mechanism) == ("identified", 5, "MAR")
        assert result.complete_cases is False and symident.verify(result)
        censored = Model("Y -> R_Y", {"Y": f"{family}(s)"}).check("E[Y]")
        assert (censored.unique, censored.mechanism) == (False, "MNAR")
        assert censored.counterexample and symident.verify(censored)

    def test_standard_errors_at_values(self, family):
        errors = at_random(family).check("Y.X", at_values=True).at_values["standard_errors"]
        information = {"Rayleigh": 4, "Ladder": 2 / 3}[family]
        assert errors["Y.intercept"] == pytest.approx((250 * information) ** -0.5, rel=0.005)

    def test_known_sets_and_jacobian(self, family):
        model = Model(CRISS_CROSS, {"X": "Bernoulli(p)", "Y": f"{family}(~ X)"})
        sets = [known for known, _ in model.known_sets("parameters", using="P(X|Y)").sets]
        assert sets == [("p",), ("Y.intercept",), ("Y.X",)][: 3 if family == "Rayleigh" else 2]
        assert model.jacobian(using="P(X|Y)").rank == 2

    def test_suggest(self, family):
        suggestions = Model("Y -> R_Y", {"Y": f"{family}(s)"}, query="E[Y]").suggest(most=1)
        drops = [each for each in suggestions if each.changes[0].kind == "drop"]
        assert [each.verdict for each in drops] == ["identified"]

    def test_simulate(self, family):
        groups = at_random(family).simulate(20_000).groupby("X").Y
        assert list(groups.mean()) == pytest.approx(MEANS[family], abs=0.04)
        assert list(groups.count() / groups.size()) == pytest.approx([0.5, 0.75], abs=0.015)

    @pytest.mark.parametrize("method", ["mle", "em", "gee", "eif", "ignorable"])
    def test_fit_a_mean(self, family, method):
        estimate = at_random(family).fit(survey(family), method=method)["E[Y]"].estimate
        assert estimate == pytest.approx(np.mean(MEANS[family]), rel=0.001)

    def test_fit_for_comparison(self, family):
        model, means = at_random(family), MEANS[family]
        alone = Model("Y; R_Y", {"Y": f"{family}(s)"}, query="E[Y]")
        data = {"Y": [*ideal(family, 1, 70), *[np.nan] * 7]}
        imputed = alone.fit(data, method="multiple-imputation")["E[Y]"]
        assert imputed.estimate == pytest.approx(means[1], abs=imputed.se / 4)
        biased = model.fit(survey(family), method="complete-case")["E[Y]"]
        assert biased.estimate == pytest.approx(np.average(means, weights=[2, 3]), rel=0.001)
        full = {"X": np.repeat([0, 1], 420), "Y": [*ideal(family, 0, 420), *ideal(family, 1, 420)]}
        oracle = model.fit(full, method="oracle")["E[Y]"]
        assert oracle.estimate == pytest.approx(np.mean(means), rel=0.001)

    @pytest.mark.parametrize("method", ["pairwise", "gee", "optimal-gee"])
    def test_fit_an_odds_ratio_in_the_criss_cross(self, family, method):
        variables = {"X": "Bernoulli(p)", "Y": f"{family}(~ X)", "R_X": "Coin(exp(a + b*Y))"}
        variables["R_Y"] = "Coin(~ X + R_X)"
        values = {"p": 0.5, **SLOPES, "a": 0, "b": 0.5}
        values |= {"R_Y.intercept": 0, "R_Y.X": 1, "R_Y.R_X": 1}
        model, query = Model(CRISS_CROSS, variables, values=values), "logOR(X, Y=2:1)"
        fitted = model.fit(model.simulate(2_000), query, method=method)[query]
        assert fitted.se < 0.12
        assert fitted.estimate == pytest.approx(LOG_ODDS_RATIO[family], abs=2.5 * fitted.se)

    def test_files_pictures_and_pages(self, family, run, tmp_path):
        model, path, page = at_random(family), tmp_path / "model.toml", tmp_path / "page.html"
        path.write_text(model.to_toml())
        assert symident.load(path).simulate(50).equals(model.simulate(50))
        assert '"X" -> "Y"' in model.draw("dot")
        assert run("report", path, "--out", page).exit_code == 0
        assert f"{family}(~ X)" in page.read_text() and "Identified" in page.read_text()
        assert "| identified | 5 | 5 |" in run("tables", path).output


def test_coarse_data_under_a_new_finite_family(run, tmp_path):
    model, data = tmp_path / "model.toml", tmp_path / "data.csv"
    model.write_text(Model("Y; R_Y", {"Y": "Ladder(s)"}).to_toml())
    data.write_text("Y,n\n0,10\n1,20\n2,40\nNA,30\n")
    answer = run("coarse", model, data, "--counts", "n", "--replicates", 0, "--json")
    law = json.loads(answer.output)["estimates"]["strong"]
    assert law == {"Y=0": "1/7", "Y=1": "2/7", "Y=2": "4/7"}


def test_bounds_under_a_new_finite_family():
    """Each level must have at least the chance of being seen at it, so s is from 1/2 to 2."""
    data = {"Y": [0, 1, 2, None], "n": [1, 1, 1, 4]}
    bounds = Model("Y -> R_Y", {"Y": "Ladder(s)"}).bounds(data, "E[Y]", counts="n")
    assert (bounds.lower, bounds.upper) == pytest.approx((4 / 7, 10 / 7), abs=1e-3)
