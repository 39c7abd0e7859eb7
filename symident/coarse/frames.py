"""Read coarse data from a table: a column of sets, or a column for each variable.

With variables, the states are the cells of their table. A missing value stands for every level of
its variable, and a cell such as "low|mid" for those levels.
"""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import networkx as nx
import numpy as np

from symident.coarse.data import MAX_ENTRIES, Data, named_states
from symident.coarse.space import MAX_STATES, Members, SetLike, Space, State, cell_name, split
from symident.data import matching, missingness
from symident.data.columns import Column, number, show
from symident.data.files import Source, read_table
from symident.data.levels import with_data_levels
from symident.data.reading import Codes
from symident.data.sample import Sample
from symident.data.table import DataTable, fold
from symident.errors import InputError, LimitError
from symident.model.document import from_document
from symident.model.names import listing
from symident.model.spec import Spec

MAX_ROWS_OF_COUNTS = 100_000

_SETS = ("set", "sets")
_COUNTS = ("count", "counts", "freq", "frequency", "n")

Levels = Mapping[str, Sequence[str]]
StatesOrLevels = Iterable[State] | Mapping[str, SetLike] | None


def read_data(
    source: Source,
    *,
    counts: str | None = None,
    columns: Sequence[str] = (),
    states: StatesOrLevels = None,
    na: Codes = (),
) -> Data:
    """Return the coarse data in a table.

    Parameters
    ----------
    source : path, pandas frame or dict of columns
        A column named `set` holds sets. Otherwise each column is a variable.
    counts : str, optional
        The column of frequencies, unless it has a usual name such as `count`.
    columns : sequence of str, optional
        The variables to use. By default, all.
    states : iterable or mapping, optional
        The states, or each variable's levels. By default, those that the data show.
    na : value, list or mapping, optional
        Further codes for a missing value, in every column or by column.

    Examples
    --------
    >>> read_data({"X": [0, 1, None], "Y": ["a", None, "b"]}).observed.keys()
    dict_keys([('X=0,Y=a',), ('X=1,Y=a', 'X=1,Y=b'), ('X=0,Y=b', 'X=1,Y=b')])
    """
    columns = [columns] if isinstance(columns, str) else list(map(str, columns))
    space = None if states is None or isinstance(states, Mapping) else Space(states)
    levels = _declared(states) if isinstance(states, Mapping) else space.levels if space else {}
    table = read_table(source, [*(columns or levels), *_SETS, *([counts] if counts else _COUNTS)])
    if table.separator == "|" and table.has_title:
        raise InputError("Does | divide cells here, or states? Name a column of sets `set`.")
    table, counts = with_counts(table, counts, [*columns, *levels])
    others = [name for name in table.names if name and name != counts]
    sets = [name for name in others if fold(name) in _SETS]
    chosen = bool(columns)
    if not chosen and not sets and space and len(others) > 1:
        columns = list(levels)
    columns = [table.column(name).name for name in columns or sets[:1] or others]
    if not columns:
        raise InputError("The data need a column named set, or a column for each variable.")
    if counts is None and not chosen:
        _refuse_non_variables(table, others, columns, levels)
    if unused := [name for name in others if name not in columns]:
        noun = "columns" if len(unused) > 1 else "column"
        table = table.noting(f"Not used: the {noun} {listing(unused)}.")
    if not table.separator:  # A frame may hold Python's own sets and lists.
        loose = [name for name in columns if table.frame[name].dtype == object]
        texts = {name: table.frame[name].map(_text) for name in loose}
        table = replace(table, frame=table.frame.assign(**texts))
    table = missingness.settle_empty_rows(_spec(columns, {}), table, columns)
    if len(columns) == 1 and not any(table.find(name) == columns[0] for name in levels):
        return _from_sets(table, columns[0], counts, space, na)
    if space and not levels:
        raise InputError(
            f"The data have the columns {listing(columns)}, but the states are not named like "
            '"A=1,B=0". Name the column that holds the states `set`.'
        )
    where = "under `states`" if space else 'with --states "NAME=a|b"'
    data = _from_variables(table, columns, counts, levels, na, where)
    return _moved(data, space) if space else data


