"""Zeros can make the independences that stand for a shorthand say less than it does."""

import json

import pytest

from symident import Model, verify

ASSIGNED = "Z -> {T Y}; T -> Y; R_Y"
KEYS = {"known": "P(T=1 | Z=0) = 0", "query": "P(Y=1 | do(T=1))"}
BINARY = dict.fromkeys("ZTY", 2)
TRIAL = [{"do": ["T"]}]


def test_a_mechanism_is_not_dropped_in_rows_that_only_a_trial_reaches():
    result = Model(ASSIGNED, BINARY, mechanism="mar", samples=TRIAL, **KEYS).check()
    assert result.verdict != "not-identified"
    assert result.unique is not False


def test_the_refutation_of_a_typed_independence_does_not_pass_for_the_mechanism():
    graph, known = ASSIGNED + "; {Z T Y} -> R_Y", [KEYS["known"], "R_Y _||_ Y | Z, T"]
    result = Model(graph, BINARY, known=known, samples=TRIAL).check(KEYS["query"])
    assert result.verdict == "not-identified"
    saved = json.loads(result.to_json())
    model = Model(ASSIGNED, BINARY, mechanism="mar", samples=TRIAL, **KEYS)
    saved["model"] = model.spec.to_document()
    assert verify(saved).valid is None


def test_a_mechanism_that_no_intervention_bears_on_has_no_such_rows():
    result = Model(ASSIGNED, BINARY, mechanism="mar", **KEYS).check()
    assert (result.verdict, result.rank, result.parameters) == ("not-identified", 8, 9)


@pytest.mark.parametrize(("zeros", "verdict"), [(1, "generic"), (2, "undecided")])
def test_a_log_linear_formula_is_not_widened_where_two_variables_are_equal(zeros, verdict):
    known = ["P(C=1 | B=0) = 0", "P(C=0 | B=1) = 0"][:zeros]
    keys = {"known": known, "mechanism": "~ R_A*A + R_D*B*C"}
    assert (
        Model("B -> {A C}; D R_A R_D", dict.fromkeys("ABCD", 2), **keys).check().verdict == verdict
    )
