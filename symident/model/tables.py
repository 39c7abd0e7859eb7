"""The conditional tables of a categorical model, and the free entries that are its parameters.

Each node has a table with an axis for each parent and a last axis for its own level. One level
in each row, the reference, is one minus the rest. Each variable V that can be missing also has a
proxy V*, a constant table whose last level is "missing"; the observed law is the joint law of
the proxies and the variables that are always seen.
"""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from symident.errors import InputError, LimitError
from symident.model.expressions import Expr, Prob
from symident.model.names import listing, probability, quoted
from symident.model.spec import Node, Spec

MAX_PARAMETERS = 20_000

ZERO, ONE = -1, -2
"""Marks, in a table's index, of entries that are constant. The reference level is marked ZERO."""


@dataclass(frozen=True, eq=False)
class Table:
    scope: tuple[str, ...]
    """The parents, then the node."""
    index: NDArray[np.int64]
    """For each entry, its position among the parameters, or ZERO or ONE."""
    reference: int

    @cached_property
    def parameters(self) -> NDArray[np.int64]:
        return self.index[self.index >= 0]

    @cached_property
    def rows(self) -> NDArray[np.int64]:
        """The parameters, a line for each row of the table that has any."""
        return self.parameters.reshape(-1, self.index.shape[-1] - 1)

    def given(self, parent: str, level: int) -> "Table":
        """Return the rows at one level of a node, which need not be a parent."""
        if parent not in self.scope:
            return self
        rows = np.take(self.index, level, axis=self.scope.index(parent))
        return Table(tuple(name for name in self.scope if name != parent), rows, self.reference)


