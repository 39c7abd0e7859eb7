"""The DAG whose laws include those of a drawing with seen copies, groups or undirected edges.

Each such construct gives some nodes more parents than are drawn. `shorthands` then restricts them.
"""

import itertools
from collections.abc import Iterable, Mapping, Sequence

import networkx as nx

from symident.model.drawing import Drawing, check_size
from symident.model.groups import Groups

Edge = tuple[str, str]


class Envelope:
    """A drawing's graph, as it gains the edges that are implied.

    Parameters
    ----------
    drawing : Drawing
    owner : mapping of str to str
        The indicator of each variable that has one.
    """

    def __init__(self, drawing: Drawing, owner: Mapping[str, str]) -> None:
        self.drawing, self.indicators = drawing, set(owner.values())
        self.graph = nx.DiGraph()
        self.graph.add_nodes_from(drawing.nodes)
        self.graph.add_edges_from(drawing.edges)
        self.undrawn: set[Edge] = set()
        self.through_copies: set[Edge] = set()
        """The edges from a variable of which only the seen copy acts."""
        for edge in drawing.undirected:
            if edge[0] == edge[1] or not self.indicators.issuperset(edge):
                raise drawing.error(
                    "An undirected edge may only join two indicators, as in a chain graph. "
                    "Elsewhere it has several meanings. Write <-> if it stands for a latent "
                    "parent, and -> if for a cause.",
                    edge,
                )
        for proxy in [name for name in drawing.nodes if name.endswith("*")]:
            self._drop_proxy(proxy, owner)

    def add_mechanism(self, indicators: Sequence[str], variables: Sequence[str]) -> None:
        """Let each indicator depend on these variables, and on the indicators before it."""
        drawing = self.drawing
        for edge in (*drawing.edges, *drawing.bidirected, *drawing.undirected):
            if not self.indicators.isdisjoint(edge) and not edge[1].endswith("*"):
                raise drawing.error(
                    "`mechanism` gives the law of all the indicators given the variables, so they "
                    "have no edges. Delete this one, or delete `mechanism`.",
                    edge,
                )
        for edge in (edge for edge in drawing.edges if edge[0].endswith("*")):
            message = "Under `mechanism` the indicators come last, so a seen copy is no cause."
            raise drawing.error(message, edge)
        self._imply(itertools.product(variables, indicators))
        self._imply(itertools.combinations(indicators, 2))

    def add_groups(self, groups: Groups) -> None:
        for variables in groups.values():
            self._imply(itertools.combinations(variables, 2))

    def add_components(self, dropout: Sequence[str]) -> None:
        """Join each chain component in full, and give each member the parents of all."""
        for edge in self.drawing.undirected:
            if not set(dropout[1:]).isdisjoint(edge):
                raise self.drawing.error(
                    "In a chain component every pattern can occur, and under `monotone` it cannot. "
                    "Draw this edge as ->, or leave the visit out of `monotone`.",
                    edge,
                )
        components = nx.connected_components(nx.Graph(list(self.drawing.undirected)))
        for component in components:
            parents = {p for name in component for p in self.graph.predecessors(name)}
            self._imply(itertools.product(parents, component))
            self._imply(itertools.combinations([n for n in self.graph if n in component], 2))

    def refuse_cycles(self, remark: str) -> None:
        """Refuse a cycle that follows the arrows, whether or not it has undirected edges too."""
        if not nx.is_directed_acyclic_graph(self.graph):
            cycle = [tail for tail, _ in nx.find_cycle(self.graph)]
            edges = itertools.pairwise([cycle[-1], *cycle])
            raise self.drawing.error(
                f"The graph has a cycle{remark}: {' -> '.join([*cycle, cycle[0]])}. A model must "
                "have none.",
                next((edge for edge in edges if edge in self.drawing.positions), cycle[0]),
            )
        if not self.drawing.undirected:
            return
        mixed = self.graph.copy()
        mixed.add_edges_from(e for a, b in self.drawing.undirected for e in ((a, b), (b, a)))
        for part in nx.strongly_connected_components(mixed):
            for tail, head in self.graph.subgraph(part).edges:
                steps = list(itertools.pairwise(nx.shortest_path(mixed, head, tail)))
                back = "".join(f" {'->' if e in self.graph.edges else '--'} {e[1]}" for e in steps)
                along = [edge for step in steps for edge in (step, step[::-1])]
                raise self.drawing.error(
                    f"The graph has a cycle through an undirected edge: {tail} -> {head}{back}. A "
                    "chain graph must have none.",
                    next(edge for edge in along if edge in self.drawing.undirected),
                )

    def _imply(self, edges: Iterable[Edge]) -> None:
        for edge in edges:
            if edge not in self.graph.edges:
                self.graph.add_edge(*edge)
                self.undrawn.add(edge)
                check_size(0, len(self.undrawn))

    def _drop_proxy(self, proxy: str, owner: Mapping[str, str]) -> None:
        """Remove V*, the seen copy of V. What it causes gets V and its indicator as parents."""
        drawing, graph, variable = self.drawing, self.graph, proxy[:-1]
        if variable not in owner or proxy in self.indicators or proxy in owner:
            raise drawing.error(
                f"A name that ends in * is the seen copy of a variable that can be missing. "
                f"Rename {proxy}, or add {variable} and R_{variable} to the graph.",
                proxy,
            )
        indicator = owner[variable]
        for parent in set(graph.predecessors(proxy)) - {variable, indicator}:
            raise drawing.error(
                f"The proxy {proxy} is set by {variable} and {indicator} alone, so it cannot have "
                f"the parent {parent}.",
                (parent, proxy),
            )
        for child in list(graph.successors(proxy)):
            if child in (indicator, variable):
                raise drawing.error(
                    f"The graph has a cycle: {child} -> {proxy} -> {child}. If it is the value of "
                    f"{variable} that decides whether it is seen, write {variable} -> {indicator}.",
                    (proxy, child),
                )
            if (variable, child) not in graph.edges:
                self.through_copies.add((variable, child))
                self._imply([(variable, child), (indicator, child)])
            else:
                graph.add_edge(indicator, child)
        graph.remove_node(proxy)
