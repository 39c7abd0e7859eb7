"""Which values are missing together, and whether the model allows it."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from symident.data.columns import MISSING, Column, show
from symident.data.sample import Sample
from symident.data.table import DataTable, fold, name_rows
from symident.errors import InputError
from symident.model.names import listing
from symident.model.spec import Spec
from symident.numerics.arrays import Bools, Floats, Ints

_TELLING = 10
"""An event that is expected so many times is not absent by chance."""


class NoIndicatorError(InputError):
    """A column has gaps, and its variable no indicator. `finding` is the message with no advice."""

    def __init__(self, finding: str, advice: str) -> None:
        super().__init__(f"{finding} {advice}")
        self.finding = finding


def patterns(spec: Spec, sample: Sample) -> dict[tuple[str, ...], float]:
    """Return the number of units in each pattern, keyed by the variables that it lacks.

    The complete cases, `()`, come first. Weights play no part. What a sample's design does not
    see is not missing.
    """
    names = [name for name in spec.variables if name in spec.indicator_of]
    if not names:
        return {(): float(sample.counts.sum())}
    gaps = [_gaps(sample.values[name]) for name in names]
    if spec.samples:
        sees = np.array([[name in design.sees for design in spec.samples] for name in names])
        gaps = list(gaps & sees[:, sample.origin])
    totals = pd.Series(sample.counts).groupby(gaps).sum()
    sizes = {
        tuple(itertools.compress(names, np.atleast_1d(key))): float(total)
        for key, total in totals[totals > 0].items()
    }
    return dict(sorted(sizes.items(), key=lambda p: (len(p[0]), [names.index(v) for v in p[0]])))


def settle_empty_rows(spec: Spec, table: DataTable, columns: Sequence[str]) -> DataTable:
    """Decide whether rows of empty cells are spacing, or units of which nothing was seen."""
    empty = table.empty_rows() if table.typed_by_hand else np.zeros(1, dtype=bool)
    if not empty.any():
        return table
    if empty.all():
        raise InputError("The data have a header, and below it only empty cells.")
    rest, rows = table.frame[~empty], table.frame.index[empty]
    spacing = replace(table, frame=rest).noting(f"Passed over the blank {name_rows(rows)}.")
    others = rest.loc[:, ~rest.columns.isin(columns)]
    if set(spec.variables) - set(spec.indicator_of) or others.notna().all().any():
        return spacing  # Every unit has some value.
    cells = rest[list(columns)]
    marks = MISSING - {fold(level) for node in spec.nodes.values() for level in node.levels}
    marked = any(fold(c) in marks for name in columns for c in cells[name].dropna().unique())
    if not marked or cells.isna().any(axis=None):
        return table.noting(
            f"Counted the empty {name_rows(rows)} as units with every value missing. Delete any "
            "that is only spacing."
        )
    if rows[0] > rest.index[-1]:
        return spacing
    raise InputError(
        f"Row {rows[0]} of the data is blank, while other missing values are written out, as NA. "
        "If NA is a value, such as North America, list the levels under [variables]. Otherwise "
        "write NA in the row if it is a unit with every value missing, and delete it if not."
    )


def indicators(
    spec: Spec,
    table: DataTable,
    columns: Mapping[str, Sequence[Column]],
    values: Mapping[str, Floats],
    used: Bools,
) -> dict[str, Floats]:
    """Return each indicator's level in each row. Only the rows that are used must fit."""
    gaps = {name: _gaps(values[name]) for name in spec.variables}
    for name, (column, *_) in columns.items():
        if gaps[name][used].all():
            raise InputError(
                f"Column {column.name} has no seen value in rows {column.rows[0]} to "
                f"{column.rows[-1]}.{latent_hint(spec, name)}"
            )
        if name not in spec.indicator_of:
            _refuse_gaps(name, column, gaps[name] & used)
    levels = {}
    for name in spec.indicators:
        node = spec.nodes[name]
        first = node.indicates[0]
        for one, other in itertools.permutations(node.indicates, 2):
            columns[one][0].refuse(
                gaps[one] & ~gaps[other] & used,
                f"while {other} is seen",
                f"They share the indicator {name}, so they must be missing together.",
            )
        levels[name] = np.where(gaps[first], 1.0 - node.seen, node.seen)
        heading = table.find(name)
        if heading is not None and heading not in (c.name for cs in columns.values() for c in cs):
            column = Column(table, name)
            wrong = (column.levels(node.levels) != levels[name]) & used
            if table.long:  # An absent visit has no row in which to say so.
                wrong &= ~column.is_empty
            state = "missing" if gaps[first][wrong.argmax()] else "seen"
            column.refuse(
                wrong,
                f"while {first} is {state}",
                f"In the model, {name} is {node.seen} where {first} is seen.",
            )
    return levels


def latent_hint(spec: Spec, name: str) -> str:
    """Return a sentence on a variable with no data. One with an indicator cannot be latent."""
    if name in spec.indicator_of:
        return ""
    return f' Is {name} latent, and never measured? Only then add latent = ["{name}"] to the model.'


