"""A finite model has the same ranges however it is written."""

import math

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit

from symident import InputError, Model
from symident.bounds.fibre import Fibre, TargetLaw
from symident.bounds.layers import LayeredModel
from symident.bounds.steps import Quantity
from symident.model.question import Question
from tests.bounds.test_ranges import ANSWERS, assert_range, bounds

GRAPH = "Z -> Y -> R_Y; Z -> R_Y"
ADDITIVE = {"Z": 2, "Y": 2, "R_Y": "Bernoulli(~ Z + Y)"}
COUNTS = [[30, 10, 7], [20, 25, 13]]


def strata(counts):
    """Return a table in which each level of Z has counts for Y at 0, at 1 and missing."""
    size = len(counts)
    return {"Z": np.repeat(range(size), 3), "Y": [0, 1, None] * size, "n": np.ravel(counts)}


@pytest.mark.parametrize(
    "families",
    [
        {"Z": "Bernoulli(p)"},
        {"Z": "Categorical([1-p, p])", "Y": "Bernoulli(~ Z, link=probit)"},
        {"R_Y": "Bernoulli(~ Z*Y)"},
    ],
)
def test_a_saturated_family_has_the_range_of_a_table(families):
    result = bounds(Model(GRAPH, {"Z": 2, "Y": 2} | families), strata(COUNTS), "P(Y=1)")
    assert_range(result, 35 / 105 + 1e-15, 55 / 105 - 1e-15, 1e-8)


def test_parameters_have_ranges():
    model = Model("Y -> R_Y", {"Y": "Bernoulli(p)", "R_Y": "Bernoulli(~ Y)"})
    result = bounds(model, ANSWERS, "parameters")
    assert_range(result["p"], 0.3, 0.5, 1e-8)
    assert result["R_Y.intercept"].attained == pytest.approx((math.log(50 / 20), math.inf))
    assert result["R_Y.Y"].attained == (-math.inf, math.inf)


def test_an_additive_logistic_model_agrees_with_a_scan():
    """The coefficient of Y splits the missing units of both strata, so they move together."""
    zeros, ones, missing = np.transpose(COUNTS)[:, :, None]
    coefficients = np.linspace(-30, 30, 6001)
    shares = (ones + missing * expit(np.log(ones / zeros) - coefficients)) / (
        zeros + ones + missing
    )
    differences, model = shares[1] - shares[0], Model(GRAPH, ADDITIVE)
    query = "P(Y=1 | Z=1) - P(Y=1 | Z=0)"
    result = bounds(model, strata(COUNTS), query)
    assert_range(result, differences.min() + 1e-9, differences.max() - 1e-9)
    value = differences[np.isclose(coefficients, 0.5)].item()
    assert_range(bounds(model, strata(COUNTS), query, known="R_Y.Y = 0.5"), value, value, 1e-6)


@pytest.mark.parametrize("known", ["OR(Y, R_Y | Z=0) = 2", "exp(R_Y.Y) = 2"])
def test_an_odds_ratio_is_shared_with_a_stratum_in_which_none_is_missing(known):
    data = strata([[30, 10, 0], [20, 25, 13]])
    result = bounds(Model(GRAPH, ADDITIVE), data, "P(Y=1 | Z=1)", known=known)
    assert_range(result, 30 / 58, 30 / 58, 1e-6)


def test_equal_entries_mean_the_same_in_the_limit():
    """Where both are 1, their equality alone would leave the other level of Y free."""
    model, data = Model(GRAPH, ADDITIVE), strata([[30, 10, 7], [20, 25, 3]])
    statements = "P(R_Y=1 | Z=0, Y=0) = P(R_Y=1 | Z=1, Y=0)", "R_Y.Z = 0"
    first, second = (bounds(model, data, "P(Y=1)", known=k) for k in statements)
    assert first.attained == pytest.approx(second.attained, abs=1e-6)
    assert first.observed_law.deviance == pytest.approx(second.observed_law.deviance)


def test_a_ratio_of_tiny_entries_attains_nothing():
    """Beside the limit, the first stratum's odds ratio can be 2 while the second's is 1."""
    asked = Question.read(Model(GRAPH, ADDITIVE).spec, "OR(Y, R_Y | Z=0)")
    model = LayeredModel([asked])
    cube, equations = model.layers[0]
    ratio = Quantity(cube, model.estimands[0][0].expressions[0])
    for seen, attains in (([1 - 2e-9, 1 - 1e-9], False), ([0.9, 0.9], True)):
        law = np.array([0.5, 0.5, 0.5, *seen, 0.8, 0.8])
        cells = cube.observed(law)
        fibre = Fibre(cube, TargetLaw(np.arange(len(cells)), cells, 1e-6), equations)
        assert fibre.holds(law)
        assert fibre.attains(law, ratio) is attains


def test_an_odds_ratio_reaches_the_model_through_a_tied_row():
    model = Model(GRAPH, {"Z": 3, "Y": 2, "R_Y": "Bernoulli(expit(a + b*Y + c*(Z==2)))"})
    data = strata([[30, 10, 0], [5, 5, 0], [20, 25, 13]])
    result = bounds(model, data, "P(Y=1 | Z=2)", known="OR(Y, R_Y | Z=1) = 2")
    assert_range(result, 30 / 58, 30 / 58, 1e-6)


def test_the_likeliest_law_may_have_an_infinite_coefficient():
    counts = np.array([[30, 10, 2], [20, 25, 40]])
    sizes, levels = counts.sum(axis=1), np.arange(2)

    def deviance(x):
        ones, seen = expit(x[2:]), expit(x[0] + x[1] * levels + levels[:, None] / 2)
        complete = np.column_stack([1 - ones, ones]) * seen
        cells = np.column_stack([complete, 1 - complete.sum(axis=1)])
        return 2 * np.sum(counts * np.log(counts / sizes[:, None] / cells))

    best = minimize(deviance, [1, -1, 0, 0])
    model = Model(GRAPH, ADDITIVE | {"R_Y": "Bernoulli(expit(a + b*Y + Z/2))"})
    result = bounds(model, strata(counts), "P(Y=1)")
    assert result.observed_law.on_boundary and result.closed
    assert result.observed_law.deviance == pytest.approx(best.fun, abs=1e-3)
    assert result.lower == pytest.approx(expit(best.x[2:]) @ sizes / sizes.sum(), abs=1e-4)


@pytest.mark.parametrize(
    ("families", "keys", "query", "message"),
    [
        ({"R_Y": "Bernoulli(~ Z + Y, link=probit)"}, {}, "P(Y=1)", "cannot be written exactly"),
        ({"Z": "Bernoulli(p*q)"}, {}, "p", "must determine each parameter"),
        ({}, {"parameters": {"R_Y.Y": "(0, inf)"}}, "P(Y=1)", "within limits"),
        ({"Z": 12, "R_Y": "Bernoulli(~ I(Z) + Y)"}, {}, "P(Y=1)", "too many rows"),
        ({"Z": 2}, {"latent": "Z"}, "R_Y.Z", "involves the latent Z"),
    ],
)
def test_a_wider_model_is_never_put_in_its_place(families, keys, query, message):
    with pytest.raises(InputError, match=message):
        bounds(Model(GRAPH, ADDITIVE | families, **keys), strata(COUNTS), query)
