"""A partly declared model gets the algebra. Declaring the rest gives the independent answer."""

import pytest

from symident import Model
from symident.certificates.inner import InCore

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


@pytest.mark.parametrize(
    ("more", "query"), [("{X Y} -> W", "target"), ("W -> R_Y", "P(X=1, Y=1, Z=1) + 0 * P(W=1)")]
)
def test_the_cores_formula_is_not_taken_for_one_that_is_read_from_the_data(more, query):
    result = Model(f"{BY_IDENTITIES}; {more}", BINARY).check(query)
    assert result.verdict == "generic"
    assert isinstance(result.certificate.argument, InCore) and result.steps


def test_a_term_that_cancels_may_name_what_is_summed_out():
    result = Model(f"{BY_IDENTITIES}; {{X Y}} -> W", BINARY).check("P(X=1, Y=1, Z=1) + 0 * P(W=1)")
    assert result.verdict == "generic"
