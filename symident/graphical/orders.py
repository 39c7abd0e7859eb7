"""Try the graph's rules in each order of the nodes that could matter.

Where nodes share a latent parent, the law factorises in several ways, one for each order, and a
rule may apply to only some of them. The order in which a user wrote the graph must not decide the
verdict, so a small model is tried in them all.
"""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import replace

import networkx as nx

from symident.certificates.steps import Step
from symident.graphical.rules import Rules
from symident.model import independence
from symident.model.queries import Knowledge, Query
from symident.model.spec import Spec

_MOST_NODES = 12
_MOST_ORDERS = 120
_MOST_FACTORISATIONS = 36


def derive(
    spec: Spec, query: Query, knowledge: Knowledge, start: Callable[[Spec], Rules], conditions: bool
) -> tuple[Rules, list[Step]] | None:
    """Return a formula and the rules that found it, whose model has the order that served."""
    for ordered in itertools.islice(_factorisations(spec), _MOST_FACTORISATIONS):
        rules = start(ordered)
        rules.patient = ordered is spec
        rules.know(knowledge)
        if (formula := rules.derive(query, conditions)) is not None:
            return rules, formula
    return None


def _factorisations(spec: Spec) -> Iterator[Spec]:
    """Yield the model, then copies in the orders that give its nodes other parents."""
    yield spec
    if not spec.latents or spec.has_causing_indicator or len(spec.nodes) > _MOST_NODES:
        return
    graph = nx.DiGraph(independence.children_of(independence.parents_of(spec)))
    ancestry = nx.transitive_closure_dag(graph)

    def distinct(names: tuple[str, ...]) -> list[tuple[str, ...]]:
        orders: dict[object, tuple[str, ...]] = {}
        part = nx.DiGraph()
        part.add_nodes_from(names)
        part.add_edges_from((a, b) for a in names for b in names if ancestry.has_edge(a, b))
        for order in [names, *itertools.islice(nx.all_topological_sorts(part), _MOST_ORDERS)]:
            moved = iter(order)
            places = [next(moved) if name in names else name for name in spec.nodes]
            nodes = {name: spec.nodes[name] for name in places}
            parents = independence.without_latents(replace(spec, nodes=nodes))
            orders.setdefault(tuple(frozenset(parents[name]) for name in names), tuple(order))
        return list(orders.values())

    _, *others = itertools.product(distinct(spec.variables), distinct(spec.indicators))
    for variables, indicators in others:
        wish = spec.latents + variables + indicators
        order = list(nx.lexicographical_topological_sort(graph, wish.index))
        nodes = {
            n: replace(spec.nodes[n], parents=tuple(sorted(spec.nodes[n].parents, key=order.index)))
            for n in order
        }
        yield replace(spec, nodes=nodes)
