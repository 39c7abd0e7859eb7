"""The map from a model's parameters to all that is known: the observed law and known quantities.

The observed law of n binary variables has 3^n cells, so it is never tabulated for a large model.
A probe gives each variable a weight for each thing that may be seen of it, and takes the mean of
their product. That is a linear function of the observed law, and probes span all such functions.
With `[[samples]]`, each observation has probes of its own, and their means are among its units.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from symident.algebra.contraction import Factor
from symident.algebra.rings import FLOATS, Array, Residues, Ring
from symident.algebra.varieties import Piece
from symident.law.base import Total
from symident.law.tensor import quantities
from symident.law.tensor.joint import TensorLaw
from symident.model import expressions
from symident.model.expressions import Expr
from symident.model.observations import Observation, observations
from symident.model.queries import Knowledge
from symident.model.relabellings import Labels, permuted, slacks
from symident.model.tables import Layout
from symident.numerics.arrays import Bools, Floats

_CLEARLY = 1e-12

Probes = Sequence[tuple[Observation, Sequence[Factor]]]
"""For each node of each observation, weights with an axis for its levels and one for the probes."""


@dataclass(frozen=True, eq=False)
class EvidenceMap:
    """The map on one irreducible piece of the set of laws that satisfy the known equations."""

    layout: Layout
    knowledge: Knowledge
    piece: Piece

    @cached_property
    def observations(self) -> tuple[Observation, ...]:
        """Those that show anything."""
        return tuple(each for each in observations(self.layout) if each.free_cells)

    @cached_property
    def cell_count(self) -> int:
        """One more than the number of free cells in the data, or than a bound if they are many."""
        return 1 + sum(each.free_cells for each in self.observations)

    def probe_count(self, most: int) -> int:
        """Return the number of probes, if each observation has at most so many."""
        return sum(min(most, each.free_cells) for each in self.observations)

    @cached_property
    def complexity(self) -> float:
        """Bound the degree plus coefficient bits of a probe's mean, or of its derivatives."""
        sizes = self.layout.shape(tuple(self.layout.tables))
        of_tables = (
            len(sizes) + sum(2 * math.log2(size) for size in sizes) + math.log2(self.layout.size)
        )
        divisors = sum(1 for each in self.observations if each.given)
        return of_tables * self.piece.complexity * (1 + divisors)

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

    def random_probes(self, rng: np.random.Generator, most: int, below: int) -> Probes:
        """Draw a probe for each free cell, up to a limit for each observation."""
        probes = []
        for each in self.observations:
            sizes, count = zip(each.nodes, each.shape, strict=True), min(most, each.free_cells)
            weights = [((name,), rng.integers(1, below, (size, 1, count))) for name, size in sizes]
            probes.append((each, weights))
        return probes

    def cell_probes(self) -> Probes:
        """Return a probe for each cell that can occur."""
        probes = []
        for each in self.observations:
            axes = zip(each.nodes, each.shape, np.array(each.cells).T, strict=True)
            masks = [((n,), np.eye(size, dtype=np.int64)[:, None, k]) for n, size, k in axes]
            probes.append((each, masks))
        return probes

    def measure(self, network: TensorLaw, probes: Probes, gradient: bool) -> tuple[Array, Array]:
        """Return values as (point, row) and derivatives as (entry, point, row).

        The rows are the probes' means, the known quantities, and the piece's equations.
        """
        known, of_known = quantities.evaluate(network, self.knowledge.parts, gradient)
        sides, of_sides = self.piece.measure(network.ring, network.point, gradient)
        if not gradient:
            means = [mean(network, shown, weights) for shown, weights in probes]
            return np.hstack([*means, known, sides]), of_known
        jets = [_mean_and_gradient(network, shown, weights) for shown, weights in probes]
        values = np.hstack([*(value for value, _ in jets), known, sides])
        return values, np.dstack([*(slopes for _, slopes in jets), of_known, of_sides])

    def jacobian(self, network: TensorLaw, rng: np.random.Generator, most: int) -> Array:
        """Return, at one residue point, a matrix with the Jacobian's kernel on `most` columns."""
        assert isinstance(network.ring, Residues)
        rows = self.probe_count(most) + len(self.knowledge.parts)
        quantities.refuse_if_large(rows, self.layout.size)
        probes = self.random_probes(rng, most, network.ring.prime) if most else []
        return self.measure(network, probes, gradient=True)[1][:, 0].T

    def divisor_gradients(self, network: TensorLaw) -> list[Array]:
        """Return, at one point, the gradient of the chance of each selected sample's units."""
        units = (_units(network, each) for each in self.observations if each.given)
        return [world.gradient(masks)[1][:, 0, 0] for world, masks in units]

    @np.errstate(all="ignore")
    def are_inside(self, points: Floats) -> Bools:
        """Say which points, a column each, clearly meet those inequalities that are rational."""
        if not self._slacks:
            return np.ones(points.shape[1], dtype=bool)
        values = quantities.evaluate(self.network(FLOATS, points), self._slacks)[0]
        return np.asarray((values > _CLEARLY).all(axis=1))

    @cached_property
    def _slacks(self) -> list[Expr]:
        return slacks(self.knowledge)


