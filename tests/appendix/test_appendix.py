"""The recomputed appendices, against the papers' mathematics worked out another way."""

import json
import shutil
import subprocess
import sys
import tomllib
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st

import symident
from symident import appendix
from symident.appendix import auditing, building, document, printed, rendering, typesetting
from symident.appendix.exhibits import Boxes, Curve, Figure, Math, Measured, Panel, Table
from symident.appendix.formulas import expression, formula
from symident.appendix.user_study import Study
from symident.model.sources import read_text

NASTY = {
    "graph": r""""=a|b" -> "50% $x_1 #\bad{" -> "[Größe] <b>"; "50% $x_1 #\bad{" -> M""",
    "variables": {"=a|b": ["[low]", "h_i^gh&"], r"50% $x_1 #\bad{": 2, "[Größe] <b>": 2},
    "indicators": {"M": {"of": [r"50% $x_1 #\bad{"], "seen": 0}},
    "title": r"\input{secret} & <script>",
}


@pytest.fixture(scope="module")
def papers():
    return appendix.tables()


@pytest.fixture(scope="module")
def audit():
    return appendix.audit()


def text(table, digits=4):
    return [[rendering.plain(cell, digits) for cell in row] for row in table.rows]


def test_the_ranks_and_numbers_of_known_sets(papers):
    found = {row[0]: row[1:5] for row in papers["criss-cross-summary"].rows}
    assert found == {
        "B.2.1": [8, 7, 4, 1],
        "B.2.2, 3 trials": [7, 5, 11, 2],
        "B.2.2, 3 trials, b3 = 0": [6, 5, 3, 1],
        "B.2.2, 1 trial": [7, 4, 30, 3],
        "B.2.2, 1 trial, b3 = 0": [6, 4, 12, 2],
        "C.1": [5, 3, 6, 2],
        "C.2": [5, 5, 1, 0],
        "C.3.1": [3, 2, 6, 1],
        "C.3.2": [3, 2, 3, 1],
        "C.4": [4, 2, 5, 2],
        "C.5": [4, 3, 2, 1],
        "C.6": [4, 3, 2, 1],
        "C.7": [3, 3, 1, 0],
    }


PUBLISHED = {n: tomllib.loads(read_text(n))["published"] for n in symident.catalog_names()}


@pytest.mark.parametrize("name", [name for name, own in PUBLISHED.items() if "known_sets" in own])
def test_the_minimal_known_sets_are_those_of_the_catalog(papers, name):
    expected = PUBLISHED[name]["known_sets"]
    if name == "criss-cross-cells":
        expected = [*expected, ["1 - p1 - p2 - p4"], ["P(X=1)"], ["P(Y=1)"]]
    rows = text(papers[f"{name}-known-sets"])
    found = sorted(sorted(row[0].split(", ")) for row in rows)
    assert found == sorted(sorted(known) or ["nothing"] for known in expected)
    twins = [["b", "local", "a second solution exists"]] * (name == "criss-cross-bernoulli")
    assert [row[:3] for row in rows if row[1] != "generic"] == twins


def test_the_bivariate_normal_has_the_papers_three_equations(papers):
    rows = text(papers["criss-cross-bivariate-normal-equations"])
    printed = ["mu2 - rho*sigma2/sigma1*mu1", "rho*sigma2/sigma1", "(1 - rho^2)*sigma2^2"]
    assert [expression(row[1]) for row in rows] == [*map(expression, printed)]


@pytest.mark.parametrize(
    "example", ["bernoulli", "bivariate-normal", "multinomial-3", "multivariate-normal"]
)
def test_each_determinant_is_the_minor_of_the_equations_shown(papers, example):
    stem = f"criss-cross-{example}"
    equations = {name: expression(expr) for name, expr, _ in text(papers[f"{stem}-equations"])}
    symbols = [expression(rendering.plain(name)) for name in papers[f"{stem}-jacobian"].columns[1:]]
    point = {symbol: sympy.Rational(1, 3 + 2 * i) for i, symbol in enumerate(symbols)}
    slopes = {k: [e.diff(s).subs(point) for s in symbols] for k, e in equations.items()}
    for name, *entries in text(papers[f"{stem}-jacobian"]):
        assert [expression(entry).subs(point) for entry in entries] == slopes[name]
    for known, _, _, rows, determinant in text(papers[f"{stem}-known-sets"]):
        left = [i for i, symbol in enumerate(symbols) if symbol.name not in known.split(", ")]
        minor = sympy.Matrix([[slopes[row][i] for i in left] for row in rows.split(", ")])
        assert minor.det() == expression(determinant).subs(point) != 0


