"""The observed laws of a model that make the counts most likely.

Bounds need this law to nine digits, also where it lies on the model's boundary and where the tables
are not identified. So it is found by Newton's method with exact second derivatives on the closed
cube of tables, with an augmented Lagrangian for known equations. The law is then widened to a band
that covers its error. The range is taken over the whole band, so it cannot be empty, and cannot
miss what a law a rounding error away would allow.
"""

import contextlib
import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from symident import budget
from symident.bounds.fibre import EXACT, Fibre, TargetLaw
from symident.bounds.limits import imbalances
from symident.errors import InputError, OutOfTimeError
from symident.numerics import newton, optimize
from symident.numerics.arrays import Floats

_AGREEING, _EACH, _MOST = 10, 30, 150
"""How many starts must reach each best law; the starts allowed for each, and in all. A tie that is
missed would narrow a range, so a law that few starts have reached calls for more."""
_EM_STEPS = 100
_BAND, _LIMIT_BAND = 1e-9, 1e-6
_SAME_LAW, _SAME_VALUE, _SAME_LIMIT = 1e-5, 1e-11, 5e-11
_LOGIT = 27.0
"""How far a search among positive laws goes: to entries of 2e-12."""


@dataclass(frozen=True, eq=False)
class LocalMaximum:
    point: Floats
    target: TargetLaw
    divergence: float
    """From the counts' own proportions: the deviance over twice the number of units."""
    on_boundary: bool


def maxima(fibre: Fibre, rng: np.random.Generator) -> tuple[list[LocalMaximum], int]:
    """Return each distinct observed law that reaches the highest likelihood found, and the number
    of starts that converged. No start begins after half of the time."""
    reserve = budget.remaining() / 2

    def search(attempt: int) -> LocalMaximum | None:
        start, likelihood = fibre.start(rng, not attempt), _Likelihood(fibre)
        # Each way of setting out misses maxima that the other finds.
        is_by_em = attempt % 2 and not fibre.cube.spec.samples
        near = likelihood.by_em(start) if is_by_em else likelihood.approach(start)
        return likelihood.maximise(near)

    def enough(runs: list[LocalMaximum], tried: int) -> bool:
        reached = [len(tie) for tie in _ties(runs)] or [0]
        is_late = bool(runs) and budget.remaining() < reserve
        return is_late or min(reached) >= _AGREEING or tried >= _EACH * len(reached)

    runs: list[LocalMaximum] = []
    with contextlib.suppress(OutOfTimeError):
        attempts = budget.track("Maximising the likelihood", range(_MOST))
        optimize.multistart(search, attempts, enough, runs)
    holds = [fibre.closure.holds(tie[0].point) for tie in _ties(runs)]
    if fibre.equations and not (holds and all(holds)):
        # An equation reads 0/0 at the maximum, or 0 = 0 at a law that is no limit of the model.
        inside: list[LocalMaximum] = []
        with contextlib.suppress(OutOfTimeError), budget.allow(budget.remaining() / 2):
            reserve = 0.0
            starts = (fibre.start(rng, not attempt) for attempt in range(_MOST))
            optimize.multistart(partial(_among_positive_laws, fibre), starts, enough, inside)
        if inside:
            runs = [run for run in runs if fibre.closure.holds(run.point)] + inside
    if not runs:
        budget.check()
        raise InputError(
            "No law was found that satisfies the known equations and could have given these "
            "counts. Check the known values against the data."
        )
    return list(map(_widened, _ties(runs))), len(runs)


def _among_positive_laws(fibre: Fibre, start: Floats) -> LocalMaximum | None:
    """Search in the logits, where an equation keeps its meaning however small its sides are."""
    closure, free = fibre.closure, _Likelihood(replace(fibre, equations=()))
    equations = closure.equations + closure.at_limit

    def law(logits: Floats) -> Floats:
        return np.asarray(1 / (1 + np.exp(-logits)), float)

    found = optimize.minimize(
        lambda x: free.divergence(law(x)),
        lambda x: free.derivatives(law(x))[0] * law(x) * law(-x),
        np.log(start / (1 - start)),
        (-_LOGIT, _LOGIT),
        zero=optimize.Equations(
            lambda x: imbalances(equations, x)[0],
            lambda x: imbalances(equations, x)[1] * law(x) * law(-x),
        ),
    )
    point = law(found.point)
    if not (found.converged and found.value < math.inf and closure.holds(point)):
        return None
    target = TargetLaw(fibre.target.cells, free.fitted_cells(point), _LIMIT_BAND)
    return LocalMaximum(point, target, found.value, bool((point * (1 - point)).min() < _BAND))


def _ties(runs: list[LocalMaximum]) -> list[list[LocalMaximum]]:
    """Group the best runs by their observed law, with the most precise run of each first."""
    least = min((run.divergence for run in runs), default=0)
    ties: list[list[LocalMaximum]] = []
    for run in sorted(runs, key=lambda run: run.target.tolerance):
        slack = _SAME_VALUE if run.target.tolerance < _LIMIT_BAND else _SAME_LIMIT
        if run.divergence <= least + slack:
            if tie := next((t for t in ties if _distance(t[0], run) <= _SAME_LAW), None):
                tie.append(run)
            else:
                ties.append([run])
    return ties


def _distance(first: LocalMaximum, second: LocalMaximum) -> float:
    return float(np.abs((first.target.values - second.target.values) / first.target.scales).max())


