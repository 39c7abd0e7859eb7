"""Turn long data, with a row for each visit, into a row for each unit.

The variable `Y4` or `Y_4` is the column `Y` where the time is 4, and an absent row is missing. A
variable with a column of its own name has one value for each id, which may be written only once.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from symident.data.columns import Column, codes_for, number, show
from symident.data.reading import Reading
from symident.data.table import DataTable, Long, Visit, fold, name_rows
from symident.errors import InputError
from symident.model.names import listing
from symident.numerics.arrays import Bools, Ints

_ID = re.compile(
    r"(.*[ ._])?(p?id|u?subj(ect)?|pat(ient)?|pt|participant|person|child|cluster|psu)"
    r"[ ._]?(id|no|nr|num|number)?"
)
_TIME = re.compile(
    r"(.*[ ._])?(a?visit|t(?!.)|time|wave|week|month|year|day|occasion|period).{0,6}"
)
_NUMBERED = re.compile(r"(\D*?)(-?[0-9]+(?:\.[0-9]+)?)(\D*)")

Time = float | str


def widened(
    table: DataTable, names: Sequence[str], indicators: Sequence[str], reading: Reading
) -> DataTable:
    """Return a row for each id, with those of the named columns that the table can give.

    An indicator needs no column, but one that it has must be checked against the gaps.
    """
    if table.long or not (reading.id or reading.time):
        return table
    if not reading.id:
        raise InputError("Long data need --id too: the column that says whose each row is.")
    if (empty := table.empty_rows()).any():
        table = table.noting(f"Passed over the blank {name_rows(table.frame.index[empty])}.")
        table = replace(table, frame=table.frame[~empty])
    ids = Column(table, reading.id)
    units = ids.groups("an id")
    if not reading.time:
        advice = (
            "If they are visits, add --time COLUMN. If they are units of one cluster, give "
            f"--cluster {ids.name} in place of --id."
        )
        _refuse_repeats(table, ids.name, units, None, advice)
        return table
    clock = _Clock(table, reading.time)
    keys = units * len(clock.times) + clock.which
    _refuse_repeats(table, ids.name, keys, clock.name, "Keep one row for each visit.")

    first = np.unique(units, return_index=True)[1]
    places, sources, visits = {ids.name: first}, {ids.name: ids.name}, {}
    recorded = [name for name in indicators if table.find(name) or clock.readings(name)]
    for name in dict.fromkeys([*names, *recorded, *reading.of_units]):
        if heading := table.find(name):
            column = Column(table, heading, codes_for(name, reading.na) if name in names else ())
            places[heading] = _constant(table, column, ids.name, units, name in reading.of_units)
            sources[heading] = heading
        elif name in reading.of_units:
            continue  # The reader says that it is not there.
        elif visit := clock.visit(name):
            own = np.flatnonzero(clock.which == clock.position(visit.time))
            places[name], sources[name], visits[name] = np.full(len(first), -1), visit.column, visit
            places[name][units[own]] = own

    index = table.frame.index[first]
    cells = {
        name: table.column(source).reset_index(drop=True).reindex(places[name]).set_axis(index)
        for name, source in sources.items()
    }
    rows = pd.DataFrame({name: np.append(ids.rows, 0)[at] for name, at in places.items()}, index)
    return DataTable(
        pd.DataFrame(cells),
        (*table.notes, *clock.notes(visits.values(), f"{len(first):,} values of {ids.name}")),
        {name: table.labels[source] for name, source in sources.items() if source in table.labels},
        table.separator,
        long=Long(ids.name, clock.name, visits, rows, table, units),
    )


def visit_hint(table: DataTable, name: str) -> str:
    """Return a sentence on a variable with no column, if the data are long or look so."""
    if table.long:
        return f"{table.hint(name)} In long data, Y4 or Y_4 is the column Y at time 4."
    visits = [visit for visit in _splits(table, name) if visit.time.isdigit()]
    if not visits:
        return ""
    ids, times = (
        next((c for c in table.names if pattern.fullmatch(fold(c))), "COLUMN")
        for pattern in (_ID, _TIME)
    )
    return (
        f" If they have a row for each visit, add --id {ids} --time {times}: {name} is then the "
        f"column {visits[0].column} at time {visits[0].time}."
    )


def repeats_note(table: DataTable, used: Sequence[str | None]) -> list[str]:
    """Return a note if a column that is not used suggests that the rows are not independent."""
    names = [name for name in table.names if name and table.names.count(name) == 1]
    time = next((name for name in names if _TIME.fullmatch(fold(name))), None)
    for name in (name for name in names if name not in (*used, time)):
        is_named = _ID.fullmatch(fold(name))
        if not (is_named or time):
            continue
        codes = _codes(table.frame[name])
        seen = codes[codes >= 0]
        if len(seen) and (repeats := len(seen) - seen.max() - 1):
            # Under any other name, it must mostly repeat, and never at the same time.
            keys = codes * (len(codes) + 1) + (_codes(table.frame[time]) if time else 0)
            if is_named or (repeats > len(seen) / 4 and len(pd.unique(keys)) == len(keys)):
                return [
                    f"Rows share values of {name}, but were taken for independent units, so the "
                    f"errors may be too small. Add --cluster {name}; or for a variable at each "
                    f"visit, --id {name} --time {time or 'COLUMN'}."
                ]
    return []


class _Clock:
    """The column of times. 4, 4.0 and 04 are one, and so is "week 4" if every unit is the week."""

    def __init__(self, table: DataTable, name: str) -> None:
        column = Column(table, name)
        self.table, self.name, self.rows = table, column.name, column.rows
        gaps = column.spread([column.is_missing(cell) for cell in column.cells], True)
        column.refuse(gaps, "and every row needs a time", "Fill it in, or delete the row.")
        which, times = pd.factorize(pd.Series(map(_time, column.cells), dtype=object))
        self.which: Ints = column.spread(which, 0)
        self.times: list[Time] = list(times)
        self.shown = [show(column.cells[k]) for k in np.unique(which, return_index=True)[1]]
        parts = [_NUMBERED.fullmatch(fold(text)) for text in self.shown]
        has_one_unit = len({_time(f"_{part[1]}_{part[3]}") for part in parts if part}) == 1
        self.numbers: list[Time | None] = [
            float(part[2]) if part and has_one_unit else None for part in parts
        ]

    def position(self, time: str) -> int | None:
        for known in (self.times, self.numbers):
            if known.count(_time(time)) == 1:
                return next(k for k, each in enumerate(known) if each == _time(time))
        return None

    def readings(self, name: str) -> list[Visit]:
        """Return each way to read a name as a column at a time that some row has."""
        return [v for v in _splits(self.table, name) if self.position(v.time) is not None]

    def visit(self, name: str) -> Visit | None:
        """Return the column and the time that a name joins, if it starts with any column's."""
        splits, found = list(_splits(self.table, name)), self.readings(name)
        if found[1:]:
            readings = " or ".join(f"{visit.column} at time {visit.time}" for visit in found)
            raise InputError(f"{name} may be {readings}. Write it with _ before the time.")
        if splits and not found:
            advice = "Name each variable by one of those."
            if not all(isinstance(time, float) for time in self.times):
                advice = "Give --time a column that numbers the visits, the same for every id."
            raise InputError(
                f"{name} would be the column {splits[-1].column} at time {splits[-1].time}, but no "
                f"row has that time: {self.name} holds {listing(self.shown, 8)}. {advice}"
            )
        return found[0] if found else None

    def notes(self, visits: Iterable[Visit], units: str) -> Iterator[str]:
        """Account for every row."""
        yield f"The {len(self.rows):,} rows are the visits of {units}."
        if self.name in self.table.labels:
            yield f"The times are the codes of {self.name}, and not their labels."
        used = {self.position(visit.time) for visit in visits}
        spare = [k for k in range(len(self.times)) if k not in used]
        if spare:
            yield (
                f"The model has no variable where {self.name} is "
                f"{listing([self.shown[k] for k in spare], 6)}, so what was measured then was not "
                f"used: {name_rows(self.rows[np.isin(self.which, spare)])}."
            )


