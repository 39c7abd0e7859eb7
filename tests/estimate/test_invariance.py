"""An estimate and its error do not depend on how the same study is written down."""

import numpy as np
import pandas as pd
import pytest

from symident import Model

REAL, SIZE = "continuous", 600
GRAPH = "C -> {G Y R_Y}; G -> Y"
LOGISTIC = {"R_Y": "Bernoulli(expit(a + b*Y + c*C))"}
DESIGNS = {
    "ipw": (GRAPH, {"G": "Categorical(~ C, levels=3)"}, "E[Y | do(G={level})]"),
    "aipw": (f"{GRAPH}; G -> R_Y", {}, "E[Y | do(G={level})]"),
    "eif": (GRAPH, {}, "E[Y]"),
    "gmm": (f"{GRAPH}; Y -> R_Y", LOGISTIC, "E[Y]"),
    "gee": ("C -> {Y R_Y}", {"Y": "Normal(a + b*C + c*C^2, var=v)"}, "E[Y | C=0]"),
}


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    c, g = rng.normal(size=SIZE).round(1), rng.choice(3, SIZE, p=[0.2, 0.3, 0.5])
    y = (c + c**2 / 2 + 2 * g + rng.normal(size=SIZE)).round()
    return pd.DataFrame({"C": c, "G": g, "Y": np.where(rng.random(SIZE) < 0.8, y, np.nan)})


@pytest.mark.parametrize("method", DESIGNS)
def test_units_labels_and_layout_change_nothing(data, method):
    graph, families, query = DESIGNS[method]
    model = Model(graph, {"C": REAL, "Y": REAL} | ({"G": 3} if "G" in graph else {}) | families)

    def fit(table, level=0, **options):
        (found,) = model.fit(
            table, query.format(level=level), method=method, **options
        ).estimates.values()
        return found.estimate, found.se

    estimate, se = fit(data)
    counted = data.value_counts(dropna=False).reset_index()
    shuffled = data.sample(frac=1, random_state=0).assign(w=1000, unit=range(SIZE))
    for same in (
        fit(data.assign(C=data.C / 1e6, G=2 - data.G), level=2),
        fit(counted, counts="count"),
        fit(shuffled, weights="w", cluster="unit"),
    ):
        assert same == pytest.approx((estimate, se), rel=2e-3)
    cents = fit(data.assign(C=data.C * 1e6, Y=1e7 * (data.Y + 100)))
    assert cents == pytest.approx((1e7 * (estimate + 100), 1e7 * se))
