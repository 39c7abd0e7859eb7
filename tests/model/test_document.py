"""Graphs and model files, as people write them."""

import networkx as nx
import pytest

import symident
from symident import InputError, LimitError, Model

WEBSITE = """dag {
bb="0,0,1,1"
"heart rate" [pos="0.5,-0.4"]
E [exposure,pos="-0.8,0.1"]
Y [outcome,pos="2,0"]
income.2 [latent,pos="0,1"]
R_Y [pos="1.2,1"]
E -> "heart rate" [pos="0.1,0.2"]
"heart rate" -> Y
income.2 -> { E R_Y }
E <-> R_Y
}
"""
TOML = """title = "Shadow"
graph = \"\"\"
Z -> Y -> R_Y
\"\"\"
query = ["P(Y)", "full"]

[variables]
Z = ["low", "mid", "high"]
Y = 2
"""


def edges(text):
    return set(Model(text).graph.edges)


def latents(model):
    return {name for name, latent in model.graph.nodes(data="latent") if latent}


@pytest.mark.parametrize(
    "text",
    [
        "A -> B; A -> C",
        "A -> B, A -> C",
        "dag { A -> {B C} }",
        "DAG my_graph {\r\n B <- A -> C\r\n}",
        "{B, C} <- A  # a comment",
        "A->B A->C // another",
        "A → B, /* a third */ A → C",
        'strict digraph "g" { graph [rankdir=LR] node [shape=box] edge [color=red] A -> {B; C} }',
        "digraph { subgraph cluster_0 { label=<<b>x</b>>; A:n -> B:s } C -> A [dir=back] }",
        "digraph { rankdir=LR; { rank=same; B C } \"A\" -> B [weight=-1.5] A -> 'C' }",
    ],
)
def test_spellings_of_one_graph(text):
    assert edges(text) == {("A", "B"), ("A", "C")}
    assert set(Model(text).graph) == {"A", "B", "C"}


@pytest.mark.parametrize(
    "encode", [str.encode, lambda t: t.replace("\n", "\r\n").encode("utf-8-sig")]
)
def test_a_website_export_from_a_file_or_standard_input(tmp_path, run, encode):
    path = tmp_path / "export.dag"
    path.write_bytes(encode(WEBSITE))
    assert latents(symident.load(path)) == {"income.2", "U[E,R_Y]"}
    for source in (path, "-"):
        done = run(
            "check", source, "--query", "P(Y)", "--expect", "identified", stdin=encode(WEBSITE)
        )
        assert done.exit_code == 0


def test_dot_marks_latents_one_at_a_time_or_by_default():
    model = Model(
        "digraph g { U [observed=no]; {node [observed=no] V} U -> X; V -> X -> Y -> R_X }"
    )
    assert set(model.graph) == {"U", "V", "X", "Y", "R_X"}
    assert latents(model) == {"U", "V"}


def test_no_name_is_cut():
    model = Model("age -> 'body mass' -> R_income; income")
    assert set(model.graph) == {"age", "body mass", "income", "R_income"}
    assert model.check("P(income | `body mass`)", levels=2).formula.startswith(
        "P(income | `body mass`) = "
    )


def test_no_separator_is_needed():
    assert edges("a -> b b -> R_c c") == {("a", "b"), ("b", "R_c")}


def test_no_name_is_reserved():
    odd = Model("E -> I; I -> N; S -> gamma; lambda -> P; N -> R_P; node -> dag").check(
        "E[P | E=1]", levels=2
    )
    plain = Model("a -> b; b -> c; d -> e; f -> g; c -> R_g; h -> i").check("E[g | a=1]", levels=2)
    assert (odd.verdict, odd.rank) == (plain.verdict, plain.rank) == ("identified", 16)


def test_an_underscore_in_a_name():
    assert Model("body_mass -> R_body_mass").check(levels=2).verdict == "not-identified"


@pytest.mark.parametrize(
    "name", ['a"b', "a\\", "=1+1", "a<b", "x|y=1", "é è", "1st", "digraph", "a,b)"]
)
def test_an_awkward_name_survives_a_saved_result(name):
    graph = nx.DiGraph([(name, f"R_{name}")])
    result = Model(graph, {name: [name, "other"]}).check()
    assert symident.verify(result.to_dict()).valid is True
    assert "first" in str(result)


def test_a_drawn_proxy_is_accepted():
    assert set(Model("G -> G*; R_G -> G*").graph) == {"G", "R_G"}


def test_networkx_in_and_out():
    model = Model("U -> {X Y}; Y -> R_Y", latent=["U"])
    again = Model(model.graph)
    assert nx.utils.graphs_equal(model.graph, again.graph)
    with pytest.raises(InputError, match="undirected"):
        Model(nx.path_graph(3))


def test_declared_indicators_with_any_polarity_and_several_variables():
    model = Model(
        "Z -> {bp pulse}; bp -> M_bp",
        {"Z": 2, "bp": 2, "pulse": 2},
        indicators={"M_bp": {"of": ["bp", "pulse"], "seen": 0}},
    )
    assert model.check().conditions == ("the 2x2 table P(bp, Z, M_bp=0) has rank 2",)


def test_a_graph_with_no_indicator_says_so():
    assert "no response indicator" in str(Model("X -> Y").check(levels=2))


