"""Nodes that cannot bear on a query leave its range alone."""

import pytest

from symident import InputError, Model
from tests.bounds.test_ranges import assert_range, bounds
from tests.estimate.examples import CELLS

MEASURED = {"Y": [1, 1, 0, None], "W": [0.5, 1.25, 2.5, 0.75], "n": [10, 20, 50, 20]}
CROSSED = {"Y": [1, 0, None] * 2, "W": [0] * 3 + [1] * 3, "n": [10, 40, 5, 20, 10, 15]}


@pytest.mark.parametrize("declared", [{}, {"W": "continuous"}, {"W": "Normal(m, var=1)"}])
def test_a_continuous_node_that_is_idle_is_set_aside(declared):
    result = bounds(Model("Y -> R_Y; W", {"Y": 2} | declared), MEASURED, "P(Y=1)")
    assert_range(result, 0.3, 0.5, 1e-8)
    assert "W cannot bear on the query" in result.notes[0]


@pytest.mark.parametrize("graph", ["W -> Y -> R_Y", "Y -> {W R_Y}", "{W Y} -> R_Y"])
def test_a_continuous_node_that_bears_is_refused(graph):
    with pytest.raises(InputError, match="W is continuous"):
        bounds(Model(graph, {"Y": 2}), MEASURED, "P(Y=1)")


def test_the_fit_and_the_laws_are_those_of_a_finite_whole():
    result = bounds(Model("Y -> R_Y; W").with_levels(2), CROSSED, "P(Y=1)")
    assert_range(result, 0.3, 0.5, 1e-8)
    assert result.observed_law.kind == "maximum-likelihood" and not result.notes
    assert [law["P(W=1)"] for law in result.laws] == pytest.approx([0.45, 0.45])


def test_a_whole_law_keeps_every_node():
    result = bounds(Model("Y -> R_Y; W").with_levels(2), CROSSED, "target")
    assert_range(result["P(Y=1,W=1)"], 0.3 * 0.45, 0.5 * 0.45, 1e-6)


def test_idle_nodes_do_not_count_towards_the_limit():
    model = Model("Y -> R_Y; W; A; B", {"Y": 2, "W": 20, "A": 20, "B": 20})
    data = CROSSED | {"A": CROSSED["W"], "B": CROSSED["W"]}
    assert_range(bounds(model, data, "P(Y=1)"), 0.3, 0.5, 1e-8)


def test_a_range_covers_the_table_that_was_rounded():
    model, data = Model("Z -> Y -> R_Y").with_levels(2), {"Z": CELLS["Z"], "Y": CELLS["Y"]}
    rounded = model.bounds(
        data | {"n": [0.1, 0.167, 0.067, 0.2, 0.333, 0.133]}, "P(Y=1)", counts="n"
    )
    assert rounded.lower <= 0.5 and 0.7 <= rounded.upper < 0.72
    assert rounded.lower > 0.48


def test_a_range_covers_a_rounded_sample_beside_one_of_counts():
    samples = [{"name": "panel"}, {"name": "census", "sees": "W"}]
    model = Model("Z -> Y -> R_Y; W", dict.fromkeys("ZYW", 2), samples=samples)
    panel = {"Z": CELLS["Z"], "Y": CELLS["Y"], "W": [0] * 6}
    panel["n"] = [0.1, 0.167, 0.067, 0.2, 0.333, 0.133]
    data = {"panel": panel, "census": {"W": [0], "n": [40]}}
    rounded = model.bounds(data, "P(Y=1)", counts="n")
    assert 0.48 < rounded.lower <= 0.5 and 0.7 <= rounded.upper < 0.72


def test_a_range_that_time_cut_short_says_so_first():
    model = Model("Z -> Y -> R_Y").with_levels(2)
    fitted = model.bounds(CELLS | {"n": [3, 5, 2, 6, 1, 4]}, "P(Y=1)", counts="n", timeout=1e-9)
    assert str(fitted).startswith("Time ran out")
