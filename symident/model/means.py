"""Read a question with each conditional mean as one unknown, whatever the state spaces are."""

import contextlib
import math
from collections.abc import Iterator, Mapping
from fractions import Fraction
from typing import NamedTuple

from symident.errors import InputError, UnsettledError
from symident.model import expressions as ex
from symident.model import integrands, query_text
from symident.model.expressions import Among, Expr, Names, Parameter, Pins, Term
from symident.model.names import quoted
from symident.model.queries import Query, law_cells
from symident.model.query_text import ParseTree, Syntax
from symident.model.question import Question
from symident.model.statement_reader import StatementReader

_MOST_CELLS = 64


class Mean(NamedTuple):
    """The mean of a function among the units at some `levels`, at `each` value of open nodes."""

    of: str
    levels: Pins = ()
    each: Names = ()

    def at(self, node: str, level: int) -> "Mean":
        """Return the same mean with one node at this level."""
        return self._replace(levels=_pins({**dict(self.levels), node: level}))

    def without(self, node: str) -> "Mean":
        """Return the same mean over all levels of one node."""
        return self._replace(levels=tuple(pin for pin in self.levels if pin[0] != node))


Unknown = Mean | str
"""A mean, or the name of a parameter."""


class Function(NamedTuple):
    """What is averaged. It is an event if it is written inside P( )."""

    text: str
    nodes: frozenset[str]
    is_event: bool
    meaning: Expr


class Relation(NamedTuple):
    """An expression that is 0, or unless `is_equation` has a known value."""

    expr: Expr
    is_equation: bool


class Means:
    """A question's query and statements, as arithmetic on means and parameters.

    Attributes
    ----------
    relations : dict of str to Relation
        Under their texts. A statement with any other kind of term is left out.
    asked : list of tuple
        The label and the expression of each cell of the query.
    sums : dict of str to list
        For each function that is a sum, its terms: a number, what it multiplies, and that in words.
    is_whole : bool
        Whether the relations say all that restricts the laws of the graph.

    Raises
    ------
    UnsettledError
        If the query has another kind of term.
    """

    def __init__(self, question: Question) -> None:
        self.spec = question.spec
        self.functions: dict[str, Function] = {}
        self.sums: dict[str, list[tuple[Fraction, Expr, str]]] = {}
        self._by_meaning: dict[Expr, Function] = {}
        self._means: dict[Expr, Mean] = {}
        self.asked = list(self._cells(question.query))
        self.relations: dict[str, Relation] = {}
        self.is_whole = not question.knowledge.restrictions
        for statement in question.statements.values():
            read: dict[str, Relation] = {}
            with contextlib.suppress(UnsettledError, InputError):
                read = dict(self._relations(statement))
            self.relations |= read
            self.is_whole &= bool(read) or not statement.restricts

    def unknowns(self, expr: Expr) -> list[Unknown]:
        leaves = (leaf for leaf in ex.leaves(expr) if not isinstance(leaf, Fraction))
        return [
            *dict.fromkeys(x.name if isinstance(x, Parameter) else self._means[x] for x in leaves)
        ]

    def multiples(self, expr: Expr) -> dict[Unknown, Fraction]:
        """Return the number that multiplies each unknown in which an expression is linear."""
        terms = ex.collected(expr)
        inner = {x for term in terms if isinstance(term, ex.Apply) for x in ex.leaves(term)}
        leaves = {each: self.leaf(each) for each in self.unknowns(expr)}
        return {each: terms[x] for each, x in leaves.items() if x in terms.keys() - inner}

    def leaf(self, unknown: Unknown) -> Expr:
        """Return what stands for an unknown in the expressions."""
        if isinstance(unknown, str):
            return Parameter(unknown)
        function = self.functions[unknown.of]
        opening, closing = ("P(", ")") if function.is_event else ("E[", "]")
        leaf = Term((), symbol=f"{opening}{function.text}{self.bar(unknown)}{closing}")
        self._means[leaf] = unknown
        return leaf

    def bar(self, mean: Mean) -> str:
        """Write a mean's conditions, with the bar before them."""
        terms = {name: self.spec.term(name, level) for name, level in mean.levels}
        terms |= {name: quoted(name) for name in mean.each}
        return f" | {', '.join(terms[name] for name in self.spec.ordered(terms))}" if terms else ""

    def mean(self, meaning: Expr, text: str, is_event: bool, levels: Pins, each: Names) -> Expr:
        """Return a mean. One of a binary node is written by the chance of its second level."""
        nodes = integrands.nodes_in(meaning)
        base, slope = Fraction(0), Fraction(1)
        if [self.spec.level_count(name) for name in nodes] == [2]:
            (name,) = nodes
            base, top = (integrands.value(meaning, {name: Fraction(k)}) for k in (0, 1))
            meaning, text, is_event = Among(name, (1,)), self.spec.term(name, 1), True
            slope = top - base
        function = self._by_meaning.setdefault(
            meaning, Function(text, frozenset(nodes), is_event, meaning)
        )
        self.functions[function.text] = function
        terms = {self.leaf(Mean(function.text, levels, each)): slope, Fraction(1): base}
        return ex.sum_of({term: x for term, x in terms.items() if x})

    def expansion(self, mean: Mean) -> Expr:
        """Return the mean of a sum, less the means of its terms. That is 0 at every law."""
        parts = [self.leaf(mean)]
        for scale, term, text in self.sums[mean.of]:
            part = term if term == 1 else self.mean(term, text, False, mean.levels, mean.each)
            parts.append(ex.combine("*", -scale, part))
        return ex.combine("+", *parts)

    def add_sum(self, meaning: Expr, texts: Mapping[Expr, str]) -> None:
        """Record the terms of a function that was read, if it has several and each has a text."""
        function, terms = self._by_meaning.get(meaning), ex.collected(meaning)
        if function and meaning not in terms and all(x == 1 or x in texts for x in terms):
            self.sums[function.text] = [(x, term, texts.get(term, "")) for term, x in terms.items()]
            self.expansion(Mean(function.text))

    def is_about_variables(self, expr: Expr) -> bool:
        """Say whether no mean in an expression names an indicator."""
        means = (each for each in self.unknowns(expr) if isinstance(each, Mean))
        named = (name for x in means for name in (*dict(x.levels), *self.functions[x.of].nodes))
        return set(self.spec.indicators).isdisjoint(named)

    def _cells(self, query: Query) -> Iterator[tuple[str, Expr]]:
        spec = self.spec
        if not query.law and query.syntax:
            yield from _Reader(self, query.syntax).resolve().cells
            return
        count = math.prod(map(spec.level_count, query.law))
        if query.keyword == "parameters" or not query.law or not 0 < count <= _MOST_CELLS:
            raise UnsettledError("A whole law is no list of a few means.")
        for label, _ in law_cells(spec, query.law):
            yield from _Reader(self, Syntax.of(label)).resolve().cells

    def _relations(self, statement: Query) -> Iterator[tuple[str, Relation]]:
        if not statement.restricts:
            yield from ((label, Relation(expr, False)) for label, expr in self._cells(statement))
        elif statement.syntax and (statement.is_equation or statement.outline):
            for label, difference in _Reader(self, statement.syntax).differences():
                yield label, Relation(difference, True)


