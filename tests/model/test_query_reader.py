"""The query language: its values on a known law, and its refusals."""

from fractions import Fraction as F

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from symident import InputError, LimitError, Model, SymidentError
from symident.algebra.rings import to_fraction
from symident.checker.tables.exact import read_law
from symident.model.document import from_document
from symident.model.query_reader import read_query
from symident.model.tables import Layout

SPEC = from_document(
    {
        "graph": "X -> Y -> R_Y; U [latent]",
        "variables": {"X": 2, "U": 2, "Y": ["low", "mid", "very high"]},
    }
)
LAW = read_law(
    Layout(SPEC),
    {
        "P(U=1)": "1/2",
        "P(X=1)": "1/4",
        "P(Y=low | X=0)": "1/2",
        "P(Y=mid | X=0)": "1/4",
        "P(Y=low | X=1)": 0.1,
        "P(Y=mid | X=1)": "0.3",
        **{f"P(R_Y=1 | Y={k})": F(k + 1, 4) for k in range(3)},
    },
    "only",
)


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("P(Y=low)", [F(2, 5)]),
        ("p(Y = 0, X == 1)", [F(1, 40)]),
        ("Pr[Y=`very high` | X=1]", [F(3, 5)]),
        ("P(Y > low | X=1)", [F(9, 10)]),
        ("P(Y=mid | Y != low, X=1)", [F(1, 3)]),
        ("P(Y=mid | Y=low)", [0]),
        ("P(X=1 | Y=low)", [F(1, 16)]),
        ("P(R_Y=1 | Y)", [F(1, 4), F(1, 2), F(3, 4)]),
        ("E[Y | X]", [F(3, 4), F(3, 2)]),
        ("E(Y^2 * X)", [F(27, 40)]),
        ("E[(Y == mid) - 1]", [F(21, 80) - 1]),
        ("OR(X, Y)", [6]),
        ("OR(Y=2, X)", [12]),
        ("OR(X=0:1, Y=2:mid)", [F(1, 2)]),
        ("-2^2 + 1/2/2 - 1 - 1 + P(X=1)**-1", [F(-7, 4)]),
        ("0.1 + 2e-1 * (1 - -1)", [F(1, 2)]),
    ],
)
def test_value(text, values):
    assert [to_fraction(LAW.value(expr)) for _, expr in read_query(SPEC, text).cells] == values


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("P(y)", "Did you mean Y"),
        ("P(Y=3)", "no level 3"),
        ("P(Y | X", "ends too soon"),
        ("P(Y) + 1", "give a level"),
        ("P(X=1) = 0.5", "not an equation"),
        ("Y", r"Ask for P\(Y\)"),
        ("taget", "Did you mean target"),
        ("0,5 * P(X=1)", "with a point"),
        ("P(X=1) / 0", "zero"),
        ("P(X=1)^0.5", "whole number"),
        ("P(X=1 | Y=low, Y=mid)", "cannot happen"),
        ("OR(X, X)", "two different"),
        ("__import__('os')", "no function"),
        ("", "empty"),
    ],
)
def test_refusal(text, message):
    with pytest.raises(InputError, match=message):
        read_query(SPEC, text)


@pytest.mark.parametrize(
    "text",
    ["9^9^9", "1e999999999", "-(" * 500 + "1" + ")" * 500, "((P(X=1)^64)^64)^64", "((9^64)^64)^64"],
)
def test_an_explosive_expression_is_refused(text):
    with pytest.raises(LimitError):
        read_query(SPEC, text)


def test_a_division_that_is_zero_at_every_law():
    with pytest.raises(InputError, match="divides by zero"):
        Model("Y -> R_Y").check("1 / (P(Y=0) + P(Y=1) - 1)", levels=2)


PIECES = [*"()[]|,=+-*/^:<` 012", "P(", "E[", "OR(", "log(", "X", "Y", "R_Y", "P(X=1)", "target"]


@settings(max_examples=500)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_any_text_is_a_query_or_our_own_error(text):
    try:
        query = read_query(SPEC, text)
    except SymidentError as error:
        assert str(error)
    else:
        assert query.law or query.cells