def test_a_likely_indicator_beside_a_real_one_is_questioned():
    assert "Was R_Y meant?" in Model("X -> Y -> RY; R_X").check(levels=2).notes[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("age -> self-rated", 'Write "self-rated"'),
        ("X -- Y", "Write <->"),
        ("Y, X -> R_Y", "comma is ambiguous"),
        ("Y -> R_X, R_Y; X", "comma is ambiguous"),
        ("U -> Y; U -> R_Y; latent = U", "key of a TOML model"),
        ("U [latnet]; U -> Y", "Did you mean latent"),
        ("U -> Y [latent]", "nothing on an edge"),
        ("digraph { X -> Y [arrowhead=none] }", "Write <->"),
        ("digraph { X -> Y [dir=none] }", "Write <->"),
        ("digraph { X -> Y [style=invis] }", "invisible"),
        ("pdag { X -> Y }", "not a directed acyclic graph"),
        ("dag { S [selected]; X -> S }", "selection"),
        *(
            (f"X -> Y; Y -> {name}", "no response indicator.*R_Y meant")
            for name in ("RY", "r_y", "Ry", "M_Y")
        ),
        ("X -> R_Z", "no Z"),
        ("y -> R_Y", "Did you mean y"),
        ("G -> G*; R_G -> G*; G* -> R_G", r"cycle: R_G -> G\* -> R_G.*write G -> R_G"),
        ("A -> B -> C -> A", "cycle: A -> B -> C -> A"),
        ("U [latent]; U -> R_U", "latent"),
        ("X; R_X; R_R_X", "an indicator"),
        ("X -> ", "ends too soon"),
        ("dag { X -> Y", "ends too soon"),
        ("dag { X } Y -> R_Y", "follows the closing brace"),
        ('"X -> Y', "never closed"),
        ("X => Y", "Write edges as"),
        ("# nothing", "empty"),
        ('"a\x1b[0m" -> B', "printable"),
    ],
)
def test_refusals_name_the_cause(text, message):
    with pytest.raises(InputError, match=message):
        Model(text)


def test_a_refusal_points_at_the_text():
    with pytest.raises(InputError) as caught:
        Model("A -> B\nB -- C\n")
    assert str(caught.value).splitlines()[1:] == ["  line 2: B -- C", "            ^^"]


def test_deep_braces_are_refused():
    with pytest.raises(LimitError, match="nested"):
        Model("{" * 2000 + "A" + "}" * 2000)


@pytest.mark.parametrize(
    "text",
    [
        TOML,
        "\ufeff" + TOML.replace("\n", "\r\n"),
        "\n\n" + TOML.replace("graph =", "  Graph   =").replace("[variables]", "[Variables]"),
        TOML.replace("Y = 2", 'Y = "2"'),
    ],
)
@pytest.mark.parametrize("name", ["model.toml", "model.txt"])
def test_a_model_file_as_it_is_saved(tmp_path, text, name):
    (tmp_path / name).write_bytes(text.encode())
    model = symident.load(tmp_path / name)
    assert (model.title, model.queries) == ("Shadow", ("P(Y)", "full"))
    assert model.check().conditions == ("the 2x3 table P(Y, Z, R_Y=1) has rank 2",)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TOML.replace("query", "querry"), "Did you mean query"),
        (TOML + 'known = ["P(Y)"]\n', "Move it above"),
        (TOML + "y = 2\n", "Did you mean Y"),
        (TOML + "R_Y = 3\n", "levels are 0 and 1"),
        (TOML.replace("Y = 2", "Y = 1"), "at least 2"),
        (TOML.replace("Y = 2", "Y = 2.5"), "not a state space"),
        (TOML.replace('"mid"', '"low"'), "same level twice"),
        (TOML.replace('"Shadow"', "Shadow"), "line 1"),
        (TOML.replace("Y = 2", "Y = 2,5"), "decimals with a point"),
        (TOML.replace("Y = 2", "Y = 1e" + "9" * 30), "too many digits"),
        (TOML.replace("query =", 'monotone = ["Y", "Z"]\nquery ='), "Z has no indicator"),
        (TOML.replace("query =", 'latent = ["W"]\nquery ='), "no such node"),
        (TOML + '[indicators]\nM = { of = "Y" }', "no such node"),
        ('title = "nothing"', "needs a graph"),
    ],
)
def test_a_faulty_model_file(tmp_path, text, message):
    (tmp_path / "model.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        symident.load(tmp_path / "model.toml")


def test_a_file_that_is_not_utf8(tmp_path):
    (tmp_path / "model.dag").write_bytes("é -> R_é".encode("utf-16"))
    with pytest.raises(InputError, match="UTF-8"):
        symident.load(tmp_path / "model.dag")


def test_a_dotted_name_under_variables(tmp_path):
    (tmp_path / "model.toml").write_text('graph = "a.1 -> R_a.1"\n[variables]\na.1 = 3')
    assert symident.load(tmp_path / "model.toml").check().parameters == 5


def test_levels_by_name_replace_and_a_bare_count_only_fills():
    model = Model("Z -> Y -> R_Y", {"Y": 3})
    assert model.check(levels=2).parameters == 8
    assert "left Y as declared" in model.check(levels=2).notes[0]
    assert (
        model.check(levels="4, Y=2").parameters
        == model.check(levels={"Z": 4, "Y": 2}).parameters
        == 9
    )
    with pytest.raises(InputError, match="X=3,Y=2"):
        model.check(levels="Y:3")
