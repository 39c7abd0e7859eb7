"""Turn completeness into a condition on the coefficients of a family.

Where the edge that joins a hidden variable to its shadow has an exponential family, Theorem 2.2 of
Newey and Powell (2003) does this: the density is psi(h) k(w) exp(lambda(w) eta(h)), with lambda
ranging over an open set and eta one-to-one. The system is solved in each stratum of the indicator's
other parents, so a condition is stated only if almost all parameter values meet it in every one.
"""

import itertools

from symident.certificates.steps import Mixture, Response
from symident.conditions import Condition
from symident.formula.derivation import Derivation
from symident.graphical.completeness import size, table_of
from symident.model import independence
from symident.model.expressions import Names
from symident.model.names import listing
from symident.model.spec import Spec


def discharge(derivation: Derivation, step: Response | Mixture) -> tuple[Condition, ...] | None:
    """Return conditions on a family's coefficients that give completeness, if there are such."""
    spec, hidden, strata = derivation.spec, derivation.hidden(step), derivation.strata(step)
    if len(hidden) != 1 or len(step.shadows) != 1 or step.shadows[0] not in spec.nodes:
        return None
    parent, child = spec.ordered((*hidden, *step.shadows))
    law = spec.distributions.get(child)
    if not law or spec.nodes[parent].dimension or spec.nodes[child].dimension:
        return None
    if set(spec.nodes[child].parents) - set(strata) != {parent}:
        return None
    # The rest of the table must be a function of the one variable times a function of the other.
    parents, fixed = table_of(derivation, step)
    parents = {**parents, child: tuple(p for p in parents[child] if p != parent)}
    if not independence.separated(parents, [parent], [child], fixed):
        return None
    return _coefficients(spec, parent, child, hidden[0], strata)


def _coefficients(
    spec: Spec, parent: str, child: str, hidden: str, strata: Names
) -> tuple[Condition, ...] | None:
    from symident.budget import rewrite
    from symident.law.closed_form.blocks import unlinked
    from symident.law.closed_form.joint import ClosedFormLaw
    from symident.law.closed_form.strata import is_almost_never_zero
    from symident.model.arguments import components
    from symident.model.functions import symbol, write

    law, x = spec.distributions[child], symbol(parent)
    varying = [unlinked(argument) for argument in law.arguments.values() if argument.has(x)]
    if len(varying) != 1:
        return None
    (predictor,) = varying
    shadow = child if hidden == parent else parent
    natural = spec.is_continuous(child) and not law.points and law.is_exponential_in(x)
    binary_cause = size(spec, hidden) == 2 and hidden == parent
    if not binary_cause and not (natural and spec.is_continuous(shadow)):
        return None
    levels = range(len(spec.nodes[parent].levels))
    at_levels = [predictor.subs(x, level) for level in levels]
    gaps = [b - a for a, b in itertools.combinations(at_levels, 2)] or [predictor.diff(x)]
    # A comparison has no derivative, so a constant slope alone does not make the predictor linear.
    if not levels and (gaps[0].has(x) or rewrite.expand(predictor - x * gaps[0]).has(x)):
        return None
    joint = ClosedFormLaw(spec, mechanisms=False)
    modifiers = [n for n in strata if any(gap.has(*components(spec.nodes[n])) for gap in gaps)]
    every = (joint.at(gap, state) for state in joint.states(modifiers) for gap in gaps)
    by_stratum = dict.fromkeys(map(rewrite.expand, every))
    if not all(is_almost_never_zero(joint, gap) for gap in by_stratum):
        return None
    conditions = []
    for gap in (gap for gap in by_stratum if gap.free_symbols):
        others = [name for name in modifiers if gap.has(*joint.symbols(name))]
        gap = gap.primitive()[1]
        text = write(-gap if gap.could_extract_minus_sign() else gap)
        if others:
            conditions.append(Condition(f"{text} is not 0 for almost every {listing(others)}"))
        else:
            conditions.append(Condition.nonzero(text))
    return tuple(dict.fromkeys(conditions)) or (Condition("the family holds as written"),)
