"""Sheets, merged cells and formulas."""

import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from symident import InputError, Model
from symident.data.files import read_table
from symident.data.matching import read_sample
from tests.data.cases import FRAME, NAN, SPEC, assert_clean, values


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


def test_the_sheet_with_the_columns_is_chosen(tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"About": ["A survey"]}).to_excel(book, sheet_name="Notes")
        FRAME.to_excel(book, sheet_name="Data", startrow=2, startcol=1)
    sample = read_sample(SPEC, path)
    assert_clean(sample)
    assert (sample.rows[0], sample.notes) == (4, ("Read the sheet Data.",))
    assert read_table(path, ["about"]).column("about").tolist() == ["A survey"]
    with pd.ExcelWriter(path, mode="a") as book:
        FRAME.to_excel(book, sheet_name="Copy")
    with pytest.raises(InputError, match="Data and Copy have the same columns"):
        read_sample(SPEC, path)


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
