"""What bounds take from a table besides its cells: the levels, and whether it holds counts."""

from symident.bounds.rounding import Masses
from symident.data.columns import number
from symident.data.levels import with_data_levels
from symident.data.matching import Codes
from symident.data.table import Table
from symident.errors import InputError
from symident.model.spec import Spec


def with_levels_shown(spec: Spec, table: Table, na: Codes) -> tuple[Spec, tuple[str, ...]]:
    """Return the model with the levels that the data show for its open variables, and notes."""
    if spec.distributions or set(spec.undeclared) <= set(spec.latents):
        return spec, ()
    spec, notes = with_data_levels(spec, table, na=na)
    return spec, (
        *notes,
        "A missing value is taken to be one of those levels. If it may be another, list them all "
        "under [variables] in a model file: the range may then be wider.",
    )


def refuse_unnamed_counts(spec: Spec, table: Table, masses: Masses) -> None:
    """Refuse to take each cell of a table of counts for one unit."""
    if set(masses.values()) != {1}:
        return
    taken = {table.find(name) for name in spec.nodes}
    for name in reversed(table.names):
        if name not in taken and all(number(cell) >= 0 for cell in table.frame[name]):
            raise InputError(
                f"No two rows are alike, so the data look like a table of counts. Add --counts "
                f"{name}. If each row is one unit, delete the column {name}."
            )
