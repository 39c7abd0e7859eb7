"""Read the table in an Excel workbook as a spreadsheet program shows it.

Two kinds of cell look empty to a reader of values, and are not missing: those under a merged cell,
and formulas that no program has worked out yet.
"""

import itertools
import warnings
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING
from xml.etree import ElementTree

import pandas as pd

from symident.data import grids
from symident.data.table import DataTable, name_rows
from symident.errors import InputError
from symident.extras import need
from symident.model.names import listing

if TYPE_CHECKING:
    from openpyxl.worksheet._read_only import ReadOnlyWorksheet


def read(path: Path, wanted: Sequence[str]) -> DataTable:
    """Return the table on the sheet that has the wanted columns."""
    openpyxl = need("openpyxl", "files", "Reading Excel files")
    with path.open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # They are about styles and validation, not values.
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        sheets = {page.title: page for page in book.worksheets}
        sheet = _choose_sheet(sheets, wanted)
        rows = list(_sheet_rows(sheets[sheet]))
        merges, formulas = _merges_and_formulas(sheets[sheet])
    unsaved = [(row, column) for row, column in formulas if rows[row - 1][column - 1] is None]
    if not any(rows[row - 1][column - 1] for row, column in formulas) and _awaits_calculation(path):
        unsaved = formulas  # Some programs write 0 for every formula, in place of its value.
    for row, column in unsaved:
        rows[row - 1][column - 1] = "="  # So that its row does not pass for a blank one.
    while rows and all(cell is None for cell in rows[-1]):
        rows.pop()
    width = max(map(len, rows), default=0)
    table = grids.from_rows((row + [None] * (width - len(row)) for row in rows), wanted)
    if table.frame.empty:
        return table
    names, first = table.names, table.frame.index[0]
    table = replace(table, unsaved={names[c - 1]: r for r, c in reversed(unsaved) if r >= first})
    table = _unmerged(table, merges) if merges else table
    return table.noting(f"Read the sheet {sheet}.") if len(sheets) > 1 else table


def _merges_and_formulas(page: "ReadOnlyWorksheet") -> tuple[list[str], list[tuple[int, int]]]:
    """Return a sheet's merged ranges, and the row and column of each formula.

    openpyxl gives neither when it streams values, so they come from the sheet's XML.
    """
    from openpyxl.utils import coordinate_to_tuple

    ranges, formulas, row = [], [], 0
    with page._get_source() as source:
        for _, element in ElementTree.iterparse(source):
            if element.tag.endswith("}mergeCell"):
                ranges.append(element.attrib["ref"])
            elif element.tag.endswith("}row"):
                row, column = int(element.get("r", row + 1)), 0
                for cell in element:
                    place = cell.get("r")
                    column = coordinate_to_tuple(place)[1] if place else column + 1
                    if any(part.tag.endswith("}f") for part in cell):
                        formulas.append((row, column))
                element.clear()
    return ranges, formulas


def _awaits_calculation(path: Path) -> bool:
    """Say whether the program that wrote the workbook left its formulas to be worked out."""
    with zipfile.ZipFile(path) as archive:
        parts = [name for name in archive.namelist() if name.endswith("workbook.xml")]
        return any(b'fullCalcOnLoad="1"' in archive.read(name) for name in parts)


def _unmerged(table: DataTable, merges: Sequence[str]) -> DataTable:
    """Give a merged cell's value to each cell under it. A merged heading deepens the header."""
    from openpyxl.utils import range_boundaries

    frame, first = table.frame, table.frame.index[0]
    grid = frame.to_numpy(dtype=object, copy=True)
    is_filled = ~table.empty_rows()
    merged: dict[str, int] = {}
    header_end = first - 1
    for left, top, right, bottom in map(range_boundaries, merges):
        if top < first:
            header_end = max(header_end, bottom)
            continue
        block = grid[top - first : bottom - first + 1, left - 1 : right]
        if not block.size or block[0, 0] is None:
            continue
        block[:] = block[0, 0]
        if bottom - first >= len(grid) or not is_filled[top - first :][: len(block)].all():
            raise InputError(
                f"Rows {top} to {bottom} are merged, and no other cell tells them apart, so they "
                "may be one unit or several. Unmerge them, and write each unit in one row."
            )
        if bottom > top:
            merged |= dict.fromkeys(table.names[left - 1 : right], top)
    filled = pd.DataFrame(grid, frame.index, frame.columns, dtype=object)
    table = replace(table, frame=filled.loc[header_end + 1 :], merged=merged)
    if header_end < first:
        return table
    return table.noting(f"Read {name_rows(range(first, header_end + 1))} as part of the header.")


def _choose_sheet(sheets: Mapping[str, "ReadOnlyWorksheet"], wanted: Sequence[str]) -> str:
    named = {}
    for title, page in sheets.items():
        head = list(itertools.islice(_sheet_rows(page), grids.HEADER_ROWS))
        if any(cell for row in head for cell in row):
            named[title] = max(grids.count_names(row, wanted) for row in head)
    best = [title for title in named if named[title] == max(named.values())]
    if len(best) > 1 and named[best[0]]:
        raise InputError(
            f"The sheets {listing(best)} have the same columns. Save the one to read as its own "
            "file."
        )
    return next(iter(best or sheets))


def _sheet_rows(page: "ReadOnlyWorksheet") -> Iterator[list[object]]:
    """Yield a sheet's values. Empty text, as programs write a missing value, is not None."""
    page.reset_dimensions()  # Some programs record a wrong size, which would cut the table.
    for row in page.iter_rows():
        values = ("" if c.value is None and c.data_type != "n" else c.value for c in row)
        yield [value.strip() if isinstance(value, str) else value for value in values]
