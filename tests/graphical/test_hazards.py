"""The graph's rules where an event cannot occur, or an indicator is a cause."""

from fractions import Fraction

import pytest

from symident import Model, verify
from symident.graphical import full_law
from tests.graphical.test_restricted import has_formula

TWO_PHASES = "Y -> S -> R_Y"


def test_double_sampling_weighs_the_second_phase():
    result = Model(TWO_PHASES, {"Y": 2, "S": 2}, known="P(R_Y=1 | S=1) = 1").check("P(Y=1)")
    counts = {(0, 1): 30, (1, 1): 10, (0, 0): 5, (1, 0): 15, (None, 0): 40}
    assert result.verdict == "identified"
    assert [*result.evaluate(counts).values()] == [Fraction(10 + 45, 100)]


@pytest.mark.parametrize(
    ("graph", "levels", "zero", "query"),
    [
        (TWO_PHASES, {"S": 2}, "P(R_Y=1 | S=0) = 0", "P(Y)"),
        ("L -> {A Y}; A -> Y", {"L": 2, "A": 2}, "P(A=1 | L=0) = 0", "P(Y | do(A))"),
        ("R_L -> A -> Y; L -> Y", {"A": 2}, "P(A=0 | R_L=1) = 0", "P(Y | A, L)"),
    ],
)
def test_no_formula_divides_by_a_zero(graph, levels, zero, query):
    saved = Model(graph, levels).check(query).to_dict()
    assert saved["verdict"] == "identified"
    assert not has_formula(Model(graph, levels, known=zero), query)
    forged = saved | {"model": saved["model"] | {"known": [zero]}}
    assert verify(forged, timeout=0.2).valid is not True


def test_an_indicator_may_be_a_cause():
    assert has_formula(Model("L -> {A Y}; R_L -> A -> Y"), "P(Y | do(A))")
    assert has_formula(Model("R_Y -> Y", {"Y": 2}, known="OR(Y, R_Y) = 2"), "P(Y)")
    assert not has_formula(Model("R_Y -> Y"), "P(Y)")


def test_a_weight_may_not_cause_the_variables():
    model = Model("X -> R_Y; Y -> Z; R_Y -> Z")
    assert not has_formula(model, "target")
    saved = Model("X -> R_Y; Y -> Z").check("target").to_dict()
    response = {"kind": "response", "indicator": "R_Y", "seen": [], "weights": []}
    weighted = {"kind": "conditional", "targets": [*"XYZ"], "given": [], "seen": ["R_Y"]}
    steps = [response, weighted | {"weights": ["R_Y"]}]
    outcome = verify(saved | {"model": model.spec.to_document(), "steps": steps})
    assert outcome.valid is False and "causes its variables" in outcome.message


def test_an_obstruction_has_only_drawn_edges():
    assert full_law.obstruction(Model("A -> B; R_A R_B", mechanism="mar").spec) is None
    assert full_law.obstruction(Model("A -> B; B -> R_B; R_A -- R_B").spec).nodes == ("B", "R_B")


COLLUDER = "X -> R_Y; R_X -> R_Y; Y; W -> {X R_X}"


@pytest.mark.parametrize(
    ("model", "query"),
    [
        (Model(COLLUDER, dict.fromkeys("XYW", 2), known="P(R_X=1 | W=1) = 0"), "P(X, Y)"),
        (Model("Z -> {T Y}; T -> Y", {"Z": 2, "T": 2}, known="P(T=1 | Z=0) = 0"), "P(Y | do(T))"),
        (Model("X -> R_X; Y -> R_Y", {"X": 2, "Y": 2}, known="X _||_ R_X"), "P(X, Y)"),
        (Model("{X R_X} -> R_Y; U -> {X Y}", dict.fromkeys("XYU", 2), latent="U"), "P(U | X, Y)"),
    ],
)
def test_an_innocent_path_is_not_blamed(model, query):
    result = model.check(query)
    assert result.verdict == "not-identified"
    assert result.obstruction is None or result.obstruction.nodes == ("Y", "R_Y")


def test_an_edge_that_is_idle_in_complete_cases_still_acts_through_what_an_indicator_causes():
    """Among the units with Y missing, G tells of Y. So P(Y | G) is not that of complete cases."""
    model = Model("{Y R_Y} -> R_B -> G; B", known="R_B _||_ Y | R_Y=1")
    saved = model.check("P(Y | G)").to_dict()
    assert saved["complete_cases"] is None
    findings = verify(saved | {"complete_cases": True}).findings
    assert [each.holds for each in findings if each.claim == "complete_cases"] == [None]


@pytest.mark.parametrize(
    "change", [{"known": ["P(R_B=1 | R_A=1) = 0"]}, {"samples": [{"sees": ["A"]}, {"sees": ["B"]}]}]
)
def test_nothing_is_testable_among_units_that_are_never_seen(change):
    saved = Model("A; B; R_A -> R_B", {"A": 2, "B": 2}).check("P(A)").to_dict()
    sentence = "A is independent of B given R_A=1 and R_B=1"
    assert sentence in saved["testable"]
    model = saved["model"] | change
    assert sentence not in Model(**model).check("P(A)").testable
    findings = verify(saved | {"model": model}).findings
    assert not all(each.holds for each in findings if each.claim == "testable")
