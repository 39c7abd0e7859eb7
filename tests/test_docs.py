"""The examples in the README, the manual and the notebooks run, and print what is shown."""

import doctest
import re
import shlex
from pathlib import Path

import nbclient
import nbformat
import pytest

import symident

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language):
    pattern = re.compile(rf"^```{language}\n(.*?)^```", re.MULTILINE | re.DOTALL)
    return [block for page in PAGES for block in pattern.findall(page.read_text(encoding="utf-8"))]


SESSIONS = [part for block in blocks("console") for part in block.split("$ symident ")[1:]]


@pytest.mark.parametrize("session", SESSIONS, ids=lambda text: text.splitlines()[0])
def test_a_command_prints_what_is_shown(run, monkeypatch, session):
    monkeypatch.setenv("COLUMNS", "80")
    command, _, shown = session.partition("\n")
    assert run(*shlex.split(command)).stdout.strip() == shown.strip()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_python_examples(page):
    assert doctest.testfile(str(page), module_relative=False, encoding="utf-8").failed == 0


@pytest.mark.parametrize("text", blocks("toml"))
def test_a_model_file_in_the_manual_gets_a_verdict(tmp_path, text):
    (tmp_path / "model.toml").write_text(text, encoding="utf-8")
    assert symident.load(tmp_path / "model.toml").check().verdict != "undecided"


NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.name)
def test_a_notebook_runs_and_is_stored_with_its_outputs(path, tmp_path):
    def kinds(notebook):
        return [
            {output.get("name", output.output_type) for output in cell.outputs}
            for cell in notebook.cells
            if cell.cell_type == "code"
        ]

    notebook = nbformat.read(path, as_version=4)
    stored = kinds(notebook)
    nbclient.execute(notebook, cwd=str(tmp_path))
    assert any(stored)
    assert kinds(notebook) == stored


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_of_a_page_lead_somewhere(page):
    links = re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text(encoding="utf-8"))
    for name, anchor in links:
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8").lower())
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]
