"""Small parts of a model, each of which refutes a query in the whole model if it does alone.

Suppose that only a few nodes stay `hidden`, and that every other is shown, whatever its indicator
says. That is more evidence than the data give. Call *inner* the hidden nodes, their children and
their indicators. Every other table then holds only what is shown, so the tables that fit the
evidence are the same whatever those other tables are. If the query moves with the inner tables, it
moves at almost every law of the whole model.

So the edges into other nodes matter only in that they carry the change to the query, and a large
graph can do without most of them. Parents of the inner nodes that have the same inner children act
as one variable, and a parent of them all only repeats the problem in each of its strata.

Where one variable is hidden, and its indicator has no inner child, a parent of that indicator alone
adds nothing either. The seen units fix the product of the law and the chance of being seen. So any
change of the law that one row's chances can undo, the same factors undo at its other levels.
"""

import itertools
import math
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import networkx as nx

from symident.graphical import full_law
from symident.model import independence, relevance
from symident.model.expressions import Expr
from symident.model.queries import Query
from symident.model.spec import Spec
from symident.model.tables import Layout

MOST_VARIABLES = 3
"""The most variables in a hidden set that is not a whole block."""
_MOST_SETS = 40
"""The most hidden sets of each size that are tried."""
_SMALL_TABLES = 100
"""Edges into other nodes are kept while their tables have at most this many rows."""

Edge = tuple[str, str]


@dataclass(frozen=True)
class Obstacle:
    spec: Spec
    hidden: frozenset[str]

    @cached_property
    def inner(self) -> frozenset[str]:
        return _inner(self.spec, self.hidden)

    @cached_property
    def shadows(self) -> tuple[str, ...]:
        """The nodes that are shown, and whose values may tell something of the hidden ones."""
        spec = self.spec
        parents = [spec.nodes[name].parents for name in self.inner]
        near = self.inner.union(*parents)
        telling = set(spec.nodes) if spec.has_statements else near - near.intersection(*parents)
        return spec.ordered(telling - self.hidden)


class Revealing(Layout):
    """The tables of a model in which all but some nodes are shown."""

    def __init__(self, spec: Spec, hidden: Collection[str], asked: Iterable[Expr] = ()) -> None:
        super().__init__(spec, asked)
        told = {spec.indicator_of[name] for name in hidden if name in spec.indicator_of}
        shown = [name for name in spec.nodes if name not in hidden and name not in told]
        proxies = [self.view(name) for name in spec.variables if name in hidden]
        if len(hidden) < len(spec.latents) + len(spec.indicator_of):
            self.observed = (*shown, *proxies)


def whole(spec: Spec) -> Obstacle:
    """Return the model as it is, with nothing revealed."""
    return Obstacle(spec, frozenset((*spec.latents, *spec.indicator_of)))


def obstacles(spec: Spec, query: Query) -> Iterator[Obstacle]:
    """Yield parts that may refute a query, with the fewest hidden variables first."""
    for hidden in dict.fromkeys(_hidden_sets(spec, query)):
        yield Obstacle(spec if spec.has_statements else _thinned(spec, query, hidden), hidden)


def _hidden_sets(spec: Spec, query: Query) -> Iterator[frozenset[str]]:
    graph = _neighbours(spec)
    if query.is_causal:
        districts = nx.connected_components(graph.subgraph(spec.latents))
        yield from itertools.islice(map(frozenset, districts), _MOST_SETS)
        yield from (frozenset([name]) for name in spec.latents[:_MOST_SETS])
    sets = [frozenset([name]) for name in full_law.colluding(spec)]
    for _ in range(MOST_VARIABLES):
        sets = sorted(sets, key=lambda names: _rows(spec, _inner(spec, names)))[:_MOST_SETS]
        larger: dict[frozenset[str], None] = {}
        for variables in sets:
            joined = graph.subgraph([*variables, *spec.latents])
            widest = frozenset().union(*(nx.node_connected_component(joined, v) for v in variables))
            yield from (widest, variables | _private_latents(spec, variables), variables)
            near = spec.ordered(nx.node_boundary(graph, widest))
            larger |= dict.fromkeys(variables | {name} for name in near)
        sets = list(larger)
    yield from map(frozenset, nx.connected_components(graph))
    yield whole(spec).hidden


