"""An edit changes a model as it was written, and its file loads back to what was checked."""

import pytest

import symident
from symident import InputError, Model
from symident.model.question import Question
from symident.model.writing import to_toml
from symident.suggest import edits
from symident.suggest.moves import all_moves, apply

BINARY = {"A": 2, "B": 2}
CHAIN = Model("A -> B -> R_B; A -> R_A -- R_B", BINARY)
COPY = Model("A -> B -> R_B; A* -> R_B; R_A", BINARY | {"R_B": "Bernoulli(~ A*B)"})
FORMULA = Model("A -> B; R_A; R_B", BINARY, mechanism="~ R_A*A*B + R_A:R_B")
GROUP = Model("G -> Y -> R_Y; G -> R_Y; G <-> R_Y; R_A", groups={"G": ["A", "B"]})
MIXTURE = Model("A -> B; R_B -> B", BINARY)
SAMPLES = Model(
    "A -> B -> R_B; A -> S", BINARY, samples=[{"given": "S=1"}, {"name": "list", "sees": ["A"]}]
)
NAMED = Model("A -> B; R_A; R_B", BINARY, mechanism="ccmv")


def changes(model, *kinds):
    question, made = Question.read(model.spec, "target"), {}
    for move in (move for move in all_moves(question) if move.kind in kinds):
        changed, (change,) = apply(question, [move])
        made[change.text] = changed.spec
    return made


def structure(spec):
    return {n: ({*x.parents}, {*x.undrawn}, x.copies, x.family) for n, x in spec.nodes.items()}


@pytest.mark.parametrize(
    ("model", "dropped"),
    [
        (CHAIN, ["A -> R_A", "B -> R_B", "R_B -- R_A"]),
        (COPY, ["B -> R_B", "A* -> R_B"]),
        (GROUP, ["G -> R_Y", "Y -> R_Y", "G <-> R_Y"]),
        (MIXTURE, ["R_B -> B"]),
        (SAMPLES, ["B -> R_B", "A -> S"]),
        (NAMED, []),
    ],
)
def test_only_drawn_edges_are_dropped(model, dropped):
    assert set(changes(model, "drop")) == {f"Drop the edge {edge}" for edge in dropped}


@pytest.mark.parametrize("model", [CHAIN, COPY, FORMULA, GROUP, MIXTURE, SAMPLES])
def test_each_changed_model_loads_back(model):
    for spec in changes(model, "drop", "shadow", "measure").values():
        again = symident.load(to_toml(spec)).spec
        assert structure(again) == structure(spec) and spec != model.spec
        assert (again.groups, again.samples) == (model.spec.groups, spec.samples)


def test_the_envelope_follows_the_edit():
    apart = changes(CHAIN, "drop")["Drop the edge R_B -- R_A"]
    assert structure(apart) == structure(Model("A -> B -> R_B; A -> R_A", BINARY).spec)
    node = changes(COPY, "drop")["Drop the edge A* -> R_B"].nodes["R_B"]
    assert (node.parents, node.family) == (("B",), "Bernoulli(~ B)")


def test_a_term_goes_with_those_that_contain_it():
    spec = changes(FORMULA, "drop")[
        "Drop the term R_A:A from the mechanism, with those that contain it"
    ]
    assert spec.mechanism.text == "~ R_A*B + R_B*R_A"


def test_a_new_variable_has_a_stated_place():
    text = "Add a shadow variable Z with 2 levels: Z -> B, measured in sample 1"
    assert ["Z" in each.sees for each in changes(SAMPLES, "shadow")[text].samples] == [True, False]
    assert not changes(NAMED, "shadow")


@pytest.mark.parametrize("known", ["P(M=1) <= P(M=2)", "Y _||_ R_M | M=2", "P(Y=1 | M=2) = 0"])
def test_a_merge_keeps_the_levels_that_a_statement_names(known):
    spec = Model("M -> Y -> R_M; M -> R_M", {"M": 3, "Y": 2}, known=known).spec
    with pytest.raises(InputError):
        edits.merge_levels("M", 2, Question.read(spec, "P(Y=1)").query, spec)


def test_a_sample_may_measure_more():
    samples = [{"name": "a", "sees": ["X", "Y"]}, {"name": "b", "sees": ["X", "Z"]}]
    answer = Model("X -> Y -> Z; X -> Z", samples=samples).suggest()
    assert [found.change for found in answer] == ["Measure Z in sample a", "Measure Y in sample b"]
    assert symident.load(answer[0].model).check().verdict == "identified"


def test_a_defined_parameter_may_be_known():
    known, ranges = "E[Y | R_Y=0] = E[Y | R_Y=1] + delta", {"delta": "(-inf, inf)"}
    answer = Model("Y -> R_Y", known=known, parameters=ranges).suggest("E[Y]")
    assert "Know delta" in [found.change for found in answer]
