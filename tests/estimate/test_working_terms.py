"""A working regression drops no term, and the output names the model that was used."""

import numpy as np
import pytest

from symident import InputError, Model

REAL = "continuous"
SQUARED = "Bernoulli(expit(a + b*C + c*C^2))"
CURVE = "Normal(d + e*C + f*C^2, var=v)"


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    c, z = rng.uniform(-2, 2, 800), rng.integers(2, size=800)
    y = c + c**2 + rng.normal(size=800)
    seen = rng.logistic(size=800) < 0.5 * y + 1.5 * z
    return {"C": c, "Z": z, "A": rng.integers(3, size=800), "Y": np.where(seen, y, np.nan)}


@pytest.mark.parametrize(
    ("method", "families", "query"),
    [("ipw", {"R_Y": SQUARED}, "E[Y]"), ("gee", {"Y": CURVE}, "E[Y | C={}]")],
)
def test_the_square_of_a_year_is_fitted_or_refused(data, method, families, query):
    model = Model("C -> {Y R_Y}", {"C": REAL, "Y": REAL, **families})

    def fit(origin, scale):
        text = query.format(origin)
        found = model.fit(data | {"C": origin + scale * data["C"]}, text, method=method)[text]
        return found.estimate, found.se

    assert fit(2010, 5) == pytest.approx(fit(0, 1), rel=1e-2)
    with pytest.raises(InputError, match="too nearly collinear"):
        fit(2020, 0.5)


def test_an_instrument_is_adjusted_for_a_covariate_in_any_units(data):
    variables = {"C": REAL, "Y": REAL, "R_Y": "Bernoulli(expit(a + b*Y + c*Z + d*C))"}
    model = Model("C -> {Y Z R_Y}; {Y Z} -> R_Y", variables)
    fits = [model.fit(data | {"C": data["C"] * x}, "E[Y]", method="gmm") for x in (1, 1e6)]
    assert fits[1]["E[Y]"].estimate == pytest.approx(fits[0]["E[Y]"].estimate)


def test_a_declared_categorical_treatment_is_its_multinomial_regression(data):
    query, fits = "E[C | do(A=2)]", []
    marked = data | {"A": np.maximum(data["A"] - data["Z"], 0), "W": np.nan_to_num(data["Y"])}
    for family in (3, "Categorical(~ W, levels=3)"):
        model = Model("W -> {A C}; A -> C", {"W": REAL, "C": REAL, "A": family})
        fits.append(model.fit(marked, query, method="ipw")[query])
    assert (fits[1].estimate, fits[1].se) == pytest.approx((fits[0].estimate, fits[0].se))


@pytest.mark.parametrize("method", ["eif", "aipw"])
def test_the_model_that_replaces_a_family_is_named(data, method):
    model = Model("Z -> {Y R_Y}", {"Y": REAL, "R_Y": "Bernoulli(p + q*Z)"})
    note = (
        "The family of R_Y plays no part in this. It gives way to a model in which R_Y has one "
        "chance in each cell of Z."
    )
    assert note in model.fit(data, "E[Y]", method=method).notes
