"""DOT against Graphviz, other programs' graphs, and lines in the wrong table of a model file."""

import xml.etree.ElementTree as ET
from pathlib import Path

import networkx as nx
import pygraphviz
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import symident
from symident import InputError, Model
from symident.model.graph_text import read_text
from symident.model.sources import catalog_path


def graphviz_reading(text):
    """Return the nodes with their latent marks, and the edges by the arrows that are drawn."""
    graph = pygraphviz.AGraph(string=text)
    nodes = {str(node): node.attr["observed"] == "no" for node in graph.nodes()}
    directed, bidirected = set(), set()
    for edge in graph.edges():
        ends = drawn_ends(*(edge.attr[key] or "" for key in ("dir", "arrowtail", "arrowhead")))
        tail, head = map(str, edge)
        if not any(ends):
            return None
        if all(ends):
            bidirected.add((min(tail, head), max(tail, head)))
        else:
            directed.add((head, tail) if ends[0] else (tail, head))
    return nodes, directed, bidirected


def drawn_ends(direction, tail, head, pictures={}):  # noqa: B006
    """Draw one edge downwards, and say whether there is an arrow at its top and at its bottom."""
    text = f'digraph {{ a -> b [dir="{direction}", arrowtail="{tail}", arrowhead="{head}"] }}'
    if text not in pictures:
        svg = ET.fromstring(pygraphviz.AGraph(string=text).draw(format="svg", prog="dot"))
        arrows = svg.findall(".//{*}g[@class='edge']/{*}polygon")
        heights = [float(arrow.get("points").split()[0].split(",")[1]) for arrow in arrows]
        pictures[text] = any(y < -54 for y in heights), any(y > -54 for y in heights)
    return pictures[text]


def assert_as_graphviz(text):
    expected = graphviz_reading(text)
    if expected is None:
        with pytest.raises(InputError, match="undirected"):
            Model(text)
    else:
        drawing = read_text(text)
        assert (drawing.nodes, set(drawing.edges), set(drawing.bidirected)) == expected


NAMES = st.sampled_from(["a", "b", '"c"', "d:n", "nodes", "edge1", '"x" + "y"', '"x\\\ny"'])
LISTS = st.lists(NAMES, min_size=1, max_size=2).map(", ".join)
OF_NODE = st.sampled_from(["[observed=no]", '["observed"="yes"]', "[shape=box; width=1]"])
OF_EDGE = st.sampled_from(
    [
        *("[dir=both]", '[dir="back"]', "[dir=forward]", "[]", "[dir=both][arrowtail=none]"),
        *("[dir=both, arrowhead=none]", "[arrowtail=vee]", "[arrowhead=normal]"),
    ]
)


def statements(inner):
    heads = st.sampled_from(["", "subgraph ", "subgraph s ", "SUBGRAPH t "])
    groups = st.builds("{}{{ {} }}".format, heads, inner)
    ends = LISTS | groups
    middles = st.lists(NAMES | groups, max_size=1)
    chains = st.builds(lambda a, middle, b: " -> ".join([a, *middle, b]), ends, middles, ends)
    one = st.one_of(
        ends,
        st.builds("{} {}".format, LISTS | st.just("node"), OF_NODE),
        st.builds("{} {}".format, chains | st.just("Edge"), OF_EDGE),
    )
    return st.builds(str.join, st.sampled_from(["; ", "\n"]), st.lists(one, min_size=2, max_size=4))


@settings(max_examples=60)
@given(st.sampled_from(["", "strict "]), statements(statements(LISTS)))
def test_random_dot_is_read_as_graphviz_reads_it(strict, body):
    assert_as_graphviz(f"// A remark\n{strict}digraph g {{ {body} }}")


@pytest.mark.parametrize("direction", ["", "forward", "back", "both", "none"])
def test_an_edge_points_where_graphviz_draws_its_arrows(direction):
    for tail in ("", "none", "vee"):
        for head in ("", "none", "normal"):
            ends = f'arrowtail="{tail}" arrowhead="{head}"'
            assert_as_graphviz(f'digraph {{ edge [dir="{direction}"] a -> b [{ends}] }}')


def test_edges_with_one_key_are_one_edge():
    assert_as_graphviz("digraph { a -> b [key=k]; a -> b [key=k, dir=back]; b -> c [key=k] }")


