"""Causal queries as formulas in the conditional laws of the variables.

Interventions use the identification algorithm of Tian and Pearl (2002) and Shpitser and Pearl
(2006). Each conditional that it leaves is then a missing-data question of its own, so a causal
query can be identified where the joint law is not.
"""

from collections.abc import Collection

from symident.formula import terms
from symident.model import independence
from symident.model.expressions import Expr, Mediated, Names, Sum, Term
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
    graph = _Projection(spec, independence.closure(parents, targets + given))
    kept = graph.ancestors(targets + given, set(graph.nodes) - set(do))
    factors = []
    for district in graph.districts(kept):
        whole = next(d for d in graph.districts(graph.nodes) if district[0] in d)
        factor = graph.identify(district, whole, terms.times(*map(graph.conditional, whole)))
        if factor is None:
            return None
        factors.append(factor)
    joint = terms.total(tuple(n for n in kept if n not in targets + given), terms.times(*factors))
    return terms.over(joint, terms.total(targets, joint)) if given else joint


def mediation(spec: Spec, effect: Mediated) -> Expr:
    """Return the law of the outcome under one treatment, with the mediator as under another."""
    t, m, y, covariates = effect.treatment, effect.mediator, effect.outcome, effect.covariates or ()
    outcome = Term((y,), spec.ordered((t, m, *covariates)), ((t, effect.direct),))
    mediator = Term((m,), spec.ordered((t, *covariates)), ((t, effect.indirect),))
    weights = [Term(covariates)] if covariates else []
    return Sum((*covariates, m), terms.times(outcome, mediator, *weights))


class _Projection:
    """The variables of an ancestral set, with latents turned into directed and bidirected edges."""

    def __init__(self, spec: Spec, within: Collection[str]) -> None:
        self.spec = spec
        self.nodes = spec.ordered(name for name in within if spec.nodes[name].role == "variable")
        latent = {
            n: tuple(p for p in spec.nodes[n].parents if spec.nodes[p].role == "latent")
            for n in within
        }
        self.latents = {name: independence.closure(latent, latent[name]) for name in self.nodes}
        self.parents = {
            name: tuple({p for n in (name, *hidden) for p in spec.nodes[n].parents} - hidden)
            for name, hidden in self.latents.items()
        }

    def ancestors(self, names: Collection[str], within: Collection[str]) -> Names:
        return self.spec.ordered(
            independence.closure(self.parents, names, set(self.nodes) - set(within))
        )

    def districts(self, names: Names) -> list[Names]:
        groups: list[tuple[set[str], set[str]]] = []
        for name in names:
            joined = [group for group in groups if group[1] & self.latents[name]]
            merged = (
                {name}.union(*(g[0] for g in joined)),
                self.latents[name].union(*(g[1] for g in joined)),
            )
            groups = [*(group for group in groups if group not in joined), merged]
        return [self.spec.ordered(members) for members, _ in groups]

    def conditional(self, name: str) -> Term:
        """Return a variable's law given those before it, without the ones that do not matter."""
        earlier = self.nodes[: self.nodes.index(name) + 1]
        district = (
            next(d for d in self.districts(earlier) if name in d) if self.latents[name] else (name,)
        )
        return Term(
            (name,),
            self.spec.ordered({p for n in district for p in (n, *self.parents[n])} - {name}),
        )

    def identify(self, wanted: Names, whole: Names, law: Expr) -> Expr | None:
        """Return the law of a district's part, with all else intervened on, from the district's."""
        kept = self.ancestors(wanted, whole)
        law = terms.total(tuple(name for name in whole if name not in kept), law)
        if kept in (wanted, whole):
            return law if kept == wanted else None
        inner = next(d for d in self.districts(kept) if wanted[0] in d)
        ratios = (
            terms.over(terms.total(kept[k + 1 :], law), terms.total(kept[k:], law))
            for k in map(kept.index, inner)
        )
        return self.identify(wanted, inner, terms.times(*ratios))
