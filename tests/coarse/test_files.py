"""Coarse files and tables, and the command."""

import json
import subprocess
import sys
from fractions import Fraction as F
from pathlib import Path

import pandas as pd
import pytest

from symident import InputError, LimitError, coarse
from symident.coarse import Coarsening, Data

STORED = Path(__file__).parents[1] / "stored" / "coarse-format-1.toml"


@pytest.fixture
def file(tmp_path):
    def write(text, name="data.csv"):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return write


def test_format_1_opens_and_is_written_back(file):
    problem = coarse.load(STORED)
    assert dict(zip(problem.data.sets, problem.data.counts, strict=True)) == {
        (0, 1): 6,
        (1, 3): 2,
        (1, 2): F(3, 2),
        (3,): F(1, 2),
        (0, 1, 2, 3): 1,
    }
    assert problem.coarsenings["sure"].make_strong().possible and "even" in problem.laws
    again = coarse.load(file(problem.to_toml(), "again.toml"))
    assert again.data.observed == problem.data.observed and again.to_toml() == problem.to_toml()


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
    found = coarse.read_data(file(text), states=["low", "mid", "high"])
    assert found.observed == {("low",): 3, ("low", "mid"): 4, ("low", "mid", "high"): 1}


def test_a_title_does_not_choose_the_separator(file):
    titled = file("Survey, 2020\nsmoker;income\nyes;low|mid\nno;low\nno;mid\n")
    assert coarse.read_data(titled).states[0] == "smoker=no,income=low"


def test_a_frame_with_missing_cells():
    size = pd.Categorical(["s", None, "s", None], ["s", "m"])
    frame = pd.DataFrame({"size": size, "n kids": [0, 2, 99, None], "count": [1, 2, 3, 4]})
    found = coarse.read_data(frame, na=99)
    assert found.states[1] == "size=s,`n kids`=2"
    assert dict(zip(found.sets, found.counts, strict=True)) == {
        (0,): 1,
        (1, 3): 2,
        (0, 1): 3,
        (0, 1, 2, 3): 4,
    }
    assert coarse.Polytope(found).bounds("size=s") == (F(4, 10), 1)
    wider = coarse.read_data({"A": ["x|y", "z"], "B": [0, 1]}, states={"A": "x|y|z|u", "B": [0, 1]})
    assert len(wider.states) == 8 and ("A=x,B=0", "A=y,B=0") in wider.observed
    assert coarse.read_data({"set": [{1, 2}, [2], (2, 1)]}).observed == {("1", "2"): 2, ("2",): 1}


def test_a_table_goes_with_a_coarse_file(file):
    path = file("b,a,n\n,1,6\n1,,3\n0,,3\n0,0,1\n")
    example = coarse.load("jaeger-example-4-12")
    assert coarse.load("jaeger-example-4-12", path).data.observed == example.data.observed


