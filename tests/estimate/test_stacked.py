"""The stacked sandwich, against derivatives of a whole refit and against statsmodels."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import expit

from symident.estimate.rows import Rows
from symident.estimate.stacked import Block, Equations, Stack

N = 60
RNG = np.random.default_rng(3)
X = RNG.normal(size=N)
SEEN = RNG.random(N) < expit(1 + X)
Y = np.where(SEEN, X + RNG.normal(size=N), np.nan)
DESIGN = np.array([np.ones(N), X])


def stack_with(shares):
    return Stack(Rows({}, shares, shares**2, np.ones(N), np.arange(N), False))


def weighted_mean(shares):
    stack = stack_with(shares)
    fit = sm.GLM(SEEN * 1.0, DESIGN.T, sm.families.Binomial(), var_weights=shares).fit(tol=1e-13)
    block = Block(fit.params)
    chance = block.predict(DESIGN).apply("expit")
    stack.add(block, Equations(DESIGN, SEEN - chance))
    return stack, block, stack.mean(Y, SEEN / chance)


def test_influence_is_the_derivative_of_a_refit_in_a_rows_share():
    shares = np.full(N, 1 / N)
    stack, _, mean = weighted_mean(shares)
    influence = stack.influence([mean])[0]
    for row in (SEEN.argmin(), SEEN.argmax()):
        step = 1e-5 * np.eye(N)[row]
        above, below = (float(weighted_mean(shares + sign * step)[2]) for sign in (1, -1))
        assert influence[row] == pytest.approx((above - below) / 2e-5, rel=1e-4)


def test_one_block_gives_the_usual_sandwich():
    stack, block, _ = weighted_mean(np.full(N, 1 / N))
    expected = sm.Logit(SEEN * 1.0, DESIGN.T).fit(disp=0, cov_type="HC0").cov_params()
    covariance = stack.covariance([block.coefficient(0), block.coefficient(1)])
    assert covariance == pytest.approx(expected, rel=1e-6)


def test_only_what_the_equations_determine_has_a_variance():
    stack, twice = stack_with(np.full(N, 1 / N)), np.ones((2, N))
    block = Block(np.array([X.mean(), 0.0]))
    stack.add(block, Equations(twice, X - block.predict(twice)))
    first, second = block.coefficient(0), block.coefficient(1)
    variances = stack.covariance([first, first + second]).diagonal()
    assert np.isnan(variances[0])
    assert variances[1] == pytest.approx(X.var() / N)
