"""A family that a user adds is fitted by its own law, whatever its arguments are called."""

import math
from dataclasses import replace

import numpy as np
import pytest
import sympy
from scipy import optimize, special, stats

from symident import Model
from symident.data.matching import read_sample
from symident.errors import InputError
from symident.estimate import mle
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


@pytest.fixture(autouse=True)
def families(monkeypatch):
    for build, names in ((rayleigh, "scale"), (lognormal, "shape rate"), (geometric, "rate")):
        keys = tuple(names.split())
        family = Family(build, f"New({names})", keys, (frozenset(keys),))
        monkeypatch.setitem(FAMILIES, build.__name__.title(), family)


def fit(family, y, *queries):
    spec = Model("Y", {"Y": family})._spec
    queries = [read_query(spec, text) for text in queries]
    return mle.fit(spec, read_sample(spec, {"Y": y}), queries=queries).values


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
        law = Model("X -> Y", {"Y": family})._spec.distributions["Y"]
        return law.is_exponential_in(symbol("X"))

    assert is_exponential("Gamma(shape=k, rate=exp(X))")
    assert is_exponential("Gamma(shape=k, mean=exp(a + X))")
    assert is_exponential("Normal(a*X, sd=s)")
    assert not is_exponential("Lognormal(k, exp(X))")