@pytest.mark.parametrize("case", ["i", "ii", "iii", "iv", "v", "vi"])
def test_each_pair_in_the_tables_is_a_counterexample(papers, case):
    stem = f"mediation-counterexample-{case}"
    model = symident.load(stem)
    rows = [row for row in text(papers[f"{stem}-pair"]) if "," not in row[0].split("|")[0]]
    first, second = (
        symident.Model(
            model.graph, {v: len(model.graph.nodes[v]["levels"]) for v in "MY"}, values=x
        )
        for x in ({row[0]: row[k] for row in rows} for k in (1, 2))
    )
    assert "This proves that the target law" in symident.verify(first, second).message
    assert sum(value for _, value in papers[f"{stem}-observed"].rows) == 1


def test_the_category_count_conditions(papers):
    assert [row[2] for row in papers["mediation-conditions"].rows] == [
        *("M <= Y", "M <= Y", "always", "M = Y", "M <= Y + 1"),
        *("M <= Y and Y <= S", "M <= Y and Y <= S", "M <= Y and Y <= S + 1"),
    ]


def test_jaegers_tables(papers):
    assert text(papers["jaeger-table-2"]) == [
        ["P1", "1", "1/27", "1/27", "1/27", "1/27", "yes", "yes"],
        ["P2", "1/4", "4/27", "1/27", "1/27", "1/108", "yes", "no"],
        ["P3", "4/9", "1/27", "4/243", "1/27", "4/243", "no", "no"],
    ]
    assert text(papers["jaeger-maxima"]) == [
        ["{w2}", "0", "1", "0", "1", "yes"],
        ["{w1, w3}", "1/2", "0", "1/2", "1/4", "no"],
    ]
    fit = {name: values for name, *values in papers["jaeger-example-4-12"].rows}
    a, edge = fit["a"]
    assert 364 * a**4 - 928 * a**3 + 884 * a**2 - 375 * a + 60 == pytest.approx(0, abs=1e-6)
    assert edge == Fraction(9, 13)
    assert fit["Factor c"] == [pytest.approx(7**7 * 6**6 / 13**13), Fraction(1, 2916)]
    assert [row[1] for row in papers["private"].rows] == ["F.2, Table 3", "S6, Table S2"]


def test_the_audit_finds_the_known_errata_and_no_others(audit):
    assert {finding.where for finding in audit.differences} == {
        "Appendix A",
        "B.2.2, with 3 categories and 3 trials",
        "B.2.2, with eta the logarithm of a probability",
        "C.1, item 1",
        "C.3.2",
        "C.6, last display",
        "F.1, Table 1",
        "F.1, Table 2",
        "S3.1 (v)",
        "S5, setting E under Assumption 1",
        "Figure 2",
        "Example 4.12",
    }
    readings = [finding.where for finding in audit if finding.status == "reading"]
    assert readings == [
        *("B.2.2, with 1 trial", "D.2", "E.1", "F.1, Table 1", "F.1, Table 1"),
        *("S3.2 (c)", "Example 3.6"),
    ]
    assert [f.status for f in audit if f.where.startswith("Proposition")] == ["agrees"] * 5
    for claim, finding in zip(printed.claims(printed.PAPERS), audit, strict=True):
        assert bool(claim.why) == (finding.status != "agrees"), finding
        if claim.check == "mean squared error":
            squares = [float(bias) ** 2 for bias in claim.arguments["bias"]]
            assert squares == pytest.approx([*map(float, claim.printed)], abs=1e-4)


def test_agreement_is_computed():
    claims = {(c.where, c.check): c for c in printed.claims(printed.PAPERS)}
    for key, value, status in [
        (("C.1, item 2", "identified"), False, "differs"),
        (("C.6, last display", "coefficient"), "-(a*b + v*lam)/v", "agrees"),
        (("Proposition 1", "conditions"), "bm is not 0", "differs"),
        (("Theorem 4", "counts"), "M <= Y", "differs"),
        (("S3.1 (i)", "observed"), {"M=1,Y=1": "7/20"}, "differs"),
        (("Example 4.12", "factor"), "0.00013", "agrees"),
        (("Example 4.12", "factor"), "0.00012", "differs"),
    ]:
        assert auditing.examine(replace(claims[key], printed=value)).status == status
    twins = claims["B.2.2, with eta the logarithm of a probability", "identified"]
    first, second = twins.arguments["twins"]
    false = replace(twins, arguments=twins.arguments | {"twins": [first, second | {"a": 1}]})
    assert auditing.examine(false).status == "unsettled"


