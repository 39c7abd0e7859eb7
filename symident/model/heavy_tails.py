"""Find whether a mean survives the heavy tails of the nodes behind it.

Averaging a node at a time does not show it. That gives a normal variable its centre, however heavy
the tails that a parent lends it through its variance.
"""

from collections.abc import Collection, Iterable
from fractions import Fraction
from functools import cache

import sympy
from sympy import Expr

from symident.model import independence
from symident.model.arguments import components
from symident.model.declarations import has_moment
from symident.model.functions import Phi, expit, symbol
from symident.model.spec import Spec
from symident.model.switches import may_be

_MOST_DEGREE = 8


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
            size = _size(formula)
            if used := [x for x in owner if size.has(x)]:
                if not size.is_polynomial(*used):
                    return False
                if not all(of_node(owner[x], order * _degree(size, used)) for x in used):
                    return False
        return True

    return not heavy or of_formulas([integrand], 1)


def is_sure_of_mean(spec: Spec, integrand: Expr, nodes: Collection[str]) -> bool:
    """Return False if heavy tails, a divisor or an exponential may take a mean away.

    A variable with both signs has no mean if its spread explodes, although it has a centre.
    """
    laws = {name: law for name, law in spec.distributions.items() if name in nodes and law.kind}
    unbounded = {x for name in laws for x in components(spec.nodes[name])}
    normal = {x for name in laws if laws[name].normal for x in components(spec.nodes[name])}

    def is_tame(formula: Expr) -> bool:
        size = _size(formula)
        for part in size.atoms(sympy.exp):
            used = part.free_symbols & unbounded
            if used <= normal and _is_within(part.exp, used, degree=1):
                size = size.xreplace({part: sympy.Dummy()})
        return not size.has(*unbounded) or bool(size.is_polynomial(*unbounded))

    signed = (law for law in laws.values() if law.kind == "real")
    spreads = [x for law in signed for x in law.arguments.values() if x not in law.mean]
    if not all(map(is_tame, [integrand, *(spreads if _size(integrand).has(*unbounded) else ())])):
        return False
    return is_within_tails(spec, integrand, nodes)


def has_no_mean(spec: Spec, formula: Expr, nodes: Collection[str], order: int = 1) -> bool:
    """Return True if a formula evidently lacks a moment at every law. False proves nothing.

    The `nodes` are those on which nothing that is conditioned on depends. By Jensen's inequality,
    a variable lacks each moment that its mean given its parents lacks.
    """
    named = {name for name, node in spec.nodes.items() if formula.has(*components(node))}
    parents = independence.parents_of(spec)
    for name in named.intersection(nodes, spec.distributions):
        x, law = symbol(name), spec.distributions[name]
        polynomial = formula.as_poly(x) if _is_within(formula, [x], _MOST_DEGREE) else None
        if polynomial is None or not polynomial.LC().is_number or polynomial.degree() < 1:
            continue
        shared = independence.closure(parents, named - {name})  # Their tails could cancel.
        if name in shared:
            continue
        needed, index = order * polynomial.degree(), law.tail_index
        if index.is_number and index <= needed:
            return True
        is_parameter = index.is_Symbol and index.name in spec.parameters
        if is_parameter and not may_be(spec, index.name, ">", Fraction(needed)):
            return True
        if has_no_mean(spec, law.mean[0], set(nodes) - shared, needed):
            return True
    return False


def _size(formula: Expr) -> Expr:
    """Put a symbol for each bounded part of a formula, but not for a link that is a divisor."""
    size = formula.xreplace({part: sympy.Dummy() for part in formula.atoms(sympy.Piecewise)})
    links = {part: sympy.Dummy() for part in size.atoms(expit, Phi)}
    bounded = size.xreplace(links)
    return size.xreplace({part: x for part, x in links.items() if bounded.is_polynomial(x)})


def _is_within(formula: Expr, variables: Collection[Expr], degree: int) -> bool:
    """Say whether a formula is a polynomial in some variables, of at most a degree."""
    if not variables:
        return True
    return bool(formula.is_polynomial(*variables)) and _degree(formula, variables) <= degree


def _degree(polynomial: Expr, variables: Collection[Expr]) -> int:
    """Bound a total degree, without multiplying out."""
    if not polynomial.has(*variables) or polynomial.is_Symbol:
        return int(polynomial in variables)
    if polynomial.is_Pow:
        return _degree(polynomial.base, variables) * int(polynomial.exp)
    degrees = [_degree(part, variables) for part in polynomial.args]
    return max(degrees) if polynomial.is_Add else sum(degrees)
