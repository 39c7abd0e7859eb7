"""Notice a table of counts whose column of counts was not named.

Such a table has one row for each cell, and a spare column of numbers. Measurements differ from row
to row too. So where a variable has no levels, the rows must be too many to differ by chance: among
n units in K cells, two are likely to be alike once n^2 reaches 2K.
"""

import math
from dataclasses import replace

import numpy as np
import pandas as pd

from symident.data import several
from symident.data.columns import is_filled, number
from symident.data.levels import MAX_WHOLE_NUMBERS
from symident.data.matching import COUNT_NAMES
from symident.data.reading import Reading
from symident.data.sample import SAMPLE_COLUMN, Sample
from symident.data.table import DataTable, fold
from symident.errors import InputError
from symident.model.spec import Spec
from symident.numerics.arrays import Floats


def refuse_unnamed_counts(spec: Spec, table: DataTable, sample: Sample, reading: Reading) -> None:
    """Refuse to take each cell of a table for one unit, in a sample with no counts or weights."""
    if reading.id or reading.cluster:
        return
    amounts = [name for name in (reading.counts, reading.weights) if name is not None]
    for k, design in enumerate(spec.samples):
        part, own = table.parts[design.name], sample.take(np.asarray(sample.origin == k))
        if (design.sees or design.do) and not any(is_filled(part, name) for name in amounts):
            others = [part.find(name) for name in (SAMPLE_COLUMN, *spec.nodes, *reading.of_units)]
            part = replace(part, frame=part.frame.loc[:, ~part.frame.columns.isin(others)])
            with several.blaming(design):
                _refuse_table(several.view(spec, design), part, own, reading.counts)
    if not (spec.samples or amounts):
        strata = [table.find(name) for name in reading.of_units]
        _refuse_table(spec, replace(table, frame=table.frame.drop(columns=strata)), sample, None)


def _refuse_table(spec: Spec, table: DataTable, sample: Sample, counts: str | None) -> None:
    """`counts` is the name that the other samples give their counts."""
    taken = {table.find(name) for node in spec.nodes.values() for name in node.components}
    spare = [name for name in reversed(table.names) if name not in taken]
    if not spare:
        return
    size, frame = len(sample.rows), table.frame.loc[sample.rows]
    keys = [column for name in spec.variables for column in np.atleast_2d(sample.values[name].T)]
    cells = math.prod(_cells(column, len(keys) == 1) for column in keys)
    if math.isinf(cells):
        return

    def is_table(more: list[str]) -> bool:
        codes = [pd.factorize(frame[name])[0] for name in more]
        finite = not more and all(spec.nodes[name].levels for name in spec.variables)
        crowded = size**2 >= 2 * cells * math.prod(len(np.unique(column)) for column in codes)
        return (finite or crowded) and not pd.DataFrame(
            np.transpose(keys + codes)
        ).duplicated().any()

    # A column that is named like counts may also be split by variables that the model leaves out.
    candidates = [name for name in spare if fold(name) in COUNT_NAMES]
    if is_table([]):
        candidates += [name for name in spare if not _numbers_the_rows(frame[name])]
    else:
        candidates = [name for name in candidates if is_table(_strata(frame, spare, name))]
    for name in candidates:
        if all(number(cell) >= 0 for cell in frame[name]):
            advice = f"Rename the column {name} to {counts}" if counts else f"Add --counts {name}"
            raise InputError(
                f"No two rows are alike, so the data look like a table of counts. {advice}. If "
                f"each row is one unit, give the data without the column {name}, which the model "
                "does not use."
            )


def _cells(values: Floats, alone: bool) -> float:
    """Count the cells that a variable spans: no end of them for a measurement or a time."""
    seen = values[~np.isnan(values)]
    is_time = not alone and len(values) > MAX_WHOLE_NUMBERS and len(np.unique(seen)) == len(values)
    if is_time or (seen % 1).any():
        return math.inf
    return (float(np.ptp(seen)) + 1 if len(seen) else 0) + (len(seen) < len(values))


def _strata(frame: pd.DataFrame, spare: list[str], counts: str) -> list[str]:
    most = min(MAX_WHOLE_NUMBERS, len(frame) // 2)
    return [name for name in spare if name != counts and frame[name].nunique() <= most]


def _numbers_the_rows(column: pd.Series) -> bool:
    return bool((np.diff([number(cell) for cell in column]) == 1).all())
