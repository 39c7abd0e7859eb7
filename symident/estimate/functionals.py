"""The terms of a query as weighted estimators take them: means, odds ratios and parameters."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from typing import Generic, NamedTuple, TypeVar

import numpy as np
import sympy

from symident.errors import UnjustifiedError
from symident.estimate.stacked import Fitted
from symident.law.base import Total, ratio_of
from symident.law.quadrature.expectations import cells, floats
from symident.model import query_text
from symident.model.arguments import components
from symident.model.expressions import Apply, Expr, Parameter, conditional_of, interpret, leaves
from symident.model.functions import indicator, symbol
from symident.model.names import probability, quoted
from symident.model.queries import Query
from symident.model.spec import Spec
from symident.model.symbolic import as_sympy
from symident.numerics import jets
from symident.numerics.arrays import Floats
from symident.numerics.jets import Differentiated

T = TypeVar("T")


@dataclass(frozen=True)
class Average:
    """E[above | at] / E[below | at], for two functions of the variables."""

    above: sympy.Expr
    below: sympy.Expr
    at: Mapping[str, float]
    leaf: Expr
    """The term as the query has it."""

    def nodes(self, spec: Spec) -> tuple[str, ...]:
        """Return the nodes in the two functions."""
        symbols = self.above.free_symbols | self.below.free_symbols
        return tuple(n for n, node in spec.nodes.items() if symbols.intersection(components(node)))


@dataclass(frozen=True)
class OddsRatio:
    """The odds ratio of two nodes, where some others are each `at` one value."""

    contrasts: Mapping[str, tuple[float, float]]
    """For each of the two, a value and the one that it is compared with."""
    at: Mapping[str, float]

    def corners(self) -> tuple[dict[str, Floats], Floats]:
        """Return the four points, and the sign with which each one's log density enters."""
        (x, first), (y, second) = self.contrasts.items()
        fixed = {name: np.full(4, value) for name, value in self.at.items()}
        return fixed | {x: np.repeat(first, 2), y: np.tile(second, 2)}, np.array([1, -1, -1, 1.0])


Term = Average | OddsRatio | Parameter


@dataclass(frozen=True)
class Functional:
    """A query's numbers under their labels. One such as E[X | Y] or `target` may have none."""

    numbers: Mapping[str, Expr]
    terms: tuple[Term, ...]

    @classmethod
    def of(cls, spec: Spec, query: Query) -> "Functional":
        if query.keyword:
            return cls({}, ())
        numbers = dict(cells(spec, query) or ())
        if numbers:
            return cls(numbers, tuple(term for expr in numbers.values() for term in terms_of(expr)))
        outlines = (expr for _, expr in query.cells[:1])
        return cls({}, tuple(term for expr in outlines for term in terms_of(expr, _outline)))


def regression_of(spec: Spec, query: Query) -> tuple[str, tuple[str, ...]] | None:
    """Return the outcome and the causes, if a query is one variable's law or mean given others."""
    tree = query.syntax.tree if query.syntax else None
    terms = Functional.of(spec, query).terms
    if tree is None or tree.data != "call" or not terms or not isinstance(terms[0], Average):
        return None
    signs = {term.children[1] for term in query_text.parts_of(tree)[1] if term.data == "relation"}
    if terms[0].below != 1 or signs - {"=", "=="}:  # A condition such as X>0 picks some units.
        return None
    given = spec.ordered(terms[0].at)
    outcomes = [name for name in query.nodes if name not in given]
    if len(outcomes) != 1 or tree.children[0] not in ("E", "P"):
        return None
    is_plain = tree.children[1].children[0].data == "name" or spec.nodes[outcomes[0]].levels
    return (outcomes[0], given) if is_plain else None


def parts_of(spec: Spec, query: Query) -> list[str]:
    """Return queries that describe a conditional law which is no list of numbers, if it has any.

    They are a chain of regressions. Under an intervention, they are each variable's mean or table.
    """
    syntax = query.syntax
    if not query.is_outline or not syntax or syntax.tree.data != "call":
        return []
    head, *sides = syntax.tree.children
    if head != "P" or len(sides) != 2 or any(x.data != "name" for x in sides[0].children):
        return []
    given, *typed = (
        syntax.text[x.meta.start_pos : x.meta.end_pos] for x in (sides[1], *sides[0].children)
    )
    names = [name for name in spec.variables if {name, quoted(name)}.intersection(typed)]
    if len(names) < len(typed):
        return []
    if query.is_causal:
        return [
            f"P({quoted(name)} | {given})"
            if spec.nodes[name].levels
            else f"E[{quoted(name)} | {given}]"
            for name in names
        ]
    chain = [
        probability([quoted(x)], [given, *map(quoted, names[:k])]) for k, x in enumerate(names)
    ]
    return chain if names[1:] else []


