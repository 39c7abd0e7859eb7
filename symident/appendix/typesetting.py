"""Tables and figures as booktabs LaTeX that stays on the page.

Widths are estimated in characters. A table that is too wide first wraps its cells, then takes
smaller type, and at last is split by columns. A long one runs over pages. No row can do that, so a
cell that would fill a page is cut short.
"""

import math
import re
from collections.abc import Iterator, Sequence

from symident.appendix.exhibits import Cell, Exhibit, Figure, Math, Table
from symident.appendix.rendering import NOT_DRAWN, is_numeric, plain
from symident.document import escaping

PACKAGES = r"\usepackage{amsmath,amssymb,array,booktabs,float,graphicx,longtable}"
LONG_FORMULA = 42
"""A formula that is wider than this must be typeset so that it can break."""

_LINES = {r"\small": 96, r"\footnotesize": 104}
"""The characters in a line of 16 cm, at each size of type."""
_GAP = 2.8
_NO_WIDTH = "left|right|displaystyle|allowbreak|text|mathinner|operatorname"
_SIZES = {"X": 1.6, "_": 0, "^": 0}
_LONG_WORD = 24
_SLACK = 12
"""Room for the signs and brackets that stay on a line with a piece of a formula."""
_TALLEST_CELL = 24
_KEPT_TOGETHER = 30
"""A table of at most this many lines is not broken across pages."""
_CUT = "(in full in the Markdown and the JSON)"


def latex(exhibit: Exhibit, picture: str = "") -> str:
    """Return a fragment that needs `PACKAGES`. A figure shows the file `picture`, if it has one."""
    caption = rf"\caption{{{text(exhibit.title)}}}\label{{{exhibit.name}}}"
    notes = [rf"\footnotesize\raggedright {' '.join(map(text, exhibit.notes))}\par"]
    notes *= bool(exhibit.notes)
    if isinstance(exhibit, Figure):
        height = 0.45 if exhibit.draw else 0.72
        size = rf"width=\linewidth,height={height}\textheight,keepaspectratio"
        body = rf"\includegraphics[{size}]{{{picture}}}" if picture else text(NOT_DRAWN)
        lines = [r"\begin{figure}[H]", r"\centering", body, caption, *notes, r"\end{figure}"]
        return "\n".join(lines) + "\n"
    least, most = _widths(exhibit)
    size = next((s for s, line in _LINES.items() if _total(least) <= line), r"\footnotesize")
    line = _LINES[size]
    lines = [rf"{{{size}\renewcommand{{\arraystretch}}{{1.2}}"]
    parts = _parts(least, exhibit.keys, line)
    for part in parts:
        widths = _shared([least[i] for i in part], [most[i] for i in part], line)
        if part is not parts[0]:
            lines.append(r"\addtocounter{table}{-1}")
            caption = rf"\caption[]{{{text(exhibit.title)} (further columns)}}"
        wraps = widths != [most[i] for i in part]
        columns = dict(zip(part, widths, strict=True))
        lines += _table(exhibit, columns, wraps, size, caption, notes * (part is parts[-1]))
    return "\n".join([*lines, "}", ""])


def standalone(title: str, body: str) -> str:
    """Return a whole document for pdflatex."""
    lines = [
        r"\documentclass{article}",
        r"\usepackage[a4paper,margin=2.4cm]{geometry}",
        PACKAGES,
        r"\sloppy\setlength{\parindent}{0pt}",
        r"\begin{document}",
        rf"\begin{{center}}\Large {text(title)}\end{{center}}",
    ]
    return "\n".join([*lines, "", body, r"\end{document}", ""])


def text(words: str) -> str:
    """Escape text, and let a very long word break."""
    pieces = re.split(rf"(\S{{{_LONG_WORD}}})(?=\S)", words)
    return "".join(escaping.latex(p) + r"\allowbreak{}" * (i % 2) for i, p in enumerate(pieces))


def formula_width(source: str) -> float:
    """Estimate the width of a formula from its LaTeX."""
    return sum(pieces(source)) + 1


def pieces(source: str) -> list[float]:
    """Estimate the width of each sign, group and fraction. No line can break within one."""
    filler = re.sub(r"\\(?:log|exp)\b", "xxxx", source)
    filler = re.sub(rf"\\(?:{_NO_WIDTH})\b| ", "", filler)
    filler = re.sub(r"\\mid\b|[-+=<>]", "xxx", filler)
    filler = re.sub(r"\\(?!frac)(?:[A-Za-z]+|.)|[A-Zmw]", "X", filler)
    return list(_pieces(iter(re.findall(r"\\frac\{|.", filler))))


def _pieces(tokens: Iterator[str]) -> Iterator[float]:
    """Measure the tokens as far as the brace that closes their group."""
    for token in tokens:
        if token == "}":
            return
        if token == r"\frac{":
            above, _ = sum(_pieces(tokens)), next(tokens)
            yield 1 + max(above, sum(_pieces(tokens)))
        else:
            yield sum(_pieces(tokens)) if token == "{" else _SIZES.get(token, 1)


