"""Read from the data the levels of the variables that a model leaves undeclared."""

import math
from dataclasses import replace
from typing import Any

import pandas as pd

from symident.data.columns import Column, number, show
from symident.data.matching import Codes, open_table, variable_columns
from symident.data.table import fold
from symident.errors import InputError
from symident.model.levels import with_levels
from symident.model.names import listing
from symident.model.spec import Spec, numbered

MAX_WHOLE_NUMBERS = 10
"""A column with more distinct whole numbers than this is a measurement."""

_DOUBTFUL = ("n/a", "null", "missing", ".", "?", "-", "--")


def with_data_levels(spec: Spec, source: Any, *, na: Codes = ()) -> tuple[Spec, tuple[str, ...]]:
    """Return the model with levels for each open variable that has text or a few whole numbers.

    The notes that come with it say what was read, and the user must see them: a level that no
    row shows is ruled out. To read a source only once, pass the result of `open_table`.
    """
    table = open_table(spec, source)
    declared, notes = {}, []
    for name, (column, *_) in variable_columns(spec, table, na).items():
        node = spec.nodes[name]
        if node.levels or node.family or node.continuous:
            continue
        if levels := _levels(column, table.column(name).dtype):
            declared[name] = levels
            notes.append(f"The levels of {name} were read from the data: {listing(levels, 12)}.")
            if tuple(levels) != numbered(len(levels)):
                notes[-1] += " In a mean or a formula they count 0, 1, ... in that order."
    changed = with_levels(spec, declared) if declared else spec
    return replace(changed, notes=spec.notes), tuple(notes)


def _levels(column: Column, dtype: Any) -> list[str]:
    """Return the levels that a column shows, or none if it holds measurements or nothing."""
    cells, values = [], set()
    for cell in column.cells:
        if not column.is_missing(cell):
            cells.append(cell)
            if not math.isnan(value := number(cell)):
                values.add(value)
                if len(values) > MAX_WHOLE_NUMBERS or not value.is_integer():
                    return []
    words = [cell for cell in cells if math.isnan(number(cell))]
    column.refuse(
        column.spread([c in words and fold(c) in _DOUBTFUL for c in column.cells], False),
        "which may be a level or a missing value",
        "If it is a level, list the levels under [variables].",
        coded=True,
    )
    if words and values:
        column.refuse(
            column.spread([cell in words for cell in column.cells], False),
            "while other rows hold numbers",
            "If it is a level, list the levels under [variables].",
            coded=True,
        )
    if not words:
        levels = ["0", "1"] if values and values <= {0, 1} else [show(v) for v in sorted(values)]
    else:
        if isinstance(dtype, pd.CategoricalDtype):
            words = [cell for cell in dtype.categories if not column.is_missing(cell)]
        else:
            words.sort(key=lambda cell: (fold(cell), show(cell)))
        levels = list({fold(cell): show(cell) for cell in words}.values())
    if len(levels) == 1:
        raise InputError(
            f"Column {column.name} shows only the value {levels[0]}. List the variable's levels "
            "under [variables]."
        )
    return levels
