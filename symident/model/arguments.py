"""Read a family's arguments: arithmetic in the parents and parameters, or a regression.

Text becomes a tree by the query grammar, and the tree becomes sympy here. Nothing is run.
"""

import itertools
import math
from collections.abc import Collection, Mapping
from fractions import Fraction
from typing import NamedTuple

import sympy

from symident.budget import rewrite
from symident.errors import LimitError, did_you_mean
from symident.model import query_text
from symident.model.expressions import MAX_DIGITS, MAX_POWER
from symident.model.functions import FUNCTIONS, expit, indicator, symbol
from symident.model.level_values import LevelValue, is_level, label_of, value_of
from symident.model.names import listing, unspaced
from symident.model.nodes import Node
from symident.model.query_text import ParseTree
from symident.model.regression_terms import MAX_TERMS, Expansion

MAX_DEGREE = 256
MAX_EXPONENT = 1_000_000
MAX_INNER_COMPARISONS = 6

Columns = list[tuple[str, sympy.Expr]]
"""The name and the value of each column of a design matrix."""


class Coding(NamedTuple):
    """The columns that one name in a regression stands for."""

    usual: Columns
    dummies: Columns | None = None
    """For a factor: a column for every level, the first included."""


Term = dict[str, Coding]
"""A regression term: the names that it multiplies."""


class Call(NamedTuple):
    """One use of an unknown function."""

    name: str
    is_open: tuple[bool, ...]
    """For each argument, whether it has no levels."""
    tree: ParseTree


def components(node: Node) -> list[sympy.Symbol]:
    """Return the symbols of a node's value."""
    return [*map(symbol, node.components)]


