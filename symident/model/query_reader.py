"""Resolve the parsed text of a query, or of what is known, against a model."""

import math
import operator
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from fractions import Fraction
from typing import Any

from symident.errors import InputError, LimitError, did_you_mean
from symident.model import effects, query_text
from symident.model import expressions as ex
from symident.model.expressions import Apply, Expr, Mean, Parameter, Prob
from symident.model.names import listing, number_in, quoted
from symident.model.queries import MAX_CELLS, Knowledge, Query, as_event, assignments, law_cells
from symident.model.spec import Spec

MAX_DEGREE = 200_000
MAX_STEPS = 60_000

_COMPARISONS = {
    "=": operator.eq,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_HEADS = {"p": "P", "pr": "P", "e": "E", "or": "OR", "logor": "logOR", "logit": "logit"}
_HEADS |= {"nie": "NIE", "nde": "NDE"}
_HEADS |= {name.lower(): name for name in ex.FUNCTIONS}


def read_query(spec: Spec, text: str, allow_latents: bool = False) -> Query:
    """Return the meaning of a query's text."""
    resolver = Resolver(spec, text, allow_latents)
    if resolver.tree.data == "relation":
        raise resolver.error(
            "A query is a quantity, not an equation. Give an equation as known.", resolver.tree
        )
    return resolver.query()


def read_knowledge(spec: Spec) -> Knowledge:
    """Return the meaning of a model's known quantities and equations."""
    quantities, equations = [], []
    for text in spec.known:
        resolver = Resolver(spec, text, allow_latents=True)
        if resolver.tree.data == "relation":
            equations.append((resolver.typed, resolver.equation()))
        else:
            quantities.append(read_quantity(spec, text))
    return Knowledge(tuple(quantities), tuple(equations))


def read_quantity(spec: Spec, text: str) -> Query:
    """Return a quantity that is known, or might be, with its cells listed."""
    query = read_query(spec, text, allow_latents=True)
    if spec.distributions or spec.undeclared:
        return query
    if not query.faithful:
        raise InputError(f"List the parts of {query.text} separately as known.")
    return replace(query, cells=query.cells or tuple(law_cells(spec, query.law)))


def read_conditional(spec: Spec, text: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return the targets and the givens of a whole conditional law of variables."""
    query = read_query(spec, text)
    atom = query.cells[0][1] if query.is_table else None
    given = spec.ordered(name for name, _ in atom.given) if isinstance(atom, Prob) else ()
    targets = spec.ordered(name for name in query.nodes if name not in given)
    if (
        not (query.law or isinstance(atom, Prob))
        or not targets
        or not {*targets, *given} <= set(spec.variables)
    ):
        raise InputError(
            f"--using takes a conditional law of variables, such as P(X | Y); {text} is not one."
        )
    return targets, given


def counted_nodes(spec: Spec, text: str) -> set[str]:
    """Return the nodes whose words a query, or a known equation, counts as 0, 1, 2."""
    resolver = Resolver(spec, text, allow_latents=True)
    (resolver.equation if resolver.tree.data == "relation" else resolver.query)()
    return resolver.counted


def _with_parameters_quoted(text: str, parameters: tuple[str, ...]) -> str:
    """Put backticks around coefficients such as R_Y.M:T, so that users need not."""
    awkward = sorted((name for name in parameters if quoted(name) != name), key=len, reverse=True)
    if not awkward:
        return text
    pattern = rf"`[^`]*`|(?<![\w.])({'|'.join(map(re.escape, awkward))})(?![\w.:\[])"
    return re.sub(pattern, lambda match: f"`{match[1]}`" if match[1] else match[0], text)


class _ImpossibleError(InputError):
    """A probability is conditioned on an event that cannot happen."""


class Resolver:
    """Reads one text. A node named without a level ranges over its levels, as `self.at` says."""

    def __init__(self, spec: Spec, text: str, allow_latents: bool) -> None:
        self.spec = spec
        self.typed = query_text.tidy(text)
        self.text = _with_parameters_quoted(self.typed, spec.parameters)
        self.tree = query_text.parse(self.text)
        self.allow_latents = allow_latents
        self.at: dict[str, int] = {}
        self.counted: set[str] = set()
        self.work = 0
        self.steps = 0
        self.do: dict[str, set[int]] = {}

    def error(self, message: str, tree: Any, kind: type[InputError] = InputError) -> InputError:
        return query_text.error_at(message, self.text, tree, kind)

    def query(self) -> Query:
        spec, tree = self.spec, self.tree
        laws = {
            "target": spec.variables,
            "full": spec.variables + spec.indicators,
            "parameters": tuple(spec.nodes),
        }
        if self.text.lower() in laws:
            return Query(self.text, laws[self.text.lower()])
        head, targets, given = self._call(tree) if tree.data == "call" else ("", [], [])
        conditions, actions = self._split(given)
        bare = [
            t for t in (targets if head == "P" else []) + conditions + actions if t.data == "name"
        ]
        ranging = tuple(dict.fromkeys(map(self._node, bare)))
        if head == "P" and not given and len(bare) == len(targets):
            return Query(self.text, ranging)
        cells = []
        for self.at in assignments(spec, ranging):
            try:
                cells.append((self._label(bare), self._bounded(self._number(tree))))
            except _ImpossibleError:
                if not ranging:
                    raise
        if not cells:
            raise self.error("This conditions on something that cannot happen.", tree)
        is_table = head == "P" and not actions and len(bare) == len(targets + given)
        return Query(self.typed, (), tuple(cells), bool(self.counted), is_table)

    def equation(self) -> Expr:
        left, sign, right = self.tree.children
        if sign not in ("=", "=="):
            message = "Only an equation can be known, such as P(Y=1) = 0.3; not an inequality."
            raise InputError(message, self.text, sign.start_pos, len(sign))
        sides = self._number(left), self._number(right)
        for atom, value in (sides, sides[::-1]):
            if isinstance(atom, Prob) and isinstance(value, Fraction) and not 0 <= value <= 1:
                raise self.error(
                    "No law satisfies this: a probability lies between 0 and 1.", self.tree
                )
        return self._bounded(ex.subtract(*sides))

    def _bounded(self, expr: Expr) -> Expr:
        if ex.degree(expr) > MAX_DEGREE or ex.height(expr) > MAX_DEGREE:
            raise LimitError("The expression's powers and products are too large. Simplify it.")
        return expr

    def _label(self, bare: list[Any]) -> str:
        """Return the text with the present level written after each ranging node."""
        label = self.text if bare else self.typed
        for tree in sorted(bare, key=lambda t: -t.meta.end_pos):
            name, end = self._node(tree), tree.meta.end_pos
            if levels := self.spec.nodes[name].levels:
                label = f"{label[:end]}={quoted(levels[self.at[name]])}{label[end:]}"
        return label

    @contextmanager
    def _pointing_at(self, tree: Any) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise self.error(str(error), tree, type(error)) from None

    def _number(self, tree: Any, values: Mapping[str, int] | None = None) -> Expr:
        """Return an arithmetic expression. Inside E[ ], `values` gives each node's level."""
        kind, children = tree.data, tree.children
        if kind == "number":
            with self._pointing_at(tree):
                return query_text.number(str(children[0]))
        if kind == "name" and self._word(tree) in self.spec.parameters:
            return Parameter(self._word(tree))
        if kind == "name" and values is not None:
            name = self._node(tree)
            return self._values(name, tree)[values[name]]
        if kind == "relation" and values is not None:
            name, allowed = self._condition(tree)
            return Fraction(values[name] in allowed)
        if kind == "call" and values is None:
            return self._function(tree)
        if kind not in ("sum", "product", "signed", "power"):
            raise self._not_a_number(tree, inside_mean=values is not None)
        terms = [self._number(child, values) for child in children if hasattr(child, "data")]
        signs = [child for child in children if not hasattr(child, "data")]
        with self._pointing_at(tree):
            if kind == "power":
                return ex.power(*terms)
            if kind == "signed":
                return ex.combine("*", Fraction(int(f"{signs[0]}1")), terms[0])
            kept = [t for s, t in zip("+" + "".join(signs), terms, strict=True) if s in "+*"]
            inverse = [t for s, t in zip(signs, terms[1:], strict=True) if s in "-/"]
            op = "+" if kind == "sum" else "*"
            if not inverse:
                return ex.combine(op, *kept)
            left, right = ex.combine(op, *kept), ex.combine(op, *inverse)
            return ex.subtract(left, right) if kind == "sum" else ex.combine("/", left, right)

    def _values(self, name: str, tree: Any) -> tuple[Fraction, ...]:
        """Return what a node's levels count as, and note it if they are words."""
        node = self.spec.nodes[name]
        if node.levels and not node.numbers:
            self.counted.add(name)
        with self._pointing_at(tree):
            return node.values

    def _not_a_number(self, tree: Any, inside_mean: bool) -> InputError:
        if inside_mean:
            return self.error("Inside E[ ], use variables, numbers and comparisons only.", tree)
        word = self._word(tree) if tree.data == "name" else ""
        if word in self.spec.nodes:
            name = quoted(word)
            return self.error(f"{word} is a node. Ask for P({name}) or E[{name}].", tree)
        hint = did_you_mean(word, ("target", "full", "parameters", *self.spec.parameters))
        return self.error(
            f"This is not a quantity.{hint} Write target or full alone, or arithmetic on numbers "
            "such as P(Y=1 | X=0), E[Y] and OR(X, Y).",
            tree,
        )

    def _call(self, tree: Any) -> tuple[str, list[Any], list[Any]]:
        word, targets, *given = tree.children
        if word.lower() == "do":
            raise self.error("do( ) goes after the bar, as in P(Y | do(T)).", tree)
        if word.lower() not in _HEADS:
            known = listing(dict.fromkeys(_HEADS.values()), 20)
            raise self.error(f"There is no function {word}. There are {known}.", tree)
        return _HEADS[word.lower()], targets.children, given[0].children if given else []

    def _split(self, given: list[Any]) -> tuple[list[Any], list[Any]]:
        """Return the conditions, and the terms inside do( )."""
        actions = [t for t in given if t.data == "call" and t.children[0].lower() == "do"]
        return [t for t in given if t not in actions], [
            term for t in actions for term in t.children[1].children
        ]

    def _natural(self, head: str, terms: list[Any], tree: Any) -> Expr:
        nodes = tuple(map(self._node, terms))
        if len(terms) != 3 or len(set(nodes).intersection(self.spec.variables)) != 3:
            raise self.error(
                f"{head} takes a treatment, a mediator and an outcome: {head}(T, M, Y).", tree
            )
        t, m, y = nodes
        if self.spec.nodes[t].dimension or self.spec.nodes[y].dimension:
            raise self.error("The treatment and the outcome cannot be vectors.", tree)
        self._values(y, terms[2])
        worlds = ((1, 1), (1, 0)) if head == "NIE" else ((1, 0), (0, 0))
        return ex.subtract(*(effects.natural(self.spec, (t, m, y), *world) for world in worlds))

    def _function(self, tree: Any) -> Expr:
        head, targets, given = self._call(tree)
        if head in ("NIE", "NDE"):
            return self._natural(head, [] if given else targets, tree)
        given, actions = self._split(given)
        if (
            head == "E"
            and len(targets) == 1
            and (mean := self._plain_mean(targets[0], given, actions))
        ):
            return mean
        self.do = self._allowed(actions)
        if any(
            len(levels) != 1 or name not in self.spec.variables for name, levels in self.do.items()
        ):
            raise self.error("do( ) sets each of its variables to one level.", tree)
        if head == "P":
            return self._probability(self._allowed(targets), self._allowed(given), tree)
        if head in ("OR", "logOR"):
            if len(targets) != 2:
                raise self.error(f"{head} takes two variables, as in {head}(X, Y).", tree)
            ratio = self._odds_ratio(targets, self._allowed(given), tree)
            return ratio if head == "OR" else Apply("log", (ratio,))
        if len(targets) != 1 or (given + actions and head != "E"):
            raise self.error(f"{head} takes one argument.", tree)
        if head == "E":
            return self._mean(targets[0], self._allowed(given))
        argument = self._number(targets[0])
        if head == "logit":
            head, argument = "log", ex.combine("/", argument, ex.subtract(Fraction(1), argument))
        if head in ("log", "sqrt") and isinstance(argument, Fraction) and argument <= 0:
            raise self.error(f"{head} needs a positive number.", tree)
        return Apply(head, (argument,))

    def _probability(
        self, event: Mapping[str, set[int]], given: Mapping[str, set[int]], tree: Any
    ) -> Expr:
        self.work += 1
        if self.work > 4 * MAX_CELLS:
            raise LimitError(f"A query may hold at most {4 * MAX_CELLS:,} probabilities.")
        if not self._can_happen(given):
            message = "This conditions on something that cannot happen."
            raise self.error(message, tree, _ImpossibleError)
        event = {name: levels & given.get(name, levels) for name, levels in event.items()}
        if not self._can_happen({**given, **event}):
            return Fraction(0)
        event = {name: levels for name, levels in event.items() if len(given.get(name, ())) != 1}
        if not self.do or not event:
            return Prob(as_event(event), as_event(given)) if event else Fraction(1)
        if not {*event, *given} <= set(self.spec.variables) - set(self.do):
            raise self.error("Beside do( ), name only variables that it does not set.", tree)
        return effects.intervention(self.spec, as_event(event), as_event(given), as_event(self.do))

    def _can_happen(self, allowed: Mapping[str, set[int]]) -> bool:
        fixed = {name: min(levels) for name, levels in allowed.items() if len(levels) == 1}
        return all(allowed.values()) and self.spec.possible(fixed)

    def _plain_mean(self, tree: Any, given: list[Any], actions: list[Any]) -> Mean | None:
        """Read E[V | U=u, ...] in a model with families, where V or some U has no levels."""
        whole = "".join(self._word(tree).split()) if tree.data == "call" else self._word(tree)
        node = self.spec.nodes.get(re.sub(r"\[[1-9][0-9]?\]$", "", whole))
        if (
            not self.spec.distributions
            or not node
            or (node.role == "latent" and not self.allow_latents)
        ):
            return None
        if whole not in ([f"{node.name}[{k + 1}]" for k in range(node.dimension)] or [node.name]):
            return None
        at: dict[str, Fraction] = {}
        for term in given + actions:
            if term.data != "relation" or term.children[1] not in ("=", "=="):
                return None
            name, right = self._node(term.children[0]), term.children[2]
            finite = self.spec.nodes[name].levels
            value = Fraction(self._level(name, right)) if finite else self._number(right)
            if (
                not isinstance(value, Fraction)
                or name in (*at, node.name)
                or self.spec.nodes[name].dimension
            ):
                return None
            at[name] = value
        if all(self.spec.nodes[name].levels for name in (node.name, *at)):
            return None
        self._values(node.name, tree)
        pairs = tuple(at.items())
        return Mean(node.name, whole, pairs[: len(given)], pairs[len(given) :])

    def _mean(self, tree: Any, given: Mapping[str, set[int]]) -> Expr:
        relations = list(tree.find_data("relation"))
        labels = {id(side) for relation in relations for side in relation.children[2:]}
        for call in tree.find_data("call"):
            raise self._not_a_number(call, inside_mean=True)
        nodes = self.spec.ordered(
            self._node(name) for name in tree.find_data("name") if id(name) not in labels
        )
        sizes = {name: len(self.spec.nodes[name].levels) for name in nodes}
        if not all(sizes.values()):
            return self._probability({n: set(range(k or 2)) for n, k in sizes.items()}, given, tree)
        self.steps += min(math.prod(sizes.values()), MAX_CELLS) * sum(
            1 for _ in tree.iter_subtrees()
        )
        if self.steps > MAX_STEPS:
            raise LimitError(
                f"The means hold more than {MAX_STEPS:,} terms over all levels, which is the limit."
            )
        terms = [
            ex.combine(
                "*",
                self._number(tree, values),
                self._probability({n: {level} for n, level in values.items()}, given, tree),
            )
            for values in assignments(self.spec, nodes)
        ]
        return ex.combine("+", *([term for term in terms if term != 0] or [Fraction(0)]))

    def _odds_ratio(self, pair: list[Any], given: Mapping[str, set[int]], tree: Any) -> Expr:
        first, second = map(self._contrast, pair)
        if first[0] == second[0] or first[0] in given or second[0] in given:
            raise self.error("An odds ratio needs two different variables that are free.", tree)

        def ratio(outcome: tuple[str, int, int], exposure: tuple[str, int, int]) -> Expr:
            def cell(i: int, j: int) -> Expr:
                condition = {**given, exposure[0]: {exposure[1:][j]}}
                return self._probability({outcome[0]: {outcome[1:][i]}}, condition, tree)

            above = ex.combine("*", cell(0, 0), cell(1, 1))
            return ex.combine("/", above, ex.combine("*", cell(0, 1), cell(1, 0)))

        return Apply("either", (ratio(second, first), ratio(first, second)))

    def _contrast(self, tree: Any) -> tuple[str, int, int]:
        """Read X, X=a or X=a:b as a node, a level and the level that it is compared with."""
        name = self._node(tree.children[0] if tree.data == "relation" else tree)
        if tree.data != "relation" or name in self.spec.undeclared:
            return name, int(name not in self.spec.undeclared), 0
        right = tree.children[2]
        sides = right.children if right.data == "interaction" else [right]
        level, base = [*(self._level(name, side) for side in sides), 0][:2]
        if tree.children[1] not in ("=", "==") or level == base:
            raise self.error(f"Compare two different levels, as in {quoted(name)}=2:1.", tree)
        return name, level, base

    def _allowed(self, terms: list[Any]) -> dict[str, set[int]]:
        allowed: dict[str, set[int]] = {}
        for name, levels in map(self._condition, terms):
            allowed[name] = levels & allowed.get(name, levels)
        return allowed

    def _condition(self, tree: Any) -> tuple[str, set[int]]:
        if tree.data == "relation":
            left, sign, right = tree.children
            name = self._node(left)
            if name in self.spec.undeclared:
                return name, {0} if sign in ("=", "==") else {0, 1}
            numbers, cut = self.spec.nodes[name].numbers, number_in(self._word(right))
            if numbers and sign not in ("=", "==", "!="):
                cut = numbers[self._level(name, right)] if cut is None else cut
                return name, {i for i, x in enumerate(numbers) if _COMPARISONS[sign](x, cut)}
            level, count = self._level(name, right), len(self.spec.nodes[name].levels)
            return name, {i for i in range(count) if _COMPARISONS[sign](i, level)}
        name = self._node(tree)
        if name not in self.at:
            example = self.spec.term(name, 1) if self.spec.nodes[name].levels else f"{name}=1"
            raise self.error(f"Arithmetic needs numbers, so give a level: {example}.", tree)
        return name, {self.at[name]}

    def _node(self, tree: Any) -> str:
        if tree.data == "call":
            self._call(tree)
        if tree.data not in ("name", "number"):
            whole = self.text[tree.meta.start_pos : tree.meta.end_pos]
            hint = f" Write `{whole}`, in backticks." if whole in self.spec.nodes else ""
            raise self.error(f"A node's name is needed here.{hint}", tree)
        with self._pointing_at(tree):
            node = self.spec.node(self._word(tree))
            if node.role == "latent" and not self.allow_latents:
                raise InputError(f"{node.name} is latent, so a query cannot name it.")
        return node.name

    def _level(self, name: str, tree: Any) -> int:
        levels = self.spec.nodes[name].levels
        word = self._word(tree)
        if (level := self.spec.nodes[name].level_named(word)) is not None:
            return level
        positions = [str(i) for i in range(len(levels))]
        numeric = any(number_in(label) is not None for label in levels)
        if word in positions and not numeric:
            return positions.index(word)
        choices = listing(map(quoted, levels), 10)
        raise self.error(f"{name} has no level {word}. Its levels are {choices}.", tree)

    def _word(self, tree: Any) -> str:
        return query_text.word(self.text, tree)
