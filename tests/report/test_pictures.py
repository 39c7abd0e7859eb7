import shutil
import subprocess
import sys
from html.parser import HTMLParser
from xml.etree import ElementTree

import pygraphviz
import pytest

import symident
from symident import InputError, MissingExtraError, Model

NAMES = ["<b>x_1", 'say "hi"', "back\\slash\\", "=$1&amp;", "%é{"]
A, B, C, D, E = (f"`{name}`" for name in NAMES)
AWKWARD = Model(
    f"{A} -> {B} -> {C} -> `R_{NAMES[2]}`; {D} -> {{{A} {E}}}; {B} <-> {E}",
    latent=[NAMES[3]],
    title="<script>alert(1)</script>",
)
VISITS = Model(
    "; ".join(f"Y{k} -> {{Y{k + 1} R_Y{k + 1}}}" for k in range(1, 9)) + "; `年齢` <-> Y1",
    monotone=[f"Y{k}" for k in range(1, 10)],
)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize("kind", ["dot", "dagitty"])
@pytest.mark.parametrize("model", [AWKWARD, Model("graph -> node -> R_node; dag; edge <-> node")])
def test_graph_text_loads_back(model, kind):
    again = symident.load(model.draw(kind)).graph
    assert dict(again.nodes.data()) == dict(model.graph.nodes.data())
    assert set(again.edges) == set(model.graph.edges)


@pytest.mark.parametrize("kind", ["dot", "dagitty"])
@pytest.mark.parametrize(
    ("keys", "lost"),
    [
        ({"indicators": {"R_Y": {"of": "Y", "seen": 0}}}, "indicators"),
        ({"indicators": {"R_Y": {"of": ["Y", "Z"]}}}, "indicators"),
        ({"monotone": ["X", "Y"]}, "monotone"),
    ],
)
def test_graph_text_never_loads_with_other_indicators(kind, keys, lost):
    text = Model("X -> Y -> R_Y; R_X; Z", **keys).draw(kind)
    with pytest.raises(InputError, match=lost):
        symident.load(text)


def test_graph_text_says_what_it_omits(run):
    done = run("draw", "self-censoring", "-f", "dot", "--known", "P(Y)")
    assert 'omits="levels, known"' in done.stdout and "levels, known" in done.stderr
    assert list(symident.load(done.stdout).graph.edges) == [("Y", "R_Y")]
    assert not run("draw", "Y -> R_Y", "-f", "dot").stderr


def test_a_page_explains_a_declared_indicator():
    model = Model("X -> Y -> M", indicators={"M": {"of": ["X", "Y"], "seen": 0}})
    assert "0 when X and Y are seen" in model._repr_html_()


def test_graphviz_shows_each_name_as_it_is():
    names = [*NAMES, 'odd\\"one']
    text = Model("; ".join(f"`{name}`" for name in names)).draw("dot")
    picture = ElementTree.fromstring(pygraphviz.AGraph(string=text).draw(format="svg", prog="dot"))
    assert sorted(label.text for label in picture.findall(".//{*}text")) == sorted(names)


def test_svg_marks_roles_and_keeps_names():
    groups = ElementTree.fromstring(AWKWARD.draw()).findall("{*}g")
    kinds = {g.find("{*}text").text: g.get("class") for g in groups if "node" in g.get("class")}
    assert kinds == {
        **dict.fromkeys(NAMES, "node seen"),
        NAMES[2]: "node partial",
        NAMES[3]: "node latent",
        f"R_{NAMES[2]}": "node indicator",
    }


@pytest.mark.parametrize(
    ("source", "query", "marked"),
    [
        ("criss-cross-binary", None, {"Y -> R_X", "R_X -> R_Y", "X -> R_Y"}),
        ("criss-cross-binary", "P(X | Y)", set()),
        ("Z -> Y -> R_Y", None, set()),
        ("Y <-> R_Y", None, {"R_Y <-> Y"}),
    ],
)
def test_the_obstruction_is_marked_unless_the_query_is_identified(source, query, marked):
    lines = symident.load(source).draw("dagitty", query=query).splitlines()
    assert {line.partition(" [")[0] for line in lines if "obstruction" in line} == marked


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not on PATH")
@pytest.mark.parametrize("model", [AWKWARD, VISITS], ids=["awkward", "layers"])
def test_tikz_compiles(tmp_path, model):
    model.draw(out=tmp_path / "graph.tex", standalone=True, obstruction=False)
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "graph.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=120)
    assert done.returncode == 0 and b"(1 page" in done.stdout


def test_png_is_written_once(run, tmp_path):
    pytest.importorskip("matplotlib")
    out = tmp_path / "graph.PNG"
    assert run("draw", "`$x_$` -> Y -> R_Y", "--out", out).exit_code == 0
    assert out.read_bytes().startswith(b"\x89PNG")
    assert run("draw", "self-censoring", "--out", out).exit_code == 2


def test_only_png_needs_the_extra(monkeypatch):
    for name in ("matplotlib", "matplotlib.figure", "pygraphviz"):
        monkeypatch.setitem(sys.modules, name, None)
    with pytest.raises(MissingExtraError, match="plot"):
        AWKWARD.draw("png")
    assert "<svg" in VISITS.draw(obstruction=False)
    assert {"svg", "math"} <= Page(symident.load("shadow-variable").check()._repr_html_()).tags


@pytest.mark.parametrize(
    "keys", [{"format": "pdf"}, {"out": "a.pdf"}, {"format": "dot", "out": "a.png"}]
)
def test_a_format_is_never_guessed(keys):
    with pytest.raises(InputError):
        AWKWARD.draw(**keys)


def test_the_report_is_offline_and_names_stay_text():
    page = Page(AWKWARD.report(query=["target", "P(`R_back\\slash\\`)"]))
    assert {"svg", "math"} <= page.tags and not {"script", "b", "link", "img"} & page.tags
    assert not {"src", "href"} & page.attributes
    assert all(name in page.text for name in [*NAMES, AWKWARD.title])


def test_the_report_holds_the_counterexample_and_the_suggestions(run, tmp_path):
    out, model = tmp_path / "page.html", symident.load("self-censoring")
    assert run("report", "self-censoring", "--out", out).exit_code == 0
    text, answer = Page(out.read_text("utf-8")).text, model.suggest()
    assert "Not identified" in text and answer.result.counterexample.second["P(Y=1)"] in text
    assert all(found.change in text and found.model in text for found in answer)
    assert run("report", "self-censoring", "--out", out).exit_code == 2


def test_a_notebook_gets_the_page_and_a_terminal_gets_the_text():
    formatter = pytest.importorskip("IPython.core.formatters").DisplayFormatter()
    model = symident.load("self-censoring")
    for answer in (model.check(), model.suggest(), model.level_table("Y=2..3")):
        shown, _ = formatter.format(answer)
        assert shown["text/plain"] == str(answer) and "not-identified" in shown["text/html"]
    assert formatter.format(model)[0]["image/svg+xml"] in formatter.format(model)[0]["text/html"]
