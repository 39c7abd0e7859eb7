"""Show that a mean exists.

A closed form does not show it. That comes from averaging over one node at a time, which gives 0 for
a normal variable with the mean 0 however heavy the tails that its variance lends it.
"""

from collections.abc import Collection, Iterable

import sympy

from symident.law.closed_form.integrals import as_sympy
from symident.law.closed_form.joint import ClosedFormLaw
from symident.model import expressions
from symident.model.arguments import components
from symident.model.expressions import Causal, Mediated, Prob
from symident.model.queries import Query


def means_exist(joint: ClosedFormLaw, query: Query) -> bool:
    """Return True if each mean that a query takes is finite, at every law."""
    for leaf in (leaf for _, cell in query.cells for leaf in expressions.leaves(cell)):
        if isinstance(leaf, Mediated):
            if not _have_moments(joint, components(joint.spec.nodes[leaf.outcome]), ()):
                return False
            continue
        integral = leaf.integral if isinstance(leaf, Prob | Causal) else None
        if integral and not integral.is_probability:
            held = dict(integral.given + integral.do)
            if not _have_moments(joint, [as_sympy(integral.integrand)], held):
                return False
    return True


def _have_moments(
    joint: ClosedFormLaw, formulas: Iterable[sympy.Expr], held: Collection[str]
) -> bool:
    """Return True if some formulas have all their moments, with some nodes held at a value.

    Comparisons aside, they must be polynomials in the nodes with infinitely many values, and those
    must have all theirs. A node with no family is taken to.
    """

    def varies(name: str) -> bool:
        return name not in held and bool(joint.cases(name)[-1][0].is_Symbol)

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
