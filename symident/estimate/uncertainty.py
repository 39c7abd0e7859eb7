"""Standard errors at a maximum, by the delta method, and what the likelihood leaves open.

The information is inverted only in the directions that have some. The others are flat: a ridge of
equally good fits, or the way out to a boundary. A quantity that does not move along them has its
usual standard error, even if the parameters that it is made of have none.
"""

from typing import NamedTuple

import numpy as np

from symident.estimate.optimize import FLAT, Point, Problem, climb, tangent
from symident.law.quadrature.likelihood import Likelihood
from symident.law.quadrature.quantities import Numbers
from symident.numerics.derivatives import Array

_STILL = 1e-5
_RIDGE_STEP = 0.2
_WEAK_INFORMATION, _WEAK_RATIO = 4.0, 5.0


class Reading(NamedTuple):
    """Some quantities at a maximum."""

    values: Array
    """NaN where a quantity is open."""
    covariance: Array
    """NaN where a quantity is open or cannot vary."""
    at_boundary: Array

    def without(self, is_open: Array) -> "Reading":
        """Return the reading with these quantities open too."""
        return Reading(
            np.where(is_open, np.nan, self.values),
            np.where(is_open | is_open[:, None], np.nan, self.covariance),
            self.at_boundary & ~is_open,
        )


class Uncertainty:
    def __init__(self, problem: Problem, point: Point) -> None:
        self.problem, self.units = problem, problem.likelihood.units
        model, space = problem.likelihood.model, problem.space
        if point.evaluation.scores is None or space.walls:
            point = problem.point(point.u, point.level, detail=True) or point
        self.point, self.frame = point, problem.frame(point)
        self.walls: dict[str, Array] = {}
        """The limits that the maximum lies on, each with its gradient."""
        for words, formula in space.walls.items():
            wall, normal = formula.on({}).at(point.theta), np.zeros(model.size)
            normal[wall.parameters] = wall.scores(1)[:, 0]
            normal = normal[space.free] * point.slope
            if np.all(wall.value < _STILL * np.linalg.norm(normal @ self.frame)):
                self.walls[words] = normal
        basis = tangent(self.frame, np.vstack([point.normals, *self.walls.values()]))
        self.flat, basis = problem.split(point, basis)
        bends, axes = np.linalg.eigh(-basis.T @ point.hessian @ basis)
        flat = bends < FLAT
        self.flat = np.hstack([self.flat, basis @ axes[:, flat]])
        self.steep, self.bends = basis @ axes[:, ~flat], bends[~flat]
        self.is_sandwich = self.units.is_weighted or any(
            model.owners.get(name) for name in model.empirical
        )

    @property
    def scores(self) -> Array:
        """Each unit's score in the directions that have information, a column for each unit."""
        assert self.point.evaluation.scores is not None
        own = self.point.evaluation.scores[self.problem.space.free]
        return (self.steep.T * self.point.slope) @ own

    def along_ridge(self) -> "Uncertainty | None":
        """Return the same at an equally good fit a short step away, if one is found."""
        point, count = self.point, self.flat.shape[1]
        if not count:
            return None
        direction = np.random.default_rng(0).normal(size=count)
        start = point.u + self.flat @ direction * _RIDGE_STEP / np.linalg.norm(direction)
        other = climb(self.problem, start, point.level, self.problem.precision, settled=True)
        if other is None or not other.converged:
            return None
        is_as_high = self.units.total * (point.log - other.log) < 1e-3
        return Uncertainty(self.problem, other) if is_as_high else None

    def read(self, numbers: Numbers, has_unit: Array) -> Reading:
        """`has_unit` marks the quantities whose small slope may come from their unit alone."""
        point, problem, units = self.point, self.problem, self.units
        gradients = numbers.gradients[:, problem.space.free] * point.slope
        lengths = np.linalg.norm(gradients @ self.frame, axis=1)
        moves = np.linalg.norm(gradients @ self.flat, axis=1) > 1e-4 * lengths
        at_boundary = moves & (lengths < _STILL) & ~has_unit
        is_open = (moves & ~at_boundary) | ~np.isfinite(numbers.values + lengths)
        along = np.nan_to_num(gradients @ self.steep)
        effects = np.nan_to_num(numbers.effects)
        if problem.equations and (gaps := problem.equations.at(point.theta).effects).size:
            # The sample's covariates are in the equations, so they move the parameters too.
            back = -self.frame @ np.linalg.pinv(point.normals @ self.frame)[:, : len(gaps)]
            back += self.steep / self.bends @ self.steep.T @ point.hessian @ back
            effects = np.nan_to_num(gradients @ back) @ gaps + (effects if effects.size else 0)
        own = along / self.bends @ along.T / units.total
        covariance = own
        if self.is_sandwich:
            effects = along / self.bends @ self.scores + (effects if effects.size else 0)
            covariance = 0 * own
        if numbers.effects.size:
            at_boundary &= np.abs(numbers.effects).max(axis=1) < _STILL
        if effects.size:
            covariance = covariance + (effects * units.squares) @ effects.T
        still = np.sqrt(np.diag(covariance) * units.total) <= 1e-7 * lengths
        pinned = still & np.any([gradients @ w != 0 for w in self.walls.values()], axis=0)
        none = is_open | at_boundary | still
        covariance[none] = covariance[:, none] = np.nan
        values = np.where(is_open, np.nan, numbers.values)
        whole = at_boundary & (np.abs(values - values.round()) < _STILL)
        values[whole] = values[whole].round() + 0.0
        return Reading(values, covariance, at_boundary | pinned)

    @property
    def slack(self) -> Array:
        """Which of the `steep` directions are nearly flat."""
        return self.units.total * self.bends < _WEAK_INFORMATION

    def weak(self, numbers: Numbers) -> Array:
        """Mark what owes its variance to a nearly flat direction that full data would lack."""
        point, likelihood = self.point, self.problem.likelihood
        along = np.nan_to_num(
            numbers.gradients[:, self.problem.space.free] * point.slope @ self.steep
        )
        shares, evaluation = along**2 / self.bends, point.evaluation
        from_slack = shares[:, self.slack].sum(axis=1) > shares.sum(axis=1) / 2
        if from_slack.any() and likelihood.completions.has_closed_forms:
            filled = Likelihood(likelihood.model, self.units, closed_forms=False)
            evaluation = filled.at(point.theta, 0)
        curvature = np.nan_to_num(self.problem.moved(evaluation.curvature, point.slope))
        complete = np.linalg.pinv(-self.steep.T @ curvature @ self.steep, hermitian=True)
        ideal = ((along @ complete) * along).sum(axis=1)
        return from_slack & (shares.sum(axis=1) > _WEAK_RATIO**2 * ideal)
