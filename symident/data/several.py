"""The tables of a model with `[[samples]]`: one for each, or one with a column that names them."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pandas as pd

from symident.data import long
from symident.data.columns import Column, is_filled, show
from symident.data.files import Source, read_table
from symident.data.reading import Reading
from symident.data.sample import SAMPLE_COLUMN
from symident.data.table import DataTable, fold
from symident.errors import InputError, did_you_mean
from symident.model.names import listing
from symident.model.spec import SampleDesign, Spec


def tables_by_name(source: Source) -> dict[str, Source]:
    """Return the entries of a dict of tables. Any other source has none, even a dict of columns."""
    if not isinstance(source, Mapping):
        return {}
    tables: dict[str, Source] = {}
    for name, value in source.items():
        is_table = isinstance(value, str | os.PathLike | pd.DataFrame | DataTable)
        if not (is_table or (isinstance(value, Mapping) and any(map(np.ndim, value.values())))):
            return {}
        tables[str(name)] = value
    return tables


def open_samples(spec: Spec, source: Source, reading: Reading) -> DataTable:
    """Return what the samples see in one table, whose `parts` are their own tables."""
    if isinstance(source, DataTable) and source.parts:
        return source
    if tables := tables_by_name(source):
        parts, notes = _from_each(spec, tables, reading.columns), tuple[str, ...]()
    else:
        names = [c for name in spec.nodes for c in spec.nodes[name].components]
        whole = read_table(source, [SAMPLE_COLUMN, *names, *reading.columns])
        parts, notes = _split(spec, whole)
    for name in reading.columns:
        if not any(part.find(name) for part in parts.values()):
            raise InputError(f"No sample has a column {name}.")
    frames, labels = [], dict[str, Mapping[object, str]]()
    for design in spec.samples:
        with blaming(design):
            part = parts[design.name] = _widened(spec, design, parts[design.name], reading)
            found = {c: heading for c in _columns(spec, design) if (heading := part.find(c))}
            frames.append(pd.DataFrame({c: part.column(c) for c in found}, part.frame.index))
        labels |= {
            c: part.labels[heading] for c, heading in found.items() if heading in part.labels
        }
    columns = [c for name in spec.variables for c in spec.nodes[name].components]
    shown = {c: [frame[c] for frame in frames if c in frame] for c in columns}
    stacked = {c: _stacked(pieces, frames, c) for c, pieces in shown.items()}
    rows = np.concatenate([frame.index for frame in frames])
    return DataTable(pd.DataFrame(stacked).set_axis(rows), notes, labels, parts=parts)


def view(spec: Spec, design: SampleDesign) -> Spec:
    """Return a model with just the columns that a sample has, by which to read them.

    An indicator that it sees without its variables is a variable there.
    """
    given = spec.selection(design)
    never = {v for v, r in spec.indicator_of.items() if given.get(r) == 1 - spec.nodes[r].seen}
    sees = set(design.sees) - never
    recorded = sees.union(design.do)
    hiding = {r: [v for v in spec.nodes[r].indicates if v in sees] for r in spec.indicators}
    nodes = {}
    for name, node in spec.nodes.items():
        if hiding.get(name):
            forced = tuple(rule for rule in node.forced if hiding[rule.parent])
            nodes[name] = replace(node, indicates=tuple(hiding[name]), forced=forced)
        elif name in recorded:
            nodes[name] = replace(node, role="variable", indicates=(), forced=())
    return replace(spec, nodes=nodes, samples=())


@contextmanager
def blaming(design: SampleDesign) -> Iterator[None]:
    """Say in which sample the data are at fault."""
    try:
        yield
    except InputError as error:
        raise InputError(f"Sample {design.name}: {error}") from None


def _columns(spec: Spec, design: SampleDesign) -> list[str]:
    return [c for name in (*design.sees, *design.do) for c in spec.nodes[name].components]


def _widened(spec: Spec, design: SampleDesign, table: DataTable, reading: Reading) -> DataTable:
    """Only some of the samples need be long."""
    ids, time = (c if c and is_filled(table, c) else None for c in (reading.id, reading.time))
    names = [*_columns(spec, design), *filter(table.find, spec.selection(design))]
    return long.widened(table, names, spec.indicators, replace(reading, id=ids, time=time))


def _stacked(pieces: list[pd.Series], frames: list[pd.DataFrame], name: str) -> pd.Series:
    """Join one column of each sample that has it. The others have empty cells there."""
    is_there = np.concatenate([np.full(len(frame), name in frame) for frame in frames])
    joined = pd.concat(pieces) if pieces else pd.Series([], dtype=float)
    return joined.set_axis(np.flatnonzero(is_there)).reindex(range(len(is_there)))


def _from_each(
    spec: Spec, tables: Mapping[str, Source], amounts: Sequence[str]
) -> dict[str, DataTable]:
    names = [design.name for design in spec.samples]
    for name in (name for name in tables if name not in names):
        hint = did_you_mean(name, names) or f" It has {listing(names)}."
        raise InputError(f"The model has no sample {name}.{hint}")
    if absent := [name for name in names if name not in tables]:
        raise _no_data(absent[0], f"Give its table too, as in {absent[0]}=FILE")
    parts = {}
    for design in spec.samples:
        with blaming(design):
            part = read_table(tables[design.name], [*_columns(spec, design), *amounts])
            if _names_samples(spec, part):
                column = Column(part, SAMPLE_COLUMN)
                others = [
                    show(cell) in names and show(cell) != design.name for cell in column.cells
                ]
                advice = "Give a table of several samples alone, with no name before it."
                column.refuse(column.spread(others, False), "which is another sample", advice)
        parts[design.name] = part
    return parts


def _names_samples(spec: Spec, table: DataTable) -> bool:
    return SAMPLE_COLUMN not in map(fold, spec.nodes) and table.find(SAMPLE_COLUMN) is not None


def _split(spec: Spec, whole: DataTable) -> tuple[dict[str, DataTable], tuple[str, ...]]:
    """Return each sample's rows, and the notes on the whole table."""
    names = [design.name for design in spec.samples]
    if not _names_samples(spec, whole):
        if not names[1:]:
            return {names[0]: replace(whole, notes=())}, whole.notes
        raise InputError(
            f"The model has the samples {listing(names)}, and the data do not say which each row "
            f"is in. Add a column `{SAMPLE_COLUMN}` with those names, or give a table for each, as "
            f"in {names[0]}=FILE {names[1]}=FILE."
        )
    if whole.typed_by_hand:  # Every unit names its sample, so an empty row is only spacing.
        whole = replace(whole, frame=whole.frame[~whole.empty_rows()])
    column = Column(whole, SAMPLE_COLUMN)
    origin = column.levels(names, "Each row must name one of the model's samples.")
    column.refuse(np.isnan(origin), f"and it must name the row's sample: {listing(names)}")
    parts = {}
    for k, name in enumerate(names):
        if not (origin == k).any():
            raise _no_data(name, f"Add rows that have {name} in the column {column.name}")
        parts[name] = replace(whole, frame=whole.frame[origin == k], notes=())
    return parts, whole.notes


def _no_data(name: str, advice: str) -> InputError:
    return InputError(
        f"There are no data for sample {name}. {advice}, or take it out of the model, whose "
        "verdicts count on it."
    )
