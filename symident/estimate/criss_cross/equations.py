"""Solve weighted estimating equations, the sum of F (T - E[T]) / pi, by Fisher scoring.

The parameters may be more than the equations determine. Known equations come first, and then each
set of moments speaks only in the directions that those before it leave open. Steps are the
shortest that solve the equations, and a quantity has an estimate only if it is constant along the
directions that remain.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from symident.estimate.criss_cross.conditionals import Conditional, Moments
from symident.estimate.rows import RANK
from symident.estimate.space import ParameterSpace
from symident.law.quadrature.quantities import Quantities
from symident.numerics.arrays import Floats, Ints
from symident.numerics.newton import damped_newton

_STEPS = 100
_LONGEST = 1.0
"""The longest step in a logarithm or a log odds."""

Instruments = Callable[[Moments], Floats]
"""From the first set of moments to F, which has the shape of their gradients."""
LogLikelihood = Callable[[Floats], float]
"""A function of the free coordinates."""
_Sets = list[tuple[Ints, Moments]]
"""Sets of moments, each with the positions of its parameters."""


@dataclass(frozen=True, eq=False)
class _Linearised:
    instruments: list[Floats]
    maps: list[Floats]
    """From each set's equations, and last from the known equations' gaps, to the step."""
    scale: Floats
    open: Floats
    metric: Floats

    def length(self, step: Floats) -> float:
        """Return how much a step changes the fit. Nearly collinear terms do not inflate it."""
        return float(np.sqrt(abs(step / self.scale @ self.metric @ (step / self.scale))))


class _Iterate(NamedTuple):
    u: Floats
    sets: _Sets
    linearised: _Linearised
    step: Floats
    size: float


@dataclass(frozen=True, eq=False)
class Root:
    theta: Floats
    converged: bool
    influence: Floats
    """Of a unit in each row, on each of the model's parameters."""
    leverage: Floats
    """The share of its own first moments that a unit of mass 1 in each row determines."""
    moments: Moments
    open: Floats
    """The directions of theta that are left open, a column for each."""
    scale: Floats
    """For each parameter, a change that matters as much as those for the others."""

    def determines(self, gradient: Floats) -> bool:
        return bool(
            np.linalg.norm(gradient @ self.open) <= 1e-5 * np.linalg.norm(gradient * self.scale)
        )


