"""Tipping points: the values of a known quantity at which an interval reaches the null.

Each end of the interval is followed apart, so an interval that passes over the null between two
points of a grid gives both of its crossings. A crossing is found by Brent's method on refits.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import Literal

from symident.estimate.estimates import Estimate

End = Literal["lower", "upper"]

_ENDS: tuple[End, End] = ("lower", "upper")
_PRECISION, _NOISY_PRECISION = 1e-4, 1e-2
"""How closely a crossing is found, as a share of the step between its two points."""


@dataclass(frozen=True)
class TippingPoint:
    """A value at which one end of a 95% interval reaches the null.

    Attributes
    ----------
    value : float
    end : {"lower", "upper"}
    excludes_above : bool
        Whether the interval excludes the null just above this value, and not just below it.
    """

    value: float
    end: End
    excludes_above: bool


@dataclass(frozen=True)
class Tipping:
    """Where the interval of one estimate reaches the null, along one line of a grid.

    Attributes
    ----------
    term : str
        The estimate's name.
    null : float
    along : str
        The name in the grid that varies.
    span : tuple of float
        Its least and greatest values in the grid.
    held : mapping of str to float
        The values of the grid's other names.
    points : tuple of TippingPoint
        In rising order. There may be none, or several.
    gaps : tuple of pairs of float
        The stretches that were not searched, as some value in each has no interval.
    excludes : bool or None
        Whether the intervals at the grid's points exclude the null. None if only some do, or if
        there are no intervals.
    """

    term: str
    null: float
    along: str
    span: tuple[float, float]
    held: Mapping[str, float]
    points: tuple[TippingPoint, ...]
    gaps: tuple[tuple[float, float], ...]
    excludes: bool | None


class _NoIntervalError(Exception):
    pass


def search(
    term: str,
    null: float,
    along: str,
    values: Sequence[float],
    held: Mapping[str, float],
    estimate_at: Callable[[float], Estimate | None],
    is_noisy: bool = False,
) -> Tipping:
    """Search between some rising values. `estimate_at` refits, and remembers its fits.

    A fit that `is_noisy` has a Monte Carlo error, and is not worth a close search.
    """

    def clearance(value: float, end: End) -> float:
        """How far an end keeps the null outside. It is below 0 if the end only touches it."""
        reached = getattr(estimate_at(value), end, None)
        if reached is None:
            raise _NoIntervalError
        distance: float = reached - null if end == "lower" else null - reached
        return distance or -math.ulp(0.0)

    points: list[TippingPoint] = []
    unsearched = []
    for step in pairwise(values):
        try:
            points += _crossings(clearance, *step, _NOISY_PRECISION if is_noisy else _PRECISION)
        except _NoIntervalError:
            unsearched.append(step)
    gaps = []
    for is_gap, steps in groupby(pairwise(values), unsearched.__contains__):
        if is_gap:
            lows, highs = zip(*steps, strict=True)
            gaps.append((lows[0], highs[-1]))
    states = {excludes(estimate_at(value), null) for value in values} - {None}
    points.sort(key=lambda point: point.value)
    everywhere = states.pop() if len(states) == 1 else None
    span = values[0], values[-1]
    return Tipping(term, null, along, span, held, tuple(points), tuple(gaps), everywhere)


def excludes(estimate: Estimate | None, null: float) -> bool | None:
    """Say whether an interval excludes the null, or return None if there is no interval."""
    if estimate is None or estimate.lower is None or estimate.upper is None:
        return None
    return not estimate.lower <= null <= estimate.upper


def _crossings(
    clearance: Callable[[float, End], float], low: float, high: float, precision: float
) -> Iterator[TippingPoint]:
    for end in _ENDS:
        is_clear = clearance(high, end) > 0
        if (clearance(low, end) > 0) != is_clear:
            from scipy.optimize import brentq

            tolerance = precision * (high - low)
            root = brentq(clearance, low, high, args=(end,), xtol=tolerance, disp=False)
            yield TippingPoint(round(root, 1 - math.floor(math.log10(tolerance))), end, is_clear)