class Reader(query_text.TreeReader):
    """Reads one text, and notes the nodes, parameters and unknown functions that it names.

    Parameters
    ----------
    text : str
    nodes : mapping of str to Node
    groups : mapping of str to tuple of str, optional
    functions : collection of str
        The names of the unknown functions.
    copies : mapping of str to str, optional
        The variables that act only where they are seen, each with its indicator.
    """

    _functions: Collection[str] = ()

    def __init__(
        self,
        text: str,
        nodes: Mapping[str, Node],
        groups: Mapping[str, tuple[str, ...]] | None = None,
        functions: Collection[str] = (),
        copies: Mapping[str, str] | None = None,
    ) -> None:
        self.text = query_text.tidy(text)
        self.tree = query_text.parse(self.text)
        if query_text.call_depth(self.tree) > query_text.MAX_CALL_DEPTH:
            raise LimitError(f"Functions may be nested at most {query_text.MAX_CALL_DEPTH} deep.")
        self.nodes, self._groups = nodes, groups or {}
        self._functions, self._copies = functions, copies or {}
        self.calls: list[Call] = []
        self.used: dict[str, ParseTree] = {}
        """Each node that is named, with the tree that first names it."""
        self.parameters: dict[str, ParseTree] = {}

    def value(self, tree: ParseTree) -> sympy.Expr:
        """Return arithmetic as sympy."""
        result = self._value(tree)
        if result.has(sympy.zoo, sympy.nan, sympy.I, sympy.oo):
            raise self.error("This has no real value.", tree)
        if rewrite.most_terms(result) > MAX_TERMS:
            raise self.error(
                f"Multiplied out, this has more than {MAX_TERMS} terms, which is the limit.",
                tree,
                LimitError,
            )
        return result

    def predictor(self, tree: ParseTree, prefix: str) -> sympy.Expr:
        """Return the linear predictor of a formula, with coefficients named prefix.term."""
        named = query_text.names_in(tree)
        copies = {name: r for name, r in self._copies.items() if r not in named}
        sums: dict[str, tuple[str, ...]] = {
            name: (name, indicator) for name, indicator in copies.items()
        }
        for group, members in self._groups.items():
            sums[group] = tuple(x for name in members for x in sums.get(name, (name,)))
        formula = Expansion(self.text, tree, sums)
        offsets = [self.value(self.only_argument(call)) for call in formula.offsets.values()]
        codings = {name: self._coding(name, part) for name, part in formula.names.items()}
        for name in copies.keys() & codings.keys():
            codings[name] = _where_seen(codings[name], self.nodes[copies[name]])
        design = _design([{name: codings[name] for name in term} for term in formula.terms])
        if sum(math.prod(map(len, term)) for term in design) > MAX_TERMS:
            raise self.error(f"A regression may have at most {MAX_TERMS} terms.", tree, LimitError)
        for column in (column for term in design for column in itertools.product(*term)):
            name = f"{prefix}.{':'.join(name for name, _ in column) or 'intercept'}"
            self.parameters[name] = tree
            offsets.append(symbol(name) * math.prod(value for _, value in column))
        return sympy.Add(*offsets)

    def _value(self, tree: ParseTree) -> sympy.Expr:
        kind, children = tree.data, tree.children
        if kind == "number":
            return sympy.Rational(query_text.number(str(children[0])))
        if kind == "name" or (kind == "call" and self.word(tree).endswith("]")):
            return self._named(tree)
        if kind == "call" and children[0] in self._functions:
            return self._unknown(tree)
        if kind == "call":
            function = {name.lower(): f for name, f in FUNCTIONS.items()}.get(children[0].lower())
            if function is None:
                raise self.error(
                    f"There is no function {children[0]}. There are {listing(FUNCTIONS, 9)}."
                    + (
                        did_you_mean(children[0], self._functions)
                        or f' To leave it unknown, write functions = ["{children[0]}"].'
                    ),
                    tree,
                )
            argument = self.value(self.only_argument(tree))
            if function in (sympy.exp, expit) and argument.has(sympy.log):
                self._refuse_large_exponent(argument, tree)  # exp(k*log(9)) is 9^k.
            return function(argument)
        if kind == "relation":
            return self._comparison(tree)
        if kind == "signed":
            return self._value(children[1]) * (1 if children[0] == "+" else -1)
        if kind == "power":
            return self._power(self._value(children[0]), self._value(children[1]), tree)
        if kind not in ("sum", "product"):
            raise self.error("A number, or arithmetic, is needed here.", tree)
        parts = ((sign, self._value(part)) for sign, part in query_text.operands_of(tree))
        signed = [
            -part if sign == "-" else 1 / part if sign == "/" else part for sign, part in parts
        ]
        return sympy.Add(*signed) if kind == "sum" else sympy.Mul(*signed)

    def _unknown(self, call: ParseTree) -> sympy.Expr:
        """Return an unknown function of some nodes. With levels, each value is a parameter."""
        name, nodes = str(call.children[0]), []
        for argument in query_text.arguments_of(call):
            word = self.word(argument)
            for each in self._groups.get(word, (word,)):
                if each not in self.nodes or self.nodes[each] in nodes:
                    message = f"The arguments of {name} must be different parents, as in {name}(X)."
                    raise self.error(message, argument)
                self.used.setdefault(each, argument)
                nodes.append(self.nodes[each])
        self.calls.append(Call(name, tuple(not node.levels for node in nodes), call))
        if not all(node.levels for node in nodes):
            return sympy.Function(name, real=True)(*(s for n in nodes for s in components(n)))
        if math.prod(len(node.levels) for node in nodes) > MAX_TERMS:
            raise self.error(f"A function may have at most {MAX_TERMS} values.", call, LimitError)
        terms = []
        for cell in itertools.product(*([(n, k) for k in range(len(n.levels))] for n in nodes)):
            parameter = unspaced(f"{name}[{','.join(node.levels[k] for node, k in cell)}]")
            self.parameters.setdefault(parameter, call)
            terms.append(symbol(parameter) * math.prod(itertools.starmap(is_level, cell)))
        return sympy.Add(*terms)

    def _power(self, base: sympy.Expr, exponent: sympy.Expr, tree: ParseTree) -> sympy.Expr:
        inner = max([1, *(abs(p.exp) for p in base.atoms(sympy.Pow) if p.exp.is_Rational)])
        digits = max([1, *(len(str(r)) for r in base.atoms(sympy.Rational))])
        size = max(abs(exponent.p), exponent.q) if exponent.is_Rational else 1
        if (
            size > MAX_POWER
            or size * inner > MAX_DEGREE
            or size * digits > MAX_DIGITS
            or base.count(sympy.Pow) > 8
        ):
            raise self.error(
                f"This power is too large: the limit is {MAX_POWER}.", tree, LimitError
            )
        self._refuse_large_exponent(exponent, tree)
        return base**exponent

    def _refuse_large_exponent(self, exponent: sympy.Expr, tree: ParseTree) -> None:
        if _magnitude(exponent) > MAX_EXPONENT:
            message = f"This exponent can be too large: the limit is {MAX_EXPONENT:,}."
            raise self.error(message, tree, LimitError)

    def _named(self, tree: ParseTree) -> sympy.Expr:
        name, whole = self.component(tree)
        if name in self._groups:
            listed = listing(self._groups[name])
            message = f"{name} is a group, which has no value. Use {listed}, or write ~ {name}."
            raise self.error(message, tree)
        if name in self._functions:
            raise self.error(f"{name} is a function, so it needs arguments: {name}(X).", tree)
        if name not in self.nodes:
            self.parameters.setdefault(whole, tree)
            return symbol(whole)
        node = self.nodes[name]
        self.used.setdefault(name, tree)
        self.require_among(whole, node.components, tree)
        with self.pointing_at(tree):
            return value_of(node) if node.levels else symbol(whole)

    def _comparison(self, tree: ParseTree) -> sympy.Expr:
        left, sign, right = tree.children
        node = self.nodes.get(self.word(left))
        label = self.word(right)
        before = len(self.parameters) + len(self.calls)
        level = node.level_named(label) if node else None
        if node and level is not None:
            self.used.setdefault(node.name, left)
            subject = label_of(node)
            value = subject.subs(symbol(node.name), level)
        else:
            value, subject = self._value(right), self._value(left)
        variables = {s for name in self.used for s in components(self.nodes[name])}
        has_unknown = len(self.parameters) + len(self.calls) > before
        if has_unknown or not (subject - value).free_symbols <= variables:
            raise self.error(
                "A comparison may hold variables, levels and numbers, but no parameter.", tree
            )
        names_level = sign in ("=", "==") and value.is_number
        if node and node.levels and names_level and value not in map(sympy.Rational, node.values):
            raise self.error(f"{node.name} has no level {label}.", right)
        if len(sympy.Tuple(subject, value).atoms(sympy.Piecewise)) > MAX_INNER_COMPARISONS:
            message = f"A comparison may hold at most {MAX_INNER_COMPARISONS} others."
            raise self.error(message, tree, LimitError)
        return self._compared(sympy.Tuple(subject, value), "==" if sign == "=" else str(sign), tree)

    def _compared(self, sides: sympy.Tuple, sign: str, tree: ParseTree) -> sympy.Expr:
        """Return a comparison as 0 or 1, with a case for each way that those inside it can go."""
        for inner in sympy.ordered(sides.atoms(sympy.Piecewise)):
            holds, fails = (
                self._compared(sides.xreplace({inner: case.expr}), sign, tree)
                for case in inner.args
            )
            return fails + indicator(inner.args[0].cond) * (holds - fails)
        if sides.has(sympy.zoo, sympy.nan, sympy.I):
            raise self.error("A side of this comparison is not always a real number.", tree)
        condition = sympy.Rel(*sides, sign)
        if condition.is_Relational and not condition.free_symbols:
            raise self.error("A comparison needs a variable.", tree)
        return indicator(condition)

    def _coding(self, name: str, tree: ParseTree) -> Coding:
        """Return the columns of one name in a regression."""
        if tree.data == "name" and name in self.nodes:
            self.used.setdefault(name, tree)
            return _node_coding(self.nodes[name])
        if not query_text.names_in(tree).isdisjoint(self._functions):
            raise self.error(
                "An unknown function needs no coefficient. Write it in arithmetic, as in "
                "expit(h(X) + g*Y), or as offset(h(X)).",
                tree,
            )
        before = dict(self.parameters)
        plain = tree.data == "call" and tree.children[0] == "I"
        value = self.value(self.only_argument(tree) if plain else tree)
        for word in self.parameters.keys() - before.keys():
            like = [n for n in self.nodes if n.casefold() == word.casefold()]
            hint = f" Did you mean {like[0]}?" if like else ""
            raise self.error(
                f"{word} is not a node of the graph, so it cannot be a term.{hint}", tree
            )
        return Coding([(name, value)])


