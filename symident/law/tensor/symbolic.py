"""The observed-law map and its Jacobian as sympy objects, for models small enough to read.

No verdict uses these. The polynomials are expanded and factored by FLINT, and the rank comes
from the rank engine.
"""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np
import sympy

from symident import budget
from symident.algebra import isolation
from symident.algebra.polynomials import Polynomials, Terms, jacobian_determinant
from symident.algebra.rings import Objects
from symident.errors import LimitError, OutOfTimeError
from symident.law.tensor.joint import TensorLaw
from symident.model.tables import Layout
from symident.results import Jacobian

MAX_JOINT_CELLS = 1_024
MAX_ENTRIES = 10_000
MAX_DETERMINANT = 16

_LIGHT_DETERMINANT = 9


def symbols(layout: Layout) -> dict[sympy.Symbol, str]:
    """Name the parameters p1, p2, ... in order."""
    return {sympy.Symbol(f"p{i}", positive=True): name for i, name in enumerate(layout.names, 1)}


def refuse_if_large(layout: Layout) -> None:
    joint = layout.count_cells(tuple(layout.spec.nodes))
    cells = layout.count_cells(layout.observed)
    if joint > MAX_JOINT_CELLS or cells * layout.size > MAX_ENTRIES:
        raise LimitError(
            f"The model is too large to write out: the limits are {MAX_JOINT_CELLS:,} cells in the "
            f"full law and {MAX_ENTRIES:,} entries in the Jacobian. `check` finds its rank without."
        )


def observed_law(layout: Layout) -> dict[str, sympy.Expr]:
    """Return each observed cell as a sum, over what is hidden, of products of table entries."""
    refuse_if_large(layout)
    ring = Objects(_rational)
    return _cells(
        layout, TensorLaw(layout.tables, ring, np.array([*symbols(layout)], dtype=object))
    )


def jacobian(layout: Layout, independent_rows: Sequence[int]) -> Jacobian:
    """The rows given are a largest set of cells whose gradients are independent."""
    rank = len(independent_rows)
    names, equations = symbols(layout), observed_law(layout)
    matrix = sympy.Matrix(
        [
            [cell.diff(p) if cell.has(p) else 0 for p in names]
            for cell in budget.track("Differentiating", list(equations.values()))
        ]
    )
    rows = tuple(list(equations)[k] for k in independent_rows) if rank == layout.size else ()
    determinant = _determinant(layout, rows, list(names)) if rows else sympy.Integer(0)
    return Jacobian(names, equations, matrix, rank, determinant, rows)


def _cells(layout: Layout, network: TensorLaw) -> dict[str, Any]:
    table = network.margin(layout.observed)
    return {
        layout.cell_probability(layout.observed, cell): table[cell][0, 0]
        for cell in layout.cells(layout.observed)
    }


def _determinant(
    layout: Layout, rows: Sequence[str], names: list[sympy.Symbol]
) -> sympy.Expr | None:
    if layout.size > MAX_DETERMINANT:
        return None
    ring = Polynomials(range(layout.size))
    cells = _cells(layout, TensorLaw(layout.tables, ring, ring.point(layout.size)))
    polynomials = [ring.to_terms(cells[row]) for row in rows]
    try:
        with budget.allow(min(10.0, budget.remaining() / 2)):
            unit, factors = isolation.call(
                jacobian_determinant, polynomials, heavy=layout.size > _LIGHT_DETERMINANT
            )
    except OutOfTimeError:
        return None

    def expression(terms: Terms) -> sympy.Expr:
        return sympy.Add(*(_rational(c) * math.prod(names[i] for i in m) for m, c in terms.items()))

    return sympy.Mul(_rational(unit), *(expression(terms) ** power for terms, power in factors))


def _rational(value: Fraction) -> sympy.Rational:
    return sympy.Rational(value.numerator, value.denominator)
