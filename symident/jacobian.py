"""What `jacobian` returns: a model's equations, their Jacobian and its determinant."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from symident import serialize
from symident.document.blocks import (
    Block,
    Display,
    Document,
    Equation,
    Group,
    Math,
    Matrix,
    Paragraph,
    Table,
)
from symident.document.described import Described

if TYPE_CHECKING:
    import sympy

_GRID_WIDTH = 120


@dataclass(frozen=True)
class Jacobian(Described):
    """The map from a model's parameters to its evidence, and its derivative.

    Attributes
    ----------
    parameters : mapping of sympy.Symbol to str
        Each unknown's symbol, with the name or table entry that it stands for.
    equations : mapping of str to sympy.Expr
        Each number that the evidence gives, in terms of the parameters.
    matrix : sympy.Matrix
        A row for each equation and a column for each parameter.
    rank : int
        Its rank at almost every law.
    determinant : sympy.Expr or None
        The factored minor on `minor_rows`: 0 if the rank is not full, None if it is too large.
    minor_rows : tuple of str
        The names of independent equations, one for each parameter.
    sources : mapping of str to str
        Where each equation comes from, unless its name says.
    notes : tuple of str
    """

    parameters: Mapping["sympy.Symbol", str]
    equations: Mapping[str, "sympy.Expr"]
    matrix: "sympy.Matrix"
    rank: int
    determinant: "sympy.Expr | None"
    minor_rows: tuple[str, ...]
    sources: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    def document(self, width: int = 80, everything: bool = False) -> Document:
        sizes = f"{len(self.parameters)} unknown parameters and {len(self.equations)} equations"
        legend = [Equation(_math(p), Math(n)) for p, n in self.parameters.items() if p.name != n]
        equations = [
            Equation(Math(name), _math(expr), self.sources.get(name, ""))
            for name, expr in self.equations.items()
        ]
        return [
            Group([*map(Paragraph, [f"Rank {self.rank}, with {sizes}.", *self.notes])]),
            Group([Paragraph("Parameters:"), Display(legend)] if legend else []),
            Group([Paragraph("Equations:"), Display(equations)]),
            Group([Paragraph("Jacobian:"), self._matrix()]),
            self._determinant(),
        ]

    def to_latex(self) -> str:
        """Return a fragment of LaTeX that needs amsmath."""
        from symident.document import latex

        return latex.write(self.document())

    def to_json(self) -> str:
        """Return one line of JSON, with each expression as a model file would write it."""
        return serialize.to_json(
            {
                "parameters": {str(symbol): name for symbol, name in self.parameters.items()},
                "equations": {name: _math(expr).text for name, expr in self.equations.items()},
                "jacobian": [[_math(entry).text for entry in row] for row in self.matrix.tolist()],
                "rank": self.rank,
                "determinant": None if self.determinant is None else _math(self.determinant).text,
                "minor_rows": self.minor_rows,
                "sources": self.sources,
                "notes": self.notes,
            }
        )

    def __str__(self) -> str:
        return self.to_text(width=sys.maxsize)  # Like the equations, the sentences run on.

    def _repr_latex_(self) -> str:
        return self.to_latex()

    def _repr_html_(self) -> None:
        """Leave it to a notebook to show the LaTeX."""

    def _matrix(self) -> Matrix:
        """In text, give a grid if it is narrow, and otherwise the entries that are not zero."""
        rows, columns = [*map(Math, self.equations)], [*map(_math, self.parameters)]
        entries = [[*map(_math, row)] for row in self.matrix.tolist()]
        named = [[name, *row] for name, row in zip(rows, entries, strict=True)]
        grid = zip([Math(""), *columns], *named, strict=True)
        if sum(2 + max(len(cell.text) for cell in column) for column in grid) <= _GRID_WIDTH:
            return Matrix(rows, columns, entries, Table([["", *columns]], named))
        lines = []
        for name, *row in named:
            lines.append(name)
            for symbol, entry in zip(columns, row, strict=True):
                if entry.text != "0":
                    lines.append(Math(f"  d/d{symbol.text}: {entry.text}"))
        return Matrix(rows, columns, entries, Display(lines))

    def _determinant(self) -> Block:
        count = len(self.parameters)
        if self.rank < count:
            return Paragraph(f"Determinant: 0, for any {count} rows, since the rank is lower.")
        if self.determinant is None:
            return Paragraph("Determinant: not zero, but too large to expand.")
        omitted = [name for name in self.equations if name not in self.minor_rows]
        title = f"Determinant, leaving out {', '.join(omitted)}:" if omitted else "Determinant:"
        return Group([Paragraph(title), Display([_math(self.determinant)])])


def _math(expr: "sympy.Expr") -> Math:
    from symident.model.functions import write

    return Math(write(expr))
