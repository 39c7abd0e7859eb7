"""Statements that no law meets are refused, so that no verdict is vacuous."""

import pytest

from symident import Model
from symident.errors import InputError

BINARY = {"X": 2, "Y": 2}
AT_RANDOM, FREE = "X -> {Y R_Y}", "X -> {Y R_Y}; Y -> R_Y"
SHIFT = "E[Y | X, R_Y=0] = E[Y | X, R_Y=1] + "


@pytest.mark.parametrize(
    ("graph", "levels", "known"),
    [
        ("Y; R_Y", {}, ["E[Y | R_Y=0] = E[Y | R_Y=1] + 2"]),
        ("Y -> R_Y", {}, ["Y _||_ R_Y", "E[Y | R_Y=0] < E[Y | R_Y=1]"]),
        ("Y -> R_Y", {"Y": 2}, ["E[Y | R_Y=0] = E[Y | R_Y=1] + 1"]),
        ("X -> Y -> R_Y", {"Y": 2}, ["Y _||_ R_Y", "logOR(Y, R_Y) = 1"]),
        (AT_RANDOM, {}, [SHIFT + "2"]),
        (AT_RANDOM, {"R_Y": "Bernoulli(~ X)"}, [SHIFT + "2"]),
        (AT_RANDOM, {"X": 2, "Y": "Normal(~ X)"}, ["P(X=1, R_Y=0) = P(X=1)"]),
        (FREE, {"Y": 2}, [SHIFT + "2"]),
        (FREE, {}, [SHIFT + "2", SHIFT + "3"]),
        (FREE, BINARY, ["OR(Y, R_Y) = 2", "P(R_Y=1 | Y=1) <= P(R_Y=1 | Y=0)"]),
        (AT_RANDOM, BINARY, ["P(Y=1) = 0.3", "P(Y=1 | X=0) = 0.5", "P(Y=1 | X=1) > 0.3"]),
    ],
)
def test_a_contradiction_is_pointed_at(
    graph: str, levels: dict[str, int | str], known: list[str]
) -> None:
    with pytest.raises(InputError, match=r"(?s)No law.*\^") as caught:
        Model(graph, levels, known=known).check("E[Y]")
    assert all(text in caught.value.message for text in known)


@pytest.mark.parametrize(
    ("graph", "levels", "known"),
    [
        (AT_RANDOM, {}, ["E[Y | R_Y=0] = E[Y | R_Y=1] + 2"]),
        (AT_RANDOM, {}, ["E[X] = 5", SHIFT + "0"]),
        ("X; Y; R_Y", {"X": 2}, ["E[X*Y | X=1] = E[X*Y | X=0] + 2"]),
        (AT_RANDOM, BINARY, ["OR(Y, R_Y) = 2", "P(R_Y=1 | Y=1) > P(R_Y=1 | Y=0)"]),
        (AT_RANDOM, BINARY, ["P(Y=1) = 0.3", "P(Y=1 | X=0) = 0.5", "P(Y=1 | X=1) > 0.2"]),
    ],
)
def test_a_near_miss_is_answered(
    graph: str, levels: dict[str, int | str], known: list[str]
) -> None:
    assert Model(graph, levels, known=known).check("E[Y]").verdict == "identified"


def test_an_independence_given_an_open_variable_cannot_undo_dropout() -> None:
    model = Model("A -> {B R_B}; R_A", monotone=["A", "B"], known="R_A _||_ R_B | A")
    with pytest.raises(InputError, match="structural zero"):
        model.check()


def test_bounds_and_simulation_refuse_an_inequality_against_the_graph() -> None:
    model = Model(AT_RANDOM, BINARY, known="OR(Y, R_Y | X) > 1")
    with pytest.raises(InputError, match="No law"):
        model.bounds({"X": [0, 0, 0, 1, 1, 1], "Y": [0, 1, None] * 2}, "E[Y]")
    with pytest.raises(InputError, match="No law"):
        model.simulate(5)


@pytest.mark.parametrize("query", ["logOR(Y=0:1, R_Y)", "log(OR(Y=0:1, R_Y))"])
def test_a_zero_leaves_a_log_odds_ratio_undefined(query: str) -> None:
    with pytest.raises(InputError, match="It is known that"):
        Model("Y -> R_Y", {"Y": 2}, known="P(R_Y=1 | Y=1) = 1").check(query)


def test_laws_of_different_nodes_are_not_equated_at_every_pair_of_levels() -> None:
    with pytest.raises(InputError, match="which level goes with which"):
        Model(FREE, BINARY, known="P(Y | R_Y=0) = P(X | R_Y=0)").check()


def test_a_pattern_mixture_reads_the_law_of_the_seen_units_and_not_the_margin() -> None:
    model = Model("R_Y -> Y", {"Y": "Normal(m + d*(1 - R_Y), var=1)"}, known="d")
    assert "the units with Y seen" in str(model.check("E[Y]").formula)
