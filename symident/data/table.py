"""A table of cells as its file or frame holds them, before any cell is given a meaning."""

import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from symident.errors import InputError, did_you_mean
from symident.model.names import listing
from symident.numerics.arrays import Bools, Ints

if TYPE_CHECKING:
    import pandas as pd

ROWS_ARE_NAMED = ContextVar("rows_are_named", default=True)
"""Whether a message may give a row's number or its values."""


class Visit(NamedTuple):
    column: str
    time: str


class Long(NamedTuple):
    """Where the cells of a table with a row for each id came from."""

    id: str
    time: str
    visits: Mapping[str, Visit]
    """For each column that is one visit's."""
    rows: "pd.DataFrame"
    """The number of each cell's row in the file, or 0 where that row is absent."""
    source: "DataTable"
    """The table with a row for each visit."""
    units: Ints
    """For each of its rows, the position of its id's."""


@dataclass(frozen=True, eq=False)
class DataTable:
    frame: "pd.DataFrame"
    """None or NaN where a cell is empty, indexed by each row's number in the file.
    Cells of a text file are strings. The rows of a user's frame are numbered from 1."""
    notes: tuple[str, ...] = ()
    """What the reader did that the user should be told."""
    labels: Mapping[str, Mapping[object, str]] = field(default_factory=dict)
    """The value labels of a Stata or SPSS file, by column and code."""
    separator: str = ""
    """What divides the cells of a text file."""
    has_title: bool = False
    """Whether rows above the header were passed over."""
    typed_by_hand: bool = False
    """True for text files and spreadsheets, where a row of empty cells may be only spacing."""
    unsaved: Mapping[str, int] = field(default_factory=dict)
    """The columns of a spreadsheet that hold a formula with no value, and the first such row."""
    merged: Mapping[str, int] = field(default_factory=dict)
    """The columns of a spreadsheet in which one cell covers several rows, and one such row."""
    parts: Mapping[str, "DataTable"] = field(default_factory=dict)
    """If it joins the data of several samples, the table of each."""
    long: Long | None = None
    """If it was made from long data. Each row then has the number of its id's first."""

    @property
    def names(self) -> list[str]:
        return list(self.frame.columns)

    def find(self, name: str) -> str | None:
        """Return the column's name as the table spells it, whatever its case and spaces."""
        matches = [c for c in self.names if c == name] or [
            c for c in self.names if fold(c) == fold(name)
        ]
        if len(matches) > 1:
            raise InputError(
                f"The data have {len(matches)} columns named {name}. Rename all but the one to "
                "read."
            )
        return matches[0] if matches else None

    def column(self, name: str) -> "pd.Series":
        heading = self.find(name)
        if heading is None:
            raise InputError(f"The data have no column {name}.{self.hint(name)}")
        if heading in self.unsaved:
            raise InputError(
                f"Column {heading}, row {self.unsaved[heading]} holds a formula with no saved "
                "value. Open the file in a spreadsheet program, recalculate it and save it."
            )
        return self.frame[heading]

    def headings(self, name: str) -> list[str]:
        """Return the columns that a user's name stands for: in long data, one for each visit."""
        visits = [
            heading
            for table in (self, *self.parts.values())
            for heading, visit in (table.long.visits.items() if table.long else ())
            if fold(visit.column) == fold(name)
        ]
        return visits if visits and not self.find(name) else [self.column(name).name, *visits]

    def hint(self, name: str) -> str:
        """Return a sentence for a user who asked for a column that is not there."""
        shown = [c[:40] for c in ((self.long.source if self.long else self).names) if c]
        return did_you_mean(name, shown) or f" The columns are {listing(shown, 10)}."

    def empty_rows(self) -> Bools:
        """Return, for each row, whether all its cells are empty."""
        empty = np.ones(len(self.frame), dtype=bool)
        for k in range(self.frame.shape[1]):
            empty[empty] = self.frame.iloc[empty, k].isna().to_numpy()
        return empty

    def noting(self, note: str) -> "DataTable":
        return replace(self, notes=(*self.notes, note))


def fold(text: object) -> str:
    """Return the spelling in which names and labels are compared."""
    return " ".join(unicodedata.normalize("NFKC", str(text)).casefold().split())


@contextmanager
def rows_unnamed() -> Iterator[None]:
    """Make `name_rows` only count, for a page that will be passed around."""
    token = ROWS_ARE_NAMED.set(False)
    try:
        yield
    finally:
        ROWS_ARE_NAMED.reset(token)


def name_rows(numbers: Iterable[int]) -> str:
    """Write "row 3" or "rows 3, 4 and 20 more"."""
    rows = list(numbers)
    if not ROWS_ARE_NAMED.get():
        return "one row" if len(rows) == 1 else f"{len(rows):,} rows"
    return f"row{'s' if len(rows) > 1 else ''} {listing(map(str, rows), 4)}"
