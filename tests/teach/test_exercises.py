"""The files of a set, and the commands."""

import csv
import io
import json

from symident import teach
from symident.teach.plans import file_name
from tests.teach.conftest import IDS, SEED


def test_the_roster_and_the_other_topics_change_no_question(made, tmp_path):
    other = teach.exercise(["x", "s002"], seed=SEED, topics="mechanism,recover", out=tmp_path)
    for path in (other.students / "s002").iterdir():
        assert path.read_bytes() == (made.students / "s002" / path.name).read_bytes()
    alone = teach.worksheet("s002", seed=SEED, topics="recover", questions=2)
    assert alone.problems[0] == made.worksheets[1].problems[1] != alone.problems[1]
    assert teach.worksheet("s002", seed="other", topics="recover").problems[0] != alone.problems[0]


def test_no_file_for_students_holds_the_seed(made):
    handed = [path for path in made.files if made.students in path.parents]
    assert len(handed) == 4 * len(IDS)
    assert not any(SEED in path.read_text() for path in handed)


def test_unsafe_ids_get_safe_files_and_their_marks(tmp_path):
    ids = ["../up", "a/b", "a\\b", "a_b", "CON", "=1+1", "\u00e9", ".", 'x"""y', "z" * 100]
    out = tmp_path / "set"
    made = teach.exercise(ids, seed=1, topics="car", out=out)
    assert list(tmp_path.iterdir()) == [out]
    assert sorted(p.name for p in made.students.iterdir()) == sorted(map(file_name, ids))
    assert "CON" not in map(file_name, ids)
    for sheet in made.worksheets:
        name = file_name(sheet.student)
        (made.students / name / f"{name}-answers.txt").write_text(sheet.template(True), "utf-8")
    # The whole set is given as the submissions: the solutions in it count for nobody.
    marks = teach.grade(out, out)
    rows = list(csv.DictReader(io.StringIO(marks.to_csv())))
    assert {(row["status"], row["marks"], row["notes"]) for row in rows} == {("graded", "3", "")}
    assert rows[5]["student"] == "'=1+1" and not marks.unmatched


def test_the_commands(run, tmp_path):
    (roster := tmp_path / "roster.csv").write_text("id\ns001\ns002\n")
    out, marks = tmp_path / "set", tmp_path / "marks.csv"
    exercise = ("exercise", "--roster", roster, "--seed", 7, "--topic", "count", "--out", out)
    assert "guesses the seed" in run(*exercise).stdout
    assert "--force" in run(*exercise).stderr
    assert "s001.ipynb" in run(*exercise, "--force", "--format", "latex").stdout
    assert "Did you mean recover?" in run(*exercise, "--topic", "recovery").stderr
    handed = tmp_path / "work.txt"
    handed.write_text(teach.worksheet("s002", seed=7, topics="count").template(solved=True))
    assert run("grade", out, handed).stdout.splitlines()[1:] == [
        "s001,missing,,3,,,,,,",
        "s002,graded,3,3,1,1,1,work.txt,,",
    ]
    grade = ("grade", out, handed, "--out", marks, "--feedback", tmp_path / "notes")
    assert json.loads(run(*grade, "--json").stdout)["students"][1]["marks"] == 3
    assert "3 of 3" in (tmp_path / "notes" / "s002-feedback.txt").read_text()
    assert run(*grade).exit_code == 2
    assert run("grade", out, tmp_path / "nowhere").exit_code == 2
