"""A stored key gives back its worksheets, or is refused."""

import io

import pandas as pd
import pytest

from symident import InputError, teach
from tests.teach.conftest import STORED


def test_a_key_in_format_1_marks_as_it_did():
    """Never regenerate these three files."""
    marks = teach.grade(STORED / "teach-key-1.json", STORED / "teach-answers-1.txt")
    saved = pd.read_csv(STORED / "teach-marks-1.csv")
    assert pd.read_csv(io.StringIO(marks.to_csv()))[saved.columns].equals(saved)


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


def test_a_key_gives_back_the_pages(made):
    for sheet, stored in zip(made.worksheets[:3], teach.read_key(made.teacher), strict=False):
        assert stored.to_markdown(solutions=True) == sheet.to_markdown(solutions=True)
    old = teach.read_key(STORED / "teach-key-1.json")[0]
    page = old.to_markdown(solutions=True)
    assert all(sign in page for sign in ("```mermaid", r"\begin{aligned}", "| letter |", "\n- "))
