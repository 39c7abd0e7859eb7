"""Show that a mean does not exist, although averaging a node at a time may give it a form."""

from __future__ import annotations

from typing import TYPE_CHECKING

import sympy

from symident.algebra import closed_forms
from symident.budget import rewrite
from symident.errors import InputError
from symident.model.functions import is_share

if TYPE_CHECKING:
    from symident.law.closed_form.joint import ClosedFormLaw, State


def refuse_infinite_mean(
    joint: ClosedFormLaw, name: str, nodes: tuple[str, ...], given: State
) -> None:
    """Refuse an exponential mean that outgrows the density of a parent at every law."""
    law = joint.spec.distributions.get(name)
    if law is None or len(law.mean) != 1:
        return
    if law.tail_index.is_number and law.tail_index <= 1:
        raise InputError(f"{name} has no mean: the tails of its family are too heavy.")
    for parent in set(joint.parents[name]).intersection(nodes, joint.spec.distributions):
        x, *more = joint.cases(parent)[-1]
        shared = any(parent in joint.parents[other] for other in nodes if other != name)
        if more or shared or not x.is_Symbol or is_share(x):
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
