"""The fitted chance of being seen, against a direct maximisation."""

import numpy as np
import pytest
from scipy import optimize, special

from symident import InputError, Model
from symident.data.matching import read_sample
from symident.estimate.response import Response
from symident.estimate.rows import Rows
from symident.model.document import from_document


@pytest.mark.parametrize("outlier", [1e3, 1e7, -1e7, 1e9])
def test_one_distant_row_is_no_separation(outlier):
    rng = np.random.default_rng(0)
    x = rng.normal(size=200)
    seen = rng.random(200) < special.expit(0.5 + x)
    signs = np.where(seen, 1, -1)
    best = optimize.minimize(lambda g: -special.log_expit(signs * (g[0] + g[1] * x)).sum(), [0, 0])
    variables = {"X": "continuous", "Y": "continuous"}
    spec = from_document({"graph": "X -> {Y R_Y}", "variables": variables})
    data = {"X": [*x, outlier], "Y": np.where([*seen, outlier > 0], 1.5, np.nan)}
    fitted = Response(spec, "R_Y", {}).fit(Rows.of(spec, read_sample(spec, data)))
    assert fitted.gamma == pytest.approx(best.x, abs=1e-4)
    assert not fitted.notes


@pytest.mark.parametrize("seed", [160, 263, 485])
def test_a_stratum_that_is_never_seen_is_refused_beside_distant_rows(seed):
    rng = np.random.default_rng(seed)
    x, z = rng.standard_cauchy(300) ** 3, rng.integers(0, 2, 300)
    seen = (rng.random(300) < special.expit(0.5 + 3 * x.clip(-9, 9))) & (z == 1)
    data = {"X": x, "Z": z, "Y": np.where(seen, rng.normal(size=300), np.nan)}
    model = Model("{X Z} -> {Y R_Y}", {"X": "continuous", "Z": 2, "Y": "continuous"})
    with pytest.raises(InputError, match="Separation"):
        model.fit(data, "E[Y]", method="eif")
