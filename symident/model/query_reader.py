"""Resolve the parsed text of a query, or of what is known, against a model."""

from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction
from functools import lru_cache

from symident.errors import InputError, LimitError, did_you_mean
from symident.model import expressions as ex
from symident.model import integrands, query_text, shorthands
from symident.model.event_reader import ARITHMETIC, ImpossibleError
from symident.model.expressions import Apply, Expr, Parameter, Prob
from symident.model.names import listing, quoted
from symident.model.queries import Conditional, Keyword, Knowledge, Query, assignments, law_cells
from symident.model.query_text import ParseTree, Syntax
from symident.model.spec import Spec
from symident.model.term_reader import TermReader

MAX_SIZE = 200_000

_HEADS = {"p": "P", "pr": "P", "e": "E", "or": "OR", "logor": "logOR", "logit": "logit"}
_HEADS |= {"nie": "NIE", "nde": "NDE"}
_HEADS |= {name.lower(): name for name in ex.FUNCTIONS}


def read_query(spec: Spec, text: str, allow_latents: bool = False) -> Query:
    """Parse a query's text, and return its meaning."""
    resolver = Resolver(spec, Syntax.of(text, spec.parameters), allow_latents)
    if resolver.syntax.is_equation:
        raise resolver.error(
            "A query is a quantity, not an equation. Give an equation as known.", resolver.tree
        )
    return resolver.resolve()


def resolve(spec: Spec, query: Query) -> Query:
    """Return what a query, or a known statement, means in another model."""
    return Resolver(spec, query.syntax or Syntax.of(query.text)).resolve()


@lru_cache(maxsize=32)
def statements(spec: Spec) -> Mapping[str, Query]:
    """Return each of a model's known statements under its text, resolved once for the model."""
    return {text: _listed(spec, read_statement(spec, text)) for text in spec.known}


@lru_cache(maxsize=32)
def read_knowledge(spec: Spec) -> Knowledge:
    """Return a model's known quantities and equations."""
    known = statements(spec).values() if spec.known else ()
    implied = shorthands.implied(spec)
    return Knowledge(
        tuple(statement for statement in known if not statement.is_equation),
        tuple(statement.cells[0] for statement in known if statement.is_equation),
        restrictions=implied,
        unlisted=implied,
    )


def read_quantity(spec: Spec, text: str) -> Query:
    """Return a quantity that might be known, with its cells listed."""
    return _listed(spec, read_query(spec, text, allow_latents=True))


def _listed(spec: Spec, statement: Query) -> Query:
    if statement.is_equation or spec.distributions or spec.undeclared:
        return statement
    if not statement.determines_parts:
        raise InputError(f"List the parts of {statement.text} separately as known.")
    return replace(statement, cells=statement.cells or tuple(law_cells(spec, statement.law)))


def read_conditional(spec: Spec, text: str) -> Conditional:
    """Parse a whole conditional law of variables."""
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
    return Conditional(text, targets, given)


def read_statement(spec: Spec, text: str) -> Query:
    """Parse a query or a known equation."""
    return Resolver(spec, Syntax.of(text, spec.parameters)).resolve()


