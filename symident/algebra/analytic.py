"""Values and gradients of sympy expressions that hold exp, log and other such functions.

`Balls` encloses the true numbers, so what it finds nonzero is nonzero: a rank from it is a proved
lower bound. `Formal` works modulo a large prime and gives each function an arbitrary value at each
argument, bound only by identities that the true function obeys. The true functions are one such
choice, so what vanishes formally vanishes truly: a rank from it is an upper bound.
"""

import operator
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from functools import lru_cache, reduce, wraps
from typing import TypeAlias

import numpy as np
import sympy
from flint import arb, fmpq, fmpz_mod, fmpz_mod_ctx
from sympy.core.function import AppliedUndef

from symident.algebra.rings import random_integer, random_prime
from symident.budget import rewrite
from symident.errors import UnsettledError
from symident.model.monomials import is_expanded
from symident.numerics import jets
from symident.numerics.arrays import Floats
from symident.numerics.functions import FUNCTIONS, RELATIONS
from symident.numerics.jets import Jet, Partials

Number: TypeAlias = "arb | fmpz_mod | Floats"

FORMAL_ERROR = 2.0**-100
"""Bounds the chance of an accidental zero modulo a 256-bit prime, at any size within the limits."""


def _for_each(method: Callable[..., Number]) -> Callable[..., Number]:
    """Let the last argument be an array of balls or residues, as `stacked` makes."""

    @wraps(method)
    def on_array(*args: object) -> Number:
        *others, last = args
        if isinstance(last, np.ndarray) and last.dtype == object:
            return np.array([method(*others, x) for x in last], dtype=object)
        return method(*args)

    return on_array


class Numbers:
    """Floats or arrays of them, and the interface of the others."""

    def number(self, value: sympy.Expr) -> Number:
        return np.float64(value)

    def function(self, name: str, x: Number) -> Number:
        return FUNCTIONS[name].value(x)

    def holds(self, relation: sympy.Rel, difference: Number) -> Number:
        return RELATIONS[relation.rel_op](difference, 0) * 1.0


class Balls(Numbers):
    def number(self, value: sympy.Expr) -> Number:
        return arb.pi() if value is sympy.pi else arb(fmpq(value.p, value.q))

    @_for_each
    def function(self, name: str, x: arb) -> arb:
        if name == "Phi":
            return (-x / arb(2).sqrt()).erfc() / 2
        if name == "probit":
            return -(2 * x).erfcinv() * arb(2).sqrt()
        return getattr(x, "lgamma" if name == "loggamma" else name)()

    @_for_each
    def holds(self, relation: sympy.Rel, difference: arb) -> arb:
        if not (difference.is_zero() or difference > 0 or difference < 0):
            return arb("0.5 +/- 0.5")
        return arb(int(super().holds(relation, difference)))


class Formal(Numbers):
    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self.field = fmpz_mod_ctx(_prime(int(rng.integers(16))))
        zero, one = self.field(0), self.field(1)
        self._values = {("exp", 0): one, ("log", 1): zero, ("sqrt", 1): one, ("Phi", 0): one / 2}

    def draw(self) -> Number:
        return self.field(random_integer(self._rng, 320))

    def number(self, value: sympy.Expr) -> Number:
        if value is sympy.pi:
            return self.function("pi", self.field(0))
        return self.field(value.p) / value.q

    @_for_each
    def function(self, name: str, x: Number) -> Number:
        if (name, int(x)) not in self._values:
            value = self._values[name, int(x)] = self.draw()
            if name in ("exp", "Phi"):
                self._values[name, int(-x)] = 1 / value if name == "exp" else 1 - value
        return self._values[name, int(x)]

    def holds(self, relation: sympy.Rel, difference: Number) -> Number:
        return self.function(relation.rel_op, difference)


BALLS = Balls()