def test_the_audit_command(run):
    lines = run("audit", "--paper", "coarse", "--differences", "--json").stdout.splitlines()
    assert [json.loads(line)["status"] for line in lines] == ["reading", *["differs"] * 3]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not on PATH")
def test_the_latex_compiles_and_stays_on_the_page(papers, audit, tmp_path):
    x = sympy.symbols("a_parameter_with_a_rather_long_name_of_its_own0:9")
    wide = Table(
        "wide",
        "W" * 200,
        ["[key]", *map(str, range(30))],
        [["*", *(Measured(-1e-9 * i, 0.5) for i in range(30))]] * 70,
    )
    long = [["word " * 3_000], [formula(sum(x) / sympy.prod(x))], ["x" * 200], [float("-inf")]]
    extra = document.Section("Extra", [wide, Table("long", "Long", ["cell"], long)])
    own = appendix.tables(symident.Model(**NASTY))
    dense = "; ".join(f"X{i} -> {{X{j} R_X{j}}}" for j in range(7) for i in range(j))
    models = (dense, "mediation-proposition-4", "normal-selection-logit")
    steps = [appendix.tables(model)["query-1-formula"] for model in models]
    sections = [
        *papers.sections,
        *own.sections,
        document.Section("Steps", steps),
        *audit.as_appendix().sections,
        extra,
    ]
    (tmp_path / "all.tex").write_text(document.Appendix(own.title, sections).to_latex(), "utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-draftmode", "all.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2_000:]
    assert "Overfull" not in done.stdout
    assert "too large" not in done.stdout
    assert "<script>" not in own.to_markdown()


CELLS = st.none() | st.text(max_size=12) | st.floats() | st.integers() | st.fractions()


@settings(max_examples=20)
@given(st.lists(st.tuples(CELLS, CELLS | st.builds(Math, st.text(max_size=9), st.just("x")))))
def test_any_cells_keep_the_shape_of_a_table(rows):
    table = Table("t", "Title", ["a", "b"], rows)
    found = json.loads(json.dumps(rendering.document(table), allow_nan=False))
    assert [len(row) for row in found["rows"]] == [2] * len(rows)
    lines = [line for line in rendering.markdown(table).split("\n") if line.startswith("|")]
    assert len(lines) == len(rows) + 2
    assert all(line.replace(r"\|", "").count("|") <= 3 for line in lines)
    assert typesetting.latex(table).count(r"\relax ") >= len(rows) + 1


def test_a_study_is_given_the_options_and_its_exhibits_are_kept(monkeypatch):
    from symident.appendix import criss_cross_study, papers

    def study(replicates, runner, seed):
        return [Table("study", "Study", ["a", "b", "c"], [[replicates, runner.jobs, seed]])]

    monkeypatch.setattr(papers, "criss_cross", list)
    monkeypatch.setattr(criss_cross_study, "exhibits", study)
    made = appendix.tables(papers="criss-cross", simulations=True, replicates=7, jobs=2, seed=5)
    assert made["study"].rows == [[7, 2, 5]]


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
    panels = [Panel("$x^{$", [boxes], reference=0), Panel("", [Curve("b", [1, 2], [3, 4], [1, 1])])]
    made = document.Appendix("A", [document.Section("S", [Figure("f", "F", panels)])])
    made.write(tmp_path)
    assert (tmp_path / "figures" / "f.pdf").read_bytes().startswith(b"%PDF")
    assert "(figures/f.png)" in (tmp_path / "appendix.md").read_text()
    series = json.loads(made.to_json())["sections"][0]["exhibits"][0]["panels"][0]["series"]
    assert series[0]["samples"] == [[1, 2, None], []]


def test_a_model_with_families_gets_its_known_sets_and_determinants():
    made = appendix.tables("criss-cross-poisson-normal", using="P(X | Y)")
    rows = {row[0]: row[-1] for row in text(made["query-1-known-sets"])}
    assert rows == {"lam": "-b^3/(2*v^4)", "a": "b^2/(2*lam*v^3)"}


def test_known_sets_claim_no_more_than_their_candidates():
    made = appendix.tables("self-censoring", among=["P(R_Y=1)", "P(Y=1)"])
    assert "minimal sets of P(R_Y=1) and P(Y=1)." in made["query-1-known-sets"].notes[0]
    made = appendix.tables("self-censoring", among="P(R_Y=1)")
    assert "query-1-known-sets" not in made.exhibits
    assert "No set of the candidates was found to be enough." in made.sections[2].notes


def test_levels_are_not_varied_where_that_would_change_the_question():
    """With a third level of X and no further equation, it is not the permutation model."""
    made = appendix.tables("permutation")
    assert made["query-1-counts"].rows == [[f"generic ({n}/{n})" for n in (8, 11, 14)]]
    assert "p1 = P(X=1); " in made["own-equations"].notes[0]
    assert "P(" not in str([*text(made["own-jacobian"]), *text(made["own-determinant"])])
    model = symident.Model("Z -> Y -> R_Y", {"Z": 3, "Y": ["lo", "mid", "hi"]}, query="P(Y=hi)")
    (row,) = appendix.tables(model)["query-1-counts"].rows
    assert [cell.split()[0] for cell in row] == ["not-identified", "generic", "generic"]


def test_each_query_keeps_its_own_caveats_and_has_its_formula_typeset():
    made = appendix.tables("normal-selection-probit", query=["mu", "v"])
    assert all("functional form alone" in section.notes[0] for section in made.sections[2:])
    assert made["query-2-formula"].rows[-1][1].latex.endswith(r"- \frac{1}{2 c_{4}}")
    first = appendix.tables("Z -> Y -> R_Y")["query-1-formula"]
    assert r"\sum_{Y} \frac{P(Z, Y, R_{Y}=1)}{P(R_{Y}=1 \mid Y)}" in first.rows[0][1].latex
    assert "is complete in Z" in first.notes[0]


def test_monte_carlo_errors():
    draws = np.array([0.0, 0.0, 0.0, 4.0])
    assert (Measured.mean(draws), Measured.spread(draws)) == (Measured(1, 1), Measured(2, 0.5))
    assert Measured.spread(np.ones(3)) == Measured(0, 0)


def test_a_bare_graph_says_what_is_left_out(run):
    sections = json.loads(run("tables", "Y -> R_Y", "--json").stdout)["sections"]
    names = [exhibit["name"] for section in sections for exhibit in section["exhibits"]]
    assert {"own-verdicts", "query-1-pair", "query-1-counts"} <= set(names)
    assert "--levels" in sections[1]["notes"][0]


def test_a_simulation_of_ones_own_model_has_the_truth_and_the_binomial_spread():
    values = {"P(Y=1)": "1/5", "P(R_Y=1)": "1/2"}
    model = symident.Model("Y; R_Y", {"Y": 2}, query="P(Y=1) / P(Y=0)", values=values)
    made = appendix.tables(model, simulations=True, replicates=30, sample_size=2_000)
    rows = {rendering.plain(row[0]): row[1:] for row in made["own-simulation"].rows}
    truth, bias, spread, error, coverage, fits = rows["P(Y=1) / P(Y=0)"]
    expected = (0.2 * 0.8 / 1_000) ** 0.5 / 0.8**2
    assert truth == pytest.approx(0.25)
    assert abs(bias.value) < 3 * bias.error
    assert abs(spread.value - expected) < 3 * spread.error
    assert error == pytest.approx(expected, rel=0.05)
    assert coverage.value > 0.8
    assert fits == 30


def test_the_truth_of_a_query_on_continuous_variables():
    variables = {"Y": "Normal(m, var=1)", "X": "Normal(b*Y, var=2)", "R_X": "Bernoulli(1/2)"}
    study = Study(symident.Model("Y -> X; R_X", variables, values={"m": 2, "b": 3}), 10, 0)
    truths = [study._truth(query) for query in ("E[X*Y]", "logOR(X, Y)", "b")]
    assert truths == pytest.approx([3 * (2**2 + 1), 3 / 2, 3])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--replicates", "5"], "needs --simulations"),
        (["--simulations", "--replicates", "1"], "2 or more"),
        (["--simulations", "--replicates", str(building.MAX_REPLICATES + 1)], "limit"),
        (["--query", "P(Y)"], "needs a model"),
        (["--paper", "mediaton"], "Did you mean mediation?"),
        (["mar", "--paper", "coarse"], "does not go with a model"),
        (["mar", "--query", "P(Q)"], "no node Q"),
        (["mar", "--simulations"], "[values]"),
        (["--latex", "--json"], "neither"),
        (["--out", __file__], "is a file"),
    ],
)
def test_bad_input_is_refused(run, arguments, message):
    done = run("tables", *arguments)
    assert done.exit_code == 2
    assert message in done.stderr
