"""The estimates of a grid against its values, drawn with matplotlib from the extra `plot`."""

import math
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from symident.errors import InputError
from symident.estimate.estimates import Estimate
from symident.estimate.records import FitRecord
from symident.estimate.tipping import Tipping, excludes
from symident.report.figures import BLUE, ORANGE, panels

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAX_PANELS = 12

_NONE = Estimate(math.nan)


def varying(axes: Mapping[str, Iterable[float]]) -> list[str]:
    """Return the names that a plot has as its axes."""
    names = [name for name, values in axes.items() if len(set(values)) > 1]
    if len(names) not in (1, 2):
        raise InputError('A plot needs a grid of one or two names that vary, such as "delta=0..8".')
    return names


def figure(fits: Sequence[FitRecord], found: Sequence[Tipping]) -> "Figure":
    """Return a figure with a panel for each estimate."""
    names = varying({name: [fit.grid[name] for fit in fits] for name in fits[0].grid})
    terms = list(dict.fromkeys(term for fit in fits for term in fit.estimates))
    if not terms:
        raise InputError("No point of the grid has an estimate, so there is nothing to plot.")
    if len(terms) > MAX_PANELS:
        raise InputError(f"A plot shows at most {MAX_PANELS} estimates. Choose some with --query.")
    fits = sorted(fits, key=lambda fit: [fit.grid[name] for name in names])
    places = np.array([[fit.grid[name] for fit in fits] for name in names])
    with panels(len(terms)) as (canvas, each):
        for axes, term in zip(each, terms, strict=True):
            estimates = [fit.estimates.get(term, _NONE) for fit in fits]
            own = [line for line in found if line.term == term]
            axes.set_xlabel(textwrap.fill(names[0], 50))
            axes.set_ylabel(textwrap.fill([*names, term][1], 40))
            if len(names) == 1:
                _curve(axes, places[0], estimates, own)
            else:
                axes.set_title(textwrap.fill(f"Contours of {term}", 45), fontsize="medium")
                _map(axes, places, estimates, own, names[1])
            absent = places[:, [math.isnan(e.estimate) for e in estimates]]
            if absent.size:
                heights = absent[1] if len(names) == 2 else [axes.get_ylim()[0]] * absent.size
                axes.plot(absent[0], heights, "x", color="0.3", label="no estimate")
    return canvas


def _curve(
    axes: "Axes", values: np.ndarray, estimates: Sequence[Estimate], found: Sequence[Tipping]
) -> None:
    middle, lower, upper = np.array([(e.estimate, e.lower, e.upper) for e in estimates], float).T
    axes.plot(values, middle, color=BLUE, marker="o", markersize=3, label="estimate")
    axes.fill_between(values, lower, upper, facecolor=f"{BLUE}30", label="95% interval")
    axes.vlines(values, lower, upper, color=f"{BLUE}50", linewidth=0.8)
    for line in found:
        low, high = axes.get_ylim()
        if 2 * low - high < line.null < 2 * high - low:  # A distant null would flatten the curve.
            axes.axhline(line.null, color="0.3", linewidth=0.8, label=f"null, {line.null:g}")
        for point in line.points:
            axes.axvline(point.value, color=ORANGE, linestyle="--", linewidth=0.9)
            axes.plot(point.value, line.null, "D", color=ORANGE, ms=5, label="tipping point")
            place = (point.value, 1), (0, 3), ("data", "axes fraction"), "offset points"
            axes.annotate(f"{point.value:.3g}", *place, ha="center", color=ORANGE)


def _map(
    axes: "Axes",
    places: np.ndarray,
    estimates: Sequence[Estimate],
    found: Sequence[Tipping],
    second: str,
) -> None:
    across, up = map(np.unique, places)
    heights = np.ma.masked_invalid([e.estimate for e in estimates]).reshape(len(across), len(up))
    if heights.max() > heights.min():
        contours = axes.contour(across, up, heights.T, colors="0.55", linewidths=0.7)
        axes.clabel(contours, colors="0.2", fontsize="small")
    axes.use_sticky_edges = False
    axes.margins(0.04)
    if not found:
        return
    null = found[0].null
    for state, face, words in ((True, BLUE, "excludes"), (False, "white", "holds")):
        marked = places[:, [excludes(e, null) is state for e in estimates]]
        if marked.size:
            label = f"95% interval {words} {null:g}"
            axes.plot(*marked, "o", color=BLUE, markerfacecolor=face, markersize=4, label=label)
    if tips := [(point.value, line.held[second]) for line in found for point in line.points]:
        axes.plot(*np.transpose(tips), "D", color=ORANGE, markersize=5, label="tipping point")
