"""Tables and figures as booktabs LaTeX that stays on the page.

Widths are estimated in characters. A table that is too wide first wraps its cells, then takes
smaller type, and at last is split by columns. Every table may run over several pages.
"""

import re
from collections.abc import Sequence
from fractions import Fraction

from symident.appendix.exhibits import Cell, Exhibit, Figure, Math, Table
from symident.appendix.rendering import is_numeric, plain
from symident.views import escaping

PACKAGES = r"\usepackage{amsmath,amssymb,array,booktabs,graphicx,longtable}"
LONG_FORMULA = 36
"""A formula with more characters than this must be typeset so that it can break."""

_LINES = {r"\small": 96, r"\footnotesize": 104}
"""The characters in a line of 16 cm, at each size of type."""
_GAP = 2.6
_LONG_WORD = 24


def latex(exhibit: Exhibit, picture: str | None = None) -> str:
    """Return a fragment that needs `PACKAGES`. A figure shows the file `picture`, if it has one."""
    caption = rf"\caption{{{text(exhibit.title)}}}\label{{{exhibit.name}}}"
    notes = " ".join(map(text, exhibit.notes))
    if isinstance(exhibit, Figure):
        size = r"width=\linewidth,height=0.75\textheight,keepaspectratio"
        body = rf"\includegraphics[{size}]{{{picture}}}"
        lines = [r"\begin{figure}[!htbp]", r"\centering"]
        lines += [body if picture else r"This figure needs the extra \texttt{plot}.", caption]
        lines += [rf"\parbox{{\linewidth}}{{\footnotesize {notes}}}"] * bool(notes)
        return "\n".join([*lines, r"\end{figure}", ""])
    least, most = _widths(exhibit)
    size = next((s for s, line in _LINES.items() if _total(least) <= line), r"\footnotesize")
    lines = [
        rf"{{{size}\renewcommand{{\arraystretch}}{{1.3}}\setlength{{\LTcapwidth}}{{\linewidth}}"
    ]
    for number, part in enumerate(_parts(least, exhibit.keys, _LINES[size])):
        widths = _shared([least[i] for i in part], [most[i] for i in part], _LINES[size])
        kinds = [
            "lr"[is_numeric(exhibit, i)]
            if widths is None
            else _wrapping(is_numeric(exhibit, i), widths[k] / _LINES[size])
            for k, i in enumerate(part)
        ]
        lines += [r"\addtocounter{table}{-1}"] * bool(number)
        heading = rf"\caption[]{{{text(exhibit.title)} (further columns)}}" if number else caption
        lines += _longtable(exhibit, part, kinds, heading)
    lines += [rf"\nopagebreak\noindent{{\footnotesize\raggedright {notes}\par}}"] * bool(notes)
    return "\n".join([*lines, "}", ""])


def standalone(title: str, body: str) -> str:
    """Return a whole document for pdflatex."""
    lines = [r"\documentclass{article}", r"\usepackage[a4paper,margin=2.4cm]{geometry}", PACKAGES]
    lines += [
        r"\sloppy",
        r"\begin{document}",
        rf"\begin{{center}}\Large {text(title)}\end{{center}}",
    ]
    return "\n".join([*lines, "", body, r"\end{document}", ""])


def text(words: str) -> str:
    """Escape text, and let a very long word break."""
    pieces = re.split(rf"(\S{{{_LONG_WORD}}})(?=\S)", words)
    return "".join(escaping.latex(p) + r"\allowbreak{}" * (i % 2) for i, p in enumerate(pieces))


def _longtable(table: Table, part: Sequence[int], kinds: Sequence[str], caption: str) -> list[str]:
    # A row opens with \relax, or the rule or line break before it would take a [ for an option.
    header, *rows = (
        rf"\relax {' & '.join(_cell(row[i], table.digits) for i in part)} \\"
        for row in [table.columns, *table.rows]
    )
    head = [r"\toprule", header, r"\midrule"]
    return [
        rf"\begin{{longtable}}{{@{{}}{''.join(kinds)}@{{}}}}",
        rf"{caption} \\",
        *head,
        r"\endfirsthead",
        *head,
        r"\endhead",
        r"\bottomrule",
        r"\endfoot",
        *rows,
        r"\end{longtable}",
    ]


def _cell(cell: Cell, digits: int) -> str:
    if isinstance(cell, tuple):
        return ", ".join(_cell(item, digits) for item in cell)
    if isinstance(cell, Math):
        return f"${cell.latex}$"
    if isinstance(cell, str):
        return text(cell)
    written = plain(cell, digits)
    if written == "-":
        return "--"
    written = re.sub(r"e\+?(-?)0*(\d+)", r"\\cdot10^{\1\2}", written)
    return "$" + written.replace(" ", r"\ ").replace("inf", r"\infty") + "$"


def _wrapping(numeric: bool, share: float) -> str:
    side = r"\raggedleft" if numeric else r"\raggedright"
    return rf">{{{side}\arraybackslash}}p{{{share:.3f}\linewidth}}"


def _widths(table: Table) -> tuple[list[float], list[float]]:
    """Return each column's width when wrapped as tightly as can be, and when not wrapped."""
    columns = [*zip(table.columns, *table.rows, strict=True)]
    return (
        [max(_unbroken(cell, table.digits) for cell in column) for column in columns],
        [max(_width(cell, table.digits) for cell in column) for column in columns],
    )


def _width(cell: Cell, digits: int) -> float:
    """Count a capital or a sign as more than one character."""
    written = plain(cell, digits)
    wide = sum(c.isupper() or c in "mw=<>+%" for c in written)
    return len(written) + 0.7 * wide + 1 - isinstance(cell, int | Fraction)


def _unbroken(cell: Cell, digits: int) -> float:
    if isinstance(cell, tuple):
        return max((_unbroken(item, digits) for item in cell), default=1) + 1
    if isinstance(cell, str):
        return max((_width(word[:_LONG_WORD], digits) for word in cell.split()), default=1)
    if isinstance(cell, Math) and len(cell.text) > LONG_FORMULA:
        return LONG_FORMULA
    return _width(cell, digits)


def _total(widths: Sequence[float]) -> float:
    return sum(widths) + _GAP * (len(widths) - 1)


def _parts(least: Sequence[float], keys: int, line: int) -> list[list[int]]:
    """Split the columns into runs that fit, each led by the key columns."""
    parts = [list(range(keys))]
    for column in range(keys, len(least)):
        if len(parts[-1]) > keys and _total([least[i] for i in [*parts[-1], column]]) > line:
            parts.append(list(range(keys)))
        parts[-1].append(column)
    return parts


def _shared(least: Sequence[float], most: Sequence[float], line: int) -> list[float] | None:
    """Share a line among columns, sparing the narrow ones; None if none needs to wrap."""
    if _total(most) <= line:
        return None
    for cap in range(line, -1, -1):
        widths = [max(low, min(high, cap)) for low, high in zip(least, most, strict=True)]
        if _total(widths) <= line:
            break
    scale = min(1, (line - _GAP * (len(widths) - 1)) / sum(widths))
    return [width * scale for width in widths]
