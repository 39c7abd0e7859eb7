"""Draw a `Figure` with matplotlib, from the extra `plot`."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from symident.appendix.exhibits import Boxes, Curve, Figure, Panel
from symident.report.figures import OPEN_AXES, blank, to_bytes

# The palette of Okabe and Ito, which readers with colour blindness can tell apart.
_COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00")
_STYLE = {"font.size": 8, **OPEN_AXES}
_WIDTH = 7.0


def pictures(figure: Figure) -> dict[str, bytes]:
    """Return a figure as PDF, for LaTeX, and as PNG, for Markdown."""
    drawn = draw(figure)
    return {kind: to_bytes(drawn, kind) for kind in ("pdf", "png")}


def draw(figure: Figure) -> Any:
    """Return a matplotlib figure."""
    if figure.draw:
        return figure.draw()
    across = min(figure.across, len(figure.panels))
    down = math.ceil(len(figure.panels) / across)
    labels = dict.fromkeys(series.label for panel in figure.panels for series in panel.series)
    colours = {label: _COLOURS[i % len(_COLOURS)] for i, label in enumerate(labels)}
    height = min(9.0, down * min(3.0, max(1.9, 0.8 * _WIDTH / across)) + 0.4)
    with blank(_WIDTH, height, _STYLE) as canvas:
        marks: dict[str, Any] = {}
        for i, panel in enumerate(figure.panels, 1):
            marks |= _panel(canvas.add_subplot(down, across, i), panel, colours)
        if len(marks) > 1:
            canvas.legend(marks.values(), marks, loc="outside lower center", ncols=4, frameon=False)
    return canvas


def _panel(axes: Any, panel: Panel, colours: Mapping[str, str]) -> dict[str, Any]:
    """Draw a panel, and return a mark for each of its series."""
    axes.set(title=panel.title, xlabel=panel.x_label, ylabel=panel.y_label)
    if panel.reference is not None:
        axes.axhline(panel.reference, color="0.4", linestyle="--", linewidth=0.8)
    marks = {}
    boxes = [series for series in panel.series if isinstance(series, Boxes)]
    places = [*dict.fromkeys(place for series in boxes for place in series.places)]
    every: Sequence[Curve | Boxes] = panel.series
    for k, series in enumerate(every):
        colour = colours[series.label]
        if isinstance(series, Curve):
            errors = series.errors if len(series.errors) else None
            marks[series.label] = axes.errorbar(
                series.x, series.y, errors, color=colour, marker="o", markersize=3, capsize=2
            )
            continue
        step = 0.8 / len(boxes)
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
    if places:
        crowded = len(places) * max(map(len, places)) > 80 / axes.get_gridspec().ncols
        slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
        axes.set_xticks(range(len(places)), places, **slant)
        axes.set_xlim(-0.5, len(places) - 0.5)
    return marks
