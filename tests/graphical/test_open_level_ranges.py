"""An open query is not refuted where very few levels, or very many, would identify it."""

import pytest

from symident import Model
from symident.identify.planner import verdict
from symident.model.question import Question
from tests.oracle import Toy, rank

TRIAL = "T -> Y; T -> R_Y; Y -> R_Y"
SHADOW = "Z -> Y -> R_Y"
BESIDE = "Z -> Y -> R_Y; W -> R_W"


def first_verdict(graph, levels, query, known=(), **keys):
    """Return the verdict without the search for a second solution."""
    spec = Model(graph, levels, known=known, **keys).spec
    return verdict(Question.read(spec, query), lambda facts: facts.verdict != "undecided").verdict


def assert_not_refuted(graph, levels, query, known, identifying, **keys):
    assert first_verdict(graph, levels, query, known, **keys) == "undecided"
    assert first_verdict(graph, levels | identifying, query, known, **keys) == "local"


@pytest.mark.parametrize(
    ("graph", "levels", "query", "known", "identifying"),
    [
        (TRIAL, {"T": 2}, "target", ["P(Y=0 | T=0)", "P(Y=1 | T=1)"], {"Y": 2}),
        (TRIAL, {"Y": 2}, "P(Y=1)", ["P(Y=1, T=0)", "P(Y=1, T=1)"], {"T": 2}),
        (TRIAL, {"Y": 2}, "P(Y=1)", ["P(Y=1 | T<5)"], {"T": 2}),
        (TRIAL, {"Y": 2}, "P(Y=1)", ["P(Y=1 | T>0)"], {"T": [1, 2]}),
        (SHADOW, {"Z": 2}, "P(Y=yes) - P(Y=no)", [], {"Y": ["yes", "no"]}),
        (SHADOW, {"Z": 2}, "E[Y | Y>0]", [], {"Y": [1, 2]}),
        ("Y -> R_Y", {}, "E[Y^2] - E[Y] + P(R_Y=1)", [], {"Y": 2}),
        ("Y -> R_Y", {}, "E[Y*(Y-1)*(Y-2)] + P(Y=2 | R_Y=1)", [], {"Y": 3}),
        (TRIAL, {"Y": 2}, "P(Y=1 | T=2)", ["E[T*(T-1)*Y]"], {"T": 3}),
        (TRIAL, {"Y": 2}, "P(Y=1)", ["E[T^2*Y]"], {"T": [-1, 1]}),
        (BESIDE, {"Y": 3, "W": 2}, "P(W=1, Z>2) + P(Y=1)", [], {"Z": 3}),
        (BESIDE, {"Y": 3}, "P(W>5) + P(Y=1 | Z>0)", [], {"Z": 3, "W": 2}),
        (BESIDE, {"Y": 3}, "E[W^2 - W] + P(Y=1 | Z>0)", [], {"Z": 3, "W": 2}),
    ],
)
def test_a_variable_may_lack_a_value_that_stands_in(graph, levels, query, known, identifying):
    assert first_verdict(graph, levels, query, known) == "undecided"
    declared = first_verdict(graph, levels | identifying, query, known)
    assert declared in ("local", "generic", "identified")


@pytest.mark.parametrize(
    "query",
    ["E[Y | Y>0]", "P(Y=a) - P(Y=b)", "P(Y>1) / P(Y>9)", "P(Y>1000) - P(T>1000)", "P(T>Y)"],
)
def test_self_censoring_is_still_refuted(query):
    assert first_verdict(TRIAL, {}, query) == "not-identified"


def test_levels_that_a_statement_names_do_not_stop_a_latent_growing():
    graph, known = "U -> {Z Y}; Y -> R_Y", ["P(U=0)", "P(U=1)"]
    assert_not_refuted(graph, {"Z": 4, "Y": 4}, "P(Y)", known, {"U": 4}, latent="U")


def test_levels_that_are_known_to_be_alike_are_no_shadows():
    known = [f"P(Y={y} | Z={z}) = P(Y={y} | Z=0)" for y in (1, 2) for z in (1, 2)]
    assert_not_refuted(SHADOW, {"Y": 3}, "P(Y=1)", known, {"Z": 5})


@pytest.mark.parametrize("indicator", ["", "; R_Z"])
def test_a_shadow_in_several_tables_may_need_more_levels_than_the_hidden_cells(indicator):
    graph, levels = "U -> {A B C}; A -> B; Z -> {A C}", {"U": 3, "A": 2, "B": 2, "C": 2}
    assert_not_refuted(graph + indicator, levels, "P(B=1 | do(A=1))", [], {"Z": 8}, latent="U")


def test_brute_force_agrees_that_eight_levels_determine_every_table():
    for count, free in ((7, 1), (8, 0)):
        levels = {"U": 3, "A": 2, "B": 2, "C": 2, "Z": count}
        toy = Toy.of("U -> A -> B; U -> B; U -> C; Z -> A; Z -> C", levels, "U")
        rows = list(toy.slopes(toy.random_law(0), toy.observed).values())
        assert len(rows[0]) - rank(rows) == free
