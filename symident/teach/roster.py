"""The students' ids, from a table or a list."""

import os
import re
from collections.abc import Iterable, Mapping
from typing import TypeAlias

import pandas as pd

from symident.data.files import read_table
from symident.data.table import DataTable, fold
from symident.errors import InputError, LimitError
from symident.model.names import listing
from symident.teach.plans import student_id

Roster: TypeAlias = str | os.PathLike[str] | pd.DataFrame | Iterable[object]

MAX_STUDENTS = 5_000

HEADINGS = (
    "student id",
    "student_id",
    "studentid",
    "student number",
    "student no",
    "student no.",
    "id",
    "id number",
    "username",
    "student",
)
"""The columns that are taken to hold the ids, the first preferred."""

_LONE = ("ids", "students", "name", "names", "email", "login", "user")
"""Headings that are taken for such only in a roster of one column."""


def read_roster(source: Roster, column: str | None = None) -> tuple[list[str], tuple[str, ...]]:
    """Return the ids in a table or a list, and notes on how they were read."""
    tabular = isinstance(source, str | os.PathLike | Mapping | pd.DataFrame | DataTable)
    if not tabular and isinstance(source, Iterable):
        source, column = pd.DataFrame({"id": list(source)}, dtype=object), None
    table = read_table(source, [column] if column else HEADINGS)
    if len(table.frame) > MAX_STUDENTS + table.empty_rows().sum():
        raise LimitError(f"A roster may have at most {MAX_STUDENTS:,} students.")
    name, cells, notes = _column(table, column)
    rows: dict[str, tuple[int, str]] = {}
    for row, cell in cells.items():
        if pd.isna(cell):
            raise InputError(
                f"Row {row} of the roster has no {name}. Fill it in, unless it is no student."
            )
        try:
            student = student_id(cell)
        except InputError as error:
            raise InputError(f"Row {row} of the roster: {error}") from None
        before, other = rows.setdefault(fold(student), (row, student))
        if before != row:
            fault = f"the id {student}" if other == student else f"the ids {other} and {student}"
            raise InputError(
                f"Rows {before} and {row} of the roster have {fault}. Each student needs an id of "
                "their own, and letter case does not tell two apart."
            )
    if not rows:
        raise InputError("The roster has no students.")
    return [student for _, student in rows.values()], (*table.notes, *notes)


def _column(table: DataTable, column: str | None) -> tuple[str, dict[int, object], tuple[str, ...]]:
    """Return the name of the column of ids, its cells by row, and a note on the choice."""
    name = column or next((name for name in HEADINGS if table.find(name)), None)
    first, *others = table.names
    bare = name is None and not others and table.typed_by_hand and re.search(r"[\d@]", first)
    if name is None and (others or (table.typed_by_hand and not bare and fold(first) not in _LONE)):
        lone = "" if others else " If that line is an id, put a line `id` above it."
        raise InputError(
            "The roster has no column named id or student. Its first line has "
            f"{listing((repr(c[:30]) for c in table.names), 8)}. Name the column of ids with "
            f"--id-column.{lone}"
        )
    cells = dict(table.column(name or first)[~table.empty_rows()])
    if bare:
        note = f"The roster has no heading, so its first line, {first[:40]!r}, is an id."
        return "id", {table.frame.index[0] - 1: first} | cells, (note,)
    name = str(table.find(name or first))
    return name, cells, (f"The ids are from the column {name}.",) if others else ()
