"""A log likelihood in free coordinates, under known equations and a barrier for inequalities.

Steps are measured in a metric made from the design matrices, so the units of a covariate do not
matter. Its unit steps are called a frame.
"""

from dataclasses import dataclass, replace

import numpy as np

from symident.estimate.likelihood.constraints import Equations, Limits
from symident.estimate.space import ParameterSpace
from symident.law.quadrature.completions import MAX_ROWS
from symident.law.quadrature.likelihood import Evaluation, Likelihood
from symident.law.quadrature.quantities import Quantities
from symident.numerics import optimize
from symident.numerics.arrays import Floats
from symident.numerics.quadrature import FINEST

FLAT = 1e-9
"""The information for each unit below which a step of unit length is taken to have none."""

_HUGE = 1e100
"""What stands for an equation's gap where it has no value."""
_RESTORATIONS = 4
"""How often the way back to the equations may change its direction."""
_ENTRY_STEPS = 60
_SILENT = 1e-9
"""The mean squared score below which a direction may be a ridge."""
_NOISE = 3e-5
"""The error that quadrature may leave in a gradient or a curvature."""


@dataclass(frozen=True, eq=False)
class Iterate:
    """The likelihood at one point, in the free coordinates."""

    u: Floats
    theta: Floats
    derivative: Floats
    """The derivative of each free parameter in its coordinate."""
    evaluation: Evaluation
    value: float
    gradient: Floats
    hessian: Floats
    """That of the Lagrangian, where there are equations."""
    normals: Floats
    """The gradient of each equation."""
    level: int
    converged: bool = False
    steps: int = 0
    is_accurate: bool = True
    """False for a maximum at which no two rules of quadrature gave the same answer."""
    is_shoulder: bool = False
    """Whether it is no maximum, but a level place on the way to one."""

    @property
    def log(self) -> float:
        """The mean log likelihood, with no barrier."""
        return self.evaluation.value


