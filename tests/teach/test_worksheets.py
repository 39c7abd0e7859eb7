"""A worksheet's pages."""

import json
import shutil
import subprocess

import pytest

from symident import teach


@pytest.mark.parametrize("practice", [False, True])
def test_students_get_no_seed_key_or_working(practice):
    sheet = teach.worksheet("s001", seed=1, topics="all", difficulty="hard")
    handed = [sheet.to_markdown(), sheet.to_latex(), sheet.template()]
    handed += [
        "".join(c["source"]) for c in json.loads(sheet.to_notebook(False, practice))["cells"]
    ]
    text = "\n".join(handed)
    for part in sheet.parts.values():
        secrets = [block for block in part.working if isinstance(block, str)]
        secrets += [part.answer] * (part.kind in ("formula", "table", "law", "polynomial"))
        assert not [secret for secret in secrets if secret in text]
    assert not any(word in text for word in ("seed", "Answer:", '"slips"', '"wrong"', '"answer"'))


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not on PATH")
def test_the_latex_compiles_and_text_stays_text(tmp_path):
    odd = r"\input{x} 50% a_b $&#"
    sheet = teach.worksheet(odd, seed=1, topics="all", difficulty="hard", title=odd)
    (tmp_path / "page.tex").write_text(sheet.to_latex(solutions=True), encoding="utf-8")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "-draftmode", "page.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-500:]
    assert "Overfull" not in done.stdout


def test_pictures_are_those_of_draw_and_mark_a_latent():
    sheet = teach.worksheet("00417", seed=2027, topics="identified", difficulty="hard")
    assert "style U" in sheet.to_markdown() and r"\node[latent" in sheet.to_latex()


def test_a_title_and_an_id_are_not_read_as_markup():
    odd = "**a** $b$ `c` <i> {{ 1 + 1 }}"
    sheet = teach.worksheet(odd, seed=1, topics="car", title=odd)
    assert sheet.to_markdown().count(r"\*\*a\*\* \$b\$ \`c\` &lt;i&gt; {{ 1 + 1 }}") == 2
    assert f"student: {odd}\n" in sheet.template()
