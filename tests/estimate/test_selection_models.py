"""Closed forms, steep response curves, rivals and boundaries, against likelihoods in scipy."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, special, stats

from symident import Model, load
from symident.data.matching import read_sample
from symident.errors import InputError
from symident.estimate import bootstrap, mle, simulation
from symident.law.quadrature import steepness
from symident.law.quadrature.joint import numeric
from symident.law.quadrature.likelihood import Likelihood, Units
from symident.model.query_reader import read_query
from symident.numerics import quadrature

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
CELLS = {"Z": [0, 0, 0, 1, 1, 1], "Y": [0, 1, None, 0, 1, None]}


def fit(model, data, *queries, known=(), counts=None, **options):
    spec = replace(model.spec, known=known)
    queries = [read_query(spec, text) for text in queries]
    return mle.Estimator(spec, "mle", queries).fit(
        read_sample(spec, data, counts=counts), **options
    )[0]


def estimates(fitted, names):
    return [fitted.values[name].estimate for name in names.split()]


def skewed(seed, shape):
    """Return selection on the covariates alone, of a skewed outcome, and Heckman's loss."""
    rng = np.random.default_rng(seed)
    x, z, noise = rng.normal(size=(3, 250))
    y, seen = (
        x + 2 * rng.gamma(shape, size=250) / shape**0.5 - 2 * (shape**0.5 - 1),
        0.3 * x + 0.6 * z + noise > -0.3,
    )

    def loss(theta):
        b0, b1, s, g0, g1, g2, angle = theta
        gap, index = (y - b0 - b1 * x) / s, g0 + g1 * x + g2 * z
        chance = special.log_ndtr(index * np.cosh(angle) + gap * np.sinh(angle))
        shown = chance - gap**2 / 2 - np.log(2 * np.pi * s**2) / 2
        return -np.where(seen, shown, special.log_ndtr(-index)).sum()

    return {"X": x, "Z": z, "Y": np.where(seen, y, np.nan)}, loss


def tops(loss):
    starts = ([0, 1, 3, 0.3, 0.2, 0.1, 2.5], [2, 1, 2, 0.3, 0.3, 0.6, -0.2])
    fitted = [optimize.minimize(loss, start, jac="3-point") for start in starts]
    return sorted(fitted, key=lambda top: top.fun)


def test_a_selection_model_has_both_maxima_of_its_closed_form():
    data, loss = skewed(8, 3)
    (best, second), fitted = tops(loss), fit(HECKMAN, data)
    expected = [*best.x[:-1], math.tanh(best.x[-1])]
    assert expected[-1] > 0.98
    assert estimates(fitted, "b0 b1 s g0 g1 g2 rho") == pytest.approx(expected, abs=1e-4)
    assert fitted.log_likelihood == pytest.approx(-best.fun, abs=1e-6)
    (other,) = fitted.solutions
    assert other.log_likelihood == pytest.approx(-second.fun, abs=1e-6)
    assert second.fun - best.fun > 10
    assert fitted.values["rho"].lower > 0.9


def test_a_likelihood_that_rises_until_a_correlation_of_one_has_no_maximum():
    data, loss = skewed(10, 1)
    assert math.tanh(tops(loss)[0].x[-1]) > 1 - 1e-6
    fitted = fit(HECKMAN, data)
    assert np.isnan(estimates(fitted, "b0 rho")).all()
    assert "rho at the end of the range" in fitted.notes[0]


def test_an_interval_holds_a_maximum_that_the_data_do_not_reject():
    data, loss = skewed(7, 10)
    (best, second), fitted = tops(loss), fit(HECKMAN, data)
    assert 0.01 < second.fun - best.fun < 1.92
    assert abs(best.x[0] - second.x[0]) > 1
    for top in (best, second):
        assert fitted.values["b0"].lower < top.x[0] < fitted.values["b0"].upper
        assert fitted.values["rho"].lower < math.tanh(top.x[-1]) < fitted.values["rho"].upper


def test_an_interval_holds_both_of_two_equal_solutions():
    y = np.random.default_rng(0).normal(size=100)
    fitted = fit(Model("Y", {"Y": "Normal(m, var=s^2)"}), {"Y": y}, thorough=True).values
    reach = y.std() * (1 + 1.959964 / math.sqrt(200))
    assert [fitted["s"].lower, fitted["s"].upper] == pytest.approx([-reach, reach], 1e-5)
    assert fitted["m"].se == pytest.approx(y.std() / 10, 1e-5)


def test_a_bootstrap_interval_holds_them_too():
    spec = Model("Y", {"Y": "Normal(0, var=s^2)"}).spec
    sample = read_sample(spec, {"Y": np.random.default_rng(0).normal(size=100)})
    whole, starts = mle.Estimator(spec, "mle", ()).fit(sample, thorough=True)
    fitted = bootstrap.resampled(whole, spec, (), sample, 20, starts=starts).values["s"]
    assert fitted.lower < -abs(fitted.estimate) < abs(fitted.estimate) < fitted.upper