def _time(cell: object) -> Time:
    value = number(cell)
    return re.sub(r"[\W_]+(?=\D|$)|(?<=\D)[ _]+", "", fold(cell)) if np.isnan(value) else value


def _splits(table: DataTable, name: str) -> Iterator[Visit]:
    """Yield each way to read a name as a column and a time. `Y4[1]` is `Y[1]` at time 4."""
    stem, bracket, index = name.partition("[")
    for k in range(1, len(stem)):
        time = stem[k:].removeprefix("_")
        is_time = time and (stem[k] == "_" or time[0].isdigit())
        if is_time and (column := table.find(stem[:k] + bracket + index)):
            yield Visit(column, time)


def _codes(cells: pd.Series) -> Ints:
    try:
        return np.asarray(pd.factorize(cells)[0])
    except TypeError:  # The cells are lists.
        return np.full(len(cells), -1)


def _refuse_repeats(table: DataTable, ids: str, keys: Ints, time: str | None, advice: str) -> None:
    again = pd.Series(keys).duplicated().to_numpy()
    if not again.any():
        return
    own = table.frame[keys == keys[again.argmax()]]
    when = f" at {time} {show(own[time].iloc[0])}" if time else ""
    others = len(np.unique(keys[again])) - 1
    more = f" The same happens {others:,} more time{'s' if others > 1 else ''}." if others else ""
    raise InputError(
        f"{ids} {show(own[ids].iloc[0])} is repeated{when}, in {name_rows(own.index)}.{more} "
        f"{advice}"
    )


