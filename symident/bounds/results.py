"""What `bounds` returns."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from symident.errors import InputError

Pair = tuple[float, float]


@dataclass(frozen=True)
class Range:
    """What is known of the values that one number takes over the laws that fit."""

    query: str
    lower: float
    upper: float
    """The outer range: no law that fits lies outside it. An end may be infinite."""
    attained: Pair | None
    """The least and greatest values at the laws found, or None if none gives the number a value."""
    proved: Pair
    """The outer range that rests on no floating-point result. It is wider only where a formula or
    SCIP gave the end."""
    closed: bool
    """Whether the outer and the attained range agree within the tolerance."""
    method: str
    laws: tuple[Mapping[str, float], ...] = field(default=(), repr=False)
    """The table entries of the two laws that attain the ends."""
    curve: tuple[tuple[float, "Range"], ...] = field(default=(), repr=False)
    """Values of the sensitivity parameter, each with the range that is left at that value."""

    def to_dict(self) -> dict[str, Any]:
        return {
            "lower": _finite(self.lower),
            "upper": _finite(self.upper),
            "attained": self.attained and [*map(_finite, self.attained)],
            "proved": [*map(_finite, self.proved)],
            "closed": self.closed,
            "method": self.method,
        }


@dataclass(frozen=True)
class ObservedLaw:
    """How the observed law behind the ranges stands to the counts."""

    kind: Literal["exact", "maximum-likelihood"]
    tolerance: float
    """The outer range covers every observed law whose cells are this close to it."""
    misfit_proved: bool = False
    """Whether it was proved that no law fits the counts exactly."""
    deviance: float = 0.0
    largest_change: float = 0.0
    """The most that a cell's probability differs from its share of the counts."""
    on_boundary: bool = False
    starts: int = 0
    """The number of starts from which the likelihood was maximised."""
    in_model: bool = True
    """False if this law has the model's independences, but no law of its latents was found that
    gives it."""


@dataclass(frozen=True)
class Bounds:
    """The ranges of a query's numbers. A query with one number has that range's attributes."""

    ranges: tuple[Range, ...]
    observed_law: ObservedLaw | None
    """None if time ran out before a law was fitted."""
    against: str | None = None
    """The sensitivity parameter of the curves."""
    timed_out: bool = False
    notes: tuple[str, ...] = ()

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
    def closed(self) -> bool:
        return all(own.closed for own in self.ranges)

    def __getitem__(self, query: str) -> Range:
        """Return the range of one cell, such as P(Y=1 | X=0). Spaces do not matter."""
        ranges = {"".join(own.query.split()): own for own in self.ranges}
        return ranges["".join(query.split())]

    def to_dicts(self) -> list[dict[str, Any]]:
        """Return an object for each number. An infinite end is None."""
        shared = {
            "observed_law": self.observed_law and vars(self.observed_law).copy(),
            "timed_out": self.timed_out,
            "notes": list(self.notes),
        }
        return [
            {"query": own.query, **own.to_dict(), **shared, "laws": list(map(dict, own.laws))}
            | (
                {"against": self.against, "curve": [{"at": x, **r.to_dict()} for x, r in own.curve]}
                if self.against
                else {}
            )
            for own in self.ranges
        ]

    def to_json(self) -> str:
        """Return a line for each number."""
        return "\n".join(json.dumps(line, allow_nan=False) for line in self.to_dicts())

    def plot(self) -> Any:
        """Return a matplotlib figure of the curves."""
        from symident.report.bounds_plot import figure

        return figure(self)

    def __str__(self) -> str:
        from symident.report.bounds import describe

        return describe(self)

    @property
    def _only(self) -> Range:
        if len(self.ranges) > 1:
            raise InputError(
                f"The query has {len(self.ranges)} numbers. Use `ranges`, or pick one, as in "
                f'result["{self.ranges[0].query}"].'
            )
        return self.ranges[0]


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None
