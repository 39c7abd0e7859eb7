"""The conditional tables of a categorical model, and the free entries that are its parameters.

Each node has a table with an axis for each parent and a last axis for its own level. One level
in each row is one minus the rest. A structural zero has no parameter, and neither has a row that
cannot be reached. Each variable V that can be missing also has a proxy V*, a constant table whose
last level is "missing"; the observed law is the joint law of the proxies and the variables that
are always seen.

An intervention can reach a row that nature does not. That row's entries are then parameters, of
which the observed law says nothing. So a layout is told what is asked, and a law refuses an
intervention that its layout did not allow for.
"""

import itertools
import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from symident.errors import InputError, LimitError, UnsettledError
from symident.model.expressions import Causal, Expr, Mediated, Prob, leaves, nodes_named
from symident.model.independence import closure, parents_of
from symident.model.names import listing, probability, quoted
from symident.model.nodes import Node
from symident.model.queries import Knowledge
from symident.model.query_reader import read_knowledge
from symident.model.question import Question
from symident.model.restrictions import Inequality
from symident.model.spec import Spec

MAX_PARAMETERS = 20_000

ZERO, ONE = -1, -2
"""Marks, in a table's index, of entries that are constant. So is each row's `rest`, as ZERO."""


@dataclass(frozen=True, eq=False)
class Table:
    scope: tuple[str, ...]
    """The parents, then the node."""
    index: NDArray[np.int64]
    """For each entry, its position among the parameters, or ZERO or ONE."""
    reference: int
    """The level that is one minus the rest, in each row where it can occur."""
    zeros: NDArray[np.bool_] | None = None
    """The entries that cannot occur, for a node with `Node.zeros`."""
    hides_rows: bool = False
    """Whether setting this node from outside could reach a row that was given no parameter."""

    @cached_property
    def parameters(self) -> NDArray[np.int64]:
        return self.index[self.index >= 0]

    @cached_property
    def rest(self) -> NDArray[np.bool_]:
        """Marks the one entry in each row that is one minus the others."""
        return _rest(self.index.shape, self.reference, self.zeros)

    @cached_property
    def positive(self) -> NDArray[np.bool_]:
        """Marks the entries that are not 0. A row that is never reached has a 1 at its `rest`."""
        return np.asarray((self.index != ZERO) | self.rest)

    @cached_property
    def rows(self) -> list[list[int]]:
        """The parameters, a list for each row of the table that has any."""
        lines = self.index.reshape(-1, self.index.shape[-1]).tolist()
        return [[i for i in line if i >= 0] for line in lines if max(line) >= 0]

    def given(self, parent: str, level: int) -> "Table":
        """Return the rows at one level of a node, which need not be a parent."""
        if parent not in self.scope:
            return self
        axis, scope = self.scope.index(parent), tuple(n for n in self.scope if n != parent)
        zeros = None if self.zeros is None else np.take(self.zeros, level, axis)
        return Table(scope, np.take(self.index, level, axis), self.reference, zeros)