class _Reader(StatementReader):
    def __init__(self, means: Means, syntax: Syntax) -> None:
        super().__init__(means.spec, syntax)
        self.means = means
        self._texts: dict[Expr, str] = {}

    def differences(self) -> Iterator[tuple[str, Expr]]:
        if self.tree.children[1] in ("=", "=="):
            yield from ((label, ex.subtract(*sides)) for label, sides in self._rows())

    def _integrand(self, tree: ParseTree) -> Expr:
        meaning = super()._integrand(tree)
        self._texts.setdefault(meaning, self.word(tree))
        return meaning

    def _natural(self, head: str, tree: ParseTree) -> Expr:
        raise UnsettledError("A natural effect is no mean.")

    def _term(self, head: str, tree: ParseTree) -> Expr:
        usual = super()._term(head, tree)
        if isinstance(usual, Fraction) and not self.is_outline:
            return usual
        targets, given, _ = query_text.parts_of(tree)
        levels, each = self._stratum(given)
        if head == "E":
            meaning = self._integrand(targets[0])
            mean = self.means.mean(meaning, self.word(targets[0]), False, _pins(levels), each)
            self.means.add_sum(meaning, self._texts)
            return mean
        if head != "P" or any(self.word(term) in self.spec.undeclared for term in targets):
            raise UnsettledError("An odds ratio or a density is no mean.")
        # P(T=1, Y=1) is P(T=1) P(Y=1 | T=1), of which the first is seen.
        held = [term for term in targets if self._is_always_seen(term)]
        rest = [term for term in targets if not any(term is other for other in held)]
        within = _held(self._event(held).levels)
        if not held or not rest or within is None or not within.keys().isdisjoint(levels):
            return self._chance(targets, levels, each)
        if not self.spec.possible(levels | within):
            return Fraction(0)
        factors = self._chance(held, levels, each), self._chance(rest, levels | within, each)
        return ex.combine("*", *factors)

    def _stratum(self, given: list[ParseTree]) -> tuple[dict[str, int], Names]:
        """Return the conditions. To set a node that has no parent is to condition on it."""
        spec, do, conditions = self.spec, self.do, self._conditions(given)
        each = spec.ordered(name for name in conditions.levels if name in spec.undeclared)
        levels = _held({n: k for n, k in (conditions.levels | do.levels).items() if n not in each})
        are_roots = all(
            spec.nodes[name].levels and not spec.nodes[name].parents and name not in spec.group_of
            for name in do.levels
        )
        if conditions.values or conditions.others or do.values or not are_roots:
            raise UnsettledError("A mean's conditions must be levels.")
        if levels is None or not spec.possible(levels):
            raise UnsettledError("A mean's conditions must be levels that can occur.")
        return levels, each

    def _is_always_seen(self, term: ParseTree) -> bool:
        event = self._event([term])
        return not event.others and self.spec.sometimes_unseen.isdisjoint(event.levels)

    def _chance(self, terms: list[ParseTree], levels: Mapping[str, int], each: Names) -> Expr:
        event = self._event(terms)
        meaning = integrands.product(
            [*event.others, integrands.within_levels(sorted(event.levels.items()))]
        )
        texts = (
            self.spec.term(self._node(term), self.at[self._node(term)])
            if term.data == "name"
            else self.word(term)
            for term in terms
        )
        return self.means.mean(meaning, ", ".join(texts), True, _pins(levels), each)


def _held(allowed: Mapping[str, set[int]]) -> dict[str, int] | None:
    is_single = all(len(levels) == 1 for levels in allowed.values())
    return {name: min(levels) for name, levels in allowed.items()} if is_single else None


def _pins(levels: Mapping[str, int]) -> Pins:
    return tuple(sorted(levels.items()))
