"""Search a few nodes exhaustively for a formula, by the chain rule and d-separation.

Start from every probability that the data show. Derive others by summing, conditioning,
multiplying, dividing, and adding or dropping a condition that the graph makes irrelevant, shortest
formula first. This finds arguments that no fixed order of weights does, as when a variable is
better summed out than conditioned on. It is in the spirit of Tikka, Hyttinen and Karvanen (2021).
"""

import heapq
from collections.abc import Collection, Iterator
from functools import cache, lru_cache

from symident import budget
from symident.certificates import terms
from symident.certificates.steps import Identity, Independence
from symident.model import independence
from symident.model.expressions import Expr, Names, Term
from symident.model.nodes import Node
from symident.model.spec import Spec

MAX_NODES = 6
_COSTS = {"same": 0, "pin": 0, "sum": 1}
"""What each rule of one probability adds to a formula's length."""

Key = tuple[int, int, int]
"""Bit sets of a probability's targets, its conditions, and its indicators held at "seen"."""


def formula(spec: Spec, nodes: Names, targets: Names, given: Names) -> Identity | None:
    """Return P(targets | given) in what is seen of these nodes, if the search reaches it."""
    ancestral = spec.ordered(independence.closure(independence.parents_of(spec), nodes))
    graph = {}
    for name in ancestral:
        node = spec.nodes[name]
        graph[name] = Node(name, node.role, node.parents, indicates=node.indicates, seen=node.seen)
    bits = [sum(1 << nodes.index(name) for name in names) for names in (targets, given)]
    found = _closure(Spec(graph), nodes).get((bits[0], bits[1], 0))
    return Identity(Term(targets, given), *found) if found else None


@lru_cache(maxsize=8_192)
def _closure(graph: Spec, nodes: Names) -> dict[Key, tuple[Expr, tuple[Independence, ...]]]:
    search = _ChainRuleSearch(graph, nodes)
    recipes = search.run().items()
    derived = [key for key, (rule, _, _) in recipes if not key[2] and rule != "seen"]
    return {key: (search.tree(key), search.independences(key)) for key in derived}


@cache
def _subsets(bits: int) -> list[int]:
    return [s for s in range(1, bits + 1) if s & bits == s]


class _ChainRuleSearch:
    def __init__(self, graph: Spec, nodes: Names) -> None:
        self.parents = independence.parents_of(graph)
        self.children = independence.children_of(self.parents)
        self.nodes, self.all = nodes, (1 << len(nodes)) - 1
        self.seen = graph.indicator_levels(graph.indicators)
        self.indicators = self._bits(self.seen)
        self.gate = [self._bits([graph.indicator_of.get(name)]) for name in nodes]
        self.recipes: dict[Key, tuple[str, Key, Key]] = {}
        self._connected: dict[tuple[int, int], int] = {}

    def run(self) -> dict[Key, tuple[str, Key, Key]]:
        costs: dict[Key, int] = {}
        queue = [(1, key, ("seen", key, key)) for key in self._observed()]
        heapq.heapify(queue)
        while queue:
            cost, key, recipe = heapq.heappop(queue)
            if key in costs:
                continue
            budget.check()
            costs[key], self.recipes[key] = cost, recipe
            for rule, first, second, result in self._moves(key):
                if result not in costs and first in costs and second in costs:
                    extra = _COSTS.get(rule, costs[second] + 1)
                    heapq.heappush(queue, (costs[first] + extra, result, (rule, first, second)))
        return self.recipes

    def tree(self, key: Key, pins: int = 0) -> Expr:
        rule, first, second = self.recipes[key]
        pins |= key[2]
        if rule == "seen":
            held = tuple((name, self.seen[name]) for name in self._names(pins & (key[0] | key[1])))
            return Term(self._names(key[0]), self._names(key[1]), held)
        if rule == "sum":
            summed = first[0] & ~key[0]
            return terms.total(self._names(summed), self.tree(first, pins & ~summed))
        if rule in ("same", "pin"):
            return self.tree(first, pins)
        parts = self.tree(first, pins), self.tree(second, pins)
        return terms.times(*parts) if rule == "times" else terms.over(*parts)

    def independences(self, key: Key) -> tuple[Independence, ...]:
        """Return those by which a formula adds or drops a condition, in the order of their use."""
        rule, first, second = self.recipes[key]
        if rule == "seen":
            return ()
        used = [
            claim for part in dict.fromkeys([first, second]) for claim in self.independences(part)
        ]
        if rule == "same":
            sides = key[0], key[1] ^ first[1], key[1] & first[1]
            used.append(Independence(*map(self._names, sides)))
        return tuple(dict.fromkeys(used))

    def _observed(self) -> Iterator[Key]:
        for shown in _subsets(self.all):
            for given in [0, *_subsets(shown)][:-1]:
                needed, below = (self._gates(bits) for bits in (shown, given))
                if needed & ~shown == 0 and below & ~given == 0:
                    yield shown & ~given, given, needed

    def _moves(self, key: Key) -> Iterator[tuple[str, Key, Key, Key]]:
        targets, given, pins = key

        def cut(a: int, b: int) -> Key:
            return a, b, pins & (a | b)

        for node in (1 << k for k in range(len(self.nodes))):
            if node & self.indicators & (targets | given) & ~pins:
                yield "pin", key, key, (targets, given, pins | node)
            if not node & targets and not self._reach(targets, given & ~node) & node:
                yield "same", key, key, cut(targets, given ^ node)
            if node & targets & ~pins and node != targets:
                yield "sum", key, key, cut(targets & ~node, given)
        # The chain rule relates P(a, b | c), P(a | b, c) and P(b | c): any two give the third.
        triples = [(targets & ~b, b, given, pins) for b in _subsets(targets)[:-1]]
        triples += [(targets, b, given & ~b, pins) for b in _subsets(given)]
        for a in _subsets(self.all & ~(targets | given)):
            for more in [0, *_subsets(a & self.indicators)]:
                triples.append((a, targets, given, pins | more))
        for a, b, c, held in triples:
            joint, first, second = (a | b, c, held), (a, b | c, held), (b, c, held & (b | c))
            yield "times", first, second, joint
            yield "over", joint, second, first
            yield "over", joint, first, second

    def _reach(self, sources: int, given: int) -> int:
        if (sources, given) not in self._connected:
            start, held = self._names(sources), set(self._names(given))
            reached = independence.connected(self.parents, self.children, start, held)
            self._connected[sources, given] = self._bits(reached)
        return self._connected[sources, given]

    def _gates(self, bits: int) -> int:
        return sum({gate for k, gate in enumerate(self.gate) if bits >> k & 1})

    def _bits(self, names: Collection[str | None]) -> int:
        return sum(1 << k for k, name in enumerate(self.nodes) if name in names)

    def _names(self, bits: int) -> Names:
        return tuple(name for k, name in enumerate(self.nodes) if bits >> k & 1)
