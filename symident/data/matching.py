"""Match a table to a model: a column for each variable, and from the gaps, the indicators.

Every row is used or accounted for in a note. A cell that the model cannot have produced is an
error that names its column and row.
"""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from symident.data import long, missingness, several
from symident.data.columns import MISSING, Column, is_filled, named_codes, show
from symident.data.files import Source, read_table
from symident.data.reading import PLAIN, Codes, Reading
from symident.data.sample import Sample
from symident.data.strata import read_survey, shared_clusters, thin_parts
from symident.data.survey import Survey
from symident.data.table import DataTable, fold, name_rows
from symident.errors import InputError
from symident.model.names import listing
from symident.model.nodes import Node, numbered
from symident.model.spec import SampleDesign, Spec
from symident.numerics.arrays import Floats

if TYPE_CHECKING:
    from symident.model.tables import Layout

COUNT_NAMES = ("count", "counts", "freq", "frequency", "n", "prob", "probability")
_PERCENT = re.compile(r"%|per.?cent|pct|share|^perc$")
_TOTALS = {"total", "totals", "grand total", "sum"}


def open_table(spec: Spec, source: Source, reading: Reading = PLAIN) -> DataTable:
    """Read the table that holds a model's data. The result serves as a source, many times."""
    if spec.samples:
        return several.open_samples(spec, source, reading)
    if tables := several.tables_by_name(source):
        raise InputError(
            f"The data are given by sample ({listing(tables)}), but the model has no [[samples]]. "
            "Give one table."
        )
    names = [c for name in spec.variables for c in spec.nodes[name].components]
    table = read_table(source, [*names, *reading.columns])
    return long.widened(table, names, spec.indicators, reading)


def read_sample(spec: Spec, source: Source, reading: Reading = PLAIN) -> Sample:
    """Return a table's rows as values of the model's variables and indicators."""
    table = open_table(spec, source, reading)
    if spec.samples:
        return _read_samples(spec, table, replace(reading, na=_codes_by_sample(table, reading.na)))
    sample = _read(spec, table, reading, bool(reading.strata or reading.cluster))
    return replace(sample, notes=(*sample.notes, *missingness.check_dropout(spec, sample, table)))


def _read(spec: Spec, table: DataTable, reading: Reading, is_survey: bool) -> Sample:
    counts, weights, na = reading.counts, reading.weights, reading.na
    extra = [table.column(name).name for name in (counts, weights) if name is not None]
    headings = _find_columns(spec, table, extra)
    table = missingness.settle_empty_rows(spec, table, headings)
    columns = variable_columns(spec, table, na)
    values = {name: _values(spec, spec.nodes[name], parts) for name, parts in columns.items()}
    sample = sample_of(table, values, counts, weights)
    used = sample.mass > 0
    if not used.any():
        raise InputError("Every row has a count or a weight of zero, so there are no data.")
    values |= missingness.indicators(spec, table, columns, values, used)
    notes = _notes(spec, columns)
    if is_survey:
        survey, more = read_survey(table, reading, sample.counts)
        sample, notes = replace(sample, survey=survey), notes + more
    if not (counts or reading.cluster or table.long):
        notes += long.repeats_note(table, [*headings, *map(table.find, reading.of_units)])
    for name in table.names:
        if counts is None and name not in headings + extra and fold(name) in COUNT_NAMES:
            notes.append(
                f"Column {name} was not used, so each row is one unit. If it holds frequencies, "
                f"add --counts {name}."
            )
    if counts and _PERCENT.search(fold(counts)) and not (sample.counts % 1).any():
        notes.append(
            f"Column {counts} was taken to count {sample.counts.sum():,.0f} units. If it holds "
            "percentages, the errors and intervals are wrong: give the counts."
        )
    if not used.all():
        sample, unused = sample.take(used), name_rows(sample.rows[~used])
        notes.append(f"No unit stands behind {unused}: the count or weight is 0.")
    return replace(sample, notes=(*sample.notes, *notes, *thin_parts(spec, sample)))