@pytest.mark.parametrize("label", ["R_Y", '"R_{Y}"', "<<i>R</i><sub>Y</sub>>", '"$R_Y$"'])
def test_numbered_nodes_go_by_their_labels(label):
    text = f'digraph {{ 2 -> 1 -> 3; 1 [label=Y]; 2 [label="body\\nmass"]; 3 [label={label}] }}'
    assert set(Model(text).graph.edges) == {("body mass", "Y"), ("Y", "R_Y")}


def test_a_named_node_keeps_its_name():
    assert set(Model('digraph { Y [label="Outcome"]; Y -> R_Y }').graph) == {"Y", "R_Y"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("digraph { a [label=Y]; b [label=R_Y]; a -> b }", "b is labelled R_Y"),
        ("digraph { 1 [label=Y]; 2 [label=Y] }", "both shown as Y"),
        ("digraph { A -> B, C -> R_B }", "comma is ambiguous"),
        ('digraph { Y; RY [label="R_Y"]; R_Z; Z }', "RY is labelled R_Y"),
        ("digraph { U [observed=never]; U -> Y }", "must be yes or no"),
        ("digraph { p [style=invis]; X -> Y }", "invisible"),
        ("digraph { X -> Y [dir=BACK] }", "lower case"),
        ("digraph { X -> Y [dir=reverse] }", "forward, back or both"),
        ("digraph { X -> Y [dir=both, arrowtail=odot] }", "class of graphs"),
        ("edge [dir=back]; X -> Y", "only in DOT"),
        ("A E\nB O\nR_B\n\nA B\nB R_B\n", "old format"),
        ("A\r\nB\r\nR_B\r\n\r\nA B\r\nB R_B", "old format"),
        ("A 1 @0.1,-2\nB U @1,1\n", "old format"),
    ],
)
def test_what_could_be_misread_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        Model(text)


def test_lone_nodes_on_lines_of_their_own_are_a_graph():
    assert set(Model("X\nY\n\nR_Y\n").graph) == {"X", "Y", "R_Y"}


def test_networkx_attributes_may_keep_their_quotation_marks():
    graph = nx.MultiDiGraph([("0", "1"), ("2", "0", {"dir": '"back"'})])
    graph.add_node("0", label='"U"', observed='"no"')
    graph.add_node("1", label="Y", latent='"false"')
    graph.add_node("2", label='"R_Y"')
    assert nx.utils.graphs_equal(Model(graph).graph, Model("U [latent]; U -> {Y R_Y}").graph)


@pytest.mark.parametrize("statement", ["node [observed=no]", "edge [dir=back]"])
def test_defaults_that_networkx_has_set_aside_are_refused(statement):
    source = pygraphviz.AGraph(string=f"digraph {{ Y -> R_Y; {statement}; U -> Y }}")
    with pytest.raises(InputError, match="Load the DOT file itself"):
        Model(nx.nx_agraph.from_agraph(source))


ENTRIES = ["criss-cross-binary", "shadow-variable", "slovenia-1", "mediation-counterexample-i"]


@pytest.mark.parametrize("name", ENTRIES)
@pytest.mark.parametrize(
    "line", ['known = ["P(R_Y=1)"]', 'Query = "full"', 'latent = ["X"]', "{variable} = 3"]
)
def test_a_line_added_to_a_copied_entry_is_never_ignored(tmp_path, name, line):
    copy = Path(tmp_path / "copy.toml")
    text = catalog_path(name).read_text(encoding="utf-8")
    copy.write_text(text, encoding="utf-8")
    variable = symident.load(copy).spec.variables[0]
    copy.write_text(f"{text}\n{line.format(variable=variable)}\n", encoding="utf-8")
    with pytest.raises(InputError, match=r"is read as part of \[published|given twice"):
        symident.load(copy)


@pytest.mark.parametrize("heading", ["values", "values.x", "parameters", "about", "indicators"])
def test_known_in_any_table_is_refused(tmp_path, heading):
    (tmp_path / "m.toml").write_text(f'graph = "Y -> R_Y"\n[{heading}]\nKnown = "P(Y)"')
    with pytest.raises(InputError, match=rf"part of \[{heading}\]"):
        symident.load(tmp_path / "m.toml")
