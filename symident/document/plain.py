"""A document as plain text for a terminal. Long lists and tables are cut short unless asked for."""

import itertools
import re
import textwrap
from collections.abc import Sequence
from typing import assert_never

from msgspec.structs import replace

from symident.document import blocks
from symident.document.blocks import Block, Column, Document, Text

_ALIGN = {"left": str.ljust, "center": str.center, "right": str.rjust}
_ITEM_HANG = 6
_ROWS_BELOW = 5
"""The most rows of a table that had no room beside its neighbour."""


def write(document: Document, width: int = 80, everything: bool = False) -> str:
    """Write blocks with a blank line between them, and prose wrapped at `width` characters.

    With `everything`, no list, table or `Abridged` text is cut short.
    """
    return "\n".join(_Writer(width, everything).apart(document))


def inline(text: Text) -> str:
    """Return text on one line, with no markup."""
    return _Writer(0, everything=False).inline(text)


def _wrap(text: str, width: int, first: str, rest: str) -> list[str]:
    """Break text into lines, but not inside a probability that fits on one."""

    def unbroken(match: re.Match[str]) -> str:
        return match[0].replace(" ", "\0") if len(match[1]) <= width - 16 else match[0]

    def spaced(word: re.Match[str]) -> str:
        """Let a product that is longer than a line break at its signs."""
        return re.sub(r"\)([*/])", r") \1 ", word[0]) if len(word[0]) > width else word[0]

    joined = re.sub(r"P\(([^()]+)\)", unbroken, re.sub(r"\S+", spaced, text))
    wrapper = textwrap.TextWrapper(
        width, first, rest, break_long_words=False, break_on_hyphens=False
    )
    return [line.replace("\0", " ") for line in wrapper.wrap(joined)]


