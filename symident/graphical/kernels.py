"""Tell when two laws under interventions are the same, on bit sets of nodes.

P(A | B, do(X)) is a ratio of two sums of products of the graph's kernels. All kernels cancel but
those that A and the summed nodes join together. Call those its *core*. The law is then
P(A | the part of B in the core, do(the core's other parents)), and two laws with the same core are
equal in every model of the graph. One such comparison does the work of any chain of the three rules
of do-calculus (Shpitser and Pearl 2006).
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from symident.model.expressions import Names, Term
from symident.model.spec import Spec

Held = frozenset[tuple[int, int]]
"""Nodes, each as its bit, with a level."""


class Law(NamedTuple):
    """P(targets | given, do(do)), in bit sets."""

    targets: int
    given: int = 0
    do: int = 0

    @property
    def conditions(self) -> int:
        return self.given | self.do


def each_bit(bits: int) -> Iterator[int]:
    """Yield the members of a set, in the model's order."""
    while bits:
        lowest = bits & -bits
        yield lowest
        bits ^= lowest


def subsets(bits: int) -> Iterator[int]:
    subset = 0
    yield subset
    while subset := (subset - bits) & bits:
        yield subset


def within(held: Held, bits: int) -> Held:
    return frozenset(pin for pin in held if pin[0] & bits) if held else held


def nodes_of(held: Held) -> int:
    return sum({node for node, _ in held})


class Kernels:
    """A model's graph, latents included, with a bit for each node."""

    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        self.bit = {name: 1 << k for k, name in enumerate(spec.nodes)}
        self.name = {bit: name for name, bit in self.bit.items()}
        self.parents = {self.bit[n]: self.bits(node.parents) for n, node in spec.nodes.items()}
        self.children = dict.fromkeys(self.parents, 0)
        for child, parents in self.parents.items():
            for parent in each_bit(parents):
                self.children[parent] |= child
        self._cores: dict[Law, Law] = {}

    def bits(self, names: Iterable[str]) -> int:
        return sum({self.bit[name] for name in names})

    def names(self, bits: int) -> Names:
        return tuple(self.name[bit] for bit in each_bit(bits))

    def held(self, levels: Iterable[tuple[str, int]]) -> Held:
        return frozenset((self.bit[name], level) for name, level in levels)

    def term(self, law: Law, held: Held) -> Term:
        pins = sorted(within(held, law.targets | law.conditions))
        named = tuple((self.name[node], level) for node, level in pins)
        return Term(self.names(law.targets), self.names(law.given), named, self.names(law.do))

    def ancestors(self, nodes: int, do: int) -> int:
        """Return some nodes and their ancestors, by paths that meet no node of `do`."""
        reached = waiting = nodes
        while waiting:
            node = waiting & -waiting
            new = self.parents[node] & ~(reached | do)
            reached |= new
            waiting = waiting ^ node | new
        return reached

    def joined(self, start: int, links: int, among: int) -> tuple[int, int]:
        """Return the nodes whose kernels hang together by `links`, and their other parents."""
        kernels = scope = 0
        waiting = start
        while waiting:
            node = waiting & -waiting
            kernels |= node
            new = (node | self.parents[node]) & ~scope
            scope |= new
            waiting |= new & links
            for link in each_bit(new & links):
                waiting |= self.children[link] & among
            waiting &= ~kernels
        return kernels, scope & ~kernels

    def core(self, law: Law) -> Law:
        """Return the one form that a law shares with all that the graph makes equal to it."""
        core = self._cores.get(law)
        if core is None:
            among = self.ancestors(law.targets | law.given, law.do)
            kernels, outside = self.joined(law.targets, among & ~law.given, among)
            core = self._cores[law] = Law(law.targets, law.given & kernels, outside)
        return core

    def plainest(self, law: Law) -> Law:
        """Return the same law with no idle condition, and no action that seeing can replace."""
        core = self.core(law)
        seeing = Law(law.targets, core.conditions)
        if self.core(seeing) == core:
            return seeing
        plain = core
        for node in each_bit(core.do):
            plainer = Law(law.targets, plain.given | node, plain.do ^ node)
            if self.core(plainer) == core:
                plain = plainer
        return plain