class Point:
    """Values for symbols, with the gradient taken in those that are `varying`."""

    def __init__(
        self,
        numbers: Numbers,
        values: Mapping[sympy.Symbol, Number],
        varying: Container[sympy.Symbol] = (),
    ) -> None:
        self.numbers = numbers
        self._one, self._is_plain = numbers.number(sympy.S.One), not varying
        self._memo: dict[sympy.Expr, Jet[Number]] = {
            s: Jet(value, {s: self._one} if s in varying else {}) for s, value in values.items()
        }

    def value(self, expr: sympy.Expr) -> Number:
        return self.jet(expr).value

    def jet(self, expr: sympy.Expr) -> Jet[Number]:
        jet = self._memo.get(expr)
        if jet is None:
            jet = self._memo[expr] = self._compute(expr)
        return jet

    def _compute(self, expr: sympy.Expr) -> Jet[Number]:
        if expr.is_Rational or expr is sympy.pi:
            return Jet(self.numbers.number(expr), {})
        if self._is_plain and (expr.is_Add or expr.is_Mul):
            values = [self.jet(arg).value for arg in expr.args]
            return Jet(reduce(operator.add if expr.is_Add else operator.mul, values), {})
        if expr.is_Add:
            return jets.add(*map(self.jet, expr.args))
        if expr.is_Mul:
            return jets.multiply(*map(self.jet, expr.args))
        if expr is sympy.E or isinstance(expr, sympy.exp):
            terms = exponent_terms(expr.as_base_exp()[1])
            return jets.multiply(*(self._exp(*term) for term in terms))
        if expr.is_Pow:
            return self._power(*expr.args)
        if isinstance(expr, sympy.Piecewise) and expr.args[0].cond.is_Relational:
            (first, relation), rest = expr.args[0], sympy.Piecewise(*expr.args[1:])
            on = self.numbers.holds(relation, self.value(relation.lhs - relation.rhs))
            where_true = jets.multiply(Jet(on, {}), self.jet(first))
            return jets.add(where_true, jets.multiply(Jet(1 - on, {}), self.jet(rest)))
        if isinstance(expr, AppliedUndef):
            raise UnsettledError(f"The unknown function {expr.func} has no value.")
        return self._function(type(expr).__name__, expr)

    def _function(self, name: str, expr: sympy.Expr) -> Jet[Number]:
        if name == "expit":
            terms = exponent_terms(expr.args[0])
            odds = jets.multiply(*(self._exp(term, -power) for term, power in terms))
            chance = 1 / (1 + odds.value)
            return jets.chain(odds, chance, -chance * chance)
        if name == "Abs":
            return self._power(sympy.Pow(expr.args[0], 2, evaluate=False), sympy.S.Half)
        if name == "gamma":
            return self._exp(sympy.loggamma(expr.args[0], evaluate=False), 1)
        if name not in ("log", "Phi", "probit", "loggamma"):
            raise UnsettledError(f"The expression {expr!s:.60} cannot be evaluated exactly.")
        inner = self.jet(expr.args[0])
        value = self.numbers.function(name, inner.value)
        if not inner.gradient:
            return Jet(value, {})
        if name == "log":
            return jets.chain(inner, value, 1 / inner.value)
        if name == "loggamma":
            return jets.chain(inner, value, self.numbers.function("digamma", inner.value))
        if name == "Phi":  # sympy would be slow to form the product of these two.
            bell = self.value(sympy.exp(-(expr.args[0] ** 2) / 2))
            return jets.chain(inner, value, bell * self.value(1 / sympy.sqrt(2 * sympy.pi)))
        return jets.chain(inner, value, self.value(expr.fdiff()))

    def _exp(self, argument: sympy.Expr, power: int) -> Jet[Number]:
        inner = self.jet(argument)
        value = self.numbers.function("exp", inner.value) ** power
        return jets.chain(inner, value, value * power)

    def _power(self, base: sympy.Expr, exponent: sympy.Expr) -> Jet[Number]:
        if not exponent.is_Rational or exponent.q > 2:
            return self._exp(exponent * sympy.log(base, evaluate=False), 1)
        inner = self.jet(base)
        x, whole = inner.value, int(exponent.p // exponent.q)
        root = self.numbers.function("sqrt", x) if exponent.q == 2 else self._one
        if not inner.gradient:
            return Jet(_raised(whole, x) * root, {})
        lower = _raised(whole - 1, x) * root
        return jets.chain(inner, lower * x, lower * self.numbers.number(exponent))


def stacked(places: Sequence[Mapping[sympy.Symbol, Number]]) -> dict[sympy.Symbol, Number]:
    """Join several values of some variables, so that one walk of an expression serves them all."""
    if len(places) == 1:
        return dict(places[0])
    return {s: np.array([place[s] for place in places], dtype=object) for s in places[0]}


def jacobian_rows(
    draw: Callable[[int], Jet[Number]], spanned: Container[sympy.Symbol]
) -> Iterator[Partials[Number]]:
    """Yield gradients without end: one alone, then as many at a time as may raise a rank.

    `draw` evaluates a function at so many `stacked` places. `spanned` holds the pivots so far.
    """
    count = 1
    while True:
        gradient = draw(count).gradient
        for k in range(count):
            yield {s: x[k] if isinstance(x, np.ndarray) else x for s, x in gradient.items()}
        count = 1 + sum(s not in spanned for s in gradient)


@lru_cache(maxsize=4_096)
def exponent_terms(exponent: sympy.Expr) -> list[tuple[sympy.Expr, int]]:
    """Write an exponent as whole multiples of terms, so that exp(a + 2b) is exp(a) exp(b)^2."""
    is_final = is_expanded(exponent) or rewrite.is_sprawling(exponent)
    expanded = exponent if is_final else rewrite.expand_mul(exponent)
    terms = (term.as_coeff_Mul() for term in sympy.Add.make_args(expanded))
    return [(rest / c.q, int(c.p)) if abs(c.p) <= 1_000 else (c * rest, 1) for c, rest in terms]


def ball(expr: sympy.Expr) -> arb:
    """Enclose a constant."""
    return BALLS.number(expr) if expr.is_Rational else Point(BALLS, {}).value(expr)


@_for_each
def _raised(power: int, x: Number) -> Number:
    """Arb gives no value for a power of a ball around zero, so multiply."""
    if not isinstance(x, arb) or not x.contains(0) or power < 0:
        return x**power
    return x * _raised(power - 1, x) if power else arb(1)


@lru_cache
def _prime(seed: int) -> int:
    return random_prime(np.random.default_rng(seed), 256)