def relabelled(law: TensorLaw, labels: Labels) -> TensorLaw:
    """Return a law with other labels for the classes of some latents."""
    point = law.point.copy()
    for name, layout in law.tables.items():
        moved = permuted(law.array(name)[..., 0], layout.scope, labels)
        point[layout.parameters] = moved[layout.index >= 0]
    return TensorLaw(law.tables, law.ring, point)


def undivided(law: TensorLaw, shown: Observation) -> list[Factor]:
    """Return factors whose sum is an observation's table times the chance of its units."""
    world, masks = _units(law, shown)
    return [*world.factors([*shown.nodes, *dict(shown.given)]), *masks]


def chance(law: TensorLaw, shown: Observation) -> Array:
    """Return the chance of an observation's units, with the two batch axes."""
    world, masks = _units(law, shown)
    return world.margin((), masks)


def table(law: TensorLaw, shown: Observation) -> Array:
    """Return an observation's table, with the two batch axes."""
    world, masks = _units(law, shown)
    return _among_units(law, shown, world.margin(shown.nodes, masks))


def mean(law: TensorLaw, shown: Observation, weights: Sequence[Factor]) -> Array:
    """Return the means of some products of whole weights in an observation, as (point, probe)."""
    world, masks = _units(law, shown)
    lifted = [(scope, law.ring.lift(array)) for scope, array in weights]
    return _among_units(law, shown, world.margin((), [*lifted, *masks]))


def _among_units(law: TensorLaw, shown: Observation, sums: Array) -> Array:
    return law.ring.mul(sums, law.ring.inverse(chance(law, shown))) if shown.given else sums


def _mean_and_gradient(
    law: TensorLaw, shown: Observation, weights: Sequence[Factor]
) -> tuple[Array, Array]:
    ring, (world, masks) = law.ring, _units(law, shown)
    lifted = [(scope, ring.lift(array)) for scope, array in weights]
    above, of_above = world.gradient([*lifted, *masks])
    if not masks:
        return above, of_above
    below, of_below = world.gradient(masks)
    inverse = ring.inverse(below)
    ratio = ring.mul(above, inverse)
    return ratio, ring.mul(ring.reduce(of_above - ring.mul(ratio, of_below)), inverse)


def _units(law: TensorLaw, shown: Observation) -> tuple[TensorLaw, list[Factor]]:
    """Return the law under an observation's experiment, and the weights that keep its units."""
    world = law.world(Total(do=tuple((name, Fraction(level)) for name, level in shown.do)))
    return world, [law.mask(name, [level]) for name, level in shown.given]