class _Writer:
    def __init__(self, width: int, everything: bool) -> None:
        self.width = width
        self.everything = everything
        self.abridged = False

    def inline(self, text: Text) -> str:
        match text:
            case str():
                return text
            case tuple():
                return "".join(map(self.inline, text))
            case blocks.Abridged():
                if self.everything and text.full is not None:
                    return self.inline(text.full)
                self.abridged = True
        return self.inline(text.text)

    def apart(self, document: Document) -> list[str]:
        written = filter(None, map(self.block, document))
        return [line for lines in written for line in ["", *lines]][1:]

    def together(self, document: Document) -> list[str]:
        return [line for block in document for line in self.block(block)]

    def prose(self, text: Text, indent: int = 0, hang: int = 0) -> list[str]:
        return _wrap(self.inline(text), self.width, " " * indent, " " * hang)

    def block(self, block: Block) -> list[str]:
        match block:
            case blocks.Heading():
                return self.prose(block.text)
            case blocks.Paragraph():
                return self.prose(block.text, block.indent, block.hang)
            case blocks.Items():
                return self.items(block)
            case blocks.Display():
                return [line for formula in block.lines for line in self.displayed(formula)]
            case blocks.Matrix():
                return self.block(block.plain)
            case blocks.Table():
                return self.captioned(block, self.table(block))
            case blocks.SideBySide():
                return self.side_by_side(block.left, block.right)
            case blocks.Figure():
                return self.captioned(block, self.prose(block.absent))
            case blocks.Verbatim():
                return block.text.splitlines()
            case blocks.Group():
                return self.together(block.blocks)
            case blocks.Quote():
                return [f"  {line}".rstrip() for line in self.apart(block.blocks)]
            case blocks.Folded() if self.everything:
                return self.together(block.blocks)
            case blocks.Folded():
                self.abridged = True
                return []
            case blocks.IfAbridged():
                return self.prose(block.text) if self.abridged else []
        assert_never(block)

    def displayed(self, line: blocks.Math | blocks.Equation) -> list[str]:
        if isinstance(line, blocks.Math):
            return self.prose(line, 2, _ITEM_HANG)
        equation = self.prose((line.left, " = ", line.right), 2, _ITEM_HANG)
        return equation + self.prose(line.remark, _ITEM_HANG, _ITEM_HANG)

    def captioned(self, block: blocks.Table | blocks.Figure, body: list[str]) -> list[str]:
        notes = [line for note in block.notes for line in self.prose(note)]
        return [*self.prose(block.title), *body, *notes]

    def items(self, block: blocks.Items) -> list[str]:
        marker = "- " if block.marker == "bullet" else ""
        items = [self.prose((marker, item), 2, _ITEM_HANG) for item in block.items]
        if block.most and not self.everything and sum(map(len, items)) > block.most:
            short = _first_and_last(items, block.most)
            self.abridged |= short != items
            items = short
        return [line for item in items for line in item]

    def table(self, table: blocks.Table) -> list[str]:
        if not table.rows:
            return []
        most = None if self.everything else table.most
        lines = self.grid(replace(table, rows=blocks.abridge(table.rows, most)))
        if table.overflow == "stack" and max(map(len, lines)) > self.width:
            return self.stacked(table)
        return lines

    def grid(self, table: blocks.Table) -> list[str]:
        rows = replace(table, rows=[*table.head, *table.rows]).body
        cells = [[self.inline(cell) for cell in row.cells] for row in rows]
        layout = table.layout
        widths = [*map(_column_width, layout, zip(*cells, strict=True))]
        margin, lines = " " * table.indent, []
        for row, written in zip(rows, cells, strict=True):
            if len(written[0]) > widths[0]:
                lines.append(margin + written[0])
                written[0] = ""
            padded = [
                _ALIGN[column.align](cell, width)
                for column, cell, width in zip(layout, written, widths, strict=True)
            ]
            if table.overflow == "wrap":
                lead = margin + "".join(f"{cell}  " for cell in padded[:-1])
                lines += _wrap(written[-1], self.width, lead, " " * len(lead)) or [lead.rstrip()]
            else:
                lines.append((margin + "  ".join(padded)).rstrip())
            lines += self.together(row.details)
        return lines

    def stacked(self, table: blocks.Table) -> list[str]:
        """Keep the narrow rows in a grid, and give each cell of the others a line."""
        labels = [f"{self.inline(head)}:" for head in table.head[-1][1:]]
        span = max(map(len, labels))
        narrow, below = [], []
        for row in table.body:
            name, *cells = map(self.inline, row.cells)
            if len(name) + sum(map(len, cells)) <= self.width // 2:
                narrow.append(row)
                continue
            below.append(f"  {name}")
            for label, cell in zip(labels, cells, strict=True):
                below += self.prose(f"{label:<{span}} {cell}", _ITEM_HANG, _ITEM_HANG + span + 1)
        return self.grid(replace(table, rows=narrow)) + below

    def side_by_side(self, left: blocks.Table, right: blocks.Table) -> list[str]:
        first, second = self.table(left), self.table(right)
        if not first or not second:
            return first + second
        span = max(map(len, self.table(replace(left, overflow="run"))))
        if span + 3 + max(map(len, second)) > self.width:
            return [*first, "", *self.table(replace(right, most=_ROWS_BELOW))]
        pairs = itertools.zip_longest(first, second, fillvalue="")
        return [f"{a:<{span}}  |{b[1:]}".rstrip() for a, b in pairs]


def _column_width(column: Column, cells: Sequence[str]) -> int:
    width = max(column.least, *map(len, cells))
    return width if column.most is None else min(width, column.most)


def _first_and_last(items: list[list[str]], most: int) -> list[list[str]]:
    """Keep the first few items, and the last if there is room. A long item loses its middle."""
    items = [lines if len(lines) <= 4 else [*lines[:2], "      ...", lines[-1]] for lines in items]
    keeps_last = len(items) > 1 and len(items[0]) + len(items[-1]) < most
    leading, last = (items[:-1], items[-1]) if keeps_last else (items, [])
    totals = itertools.accumulate(map(len, leading))
    kept = max(1, sum(total < most - len(last) for total in totals))
    cut = leading[kept:]
    if sum(map(len, cut)) <= 1:
        return items
    more = f"  ... and {len(cut)} more"
    return [*leading[:kept], [f"{more} ..." if last else more], last]