def _read_samples(spec: Spec, table: DataTable, reading: Reading) -> Sample:
    """Read each sample by its own columns. Only some need have counts, weights or clusters."""
    samples, notes = [], list(table.notes)
    is_survey = bool(reading.strata or reading.cluster)
    for design in spec.samples:
        part = table.parts[design.name]
        counts, weights, strata, cluster = (
            name if name and is_filled(part, name) else None
            for name in (reading.counts, reading.weights, reading.strata, reading.cluster)
        )
        own = Reading(
            counts, weights, _codes_within(part, reading.na), strata=strata, cluster=cluster
        )
        with several.blaming(design):
            sample = _read_design(spec, design, part, own, is_survey)
        samples.append(sample)
        notes += [f"Sample {design.name}: {note}" for note in sample.notes]
        notes += [
            f"Sample {design.name} has nothing under {name}, which was taken as 1 in each row."
            for name in (reading.counts, reading.weights)
            if name and name not in own.of_units
        ]
        notes += [
            f"Sample {design.name} has nothing under {name}, so it was taken to have no {what}."
            for name, what in ((reading.strata, "strata"), (reading.cluster, "clusters"))
            if name and name not in own.of_units
        ]
    notes += shared_clusters(table.parts, reading.cluster)
    sampling = [np.ones(len(s.rows)) if s.weights is None else s.weights for s in samples]
    return Sample(
        {name: np.concatenate([s.values[name] for s in samples]) for name in samples[0].values},
        np.concatenate([sample.counts for sample in samples]),
        np.concatenate(sampling) if reading.weights else None,
        np.concatenate([sample.rows for sample in samples]),
        tuple(notes),
        {amount: exact for sample in samples for amount, exact in sample.fractions.items()},
        np.repeat(np.arange(len(samples)), [len(sample.rows) for sample in samples]),
        Survey.joined([s.survey for s in samples if s.survey]) if is_survey else None,
    )


def _read_design(
    spec: Spec, design: SampleDesign, table: DataTable, reading: Reading, is_survey: bool
) -> Sample:
    seen = several.view(spec, design)
    sample = _read(seen, table, reading, is_survey)
    notes = [*sample.notes, *missingness.check_dropout(seen, sample, table, must_vary=False)]
    values, size, selection = dict(sample.values), len(sample.rows), spec.selection(design)
    for name, level in selection.items():
        if name not in values and table.find(name):
            found = Column(table, name).levels(spec.nodes[name].levels)
            values[name] = found[table.frame.index.isin(sample.rows)]
        if (other := np.abs(values.get(name, np.nan) - level) > 0).any():
            raise InputError(
                f"It holds only units with {spec.term(name, level)}, which is not so in "
                f"{name_rows(sample.rows[other])}. Delete those rows, or change `given`."
            )
        values[name] = np.full(size, float(level))
    for name in (name for name in (*spec.variables, *spec.indicators) if name not in values):
        node = spec.nodes[name]
        values[name] = np.full((size, node.dimension) if node.dimension else size, np.nan)
        if name in spec.variables and is_filled(table, node.components[0]):
            notes.append(f"It does not see {name}, so its values there were not used.")
    return replace(sample, values=values, notes=tuple(notes))


def _codes_by_sample(table: DataTable, na: Codes) -> list[str]:
    """Return the codes as text, once each column that they name is known to be in some sample."""
    return [f"{column}={code}" if column else code for column, code in _codes(table, na)]


def _codes_within(table: DataTable, na: Codes) -> list[str]:
    return [f"{name}={code}" for name, code in named_codes(na) if not name or table.find(name)]


def sample_of(
    table: DataTable, values: Mapping[str, Floats], counts: str | None, weights: str | None = None
) -> Sample:
    """Return values with the counts and the weights of their rows."""
    rows = table.frame.index.to_numpy(dtype=np.int64)
    ones = np.ones(len(rows))
    sizes, exact = (ones, {}) if counts is None else Column(table, counts).amounts("count")
    sampling, more = (None, {}) if weights is None else Column(table, weights).amounts("weight")
    return Sample(values, sizes, sampling, rows, table.notes, {**exact, **more})


def cell_masses(layout: "Layout", sample: Sample) -> dict[tuple[int, ...], Fraction]:
    """Return the exact count, times weight, in each cell of `layout.observed` that has any.

    A missing value is the level after a variable's last. A decimal is exact: 0.1 is 1/10.
    """
    nodes = (layout.spec.nodes[name] for name in layout.spec.variables)
    levels = [np.nan_to_num(sample.values[node.name], nan=len(node.levels)) for node in nodes]
    return exact_masses(sample, levels)


def sample_masses(spec: Spec, sample: Sample) -> list[dict[tuple[int, ...], Fraction]]:
    """Return the `cell_masses` of each sample of a model, over its `do` and then `Spec.shown`."""
    masses = []
    for k, design in enumerate(spec.samples):
        own = sample.take(np.asarray(sample.origin == k))
        nodes = map(spec.behind, (*design.do, *spec.shown(design)))
        levels = [np.nan_to_num(own.values[node.name], nan=len(node.levels)) for node in nodes]
        masses.append(exact_masses(own, levels))
    return masses


def exact_masses(sample: Sample, keys: Sequence[Floats]) -> dict[tuple[int, ...], Fraction]:
    """Add up count times weight over the rows that agree in some columns of whole numbers."""
    weights = np.ones(len(sample.counts)) if sample.weights is None else sample.weights
    columns = [*(key.astype(int) for key in keys), sample.counts, weights]
    masses: dict[tuple[int, ...], Fraction] = defaultdict(Fraction)
    groups = pd.DataFrame(dict(enumerate(columns))).value_counts()
    for (*cell, count, weight), times in groups.items():
        masses[tuple(map(int, cell))] += sample.exactly(count) * sample.exactly(weight) * times
    return {cell: masses[cell] for cell in sorted(masses) if masses[cell]}


