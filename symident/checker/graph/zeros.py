"""Test that a step divides by nothing that a structural zero can make 0.

The tests are those of docs/lemmas/positive-events.md. Monotone dropout alone needs none of them.
"""

import math
from collections.abc import Collection, Iterable, Mapping

from symident.checker.separation import ancestors, graph_of
from symident.errors import UnsettledError
from symident.model.expressions import grid
from symident.model.queries import MAX_CELLS
from symident.model.spec import Spec

_MAY_VANISH = "a step may divide by the chance of an event that cannot occur."


class Zeros:
    def __init__(self, spec: Spec) -> None:
        self.spec, self._graph = spec, graph_of(spec)
        self._cut_off = {name for name, node in spec.nodes.items() if node.is_cut_off}
        self.nodes = self._cut_off | {name for name, node in spec.nodes.items() if node.zeros}

    def allow(self, levels: Mapping[str, int], free: Iterable[str]) -> bool:
        """Say whether nodes can have these levels together with any possible values of others."""
        for name, level in levels.items():
            for when, forbidden in self.spec.nodes[name].every_zero:
                is_escaped = any(levels.get(parent) not in (None, k) for parent, k in when)
                if forbidden == level and not is_escaped:
                    return False
        above = ancestors(self._graph, (n for n in free if n in self.nodes and n not in levels))
        return (above | self._cut_off).isdisjoint(levels)

    def require_seen(self, indicators: Iterable[str], free: Iterable[str]) -> None:
        if self.nodes and not self.allow(self.spec.indicator_levels(indicators), free):
            raise UnsettledError(_MAY_VANISH)

    def require_none(self, names: Iterable[str]) -> None:
        if not self.nodes.isdisjoint(names):
            raise UnsettledError(_MAY_VANISH)

    def require_none_above(self, names: Iterable[str]) -> None:
        if self.nodes:
            self.require_none(ancestors(self._graph, names))

    def require_positive(self, names: Collection[str], pins: Mapping[str, int]) -> None:
        """Test that some nodes can take all their values together, with a few of them held."""
        if self.nodes.isdisjoint(names):
            return
        spec = self.spec
        bound = [name for name in spec.with_zeros if name in names]
        cells = {n: [pins[n]] if n in pins else range(spec.level_count(n)) for n in bound}
        is_open = self._cut_off & ancestors(self._graph, self.nodes.intersection(names))
        is_large = math.prod(map(len, cells.values())) > MAX_CELLS
        if is_open or is_large or not all(map(spec.possible, grid(cells))):
            raise UnsettledError(_MAY_VANISH)
