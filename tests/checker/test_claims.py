"""`verify` calls a result valid only if its verdict follows and no claim in it is wrong."""

import json
from pathlib import Path

import pytest

from symident import Model, verify

STORED = Path(__file__).parents[1] / "stored"


def saved(graph, variables=None, query="target", **keys):
    return Model(graph, variables, query=query, **keys).check().to_dict()


def with_model(result, **changes):
    return result | {"model": result["model"] | changes}


@pytest.mark.parametrize("known", ["P(R_Y | Y)", "P(Y, R_Y)", "P(R_Y=1 | Y=2)"])
def test_a_pair_must_agree_on_a_known_mechanism(known):
    result = saved("Y -> R_Y", {"Y": "Normal(m, var=v)"})
    assert result["counterexample"] and verify(result).valid is True
    assert verify(with_model(result, known=[known])).valid is False


@pytest.mark.parametrize("verdict", ["not-identified", "identified"])
def test_a_pair_at_a_special_law_validates_no_false_verdict(verdict):
    """With no effect of the shadow there is a true pair, but the model is generic."""
    idle = saved("W; Y -> R_Y", {"W": 3, "Y": 2})
    pair = idle["counterexample"] | {"model": idle["model"]}
    forged = with_model(idle, graph="W Y R_Y; W -> Y -> R_Y") | {
        "verdict": verdict,
        "counterexample": pair,
        "set_aside": [],
        "rank": None,
        "entries": {},
        "testable": [],
        "certificate": None,
    }
    assert verify(forged).valid is False
    assert verify(forged | {"verdict": "undecided"}).valid is True


def test_a_formula_for_the_law_does_not_give_a_familys_parameters():
    result = saved("X -> Y; R_Y", {"X": 2, "Y": 2}, "parameters")
    redundant = with_model(result, variables={"X": 2, "Y": "Bernoulli(expit(a*c + b*X))"})
    assert verify(redundant | {"rank": None}).valid is False
    plain = with_model(result, variables={"X": 2, "Y": "Bernoulli(expit(a + b*X))"})
    assert verify(plain).valid is False


@pytest.mark.parametrize(
    "change",
    [
        {"rank": 3},
        {"parameters": 4},
        {"verdict": "local"},
        {"verdict": "generic"},
        {"entries": {"P(Y=1)": "generic"}},
        {"mechanism": "MAR"},
        {"complete_cases": True},
    ],
)
def test_each_false_claim_beside_a_true_pair_is_found(change):
    result = saved("Y -> R_Y", {"Y": 2})
    assert (result["rank"], result["parameters"], verify(result).valid) == (2, 3, True)
    assert verify(result | change).valid is False


def test_each_false_claim_beside_a_true_formula_is_found():
    result = saved("X -> Y; X -> R_Y", {"X": 2, "Y": 2})
    assert verify(result).valid is True
    for change in ({"rank": 4}, {"mechanism": "MCAR"}, {"verdict": "not-identified"}):
        assert verify(result | change).valid is False


def test_the_rank_of_a_model_with_families_is_rechecked():
    result = saved("X -> Y; R_Y", {"X": 2, "Y": "Normal(a + c + b*X, var=v)"}, "a")
    assert (result["verdict"], verify(result).valid) == ("not-identified", True)
    assert verify(result | {"rank": result["parameters"]}).valid is False


def test_the_rank_alone_gives_not_identified():
    assert verify(saved("Y -> R_Y", {"Y": 3}) | {"counterexample": None}).valid is True


def test_results_that_verified_in_format_1_still_do():
    for line in (STORED / "format-1-verified.jsonl").read_text().splitlines():
        assert verify(json.loads(line)).valid is True, line


def test_format_1_named_the_mechanism_from_the_graph_alone():
    visits = ["Y1", "Y2", "Y3"]
    result = saved("Y1 -> {Y2 R_Y2}; Y2 -> {Y3 R_Y3}", monotone=visits) | {"mechanism": "MNAR"}
    assert verify(result).valid is False
    assert verify(result | {"format": 1}).valid is True


def test_a_rank_that_falls_at_the_values_is_not_held_against_the_generic_one():
    families = {
        "X": "Bernoulli(p)",
        "Y": "Bernoulli(expit(a + b*X))",
        "R_Y": "Bernoulli(expit(c + d*Y))",
    }
    model = Model("X -> Y -> R_Y", families, values={"p": "1/2", "a": 1, "b": 0, "c": 1, "d": 1})
    result = model.check("E[Y]", at_values=True).to_dict()
    assert (result["rank"], result["at_values"]["generic_rank"]) == (4, 5)
    assert verify(result).valid is True
    assert verify(result | {"at_values": result["at_values"] | {"generic_rank": 4}}).valid is False
