"""One set of worksheets, and notebooks as students fill them in."""

import json
from pathlib import Path

import pytest

from symident import teach

STORED = Path(__file__).parents[1] / "stored"
SEED = "a private phrase"
IDS = [f"s{k:03}" for k in range(1, 13)]


@pytest.fixture(scope="package")
def made(tmp_path_factory):
    out = tmp_path_factory.mktemp("set")
    return teach.exercise(IDS, seed=SEED, topics=["mechanism", "recover"], out=out)


def fill(notebook, text):
    document = json.loads(notebook)
    document["cells"][-1]["source"] = f'sheet.answer(r"""\n{text}""")'
    return document
