"""A query as arithmetic on means and odds ratios, the terms that weighted estimators evaluate."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
import sympy

from symident.errors import UnjustifiedError
from symident.law.base import Ratio, ratio_of
from symident.law.integrands import as_sympy
from symident.law.quadrature.expectations import cells, floats
from symident.model import expressions as ex
from symident.model.expressions import Apply, Event, Parameter
from symident.model.functions import indicator, symbol
from symident.model.query_reader import read_query
from symident.model.spec import Spec
from symident.numerics import jets
from symident.numerics.derivatives import Array

WHOLE = ("target", "full", "parameters")

Number = tuple[float, Array]
"""A value and its gradient."""


@dataclass(frozen=True)
class Average:
    """E[above | at] / E[below | at], for two functions of the variables."""

    above: Any
    below: Any
    at: Mapping[str, float]

    def nodes(self, spec: Spec) -> tuple[str, ...]:
        names = {s.name for s in self.above.free_symbols | self.below.free_symbols}
        return spec.ordered(n if n in spec.nodes else n.rpartition("[")[0] for n in names)


@dataclass(frozen=True)
class OddsRatio:
    contrasts: Mapping[str, tuple[float, float]]
    """For each of two nodes, a value and the one that it is compared with."""
    at: Mapping[str, float]

    def corners(self) -> tuple[dict[str, Array], Array]:
        """Return the four points, and the sign with which each one's log density enters."""
        (x, first), (y, second) = self.contrasts.items()
        fixed = {name: np.full(4, value) for name, value in self.at.items()}
        return fixed | {x: np.repeat(first, 2), y: np.tile(second, 2)}, np.array([1, -1, -1, 1.0])


Term = Average | OddsRatio | Parameter


@dataclass(frozen=True)
class Asked:
    """A query's numbers under their labels. One such as E[X | Y] or `target` may have none."""

    numbers: Mapping[str, Any]
    terms: tuple[Term, ...]

    @classmethod
    def of(cls, spec: Spec, text: str) -> "Asked":
        found = dict(cells(spec, text) or ()) if text.lower() not in WHOLE else {}
        if found:
            return cls(found, tuple(term for expr in found.values() for term in terms_of(expr)))
        outline = (expr for _, expr in read_query(spec, text).cells[:1])
        return cls({}, tuple(term for expr in outline for term in _outlined(expr)))


def evaluate(expr: Any, term: Callable[[Term], Number], size: int) -> Number:
    """Return an expression's value and gradient. For an odds ratio, `term` gives the logarithm."""
    if isinstance(expr, Fraction):
        return np.float64(expr), np.zeros(size)
    if not isinstance(expr, Apply):
        return term(next(terms_of(expr)))
    if odds := _odds_ratio(expr):
        return jets.compose("exp", [term(odds)])
    if expr.op == "log" and isinstance(expr.args[0], Apply) and (odds := _odds_ratio(expr.args[0])):
        return term(odds)
    if expr.op == "either":
        return evaluate(expr.args[0], term, size)
    return jets.compose(
        expr.op,
        [evaluate(arg, term, size) for arg in expr.args[: 1 if expr.op == "either" else None]],
    )


def event(allowed: Event) -> Any:
    """Return the function that is 1 where each node is at one of its levels, and else 0."""
    return sympy.Mul(
        *(
            sympy.Add(*(indicator(sympy.Eq(symbol(name), k)) for k in levels))
            for name, levels in allowed
        )
    )


def terms_of(expr: Any) -> Iterator[Term]:
    if isinstance(expr, Apply):
        odds = _odds_ratio(expr)
        yield from [odds] if odds else (term for arg in expr.args for term in terms_of(arg))
    elif isinstance(expr, Parameter):
        yield expr
    elif not isinstance(expr, Fraction):
        above, below = _plain(expr)
        if above.point:
            raise UnjustifiedError("an odds ratio is given one value of each other variable")
        top, bottom = (
            as_sympy(total.integrand) * event(total.outcome) if total else sympy.S.One
            for total in (above, below)
        )
        yield Average(top, bottom, floats(above.held))


def _outlined(expr: Any) -> Iterator[Term]:
    """Read the checker's outline, in which a variable with no levels stands at 0."""
    if isinstance(expr, Apply) and expr.op == "either":
        targets, given, _ = ex.conditional_of(ex.leaves(expr)[0]) or ((), (), ())
        other = (ex.conditional_of(ex.leaves(expr.args[1])[0]) or ((),))[0]
        pair = dict.fromkeys((*targets, *other), (1.0, 0.0))
        yield OddsRatio(pair, {name: 0.0 for name in given if name not in pair})
    elif isinstance(expr, Apply):
        yield from (term for arg in expr.args for term in _outlined(arg))
    else:
        yield from terms_of(expr)


def _odds_ratio(expr: Apply) -> OddsRatio | None:
    """Recognise p(a | b) p(a' | b') / (p(a | b') p(a' | b))."""
    match expr.args[0] if expr.op == "either" else expr:
        case Apply("/", (Apply("*", (a, b)), Apply("*", (c, d)))) if not any(
            isinstance(leaf, Apply | Fraction | Parameter) for leaf in (a, b, c, d)
        ):
            totals = [_plain(leaf).above for leaf in (a, b, c, d)]
        case _:
            return None
    points = [{**{n: k[0] for n, k in t.outcome}, **floats(t.point)} for t in totals]
    given = [floats(total.held) for total in totals]
    causes = [name for name in given[0] if given[0][name] != given[1].get(name)]
    simple = all(t.integrand == 1 and all(len(k) == 1 for _, k in t.event) for t in totals)
    crossed = points[2:] == points[:2] and given[2:] == given[1::-1]
    alike = len(points[0]) == len(causes) == 1 and points[0].keys() == points[1].keys()
    if not (simple and crossed and alike and given[0].keys() == given[1].keys()):
        return None
    (effect,), (cause,) = points[0], causes
    return OddsRatio(
        {effect: (points[0][effect], points[1][effect]), cause: (given[0][cause], given[1][cause])},
        {name: value for name, value in given[0].items() if name != cause},
    )


def _plain(leaf: Any) -> Ratio:
    ratio = ratio_of(leaf)
    if ratio.above.do:
        raise UnjustifiedError("it does not estimate causal queries")
    return ratio
