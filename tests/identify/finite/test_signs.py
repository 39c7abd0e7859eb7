"""Signs prove uniqueness where the other solution is no law, and never where it is one."""

import numpy as np
import pytest

import symident
from symident.identify.finite import signs
from symident.law.tensor.restrictions import inhabited_first
from symident.model.question import Question
from symident.model.tables import Layout

ADDITIVE = "OR(Y, R_Y | Z=0) = OR(Y, R_Y | Z=1)"


@pytest.mark.parametrize(
    ("graph", "known", "is_unique"),
    [
        ("{Z Y} -> R_Y", [ADDITIVE], True),  # The binary instrument model.
        ("Z -> Y; {Z Y} -> R_Y", [ADDITIVE, "P(Y)"], True),  # A refreshment sample.
        ("Z -> Y; {Z Y} -> R_Y", [ADDITIVE], False),
        ("Z; Y -> R_Y", ["P(R_Y=1 | Y=0) * P(R_Y=1 | Y=1) = 1/4"], False),  # Two valid roots.
    ],
)
def test_signs(graph, known, is_unique):
    model = symident.Model(graph, {"Z": 2, "Y": 2}, known=known)
    layout, knowledge = Layout(model.spec), Question.read(model.spec, "target").knowledge
    (evidence,) = inhabited_first(layout, knowledge, np.random.default_rng(0))
    always_seen = np.array(layout.owners) == "Z"
    assert bool(signs.eliminations(evidence, always_seen, ~always_seen)) is is_unique
