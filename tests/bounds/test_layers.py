"""A finite model has the same ranges however it is written."""

import math

import numpy as np
import pytest
from scipy.optimize import brentq, minimize
from scipy.special import expit, ndtr

from symident import InputError, Model
from symident.bounds.circuits import with_circuits
from symident.bounds.layers import LayeredModel
from symident.bounds.steps import Quantity
from symident.law.tensor.cube import Cube
from symident.model.question import Question
from symident.model.tables import Layout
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
    cube, _, closure, _ = model.layers[0]
    ratio = Quantity(cube, model.estimands[0][0].expressions[0])
    for seen, attains in (([1 - 2e-9, 1 - 1e-9], False), ([0.9, 0.9], True)):
        law = np.array([0.5, 0.5, 0.5, *seen, 0.8, 0.8])
        assert closure.holds(law)
        assert closure.attains(law, ratio) is attains


def test_an_odds_ratio_reaches_the_model_through_a_tied_row():
    model = Model(GRAPH, {"Z": 3, "Y": 2, "R_Y": "Bernoulli(expit(a + b*Y + c*(Z==2)))"})
    data = strata([[30, 10, 0], [5, 5, 0], [20, 25, 13]])
    result = bounds(model, data, "P(Y=1 | Z=2)", known="OR(Y, R_Y | Z=1) = 2")
    assert_range(result, 30 / 58, 30 / 58, 1e-6)


def missed(z, y):
    return f"P(R_Y=0 | Z={z}, Y={y})"


def test_a_law_that_reads_an_equation_as_zero_equals_zero_is_not_said_to_fit():
    """The first equation makes the odds ratio 2, and so P(Y=1 | Z=1) = 30/58, not 0.62."""
    known = "P(Y=0, Z=0, R_Y=0) = 6*P(Y=1, Z=0, R_Y=0)", "P(Y=1 | Z=1) = 0.62"
    data = strata([[30, 10, 0], [20, 25, 13]])
    result = bounds(Model(GRAPH, ADDITIVE), data, "P(Y=1)", known=known)
    counts = np.array([[30, 10, 0], [20, 25, 13]])

    def deviance(x):
        """Where Z is 0, the chance x[1] that Y is 1 fixes the odds ratio."""
        ones, seen = np.array([x[1], 0.62]), expit(x[0] + np.log([1, 6 * x[1] / (1 - x[1])]))
        complete = np.column_stack([1 - ones, ones]) * [[1, 1], seen]
        cells = np.column_stack([complete, 1 - complete.sum(axis=1)])
        shares = counts / counts.sum(axis=1, keepdims=True)
        return 2 * counts[counts > 0] @ np.log(shares[counts > 0] / cells[counts > 0])

    best = minimize(deviance, [1, 0.2], bounds=[(-9, 9), (0.01, 0.99)])
    assert result.observed_law.kind == "maximum-likelihood" and result.observed_law.in_model
    assert result.observed_law.deviance == pytest.approx(best.fun, abs=1e-5)
    assert result.lower == pytest.approx((40 * best.x[1] + 58 * 0.62) / 98, abs=1e-4)


def test_a_limit_is_found_among_laws_that_read_zero_equals_zero():
    """Y=1 is never seen. As its chance to be seen goes to 0, that of Y=0 must go to 0.9."""
    model, known = Model("Y -> R_Y", {"Y": 2}), "OR(Y, R_Y) = P(R_Y=1 | Y=1) / 9"
    result = bounds(model, {"Y": [0, None], "n": [18, 82]}, "P(Y=1)", known=known, tolerance=1)
    assert result.observed_law.kind == "exact" and result.observed_law.in_model
    assert result.attained == pytest.approx((0.8, 0.8), abs=1e-6)


def test_the_likeliest_law_may_read_a_known_chance_as_zero_over_zero():
    """The first equation alone costs this deviance. The second is met as Y=1 vanishes."""
    known, data = ["P(R_Y=1) = 0.755", "P(Z=1 | Y=1) = 7/31"], strata([[1, 0, 1], [2, 0, 0]])
    result = bounds(Model(GRAPH).with_levels(2), data, "P(R_Y=1)", known=known)
    deviance = 6 * math.log(0.75 / 0.755) + 2 * math.log(0.25 / 0.245)
    assert result.observed_law.deviance == pytest.approx(deviance, abs=1e-8)


