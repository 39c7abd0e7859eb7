"""The observed-law map and its Jacobian as plain text."""

from typing import Any

_GRID_WIDTH = 120


def describe(jacobian: Any) -> str:
    count = len(jacobian.parameters)
    lines = [f"Rank {jacobian.rank}, with {count} parameters and {len(jacobian.equations)} cells."]
    lines += ["", "Parameters:", *(f"  {p} = {name}" for p, name in jacobian.parameters.items())]
    lines += ["", "Observed law:", *(f"  {cell} = {e}" for cell, e in jacobian.equations.items())]
    lines += ["", "Jacobian:", *_matrix(jacobian), ""]
    if jacobian.rank < count:
        lines.append(f"Determinant: 0, for any {count} rows, since the rank is lower.")
        return "\n".join(lines)
    omitted = [cell for cell in jacobian.equations if cell not in jacobian.minor_rows]
    lines.append(f"Determinant, leaving out {', '.join(omitted)}:")
    expanded = jacobian.determinant is not None
    lines.append(f"  {jacobian.determinant}" if expanded else "  not zero, but too large to expand")
    return "\n".join(lines)


def _matrix(jacobian: Any) -> list[str]:
    """Return a grid if it is narrow, and otherwise the entries that are not zero."""
    symbols = [str(p) for p in jacobian.parameters]
    rows = [
        [cell, *map(str, row)]
        for cell, row in zip(jacobian.equations, jacobian.matrix.tolist(), strict=True)
    ]
    grid = [["", *symbols], *rows]
    widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
    if sum(widths) + 2 * len(widths) <= _GRID_WIDTH:
        return [("  " + "  ".join(map(str.ljust, row, widths))).rstrip() for row in grid]
    lines = []
    for cell, *entries in rows:
        lines.append(f"  {cell}")
        lines += [f"    d/d{p}: {e}" for p, e in zip(symbols, entries, strict=True) if e != "0"]
    return lines
