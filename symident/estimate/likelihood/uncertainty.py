"""Standard errors at a maximum, by the delta method, and what the likelihood leaves open.

The information is inverted only in the directions that have some. The others are flat: a ridge of
equally good fits, or the way out to a boundary. A quantity that does not move along them has its
usual standard error, even if the parameters that it is made of have none.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from symident.estimate.estimates import CRITICAL, critical
from symident.estimate.likelihood.maximization import maximize
from symident.estimate.likelihood.objective import FLAT, Iterate, Objective, principal_axes, tangent
from symident.law.quadrature.likelihood import Likelihood
from symident.law.quadrature.quantities import Numbers
from symident.numerics.arrays import Bools, Floats

_STILL = 1e-5
_RIDGE_STEP = 0.2
_WEAK_INFORMATION, _WEAK_RATIO = 4.0, 5.0


class DeltaEstimates(NamedTuple):
    """Some quantities at a maximum."""

    values: Floats
    """NaN where a quantity is open."""
    covariance: Floats
    """NaN where a quantity is open or cannot vary."""
    at_boundary: Bools

    def without(self, is_open: Bools) -> "DeltaEstimates":
        """Return the reading with these quantities open too."""
        return DeltaEstimates(
            np.where(is_open, np.nan, self.values),
            np.where(is_open | is_open[:, None], np.nan, self.covariance),
            self.at_boundary & ~is_open,
        )


class Uncertainty:
    def __init__(self, objective: Objective, point: Iterate) -> None:
        self.objective, self.units = objective, objective.likelihood.units
        model, space = objective.likelihood.model, objective.space
        if point.evaluation.scores is None or objective.has_inequalities:
            point = objective.point(point.u, point.level, detail=True) or point
        self.point, self.frame = point, objective.frame(point)
        self.inequalities: dict[str, Floats] = {}
        """The limits that the maximum lies on, each with its gradient."""
        for words, formula in space.inequalities.items():
            inequality, normal = formula.on({}).at(point.theta), np.zeros(model.size)
            normal[inequality.parameters] = inequality.scores(1)[:, 0]
            normal = objective.gradients(normal, point)
            if np.all(inequality.value < _STILL * np.linalg.norm(normal @ self.frame)):
                self.inequalities[words] = normal
        self.limits: dict[str, Floats] = {}
        """The same, of the known inequalities."""
        if objective.limits:
            numbers = objective.numbers(objective.limits.quantities, point.u)
            for words, excess, normal in zip(objective.limits.texts, *numbers, strict=True):
                if excess < _STILL * np.linalg.norm(normal @ self.frame):
                    self.limits[words] = normal
        self.edges = [*self.inequalities.values(), *self.limits.values()]
        basis = tangent(self.frame, np.vstack([point.normals, *self.edges]))
        self.flat, basis = objective.split(point, basis)
        curvatures, axes = principal_axes(point, basis)
        flat = curvatures < FLAT
        self.flat = np.hstack([self.flat, axes[:, flat]])
        self.steep, self.curvatures = axes[:, ~flat], curvatures[~flat]
        self.is_sandwich = self.units.is_weighted or any(map(model.owners.get, model.empirical))

    @property
    def scores(self) -> Floats:
        """Each unit's score in the directions that have information, a column for each unit."""
        return self.objective.scores(self.point, self.steep)

    def scale(self, move: Floats | None = None) -> float:
        """Return what twice a fall in the mean log likelihood is divided by, for a test.

        That is one over the effective size. In a survey, it takes in the design effect of the
        scores along a move (Rao and Scott 1984), or near a boundary the largest along any axis, and
        the excess of Student's quantile over the normal one.
        """
        plain = float(self.units.squares.sum())
        if self.units.survey is None:
            return plain
        design, simple = self._score_covariances
        axes = np.eye(len(design))
        if move is not None and not (self.flat.size or self.edges):
            axes = (move @ self.point.hessian @ self.steep / self.curvatures)[None]
        effects = (axes @ design * axes).sum(axis=1) / (axes @ simple * axes).sum(axis=1)
        effect = float(np.nan_to_num(effects).max(initial=1.0))
        return plain * effect * (critical(self.units.df) / CRITICAL) ** 2

    @cached_property
    def _score_covariances(self) -> tuple[Floats, Floats]:
        """That of the mean score by the design, and if the units were independent."""
        scores = self.scores
        return self.units.covariance(scores), (scores * self.units.squares) @ scores.T

    def along_ridge(self) -> "Uncertainty | None":
        """Return the same at an equally good fit a short step away, if one is found."""
        point, count = self.point, self.flat.shape[1]
        if not count:
            return None
        direction = np.random.default_rng(0).normal(size=count)
        start = point.u + self.flat @ direction * _RIDGE_STEP / np.linalg.norm(direction)
        other = maximize(self.objective, start, point.level, self.objective.precision, settled=True)
        if other is None or not other.converged:
            return None
        is_as_high = self.units.total * (point.log - other.log) < 1e-3
        return Uncertainty(self.objective, other) if is_as_high else None

    def read(self, numbers: Numbers, has_unit: Bools) -> DeltaEstimates:
        """`has_unit` marks the quantities whose small gradient may come from their unit alone."""
        point, objective, units = self.point, self.objective, self.units
        gradients = objective.gradients(numbers.gradients, point)
        lengths = np.linalg.norm(gradients @ self.frame, axis=1)
        moves = np.linalg.norm(gradients @ self.flat, axis=1) > 1e-4 * lengths
        at_boundary = moves & (lengths < _STILL) & ~has_unit
        is_open = (moves & ~at_boundary) | ~np.isfinite(numbers.values + lengths)
        along = np.nan_to_num(gradients @ self.steep)
        effects = np.nan_to_num(numbers.effects)
        gaps = objective.equations.at(point.theta).effects if objective.equations else np.empty(0)
        if gaps.size:
            # The sample's covariates are in the equations, so they move the parameters too.
            back = -self.frame @ np.linalg.pinv(point.normals @ self.frame)[:, : len(gaps)]
            back += self.steep / self.curvatures @ self.steep.T @ point.hessian @ back
            effects = np.nan_to_num(gradients @ back) @ gaps + (effects if effects.size else 0)
        covariance = along / self.curvatures @ along.T / units.total
        if self.is_sandwich:
            effects = along / self.curvatures @ self.scores + (effects if effects.size else 0)
            covariance = np.zeros_like(covariance)
        if numbers.effects.size:
            at_boundary &= np.abs(numbers.effects).max(axis=1) < _STILL
        if effects.size:
            covariance = covariance + units.covariance(effects)
        still = np.sqrt(np.diag(covariance) * units.total) <= 1e-7 * lengths
        pinned = still & np.any([gradients @ w != 0 for w in self.edges], axis=0)
        none = is_open | at_boundary | still
        covariance[none] = covariance[:, none] = np.nan
        values = np.where(is_open, np.nan, numbers.values)
        whole = at_boundary & (np.abs(values - values.round()) < _STILL)
        values[whole] = values[whole].round() + 0.0
        return DeltaEstimates(values, covariance, at_boundary | pinned)

    @property
    def slack(self) -> Bools:
        """Which of the `steep` directions are nearly flat."""
        return self.units.total * self.curvatures < _WEAK_INFORMATION

    def weak(self, numbers: Numbers) -> Bools:
        """Mark what owes its variance to a nearly flat direction that full data would lack."""
        point, likelihood = self.point, self.objective.likelihood
        along = np.nan_to_num(self.objective.gradients(numbers.gradients, point) @ self.steep)
        shares, evaluation = along**2 / self.curvatures, point.evaluation
        from_slack = shares[:, self.slack].sum(axis=1) > shares.sum(axis=1) / 2
        if from_slack.any() and likelihood.completions.has_closed_forms:
            filled = Likelihood(likelihood.model, self.units, closed_forms=False)
            evaluation = filled.at(point.theta, 0)
        curvature = np.nan_to_num(self.objective.moved(evaluation.curvature, point.derivative))
        complete = np.linalg.pinv(-self.steep.T @ curvature @ self.steep, hermitian=True)
        ideal = ((along @ complete) * along).sum(axis=1)
        return np.asarray(from_slack & (shares.sum(axis=1) > _WEAK_RATIO**2 * ideal))
