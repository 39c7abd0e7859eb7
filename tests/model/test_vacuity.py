"""A model with no law, or a query with no value, is never plainly identified."""

import pytest

from symident import InputError, Model
from symident.errors import UnsettledError
from symident.model import vacuity
from symident.model.functions import symbol
from symident.model.heavy_tails import is_within_tails
from symident.model.question import Question

CAUCHY = "StudentT(m, scale=1, df=1)"
CHILDREN = "X -> {Y W}", {"X": CAUCHY, "Y": "Normal(X, var=1)", "W": "Normal(X, var=1)"}
RACE = "{Y C} -> R_Y", {"R_Y": "Bernoulli((Y < C))"}
LOGISTIC = "X -> Y; {X Y} -> R_Y", {"X": 2, "R_Y": "Bernoulli(expit(a + c*X + b*Y))"}


def provisos(model, query, **keys):
    return vacuity.provisos(Question.read(Model(*model, **keys).spec, query))


@pytest.mark.parametrize(
    ("model", "query", "known"),
    [
        (("Y", {"Y": "StudentT(m, scale=1, df=2)"}), "E[Y^2]", []),
        (("Y", {"Y": "StudentT(m, scale=1, df=k)"}), "E[2*Y + 1]", ["k = 1"]),
        (CHILDREN, "E[Y]", []),
    ],
)
def test_a_mean_that_no_law_has_is_refused(model, query, known):
    with pytest.raises(InputError, match="no mean"):
        Model(*model, known=known).check(query)


@pytest.mark.parametrize(
    ("model", "query", "is_sure"),
    [
        (CHILDREN, "E[Y - W]", False),
        (CHILDREN, "E[Y | W=0]", False),
        (CHILDREN, "E[Y | do(X=0)]", True),
        (CHILDREN, "P(Y > 0)", True),
        (("Y", {"Y": "Normal(m, var=1)"}), "E[1/Y]", False),
        (("X -> Y", {"X": "Normal(0, var=1)", "Y": "Normal(a, var=exp(X^4))"}), "E[Y]", False),
        (("X -> Y", {"X": "Normal(0, var=1)", "Y": "Normal(a, var=exp(b*X))"}), "E[Y]", True),
    ],
)
def test_the_scope_names_a_mean_that_may_not_exist(model, query, is_sure):
    assert (not provisos(model, query)) == is_sure


def test_a_link_in_a_divisor_is_not_bounded():
    spec = Model("X -> Y", {"X": CAUCHY, "Y": "Normal(a, var=1/expit(X))"}).spec
    assert not is_within_tails(spec, symbol("Y"), {"X", "Y"})


@pytest.mark.parametrize(
    ("family", "known"),
    [
        ("Beta(mean=m, precision=k)", "E[Y | R_Y=0] = E[Y | R_Y=1] + 1"),
        ("Poisson(m)", "E[Y | R_Y=0] = -1"),
    ],
)
def test_a_known_mean_lies_among_the_values(family, known):
    with pytest.raises(InputError, match="No law"):
        Model("Y -> R_Y", {"Y": family}).check("E[Y]", known=known)


def test_an_independence_needs_a_slope_that_can_be_zero():
    assert not provisos(LOGISTIC, "E[Y]", known=["Y _||_ R_Y | X", "c = 1"])
    with pytest.raises(InputError, match="No law"):
        provisos(LOGISTIC, "E[Y]", known=["Y _||_ R_Y | X", "b = 1"])
    with pytest.raises(UnsettledError, match="depends on Y"):
        provisos(LOGISTIC, "E[Y]", known=["Y _||_ R_Y", "b > 0"])


def test_conditions_on_several_quantities_must_hold_together():
    assert not provisos(RACE, "E[Y | R_Y=1, Y>1, C<1.001]")
    result = Model(*RACE).check("E[Y | R_Y=1, Y>1, C<0]")
    assert result.verdict == "undecided"
    assert "hold together" in result.notes[-1]


def test_an_event_that_a_cut_off_rules_out_has_no_chance():
    model = Model("Y -> R_Y", {"R_Y": "Bernoulli((Y > 1))"})
    with pytest.raises(InputError, match="divides by zero"):
        model.check("P(Y>2, R_Y=1) / P(Y<0, R_Y=1)")
