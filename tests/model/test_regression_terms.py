"""A regression means what it does in R, or is refused. The expected columns are R's."""

import pytest

from symident import InputError, LimitError, Model
from symident.model.arguments import Reader
from symident.model.document import from_document
from symident.model.functions import symbol
from symident.suggest.edits import drop_edges

NODES = from_document({"graph": "A B X Z W R_W", "variables": {"A": 3, "B": 3}}).nodes


def read(formula):
    reader = Reader(f"~ {formula}", NODES)
    predictor = reader.predictor(reader.tree.children[0], "Y")
    return predictor, [name.removeprefix("Y.") for name in reader.parameters]


NESTED = "intercept A[1] A[2] A[0]:B[1] A[0]:B[2] A[1]:B[1] A[1]:B[2] A[2]:B[1] A[2]:B[2]"


@pytest.mark.parametrize(
    ("formula", "columns"),
    [
        ("(X + Z + W)^2", "intercept X Z W X:Z X:W Z:W"),
        ("(X + Z + W)^3 - X:Z", "intercept X Z W X:W Z:W X:Z:W"),
        ("(X + Z)^9", "intercept X Z X:Z"),
        ("A/B", NESTED),
        ("A + B %in% A", NESTED),
        ("A/X - 1", "A[0] A[1] A[2] A[0]:X A[1]:X A[2]:X"),
        ("(X + Z)/W", "intercept X Z X:Z:W"),
        ("X/(Z + W)", "intercept X X:Z X:W"),
        ("X/Z/W", "intercept X X:Z X:Z:W"),
        ("X*Z %in% W", "intercept X Z:W X:Z:W"),
        ("(X*Z - X:Z):W", "intercept X:W Z:W"),
        ("X*Z - (X + Z)", "intercept X:Z"),
        ("-1 + X", "X"),
        ("0 + X - (Z - 1)", "intercept X"),
    ],
)
def test_columns(formula, columns):
    assert read(formula)[1] == columns.split()


def test_an_offset_counts_once_and_holds_its_own_sign():
    assert read("0 + offset(Z) + offset( Z )")[0] == symbol("Z")
    assert read("0 + (offset(-Z) + offset(X))")[0] == symbol("X") - symbol("Z")


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("X - offset(Z)", "whatever sign"),
        ("-offset(Z) + X", "whatever sign"),
        ("X - (W + offset(Z))", "whatever sign"),
        ("X:offset(Z)", "offset cannot"),
        ("X^2", "reads X\\^2 as X"),
        ("(X + Z)^1.5", "whole number"),
        ("X*Z + -Z", "none before it"),
        ("2*X", "not a term"),
        ("(X - X)*Z", "no term left"),
    ],
)
def test_refusal(formula, message):
    with pytest.raises(InputError, match=message):
        read(formula)


def test_a_huge_crossing_is_refused():
    terms = " + ".join(f"I(X^{k})" for k in range(1, 40))
    with pytest.raises(LimitError):
        read(f"({terms})^30")


@pytest.mark.parametrize(
    ("formula", "left"),
    [("(X + Y + Z)^2", "X Z X:Z"), ("X/Y + Z", "X Z"), ("(X + Y):Z + X", "X:Z X")],
)
def test_dropping_an_edge_keeps_the_other_terms(formula, left):
    variables = {"X": 2, "Y": 2, "Z": 2, "R_Y": f"Bernoulli(~ {formula})"}
    spec, _ = drop_edges(["Y"], "R_Y", Model("{X Y Z} -> R_Y", variables).spec)
    assert spec.parameters == tuple(f"R_Y.{name}" for name in ["intercept", *left.split()])
