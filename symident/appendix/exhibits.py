"""The numbers behind an appendix's tables and plots.

An exhibit keeps its values in full, for Python and for JSON. `block` rounds them into a block of
the document model, which every written format comes from.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from numbers import Integral
from typing import TYPE_CHECKING

from symident.document import blocks
from symident.document.blocks import Math, Number, Text
from symident.report.figures import OPEN_AXES, blank
from symident.serialize import Json, to_finite

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.patches import Patch

NOT_DRAWN = "This figure is drawn only with --out and the extra plot."

# The palette of Okabe and Ito, which readers with colour blindness can tell apart.
_COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00")
_STYLE = {"font.size": 8, **OPEN_AXES}
_WIDTH = 7.0


@dataclass(frozen=True)
class Measured:
    """A simulated number, shown as "value (error)".

    Attributes
    ----------
    value : float
    error : float
        Its Monte Carlo standard error.
    """

    value: float
    error: float


Cell = str | int | float | Fraction | Math | Measured | tuple["Cell", ...] | None
"""A tuple shows as a list with commas. None and NaN show as a dash, and are null in JSON."""


@dataclass(frozen=True)
class ValueTable:
    """A table of an appendix.

    Attributes
    ----------
    name : str
        Lower-case words and hyphens, such as "criss-cross-table-1". It names the files.
    title : str
    columns : sequence of str or Math
    rows : sequence of sequences
        A cell is text, a number, a formula (`Math`), a `Measured`, a tuple of those, or None.
    notes : sequence of str
    digits : int
        The decimal places that a float is shown with.
    keys : int
        The number of leading columns that name a row, repeated if LaTeX splits the table.
    """

    name: str
    title: str
    columns: Sequence[str | Math]
    rows: Sequence[Sequence[Cell]]
    notes: Sequence[str] = ()
    digits: int = 4
    keys: int = 1

    def __post_init__(self) -> None:
        if any(len(row) != len(self.columns) for row in self.rows):
            raise ValueError(f"A row of {self.name} does not have {len(self.columns)} cells.")

    def block(self, ending: str | None = None) -> blocks.Table:
        """Return the table as it is shown. It has no image, so the `ending` of one is not used."""
        rows = [[_shown(cell, self.digits) for cell in row] for row in self.rows]
        layout = [
            blocks.Column("right" if all(isinstance(cell, Number) for cell in column) else "left")
            for column in zip(*rows, strict=True)
        ]
        return blocks.Table(
            [self.columns],
            rows,
            layout,
            title=self.title,
            notes=self.notes,
            label=self.name,
            keys=self.keys,
        )

    def to_dict(self) -> dict[str, Json]:
        """Return the table as its JSON has it. Formulas and fractions are exact text."""
        heading = {"kind": "table", "name": self.name, "title": self.title, "notes": self.notes}
        return heading | {"columns": _stored(self.columns), "rows": _stored(self.rows)}


@dataclass(frozen=True)
class Boxes:
    """A box plot of one sample at each place. A panel's `Boxes` stand side by side.

    Attributes
    ----------
    label : str
        Series that share a label share a colour.
    places : sequence of str
    samples : sequence of sequences of float
        A value that is not finite, as from a failed fit, is left out.
    """

    label: str
    places: Sequence[str]
    samples: Sequence[Sequence[float]]


@dataclass(frozen=True)
class Panel:
    """One pair of axes.

    Attributes
    ----------
    title, x_label, y_label : str
        Plain text, which may hold Greek letters.
    series : sequence of Boxes
    reference : float or None
        The height of a dashed line, such as the true value.
    """

    title: str
    series: Sequence[Boxes]
    x_label: str = ""
    y_label: str = ""
    reference: float | None = None


@dataclass(frozen=True)
class Plot:
    """A figure of an appendix: a grid of panels, with one legend.

    Attributes
    ----------
    name, title, notes
        As for a `ValueTable`.
    panels : sequence of Panel
    across : int
        The number of panels in a row.
    draw : callable or None
        In place of panels: a function that returns a matplotlib figure.
    """

    name: str
    title: str
    panels: Sequence[Panel] = ()
    notes: Sequence[str] = ()
    across: int = 2
    draw: Callable[[], "Figure"] | None = None

    def file(self, ending: str) -> str:
        """Return the path of the image within an appendix's folder."""
        return f"figures/{self.name}.{ending}"

    def block(self, ending: str | None) -> blocks.Figure:
        """Return the figure as it is shown, with the image that has this ending, if any."""
        return blocks.Figure(
            title=self.title,
            notes=self.notes,
            label=self.name,
            file=self.file(ending) if ending else "",
            absent=NOT_DRAWN,
            height=0.45 if self.draw else 0.72,
        )

    def to_dict(self) -> dict[str, Json]:
        """Return the figure as its JSON has it, with the numbers that are plotted."""
        heading = {"kind": "figure", "name": self.name, "title": self.title, "notes": self.notes}
        return heading | {"panels": to_finite(self.panels)}


Exhibit = ValueTable | Plot


def _shown(cell: Cell, digits: int) -> Text:
    if isinstance(cell, str | Math):
        return cell
    if isinstance(cell, tuple):
        return blocks.joined([_shown(item, digits) for item in cell])
    if isinstance(cell, Measured):
        # Digits far below the error mean nothing, so such a value gets no exponent.
        value = round(cell.value, digits) if cell.error >= 10.0**-digits else cell.value
        estimate, error = Number.rounded(value, digits), Number.rounded(cell.error, digits)
        return Number(f"{estimate.text} ({error.text})")
    if isinstance(cell, Integral | Fraction):
        return Number(str(cell))
    return Number.rounded(cell, digits)


def _stored(cells: object) -> Json:
    if isinstance(cells, list | tuple):
        return [_stored(cell) for cell in cells]
    return cells.text if isinstance(cells, Math) else to_finite(cells)


def draw(plot: Plot) -> "Figure":
    """Draw a plot with matplotlib, from the extra `plot`."""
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