@pytest.mark.parametrize(("odds_ratio", "is_limit"), [(2, True), (2.001, False), (1, False)])
def test_an_equation_of_four_terms_holds_in_the_limit(odds_ratio, is_limit):
    """Nobody is missing in the first two strata, whose odds ratio the equation makes 2."""
    known = f"{missed(0, 0)} + {missed(1, 0)} = 2*{missed(0, 1)} + 2*{missed(1, 1)}"
    asked = Question.read(Model(GRAPH, ADDITIVE | {"Z": 3}).spec, "P(Y=1)").knowing(known)
    law = np.array([0.5] * 5 + [1] * 4 + [0.5, odds_ratio / (1 + odds_ratio)])
    assert LayeredModel([asked]).layers[0].closure.holds(law) is is_limit


@pytest.mark.parametrize(("first", "is_limit"), [(0.5, True), (0.4, False)])
def test_tied_rows_of_three_levels_hold_in_the_limit(first, is_limit):
    """The first two levels have one ratio in every row, also where both vanish."""
    weights = ["1", "exp(a)", "exp(b + c*(Z==2))"]
    shares = ", ".join(f"{weight}/({' + '.join(weights)})" for weight in weights)
    spec = Model("Z -> Y -> R_Y", {"Z": 3, "Y": f"Categorical([{shares}])"}).spec
    asked = Question.read(spec, "P(Y=1)").knowing("P(Y=0 | Z=1) = P(Y=1 | Z=1)")
    cube, _, closure, _ = LayeredModel([asked]).layers[0]
    rows = np.array([[0, 0, 1], [0, 0, 1], [first / 2, (1 - first) / 2, 0.5]])
    law = cube.from_joint(rows[cube.levels["Z"], cube.levels["Y"]], {})
    assert closure.holds(law.round(15)) is is_limit


@pytest.mark.parametrize(
    ("known", "value"),
    [
        (["OR(Y, R_Y | Z=0) = OR(Y, R_Y | Z=1)", "OR(Y, R_Y | Z=0) = 2"], 30 / 58),
        (
            [
                f"{missed(0, 1)} * {missed(1, 0)} = {missed(0, 0)} * {missed(1, 1)}",
                f"{missed(0, 0)} = {missed(0, 1)}",
            ],
            25 / 45,
        ),
        ([f"{missed(1, 0)} = 0"], 38 / 58),
        (["P(Y=1 | Z=0, R_Y=0) = 0.3", "OR(Y, R_Y | Z=1) = 2"], 30 / 58),
        (["OR(Y, R_Y | Z=0) = 2", "OR(Y, R_Y | Z=1) = 2", "logOR(Y, R_Y | Z=0) = log(2)"], 30 / 58),
        (
            ["OR(Y, R_Y | Z=0) = OR(Y, R_Y | Z=1)", "OR(Y, R_Y | Z=0) = 2", "OR(Y, R_Y | Z=1) = 2"],
            30 / 58,
        ),
    ],
)
def test_known_equations_in_plain_tables_hold_in_the_limit(known, value):
    data = strata([[30, 10, 0], [20, 25, 13]])
    result = bounds(Model(GRAPH).with_levels(2), data, "P(Y=1 | Z=1)", known=known)
    assert result.observed_law.kind == "exact"
    assert_range(result, value, value, 1e-6)


@pytest.mark.parametrize(
    "known",
    ["OR(Y, R_Y | Z=0) = OR(Y, R_Y | Z=1) + 1", "logOR(Y, R_Y | Z=0) = log(P(Y=1))"],
)
def test_a_known_ratio_that_is_zero_over_zero_does_not_move_the_fit(known):
    data = strata([[0, 21, 0], [21, 38, 11]])
    result = bounds(Model(GRAPH).with_levels(2), data, "P(Y=1 | Z=0)", known=known)
    assert result.observed_law.kind == "exact"
    assert result.lower == pytest.approx(1, abs=1e-6)


@pytest.mark.parametrize(
    ("model", "data", "known", "value"),
    [
        (
            Model("Y -> R_Y", {"Y": 2}),
            {"Y": [0, None], "n": [40, 14]},
            "P(Y=1 | R_Y=0) = 1.5*P(Y=1 | R_Y=1)",
            0,
        ),
        (Model(GRAPH, ADDITIVE), strata([[4, 0, 2], [3, 3, 0]]), "P(Y=1 | Z=1, R_Y=0) = 0.2", 0.25),
    ],
)
def test_a_row_that_is_never_reached_refutes_nothing(model, data, known, value):
    result = bounds(model, data, "P(Y=1)", known=known, tolerance=1)
    assert result.observed_law.kind == "exact" and result.observed_law.in_model
    assert result.attained == pytest.approx((value, value), abs=1e-6)


