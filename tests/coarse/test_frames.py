"""Coarse data from tables."""

from fractions import Fraction as F

import pandas as pd
import pytest

from symident import coarse


@pytest.mark.parametrize(
    "text",
    [
        "set,count\nlow,3\nlow|mid,4\n*,1\n",
        '\ufeffSurvey\r\n\r\nSet;Count\r\n low ;3\r\n\r\n"{low, mid}";4,0\r\nNA;1\r\n',
        "count\tset\n3\tlow\n1\tmid | low\n3\tlow|mid\n1\t*\n0\tmid\n",
        "set\nlow\nlow\nlow\nlow|mid\nlow|mid\nlow|mid\nlow|mid\nNA\n",
    ],
)
def test_a_table_of_sets_as_people_save_it(file, text):
    result = coarse.read_data(file(text), states=["low", "mid", "high"])
    assert result.observed == {("low",): 3, ("low", "mid"): 4, ("low", "mid", "high"): 1}


def test_a_title_does_not_choose_the_separator(file):
    titled = file("Survey, 2020\nsmoker;income\nyes;low|mid\nno;low\nno;mid\n")
    assert coarse.read_data(titled).states[0] == "smoker=no,income=low"


def test_a_frame_with_missing_cells():
    size = pd.Categorical(["s", None, "s", None], ["s", "m"])
    frame = pd.DataFrame({"size": size, "n kids": [0, 2, 99, None], "count": [1, 2, 3, 4]})
    result = coarse.read_data(frame, na=99)
    assert result.states[1] == "size=s,`n kids`=2"
    assert dict(zip(result.sets, result.counts, strict=True)) == {
        (0,): 1,
        (1, 3): 2,
        (0, 1): 3,
        (0, 1, 2, 3): 4,
    }
    assert coarse.Polytope(result).bounds("size=s") == (F(4, 10), 1)
    wider = coarse.read_data({"A": ["x|y", "z"], "B": [0, 1]}, states={"A": "x|y|z|u", "B": [0, 1]})
    assert len(wider.states) == 8 and ("A=x,B=0", "A=y,B=0") in wider.observed
    assert coarse.read_data({"set": [{1, 2}, [2], (2, 1)]}).observed == {("1", "2"): 2, ("2",): 1}


def test_a_table_goes_with_a_coarse_file(file):
    path = file("b,a,n\n,1,6\n1,,3\n0,,3\n0,0,1\n")
    example = coarse.load("jaeger-example-4-12")
    assert coarse.load("jaeger-example-4-12", path).data.observed == example.data.observed


def test_any_pattern_of_gaps_is_read():
    dropout = coarse.read_data({"X": [0, 1, 1, None], "Y": [0, 1, None, None]})
    assert sorted(map(len, dropout.sets)) == [1, 1, 2, 4]
    together = coarse.read_data({"X": [0, 1, None], "Y": [0, 1, None]})
    assert sorted(map(len, together.sets)) == [1, 1, 4]


@pytest.mark.parametrize("both", ["*", "{low, high}", "high | low", {"low", "high"}, None])
def test_a_variables_cell_is_written_as_a_set_is(both):
    data = coarse.read_data({"X": [0, 1, 1], "Y": ["low", "high", both]})
    assert len(data.states) == 4 and data.observed["X=1,Y=high", "X=1,Y=low"] == 1


def test_listing_one_variables_levels_keeps_the_others():
    data = coarse.read_data({"X": [1, 1, None], "Y": ["a", "b", "a"]}, states={"X": "1|2"})
    assert data.states == ("X=1,Y=a", "X=1,Y=b", "X=2,Y=a", "X=2,Y=b")
