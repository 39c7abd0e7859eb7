"""What every matplotlib figure shares: the canvas, and the file that it is saved as."""

import io
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from symident.errors import InputError
from symident.extras import need

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_METADATA = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}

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
