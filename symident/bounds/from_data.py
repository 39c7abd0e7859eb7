"""Read a table of data against a model, and bound some queries on it."""

from collections.abc import Sequence
from dataclasses import replace

from symident import budget
from symident.bounds import outcomes
from symident.bounds.analysis import BoundsAnalysis
from symident.bounds.results import Bounds
from symident.bounds.tally import Tally
from symident.data.files import Source
from symident.data.frequencies import refuse_unnamed_counts
from symident.data.levels import with_data_levels
from symident.data.matching import (
    cell_masses,
    open_table,
    read_sample,
    sample_masses,
    variable_columns,
)
from symident.data.reading import Reading
from symident.graphical import contradictions
from symident.model.question import Question
from symident.model.spec import Spec

_LEVELS_READ = (
    "A missing value is taken to be one of those levels. If it may be another, list them all "
    "under [variables] in a model file: the range may then be wider."
)


def bounds_from_data(
    spec: Spec,
    queries: Sequence[str],
    data: Source,
    reading: Reading,
    ranges: outcomes.RangeOption,
    against: str | bool,
    tolerance: float,
    solver: str,
    seconds: float,
) -> Bounds:
    """Do the work of `Model.bounds`. The `seconds` start once the data are read."""
    limits = outcomes.read_limits(spec, ranges)
    table = open_table(spec, data, reading)
    notes: tuple[str, ...] = ()
    if not set(spec.undeclared) <= set(spec.latents):
        spec = outcomes.marked(spec, limits, continuous=True)
        spec, notes = with_data_levels(spec, table, queries, na=reading.na)
        spec = outcomes.marked(spec, limits, continuous=False)
    if notes:
        notes = (*notes, _LEVELS_READ)
    questions = [Question.read(spec, text) for text in dict.fromkeys(queries)]
    contradictions.refuse(spec, may_vanish=True)
    finite = outcomes.Outcomes(questions, against, limits)
    analysis = BoundsAnalysis(finite.questions, finite.against, tolerance, solver)
    sample = read_sample(spec, table, reading)
    if limits:
        outcomes.refuse_outside(variable_columns(spec, table, reading.na), limits)
    pieces = finite.pieces(sample)
    if finite.bands:
        masses = Tally(analysis.fitted.spec, sample, pieces).masses
    elif spec.samples:
        tables = enumerate(sample_masses(spec, sample))
        masses = {(k, *cell): mass for k, cells in tables for cell, mass in cells.items()}
    else:
        masses = cell_masses(analysis.fitted.cube.layout, sample)
    refuse_unnamed_counts(spec, table, sample, reading)
    tally = Tally(analysis.bearing.spec, sample, pieces)
    with budget.allow(seconds):
        result = analysis.answer(masses, tally)
    claimed = tuple(map(finite.claimed, result.ranges))
    if claimed != result.ranges:
        notes += (f"The ends are only outer: {finite.doubt}. The sharp range may be narrower.",)
    return replace(
        result, ranges=claimed, notes=(*spec.notes, *notes, *sample.notes, *result.notes)
    )