def test_a_row_that_is_never_reached_attains_only_its_limit():
    """As P(Y=1) goes to 0, the equation makes the odds ratio 1/1.5."""
    asked = Question.read(Model("Y -> R_Y", {"Y": 2}).spec, "P(R_Y=1 | Y=1)")
    model = LayeredModel([asked.knowing("P(Y=1 | R_Y=0) = 1.5*P(Y=1 | R_Y=1)")])
    cube, _, closure, _ = model.layers[0]
    seen = Quantity(cube, model.estimands[0][0].expressions[0])
    assert closure.attains(np.array([0, 0.6, 0.5]), seen)
    assert not closure.attains(np.array([0, 0.6, 0.9]), seen)


@pytest.mark.parametrize("known", ["P(Y=1, R_Y=0 | Z=0)^2 = 0", "P(R_Y=0 | Z=0)^2 = 0"])
def test_a_known_zero_binds_in_a_stratum_with_no_units(known):
    """Each equation makes the query 0, though it reads 0/0 wherever Z is never 0."""
    asked = Question.read(Model(GRAPH).with_levels(2).spec, f"P(Y=1 | Z=0) * {missed(0, 1)}")
    model = LayeredModel([asked.knowing(known)])
    cube, _, closure, _ = model.layers[0]
    query = Quantity(cube, model.estimands[0][0].expressions[0])
    assert closure.attains(np.array([1, 0.5, 0.5, 1, 1, 0.5, 0.5]), query)
    assert not closure.attains(np.array([1, 0.5, 0.5, 1, 0.5, 0.5, 0.5]), query)


@pytest.mark.parametrize("known", ["P(Y=1, R_Y=0 | Z=0) = 0", "P(R_Y=0 | Z=0) = 0"])
def test_a_structural_zero_binds_in_a_stratum_with_no_units(known):
    data, query = strata([[0, 0, 0], [20, 25, 13]]), f"P(Y=1 | Z=0) * {missed(0, 1)}"
    assert_range(bounds(Model(GRAPH).with_levels(2), data, query, known=known), 0, 0, 1e-8)


def test_equations_with_a_positive_solution_are_not_merely_approached():
    """Newton's method misses the solution from its first start."""
    model = Model("Z -> Y -> R_Z; Z -> R_Y").with_levels(2)
    asked = Question.read(model.spec, "P(Y=1)").knowing(
        "P(R_Y=0 | Z=1) = 3/8",
        "log(P(R_Y=1 | Z=0, R_Z=0)) - log(P(R_Y=0 | Z=1)) = log(2)",
        "OR(Y, R_Y) = 182628/45017 * P(R_Y=0 | Z=0)",
    )
    assert not LayeredModel([asked]).layers[0].closure.at_limit


@pytest.mark.parametrize("second", ["{} = 2*{}", "{}^2 = 4*{}^2"])
def test_equations_that_ask_for_a_zero_only_together_are_met(second):
    known = f"{missed(0, 0)} = {missed(0, 1)}", second.format(missed(0, 0), missed(0, 1))
    data = strata([[30, 10, 0], [20, 25, 13]])
    result = bounds(Model(GRAPH).with_levels(2), data, "P(Y=1 | Z=1)", known=known)
    assert result.observed_law.kind == "exact" and result.observed_law.in_model
    assert_range(result, 25 / 58, 38 / 58, 1e-6)


@pytest.mark.parametrize(
    ("families", "known"),
    [
        ({"Z": "Bernoulli(p)"}, ["a = 0", "a*c = a*d"]),
        ({"Z": "Bernoulli(p)"}, ["a^2 = 0", "a*c = a*d"]),
        ({"R_Y": "Bernoulli(~ Z + Y)"}, ["a = b", "a = 2*b"]),
        ({"R_Y": "Bernoulli(~ Z + Y)"}, ["a = b", "a^2 = 4*b^2"]),
        ({}, ["a = b", "a = 1.000001*b", "a*c = b*d"]),
        ({}, ["a = b", "a^2 = 1.000002*b^2", "a*c = b*d"]),
        ({}, ["a = b", "a + a^9 = b", "a*c = b*d"]),
        ({}, ["a = 0", "a/c = b/d", "a/d = b/c"]),
        ({}, ["a^2 = 0", "a/c = b/d", "a/d = b/c"]),
        ({}, ["1000 + a = 1000", "a*c = a*d"]),
        ({}, ["1000 + a^2 = 1000", "a*c = a*d"]),
    ],
)
def test_no_entry_is_cancelled_that_may_be_known_to_be_zero(families, known):
    """With a and b at 0, each equation holds whatever c and d are."""
    entries = {"a": missed(0, 0), "b": missed(0, 1), "c": missed(1, 0), "d": missed(1, 1)}
    asked = Question.read(Model(GRAPH, {"Z": 2, "Y": 2} | families).spec, "P(Y=1)")
    asked = asked.knowing(*(text.translate(str.maketrans(entries)) for text in known))
    cube, equations, _, _ = LayeredModel([asked]).layers[0]
    certain = [1] * (cube.size - 5)  # A structural zero has no coordinate.
    law = np.array([0.5, 0.5, 0.5, *certain, 0.3, 0.8])
    assert not any(equation.value(law) for equation in equations)


