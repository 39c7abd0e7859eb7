"""A proof's frame: what it claims, its formats, and the command."""

import json
import shutil
import subprocess
from dataclasses import replace

import pytest

import symident
from symident import Model
from symident.document import latex
from symident.document.plain import write
from symident.model.document import from_document
from symident.model.question import Question
from symident.proofs import lemmas, proof, setting
from symident.proofs.draft import Draft
from symident.results import Result, Verdict

NASTY = {
    "graph": r""""=a|b" -> "50% $x_1 #\bad{" -> "[Größe] <b>"; "50% $x_1 #\bad{" -> M""",
    "variables": {"=a|b": ["[low]", "h_i^gh&"], r"50% $x_1 #\bad{": 2, "[Größe] <b>": 2},
    "indicators": {"M": {"of": [r"50% $x_1 #\bad{"], "seen": 0}},
    "title": r"\input{secret} & <script>",
}
SHADOW = "Z -> Y -> R_Y"


def words(written):
    return " ".join(str(written).split())


@pytest.mark.parametrize(
    ("model", "claim"),
    [
        (
            Model("Z -> {Y R_Y}"),
            "Under Assumptions 1 and 2, the observed law determines the target",
        ),
        (Model(SHADOW, {"Z": 2, "Y": 2}), "Assumption 3 holds at almost every law of the model."),
        (Model(SHADOW), "Assumption 3 may fail at every law, and can hold only if Z has at least"),
        (Model("Y -> R_Y", {"Y": 2}, known="OR(Y, R_Y) = 2"), "Under Assumptions 1 to 3, the"),
    ],
)
def test_the_proposition_claims_what_the_verdict_does(model, claim):
    assert claim in words(model.prove())


def test_an_undecided_verdict_has_no_proposition_and_gives_its_pair():
    text = words(Model(SHADOW, {"Z": 2}).prove())
    assert "Proposition" not in text
    assert "No verdict is proved" in text
    assert "They have 3 levels for Y." in text
    assert "Two laws that fit the same data" in text


def test_lemmas_are_stated_and_proved_on_request():
    model = Model(SHADOW, {"Z": 2, "Y": 2})
    assert "Lemma 1 (Response probabilities)." in words(model.prove())
    assert "Divide, and sum" not in words(model.prove())
    assert "Divide, and sum" in words(model.prove(lemma_proofs=True))


def test_names_stay_text():
    written = Model(**NASTY).prove()
    assert "<script>" not in written.to_html() + written.to_markdown() + written._repr_html_()
    assert "<b>" not in written.to_html()
    assert r"\input{" not in written.to_latex()
    assert r"\bad" not in written.to_latex()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not on PATH")
