"""An odds ratio whose selection factorises between its sides is read from complete cases."""

from fractions import Fraction

import pytest

from symident import Model, verify

BOTH = "X -> Y; X -> R_X; Y -> R_Y"
STRATA = "W -> {X Y R_X R_Y R_W}; " + BOTH


@pytest.mark.parametrize(
    ("graph", "variables", "query", "keys"),
    [
        (BOTH, {"X": 2, "Y": 2}, "OR(X, Y)", {}),
        (BOTH, {}, "OR(X, Y)", {}),
        (BOTH, {"X": "continuous", "Y": "Bernoulli(~ X)"}, "logOR(Y, X=3:1)", {}),
        (BOTH + "; R_X -> R_Y", {"X": 3, "Y": 3}, "logOR(Y=2:1, X)", {}),
        (BOTH, {"X": 2, "Y": 2}, "OR(X, Y)", {"monotone": ["X", "Y"]}),
        ("X -> Y; X <-> R_X; Y -> V -> R_Y", {}, "OR(X, Y)", {}),
        (STRATA, {"W": 3, "X": 2, "Y": 2}, "OR(X, Y | W)", {}),
        (STRATA, {}, "OR(X, Y | W=1) / OR(X, Y | W=0)", {}),
    ],
)
def test_it_is_identified_by_complete_cases(graph, variables, query, keys):
    result = Model(graph, variables, query=query, **keys).check()
    assert (result.verdict, result.complete_cases, result.conditions) == ("identified", True, ())
    assert "R_X=1, R_Y=1" in result.formula
    assert verify(result.to_dict()).valid is True


def test_another_indicator_may_have_to_say_seen():
    result = Model(BOTH + "; V; X -> R_V -> R_Y", query="OR(X, Y)").check()
    assert (result.verdict, result.complete_cases) == ("identified", False)
    assert verify(result).valid is True


@pytest.mark.parametrize("edge", ["X -> R_Y", "R_X <-> R_Y", "V -> {R_X R_Y}"])
def test_selection_that_joins_the_sides_gets_no_such_formula(edge):
    result = Model(f"{BOTH}; {edge}", query="OR(X, Y)").check(levels=2, timeout=1)
    assert result.verdict != "identified" and result.complete_cases is False


def test_the_formula_gives_the_true_ratio_from_a_table():
    law = {(0, 0): 400, (0, 1): 100, (1, 0): 200, (1, 1): 300}
    table = {}
    for (x, y), count in law.items():
        sees_x, sees_y = Fraction(1 + 2 * x, 4), Fraction(4 - 3 * y, 5)
        for shown_x, p in ((x, sees_x), (None, 1 - sees_x)):
            for shown_y, q in ((y, sees_y), (None, 1 - sees_y)):
                table[shown_x, shown_y] = table.get((shown_x, shown_y), 0) + count * p * q
    for variables in ({}, {"X": 2, "Y": 2}):
        result = Model(BOTH, variables, query="OR(X, Y)").check()
        assert result.formula == "OR(X, Y) = OR(X, Y | R_X=1, R_Y=1)"
        assert result.evaluate(table) == {"OR(X, Y)": 6}


def test_verify_rejects_the_formula_where_selection_joins_the_sides():
    saved = Model(BOTH, query="OR(X, Y)").check().to_dict()
    saved["model"]["graph"] += "; X -> R_Y"
    assert verify(saved).valid is False