def _constant(table: DataTable, column: Column, ids: str, units: Ints, is_design: bool) -> Ints:
    """Return the position of a row that holds each unit's one value."""
    meanings = column.spread(np.arange(len(column.cells)), -1).astype(int)
    chosen, differs = _first_values(meanings, units)
    if differs.any():  # Only now is it worth reading each cell: 1 is 1.0, and NA is no value.
        read = [None if column.is_missing(cell) else _value(cell) for cell in column.cells]
        meanings = column.spread(pd.factorize(pd.Series(read, dtype=object))[0], -1)
        chosen, differs = _first_values(meanings, units)
    if not differs.any():
        return chosen
    pair = table.frame.iloc[[chosen[units[differs.argmax()]], differs.argmax()]]
    held = " and ".join(f"{show(x)[:40]!r} in row {row}" for row, x in pair[column.name].items())
    others = len(np.unique(units[differs])) - 1
    more = f" It changes within {others:,} more." if others else ""
    advice = f"If it is measured at each visit, add the time to its name, as in {column.name}_1."
    if is_design:
        advice = "An id has one count, weight, stratum and cluster: those with which it was drawn."
    raise InputError(
        f"Column {column.name} changes within {ids} {show(pair[ids].iloc[0])}: it holds "
        f"{held}.{more} {advice}"
    )


def _value(cell: object) -> float | str:
    value = number(cell)
    return fold(cell) if np.isnan(value) else value


def _first_values(meanings: Ints, units: Ints) -> tuple[Ints, Bools]:
    """Return each unit's first row with a value, or its first row; and the rows that differ."""
    chosen = np.unique(units, return_index=True)[1]
    filled = np.flatnonzero(meanings >= 0)
    owners, first = np.unique(units[filled], return_index=True)
    chosen[owners] = filled[first]
    return chosen, (meanings >= 0) & (meanings != meanings[chosen][units])