class EstimatingEquations:
    def __init__(
        self,
        space: ParameterSpace,
        laws: Sequence[Conditional],
        weights: Floats,
        known: Quantities | None,
        optimal: Instruments | None = None,
    ) -> None:
        """`weights` are one over each row's chance of being complete. The laws share their rows."""
        self.space, self.laws, self.known, self.optimal = space, laws, known, optimal
        self.weights, self.mass = weights, weights * laws[0].rows.shares
        self._fewest = space.size
        """The fewest directions that were open at any point so far."""

    def visit(self, u: Floats) -> None:
        """Note the rank at a point, which a root must reach."""
        self._fewest = min(self._fewest, self._linearise(u, self._sets(u)).open.shape[1])

    def solve(self, u: Floats, likelihood: LogLikelihood | None = None) -> Root:
        """Return a root near a start. No step may lower `likelihood`, if that is given."""
        tolerance = 1e-3 if likelihood else 1e-9
        (u, sets, here, step, size), _ = damped_newton(
            self._iterate(u, self._sets(u)),
            lambda iterate: not iterate.size > tolerance,
            partial(self._advance, likelihood),
            _STEPS,
        )
        # Where equations lose rank they hold for no good reason, as at an infinite root.
        converged = size <= 1e-9 and here.open.shape[1] == self._fewest
        converged = converged and not self._is_running_off(u, sets, step)
        theta, spread = self._spread(u)
        influence = sum(
            (spread @ to_step) @ (np.einsum("pkr,kr->pr", f, m.residuals) * self.weights)
            for to_step, f, (_, m) in zip(here.maps, here.instruments, sets, strict=False)
        )
        parameters, first = sets[0]
        pulls = np.tensordot((spread @ here.maps[0])[parameters], here.instruments[0], 1)
        leverage = (first.gradients * pulls).sum(axis=(0, 1)) * self.weights
        open_, scale = spread @ (here.open * here.scale[:, None]), np.abs(spread) @ here.scale
        return Root(theta, converged, np.asarray(influence), leverage, first, open_, scale)

    def _is_running_off(self, u: Floats, sets: _Sets, step: Floats) -> bool:
        """Under separation a step seems short only because it shrinks a variance that is tiny."""
        pairs = zip(sets, self._sets(self._moved(u, step)), strict=True)
        return any((b.variances < 0.9 * a.variances).any() for (_, a), (_, b) in pairs)

    def _iterate(self, u: Floats, sets: _Sets) -> _Iterate:
        here = self._linearise(u, sets)
        self._fewest = min(self._fewest, here.open.shape[1])
        step = self._step(here, u, sets)
        return _Iterate(u, sets, here, step, here.length(step))

    def _advance(
        self, likelihood: LogLikelihood | None, iterate: _Iterate, share: float
    ) -> _Iterate | None:
        """Refuse a step if the next one, with the same weights, would be much longer."""
        space, here = self.space, iterate.linearised
        trial = self._moved(iterate.u, share * iterate.step)
        if not space.is_inside(trial):
            return None
        if likelihood and not likelihood(trial) > likelihood(iterate.u):
            return None
        sets = self._sets(trial)
        usable = all(np.isfinite(m.gradients.sum()) and m.variances.min() > 0 for _, m in sets)
        if usable and here.length(self._step(here, trial, sets)) <= 1.5 * iterate.size:
            return self._iterate(trial, sets)
        return None

    def _moved(self, u: Floats, step: Floats) -> Floats:
        """Move a parameter with one end in its own units if it may: exact for a variance."""
        space = self.space
        theta, derivative, _ = space.theta(u)
        theta[space.free] += derivative * step
        straight = space.coordinates(theta)
        usable = ~space.two_sided & (~space.bounded | (np.abs(straight) < 700))
        return np.where(usable, straight, u + step.clip(-_LONGEST, _LONGEST))

    def _spread(self, u: Floats) -> tuple[Floats, Floats]:
        """Return the parameters, and their derivatives in the free coordinates."""
        theta, derivative, _ = self.space.theta(u)
        spread = np.zeros((len(theta), self.space.size))
        spread[self.space.free, np.arange(self.space.size)] = derivative
        return theta, spread

    def _sets(self, u: Floats) -> _Sets:
        theta = self.space.theta(u)[0]
        return [(law.parameters, moments) for law in self.laws for moments in law.moments(theta)]

    def _step(self, here: _Linearised, u: Floats, sets: _Sets) -> Floats:
        sums = [
            f.reshape(len(f), m.residuals.size) @ (m.residuals * self.mass).ravel()
            for f, (_, m) in zip(here.instruments, sets, strict=True)
        ]
        sums += [-self.known.at(self.space.theta(u)[0]).values] if self.known else []
        return np.asarray(
            sum(to_step @ total for to_step, total in zip(here.maps, sums, strict=True))
        )

    def _linearise(self, u: Floats, sets: _Sets) -> _Linearised:
        space, (theta, spread) = self.space, self._spread(u)
        instruments = [m.gradients / m.variances for _, m in sets]
        if self.optimal:
            instruments[0] = self.optimal(sets[0][1])
        informations = []
        for f, (at, m) in zip(instruments, sets, strict=True):
            shape = len(at), m.residuals.size
            block = (f * self.mass).reshape(shape) @ m.gradients.reshape(shape).T
            informations.append(spread[at].T @ block @ spread[at])
        total = self.mass.sum()
        sizes = np.sqrt(np.abs(sum(np.diag(block) for block in informations)) / total)
        rounding = sum(law.rounding(theta) @ np.abs(spread[law.parameters]) for law in self.laws)
        scale = np.where(sizes > rounding, 1 / sizes, 1.0)
        scale = np.where(space.bounded, np.minimum(scale, 1), scale)
        if not np.isfinite(sum(block.sum() for block in informations)):
            informations, scale = [np.zeros_like(block) for block in informations], scale * np.nan

        open_, lines, picks = np.eye(space.size), [], []
        metric = np.zeros_like(open_)
        if self.known:
            gradients = self.known.at(theta).gradients @ spread * np.nan_to_num(scale)
            lengths = np.linalg.norm(gradients, axis=1, keepdims=True).clip(1e-300)
            metric += (gradients / lengths).T @ (gradients / lengths)
            open_ = _split(metric, open_)[1]
        for (at, _), information in zip(sets, informations, strict=True):
            scaled = np.nan_to_num(information * np.outer(scale, scale) / total)
            informed, open_ = _split(scaled, open_)
            metric += scaled
            lines.append(informed.T @ scaled)
            picks.append(informed.T @ (spread[at] * scale).T / total)
        if self.known:
            lines.append(gradients / lengths)
            picks.append(np.diag(1 / lengths[:, 0]))
        solver = scale[:, None] * np.linalg.pinv(np.vstack(lines), RANK / 30)
        parts = np.split(solver, np.cumsum([len(block) for block in lines])[:-1], axis=1)
        maps = [part @ pick for part, pick in zip(parts, picks, strict=True)]
        return _Linearised(instruments, maps, scale, open_, metric)


def _split(information: Floats, basis: Floats) -> tuple[Floats, Floats]:
    """Split a space into the directions that an information matrix speaks of, and the rest."""
    values, vectors = np.linalg.eigh(basis.T @ (information + information.T) @ basis / 2)
    return basis @ vectors[:, values > RANK], basis @ vectors[:, values <= RANK]
