"""The rank of a formula's systems at one law, modulo a prime.

A rank found here is a proved lower bound on the generic rank.
"""

import math

import numpy as np

from symident.algebra import linear
from symident.algebra.contraction import Factor
from symident.algebra.rings import Array, Residues
from symident.certificates.steps import (
    Response,
    System,
)
from symident.formula.derivation import Derivation
from symident.law.tensor.joint import TensorLaw
from symident.model.expressions import Names, grid


class Trial:
    def __init__(self, derivation: Derivation, network: TensorLaw) -> None:
        assert isinstance(network.ring, Residues)
        self.derivation = derivation
        self.spec = derivation.spec
        self.network = network
        self.ring = network.ring
        self._responses: dict[str, Array] = {}

    def deficit(self, step: System) -> int:
        """Return by how much a step's systems, all together, fall short of full rank."""
        strata, hidden = self.derivation.strata(step), self.derivation.hidden(step)
        table = self.network.margin(strata + hidden + step.shadows, self._coefficients(step))
        unknowns = math.prod(map(self.network.size, hidden))
        return sum(
            unknowns - linear.rank(table[tuple(at.values())].reshape(unknowns, -1), self.ring)
            for at in grid({name: range(self.network.size(name)) for name in strata})
            if self.spec.possible(at)
        )

    def _coefficients(self, step: System) -> list[Factor]:
        """Return the weights that turn the law into the table of a system's coefficients."""
        if isinstance(step, Response):
            return self._weighted(step) + self._fix((step.indicator,))
        return self._fix(step.seen, step.missing)

    def _fix(self, seen: Names, missing: Names = ()) -> list[Factor]:
        levels = self.spec.indicator_levels(seen, missing)
        return [self.network.mask(name, [level]) for name, level in levels.items()]

    def _weighted(self, step: Response) -> list[Factor]:
        return self._fix(step.seen) + [self._divisor(name) for name in step.weights]

    def _divisor(self, indicator: str) -> Factor:
        return self.derivation.parents[indicator], self._inverse(self._response(indicator))

    def _response(self, indicator: str) -> Array:
        """Return the true P(seen | parents), with the parents that the derivation gives it."""
        if indicator not in self._responses:
            node, parents = self.spec.nodes[indicator], self.derivation.parents[indicator]
            if parents == node.parents:
                table = self.network.array(indicator)
            else:
                joint = self.network.margin((*parents, indicator))
                total = self.ring.sum(joint, (len(parents),))
                table = self.ring.mul(joint, self._inverse(total)[..., None, :, :])
            self._responses[indicator] = table[..., node.seen, :, :]
        return self._responses[indicator]

    def _inverse(self, array: Array) -> Array:
        """Invert, leaving the zeros that a kernel holds."""
        return np.where(array == 0, 0, self.ring.inverse(np.where(array == 0, 1, array)))
