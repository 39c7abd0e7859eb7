"""The checker accepts true evidence, and nothing altered."""

import copy
import json
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import pytest

import symident
from symident import InputError, Model

FIRST = {"P(Y=1)": "1/2", "P(R_Y=1|Y=0)": "1/2", "P(R_Y=1|Y=1)": "1/2"}
SECOND = {"P(Y = 0)": "2/3", "P(R_Y=1 | Y=0)": 0.375, "P(R_Y=0 | Y=1)": "0.25"}
STORED = Path(__file__).parents[1] / "stored"


def typed(values, graph="Y -> R_Y", **keys):
    return Model(graph, {"Y": 2}, values=values, **keys)


def paths(node, path=()):
    """Yield the place of every number in a counterexample."""
    if isinstance(node, dict | list):
        for key, child in node.items() if isinstance(node, dict) else enumerate(node):
            yield from paths(child, (*path, key))
    elif isinstance(node, str):
        yield path


@pytest.mark.parametrize("name", ["criss-cross-binary", "two-solutions"])
def test_altering_any_number_of_a_pair_makes_it_fail(name):
    saved = symident.load(name).check().to_dict()
    assert symident.verify(saved).valid is True
    places = list(paths(saved["counterexample"]))
    assert len(places) > 30
    for *route, last in places[:: 1 + len(places) // 60]:
        altered = copy.deepcopy(saved)
        node = altered["counterexample"]
        for key in route:
            node = node[key]
        node[last] = str(Fraction(node[last]) + Fraction(1, 1000))
        assert symident.verify(altered).valid is False, (route, last)


def test_a_pair_that_agrees_on_the_query_is_no_counterexample():
    saved = symident.load("criss-cross-binary").check().to_dict()
    findings = symident.verify(saved | {"query": "OR(X, Y)"}).findings
    assert any(each.claim == "pair" and "refute nothing" in each.text for each in findings)


def test_a_pair_must_respect_what_is_known():
    saved = symident.load("self-censoring").check().to_dict()
    for known in ("P(Y=1)", "P(Y=1) = 0.123"):
        assert (
            symident.verify(saved | {"model": saved["model"] | {"known": [known]}}).valid is False
        )


def test_a_formula_is_run_and_a_wrong_one_fails():
    saved = symident.load("mediation-theorem-2").check().to_dict()
    assert symident.verify(saved).valid is True
    unweighted = [step | {"weights": []} if "weights" in step else step for step in saved["steps"]]
    assert "independence" in symident.verify(saved | {"steps": unweighted}).message
    unsolved = [step for step in saved["steps"] if not step.get("shadows")]
    assert "neither seen nor found" in symident.verify(saved | {"steps": unsolved}).message
    assert "do not lead" in symident.verify(saved | {"steps": saved["steps"][:-1]}).message
    larger = saved["model"] | {"variables": {"M": 3, "Y": 2}}
    assert "no unique solution" in symident.verify(saved | {"model": larger}).message


def test_a_formula_proves_only_its_own_query_model_and_words():
    saved = Model("X -> Y; X -> R_X").check("P(Y=1 | X=1)", levels="X=3,Y=2").to_dict()
    assert symident.verify(saved | {"query": "P(Y=1 | X>0)"}).valid is False
    saved = symident.load("shadow-variable").check().to_dict()
    continuous = saved["model"] | {"variables": {"Z": 2, "Y": "continuous"}}
    assert symident.verify(saved | {"model": continuous}).valid is False
    assert symident.verify(saved | {"conditions": []}).valid is False
    assert symident.verify(saved | {"formula": "P(Z, Y) = P(Z, Y | R_Y=1)"}).valid is None


def test_a_result_with_no_evidence_is_unsettled():
    outcome = symident.verify(Model("Y -> R_Y").check(levels=2, timeout=1e-9))
    assert outcome.valid is None
    assert not outcome


def test_two_typed_models():
    outcome = symident.verify(typed(FIRST), typed(SECOND))
    assert outcome.valid is True
    assert "P(Y=0) is 1/2 in the first and 2/3 in the second" in outcome.message


def test_two_typed_models_must_have_the_same_samples_and_arms():
    values = {"P(T=1)": "1/2", "P(S=1|T=1)": "1/2", "P(Y=1)": "1/3"}

    def trial(chance, given="S=1"):
        samples = [{"sees": ["Y"], "given": given, "do": ["T"]}] if given else None
        keys = {"values": values | {"P(S=1|T=0)": chance}, "samples": samples}
        known = "P(S=1|T=0)=0" if chance == "0" else None
        return Model("T -> S; Y", dict.fromkeys("TSY", 2), known=known, **keys)

    assert symident.verify(trial("1/2"), trial("1/4")).valid is True
    assert "only one of the two" in symident.verify(trial("0"), trial("1/4")).message
    for given in ("S=0", None):
        with pytest.raises(InputError, match="differ in their samples"):
            symident.verify(trial("1/2"), trial("1/2", given))


def test_two_typed_models_are_one_only_under_the_same_mechanism():
    def verified(*mechanisms):
        laws = zip((FIRST, SECOND), mechanisms, strict=True)
        return symident.verify(*(typed(law, "Y R_Y", mechanism=each) for law, each in laws))

    assert "is not determined" in verified("~ R_Y*Y", "~ R_Y*Y").message
    assert "different models" in verified("mar", "~ R_Y*Y").message
    assert verified("mar", "mar").valid is False


def test_a_pair_cannot_bring_its_own_range_for_a_parameter():
    model = Model("Y -> R_Y", {"Y": 2}, known="OR(Y, R_Y) = g", parameters={"g": "(0, 99)"})
    saved = json.loads(model.check().to_json())
    saved["counterexample"]["model"] = copy.deepcopy(saved["model"])
    assert symident.verify(saved).valid is True
    saved["model"]["parameters"] = {"g": "(99, 100)"}
    assert "other assumptions" in symident.verify(saved).message


def test_the_first_cell_that_differs_is_named():
    outcome = symident.verify(typed(FIRST), typed(SECOND | {"P(R_Y=0 | Y=1)": "1/2"}))
    assert (outcome.valid, outcome.cell) == (False, "Y=1")
    assert "1/4 in the first and 1/6 in the second" in outcome.message


def test_the_same_law_twice_proves_nothing():
    assert "prove nothing" in symident.verify(typed(FIRST), typed(FIRST)).message


def test_two_different_graphs_prove_less():
    ignorable = typed({"P(Y=1)": "1/2", "P(R_Y=1)": "1/2"}, "Y; R_Y")
    outcome = symident.verify(ignorable, typed(SECOND))
    assert outcome.valid is True
    assert "does not show that either one is not identified" in outcome.message


@pytest.mark.parametrize(
    ("change", "message"), [({"P(Y=0)": "2/3"}, "sums to 7/6"), ({"P(Y=1)": 1}, "strictly between")]
)
def test_a_table_that_is_no_law(change, message):
    outcome = symident.verify(typed(FIRST | change), typed(SECOND))
    assert outcome.valid is False
    assert message in outcome.message


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"P(Y=1)": "1/2"}, r"no value for P\(R_Y=1\|Y=0\)"),
        (FIRST | {"P(R_Y=1)": "1/2"}, "not a free entry"),
        (FIRST | {"P(Y=1)": "0,5"}, "not a number"),
        (FIRST | {"P( Y=1 )": "1/3"}, "two values"),
        ({}, r"no \[values\]"),
    ],
)
def test_faulty_values(values, message):
    with pytest.raises(InputError, match=message):
        symident.verify(typed(values), typed(SECOND))


