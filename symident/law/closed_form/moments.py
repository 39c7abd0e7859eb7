"""Show that a mean exists, or that it does not.

A closed form does not show it. That comes from averaging over one node at a time, which gives 0 for
a normal variable with the mean 0 however heavy the tails that its variance lends it.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING

import sympy

from symident.algebra import closed_forms
from symident.budget import rewrite
from symident.errors import InputError
from symident.law.base import totals_in
from symident.model.arguments import components
from symident.model.expressions import Comparison, Expr, interpret
from symident.model.queries import Query
from symident.model.symbolic import apply, as_sympy

if TYPE_CHECKING:
    from symident.law.closed_form.joint import ClosedFormLaw, State


def means_exist(joint: ClosedFormLaw, query: Query) -> bool:
    """Return True if each mean that a query takes is finite, at every law."""

    def bounded(leaf: Expr) -> sympy.Expr:
        return sympy.Dummy() if isinstance(leaf, Comparison) else as_sympy(leaf)

    totals = totals_in(cell for _, cell in query.cells)
    means = [total for total in totals if total.integrand != 1]
    formulas = ((interpret(t.integrand, bounded, apply), dict(t.at + t.do)) for t in means)
    return all(_have_moments(joint, [formula], held) for formula, held in formulas)


def refuse_infinite_mean(
    joint: ClosedFormLaw, name: str, nodes: tuple[str, ...], given: State
) -> None:
    """Refuse an exponential mean that outgrows the density of a parent at every law."""
    law = joint.spec.distributions.get(name)
    if law is None or len(law.mean) != 1:
        return
    for parent in set(joint.parents[name]).intersection(nodes, joint.spec.distributions):
        x, *more = joint.cases(parent)[-1]
        shared = any(parent in joint.parents[other] for other in nodes if other != name)
        if more or shared or not x.is_Symbol:
            continue
        around = joint.spec.ordered([*joint.parents[name], *joint.parents[parent]])
        for state in joint.states(around, {**given, parent: (x,)}):
            mean = joint.at(law.mean[0], joint.of_parents(name, state))
            if mean.has(sympy.exp) and _diverges(joint, mean, joint.log_density(parent, state), x):
                raise InputError(
                    f"The mean of {name} is infinite: given {parent}, it grows faster than the "
                    f"density of {parent} falls."
                )


def _diverges(
    joint: ClosedFormLaw, mean: sympy.Expr, log_density: sympy.Expr, x: sympy.Expr
) -> bool:
    """Return True if a mean times a density evidently does not fall to zero in a tail of x."""
    scale, growth = mean.as_independent(x, as_Add=False)
    if not isinstance(growth, sympy.exp) or not joint.domain.sign(scale):
        return False
    terms = closed_forms.shapes(growth.exp + log_density, [x])
    terms = {s: rewrite.expand(c) for s, c in terms.items() if s != 1 and rewrite.expand(c) != 0}
    slower = {sympy.log(x): 0, sympy.loggamma(x + 1): 1.5}
    orders = {s: int(sympy.degree(s, x)) if s.is_polynomial(x) else slower.get(s) for s in terms}
    if None in orders.values():
        return False
    if not terms:
        return True
    lead = max(terms, key=lambda shape: orders[shape] or 0)
    sign = joint.domain.sign(terms[lead])
    odd = not x.is_nonnegative and lead.subs(x, -x) == -lead
    return sign == 1 or (sign == -1 and odd)


def _have_moments(
    joint: ClosedFormLaw, formulas: Iterable[sympy.Expr], held: Collection[str]
) -> bool:
    """Return True if some formulas have all their moments, with some nodes held at a value.

    Comparisons aside, they must be polynomials in the nodes with infinitely many values, and those
    must have all theirs. A node with no family is taken to.
    """

    def varies(name: str) -> bool:
        return name not in held and not joint.is_finite(name)

    def has_moments(name: str) -> bool:
        law = joint.spec.distributions.get(name)
        if law and law.normal:
            return _have_moments(joint, [*law.mean, *law.variance], held)
        return law is None or not any(map(varies, joint.parents[name]))

    whole = sympy.Tuple(*formulas)
    whole = whole.xreplace({switch: sympy.Dummy() for switch in whole.atoms(sympy.Piecewise)})
    for name in filter(varies, joint.spec.nodes):
        symbols = components(joint.spec.nodes[name])
        holding = [formula for formula in whole if formula.has(*symbols)]
        if holding and not (all(f.is_polynomial(*symbols) for f in holding) and has_moments(name)):
            return False
    return True
