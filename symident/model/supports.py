"""The values that a variable with no list of levels can take, and the pieces that cuts leave."""

import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

from symident.model.spec import Spec


@dataclass(frozen=True)
class Piece:
    """An open interval, in which None is no end; or one point, if the two ends are equal."""

    low: Fraction | None
    high: Fraction | None
    is_whole: bool = False
    """Whether it holds whole numbers only."""

    @property
    def is_point(self) -> bool:
        return self.low is not None and self.low == self.high

    def values(self, count: int) -> list[Fraction]:
        """Return this many of its values, or all if it has fewer. Plain ones come first."""
        low, high = self.low, self.high
        if low is not None and low == high:
            return [low]
        first = -math.inf if low is None else math.floor(low) + 1
        last = math.inf if high is None else math.ceil(high) - 1
        start = int(min(max(first, 0), last))
        near = [*range(start, start + count), *range(start - 1, start - count, -1)]
        whole = [Fraction(k) for k in near if first <= k <= last]
        if low is None or high is None or self.is_whole:
            return whole[:count]
        halves = (low + (high - low) / 2**k for k in itertools.count(1))
        values = itertools.chain(whole, (x for x in halves if x not in whole))
        return list(itertools.islice(values, count))


@dataclass(frozen=True)
class Support:
    """With the kind "any", each value may have a probability of its own."""

    kind: Literal["any", "real", "positive", "count"] = "any"
    atoms: tuple[Fraction, ...] = ()
    """The values that have a probability, beside a density."""
    is_share: bool = False
    """Whether its values are below 1."""

    def holds(self, x: Fraction) -> bool:
        if self.kind == "count":
            return x >= 0 and x.denominator == 1
        if self.is_share and x >= 1:
            return False
        return self.kind != "positive" or x > 0 or x in self.atoms

    def has_mass(self, x: Fraction) -> bool:
        return self.holds(x) if self.kind in ("any", "count") else x in self.atoms

    def pieces(self, cuts: Iterable[Fraction]) -> list[Piece]:
        """Return the cuts, and the intervals between them, that can have a probability."""
        is_bounded = self.kind in ("positive", "count")
        points = {*cuts, *self.atoms}
        inner = sorted({x for x in points if x > 0} | {Fraction(0)} if is_bounded else points)
        ends: list[Fraction | None] = [*inner, None] if is_bounded else [None, *inner, None]
        if self.is_share:
            ends = [*(x for x in inner if x < 1), Fraction(1)]
        intervals = (Piece(*pair, self.kind == "count") for pair in itertools.pairwise(ends))
        return [Piece(x, x) for x in inner if self.has_mass(x)] + [
            piece for piece in intervals if piece.values(1)
        ]


def support_of(spec: Spec, name: str, as_cause: bool = False) -> Support:
    """Return what the model says of a scalar's values. Of a vector's, nothing is used.

    `as_cause` is for a parent in a formula, which is continuous unless it is declared otherwise.
    """
    node, law = spec.nodes[name], spec.distributions.get(name)
    if law and law.kind and not node.dimension:
        return Support(law.kind, tuple(Fraction(x) for (x,) in law.points), law.is_share)
    return Support("real" if node.continuous or as_cause else "any")
