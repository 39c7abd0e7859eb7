"""Read the columns of strata and clusters."""

from collections.abc import Iterable, Mapping
from itertools import combinations, islice

import numpy as np

from symident.data.columns import Column, is_filled, show
from symident.data.reading import Reading
from symident.data.sample import Sample
from symident.data.survey import Survey
from symident.data.table import DataTable, name_rows
from symident.errors import InputError
from symident.model.names import listing
from symident.model.spec import Spec
from symident.numerics.arrays import Bools, Floats

_FEW = 8
"""The number of clusters below which the user is told that an interval may cover too little."""


def read_survey(table: DataTable, reading: Reading, counts: Floats) -> tuple[Survey, list[str]]:
    """Return the design, and notes on it. With neither column, it is a simple random sample."""
    rows = table.frame.index.to_numpy()
    strata, clusters = np.zeros(len(rows), int), None
    if reading.strata is not None:
        strata = Column(table, reading.strata).groups("a stratum")
    if reading.cluster is not None:
        clusters = Column(table, reading.cluster).groups("a cluster")
    elif (counts % 1).any():
        raise InputError(
            "The errors of a stratified sample rest on the number of units in each stratum, so "
            "the counts must be whole numbers. Give sampling weights as --weights."
        )
    survey = Survey.of(strata, clusters, counts)
    lonely = np.flatnonzero(survey.sizes < 2)
    if len(lonely):
        own, psu = strata == lonely[0], "cluster" if survey.is_clustered else "unit"
        held = f"{'only one' if survey.sizes[lonely[0]] else 'no'} {psu}, in {name_rows(rows[own])}"
        if reading.strata is None:
            raise InputError(f"The data have {held}. A standard error needs two or more.")
        name = show(table.column(reading.strata).iloc[own.argmax()])
        more = f" The same goes for {len(lonely) - 1:,} more." if len(lonely) > 1 else ""
        raise InputError(
            f"Stratum {name[:40]!r} has {held}, so its variance cannot be estimated.{more} Merge "
            f"it with a similar stratum, in the column {reading.strata}."
        )
    if clusters is None or len(survey.strata) == clusters.max() + 1:
        return survey, []
    return survey, [
        f"Some values of {reading.cluster} occur in several strata, and were taken for different "
        "clusters. If they are the same, the errors are wrong: leave out --strata."
    ]


def shared_clusters(parts: Mapping[str, DataTable], cluster: str | None) -> list[str]:
    """Return a note if two samples name the same cluster, since they are taken as independent."""
    if cluster is None:
        return []
    clusters = {
        name: set(map(show, Column(part, cluster).cells))
        for name, part in parts.items()
        if is_filled(part, cluster)
    }
    pairs = (pair for pair in combinations(clusters, 2) if clusters[pair[0]] & clusters[pair[1]])
    return [
        f"Some values of {cluster} occur in the samples {listing(pair)}, and were taken for "
        "different clusters. If they are the same, the errors are wrong."
        for pair in islice(pairs, 1)
    ]


def thin_parts(spec: Spec, sample: Sample) -> list[str]:
    """Return a note on whatever rests on far fewer clusters than the degrees of freedom claim."""
    survey = sample.survey
    if survey is None or not survey.is_clustered:
        return []
    if survey.df < _FEW:
        return ["There are so few clusters that even the t intervals may be too narrow."]
    least = min(_FEW, survey.df / 2)
    spread = _masses_by_cluster(spec, sample).items()
    thin = [name for name, x in spread if x.sum() ** 2 < least * x @ x]  # Kish's effective number.
    if not thin:
        return []
    return [
        f"Most of the weight of {listing(thin, 4)} lies in a few clusters, so an interval that "
        "rests on it may be too narrow."
    ]


def in_sole_clusters(spec: Spec, sample: Sample, cells: Iterable[Mapping[str, int]]) -> Bools:
    """Mark the rows of each cluster that alone holds a level, some seen values, or a given cell."""
    survey = sample.survey
    if survey is None or not survey.is_clustered:
        return np.zeros(len(sample.rows), bool)
    spread = _masses_by_cluster(spec, sample, cells).values()
    return np.isin(survey.psus, [x.argmax() for x in spread if np.count_nonzero(x) == 1])


def _masses_by_cluster(
    spec: Spec, sample: Sample, cells: Iterable[Mapping[str, int]] = ()
) -> dict[str, Floats]:
    """Return how each part of the data is spread. One that is merely rare is left out."""
    assert sample.survey
    parts = {"the whole sample": np.ones(len(sample.rows), bool)}
    for node in (spec.nodes[name] for name in spec.variables):
        column = sample.values[node.name]
        if column.ndim == 1 and node.name in spec.indicator_of:
            parts[f"the seen values of {node.name}"] = ~np.isnan(column)
        for level in range(len(node.levels) if column.ndim == 1 else 0):
            parts[spec.term(node.name, level)] = column == level
    for cell in filter(None, cells):
        marks = [sample.values[name] == level for name, level in cell.items()]
        parts[", ".join(spec.term(*item) for item in cell.items())] = np.all(marks, axis=0)
    spread = {}
    for name, rows in parts.items():
        masses = np.bincount(sample.survey.psus, sample.mass * rows).astype(float)
        if sample.counts[rows].sum() > 3 * np.count_nonzero(masses):
            spread[name] = masses
    return spread