def _neighbours(spec: Spec) -> nx.Graph:
    """Join the nodes that may be unseen wherever they meet in one table."""
    graph = nx.Graph()
    graph.add_nodes_from(spec.ordered(whole(spec).hidden))
    for name, node in spec.nodes.items():
        meeting = [other for other in (name, *node.parents, *node.indicates) if other in graph]
        graph.add_edges_from(itertools.combinations(meeting, 2))
    return graph


def _private_latents(spec: Spec, variables: frozenset[str]) -> set[str]:
    """Return the latents that join the inner nodes of these variables to each other."""
    inner = _inner(spec, variables)
    causes = [parent for name in inner for parent in spec.nodes[name].parents]
    return {name for name in spec.latents if causes.count(name) > 1}


def _inner(spec: Spec, hidden: frozenset[str]) -> frozenset[str]:
    nodes = spec.nodes.values()
    return hidden.union(n.name for n in nodes if not hidden.isdisjoint(n.parents + n.indicates))


def _thinned(spec: Spec, query: Query, hidden: frozenset[str]) -> Spec:
    """Return the model with the inner tables, and as much of the query's ancestry as fits."""
    inner = _inner(spec, hidden)
    asked = () if relevance.is_whole_law(spec, query) else query.nodes
    forcing = [(rule.parent, name) for name, node in spec.nodes.items() for rule in node.forced]
    edges = {*_inner_edges(spec, hidden, asked), *forcing}
    parents = independence.parents_of(spec)
    ancestors = independence.closure(parents, asked)
    between = ancestors & independence.closure(independence.children_of(parents), [*inner, *asked])
    for outer in (ancestors, between):
        more = [(p, name) for name in outer - inner for p in parents[name] if p in outer]
        if _rows(_with_edges(spec, more, outer), outer - inner) <= _SMALL_TABLES:
            edges.update(more)
            break
    return _with_edges(spec, edges, [*inner, *asked])


def _inner_edges(spec: Spec, hidden: frozenset[str], asked: Collection[str]) -> list[Edge]:
    """Return the edges into the inner nodes, less those from parents that add nothing."""
    inner = _inner(spec, hidden)
    children = independence.children_of(independence.parents_of(spec))
    alike: dict[frozenset[str], list[str]] = {}
    for parent in spec.ordered(p for name in inner for p in spec.nodes[name].parents):
        if parent not in inner and parent not in asked and parent not in spec.with_zeros:
            alike.setdefault(inner.intersection(children[parent]), []).append(parent)
    spare = set(alike.pop(inner, ()))
    indicator = spec.indicator_of.get(min(hidden)) if len(hidden) == 1 else None
    if indicator and inner.isdisjoint(children[indicator]):
        spare.update(alike.pop(frozenset([indicator]), ()))
    for group in alike.values():
        if stand_in := next((name for name in group if name in spec.undeclared), None):
            spare.update(name for name in group if name != stand_in)
    return [(p, name) for name in inner for p in spec.nodes[name].parents if p not in spare]


def _with_edges(spec: Spec, edges: Collection[Edge], names: Iterable[str]) -> Spec:
    """Return the model with only these edges, on their ends and these other nodes."""
    kept = {*names, *itertools.chain(*edges)}
    kept |= {spec.indicator_of[name] for name in kept if name in spec.indicator_of}
    kept |= {variable for name in kept for variable in spec.nodes[name].indicates}
    present = set(edges)
    nodes = {}
    for name in spec.ordered(kept):
        node = spec.nodes[name]
        nodes[name] = replace(node, parents=tuple(p for p in node.parents if (p, name) in present))
    return replace(spec, nodes=nodes)


def _rows(spec: Spec, names: Iterable[str]) -> int:
    """Count the rows of some nodes' tables, with two levels for an open parent."""
    nodes = spec.nodes
    return sum(math.prod(len(nodes[p].levels) or 2 for p in nodes[name].parents) for name in names)
