"""Read the inside of P( ) and E[ ] against a model: nodes, levels, events and arithmetic."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from fractions import Fraction

from symident.errors import InputError
from symident.model import expressions as ex
from symident.model import integrands, query_text
from symident.model.expressions import Among, Comparison, Expr, Settings, Variable
from symident.model.names import listing, number_in, quoted, require_decimal_point
from symident.model.query_text import ParseTree, Syntax
from symident.model.spec import Spec
from symident.model.stated_zeros import reminder
from symident.model.supports import support_of

ARITHMETIC = ("sum", "product", "signed", "power")
COMPOUND = ("union", "case")
"""Comparisons that are joined by `or`, or by commas in brackets."""
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_TOTAL_FUNCTIONS = {"exp": "exp", "expit": "expit", "phi": "Phi"}
"""Those that have a value wherever a variable may be."""


class ImpossibleError(InputError):
    """A probability is conditioned on an event that cannot happen."""


@dataclass
class Use:
    """What a question asks of a variable that has no levels."""

    comparisons: list[Comparison] = field(default_factory=list)
    points: list[Fraction | str] = field(default_factory=list)
    """The values that it is held at."""
    ranges: list[list[Comparison]] = field(default_factory=list)
    """The conditions on it, under each of which its values are averaged."""
    is_curved: bool = False
    """Whether its values enter something other than its own mean."""
    is_contrasted: bool = False
    """Whether it is set against the value 0 by default."""
    reach: int = 0
    """How far from 0 its values must lie, for a known equation in its mean to hold."""


@dataclass
class Conditions:
    """Terms that hold together."""

    levels: dict[str, set[int]] = field(default_factory=dict)
    """The levels that each node may take. One with none has 0 where it ranges over its values."""
    values: dict[str, Expr | str] = field(default_factory=dict)
    """The value at which each node with no levels is held."""
    others: list[Expr] = field(default_factory=list)
    """The other comparisons."""

    def allow(self, name: str, levels: set[int]) -> None:
        self.levels[name] = levels & self.levels.get(name, levels)

    def together_with(self, event: "Conditions") -> "Conditions":
        both = Conditions(dict(self.levels), self.values, self.others + event.others)
        for name, levels in event.levels.items():
            both.allow(name, levels)
        return both

    @property
    def settings(self) -> Settings:
        return tuple(sorted(self.values.items()))


class EventReader(query_text.TreeReader, ABC):
    """Resolves one tree. A node named without a level ranges over its levels, as `self.at` says."""

    def __init__(self, spec: Spec, syntax: Syntax, allow_latents: bool = True) -> None:
        self.spec = spec
        self.syntax = syntax.with_members(spec.groups) if spec.groups else syntax
        self.text = self.syntax.text
        self.tree = self.syntax.tree
        self.allow_latents = allow_latents
        self.at: dict[str, int] = {}
        self.counted: set[str] = set()
        """The nodes whose words count 0, 1, 2."""
        self.averaged: set[str] = set()
        """The nodes with no levels whose values enter a mean."""
        self.uses: dict[str, Use] = {}
        self.held: Settings = ()
        """The values that the term in hand conditions on."""
        self.do = Conditions()
        """What the term in hand sets by do( )."""
        self.omits_values = False
        self.work = self.steps = 0

    @abstractmethod
    def _number(self, tree: ParseTree) -> Expr:
        """Return arithmetic on numbers, probabilities and means."""

    def _integrand(self, tree: ParseTree) -> Expr:
        """Return arithmetic on the variables."""
        if tree.data == "relation":
            return self._comparison(tree)
        if tree.data in COMPOUND:
            return self._compound(tree)
        if tree.data in ARITHMETIC:
            return self._arithmetic(tree, self._integrand)
        is_component = tree.data == "call" and query_text.head(tree) in self.spec.nodes
        if tree.data == "name" or is_component:
            return self._variable(tree)
        if tree.data == "call" and (head := _TOTAL_FUNCTIONS.get(tree.children[0].lower())):
            return ex.Apply(head, (self._integrand(self.only_argument(tree)),))
        if tree.data not in ("number", "call") or any(tree.find_data("name")):
            raise self.error("Inside E[ ], use variables, numbers and comparisons only.", tree)
        return self._number(tree)

    def _compound(self, tree: ParseTree) -> Expr:
        """Return the function that is 1 where all of some comparisons hold, or where any does."""
        for part in tree.children:
            if part.data not in ("relation", *COMPOUND):
                require_decimal_point(self.text, part.meta.end_pos)
                raise self.error("A comparison is needed here, such as R_Y=0.", part)
        parts = list(map(self._integrand, tree.children))
        if tree.data == "case":
            return integrands.product(parts)
        neither = integrands.product(ex.subtract(Fraction(1), part) for part in parts)
        return ex.subtract(Fraction(1), neither)

    def _arithmetic(self, tree: ParseTree, read: Callable[[ParseTree], Expr]) -> Expr:
        if tree.data == "signed":
            sign, operand = tree.children
            return ex.combine("*", Fraction(1 if sign == "+" else -1), read(operand))
        if tree.data == "power":
            base, exponent = map(read, tree.children)
            with self.pointing_at(tree):
                return ex.power(base, exponent)
        parts = [(sign, read(part)) for sign, part in query_text.operands_of(tree)]
        op = "+" if tree.data == "sum" else "*"
        if any(sign == "/" and part == 0 for sign, part in parts):
            raise self.error(f"This divides by zero.{reminder(self.spec)}", tree)
        with self.pointing_at(tree):
            left = ex.combine(op, *(part for sign, part in parts if sign == op))
            if inverse := [part for sign, part in parts if sign != op]:
                right = ex.combine(op, *inverse)
                return ex.subtract(left, right) if op == "+" else ex.combine("/", left, right)
            return left

    def _variable(self, tree: ParseTree) -> Variable:
        name, whole = self.component(tree)
        node = self.spec.nodes[self._named(name, tree)]
        self.require_among(whole, node.components, tree)
        if node.levels and not node.numbers:
            self.counted.add(name)
        with self.pointing_at(tree):
            return Variable(name, whole, node.values)

    def _event(self, terms: list[ParseTree]) -> Conditions:
        event = Conditions()
        for term in terms:
            if term.data in COMPOUND:
                event.others.append(self._compound(term))
            elif term.data != "relation":
                name = self._node(term)
                if name not in self.at:
                    example = self.spec.term(name, 1) if self.spec.nodes[name].levels else ""
                    example = example or f"{quoted(name)}>0"
                    raise self.error(f"Arithmetic needs numbers, so give a level: {example}.", term)
                event.allow(name, {self.at[name]})
            elif isinstance(comparison := self._comparison(term), Among):
                event.allow(comparison.node, set(comparison.levels))
            else:
                event.others.append(comparison)
        return event

    def _conditions(self, terms: list[ParseTree]) -> Conditions:
        """Read what follows the bar, where Y=1 holds a variable at a value however rare it is."""
        values: dict[str, Expr | str] = {}
        rest = []
        for term in terms:
            left, sign, right = self._sides(term) if term.data == "relation" else (term, "", term)
            name = self.word(left)
            if sign != "==" or name not in self.spec.undeclared or self._has_nodes(right):
                rest.append(term)
                continue
            x = self._held_at(self._node(left), right)
            support = support_of(self.spec, name)
            if self.spec.nodes[name].dimension:
                raise self.error(f"{name} is a vector, so it cannot be set to one number.", term)
            if isinstance(x, Fraction) and not support.holds(x):
                message = (
                    f"{name} never equals {x} under its family. Give a value that it can take."
                )
                raise self.error(message, term)
            if values.setdefault(name, x) != x:
                raise self._impossible(term)
        self.held = Conditions(values=values).settings
        conditions = self._event(rest)
        conditions.values = values
        return conditions

    def _impossible(self, tree: ParseTree) -> InputError:
        message = f"This conditions on something that cannot happen.{reminder(self.spec)}"
        return self.error(message, tree, ImpossibleError)

    def _held_at(self, name: str, tree: ParseTree) -> Expr | str:
        x = self._constant(name, tree)
        if isinstance(x, Fraction | str):
            self._use(name).points.append(x)
        return x

    def _use(self, name: str) -> Use:
        return self.uses.setdefault(name, Use())

    def _sides(self, tree: ParseTree) -> tuple[ParseTree, str, ParseTree]:
        """Return a comparison's parts, with 0 < Y turned round."""
        left, sign, right = tree.children
        sign = "==" if sign == "=" else str(sign)
        is_number = not any(left.find_data("name")) and not self._has_nodes(left)
        if is_number and self.word(left) not in self.spec.nodes and self._has_nodes(right):
            return right, _MIRRORED.get(sign, sign), left
        return left, sign, right

    def _is_parameter(self, word: str) -> bool:
        return word in self.spec.intervals or word in self.spec.parameters

    def _has_nodes(self, tree: ParseTree) -> bool:
        return not self.spec.nodes.keys().isdisjoint(query_text.names_in(tree))

    def _comparison(self, tree: ParseTree) -> Expr:
        """Return the function that is 1 where a comparison holds, and else 0."""
        left, sign, right = self._sides(tree)
        is_node = self.word(left) in self.spec.nodes or not self._has_nodes(left)
        node = self.spec.nodes[self._node(left)] if is_node else None
        is_fixed = not self._has_nodes(right)
        if node and node.levels and (is_fixed or node.level_named(self.word(right)) is not None):
            return Among(node.name, self._levels_that(node.name, sign, right))
        other = self._constant(node.name, right) if node and is_fixed else self._integrand(right)
        comparison = Comparison(sign, self._integrand(left), other)
        names = integrands.nodes_in(comparison).intersection(self.spec.undeclared)
        for name in names.difference(dict(self.held)):
            self._use(name).comparisons.append(comparison)
            self._use(name).is_curved |= comparison.cut is None
        taken = integrands.values_taken(self.spec, comparison, Fraction(1), self.held)
        return taken.pop() if names and taken and len(taken) == 1 else comparison

    def _constant(self, name: str, tree: ParseTree) -> Expr | str:
        """Return the number, or the word, that a node with no levels is compared with."""
        word = self.word(tree)
        if (number := number_in(word)) is not None:
            return number
        if any(self._is_parameter(self.word(each)) for each in tree.find_data("name")):
            raise self.error("A comparison may hold variables and numbers, but no parameter.", tree)
        if not any(tree.find_data("name")):
            return self._number(tree)
        if tree.data != "name" or self.spec.nodes[name].family or self.spec.is_continuous(name):
            raise self.error(f"A number is needed here, to compare {name} with.", tree)
        return word

    def _levels_that(self, name: str, sign: str, right: ParseTree) -> tuple[int, ...]:
        """Numbers are compared by size, and any other levels by their order."""
        node = self.spec.nodes[name]
        is_equality, cut = sign in ("==", "!="), self._plain_number(right)
        if node.numbers and cut is not None and (node.is_stand_in or not is_equality):
            values = node.numbers
        else:
            values = tuple(map(Fraction, range(len(node.levels))))
            cut = Fraction(self._level(name, right))
        return tuple(k for k, x in enumerate(values) if integrands.COMPARISONS[sign](x, cut))

    def _plain_number(self, tree: ParseTree) -> Fraction | None:
        number = number_in(self.word(tree))
        if number is not None or any(tree.find_data("name")) or tree.data == "interaction":
            return number
        value = self._number(tree)
        return value if isinstance(value, Fraction) else None

    def _level(self, name: str, tree: ParseTree) -> int:
        node, word = self.spec.nodes[name], self.word(tree)
        if (level := node.level_named(word)) is not None:
            return level
        if node.is_stand_in and (number := self._plain_number(tree)) in node.numbers:
            return node.numbers.index(number)
        positions = [str(i) for i in range(len(node.levels))]
        if word in positions and all(number_in(label) is None for label in node.levels):
            return positions.index(word)
        choices = listing(map(quoted, node.levels), 10)
        raise self.error(f"{name} has no level {word}. Its levels are {choices}.", tree)

    def _node(self, tree: ParseTree) -> str:
        if tree.data == "call" and tree.children[0].lower() == "do":
            raise self.error("do( ) goes after the bar, as in P(Y | do(T)).", tree)
        if tree.data not in ("name", "number"):
            whole = self.word(tree)
            hint = f" Write `{whole}`, in backticks." if whole in self.spec.nodes else ""
            raise self.error(f"A node's name is needed here.{hint}", tree)
        return self._named(self.word(tree), tree)

    def _named(self, name: str, tree: ParseTree) -> str:
        with self.pointing_at(tree):
            if name in self.spec.groups:
                raise InputError(
                    f"{name} is a group, and one variable is needed here. It has "
                    f"{listing(self.spec.groups[name])}."
                )
            node = self.spec.node(name)
            if node.role == "latent" and not (node.levels or node.family or self.allow_latents):
                raise InputError(
                    f"{name} is latent, and has no levels or family, so its values have no "
                    "meaning and a query cannot name it. Declare it under [variables]."
                )
            if self.spec.nodes[name].is_ambiguous:
                raise InputError(
                    f"The levels {listing(self.spec.nodes[name].levels)} cannot stand for "
                    f"intervals of {name}, because a comparison would change inside one."
                )
        return name
