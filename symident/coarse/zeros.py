"""Where, within the ranges of its parameters, is an expression zero?

It is factored, and each factor is set to zero in turn. That is solved when the factor is linear in
some parameter, a quadratic in one, a constant plus an exponential, or monotone from a zero at an
end. Any other factor that may vanish is tried only at the ends, and the answer is incomplete.
"""

import itertools
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import sympy

from symident import budget
from symident.model.functions import Phi, expit
from symident.numerics.derivatives import Formula

_MARGIN = 1e-8
"""How near to an open end a search may go."""
_MAX_FACTORED = 300
_MAX_CORNERED = 14
_MAX_POWER = 24

Point = dict[sympy.Symbol, sympy.Expr]
Zeros = tuple[list[Point], bool]
"""Substitutions that lead to the zeros of an expression, and whether they lead to all of them."""


@dataclass(frozen=True)
class Range:
    low: sympy.Expr
    high: sympy.Expr
    ends: tuple[sympy.Expr, ...]
    """The ends that belong to it."""

    def holds(self, value: sympy.Expr) -> bool:
        near = approximate(value)
        return value in self.ends or (math.isfinite(near) and bool(self.low < near < self.high))

    @cached_property
    def searched(self) -> tuple[float, float]:
        margin = _MARGIN * min(1.0, float(self.high - self.low))
        return (
            float(self.low) + margin * (self.low not in self.ends),
            float(self.high) - margin * (self.high not in self.ends),
        )


Ranges = Mapping[sympy.Symbol, Range]


def zeros(expr: sympy.Expr, ranges: Ranges) -> Zeros:
    if expr.is_number or _is_signed(expr, ranges):
        return [], True
    if expr.is_Mul:
        return _union(zeros(factor, ranges) for factor in expr.args)
    if expr.is_Pow and expr.exp.is_number:
        return zeros(expr.base, ranges) if expr.exp > 0 else ([], True)
    if (faces := _on_faces(expr, ranges)) is not None:
        return faces, True
    if expr.is_Add and sympy.count_ops(expr) <= _MAX_FACTORED:
        factored = _factored(expr)
        if factored.is_Pow or (factored.is_Mul and not factored.as_coeff_Mul()[1].is_Add):
            return _union(
                _solve(part.as_base_exp()[0], ranges)
                for part in sympy.Mul.make_args(factored)
                if not (part.is_number or part.as_base_exp()[1].is_negative)
                and not _is_signed(part, ranges)
            )
    return _solve(expr, ranges)


def _factored(expr: sympy.Expr) -> sympy.Expr:
    """Factor an expression. Left to itself, sympy takes exp(50000 x) for exp(x) to that power."""
    exponents = {
        power: [
            term.as_coeff_Mul(rational=True) for term in sympy.Add.make_args(power.exp.expand())
        ]
        for power in sympy.ordered(expr.atoms(sympy.exp))
    }
    units: dict[sympy.Expr, sympy.Expr] = {}
    for size, term in itertools.chain(*exponents.values()):
        units[term] = sympy.gcd(units.get(term, size), size)
    stand_ins: dict[sympy.Expr, sympy.Expr] = {}

    def raised(size: sympy.Expr, term: sympy.Expr) -> sympy.Expr:
        unit = units[term] if abs(size / units[term]) <= _MAX_POWER else size
        return stand_ins.setdefault(sympy.exp(unit * term), sympy.Dummy()) ** (size / unit)

    plain = {
        power: sympy.Mul(*itertools.starmap(raised, terms)) for power, terms in exponents.items()
    }
    return sympy.factor(expr.xreplace(plain)).xreplace({u: power for power, u in stand_ins.items()})


