"""Mechanisms, undirected edges, seen copies, groups and samples: read, refused, written, drawn."""

import pytest

import symident
from symident import InputError, Model
from symident.model import relevance, shorthands
from symident.model.document import from_document
from symident.model.question import Question

PAIR = "A -> B; R_A R_B"
VISITS = {"graph": "A -> B -> C; R_C R_B", "monotone": ["A", "B", "C"]}
BASE = {"groups": {"base": ["age", "sex"]}}
MODELS = [
    {"graph": "X -> Y -> R_X -> R_Y; X* -> R_Y"},
    {"graph": "A -> B -> C; A -> R_B; B -> R_A; R_A -- R_B -- R_C; A* -> D"},
    {"graph": "L -> {A Y}; R_L -> A -> Y"},
    {"graph": "A -> B; R_B R_A", "mechanism": "11 -> 10 -> 00"},
    {"graph": PAIR, "mechanism": "~ R_A*A + R_A:R_B"},
    {"graph": PAIR, "mechanism": "No self censoring"},
    VISITS | {"mechanism": "11 -> 01 -> 00"},
    BASE | {"graph": "U -> base -> {Y R_Y}; age -> Z; base <-> Y; R_base"},
    BASE
    | {
        "graph": "base -> {T Y S}; T -> Y",
        "samples": [{"name": "trial", "do": "T", "given": "S = 1"}, {"sees": "base"}],
    },
]


def restrictions(**keys):
    return [each.text for each in shorthands.implied(from_document(keys))]


@pytest.mark.parametrize("keys", MODELS)
def test_a_model_comes_back_from_its_file_and_from_a_result(keys, tmp_path):
    model = Model(**keys)
    (tmp_path / "model.toml").write_text(model.to_toml())
    assert symident.load(tmp_path / "model.toml").spec == model.spec
    assert from_document(model.spec.to_document()) == model.spec


@pytest.mark.parametrize("format", ["dot", "dagitty"])
def test_a_drawing_loads_as_the_same_graph_or_not_at_all(format):
    for keys in MODELS[:3]:
        drawn = Model(Model(**keys).draw(format, obstruction=False))
        assert set(drawn.graph.edges) == set(Model(**keys).graph.edges)
    for keys in MODELS[4], MODELS[-1]:
        with pytest.raises(InputError, match="key of a TOML model"):
            Model(Model(**keys).draw(format, obstruction=False))


def test_a_group_is_one_node_and_each_sample_is_named():
    picture = Model(**MODELS[-1]).draw("svg", obstruction=False)
    assert ">base<" in picture
    assert ">age<" not in picture
    assert "sample trial: P(age, sex, Y | do(T), S=1)" in picture


@pytest.mark.parametrize(
    ("keys", "meaning"),
    [
        ({"graph": "X -> Y; R_X; {X* Y} -> R_Y"}, ["R_Y _||_ X | Y, R_X=0"]),
        (
            {"graph": "A -> {B R_B}; B -> R_A; R_B -- R_A"},
            ["R_B _||_ B | A, R_A", "R_A _||_ A | B, R_B"],
        ),
        (
            {"graph": PAIR, "mechanism": "no-self-censoring"},
            ["R_A _||_ A | B, R_B", "R_B _||_ B | A, R_A"],
        ),
        (
            {"graph": PAIR, "mechanism": "~ R_A*A + R_B*B + R_A:R_B"},
            ["R_A _||_ B | A, R_B", "R_B _||_ A | B, R_A"],
        ),
        (
            VISITS | {"mechanism": "ncmv"},
            [
                "P(B | A, R_B=0) = P(B | A, R_B=1, R_C=0)",
                "P(C | A, B, R_B=0) = P(C | A, B, R_C=1)",
                "P(C | A, B, R_B=1, R_C=0) = P(C | A, B, R_C=1)",
            ],
        ),
    ],
)
def test_what_a_shorthand_stands_for(keys, meaning):
    assert restrictions(**keys) == meaning


def test_a_mechanism_depends_on_a_selector_only_if_its_value_is_known():
    def under(*samples):
        return restrictions(graph=f"{PAIR}; B -> S", mechanism="mar", samples=samples)

    plain, with_s = (restrictions(graph=g, mechanism="mar") for g in (PAIR, f"{PAIR}; B -> S"))
    assert under({"given": "S=1"}, {"sees": ["A", "B"]}) == plain
    assert under({"given": "S=1"}) == under({"given": "S=0"}, {"given": "S=1"}) == with_s


