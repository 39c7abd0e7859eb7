"""Draw a `Plot` with matplotlib, from the extra `plot`."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING

from symident.appendix.exhibits import Panel, Plot
from symident.report.figures import OPEN_AXES, blank

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.patches import Patch

# The palette of Okabe and Ito, which readers with colour blindness can tell apart.
_COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00")
_STYLE = {"font.size": 8, **OPEN_AXES}
_WIDTH = 7.0


def draw(plot: Plot) -> "Figure":
    if plot.draw:
        return plot.draw()
    across = min(plot.across, len(plot.panels))
    down = math.ceil(len(plot.panels) / across)
    labels = dict.fromkeys(series.label for panel in plot.panels for series in panel.series)
    colours = {label: _COLOURS[i % len(_COLOURS)] for i, label in enumerate(labels)}
    height = min(9.0, down * min(3.0, max(1.9, 0.8 * _WIDTH / across)) + 0.4)
    with blank(_WIDTH, height, _STYLE) as canvas:
        marks: dict[str, Patch] = {}
        for i, panel in enumerate(plot.panels, 1):
            marks |= _panel(canvas.add_subplot(down, across, i), panel, colours, across)
        if len(marks) > 1:
            canvas.legend(marks.values(), marks, loc="outside lower center", ncols=4, frameon=False)
    return canvas


def _panel(
    axes: "Axes", panel: Panel, colours: Mapping[str, str], across: int
) -> dict[str, "Patch"]:
    """Draw a panel, and return a mark for each of its series."""
    axes.set(title=panel.title, xlabel=panel.x_label, ylabel=panel.y_label)
    if panel.reference is not None:
        axes.axhline(panel.reference, color="0.4", linestyle="--", linewidth=0.8)
    marks = {}
    places = [*dict.fromkeys(place for series in panel.series for place in series.places)]
    step = 0.8 / len(panel.series)
    for k, series in enumerate(panel.series):
        colour = colours[series.label]
        marks[series.label] = axes.boxplot(
            [[value for value in sample if math.isfinite(value)] for sample in series.samples],
            positions=[places.index(p) - 0.4 + (k + 0.5) * step for p in series.places],
            widths=0.8 * step,
            manage_ticks=False,
            patch_artist=True,
            showcaps=False,
            boxprops={"facecolor": colour, "linewidth": 0.6},
            whiskerprops={"linewidth": 0.6},
            medianprops={"color": "black", "linewidth": 0.8},
            flierprops={"markersize": 1.5, "markeredgecolor": colour},
        )["boxes"][0]
    if len(places) * max(map(len, places)) > 80 / across:
        axes.set_xticks(range(len(places)), places, rotation=45, ha="right", rotation_mode="anchor")
    else:
        axes.set_xticks(range(len(places)), places)
    axes.set_xlim(-0.5, len(places) - 0.5)
    return marks
