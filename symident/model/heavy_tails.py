"""Find whether a mean survives the heavy tails of the nodes behind it.

Averaging a node at a time does not show it. That gives a normal variable its centre, however heavy
the tails that a parent lends it through its variance.
"""

from collections.abc import Collection, Iterable
from functools import cache

import sympy
from sympy import Expr

from symident.model.arguments import components
from symident.model.declarations import has_moment
from symident.model.functions import Phi, expit
from symident.model.spec import Spec


def is_within_tails(spec: Spec, integrand: Expr, nodes: Collection[str]) -> bool:
    """Return True if no heavy tail among the nodes that vary can take an integrand's mean away.

    By Holder's inequality, a polynomial of degree d has a moment of order k if each of its
    variables has one of order k d.
    """
    heavy: list[str] = []
    for name in spec.ordered(nodes):
        law = spec.distributions.get(name)
        is_unbounded = law and law.kind and not law.is_share
        inherits = any(parent in heavy for parent in spec.nodes[name].parents)
        if law and is_unbounded and (inherits or law.tail_index != sympy.oo):
            heavy.append(name)
    owner = {x: name for name in heavy for x in components(spec.nodes[name])}

    @cache
    def of_node(name: str, order: int) -> bool:
        law = spec.distributions[name]
        spread = [*law.mean, *law.arguments.values()]
        return has_moment(spec, name, order) and of_formulas(spread, order)

    def of_formulas(formulas: Iterable[Expr], order: int) -> bool:
        for formula in formulas:
            bounded = formula.atoms(sympy.Piecewise, expit, Phi)
            size = formula.xreplace({part: sympy.Dummy() for part in bounded})
            if used := [x for x in owner if size.has(x)]:
                if not size.is_polynomial(*used):
                    return False
                if not all(of_node(owner[x], order * _degree(size, used)) for x in used):
                    return False
        return True

    return not heavy or of_formulas([integrand], 1)


def _degree(polynomial: Expr, variables: Collection[Expr]) -> int:
    """Bound a total degree, without multiplying out."""
    if not polynomial.has(*variables) or polynomial.is_Symbol:
        return int(polynomial in variables)
    if polynomial.is_Pow:
        return _degree(polynomial.base, variables) * int(polynomial.exp)
    degrees = [_degree(part, variables) for part in polynomial.args]
    return max(degrees) if polynomial.is_Add else sum(degrees)
