"""What a notebook says of an answer."""

import json

import nbformat
import pytest

from symident import InputError, teach
from tests.teach.conftest import fill


def run_cells(document):
    scope = {}
    for cell in document["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), scope)


@pytest.mark.parametrize("practice", [False, True])
def test_a_notebook_marks_only_for_practice(practice, capsys):
    sheet = teach.worksheet("s001", seed="marks", topics="mechanism")
    nbformat.validate(nbformat.reads(sheet.to_notebook(False, practice), 4))
    run_cells(fill(sheet.to_notebook(False, practice), "1a: MAR\n1b: no\n1c: what"))
    lines = capsys.readouterr().out
    shown = ["1a: wrong", "1b: right"] if practice else ["1a: can be read", "1b: can be read"]
    assert all(line in lines for line in [*shown, "cannot be listed"])


def test_what_a_notebook_says_it_can_read_is_marked(made, tmp_path, capsys):
    sheet = made.worksheets[0]
    document = json.loads(sheet.to_notebook())
    document["cells"][-1]["source"] = f'sheet.answer("2b: {sheet.parts["2b"].answer}")'
    run_cells(document)
    assert "2b: can be read" in capsys.readouterr().out
    (tmp_path / "work.ipynb").write_text(json.dumps(document))
    assert teach.grade(made.teacher, tmp_path)["s001"].report.score == 1
    document["cells"][-1]["source"] = 'sheet.answer({"2b": 0.5})'
    with pytest.raises(InputError, match="between the quotes"):
        run_cells(document)
