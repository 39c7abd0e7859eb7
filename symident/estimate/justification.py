"""When the graph justifies an estimator that leaves part of the mechanism unrestricted.

Each function returns how the estimator applies, or raises `UnjustifiedError` with the reason.

- Complete cases keep an odds ratio if their selection factorises between its two sides.
- Complete cases, each weighted by one over its chance of being complete, have the law of X given Y
  even if factors of that chance that depend on Y alone are left out. Each other factor must be
  estimable from the units in which its parents are seen.
- In the permutation model of Robins (1997), the later indicator depends only on what is seen of
  the earlier variable, and the earlier indicator only on the other variable.
"""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace

import networkx as nx
import sympy

from symident.errors import LimitError, UnjustifiedError
from symident.estimate.space import known_values
from symident.identify import selection
from symident.identify.selection.restrictions import Restrictions
from symident.law.base import totals_in
from symident.law.quadrature.designs import above, recorded
from symident.law.quadrature.joint import numeric
from symident.model import independence
from symident.model.arguments import components
from symident.model.expressions import Apply, Prob
from symident.model.functions import symbol
from symident.model.independence import gates
from symident.model.names import listing
from symident.model.queries import Query, assignments
from symident.model.query_reader import read_knowledge, statements
from symident.model.restrictions import Independent, SameLaw
from symident.model.shorthands import implied
from symident.model.spec import Mechanism, MechanismName, Spec


def keeps_odds_ratio(
    spec: Spec, first: Collection[str], second: Collection[str], strata: Collection[str]
) -> None:
    """Show that complete cases have the odds ratio between two sides, within strata."""
    names = [*first, *second, *strata]
    indicators = (*independence.needed_seen(spec, names), *_selectors(spec, first, second, strata))
    parents = independence.parents_of(spec)
    if name := independence.distorting_odds_ratio(parents, first, second, strata, indicators):
        within = f" given {listing(strata)}" if strata else ""
        raise UnjustifiedError(
            f"{name} depends on both {listing(first)} and {listing(second)}{within}, so complete "
            "cases do not keep their odds ratio"
        )


def _selectors(
    spec: Spec, first: Collection[str], second: Collection[str], strata: Collection[str]
) -> list[str]:
    """Return the other nodes that pick the units. Several samples may differ on one side only."""
    names, designs = {*first, *second, *strata}, spec.samples
    for design in designs:
        if design.do:
            raise UnjustifiedError(f"sample {design.name} is an experiment")
        if unseen := spec.ordered({*names, *gates(spec, names)} - recorded(spec, design)):
            raise UnjustifiedError(f"sample {design.name} does not see {listing(unseen)}")
    given = [set(design.given) for design in designs]
    varying = {name for one in given for other in given for name, _ in one - other}
    if not any(varying <= {*side, *strata} for side in (first, second)):
        raise UnjustifiedError(f"the samples differ in {listing(spec.ordered(varying))}")
    return list(spec.ordered({name for one in given for name, _ in one} - names))


def weights(spec: Spec, outcome: str, given: Collection[str]) -> tuple[list[str], list[str]]:
    """Return the indicators that make a unit complete, and those whose chances must be fitted."""
    needed, graph = list(gates(spec, [outcome, *given])), independence.parents_of(spec)
    if independence.separated(graph, needed, [outcome], set(given)):
        return needed, []
    children = independence.children_of(graph)
    fitted = []
    for name in needed:
        parents = spec.nodes[name].parents
        if any(spec.nodes[p].role == "latent" for p in parents):
            raise UnjustifiedError(f"{name} has a latent parent, so its chance cannot be fitted")
        causes = [p for p in parents if p in spec.variables]
        more = [p for p in parents if p in spec.indicators]
        if not set(causes) <= set(given):
            later = independence.closure(children, [name])
            if hidden := [v for v in causes if spec.indicator_of.get(v) in later]:
                within = f" given {listing(given)}" if given else ""
                link = "it is" if hidden[0] in spec.nodes[name].indicates else "follows from it"
                raise UnjustifiedError(
                    f"{name} depends on {listing(hidden)}, whose own missingness {link}, "
                    f"so its chance cannot be fitted to estimate {outcome}{within}"
                )
            fitted.append(name)
            more += gates(spec, causes)
        needed += [r for r in dict.fromkeys(more) if r not in needed]
    return needed, fitted


