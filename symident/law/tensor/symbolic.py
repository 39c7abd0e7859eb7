"""A finite law, its observed cells and their Jacobian in sympy, for models small enough to read.

No verdict uses these. The polynomials are expanded and factored by FLINT, and the rank comes
from the rank engine.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction

import numpy as np
import sympy
from flint import fmpq_mpoly

from symident import budget
from symident.algebra.polynomials import Polynomials, Terms, jacobian_determinant
from symident.algebra.rings import Elements, Objects
from symident.budget import processes
from symident.errors import LimitError, OutOfTimeError, UnsettledError
from symident.jacobian import Jacobian
from symident.law.base import Total
from symident.law.tensor import evidence
from symident.law.tensor.joint import TensorLaw
from symident.law.tensor.links import family_rows
from symident.model.functions import symbol
from symident.model.observations import observations
from symident.model.tables import Layout, Table

MAX_JOINT_CELLS = 1_024
MAX_ENTRIES = 10_000
MAX_DETERMINANT = 16

_LIGHT_DETERMINANT = 9


class SymbolicLaw(TensorLaw):
    """The law of a model whose nodes all have levels, in its parameters.

    `free` has a symbol for each free entry. A node with a family gets its formulas instead.
    """

    def __init__(self, layout: Layout, free: Sequence[sympy.Expr]) -> None:
        super().__init__(layout.tables, Objects(sympy.Rational), np.array(free, dtype=object))
        self.layout, self.spec, self.free = layout, layout.spec, list(free)
        for name in self.spec.distributions:
            for cell, row in family_rows(self.spec, name):
                self.array(name)[cell][:, 0, 0] = row.formulas

    def parameter(self, name: str) -> Elements:
        return Elements(self.ring, np.array([symbol(name)], dtype=object))

    def total(self, total: Total) -> Elements:
        return Elements(self.ring, self.cancelled_total(total))

    def with_tables(self, tables: Mapping[str, Table]) -> TensorLaw:
        if self.spec.distributions:
            raise UnsettledError("An intervention is not written out in symbols.")
        return super().with_tables(tables)

    def entries(self, names: Iterable[str]) -> sympy.Tuple:
        """Return every entry of some tables."""
        return sympy.Tuple(*(entry for name in names for entry in self.array(name).flat))

    def parameters(self, names: Iterable[str]) -> list[sympy.Symbol]:
        """Return the parameters that some tables depend on, in the model's order."""
        used = self.entries(names).free_symbols
        return [s for s in (*map(symbol, self.spec.parameters), *self.free) if s in used]

    def at(self, values: Mapping[sympy.Symbol, sympy.Expr]) -> TensorLaw | None:
        """Return the law in fractions, or None unless each entry is a rational probability."""
        point = np.empty(self.layout.size, dtype=object)
        for name in self.spec.nodes:
            entries = self.entries([name]).xreplace(values)
            if not all(entry.is_Rational and 0 <= entry <= 1 for entry in entries):
                return None
            for i, entry in zip(self.tables[name].index.flat, entries, strict=True):
                if i >= 0:
                    point[i] = Fraction(entry.p, entry.q)
        return TensorLaw(self.tables, Objects(Fraction), point)


def symbols(layout: Layout) -> dict[sympy.Symbol, str]:
    """Name the parameters p1, p2, ... in order."""
    return {sympy.Symbol(f"p{i}", positive=True): name for i, name in enumerate(layout.names, 1)}


def refuse_if_large(layout: Layout) -> None:
    joint = layout.count_cells(tuple(layout.spec.nodes))
    count = sum(each.size for each in observations(layout))
    if joint > MAX_JOINT_CELLS or count * layout.size > MAX_ENTRIES:
        raise LimitError(
            f"The model is too large to write out: the limits are {MAX_JOINT_CELLS:,} cells in the "
            f"full law and {MAX_ENTRIES:,} entries in the Jacobian. `check` finds its rank without."
        )


def observed_law(layout: Layout) -> dict[str, sympy.Expr]:
    """Return each observed cell as a sum, over what is hidden, of products of table entries.

    In a selected sample, that is divided by the chance of its units.
    """
    refuse_if_large(layout)
    return cells(layout, SymbolicLaw(layout, [*symbols(layout)]))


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


def cells(layout: Layout, law: TensorLaw) -> dict[str, sympy.Expr | fmpq_mpoly]:
    """Return each cell of the data that can occur, under its name as a query."""
    tables = ((each, evidence.table(law, each)) for each in observations(layout) if each.nodes)
    return {
        each.cell_probability(cell): table[cell][0, 0]
        for each, table in tables
        for cell in each.cells
    }


def _determinant(
    layout: Layout, rows: Sequence[str], names: list[sympy.Symbol]
) -> sympy.Expr | None:
    if layout.size > MAX_DETERMINANT:
        return None
    ring = Polynomials(range(layout.size))
    observed = cells(layout, TensorLaw(layout.tables, ring, ring.point(layout.size)))
    polynomials = [ring.to_terms(observed[row]) for row in rows]
    try:
        with budget.allow(min(10.0, budget.remaining() / 2)):
            unit, factors = processes.call(
                jacobian_determinant, polynomials, heavy=layout.size > _LIGHT_DETERMINANT
            )
    except OutOfTimeError:
        return None

    def expression(terms: Terms) -> sympy.Expr:
        return sympy.Add(
            *(sympy.Rational(c) * math.prod(names[i] for i in m) for m, c in terms.items())
        )

    return sympy.Mul(
        sympy.Rational(unit), *(expression(terms) ** power for terms, power in factors)
    )
