"""Read a table of data against a model, and fit it at each point of a grid."""

import math
from collections.abc import Sequence
from dataclasses import replace
from numbers import Real

from symident.data.files import Source
from symident.data.frequencies import refuse_unnamed_counts
from symident.data.levels import with_data_levels
from symident.data.matching import open_table, read_sample
from symident.data.missingness import NoIndicatorError, refuse_zeros
from symident.data.reading import Codes, Reading
from symident.data.sample import Sample
from symident.data.table import DataTable
from symident.errors import InputError, UnjustifiedError
from symident.estimate import knowns
from symident.estimate.fits import Fit, Fits
from symident.estimate.justification import inseparable, without_mechanism
from symident.estimate.likelihood.imputer import Imputer
from symident.estimate.procedure import Procedure, Settings
from symident.estimate.sensitivity import Sensitivity
from symident.model.nodes import numbered
from symident.model.query_reader import read_knowledge, read_query, settled
from symident.model.spec import Spec

MAX_IMPUTATIONS = 10_000


def fit_from_data(
    spec: Spec,
    queries: tuple[str, ...],
    data: Source,
    reading: Reading,
    grid: knowns.Grid | None,
    null: float | None,
    settings: Settings,
) -> Fit | Fits:
    """Do the work of `Model.fit`."""
    if settings.imputations and not 2 <= settings.imputations <= MAX_IMPUTATIONS:
        raise InputError(f"Ask for 2 to {MAX_IMPUTATIONS:,} imputations; 20 to 100 are usual.")
    if null is not None and not (isinstance(null, Real) and math.isfinite(null)):
        raise InputError(f"The null must be a finite number, not {null!r}.")
    axes = knowns.read_grid(spec, () if grid is None else grid)
    if null is not None and all(len(values) < 2 for values in axes.values()):
        raise InputError('A null is for a tipping point, which needs a grid such as "delta=0..8".')
    first = knowns.with_values(spec, {name: next(iter(x.values())) for name, x in axes.items()})
    is_oracle = settings.method == "oracle"
    if is_oracle and (reason := inseparable(spec)):
        raise UnjustifiedError(f"The model does not justify the method oracle: {reason}. Try mle.")
    table = open_table(first, data, reading)
    spec, sample = read_data(first, queries, table, is_oracle, reading)

    def finish(procedure: Procedure, fit: Fit) -> Fit:
        if not settings.imputations:
            return fit
        imputer = Imputer(procedure.spec.to_document(), sample, table, reading, procedure.settings)
        return replace(fit, imputer=imputer)

    if axes:
        return Sensitivity(spec, queries, sample, axes, settings, finish).fits(null)
    procedure = Procedure(settled(spec), queries, settings)
    return finish(procedure, procedure(sample))


def read_data(
    spec: Spec,
    queries: Sequence[str],
    source: Source,
    oracle: bool,
    reading: Reading,
) -> tuple[Spec, Sample]:
    """Return the model with the levels that the data show, and the data. An oracle hides none."""
    table = open_table(spec, source, reading)
    spec = _with_levels_shown(spec, queries, table, reading.na)
    try:
        fitted = without_mechanism(spec) if oracle else spec
        sample = read_sample(fitted, table, reading)
    except InputError as error:
        if not oracle:
            raise
        cause = error.finding if isinstance(error, NoIndicatorError) else error
        raise InputError(
            f"{cause} The oracle takes data with nothing hidden, as from `simulate --complete`."
        ) from None
    refuse_zeros(fitted, sample)
    refuse_unnamed_counts(spec, table, sample, reading)
    return spec, sample


def _with_levels_shown(spec: Spec, queries: Sequence[str], table: DataTable, na: Codes) -> Spec:
    """Numbers stay numbers if a query names a value that no row shows."""
    nodes = (spec.nodes[name] for name in spec.variables)
    if all(node.levels or node.family or node.continuous for node in nodes):
        return spec
    shown, notes = with_data_levels(spec, table, queries, na=na)
    if not notes:
        return spec
    doubtful: tuple[str, ...] = ()
    try:
        read_knowledge(shown)
        for text in queries:
            read_query(shown, text)
    except InputError:  # Such as E[Y | X=2.5], which only numbers can answer.
        doubtful = spec.variables
    kept = {name: spec.nodes[name] for name in doubtful if _has_new_numbers(spec, shown, name)}
    marked = {name: replace(node, continuous=True) for name, node in kept.items()}
    shown, notes = with_data_levels(
        replace(spec, nodes={**spec.nodes, **marked}), table, queries, na=na
    )
    if any(shown.nodes[v].levels and not spec.nodes[v].levels for v in spec.indicator_of):
        notes += (
            "A missing value is taken to be one of those levels. If it may be another, list them "
            "all under [variables]: the verdict may then differ.",
        )
    return replace(shown, nodes={**shown.nodes, **kept}, notes=(*spec.notes, *notes))


def _has_new_numbers(spec: Spec, shown: Spec, name: str) -> bool:
    """Say whether the data gave a variable levels that are numbers, other than 0, 1, 2."""
    node = shown.nodes[name]
    is_new = node.levels not in (spec.nodes[name].levels, numbered(len(node.levels)))
    return is_new and bool(node.numbers)