def permutation(spec: Spec) -> tuple[str | None, str]:
    """Return the earlier and the later indicator of a permutation model. One alone is the later."""
    if len(spec.indicators) == 1:
        (only,) = spec.indicators
        unseen = [p for p in spec.nodes[only].parents if p in (*spec.indicator_of, *spec.latents)]
        if unseen:
            raise UnjustifiedError(f"{only} depends on {listing(unseen)}, which may be unseen")
        return None, only
    if len(spec.indicators) != 2 or spec.forcers(*spec.indicators):
        raise UnjustifiedError("it takes one or two indicators, and no monotone dropout")
    reasons = []
    for first, second in (spec.indicators, spec.indicators[::-1]):
        earlier, later = spec.nodes[first], spec.nodes[second]
        if second in earlier.parents:
            continue
        hidden = [v for v in earlier.indicates if v in later.parents]
        censoring = [(n.name, v) for n in (earlier, later) for v in n.indicates if v in n.parents]
        if censoring:
            reasons.append(f"{censoring[0][0]} depends on {censoring[0][1]}, which it hides")
        elif set(spec.latents) & {*earlier.parents, *later.parents}:
            reasons.append("an indicator has a latent parent")
        elif hidden and not _ignores_unseen(spec, first, second, hidden):
            reasons.append(
                f"{second} may depend on {listing(hidden)} where {first}={1 - earlier.seen} "
                "hides it, which the permutation model rules out"
            )
        else:
            return first, second
    raise UnjustifiedError(reasons[0])


def without_idle_censoring(spec: Spec) -> Spec:
    """Return the model with no edge to a lone indicator from what it hides, if that is idle."""
    if len(spec.indicators) != 1 or not read_knowledge(spec).restrictions:
        return spec
    node = spec.nodes[spec.indicators[0]]
    if node.family or node.zeros or not is_at_random(spec):
        return spec
    parents = tuple(name for name in node.parents if name not in node.indicates)
    nodes = {**spec.nodes, node.name: replace(node, parents=parents, undrawn=())}
    return replace(spec, nodes=nodes, mechanism=None)


def without_idle_latents(spec: Spec, queries: Sequence[Query]) -> Spec:
    """Return the model less each open latent that confounds nothing in the samples or the queries.

    If an experiment sets T, the latent of T <-> Y acts on Y alone, whose free law absorbs it.
    """
    if not spec.samples or spec.has_statements or not spec.latents:
        return spec
    parents = independence.parents_of(spec)
    worlds = [above(spec, design, recorded(spec, design)) for design in spec.samples]
    for query in queries:
        worlds.append(independence.closure(parents, query.law))
        for total in totals_in(expr for _, expr in query.cells):
            do = () if total.crossing else dict(total.do)
            cut = independence.without_edges_into(parents, do)
            worlds.append(independence.closure(cut, total.targets + total.given).difference(do))
    children, named = independence.children_of(parents), {n for q in queries for n in q.nodes}
    idle = {
        name
        for name in spec.latents
        if not (spec.nodes[name].levels or parents[name] or name in named)
        and spec.distributions.keys().isdisjoint([name, *children[name]])
        and all(len(world.intersection(children[name])) < 2 for world in worlds)
    }
    nodes = {
        name: replace(node, parents=tuple(p for p in node.parents if p not in idle))
        for name, node in spec.nodes.items()
        if name not in idle
    }
    return replace(spec, nodes=nodes)


def are_surely_seen(spec: Spec) -> bool:
    """Say whether a model's only zeros are rows of a table in which an indicator says "seen".

    Weights of 1 do no harm.
    """
    return not any(
        node.is_cut_off
        or (node.zeros and (node.family or node.role != "indicator"))
        or any(zero.level == node.seen for zero in node.zeros)
        for node in spec.nodes.values()
    )


def ignorable(spec: Spec) -> bool:
    """Say whether the mechanism may be left out of the likelihood.

    It must be missing at random, and share no parameter with the variables (Rubin 1976).
    """
    named: dict[bool, set[str]] = {True: set(), False: set()}
    for name, law in spec.distributions.items():
        symbols = {s.name for a in law.arguments.values() for s in a.free_symbols}
        named[name in spec.indicators] |= symbols.intersection(spec.parameters)
    return named[True].isdisjoint(named[False]) and is_at_random(spec)


