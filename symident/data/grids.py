"""Find the table in a text file or a spreadsheet: its separator, its header and its rows.

People put titles above a table and blank lines in it. The header is the first row that names the
most of the columns that are wanted. With none to go by, it is the first row of several cells.
"""

import csv
import io
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from symident.data.table import DataTable, fold, name_rows
from symident.errors import InputError

HEADER_ROWS = 50
"""How far down the header may be."""

_SAMPLE_ROWS = 20
_SEPARATORS = "\t;,|"
_CELL_EDGE = re.compile(f'[{_SEPARATORS}"]')

Row = Sequence[object]


def from_text(text: str, wanted: Sequence[str]) -> DataTable:
    if "\0" in text:
        raise InputError("The data file is not UTF-8 text. Save it again as UTF-8 CSV.")
    head = list(itertools.islice(io.StringIO(text[:1_000_000], newline=""), HEADER_ROWS))
    separator = _separator(head or [""], wanted)
    table = replace(from_rows(_records(text, separator), wanted), separator=separator)
    # Programs write the empty cell of a lone column as "", which nobody types as spacing.
    quoted = text.splitlines().count('""') if len(table.names) == 1 else 0
    if quoted and quoted == table.empty_rows().sum():
        rows = table.frame.index[table.empty_rows()]
        note = f"Counted the empty {name_rows(rows)} as units whose value is missing."
        return replace(table, typed_by_hand=False).noting(note)
    return table


def from_rows(rows: Iterable[Row], wanted: Sequence[str]) -> DataTable:
    """Return the table in rows of cells. A row with no cell at all is a blank line."""
    rows = iter(rows)
    head = list(itertools.islice(rows, HEADER_ROWS))
    if not any(map(_filled, head)):
        raise InputError("The data file is empty.")
    start = _header(head, wanted)
    names = ["" if cell is None else str(cell).strip() for cell in head[start]]
    width, first = len(names), start + 2
    cells: list[object] = []
    blank = []
    for number, row in enumerate(itertools.chain(head[start + 1 :], rows), first):
        if len(row) != width:
            if not _filled(row) and len(row) <= 1 < width:
                blank.append(number)
            row = _resized(row, names, number)
        cells += row
    grid = np.array(cells, dtype=object).reshape(-1, width)
    grid[grid == ""] = None
    frame = pd.DataFrame(grid, range(first, first + len(grid)), names, dtype=object)
    table = DataTable(frame.drop(index=blank) if blank else frame, typed_by_hand=True)
    if above := [k for k, row in enumerate(head[:start], 1) if _filled(row)]:
        table = replace(table, has_title=True)
        table = table.noting(f"Passed over {name_rows(above)}, above the header.")
    return table.noting(f"Passed over the blank {name_rows(blank)}.") if blank else table


def _separator(lines: Sequence[str], wanted: Sequence[str]) -> str:
    """Return CleverCSV's choice among the marks in the header. A lone column has the comma."""
    words = [word for name in wanted for word in _CELL_EDGE.split(name) if word.strip()]
    named = [count_names(_CELL_EDGE.split(line), words) for line in lines]
    headers = [k for k, count in enumerate(named) if count == max(named)]
    marks = [mark for mark in _SEPARATORS if any(mark in lines[k] for k in headers)]
    if marks == [","]:
        return ","
    import clevercsv  # It is slow to load.

    dialect = clevercsv.Detector().detect("".join(lines[headers[0] :][:_SAMPLE_ROWS]), marks)
    return dialect.delimiter if dialect and dialect.delimiter else ","


def _records(text: str, separator: str) -> Iterator[list[str]]:
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        yield from reader
    except csv.Error as error:
        raise InputError(
            f"The data file cannot be read at line {reader.line_num}: {error}. Look for a "
            "quotation mark, there or above, that is not closed at the end of its cell."
        ) from None


def _header(rows: Sequence[Row], wanted: Sequence[str]) -> int:
    named = [count_names(row, wanted) for row in rows]
    if max(named):
        # A title may repeat a column's name, so the fuller row wins.
        return max(range(len(rows)), key=lambda k: (named[k], _filled(rows[k])))
    # A column of row names has no heading.
    full = [_filled(row) + (len(row) == 2 and _filled(row[1:]) == 1) for row in rows]
    return max(range(len(rows)), key=lambda k: min(full[k], 2))


def count_names(row: Row, wanted: Sequence[str]) -> int:
    """Count the wanted columns that a row names."""
    return len({fold(cell) for cell in row if cell is not None} & set(map(fold, wanted)))


def _filled(row: Row) -> int:
    return sum(cell is not None and str(cell).strip() != "" for cell in row)


def _resized(row: Row, names: Sequence[str], number: int) -> Row:
    """Return a row at the header's width, if that neither loses a value nor makes one missing."""
    width = len(names)
    if _filled(row) and (_filled(row[width:]) or _filled(names[len(row) :])):
        advice = (
            "Put quotes round a cell that holds the separator, such as a decimal comma."
            if len(row) > width
            else "Write NA for each missing value, and delete any note below the table."
        )
        size = "1 cell" if len(row) == 1 else f"{len(row)} cells"
        raise InputError(
            f"Row {number} of the data has {size}, and the header has {width}. {advice}"
        )
    return [*row, *[None] * width][:width]
