"""True formulas recheck with the engine's conditions, and a formula with any one fault does not."""

from dataclasses import replace

import pytest

from symident import Model
from symident.certificates import steps
from symident.certificates.steps import Block, Conditional, Known, Product, Response, Tilt
from symident.checker.findings import Grade, WrongError
from symident.checker.graph.steps import Found, one_value
from symident.conditions import Condition
from symident.errors import UnsettledError
from symident.model.document import from_document
from symident.model.question import Question

XY, XYZ = {"X": 2, "Y": 2}, {"X": 2, "Y": 2, "Z": 2}
SHADOW = "X -> Y -> R_Y"
CASES = {
    "response": (Model("X -> Y; X -> R_Y; Y -> R_X"), "target"),
    "shadow": (Model(SHADOW, XY), "P(Y)"),
    "completeness": (Model(SHADOW), "P(Y)"),
    "equation": (Model(SHADOW, XY, known="P(R_Y=1 | Y=0) = 1/3"), "target"),
    "mixture": (Model("X -> Y; X -> R_Y; R_X -> R_Y", XY), "full"),
    "block": (Model("{X Y} -> {Z R_X R_Y}", {**XY, "Z": 4}), "target"),
    "tilt": (Model("Y -> R_Y", {"Y": 2}, known="log(OR(Y, R_Y)) = 0.5"), "P(Y)"),
    "keptodds": (Model(SHADOW + "; R_X"), "OR(X, Y)"),
    "known": (Model("Y -> R_Y", known="P(Y)"), "full"),
    "oddsratios": (Model("Y -> R_X; Z -> R_Y; X -> R_Z; R_X -> R_Y; R_Y -> R_Z"), "full"),
    "monotone": (Model("X -> Y; X -> R_Y; R_X -> R_Y", monotone=["X", "Y"]), "full"),
    "front door": (Model("X -> M -> Y; X <-> Y"), "P(Y | do(X))"),
    "napkin": (Model("W -> Z -> X -> Y; W <-> X; W <-> Y"), "P(Y | do(X))"),
    "mediation": (Model("Z -> {X M Y}; X -> M -> Y", {**XYZ, "M": 2}), "NIE(X, M, Y)"),
    "aside": (Model("Z -> X -> Y; X -> R_Y; Z -> W"), "target"),
}


def checked(result, edge=""):
    model = {**result.model, "graph": f"{result.model['graph']}; {edge}"}
    return one_value(Question.read(from_document(model), result.query), result)


def meanings(conditions):
    return {(each.kind, each.hidden, each.shadows, each.expression) for each in conditions}


def found_in(graph, levels=None, **keys):
    return Found(Question.read(Model(graph, levels, **keys).spec, "target"))


@pytest.mark.parametrize("case", CASES)
def test_a_true_formula_rechecks_and_needs_its_last_step(case):
    model, query = CASES[case]
    result = model.check(query)
    value = checked(result)
    assert meanings(value.conditions) == meanings(result.typed_conditions)
    assert value.basis.grade == (Grade.THEOREM if case == "mediation" else Grade.EXACT)
    with pytest.raises(WrongError, match="do not lead"):
        checked(replace(result, steps=result.steps[:-1]))


@pytest.mark.parametrize(
    ("case", "edge"),
    [
        ("response", "R_X -> R_Y"),
        ("shadow", "X -> R_Y"),
        ("mixture", "Y -> R_Y"),
        ("block", "Z -> R_X"),
        ("keptodds", "X -> R_Y"),
        ("oddsratios", "X -> R_X"),
        ("monotone", "Y -> R_X"),
        ("front door", "X -> Y"),
        ("napkin", "Z -> Y"),
    ],
)
def test_a_formula_is_wrong_once_an_edge_breaks_it(case, edge):
    model, query = CASES[case]
    with pytest.raises((WrongError, UnsettledError), match=r"step|sums|equations"):
        checked(model.check(query), edge)


