"""Model files whose meaning is clear are read, although each is close to one that is refused."""

import networkx as nx
import pytest

import symident
from symident import InputError, Model


@pytest.mark.parametrize(
    ("text", "plain"),
    [
        ("digraph { X -> Y [color=red], Y -> R_Y, }", "X -> Y -> R_Y"),
        ("digraph { rankdir=LR, X -> Y, Y -> R_Y }", "X -> Y -> R_Y"),
        ("digraph { {U V} [observed=no]; {U, V} -> Y }", "{U V} [latent]; {U V} -> Y"),
        ("digraph { X -> Y [arrowhead=Vee, dir=Forward] }", "X -> Y"),
        ("digraph { Y [observed=partially]; U [l=on]; U -> Y }", "U [latent]; U -> Y"),
        ("digraph { R0 [label=<R<sub>0</sub>>]; R0 -> Y -> R_Y }", "R0 -> Y -> R_Y"),
        ('digraph { U [latent=true, label="R_0"]; U -> Y }', "U [latent]; U -> Y"),
        ("digraph { 1 [label=first]; 2 [label=second]; 1 -> 2 -> R_2 }", "1 -> 2 -> R_2"),
        ("Y\nR_Y\nY", "Y; R_Y"),
    ],
)
def test_a_graph_with_one_meaning_is_read(text, plain):
    assert nx.utils.graphs_equal(Model(text).graph, Model(plain).graph)


def load(folder, text):
    (folder / "m.toml").write_text(text)
    return symident.load(folder / "m.toml")


def test_a_numbered_node_that_is_declared_keeps_its_number(tmp_path):
    model = load(tmp_path, 'graph = "digraph { 1 [label=age]; 1 -> Y }"\n[variables]\n1 = 3')
    assert set(model.graph) == {"1", "Y"}


@pytest.mark.parametrize(
    "tables",
    [
        '[published]\nX = "age in years"\ngraph = "Figure 2"\nknown = "since 1990"',
        '[published]\nlatent = "none"\n[published.variables]\nY = "income (log)"',
        '[published]\nquery = "P(Y)"\nverdict = "not-identified"',
        '[[published.claims]]\nverdict = "not-identified"\nquery = "P(Y)"',
        '[published.values]\n"P(X=1)" = "1/2"',
        '[variables]\nY = "Normal(Known + X, var=1)"\n[values]\nKnown = 1',
    ],
)
def test_a_note_is_not_taken_for_a_stray_line(tmp_path, tables):
    assert set(load(tmp_path, f'graph = "X -> Y -> R_Y"\n{tables}').graph) == {"X", "Y", "R_Y"}


@pytest.mark.parametrize(
    "line", ['known = "P(Y=1) = 0.3"', 'known = "a = 0"', 'latent = "X"', 'Y = "Normal(X, var=1)"']
)
def test_a_stray_line_among_notes_is_refused(tmp_path, line):
    with pytest.raises(InputError, match=r"part of \[published\]"):
        load(tmp_path, f'graph = "X -> Y -> R_Y"\n[published]\n{line}')


def test_a_component_of_a_quoted_name(tmp_path):
    model = load(
        tmp_path,
        """graph = "'blood pressure' -> Y -> R_Y"
        [variables]
        "blood pressure" = "MultivariateNormal([m1, m2], cov=[[1, 0], [0, 1]])"
        Y = "Normal(~ `blood pressure`[1] + I(`blood pressure`[2]^2), var=1)"
        R_Y = "Bernoulli(expit(Y))"
        """,
    )
    assert model.check("E[`blood pressure`[2]]").verdict == "identified"