def _solve(expr: sympy.Expr, ranges: Ranges) -> Zeros:
    """Find the zeros of an expression that does not factor."""
    symbols = [x for x in ranges if x in expr.free_symbols]
    gradient = {x: derivative(expr, x) for x in symbols}
    linear = [x for x in symbols if x not in gradient[x].free_symbols]
    if (faces := _on_faces(expr, ranges)) is not None:
        return faces, True
    linear.sort(key=lambda x: sympy.count_ops(gradient[x]) + (0 if gradient[x].is_number else 1))
    for x in linear:
        if gradient[x] != 0:
            root = {x: -expr.xreplace({x: sympy.S.Zero}) / gradient[x]}
            return _union([([root], True), zeros(gradient[x], ranges)])
    if len(symbols) == 1 and expr.is_polynomial():
        polynomial = sympy.Poly(expr, symbols[0])
        if polynomial.domain in (sympy.ZZ, sympy.QQ):
            roots = [root for root in polynomial.real_roots() if ranges[symbols[0]].holds(root)]
            plain = [root for root in roots if not root.has(sympy.CRootOf)]
            return [{symbols[0]: root} for root in plain], plain == roots
    constant, rest = expr.as_coeff_Add()
    scale, power = rest.as_coeff_Mul()
    if isinstance(power, sympy.exp) and constant * scale < 0:
        return zeros(power.exp - sympy.log(-constant / scale), ranges)
    x = symbols[0]
    if len(symbols) == 1 and sympy.count_ops(gradient[x]) <= _MAX_FACTORED:
        is_monotone = _is_signed(_factored(gradient[x]), {x: replace(ranges[x], ends=())})
        for end in (ranges[x].low, ranges[x].high):
            if is_monotone and end.is_finite and expr.xreplace({x: end}) == 0:
                return [{x: end}], True
    return [{x: end} for x in symbols for end in ranges[x].ends], False


def _on_faces(expr: sympy.Expr, ranges: Ranges) -> list[Point] | None:
    """Return the zeros of an expression that is linear in each parameter and keeps one sign."""
    symbols = [x for x in ranges if x in expr.free_symbols]
    if len(symbols) > _MAX_CORNERED or not all(
        (ranges[x].high - ranges[x].low).is_finite and x not in derivative(expr, x).free_symbols
        for x in symbols
    ):
        return None
    signs: set[bool] = set()
    faces = _faces(expr, ranges, signs)
    return faces if len(signs) < 2 else None


def _faces(expr: sympy.Expr, ranges: Ranges, signs: set[bool]) -> list[Point]:
    """Return the largest faces of the box on which a multilinear expression is zero.

    Note its signs at the corners. If it has only one, it has no other zeros.
    """
    budget.check()
    symbols = [x for x in ranges if x in expr.free_symbols]
    if not symbols:
        if expr == 0:
            return [{}]
        signs.add(bool(approximate(expr) > 0))
        return []
    x, ends = symbols[0], (ranges[symbols[0]].low, ranges[symbols[0]].high)
    sides = [_faces(expr.xreplace({x: end}), ranges, signs) for end in ends]
    faces = [a | b for a, b in itertools.product(*sides) if a | b == b | a]
    faces += [face | {x: end} for end, side in zip(ends, sides, strict=True) for face in side]
    largest: list[Point] = []
    for face in sorted(faces, key=len):
        if not any(other.items() <= face.items() for other in largest):
            largest.append(face)
    return largest


def _is_signed(expr: sympy.Expr, ranges: Ranges) -> bool:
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
    solved = list(parts)
    return [point for points, _ in solved for point in points], all(done for _, done in solved)


def derivative(expr: sympy.Expr, x: sympy.Symbol) -> sympy.Expr:
    """Differentiate only the factors that hold the parameter, which is much quicker."""
    constant, varying = expr.as_independent(x, as_Add=False)
    return constant * varying.diff(x)


@np.errstate(all="ignore")
def approximate(number: sympy.Expr) -> sympy.Rational | float:
    """Return a fraction as it is, and any other constant as a float: NaN if it is not real."""
    if number.is_Rational:
        return number
    if number.has(sympy.I, sympy.zoo):
        return math.nan
    return float(Formula(number, {}).value(np.zeros(0), {}))


def is_rational(expr: sympy.Expr) -> bool:
    """Say whether an expression takes fractions to fractions."""
    if expr.is_Pow:
        return bool(expr.exp.is_Integer) and is_rational(expr.base)
    plain = expr.is_Add or expr.is_Mul or expr.is_Symbol or expr.is_Rational
    return bool(plain) and all(map(is_rational, expr.args))


def simplified(expr: sympy.Expr) -> sympy.Expr:
    """Return an expression with each sum in it that is identically zero recognised as such."""
    if expr.is_Mul or expr.is_Pow:
        return expr.func(*map(simplified, expr.args))
    if not expr.is_Add:
        return expr
    symbols = sorted(expr.free_symbols, key=lambda x: x.name)
    trial = (
        expr.xreplace({x: sympy.Rational(k + 3, 2 * k + 11) for k, x in enumerate(symbols)})
        if is_rational(expr)
        else sympy.S.Zero
    )
    if (trial.is_Rational and trial != 0) or sympy.count_ops(expr) > _MAX_FACTORED:
        return expr
    return sympy.S.Zero if sympy.expand(expr.as_numer_denom()[0]) == 0 else expr