@pytest.mark.parametrize(
    "change",
    [
        {"format": 3},
        {"verdict": "fine"},
        {"model": {}},
        {"model": []},
        {"query": 3},
        {"counterexample": {"exact": True}},
        {"counterexample": 7},
        {"counterexample": None, "verdict": "generic", "steps": [{"kind": "magic"}]},
    ],
)
def test_a_damaged_result_is_bad_input(change):
    with pytest.raises(InputError):
        symident.verify(symident.load("self-censoring").check().to_dict() | change)


def test_results_stored_in_format_1_still_open():
    lines = (STORED / "format-1.jsonl").read_text().splitlines()
    assert len(lines) == 7
    for line in lines:
        result = symident.Result.from_dict(json.loads(line))
        assert symident.verify(result).valid is True
        for key, value in json.loads(line).items():
            assert result.to_dict()[key] == (2 if key == "format" else value)


def test_a_pair_or_a_formula_is_checked_with_no_engine():
    code = (
        "import json, sys\n"
        "from symident.results import Result\n"
        "from symident.checker import claims\n"
        "from symident.model.document import from_document\n"
        "from symident.model.question import Question\n"
        f"for line in open({str(STORED / 'format-1.jsonl')!r}):\n"
        "    result = Result.from_dict(json.loads(line))\n"
        "    question = Question.read(from_document(result.model), result.query)\n"
        "    claim = 'pair' if result.counterexample else 'verdict'\n"
        "    assert {x.claim: x.holds for x in claims.recheck(question, result)}[claim]\n"
        "print([m for m in sys.modules if m.startswith('symident.identify')])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