NETWORKS = {
    "a chain": (
        "A -> B -> C; {A B} -> R_A; R_B",
        {"A": "Normal(a, var=2)", "B": "Normal(b*A, sd=1)", "C": "Normal(c*B - 1, var=1)"}
        | {"R_A": "Bernoulli(1 - Phi(a*A - c*B))", "R_B": "Bernoulli(1/2)"},
    ),
    "a latent, and a child that has no closed form": (
        "U [latent]; U -> {A B C}; A -> B; B -> R_B",
        {"U": "Normal(0, var=1)", "A": "Bernoulli(expit(U))", "B": "Normal(a + b*U*A, var=1)"}
        | {"C": "Normal(c*U, var=1)", "R_B": "Bernoulli(Phi(c*B))"},
    ),
    "a vector": (
        "V -> R_V",
        {"V": "MultivariateNormal([a, 0], cov=[[2, 1], [1, 3]])"}
        | {"R_V": "Bernoulli(Phi(b*V[1] + c*V[2]/2))"},
    ),
}


@pytest.mark.parametrize("name", NETWORKS)
@settings(max_examples=3)
@given(theta=st.tuples(*[st.floats(-1, 1)] * 3))
def test_closed_forms_are_the_integrals(name, theta):
    spec = Model(*NETWORKS[name], values={"a": 0.3, "b": 1, "c": 0.5}).spec
    sample = simulation.as_sample(spec, simulation.simulate(spec, 12, 1))
    model, units = numeric(spec), Units.of(numeric(spec), sample)
    summed = Likelihood(model, units, closed_forms=False).at(np.array(theta), 4)
    for exact in (frozenset(), frozenset("C")):
        closed = Likelihood(model, units, exact=exact)
        assert closed.completions.has_closed_forms
        ours = closed.at(np.array(theta), 4)
        assert ours.value == pytest.approx(summed.value, abs=1e-7)
        assert ours.gradient == pytest.approx(summed.gradient, abs=1e-6)
        assert ours.hessian == pytest.approx(summed.hessian, abs=1e-5)


@pytest.mark.parametrize(
    ("curve", "chance"),
    [
        ("expit(a + b*Y)", special.expit),
        ("1 - exp(-exp(a + b*Y))", lambda u: -np.expm1(-np.exp(np.minimum(u, 50)))),
    ],
)
def test_a_steep_selection_has_the_maximum_of_a_fine_grid(curve, chance):
    rng = np.random.default_rng(1)
    y = rng.normal(size=400)
    seen, z = rng.random(400) < chance(20 * y + 4), np.linspace(-8, 8, 8001)
    weights = stats.norm.pdf(z) / stats.norm.pdf(z).sum()

    def loss(theta):
        m, s, a, b = theta
        shown = np.log(chance(a + b * y[seen]) / abs(s) + 1e-300) - ((y[seen] - m) / s) ** 2 / 2
        unseen = np.log(weights @ (1 - chance(a + b * (m + s * z))))
        return seen.sum() * math.log(2 * math.pi) / 2 - shown.sum() - (~seen).sum() * unseen

    best = optimize.minimize(loss, [0, 1, 4, 20], jac="3-point", tol=1e-8)
    model = Model("Y -> R_Y", {"Y": "Normal(m, sd=s)", "R_Y": f"Bernoulli({curve})"})
    fitted = fit(model, {"Y": np.where(seen, y, np.nan)})
    assert best.x[-1] > 10
    assert estimates(fitted, "m s a b") == pytest.approx(best.x, rel=1e-3, abs=1e-4)
    assert fitted.log_likelihood == pytest.approx(-best.fun, abs=1e-3)


def test_a_maximum_that_another_rule_moves_is_withheld(monkeypatch):
    monkeypatch.setattr(quadrature, "FINEST", 1)
    monkeypatch.setattr(steepness, "_STEEP", math.inf)
    rng = np.random.default_rng(1)
    y = rng.normal(size=400)
    y[rng.random(400) < special.expit(6 * y**2 - 6)] = np.nan
    model = Model("Y -> R_Y", {"Y": "Normal(m, sd=s)", "R_Y": "Bernoulli(expit(6 - 6*Y^2))"})
    spec = model.spec
    fitted = mle.Estimator(spec, "mle", ()).fit(read_sample(spec, {"Y": y}), starts=[np.zeros(2)])[
        0
    ]
    assert np.isnan(estimates(fitted, "m s")).all()
    assert "had not settled" in fitted.notes[0]


