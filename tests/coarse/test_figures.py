"""The figures, and the files that the command writes."""

import json

import pytest

from symident import coarse
from symident.coarse import Data
from tests.coarse.cases import brackets


@pytest.mark.parametrize("source", ["jaeger-table-1", "jaeger-example-4-12", "slovenia"])
def test_figures_and_files_are_written_but_not_overwritten(run, tmp_path, source):
    picture, saved = tmp_path / "a.svg", tmp_path / "a.toml"
    first = run("coarse", source, "--plot", picture, "--save", saved, "--json", "--replicates", 0)
    assert "<svg" in picture.read_text(encoding="utf-8")
    again = json.loads(run("coarse", saved, "--json", "--replicates", 0).stdout)
    assert again["estimates"] == json.loads(first.stdout)["estimates"]
    assert "--force" in run("coarse", source, "--plot", picture).stderr


def test_figure_2_marks_what_was_computed():
    axes = coarse.analyse("jaeger-table-1").plot().axes[0]
    marks = {line.get_label(): line.get_xydata().round(3).tolist() for line in axes.lines}
    assert marks["weak-car maxima"] == [[1, 0], [0.25, 0.433]]
    assert len(marks["extreme completions"]) == 5


def test_the_figure_spans_the_peak_in_any_units():
    pytest.importorskip("matplotlib")
    family = brackets([f"1 - exp(-{k * 20_000}/m)" for k in (1, 2, 3)], {"m": "(0, inf)"})
    figure = coarse.analyse(Data({"a": 30, "b": 20, "c": 9, "d": 15}), family, replicates=0).plot()
    heights = figure.axes[0].lines[0].get_ydata()
    assert heights[0] < 0.01 and heights[-1] < 0.01 and heights.max() == pytest.approx(1)