def variable_columns(spec: Spec, table: DataTable, na: Codes) -> dict[str, list[Column]]:
    """Return the columns of each variable, each with its codes for a missing value."""
    _find_columns(spec, table, [])
    _refuse_totals(spec, table)
    codes = _codes(table, na)
    return {
        name: [
            Column(table, c, [code for at, code in codes if at in (None, table.find(c))])
            for c in spec.nodes[name].components
        ]
        for name in spec.variables
    }


def _find_columns(spec: Spec, table: DataTable, taken: list[str]) -> list[str]:
    headings: list[str] = []
    for variable in spec.variables:
        for name in spec.nodes[variable].components:
            heading = table.find(name)
            if heading in taken:
                raise InputError(
                    f"Column {heading} is a variable, so it cannot be a count or weight."
                )
            if heading is None or (heading != name and heading in spec.nodes):
                if hint := long.visit_hint(table, name):
                    raise InputError(f"The data have no column {name}.{hint}")
                raise InputError(
                    f"The data have no column {name}.{table.hint(name)} If {variable} was "
                    f"measured, name its column {name}.{missingness.latent_hint(spec, variable)}"
                )
            headings.append(heading)
    return headings


def _refuse_totals(spec: Spec, table: DataTable) -> None:
    """Refuse a row of totals below the table, which would count every unit again."""
    declared = {fold(level) for node in spec.nodes.values() for level in node.levels}
    last = table.frame.tail(3)
    for row, cells in zip(last.index, last.to_numpy(dtype=object), strict=True):
        for k, cell in enumerate(cells):
            is_total = fold(cell).rstrip(":") in _TOTALS - declared
            if is_total and (table.frame.iloc[:, k] == cell).sum() == 1:
                raise InputError(
                    f"Row {row} of the data is headed {cell}. Delete that row if it only adds up "
                    "the others. If it is a unit, move it to the top."
                )


def _codes(table: DataTable, na: Codes) -> list[tuple[str | None, str]]:
    """Return each code with its column, or None for every column."""
    codes = named_codes(na)
    return [(c, code) for name, code in codes for c in (table.headings(name) if name else [None])]


def _values(spec: Spec, node: Node, columns: list[Column]) -> Floats:
    law, (first, *_) = spec.distributions.get(node.name), columns
    if node.levels and not node.dimension:
        if law or node.levels == numbered(len(node.levels)):
            last = len(node.levels) - 1
            advice = f"If the column codes those levels in another way, recode it as 0 to {last}."
        else:
            advice = "If the data spell those levels in another way, spell them so in the model."
        return first.levels(node.levels, advice)
    values = np.column_stack([column.numbers() for column in columns])
    seen = ~np.isnan(values)
    outside = f"which is outside the support of {node.name} = {node.family}"
    for column, numbers, present in zip(columns, values.T, seen.T, strict=True):
        column.refuse(
            ~present & seen.any(axis=1),
            f"and another component of {node.name} is seen",
            "A vector is seen or missing as a whole.",
        )
        if law and law.kind == "positive":
            below, need = (numbers < 0, "0 or more") if law.has_zero else (numbers <= 0, "above 0")
            if law.is_share:
                below, need = (numbers <= 0) | (numbers >= 1), "above 0 and below 1"
            column.refuse(below, f"{outside}: {need}", coded=True)
        elif law and law.kind != "real":
            broken = present & ((numbers < 0) | (numbers != np.floor(numbers)))
            column.refuse(broken, f"{outside}: whole numbers from 0", coded=True)
    if law and law.kind is None:
        totals, points = {sum(point) for point in law.points}, set(law.points)
        if len(totals) == 1:
            first.refuse(
                seen[:, 0] & (values.sum(axis=1) != min(totals)),
                f"and the components of {node.name} in that row do not add up to {min(totals)}",
            )
        is_point = np.array([tuple(row) in points for row in values.tolist()], dtype=bool)
        first.refuse(seen[:, 0] & ~is_point, f"and that row is not a value of {node.name}")
    return values if node.dimension else values[:, 0]


def _notes(spec: Spec, columns: Mapping[str, list[Column]]) -> list[str]:
    notes = []
    for name, (column, *_) in columns.items():
        levels = spec.nodes[name].levels
        for level in (level for level in levels if fold(level) in MISSING):
            if level in map(show, column.cells) and not column.is_coded(level):
                notes.append(f"In {name}, {level} is a declared level, so it is not missing.")
    every = [column for parts in columns.values() for column in parts]
    for code in dict.fromkeys(code for column in every for code in column.codes):
        if code not in MISSING and not any(column.holds(code) for column in every):
            notes.append(f"No cell holds {code}, which was named as missing.")
    return notes
