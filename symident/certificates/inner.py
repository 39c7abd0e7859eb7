"""Arguments that are made in another model, of tables alone. Each holds that model's keys."""

from msgspec import Struct

from symident.model.expressions import Names
from symident.serialize import Json


class InCore(Struct, frozen=True, tag="core", tag_field="kind"):
    """Some `steps` give a query in the nodes that are left, at each value of the `strata`.

    Any other node that the `model` lacks is summed out.
    """

    model: dict[str, Json]
    query: str
    strata: Names
    steps: tuple[dict[str, Json], ...]


class InTables(Struct, frozen=True, omit_defaults=True, tag="tables", tag_field="kind"):
    """Finite families are written as tables, with the equations that cut the families out.

    Attributes
    ----------
    model : dict
    cells : tuple of str
        If the query names parameters, each of its cells as a query about the tables.
    parameters : dict of str to str
        The same for values of the parameters that give the tables, if they have formulas.
    point : dict of str to float
        A valid value of each parameter and free entry. The checker draws its own near it.
    steps : tuple of dict
        If the query has one value, the steps that give it in the tables.
    twins : dict or None
        If it has several isolated values, two laws of the tables that show so.
    """

    model: dict[str, Json]
    cells: Names
    parameters: dict[str, str]
    point: dict[str, float]
    steps: tuple[dict[str, Json], ...] = ()
    twins: dict[str, Json] | None = None