def test_the_slovenian_survey_gives_the_published_ignorable_estimate(run):
    event = "attend=1,independence=1"
    found = json.loads(run("coarse", "slovenia", "-e", event, "--json").stdout)["events"][event]
    assert round(found["strong"], 3) == 0.892 and found["bounds"] == ["1439/2074", "939/1037"]


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [
        ('states = ["a"]\n[data]\n"{}" = 1', "a.toml", "'{}' is empty"),
        ('states = ["ab", "c"]\n[data]\n"abb|c" = 1', "a.toml", "no state 'abb'. Did you mean ab?"),
        ('states = ["a", "b"]\n[data]\n"a,b" = 1', "a.toml", "Put | between"),
        ("[data]\na = -1", "a.toml", "count of 'a' is negative"),
        ("[data]\na = 0", "a.toml", "no observation"),
        ("[data]\na = nan", "a.toml", "not a number"),
        ('[data]\na = 1\ntitle = "x"', "a.toml", "Move it above"),
        ("format = 2\nmore = 1", "a.toml", "format 2"),
        ("[dta]\na = 1", "a.toml", "Did you mean data?"),
        ('[laws.P]\np = [1]\ncoarsening.a = {a = "2/3"}', "a.toml", "row of a sums to 2/3, not 1"),
        ('states = ["a", "b"]\n[laws.P]\np = [0.33, 0.66]', "a.toml", 'write "1/3"'),
        ('states = ["a", "b"]\n[laws.P]\np = [1, 0]\ncoarsening.a = {a = 1}', "a.toml", "row of b"),
        ("set,count\na,1\n,2\n", "a.csv", "row 3 is empty"),
        ("set,count\na,1\na||b,2\n", "a.csv", "row 3"),
        ('set,count\na,1\n"a,b",2\n', "a.csv", "one state or several"),
        ("set,count\na,1\nb,1\na or b,2\n", "a.csv", "one state or several"),
        ("set,count\na,1\nA|b,2\n", "a.csv", "one state?"),
        ("income\na|b\nb|c\na|b\n", "a.csv", "`set`"),
        ("set,count\n1,1\n1.0,2\n1|2,1\n", "a.csv", "one state?"),
        ("set,count\na,-1\n", "a.csv", "negative"),
        ("set,people\na,1\na|b,2\n", "a.csv", "--counts people"),
        ("id,x\n1,a\n2,b\n3,\n4,a\n5,b\n", "a.csv", "identifier"),
    ],
)
def test_bad_input_is_named(run, file, text, name, message):
    result = run("coarse", file(text, name))
    assert result.exit_code == 2 and message in result.stderr and not result.stdout


def test_bad_input_in_python():
    with pytest.raises(InputError, match="does not hold"):
        Coarsening([1, 0], {"a": {"b": 1}, "b": {"b": 1}})
    with pytest.raises(InputError, match="holds none"):
        coarse.weak_maximum(Data({"a": 1, "b|c": 1}), "a")
    with pytest.raises(LimitError):
        Data({0: 1}, range(10**12))
    with pytest.raises(LimitError, match="combinations"):
        coarse.read_data({f"v{k}": [0, 1] for k in range(40)}, columns=[f"v{k}" for k in range(40)])
    assert Coarsening(
        [1 / 3, 2 / 3], {1: {1: 0.1, (1, 2): 0.9}, 2: {2: 0.1, "*": 0.9}}
    ).strong_car()


def test_without_data_the_answer_is_about_the_tables(run):
    text = '[laws.L]\np = {a = 1}\ncoarsening.a = {"*" = 1}\ncoarsening.b = {b = 1}\n'
    shown = run("coarse", "-", stdin=text).stdout
    assert shown.startswith("The coarsening of L is weak car only.") and "b: 1 for a|b" in shown


def test_the_answer_comes_first_and_the_json_is_strict(run):
    assert run("coarse", "jaeger-example-4-12").stdout.startswith(
        "The coarsening may be ignored under strong car but not under weak car."
    )
    found = json.loads(run("coarse", STORED, "--json").stdout, parse_constant=pytest.fail)
    assert found["laws"]["sure"]["likelihoods"]["face_value"] == {
        "text": "0",
        "exact": "0",
        "log": None,
        "error": 0,
    }
    assert "jaeger-table-1" in run("coarse").stdout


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


def test_the_exact_checks_load_no_heavy_library():
    code = (
        "import sys; from symident import coarse; coarse.load('jaeger-table-1');"
        "assert not {'scipy', 'sympy', 'pandas'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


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


def test_a_series_is_read_by_its_index():
    data = coarse.Data(pd.Series({"a|b": 1, "a": 3}))
    assert coarse.face_value(data, pd.Series({"b": 0.25, "a": 0.75})).exact == F(27, 64)


def test_names_that_may_be_sets_are_queried():
    for names in (["1", "2", "1-2"], ["A=0", "A=1", "B=1"]):
        with pytest.raises(InputError, match="ist the states"):
            coarse.Data(dict.fromkeys(names, 1))
    assert len(coarse.Data(dict.fromkeys(["<=17", "18-64", ">=65"], 1)).states) == 3
