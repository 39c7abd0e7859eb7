"""A question is parsed once, and keeps its meaning on a changed model."""

import pytest

from symident.model import query_text, relevance
from symident.model.document import from_document
from symident.model.levels import with_levels
from symident.model.question import Question

MODEL = {"graph": "X -> Y -> R_Y; W", "known": ["P(X>5) = 0.5", "OR(Y, R_Y | X)"]}


@pytest.fixture
def question(monkeypatch):
    """A question whose text can no longer be parsed."""
    read = Question.read(from_document(MODEL), "E[Y | X=7]", "P(Y | X)")
    monkeypatch.setattr(query_text, "_parser", None)
    return read


def test_stand_ins_hold_the_values_that_are_named(question):
    special = question.with_stand_ins({})
    numbers = special.spec.nodes["X"].numbers
    assert 7 in numbers and min(numbers) <= 5
    assert special.query.syntax.tree is question.query.syntax.tree


def test_a_part_has_the_same_query_and_evidence(question):
    assert relevance.idle_nodes(question) == ("W",)
    part = question.on(relevance.without(question.spec, ["W"]))
    assert (part.query, part.using) == (question.query, question.using)


def test_a_statement_says_what_it_names(question):
    equation, ratio = question.statements.values()
    assert (equation.is_equation, equation.names) == (True, {"X"})
    assert (ratio.is_equation, ratio.ranging) == (False, ("X",))


def test_known_statements_are_resolved_once_for_equal_models():
    first, second = (Question.read(from_document(MODEL), text) for text in ("P(Y)", "P(X)"))
    assert first.statements is second.statements


def test_a_changed_model_changes_the_cells():
    question = Question.read(from_document({"graph": "X -> Y"}), "P(Y | X)")
    finite = question.on(with_levels(question.spec, {"X": 2, "Y": 3}))
    assert (len(question.query.cells), len(finite.query.cells)) == (1, 6)
