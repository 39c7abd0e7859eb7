"""A table as booktabs LaTeX that stays on the page.

Widths are estimated in characters. A table that is too wide first wraps its cells, then takes
smaller type, and at last is split by columns. A long one runs over pages. No row can do that, so a
cell that would fill a page is cut short.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from symident.document import latex_lines, maths, plain
from symident.document.blocks import Math, Table, Text
from symident.document.latex_lines import environment, inline

_LINES = {r"\small": 96, r"\footnotesize": 104}
"""The characters in a line of 16 cm, at each size of type."""
_GAP = 2.8
_TALLEST_CELL = 24
_KEPT_TOGETHER = 30
"""A table of at most this many lines is not broken across pages."""
_CUT = "(in full in the Markdown and the JSON)"
_RAGGED = {"left": r"\raggedright", "center": r"\centering", "right": r"\raggedleft"}


@dataclass(frozen=True)
class _Part:
    """Some columns of a table, which fit across a page."""

    widths: dict[int, float]
    wraps: bool
    size: str
    caption: str
    notes: list[str]


def write(table: Table) -> str:
    if not table.rows and not table.title:
        return ""
    rows = [*table.head, *(row.cells for row in table.body)]
    columns = [*zip(*rows, strict=True)]
    least = [max(map(latex_lines.least_width, column)) for column in columns]
    most = [max(map(latex_lines.width, column)) for column in columns]
    size = next((s for s, line in _LINES.items() if _total(least) <= line), r"\footnotesize")
    lines = [rf"{{{size}\renewcommand{{\arraystretch}}{{1.2}}"]
    caption = latex_lines.caption(table) if table.title else ""
    runs = _runs(least, table.keys, _LINES[size])
    for run in runs:
        unwrapped = [most[i] for i in run]
        widths = _shared([least[i] for i in run], unwrapped, _LINES[size])
        if caption and run is not runs[0]:
            lines.append(r"\addtocounter{table}{-1}")
            caption = rf"\caption[]{{{inline(table.title)} (further columns)}}"
        notes = latex_lines.notes(table) if run is runs[-1] else []
        part = _Part(dict(zip(run, widths, strict=True)), widths != unwrapped, size, caption, notes)
        lines += _part(table, part)
    return "\n".join([*lines, "}"])


def _part(table: Table, part: _Part) -> list[str]:
    """A short table stays on one page, with its notes."""
    head = [r"\toprule", *(_row(row, part) for row in table.head)]
    if table.head:
        head.append(r"\midrule")
    rows = [row.cells for row in table.body]
    body = [_row(row, part) for row in rows]
    layout = f"{{@{{}}{''.join(_column(table, i, part) for i in part.widths)}@{{}}}}"
    height = sum(max(latex_lines.height(row[i], w) for i, w in part.widths.items()) for row in rows)
    if height + sum(map(len, part.notes)) / _LINES[r"\small"] > _KEPT_TOGETHER:
        first = [rf"{part.caption} \\", *head, r"\endfirsthead"] if part.caption else []
        lines = [*first, *head, r"\endhead", r"\bottomrule", r"\endfoot", *body]
        long = environment("longtable", lines, layout)
        return [r"\setlength{\LTcapwidth}{\linewidth}", long, *part.notes]
    tabular = environment("tabular", [*head, *body, r"\bottomrule"], layout)
    if not part.caption:
        return [environment("center", [tabular]), *part.notes]
    lines = [rf"\centering{part.size}", part.caption, r"\smallskip", tabular, r"\par\smallskip"]
    return [environment("table", [*lines, *part.notes], "[H]")]


def _row(row: Sequence[Text], part: _Part) -> str:
    # Without \relax, the rule or line break before a row would take a [ for an option.
    cells = (_fitted(row[i], room) for i, room in part.widths.items())
    return rf"\relax {' & '.join(cells)} \\"


def _column(table: Table, index: int, part: _Part) -> str:
    align = table.layout[index].align
    if not part.wraps:
        return align[0]
    share = math.floor(part.widths[index] / _LINES[part.size] * 1000) / 1000
    return rf">{{{_RAGGED[align]}\arraybackslash}}p{{{share}\linewidth}}"


def _fitted(cell: Text, room: float) -> str:
    if latex_lines.height(cell, room) > _TALLEST_CELL:
        return inline(f"{plain.inline(cell)[: int(room * _TALLEST_CELL / 3)]}… {_CUT}")
    if isinstance(cell, Math) and maths.breakable(cell).startswith(r"\displaystyle"):
        return r"\rule[-2.6ex]{0pt}{6.6ex}" + inline(cell)
    return inline(cell)


def _total(widths: Sequence[float]) -> float:
    return sum(widths) + _GAP * (len(widths) - 1)


def _runs(least: Sequence[float], keys: int, line: int) -> list[list[int]]:
    """Split the columns into runs that fit, each led by the key columns."""
    runs = [list(range(keys))]
    for column in range(keys, len(least)):
        if len(runs[-1]) > keys and _total([least[i] for i in [*runs[-1], column]]) > line:
            runs.append(list(range(keys)))
        runs[-1].append(column)
    return runs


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