def _widened(tie: list[LocalMaximum]) -> LocalMaximum:
    """Take as the error the first run's own estimate, or the scatter of the others."""
    run = tie[0]
    tolerance = max(_BAND, run.target.tolerance, *(3 * _distance(run, other) for other in tie))
    return replace(run, target=replace(run.target, tolerance=tolerance))


class _Likelihood:
    def __init__(self, fibre: Fibre) -> None:
        self.cube, self.data, self.equations = fibre.cube, fibre.target, fibre.equations
        self.weights = np.broadcast_to(self.data.weights, len(self.cube.cells))
        self.multipliers = np.zeros(len(self.equations))
        self.penalty = 1.0
        self.margin = 0.0
        """Early steps keep this far from the faces, where a row's entries can cease to matter."""

    def by_em(self, point: Floats) -> Floats:
        """EM is slow, but sure-footed where cells are tiny. It takes no notice of the equations."""
        cube, data = self.cube, np.zeros(len(self.cube.cells))
        data[self.data.cells] = self.data.values

        def update(point: Floats) -> tuple[Floats, float]:
            shares = data / np.maximum(cube.observed(point), 1e-300)
            return cube.from_joint(cube.joint(point) * shares[cube.owner], {}), math.inf

        return optimize.fixed_point(update, point, steps=_EM_STEPS).point

    def approach(self, point: Floats) -> Floats:
        for margin in (0.02, 1e-3):
            self.margin = margin
            point = newton.descend_in_cube(
                self._value, self.derivatives, point, 25, gain=1e-4, damping=0.1
            )
            self._update(point)
        point, self.margin = self._law(point), 0.0
        return point

    def maximise(self, point: Floats) -> LocalMaximum | None:
        moved = math.inf
        for _ in range(12):
            before = self.fitted_cells(point)
            point = newton.descend_in_cube(
                self._value, self.derivatives, point, 30, noise=1e-16, gain=1e-13
            )
            moved = float(np.abs((self.fitted_cells(point) - before) / self.data.scales).max())
            residuals = self._update(point)
            if not residuals < math.inf or (moved < 1e-11 and residuals < 1e-13):
                break
        if not 0 < self.fitted_cells(point).min() <= 1 or not moved < _SAME_LAW:
            return None
        fitted = TargetLaw(self.data.cells, self.fitted_cells(point))
        law = Fibre(self.cube, fitted, self.equations).project(point) if self.equations else point
        if law is None:
            return None
        error = max(EXACT, 100 * moved, 10 * float(np.abs(self._residuals(law)).max(initial=0)))
        edges = np.minimum(law, 1 - law)
        if self.equations and ((edges > 0) & (edges < _BAND)).any():
            # The maximum is a limit in which an equation is 0/0, so rounding stopped the steps.
            error = max(error, _LIMIT_BAND)
        gradient = self.derivatives(point)[0]
        pressed = np.abs(gradient[(point == 0) | (point == 1)]).max(initial=0) > 1e-8
        target = TargetLaw(self.data.cells, self.fitted_cells(law), error)
        return LocalMaximum(law, target, self.divergence(law), bool(pressed))

    def _law(self, point: Floats) -> Floats:
        return self.margin + (1 - 2 * self.margin) * point

    def fitted_cells(self, law: Floats) -> Floats:
        return self.cube.observed(law)[self.data.cells]

    def _residuals(self, law: Floats) -> Floats:
        return np.array([equation.value(law) for equation in self.equations])

    def _update(self, point: Floats) -> float:
        residuals = self._residuals(self._law(point))
        worst = float(np.abs(residuals).max(initial=0))
        if worst < math.inf:
            self.multipliers += self.penalty * residuals
            self.penalty = min(10 * self.penalty, 1e4)
        return worst

    def divergence(self, law: Floats) -> float:
        terms, data = self.cube.observed(law), self.data.values
        cells = terms[self.data.cells]
        if cells.min() < 1e-60 or np.isnan(terms).any():
            return math.inf
        # Each term is small where the fit is close, so the sum keeps its digits.
        terms[self.data.cells] = cells - data - data * np.log(cells / data)
        return float(self.weights @ terms)

    def _value(self, point: Floats) -> float:
        law = self._law(point)
        residuals = self._residuals(law)
        if not np.abs(residuals).max(initial=0) < 1e50:
            return math.inf
        return self.divergence(law) + float(
            residuals @ (self.multipliers + self.penalty * residuals / 2)
        )

    def derivatives(self, point: Floats) -> tuple[Floats, Floats]:
        law, cube, data = self._law(point), self.cube, self.data
        cells, jacobian = self.fitted_cells(law), cube.jacobian(law)
        weights = np.ones(len(jacobian))
        weights[data.cells] -= data.values / cells
        weights *= self.weights
        gradient = weights @ jacobian
        spreads = np.sqrt(self.weights[data.cells]) * data.scales / cells
        rows = jacobian[data.cells] * spreads[:, None]
        hessian = rows.T @ rows
        if not self.margin:
            hessian += cube.hessian(law, weights)
        for equation, multiplier in zip(self.equations, self.multipliers, strict=True):
            normal = equation.gradient(law)
            gradient += (multiplier + self.penalty * equation.value(law)) * normal
            hessian += self.penalty * np.outer(normal, normal)
        scale = 1 - 2 * self.margin
        return scale * gradient, scale**2 * hessian
