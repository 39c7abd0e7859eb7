"""Write imputed values into the user's own table, in the long form that mice and Stata read."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from symident.data.columns import Column, codes_for, may_mark_thousands, number, show
from symident.data.reading import Reading
from symident.data.sample import Sample
from symident.data.table import DataTable
from symident.errors import InputError
from symident.model.spec import Spec
from symident.numerics.arrays import Bools, Floats, Ints

IMPUTATION, ROW = ".imp", ".id"


def stacked(
    spec: Spec,
    table: DataTable,
    reading: Reading,
    sample: Sample,
    copies: Sequence[Sample],
    verbatim: bool,
) -> pd.DataFrame:
    """Return the sample's rows, and then those of each copy, which has a row for each unit.

    Unless it is `verbatim`, a text file's column of numbers comes back as numbers.
    """
    if taken := [name for name in (IMPUTATION, ROW) if table.find(name)]:
        raise InputError(f"The data have a column {taken[0]} already. Rename it.")
    sample = sample.take(np.repeat(np.arange(len(sample.rows)), sample.counts.astype(int)))
    source, base, units = table, table.frame.loc[sample.rows].copy(), np.arange(len(sample.rows))
    places: dict[str, tuple[str, Bools]] = {}
    if table.long:
        source = table.long.source
        base, units, places = _visits(table, sample)
        for heading in {visit.column for visit in table.long.visits.values()}:
            # A visit that the model lacks has the same codes for a missing value.
            column = Column(source, heading, codes_for(heading, reading.na))
            coded = [cell for cell in column.cells if column.is_coded(cell)]
            base = base.assign(**{heading: base[heading].mask(base[heading].isin(coded))})
    elif reading.counts:
        base[table.column(reading.counts).name] = 1
    frame = base.iloc[np.tile(np.arange(len(base)), len(copies) + 1)].reset_index(drop=True)

    for name in spec.indicator_of:
        node = spec.nodes[name]
        for k, component in enumerate(node.components):
            seen, *drawn = (
                s.values[name].reshape(len(sample.rows), -1)[:, k] for s in (sample, *copies)
            )
            held = table.column(component)
            heading, rows = places.get(str(held.name), (str(held.name), np.True_))
            gaps = np.flatnonzero(rows & np.isnan(seen[units]))
            cells = frame[heading].to_numpy(object, copy=True).reshape(-1, len(base))
            cells[0, gaps] = None
            levels = () if node.dimension else node.levels
            values = np.array(drawn)[:, units[gaps]]
            cells[1:, gaps] = _cells(values, levels, seen, held.loc[sample.rows], table.separator)
            frame[heading] = _like(cells.ravel(), frame[heading])

    for heading, labels in source.labels.items():
        if frame[heading].dropna().isin(labels).all():
            frame[heading] = frame[heading].map(labels)
    if table.separator and not verbatim:
        frame = frame.apply(_as_numbers, separator=table.separator)
    frame.insert(0, IMPUTATION, np.arange(len(frame)) // len(base))
    frame.insert(1, ROW, np.arange(len(frame)) % len(base) + 1)
    frame.attrs["separator"] = ";" if table.separator == ";" else ","
    return frame


def _visits(
    table: DataTable, sample: Sample
) -> tuple[pd.DataFrame, Ints, dict[str, tuple[str, Bools]]]:
    """Return long data with the absent visits, each row's unit, and where each variable lies.

    An added row has what never changes within an id.
    """
    long = table.long
    assert long is not None
    wide = pd.Index(sample.rows)
    if not wide.is_unique:
        raise InputError("Each imputed unit needs an id of its own, so long data take no counts.")
    units = wide.get_indexer(table.frame.index[long.units])
    given, units = long.source.frame[units >= 0], units[units >= 0]
    is_constant = (given.groupby(units).nunique(dropna=False) == 1).all()
    measured = {long.time, *(visit.column for visit in long.visits.values())}
    fixed = [name for name in given if is_constant[name] and name not in measured]
    firsts = given[fixed].iloc[np.unique(units, return_index=True)[1]].reset_index(drop=True)
    for name in (name for name in table.names if name not in long.visits and name not in fixed):
        firsts[name] = table.frame.loc[wide, name].to_numpy()

    parts, owners, times, time_of = [given], [units], np.full(len(given), -1), {}
    for name in long.visits:
        rows = long.rows.loc[wide, name].to_numpy()
        time = time_of[name] = int(rows.max())  # The last row at a time stands for that time.
        if time not in times:
            absent = np.flatnonzero(rows == 0)
            times[: len(given)][given.index.isin(rows)] = time
            times = np.r_[times, np.full(len(absent), time)]
            parts.append(firsts.iloc[absent].assign(**{long.time: given.loc[time, long.time]}))
            owners.append(absent)
    base, units = pd.concat([part for part in parts if len(part)]), np.concatenate(owners)
    order = np.lexsort((np.array([number(cell) for cell in base[long.time]]), units))
    places = {n: (visit.column, times[order] == time_of[n]) for n, visit in long.visits.items()}
    return base.iloc[order], units[order], places


def _cells(
    values: Floats, levels: Sequence[str], seen: Floats, column: pd.Series, separator: str
) -> NDArray[np.object_]:
    """Write values as the column does: a level as it is spelled where seen, and a decimal comma."""
    if levels:
        is_numeric = column.dtype.kind in "iuf"
        spelled = [number(x) if is_numeric and np.isfinite(number(x)) else x for x in levels]
        for level, row in zip(*np.unique(seen, return_index=True), strict=True):
            if not np.isnan(level):
                spelled[int(level)] = column.iloc[row]
        return np.take(np.array(spelled, object), values.astype(int))
    if not separator:
        return values.astype(object)
    mark = "," if column.dropna().astype(str).str.contains(",").any() else "."
    texts = [show(value).replace(".", mark) for value in values.ravel().tolist()]
    return np.array(texts, object).reshape(values.shape)


def _like(cells: NDArray[np.object_], column: pd.Series) -> pd.Series:
    """Return cells with the type of their column, as far as that can hold them."""
    filled = pd.Series(cells).infer_objects()
    if isinstance(column.dtype, pd.CategoricalDtype):
        categories = dict.fromkeys([*column.dtype.categories, *filled.dropna().unique()])
        return filled.astype(pd.CategoricalDtype(list(categories), column.dtype.ordered))
    return filled


def _as_numbers(column: pd.Series, separator: str) -> pd.Series:
    """Read a column of text as numbers if it holds nothing else.

    An id such as 007 stays text, and so does 1,234, whose mark may separate thousands.
    """
    cells = column.dropna().astype(str)
    distinct = pd.Series(cells.unique())
    if not distinct.str.fullmatch(
        r"NA|[-+]?(?!0\d)(?!\d{16})(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?"
    ).all():
        return column
    mark = "." if separator == ";" and not distinct.str.contains(",").any() else ","
    if may_mark_thousands(distinct.tolist(), mark):
        return column
    numbers = pd.to_numeric(cells.str.replace(",", "."), errors="coerce")
    return numbers.reindex(column.index)
