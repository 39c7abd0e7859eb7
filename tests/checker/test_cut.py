"""Nodes may be set aside only under the lemma's hypotheses."""

import pytest

from symident import Model
from symident.checker import cut
from symident.checker.findings import WrongError
from symident.model.question import Question

NORMALS = {"Y": "Normal(m, var=1)", "Z": "Normal(m, var=1)"}


def test_what_hangs_from_seen_nodes_can_be_set_aside():
    model = Model("X -> Y -> R_Y; X -> Z -> R_Z; W", known=["P(W)", "P(X)"])
    part, basis = cut.part(Question.read(model.spec, "P(Y)"), ["Z", "R_Z", "W"])
    assert set(part.spec.nodes) == {"X", "Y", "R_Y"}
    assert (part.spec.known, basis.lemmas) == (("P(X)",), ("set-aside",))


@pytest.mark.parametrize(
    ("model", "query", "aside"),
    [
        (Model("Z -> Y -> R_Y"), "P(Y)", ["Z"]),
        (Model("Y -> {Z R_Y}"), "P(Y)", ["Z"]),
        (Model("Y; R_Y"), "P(Y)", ["R_Y"]),
        (Model("Y -> R_Z; Z"), "P(R_Z)", ["Z"]),
        (Model("U -> {Y Z}", latent="U"), "P(Y)", ["Z"]),
        (Model("Y; Z"), "P(Y, Z)", ["Z"]),
        (Model("Y; Z -> R_Z"), "target", ["Z", "R_Z"]),
        (Model("X -> {Y Z}; R_Y", known="P(Z)"), "P(Y)", ["Z"]),
        (Model("Y -> R_Y; Z", NORMALS), "E[Y]", ["Z"]),
        (Model("Y -> R_Y"), "P(Y)", ["W"]),
    ],
)
def test_a_node_that_may_bear_on_the_query_cannot_be_set_aside(model, query, aside):
    with pytest.raises(WrongError, match="set aside"):
        cut.part(Question.read(model.spec, query), aside)
