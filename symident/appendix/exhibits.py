"""A table and a figure as plain frozen data, which `rendering` and `plotting` turn into files.

Text is always text: the renderers escape it. Mathematics goes in a `Math`, and a simulated number
with its Monte Carlo error in a `Measured`. Numbers stay numbers, so that the JSON has them in full.

A simulation study is a module of this package (`criss_cross_study`, `mediation_study`) with

    def exhibits(replicates: int | None, runner: Runner, seed: int) -> list[Exhibit]: ...

`replicates` is 2 or more, or None for the study's own default. The study runs its replicates
through `runner.map`, gives the same answer however they are split, prints and writes nothing, and
imports no matplotlib. Each exhibit's notes state the design, the number of replicates, any that
failed, and that the data are simulated.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any


@dataclass(frozen=True)
class Math:
    """A formula: as symident writes it, and for LaTeX's math mode."""

    text: str
    latex: str


@dataclass(frozen=True)
class Measured:
    """A simulated number and its Monte Carlo standard error, shown as "value (error)"."""

    value: float
    error: float

    @classmethod
    def mean(cls, draws: Any) -> "Measured":
        """Measure the mean of an array of two or more finite numbers."""
        return cls(float(draws.mean()), float(draws.std(ddof=1)) / len(draws) ** 0.5)

    @classmethod
    def spread(cls, draws: Any) -> "Measured":
        """Measure their standard deviation. The error allows for heavy tails."""
        sd = float(draws.std(ddof=1))
        return cls(sd, sd and cls.mean((draws - draws.mean()) ** 2).error / (2 * sd))


Cell = str | int | float | Fraction | Math | Measured | tuple["Cell", ...] | None
"""A tuple shows as a list with commas. None and NaN show as a dash, and are null in JSON."""


@dataclass(frozen=True)
class Table:
    """A table of any size: LaTeX wraps its cells, and splits it across pages or by columns."""

    name: str
    """Lower-case words and hyphens, such as "criss-cross-table-1". It names the files."""
    title: str
    columns: Sequence[str | Math]
    rows: Sequence[Sequence[Cell]]
    notes: Sequence[str] = ()
    digits: int = 4
    """The decimal places of a float. One that would show as zero gets an exponent."""
    keys: int = 1
    """The number of leading columns that name a row, repeated if the table is split."""

    def __post_init__(self) -> None:
        if any(len(row) != len(self.columns) for row in self.rows):
            raise ValueError(f"A row of {self.name} does not have {len(self.columns)} cells.")


@dataclass(frozen=True)
class Curve:
    """Points joined by a line, with error bars of these half-lengths if there are any."""

    label: str
    x: Sequence[float]
    y: Sequence[float]
    errors: Sequence[float] = ()


@dataclass(frozen=True)
class Boxes:
    """A box plot of one sample at each place. A panel's `Boxes` stand side by side.

    A value that is not finite, as from a failed fit, is left out.
    """

    label: str
    places: Sequence[str]
    samples: Sequence[Sequence[float]]


@dataclass(frozen=True)
class Panel:
    """One pair of axes. Labels are plain text, and may hold Greek letters."""

    title: str
    series: Sequence[Curve] | Sequence[Boxes]
    x_label: str = ""
    y_label: str = ""
    reference: float | None = None
    """The height of a dashed line, such as the true value."""


@dataclass(frozen=True)
class Figure:
    """A grid of panels, with one legend. Series that share a label share a colour."""

    name: str
    title: str
    panels: Sequence[Panel] = ()
    notes: Sequence[str] = ()
    across: int = 2
    """The number of panels in a row."""
    draw: Callable[[], Any] | None = None
    """In place of panels: a function that returns a matplotlib figure."""


Exhibit = Table | Figure