def _node_coding(node: Node) -> Coding:
    """A node with levels is a factor, unless they are 0 and 1 or its family makes it a number.

    The one contrast of two numbers is their value, so that its coefficient is a slope.
    """
    if not node.levels or (node.family and node.is_number):
        return Coding([(s.name, s) for s in components(node)])
    numeric = [(node.name, label_of(node))]
    if set(node.numbers) == {Fraction(0), Fraction(1)}:
        return Coding(numeric)
    dummies = [(f"{node.name}[{label}]", is_level(node, k)) for k, label in enumerate(node.levels)]
    return Coding(dummies[1:] if len(dummies) > 2 else numeric, dummies)


def _where_seen(coding: Coding, indicator: Node) -> Coding:
    """Return the columns of a seen copy, which are 0 where the variable is missing."""
    seen = symbol(indicator.name) if indicator.seen else 1 - symbol(indicator.name)
    usual, dummies = ([(name, seen * x) for name, x in columns or ()] for columns in coding)
    return Coding(usual, dummies or None)


def _design(terms: list[Term]) -> list[list[Columns]]:
    """Choose the columns of each name in each term, as R's `model.matrix` does.

    With the terms in order of degree, a factor drops its first level if the rest of its term is
    empty or lies within an earlier term. With no intercept, the very first factor keeps it.
    """
    ordered = sorted(terms, key=len)
    contrasts = [
        (frozenset(term), name)
        for k, term in enumerate(ordered)
        for name, coding in term.items()
        if coding.dummies
        and any(term.keys() - {name} <= earlier.keys() for earlier in [{}, *ordered[:k]])
    ]
    if {} not in terms:
        factors = dict.fromkeys(name for term in terms for name in term if term[name].dummies)
        first = next(((frozenset(t), n) for t in ordered for n in factors if n in t), None)
        contrasts = [pair for pair in contrasts if pair != first]
    return [
        [
            coding.usual if (frozenset(term), name) in contrasts else coding.dummies or coding.usual
            for name, coding in term.items()
        ]
        for term in terms
    ]


def _magnitude(expr: sympy.Expr) -> float:
    """Estimate how large an expression gets, with 2 for each name."""
    if expr.is_Rational:
        return float(min(abs(expr), sympy.Integer(10) ** 300))
    sizes = [_magnitude(arg) for arg in expr.args if not expr.is_Piecewise]
    if isinstance(expr, LevelValue):
        return max(sizes[1:])
    if expr.is_Add or expr.is_Mul:
        return min(sum(sizes) if expr.is_Add else math.prod(sizes), 1e300)
    if expr.is_Pow and not expr.exp.is_negative:
        return math.exp(min(sizes[1] * math.log(max(sizes[0], 1)), 690))
    return 2.0 if expr.is_Symbol else 1.0
