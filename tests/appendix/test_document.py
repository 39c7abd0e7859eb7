"""An appendix's files: LaTeX that compiles, and figures."""

import json
import shutil
import subprocess
import sys

import pytest
import sympy

import symident
from symident import appendix
from symident.appendix import document
from symident.appendix.exhibits import Boxes, Measured, Panel, Plot, ValueTable
from symident.appendix.parts import formula

NASTY = {
    "graph": r""""=a|b" -> "50% $x_1 #\bad{" -> "[Größe] <b>"; "50% $x_1 #\bad{" -> M""",
    "variables": {"=a|b": ["[low]", "h_i^gh&"], r"50% $x_1 #\bad{": 2, "[Größe] <b>": 2},
    "indicators": {"M": {"of": [r"50% $x_1 #\bad{"], "seen": 0}},
    "title": r"\input{secret} & <script>",
}


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not on PATH")
def test_the_latex_compiles_and_stays_on_the_page(papers, audit, tmp_path):
    x = sympy.symbols("a_parameter_with_a_rather_long_name_of_its_own0:9")
    wide = ValueTable(
        "wide",
        "W" * 200,
        ["[key]", *map(str, range(30))],
        [["*", *(Measured(-1e-9 * i, 0.5) for i in range(30))]] * 70,
    )
    long = [["word " * 3_000], [formula(sum(x) / sympy.prod(x))], ["x" * 200], [float("-inf")]]
    extra = document.Section("Extra", [wide, ValueTable("long", "Long", ["cell"], long)])
    nasty = appendix.tables(symident.Model(**NASTY))
    dense = "; ".join(f"X{i} -> {{X{j} R_X{j}}}" for j in range(7) for i in range(j))
    models = (dense, "mediation-proposition-4", "normal-selection-logit")
    steps = [appendix.tables(model)["query-1-formula"] for model in models]
    sections = [
        *papers.sections,
        *nasty.sections,
        document.Section("Steps", steps),
        *audit.as_appendix().sections,
        extra,
    ]
    (tmp_path / "all.tex").write_text(document.Appendix(nasty.title, sections).to_latex(), "utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-draftmode", "all.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2_000:]
    assert "Overfull" not in done.stdout
    assert "too large" not in done.stdout
    assert "<script>" not in nasty.to_markdown()


def test_files_are_written_once_and_figures_need_the_extra(run, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    arguments = ("tables", "--paper", "coarse", "--out", tmp_path)
    done = run(*arguments)
    assert "Not drawn: jaeger-figure-2, jaeger-figure-3" in done.stderr
    assert ".[plot]" in done.stderr
    assert r"\toprule" in (tmp_path / "tables" / "jaeger-table-2.tex").read_text()
    assert "includegraphics" not in (tmp_path / "appendix.tex").read_text("utf-8")
    (tmp_path / "appendix.md").write_text("mine")
    assert run(*arguments).exit_code == 2
    assert (tmp_path / "appendix.md").read_text() == "mine"
    assert len(json.loads(run(*arguments, "--force", "--json").stdout)["not_drawn"]) == 2


def test_tables_left_by_an_earlier_run_are_named_and_kept(run, tmp_path):
    assert run("tables", "self-censoring", "--out", tmp_path).stderr == ""
    done = run("tables", "Y; R_Y", "--levels", 2, "--out", tmp_path, "--force")
    assert "query-1-pair.tex" in done.stderr
    assert "own-model.tex" not in done.stderr
    assert (tmp_path / "tables" / "query-1-pair.tex").exists()


def test_a_figure_is_drawn_and_linked(tmp_path):
    pytest.importorskip("matplotlib")
    boxes = Boxes("$a^{", ["one", "two"], [[1, 2, float("nan")], []])
    panels = [Panel("$x^{$", [boxes], reference=0), Panel("", [Boxes("b", ["one"], [[3, 4]])])]
    made = document.Appendix("A", [document.Section("S", [Plot("f", "F", panels)])])
    made.write(tmp_path)
    assert (tmp_path / "figures" / "f.pdf").read_bytes().startswith(b"%PDF")
    assert "(figures/f.png)" in (tmp_path / "appendix.md").read_text()
    series = json.loads(made.to_json())["sections"][0]["exhibits"][0]["panels"][0]["series"]
    assert series[0]["samples"] == [[1, 2, None], []]
