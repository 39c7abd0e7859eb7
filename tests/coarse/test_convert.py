"""Missingness models in their coarse form."""

import math
from fractions import Fraction as F

import pytest

import symident
from symident import InputError, coarse


def test_a_missingness_model_converts_with_its_values():
    values = {"P(Y=1)": "1/3", "P(R_Y=1|Y=0)": "3/8", "P(R_Y=1|Y=1)": "3/4"}
    problem = coarse.from_model(symident.Model("Y -> R_Y", {"Y": 2}, values=values))
    both = problem.coarsenings["values"]
    assert both.law == {"Y=0": F(2, 3), "Y=1": F(1, 3)} and problem.family is None
    assert both.weak_car().violations[0].entries == {"Y=0": F(5, 8), "Y=1": F(1, 4)}
    assert coarse.analyse(problem).verdict == "neither"


@pytest.mark.parametrize(
    ("graph", "monotone", "mechanism"),
    [
        ("X -> Y; X -> R_Y", [], "car"),
        ("X -> Y; R_X <-> R_Y", [], "car"),
        ("X -> Y; X -> R_Y; R_X", [], "not-car"),
        ("X -> Y; X -> R_Y; R_X -> R_Y", ["X", "Y"], "car"),
        ("X -> Y -> R_X; R_X -> R_Y", ["X", "Y"], "not-car"),
        ("X -> Y; Y <-> R_Y", [], "not-car"),
    ],
)
def test_a_mechanism_is_car_when_it_is_at_random(graph, monotone, mechanism):
    problem = coarse.from_model(symident.Model(graph, {"X": 2, "Y": 3}, monotone=monotone))
    assert problem.mechanism == mechanism
    assert problem.coarsenings["example"].strong_car().holds == (mechanism == "car")


def test_the_graph_and_the_families_become_the_parametric_model(tmp_path):
    frame = {"X": [0, 0, 1, 1, 1, None], "Y": [0, 1, 1, None, 1, 0]}
    apart = coarse.from_model("X; Y; R_X; R_Y", frame)
    assert coarse.fit(apart.data, apart.family).strong.values == {
        "P(X=1)": F(3, 5),
        "P(Y=1)": F(3, 5),
    }
    model = symident.Model(
        "X -> Y; R_X; X -> R_Y", {"X": 2, "Y": "Bernoulli(~ X)", "R_Y": "Bernoulli(~ X)"}
    )
    problem = coarse.from_model(model)
    (tmp_path / "saved.toml").write_text(problem.to_toml(), encoding="utf-8")
    again = coarse.load(tmp_path / "saved.toml")
    law = again.family.law({"P(X=1)": "1/2", "Y.intercept": 0, "Y.X": 1})
    assert law["X=1,Y=1"] == pytest.approx(0.5 / (1 + math.exp(-1)))
    assert again.mechanism == "not-car" and again.laws == problem.laws


def test_known_values_go_into_the_model():
    def convert(*known, graph="X -> Y; X -> R_Y"):
        model = symident.Model(graph, {"X": 2, "Y": 2}, known=list(known))
        return coarse.from_model(model, {"X": [0, 1, 1, 0, 1], "Y": [0, 1, None, 1, 0]})

    problem = convert("P(X=0) = 2/3", "P(Y=1|X=0) = 0.25")
    law = coarse.fit(problem.data, problem.family).strong.law
    assert list(law.values()) == [F(1, 2), F(1, 6), F(1, 6), F(1, 6)]
    assert problem.laws["example"]["X=0,Y=1"] == F(1, 6)
    tied = convert("P(R_Y=1|Y=0) = P(R_Y=1|Y=1)", graph="X -> Y -> R_Y")
    assert (tied.family, tied.mechanism) == (None, "car")
    joint = convert("OR(Y, R_Y) = 2", graph="X -> Y -> R_Y")
    assert coarse.analyse(joint).verdict == "undecided"
    assert "OR(Y, R_Y) = 2" in joint.notes[-1]
    assert {coarse.load(n).mechanism for n in ("permutation", "criss-cross-bernoulli")} == {
        "not-car"
    }
    assert convert("P(R_Y=1|Y=0) = 1/2", graph="X -> Y -> R_Y").mechanism == "not-car"
    for known in (["P(Y=1) = 0.3"], ["P(R_Y=1) = 0.5"], ["X _||_ Y"], ["P(Y=1) <= 0.3"]):
        with pytest.raises(InputError, match="has no coarse form"):
            convert(*known)
    logistic = symident.Model("X -> Y; R_Y", {"X": 2, "Y": "Bernoulli(~ X)"}, known=["Y.X = 0"])
    assert set(coarse.from_model(logistic).family.parameters) == {"P(X=1)", "Y.intercept"}


def test_a_mechanism_converts_and_other_designs_are_refused():
    levels = {"X": 2, "Y": 2}
    problem = coarse.from_model(symident.Model("X -> Y; R_X; R_Y", levels, mechanism="mar"))
    assert (problem.mechanism, problem.laws, problem.notes) == ("car", {}, ())
    with pytest.raises(InputError, match="an indicator causes"):
        coarse.from_model(symident.Model("X -> Y; R_Y -> Y", levels))
    with pytest.raises(InputError, match="one sample"):
        coarse.from_model(symident.Model("X -> Y", levels, samples=[{"given": "Y=1"}]))


def test_data_go_with_a_latent_that_only_the_indicators_share():
    frame = {"X": [0, 0, 1, None], "Y": [0, 1, None, 1]}
    problem = coarse.from_model("X -> Y; R_X <-> R_Y", frame)
    assert problem.mechanism == "car" and sorted(map(len, problem.data.sets)) == [1, 1, 2, 2]


def test_data_in_place_of_the_model_are_refused():
    with pytest.raises(InputError, match="model first"):
        coarse.from_model(coarse.Data({"a": 1}), "Y -> R_Y")
