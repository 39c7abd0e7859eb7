"""A seed and an id fix a worksheet."""

import os
import subprocess
import sys

from symident import teach

CODES = "620dcee60b 1a525fb7f7 f3efd5dc23 a1f350852c 6cb1e6ccdb 5f843d68de 50b38c7a8f"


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
