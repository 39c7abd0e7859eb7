"""`verify` does not pass a mechanism, or valid complete cases, that it cannot show again."""

import json

import pytest

import symident

MAR = 'graph = "X -> Y; X -> R_Y"\n'
LEVELS = "[variables]\nX = 2\nY = 2\n"


def verified(folder, text, query, **forged):
    (folder / "m.toml").write_text(text)
    result = symident.load(folder / "m.toml").check(query)
    (folder / "r.json").write_text(json.dumps(result.to_dict() | forged))
    return symident.verify(folder / "r.json").valid


@pytest.mark.parametrize(
    ("text", "valid"),
    [
        (f'{MAR}known = ["P(X=1)"]\n{LEVELS}', False),
        (f'{MAR}known = ["P(X=1) = 1/3"]\n{LEVELS}', None),
        (f'{MAR}{LEVELS}R_Y = "Bernoulli(expit(a + b*X))"', None),
    ],
)
def test_mar_cannot_be_passed_off_as_mcar(tmp_path, text, valid):
    assert verified(tmp_path, text, "P(Y | X)") is True
    assert verified(tmp_path, text, "P(Y | X)", mechanism="MCAR") is valid


def test_complete_cases_that_were_not_shown_valid_are_not_passed(tmp_path):
    text = 'graph = "A -> M -> Y; A -> Y; M -> R_Y"\n[variables]\nA = 2\nM = 2\nY = 2'
    assert verified(tmp_path, text, "NIE(A, M, Y)") is True
    assert not verified(tmp_path, text, "NIE(A, M, Y)", complete_cases=True)


def test_a_constant_is_not_given_by_complete_cases_that_cannot_occur():
    known = ["P(B=1 | A=0) = 0", "P(R_B=1 | R_A=1) = 0"]
    model = symident.Model("A -> B; R_A -> R_B", {"A": 2, "B": 2}, known=known)
    saved = model.check("P(B=1 | A=0)").to_dict()
    assert saved["complete_cases"] is None
    assert not symident.verify(saved | {"complete_cases": True}).valid


def test_nothing_is_testable_among_units_that_cut_offs_rule_out():
    families = {"X": "Normal(0, var=1)", "R_A": "Bernoulli(X>0)", "R_B": "Bernoulli(X<0)"}
    testable = symident.Model("X -> {R_A R_B}; A; B", families).check("P(R_A=1)").testable
    assert "X is independent of A given R_A=1" in testable
    assert not any("R_A=1 and R_B=1" in each for each in testable)
