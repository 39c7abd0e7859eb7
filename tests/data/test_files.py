"""Reading tables: each format, and files as people save them."""

import io
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import symident
from symident.data.files import read_table
from symident.data.matching import read_sample
from symident.errors import InputError, MissingExtraError

NAN = np.nan
SPEC = symident.Model(
    "città -> income -> R_income; R_città", {"città": ["Zürich", "Lyon"], "income": "continuous"}
)._spec
CLEAN = "id,città,income\n1,Zürich,1.5\n2,Lyon,NA\n3,NA,-2.25\n4,NA,NA\n"
FRAME = pd.DataFrame({"città": ["Zürich", "Lyon", None, None], "income": [1.5, NAN, -2.25, NAN]})
SINGLE = symident.Model("Y -> R_Y", {"Y": 2})._spec
PAIR = symident.Model("X -> Y; R_X; R_Y", {"X": 2, "Y": 2})._spec


@pytest.fixture
def saved(tmp_path):
    def save(text, name="data.csv"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return save


def assert_clean(sample):
    np.testing.assert_array_equal(sample.values["città"], [0, 1, NAN, NAN])
    np.testing.assert_array_equal(sample.values["income"], [1.5, NAN, -2.25, NAN])
    assert sample.values["R_income"].tolist() == [1, 0, 1, 0]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\ufeff" + CLEAN,
        CLEAN.replace("à", "a\u0300").replace("ü", "u\u0308"),
        CLEAN.replace(",", ";").replace(".", ","),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace("1.5", '"1,5"').replace("-2.25", '"-2,25"'),
        CLEAN.replace("\n", "\n\n"),
        CLEAN.replace("\n", "\n,,\n"),
        CLEAN.replace("\n", ",\n"),
        "Income, by city\nincome\n\n" + CLEAN,
        CLEAN.replace(",", " , "),
        CLEAN.upper(),
        CLEAN.replace("NA", ""),
        CLEAN.replace("NA", "NaN").replace("-", "\N{MINUS SIGN}"),
        CLEAN.strip(),
        CLEAN.replace(",", ",\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace("id", "id (unit; wave)"),
        CLEAN.replace(",", ";").replace(".", ",").replace("id", "id, by wave"),
    ],
)
def test_a_file_as_people_save_it(saved, text):
    assert_clean(read_sample(SPEC, saved(text)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.encode("cp1252"), "not UTF-8"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ("", "empty"),
        ("id,città,income\n", "no rows"),
        (CLEAN.replace("1.5", "1,5"), "Row 2 .* has 4 cells, and the header has 3"),
        (CLEAN.replace("Lyon,NA", "Lyon"), "Row 3 .* has 2 cells"),
        (CLEAN.replace("id", "i;d").replace("Lyon,NA", "Lyon"), "divided by ';' or ','"),
        (CLEAN.replace("1.5", "-nan"), "holds '-nan', which is not a number"),
        (CLEAN.replace("Lyon", '"Lyon'), "quotation mark"),
        (CLEAN + "Total,,-0.75\n", "Row 6 .* Total"),
        (CLEAN.replace("id", "income"), "2 columns named income"),
        (CLEAN.replace("1.5", '"1,500"').replace("-2.25", "7"), "row 2 .* thousands separator"),
        (CLEAN.replace(",", ";").replace(".5", ".500").replace(".25", ""), "row 2 .* thousands"),
        (CLEAN.replace("1.5", '"1,5"'), "both commas and points"),
        (CLEAN.replace("1.5", '"1,500.5"'), "row 2 .* Remove the thousands"),
        (CLEAN.replace("1.5", "1_5"), "income, row 2 holds '1_5'"),
        (CLEAN.replace("1.5", "1e999"), "row 2 .* not a finite number"),
        ("Title\n\n" + CLEAN.replace("-2.25", "n/a"), 'income, row 6 .* --na "income=n/a"'),
    ],
)
def test_a_doubtful_file_is_refused_with_the_cause(saved, text, message):
    with pytest.raises(InputError, match=message):
        read_sample(SPEC, saved(text))


@pytest.mark.parametrize(
    ("spec", "text", "units", "note"),
    [
        (SINGLE, "Y\n1\n\n0\n\n", 4, "Counted the empty rows 3 and 5"),
        (SINGLE, 'Y\n1\n""\n0\n', 3, "Counted the empty row 3"),
        (SINGLE, "Y\n1\nNA\n0\n\n", 3, "Passed over the blank row 5"),
        (PAIR, "X,Y\n1,\n,\n\n,0\n", 3, "Counted the empty row 3"),
    ],
)
def test_an_empty_row_is_never_lost_in_silence(saved, spec, text, units, note):
    sample = read_sample(spec, saved(text))
    assert len(sample.rows) == units
    assert note in " ".join(sample.notes)


def test_a_cell_that_is_spelled_like_a_column_is_no_header(saved):
    assert read_sample(SINGLE, saved("age;Y\n3;n\n4,5;y\n")).values["Y"].tolist() == [0, 1]


def test_a_blank_row_among_written_missing_values_is_ambiguous(saved):
    with pytest.raises(InputError, match="Row 3 of the data is blank"):
        read_sample(SINGLE, saved("Y\n1\n\nNA\n0\n"))


@pytest.mark.parametrize("ending", ["csv", "tsv", "xlsx", "parquet", "dta", "sav"])
def test_each_format_keeps_a_last_row_that_is_all_missing(tmp_path, ending):
    import pyreadstat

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
    import pyreadstat

    path = str(tmp_path / f"data.{writer[-3:]}")
    labels = {"Y": {1: "No", 2: "Yes", 9: "Refused"}}
    getattr(pyreadstat, writer)(pd.DataFrame({"Y": [1, 2, 9]}), path, variable_value_labels=labels)
    spec = symident.Model("Y -> R_Y", {"Y": levels})._spec
    for code in ("9", "refused"):
        np.testing.assert_array_equal(read_sample(spec, path, na=code).values["Y"], expected)
    with pytest.raises(InputError, match=r"row 3 holds '9' \(Refused\)"):
        read_sample(spec, path)


def test_the_sheet_with_the_columns_is_chosen(tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"About": ["A survey"]}).to_excel(book, sheet_name="Notes")
        FRAME.to_excel(book, sheet_name="Data", startrow=2, startcol=1)
    sample = read_sample(SPEC, path)
    assert_clean(sample)
    assert (sample.rows[0], sample.notes) == (4, ("Read the sheet Data.",))
    assert read_table(path, sheet="Notes").column("about").tolist() == ["A survey"]
    with pd.ExcelWriter(path, mode="a") as book:
        FRAME.to_excel(book, sheet_name="Copy")
    with pytest.raises(InputError, match="Data and Copy have the same columns"):
        read_sample(SPEC, path)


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


def test_cells_stay_text(saved):
    frame = read_table(saved("Class list\nid;name\n007;None\n=1;NA\n")).frame
    assert frame.to_dict("index") == {
        3: {"id": "007", "name": "None"},
        4: {"id": "=1", "name": "NA"},
    }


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
    spec = symident.Model("X -> Y -> R_Y")._spec
    np.testing.assert_array_equal(read_sample(spec, path).values["Y"], frame["Y"])