def test_proofs_and_every_lemma_compile_and_stay_on_the_page(tmp_path):
    dense = "; ".join(f"X{i} -> {{X{j} R_X{j}}}" for j in range(7) for i in range(j))
    models = [
        Model(**NASTY),
        Model(dense),
        Model("X -> M -> Y -> R_M; X <-> Y", query="P(Y | do(X))"),
    ]
    document = [block for model in models for block in model.prove().document()]
    document += [block for keys, _ in CONSTRUCTS for block in assumed(keys)]
    document += proof.stated(lemmas.names(), with_proofs=True)
    (tmp_path / "all.tex").write_text(latex.page(NASTY["title"], document, "proof.tex"), "utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-draftmode", "all.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2_000:]
    assert "Overfull" not in done.stdout


@pytest.mark.parametrize("name", lemmas.names())
def test_a_lemma_has_a_statement_and_a_proof(name):
    assert all(part.strip() for part in lemmas.read(name))


def test_a_file_takes_its_format_from_its_ending(tmp_path):
    written = Model(SHADOW).prove()
    for ending, opening in {"tex": r"\documentclass", "md": "# ", "html": "<!DOCTYPE"}.items():
        written.save(tmp_path / f"proof.{ending}")
        assert (tmp_path / f"proof.{ending}").read_text("utf-8").startswith(opening)
    for name, words_of_error in {"proof.md": "exists already", "proof.pdf": "must end in"}.items():
        with pytest.raises(symident.InputError, match=words_of_error):
            written.save(tmp_path / name)


def test_the_command_proves_a_saved_result_only_if_it_rechecks(run, tmp_path):
    result, saved = Model(SHADOW, {"Z": 2, "Y": 2}).check(), tmp_path / "result.json"
    saved.write_text(result.to_json())
    assert words(run("prove", saved).stdout) == words(run("prove", SHADOW, "--levels", 2).stdout)
    assert run("prove", saved, "--query", "P(Y)").exit_code == 2
    forged = replace(result, verdict="identified", typed_conditions=())
    for text in (forged.to_json(), "[1", json.dumps([1])):
        saved.write_text(text)
        done = run("prove", saved, "--out", tmp_path / "proof.tex")
        assert done.exit_code == 2
        assert not (tmp_path / "proof.tex").exists()


def test_a_result_in_memory_is_rechecked_too():
    result = Model(SHADOW, {"Z": 2, "Y": 2}).check()
    assert "checker confirmed the verdict exactly" in result.prove().checked
    with pytest.raises(symident.InputError, match="it is wrong"):
        replace(result, typed_conditions=()).prove()


def test_a_report_holds_the_proof():
    assert "<strong>Proposition.</strong>" in Model(SHADOW, {"Z": 2, "Y": 2}).report()


@pytest.mark.parametrize(
    ("graph", "query", "clause"),
    [
        ("Y -> R_Y", "P(Y)", "whatever the state spaces of Y"),
        (
            "Y -> R_Y",
            "E[Y]",
            "for any finite state spaces of Y in which Y can take the values 0 and 1",
        ),
        (
            "X -> {Y R_Y}; Y -> R_X; R_X -> R_Y",
            "target",
            "with the numbers of levels of X and Y in any row of the table below",
        ),
    ],
)
def test_a_refutation_claims_only_the_state_spaces_that_it_covers(graph, query, clause):
    assert f"1 and 2, {clause}, and at almost every law," in words(Model(graph).prove(query))


CONSTRUCTS = [
    ({"graph": "A -> B; R_A R_B", "mechanism": "ccmv"}, "have in the complete cases. That is:"),
    ({"graph": "A -> B; R_A R_B", "mechanism": "mar"}, "P(R_A, R_B | A, B). By the chain rule"),
    ({"graph": "A -> B; R_A R_B", "mechanism": "11 -> 10 -> 00"}, "that Assumption 3 rules out"),
    ({"graph": "A B; R_A R_B", "mechanism": "~ R_A*A + R_A*B + R_B"}, "none of which holds all"),
    ({"graph": "A -> R_B -- R_A <- B"}, "make a chain graph"),
    ({"graph": "A -> B; A* -> R_B; R_A"}, "P(R_B | A*)"),
    ({"graph": "base -> Y -> R_Y", "groups": {"base": ["a", "b"]}}, "P(a, b) P(Y | a, b)"),
    ({"graph": "{X Y} -> R_Y", "known": "Y _||_ R_Y | rest"}, "known that Y ⊥ R_Y | X."),
    (
        {
            "graph": "Y -> R_Y",
            "known": ["1/2 <= OR(Y, R_Y) <= 2", "P(Y=1 | R_Y=0) = d"],
            "variables": {"Y": 2},
            "parameters": {"d": "(0, 1)"},
        },
        "The parameter d lies in (0, 1).",
    ),
    (
        {
            "graph": "{X Y} -> R_Y",
            "functions": ["h"],
            "variables": {"R_Y": "Bernoulli((Y > 0)*expit(h(X)))"},
        },
        "h is an unknown function",
    ),
    (
        {
            "graph": "T -> Y -> {S R_Y}",
            "variables": {"S": ["no", "yes"]},
            "samples": [{"sees": ["Y"], "do": ["T"], "given": "S=yes"}, {"sees": ["T"]}],
        },
        "sample 1: P(Y* | do(T), S=yes), at each value of T",
    ),
]


def assumed(keys):
    question = Question.read(from_document(keys), "target")
    draft = Draft(question, Result("target", Verdict.UNDECIDED, ""))
    return [setting.model(question), *setting.assumptions(draft)]


@pytest.mark.parametrize(("keys", "phrase"), CONSTRUCTS)
def test_each_construct_is_assumed_in_words(keys, phrase):
    assert phrase in words(write(assumed(keys)))
