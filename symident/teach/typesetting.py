"""A worksheet as a LaTeX document, for amsmath, booktabs, geometry and TikZ."""

import re
from collections.abc import Mapping
from functools import lru_cache

from symident.document import escaping
from symident.report import pictures
from symident.report.diagram import lay_out
from symident.teach import pages
from symident.teach.diagrams import Diagram
from symident.teach.problems import Block
from symident.teach.worksheets import Worksheet

_PREAMBLE = r"""\documentclass[11pt]{article}
\usepackage[margin=2.3cm]{geometry}
\usepackage{amsmath,booktabs,tikz}
\setlength{\parindent}{0pt}
\setlength{\parskip}{0.6em}
\setlength{\emergencystretch}{3em}
\allowdisplaybreaks
\raggedbottom
\setlength{\jot}{6pt}
\makeatletter\@beginparpenalty=9999\makeatother
\newenvironment{solution}{\list{}{\leftmargin=1.6em\topsep=0pt\parsep=0.5em}\item}{\endlist}
\begin{document}"""


def latex(sheet: Worksheet, solutions: bool) -> str:
    title = escaping.latex(sheet.title) + ": worked solutions" * solutions
    parts = [
        _PREAMBLE,
        rf"{{\Large\bfseries {title}}}",
        rf"For {escaping.latex(sheet.student)}. Sheet \texttt{{{sheet.code}}}.",
        _text(pages.preface(sheet)),
    ]
    for question in pages.outline(sheet, solutions):
        # A question that would be split starts on a new page, if it can fit on one.
        parts += [r"\filbreak"] * (not solutions)
        parts += [rf"\subsection*{{{question.heading}}}", *map(_block, question.blocks)]
    return "\n\n".join([*parts, r"\end{document}"]) + "\n"


def _text(text: str) -> str:
    def typed(match: re.Match[str]) -> str:
        return rf"\texttt{{{escaping.latex(match[1])}}}".replace(r"\_", r"\char95{}")

    return re.sub(r"\*\*(.+?)\*\*", r"\\textbf{\1}", re.sub("`(.+?)`", typed, text))


def _block(block: Block) -> str:
    if isinstance(block, str):
        return _text(block)
    if "note" in block:
        return rf"{{\small\slshape {_text(block['note'])}\par}}"
    if "solution" in block:
        first, *rest = block["solution"]
        body = _block(first)
        for inner in rest:
            joined = "display" in inner if isinstance(inner, Mapping) else inner is rest[0]
            body += ("\n" if joined else "\n\n") + _block(inner)
        return _within("solution", body)
    if "bullets" in block:
        items = (rf"\item {_text(item)}" for item in block["bullets"])
        return _within("itemize", "\n".join([r"\setlength{\itemsep}{0pt}", *items]))
    if "display" in block:
        body = " \\\\\n".join(block["display"])
        return _within("align*" if "&" in body else "equation*", body)
    if "table" in block:
        rows = [" & ".join(map(_text, row)) + r" \\" for row in block["table"]]
        columns = "{l" + "c" * (len(block["table"][0]) - 1) + "}"
        heading, cells = rows[: block["heading"]], rows[block["heading"] :]
        lines = [r"\toprule", *heading, r"\midrule", *cells, r"\bottomrule"]
        return _within("center", _within("tabular", "\n".join(lines), columns))
    return _within("center", _picture(Diagram.of(block["graph"])))


def _within(name: str, body: str, argument: str = "") -> str:
    return f"\\begin{{{name}}}{argument}\n{body}\n\\end{{{name}}}"


@lru_cache(maxsize=512)
def _picture(diagram: Diagram) -> str:
    return pictures.tikz(lay_out(diagram.spec)).strip()
