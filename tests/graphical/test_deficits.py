"""An open query is not refuted where few levels, many, or some mixture would identify it."""

import pytest

from symident import Model
from symident.identify.planner import verdict
from symident.model.question import Question
from tests.oracle import Toy, rank

TRIAL = "T -> Y; T -> R_Y; Y -> R_Y"
SHADOW = "Z -> Y -> R_Y"
BESIDE = "Z -> Y -> R_Y; W -> R_W"


def first_verdict(graph, levels, query, known=(), **keys):
    """Return the verdict without the search for a second solution."""
    spec = Model(graph, levels, known=known, **keys).spec
    return verdict(Question.read(spec, query), lambda facts: facts.verdict != "undecided").verdict


def assert_not_refuted(graph, levels, query, known, identifying, **keys):
    assert first_verdict(graph, levels, query, known, **keys) == "undecided"
    assert first_verdict(graph, levels | identifying, query, known, **keys) == "local"


@pytest.mark.parametrize(
    ("graph", "levels", "query", "known", "identifying"),
    [
        (TRIAL, {"T": 2}, "target", ["P(Y=0 | T=0)", "P(Y=1 | T=1)"], {"Y": 2}),
        (TRIAL, {"Y": 2}, "P(Y=1)", ["P(Y=1, T=0)", "P(Y=1, T=1)"], {"T": 2}),
        (TRIAL, {"Y": 2}, "P(Y=1)", ["P(Y=1 | T<5)"], {"T": 2}),
        (TRIAL, {"Y": 2}, "P(Y=1)", ["P(Y=1 | T>0)"], {"T": [1, 2]}),
        (SHADOW, {"Z": 2}, "P(Y=yes) - P(Y=no)", [], {"Y": ["yes", "no"]}),
        (SHADOW, {"Z": 2}, "E[Y | Y>0]", [], {"Y": [1, 2]}),
        ("Y -> R_Y", {}, "E[Y^2] - E[Y] + P(R_Y=1)", [], {"Y": 2}),
        ("Y -> R_Y", {}, "E[Y*(Y-1)*(Y-2)] + P(Y=2 | R_Y=1)", [], {"Y": 3}),
        (TRIAL, {"Y": 2}, "P(Y=1 | T=2)", ["E[T*(T-1)*Y]"], {"T": 3}),
        (TRIAL, {"Y": 2}, "P(Y=1)", ["E[T^2*Y]"], {"T": [-1, 1]}),
        (BESIDE, {"Y": 3, "W": 2}, "P(W=1, Z>2) + P(Y=1)", [], {"Z": 3}),
        (BESIDE, {"Y": 3}, "P(W>5) + P(Y=1 | Z>0)", [], {"Z": 3, "W": 2}),
        (BESIDE, {"Y": 3}, "E[W^2 - W] + P(Y=1 | Z>0)", [], {"Z": 3, "W": 2}),
    ],
)
def test_a_variable_may_lack_a_value_that_stands_in(graph, levels, query, known, identifying):
    assert first_verdict(graph, levels, query, known) == "undecided"
    declared = first_verdict(graph, levels | identifying, query, known)
    assert declared in ("local", "generic", "identified")


@pytest.mark.parametrize(
    "query",
    ["E[Y | Y>0]", "P(Y=a) - P(Y=b)", "P(Y>1) / P(Y>9)", "P(Y>1000) - P(T>1000)", "P(T>Y)"],
)
def test_self_censoring_is_still_refuted(query):
    assert first_verdict(TRIAL, {}, query) == "not-identified"


def test_levels_that_a_statement_names_do_not_stop_a_latent_growing():
    graph, known = "U -> {Z Y}; Y -> R_Y", ["P(U=0)", "P(U=1)"]
    assert_not_refuted(graph, {"Z": 4, "Y": 4}, "P(Y)", known, {"U": 4}, latent="U")


def test_levels_that_are_known_to_be_alike_are_no_shadows():
    known = [f"P(Y={y} | Z={z}) = P(Y={y} | Z=0)" for y in (1, 2) for z in (1, 2)]
    assert_not_refuted(SHADOW, {"Y": 3}, "P(Y=1)", known, {"Z": 5})


@pytest.mark.parametrize("indicator", ["", "; R_Z"])
def test_a_shadow_in_several_tables_may_need_more_levels_than_the_hidden_cells(indicator):
    graph, levels = "U -> {A B C}; A -> B; Z -> {A C}", {"U": 3, "A": 2, "B": 2, "C": 2}
    assert_not_refuted(graph + indicator, levels, "P(B=1 | do(A=1))", [], {"Z": 8}, latent="U")


