"""Folders of submissions."""

import json
import os

import pytest

from symident import teach
from tests.teach.conftest import fill


def solved(made, number):
    return made.worksheets[number - 1].template(solved=True)


def test_a_folder_as_students_fill_it(made, tmp_path):
    def answers(number):
        return solved(made, number).split("\n", 4)[4]

    canary = tmp_path / "ran"
    notebook = fill(made.worksheets[1].to_notebook(), answers(2))
    hostile = {"cell_type": "code", "source": f"open({str(canary)!r}, 'w')"}
    notebook["cells"].append(hostile | {"outputs": [{"text": "1a: MAR\n1a: MCAR"}]})
    files = {
        "final (1).TXT": "\ufeff" + solved(made, 1).replace("\n", "\r\n"),
        "s001.txt": "student: s001\n1a: MCAR",
        "upload_81/Untitled.ipynb": json.dumps(notebook),
        "upload_81/s002-answers.txt": made.worksheets[1].template(),
        "upload_81/.ipynb_checkpoints/old.ipynb": json.dumps(fill(json.dumps(notebook), "1a: x")),
        "S003/mine.md": ("# r\u00e9ponses\n" + answers(3)).encode("cp1252"),
        "s004.txt": solved(made, 4),
        "s004 again.txt": solved(made, 4).replace("1a: ", "1a: not "),
        "s005.txt": solved(made, 1).replace("1a: ", "1a: not "),
        "s006.ipynb": "{" * 100_000,
        "s007.txt": solved(made, 7).encode("utf-16"),
        "s008.txt": teach.worksheet("s008", seed=0, topics="mechanism").template(solved=True),
        "s009.txt": made.worksheets[8].template(),
        "s010.docx": b"PK\3\4",
        "stranger.txt": "student: s999\x1b[2J\n1a: MAR",
    }
    folder = tmp_path / "in"
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    marks = teach.grade(made.teacher, folder)
    assert [row.report and row.report.score for row in marks.rows] == [6] * 3 + [None] * 9
    assert " ".join(row.status for row in marks.rows[3:]) == (
        "duplicate misnamed unreadable unreadable other-sheet blank unreadable missing missing"
    )
    assert "s005.txt" in str(marks) and "s001.txt is not marked" in marks["s001"].notes[-1]
    assert "s004.txt would get 6" in marks["s004"].notes[0]
    assert len(marks.unmatched) == 1 and "\x1b" not in str(marks)
    assert marks.to_frame()["marks"].count() == 3
    assert not canary.exists()


@pytest.mark.skipif(os.name == "nt", reason="links need a privilege on Windows")
def test_a_link_to_the_solutions_is_not_followed(made, tmp_path):
    (tmp_path / "s001.txt").symlink_to(made.teacher / "solutions" / "s001-solutions.txt")
    (tmp_path / "s002").symlink_to(made.teacher / "solutions")
    assert [row.status for row in teach.grade(made.teacher, tmp_path).rows[:3]] == [
        "unreadable",
        "unreadable",
        "missing",
    ]


def test_the_teacher_is_shown_what_was_not_understood(made, tmp_path):
    (tmp_path / "s001.txt").write_text("1a: the third kind\n9a: yes")
    marks = teach.grade(made.teacher, tmp_path)
    for text in (str(marks), marks.records()[0]["notes"]):
        assert "given 0: 1a 'the third kind'" in text and "no part 9a" in text
