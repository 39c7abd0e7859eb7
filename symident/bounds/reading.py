"""The levels that bounds take from a table."""

from symident.data.levels import with_data_levels
from symident.data.matching import Codes
from symident.data.table import Table
from symident.model.spec import Spec


def with_levels_shown(spec: Spec, table: Table, na: Codes) -> tuple[Spec, tuple[str, ...]]:
    """Return the model with the levels that the data show for its open variables, and notes."""
    if spec.distributions or set(spec.undeclared) <= set(spec.latents):
        return spec, ()
    spec, notes = with_data_levels(spec, table, spec.queries, na=na)
    return spec, (
        *notes,
        "A missing value is taken to be one of those levels. If it may be another, list them all "
        "under [variables] in a model file: the range may then be wider.",
    )