def _table(
    table: Table, widths: dict[int, float], wraps: bool, size: str, caption: str, notes: list[str]
) -> list[str]:
    """Write some columns. A short table stays on one page, with its notes."""
    kinds = (
        _wrapping(is_numeric(table, i), width / _LINES[size])
        if wraps
        else "lr"[is_numeric(table, i)]
        for i, width in widths.items()
    )
    heights = [
        max(_height(row[i], table.digits, width) for i, width in widths.items())
        for row in table.rows
    ]
    # A row opens with \relax, or the rule or line break before it would take a [ for an option.
    header, *rows = (
        r"\relax " + " & ".join(_fitted(row[i], table.digits, w) for i, w in widths.items())
        for row in [table.columns, *table.rows]
    )
    head = [r"\toprule", rf"{header} \\", r"\midrule"]
    body, layout = [rf"{row} \\" for row in rows], f"{{@{{}}{''.join(kinds)}@{{}}}}"
    if sum(heights) + sum(map(len, notes)) / _LINES[r"\small"] <= _KEPT_TOGETHER:
        opening = [r"\begin{table}[H]", rf"\centering{size}", caption, r"\smallskip"]
        tabular = [rf"\begin{{tabular}}{layout}", *head, *body, r"\bottomrule", r"\end{tabular}"]
        return [*opening, *tabular, r"\par\smallskip", *notes, r"\end{table}"]
    heads = [rf"{caption} \\", *head, r"\endfirsthead", *head, r"\endhead"]
    opening = [r"\setlength{\LTcapwidth}{\linewidth}", rf"\begin{{longtable}}{layout}", *heads]
    return [*opening, r"\bottomrule", r"\endfoot", *body, r"\end{longtable}", *notes]


def _height(cell: Cell, digits: int, width: float) -> float:
    tall = isinstance(cell, Math) and r"\frac" in cell.latex
    return math.ceil(_width(cell, digits) / width) * (2 if tall else 1)


def _fitted(cell: Cell, digits: int, width: float) -> str:
    if _height(cell, digits, width) <= _TALLEST_CELL:
        return _cell(cell, digits)
    return text(f"{plain(cell, digits)[: int(width * _TALLEST_CELL / 3)]}… {_CUT}")


def _cell(cell: Cell, digits: int) -> str:
    if isinstance(cell, tuple):
        return ", ".join(_cell(item, digits) for item in cell)
    if isinstance(cell, Math):
        strut = r"\rule[-2.6ex]{0pt}{6.6ex}" * cell.latex.startswith(r"\displaystyle")
        return f"{strut}${cell.latex}$"
    if isinstance(cell, str):
        return text(cell)
    written = plain(cell, digits)
    if written == "-":
        return "--"
    written = re.sub(r"e\+?(-?)0*(\d+)", r"\\cdot10^{\1\2}", written)
    return "$" + written.replace(" ", r"\ ").replace("inf", r"\infty") + "$"


def _wrapping(numeric: bool, share: float) -> str:
    side = r"\raggedleft" if numeric else r"\raggedright"
    return rf">{{{side}\arraybackslash}}p{{{math.floor(share * 1000) / 1000}\linewidth}}"


def _widths(table: Table) -> tuple[list[float], list[float]]:
    """Return each column's width when wrapped as tightly as can be, and when not wrapped."""
    columns = [*zip(table.columns, *table.rows, strict=True)]
    return (
        [max(_unbroken(cell, table.digits) for cell in column) for column in columns],
        [max(_width(cell, table.digits) for cell in column) for column in columns],
    )


def _width(cell: Cell, digits: int) -> float:
    """Count a capital or a sign as more than one character."""
    if isinstance(cell, tuple):
        return sum(_width(item, digits) + 1 for item in cell) or 1
    if isinstance(cell, Math):
        return formula_width(cell.latex)
    written = plain(cell, digits)
    if not isinstance(cell, str):
        return len(written) + 0.7 * written.count("-") + 2.5 * written.count("e")
    wide = sum(c.isupper() or c in "mw=<>+%&@#" for c in written)
    return len(written) + 0.8 * wide + 9 * sum(c > "\u2122" for c in written) + 0.5


def _unbroken(cell: Cell, digits: int) -> float:
    if isinstance(cell, tuple):
        return max((_unbroken(item, digits) + 1 for item in cell), default=1)
    if isinstance(cell, str):
        words = re.findall(rf"\S{{1,{_LONG_WORD}}}", cell)
        return max((_width(word, digits) for word in words), default=1)
    if isinstance(cell, Math) and r"\allowbreak" in cell.latex:
        return min(formula_width(cell.latex), max(_LONG_WORD, max(pieces(cell.latex)) + _SLACK))
    return min(_width(cell, digits), LONG_FORMULA if isinstance(cell, Math) else math.inf)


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


def _shared(least: Sequence[float], most: Sequence[float], line: int) -> list[float]:
    """Share a line among columns by the square roots of their needs, which spares short cells."""
    widths = list(most)
    for step in range(400, -1, -1):
        if _total(widths) <= line:
            return widths
        shares = (step / 20 * math.sqrt(high) for high in most)
        widths = [max(a, min(b, share)) for a, b, share in zip(least, most, shares, strict=True)]
    scale = min(1, (line - _GAP * (len(widths) - 1)) / sum(widths))
    return [width * scale for width in widths]
