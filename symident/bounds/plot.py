"""A query's range against a sensitivity parameter, drawn with matplotlib from the extra `plot`."""

import math
import textwrap
from typing import TYPE_CHECKING

import numpy as np

from symident.bounds.records import BoundsRecord, Range
from symident.errors import InputError
from symident.report.figures import BLUE, ORANGE, panels

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def figure(result: BoundsRecord) -> "Figure":
    """Return a figure with a panel for each number."""
    if result.against is None:
        raise InputError("A plot needs a curve. Ask for one with against=True, or name a quantity.")
    with panels(len(result.ranges)) as (canvas, each):
        for axes, cell in zip(each, result.ranges, strict=True):
            axes.set(xlabel=textwrap.fill(result.against, 50), ylabel=textwrap.fill(cell.query, 36))
            _panel(axes, cell)
    return canvas


def _panel(axes: "Axes", cell: Range) -> None:
    values = [value for value, _ in cell.curve]
    outer = np.array([(part.lower, part.upper) for _, part in cell.curve]).reshape(-1, 2)
    attained = np.array([part.attained or (math.nan,) * 2 for _, part in cell.curve]).reshape(-1, 2)
    shown = np.r_[outer.ravel(), attained.ravel(), cell.lower, cell.upper]
    shown = shown[np.abs(shown) < 1e6]
    low, high = (shown.min(), shown.max()) if len(shown) else (0, 1)
    margin = 0.01 * max(1, abs(high)) if high - low < 1e-4 else 0.06 * (high - low)
    axes.set_ylim(low - margin, high + margin)
    # An infinite end runs off the panel.
    outer = np.clip(outer, low - 2 * margin, high + 2 * margin)
    axes.fill_between(values, *outer.T, facecolor=f"{BLUE}30", edgecolor=BLUE, label="outer range")
    points = np.repeat(values, 2), attained.ravel()
    axes.plot(*points, label="attained", color=BLUE, marker="o", markersize=3, linestyle="")
    for end in filter(math.isfinite, (cell.lower, cell.upper)):
        axes.axhline(end, color=ORANGE, linestyle="--", linewidth=0.9, label="over all values")
