"""What `bounds` returns."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from symident import serialize
from symident.bounds import description, plot
from symident.bounds.records import BoundsRecord, ObservedLaw, Pair, Range
from symident.document.blocks import Document
from symident.document.described import Described
from symident.errors import InputError
from symident.serialize import Json

if TYPE_CHECKING:
    from matplotlib.figure import Figure

__all__ = ["Bounds", "ObservedLaw", "Pair", "Range"]


class Bounds(BoundsRecord, Described):
    """The ranges of a query's numbers.

    Attributes
    ----------
    ranges : tuple of Range
        One for each number. `bounds["P(Y=1 | X=0)"]` picks one.
    lower, upper, attained, proved, method, laws, curve, interval
        Those of the only `Range`, if the query is one number.
    closed : bool
        Whether every outer range agrees with the attained one, within the tolerance.
    observed_law : ObservedLaw or None
        None if time ran out before a law was fitted.
    against : str or None
        The sensitivity parameter of the curves.
    timed_out : bool
        Whether time ran out, so that the true ranges may be narrower.
    notes : tuple of str
    """

    @property
    def lower(self) -> float:
        return self._only.lower

    @property
    def upper(self) -> float:
        return self._only.upper

    @property
    def attained(self) -> Pair | None:
        return self._only.attained

    @property
    def proved(self) -> Pair:
        return self._only.proved

    @property
    def method(self) -> str:
        return self._only.method

    @property
    def laws(self) -> tuple[Mapping[str, float], ...]:
        return self._only.laws

    @property
    def curve(self) -> tuple[tuple[float, Range], ...]:
        return self._only.curve

    @property
    def interval(self) -> Pair | None:
        return self._only.interval

    @property
    def closed(self) -> bool:
        return all(cell.closed for cell in self.ranges)

    def __getitem__(self, query: str) -> Range:
        """Return the range of one cell, such as P(Y=1 | X=0). Spaces do not matter."""
        ranges = {"".join(cell.query.split()): cell for cell in self.ranges}
        return ranges["".join(query.split())]

    def document(self, width: int = 80, everything: bool = False) -> Document:
        return description.describe(self)

    def to_dicts(self) -> list[dict[str, Json]]:
        """Return an object for each number. An infinite end is None."""
        shared = {key: getattr(self, key) for key in ("observed_law", "timed_out", "notes")}
        objects = []
        for cell in self.ranges:
            stored = {"query": cell.query, **cell.to_dict(), "interval": cell.interval}
            stored |= {**shared, "laws": cell.laws}
            if self.against:
                curve = [{"at": value, **part.to_dict()} for value, part in cell.curve]
                stored |= {"against": self.against, "curve": curve}
            objects.append(serialize.to_finite(stored))
        return objects

    def to_json(self) -> str:
        """Return a line of JSON for each number."""
        return "\n".join(map(serialize.to_json, self.to_dicts()))

    def plot(self) -> "Figure":
        """Return a matplotlib figure of the curves. It needs the extra `plot`."""
        return plot.figure(self)

    @property
    def _only(self) -> Range:
        if len(self.ranges) > 1:
            raise InputError(
                f"The query has {len(self.ranges)} numbers. Use `ranges`, or pick one, as in "
                f'result["{self.ranges[0].query}"].'
            )
        return self.ranges[0]
