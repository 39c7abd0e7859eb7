"""Causal queries as formulas in the conditional laws of the variables.

Interventions use the identification algorithm of Tian and Pearl (2002) and Shpitser and Pearl
(2006). Each conditional that it leaves is then a missing-data question of its own, so a causal
query can be identified where the joint law is not.
"""

from symident.certificates import terms
from symident.certificates.steps import Independence
from symident.model import independence
from symident.model.expressions import Expr, Names, Sum, Term
from symident.model.independence import Projection
from symident.model.spec import Spec


def intervention(spec: Spec, targets: Names, do: Names, given: Names) -> Expr | None:
    """Return P(targets | do(do), given), or None if confounding alone prevents it."""
    parents = independence.parents_of(spec)
    do, given = tuple(do), tuple(given)
    # A condition that may as well be an action becomes one, and the other way round at the end.
    for name in given:
        others = [n for n in given if n != name]
        if not independence.confounded(parents, [name], targets, {*others, *do}, do):
            return intervention(spec, targets, (*do, name), tuple(others))
    relevant = independence.closure(independence.without_edges_into(parents, do), targets + given)
    do = spec.ordered(relevant.intersection(do))
    if not do or not (given or independence.confounded(parents, do, targets, set(), ())):
        return Term(targets, spec.ordered(do + given))
    graph = Projection(spec, independence.closure(parents, targets + given))
    kept = graph.ancestors(targets + given, set(graph.nodes) - set(do))
    factors, pillows = [], graph.pillows()
    for district in graph.districts(kept):
        whole = next(d for d in graph.districts(graph.nodes) if district[0] in d)
        law = terms.times(*(Term((name,), pillows[name]) for name in whole))
        factor = _identify(graph, district, whole, law)
        if factor is None:
            return None
        factors.append(factor)
    joint = terms.total(tuple(n for n in kept if n not in targets + given), terms.times(*factors))
    return terms.over(joint, terms.total(targets, joint)) if given else joint


def back_door(spec: Spec, left: Term, right: Expr) -> tuple[Independence, ...]:
    """Return the independence behind a formula, if it only adjusts for covariates."""
    covariates = right.over if isinstance(right, Sum) else ()
    parents, held = independence.parents_of(spec), left.given + covariates
    caused = independence.closure(independence.children_of(parents), left.do)
    if left.treatments or not caused.isdisjoint(held):
        return ()
    outcome, *others = sorted(terms.terms(right), key=lambda term: term.targets != left.targets)
    is_adjusting = outcome.targets == left.targets and set(outcome.given) == {*left.do, *held}
    is_weighed = [(term.targets, term.given) for term in others] == [(covariates, left.given)]
    if not is_adjusting or (others and not is_weighed):
        return ()
    if independence.confounded(parents, left.do, left.targets, set(held), ()):
        return ()
    return (Independence(left.do, left.targets, spec.ordered(held), treatments=left.do),)


def _identify(graph: Projection, wanted: Names, whole: Names, law: Expr) -> Expr | None:
    """Return the law of a district's part, with all else intervened on, from the district's."""
    kept = graph.ancestors(wanted, whole)
    law = terms.total(tuple(name for name in whole if name not in kept), law)
    if kept in (wanted, whole):
        return law if kept == wanted else None
    inner = next(d for d in graph.districts(kept) if wanted[0] in d)
    ratios = (
        terms.over(terms.total(kept[k + 1 :], law), terms.total(kept[k:], law))
        for k in map(kept.index, inner)
    )
    return _identify(graph, wanted, inner, terms.times(*ratios))
