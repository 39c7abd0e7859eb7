"""Cells that look missing and are not, codes that look like values, and levels with no order."""

import os
import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest

from symident import InputError, Model
from symident.data.levels import with_data_levels
from symident.data.matching import read_sample

NAN = np.nan
SELF = Model("Y -> R_Y")
MCAR = Model("Y; R_Y")


def values(space, data, **options):
    return read_sample(Model("Y -> R_Y", {"Y": space})._spec, data, **options).values["Y"]


def workbook(tmp_path, rows, *merges):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merges:
        book.active.merge_cells(cells)
    book.save(tmp_path / "book.xlsx")
    return tmp_path / "book.xlsx"


def with_saved_values(path, *saved):
    """Give each formula in turn a value, as the programs that save one do."""
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    sheet = parts["xl/worksheets/sheet1.xml"].replace("<v></v>", "<v />").replace("<v/>", "<v />")
    for value in saved:
        sheet = sheet.replace("<v />", f"<v>{value}</v>", 1)
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in (parts | {"xl/worksheets/sheet1.xml": sheet}).items():
            archive.writestr(name, text)
    return path


def test_the_merged_cells_of_a_cross_table_hold_their_value(tmp_path):
    index = pd.MultiIndex.from_product([["a", "b", "NA"], [0, 1]], names=["X", "Y"])
    pd.DataFrame({"n": [5, 10, 15, 8, 4, 8]}, index).to_excel(tmp_path / "table.xlsx")
    bounds = Model("X -> Y; {X Y} -> R_X").bounds(tmp_path / "table.xlsx", "P(X=a)", counts="n")
    assert bounds.attained == pytest.approx((15 / 50, 27 / 50))


def test_a_merged_title_or_heading_is_no_data(tmp_path):
    rows = [["Y"], ["id", "Y"], [], [1, 3], [2, None], [3, None]]
    path = workbook(tmp_path, rows, "A1:B1", "A2:A3", "B2:B3", "B4:B5")
    np.testing.assert_array_equal(values("continuous", path), [3, 3, NAN])


@pytest.mark.parametrize(
    ("rows", "merges", "message"),
    [
        ([[0, 4], [1, None]], ["B2:B3"], "each row its own count"),
        ([[0, 4], [], [1, 2]], ["A2:A3", "B2:B3"], "one unit or several"),
        ([[1, 2], [0, 4]], ["A3:A4"], "one unit or several"),
    ],
)
def test_merged_cells_with_two_meanings_are_refused(tmp_path, rows, merges, message):
    with pytest.raises(InputError, match=message):
        values(2, workbook(tmp_path, [["Y", "n"], *rows], *merges), counts="n")


@pytest.mark.parametrize("saved", [(), (0, 0)])
def test_a_formula_that_was_never_worked_out_is_refused(tmp_path, saved):
    path = workbook(tmp_path, [["Y"], [1], ["=A2"], ["=A2+1"]])
    with pytest.raises(InputError, match=r"Y, row 3 holds a formula.*spreadsheet program"):
        values("continuous", with_saved_values(path, *saved))


def test_formulas_that_are_saved_or_not_needed_are_no_obstacle(tmp_path):
    path = workbook(tmp_path, [["Y", "note"], [1, "=A2"], [2, "=A3"]])
    assert values("continuous", path).tolist() == [1, 2]
    path = with_saved_values(workbook(tmp_path, [["Y"], [1], ["=A2-1"], ["=A2+1"]]), 0, 2)
    assert values("continuous", path).tolist() == [1, 0, 2]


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
    sample = read_sample(SELF._spec, source, na=code)
    np.testing.assert_array_equal(sample.values["Y"], [1.5, NAN, 2])
    assert not sample.notes


def test_a_code_takes_no_neighbour_in_double_precision():
    column = [1e9, 999_999_999.0, float(np.float32(9.9)), 9.9001]
    read = values("continuous", {"Y": column}, na=[999_999_999, 9.9])
    np.testing.assert_array_equal(read, [1e9, NAN, NAN, 9.9001])


@pytest.fixture
def survey(tmp_path):
    frame = pd.DataFrame({"Y": [1, 2, 2, 2, NAN], "born": [1e10, 9e12, 1e10, 1e10, 1e10]})
    path = str(tmp_path / "survey.sav")
    labels = {"Y": {1: "yes", 2: "no"}}
    pyreadstat.write_sav(
        frame, path, variable_value_labels=labels, variable_format={"born": "DATETIME20"}
    )
    return path


@pytest.mark.parametrize("query", ["P(Y=yes)", "P(Y=1)"])
def test_a_query_names_a_label_or_its_code_beside_an_impossible_date(survey, query):
    assert SELF.bounds(survey, query).attained == pytest.approx((0.2, 0.4))
    assert MCAR.fit(survey, query)[query].estimate == pytest.approx(0.25)


def test_labels_say_which_code_is_a_success_and_a_mean_is_of_the_codes(survey):
    np.testing.assert_array_equal(values("Bernoulli(p)", survey), [1, 0, 0, 0, NAN])
    assert MCAR.fit(survey, "E[Y]")["E[Y]"].estimate == pytest.approx(1.75)


GRADES = ["low", "low", "mid", "high", None]


@pytest.mark.parametrize("query", ["E[Y]", "P(Y>low)", "P(Y=1)"])
@pytest.mark.parametrize("column", [GRADES, pd.Categorical(GRADES), ["low", "high", None]])
def test_the_alphabet_is_no_order(column, query):
    for method in (MCAR.fit, SELF.bounds):
        with pytest.raises(InputError, match="have no order"):
            method({"Y": column}, query)


@pytest.mark.parametrize(
    ("column", "mean"),
    [
        (pd.Categorical(GRADES, ["low", "mid", "high"], ordered=True), 3 / 4),
        (pd.Categorical(["yes", "no", "no", None], ["yes", "no"]), 1 / 3),
    ],
)
def test_a_mean_follows_an_order_that_the_data_have(column, mean):
    assert MCAR.fit({"Y": column}, "E[Y]")["E[Y]"].estimate == pytest.approx(mean)


def test_words_are_a_factor_in_a_family_and_never_a_number():
    data = {"X": GRADES[:4], "Y": [0.5, 1, 2, 3]}
    factor = Model("X -> Y; R_Y", {"Y": "Normal(~ X)"})
    assert len(with_data_levels(factor._spec, data, ())[0].parameters) == 4
    with pytest.raises(InputError, match="family of Y takes X as a number"):
        Model("X -> Y; R_Y", {"Y": "Normal(a + b*X, var=v)"}).fit(data)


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
