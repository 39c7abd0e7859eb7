"""The words of the questions, from the jinja2 macros in templates/: a file for each topic.

A slot is written <<value>>, since LaTeX needs the braces. What a macro gives is cut at blank lines,
and the first mark of each piece says what it is:

    - item      a list
    $$ line     equations on lines of their own, aligned at &
    | a | b     a table, whose heading ends at the line |---
    @graph      the picture of the slot `diagram`, which must be given by name
    @prompt     what a part asks
    @wrong      what any wrong answer overlooks
    @reason     the same, and a paragraph of the worked solution too
    @slip       why the likeliest wrong number is wrong

Any other piece is a paragraph, as `prose` reads it. No word of a user's ever fills a slot.
"""

import re
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from jinja2.environment import TemplateModule

from symident.model.names import listing
from symident.teach import prose
from symident.teach.diagrams import Diagram
from symident.teach.problems import Inset, Passage, Words

_TEMPLATES = Environment(
    loader=PackageLoader("symident.teach"),
    variable_start_string="<<",
    variable_end_string=">>",
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {
    "tex": prose.tex,
    "maths": prose.maths,
    "arrows": prose.arrows,
    "braces": lambda members: rf"\lbrace {', '.join(members)} \rbrace",
    "listed": lambda lines: listing(lines.splitlines()),
}


def words(topic: str, macro: str, *slots: object, diagram: Diagram | None = None) -> Words:
    """Fill in a macro of a topic's template. Any diagram is its last slot."""
    text = getattr(_template(topic), macro)(*slots, *([diagram] if diagram else []))
    passages: list[Passage] = []
    labelled = {}
    for piece in re.split(r"\n\s*\n", text.strip()):
        mark, _, rest = _one_line(piece).partition(" ")
        if mark == "@graph":
            passages.append(Inset(diagram))
        elif mark == "@reason":
            passages.append(rest)
            labelled["wrong"] = rest
        elif mark in ("@prompt", "@wrong", "@slip"):
            labelled[mark.removeprefix("@")] = rest
        else:
            passages.append(_passage(mark, piece))
    return Words(passages, **labelled)


@cache
def introduction(topic: str) -> tuple[str, str]:
    """Return a topic's title, and the rules that make its questions exact."""
    exported = vars(_template(topic))
    return exported["title"], _one_line(exported["rules"]())


@cache
def _template(topic: str) -> TemplateModule:
    return _TEMPLATES.get_template(f"{topic}.txt").module


def _passage(mark: str, piece: str) -> Passage:
    if mark not in ("-", "$$", "|"):
        return _one_line(piece)
    lines = [_one_line(line) for line in f"\n{piece}".split(f"\n{mark}")[1:]]
    if mark == "|":
        rows = [[cell.strip() for cell in line.split("|")] for line in lines if line != "---"]
        return Inset(table=rows, heading=lines.index("---"))
    return Inset(bullets=lines) if mark == "-" else Inset(display=lines)


def _one_line(text: str) -> str:
    return " ".join(text.split())
