"""Test that a law is a limit of positive laws that satisfy a model's equations.

Where entries are 0, an equation can read 0 = 0 and say nothing, and beside such a law its residual
is small whatever the ratios of the tiny entries. So the equations are solved again by Newton's
method in the logits, where no entry can reach 0, with enough digits to tell 1 - 1e-30 from 1. The
law passes if the solution lies beside it. This is a test in floating point, and not a proof.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from flint import arb, ctx

from symident import budget
from symident.bounds.steps import Quantity
from symident.numerics.arrays import Floats

_TINY, _SMALL = 1e-12, 1e-10
"""What a coordinate of 0 starts from, and a second start that shows whether a number diverges."""
_NEAR, _DRIFT = 1e-6, 1e-5
"""How far the positive law may lie, and how much a value may change on the way."""
_BITS, _STEPS, _STRIDE, _SOLVED = 400, 80, 3.0, 1e-5


@dataclass(frozen=True)
class Closure:
    """The positive laws that satisfy some equations, and their limits."""

    equations: tuple[Quantity, ...] = ()
    at_limit: tuple[Quantity, ...] = ()
    """Equations such as P(Y=2) = 0, which no positive law satisfies, and which are approached."""

    def given(self, equations: Iterable[Quantity]) -> "Closure":
        solvable, at_limit = list(self.equations), list(self.at_limit)
        for equation in equations:
            irregular = np.sin(range(equation.cube.size))
            (at_limit if _root([equation], irregular) is None else solvable).append(equation)
        return Closure(tuple(solvable), tuple(at_limit))

    def holds(self, point: Floats) -> bool:
        return not self.equations or self._beside(point, _TINY) is not None

    def attains(self, point: Floats, quantity: Quantity) -> bool:
        """Say whether a number's value at a law is the limit of its values at the positive laws."""
        if not self.equations:
            return True
        value, near = quantity.value(point), _value(quantity, self._beside(point, _TINY))
        if math.isinf(value):
            further = _value(quantity, self._beside(point, _SMALL))
            return math.copysign(1, value) * (near - further) > _DRIFT
        return abs(near - value) <= _DRIFT * max(1, abs(value))

    def _beside(self, point: Floats, start: float) -> Floats | None:
        """Return the logits of a solution beside a law, if one is found."""
        above, below = (np.where(side > 0, side, start) for side in (point, 1 - point))
        logits = _root(self.equations, np.log(above / below))
        if logits is None or np.abs(1 / (1 + np.exp(-logits)) - point).max() > _NEAR:
            return None
        return logits if all(abs(_value(e, logits)) <= _DRIFT for e in self.at_limit) else None


def _value(quantity: Quantity, logits: Floats | None) -> float:
    with ctx.workprec(_BITS):
        return math.nan if logits is None else quantity.value(_precise(logits))


def _root(equations: Sequence[Quantity], logits: Floats) -> Floats | None:
    """Each step is the shortest in Fisher's metric, so tiny entries move before the others do."""
    for _ in range(_STEPS):
        budget.check()
        with ctx.workprec(_BITS):
            law = _precise(logits)
            pairs = [equation.imbalance(law) for equation in equations]
        residuals, jacobian = map(np.array, zip(*pairs, strict=True))
        if not (np.isfinite(residuals).all() and np.isfinite(jacobian).all()):
            return None
        spreads = 0.5 / np.cosh(logits / 2)
        rows = jacobian * spreads
        sizes = np.abs(rows).max(axis=1) + 1e-100
        step = np.linalg.lstsq(rows / sizes[:, None], -residuals / sizes, 1e-14)[0] / spreads
        longest = np.abs(step).max()
        logits = logits + step / max(longest / _STRIDE, 1)
        scales = np.clip(np.abs(jacobian) @ spreads**2, 1e-90, 1)
        if longest < _SOLVED and (np.abs(residuals) < _SOLVED * scales).all():
            return np.asarray(logits)
    return None


def _precise(logits: Floats) -> Floats:
    return np.array([1 / (1 + arb(odds)) for odds in np.exp(-logits).tolist()])
