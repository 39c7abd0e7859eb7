"""Give each range its confidence interval, or say why it has none."""

import contextlib
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from symident import budget
from symident.bounds.layers import Case, Estimand, LayeredModel
from symident.bounds.ranges import SIGNS, Ends, FeasibleSet, evident_limits
from symident.bounds.records import Pair, Range
from symident.bounds.steps import Quantity
from symident.bounds.tally import Tally
from symident.errors import OutOfTimeError
from symident.model.names import listing

if TYPE_CHECKING:
    from symident.bounds.confidence import Region

Number = tuple[Estimand, Range, Sequence[Ends]]
"""A number with its range, and its ends in each case."""

_RESTARTS = 2


def with_intervals(
    model: LayeredModel, tally: Tally, cases: Sequence[Case], numbers: Sequence[Number]
) -> tuple[tuple[Range, ...], list[str]]:
    """Return the ranges, and notes on the intervals that are left out."""
    ranges, layer = [span for _, span, _ in numbers], -1 if model.fits_inner else 0
    feasible = cases[0][layer]
    laws = (end.law for _, _, by_case in numbers for ends in by_case for end in ends)
    fitting = [*feasible.points, *(law[1] for law in laws if law and law[0] is model.cube)]
    reason = ""
    if not tally.has_units:
        reason = "the table holds probabilities, not counts"
    elif model.spec.undeclared and model.fits_inner:
        reason = "an experiment beside a latent with no levels is fitted only by examples"
    elif not fitting:
        reason = "no law was found that fits"
    if reason:
        return tuple(ranges), [f"There is no confidence interval, since {reason}."]
    from symident.bounds.confidence import Region  # It loads scipy.

    region, failed = Region(feasible.fibre, tally, fitting[0]), []
    with contextlib.suppress(OutOfTimeError):
        for k, number in enumerate(budget.track("Finding confidence intervals", numbers)):
            ranges[k] = replace(ranges[k], interval=_interval(region, feasible, layer, number))
            failed += [] if ranges[k].interval else [ranges[k].query]
    late = [span.query for span in ranges if not span.interval and span.query not in failed]
    reasons = {"its search did not converge": failed, "its share of --timeout ran out": late}
    return tuple(ranges), [
        f"There is no confidence interval for {listing(names, 3)}, since {reason}."
        for reason, names in reasons.items()
        if names
    ]


def _interval(region: "Region", feasible: FeasibleSet, layer: int, number: Number) -> Pair | None:
    """An end that is still open moves the interval's end outward by its gap."""
    (estimand, span, by_case), cube = number, region.cube
    quantity, rng = Quantity(cube, estimand.expressions[layer]), np.random.default_rng(0)
    found = (law for ends in by_case for end in ends for law in (end.law, end.enclosing))
    laws = [law[1] for law in found if law and law[0] is cube] or feasible.points
    fibre, ends = feasible.fibre, []
    # Products and empty cells can each give the search several local ends.
    has_gaps = len(fibre.target.cells) < len(cube.cells)
    restarts = _RESTARTS if feasible.program.products else int(has_gaps or not laws)
    limits = evident_limits(estimand.expressions[-1])
    for sign, bound, limit in zip(SIGNS, (span.lower, -span.upper), limits, strict=True):
        if bound <= limit:
            ends.append(bound)
            continue
        values = np.nan_to_num([sign * quantity.value(law) for law in laws], nan=math.inf)
        starts = [laws[k] for k in np.argsort(values)[: len(by_case)]]
        starts += [fibre.start(rng, not attempt) for attempt in range(restarts)]
        least = region.least(quantity, sign, starts)
        if least is None:
            return None
        gap = max(values.min() - bound, 0) if (np.abs(values) < 1e100).any() else 0
        ends.append(max(min(least - gap, bound), limit))
    return float(f"{ends[0]:.10g}") + 0.0, 0.0 - float(f"{ends[1]:.10g}")
