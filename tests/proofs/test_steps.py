"""The proof of a formula from the graph names each independence, and stays short."""

import pytest

from symident import Model, load
from symident.proofs.notation import elided
from tests.proofs.test_proof import words

BINARY = {"X": 2, "Y": 2}


def test_the_mediation_papers_theorem_3():
    text = words(load("mediation-theorem-3").prove())
    for sentence in (
        "The table P(Y, M, R_M=1, R_Y=1), with a row for each Y, has rank 2.",
        "The graph gives R_Y ⊥ (M, R_M) | Y.",
        "sum_{Y} P(M, Y, R_M=1, R_Y=1) / P(R_Y=1 | Y) = P(M, R_M=1).",
        "The graph gives R_M ⊥ (Y, R_Y) | M.",
        "P(M, Y) = P(M, Y, R_M=1, R_Y=1) / (P(R_M=1 | M) P(R_Y=1 | Y)).",
        "found in Steps 1 and 2.",
        "By Assumption 3, since a table and its transpose have the same rank,",
        "they give the query.",
    ):
        assert sentence in text
    assert "Assumption 4" not in text


def test_an_assumption_after_an_implied_one_takes_its_number():
    graph = "M -> {Y R_M}; Y -> R_Y; Z -> W -> R_W"
    text = words(Model(graph, dict.fromkeys("MYZW", 2)).prove())
    assert "Under Assumptions 1 to 4," in text
    assert "By Assumption 4" in text
    assert "Assumption 5" not in text


@pytest.mark.parametrize(
    ("model", "query", "reasons"),
    [
        (Model("X -> Y; X -> R_Y"), "P(Y | X)", ["Y ⊥ R_Y | X"]),
        (Model("X -> Y"), "P(Y | X)", ["a function of what is seen"]),
        (Model("X -> {Y R_X}; Y -> R_Y", BINARY), "OR(X, Y)", ["R_X ⊥ Y | X", "keeps an odds"]),
        (Model("Y -> R_Y", {"Y": 2}, known="OR(Y, R_Y) = 2"), "P(Y)", ["A known odds ratio"]),
        (Model("X -> M -> Y; X <-> Y"), "P(Y | do(X))", ["sum_{U[X,Y], M}", "Interventions"]),
        (Model("T -> M -> Y; C -> {T M Y}", {"T": 2}), "NIE(T, M, Y)", ["M ⊥ Y | C, T"]),
    ],
)
def test_a_step_names_its_reasons(model, query, reasons):
    text = words(model.prove(query))
    assert [reason for reason in reasons if reason not in text] == []


def test_a_long_chain_tells_like_steps_once():
    graph = "; ".join(f"X{k} -> {{X{k + 1} R_X{k + 1}}}" for k in range(1, 100))
    text = str(Model(graph).prove())
    assert len(text.splitlines()) < 50
    assert "P(X1) P(X2 | X1) ... P(X100 | X99)" in words(text)


@pytest.mark.parametrize(
    ("names", "shown"),
    [
        ("X1 X2 X3 X4 X5 Y", "X1 ... X5 Y"),
        ("X9 X8 X7 X6 X5", "X9 ... X5"),
        ("X1 X2 X3 X5 X6 X7", "X1 X2 X3 X5 X6 X7"),
        ("X1 X2 Y3 X4 X5 X6", "X1 X2 Y3 X4 X5 X6"),
        ("X1 X3 X5 X7 X9", "X1 X3 X5 X7 X9"),
    ],
)
def test_dots_stand_only_for_consecutive_numbers(names, shown):
    assert elided(names.split(), lambda name: (name,), "...") == shown.split()
