"""Models, data and helpers that the estimators' tests share."""

from dataclasses import replace

import numpy as np
from scipy import optimize, special

import symident
from symident import Model
from symident.data.matching import read_sample
from symident.data.reading import Reading
from symident.estimate.likelihood import mle
from symident.model.query_reader import read_query

CRISS_CROSS = "X -> Y -> R_X -> R_Y; X -> R_Y"
REVERSED = "Y -> X; Y -> R_X -> R_Y; X -> R_Y"
RESPONSES = {"R_X": "Bernoulli(expit(1/2 + Y/3))", "R_Y": "Bernoulli(expit(3/2 - X/3 + R_X/2))"}
ODDS = "logOR(X, Y)"
DESIGN = symident.load("criss-cross-simulation")
PERMUTATION = symident.load("permutation-simulated")
DATA = DESIGN.simulate(700, seed=1)
CELLS = {"Z": [0, 0, 0, 1, 1, 1], "Y": [0, 1, None] * 2}
STRATA = Model("Z -> {Y R_Y}", {"Z": 2, "Y": 2})
RNG = np.random.default_rng(7)
X, NOISE, UNIFORM = RNG.normal(size=300), RNG.normal(size=300), RNG.random(300)
SHADOW = Model("Z -> Y -> R_Y", {"Z": 2, "Y": 2})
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


def near(fit, truths, errors=3.5):
    assert fit.converged
    for name, truth in truths.items():
        assert abs(fit[name].estimate - truth) < errors * fit[name].se < 1.5


def fit(model, data, *queries, method="mle", known=(), counts=None, weights=None, **options):
    spec = replace(model.spec, known=tuple(known) or model.spec.known)
    sample = read_sample(spec, data, Reading(counts=counts, weights=weights))
    queries = [read_query(spec, text) for text in queries]
    return mle.Estimator(spec, method, queries, options.pop("parameters", True)).fit(
        sample, **options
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


def selected(rho, size=300):
    x, z, u, e = np.random.default_rng(1).normal(size=(4, size))
    seen = 0.3 + 0.5 * x + 0.5 * z + rho * u + np.sqrt(1 - rho**2) * e > 0
    return {"X": x, "Z": z, "Y": np.where(seen, x + u, np.nan)}


def pairs(fitted, *names):
    return np.array([[fitted.values[name].estimate, fitted.values[name].se] for name in names]).T


def noted(fitted, words):
    return any(words in note for note in fitted.notes)
