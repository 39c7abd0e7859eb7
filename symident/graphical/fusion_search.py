"""Search all the laws of a few nodes for those that the samples give, shortest formula first.

By the chain rule it is enough to find laws of one node. Under any conditions and interventions, the
four laws of two nodes obey

    P(a | b) P(b) = P(b | a) P(a).

Any three give the fourth. Two give a third by a sum, unless the node that is summed over is needed
at one level, as an indicator is. Laws with the same core are one law, which supplies do-calculus.
This covers the rules of Tikka, Hyttinen and Karvanen (2021), and adds that two conditionals give
their joint law.
"""

import heapq
import itertools
from collections.abc import Callable, Iterator
from functools import cache
from typing import Literal, NamedTuple

from symident import budget
from symident.certificates import terms
from symident.graphical.kernels import Held, Law, each_bit, nodes_of, subsets, within
from symident.graphical.sources import Reading, Source, Sources, product
from symident.model import independence

MAX_LAWS = 20_000
"""The most laws that are listed. Eight nodes have 17,496."""


class _Recipe(NamedTuple):
    """How a law was found. It holds where the law's own nodes have the levels in `needs`."""

    rule: Literal["read", "sum", "ratio", "scaled"]
    law: Law
    needs: Held
    held: Held = frozenset()
    """The levels at which its parts are taken."""
    parts: tuple["_Recipe", ...] = ()
    source: Source | None = None
    cost: int = 0


class Searches:
    """The searches of one question, each of which goes on from where it stopped."""

    def __init__(self, sources: Sources) -> None:
        self.sources = sources
        self._on = cache(lambda nodes: _Search(sources, nodes))

    def near(self, law: Law) -> Callable[[Law, Held], Reading | None]:
        """Return the search on a law's nodes, with as many others as fit, the nearest first."""
        sources, graph = self.sources, self.sources.graph
        core = graph.core(law)
        nodes = core.targets | law.conditions & core.conditions
        if _size(sources, nodes) > MAX_LAWS:
            return sources.find
        named = sum({node for s in sources.all for part in s.law for node in each_bit(part)})
        parents = independence.parents_of(graph.spec)
        children = independence.children_of(parents)
        nearest = list(graph.names(nodes))
        for name in nearest:
            nearest += [n for n in (*parents[name], *children[name]) if n not in nearest]
        for node in (graph.bit[name] for name in nearest if graph.bit[name] & named):
            wider = nodes | node | sources.gates(node)
            if _size(sources, wider) <= MAX_LAWS:
                nodes = wider
        return self._on(nodes).find


def _targets(sources: Sources, nodes: int) -> int:
    """Return those of some nodes whose law some source has. Any other is only ever a condition."""
    return sum({node for source in sources.all for node in each_bit(source.law.targets & nodes)})


def _size(sources: Sources, nodes: int) -> int:
    count = _targets(sources, nodes).bit_count()
    return int(count * 3 ** max(nodes.bit_count() - 1, 0))


