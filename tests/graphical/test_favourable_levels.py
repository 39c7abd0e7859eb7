"""Queries that only some mixture of few and many levels identifies are never refuted."""

import pytest

from symident import Model
from tests.oracle import Toy, rank


def moves(toy, targets, known=()):
    """Say whether a margin takes a continuum of values, with some other margins known."""
    law = toy.random_law(0)
    rows = list(toy.slopes(law, toy.observed).values())
    rows += [row for names in known for row in toy.gradients(law, names)]
    return rank(rows + toy.gradients(law, targets)) > rank(rows)


def test_one_named_latent_may_need_many_levels_and_another_few():
    graph = "U -> {Z Y}; Y -> R_Y; V -> {A B C W R_W}"
    declared = {"Z": 3, "Y": 3, "A": 2, "B": 2, "C": 2, "W": 2}
    result = Model(graph, declared, latent=["U", "V"]).check("P(Y, W)")
    assert (result.verdict, result.succeeds_at) == ("undecided", {"U": 3, "V": 2})
    assert not moves(Toy.of("U -> Z; U -> Y -> R_Y", {"Z": 3, "Y": 3, "U": 3}, "U"), "Y")
    classes = "; ".join(f"V -> {name}" for name in ("A", "B", "C", "W", "R_W"))
    assert not moves(Toy.of(classes, 2, "V"), "W")


def test_a_known_margin_may_serve_only_a_variable_with_few_levels():
    graph = "Z -> Y -> R_Y; C -> W -> R_W; C -> R_W"
    known = ["P(W=1 | C=0)", "P(W=1 | C=1)"]
    result = Model(graph, {"Y": 3, "W": 2}, known=known).check("P(Y, W)")
    assert (result.verdict, result.succeeds_at) == ("undecided", {"Z": 3, "C": 2})
    assert not moves(Toy.of(graph, {"Z": 3, "Y": 3, "C": 2, "W": 2}), "YW", ["CW"])


def test_one_variable_may_need_a_count_between_the_fewest_and_the_most():
    known = ["P(W=1 | Z=0)", "P(W=1 | Z=1)", "P(W=1)"]
    model = Model("Z -> {Y W R_W}; Y -> R_Y; W -> R_W", {"Y": 3, "W": 2}, known=known)
    verdicts = [model.check("P(Y, W)", levels={"Z": count}).verdict for count in (2, 3, 4)]
    assert verdicts == ["not-identified", "generic", "not-identified"]
    assert model.check("P(Y, W)").succeeds_at == {"Z": 3}


def test_a_seen_variable_between_a_hidden_one_and_its_indicator_may_need_few_levels():
    graph = "H -> A -> Z -> R_H; B -> Z; B -> R_H; H -> Z; H -> R_H"
    declared = {"H": 3, "A": 2, "B": 2}
    result = Model(f"{graph}; S -> Y -> R_Y", declared | {"Y": 3}).check("P(H, Y)")
    assert (result.verdict, result.succeeds_at) == ("undecided", {"Z": 2, "S": 10})
    for count in (2, 3):
        assert moves(Toy.of(graph, declared | {"Z": count}), "H") == (count > 2)


def test_a_continuous_variable_is_not_given_a_number_of_levels():
    variables = {"Z": "continuous", "Y": "continuous"}
    headline = " ".join(str(Model("Z -> Y -> R_Y", variables).check()).split())
    assert "a level of a continuous variable is an interval" in headline


@pytest.mark.parametrize("declared", [2, "Normal(m + c*X, var=1)"])
def test_one_conditional_says_nothing_of_the_rest_of_a_whole_law(declared):
    variables = {"X": "Bernoulli(0.5)", "Y": "Normal(a + b*X, var=v)", "W": declared}
    result = Model("X -> {Y W}; R_Y", variables).check("target", using="P(Y | X)")
    assert not result.settled
    assert result.set_aside == ()


def test_no_one_is_advised_to_give_levels_to_a_continuous_variable():
    model = Model("Z -> Y -> R_Y", {"Z": "continuous"}, known=["P(Y=1) = 0.3"])
    result = model.check("P(Y)")
    assert (result.verdict, result.succeeds_at, result.fails_at) == ("undecided", None, None)
    assert result.notes[-1].endswith("If you know the levels of Y, declare them.")
