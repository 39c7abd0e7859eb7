"""The laws of a model that give one observed law, and local searches among them.

Every law returned is a point of the model that has been checked against the observed law and the
known equations. These laws make the attained range. They prove nothing about the outer one.
"""

import itertools
import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from symident.bounds.limits import Closure
from symident.bounds.steps import Quantity
from symident.law.tensor.cube import Cube
from symident.model.restrictions import Restriction
from symident.numerics import newton
from symident.numerics.arrays import Floats, Ints

EXACT = 1e-12
"""The tolerance of an observed law that is given, not estimated. It covers rounding."""
SLACK = 1e-10
"""How much further a law may miss, and still count as one that fits."""

_STARTS = 4
_SNAP = 1e-9
_DAMPING = 1e-9
_LOGIT = 18.0
"""How far a search among positive laws goes: to entries of 1.5e-8."""


@dataclass(frozen=True, eq=False)
class TargetLaw:
    """An observed law. Each cell p is matched to within the tolerance times the root of p."""

    cells: Ints
    """The cells that hold data. The likelihood says nothing of the others but their total."""
    values: Floats
    tolerance: float = EXACT
    weights: Floats | float = 1.0
    """With samples, the share of all the units that is in the block of each cell, held or empty."""

    @cached_property
    def scales(self) -> Floats:
        return np.sqrt(self.values)


@dataclass(frozen=True)
class Relaxed:
    """Some of what the equations say, in forms that give a linear program more to work with."""

    inequalities: tuple[Quantity, ...] = ()
    """Weighted sums of masses and table entries that are not below 0."""
    restrictions: tuple[Restriction, ...] = ()


