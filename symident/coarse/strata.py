"""The parts of a parametric model on which states have probability zero.

A stratum is the model with some parameters fixed, or written in terms of the others. A state's
probability is factored, and each factor is set to zero in turn. That is solved when the factor is
linear in some parameter, a quadratic in one, or a constant plus an exponential. Any other factor
that may vanish is tried only at the ends of its ranges, and the search is then called incomplete.
"""

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import sympy
from scipy import special

from symident import budget
from symident.coarse.concave import Floats
from symident.coarse.space import Members
from symident.model.functions import Phi, expit

MAX_STRATA = 200
SLACK = 1e-9
"""How far below zero a rounded probability may be."""

_SAMPLES = 400
_MARGIN = 1e-8
"""How near to an open end the search may go."""
_MAX_FACTORED = 300
_MAX_CORNERED = 8

Point = dict[Any, Any]
Zeros = tuple[list[Point], bool]
"""Substitutions that lead to the zeros of an expression, and whether they lead to all of them."""


@dataclass(frozen=True)
class Range:
    low: Any
    high: Any
    ends: tuple[Any, ...]
    """The ends that belong to it."""

    def holds(self, value: Any) -> bool:
        return value in self.ends or bool(self.low < value < self.high)

    @cached_property
    def searched(self) -> tuple[float, float]:
        margin = _MARGIN * min(1.0, float(self.high - self.low))
        return (
            float(self.low) + margin * (self.low not in self.ends),
            float(self.high) - margin * (self.high not in self.ends),
        )


class Stratum:
    """The model with each parameter written in those that are still free."""

    def __init__(
        self,
        ranges: Mapping[Any, Range],
        values: Point,
        law: Sequence[Any],
        known: dict[tuple[Any, ...], "Stratum"],
    ) -> None:
        self.ranges, self.values, self.law = ranges, values, law
        self.free = [x for x in ranges if values[x] == x]
        self.support: Members = tuple(w for w, p in enumerate(law) if p != 0)
        self.low, self.high = np.array([ranges[x].searched for x in self.free]).reshape(-1, 2).T
        self._known = known
        self._children: dict[int, tuple[list[Stratum], bool]] = {}
        self.outputs = list(law)
        """What must not be negative: the law, then the room of each parameter solved for."""
        for x, value in values.items():
            if value != x and value.free_symbols:
                low, high = ranges[x].searched
                self.outputs += [value - low] * (low > -np.inf) + [high - value] * (high < np.inf)

    def within(self, point: Point) -> "Stratum | None":
        """Return the stratum after a substitution, unless that evidently leaves the model."""
        values = {x: _simplified(value.xreplace(point)) for x, value in self.values.items()}
        key = tuple(values.values())
        if key not in self._known:
            law = [_simplified(p.xreplace(point)) for p in self.law]
            numbers = [e for e in (*law, *key) if e.is_number]
            if (
                any(e.has(sympy.nan, sympy.zoo, sympy.oo, -sympy.oo) for e in (*law, *key))
                or any(not e.evalf().is_real for e in numbers)
                or any(p.is_number and p < 0 for p in law)
                or any(v.is_number and not self.ranges[x].holds(v) for x, v in values.items())
            ):
                return None
            self._known[key] = Stratum(self.ranges, values, law, self._known)
        return self._known[key]

    def children(self, w: int) -> tuple[list["Stratum"], bool]:
        """Return strata that lead to every zero of one state's probability, if the flag is true."""
        if w not in self._children:
            points, complete = _zeros(self.law[w], self.ranges)
            self._children[w] = list(filter(None, map(self.within, points))), complete
        return self._children[w]

    @cached_property
    def slopes(self) -> dict[tuple[int, int], Any]:
        """The derivatives that are not zero, by output and free parameter."""
        pairs = itertools.product(enumerate(self.outputs), enumerate(self.free))
        return {(i, j): _derivative(e, x) for (i, e), (j, x) in pairs if x in e.free_symbols}

    @cached_property
    def evaluate(self) -> Callable[[Any], Floats]:
        """From the free parameters to the outputs. Many points are given as a column each."""
        return _compile(self.free, self.outputs)

    @cached_property
    def jacobian(self) -> Callable[[Floats], Floats]:
        entries = _compile(self.free, list(self.slopes.values()))
        rows, columns = np.array(list(self.slopes), dtype=int).reshape(-1, 2).T

        def at(point: Floats) -> Floats:
            matrix = np.zeros((len(self.outputs), len(self.free)))
            matrix[rows, columns] = entries(point)
            return (
                matrix if np.isfinite(matrix).all() else np.nan_to_num(matrix, True, 0, 1e8, -1e8)
            )

        return at

    @cached_property
    def samples(self) -> tuple[Floats, Floats]:
        """Fixed points of the stratum, and their outputs, a row each."""
        points, values = self._drawn
        valid = (values >= 0).all(axis=1) & np.isfinite(values).all(axis=1)
        return points[valid], values[valid]

    @cached_property
    def binding(self) -> Any:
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
        with np.errstate(all="ignore"):
            return points, self.evaluate(points.T).reshape(len(self.outputs), -1).T


