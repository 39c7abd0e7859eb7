import json
import sys

import pytest

MODEL = 'graph = "Y -> R_Y"\n[variables]\nY = ["no", "yes"]\n'


@pytest.fixture
def bounds(run, tmp_path):
    def invoke(*arguments, data="Y,n\nyes,30\nno,50\n,20\n", model=MODEL):
        (tmp_path / "model.toml").write_text(model)
        (tmp_path / "data.csv").write_text(data)
        files = tmp_path / "model.toml", tmp_path / "data.csv"
        return run("bounds", *files, "--counts", "n", *arguments)

    return invoke


def lines(result):
    assert result.exit_code == 0, result.output
    return [json.loads(line, parse_constant=pytest.fail) for line in result.stdout.splitlines()]


@pytest.mark.parametrize(
    "data",
    [
        "Y,n\nyes,30\nno,50\nNA,20\n",
        "Y,n\nyes,0.3\nno,0.5\n,0.2\n",
        "Y,n\nyes,10\nno,50\n,20\nyes,20\n",
    ],
)
def test_json(bounds, data):
    (line,) = lines(bounds("--query", "P(Y=yes)", "--json", data=data))
    assert [line["lower"], line["upper"]] == pytest.approx([0.3, 0.5], abs=1e-9)
    assert line["attained"] == [0.3, 0.5] and line["closed"]
    assert [law["P(Y=yes)"] for law in line["laws"]] == pytest.approx([0.3, 0.5])


def test_undeclared_levels_are_read_from_the_data(run, tmp_path):
    (path := tmp_path / "data.csv").write_text("Y\n" + "yes\n" * 3 + "no\n" * 5 + "NA\n" * 2)
    (line,) = lines(run("bounds", "Y -> R_Y", path, "--query", "P(Y=yes)", "--json"))
    assert line["attained"] == [0.3, 0.5] and "read from the data: no and yes" in line["notes"][0]


def test_a_table_of_counts_is_not_taken_for_three_units(run, tmp_path):
    (path := tmp_path / "data.csv").write_text("Y,people\nyes,30\nno,50\n,20\n")
    result = run("bounds", "Y -> R_Y", path)
    assert result.exit_code == 2 and "--counts people" in result.stderr
    path.write_text("Y,age\nyes,30\nno,50\nno,41\n,20\n")
    (line,) = lines(run("bounds", "Y -> R_Y", path, "-q", "P(Y=yes)", "--json"))
    assert line["attained"] == [0.25, 0.5]


def test_a_line_for_each_number_and_null_for_infinity(bounds):
    found = lines(bounds("-q", "P(Y)", "-q", "logOR(Y, R_Y)", "--json"))
    assert [line["query"] for line in found] == ["P(Y=no)", "P(Y=yes)", "logOR(Y, R_Y)"]
    assert (found[2]["lower"], found[2]["upper"], found[2]["attained"]) == (None, None, [None] * 2)


def test_text_says_when_no_law_fits(bounds):
    text = " ".join(bounds("-q", "P(R_Y=1|Y=yes)", "--known", "P(Y=yes) = 0.6").stdout.split())
    assert "is 0.6000." in text and "No law of the model fits the data exactly" in text


def test_a_plot_is_written_once(bounds, tmp_path):
    pytest.importorskip("matplotlib")
    path = tmp_path / "curve.svg"
    (line,) = lines(bounds("-q", "P(Y=yes)", "--plot", path, "--json"))
    assert line["against"] == "logOR(Y, R_Y)" and line["curve"][10]["attained"] == [0.375] * 2
    assert "logOR(Y, R_Y)" in path.read_text()
    path.write_text("mine")
    assert bounds("--plot", path).exit_code == 2 and path.read_text() == "mine"
    assert bounds("--plot", path, "--force").exit_code == 0 and "<svg" in path.read_text()


def test_the_extras_are_named_and_not_needed(bounds, tmp_path, monkeypatch):
    for name in ("matplotlib", "pyscipopt"):
        monkeypatch.setitem(sys.modules, name, None)
    assert "`plot`" in bounds("--plot", tmp_path / "curve.png").stderr
    assert "`solver`" in bounds("--solver", "scip").stderr
    assert len(lines(bounds("--against", "P(Y=yes | R_Y=0)", "--json"))[0]["curve"]) == 21


@pytest.mark.parametrize(
    ("arguments", "keys", "message"),
    [
        ((), {"data": "Y,n\nyes,-3\nno,5\n"}, "negative"),
        ((), {"data": "Y,n\nyes,0\nno,0\n"}, "zero"),
        ((), {"data": "Y,n\nyes,3\nperhaps,5\n"}, "perhaps"),
        ((), {"model": 'graph = "Y -> R_Y"', "data": "Y,n\n0.5,1\n2,1\n,1\n"}, "Y is continuous"),
        ((), {"model": 'graph = "Y -> R_Y"', "data": "Y,n\nyes,3\n,1\n"}, "only the value yes"),
        (("-q", "E[Y]"), {"model": 'graph = "Y -> R_Y"', "data": "Y,n\na,1\nb,1\n,1\n"}, "mean"),
        ((), {"model": 'graph = "Y -> R_Y"\nvariables.Y = "Poisson(m)"'}, "Y has a family"),
        (("--known", "P(Y=yes)"), {}, "need the value"),
        (("--known", "P(Y=yes)=0.2", "--known", "P(Y=no)=0.2"), {}, "No law"),
        (("--known", "P(Y=yes)=0"), {}, "cannot occur"),
        (("-q", "log(P(Y=yes) - 0.9)"), {}, "no value"),
        (("-q", "1/(P(Y=no) - P(Y=no))"), {}, "divides by zero"),
        (("--against", "P(Y)"), {}, "one number"),
        (("--plot", "curve.doc"), {}, ".png"),
        (("--tolerance", "nan"), {}, "tolerance"),
        (("-q", "10^40 * P(Y=yes)"), {}, "Rescale"),
        (("--levels", "Y=200", "-q", "P(Y, R_Y)"), {}, "limit is 256"),
    ],
)
def test_bad_input_is_named(bounds, arguments, keys, message):
    result = bounds(*arguments, **keys)
    assert result.exit_code == 2 and message in result.stderr and not result.stdout


def test_refusals_of_models(run):
    chain = "; ".join(f"X{i} -> R_X{i}" for i in range(9))
    assert "too large" in run("bounds", chain, "slovenia", "--levels", 2).stderr
    graph = "T -> L -> M -> Y; L -> Y; T -> Y; R_Y"
    result = run("bounds", graph, "slovenia", "--levels", 2, "-q", "NIE(T, M, Y)")
    assert result.exit_code == 2 and "does not apply" in result.stderr
