"""Rosters, the files of a set, and folders of submissions."""

import csv
import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pandas as pd
import pytest

from symident import InputError, teach
from symident.teach.plans import file_name
from symident.teach.roster import read_roster

STORED = Path(__file__).parents[1] / "stored"
SEED = "a private phrase"
IDS = [f"s{k:03}" for k in range(1, 13)]
CODES = "620dcee60b 1a525fb7f7 f3efd5dc23 a1f350852c 6cb1e6ccdb 5f843d68de 50b38c7a8f"


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    out = tmp_path_factory.mktemp("set")
    return teach.exercise(IDS, seed=SEED, topics=["mechanism", "recover"], out=out)


def solved(made, number):
    return made.worksheets[number - 1].template(solved=True)


def fill(notebook, text):
    document = json.loads(notebook)
    document["cells"][-1]["source"] = f'sheet.answer(r"""\n{text}""")'
    return document


def run_cells(document):
    scope = {}
    for cell in document["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), scope)


def test_a_seed_and_an_id_give_the_questions_that_they_always_gave():
    """If this fails, worksheets have changed under teachers who make a set again."""
    sheets = [teach.worksheet("s001", seed=1, topics=t, difficulty="all") for t in teach.TOPICS]
    assert [sheet.code for sheet in sheets] == CODES.split()


def test_hash_randomisation_changes_no_page():
    topics = "mechanism,identified,count,recover,counterexample,car"
    call = (
        f"teach.worksheet('s002', seed=3, topics={topics!r}, difficulty='hard').to_markdown(True)"
    )
    child = subprocess.run(
        [sys.executable, "-c", f"from symident import teach; print({call}, end='')"],
        env=os.environ | {"PYTHONHASHSEED": "12345"},
        capture_output=True,
        text=True,
        check=True,
    )
    assert child.stdout == eval(call)


def test_the_roster_and_the_other_topics_change_no_question(made, tmp_path):
    other = teach.exercise(["x", "s002"], seed=SEED, topics="mechanism,recover", out=tmp_path)
    for path in (other.students / "s002").iterdir():
        assert path.read_bytes() == (made.students / "s002" / path.name).read_bytes()
    alone = teach.worksheet("s002", seed=SEED, topics="recover", questions=2)
    assert alone.problems[0] == made.worksheets[1].problems[1] != alone.problems[1]
    assert teach.worksheet("s002", seed="other", topics="recover").problems[0] != alone.problems[0]


def test_a_key_in_format_1_marks_as_it_did():
    """Never regenerate these three files."""
    marks = teach.grade(STORED / "teach-key-1.json", STORED / "teach-answers-1.txt")
    saved = pd.read_csv(STORED / "teach-marks-1.csv")
    assert pd.read_csv(io.StringIO(marks.to_csv()))[saved.columns].equals(saved)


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


def test_no_file_for_students_holds_the_seed(made):
    handed = [path for path in made.files if made.students in path.parents]
    assert len(handed) == 4 * len(IDS)
    assert not any(SEED in path.read_text() for path in handed)


@pytest.mark.parametrize("practice", [False, True])
def test_a_notebook_marks_only_for_practice(practice, capsys):
    sheet = teach.worksheet("s001", seed="marks", topics="mechanism")
    nbformat.validate(nbformat.reads(sheet.to_notebook(False, practice), 4))
    run_cells(fill(sheet.to_notebook(False, practice), "1a: MAR\n1b: no\n1c: what"))
    lines = capsys.readouterr().out
    shown = ["1a: wrong", "1b: right"] if practice else ["1a: can be read", "1b: can be read"]
    assert all(line in lines for line in [*shown, "cannot be listed"])


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not on PATH")
def test_the_latex_compiles_and_text_stays_text(tmp_path):
    odd = r"\input{x} 50% a_b $&#"
    sheet = teach.worksheet(odd, seed=1, topics="all", difficulty="hard", title=odd)
    (tmp_path / "page.tex").write_text(sheet.to_latex(solutions=True), encoding="utf-8")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "-draftmode", "page.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-500:]
    assert "Overfull" not in done.stdout


@pytest.mark.parametrize(
    "text",
    [
        "id\n007\n7\nNA\n",
        "007\n7\n\nNA",
        "\ufeffClass list\r\nGroup;Student ID\r\nA; 007\r\nA;7\r\n;\r\nB;NA\r\n",
        "Name,Student No.\nx,007\ny,7\nz,NA\n",
        "student,id\nx,007\ny,7\nz,NA\n",
    ],
)
def test_ids_stay_text(tmp_path, text):
    (tmp_path / "roster.csv").write_text(text, encoding="utf-8", newline="")
    assert read_roster(tmp_path / "roster.csv")[0] == ["007", "7", "NA"]


def test_rosters_from_python():
    assert read_roster(pd.DataFrame({"ID": [17.0, 18.0]}))[0] == ["17", "18"]
    assert read_roster(pd.DataFrame(["a", "b"]))[0] == ["a", "b"]
    assert read_roster({"login": ["a"], "group": [1]}, "Login")[0] == ["a"]
    assert read_roster(range(2))[0] == ["0", "1"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("id\ns001\ns002\ns001\n", "Rows 2 and 4"),
        ("id\ns001\nS001\n", "s001 and S001"),
        ("id,group\ns001,A\n,B\n", "Row 3"),
        ("a,b\n1,2\n", "--id-column"),
        ("red\nblue\n", "put a line `id`"),
        ("id\n", "no rows"),
    ],
)
def test_a_bad_roster_writes_nothing(run, tmp_path, text, words):
    (roster := tmp_path / "roster.csv").write_text(text)
    done = run("exercise", "--roster", roster, "--seed", 1, "-t", "car", "--out", tmp_path / "set")
    assert done.exit_code == 2 and words in done.stderr
    assert list(tmp_path.iterdir()) == [roster]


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


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"format": 1', '"format": 2', "upgrade"),
        ('"slips"', '"x"', "damaged"),
        ("]}", "", "damaged"),
    ],
)
def test_a_key_that_cannot_be_used(made, tmp_path, old, new, words):
    (tmp_path / "key.json").write_text((made.teacher / "key.json").read_text().replace(old, new))
    with pytest.raises(InputError, match=words):
        teach.grade(tmp_path, [])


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


def test_pictures_are_those_of_draw_and_mark_a_latent():
    sheet = teach.worksheet("00417", seed=2027, topics="identified", difficulty="hard")
    assert "style U" in sheet.to_markdown() and r"\node[latent" in sheet.to_latex()


def test_a_key_gives_back_the_pages(made):
    for sheet, stored in zip(made.worksheets[:3], teach.read_key(made.teacher), strict=False):
        assert stored.to_markdown(solutions=True) == sheet.to_markdown(solutions=True)
    old = teach.read_key(STORED / "teach-key-1.json")[0]
    page = old.to_markdown(solutions=True)
    assert all(sign in page for sign in ("```mermaid", r"\begin{aligned}", "| letter |", "\n- "))


def test_a_title_and_an_id_are_not_read_as_markup():
    odd = "**a** $b$ `c` <i> {{ 1 + 1 }}"
    sheet = teach.worksheet(odd, seed=1, topics="car", title=odd)
    assert sheet.to_markdown().count(r"\*\*a\*\* \$b\$ \`c\` &lt;i&gt; {{ 1 + 1 }}") == 2
    assert f"student: {odd}\n" in sheet.template()
