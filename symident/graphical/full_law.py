"""The criterion for the full law (Nabi, Bhattacharya and Shpitser 2020), and what breaks it.

The full law is identified exactly when no variable is joined to its own indicator by a colluding
path: one whose every inner node is a collider. Each variable is then independent of its indicator
given all other nodes, and the odds-ratio formula follows. The test takes linear time.
"""

import itertools
from collections.abc import Collection
from dataclasses import replace

import networkx as nx

from symident.model import independence
from symident.model.spec import Spec
from symident.records import Arrow, Obstruction


def colluding(spec: Spec, within: Collection[str] | None = None) -> list[str]:
    """Return the variables that have a colluding path to their indicators, in an ancestral set."""
    # A colluding path enters and leaves one district, as a member of it or as a parent.
    if spec.latents:
        graph = independence.Projection(spec, within)
        touching = [graph.with_parents(district) for district in graph.districts(graph.nodes)]
    else:  # Each node is a district.
        kept = spec.nodes if within is None else within
        touching = [{name, *spec.nodes[name].parents} for name in kept]
    indicator_of = spec.indicator_of
    broken = {name for nodes in touching for name in nodes if indicator_of.get(name) in nodes}
    return [name for name in indicator_of if name in broken]


def obstruction(spec: Spec, among: Collection[str] | None = None) -> Obstruction | None:
    """Return the first obstruction in a graph, or that to one of some variables.

    Only edges that are drawn count, and none that a mechanism or a seen copy implies.
    """
    drawn = {name: replace(node, parents=node.drawn) for name, node in spec.nodes.items()}
    spec = replace(spec, nodes=drawn)
    parents = independence.parents_of(spec)
    broken = [(v, spec.indicator_of[v]) for v in colluding(spec) if among is None or v in among]
    for variable, indicator in broken:
        if variable in parents[indicator]:
            return Obstruction("self-censoring", (variable, indicator), ("->",))
    colluders = [(v, r, c) for v, r in broken for c in spec.indicators if {v, r} <= set(parents[c])]
    for x, r_x, r_y in colluders:
        for y in set(spec.nodes[r_y].indicates) & set(parents[r_x]):
            return Obstruction("criss-cross", (y, r_x, r_y, x), ("->", "->", "<-"))
    for x, r_x, r_y in colluders:
        return Obstruction("colluder", (x, r_y, r_x), ("->", "<-"))
    for variable, indicator in broken:
        return _colluding_path(spec, variable, indicator)
    return None


def _colluding_path(spec: Spec, start: str, end: str) -> Obstruction:
    graph = nx.Graph()
    for name, node in spec.nodes.items():
        for parent in node.parents:
            if parent in (start, end) or spec.nodes[parent].role == "latent":
                graph.add_edge(parent, name)
    path = nx.shortest_path(graph, start, end)
    nodes = [start]
    arrows: list[Arrow] = []
    for before, after in itertools.pairwise(path):
        if spec.nodes[before].is_edge:
            nodes[-1], arrows[-1] = after, "<->"
        else:
            nodes.append(after)
            arrows.append("->" if before in spec.nodes[after].parents else "<-")
    return Obstruction("colluding path", tuple(nodes), tuple(arrows))