def is_at_random(spec: Spec) -> bool:
    """Say whether each sample's values are missing at random, given what that sample sees."""
    if inseparable(spec):
        return False
    parents = independence.parents_of(spec)
    for design in spec.samples:
        shown = recorded(spec, design)
        indicators = shown.intersection(spec.indicators)
        causes = independence.closure(parents, indicators, blocked=spec.variables)
        if not shown.issuperset(p for name in causes - {*spec.variables} for p in parents[name]):
            return False
    population = replace(spec, samples=())
    return _is_restricted_to_random(population) or selection.is_at_random(population)


def _is_restricted_to_random(spec: Spec) -> bool:
    """Say whether the restrictions include Rubin's, or under dropout those of available cases.

    The two are then the same (Molenberghs, Michiels, Kenward and Diggle 1998).
    """
    restrictions = set(read_knowledge(spec).restrictions)
    if not any(isinstance(each, SameLaw) for each in restrictions):
        return False
    is_dropout = len(spec.forcers(spec.indicators[-1])) == len(spec.indicators) - 1
    kinds: tuple[MechanismName, ...] = ("mar", "acmv") if is_dropout else ("mar",)
    for kind in kinds:
        with suppress(LimitError):
            if restrictions.issuperset(implied(replace(spec, mechanism=Mechanism(kind, kind)))):
                return True
    return False


def inseparable(spec: Spec) -> str | None:
    """Say why the variables have no model apart from the mechanism, or return None."""
    indicators = set(spec.indicators)
    for name in (*spec.variables, *spec.latents):
        if causes := indicators.intersection(spec.nodes[name].parents):
            return (
                f"the law of {name} is given {listing(spec.ordered(causes))}, which it leaves out"
            )
    for design in spec.samples:
        if picking := indicators.intersection(dict(design.given)):
            return f"{min(picking)} picks the units of sample {design.name}, and it leaves that out"
    return None


def selected(spec: Spec) -> list[str]:
    """Return the variables whose law, given their parents, can differ in the complete cases."""
    if spec.samples and spec.indicators:
        return list(spec.variables)
    given = independence.without_latents(spec)
    parents = Restrictions(spec).parents_when_seen(spec.indicators)
    return [
        name
        for name in spec.variables
        if not independence.separated(parents, spec.indicators, [name], given[name])
    ]


def without_mechanism(spec: Spec) -> Spec:
    """Return the model of the variables alone, with what is known of them."""
    kept = independence.closure(independence.parents_of(spec), spec.variables)
    parameters = numeric(spec, True).named
    gone = {*spec.nodes, *spec.parameters}.difference(kept, parameters)
    stated = statements(spec).items()
    known = (text for text, each in stated if gone.isdisjoint((*each.names, *each.nodes)))
    return replace(spec.keeping(kept, known, parameters), monotone=(), values=spec.values)


def _ignores_unseen(spec: Spec, first: str, second: str, hidden: list[str]) -> bool:
    """Say whether a family, or known equations, free the later indicator of what is unseen."""
    node, unseen = spec.nodes[second], 1 - spec.nodes[first].seen
    if first not in node.parents:
        return False
    if second in spec.distributions:
        held = {symbol(n): sympy.S(x) for n, x in (known_values(spec)[0] | {first: unseen}).items()}
        left = spec.distributions[second].mass(1).xreplace(held).free_symbols
        return not any(s in left for v in hidden for s in components(spec.nodes[v]))
    for each in read_knowledge(spec).restrictions:
        if isinstance(each, Independent) and each.context == ((first, (unseen,)),):
            sides, others = {each.left, each.right}, set(node.parents) - {first, *hidden}
            if sides == {(second,), spec.ordered(hidden)} and set(each.given) == others:
                return True
    if any(not spec.nodes[p].levels for p in node.parents):
        return False
    equal = nx.utils.UnionFind()
    for _, difference in read_knowledge(spec).equations:
        match difference:
            case Apply("+", (Prob() as a, Apply("*", (factor, Prob() as b)))) if factor == -1:
                if a.event == b.event and [name for name, _ in a.event] == [second]:
                    equal.union(a.given, b.given)
    return all(
        equal[_row(levels)] == equal[_row(levels | dict.fromkeys(hidden, 0))]
        for levels in assignments(spec, node.parents)
        if levels[first] == unseen
    )


def _row(levels: dict[str, int]) -> tuple[tuple[str, tuple[int]], ...]:
    return tuple((name, (levels[name],)) for name in sorted(levels))