def test_a_known_coefficient_is_shared_beside_a_known_zero():
    data, known = strata([[30, 10, 0], [20, 25, 13]]), [f"{missed(0, 0)}^2 = 0", "exp(R_Y.Y) = 2"]
    result = bounds(Model(GRAPH, ADDITIVE), data, "P(Y=1 | Z=1)", known=known)
    assert_range(result, 30 / 58, 30 / 58, 1e-6)


def test_an_entry_that_known_margins_make_zero_is_not_cancelled():
    asked = Question.read(Model(GRAPH, {"Z": 2, "Y": 3}).spec, "P(Y=1)").knowing(
        "P(Y=0 | Z=0) = 0.7",
        "P(Y=1 | Z=0) = 0.3",
        f"P(Y=2 | Z=0) * {missed(1, 0)} = P(Y=2 | Z=0) * {missed(1, 1)}",
    )
    cube, equations, _, _ = LayeredModel([asked]).layers[0]
    y, r = cube.levels["Y"], cube.levels["R_Y"]
    law = cube.from_joint(np.take([0.7, 0.3, 0], y) * (1 + y * r) / (2 + y), {})
    assert [equation.value(law) for equation in equations] == pytest.approx([0, 0, 0])


@pytest.mark.parametrize(
    ("known", "ratio"),
    [
        ("a = 2*b", 2),
        ("-a/b + 3 = 1", 2),
        ("a^2 * b = 4 * b^3", 2),
        ("sqrt(a/b) = exp(1/2)", math.e),
        ("(log(a) - log(b))/3 = 1/3", math.e),
        ("exp(2*log(a/b) + log(4)) = 1", 1 / 2),
        ("a = -2*b", None),
        ("a = -2*b^2", None),
        ("a + b = 1", None),
        ("log(a) = b", None),
        ("log(a) * log(b) = 1", None),
        ("log(a) = log(2) * log(b)", None),
    ],
)
def test_only_an_equation_between_products_becomes_a_circuit(known, ratio):
    text = known.replace("a", missed(0, 0)).replace("b", missed(0, 1))
    asked = Question.read(Model(GRAPH).with_levels(2).spec, "P(Y=1)").knowing(text)
    ((_, equation),) = asked.knowledge.equations
    cube = Cube(Layout(asked.spec))
    (circuit,) = with_circuits(cube.layout, [equation])
    assert (circuit is equation) == (ratio is None)
    if ratio:
        law = np.array([0.5, 0.5, 0.5, 1 - ratio / 10, 0.9, 0.5, 0.5])
        assert Quantity(cube, circuit).value(law) == pytest.approx(0)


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


def test_a_wider_model_is_never_put_in_its_place():
    model = Model(GRAPH, ADDITIVE | {"Z": 12, "R_Y": "Bernoulli(~ I(Z) + Y)"})
    with pytest.raises(InputError, match="too many rows"):
        bounds(model, strata(COUNTS), "P(Y=1)")


def test_a_probit_slope_within_limits_has_the_range_of_its_ends():
    def share(slope):
        """In each stratum, the seen units over their chances to be seen add up to all units."""

        def ones(no, yes, missing):
            at = brentq(lambda a: no / ndtr(a) + yes / ndtr(a + slope) - no - yes - missing, -3, 6)
            return yes / ndtr(at + slope)

        return sum(ones(*row) for row in COUNTS) / np.sum(COUNTS)

    families = ADDITIVE | {"R_Y": "Bernoulli(~ Z + Y, link=probit)"}
    model = Model(GRAPH, families, parameters={"R_Y.Y": "(-0.5, 0.5)"})
    result = bounds(model, strata(COUNTS), "P(Y=1)")
    assert (result.lower, result.upper) == pytest.approx((share(0.5), share(-0.5)), abs=1e-4)
