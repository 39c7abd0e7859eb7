"""Bring free parameters and inequalities to the form that the searches know: equations on a cube.

A free parameter is a function of a spare coordinate. An inequality is cleared of its logarithms and
denominators, and says that what is left equals another spare coordinate, its slack.
"""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from symident.bounds.circuits import as_ratio
from symident.bounds.steps import cross_ratio
from symident.errors import InputError
from symident.model import expressions as ex
from symident.model.expressions import Apply, Expr, Mediated, Parameter, Prob
from symident.model.free_parameters import parameter_range
from symident.model.restrictions import Restriction
from symident.model.spec import Spec
from symident.numerics.functions import INCREASING

Span = tuple[Fraction, Fraction]

_ZERO, _ONE = Fraction(0), Fraction(1)


class Constraints(NamedTuple):
    """What a layer's laws satisfy besides its graph. A `Parameter` is a spare coordinate."""

    known: Sequence[Expr]
    """Each is 0, as are those of `families`."""
    families: Sequence[Expr]
    inequalities: Sequence[Expr]
    """None is below 0."""
    spares: int
    restrictions: Sequence[Restriction] = ()
    """Each is also among the equations, cell by cell."""


def in_spares(spec: Spec) -> Callable[[Expr], Expr]:
    """Return the function that writes each free parameter in a spare coordinate, in order."""
    formulas: dict[Expr, Expr] = {
        Parameter(name): _spread(Parameter(str(k)), *parameter_range(spec, name))
        for k, name in enumerate(spec.free_parameters)
    }
    return lambda expr: ex.substituted(expr, lambda e: formulas.get(e, e)) if formulas else expr


def with_slack(excess: Expr, slack: Parameter) -> Expr:
    """Return an equation that some slack solves just where the excess is not below 0."""
    above, below = as_ratio(_without_logarithms(excess), _in_masses, _odds_ratio)
    sign = _span(below)
    if sign is None or sign[0] < 0:
        above = ex.combine("*", above, below)
    span = _span(above)
    if span is None:
        return ex.subtract(ex.combine("*", above, ex.subtract(_ONE, slack)), slack)
    if span[1] <= 0:
        return above
    return ex.subtract(ex.combine("/", above, span[1]), slack)


def _spread(spare: Parameter, low: Fraction | None, high: Fraction | None) -> Expr:
    """Return a function that takes the unit interval onto a range."""
    rest = ex.subtract(_ONE, spare)
    odds = ex.combine("/", spare, rest)
    if low is not None and high is not None:
        return ex.combine("+", low, ex.combine("*", high - low, spare))
    if low is not None:
        return ex.combine("+", low, odds)
    return ex.subtract(ex.combine("/", rest, spare) if high is None else high, odds)


def _without_logarithms(excess: Expr) -> Expr:
    """Return an expression of the same sign, which is a product if this is a sum of logarithms."""
    terms = ex.summands(excess)
    varying = [(scale, term) for scale, term in terms if not _is_number(term)]
    constant = sum((scale * _number(term) for scale, term in terms if _is_number(term)), _ZERO)
    logs = [(s, t.args[0]) for s, t in varying if isinstance(t, Apply) and t.op == "log"]
    if not logs or len(logs) < len(varying):
        return excess
    unit = Fraction(
        math.gcd(*(scale.numerator for scale, _ in logs)),
        math.lcm(*(scale.denominator for scale, _ in logs)),
    )
    if max(abs(constant), *(abs(scale) for scale, _ in logs)) > ex.MAX_POWER * unit:
        return excess
    product = ex.combine("*", *(ex.power(arg, scale / unit) for scale, arg in logs))
    return ex.subtract(product, Fraction(math.exp(-constant / unit)))


def _is_number(expr: Expr) -> bool:
    return all(isinstance(leaf, Fraction) for leaf in ex.leaves(expr))


def _number(expr: Expr) -> Fraction:
    """Return a constant such as log(2), to the digits of a float."""

    def apply(op: str, args: list[Fraction]) -> Fraction:
        if op not in INCREASING:
            return ex.arithmetic(op, args)
        with np.errstate(all="ignore"):
            value = float(INCREASING[op].value(np.array(float(args[0]))))
        if not math.isfinite(value):
            raise InputError(f"{op}({float(args[0]):g}) in an inequality is no finite number.")
        return Fraction(value)

    return ex.interpret(expr, lambda leaf: leaf if isinstance(leaf, Fraction) else _ZERO, apply)


def _in_masses(leaf: Expr) -> tuple[Expr, Expr]:
    if isinstance(leaf, Prob) and leaf.given:
        return Prob(leaf.joint), Prob(leaf.given)
    return leaf, _ONE


def _odds_ratio(odds_ratio: Apply) -> tuple[Expr, Expr]:
    return as_ratio(cross_ratio(odds_ratio) or odds_ratio.args[0], _in_masses)


def _span(expr: Expr) -> Span | None:
    """Bound a polynomial in probabilities and spare coordinates. Anything else gives None."""

    def leaf(part: Expr) -> Span | None:
        if isinstance(part, Mediated):
            return min(part.values), max(part.values)
        return (part, part) if isinstance(part, Fraction) else (_ZERO, _ONE)

    def apply(op: str, args: list[Span | None]) -> Span | None:
        spans = [span for span in args if span]
        if len(spans) < len(args) or op not in ("+", "*", "^"):
            return None
        if op == "+":
            return sum((s[0] for s in spans), _ZERO), sum((s[1] for s in spans), _ZERO)
        product = _ONE, _ONE
        for span in spans if op == "*" else spans[:1] * int(spans[1][0]):
            corners = [a * b for a in product for b in span]
            product = min(corners), max(corners)
        return product

    return ex.interpret(expr, leaf, apply)
