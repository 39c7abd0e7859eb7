"""The parts of a parametric model on which states have probability zero.

A stratum is the model with some parameters fixed, or written in terms of the others. Making one
more state impossible leads from a stratum to its children. A support that misses an observed set
has likelihood zero, so most data leave few strata to visit.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import cache, cached_property

import numpy as np
import sympy

from symident import budget
from symident.coarse.space import Members, indispensable
from symident.coarse.zeros import (
    Point,
    Ranges,
    approximate,
    derivative,
    is_rational,
    simplified,
    zeros,
)
from symident.numerics.arrays import Floats, Ints
from symident.numerics.functions import FUNCTIONS
from symident.numerics.optimize import ArrayFunction

MAX_STRATA = 200
SLACK = 1e-9
"""How far below zero a rounded probability may be."""

_SAMPLES = 400
_NAMESPACE = {name: function.value for name, function in FUNCTIONS.items()} | {"sign": np.sign}


class Stratum:
    """The model with each parameter written in those that are still free."""

    def __init__(
        self, ranges: Ranges, values: Point, law: Sequence[sympy.Expr], known: "Known"
    ) -> None:
        self.ranges, self.values, self.law = ranges, values, law
        self.free = [x for x in ranges if values[x] == x]
        self.support: Members = tuple(w for w, p in enumerate(law) if p != 0)
        self.low, self.high = np.array([ranges[x].searched for x in self.free]).reshape(-1, 2).T
        self.wide = self.high - self.low > 10
        """The free parameters whose range does not show their scale."""
        self._known = known
        self.children = cache(self._children)
        self.outputs = list(law)
        """What must not be negative: the law, then the room of each parameter solved for."""
        for x, value in values.items():
            if value != x and value.free_symbols:
                low, high = ranges[x].searched
                if low > -np.inf:
                    self.outputs.append(value - low)
                if high < np.inf:
                    self.outputs.append(high - value)

    def within(self, point: Point) -> "Stratum | None":
        """Return the stratum after a substitution, unless that evidently leaves the model."""
        values = {x: simplified(value.xreplace(point)) for x, value in self.values.items()}
        key = tuple(values.values())
        if key not in self._known:
            budget.check()
            law = [simplified(p.xreplace(point)) for p in self.law]
            if (
                any(e.has(sympy.nan, sympy.zoo, sympy.oo, -sympy.oo, sympy.I) for e in (*law, *key))
                or any(p.is_number and not 0 <= float(approximate(p)) < math.inf for p in law)
                or any(v.is_number and not self.ranges[x].holds(v) for x, v in values.items())
            ):
                return None
            self._known[key] = Stratum(self.ranges, values, law, self._known)
        return self._known[key]

    def rational_points(
        self, point: Floats, denominators: Sequence[int], tolerance: float = math.inf
    ) -> Iterator[tuple[Point, "Stratum"]]:
        """Yield a point rounded to each largest denominator, if the model is rational there."""
        if not all(map(is_rational, (*self.law, *self.values.values()))):
            return
        for most in denominators:
            near = [Fraction(x).limit_denominator(most) for x in point.tolist()]
            if np.abs(np.array(near, float) - point).max(initial=0) <= tolerance:
                at = dict(zip(self.free, map(sympy.Rational, near), strict=True))
                if fixed := self.within(at):
                    yield at, fixed

    def _children(self, w: int) -> tuple[list["Stratum"], bool]:
        """Return strata that lead to every zero of one state's probability, if the flag is true."""
        points, complete = zeros(self.law[w], self.ranges)
        return list(filter(None, map(self.within, points))), complete

    @cached_property
    def derivatives(self) -> dict[tuple[int, int], sympy.Expr]:
        """The derivatives that are not zero, by output and free parameter."""
        pairs = itertools.product(enumerate(self.outputs), enumerate(self.free))
        return {(i, j): derivative(e, x) for (i, e), (j, x) in pairs if x in e.free_symbols}

    @cached_property
    def evaluate(self) -> ArrayFunction:
        """From the free parameters to the outputs. Many points are given as a column each."""
        return _lambdified(self.free, self.outputs)

    @cached_property
    def parameters(self) -> ArrayFunction:
        """From the free parameters to all of them."""
        return _lambdified(self.free, list(self.values.values()))

    @cached_property
    def jacobian(self) -> ArrayFunction:
        entries = _lambdified(self.free, list(self.derivatives.values()))
        rows, columns = np.array(list(self.derivatives), dtype=int).reshape(-1, 2).T

        def at(point: Floats) -> Floats:
            matrix = np.zeros((len(self.outputs), len(self.free)))
            matrix[rows, columns] = entries(point)
            if np.isfinite(matrix).all():
                return matrix
            return np.nan_to_num(matrix, posinf=1e8, neginf=-1e8)

        return at

    @cached_property
    def samples(self) -> tuple[Floats, Floats]:
        """Fixed points of the stratum, and their outputs, a row each."""
        points, values = self._drawn
        valid = (values >= 0).all(axis=1) & np.isfinite(values).all(axis=1)
        return points[valid], values[valid]

    @cached_property
    def binding(self) -> Ints:
        """The outputs that the ranges alone were seen not to keep from being negative."""
        return np.flatnonzero((self._drawn[1] < -SLACK).any(axis=0))

    @cached_property
    def _drawn(self) -> tuple[Floats, Floats]:
        """Half of the points are drawn towards zero or the lower ends, where a simplex lies."""
        rng = np.random.default_rng(0)
        count = _SAMPLES if self.free else 1
        uniform = rng.uniform(0.01, 0.99, (count, len(self.free)))
        shrink = np.exp(-rng.exponential(2, (count, 1)) * (np.arange(count) % 2)[:, None])
        anchor = np.clip(0, self.low, self.high)
        reach = np.exp(np.abs(rng.normal(0.5, 1.2, (count, 1))))
        low = np.where(np.isfinite(self.low), self.low, anchor - reach)
        high = np.where(np.isfinite(self.high), self.high, anchor + reach)
        points = anchor + shrink * (low + uniform * (high - low) - anchor)
        if self.wide.any():
            points = np.vstack([points, self._at_every_scale(rng, anchor)])
        with np.errstate(all="ignore"):
            return points, self.evaluate(points.T).T

    def _at_every_scale(self, rng: np.random.Generator, anchor: Floats) -> Floats:
        """A wide range says nothing of units: a mean may be 170, and a slope 0.00001."""
        shape = (3 * _SAMPLES, len(self.free))
        powers = rng.uniform(-6, 9, shape)
        powers[::2] = powers[::2, :1]
        below, above = anchor - self.low, self.high - anchor
        down = (below > 0) & ((above == 0) | (rng.random(shape) < 0.5))
        room = np.where(down, below, above)
        reach = np.where(self.wide, np.minimum(room, 10**powers), room)
        return np.asarray(anchor + np.where(down, -reach, reach) * rng.uniform(0.01, 0.99, shape))


