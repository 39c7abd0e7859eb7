"""A theorem on unrestricted indicators refutes a query only if its change of law moves it."""

import pytest

import symident
from symident import InputError, Model


def shadow_at_zero():
    """Z is a shadow of Y where X is 0, and says nothing of Y where X is positive."""
    variables = {
        "X": "TwoPart(positive=p, mean=m, shape=k)",
        "Y": 2,
        "Z": "Normal(a + b*Y*(X==0), var=v)",
    }
    return Model("X -> {Y Z R_Y}; Y -> {Z R_Y}", variables)


@pytest.mark.parametrize("query", ["P(Y=1 | X=0)", "P(Y=1 | X<=0)", "E[Y | X=0]"])
def test_the_atom_is_not_in_the_stratum_of_positive_values(query):
    assert shadow_at_zero().check(query).verdict != "not-identified"


def test_the_stratum_of_positive_values_is_named():
    result = shadow_at_zero().check("P(Y=1)")
    assert result.verdict == "not-identified"
    assert "Where X > 0, nothing else" in " ".join(result.notes)


@pytest.mark.parametrize("family", [2, "Bernoulli(expit(a + b*V))"])
@pytest.mark.parametrize("condition", ["W*V>1", "W>V^2"])
def test_an_event_that_its_condition_rules_out_is_not_refuted(family, condition):
    """Each condition sets W to 1, so the query is 0."""
    model = Model("W -> V -> {Y R_Y}; Y -> R_Y", {"W": 2, "V": "Normal(c*W, var=1)", "Y": family})
    assert model.check(f"P(Y=1, W=0 | {condition})").verdict != "not-identified"
    assert model.check("P(Y=1, W=0 | V>0, V<1)").verdict == "not-identified"


@pytest.mark.parametrize(
    ("cause", "verdict"),
    [
        ("Normal(1/W, var=1)", "undecided"),
        ("Poisson(exp(W^2))", "undecided"),
        ("Normal(W^2, var=1)", "not-identified"),
    ],
)
def test_a_mean_is_refuted_only_if_those_of_its_causes_exist(cause, verdict):
    variables = {"W": "Normal(0, var=1)", "X": cause, "Y": "Normal(a + X^3, var=v)"}
    assert Model("W -> X -> {Y R_Y}; Y -> R_Y", variables).check("E[Y]").verdict == verdict


def continuous_pair():
    return Model("{W X} -> Y -> R_Y", {"W": 2, "X": "continuous", "Y": "continuous"})


@pytest.mark.parametrize(
    ("query", "value"), [("P(Y=1 | X)", 0), ("P(Y!=1 | X)", 1), ("P(Y=1 | X, W)", 0)]
)
def test_a_constant_says_what_it_equals_though_a_variable_ranges(query, value):
    result = continuous_pair().check(query)
    assert result.formula == f"{query} equals {value}, whatever the data"
    assert symident.verify(result).valid


@pytest.mark.parametrize("query", ["E[X | X]", "P(X>0 | X)"])
def test_a_function_of_the_ranging_variable_is_no_constant(query):
    assert "equals" not in continuous_pair().check(query).formula


def self_censoring(cause, outcome=2):
    return Model("X -> {Y R_Y}; Y -> R_Y", {"X": cause, "Y": outcome})


@pytest.mark.parametrize("outcome", [2, "Bernoulli(expit(a + b*X[1]))"])
def test_a_condition_that_no_value_of_a_finite_vector_meets_is_refused(outcome):
    model = self_censoring("Multinomial(1, [p, 1-p])", outcome)
    for condition in ("X[1]>5", "X[1]>0, X[2]>0", "X[1]+X[2]>1"):
        with pytest.raises(InputError, match="cannot happen"):
            model.check(f"P(Y=1 | {condition})")
    assert model.check("P(Y=1 | X[1]>0)").verdict == "not-identified"


@pytest.mark.parametrize(
    ("query", "value"), [("P(Y[1]>2)", 0), ("E[Y[1]+Y[2]]", 2), ("E[Y[1] | Y[2]=1]", 1)]
)
def test_the_values_of_a_finite_vector_fix_a_constant(query, value):
    result = Model("Y -> R_Y", {"Y": "Multinomial(2, [p, 1-p])"}).check(query)
    assert result.formula == f"{query} equals {value}, whatever the data"


@pytest.mark.parametrize("query", ["P(Y=1 | X=sqrt(2))", "P(Y=1 | X=-exp(1))", "log(log(P(Y=1)))"])
def test_a_query_with_no_value_is_not_refuted(query):
    assert self_censoring("Poisson(l)").check(query).verdict == "undecided"


@pytest.mark.parametrize(
    ("query", "verdict"),
    [("log(-v)", "undecided"), ("log(m)", "not-identified"), ("log(-m)", "not-identified")],
)
def test_a_logarithm_is_refuted_only_if_it_can_have_a_value(query, verdict):
    assert Model("Y -> R_Y", {"Y": "Normal(m, var=v)"}).check(query).verdict == verdict


@pytest.mark.parametrize(
    ("variance", "query", "verdict"),
    [
        ("1/W^2", "E[Y]", "undecided"),
        ("1/W^2", "E[Y] + v", "undecided"),
        ("1/W^2", "E[Y | W=1]", "not-identified"),
        ("W^2", "E[Y] + v", "not-identified"),
    ],
)
def test_a_closed_form_does_not_show_that_a_mean_exists(variance, query, verdict):
    """With the variance 1/W^2, the mean of |X| is a multiple of that of 1/W, which is infinite."""
    variables = {
        "W": "Exponential(1)",
        "X": f"Normal(0, var={variance})",
        "Y": "Normal(a + X, var=v)",
    }
    assert Model("W -> X -> {Y R_Y}; Y -> R_Y", variables).check(query).verdict == verdict
