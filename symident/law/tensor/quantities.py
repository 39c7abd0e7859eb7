"""Values and gradients of queries and known quantities, in any ring."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from symident import budget
from symident.algebra.jets import Jet
from symident.algebra.quotients import Quotient
from symident.algebra.rings import Array, Residues
from symident.errors import LimitError
from symident.law.base import Law, Total, totals_in
from symident.law.tensor.joint import TensorLaw
from symident.model.expressions import Expr
from symident.model.queries import Query

MAX_JACOBIAN = 9_000_000
"""The most entries in a matrix of derivatives."""


def refuse_if_large(rows: int, columns: int) -> None:
    if rows * columns > MAX_JACOBIAN:
        raise LimitError(
            f"This needs a Jacobian of {rows:,} by {columns:,}, and the limit is "
            f"{MAX_JACOBIAN:,} entries."
        )


def jets(law: TensorLaw, parts: Sequence[Expr], gradient: bool = False) -> list[Jet]:
    """Return each rational expression at the law's points."""
    if gradient:
        totals = totals_in(parts)
        refuse_if_large(max(len(parts), len(totals)), len(law.point))
        law = law.with_gradients(totals)
    values = []
    for part in parts:
        budget.check()
        values.append(law.value(part))
    return values


def stack(law: TensorLaw, rows: Sequence[Jet], gradient: bool) -> tuple[Array, Array]:
    """Return values as (point, jet), and gradients as (entry, point, jet) or with no entries."""
    size, points = law.point.shape
    shape = (size if gradient else 0, points, len(rows))
    values = np.empty(shape[1:], dtype=law.ring.dtype)
    gradients = law.ring.lift(np.zeros(shape, dtype=np.int64))
    for k, jet in enumerate(rows):
        values[:, k] = jet.value
        if jet.gradient is not None:
            gradients[:, :, k] = jet.gradient
    return values, gradients


def query_gradient(law: TensorLaw, query: Query, rng: np.random.Generator) -> Array:
    """Return the gradient of a random combination of a query's cells, at one residue point."""
    ring = law.ring
    assert isinstance(ring, Residues)
    if query.law:
        weights = [((name,), ring.draw(rng, law.size(name), 1, 1)) for name in query.law]
        return law.gradient(weights)[1][:, 0, 0]
    _, gradients = stack(law, jets(law, query.parts, gradient=True), gradient=True)
    return ring.dot(gradients[:, 0], ring.draw(rng, len(query.parts)))


class Quotients(Law[Quotient]):
    """A law whose entries are polynomials, on which a query's value is a ratio of two.

    With `cancel`, the tables that are a factor of both sides of a conditional are left out.
    """

    def __init__(self, law: TensorLaw, cancel: bool = False) -> None:
        self.law = law
        self.cancel = cancel
        self.parents = law.parents
        self._one = law.ring.number(Fraction(1))

    def constant(self, number: Fraction) -> Quotient:
        return Quotient(self.law.ring.number(number), self._one)

    def parameter(self, name: str) -> Quotient:
        return Quotient(self.law.parameter(name).value[0], self._one)

    def total(self, total: Total) -> Quotient:
        value = self.law.cancelled_total(total) if self.cancel else self.law.total(total).value
        return Quotient(value[0] * self._one, self._one)