class _Value(NamedTuple, Generic[T]):
    number: T
    log: T | None = None
    """Kept for an odds ratio, which can overflow where its logarithm does not."""


def evaluate(expr: Expr, term: Callable[[Term], Differentiated], size: int) -> Differentiated:
    """Return an expression's value and gradient. For an odds ratio, `term` gives the logarithm."""
    return _evaluate(expr, term, lambda x: (np.float64(x), np.zeros(size)), jets.compose)


def fitted(expr: Expr, term: Callable[[Term], Fitted]) -> Fitted:
    """Do as `evaluate` does, for terms that are fitted in a stack."""
    return _evaluate(expr, term, Fitted.of, compose)


def compose(operation: str, args: list[Fitted]) -> Fitted:
    if operation == "/":
        return args[0] / args[1]
    if operation == "^":
        return args[0] ** float(args[1])
    return Fitted(jets.apply(operation, [arg.jet for arg in args]))


def _evaluate(
    expr: Expr,
    term: Callable[[Term], T],
    constant: Callable[[float], T],
    operate: Callable[[str, list[T]], T],
) -> T:
    def leaf(expr: Expr) -> _Value[T]:
        return _Value(constant(float(expr)) if isinstance(expr, Fraction) else term(_term(expr)))

    def apply(operation: str, args: list[_Value[T]]) -> _Value[T]:
        if operation == "log" and args[0].log is not None:
            return _Value(args[0].log)
        return _Value(operate(operation, [arg.number for arg in args]))

    def odds_ratio(expr: Apply) -> _Value[T]:
        odds = _odds_ratio(expr)
        if odds is None:
            return interpret(expr, leaf, apply)
        log = term(odds)
        return _Value(operate("exp", [log]), log)

    return interpret(expr, leaf, apply, odds_ratio).number


def terms_of(expr: Expr, read: Callable[[Apply], OddsRatio | None] | None = None) -> list[Term]:
    """Return the terms of an expression. `read` replaces the usual reader of odds ratios."""

    def leaf(expr: Expr) -> list[Term]:
        return [] if isinstance(expr, Fraction) else [_term(expr)]

    def joined(operation: str, args: list[list[Term]]) -> list[Term]:
        return [term for arg in args for term in arg]

    def odds_ratio(expr: Apply) -> list[Term]:
        odds = (read or _odds_ratio)(expr)
        return [odds] if odds else interpret(expr, leaf, joined)

    return interpret(expr, leaf, joined, odds_ratio)


def _term(leaf: Expr) -> Average | Parameter:
    if isinstance(leaf, Parameter):
        return leaf
    above, below = _observational(leaf)
    if above.point:
        raise UnjustifiedError("an odds ratio is given one value of each other variable")
    return Average(_integrand(above), _integrand(below), floats(above.held), leaf)


@lru_cache(maxsize=1_024)
def _odds_ratio(expr: Apply) -> OddsRatio | None:
    """Return the values that an odds ratio compares, or None if it does not hold each node at one.

    Its first probability has both nodes at their first values.
    """
    terms = leaves(expr.args[0])
    if any(isinstance(term, Fraction) for term in terms):
        return None
    totals = [_observational(term)[0] for term in terms]
    if any(t.integrand != 1 or any(len(levels) > 1 for _, levels in t.event) for t in totals):
        return None
    corners = [
        floats(t.held + t.point) | {name: float(level) for name, (level,) in t.outcome}
        for t in totals
    ]
    names = (*totals[0].targets, *totals[0].given)
    values = {name: tuple(dict.fromkeys(corner[name] for corner in corners)) for name in names}
    contrasts = {name: (pair[0], pair[1]) for name, pair in values.items() if len(pair) == 2}
    at = {name: corners[0][name] for name in names if name not in contrasts}
    return OddsRatio(contrasts, at) if len(contrasts) == 2 else None


def _outline(expr: Apply) -> OddsRatio:
    """Read the checker's outline of an odds ratio, in which a node with no levels stands at 0."""
    first, second = (conditional_of(leaves(form)[0]) or ((), (), ()) for form in expr.args)
    pair = dict.fromkeys((*first[0], *second[0]), (1.0, 0.0))
    return OddsRatio(pair, {name: 0.0 for name in first[1] if name not in pair})


def _observational(leaf: Expr) -> tuple[Total, Total]:
    above, below = ratio_of(leaf)
    if above.do:
        raise UnjustifiedError("it does not estimate causal queries")
    return above, below or Total()


def _integrand(total: Total) -> sympy.Expr:
    """Return a total's integrand, times the indicator of its event on the nodes not held."""
    indicators = (
        sympy.Add(*(indicator(sympy.Eq(symbol(name), level)) for level in allowed))
        for name, allowed in total.outcome
    )
    return sympy.Mul(as_sympy(total.integrand), *indicators)
