"""What the weighted estimators share: units, counts, sampling weights and variances."""

import numpy as np
import pandas as pd
import pytest

import symident
from symident import Model
from tests.estimate.examples import CRISS_CROSS, DATA, DESIGN, ODDS, PERMUTATION, RESPONSES


@pytest.mark.parametrize("method", ["pairwise", "gee", "optimal-gee", None])
def test_the_muscatine_odds_ratios_with_woolfs_errors(method):
    x, y = "obese1977", "obese1981"
    graph = f"sex -> {{{x} {y} R_{x} R_{y}}}; {x} -> {y} -> R_{x} -> R_{y}; {x} -> R_{y}"
    model = Model(graph, {"sex": ["boys", "girls"], x: 2, y: 2})
    fit = model.fit("muscatine", f"logOR({x}, {y} | sex)", method=method, counts="count")
    assert fit.params.round(4).tolist() == [2.4416, 2.5995]
    cells = np.array([[699, 98, 72, 116], [701, 98, 59, 111]])
    assert fit.bse.tolist() == pytest.approx(np.sqrt((1 / cells).sum(axis=1)), rel=1e-4)


@pytest.mark.parametrize(("scale", "shift"), [(1e4, 5e8), (1e-5, 0), (-1, 2000)])
def test_units_of_measurement_do_not_matter(scale, shift):
    moved = DATA * scale + shift
    for method in ("gee", "pairwise"):
        before, after = (DESIGN.fit(data, ODDS, method=method)[ODDS] for data in (DATA, moved))
        assert after.estimate * scale**2 == pytest.approx(before.estimate, rel=1e-5)
    model = symident.load("criss-cross-bivariate-normal")
    before, after = (model.fit(data, method="gee") for data in (DATA, moved))
    assert after.converged
    assert after["X.Y"].estimate == pytest.approx(before["X.Y"].estimate, rel=1e-5)


@pytest.mark.parametrize(
    ("model", "method", "query"),
    [(PERMUTATION, "eif", "E[X*Y]"), (PERMUTATION, "eif", "E[X | Y > 0]"), (DESIGN, "gee", "v")],
)
@pytest.mark.usefixtures("plain_sandwich")
def test_the_variance_is_the_infinitesimal_jackknife_under_sampling_weights(model, method, query):
    data = model.simulate(60, seed=3).assign(w=np.random.default_rng(0).uniform(1, 3, 60))

    def fit(w):
        return model.fit(data.assign(w=w), query, method=method, weights="w")[query]

    whole = fit(data.w)
    slopes = [
        (fit(data.w * (1 + 1e-5 * unit)).estimate - whole.estimate) * 1e5 for unit in np.eye(60)
    ]
    assert whole.se == pytest.approx(np.linalg.norm(slopes), rel=1e-3)


@pytest.mark.parametrize(
    ("model", "method"), [(DESIGN, "pairwise"), (DESIGN, "optimal-gee"), (PERMUTATION, "eif")]
)
@pytest.mark.usefixtures("plain_sandwich")
def test_counts_are_repeated_rows_and_the_scale_of_weights_is_nothing(model, method):
    data = model.simulate(200, seed=2).round(1)
    data["n"] = np.random.default_rng(0).integers(1, 4, len(data))
    repeated = model.fit(data.loc[data.index.repeat(data.n), ["X", "Y"]], method=method).tidy()
    pd.testing.assert_frame_equal(model.fit(data, method=method, counts="n").tidy(), repeated)
    small, large = (
        model.fit(data.assign(w=data.n * k), method=method, weights="w") for k in (1e-6, 1e6)
    )
    pd.testing.assert_frame_equal(small.tidy(), large.tidy())
    assert small.params.tolist() == pytest.approx(repeated.estimate.tolist())
    assert (small.bse.to_numpy() > repeated.se).all()


def test_a_known_margin_gives_a_table_as_the_likelihood_does():
    families = {"X": "Bernoulli(1/2)", "Y": "Bernoulli(1/10 + X/2)"}
    data = Model(CRISS_CROSS, families | RESPONSES).simulate(20_000)
    model = symident.load("criss-cross-binary")
    gee, mle = (model.fit(data, "P(X=1)", method=m, known="P(Y=1) = 0.35") for m in ("gee", "mle"))
    assert vars(gee["P(X=1)"]) == pytest.approx(vars(mle["P(X=1)"]), rel=1e-4)
    eif, mle = (symident.load("permutation").fit(data, method=m) for m in ("eif", "mle"))
    pd.testing.assert_frame_equal(eif.tidy(), mle.tidy(), rtol=1e-4)


@pytest.mark.parametrize("level", [0, 1])
def test_an_event_that_never_varies_has_no_interval_of_no_width(level):
    data = {"Z": [0, 0, 0, 1, 1], "Y": [0, 1, None, 0, None], "n": [30, 20, 10, 12, 20]}
    model, query = Model("Z -> {Y R_Y}", {"Z": 2, "Y": 2}), f"P(Y={level} | Z=1)"
    fitted = model.fit(data, query, counts="n", method="eif")[query]
    assert (fitted.estimate, fitted.lower) == (pytest.approx(1 - level), None)