@dataclass(frozen=True, eq=False)
class Fibre:
    cube: Cube
    target: TargetLaw
    equations: tuple[Quantity, ...]
    closure: Closure = field(default_factory=Closure)
    """It has the equations as the model states them, and turns away a law that says only 0 = 0."""
    relaxed: Relaxed = field(default_factory=Relaxed)

    def misfit(self, point: Floats) -> Floats:
        target = self.target
        cells = (self.cube.observed(point)[target.cells] - target.values) / target.scales
        return np.concatenate([cells, [equation.value(point) for equation in self.equations]])

    def holds(self, point: Floats) -> bool:
        fits = np.abs(self.misfit(point)).max() <= self.target.tolerance + SLACK
        return bool(fits) and self.closure.holds(point)

    def start(self, rng: np.random.Generator, first: bool) -> Floats:
        """Return a point near the uniform law, or after the first, one from anywhere."""
        spread = 0.1 if first else 0.45
        return 0.5 + rng.uniform(-spread, spread, self.cube.size)

    def sample(self, rng: np.random.Generator, wanted: int) -> list[Floats]:
        """Look for some laws that fit, from a few starts."""
        starts = (self.start(rng, not attempt) for attempt in range(_STARTS * min(wanted, 4)))
        laws = (self.project(start, 100, damping=1.0) for start in starts)
        return list(itertools.islice((law for law in laws if law is not None), wanted))

    def least_misfit(self, rng: np.random.Generator) -> float:
        """Return the least sum of squared misfits that a few starts reach."""
        starts = (self.start(rng, not attempt) for attempt in range(_STARTS))
        laws = (
            newton.descend_in_cube(
                self._distance, self._gauss_newton, start, 100, gain=0.002, damping=1.0
            )
            for start in starts
        )
        return min(map(self._distance, laws))

    def project(self, point: Floats, steps: int = 40, damping: float = 1e-6) -> Floats | None:
        """Return a law near this point that fits, if Gauss-Newton steps find one."""
        law = self._project(point, steps, damping)
        if law is None and self.relaxed.restrictions:
            return self._project(self._in_logits(point, steps), steps, _DAMPING)
        return law

    def _project(self, point: Floats, steps: int, damping: float) -> Floats | None:
        if not np.isfinite(self.misfit(point)).all():
            point = np.clip(point, 1e-4, 1 - 1e-4)
        point = newton.descend_in_cube(
            self._distance, self._gauss_newton, point, steps, goal=1e-27, gain=0.02, damping=damping
        )
        # An entry that is zero but for rounding would give 0/0 a value, and hide an infinity.
        snapped = np.where(np.minimum(point, 1 - point) < _SNAP, point.round(), point)
        return next((law for law in (snapped, point) if self.holds(law)), None)

    def _in_logits(self, point: Floats, steps: int) -> Floats:
        """Approach a positive law that fits. Equations between products of odds are nearly linear
        in logarithms, and cannot come to read 0 = 0 there."""
        target, equations = self.target, self.closure.equations

        def law(scaled: Floats) -> Floats:
            return np.asarray(1 / (1 + np.exp(_LOGIT * (1 - 2 * scaled))))

        def linearised(scaled: Floats) -> tuple[Floats, Floats]:
            at = law(scaled)
            pairs = [equation.imbalance(at) for equation in equations]
            cells = (self.cube.observed(at)[target.cells] - target.values) / target.scales
            rows = self.cube.jacobian(at)[target.cells] / target.scales[:, None]
            jacobian = np.vstack([rows, *(row for _, row in pairs)]) * 2 * _LOGIT * at * (1 - at)
            return np.r_[cells, [value for value, _ in pairs]], jacobian

        def distance(scaled: Floats) -> float:
            return float(np.nan_to_num(np.square(linearised(scaled)[0]).sum(), nan=1e300))

        def gauss_newton(scaled: Floats) -> tuple[Floats, Floats]:
            misfit, jacobian = linearised(scaled)
            return misfit @ jacobian, jacobian.T @ jacobian

        inside = np.clip(point, 1e-6, 1 - 1e-6)
        start = 0.5 + np.log(inside / (1 - inside)) / (2 * _LOGIT)
        return law(
            newton.descend_in_cube(
                distance, gauss_newton, start, steps, goal=1e-27, gain=0.002, damping=100
            )
        )

    def optimise(self, point: Floats, quantity: Quantity, sign: int, steps: int = 25) -> Floats:
        """From a law that fits, lower sign * quantity: step along the fibre, and return to it."""
        value, reach = sign * quantity.value(point), 1.0
        for _ in range(steps):
            if not math.isfinite(value) or reach < 1e-4:
                break
            gradient = sign * quantity.gradient(point)
            scaled = reach * _DAMPING * gradient / (np.linalg.norm(gradient) or 1)
            normals = self._jacobian(point)
            # Beside a steep equation, such as one between odds, rounding would swamp the damping.
            normals /= np.maximum(np.abs(normals).max(axis=1, keepdims=True) / 10, 1)
            trial = newton.step_in_cube(point, scaled, normals.T @ normals, _DAMPING)
            if trial is None or gradient @ (point - trial) < 1e-8 * reach * max(1, abs(value)):
                break
            law = self.project(trial, 12)
            lower = math.inf if law is None else sign * quantity.value(law)
            if law is not None and lower < value:
                gain, point, value, reach = value - lower, law, lower, min(3 * reach, 1e3)
                if gain < 1e-8:
                    break
            else:
                reach /= 5
        return point

    def _distance(self, point: Floats) -> float:
        misfit = self.misfit(point)
        return float(misfit @ misfit) if np.abs(misfit).max() < 1e50 else math.inf

    def _gauss_newton(self, point: Floats) -> tuple[Floats, Floats]:
        """Return the gradient of half the distance, and Gauss-Newton's Hessian."""
        jacobian = self._jacobian(point)
        return self.misfit(point) @ jacobian, jacobian.T @ jacobian

    def _jacobian(self, point: Floats) -> Floats:
        cells = self.cube.jacobian(point)[self.target.cells] / self.target.scales[:, None]
        return np.vstack([cells, *(equation.gradient(point) for equation in self.equations)])
