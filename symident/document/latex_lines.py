"""Text for a line of LaTeX, and an estimate of its width in characters."""

import math
import re
from functools import lru_cache
from typing import assert_never

from symident.document import blocks, breaking, escaping, maths
from symident.document.blocks import Text

_LONG_WORD = 24
_SLACK = 12
"""Room for the signs and brackets that stay on a line with a piece of a formula."""


@lru_cache(maxsize=4_096)
def inline(text: Text) -> str:
    """Escape text, and let a very long word or formula break."""
    match text:
        case str():
            first, *runs = re.split(rf"(\S{{{_LONG_WORD}}})(?=\S)", text)
            written = escaping.latex(first)
            for word, rest in zip(runs[::2], runs[1::2], strict=True):
                written += rf"{escaping.latex(word)}\allowbreak{{}}{escaping.latex(rest)}"
            return written
        case tuple():
            return "".join(map(inline, text))
        case blocks.Math():
            return f"${maths.for_pdflatex(maths.breakable(text))}$"
        case blocks.Number():
            if text.text == "-":
                return "--"
            written = re.sub(r"e\+?(-?)0*(\d+)", r"\\cdot10^{\1\2}", text.text)
            return "$" + written.replace(" ", r"\ ").replace("inf", r"\infty") + "$"
        case blocks.Code():
            return rf"\texttt{{{escaping.latex(text.text)}}}".replace(r"\_", r"\char95{}")
        case blocks.Strong():
            return rf"\textbf{{{inline(text.text)}}}"
        case blocks.Link() | blocks.Abridged():
            return inline(text.text)
    assert_never(text)


def environment(name: str, lines: list[str], argument: str = "") -> str:
    return "\n".join([rf"\begin{{{name}}}{argument}", *lines, rf"\end{{{name}}}"])


def caption(block: blocks.Table | blocks.Figure) -> str:
    label = rf"\label{{{block.label}}}" if block.label else ""
    return rf"\caption{{{inline(block.title)}}}{label}"


def notes(block: blocks.Table | blocks.Figure) -> list[str]:
    if not block.notes:
        return []
    return [rf"\footnotesize\raggedright {' '.join(map(inline, block.notes))}\par"]


@lru_cache(maxsize=4_096)
def width(text: Text) -> float:
    """Return the width on one line. A capital or a sign counts as more than one character."""
    match text:
        case str():
            wide = sum(c.isupper() or c in "mw=<>+%&@#" for c in text)
            return len(text) + 0.8 * wide + 9 * sum(c > "\u2122" for c in text) + 0.5
        case tuple():
            return sum(map(width, text)) or 1
        case blocks.Math():
            return breaking.width(maths.breakable(text))
        case blocks.Number():
            return len(text.text) + 0.7 * text.text.count("-") + 2.5 * text.text.count("e")
    return width(text.text)


@lru_cache(maxsize=4_096)
def least_width(text: Text) -> float:
    """Return the width when wrapped as tightly as can be."""
    match text:
        case str():
            return max(map(width, re.findall(rf"\S{{1,{_LONG_WORD}}}", text)), default=1)
        case tuple():
            return max(map(least_width, text), default=0) + 1
        case blocks.Math():
            source = maths.breakable(text)
            if r"\allowbreak" in source:
                return min(
                    breaking.width(source), max(_LONG_WORD, max(breaking.pieces(source)) + _SLACK)
                )
            return min(breaking.width(source), maths.LONG_FORMULA)
        case blocks.Number():
            return width(text)
    return least_width(text.text)


def height(text: Text, room: float) -> float:
    """Return the number of lines in a column of this width. A fraction takes two."""
    lines = math.ceil(width(text) / room)
    is_tall = isinstance(text, blocks.Math) and r"\frac" in maths.breakable(text)
    return 2 * lines if is_tall else lines