def test_brute_force_agrees_that_eight_levels_determine_every_table():
    for count, free in ((7, 1), (8, 0)):
        levels = {"U": 3, "A": 2, "B": 2, "C": 2, "Z": count}
        toy = Toy.of("U -> A -> B; U -> B; U -> C; Z -> A; Z -> C", levels, "U")
        rows = list(toy.slopes(toy.random_law(0), toy.observed).values())
        assert len(rows[0]) - rank(rows) == free


def moves(toy, targets, known=()):
    """Say whether a margin takes a continuum of values, with some other margins known."""
    law = toy.random_law(0)
    rows = list(toy.slopes(law, toy.observed).values())
    rows += [row for names in known for row in toy.gradients(law, names)]
    return rank(rows + toy.gradients(law, targets)) > rank(rows)


def test_one_named_latent_may_need_many_levels_and_another_few():
    graph = "U -> {Z Y}; Y -> R_Y; V -> {A B C W R_W}"
    declared = {"Z": 3, "Y": 3, "A": 2, "B": 2, "C": 2, "W": 2}
    result = Model(graph, declared, latent=["U", "V"]).check("P(Y, W)")
    assert (result.verdict, result.succeeds_at) == ("undecided", {"U": 3, "V": 2})
    assert not moves(Toy.of("U -> Z; U -> Y -> R_Y", {"Z": 3, "Y": 3, "U": 3}, "U"), "Y")
    classes = "; ".join(f"V -> {name}" for name in ("A", "B", "C", "W", "R_W"))
    assert not moves(Toy.of(classes, 2, "V"), "W")


def test_a_known_margin_may_serve_only_a_variable_with_few_levels():
    graph = "Z -> Y -> R_Y; C -> W -> R_W; C -> R_W"
    known = ["P(W=1 | C=0)", "P(W=1 | C=1)"]
    result = Model(graph, {"Y": 3, "W": 2}, known=known).check("P(Y, W)")
    assert (result.verdict, result.succeeds_at) == ("undecided", {"Z": 3, "C": 2})
    assert not moves(Toy.of(graph, {"Z": 3, "Y": 3, "C": 2, "W": 2}), "YW", ["CW"])


def test_one_variable_may_need_a_count_between_the_fewest_and_the_most():
    known = ["P(W=1 | Z=0)", "P(W=1 | Z=1)", "P(W=1)"]
    model = Model("Z -> {Y W R_W}; Y -> R_Y; W -> R_W", {"Y": 3, "W": 2}, known=known)
    verdicts = [model.check("P(Y, W)", levels={"Z": count}).verdict for count in (2, 3, 4)]
    assert verdicts == ["not-identified", "generic", "not-identified"]
    assert model.check("P(Y, W)").succeeds_at == {"Z": 3}


def test_a_seen_variable_between_a_hidden_one_and_its_indicator_may_need_few_levels():
    graph = "H -> A -> Z -> R_H; B -> Z; B -> R_H; H -> Z; H -> R_H"
    declared = {"H": 3, "A": 2, "B": 2}
    result = Model(f"{graph}; S -> Y -> R_Y", declared | {"Y": 3}).check("P(H, Y)")
    assert (result.verdict, result.succeeds_at) == ("undecided", {"Z": 2, "S": 10})
    for count in (2, 3):
        assert moves(Toy.of(graph, declared | {"Z": count}), "H") == (count > 2)


def test_a_continuous_variable_is_not_given_a_number_of_levels():
    variables = {"Z": "continuous", "Y": "continuous"}
    headline = " ".join(str(Model("Z -> Y -> R_Y", variables).check()).split())
    assert "a level of a continuous variable is an interval" in headline


@pytest.mark.parametrize("declared", [2, "Normal(m + c*X, var=1)"])
def test_one_conditional_says_nothing_of_the_rest_of_a_whole_law(declared):
    variables = {"X": "Bernoulli(0.5)", "Y": "Normal(a + b*X, var=v)", "W": declared}
    result = Model("X -> {Y W}; R_Y", variables).check("target", using="P(Y | X)")
    assert not result.settled
    assert result.set_aside == ()


def test_no_one_is_advised_to_give_levels_to_a_continuous_variable():
    model = Model("Z -> Y -> R_Y", {"Z": "continuous"}, known=["P(Y=1) = 0.3"])
    result = model.check("P(Y)")
    assert (result.verdict, result.succeeds_at, result.fails_at) == ("undecided", None, None)
    assert result.notes[-1].endswith("If you know the levels of Y, declare them.")