def test_a_query_may_compare_a_square_a_product_or_an_exponential():
    x, noise = np.random.default_rng(0).normal(size=(2, 50))
    model = Model("X -> Y", {"X": "Normal(0, sd=1)", "Y": "Normal(k*X, sd=1)"})
    queries = ["P(Y^2>1)", "P(X*Y>0)", "P(exp(Y)>2)", "P(Y^2>-1)"]
    fitted = fit(model, {"X": x, "Y": x / 2 + noise}, *queries)
    k = fitted.values["k"].estimate
    tail = stats.norm(0, math.hypot(1, k)).sf
    expected = [2 * tail(1), 0.5 + math.atan(k) / math.pi, tail(math.log(2)), 1]
    assert estimates(fitted, " ".join(queries)) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("curve", ["logit", "probit"])
def test_an_interval_holds_the_level_place_where_selection_vanishes(curve):
    model = load(f"normal-selection-{curve}")
    data = model.simulate(400, seed=1)
    fitted, y = fit(model, data), data["Y"].dropna()
    at_random = stats.norm.logpdf(y, *stats.norm.fit(y)).sum()
    at_random += special.xlogy([len(y), 400 - len(y)], [len(y) / 400, 1 - len(y) / 400]).sum()
    assert 1 < fitted.log_likelihood - at_random < 1.92
    assert fitted.values["b"].lower < 0 < fitted.values["b"].estimate
    assert fitted.values["mu"].upper > y.mean()
    assert not fitted.solutions


def test_a_fit_that_does_not_converge_has_no_estimate():
    fitted = fit(Model("Y", {"Y": "Normal(m, var=v)"}), {"Y": [1.5, 1.5]})
    assert np.isnan(estimates(fitted, "m v")).all()


@pytest.mark.parametrize("third", ["Normal(~ U)", "Poisson(~ U)"])
def test_an_item_with_no_residual_variance_keeps_its_intercept_and_loading(third):
    rng = np.random.default_rng(0)
    u, noise = rng.normal(size=(2, 60))
    data = {"A": 1 + 2 * u, "B": u + noise, "C": rng.poisson(np.exp(1 + u / 2 - noise / 4))}
    items = {"A": "Normal(m + l*U, var=v)", "B": "Normal(~ U)", "C": third}
    model = Model("U [latent]; U -> {A B C}", {"U": "Normal(0, var=1)", **items})
    fitted, spread = fit(model, data), data["A"].std()
    expected = [0, data["A"].mean(), spread]
    assert np.abs(estimates(fitted, "v m l")) == pytest.approx(expected, abs=1e-4)
    assert fitted.values["m"].se == pytest.approx(spread / math.sqrt(60), 0.01)
    assert fitted.values["v"].upper > 0


def test_the_interval_under_weak_identification_holds_that_of_the_profile_likelihood():
    counts = np.array([132, 53, 83, 100, 66, 66])
    model = Model("Z -> Y -> R_Y", {"Z": 2, "Y": 2})
    fitted = fit(model, {**CELLS, "n": counts}, "P(Y=1)", counts="n")

    def slack(t):
        z, y0, y1, *seen = t
        joint = np.array([[1 - y0, y0], [1 - y1, y1]]) * [[1 - z], [z]]
        cells = np.c_[joint * seen, joint @ (1 - np.array(seen))].ravel()
        return (counts @ np.log(cells.clip(1e-9)) - fitted.log_likelihood + 3.8415 / 2) / 500

    def end(sign):
        best = optimize.minimize(
            lambda t: sign * ((1 - t[0]) * t[1] + t[0] * t[2]),
            [0.46, 0.29, 0.39, 0.69, 0.72],
            bounds=[(0.1, 1)] * 5,
            constraints={"type": "ineq", "fun": slack},
            tol=1e-10,
        )
        return sign * best.fun

    ours = fitted.values["P(Y=1)"]
    assert "Weak identification" in fitted.notes[0]
    assert ours.lower < end(1)
    assert ours.upper == pytest.approx(end(-1), abs=0.01)


@pytest.mark.parametrize("known", ["P(R_Y=1|Y=0) = 1", "P(R_Y=0|Y=0) = 0", "1 = P(R_Y=1|Y=0)"])
def test_a_known_probability_may_be_certain(known):
    model = Model("Y -> R_Y", {"Y": 2}, known=[known])
    fitted = model.fit({"Y": [0, 1, None], "n": [50, 20, 30]}, "P(Y=1)", counts="n")["P(Y=1)"]
    assert [fitted.estimate, fitted.se] == pytest.approx([0.5, 0.05], 1e-5)


def test_a_certainty_that_the_data_contradict_is_refused():
    model = Model("Y -> R_Y", {"Y": 2}, known=["P(Y=1) = 1"])
    with pytest.raises(InputError, match="positive likelihood"):
        model.fit({"Y": [0, 1, None], "n": [1, 2000, 30]}, "P(R_Y=1)", counts="n")
