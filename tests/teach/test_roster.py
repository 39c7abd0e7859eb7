"""Ids, from files and from Python."""

import pandas as pd
import pytest

from symident.teach.roster import read_roster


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
