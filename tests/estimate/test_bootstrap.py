"""Intervals from resamples."""

import numpy as np

from symident import Model
from symident.data.matching import read_sample
from symident.estimate import bootstrap
from symident.estimate.likelihood import mle
from tests.estimate.examples import CELLS, STRATA


def test_too_few_resamples_give_no_percentile_interval():
    data = CELLS | {"n": [60, 40, 10, 30, 40, 10]}
    few, enough = (STRATA.fit(data, "E[Y]", counts="n", bootstrap=k)["E[Y]"] for k in (38, 39))
    assert few.se and few.lower is None
    assert enough.lower < enough.estimate < enough.upper


def test_a_bootstrap_interval_holds_them_too():
    spec = Model("Y", {"Y": "Normal(0, var=s^2)"}).spec
    sample = read_sample(spec, {"Y": np.random.default_rng(0).normal(size=100)})
    whole, starts = mle.Estimator(spec, "mle", ()).fit(sample, thorough=True)
    fitted = bootstrap.resampled(whole, spec, (), sample, 20, starts=starts).values["s"]
    assert fitted.lower < -abs(fitted.estimate) < abs(fitted.estimate) < fitted.upper
