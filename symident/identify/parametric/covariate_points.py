"""The values of a covariate at which full rank shows full rank at almost every value.

A determinant is analytic between the cuts that comparisons make, so one value speaks for each
interval. An atom speaks only for itself. The large values of a count are all alike if rescaling
the parameters turns one into another.
"""

import sympy

from symident.law.closed_form import strata
from symident.law.closed_form.joint import ClosedFormLaw
from symident.law.closed_form.samples import is_count
from symident.law.closed_form.strata import Formulas
from symident.model.functions import symbol

_MOST_COUNTS = 16


def values(joint: ClosedFormLaw, name: str) -> list[sympy.Expr] | None:
    """Return values that speak for all of a covariate's, or None if no such list was found."""
    x, (*atoms, (other,)) = symbol(name), joint.cases(name)
    families = (child for child in joint.spec.distributions if joint.spec.nodes[child].levels)
    arguments = [argument for child in families for argument in joint.arguments(child)]
    cuts = strata.cuts(arguments, x)
    if cuts is None:
        return None
    if is_count(other):
        top = strata.beyond(cuts)
        if top > _MOST_COUNTS or not _scales_out(joint, strata.beside(arguments, x, top), x, top):
            return None
        return [*map(sympy.Integer, range(top + 1))]
    return [atom for (atom,) in atoms] + strata.between(cuts, other)


def _scales_out(joint: ClosedFormLaw, arguments: Formulas, x: sympy.Symbol, top: int) -> bool:
    """Say whether a count, from `top` on, only multiplies parameters by numbers other than 0."""
    large = top + sympy.Dummy(nonnegative=True)
    scaled = {}
    for product in (m for argument in arguments for m in argument.atoms(sympy.Mul)):
        scale = sympy.Mul(*(f for f in product.args if f.free_symbols == {x}))
        owners = sorted(set(product.args).intersection(joint.parameters), key=str)
        if scale != 1 and owners and scale.subs(x, large).is_nonzero:
            scaled[owners[0]] = owners[0] / scale
    return not any(argument.xreplace(scaled).has(x) for argument in arguments)
