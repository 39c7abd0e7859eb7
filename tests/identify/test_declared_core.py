"""A partly declared model gets the algebra. Declaring the rest gives the independent answer."""

import pytest

from symident import Model

BY_IDENTITIES = "X -> Y -> Z; X -> R_Z; Y -> R_Y; Z -> R_X; R_X -> R_Z"
BINARY = {"X": 2, "Y": 2, "Z": 2}


@pytest.mark.parametrize(
    ("more", "query"),
    [
        ("W -> {X Y Z R_X R_Y R_Z}", "target"),
        ("W -> X", "E[Y | W=1]"),
        ("W -> R_Y", "full"),
        ("{X Y} -> W", "target"),
        ("W -> Y; W -> V; Z -> V", "P(V, Y)"),
    ],
)
def test_an_open_node_does_not_take_the_algebra_away(more, query):
    model = Model(f"{BY_IDENTITIES}; {more}", BINARY)
    assert model.check(query).verdict == "generic"
    assert model.check(query, levels=2).verdict == "generic"


@pytest.mark.parametrize(
    ("more", "query", "known"),
    [
        ("Y -> W -> R_W", "target", ()),
        ("Y -> W; W <-> R_Y", "target", ()),
        ("W -> X", "P(Y)", "OR(X, Y) = 1"),
    ],
)
def test_the_core_does_not_speak_for_what_it_left_out(more, query, known):
    result = Model(f"{BY_IDENTITIES}; {more}", BINARY).check(query, known=known)
    assert "follows from the above" not in (result.formula or "")
    assert result.verdict != "generic"


def test_a_second_solution_in_the_core_is_no_verdict():
    graph = "X -> {Y Z R_X R_Z}; Y -> Z -> {R_X R_Z}; R_Y -> R_Z -> R_X; W -> {X Y Z R_X R_Y R_Z}"
    assert Model(graph, BINARY).check().verdict == "undecided"
