"""Where a response curve turns so fast in a hidden value that it is nearly a threshold.

A rule with fixed points sees such a curve as a jump, and its error then depends on the parameters:
a search could climb it. Splitting the integral where the curve turns crowds the points there, as
a double exponential rule does, so that the error stays small however steep the curve is.
"""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np
import sympy

from symident.estimate.conjugacy import slope_in
from symident.estimate.derivatives import Array, Formula, Values
from symident.estimate.factors import FamilyFactor, cloglog_predictor
from symident.model.functions import Phi, expit, symbol

_STEEP = 3.0
"""The change in a link's predictor for a standard deviation of the hidden value."""


class Curves:
    """The logistic, probit and complementary log-log curves that are linear in a hidden scalar."""

    def __init__(
        self, hidden: FamilyFactor, uses: Iterable[sympy.Expr], index: Mapping[str, int]
    ) -> None:
        self.hidden, x = hidden, symbol(hidden.node.name)
        slopes = {}
        for predictor in (predictor for use in uses for predictor in _predictors(use)):
            if predictor.has(x) and (slope := slope_in(predictor, x)):
                slopes[-predictor.xreplace({x: 0}) / slope] = slope
        turns = sorted(slopes, key=sympy.default_sort_key)
        self._turns = [(Formula(turn, index), Formula(slopes[turn], index)) for turn in turns]

    def steep(self, theta: Array, values: Values, size: int) -> tuple[Formula, ...]:
        """Return the turning point of each curve that is steep in some row."""
        if not self._turns:
            return ()
        arguments = self.hidden.arguments(theta, values, size)
        low, high = (self.hidden.from_normal(arguments, np.full((1, size), z)) for z in (-1, 1))
        return tuple(
            turn
            for turn, slope in self._turns
            if (np.abs(slope.value(theta, values)) * (high - low) / 2 > _STEEP).any()
        )


def _predictors(expr: sympy.Expr) -> Iterator[sympy.Expr]:
    yield from (link.args[0] for link in expr.atoms(expit, Phi))
    for survival in expr.atoms(sympy.exp):
        if (predictor := cloglog_predictor(survival)) is not None:
            yield predictor
