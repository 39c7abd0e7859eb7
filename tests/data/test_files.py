"""Each format of file, and the other sources of a table."""

import io
import sys

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import symident
from symident import InputError
from symident.data.files import read_table
from symident.data.matching import read_sample
from symident.data.reading import Reading
from symident.errors import MissingExtraError
from tests.data.cases import (
    CLEAN,
    FRAME,
    NAN,
    SPEC,
    assert_clean,
)


@pytest.mark.parametrize("ending", ["csv", "tsv", "xlsx", "parquet", "dta", "sav"])
def test_each_format_keeps_a_last_row_that_is_all_missing(tmp_path, ending):

    path = tmp_path / f"data.{ending}"
    {
        "csv": lambda: FRAME.to_csv(path, index=False),
        "tsv": lambda: FRAME.to_csv(path, sep="\t"),
        "xlsx": lambda: FRAME.to_excel(path, index=False),
        "parquet": lambda: FRAME.to_parquet(path),
        "dta": lambda: FRAME.to_stata(path, version=118),
        "sav": lambda: pyreadstat.write_sav(FRAME, str(path)),
    }[ending]()
    assert_clean(read_sample(SPEC, path))


@pytest.mark.parametrize("writer", ["write_dta", "write_sav"])
@pytest.mark.parametrize(
    ("levels", "expected"),
    [(["yes", "no"], [1, 0, NAN]), (3, [1, 2, NAN]), (["1", "2"], [0, 1, NAN])],
)
def test_value_labels_or_codes_match_the_levels(tmp_path, writer, levels, expected):

    path = str(tmp_path / f"data.{writer[-3:]}")
    labels = {"Y": {1: "No", 2: "Yes", 9: "Refused"}}
    getattr(pyreadstat, writer)(pd.DataFrame({"Y": [1, 2, 9]}), path, variable_value_labels=labels)
    spec = symident.Model("Y -> R_Y", {"Y": levels}).spec
    for code in ("9", "refused"):
        np.testing.assert_array_equal(
            read_sample(spec, path, Reading(na=code)).values["Y"], expected
        )
    with pytest.raises(InputError, match=r"row 3 holds '9' \(Refused\)"):
        read_sample(spec, path)


@pytest.mark.parametrize("ending", ["xlsx", "parquet", "dta", "sav", "rds"])
def test_a_damaged_or_foreign_file(saved, ending):
    with pytest.raises(InputError, match=r"cannot be read as|does not read"):
        read_table(saved(CLEAN, f"data.{ending}"))


def test_a_missing_reader_names_its_extra(saved, monkeypatch):
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    with pytest.raises(MissingExtraError, match="`files`"):
        read_table(saved("", "data.xlsx"))


def test_other_sources(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    for source in ("-", FRAME, FRAME.to_dict("list"), FRAME.set_index("città"), read_table(FRAME)):
        assert_clean(read_sample(SPEC, source))
    assert read_table("slovenia").column("COUNT").astype(int).sum() == 2074
    for source, message in (("slovena", "mean slovenia"), (tmp_path, "cannot be"), (3, "not as")):
        with pytest.raises(InputError, match=message):
            read_table(source)


@settings(max_examples=40)
@given(
    st.lists(st.none() | st.floats(-1e300, 1e300), max_size=6),
    st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", ",")]),
    st.sampled_from(["", "NA", "nan", "#N/A"]),
)
def test_numbers_survive_a_file_exactly(tmp_path_factory, values, style, missing):
    path = tmp_path_factory.getbasetemp() / "numbers.csv"
    frame = pd.DataFrame({"X": 1, "Y": [0.5, *values]}, dtype=float)
    frame.to_csv(path, sep=style[0], decimal=style[1], na_rep=missing)
    spec = symident.Model("X -> Y -> R_Y").spec
    np.testing.assert_array_equal(read_sample(spec, path).values["Y"], frame["Y"])
