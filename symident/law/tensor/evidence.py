"""The map from a model's parameters to all that is known: the observed law and known quantities.

The observed law of n binary variables has 3^n cells, so it is never tabulated for a large model.
A probe gives each variable a weight for each thing that may be seen of it, and takes the mean of
their product. That is a linear function of the observed law, and probes span all such functions.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from symident.algebra.contraction import Factor
from symident.algebra.rings import Array, Residues, Ring
from symident.algebra.varieties import Piece
from symident.law.tensor import quantities
from symident.law.tensor.joint import TensorLaw
from symident.model import expressions
from symident.model.expressions import Expr
from symident.model.queries import Knowledge
from symident.model.tables import Layout

Probes = Sequence[Factor]
"""For each observed node, integer weights with an axis for its levels and one for the probes."""

_COUNTABLE = 20_000


@dataclass(frozen=True, eq=False)
class EvidenceMap:
    """The map on one irreducible piece of the set of laws that satisfy the known equations."""

    layout: Layout
    knowledge: Knowledge
    piece: Piece

    @cached_property
    def cell_count(self) -> int:
        """The number of observed cells that can occur, or a bound on it if they are many."""
        layout = self.layout
        count = layout.count_cells(layout.observed)
        shared = len(layout.spec.indicator_of) > len(layout.spec.indicators)
        if (layout.spec.with_zeros or shared) and count <= _COUNTABLE:
            return sum(1 for _ in layout.cells(layout.observed))
        return count

    @cached_property
    def complexity(self) -> float:
        """Bound the degree plus coefficient bits of a probe's mean, or of its derivatives."""
        sizes = self.layout.shape(tuple(self.layout.tables))
        of_tables = (
            len(sizes) + sum(2 * math.log2(size) for size in sizes) + math.log2(self.layout.size)
        )
        return of_tables * self.piece.complexity

    def complexity_of(self, parts: Sequence[Expr]) -> float:
        """Bound the same for a combination of rational expressions, or of their derivatives."""
        return sum(
            4 * (expressions.degree(part) * self.complexity + expressions.height(part))
            for part in parts
        )

    def network(self, ring: Ring, points: Array) -> TensorLaw:
        return TensorLaw(self.layout.tables, ring, points)

    def random_network(self, rng: np.random.Generator) -> TensorLaw:
        """Return the tables at a random point of the piece, modulo a random prime."""
        ring = Residues.random(rng)
        return self.network(ring, self.piece.complete(ring, ring.draw(rng, self.layout.size, 1)))

    def random_probes(self, rng: np.random.Generator, count: int, below: int) -> Probes:
        observed = self.layout.observed
        sizes = zip(observed, self.layout.shape(observed), strict=True)
        return [((name,), rng.integers(1, below, (size, 1, count))) for name, size in sizes]

    def cell_probes(self) -> Probes:
        """Return a probe for each observed cell."""
        observed = self.layout.observed
        cells = np.array(list(self.layout.cells(observed))).T
        return [
            ((name,), np.eye(size, dtype=np.int64)[:, None, levels])
            for name, size, levels in zip(observed, self.layout.shape(observed), cells, strict=True)
        ]

    def measure(self, network: TensorLaw, probes: Probes, gradient: bool) -> tuple[Array, Array]:
        """Return values as (point, row) and derivatives as (entry, point, row).

        The rows are the probes' means, the known quantities, and the piece's equations.
        """
        ring = network.ring
        weights = [(scope, ring.lift(array)) for scope, array in probes]
        known, of_known = quantities.evaluate(network, self.knowledge.parts, gradient)
        sides, of_sides = self.piece.measure(ring, network.point, gradient)
        if not gradient:
            return np.hstack([network.margin((), weights), known, sides]), of_known
        means, of_means = network.gradient(weights)
        return np.hstack([means, known, sides]), np.dstack([of_means, of_known, of_sides])

    def jacobian(self, network: TensorLaw, rng: np.random.Generator, most: int) -> Array:
        """Return, at one residue point, a matrix with the Jacobian's kernel on `most` columns."""
        assert isinstance(network.ring, Residues)
        count = min(most, self.cell_count - 1)
        quantities.refuse_if_large(count + len(self.knowledge.parts), self.layout.size)
        probes = self.random_probes(rng, count, network.ring.prime)
        return self.measure(network, probes, gradient=True)[1][:, 0].T
