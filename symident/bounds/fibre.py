"""The laws of a model that give one observed law, and local searches among them.

Every law returned is a point of the model that has been checked against the observed law and the
known equations. These laws make the attained range. They prove nothing about the outer one.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from symident import budget
from symident.bounds import descent
from symident.bounds.laws import Floats, Ints, Laws, Number

EXACT = 1e-12
"""The tolerance of an observed law that is given, not estimated. It covers rounding."""
SLACK = 1e-10
"""How much further a law may miss, and still count as one that fits."""

_SNAP = 1e-9
_STIFF = 1e-9


@dataclass(frozen=True, eq=False)
class TargetLaw:
    """An observed law. Each cell p is matched to within the tolerance times the root of p."""

    cells: Ints
    """The cells that hold data. The likelihood says nothing of the others but their total."""
    values: Floats
    tolerance: float = EXACT

    @cached_property
    def scales(self) -> Floats:
        return np.sqrt(self.values)


@dataclass(frozen=True, eq=False)
class Fibre:
    laws: Laws
    target: TargetLaw
    equations: tuple[Number, ...]

    def misfit(self, point: Floats) -> Floats:
        target = self.target
        cells = (self.laws.observed(point)[target.cells] - target.values) / target.scales
        return np.concatenate([cells, [equation.value(point) for equation in self.equations]])

    def holds(self, point: Floats) -> bool:
        return bool(np.abs(self.misfit(point)).max() <= self.target.tolerance + SLACK)

    def start(self, rng: np.random.Generator, first: bool) -> Floats:
        """Return a point near the uniform law, or after the first, one from anywhere."""
        spread = 0.1 if first else 0.45
        return 0.5 + rng.uniform(-spread, spread, self.laws.size)

    def project(self, point: Floats, steps: int = 40, damping: float = 1e-6) -> Floats | None:
        """Return a law near this point that fits, if Gauss-Newton steps find one."""
        if not np.isfinite(self.misfit(point)).all():
            point = np.clip(point, 1e-4, 1 - 1e-4)
        point = descent.descend(
            self._distance, self._model, point, steps, goal=1e-27, gain=0.02, damping=damping
        )
        # An entry that is zero but for rounding would give 0/0 a value, and hide an infinity.
        snapped = np.where(np.minimum(point, 1 - point) < _SNAP, point.round(), point)
        return next((law for law in (snapped, point) if self.holds(law)), None)

    def by_em(self, point: Floats, steps: int = 100) -> Floats:
        """Approach the observed law by EM, which is slow but sure-footed where cells are tiny.
        It takes no notice of the equations."""
        laws, data = self.laws, np.zeros(len(self.laws.cells))
        data[self.target.cells] = self.target.values
        for _ in range(steps):
            budget.check()
            shares = data / np.maximum(laws.observed(point), 1e-300)
            point = laws.from_joint(laws.joint(point) * shares[laws.owner], {})
        return point

    def push(self, point: Floats, number: Number, sign: int, steps: int = 25) -> Floats:
        """From a law that fits, lower sign * number: step along the fibre, and return to it."""
        height, reach = sign * number.value(point), 1.0
        for _ in range(steps):
            if not math.isfinite(height) or reach < 1e-4:
                break
            slope = sign * number.gradient(point)
            pull = reach * _STIFF * slope / (np.linalg.norm(slope) or 1)
            trial = descent.step(point, pull, self._model(point)[1], _STIFF)
            if trial is None or slope @ (point - trial) < 1e-8 * reach * max(1, abs(height)):
                break
            law = self.project(trial, 12)
            if law is not None and (lower := sign * number.value(law)) < height:
                gain, point, height, reach = height - lower, law, lower, min(3 * reach, 1e3)
                if gain < 1e-8:
                    break
            else:
                reach /= 5
        return point

    def _distance(self, point: Floats) -> float:
        misfit = self.misfit(point)
        return float(misfit @ misfit) if np.abs(misfit).max() < 1e50 else math.inf

    def _model(self, point: Floats) -> tuple[Floats, Floats]:
        cells = self.laws.jacobian(point)[self.target.cells] / self.target.scales[:, None]
        slopes = np.vstack([cells, *(equation.gradient(point) for equation in self.equations)])
        return self.misfit(point) @ slopes, slopes.T @ slopes
