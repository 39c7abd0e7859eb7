"""False results whose arguments each break one hypothesis of a lemma."""

from dataclasses import replace
from functools import cache

import pytest

from symident import Model
from symident.certificates import algebra, steps
from symident.certificates.arguments import ByRank, BySteps, Certificate
from symident.certificates.inner import InTables
from symident.certificates.steps import Conditional, Known, Mixture, Product, Response, Tilt
from symident.checker import claims
from symident.conditions import Condition, Kind
from symident.model.question import Question
from symident.model.tables import Layout
from symident.records import Claim
from symident.verdicts import Verdict

XYZ = {"X": 2, "Y": 2, "Z": 2}
EDGE = "(P(X=1) - 1/2)^2 + (P(Z=1) - 1/2)^2 * ({}) = 0"
"""If the last factor is positive, this fixes P(X) and P(Z), and says nothing of that factor."""


@cache
def blank():
    unclaimed = dict.fromkeys(["rank", "unique", "mechanism", "complete_cases"])
    return replace(Model("X").check(), **unclaimed)


def findings(model, query, verdict, formula=(), argument=None, **keys):
    result = replace(
        blank(),
        model=model.spec.to_document(),
        query=query,
        verdict=Verdict(verdict),
        steps=tuple(map(steps.to_document, formula)),
        certificate=Certificate(verdict, argument or (BySteps() if formula else ByRank())),
        **keys,
    )
    found = claims.recheck(Question.read(model.spec, query), result)
    return {each.claim: each for each in found}


def test_a_mixture_finds_no_row_in_which_dropout_hides_its_shadow():
    graph = "Z -> X -> R_Y; R_X -> R_Y; R_V -> R_Y; V; Y; R_Z"
    model = Model(graph, XYZ | {"V": 2}, monotone=["V", "Z"])
    formula = [
        Response("R_X", (), ()),
        Response("R_V", (), ()),
        Response("R_Z", ("R_V",), ()),
        Response("R_Y", ("R_X",), ()),
        Conditional(tuple("ZXVY"), (), ("R_X", "R_V", "R_Z", "R_Y"), ("R_Y",)),
        Mixture("R_Y", ("R_Z",), ("R_X",), ("Z",)),
        Product(tuple(model.spec.nodes)),
    ]
    assert "step 6 divides" in findings(model, "full", "generic", formula)[Claim.VERDICT].text
    assert findings(model, "full", "not-identified")[Claim.VERDICT].holds


def test_a_joint_probability_is_no_odds_ratio():
    model = Model("Y -> R_Y", {"Y": 2}, known="OR(Y, R_Y) + 10*P(Y=1, R_Y=0)")
    formula = [
        Tilt("R_Y", "Y", (), statements=model.spec.known),
        Conditional(("Y",), (), ("R_Y",), ("R_Y",)),
    ]
    assert findings(model, "P(Y)", "identified", formula)[Claim.VERDICT].holds is False


def test_known_parameters_do_not_give_a_free_table():
    model = Model("X -> R_X; Y", {"X": 2, "Y": "Normal(m, var=1)"}, known="parameters")
    assert findings(model, "P(X)", "identified", [Known(("X",))])[Claim.VERDICT].holds is False


@pytest.mark.parametrize(
    ("graph", "query", "verdict", "reasons"),
    [
        ("X; Z", "P(Y)", "local", ()),
        ("X; Z", "P(Y)", "generic", (algebra.Stated(("P(Y=1)",), True), algebra.Follows())),
        ("X -> R_X; Z", "P(X)", "not-identified", ()),
    ],
)
def test_a_piece_with_no_valid_law_proves_nothing(graph, query, verdict, reasons):
    model = Model(f"Y -> R_Y; {graph}", XYZ, known=EDGE.format("P(Y=1)"))
    formula = [steps.Algebraic((), (), reason) for reason in reasons]
    assert "no law was found" in findings(model, query, verdict, formula)[Claim.VERDICT].text


@pytest.mark.parametrize(("interval", "holds"), [("(1/2, 1)", None), ("(0, 1/2)", True)])
def test_a_piece_speaks_for_families_only_if_they_reach_it(interval, holds):
    graph, known = "Y -> R_Y; X; Z", EDGE.format("P(Y=1) - 1/2")
    model = Model(graph, XYZ | {"Y": "Bernoulli(p)"}, parameters={"p": interval}, known=known)
    tables = Model(graph, XYZ, known=known).spec
    point = {"p": 0.3 if holds else 0.7} | dict.fromkeys(Layout(tables).names[1:], 0.4)
    argument = InTables(tables.to_document(), (), {"p": "P(Y=1)"}, point)
    assert findings(model, "P(Y)", "local", argument=argument)[Claim.VERDICT].holds is holds


@pytest.mark.parametrize(("rank", "holds"), [(3, True), (4, None)])
def test_the_rank_is_that_of_a_piece_with_a_valid_law(rank, holds):
    known = "(OR(Z, Y) - 1) * ((P(Z=1) - 1/2)^2 + P(R_Y=1 | Y=1)) = 0"
    model = Model("Z -> Y -> R_Y", {"Z": 2, "Y": 2}, known=known)
    assert findings(model, "P(Z)", "local", rank=rank, parameters=4)[Claim.RANK].holds is holds


@pytest.mark.parametrize(
    ("model", "query"),
    [
        (Model("A -> X -> R_X; R_A; B -> Y -> R_Y; R_B", {"X": 3, "Y": 3}), "P(X, Y)"),
        (Model("Y -> R_Y"), "P(Y=0) + P(Y=1) + P(R_Y=1)"),
    ],
)
def test_a_query_that_some_levels_identify_is_not_refuted(model, query):
    assert findings(model, query, "not-identified")[Claim.VERDICT].holds is False


@pytest.mark.parametrize(("count", "holds"), [(2, None), (3, True)])
def test_a_number_of_levels_is_not_confirmed_by_the_rank_at_another(count, holds):
    model, query = Model("Z -> Y -> R_Y", {"Z": 2}), "P(Y=0) + 2*P(Y=1)"
    assert findings(model, query, "undecided", fails_at={"Y": count})[Claim.LEVELS].holds is holds


@pytest.mark.parametrize("count", [1, 2])
def test_systems_in_different_strata_each_need_a_condition(count):
    model = Model("Z -> Y -> {R_Y R_W}; C -> {Y R_W}; R_Y -> R_W; W")
    formula = [
        Response("R_Y", (), (), ("Z",)),
        Response("R_W", ("R_Y",), ()),
        Conditional(tuple("ZCYW"), (), ("R_Y", "R_W"), ("R_Y", "R_W")),
        Mixture("R_W", (), ("R_Y",), ("Z",)),
        Product(tuple(model.spec.nodes)),
    ]
    listed = tuple(Condition(text, Kind.COMPLETE, None, ("Y",), ("Z",)) for text in "ab"[:count])
    found = findings(model, "full", "conditional", formula, typed_conditions=listed)
    assert found[Claim.CONDITIONS].holds is (count == 2)
