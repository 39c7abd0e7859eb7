"""Equations, their Jacobian and its determinant, as plain text or LaTeX."""

from typing import Any

import sympy

from symident.model.functions import write
from symident.model.names import latex_name, latex_text
from symident.results import Jacobian

_GRID_WIDTH = 120


def describe(jacobian: Jacobian) -> str:
    lines = [_summary(jacobian), *jacobian.notes]
    if legend := _legend(jacobian):
        lines += ["", "Parameters:", *(f"  {p} = {name}" for p, name in legend.items())]
    lines += ["", "Equations:"]
    for name, expr in jacobian.equations.items():
        lines += [
            f"  {name} = {write(expr)}",
            *[f"      {jacobian.sources.get(name)}"] * (name in jacobian.sources),
        ]
    title, determinant = _determinant(jacobian)
    lines += ["", "Jacobian:", *_matrix(jacobian), "", title]
    return "\n".join(lines + [f"  {write(determinant)}"] * (determinant is not None))


def latex(jacobian: Jacobian) -> str:
    """Return a fragment that needs amsmath."""
    symbols = {s for expr in jacobian.equations.values() for s in expr.free_symbols}
    names = {s: latex_name(s.name) for s in symbols | set(jacobian.parameters)}

    def typeset(expr: Any) -> str:
        return str(sympy.latex(expr, symbol_names=names))

    definitions = [(typeset(p), latex_name(name)) for p, name in _legend(jacobian).items()]
    definitions += [(latex_name(name), typeset(expr)) for name, expr in jacobian.equations.items()]
    rows = (" & ".join(map(typeset, row)) for row in jacobian.matrix.tolist())
    title, determinant = _determinant(jacobian)
    lines = [latex_text(" ".join([_summary(jacobian), *jacobian.notes])), r"\begin{align*}"]
    lines += [" \\\\\n".join(f"{left} &= {right}" for left, right in definitions), r"\end{align*}"]
    lines += [f"The Jacobian in $({', '.join(map(typeset, jacobian.parameters))})$ is"]
    lines += [
        rf"\[ \left( \begin{{array}}{{{'c' * max(1, len(jacobian.parameters))}}}",
        " \\\\\n".join(rows),
    ]
    lines += [r"\end{array} \right). \]", latex_text(title)]
    return "\n".join(lines + ([] if determinant is None else [rf"\[ {typeset(determinant)} \]"]))


def _summary(jacobian: Jacobian) -> str:
    unknowns, equations = len(jacobian.parameters), len(jacobian.equations)
    return f"Rank {jacobian.rank}, with {unknowns} unknown parameters and {equations} equations."


def _legend(jacobian: Jacobian) -> dict[Any, str]:
    return {p: name for p, name in jacobian.parameters.items() if p.name != name}


def _determinant(jacobian: Jacobian) -> tuple[str, Any]:
    count = len(jacobian.parameters)
    if jacobian.rank < count:
        return f"Determinant: 0, for any {count} rows, since the rank is lower.", None
    if jacobian.determinant is None:
        return "Determinant: not zero, but too large to expand.", None
    omitted = [name for name in jacobian.equations if name not in jacobian.minor_rows]
    return (
        f"Determinant{', leaving out ' * bool(omitted)}{', '.join(omitted)}:",
        jacobian.determinant,
    )


def _matrix(jacobian: Jacobian) -> list[str]:
    """Return a grid if it is narrow, and otherwise the entries that are not zero."""
    symbols = [*map(write, jacobian.parameters)]
    rows = [
        [name, *map(write, row)]
        for name, row in zip(jacobian.equations, jacobian.matrix.tolist(), strict=True)
    ]
    grid = [["", *symbols], *rows]
    widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
    if sum(widths) + 2 * len(widths) <= _GRID_WIDTH:
        return [("  " + "  ".join(map(str.ljust, row, widths))).rstrip() for row in grid]
    lines = []
    for name, *entries in rows:
        lines.append(f"  {name}")
        lines += [f"    d/d{p}: {e}" for p, e in zip(symbols, entries, strict=True) if e != "0"]
    return lines
