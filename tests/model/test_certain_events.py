"""Certain events, unknown functions, groups and seen copies, as a family reads them."""

import pytest

from symident import InputError, Model
from symident.model.document import from_document
from symident.model.levels import with_levels
from symident.model.possibility import Zero
from symident.model.query_reader import read_query


def spec_of(graph, variables, **keys):
    return from_document({"graph": graph, "variables": variables, **keys})


def test_the_zeros_are_just_the_entries_that_the_formula_makes_0():
    spec = spec_of("{G T} -> S", {"G": 3, "T": 2, "S": "Bernoulli((G==0) + (G==1)*T*p)"})
    possible = {
        (g, t): [s for s in (0, 1) if spec.possible({"G": g, "T": t, "S": s})]
        for g in range(3)
        for t in range(2)
    }
    expected = [[1], [1], [0], [0, 1], [0], [0]]
    assert list(possible.values()) == expected


@pytest.mark.parametrize(
    ("parent", "chance", "is_cut_off"),
    [
        ("continuous", "(Y > 0.5)", True),
        ("continuous", "p*(Y^2 > 2)", True),
        ("continuous", "expit(a*(Y > 0))", False),
        ("Poisson(m)", "1 - exp(-Y)", True),
        ("Exponential(m)", "1 - exp(-Y)", False),
    ],
)
def test_a_cut_off(parent, chance, is_cut_off):
    node = spec_of("Y -> R_Y", {"Y": parent, "R_Y": f"Bernoulli({chance})"}).nodes["R_Y"]
    assert (node.is_cut_off, node.zeros) == (is_cut_off, ())


def test_new_levels_give_new_zeros():
    spec = spec_of("Y -> R_Y", {"R_Y": "Bernoulli(p*(Y > 0.5))"})
    finite = with_levels(spec, {"Y": [0, 1]})
    assert finite.nodes["R_Y"].zeros == (Zero((("Y", 0),), 1),) and not finite.is_cut_off
    assert with_levels(finite, {"Y": [1, 0]}).nodes["R_Y"].zeros == (Zero((("Y", 1),), 1),)
    assert with_levels(finite, {"R_Y": [0, 1]}).nodes["R_Y"].zeros == ()


def test_a_family_has_no_say_where_dropout_has():
    variables = {"Z": 2, "A": 2, "B": 2, "R_B": "Bernoulli(Z + (1 - Z)*p)"}
    spec = spec_of("A; B; R_A; Z -> R_B", variables, monotone=["A", "B"])
    assert spec.possible({"Z": 1, "R_A": 0, "R_B": 0})
    assert not spec.possible({"Z": 1, "R_A": 1, "R_B": 0})


def test_a_known_value_may_not_add_a_zero():
    with pytest.raises(InputError, match="outside the model"):
        Model("Z -> Y; R_Y", {"Z": 2, "Y": "Bernoulli(Z*p)"}, known="p = 0").check("parameters")


def test_a_function_has_a_parameter_for_each_level_or_is_open():
    spec = spec_of("{X Z} -> Y", {"Z": ["a", "b"], "Y": "Poisson(exp(h(X, Z)))"}, functions=["h"])
    assert spec.nodes["Y"].has_open_function and not spec.parameters
    finite = with_levels(spec, "X=2")
    assert finite.parameters == ("h[0,a]", "h[0,b]", "h[1,a]", "h[1,b]")
    assert not finite.nodes["Y"].has_open_function


def test_a_group_and_a_seen_copy_in_a_regression():
    graph, groups = "b -> Y; X -> R_X; X* -> Y", {"b": ["age", "sex"]}
    spec = spec_of(graph, {"Y": "Poisson(~ b + X)"}, groups=groups)
    assert spec.parameters == ("Y.intercept", "Y.age", "Y.sex", "Y.X", "Y.R_X")
    assert "R_X*X*Y.X" in str(spec.distributions["Y"].mean)


@pytest.mark.parametrize(
    ("graph", "variables", "keys", "message"),
    [
        ("X -> Y", {"Y": "Poisson(exp(h(X)))"}, {}, r'functions = \["h"\]'),
        ("X -> Y", {"Y": "Poisson(~ X)"}, {"functions": ["h"]}, "h, which no family uses"),
        ("X -> Y", {"Y": "Poisson(exp(h(2*X)))"}, {"functions": ["h"]}, "different parents"),
        ("X -> Y", {"Y": "Poisson(~ h(X))"}, {"functions": ["h"]}, "needs no coefficient"),
        ("{X Z} -> Y", {"Y": "Poisson(h(X)*h(X, Z))"}, {"functions": ["h"]}, "other arguments"),
        ("X -> Y", {"Y": "Poisson(exp(X))"}, {"functions": ["exp"]}, "a meaning already"),
        ("b -> Y", {"Y": "Poisson(exp(b))"}, {"groups": {"b": ["u", "v"]}}, "b is a group"),
        ("X; R_X; X* -> Y", {"Y": "Poisson(exp(X))"}, {}, r"write R_X\*X"),
        ("Y; R_Y", {"R_Y": "Bernoulli(p)"}, {"mechanism": "mar"}, "cannot have a family"),
        ("X; Y; R_X -- R_Y", {"R_X": "Bernoulli(p)"}, {}, "undirected edge"),
        ("X -> Y", {"X": "Beta(~ 1)", "Y": "Poisson(~ (X > 2))"}, {}, "between 0 and 1"),
    ],
)
def test_a_faulty_family_is_refused(graph, variables, keys, message):
    with pytest.raises(InputError, match=message):
        spec_of(graph, variables, **keys)


_TOBIT = "Y -> R_Y", {"Y": "Normal(m, var=v)", "R_Y": "Bernoulli((Y > 0))"}
_RACE = "{Y C} -> R_Y", {"R_Y": "Bernoulli((Y < C))"}
_CHAIN = "X -> D -> W -> Y", {"D": "Bernoulli((X > 0))", "W": "Bernoulli(D*p)"}


@pytest.mark.parametrize(
    ("model", "impossible", "possible"),
    [
        (_TOBIT, "E[Y | R_Y=1, Y<0]", "E[Y | R_Y=1, Y<1]"),
        (_TOBIT, "P(Y | R_Y=0, 2*Y>1)", "E[Y | R_Y, Y<0]"),
        (_RACE, "E[Y | R_Y=1, Y>C+1]", "E[Y | R_Y=1, Y>C-1]"),
        (_CHAIN, "E[Y | W=1, X=-1]", "E[Y | W=1, X=-1, do(D=1)]"),
        (_CHAIN, "E[Y | D=1, do(X=-1)]", "E[Y | D=0, do(X=-1)]"),
    ],
)
def test_a_query_may_not_condition_on_what_a_cut_off_rules_out(model, impossible, possible):
    spec = spec_of(*model)
    assert read_query(spec, possible).cells
    with pytest.raises(InputError, match="cannot happen") as caught:
        read_query(spec, impossible)
    assert f"{impossible}\n  ^" in str(caught.value)
