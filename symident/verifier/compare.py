"""Find the first cell at which two exact joint laws differ.

A small table is compared cell by cell. For a large one, the sum of the squared differences is
<P,P> - 2<P,Q> + <Q,Q>: three contractions, each of two copies of the graph.
"""

import math
from collections.abc import Sequence

import numpy as np

from symident.algebra import contraction
from symident.algebra.contraction import Factor
from symident.law.tensor.joint import TensorLaw
from symident.verifier.laws import Exact

_SMALL_TABLE = 2_000
_LARGEST_TABLE = 200_000


def first_difference(
    first: TensorLaw, second: TensorLaw, nodes: Sequence[str]
) -> tuple[int, ...] | None:
    """Return the first cell, in the order of the levels, whose two probabilities differ."""
    sizes = [*map(first.size, nodes)]
    if math.prod(sizes) <= _SMALL_TABLE or (
        math.prod(sizes) <= _LARGEST_TABLE and _tabulating_is_cheaper(first, nodes)
    ):
        cells = np.argwhere(first.margin(nodes) != second.margin(nodes))
        return tuple(cells[0, :-2].tolist()) if len(cells) else None
    if not _differ(first, second, nodes, []):
        return None
    cell: list[int] = []
    masks: list[Factor] = []
    for name, size in zip(nodes, sizes, strict=True):
        options = (
            k
            for k in range(size - 1)
            if _differ(first, second, nodes, [*masks, first.mask(name, [k])])
        )
        cell.append(next(options, size - 1))
        masks.append(first.mask(name, cell[-1:]))
    return tuple(cell)


def _tabulating_is_cheaper(network: TensorLaw, nodes: Sequence[str]) -> bool:
    """The paired graph has about twice the treewidth, so its work is about the square."""
    factors = network.factors(nodes)
    cells = math.prod(map(network.size, nodes))
    return cells * len(factors) < contraction.work(factors) ** 2 // len(factors)


def _differ(first: TensorLaw, second: TensorLaw, nodes: Sequence[str], masks: list[Factor]) -> bool:
    shared = set(nodes)

    def inner(left: TensorLaw, right: TensorLaw) -> Exact:
        # No name holds a backtick, so the copy's other nodes are its own.
        copy = [
            (tuple(name if name in shared else f"`{name}" for name in scope), array)
            for scope, array in right.factors(nodes)
        ]
        return contraction.contract(left.ring, left.factors(nodes) + copy + masks)[0, 0]

    return bool(inner(first, first) + inner(second, second) != 2 * inner(first, second))