Known = dict[tuple[sympy.Expr, ...], Stratum]
"""The strata of one model that have been made, by the values of its parameters."""


def reachable(whole: Stratum, sets: Sequence[Members]) -> tuple[list[Stratum], bool]:
    """Return the strata whose supports meet all these sets, and whether none can be missing."""
    strata = [whole]
    complete = True
    for stratum in strata:
        support = set(stratum.support)
        for w in sorted(support - indispensable(support, sets)):
            budget.check()
            children, solved = stratum.children(w)
            complete &= solved
            for child in children:
                if child not in strata and not any(map(set(child.support).isdisjoint, sets)):
                    if len(strata) == MAX_STRATA:
                        return strata, False
                    strata.append(child)
    return strata, complete


def _lambdified(free: Sequence[sympy.Symbol], exprs: Sequence[sympy.Expr]) -> ArrayFunction:
    """Return expressions as a function of one point, or of many given as a column each.

    A bootstrap evaluates them at thousands of single points, where this is several times faster
    than `numerics.derivatives`. Users' names are replaced before any code is made.
    """
    arguments = sympy.symbols(f"x:{len(free)}")
    names = dict(zip(free, arguments, strict=True))
    renamed = [expr.xreplace(names) for expr in exprs]
    compute = sympy.lambdify(arguments, renamed, [_NAMESPACE, "math"], docstring_limit=0)

    def at(point: Floats) -> Floats:
        try:
            values = compute(*point)
            if point.ndim > 1:
                values = [np.broadcast_to(value, point.shape[1:]) for value in values]
            return np.array(values, float)
        except (ArithmeticError, TypeError):  # A constant that is too large, or not real.
            return np.full((len(exprs), *point.shape[1:]), math.nan)

    return at
