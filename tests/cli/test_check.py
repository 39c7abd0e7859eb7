"""The command: its output, its JSON and its exit status."""

import json
import re
import subprocess
import sys

import pytest

import symident

PAIR = """graph = "Y -> R_Y"
[variables]
Y = 2
[values]
"P(Y=1)" = {}
"P(R_Y=1|Y=0)" = {}
"P(R_Y=1|Y=1)" = {}
"""


@pytest.mark.parametrize(
    "name", ["criss-cross", "mediation-effects", "mediation-setting-a3", "two-solutions"]
)
def test_the_verdict_comes_first_and_fits_a_screen(run, name):
    headline = r"(?m)^(?=(?:(?:Generically |Locally |Not )i|I)dentified(?::| if) |Undecided: )"
    before, *results = re.split(headline, run("check", name).stdout)
    assert not before and len(results) == len(symident.load(name).queries)
    for lines in (result.strip().splitlines() for result in results):
        assert len(lines) <= 40
        assert max(map(len, lines)) <= 100


def test_json_is_one_object_for_each_model_and_query_in_order(run):
    done = run(
        "check",
        "criss-cross-binary",
        "X -> Y -> R_Y",
        "--levels",
        2,
        "-q",
        "P(Y)",
        "-q",
        "OR(X, Y)",
        "--json",
    )
    results = [json.loads(line) for line in done.stdout.splitlines()]
    assert [(r["query"], r["verdict"]) for r in results] == [
        ("P(Y)", "not-identified"),
        ("OR(X, Y)", "identified"),
        ("P(Y)", "generic"),
        ("OR(X, Y)", "identified"),
    ]
    keys = "format query verdict scope parameters rank error_bound formula conditions"
    assert list(results[0])[:11] == [*keys.split(), "counterexample", "model"]


def test_the_same_input_gives_the_same_output_in_any_process():
    command = [
        sys.executable,
        "-m",
        "symident",
        "check",
        "--json",
        "criss-cross-binary",
        "mediation-later-outcome-b",
        "X -> Y; X -> R_Y; R_X -> R_Y; R_Z -> R_Y; Y -> Z",
        "--levels",
        "2",
        "-q",
        "full",
    ]
    assert subprocess.check_output(command) == subprocess.check_output(command)


def test_expect(run):
    assert run("check", "self-censoring", "--expect", "not-identified").exit_code == 0
    done = run("check", "self-censoring", "--expect", "generic", "--json")
    assert done.exit_code == 1
    assert json.loads(done.stdout)["verdict"] == "not-identified"
    assert "Expected generic" in done.stderr


def test_all_shows_what_the_short_view_cuts(run):
    assert "cut short" in run("check", "monotone-dropout").stdout
    everything = run("check", "monotone-dropout", "--all").stdout
    assert "cut short" not in everything
    assert "Y1=1,Y2=?,Y3=?,Y4=?" in everything


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["check", "X -- Y"], "^^"),
        (["check", "criss-cros-binary"], "Did you mean criss-cross-binary"),
        (["check", "no such model.toml"], "no such file"),
        (["check", "."], "cannot be read"),
        (["check", "self-censoring", "-q", "P(Z)"], "no node Z"),
        (["check", "self-censoring", "-q", "target", "-q", "P(Z)"], "no node Z"),
        (["check", "self-censoring", "--timeout", "0"], "timeout"),
        (["check", "self-censoring", "--timeout", "nan"], "time-out"),
        (["jacobian", "Y -> R_Y"], "--levels"),
        (
            ["jacobian", "A -> B -> C -> D; {A B C D} -> {R_A R_B R_C R_D}", "--levels", "3"],
            "too large",
        ),
        (["verify", "self-censoring"], "not a saved result"),
        (["catalog", "nothing"], "catalog"),
    ],
)
def test_bad_input_exits_with_2_and_prints_no_answer(run, arguments, message):
    done = run(*arguments)
    assert (done.exit_code, done.stdout) == (2, "")
    assert message in done.stderr


def test_verify_a_saved_file_or_standard_input(run, tmp_path):
    saved = run("check", "criss-cross-binary", "-q", "target", "-q", "P(X | Y)", "--json").stdout
    (tmp_path / "results.json").write_text(saved)
    for source in (tmp_path / "results.json", "-"):
        done = run("verify", source, "--json", stdin=saved)
        assert done.exit_code == 0
        assert [json.loads(line)["valid"] for line in done.stdout.splitlines()] == [True, True]
    pretty = json.dumps(json.loads(saved.splitlines()[0]), indent=2)
    assert run("verify", "-", stdin=pretty).exit_code == 0
    assert run("verify", "-", stdin=pretty[:-9]).exit_code == 2


def test_verify_two_files(run, tmp_path):
    files = {"a": (0.5, 0.5, 0.5), "b": ('"1/3"', 0.375, 0.75), "c": (0.3333, 0.375, 0.75)}
    for name, values in files.items():
        (tmp_path / f"{name}.toml").write_text(PAIR.format(*values))
    assert run("verify", tmp_path / "a.toml", tmp_path / "b.toml").exit_code == 0
    done = run("verify", tmp_path / "a.toml", tmp_path / "c.toml")
    assert done.exit_code == 1
    assert "cell Y=0" in done.stdout


def test_a_catalog_entry_can_be_copied_and_checked(run):
    assert "criss-cross-binary" in run("catalog").stdout
    text = run("catalog", "shadow-variable").stdout
    assert run("check", "-", "--expect", "generic", stdin=text).exit_code == 0


def test_help_loads_no_numerical_library():
    code = "import sys, symident.cli; print({'numpy', 'sympy', 'flint'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