class _Search:
    def __init__(self, sources: Sources, nodes: int) -> None:
        self.sources, self.graph, self.nodes = sources, sources.graph, nodes
        self.targets = _targets(sources, nodes)
        self._forms: dict[Law, list[Law]] = {}
        for node in each_bit(self.targets):
            for do in subsets(nodes ^ node):
                budget.check()
                for given in subsets(nodes ^ node ^ do):
                    law = Law(node, given, do)
                    self._forms.setdefault(self.graph.core(law), []).append(law)
        self._found: dict[Law, list[_Recipe]] = {}
        self._queue: list[tuple[int, int, _Recipe]] = []
        self._count = itertools.count()
        for recipe in self._shown():
            self._offer(recipe)

    def find(self, law: Law, at: Held) -> Reading | None:
        core, at = self.graph.core(law), within(at, law.conditions)
        while True:
            for recipe in self._found.get(core, ()):
                if within(recipe.needs, core.conditions) <= at:
                    return self._reading(recipe)
            if not self._queue or core not in self._forms:
                return self.sources.find(law, at)
            self._advance()

    def _advance(self) -> None:
        budget.check()
        recipe = heapq.heappop(self._queue)[2]
        core = self.graph.core(recipe.law)
        if self._has(core, recipe.needs):
            return
        self._found.setdefault(core, []).append(recipe)
        for a, given, do in self._forms.get(core, ()):
            for b in each_bit(self.targets & ~(a | do)):
                self._square(a, b, given & ~b, do)

    def _has(self, core: Law, needs: Held) -> bool:
        return any(known.needs <= needs for known in self._found.get(core, ()))

    def _offer(self, recipe: _Recipe) -> None:
        if not self._has(self.graph.core(recipe.law), recipe.needs):
            heapq.heappush(self._queue, (recipe.cost, next(self._count), recipe))

    def _shown(self) -> Iterator[_Recipe]:
        sources, graph = self.sources, self.graph
        for source in sources.all:
            seen = source.law.targets & self.nodes
            for node in each_bit(seen):
                for given in subsets(seen ^ node):
                    shown = sources.shown(source, node, given)
                    if shown and sources.has_condition(graph.term(*shown)):
                        law, held = shown
                        needs = within(held, graph.core(law).conditions)
                        cost = 1 + law.conditions.bit_count()
                        yield _Recipe("read", law, needs, held, source=source, cost=cost)

    def _square(self, a: int, b: int, given: int, do: int) -> None:
        """Offer what follows from P(a | b) P(b) = P(b | a) P(a)."""
        laws = Law(a, given | b, do), Law(b, given, do), Law(b, given | a, do), Law(a, given, do)
        found = [self._found.get(self.graph.core(law), ()) for law in laws]
        if all(known and not known[-1].needs for known in found):
            return
        for near, far in (0, 2), (2, 0):
            for first, second in itertools.product(found[near], found[near + 1]):
                if not nodes_of(first.needs) & laws[near + 1].targets:
                    self._derive("sum", laws[far + 1], first, second)
                for k in far, far + 1:
                    for divisor in found[k ^ 1]:
                        self._derive("ratio", laws[k], first, second, divisor)
            for first, divisor in itertools.product(found[near], found[far]):
                if not nodes_of(divisor.needs) & laws[near].targets:
                    self._derive("scaled", laws[far + 1], first, divisor)

    def _derive(self, rule: Literal["sum", "ratio", "scaled"], law: Law, *parts: _Recipe) -> None:
        held = frozenset[tuple[int, int]]().union(*(part.needs for part in parts))
        fixed = nodes_of(held)
        if len(held) > fixed.bit_count():
            return
        # The chance of one level gives a node's law only if it has just one other.
        if fixed & law.targets and self.graph.spec.level_count(self.graph.name[law.targets]) != 2:
            return
        needs = within(held, self.graph.core(law).conditions)
        cost = sum(part.cost for part in parts) * (2 if rule == "scaled" else 1) + 3
        self._offer(_Recipe(rule, law, needs, held, parts, cost=cost))

    def _reading(self, recipe: _Recipe) -> Reading:
        graph, law = self.graph, recipe.law
        if recipe.source:
            return Reading(graph.term(law, recipe.held), recipe.needs, recipe.source.steps)
        parts = [self._reading(part) for part in recipe.parts]
        if recipe.rule == "sum":
            right = terms.summed(graph.names(recipe.parts[1].law.targets), product(parts))
        else:
            right = terms.over(product(parts[:-1]), parts[-1].term)
        if recipe.rule == "scaled":
            right = terms.over(right, terms.summed(graph.names(law.targets), right))
        found = self.sources.line(law, right, parts, recipe.held)
        return Reading(graph.term(found.law, recipe.needs), recipe.needs, found.steps)