def with_counts(
    table: DataTable, counts: str | None, taken: Iterable[str]
) -> tuple[DataTable, str | None]:
    """Return the column of frequencies: the one asked for, or else the one with a usual name."""
    if counts is not None:
        return table, table.column(counts).name
    usual = [c for c in table.names if fold(c) in set(_COUNTS) - set(map(fold, taken))]
    if len(usual) > 1:
        raise InputError(f"Which of {listing(usual)} holds the frequencies? Give --counts.")
    if usual and fold(usual[0]) == "n":
        table = table.noting(f"Column {usual[0]} was taken as the frequencies.")
    return table, next(iter(usual), None)


def table_space(levels: Levels) -> Space:
    """Return the cells of a table of variables as states, with the last variable moving fastest."""
    if (size := math.prod(map(len, levels.values()))) > MAX_STATES:
        raise LimitError(
            f"{listing(levels)} have {size:,} combinations of levels, and the limit is "
            f"{MAX_STATES:,} states. If some columns are not variables of the model, name "
            "those that are with --column."
        )
    cells = itertools.product(*levels.values())
    return Space(cell_name(zip(levels, cell, strict=True)) for cell in cells)


def members_of(choices: Sequence[Sequence[int]], shape: Sequence[int]) -> Members:
    """Return the cells in which each variable has one of its chosen levels."""
    return tuple(np.ravel_multi_index(np.ix_(*choices), shape).ravel().tolist())


def from_sample(spec: Spec, sample: Sample, levels: Levels) -> Data:
    """Return a model's variables as sets. A level that is not among `levels` is a set of those."""
    space, shape = table_space(levels), [len(labels) for labels in levels.values()]
    meanings = {
        name: [
            (labels.index(cell),) if cell in labels else Space(labels).members(cell)
            for cell in spec.nodes[name].levels
        ]
        + [tuple(range(len(labels)))]
        for name, labels in levels.items()
    }
    keys = [np.nan_to_num(sample.values[name], nan=len(meanings[name]) - 1) for name in levels]
    rows = [
        ([meanings[name][k] for name, k in zip(levels, cell, strict=True)], mass)
        for cell, mass in matching.exact_masses(sample, keys).items()
    ]
    if sum(math.prod(map(len, choices)) for choices, _ in rows) > MAX_ENTRIES:
        raise LimitError(f"The sets may hold at most {MAX_ENTRIES:,} states in all.")
    return Data.of(space, ((members_of(c, shape), mass) for c, mass in rows))


def _from_variables(
    table: DataTable,
    columns: list[str],
    counts: str | None,
    declared: Levels,
    na: Codes,
    where: str,
) -> Data:
    levels = {table.column(name).name: list(labels) for name, labels in declared.items()}
    unlisted, cells = set(columns) - levels.keys(), {}
    read = matching.variable_columns(_spec(columns, {}), table, na)
    for name, (column,) in read.items():
        shown = [show(cell) for cell in column.cells if not column.is_missing(cell)]
        unions = list(dict.fromkeys(cell for cell in shown if cell == "*" or split(cell) != [cell]))
        if unions and name not in levels:
            levels[name] = [str(part).strip() for part in named_states(shown)]
        if name in levels:
            cells[name] = list(dict.fromkeys(levels[name] + unions))
    spec = with_data_levels(_spec(columns, cells), table, (), na=na, where=where)[0]
    if spec.undeclared:
        name = spec.undeclared[0]
        raise InputError(
            f"Column {name} holds measurements or identifiers, or nothing. Choose the variables "
            f'with --column, or list its levels with --states "{name}=a|b|c".'
        )
    chosen = {name: levels.get(name, spec.nodes[name].levels) for name in columns}
    # `read_sample` would hold the gaps to a model of the mechanism, and here any pattern will do.
    values = {name: column.levels(spec.nodes[name].levels) for name, (column,) in read.items()}
    data = from_sample(spec, matching.sample_of(table, values, counts), chosen)
    data.is_open = any(np.isnan(values[n]).any() or "*" in cells.get(n, ()) for n in unlisted)
    data.notes = table.notes + tuple(
        f"The levels of {name} were read from the data: {listing(chosen[name], 12)}."
        for name in columns
        if name in unlisted
    )
    return data


