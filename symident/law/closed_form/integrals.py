"""Closed forms of the terms of a query that are about variables with no list of levels."""

import itertools
from collections.abc import Mapping
from fractions import Fraction
from typing import Any

import sympy

from symident.errors import InputError
from symident.law.closed_form.joint import ClosedFormLaw, NoClosedFormError
from symident.model.expressions import Among, Apply, Comparison, Expr, Variable
from symident.model.functions import FUNCTIONS, Phi, indicator, symbol
from symident.model.level_values import LevelValue
from symident.model.supports import Piece, support_of

OPERATIONS: Mapping[str, Any] = {
    **FUNCTIONS,
    "+": sympy.Add,
    "*": sympy.Mul,
    "/": lambda a, b: a / b,
    "^": sympy.Pow,
}
_MOST_COUNTS = 12
"""A probability of a count is written out if it takes no more terms than this."""


def as_sympy(expr: Expr | str) -> Any:
    """Return an integrand, in the symbols of the nodes."""
    if isinstance(expr, str):
        raise InputError(
            f"A variable is compared with the word {expr}, but it has no such level. List its "
            "levels under [variables]."
        )
    if isinstance(expr, Fraction):
        return sympy.Rational(expr)
    if isinstance(expr, Variable):
        if expr.values == tuple(range(len(expr.values))):
            return symbol(expr.component)
        return LevelValue(symbol(expr.component), *map(sympy.Rational, expr.values))
    if isinstance(expr, Among):
        return sympy.Add(*(indicator(sympy.Eq(symbol(expr.node), k)) for k in expr.levels))
    if isinstance(expr, Comparison):
        return indicator(sympy.Rel(as_sympy(expr.left), as_sympy(expr.right), expr.sign))
    assert isinstance(expr, Apply)
    return OPERATIONS[expr.op](*map(as_sympy, expr.args))


def averaged_out(
    joint: ClosedFormLaw, integrand: Any, nodes: tuple[str, ...], held: set[str]
) -> tuple[Any, tuple[str, ...]]:
    """Integrate over each last node whose family gives the mean. Return the nodes that are left."""
    left = list(nodes)
    for name in reversed(nodes):
        node, law = joint.spec.nodes[name], joint.spec.distributions.get(name)
        is_last = not any(name in joint.parents[other] for other in left)
        if law and law.kind and not node.dimension and name not in held and is_last:
            integrand = _conditional_mean(joint, name, integrand)
            left.remove(name)
    return integrand, tuple(left)


def _conditional_mean(joint: ClosedFormLaw, name: str, integrand: Any) -> Any:
    """Return the mean, given a node's parents, of a step function or a quadratic in it."""
    x, law = symbol(name), joint.spec.distributions[name]
    relations = [r for r in integrand.atoms(sympy.core.relational.Relational) if r.has(x)]
    if not all(r.lhs == x and r.rhs.is_Rational for r in relations):
        raise NoClosedFormError(f"A comparison of {name} is not with a plain number.")
    pieces = support_of(joint.spec, name).pieces(Fraction(r.rhs.p, r.rhs.q) for r in relations)
    forms = []
    for piece in pieces:
        inside = sympy.Rational(piece.values(1)[0])
        form = integrand.xreplace({r: r.subs(x, inside) for r in relations})
        forms.append(form.subs(x, inside) if piece.is_point else form)
    last = forms[-1]
    moments = [1, law.mean[0], *(v + law.mean[0] ** 2 for v in law.variance)]
    if not last.is_polynomial(x) or sympy.degree(last, x) >= len(moments):
        raise NoClosedFormError(f"This moment of {name} has no closed form here.")
    # The last piece's form is averaged over all values, and each other piece corrects that.
    coefficients = reversed(sympy.Poly(last, x).all_coeffs())
    total = sympy.Add(*(c * moment for c, moment in zip(coefficients, moments, strict=False)))
    for piece, form in zip(pieces, forms, strict=True):
        if (gap := form - last) != 0:
            total += _part(joint, name, piece, gap)
    return total


def _part(joint: ClosedFormLaw, name: str, piece: Piece, function: Any) -> Any:
    """Return the mean of a function that is taken as 0 outside one piece of a node's values."""
    x, law = symbol(name), joint.spec.distributions[name]
    if piece.is_point or piece.is_whole:
        points = [*map(sympy.Rational, piece.values(_MOST_COUNTS + 1))]
        if len(points) <= _MOST_COUNTS:
            masses = (sympy.Mul(*itertools.starmap(sympy.Pow, law.powers([k]))) for k in points)
            return sympy.Add(
                *(function.subs(x, k) * p for k, p in zip(points, masses, strict=True))
            )
    elif law.normal and not function.has(x):
        spread = law.arguments.get("sd") or sympy.sqrt(law.variance[0])

        def below(end: Fraction | None, default: int) -> Any:
            return default if end is None else Phi((sympy.Rational(end) - law.mean[0]) / spread)

        return function * (below(piece.high, 1) - below(piece.low, 0))
    raise NoClosedFormError(f"This probability of {name} has no closed form here.")