@dataclass(frozen=True, eq=False)
class Objective:
    """A likelihood over a space of parameters, under known equations."""

    likelihood: Likelihood
    space: ParameterSpace
    equations: Equations | None
    limits: Limits | None = None
    held: Floats | None = None
    """A linear function of the coordinates, which a search leaves as it finds it."""

    def point(
        self, u: Floats, level: int, barrier: float = 0.0, detail: bool = False, em: bool = False
    ) -> Iterate | None:
        """Return None outside the model. With `em`, the Hessian is that of EM's objective."""
        space = self.space
        if not self.is_inside(u):
            return None
        theta, derivative, second = space.theta(u)
        evaluation = self.likelihood.at(theta, level, detail)
        value, gradient = evaluation.value, evaluation.gradient.copy()
        hessian = (evaluation.curvature if em else evaluation.hessian).copy()
        if barrier and space.inequalities:
            term = space.barrier.at(theta)
            value += barrier * term.value.item()
            gradient[term.parameters] += barrier * term.scores(1)[:, 0]
            hessian[np.ix_(term.parameters, term.parameters)] += term.curvature(np.full(1, barrier))
        gradient = gradient[space.free]
        hessian = self.moved(hessian, derivative) + np.diag(gradient * second)
        gradient, normals = gradient * derivative, np.zeros((0, space.size))
        if not (np.isfinite(value) and np.isfinite(hessian).all()):
            return None
        if barrier and self.limits:
            excess, slopes = self.numbers(self.limits.quantities, u)
            height, first, bend = (barrier * x for x in self.limits.barrier(excess))
            value, gradient = value + height.sum(), gradient + first @ slopes
            hessian += (slopes.T * bend) @ slopes
            if first.any():
                hessian += self._bend(self.limits.quantities, u, slopes, first)
        if self.equations:
            normals = self.numbers(self.equations, u)[1]
            hessian -= self._equation_curvature(u, normals, gradient)
        if self.held is not None:
            normals = np.vstack([normals, self.held])
        return Iterate(u, theta, derivative, evaluation, value, gradient, hessian, normals, level)

    @property
    def has_inequalities(self) -> bool:
        return bool(self.space.inequalities or self.limits)

    def is_inside(self, u: Floats) -> bool:
        if not self.space.is_inside(u):
            return False
        return not self.limits or bool((self.numbers(self.limits.quantities, u)[0] > 0).all())

    def entered(self, u: Floats) -> Floats | None:
        """Return a point near a start that meets the known inequalities too, if one is found."""
        if not self.limits:
            return u
        free = replace(self, limits=None)
        if (point := free.point(u, 0, detail=True)) is None:
            return None
        frame = free.frame(point)
        for k in range(_ENTRY_STEPS):
            if (restored := free.restored(u, frame)) is None:
                return None
            u = restored
            excess, slopes = self.numbers(self.limits.quantities, u)
            if (excess > 0).all() or not np.isfinite(excess.sum() + slopes.sum()):
                break
            basis = tangent(frame, self.numbers(self.equations, u)[1]) if self.equations else frame
            slopes = slopes @ basis
            # Each aim is less far inside, for a region that is narrow.
            short = 0.3 * 0.8**k * np.linalg.norm(slopes, axis=1) - excess
            step = np.linalg.lstsq(slopes[excess <= 0], short[excess <= 0], rcond=1e-10)[0]
            u = self.space.toward(u, basis @ step / max(1.0, float(np.linalg.norm(step))))
        return u if self.is_inside(u) else None

    @property
    def is_rough(self) -> bool:
        """Whether the likelihood depends on the level of quadrature."""
        return not (self.likelihood.completions.is_exact or self.likelihood.completions.is_frozen)

    @property
    def precision(self) -> float:
        """The tolerance of a final search."""
        return 1e-11 if self.is_rough else 1e-13

    def can_refine(self, level: int) -> bool:
        """Say whether there is a finer level of quadrature that may be used."""
        if not self.is_rough or level == FINEST:
            return False
        return self.likelihood.completions.count(level + 1) <= MAX_ROWS

    def log(self, theta: Floats, level: int) -> float:
        """Return the mean log likelihood alone, which costs far less than with derivatives."""
        parts = self.likelihood.completions.at(theta, level, gradients=False)
        shares = self.likelihood.shares
        return float(sum(shares[part.rows.units] @ part.posterior[0] for part in parts))

    def error(self, point: Iterate) -> Floats:
        """Return how the gradient changes at the next level of quadrature, or else the last."""
        level = point.level + 1 if self.can_refine(point.level) else max(point.level - 1, 0)
        change = self.likelihood.at(point.theta, level).gradient - point.evaluation.gradient
        return self.gradients(np.nan_to_num(change), point)

    def gradients(self, in_parameters: Floats, point: Iterate) -> Floats:
        """Return gradients in the parameters, along the last axis, as ones in the coordinates."""
        return in_parameters[..., self.space.free] * point.derivative

    def scores(self, point: Iterate, steps: Floats) -> Floats:
        """Return each unit's score along some steps, a column for each unit."""
        assert point.evaluation.scores is not None
        return np.asarray((steps.T * point.derivative) @ point.evaluation.scores[self.space.free])

    def moved(self, matrix: Floats, derivative: Floats) -> Floats:
        """Return a quadratic form in the parameters as one in the coordinates."""
        free = self.space.free
        return np.asarray(matrix[free[:, None], free] * derivative * derivative[:, None])

    def frame(self, point: Iterate) -> Floats:
        """Return steps of unit length that are at right angles, a column for each."""
        plain = ~self.space.bounded
        metric = self.moved(point.evaluation.metric, plain.astype(float)) + np.diag(0.1 * ~plain)
        scale = np.sqrt(np.diag(metric))
        scale[~(scale > 0)] = 1
        sizes, axes = np.linalg.eigh(metric / scale / scale[:, None])
        sizes[sizes < 1e-13] = 1  # Terms that repeat others have no length of their own.
        return np.asarray((axes / np.sqrt(sizes)) @ axes.T / scale[:, None])

    def silent(self, point: Iterate, basis: Floats) -> tuple[Floats, Floats]:
        """Return the steps along which every unit's score is zero, and the others."""
        scores = self.scores(point, basis)
        sizes, axes = np.linalg.eigh((scores * self.likelihood.units.shares) @ scores.T)
        return basis @ axes[:, sizes < _SILENT], basis @ axes[:, sizes >= _SILENT]

    def split(self, point: Iterate, basis: Floats) -> tuple[Floats, Floats]:
        """Return the steps along a ridge, and the others. The point must have its detail.

        Slightly off the top, or under the error of quadrature, a ridge has a little curvature.
        Every unit's score along it is still zero, and its square is far below that curvature.
        """
        silent, others = self.silent(point, basis)
        curvatures, axes = principal_axes(point, silent)
        noise = _NOISE if self.is_rough else 100 * np.linalg.norm(point.gradient @ others)
        flat = np.abs(curvatures) < min(noise, _NOISE)
        return axes[:, flat], np.hstack([others, axes[:, ~flat]])

    def is_contradicted(self, point: Iterate) -> bool:
        """Say whether an equation holds a probability at 0 although some unit needs it.

        The equation then has no gradient left, and yet the likelihood rises across it by those
        units' share.
        """
        lengths = np.linalg.norm(point.normals, axis=1)
        spent = (lengths > 0) & (lengths < 1e-8)
        rises = np.abs(point.normals[spent] @ point.gradient) / lengths[spent]
        return bool((rises > max(self.likelihood.units.shares.min() / 10, 1e-6)).any())

    def restored(self, u: Floats, frame: Floats) -> Floats | None:
        """Return a nearby point at which the equations hold, if one is found."""
        if not self.equations:
            return u
        for _ in range(_RESTORATIONS):
            u, gap = self._across(u, frame)
            if gap < 1e-9:
                return u
        return None

    def _across(self, u: Floats, frame: Floats) -> tuple[Floats, float]:
        """Move at right angles to the equations' level sets here. Also return the gap left."""
        first = self._usable_gaps(u)
        if first is None:
            return u, np.inf
        across = frame @ _split(first[1] @ frame)[0]
        move, outside = np.zeros(across.shape[1]), (np.full(len(first[0]), _HUGE), first[1])
        visited = {move.tobytes(): first}

        def at(move: Floats) -> tuple[Floats, Floats]:
            if move.tobytes() not in visited:
                visited[move.tobytes()] = self._usable_gaps(u + across @ move) or outside
            gaps, normals = visited[move.tobytes()]
            return gaps, normals @ across

        def unmet(move: Floats) -> Floats:
            gaps, jacobian = at(move)
            rounding = max(1e-14, 1e-13 * np.linalg.norm(jacobian, axis=1).min())
            return np.zeros_like(gaps) if np.linalg.norm(gaps) < rounding else gaps

        if move.size and unmet(move).any():
            equations = optimize.Equations(unmet, lambda move: at(move)[1])
            move = optimize.least_squares(equations, move, radius=1.0)
        return u + across @ move, float(np.linalg.norm(at(move)[0]))

    def _usable_gaps(self, u: Floats) -> tuple[Floats, Floats] | None:
        if not self.space.is_inside(u):
            return None
        assert self.equations
        gaps, normals = self.numbers(self.equations, u)
        return (gaps, normals) if np.isfinite(gaps.sum() + normals.sum()) else None

    def numbers(self, quantities: Equations | Quantities, u: Floats) -> tuple[Floats, Floats]:
        """Return some quantities, and their gradients in the coordinates."""
        theta, derivative, _ = self.space.theta(u)
        numbers = quantities.at(theta)
        return numbers.values, numbers.gradients[:, self.space.free] * derivative

    def _equation_curvature(self, u: Floats, normals: Floats, gradient: Floats) -> Floats:
        """Return the equations' curvature times their multipliers."""
        equations, total = self.equations, np.zeros((len(u), len(u)))
        assert equations
        multipliers = np.linalg.lstsq(normals.T, gradient, rcond=1e-12)[0]
        typed, others = np.split(multipliers, [equations.count])
        if equations.typed:
            total += self._bend(equations.typed, u, normals[: equations.count], typed)
        if equations.contrasts:
            theta, derivative, second = self.space.theta(u)
            total += self.moved(equations.contrasts.curvature(theta, others), derivative)
            slope = others @ normals[equations.count :]
            total += np.diag(np.nan_to_num(slope * second / derivative))
        return total

    def _bend(self, sums: Quantities, u: Floats, normals: Floats, multipliers: Floats) -> Floats:
        """Return some quantities' curvature times their multipliers, from their gradients."""
        total = np.zeros((len(u), len(u)))
        sizes = np.abs(normals).max(axis=0)
        for k in np.flatnonzero(sizes > 1e-12 * sizes.max(initial=0)):
            shift = np.zeros(len(u))
            shift[k] = 1e-5 * min(1.0, float(np.median(sizes[sizes > 0])) / sizes[k])
            above, below = (self.numbers(sums, u + sign * shift)[1] for sign in (1, -1))
            total[k] = multipliers @ (above - below) / (2 * shift[k])
        return np.nan_to_num(total + total.T) / 2


def distance(frame: Floats, u: Floats, other: Floats) -> float:
    """Return how many unit steps apart two points are."""
    return float(np.linalg.norm(np.linalg.solve(frame, u - other)))


def tangent(frame: Floats, normals: Floats) -> Floats:
    """Return the unit steps that keep some functions constant, to first order."""
    return frame @ _split(normals @ frame)[1] if len(normals) else frame


def _split(gradients: Floats) -> tuple[Floats, Floats]:
    """Return orthonormal columns that span some gradients, and others that span the rest."""
    lengths = np.linalg.norm(gradients, axis=1)
    axes, rank = np.eye(gradients.shape[1]), 0
    if lengths.any():
        _, sizes, axes = np.linalg.svd(gradients[lengths > 0] / lengths[lengths > 0, None])
        rank = (sizes > 1e-8).sum()
    return axes[:rank].T, axes[rank:].T


def principal_axes(point: Iterate, basis: Floats) -> tuple[Floats, Floats]:
    """Return the eigenvalues of minus the Hessian within some steps, and a step for each."""
    curvatures, axes = np.linalg.eigh(-basis.T @ point.hessian @ basis)
    return curvatures, basis @ axes