class Layout:
    """Where each parameter sits in the tables of a model whose nodes all have levels.

    Parameters
    ----------
    spec : Spec
    asked : iterable of Expr
        What will be computed, for the sake of its interventions. Those of the model's samples and
        known statements are always allowed for.
    """

    def __init__(self, spec: Spec, asked: Iterable[Expr] = ()) -> None:
        if spec.undeclared:
            raise InputError(
                f"This needs the number of levels of {listing(spec.undeclared)}. Declare it under "
                f"[variables], or with --levels {spec.undeclared[0]}=N if it has N values."
            )
        self.spec = spec
        self.size = 0
        """The number of parameters."""
        self.tables: dict[str, Table] = {}
        settings = _Settings.of(spec, asked) if spec.with_zeros else _Settings()
        self.intervened = settings.nodes
        """The nodes with zeros that may be set from outside."""
        self._idle = spec.under_shorthands - settings.bearing if self.intervened else frozenset()
        """The nodes under a shorthand that bear on nothing that is read after an intervention."""
        self._refuse_if_large()
        if spec.has_other_zeros:
            spec.refuse_dead_ends(self.intervened)
        reaches_all = True
        for node in spec.nodes.values():
            reached = self._reached(node, () if node.name in self._idle else self.intervened)
            self.tables[node.name] = self._table(node, reached)
            reaches_all &= bool(reached.all())
        for name in () if reaches_all else spec.with_zeros:
            if spec.nodes[name].every_zero and name not in self.intervened:
                self.tables[name] = replace(self.tables[name], hides_rows=True)
        for variable, indicator in spec.indicator_of.items():
            self.tables[self.view(variable)] = self._proxy(variable, spec.nodes[indicator])
        self.observed = tuple(map(self.view, spec.variables))
        """The nodes whose joint law is the observed law."""

    @classmethod
    def of(cls, question: Question) -> "Layout":
        """Return the layout of a question's model, with the rows that its query can reach."""
        return cls(question.spec, (expr for _, expr in question.query.cells))

    @cached_property
    def inequalities(self) -> tuple[Inequality, ...]:
        """What a valid law must meet, besides having positive entries."""
        return _knowledge(self.spec).inequalities

    @cached_property
    def rows(self) -> list[list[int]]:
        """The parameters, a list for each row of each table that has any."""
        return [row for name in self.spec.nodes for row in self.tables[name].rows]

    def refuse_loose_shorthands(self) -> None:
        """Raise `UnsettledError` if zeros make a shorthand's restrictions say less than it does.

        The restrictions are about the law in nature, so they leave free a row that only an
        intervention reaches. And independences need not give a log-linear model on every support.
        """
        spec = self.spec
        for name in spec.ordered(spec.under_shorthands - self._idle) if self.intervened else ():
            node = spec.nodes[name]
            if (self._reached(node, self.intervened) != self._reached(node, ())).any():
                raise UnsettledError(
                    f"An intervention can lead to values of the parents of {name} that never "
                    "occur otherwise. The tables cannot carry a mechanism, an undirected edge or "
                    "a seen copy over to those."
                )
        is_log_linear = spec.mechanism and spec.mechanism.kind == "log-linear"
        if is_log_linear and spec.with_zeros:
            last = self.tables[spec.indicators[-1]]
            if not _has_safe_levels(self._occurring(last.scope)):
                raise UnsettledError(
                    "With these zeros, the independences that the log-linear formula implies may "
                    "say less than it does, so its tables cannot be drawn."
                )

    def view(self, variable: str) -> str:
        """Return the node that holds what is seen of a variable."""
        return self.spec.proxy_of.get(variable, variable)

    def shape(self, nodes: tuple[str, ...]) -> tuple[int, ...]:
        return tuple(self.tables[name].index.shape[-1] for name in nodes)

    def count_cells(self, nodes: tuple[str, ...]) -> int:
        return math.prod(self.shape(nodes))

    def cells(self, nodes: tuple[str, ...], do: tuple[str, ...] = ()) -> Iterator[tuple[int, ...]]:
        """Yield the cells of a table over nodes or proxies whose probability is not always 0.

        The nodes in `do` are set from outside, as in `Spec.possible`.
        """
        meanings = [
            [self._meaning(name, level) for level in range(size)]
            for name, size in zip(nodes, self.shape(nodes), strict=True)
        ]
        for cell in itertools.product(*map(range, self.shape(nodes))):
            levels: dict[str, int] = {}
            implied = (item for each, k in zip(meanings, cell, strict=True) for item in each[k])
            consistent = all(levels.setdefault(name, level) == level for name, level in implied)
            if consistent and self.spec.possible(levels, do):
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
        levels = dict(itertools.chain(*map(self._meaning, nodes, cell)))
        return probability(
            (self.spec.term(n, levels[n]) for n in self.spec.ordered(levels)), gap=""
        )

    def entry_name(self, name: str, cell: tuple[int, ...]) -> str:
        """Write an entry of a node's table, such as P(Y=1|X=0)."""
        terms = [self.spec.term(*pair) for pair in zip(self.tables[name].scope, cell, strict=True)]
        return probability(terms[-1:], terms[:-1], gap="")

    def place_of(self, expr: Expr) -> tuple[str, tuple[int, ...]] | None:
        """Return the entry that a probability is. Earlier visits may go without saying."""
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
        return name, (*(given[parent][0] for parent in table.scope[:-1]), *levels)

    def entry_of(self, expr: Expr) -> tuple[str, tuple[int, ...]] | None:
        """Return the entry that a probability is, if that is one of the `entries`."""
        place = self.place_of(expr)
        return place if place and self.varies(*place) else None

    def varies(self, name: str, cell: tuple[int, ...]) -> bool:
        """Say whether an entry is neither 0 nor 1."""
        table = self.tables[name]
        return bool(table.positive[cell] and table.index[cell[:-1]].max() >= 0)

    def entries(self, name: str) -> Iterator[tuple[int, ...]]:
        """Yield a table's entries that are not constant: its parameters, and their rows' rests."""
        table = self.tables[name]
        varies = table.positive & (table.index >= 0).any(axis=-1, keepdims=True)
        return map(tuple, np.argwhere(varies).tolist())

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The name of each parameter."""
        return tuple(
            self.entry_name(name, tuple(cell))
            for name in self.spec.nodes
            for cell in np.argwhere(self.tables[name].index >= 0).tolist()
        )

    @cached_property
    def owners(self) -> tuple[str, ...]:
        """The node whose table holds each parameter."""
        return tuple(name for name in self.spec.nodes for _ in self.tables[name].parameters)

    def _meaning(self, name: str, level: int) -> list[tuple[str, int]]:
        """Return the levels of nodes that a node's or a proxy's level stands for."""
        if name in self.spec.nodes:
            return [(name, level)]
        variable = self.spec.proxied[name]
        indicator = self.spec.nodes[self.spec.indicator_of[variable]]
        if level == self.tables[name].reference:
            return [(indicator.name, 1 - indicator.seen)]
        return [(indicator.name, indicator.seen), (variable, level)]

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

    def _table(self, node: Node, reached: NDArray[np.bool_]) -> Table:
        scope = (*node.parents, node.name)
        shape = [len(self.spec.nodes[name].levels) for name in scope]
        reference = 1 - node.seen if node.role == "indicator" else 0
        allowed = np.ones(shape, dtype=bool)
        for when, level in node.every_zero:
            at = dict(when)
            allowed[(*(at.get(parent, slice(None)) for parent in node.parents), level)] = False
        allowed &= reached
        zeros = ~allowed if node.zeros else None
        free = allowed & ~_rest(shape, reference, zeros)
        index = np.full(shape, ZERO, dtype=np.int64)
        count = int(free.sum())
        index[free] = np.arange(self.size, self.size + count)
        self.size += count
        return Table(scope, index, reference, zeros)

    def _reached(self, node: Node, do: Collection[str]) -> NDArray[np.bool_]:
        """Mark the rows of a node's table that can be reached, in a shape that broadcasts."""
        spec = self.spec
        parents = tuple(name for name in node.parents if name in spec.with_zeros)
        if not parents:
            return np.ones(1, dtype=bool)
        rows = itertools.product(*map(range, self.shape(parents)))
        marks = [spec.possible(dict(zip(parents, r, strict=True)), do) for r in rows]
        shape = [spec.level_count(name) if name in parents else 1 for name in node.parents]
        return np.reshape(marks, (*shape, 1))

    def _occurring(self, nodes: tuple[str, ...]) -> NDArray[np.bool_]:
        """Mark the cells that can occur, of those among some nodes that zeros speak of."""
        nodes = tuple(name for name in nodes if name in self.spec.with_zeros)
        marks = np.zeros(self.shape(nodes), dtype=bool)
        for cell in self.cells(nodes):
            marks[cell] = True
        return marks

    def _proxy(self, variable: str, indicator: Node) -> Table:
        count = len(self.spec.nodes[variable].levels)
        index = np.full((count, 2, count + 1), ZERO, dtype=np.int64)
        index[np.arange(count), indicator.seen, np.arange(count)] = ONE
        return Table((variable, indicator.name, self.view(variable)), index, count)


