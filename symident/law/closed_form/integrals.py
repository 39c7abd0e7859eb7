"""Closed forms of the terms of a query that are about variables with no list of levels."""

from collections.abc import Collection
from fractions import Fraction

import sympy

from symident.budget import rewrite
from symident.model.declarations import has_moment
from symident.model.functions import Phi, symbol
from symident.model.spec import Spec
from symident.model.supports import Piece, support_of

_MOST_COUNTS = 12
"""A probability of a count is written out if it takes no more terms than this."""


def averaged_out(
    spec: Spec, integrand: sympy.Expr, nodes: tuple[str, ...], held: Collection[str]
) -> tuple[sympy.Expr, tuple[str, ...]] | None:
    """Integrate over each last node whose family gives the mean, and return the nodes left.

    None means that one of those integrals has no closed form here.
    """
    left = list(nodes)
    for name in reversed(nodes):
        node, law = spec.nodes[name], spec.distributions.get(name)
        is_last = not any(name in spec.nodes[other].parents for other in left)
        if law and law.kind and not node.dimension and name not in held and is_last:
            integrand = _conditional_mean(spec, name, integrand)
            if integrand is None:
                return None
            left.remove(name)
    return integrand, tuple(left)


def _conditional_mean(spec: Spec, name: str, integrand: sympy.Expr) -> sympy.Expr | None:
    """Return the mean, given a node's parents, of a step function or a quadratic in it."""
    x, law = symbol(name), spec.distributions[name]
    relations = [r for r in integrand.atoms(sympy.core.relational.Relational) if r.has(x)]
    if not all(r.lhs == x and r.rhs.is_Rational for r in relations):
        return None
    pieces = support_of(spec, name).pieces(Fraction(r.rhs.p, r.rhs.q) for r in relations)
    forms = []
    for piece in pieces:
        inside = sympy.Rational(piece.values(1)[0])
        form = integrand.xreplace({r: r.subs(x, inside) for r in relations})
        forms.append(form.subs(x, inside) if piece.is_point else form)
    last = forms[-1]
    moments = [1, law.mean[0], *(v + law.mean[0] ** 2 for v in law.variance)]
    moments = moments if has_moment(spec, name, 1) else [1]
    if not last.is_polynomial(x):
        return None
    coefficients = rewrite.coefficients(last, x)[::-1]
    if len(coefficients) > len(moments):
        return None
    # The last piece's form is averaged over all values, and each other piece corrects that.
    total = sympy.Add(*(c * moment for c, moment in zip(coefficients, moments, strict=False)))
    for piece, form in zip(pieces, forms, strict=True):
        correction = 0 if form == last else _part(spec, name, piece, form - last)
        if correction is None:
            return None
        total += correction
    return total


def _part(spec: Spec, name: str, piece: Piece, function: sympy.Expr) -> sympy.Expr | None:
    """Return the mean of a function that is taken as 0 outside one piece of a node's values."""
    x, law = symbol(name), spec.distributions[name]
    if piece.is_point or piece.is_whole:
        points = [*map(sympy.Rational, piece.values(_MOST_COUNTS + 1))]
        if len(points) <= _MOST_COUNTS:
            return sympy.Add(*(function.subs(x, k) * law.mass(k) for k in points))
    elif law.normal and not function.has(x):
        spread = law.standard_deviation

        def below(end: Fraction | None, default: int) -> sympy.Expr:
            return default if end is None else Phi((sympy.Rational(end) - law.mean[0]) / spread)

        return function * (below(piece.high, 1) - below(piece.low, 0))
    return None
