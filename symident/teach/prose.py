r"""The topics' sentences, as text of the document model.

A sentence is written, and kept in the key, with `$math$`, `**bold**` and `` `typed text` ``. No
word of a user's is ever part of one.
"""

import re
from collections.abc import Iterable
from fractions import Fraction
from functools import lru_cache

from symident.document import plain
from symident.document.blocks import Code, Math, Strong, Text
from symident.document.maths import typeset
from symident.model.names import listing

_MARKED = re.compile(r"\$(.+?)\$|\*\*(.+?)\*\*|`(.+?)`")
_AS_TYPED = {
    r"\\tfrac\{(\d+)\}\{(\d+)\}": r"\1/\2",
    r"_\{(\w+)\}": r"_\1",
    r"\\to\b": "->",
    r"\\leftarrow\b": "<-",
    r"\\mid\b": "|",
    r"\\lbrace ": "{",
    r" \\rbrace": "}",
    " = ": "=",
    r"\\": "",
}


@lru_cache(maxsize=4_096)
def read(sentence: str) -> Text:
    pieces: list[Text] = []
    position = 0
    for match in _MARKED.finditer(sentence):
        pieces.append(sentence[position : match.start()])
        if match[1]:
            pieces.append(formula(match[1]))
        else:
            pieces.append(Strong(match[2]) if match[2] else Code(match[3]))
        position = match.end()
    return tuple(piece for piece in [*pieces, sentence[position:]] if piece)


def unmarked(sentence: str) -> str:
    r"""Write a sentence for a terminal or a spreadsheet.

    >>> unmarked(r"The edge $X \to R_{Y}$ is open.")
    'The edge X -> R_Y is open.'
    """
    return plain.inline(read(sentence))


@lru_cache(maxsize=16_384)
def tex(typed: str | int | Fraction) -> str:
    r"""Typeset what a student would type: a number, a formula or an edge.

    >>> print(tex("P(Y=1|X=0)*r01"), tex("X->R_Y"), tex(Fraction(2, 3)))
    P(Y = 1 \mid X = 0) r_{01} X \to R_{Y} \tfrac{2}{3}
    """
    if isinstance(typed, Fraction) and typed.denominator > 1:
        sign = "-" if typed < 0 else ""
        return rf"{sign}\tfrac{{{abs(typed.numerator)}}}{{{typed.denominator}}}"
    return r" \to ".join(typeset(Math(end)) or end for end in str(typed).split("->"))


def arrows(edges: Iterable[tuple[str, str]]) -> str:
    return maths(f"{a}->{b}" for a, b in edges)


def maths(items: Iterable[str]) -> str:
    """List typeset items in a sentence."""
    return listing((f"${tex(item)}$" for item in items), 99) or "nothing"


@lru_cache(maxsize=16_384)
def formula(source: str) -> Math:
    """Return LaTeX, together with what a student would type for it."""
    text = source
    for command, sign in _AS_TYPED.items():
        text = re.sub(command, sign, text)
    return Math(text, source)
