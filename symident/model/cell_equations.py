"""List restrictions on nodes with levels as equations, cell by cell.

Each is written for the latest node given the others, so that it holds few tables: where the others
are that node's parents, it equates entries of one table. The equations say just what the
restrictions do, at laws whose only zeros are the structural ones.
"""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

from networkx.utils import UnionFind

from symident.errors import InputError
from symident.model import expressions as ex
from symident.model import independence
from symident.model.expressions import Event, Expr, Names, Prob
from symident.model.queries import MAX_CELLS
from symident.model.restrictions import (
    Equation,
    Events,
    Independent,
    NoInteraction,
    Restriction,
    SameLaw,
)
from symident.model.spec import Spec

Cell = Mapping[str, int]


class _Side(NamedTuple):
    text: str
    expr: Expr


class _Link(NamedTuple):
    """One node is independent of `others`, given `given`. Only `telling` nodes bear on its law."""

    node: str
    others: Names
    given: Names
    telling: Names


def listed(spec: Spec, restrictions: Sequence[Restriction]) -> dict[Restriction, list[Equation]]:
    """Return the equations of each restriction whose nodes all have levels.

    None is listed if their tables have more than `MAX_CELLS` cells in all.
    """
    finite = [each for each in restrictions if all(map(spec.level_count, each.nodes))]
    if not finite:
        return {}
    lister = _Lister(spec)
    if any(size > MAX_CELLS for size in itertools.accumulate(map(lister.size, finite))):
        return {}
    # An interaction that two restrictions rule out is left to the one that is nearer to a table.
    finite.sort(key=lambda each: -max(map(spec.position.__getitem__, _subjects(each))))
    return {each: list(lister.equations(each)) for each in finite}


def _subjects(restriction: Restriction) -> Names:
    match restriction:
        case Independent(left, right):
            return left + right
        case NoInteraction(among):
            return among
    return restriction.nodes


