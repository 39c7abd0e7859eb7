"""Restrictions at one law, straight from their definitions, as tables that must be all zero."""

import itertools
from collections.abc import Iterator, Sequence
from functools import reduce

import numpy as np

from symident.algebra.duals import Duals
from symident.algebra.rings import Array, Ring
from symident.checker.tables.law import Law
from symident.checker.tables.sums import Scope
from symident.errors import UnsettledError
from symident.model.restrictions import Events, Independent, NoInteraction, Restriction

_MOST_CELLS = 65_536


def broken(law: Law, restrictions: Sequence[Restriction]) -> Restriction | None:
    """Return the first restriction that a law does not meet."""
    for restriction in restrictions:
        nodes = _nodes(law, restriction)
        margin = _Margin(law.ring, nodes, law.margin(nodes)[..., None])
        if not all(gap == 0 for gap in margin.gaps(restriction).flat):
            return restriction
    return None


def gradients(law: Law, restrictions: Sequence[Restriction]) -> Iterator[Array]:
    """Yield for each restriction the derivatives of its equations, a row for each."""
    margins: dict[Scope, _Margin] = {}
    for restriction in restrictions:
        nodes = _nodes(law, restriction)
        if nodes not in margins:
            shape = law.layout.shape(nodes)
            cells = zip(nodes, shape, np.indices(shape).reshape(len(nodes), -1), strict=True)
            weights = {n: law.ring.lift(np.eye(k, dtype=np.int64)[:, at]) for n, k, at in cells}
            table = np.column_stack(law.differentiate(weights)).reshape(*shape, -1)
            margins[nodes] = _Margin(Duals(law.ring), nodes, table)
        yield margins[nodes].gaps(restriction)[..., 1:].reshape(-1, law.layout.size)


def _nodes(law: Law, restriction: Restriction) -> Scope:
    nodes = law.layout.spec.ordered(restriction.nodes)
    if law.layout.count_cells(nodes) > _MOST_CELLS:
        raise UnsettledError(f"{restriction.text} has too many cells to be checked.")
    return nodes


class _Margin:
    """The joint table of a restriction's nodes, with one more axis at the end."""

    def __init__(self, ring: Ring, nodes: Scope, table: Array) -> None:
        self.ring, self.nodes, self.table = ring, nodes, table

    def gaps(self, restriction: Restriction) -> Array:
        """Return the left sides less the right, with every divisor multiplied out."""
        given = restriction.given
        if isinstance(restriction, NoInteraction):
            sides: tuple[list[Array], list[Array]] = [], []
            for corner in itertools.product((False, True), repeat=len(restriction.among)):
                first = set(itertools.compress(restriction.among, corner))
                at = tuple(slice(1) if name in first else slice(None) for name in self.nodes)
                sides[len(first) % 2].append(self.table[at])
        elif isinstance(restriction, Independent):
            table = self._within((restriction.context,))
            left, right = restriction.left + given, restriction.right + given
            sides = (
                [self._kept(table, left + right), self._kept(table, given)],
                [self._kept(table, left), self._kept(table, right)],
            )
        else:
            one, other = map(self._within, (restriction.first, restriction.second))
            both = restriction.targets + given
            sides = (
                [self._kept(one, both), self._kept(other, given)],
                [self._kept(other, both), self._kept(one, given)],
            )
        return self.ring.reduce(reduce(self.ring.mul, sides[0]) - reduce(self.ring.mul, sides[1]))

    def _within(self, events: Events) -> Array:
        levels = dict(zip(self.nodes, np.indices(self.table.shape[:-1]), strict=True))
        inside = np.zeros(self.table.shape[:-1], dtype=bool)
        for event in events:
            inside |= np.all([np.isin(levels[name], allowed) for name, allowed in event], axis=0)
        return np.where(inside[..., None], self.table, self.table - self.table)

    def _kept(self, table: Array, kept: Scope) -> Array:
        axes = tuple(k for k, name in enumerate(self.nodes) if name not in kept)
        return np.expand_dims(self.ring.sum(table, axes), axes)
