"""Cells that look missing and are not, and codes that look like values."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from symident import InputError, Model
from symident.data.matching import read_sample
from symident.data.reading import Reading
from tests.data.cases import (
    GRADES,
    NAN,
    SELF,
    values,
)

REGIONS = ["EU"] * 4 + ["NA"] * 5 + [None]


def test_a_category_named_na_is_a_level(tmp_path):
    pd.DataFrame({"Y": pd.Categorical(REGIONS)}).to_parquet(tmp_path / "y.parquet")
    assert SELF.bounds(tmp_path / "y.parquet", "P(Y=EU)").attained == pytest.approx((0.4, 0.5))
    with pytest.raises(InputError, match="'NA', which is not a level"):
        values(["EU", "Asia"], tmp_path / "y.parquet")


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_na_beside_empty_cells_is_not_guessed_at(tmp_path, ending):
    path = tmp_path / f"y.{ending}"
    getattr(pd.DataFrame({"Y": ["AS", *REGIONS[1:]]}), f"to_{ending}")(path)
    with pytest.raises(InputError, match=r'may or may not be a level.*--na "Y=NA"'):
        SELF.bounds(path, "P(Y=EU)")
    assert SELF.bounds(path, "P(Y=EU)", na="Y=NA").attained == pytest.approx((0.3, 0.9))
    declared = Model("Y -> R_Y", {"Y": ["AS", "EU", "NA"]})
    assert declared.bounds(path, "P(Y=EU)").attained == pytest.approx((0.3, 0.4))


@pytest.mark.parametrize("code", [999.9, -0.1, 999_999_999])
@pytest.mark.parametrize("dtype", ["float32", "Float32", "float32[pyarrow]", "stata"])
def test_a_code_is_found_in_single_precision(tmp_path, code, dtype):
    data = pd.DataFrame({"Y": np.float32([1.5, code, 2])})
    if dtype == "stata":
        data.to_stata(tmp_path / "y.dta")
    source = tmp_path / "y.dta" if dtype == "stata" else data.astype(dtype)
    sample = read_sample(SELF.spec, source, Reading(na=code))
    np.testing.assert_array_equal(sample.values["Y"], [1.5, NAN, 2])
    assert not sample.notes


def test_a_code_takes_no_neighbour_in_double_precision():
    column = [1e9, 999_999_999.0, float(np.float32(9.9)), 9.9001]
    read = values("continuous", {"Y": column}, na=[999_999_999, 9.9])
    np.testing.assert_array_equal(read, [1e9, NAN, NAN, 9.9001])


@pytest.mark.parametrize("column", [["no", "Yes", "NA"], ["N", "Y", None]])
def test_no_and_yes_are_a_bernoulli_variable(column):
    np.testing.assert_array_equal(values("Bernoulli(p)", {"Y": column}), [0, 1, NAN])


@pytest.mark.parametrize(
    ("space", "column", "is_offered"),
    [
        ("Bernoulli(p)", ["dead", "alive"], False),
        ("Bernoulli(p)", [1, 2], False),
        (["low", "high"], GRADES, False),
        ("Gamma(shape=k, rate=r)", [1, 0], False),
        ("continuous", ["7", "<5"], False),
        ("Bernoulli(p)", [0, 1, 99], True),
        ("Poisson(r)", [0, -9], True),
        ("continuous", ["7", "Don't know"], True),
    ],
)
def test_only_what_looks_like_a_code_is_offered_as_missing(space, column, is_offered):
    with pytest.raises(InputError) as caught:
        values(space, {"Y": column})
    assert ("--na" in str(caught.value)) == is_offered


def test_output_is_utf8_under_a_windows_code_page():
    model = 'graph = "größe -> R_größe"\n[variables]\n"größe" = "Normal(0, var=1)"\n'
    model += '"R_größe" = "Bernoulli(expit(größe))"'
    for arguments, stream in ((["simulate", "-"], "stdout"), (["größe"], "stderr")):
        done = subprocess.run(
            [sys.executable, "-m", "symident", *arguments],
            input=model.encode(),
            capture_output=True,
            env=os.environ | {"PYTHONIOENCODING": "cp1252"},
        )
        assert "größe" in getattr(done, stream).decode()