class _Lister:
    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        self.parents = independence.parents_of(spec)
        self.has_zeros = bool(spec.with_zeros)
        self.absent: set[frozenset[tuple[str, int]]] = set()
        """The cells whose log-linear term, against the first levels, is already 0."""
        self.written: set[str] = set()
        self.text = ""
        """The restriction in hand."""

    def size(self, restriction: Restriction) -> int:
        match self._simplest(restriction):
            case Independent() as each:
                return sum(self._count([x.node, *x.others, *x.given]) for x in self._links(each))
            case SameLaw(targets, given):
                return self._count(targets + given)
        return self._count(restriction.nodes)

    def equations(self, restriction: Restriction) -> Iterator[Equation]:
        self.text = restriction.text
        match self._simplest(restriction):
            case Independent() as each:
                links = (self._independent(link, each.context) for link in self._links(each))
                pairs: Iterable[tuple[_Side, _Side]] = itertools.chain.from_iterable(links)
            case SameLaw() as each:
                pairs = self._same_law(each)
            case NoInteraction(among, given):
                pairs = self._no_interaction(among, given)
        for left, right in pairs:
            text = f"{left.text} = {right.text}"
            if text not in self.written:
                self.written.add(text)
                yield text, ex.subtract(left.expr, right.expr)

    def _simplest(self, restriction: Restriction) -> Restriction:
        """Two laws that differ in the level of one binary node are an independence of it."""
        match restriction:
            case SameLaw(targets, given, (first,), (second,)):
                context = tuple(item for item in first if item in second)
                differing = set(first) ^ set(second)
                names = {name for name, _ in differing}
                is_split = all(len(levels) == 1 for _, levels in differing)
                if is_split and [self.spec.level_count(name) for name in names] == [2]:
                    return Independent(targets, (*names,), given, context)
        return restriction

    def _links(self, restriction: Independent) -> Iterator[_Link]:
        """Split an independence by the chain rule, into one for each node of its later side."""
        spec, context = self.spec, restriction.context
        sides = spec.ordered(restriction.left), spec.ordered(restriction.right)
        others, nodes = sorted(sides, key=lambda side: spec.position[side[-1]])
        for k, node in enumerate(nodes):
            given = spec.ordered(restriction.given + nodes[:k])
            telling = others + given
            if len(ex.held(context)) == len(context):
                conditions = {*telling, *dict(context)}
                telling = tuple(
                    name
                    for name in telling
                    if not independence.separated(self.parents, [node], [name], conditions - {name})
                )
            if set(others).isdisjoint(telling):
                continue
            if self.has_zeros:  # A node that says nothing of the law may say which rows can occur.
                yield _Link(node, others, given, telling)
            else:
                kept = (tuple(n for n in names if n in telling) for names in (others, given))
                yield _Link(node, next(kept), next(kept), telling)

    def _independent(self, link: _Link, context: Event) -> Iterator[tuple[_Side, _Side]]:
        node, same = link.node, UnionFind()
        for stratum in self._cells(link.given):
            rows = [stratum | cell for cell in self._cells(link.others)]
            rows = [row for row in rows if self._can_happen(row, (context,))]
            levels = [self._levels(node, row, context) for row in rows]
            if any(each != levels[0] for each in levels):
                raise self._against_zeros()
            told = [_event({name: row[name] for name in link.telling}) for row in rows]
            for row, event in zip(rows[1:], told[1:], strict=True):
                if same[event] == same[told[0]]:
                    continue
                same.union(event, told[0])
                cells = [{node: level} for level in levels[0][1:]]
                if context or self._is_new([row | cell for cell in cells]):
                    for cell in cells:
                        yield (
                            self._chance((_event(cell),), event + context),
                            self._chance((_event(cell),), told[0] + context),
                        )

    def _same_law(self, restriction: SameLaw) -> Iterator[tuple[_Side, _Side]]:
        """By Bayes' rule, the odds of one event against the other are free of the targets."""
        both, position = (restriction.first, restriction.second), self.spec.position
        if both[0] == both[1]:
            return
        last = max(restriction.nodes, key=position.__getitem__)
        is_direct = last in restriction.targets and len(both[0]) == len(both[1]) == 1
        for stratum in self._cells(restriction.given):
            first, second = (
                [c for c in self._cells(restriction.targets) if self._can_happen(stratum | c, e)]
                for e in both
            )
            if not first or not second:
                continue
            if first != second:
                raise self._against_zeros()
            for cell in first[1:]:
                if is_direct:
                    left, right = (
                        self._chance((_event(cell),), _event(stratum) + e) for (e,) in both
                    )
                else:
                    left, right = (self._odds(*both, stratum | c) for c in (cell, first[0]))
                yield left, right

    def _no_interaction(self, among: Names, given: Names) -> Iterator[tuple[_Side, _Side]]:
        *others, node = self.spec.ordered(among)
        for cell in self._cells(among + given):
            if not self.spec.possible(cell):
                message = "An interaction is in logarithms, so every cell must be able to occur."
                raise InputError(message, self.text, length=len(self.text))
            if not all(cell[name] for name in among) or not self._is_new([cell]):
                continue
            row = {name: level for name, level in cell.items() if name != node}
            events = [(_event({node: level}),) for level in (cell[node], 0)]
            sides: tuple[list[_Side], list[_Side]] = [], []
            for corner in ex.grid({name: (cell[name], 0) for name in others}):
                parity = sum(level == 0 for level in corner.values()) % 2
                sides[parity].append(self._odds(events[0], events[1], row | corner))
            yield _joined("*", sides[0]), _joined("*", sides[1])

    def _is_new(self, cells: Sequence[Cell]) -> bool:
        """Note that some log-linear terms are 0, and say whether any was not yet known to be.

        The equation of a cell sets a sum of terms to 0: its own, and lower ones that the same
        restriction rules out. So it may be left out if another restriction has covered the cell.
        """
        terms = {frozenset(cell.items()) for cell in cells}
        is_new = self.has_zeros or not terms <= self.absent
        self.absent |= terms
        return is_new

    def _odds(self, first: Events, second: Events, row: Cell) -> _Side:
        above, below = (
            self._chance(self._live(each, row), _event(row)) for each in (first, second)
        )
        if below.expr == 1 or above.expr == 1:
            return above if below.expr == 1 else below
        return _Side(f"{above.text} / {below.text}", ex.combine("/", above.expr, below.expr))

    def _live(self, events: Events, row: Cell) -> Events:
        return tuple(event for event in events if self._can_happen(row, (event,)))

    def _chance(self, events: Events, given: Event) -> _Side:
        if events == ((),):
            return _Side("1", Fraction(1))
        given = tuple(sorted(given))
        bar = f" | {self._terms(given)}" if given else ""
        return _joined("+", [_Side(f"P({self._terms(e)}{bar})", Prob(e, given)) for e in events])

    def _terms(self, event: Event) -> str:
        ordered = sorted(event, key=lambda item: self.spec.position[item[0]])
        return ", ".join(" or ".join(self.spec.term(n, k) for k in ks) for n, ks in ordered)

    def _levels(self, node: str, row: Cell, context: Event) -> list[int]:
        levels = range(self.spec.level_count(node))
        return [k for k in levels if self._can_happen({**row, node: k}, (context,))]

    def _can_happen(self, row: Cell, events: Events) -> bool:
        if not self.has_zeros:
            return True
        cells = (cell for event in events for cell in ex.grid(dict(event)))
        return any(self.spec.possible({**row, **cell}) for cell in cells)

    def _cells(self, names: Names) -> Iterator[dict[str, int]]:
        return ex.grid({name: range(self.spec.level_count(name)) for name in names})

    def _count(self, names: Iterable[str]) -> int:
        return math.prod(map(self.spec.level_count, names))

    def _against_zeros(self) -> InputError:
        return InputError(
            "No law satisfies this: it equates a probability that a structural zero makes 0 with "
            "one that is positive.",
            self.text,
            length=len(self.text),
        )


def _event(cell: Cell) -> Event:
    return tuple((name, (cell[name],)) for name in sorted(cell))


def _joined(op: str, sides: Sequence[_Side]) -> _Side:
    text = f" {op} ".join(side.text for side in sides)
    is_sum = op == "+" and len(sides) > 1
    return _Side(f"({text})" if is_sum else text, ex.combine(op, *(side.expr for side in sides)))