class Layout:
    """Where each parameter sits in the tables of a model whose nodes all have levels."""

    def __init__(self, spec: Spec) -> None:
        if spec.undeclared:
            raise InputError(
                f"This needs the number of levels of {listing(spec.undeclared)}. Declare it under "
                f"[variables], or with --levels {spec.undeclared[0]}=N if it has N values."
            )
        self.spec = spec
        self.size = 0
        """The number of parameters."""
        self.tables: dict[str, Table] = {}
        self._refuse_if_large()
        for node in spec.nodes.values():
            self.tables[node.name] = self._table(node)
        for variable, indicator in spec.indicator_of.items():
            self.tables[self.view(variable)] = self._proxy(variable, spec.nodes[indicator])
        self.observed = tuple(map(self.view, spec.variables))
        """The nodes whose joint law is the observed law."""

    def view(self, variable: str) -> str:
        """Return the node that holds what is seen of a variable."""
        return self.spec.proxy_of.get(variable, variable)

    def shape(self, nodes: tuple[str, ...]) -> tuple[int, ...]:
        return tuple(self.tables[name].index.shape[-1] for name in nodes)

    def count_cells(self, nodes: tuple[str, ...]) -> int:
        return math.prod(self.shape(nodes))

    def cells(self, nodes: tuple[str, ...]) -> Iterator[tuple[int, ...]]:
        """Yield the cells of a table over nodes or proxies whose probability is not always 0."""
        for cell in itertools.product(*map(range, self.shape(nodes))):
            levels: dict[str, int] = {}
            implied = (self._implied(name, level) for name, level in zip(nodes, cell, strict=True))
            consistent = all(levels.setdefault(name, level) == level for name, level in implied)
            if consistent and self.spec.possible(levels):
                yield cell

    def cell_name(self, nodes: tuple[str, ...], cell: tuple[int, ...]) -> str:
        """Write a cell such as X=0,Y=?, where ? is a missing value."""
        terms = []
        for name, level in zip(nodes, cell, strict=True):
            node = self.spec.behind(name)
            missing = level == len(node.levels)
            terms.append(f"{quoted(node.name)}=?" if missing else self.spec.term(node.name, level))
        return ",".join(terms)

    def cell_probability(self, nodes: tuple[str, ...], cell: tuple[int, ...]) -> str:
        """Write a cell as a query, such as P(X=0,R_X=1,R_Y=0)."""
        levels = dict(map(self._implied, nodes, cell))
        for name, level in zip(nodes, cell, strict=True):
            if name in self.spec.proxied and level != self.tables[name].reference:
                levels[self.spec.proxied[name]] = level
        return probability(
            (self.spec.term(n, levels[n]) for n in self.spec.ordered(levels)), gap=""
        )

    def entry_name(self, name: str, cell: tuple[int, ...]) -> str:
        """Write an entry of a node's table, such as P(Y=1|X=0)."""
        terms = [self.spec.term(*pair) for pair in zip(self.tables[name].scope, cell, strict=True)]
        return probability(terms[-1:], terms[:-1], gap="")

    def entry_of(self, expr: Expr) -> tuple[str, tuple[int, ...]] | None:
        """Return the free entry that a probability is. Earlier visits may go without saying."""
        if not isinstance(expr, Prob) or len(expr.event) != 1:
            return None
        spec, ((name, levels),) = self.spec, expr.event
        table = self.tables[name]
        earlier = spec.forcers(name)
        given = {r: (spec.nodes[r].seen,) for r in earlier if r in table.scope} | dict(expr.given)
        if set(given) != set(table.scope[:-1]) or any(
            len(k) != 1 for k in (levels, *given.values())
        ):
            return None
        row = tuple(given[parent][0] for parent in table.scope[:-1])
        return (name, (*row, *levels)) if table.index[row].max() >= 0 else None

    def entries(self, name: str) -> Iterator[tuple[int, ...]]:
        """Yield a table's entries in the rows that have parameters, reference level included."""
        index = self.tables[name].index
        for row in np.argwhere((index >= 0).any(axis=-1)).tolist():
            yield from ((*row, level) for level in range(index.shape[-1]))

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The name of each parameter."""
        return tuple(
            self.entry_name(name, cell)
            for name in self.spec.nodes
            for cell in self.entries(name)
            if cell[-1] != self.tables[name].reference
        )

    @cached_property
    def owners(self) -> tuple[str, ...]:
        """The node whose table holds each parameter."""
        return tuple(name for name in self.spec.nodes for _ in self.tables[name].parameters)

    def _implied(self, name: str, level: int) -> tuple[str, int]:
        """Return the node and level that a node's or a proxy's level says something about."""
        if name in self.spec.nodes:
            return name, level
        indicator = self.spec.nodes[self.spec.indicator_of[self.spec.proxied[name]]]
        missing = level == self.tables[name].reference
        return indicator.name, 1 - indicator.seen if missing else indicator.seen

    def _refuse_if_large(self) -> None:
        nodes = self.spec.nodes
        sizes = {
            name: (len(node.levels) - 1) * math.prod(len(nodes[p].levels) for p in node.parents)
            for name, node in nodes.items()
        }
        if sum(sizes.values()) > MAX_PARAMETERS:
            largest = nodes[max(sizes, key=sizes.__getitem__)]
            raise LimitError(
                f"The model has more than {MAX_PARAMETERS:,} parameters, which is the limit. The "
                f"largest table is that of {largest.name}, with {len(largest.parents)} parents."
            )

    def _table(self, node: Node) -> Table:
        scope = (*node.parents, node.name)
        shape = [len(self.spec.nodes[name].levels) for name in scope]
        reference = 1 - node.seen if node.role == "indicator" else 0
        free = np.ones(shape, dtype=bool)
        free[..., reference] = False
        if any(parent in self.spec.with_zeros for parent in node.parents):
            for cell in np.argwhere(free).tolist():
                levels: Mapping[str, int] = dict(zip(scope, cell, strict=True))
                free[tuple(cell)] = self.spec.possible(levels)
        index = np.full(shape, ZERO, dtype=np.int64)
        count = int(free.sum())
        index[free] = np.arange(self.size, self.size + count)
        self.size += count
        return Table(scope, index, reference)

    def _proxy(self, variable: str, indicator: Node) -> Table:
        count = len(self.spec.nodes[variable].levels)
        index = np.full((count, 2, count + 1), ZERO, dtype=np.int64)
        index[np.arange(count), indicator.seen, np.arange(count)] = ONE
        return Table((variable, indicator.name, self.view(variable)), index, count)
