"""Test that a law is a limit of positive laws that satisfy a model's equations.

Where entries are 0, an equation can read 0 = 0 and say nothing, and beside such a law its residual
is small whatever the ratios of the tiny entries. So the equations are solved again by Newton's
method in the logits, where no entry can reach 0, with enough digits to tell 1 - 1e-30 from 1. The
law passes if the solution lies beside it. This is a test in floating point, and not a proof.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from flint import arb, ctx

from symident.bounds.steps import Quantity
from symident.numerics import newton
from symident.numerics.arrays import Floats

_TINY, _SMALL = 1e-12, 1e-10
"""What a coordinate of 0 starts from, and a second start that shows whether a number diverges."""
_NEAR, _DRIFT = 1e-6, 1e-5
"""How far the positive law may lie, and how much a value may change on the way."""
_BITS, _STEPS, _STRIDE, _SOLVED = 400, 80, 3.0, 1e-5
_FEW_STEPS = 30
"""Too few to bring an entry down to the size of rounding, where it would pass for a solution."""
_REGULAR = 1e-4
"""The least singular value that shows a solution to be no effect of rounding."""


@dataclass(frozen=True)
class Closure:
    """The positive laws that satisfy some equations, and their limits."""

    equations: tuple[Quantity, ...] = ()
    at_limit: tuple[Quantity, ...] = ()
    """Equations such as P(Y=2) = 0, which no positive law satisfies together with the others, and
    which are approached."""

    def given(self, equations: Sequence[Quantity]) -> "Closure":
        """Add equations. Of those that ask for a 0 only together, the first is approached."""
        if not equations:
            return self
        joined = (*self.equations, *equations)
        if _any_root(joined) is not None:
            return Closure(joined, self.at_limit)
        if len(equations) == 1:
            return Closure(self.equations, (*self.at_limit, *equations))
        half = len(equations) // 2
        return self.given(equations[half:]).given(equations[:half])

    def may_force_a_zero(self) -> bool:
        """Say so unless the equations have a positive solution at which they are independent.

        Where they are nearly dependent, a small residual does not show that a solution is near.
        """
        if self.at_limit or not self.equations:
            return bool(self.at_limit)
        logits = _any_root(self.equations)
        if logits is None:
            return True
        law = 1 / (1 + np.exp(-logits))
        jacobian = np.array([equation.imbalance(law)[1] for equation in self.equations])
        rank = np.linalg.matrix_rank(np.nan_to_num(jacobian * law * (1 - law)), _REGULAR)
        return bool(rank < len(self.equations))

    def holds(self, point: Floats) -> bool:
        return self == Closure() or self._approach(point) is not None

    def attains(self, point: Floats, quantity: Quantity) -> bool:
        """Say whether a number's value at a law is the limit of its values at the positive laws."""
        if self == Closure():
            return True
        value, near = quantity.value(point), _value(quantity, self._approach(point))
        if math.isinf(value):
            further = _value(quantity, self._approach(point, _SMALL))
            return math.copysign(1, value) * (near - further) > _DRIFT
        return abs(near - value) <= _DRIFT * max(1, abs(value))

    def _approach(self, point: Floats, start: float = _TINY) -> Floats | None:
        """Return the logits of a solution beside a law, if one is found.

        If need be, move the rows that the law never reaches: they change no probability.
        """
        above, below = (np.where(side > 0, side, start) for side in (point, 1 - point))
        cube = (*self.equations, *self.at_limit)[0].cube
        reached = cube.reached(point)
        for cost in (1.0,) if reached.all() else (1.0, _NEAR):
            logits, costs = np.log(above / below), np.where(reached, 1, cost)
            if not self._is_near_limit(logits):
                logits = _newton(self.equations + self.at_limit, logits, _FEW_STEPS, costs).logits
            last = _newton(self.equations, logits, _STEPS, costs)
            law = 1 / (1 + np.exp(-last.logits))
            is_near = last.is_solved and (costs * np.abs(law - point)).max() <= _NEAR
            if is_near and cube.spec.samples:
                # Where few units are selected, a small move can change all that a sample shows.
                is_near = (np.abs(cube.observed(law) - cube.observed(point)) <= _DRIFT).all()
            if is_near and self._is_near_limit(last.logits):
                return last.logits
        return None

    def _is_near_limit(self, logits: Floats) -> bool:
        return all(abs(_value(equation, logits)) <= _DRIFT for equation in self.at_limit)


def _value(quantity: Quantity, logits: Floats | None) -> float:
    with ctx.workprec(_BITS):
        return math.nan if logits is None else quantity.value(_precise(logits))


class _Iterate(NamedTuple):
    logits: Floats
    is_solved: bool


def _any_root(equations: Sequence[Quantity]) -> Floats | None:
    """A root that is missed would let an equation read 0 = 0, so there is a second start."""
    for wave in (np.sin, np.cos):
        last = _newton(equations, wave(range(equations[0].cube.size)), _FEW_STEPS, 1.0)
        if last.is_solved:
            return last.logits
    return None


def _newton(
    equations: Sequence[Quantity], start: Floats, steps: int, costs: Floats | float
) -> _Iterate:
    """Return the last point of Newton's method. A move in each logit has its cost."""

    def advance(point: _Iterate, _: float) -> _Iterate | None:
        return _iterate(equations, point.logits, costs)

    first = _Iterate(start, not equations)
    return newton.damped_newton(first, lambda point: point.is_solved, advance, steps, 0)[0]


def _iterate(
    equations: Sequence[Quantity], logits: Floats, costs: Floats | float
) -> _Iterate | None:
    """The step is the shortest in Fisher's metric, so tiny entries move before the others do."""
    residuals, jacobian = imbalances(equations, logits)
    if not (np.isfinite(residuals).all() and np.isfinite(jacobian).all()):
        return None
    spreads = 0.5 / np.cosh(logits / 2)
    rows = jacobian * spreads / costs
    sizes = np.abs(rows).max(axis=1) + 1e-100
    step = np.linalg.lstsq(rows / sizes[:, None], -residuals / sizes, 1e-14)[0] / spreads / costs
    longest = np.abs(step).max()
    scales = np.clip(np.abs(jacobian) @ spreads**2, 1e-90, 1)
    is_solved = longest < _SOLVED and (np.abs(residuals) < _SOLVED * scales).all()
    return _Iterate(logits + step / max(longest / _STRIDE, 1), bool(is_solved))


def imbalances(equations: Sequence[Quantity], logits: Floats) -> tuple[Floats, Floats]:
    """Return how far a positive law is from each equation, and the gradients in its entries."""
    with ctx.workprec(_BITS):
        law = _precise(logits)
        pairs = [equation.imbalance(law) for equation in equations]
    residuals, jacobian = map(np.array, zip(*pairs, strict=True))
    return residuals, jacobian


def _precise(logits: Floats) -> Floats:
    return np.array([1 / (1 + arb(odds)) for odds in np.exp(-logits).tolist()])
