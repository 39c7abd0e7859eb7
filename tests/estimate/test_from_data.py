"""Reading a table against a model."""

import pytest

from symident import load


def test_a_model_file_may_have_decimals_as_levels(tmp_path):
    path = tmp_path / "dose.toml"
    path.write_text('graph = "D; R_D"\n[variables]\nD = [10.0, -2, 0.50]\n', encoding="utf-8")
    fit = load(path).fit({"D": [10, -2, 0.5, 0.5, None]}, "E[D]")
    assert fit["E[D]"].estimate == pytest.approx(9 / 4)