@pytest.mark.parametrize(
    "step",
    [
        Conditional(("Y",), (), (), ()),
        Conditional(("Y",), (), ("R_Y",), ("R_Y",)),
        Conditional(("Y",), ("Y",), ("R_Y",), ()),
        Conditional(("W",), (), (), ()),
        Response("R_Y", ("R_Y",), (), ("X",)),
        Response("R_Y", (), (), ("Y*",)),
        Response("R_Y", (), ()),
        Response("Y", (), ()),
        Block(("R_Y",), ("Y",), ()),
        Tilt("R_Y", "Y", ()),
        Product(("Y",)),
        Product(()),
        Known(("Y",)),
        steps.OddsRatios(("Y",)),
        steps.OddsRatios(("Y", "R_Y")),
    ],
)
def test_a_step_that_uses_what_is_not_to_hand_is_wrong(step):
    with pytest.raises(WrongError):
        found_in(SHADOW, XY).add(step)


def test_a_weight_that_dropout_can_make_zero_is_wrong():
    found = found_in("X; Y; R_X -> R_Y", monotone=["X", "Y"])
    with pytest.raises(WrongError, match="dropout"):
        found.add(Response("R_Y", (), ()))


@pytest.mark.parametrize("assumed", [False, True])
@pytest.mark.parametrize(
    ("graph", "levels"),
    [
        (SHADOW, {"X": 2, "Y": 3}),
        ("X -> Z -> Y -> R_Y", {"X": 3, "Z": 2, "Y": 3}),
        (SHADOW, {"X": 2}),
    ],
)
def test_a_system_with_too_few_equations_is_wrong(graph, levels, assumed):
    with pytest.raises(WrongError, match="equations for Y"):
        found_in(graph, levels).add(Response("R_Y", (), (), ("X",), assumed=assumed))


def test_a_known_equation_can_take_a_rank_away():
    found = found_in(SHADOW, XY, known="P(Y=1 | X=0) = P(Y=1 | X=1)")
    with pytest.raises(WrongError, match="no unique solution"):
        found.add(Response("R_Y", (), (), ("X",)))


@pytest.mark.parametrize(
    ("known", "is_enough"),
    [
        (["OR(Y, R_Y | X=0)", "OR(Y, R_Y | X=1) = OR(Y, R_Y | X=0)"], True),
        (["2 / OR(Y, R_Y | X=0) = 3", "log(OR(Y, R_Y | X=1)) = 1"], True),
        (["OR(Y, R_Y | X=0) = 2"], False),
        (["OR(Y, R_Y | X=1) = OR(Y, R_Y | X=0)"], False),
        (["OR(Y, R_Y | X=0) = 2", "(OR(Y, R_Y | X=1) - 2)^2 = 1"], False),
        (["OR(Y, R_Y | X=0) = 2", "OR(Y, R_Y | X=1) = P(Y=1)"], False),
        (["OR(Y, R_Y) = 2"], False),
    ],
)
def test_a_tilt_needs_the_odds_ratio_of_every_stratum(known, is_enough):
    found = found_in("{X Y} -> R_Y", XY, known=known)
    step = Tilt("R_Y", "Y", ("X",), statements=found.spec.known)
    if is_enough:
        found.add(step)
    else:
        with pytest.raises(WrongError, match="not known"):
            found.add(step)
    assert found.has_table("R_Y") == is_enough


def test_the_rows_of_a_table_add_up():
    found = found_in("X -> R_Y; R_X -> R_Y; Y")
    assert found.has_table("R_Y", seen=["R_X"])
    assert not found.has_table("R_Y")
    found.add_table("R_Y", {"R_X": 0})
    found.add(Response("R_Y", ("R_X",), ()))
    assert found.has_table("R_Y")


@pytest.mark.parametrize(
    ("mean", "expected"),
    [
        ("a*X + b*Y", {"b"}),
        ("b*Y + c*X*Y", {"b", "b + c"}),
        ("a + c*X*Y", UnsettledError),
        ("a*X + b*Y^2", WrongError),
    ],
)
def test_completeness_from_a_family_needs_a_slope_in_every_stratum(mean, expected):
    levels = {"X": 2, "Y": "Normal(m, var=1)", "Z": f"Normal({mean}, var=v)"}
    found = found_in("{X Y} -> {Z R_Y}", levels)
    step = Response("R_Y", (), (), ("Z",), discharged=(Condition("anything"),))
    if isinstance(expected, set):
        found.add(step)
        assert {condition.expression for condition in found.conditions} == expected
    else:
        with pytest.raises(expected):
            found.add(step)


def test_one_conditional_as_the_evidence_allows_no_steps():
    model, query = CASES["response"]
    with pytest.raises(WrongError, match="observed law"):
        one_value(Question.read(model.spec, query, "P(Y | X)"), model.check(query))