def reachable(whole: Stratum, sets: Sequence[Members]) -> tuple[list[Stratum], bool]:
    """Return the strata whose supports meet all these sets, and whether none can be missing."""
    found = [whole]
    complete = True
    for stratum in found:
        support = set(stratum.support)
        needed = {min(left) for s in sets if len(left := support.intersection(s)) == 1}
        for w in sorted(support - needed):
            budget.check()
            children, solved = stratum.children(w)
            complete &= solved
            for child in children:
                if child not in found and not any(map(set(child.support).isdisjoint, sets)):
                    if len(found) == MAX_STRATA:
                        return found, False
                    found.append(child)
    return found, complete


def _zeros(expr: Any, ranges: Mapping[Any, Range]) -> Zeros:
    if expr.is_number or _is_signed(expr, ranges):
        return [], True
    if expr.is_Mul:
        return _union(_zeros(factor, ranges) for factor in expr.args)
    if expr.is_Pow and expr.exp.is_number:
        return _zeros(expr.base, ranges) if expr.exp > 0 else ([], True)
    if expr.is_Add and sympy.count_ops(expr) <= _MAX_FACTORED:
        factored = sympy.factor(expr)
        if factored.is_Pow or (factored.is_Mul and not factored.as_coeff_Mul()[1].is_Add):
            parts = sympy.Mul.make_args(factored)
            return _union(
                _solve(part.as_base_exp()[0], ranges)
                for part in parts
                if not (
                    part.is_number or _is_signed(part, ranges) or part.as_base_exp()[1].is_negative
                )
            )
    return _solve(expr, ranges)


def _solve(expr: Any, ranges: Mapping[Any, Range]) -> Zeros:
    """Find the zeros of an expression that does not factor."""
    symbols = [x for x in ranges if x in expr.free_symbols]
    slopes = {x: _derivative(expr, x) for x in symbols}
    linear = [x for x in symbols if x not in slopes[x].free_symbols]
    bounded = all(ranges[x].low.is_finite and ranges[x].high.is_finite for x in symbols)
    if linear == symbols and bounded and len(symbols) <= _MAX_CORNERED:
        signs: set[bool] = set()
        faces = _faces(expr, symbols, ranges, signs)
        if len(signs) < 2:
            return faces, True
    for x in sorted(linear, key=lambda x: sympy.count_ops(slopes[x]) + (not slopes[x].is_number)):
        if slopes[x] != 0:
            root = {x: -expr.xreplace({x: sympy.S.Zero}) / slopes[x]}
            return _union([([root], True), _zeros(slopes[x], ranges)])
    if len(symbols) == 1 and expr.is_polynomial():
        polynomial = sympy.Poly(expr, symbols[0])
        if polynomial.domain in (sympy.ZZ, sympy.QQ):
            roots = [root for root in polynomial.real_roots() if ranges[symbols[0]].holds(root)]
            plain = [root for root in roots if not root.has(sympy.CRootOf)]
            return [{symbols[0]: root} for root in plain], plain == roots
    constant, rest = expr.as_coeff_Add()
    scale, power = rest.as_coeff_Mul()
    if isinstance(power, sympy.exp) and constant * scale < 0:
        return _zeros(power.exp - sympy.log(-constant / scale), ranges)
    return [{x: end} for x in symbols for end in ranges[x].ends], False