def _from_sets(
    table: DataTable, name: str, counts: str | None, space: Space | None, na: Codes
) -> Data:
    ((column,),) = matching.variable_columns(_spec([name], {}), table, na).values()
    if fold(name) in _SETS:
        column.refuse(column.is_empty, "but a set cannot be", 'For "nothing was seen", write *.')
    cells = [show(column.label(cell) or cell) for cell in column.cells]
    stated = set(space.states if space else ()) - {"NA"}
    cells = [
        "*" if column.is_coded(cell) or (column.is_missing(cell) and text not in stated) else text
        for cell, text in zip(column.cells, cells, strict=True)
    ]
    notes, listed = table.notes, space is not None
    if space is None:
        unseen = [] if column.categories is None else list(map(show, column.categories))
        space = Space(named_states(cells + unseen))
        notes += (f"The states were read from the data: {listing(space.states, 12)}.",)
    sets, which = [], column.spread(np.arange(len(cells)), len(cells))
    for k, cell in enumerate([*cells, "*"]):
        try:
            sets.append(space.members(cell))
        except InputError as error:
            row = column.rows[(which == k).argmax()]
            raise InputError(f"Column {name}, row {row}: {error}") from None
    masses = matching.exact_masses(matching.sample_of(table, {}, counts), [which])
    data = Data.of(space, ((sets[k], mass) for (k,), mass in masses.items()))
    data.is_open = not listed and ("*" in cells or len(cells) in which)
    data.notes = notes
    return data


def _spec(columns: Sequence[str], levels: Levels) -> Spec:
    """Return a model in which every column may be missing."""
    indicators = {f"indicator {k} of a column": name for k, name in enumerate(columns)}
    graph = nx.DiGraph()
    graph.add_nodes_from([*columns, *indicators])
    declared = {name: {"of": [column]} for name, column in indicators.items()}
    return from_document({"graph": graph, "variables": levels, "indicators": declared})


def _declared(levels: Mapping[str, SetLike]) -> Levels:
    return {str(name): [show(level) for level in split(labels)] for name, labels in levels.items()}


def _moved(data: Data, space: Space) -> Data:
    """Return data on states that may be in another order, and may leave out impossible cells."""
    places = [space.cell_position(state) for state in data.states]
    pairs = []
    for members, count in zip(data.sets, data.counts, strict=True):
        kept = sorted(place for w in members if (place := places[w]) is not None)
        if not kept:
            raise InputError(f"The data show {data.states[members[0]]}, which is not a state.")
        pairs.append((tuple(kept), count))
    moved = Data.of(space, pairs)
    moved.notes = data.notes
    return moved


def _refuse_non_variables(
    table: DataTable, others: list[str], columns: list[str], levels: Levels
) -> None:
    """Refuse counts under an unusual name, and identifiers, which would pass for variables."""
    if len(others) < 2:
        return
    frame = table.frame[others].dropna(how="all")
    last = others[-1]
    if last not in levels and 1 < len(frame) <= MAX_ROWS_OF_COUNTS:
        values = np.array([number(cell) for cell in frame[last].map(_text)])
        varied = last not in columns or len(set(values.tolist())) > max(3, len(values) / 2)
        if (
            varied
            and np.isfinite(values).all()
            and not frame[others[:-1]].map(_text).duplicated().any()
        ):
            raise InputError(
                f"Does column {last} hold frequencies? If so, give --counts {last}. If not, choose "
                "the columns to use with --column."
            )
    if len(columns) < 2 or len(frame) <= 4:
        return
    for name in columns:
        if name not in levels and len(Column(table, name).cells) == len(frame):
            raise InputError(
                f"Column {name} differs in every row, like an identifier. Choose the variables "
                "with --column."
            )


def _text(cell: object) -> object:
    if isinstance(cell, list | tuple | set | frozenset | np.ndarray):
        return "{" + "|".join(sorted(map(show, cell))) + "}"
    return cell
