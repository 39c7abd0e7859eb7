"""What every matplotlib figure shares: the canvas, and the file that it is saved as."""

import io
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from symident.errors import InputError
from symident.extras import need

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_METADATA = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}

BLUE, ORANGE = "#0072B2", "#D55E00"
OPEN_AXES = {"axes.spines.top": False, "axes.spines.right": False}


def library() -> ModuleType:
    matplotlib: ModuleType = need("matplotlib", "plot", "Drawing a figure")
    return matplotlib


@contextmanager
def blank(width: float, height: float, style: Mapping[str, object]) -> Iterator["Figure"]:
    """Yield a figure of this size in inches, on which users' text is not read as mathematics."""
    with library().rc_context({"font.size": 9, "text.parse_math": False, **style}):
        from matplotlib.figure import Figure

        yield Figure((width, height), layout="constrained")


@contextmanager
def panels(count: int) -> Iterator[tuple["Figure", list["Axes"]]]:
    """Yield a figure and its panels, and then add one legend for all that they label."""
    across = min(count, 3 if count > 4 else 2)
    down = math.ceil(count / across)
    size = (5.6, 4.0) if count == 1 else (3.5 * across, 2.7 * down + 0.4)
    with blank(*size, OPEN_AXES | {"axes.formatter.useoffset": False}) as canvas:
        each = [canvas.add_subplot(down, across, k + 1) for k in range(count)]
        yield canvas, each
        pairs = (zip(*axes.get_legend_handles_labels(), strict=True) for axes in each)
        if marks := {label: mark for pair in pairs for mark, label in pair}:
            canvas.legend(marks.values(), marks, loc="outside lower center", ncols=4, frameon=False)


def file_format(path: Path) -> str:
    """Return the format that a file's name asks for, having checked that it can be drawn."""
    kind = path.suffix.lower()[1:]
    if kind not in _METADATA:
        raise InputError(f"The name of the figure, {path}, must end in .png, .svg or .pdf.")
    library()
    return kind


def to_bytes(drawn: "Figure", kind: str) -> bytes:
    """Return a figure's file, the same from run to run."""
    stream = io.BytesIO()
    with library().rc_context({"svg.hashsalt": "symident"}):
        drawn.savefig(stream, format=kind, dpi=150, metadata=_METADATA[kind])
    return stream.getvalue()