def _faces(
    expr: Any, symbols: list[Any], ranges: Mapping[Any, Range], signs: set[bool]
) -> list[Point]:
    """Return the largest faces of the box on which a multilinear expression is zero.

    Note its signs at the corners. If it has only one, it has no other zeros.
    """
    if not symbols:
        signs.update([bool(expr > 0)] * (expr != 0))
        return [{}] * (expr == 0)
    x, ends = symbols[0], (ranges[symbols[0]].low, ranges[symbols[0]].high)
    sides = [_faces(expr.xreplace({x: end}), symbols[1:], ranges, signs) for end in ends]
    faces = [a | b for a, b in itertools.product(*sides) if a | b == b | a]
    faces += [face | {x: end} for end, side in zip(ends, sides, strict=True) for face in side]
    largest: list[Point] = []
    for face in sorted(faces, key=len):
        if not any(other.items() <= face.items() for other in largest):
            largest.append(face)
    return largest


def _is_signed(expr: Any, ranges: Mapping[Any, Range]) -> bool:
    """Say whether an expression is evidently never zero."""
    stand_ins = {}
    for inner in expr.atoms(expit, Phi):
        odds = sympy.Dummy(positive=True)
        stand_ins[inner] = odds / (1 + odds)
    for x in expr.free_symbols:
        if ranges[x].low.is_finite:
            sign = "nonnegative" if ranges[x].low in ranges[x].ends else "positive"
            stand_ins[x] = ranges[x].low + sympy.Dummy(**{sign: True})
    plain = sympy.together(expr.xreplace(stand_ins))
    return bool(plain.is_positive or plain.is_negative)


def _union(parts: Iterable[Zeros]) -> Zeros:
    found = list(parts)
    return [point for points, _ in found for point in points], all(done for _, done in found)


def _simplified(expr: Any) -> Any:
    """Return an expression with each sum in it that is identically zero recognised as such."""
    if expr.is_Mul or expr.is_Pow:
        return expr.func(*map(_simplified, expr.args))
    if expr.is_Add and sympy.count_ops(expr) <= _MAX_FACTORED:
        return sympy.S.Zero if sympy.expand(expr.as_numer_denom()[0]) == 0 else expr
    return expr


def _derivative(expr: Any, x: Any) -> Any:
    """Differentiate only the factors and terms that hold the parameter, which is much quicker."""
    if expr == x:
        return sympy.S.One
    if expr.is_Add:
        return sympy.Add(*(_derivative(e, x) for e in expr.args if x in e.free_symbols))
    if expr.is_Mul:
        parts = expr.args
        return sympy.Add(
            *(
                sympy.Mul(*parts[:k], _derivative(e, x), *parts[k + 1 :])
                for k, e in enumerate(parts)
                if x in e.free_symbols
            )
        )
    if expr.is_Pow and expr.exp.is_number:
        return expr.exp * expr.base ** (expr.exp - 1) * _derivative(expr.base, x)
    return expr.diff(x)


def _compile(free: Sequence[Any], exprs: Sequence[Any]) -> Callable[[Any], Floats]:
    """Users' names are replaced before any code is made."""
    own = {x: sympy.Symbol(f"x{k}") for k, x in enumerate(free)}
    functions = {"expit": special.expit, "Phi": special.ndtr, "exp": np.exp, "log": np.log}
    functions |= {"sqrt": np.sqrt, "abs": np.abs, "sign": np.sign, "pi": np.pi, "e": np.e}
    compute = sympy.lambdify(
        list(own.values()), [e.xreplace(own) for e in exprs], [functions, "math"], docstring_limit=0
    )

    def at(point: Any) -> Floats:
        values = compute(*point)
        return np.array(
            np.broadcast_arrays(*values, point[0])[:-1]
            if point.ndim > 1 and len(point)
            else values,
            float,
        )

    return at