def check_dropout(
    spec: Spec, sample: Sample, table: DataTable, must_vary: bool = True
) -> list[str]:
    """Refuse data and a model that disagree on monotone dropout, and return notes.

    Unless they `must_vary`, the data may lack patterns that the model has.
    """
    gaps = {r: sample.values[r] != spec.nodes[r].seen for r in spec.indicators}
    hidden = {r: spec.nodes[r].indicates[0] for r in spec.indicators}
    forcing = [(rule.parent, r) for r in spec.indicators for rule in spec.nodes[r].forced]
    for earlier, later in forcing:
        returned = gaps[earlier] & ~gaps[later]
        if returned.any():
            where = _visits(table, sample.rows[returned], spec.nodes[hidden[later]].components[0])
            raise InputError(
                f"The model declares monotone dropout, but column {hidden[later]} is seen where "
                f"{hidden[earlier]} is missing, in {where}. If units "
                "can return, the model is another: take `monotone` out, and draw an edge from "
                f"each indicator to those that it affects, such as {earlier} -> {later}. For "
                "missing at random with gaps, draw the indicators with no edges, and add "
                'mechanism = "mar". To keep `monotone`, blank every value that follows a gap.'
            )
    if not must_vary or spec.has_other_zeros or spec.is_cut_off:
        return []
    order = sorted((r for r in gaps if gaps[r].any()), key=lambda r: gaps[r].sum())
    nested = [(a, b) for a, b in itertools.combinations(order, 2) if not (gaps[a] > gaps[b]).any()]
    undeclared = [pair for pair in nested if not set(pair) <= set(spec.with_zeros)]
    if undeclared and set(itertools.pairwise(order)) <= set(nested):
        visits = [name for r in order for name in spec.nodes[r].indicates]
        if (gaps[order[0]] == gaps[order[-1]]).all():
            advice = "If they can only be missing together, give them one indicator, or declare"
        else:
            advice = "If no unit could have returned, declare"
        quoted = ", ".join(f'"{name}"' for name in visits)
        raise InputError(
            f"Dropout in the data is monotone: once one of {listing(visits)} is missing, so are "
            "the later ones. The model gives every pattern a positive probability, and its "
            f"verdict can differ. {advice} it: monotone = [{quoted}]."
        )
    notes = [
        f"{hidden[b]} is never seen where {hidden[a]} is missing, though the model allows it."
        for a, b in undeclared[:3]
    ]
    if pair := never_together(spec, sample):
        notes.append(
            f"{listing(pair)} are never seen together, though the model lets both be seen. So it "
            "does not fit these data, and its verdict can differ from the right model's. If they "
            "come from different sources, declare those as [[samples]]."
        )
    return notes + [f"{hidden[r]} is never missing in the data." for r in gaps if r not in order]


def never_together(spec: Spec, sample: Sample) -> list[str]:
    """Return two variables that are never seen together, if neither chance nor a zero says why."""
    if spec.samples or spec.has_other_zeros or spec.is_cut_off:
        return []
    seen = {r: (sample.values[r] == spec.nodes[r].seen) * sample.counts for r in spec.indicators}
    for a, b in itertools.combinations(seen, 2):
        expected = seen[a].sum() * seen[b].sum() / sample.counts.sum()
        if expected >= _TELLING and not seen[a] @ seen[b]:
            return [spec.nodes[r].indicates[0] for r in (a, b)]
    return []


def refuse_zeros(spec: Spec, sample: Sample) -> None:
    """Name the rows that show all of an event which the model says cannot occur."""
    for name, node in spec.nodes.items():
        for when, level in node.zeros:
            event = dict([*when, (name, level)])
            if not event.keys() <= sample.values.keys():
                continue
            shows = np.logical_and.reduce([sample.values[n] == k for n, k in event.items()])
            places = [
                (shows & (sample.origin == k), f" of sample {design.name}")
                for k, design in enumerate(spec.samples)
                if name not in design.do
            ]
            for rows, where in places if spec.samples else [(shows, "")]:
                if rows.any():
                    terms = ", ".join(spec.term(n, k) for n, k in event.items())
                    raise InputError(
                        f"The model gives probability 0 to {name_rows(sample.rows[rows])}{where}, "
                        f"since {terms} cannot occur. Correct the data, or what the "
                        f"model says is certain of {name}."
                    )


def _visits(table: DataTable, rows: Ints, name: str) -> str:
    """Name some units' rows. In long data, those are the rows of one visit, with their ids."""
    if table.long is None:
        return name_rows(rows)
    ids = listing(map(show, table.frame.loc[rows, table.long.id]), 4)
    return f"{name_rows(table.long.rows.loc[rows, table.find(name)])} ({table.long.id} {ids})"


def _gaps(values: Floats) -> Bools:
    return np.isnan(values if values.ndim == 1 else values[:, 0])


def _refuse_gaps(name: str, column: Column, gaps: Bools) -> None:
    try:
        column.refuse(gaps, f"so {name} is missing, but the model has it always seen")
    except InputError as error:
        advice = (
            f"Add its indicator R_{name} to the graph, with an edge from whatever may bear on "
            "its being seen: with no edge, it is missing completely at random."
        )
        if column.codes:
            advice += " To keep a code to one column, write --na COLUMN=CODE."
        raise NoIndicatorError(str(error), advice) from None
