"""The lemmas that proofs cite, read from the manual's pages in docs/lemmas."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from symident.document import maths
from symident.document.blocks import Block, Code, Display, Items, Paragraph, Strong, Text

_PACKAGE = Path(__file__).parent.parent
FOLDER = _PACKAGE / "lemmas" if (_PACKAGE / "lemmas").is_dir() else _PACKAGE.parent / "docs/lemmas"

_MARKUP = re.compile(
    r"\$(?P<math>[^$]+)\$|`(?P<code>[^`]+)`|\*\*(?P<strong>[^*]+)\*\*|\*(?P<term>\w[^*]*)\*"
    r"|\[(?P<words>[^\]]+)\]\((?P<link>[^)]+)\)"
)

Cite = Callable[[str], str]
"""Gives what a proof calls the lemma of some page."""


class Lemma(NamedTuple):
    """The parts of a lemma's page, in Markdown."""

    title: str
    statement: str
    proof: str


def names() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob("*.md"))


def read(name: str) -> Lemma:
    heading, _, rest = (FOLDER / f"{name}.md").read_text(encoding="utf-8").partition("\n")
    statement, _, proof = rest.partition("\n## Proof\n")
    return Lemma(heading.removeprefix("# "), statement, proof)


def as_blocks(markdown: str, cite: Cite) -> list[Block]:
    """Return paragraphs, lists and displays. A link to another lemma cites it."""
    blocks: list[Block] = []
    for k, piece in enumerate(markdown.split("$$")):
        if k % 2:
            blocks.append(Display([maths.from_latex(piece)]))
        else:
            blocks += (_prose(part.strip(), cite) for part in piece.split("\n\n") if part.strip())
    return blocks


def _prose(markdown: str, cite: Cite) -> Block:
    if markdown.startswith("- "):
        return Items([inline(item, cite) for item in markdown[2:].split("\n- ")], "bullet")
    return Paragraph(inline(markdown, cite))


def inline(markdown: str, cite: Cite) -> Text:
    return tuple(_pieces(" ".join(markdown.split()), cite))


def _pieces(line: str, cite: Cite) -> Iterator[Text]:
    position = 0
    for match in _MARKUP.finditer(line):
        yield line[position : match.start()]
        position = match.end()
        if match["math"]:
            yield maths.from_latex(match["math"])
        elif match["code"]:
            yield Code(match["code"])
        elif match["strong"]:
            yield Strong(inline(match["strong"], cite))
        else:
            yield inline(match["term"] or match["words"], cite)
        if (page := (match["link"] or "").removesuffix(".md")) and page in names():
            yield f" ({cite(page)})"
    yield line[position:]
