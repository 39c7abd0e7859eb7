"""What every answer shares: it describes itself once, and is printed or shown from that."""

from abc import ABC, abstractmethod
from typing import Protocol

from symident.document import plain
from symident.document.blocks import Document

HTML_WIDTH = 160
"""The width of a notebook's cell or a page, in characters."""


class Printer(Protocol):
    """What IPython hands to `_repr_pretty_`."""

    def text(self, text: str) -> None: ...


def as_printed(answer: object, printer: Printer, _: bool) -> None:
    """Show an answer in IPython as `print` does."""
    printer.text(str(answer))


class Described(ABC):
    """An answer that gives its text in a terminal, and its HTML in a notebook."""

    @abstractmethod
    def document(self, width: int = 80, everything: bool = False) -> Document:
        """Describe the answer, for any of the writers in `symident.document`.

        Parameters
        ----------
        width : int
            The room in characters, which may decide how a table is arranged.
        everything : bool
            Whether to include the details that `--all` prints.
        """

    def to_text(self, width: int = 80, everything: bool = False) -> str:
        """Return what the command prints.

        Parameters
        ----------
        width : int
            The number of characters at which lines are wrapped.
        everything : bool
            Whether to give long tables, numbers and formulas whole, as `--all` does.
        """
        return plain.write(self.document(width, everything), width, everything)

    def __str__(self) -> str:
        return self.to_text()

    def __init_subclass__(cls) -> None:
        # IPython would take a dataclass's own repr before a method of its base.
        setattr(cls, "_repr_pretty_", as_printed)  # noqa: B010

    def _repr_html_(self) -> str | None:
        from symident.document import html

        return html.cell(self.document(HTML_WIDTH))
