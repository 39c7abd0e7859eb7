"""Fisher scoring for a working regression, which tells separation from one distant row.

Steps are judged by the quasi-likelihood. The score's length will not do, since one distant row can
make it small far from the maximum.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from symident.estimate.rows import RANK, inverse, products
from symident.numerics.arrays import Bools, Floats
from symident.numerics.functions import FUNCTIONS
from symident.numerics.newton import damped_newton

Index = Callable[[Floats], tuple[Floats, Floats]]
"""From coefficients, to each row's predictor and its gradient."""

_STEPS = 100
_MOVING = 0.02


class Maximum(NamedTuple):
    coefficients: Floats
    open: Floats
    """A line for each direction that the design leaves free."""
    separated: Bools
    factor: Floats
    """What each row's outcome less its mean is multiplied by, in a probit's score."""
    is_regular: bool = False
    """Whether the search determined every coefficient, and none is infinite."""


def solve(index: Index, link: str, totals: Floats, mass: Floats, start: Floats) -> Maximum | None:
    """Fit each row's mean to its total over its mass. Return None if the search fails."""
    search = _Scoring(index, link, totals, mass)
    with np.errstate(all="ignore"):
        top = search.at(start)
        if top:
            top = damped_newton(top, search.is_solved, search.higher, _STEPS)[0]
        if top is None or search.has_failed(top):
            return None
        factor: Floats = np.ones(1)
        if link == "Phi":
            slope = FUNCTIONS["log_Phi"].derivative
            factor = slope(top.predictor) + slope(-top.predictor)
    free = np.zeros((0, len(start))) if top.determined.all() else _null_space(top.design)
    separated = search.separated(top)
    is_regular = bool(top.determined.all() and not separated.any())
    return Maximum(top.coefficients, free, separated, factor, is_regular)


@dataclass(frozen=True, eq=False)
class _Iterate:
    coefficients: Floats
    predictor: Floats
    design: Floats
    residual: Floats
    """The derivative of each row's quasi-likelihood in its predictor."""
    determined: Bools
    step: Floats

    @cached_property
    def moves(self) -> Floats:
        """How far the step would move each row's predictor."""
        return self.step @ self.design


class _Scoring:
    def __init__(self, index: Index, link: str, totals: Floats, mass: Floats) -> None:
        self.index, self.link = index, link
        self.mass = mass if mass.all() else np.where(mass, mass, totals)
        y = self.y = totals / self.mass
        self.trials: Floats | float = 1.0 if mass.all() else mass / self.mass
        self.is_chance = link in ("expit", "Phi")
        self.scale = float(np.abs(y).max()) or 1.0 if link == "identity" else 1.0

    def at(self, coefficients: Floats) -> _Iterate | None:
        """Return None where the formula overflows."""
        predictor, design = self.index(coefficients)
        residual, curvature = self._derivatives(predictor)
        information = products(design, self.mass * curvature, design)
        score = design @ (self.mass * residual)
        if not np.isfinite(information).all() or not np.isfinite(score).all():
            return None
        covariance, determined = inverse(information)
        return _Iterate(coefficients, predictor, design, residual, determined, covariance @ score)

    def higher(self, here: _Iterate, share: float) -> _Iterate | None:
        """In a linear predictor, a short step always gains."""
        trial = self.at(here.coefficients + share * here.step)
        if trial is None or (trial.design is here.design and np.abs(here.moves).max() < 0.5):
            return trial
        before, after = self._value(here.predictor), self._value(trial.predictor)
        return trial if after >= before - 1e-12 * abs(before) else None

    def is_solved(self, here: _Iterate) -> bool:
        """Stop at a maximum, or where the rows that still move are fitted with certainty.

        A distant row is fitted with certainty too, but then the other rows have yet to settle.
        """
        lengths, gains = np.abs(here.moves) / self.scale, here.residual * here.moves
        if lengths.max() <= _MOVING or self.link == "identity":
            return bool(lengths.max() < 1e-7)
        gain, unsettled = self.mass @ gains, self.mass @ (gains**2 * (lengths <= _MOVING))
        return bool(gain < 1e-11 * self.mass.sum() and unsettled <= 1e-8 * abs(gain))

    def has_failed(self, end: _Iterate) -> bool:
        """Say whether a search stalled, or left an outcome that occurred with no chance."""
        is_moving = np.abs(end.moves) > _MOVING * self.scale
        if not self.is_chance:
            return bool(is_moving.any() and not self.is_solved(end))
        is_stalled = (is_moving & (self.y < self.trials)).any() and not self.is_solved(end)
        least = end.predictor[self.y > 0].min(initial=0, keepdims=True)
        return bool(is_stalled or FUNCTIONS[self.link].value(least) == 0)

    def separated(self, top: _Iterate) -> Bools:
        """Rows are separated if they still move, or went where the other rows do not lead."""
        moves = top.moves / self.scale
        if self.is_chance and not top.determined.all():
            uncertain = products(
                top.design, (np.abs(top.residual) > 1e-3).astype(float), top.design
            )
            kept = inverse(uncertain)[0] @ uncertain @ top.coefficients
            lost = (top.coefficients - kept) @ top.design
            moves = np.where(np.abs(lost) > 1, lost, moves)
        return np.abs(moves) > _MOVING

    def _derivatives(self, predictor: Floats) -> tuple[Floats, Floats | float]:
        y, trials = self.y, self.trials
        if self.link == "identity":
            return y - trials * predictor, trials
        if self.link == "exp":
            mean = trials * np.exp(predictor)
            return y - mean, mean
        if self.link == "Phi":
            up, down = (FUNCTIONS["log_Phi"].derivative(x) for x in (predictor, -predictor))
        else:
            up, down = special.expit(-predictor), special.expit(predictor)
        return y * up - (trials - y) * down, trials * up * down

    def _value(self, predictor: Floats) -> float:
        y, trials = self.y, self.trials
        if self.link == "identity":
            return float(self.mass @ (predictor * (y - trials * predictor / 2)))
        if self.link == "exp":
            return float(self.mass @ (y * predictor - trials * np.exp(predictor)))
        log = FUNCTIONS[f"log_{self.link}"].value
        return float(self.mass @ (y * log(predictor) + (trials - y) * log(-predictor)))


def _null_space(design: Floats) -> Floats:
    squares = design @ design.T
    scale = np.sqrt(np.diag(squares))
    scale[scale == 0] = 1
    values, vectors = np.linalg.eigh(squares / np.outer(scale, scale))
    free = vectors[:, values <= RANK].T
    return np.where(np.abs(free) > 1e-7, free, 0) / scale
