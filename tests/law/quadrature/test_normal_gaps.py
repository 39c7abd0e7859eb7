"""Visits with gaps in many patterns, against the multivariate normal law."""

import numpy as np
import pytest
from scipy import stats

from symident import Model
from symident.data.matching import read_sample
from symident.law.quadrature.joint import numeric
from symident.law.quadrature.likelihood import Likelihood, Units

GRAPH = "X -> {A B}; A -> {B C D}; B -> {C D}; C -> D; R_A; R_B; R_C; R_D"
CHAIN = {
    "X": "continuous",
    "A": "Normal(a*X, var=u)",
    "B": "Normal(b*X*A + 1, var=exp(w*X))",
    "C": "Normal(c*A - B, sd=s)",
    "D": "Normal(d*(A + B) + C/2, var=u)",
}
VALUES = {"a": 0.5, "u": 2, "b": -0.7, "w": 0.3, "c": 1.2, "s": 0.4, "d": 0.6}


def likelihood(variables, **options):
    rng, spec = np.random.default_rng(0), Model(GRAPH, variables).spec
    data = {name: np.where(rng.random(40) < 0.6, rng.normal(size=40), np.nan) for name in "ABCD"}
    data["X"], model = rng.normal(size=40), numeric(spec, True)
    units = Units.of(model, read_sample(spec, data))
    return Likelihood(model, units, **options), model.vector(VALUES), data


def joint_density(x, y):
    a, u, b, w, c, s, d = VALUES.values()
    slopes = [[0, 0, 0, 0], [b * x, 0, 0, 0], [c, -1, 0, 0], [d, d, 0.5, 0]]
    spread, seen = np.linalg.inv(np.eye(4) - slopes), ~np.isnan(y)
    mean, cov = spread @ [a * x, 1, 0, 0], spread * [u, np.exp(w * x), s**2, u] @ spread.T
    return stats.multivariate_normal.logpdf(y[seen], mean[seen], cov[seen][:, seen])


def test_the_density_and_its_derivatives_are_exact():
    exact, theta, data = likelihood(CHAIN)
    here, rows = exact.at(theta, 0), np.array([data[name] for name in "ABCD"]).T
    logs = [joint_density(x, y) for x, y in zip(data["X"], rows, strict=True) if any(y == y)]
    assert exact.completions.is_exact
    assert here.value == pytest.approx(sum(logs) / 40, rel=1e-12)
    for k, step in enumerate(1e-6 * np.eye(len(theta))):
        above, below = exact.at(theta + step, 0), exact.at(theta - step, 0)
        assert here.gradient[k] == pytest.approx((above.value - below.value) / 2e-6, abs=1e-6)
        assert here.hessian[k] == pytest.approx((above.gradient - below.gradient) / 2e-6, abs=1e-5)


@pytest.mark.parametrize("last", ["Normal(d*A*B + C/2, var=u)", "Normal(d*(A + B), var=exp(C/4))"])
def test_a_law_that_is_not_linear_in_a_gap_is_left_to_quadrature(last):
    mixed, theta, _ = likelihood(CHAIN | {"D": last})
    plain = likelihood(CHAIN | {"D": last}, closed_forms=False)[0]
    assert not mixed.completions.is_exact
    assert mixed.at(theta, 1).value == pytest.approx(plain.at(theta, 1).value, abs=1e-3)