def refuse_hidden_rows(tables: Mapping[str, Table], do: Iterable[str]) -> None:
    """Refuse to set a node from outside, if the tables were laid out as though none would be."""
    for name in do:
        if tables[name].hides_rows:
            raise UnsettledError(
                f"Setting {name} can lead to values of the parents that never occur otherwise, and "
                "the tables have no entries for those."
            )


def _rest(
    shape: Iterable[int], reference: int, zeros: NDArray[np.bool_] | None
) -> NDArray[np.bool_]:
    """Mark the reference level in each row, or where that is 0 the first level that is not."""
    marks = np.zeros(tuple(shape), dtype=bool)
    marks[..., reference] = True
    if zeros is not None:
        moved = zeros[..., reference] & ~zeros.all(axis=-1)
        first = np.arange(marks.shape[-1]) == zeros.argmin(axis=-1)[..., None]
        marks[moved] = first[moved]
    return marks


def _knowledge(spec: Spec) -> Knowledge:
    """Tables that stand in for families or open nodes may be unable to say what was known."""
    try:
        return read_knowledge(spec) if spec.known else Knowledge()
    except InputError:
        return Knowledge()


def _has_safe_levels(occurring: NDArray[np.bool_]) -> bool:
    """Say whether each node has a level to which it can be moved from any cell that occurs.

    The proof of Hammersley and Clifford needs no more than that.
    """
    by_level = (np.moveaxis(occurring, axis, 0) for axis in range(occurring.ndim))
    return all(any(np.array_equal(part, each.any(axis=0)) for part in each) for each in by_level)


class _Settings(NamedTuple):
    """The nodes with zeros that are set from outside, and those that bear on what is then read."""

    nodes: frozenset[str] = frozenset()
    bearing: frozenset[str] = frozenset()

    @classmethod
    def of(cls, spec: Spec, asked: Iterable[Expr]) -> "_Settings":
        knowledge = _knowledge(spec)
        exprs = [*asked, *(expr for each in knowledge.quantities for _, expr in each.cells)]
        exprs += [difference for _, difference in knowledge.equations]
        exprs += [inequality.excess for inequality in knowledge.inequalities]
        names, read = set[str](), set[str]()
        for sample in (each for each in spec.samples if each.do):
            names.update(sample.do)
            read.update(sample.sees, dict(sample.given), spec.indicators)
        for term in itertools.chain.from_iterable(map(leaves, exprs)):
            if isinstance(term, Causal):
                names.update(name for name, _ in term.do)
            elif isinstance(term, Mediated):
                names.update((term.treatment, term.mediator))
            if isinstance(term, Causal | Mediated):
                read.update(nodes_named(term))
        with_zeros = frozenset(name for name in names if spec.nodes[name].every_zero)
        return cls(with_zeros, frozenset(closure(parents_of(spec), read) if with_zeros else ()))
