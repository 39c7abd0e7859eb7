"""False claims about the mechanism, complete cases and what is testable, with forged evidence."""

from dataclasses import replace

import pytest

from symident import Model
from symident.certificates import steps
from symident.certificates.arguments import Certificate
from symident.certificates.selection import Implied, PlainAnswers
from symident.checker import claims
from symident.model.expressions import Sum, Term
from symident.model.question import Question
from symident.records import Claim

LOGISTIC = "Bernoulli(expit(a + b*Y))"


@pytest.fixture(scope="module")
def holds():
    blank = Model("X").check()

    def check(model, query, claim, said=None, **answers):
        certificate = Certificate("undecided", None, answers=PlainAnswers(**answers))
        result = replace(blank, certificate=certificate, mechanism=said, complete_cases=said)
        made = dict(claims.Claims(Question.read(model.spec, query), result).made())
        return claims.finding(claim, made[claim]).holds

    return check


@pytest.mark.parametrize(
    ("query", "is_biased"),
    [
        ("P(Y^2 >= 0)", False),
        ("P(Y^2 >= 0 | X)", False),
        ("E[(2*(Y>0) - 1)^2]", False),
        ("E[X + Y - Y]", False),
        ("E[exp(Y)]", True),
        ("E[X*Y^2]", True),
        ("E[X + Y]", True),
        ("E[Y | X]", True),
        ("P(Y > X)", True),
    ],
)
def test_a_mean_is_biased_only_if_it_varies_with_the_cause(holds, query, is_biased):
    assert bool(holds(Model("X; Y -> R_Y"), query, Claim.COMPLETE_CASES, False)) is is_biased


def test_a_node_that_a_formula_sums_out_biases_nothing(holds):
    model = Model("T -> Y; M -> R_Y", {"T": 2, "Y": 2, "M": 2})
    formula = Sum(("M",), Term(model.spec.ordered("YM"), ("T",)))
    effect = steps.to_document(steps.Identity(Term(("Y",), do=("T",)), formula))
    assert not holds(model, "P(Y | do(T))", Claim.COMPLETE_CASES, False, effects=(effect,))


@pytest.mark.parametrize(
    ("family", "known", "point", "is_mnar"),
    [
        (LOGISTIC, "b^2 = 0", {"b": 1e-7}, False),
        (LOGISTIC, "b^20 = 0", {"b": 0.2}, False),
        (LOGISTIC, "b*(P(Z=1) - 2) = 0", {"b": 2.0, "P(Z=1)": 2.0}, False),
        ("Bernoulli(a + b*Y)", "b*(b - 2) = 0", {"b": 2.0}, False),
        ("Bernoulli(a + b*Y)", "b*(a + b - 1) = 0", {"b": 0.5}, False),
        (LOGISTIC, "b^2 = 2", {"b": 2**0.5}, True),
        (LOGISTIC, ["b = 1", "2*b = 2"], {"b": 1.0}, True),
    ],
)
def test_a_witness_is_a_valid_solution_of_the_equations(holds, family, known, point, is_mnar):
    model = Model("Y -> R_Y; Z", {"Y": 2, "Z": 2, "R_Y": family}, known=known)
    for claim, said in (Claim.MECHANISM, "MNAR"), (Claim.COMPLETE_CASES, False):
        assert bool(holds(model, "P(Y)", claim, said, witnesses=({"a": 0.5} | point,))) is is_mnar


@pytest.mark.parametrize(("known", "b"), [("exp(b) = 1", 0.0), ("b = 3", 3.0)])
def test_a_pattern_is_simulated_given_each_variable_that_shares_its_latent(holds, known, b):
    child = "Bernoulli(expit(4*U - 2))"
    families = {"U": "Bernoulli(1/2)", "Y": "Bernoulli(expit(4*X - 2 + b*U))"}
    graph = "U -> {X Y R_Y}; X -> Y; U [latent]"
    model = Model(graph, families | {"X": child, "R_Y": child}, known=known)
    assert bool(holds(model, "P(Y)", Claim.MECHANISM, "MNAR", witnesses=({"b": b},))) is (b != 0)


def test_an_outline_is_not_simulated_as_an_event(holds):
    # Selection acts only at Y = 1, which is the mean.
    families = {"X": "Poisson(1)", "Y": "Poisson(1)", "R_Y": "Bernoulli(1/10 + 4/5*(Y == 1))"}
    model = Model("X; Y -> R_Y", families)
    assert not holds(model, "E[Y | X]", Claim.COMPLETE_CASES, False, witnesses=({},))


@pytest.mark.parametrize("known", ["a = 0", "a = b", "P(Y=1 | X=0) = 1/2", ()])
def test_an_intercept_that_an_equation_binds_absorbs_nothing(holds, known):
    families = {"X": "Normal(0, var=1)", "Y": "Bernoulli(expit(a + b*X))"}
    model = Model("X -> Y -> R_Y", families, known=known)
    assert bool(holds(model, "b", Claim.COMPLETE_CASES, True)) is (not known)


def test_a_side_that_is_held_fixed_is_not_testable(holds):
    vacuous = Implied("Y", "R_Y", seen=("R_Y",))
    assert holds(Model("Y -> R_Y"), "P(Y)", Claim.TESTABLE, testable=(vacuous,)) is False


@pytest.mark.parametrize(("shift", "cut", "is_biased"), [(0, 3.6, False), (1, 1.0, True)])
def test_a_few_simulated_units_show_no_bias(holds, shift, cut, is_biased):
    families = {"Y": "Normal(0, var=1)", "R_Y": f"Bernoulli(expit(c*((Y - {shift})^2 - a^2)))"}
    points = {"a": cut, "c": 100.0}, {"a": cut, "c": 2.0}
    found = holds(
        Model("Y -> R_Y", families), "E[Y]", Claim.COMPLETE_CASES, False, witnesses=points
    )
    assert bool(found) is is_biased