def test_a_whole_law_keeps_what_an_indicator_causes():
    assert relevance.idle_nodes(Question.read(Model("X; R_X -> A; W").spec, "target")) == ("W",)


@pytest.mark.parametrize("query", ["P(Y | do(age=1))", "NIE(age, M, Y)", "NDE(T, sex, Y)"])
def test_part_of_a_group_cannot_be_set(query):
    with pytest.raises(InputError, match="part of the group"):
        Model("T -> base -> M -> Y", **BASE).check(query)


def test_the_digits_of_a_pattern_follow_the_graphs_text():
    assert restrictions(graph="A -> B; R_B R_A", mechanism="11 -> 10") == [
        "P(A | B, R_A=0, R_B=1) = P(A | B, R_A=1, R_B=1)"
    ]


@pytest.mark.parametrize(
    ("keys", "message", "pointed"),
    [
        ({"graph": "A B C; R_A -- R_B -> R_C -> R_A"}, "cycle through an undirected", "--"),
        ({"graph": "A B C; R_A -- R_B -- R_C; R_A -> R_C"}, "cycle through an undirected", "--"),
        ({"graph": "A -- R_A"}, "only join two indicators", "--"),
        ({"graph": "A -> R_A", "mechanism": "mar"}, "have no edges", "->"),
        ({"graph": PAIR, "mechanism": "cmv"}, "Did you mean", "cmv"),
        ({"graph": PAIR, "mechanism": "acmv"}, "monotone", "acmv"),
        ({"graph": PAIR, "mechanism": "~ R_A*Q"}, "Q is neither", "Q"),
        ({"graph": PAIR, "mechanism": "11 -> 100"}, "a digit for each", "100"),
        ({"graph": PAIR, "mechanism": "11 -> 10 -> 01"}, "shows less", "->"),
        ({"graph": PAIR, "mechanism": "10 -> 00"}, "No arrow comes", "10"),
        (VISITS | {"mechanism": "11 -> 10"}, "cannot occur", "10"),
        (BASE | {"graph": "U -> age; base"}, "same causes", "->"),
        ({"graph": "X -> S", "samples": [{"given": "Q=1"}]}, "no node Q", "Q"),
        ({"graph": "X -> S", "samples": [{"given": "S=2"}]}, "no level 2", "S"),
    ],
)
def test_a_refusal_points_at_the_text(keys, message, pointed):
    with pytest.raises(InputError, match=message) as caught:
        Model(**keys)
    line, caret = str(caught.value).splitlines()[-2:]
    assert line[caret.index("^") : len(caret)] == pointed


@pytest.mark.parametrize(
    ("keys", "idle"),
    [
        ({"graph": "A -> {B W}; R_A -- R_B; V"}, ("V",)),
        ({"graph": "A -> {B W}; B -> S", "samples": [{"given": "S=1"}]}, ("W",)),
        ({"graph": "A -> {B W}", "samples": [{"sees": ["B", "W"]}, {"sees": "A"}]}, ()),
    ],
)
def test_what_may_be_set_aside(keys, idle):
    assert relevance.idle_nodes(Question.read(from_document(keys), "P(A, B)")) == idle


def test_copies_that_zeros_tie_together_have_no_effect_where_both_are_missing():
    known = ["P(B=1 | A=0) = 0", "P(B=0 | A=1) = 0"]
    model = Model("A -> B; {A* B*} -> C; R_A R_B", dict.fromkeys("ABC", 2), known=known)
    assert model.check().settled


def test_a_group_is_one_node_of_a_log_linear_term():
    def restrictions(formula):
        keys = BASE | {"graph": "base -> Y; R_base R_Y", "mechanism": formula}
        return shorthands.implied(from_document(keys))

    assert restrictions("~ R_Y*base + R_base*Y") == restrictions("~ R_Y*age*sex + R_base*Y")


@pytest.mark.parametrize(
    ("sample", "message"),
    [
        ({"given": "X>=1"}, "Write `given` as"),
        ({"do": "X=1"}, "List names alone"),
        ({"sees": ["X"], "Sees": ["Y"]}, "one key twice"),
    ],
)
def test_a_mistyped_sample_is_explained(sample, message):
    with pytest.raises(InputError, match=message):
        Model("X -> Y", samples=[sample])


def test_none_is_the_default_for_what_a_sample_sees():
    assert Model("X -> Y", samples=[{"sees": None}]).check().verdict == "identified"


def test_a_mechanism_speaks_of_a_selecting_node_that_can_be_missing():
    keys = {"graph": PAIR, "mechanism": "ccmv"}
    assert restrictions(**keys, samples=[{"given": "B=1"}]) == restrictions(**keys)
