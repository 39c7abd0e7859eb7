"""d-separation, by the moral graph of the ancestors (Lauritzen and others 1990)."""

from collections.abc import Collection, Iterable, Mapping

from symident.model.spec import Spec

Graph = Mapping[str, Collection[str]]
"""Each node's parents."""


def graph_of(spec: Spec) -> dict[str, tuple[str, ...]]:
    """Return a model's graph, with the seen copy of each variable that can be missing."""
    graph = {name: node.parents for name, node in spec.nodes.items()}
    return graph | {proxy: (name, spec.indicator_of[name]) for name, proxy in spec.proxy_of.items()}


def ancestors(graph: Graph, nodes: Iterable[str]) -> set[str]:
    """Return some nodes, with every node that has a directed path to one."""
    reached = set(nodes)
    waiting = list(reached)
    while waiting:
        for parent in graph[waiting.pop()]:
            if parent not in reached:
                reached.add(parent)
                waiting.append(parent)
    return reached


def separated(
    graph: Graph, left: Collection[str], right: Collection[str], given: Collection[str] = ()
) -> bool:
    """Say whether `given` blocks every path between two sets, which may themselves overlap it."""
    families: dict[str, list[str]] = {}
    for child in ancestors(graph, [*left, *right, *given]):
        for member in (child, *graph[child]):
            families.setdefault(member, []).append(child)
    blocked = set(given)
    reached = set(left) - blocked
    waiting = list(reached)
    while waiting:
        for child in families[waiting.pop()]:
            neighbours = {child, *graph[child]} - reached - blocked
            reached |= neighbours
            waiting += neighbours
    return reached.isdisjoint(right)


def keeps_odds_ratio(
    graph: Graph,
    left: Collection[str],
    right: Collection[str],
    strata: Collection[str],
    indicators: Iterable[str],
) -> bool:
    """Say whether each indicator, given those before it, is free of one side of an odds ratio."""
    held = set(strata)
    for name in indicators:
        sides = (left, right), (right, left)
        if not any(separated(graph, [name], one, held.union(other)) for one, other in sides):
            return False
        held.add(name)
    return True
