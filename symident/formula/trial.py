"""Run a formula's steps on one law, modulo a prime.

A rank found here is a proved lower bound on the generic rank. An equation that holds here, at a
random law, holds at every law except with the chance that `rings.chance_of_zero` bounds.
"""

import itertools
from collections.abc import Iterator

import numpy as np

from symident.algebra import linear
from symident.algebra.contraction import Factor
from symident.algebra.rings import Array, Residues
from symident.formula.derivation import Derivation
from symident.formula.steps import Block, Conditional, Mixture, Response, System
from symident.law.tensor.joint import TensorLaw
from symident.model.expressions import Names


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
        matrices = self._matrices(step)
        blocks = (matrices[k] for k in self._possible(step))
        return sum(len(block) - linear.rank(block, self.ring) for block in blocks)

    def holds(self, step: System | Conditional, rng: np.random.Generator) -> bool:
        """Say whether the law's true values satisfy a step's equations."""
        if isinstance(step, Conditional):
            return self._conditional_holds(step, rng)
        strata = self.derivation.strata(step)
        keep = strata + step.shadows
        if isinstance(step, Mixture):
            fixed = self._fix(step.seen, step.missing)
            left = [
                *fixed,
                (self.derivation.parents[step.indicator], self._response(step.indicator)),
            ]
            right = fixed + self._fix((step.indicator,))
        elif isinstance(step, Block):
            left, right = [*self._fix(step.seen), *map(self._divisor, step.seen)], []
        else:
            right = self._weighted(step)
            left = [*right, *self._fix((step.indicator,)), self._divisor(step.indicator)]
        return np.array_equal(self.network.margin(keep, left), self.network.margin(keep, right))

    def _conditional_holds(self, step: Conditional, rng: np.random.Generator) -> bool:
        sizes = [self.network.tables[name].index.shape[-1] for name in step.targets]
        probes = [
            ((n,), self.ring.draw(rng, k, 1, 2)) for n, k in zip(step.targets, sizes, strict=True)
        ]
        true = self.network.margin(step.given, probes)[..., 0, :]
        weighted = self.network.margin(step.given, probes + self._weighted(step))[..., 0, :]
        crossed = self.ring.mul(true, weighted[..., ::-1])
        return np.array_equal(crossed[..., 0], crossed[..., 1])

    def _matrices(self, step: System) -> Array:
        """Return the coefficients as (stratum, hidden level, shadow level)."""
        groups = (self.derivation.strata(step), self.derivation.hidden(step), step.shadows)
        if isinstance(step, Mixture):
            weights = self._fix(step.seen, step.missing)
        elif isinstance(step, Block):
            weights = self._fix(step.seen)
        else:
            weights = self._weighted(step) + self._fix((step.indicator,))
        table = self.network.margin([name for group in groups for name in group], weights)
        first, second = len(groups[0]), len(groups[0]) + len(groups[1])
        return table.reshape(
            int(np.prod(table.shape[:first])), int(np.prod(table.shape[first:second])), -1
        )

    def _possible(self, step: System) -> Iterator[int]:
        strata = self.derivation.strata(step)
        choices = (range(self.network.tables[name].index.shape[-1]) for name in strata)
        for k, levels in enumerate(itertools.product(*choices)):
            if self.spec.possible(dict(zip(strata, levels, strict=True))):
                yield k

    def _fix(self, seen: Names, missing: Names = ()) -> list[Factor]:
        nodes = self.spec.nodes
        levels = {r: nodes[r].seen for r in seen} | {r: 1 - nodes[r].seen for r in missing}
        return [self.network.mask(name, [level]) for name, level in levels.items()]

    def _weighted(self, step: Response | Conditional) -> list[Factor]:
        return self._fix(step.seen) + [self._divisor(name) for name in step.weights]

    def _divisor(self, indicator: str) -> Factor:
        return self.derivation.parents[indicator], self._inverse(self._response(indicator))

    def _response(self, indicator: str) -> Array:
        """Return the true P(seen | parents), with the parents that the ledger gives it."""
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
