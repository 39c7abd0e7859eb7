"""How a table is to be read: the columns that are not variables, and the codes for missing."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from symident.errors import InputError

Codes = str | float | Iterable[str | float] | Mapping[str, object] | None
"""Values that mean missing: `99` in every variable's column, or `income=99` in one."""


@dataclass(frozen=True)
class Reading:
    """The keywords of `fit` and `bounds` that bear on the table. All but `na` name a column."""

    counts: str | None = None
    weights: str | None = None
    na: Codes = ()
    id: str | None = None
    time: str | None = None
    strata: str | None = None
    cluster: str | None = None

    def __post_init__(self) -> None:
        for key in ("counts", "weights", "id", "time", "strata", "cluster"):
            name = getattr(self, key)
            if name is not None and not (isinstance(name, str | int) and name):
                raise InputError(f"Give `{key}` the name of one column of the data, as text.")

    @property
    def of_units(self) -> list[str]:
        """The columns that say how each unit was sampled."""
        names = (self.counts, self.weights, self.strata, self.cluster)
        return [name for name in names if name is not None]

    @property
    def columns(self) -> list[str]:
        return [*self.of_units, *(name for name in (self.id, self.time) if name is not None)]


PLAIN = Reading()
"""A row for each unit of a simple random sample."""
