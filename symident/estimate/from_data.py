"""Read a table of data against a model, and fit it at each point of a grid."""

from collections.abc import Sequence
from dataclasses import replace

from symident import budget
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
from symident.estimate.procedure import Procedure, Settings
from symident.model.nodes import numbered
from symident.model.query_reader import read_knowledge, read_query, settled
from symident.model.spec import Spec


def fit_from_data(
    spec: Spec,
    queries: tuple[str, ...],
    data: Source,
    reading: Reading,
    grid: knowns.Grid | None,
    settings: Settings,
) -> Fit | Fits:
    """Do the work of `Model.fit`."""
    points = list(knowns.points(spec, () if grid is None else grid))
    first_point, first_model = points[0]
    settings = replace(settings, brief=bool(first_point))
    is_oracle = settings.method == "oracle"
    if is_oracle and (reason := inseparable(spec)):
        raise UnjustifiedError(f"The model does not justify the method oracle: {reason}. Try mle.")
    spec, sample = read_data(first_model, queries, data, is_oracle, reading)
    fits = []
    for point, told in budget.track("Fitting", points):
        procedure = Procedure(settled(replace(spec, known=told.known)), queries, settings)
        fits.append(replace(procedure(sample), grid=point))
    return Fits(tuple(fits)) if first_point else fits[0]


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
