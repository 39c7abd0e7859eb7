"""Find laws with the same evidence as a given one: numerically first, and then exactly."""

from fractions import Fraction

import numpy as np
from flint import arb, ctx

from symident.algebra import contraction, fields
from symident.algebra.rings import FLOATS, RATIONALS, Array, Objects
from symident.budget import processes
from symident.law.tensor import points
from symident.law.tensor.evidence import EvidenceMap, undivided
from symident.law.tensor.points import Point
from symident.numerics.arrays import Bools, Floats, Ints
from symident.numerics.newton import batch_roots

_BALLS = Objects(lambda value: arb(RATIONALS.number(value)))
_FEW_CELLS = 128
_STEP_WORK = 4_000_000
MAX_DEGREE = 8


def batch_size(evidence: EvidenceMap, unknowns: int) -> int:
    """Return how many points one Newton step can afford; 0 if even one is too slow."""
    network = evidence.network(FLOATS, np.zeros(evidence.layout.size))
    most = max(unknowns + 8, _FEW_CELLS)
    work = 1
    for each in evidence.observations:
        work += contraction.work(undivided(network, each)) * min(each.free_cells + 1, most)
    return 0 if work > 10 * _STEP_WORK else int(np.clip(_STEP_WORK // work, 4, 96))


def valid_laws(
    evidence: EvidenceMap, count: int, spread: int, rng: np.random.Generator
) -> list[Point]:
    """Draw up to so many laws with small fractions."""
    drawn = (points.valid_point(evidence.layout, evidence.piece, rng, spread) for _ in range(count))
    return [point for point in drawn if point]


class Fibres:
    """The equations "same evidence as the first law", for a batch of first laws."""

    def __init__(
        self, evidence: EvidenceMap, firsts: list[Point], unknowns: int, rng: np.random.Generator
    ) -> None:
        self.evidence = evidence
        self.firsts = firsts
        self.origins = np.array(firsts, dtype=float).T
        count = unknowns + 8
        if all(each.free_cells < max(count, _FEW_CELLS) for each in evidence.observations):
            self._probes = evidence.cell_probes()
        else:  # Positive weights with mean one keep a long product near one.
            drawn = evidence.random_probes(rng, count, 16)
            self._probes = [(each, [(s, w / 8) for s, w in weights]) for each, weights in drawn]
        self._targets, jacobians = self._measure(self.origins)
        self._scales = 1 / np.maximum(np.linalg.norm(jacobians, axis=2), 1e-9)
        self.jacobians = jacobians * self._scales[:, :, None]
        """The Jacobian at each first law, with rows of length one."""

    def solve(self, starts: Floats, which: Ints, free: Ints, steps: int) -> tuple[Floats, Bools]:
        """Move each start onto the fibre of the first law that `which` gives it."""

        def system(batch: Floats, active: Ints) -> tuple[Floats, Floats]:
            values, jacobians = self._measure(batch)
            scales = self._scales[which[active]]
            return (values - self._targets[which[active]]) * scales, jacobians * scales[:, :, None]

        return batch_roots(system, points.room(self.evidence.layout), starts, free, steps)

    def jacobian(self, k: int, point: Floats) -> Floats:
        return np.asarray(self._measure(point[:, None])[1][0] * self._scales[k][:, None])

    def exactly(
        self, k: int, fixed: Point, near: Floats, free: Ints, bits: int, algebraic: bool
    ) -> Array | None:
        """Guess the exact solution near one that was found. Entries not free are as in `fixed`."""
        with ctx.workprec(bits + 128):
            target = self._balls(_BALLS.array(self.firsts[k]))
            start = _BALLS.array(fixed)
            start[free] = _BALLS.array([Fraction(x) for x in near[free].tolist()])

            def residual(point: Array) -> Array:
                return np.asarray((self._balls(point) - target) * self._scales[k].astype(object))

            solution = fields.refine(residual, self.jacobian(k, near), start, free, bits + 48)
        if solution is None:
            return None
        exact, irrational = RATIONALS.array(fixed), {}
        for i in free.tolist():
            value = fields.midpoint(solution[i])
            if (fraction := fields.recognise_rational(value, bits)) is None:
                irrational[i] = value
            else:
                exact[i] = RATIONALS.number(fraction)
        if not irrational:
            return exact
        if not algebraic:
            return None
        arguments = list(irrational.values()), bits, MAX_DEGREE
        guess = processes.call(fields.recognise_algebraic, *arguments, heavy=bits > 4_000)
        if guess is None:
            return None
        field, coefficients = guess[0], dict(zip(irrational, guess[1], strict=True))
        return np.array([field.element(coefficients.get(i, [x])) for i, x in enumerate(exact)])

    def _measure(self, batch: Floats) -> tuple[Floats, Floats]:
        network = self.evidence.network(FLOATS, batch)
        values, jacobians = self.evidence.measure(network, self._probes, gradient=True)
        return values, jacobians.transpose(1, 2, 0)

    def _balls(self, point: Array) -> Array:
        network = self.evidence.network(_BALLS, point)
        return np.asarray(self.evidence.measure(network, self._probes, gradient=False)[0][0])
