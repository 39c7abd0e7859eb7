"""The open set of valid parameter values, the signs that it fixes, and points inside it."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import sympy
from flint import arb

from symident import budget
from symident.algebra import analytic, closed_forms
from symident.algebra.analytic import BALLS, Numbers, Point
from symident.algebra.atoms import tidy
from symident.algebra.spans import is_nonzero
from symident.budget import rewrite
from symident.errors import InputError, UnsettledError
from symident.model.functions import complement, expit, write
from symident.model.monomials import exponential, is_expanded

Values = dict[sympy.Symbol, sympy.Expr]
"""An exact value for each parameter."""

_MAX_FACTORED = 300
"""Factoring cannot be interrupted, and only adds signs, so a larger tree goes without."""

_NICE = ["1", "2", "1/2", "3", "3/2"]
_NICE_RATIOS = ["2", "1/2", "3", "3/2", "1/3", "2/3"]
_NICE_SHARES = ["1/2", "1/3", "2/3", "1/4", "3/4", "1/5", "2/5", "3/5", "4/5", "1/10"]


def enclosed(values: Values) -> Point:
    """Return the point at which each symbol is a ball around its exact value."""
    return Point(BALLS, {s: analytic.ball(value) for s, value in values.items()})


def are_finite(exprs: Iterable[sympy.Expr], values: Values) -> bool:
    """Say whether some expressions certainly have real values at a point."""
    point = enclosed(values)
    return all(arb.is_finite(point.value(expr)) for expr in exprs)


def are_nonzero(exprs: Iterable[sympy.Expr], values: Values) -> bool:
    """Say whether some expressions are certainly not 0 at a point."""
    return all(is_nonzero(enclosed(values).value(expr)) for expr in exprs)


def _softplus(u: sympy.Expr) -> sympy.Expr:
    """Return log(1 + exp(u)). One spelling for u and -u lets their terms cancel."""
    if u.could_extract_minus_sign():
        return u + sympy.log(1 + exponential(-u), evaluate=False)
    return sympy.log(1 + exponential(u), evaluate=False)


class Domain:
    """The values of the parameters at which every expression in `positive` is positive."""

    def __init__(
        self,
        parameters: Sequence[sympy.Symbol],
        positive: Mapping[sympy.Expr, str],
        implied: Iterable[sympy.Expr] = (),
        interior: Mapping[sympy.Expr, str] | None = None,
    ) -> None:
        """Each expression comes with the words that an error should use for it.

        Those that are `implied` follow from the formulas, and a reader may not expect them.
        Those of the `interior` may also be 0. So they give no sign, but points keep them positive.
        """
        self.parameters = parameters
        self.box = dict.fromkeys(parameters, (-sympy.oo, sympy.oo))
        self.positive: dict[sympy.Expr, str] = {}
        self._signs: dict[sympy.Expr, int | None] = {}
        self._declared: dict[sympy.Expr, int] = {}
        for expr, words in sorted(positive.items(), key=lambda item: sympy.count_ops(item[0])):
            budget.check()
            self._add(expr, words)
        self.limits = [f"{write(e)} > 0" for e in dict.fromkeys(implied) if e in self.positive]
        """The implied limits on the parameters, for a result's scope."""
        self._kept = {**self.positive, **(interior or {})}

    def sign(self, expr: sympy.Expr) -> int | None:
        """Return 1 or -1 if an expression evidently has that sign throughout."""
        if expr not in self._signs:
            self._signs[expr] = self._sign(expr)
        return self._signs[expr]

    def log(self, expr: sympy.Expr) -> sympy.Expr:
        """Return the logarithm of a positive expression, split into terms where signs allow."""
        if expr is sympy.E or isinstance(expr, sympy.exp):
            return expr.as_base_exp()[1]
        if isinstance(expr, expit) and is_expanded(expr.args[0]) and not expr.is_number:
            return -_softplus(-expr.args[0])
        if isinstance(expr, expit):
            return -self.log(1 + sympy.exp(-expr.args[0]))
        if isinstance(expr - 1, sympy.exp):
            return _softplus((expr - 1).exp)
        if isinstance(expr, sympy.gamma):
            return sympy.loggamma(expr.args[0])
        if isinstance(1 - expr, sympy.exp) and isinstance(-(1 - expr).exp, sympy.exp):
            return sympy.log(expr)
        if expr.is_Add and (joined := sympy.together(expr)).is_Mul:
            expr = joined
        if expr.is_Rational:
            return sympy.expand_log(sympy.log(expr), factor=True)
        if not (expr.is_Mul or expr.is_Pow):
            return sympy.log(expr)
        terms, rest = [], sympy.S.One
        for factor in sympy.Mul.make_args(expr):
            is_exponential = isinstance(factor, sympy.exp)
            base, power = (factor, sympy.S.One) if is_exponential else factor.as_base_exp()
            if (sign := self.sign(base)) and (sign > 0 or power.is_Integer):
                terms.append(power * self.log(sign * base))
                rest *= sympy.S(sign) ** power
            else:
                rest *= factor
        return sympy.Add(*terms, sympy.log(rest))

    def violated(self, values: Values) -> str | None:
        """Return the words for something that is not certainly positive at a point."""
        point = enclosed(values)
        broken = (words for expr, words in self._kept.items() if not point.value(expr) > 0)
        return next(broken, None)

    def sample(
        self,
        rng: np.random.Generator,
        nice: bool = False,
        logs: Iterable[sympy.Symbol] = (),
        reach: int = 0,
    ) -> Values:
        """Return an exact point: a random one, or one of small numbers (their logs, for `logs`).

        Each value may be up to 4^reach times larger or smaller than usual.
        """
        logs, values = set(logs), dict.fromkeys(self.parameters, sympy.S.Zero)
        for s in sorted(self.parameters, key=str):  # The order of terms must not choose the point.
            scale = sympy.Integer(4) ** int(rng.integers(-reach, reach + 1)) if reach else 1
            values[s] = self._draw(s, rng, nice, s in logs, scale)
        broken = self._broken(values)
        for attempt in range(3_000):
            if not broken and not self.violated(values):
                return values
            budget.check()
            # Redraw one parameter of one broken constraint, and keep that if nothing gets worse.
            constraint = broken[attempt % len(broken)] if broken else next(iter(self._kept))
            options = sorted(constraint.free_symbols, key=str)
            s = options[rng.integers(len(options))]
            scale = sympy.Integer(4) ** int(rng.integers(-2, 3)) if attempt > 40 else 1
            trial = values | {s: self._draw(s, rng, nice, s in logs, scale)}
            if len(still_broken := self._broken(trial)) <= len(broken) or rng.random() < 0.03:
                values, broken = trial, still_broken
        raise UnsettledError(
            f"No parameter values were found at which {self.violated(values)} is positive."
        )

    def _broken(self, values: Values) -> list[sympy.Expr]:
        point = Point(Numbers(), {s: np.float64(value) for s, value in values.items()})
        with np.errstate(all="ignore"):
            return [expr for expr in self._kept if not point.value(expr) > 1e-9]

    def _draw(
        self, s: sympy.Symbol, rng: np.random.Generator, nice: bool, log: bool, scale: sympy.Expr
    ) -> sympy.Expr:
        low, high = self.box[s]
        bounded = low.is_finite and high.is_finite
        if nice:
            pool = _NICE_SHARES if bounded else _NICE_RATIOS if log else _NICE
            size = sympy.Rational(pool[rng.integers(len(pool))])
        else:
            size = sympy.Rational(int(rng.integers(2**30 // 8, 2**30 * 7 // 8)), 2**30)
        if bounded:
            return low + (high - low) * size * min(scale, 1)
        if low.is_finite or high.is_finite:
            return low + size * scale if low.is_finite else high - size * scale
        if log:
            return sympy.log(size if nice else size * sympy.Rational(8, 3))
        return size * scale * (1 if rng.random() < 0.65 else -1)

    def _add(self, expr: sympy.Expr, words: str) -> None:
        sign = self.sign(expr)
        if sign == -1 or expr == 0:
            raise InputError(
                f"{words[0].upper()}{words[1:]} is {write(expr)}, which is never positive "
                "here. Correct it."
            )
        if sign == 1:
            return
        self.positive[expr] = words
        self._signs.clear()
        factored = rewrite.factor(expr) if closed_forms.tree_size(expr) <= _MAX_FACTORED else expr
        factors = [f.as_base_exp() for f in sympy.Mul.make_args(factored)]
        unsigned = [(base, power) for base, power in factors if not self.sign(base)]
        if not unsigned or not all(power.is_odd for _, power in unsigned):
            self._declare(expr)
            return
        rest = sympy.Mul(*(sympy.S(self.sign(base) or 1) ** power for base, power in factors))
        base = rewrite.expand_mul(sympy.Mul(*(base for base, _ in unsigned)) * rest)
        self._declare(base)
        if len(base.free_symbols) == 1 and base.is_polynomial():
            self._narrow(next(iter(base.free_symbols)), base, words)

    def _declare(self, expr: sympy.Expr) -> None:
        primitive = rewrite.expand_mul(expr).primitive()[1]
        self._declared |= {primitive: 1, rewrite.expand_mul(-primitive): -1}
        self._signs.clear()

    def _narrow(self, s: sympy.Symbol, expr: sympy.Expr, words: str) -> None:
        """Shrink a parameter's interval by a linear constraint, or a quadratic with two roots."""
        low, high = self.box[s]
        polynomial = sympy.Poly(expr, s)
        is_simple = polynomial.degree() <= 2 and polynomial.domain.is_Numerical
        roots = sorted(polynomial.ground_roots()) if is_simple else []
        if polynomial.degree() == len(roots) == 1:
            if polynomial.LC() > 0:
                low = max(low, roots[0])
            else:
                high = min(high, roots[0])
        elif len(roots) == 2 and polynomial.LC() < 0:
            low, high = max(low, roots[0]), min(high, roots[1])
        if not low < high:
            raise InputError(
                f"No value of {s} in its range makes {words} positive. Correct one of them."
            )
        self.box[s] = low, high
        self._signs.clear()

    def _sign(self, expr: sympy.Expr) -> int | None:
        if not expr.free_symbols:
            value = analytic.ball(expr)
            return 1 if value > 0 else -1 if value < 0 else None
        if expr.is_positive:
            return 1
        if expr.is_Pow:
            sign = self.sign(expr.base)
            if not sign and expr.base.is_Add and not expr.exp.is_Integer:
                sign = self.sign(tidy(expr.base))
            if sign == -1 and expr.exp.is_Integer:
                return -1 if expr.exp.is_odd else 1
            return 1 if sign == 1 else None
        if expr.is_Mul and all(signs := [self.sign(factor) for factor in expr.args]):
            return -1 if signs.count(-1) % 2 else 1
        spread = expr if is_expanded(expr) else rewrite.expand_mul(expr, deep=False)
        primitive = spread.primitive()[1]
        if primitive in self._declared:
            return self._declared[primitive]
        if len(expr.free_symbols) == 1 and (s := next(iter(expr.free_symbols))) in self.box:
            slope = spread.coeff(s) if is_expanded(spread) else expr.diff(s)
            if slope.is_Rational and slope != 0 and (root := s - expr / slope).expand().is_Rational:
                low, high = self.box[s]
                if not low < root.expand() < high:
                    return (1 if root.expand() <= low else -1) * (1 if slope > 0 else -1)
        if isinstance(expr, sympy.exp) or (expr.is_Add and complement(1 - expr).is_positive):
            return 1
        return self.sign_of_sum(expr) if expr.is_Add else None

    def sign_of_sum(self, expr: sympy.Expr) -> int | None:
        """A sum has a sign if one term has it and each of the others has it or is a square."""
        for sign in (1, -1):
            rest = [term for term in expr.args if self.sign(term) != sign]
            if len(rest) < len(expr.args) and all(self._never_negative(sign * t) for t in rest):
                return sign
        return None

    def _never_negative(self, expr: sympy.Expr) -> bool:
        """Return True if a product is positive but for factors such as squares."""
        rest = sympy.Mul(*(f for f in sympy.Mul.make_args(expr) if not f.is_nonnegative))
        return self.sign(rest) == 1
