"""Tables and figures as plain text, Markdown and JSON. `typesetting` writes their LaTeX."""

import math
from dataclasses import asdict
from fractions import Fraction
from numbers import Integral
from typing import Any

from symident.appendix.exhibits import Cell, Exhibit, Figure, Math, Measured, Table
from symident.document import escaping

NOT_DRAWN = "This figure is drawn only with --out and the extra plot."

_LARGE = 1e9


def plain(cell: Cell, digits: int = 4) -> str:
    """Write a cell as text."""
    if isinstance(cell, tuple):
        return ", ".join(plain(item, digits) for item in cell)
    if isinstance(cell, Math):
        return cell.text
    if isinstance(cell, Measured):
        # Digits far below the error mean nothing, so such a value gets no exponent.
        value = round(cell.value, digits) if cell.error >= 10.0**-digits else cell.value
        return f"{plain(value, digits)} ({plain(cell.error, digits)})"
    if isinstance(cell, str | Integral | Fraction):
        return str(cell)
    if cell is None or math.isnan(cell):
        return "-"
    usual = cell == 0 or 10.0**-digits / 2 <= abs(cell) < _LARGE
    return f"{cell + 0.0:.{digits}f}" if usual else f"{cell:.{max(1, digits - 2)}e}"


def is_numeric(table: Table, column: int) -> bool:
    """Say whether a column holds only numbers, and so is set to the right."""
    return not any(isinstance(row[column], str | Math | tuple) for row in table.rows)


def markdown(exhibit: Exhibit, picture: str = "") -> str:
    """Return an exhibit as Markdown. A figure shows the file `picture`, if there is one."""
    title = escaping.markdown(exhibit.title)
    if isinstance(exhibit, Figure):
        body = f"![{title}]({picture})" if picture else NOT_DRAWN
    else:
        rules = ["---:" if is_numeric(exhibit, i) else "---" for i in range(len(exhibit.columns))]
        header, *rows = (
            [_markdown_cell(cell, exhibit.digits) for cell in row]
            for row in [exhibit.columns, *exhibit.rows]
        )
        body = "\n".join(f"| {' | '.join(row)} |" for row in [header, rules, *rows])
    return "\n\n".join([f"### {title}", body, *map(escaping.markdown, exhibit.notes)]) + "\n"


def _markdown_cell(cell: Cell, digits: int) -> str:
    if isinstance(cell, tuple):
        return ", ".join(_markdown_cell(item, digits) for item in cell)
    if isinstance(cell, Math):  # Two backticks, since a name with spaces is written in single ones.
        text = " ".join(cell.text.split()).replace("|", r"\|")
        return f"`` {text} ``" if "`" in text else f"`{text}`"
    return escaping.markdown(cell) if isinstance(cell, str) else plain(cell, digits)


def document(exhibit: Exhibit) -> dict[str, Any]:
    """Return an exhibit in the types of strict JSON. Formulas and fractions become exact text."""
    common = {"name": exhibit.name, "title": exhibit.title, "notes": list(exhibit.notes)}
    if isinstance(exhibit, Figure):
        return {"kind": "figure", **common, "panels": _data([*map(asdict, exhibit.panels)])}
    return {
        "kind": "table",
        **common,
        "columns": _data(exhibit.columns),
        "rows": _data(exhibit.rows),
    }


def _data(value: Any) -> Any:
    if isinstance(value, Math | Fraction):
        return plain(value)
    if isinstance(value, Measured):
        return _data(asdict(value))
    if isinstance(value, dict):
        return {key: _data(item) for key, item in value.items()}
    if value is None or isinstance(value, str | bool):
        return value
    if hasattr(value, "__len__"):
        return [*map(_data, value)]
    if isinstance(value, Integral):
        return int(value)
    return float(value) if math.isfinite(value) else None