class Resolver(TermReader):
    """Resolves a whole query or equation."""

    def resolve(self) -> Query:
        typed, is_equation = self.syntax.typed, self.syntax.is_equation
        query = Query(typed, cells=((typed, self._equation()),)) if is_equation else self._query()
        return replace(
            query,
            counted=frozenset(self.counted),
            is_equation=is_equation,
            names=self._names(),
            syntax=self.syntax,
        )

    def _names(self) -> frozenset[str]:
        nodes = self.spec.nodes
        called = map(query_text.head, self.tree.find_data("call"))
        vectors = (name for name in called if name in nodes and nodes[name].dimension)
        return frozenset((*self.syntax.words, *vectors))

    def _query(self) -> Query:
        spec, tree = self.spec, self.tree
        laws: dict[Keyword, tuple[str, ...]] = {
            "target": spec.variables,
            "full": spec.variables + spec.indicators,
            "parameters": tuple(spec.nodes),
        }
        for keyword, nodes in laws.items():
            if self.text.lower() == keyword:
                return Query(self.text, nodes, keyword=keyword)
        head = self._head(tree) if tree.data == "call" else ""
        targets, conditions, actions = query_text.parts_of(tree) if head else ([], [], [])
        given = conditions + actions
        bare = [t for t in (targets if head == "P" else []) + given if t.data == "name"]
        ranging = tuple(dict.fromkeys(map(self._node, bare)))
        if head == "P" and not given and len(bare) == len(targets):
            return Query(self.text, ranging)
        cells = []
        for self.at in assignments(spec, ranging):
            try:
                cells.append((self._label(bare), self._bounded(self._number(tree))))
            except ImpossibleError:
                if not ranging:
                    raise
        if not cells:
            raise self._impossible(tree)
        unfixed = (self.word(term) for term in conditions if term.data == "name")
        return Query(
            self.syntax.typed,
            cells=tuple(cells),
            is_table=head == "P" and not actions and len(bare) == len(targets + given),
            is_outline=self.is_outline,
            omits_values=self.omits_values,
            ranging=tuple(name for name in unfixed if self.syntax.words.count(name) == 1),
        )

    def _equation(self) -> Expr:
        left, sign, right = self.tree.children
        if sign not in ("=", "=="):
            message = "Only an equation can be known, such as P(Y=1) = 0.3; not an inequality."
            raise InputError(message, self.text, sign.start_pos, len(sign))
        sides = self._number(left), self._number(right)
        for atom, value in (sides, sides[::-1]):
            if ex.is_probability(atom) and isinstance(value, Fraction) and not 0 <= value <= 1:
                raise self.error(
                    "No law satisfies this: a probability lies between 0 and 1.", self.tree
                )
        difference = self._cancelled(ex.subtract(*sides))
        if isinstance(difference, Fraction) and difference != 0:
            raise self.error(
                f"No law satisfies this: its sides differ by {abs(difference)} at every law of the "
                "model.",
                self.tree,
            )
        return self._bounded(difference)

    def _bounded(self, expr: Expr) -> Expr:
        if max(ex.degree(expr), ex.height(expr)) > MAX_SIZE:
            raise LimitError("The expression's powers and products are too large. Simplify it.")
        return expr

    def _label(self, bare: list[ParseTree]) -> str:
        """Return the text with the present level written after each ranging node."""
        label = self.text if bare else self.syntax.typed
        for tree in sorted(bare, key=lambda t: -t.meta.end_pos):
            name, end = self._node(tree), tree.meta.end_pos
            if levels := self.spec.nodes[name].levels:
                label = f"{label[:end]}={quoted(levels[self.at[name]])}{label[end:]}"
        return label

    def _number(self, tree: ParseTree) -> Expr:
        if tree.data == "number":
            with self.pointing_at(tree):
                return query_text.number(str(tree.children[0]))
        if tree.data == "name" and self.word(tree) in self.spec.parameters:
            return Parameter(self.word(tree))
        if tree.data == "call":
            return self._function(tree)
        if tree.data not in ARITHMETIC:
            raise self._not_a_number(tree)
        total = self._arithmetic(tree, self._number)
        return self._cancelled(total) if tree.data == "sum" else self._if_odds_ratio(total, tree)

    def _cancelled(self, total: Expr) -> Expr:
        return integrands.cancelled(self.spec, total) if self.spec.undeclared else total

    def _not_a_number(self, tree: ParseTree) -> InputError:
        word = self.word(tree) if tree.data == "name" else ""
        if word in self.spec.nodes:
            name = quoted(word)
            return self.error(f"{word} is a node. Ask for P({name}) or E[{name}].", tree)
        hint = did_you_mean(word, ("target", "full", "parameters", *self.spec.parameters))
        return self.error(
            f"This is not a quantity.{hint} Write target or full alone, or arithmetic on numbers "
            "such as P(Y=1 | X=0), E[Y] and OR(X, Y).",
            tree,
        )

    def _head(self, tree: ParseTree) -> str:
        word = tree.children[0]
        if word.lower() == "do":
            raise self.error("do( ) goes after the bar, as in P(Y | do(T)).", tree)
        if word.lower() not in _HEADS:
            known = listing(dict.fromkeys(_HEADS.values()), 20)
            raise self.error(f"There is no function {word}. There are {known}.", tree)
        return _HEADS[word.lower()]

    def _function(self, tree: ParseTree) -> Expr:
        head = self._head(tree)
        if head in ("NIE", "NDE"):
            return self._natural(head, tree)
        if head in ("P", "E", "OR", "logOR"):
            return self._term(head, tree)
        argument = self._number(self.only_argument(tree))
        if head == "logit":
            head, argument = "log", ex.combine("/", argument, ex.subtract(Fraction(1), argument))
        if head in ("log", "sqrt") and isinstance(argument, Fraction) and argument <= 0:
            raise self.error(f"{head} needs a positive number.", tree)
        return Apply(head, (argument,))
