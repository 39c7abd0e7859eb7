"""Read from the data the levels of the variables that a model leaves undeclared."""

import math
from dataclasses import replace
from typing import Any

import pandas as pd

from symident.data.columns import Column, number, show
from symident.data.matching import Codes, open_table, variable_columns
from symident.data.table import fold
from symident.errors import InputError
from symident.model.levels import MAX_LEVELS, with_levels
from symident.model.names import is_usable, listing
from symident.model.query_reader import counted_nodes
from symident.model.spec import Spec, numbered

MAX_WHOLE_NUMBERS = 10
"""A column with more distinct whole numbers than this is a measurement."""

_DOUBTFUL = ("n/a", "null", "missing", ".", "?", "-", "--", "total")


def with_data_levels(spec: Spec, source: Any, *, na: Codes = ()) -> tuple[Spec, tuple[str, ...]]:
    """Return the model with levels for each open variable that has text or a few whole numbers.

    The notes that come with it say what was read, and the user must see them: a level that no
    row shows is ruled out. To read a source only once, pass the result of `open_table`.
    """
    table = open_table(spec, source)
    declared, notes, uncountable = {}, [], []
    for name, (column, *_) in variable_columns(spec, table, na).items():
        node = spec.nodes[name]
        if node.levels or node.family or node.continuous:
            continue
        levels = _levels(column, table.column(name).dtype)
        numeric = not any(math.isnan(number(level)) for level in levels)
        if not levels or (numeric and spec.is_continuous(name) and levels != ["0", "1"]):
            continue  # A formula takes numbers at their face value.
        labels = [column.label(number(level)) for level in levels]
        if tuple(levels) == numbered(len(levels)) and all(map(_is_word, labels)):
            levels = list(map(str, labels)) if len(set(labels)) == len(labels) else levels
        declared[name] = levels
        notes.append(f"The levels of {name} were read from the data: {listing(levels, 12)}.")
        if tuple(levels) != numbered(len(levels)):
            notes[-1] += " They are in that order."
            ordered = not numeric and (len(levels) == 2 or table.column(name).dtype == "category")
            if not ordered and levels != labels:
                uncountable.append(name)
    changed = replace(with_levels(spec, declared), notes=spec.notes) if declared else spec
    for name in uncountable:
        _refuse_means(changed, name)
    return changed, tuple(notes)


def _is_word(label: str | None) -> bool:
    return label is not None and is_usable(label) and math.isnan(number(label))


def _refuse_means(spec: Spec, name: str) -> None:
    """In a mean, levels count 0, 1, 2. Nobody expects that of a column that holds 1, 2, 3."""
    for text in spec.queries + spec.known:
        if name in counted_nodes(spec, text):
            raise InputError(
                f"{text} takes a mean of {name}, whose levels in the data are "
                f"{listing(spec.nodes[name].levels)}. In a mean, levels count 0, 1, 2. List them "
                f"in order under [variables], or give {name} a family."
            )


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
    if len(set(map(fold, words))) > MAX_LEVELS:
        column.numbers()  # This names the first cell that is text.
    column.refuse(
        column.spread(
            [fold(c) in _DOUBTFUL and not column.is_coded(c) for c in column.cells], False
        ),
        "which may or may not be a level",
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
