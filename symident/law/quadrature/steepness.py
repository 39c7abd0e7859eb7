"""Where a response curve turns so fast in a hidden value that it is nearly a threshold.

A rule with fixed points sees such a curve as a jump, and its error then depends on the parameters:
a search could climb it. Splitting the integral where the curve turns crowds the points there, as
a double exponential rule does, so that the error stays small however steep the curve is.
"""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np
import sympy

from symident.law.quadrature.conjugacy import jumps, slope_in
from symident.law.quadrature.factors import FamilyFactor, cloglog_predictor
from symident.model.functions import Phi, expit, symbol
from symident.numerics.arrays import Columns, Floats
from symident.numerics.derivatives import Formula

_STEEP = 3.0
"""The change in a link's predictor for a standard deviation of the hidden value."""


class Curves:
    """The logistic, probit and complementary log-log curves in a hidden scalar."""

    def __init__(
        self, hidden: FamilyFactor, uses: Iterable[sympy.Expr], index: Mapping[str, int]
    ) -> None:
        self.hidden, x = hidden, symbol(hidden.node.name)
        slopes = {}
        for predictor in (predictor for use in uses for predictor in _predictors(use)):
            for turn in [] if predictor.has(sympy.Abs) else zeros(predictor, x):
                slopes[turn] = predictor.diff(x).xreplace({x: turn})
        turns = sorted(slopes, key=sympy.default_sort_key)
        self._turns = [(Formula(turn, index), Formula(slopes[turn], index)) for turn in turns]

    def steep(self, theta: Floats, values: Columns, size: int) -> tuple[Formula, ...]:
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


def zeros(expr: sympy.Expr, x: sympy.Symbol) -> list[sympy.Expr]:
    """Return the real values of x at which an expression is 0, as far as they can be written."""
    return [zero for zero in _zeros(expr, x) if not zero.has(sympy.I, sympy.zoo, sympy.nan)]


def _zeros(expr: sympy.Expr, x: sympy.Symbol) -> list[sympy.Expr]:
    """Solve what is quadratic in x, or in one log or exp of x.

    A zero that is not real in some row has no value there, and a split at it does no harm.
    """
    if not expr.has(x) or jumps(expr, x):
        return []
    if expr.is_Mul:
        return [zero for factor in expr.args for zero in zeros(factor, x)]
    if (second := slope_in(expr.diff(x), x)) is not None and not expr.has(sympy.Abs):
        c, b = expr.xreplace({x: 0}), expr.diff(x).xreplace({x: 0})
        if second == 0:
            return [-c / b] if b != 0 else []
        return [(sign * sympy.sqrt(b**2 - 2 * second * c) - b) / second for sign in (1, -1)]
    inner = sympy.Dummy(real=True)
    for function, inverse in ((sympy.log, sympy.exp), (sympy.exp, sympy.log)):
        for part in (part for part in expr.atoms(function) if part.has(x)):
            if not (outer := expr.xreplace({part: inner})).has(x):
                gaps = (part.args[0] - inverse(zero) for zero in zeros(outer, inner))
                return [zero for gap in gaps for zero in zeros(gap, x)]
    return []


def _predictors(expr: sympy.Expr) -> Iterator[sympy.Expr]:
    yield from (link.args[0] for link in expr.atoms(expit, Phi))
    for survival in expr.atoms(sympy.exp):
        if (predictor := cloglog_predictor(survival)) is not None:
            yield predictor
