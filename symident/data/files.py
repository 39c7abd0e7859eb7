"""Read a table from a file, standard input, a frame or the catalog.

A file's ending gives its format, and any other file is text with a separator. Nothing here
decides what a cell means: `NA` stays text until the table is matched to a model.
"""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from symident.data import grids, workbooks
from symident.data.table import DataTable
from symident.errors import InputError, SymidentError, did_you_mean
from symident.extras import need
from symident.model.sources import DATA_FOLDER, data_names

Source: TypeAlias = "str | os.PathLike[str] | pd.DataFrame | Mapping[str, object] | DataTable"

_OTHER_FORMATS = (".xls", ".xlsb", ".ods", ".numbers", ".rds", ".rda", ".rdata", ".sas7bdat")


def read_table(source: Source, wanted: Sequence[str] = ()) -> DataTable:
    """Return the table in a path, "-", a frame, a dict of columns or a catalog data set.

    The wanted column names help to find the header and the sheet. A `DataTable` comes back as it
    is, so that standard input need be read only once.
    """
    if isinstance(source, DataTable):
        return source
    if isinstance(source, str | os.PathLike):
        table = _from_file(os.fspath(source), wanted)
    elif isinstance(source, pd.DataFrame | pd.Series | Mapping):
        try:
            table = _from_frame(pd.DataFrame(source))
        except (ValueError, TypeError) as error:
            raise InputError(f"The columns do not make a table: {error}.") from None
    else:
        raise InputError(
            "Give the data as a file's name, a pandas frame or a dict of columns, not as "
            f"{type(source).__name__}."
        )
    if table.frame.empty:
        raise InputError("The data have no rows. They need a header, then a row for each unit.")
    return table


def _from_frame(
    frame: pd.DataFrame, labels: Mapping[str, Mapping[object, str]] | None = None
) -> DataTable:
    levels = [name for name in frame.index.names if name is not None and name not in frame]
    frame = frame.reset_index(levels) if levels else frame
    frame = frame.set_axis([str(name).strip() for name in frame.columns], axis=1)
    return DataTable(frame.set_axis(range(1, len(frame) + 1)), labels=labels or {})


def _from_file(name: str, wanted: Sequence[str]) -> DataTable:
    if name != "-" and not os.path.exists(name):
        if name.lower() not in data_names():
            raise InputError(f"There is no data file {name}.{did_you_mean(name, data_names())}")
        name = str(DATA_FOLDER / f"{name.lower()}.csv")
    path = Path(name)
    ending = path.suffix.lower()
    if ending in _OTHER_FORMATS:
        raise InputError(f"symident does not read {ending} files. Save {name} as CSV or .xlsx.")
    try:
        if ending in (".xlsx", ".xlsm"):
            return _guarded("an Excel workbook", lambda: workbooks.read(path, wanted))
        if ending in (".parquet", ".pq"):
            need("pyarrow", "files", "Reading Parquet")
            return _guarded("Parquet", lambda: _from_frame(pd.read_parquet(path)))
        if ending == ".dta":
            return _guarded("a Stata file", lambda: _labelled(path, "read_dta", "Stata"))
        if ending in (".sav", ".zsav"):
            return _guarded("an SPSS file", lambda: _labelled(path, "read_sav", "SPSS"))
        data = sys.stdin.buffer.read() if name == "-" else path.read_bytes()
        return grids.from_text(data.decode("utf-8-sig"), wanted)
    except UnicodeDecodeError:
        raise InputError(f"{name} is not UTF-8 text. Save it again as UTF-8 CSV.") from None
    except OSError as error:
        raise InputError(f"{name} cannot be read: {error.strerror}.") from None


def _guarded(kind: str, read: Callable[[], DataTable]) -> DataTable:
    """Run another library's reader, which may raise any error on a damaged file."""
    try:
        return read()
    except (SymidentError, MemoryError):
        raise
    except Exception as error:
        raise InputError(f"The data file cannot be read as {kind}: {error!s:.200}") from None


def _labelled(path: Path, reader: str, program: str) -> DataTable:
    read = getattr(need("pyreadstat", "files", f"Reading {program} files"), reader)
    # Dates stay the numbers that the file holds, since not all of them fit in a calendar.
    frame, about = read(str(path), disable_datetime_conversion=True)
    single = [name for name, kind in about.readstat_variable_types.items() if kind == "float"]
    return _from_frame(frame.astype(dict.fromkeys(single, "float32")), about.variable_value_labels)
