"""Resolve the parsed text of a quantity against a model."""

from dataclasses import replace
from fractions import Fraction

from symident.errors import InputError, LimitError, did_you_mean
from symident.model import expressions as ex
from symident.model import integrands, query_text
from symident.model.event_reader import ARITHMETIC, ImpossibleError
from symident.model.expressions import Apply, Expr, Parameter
from symident.model.names import listing, quoted, require_decimal_point
from symident.model.queries import Keyword, Query, assignments
from symident.model.query_text import ParseTree
from symident.model.stated_zeros import reminder
from symident.model.term_reader import TermReader

MAX_SIZE = 200_000

_HEADS = {"p": "P", "pr": "P", "e": "E", "or": "OR", "logor": "logOR", "logit": "logit"}
_HEADS |= {"nie": "NIE", "nde": "NDE"}
_HEADS |= {name.lower(): name for name in ex.FUNCTIONS}


class Resolver(TermReader):
    """Resolves a whole quantity."""

    def resolve(self) -> Query:
        query = self._query()
        names = self._names().union(query.nodes if query.restriction else ())
        return replace(query, counted=frozenset(self.counted), names=names, syntax=self.syntax)

    def _names(self) -> frozenset[str]:
        nodes = self.spec.nodes
        called = map(query_text.head, self.tree.find_data("call"))
        vectors = (name for name in called if name in nodes and nodes[name].dimension)
        return frozenset((*self.syntax.words, *vectors))

    def _query(self) -> Query:
        spec, tree = self.spec, self.tree
        laws: dict[Keyword, tuple[str, ...]] = {
            "target": tuple(name for name in spec.variables if name not in spec.selectors),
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
            return Query(self.syntax.typed, ranging)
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
        if tree.data == "name" and self._is_parameter(self.word(tree)):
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
        if tree.data == "case":
            require_decimal_point(self.text, tree.children[0].meta.end_pos)
        if word and self.syntax.is_claim:
            hint = did_you_mean(word, (*self.spec.parameters, *self.spec.intervals))
            return self.error(
                f"This is not a quantity, since {word} is not declared.{hint} Declare a new "
                f'parameter under [parameters], with its range: {word} = "(-inf, inf)".',
                tree,
            )
        outcome, dot, _ = word.partition(".")
        if dot and outcome in self.spec.variables and not self.spec.nodes[outcome].family:
            node = self.spec.nodes[outcome]
            causes = ", ".join(map(quoted, node.parents))
            mean = f"E[{quoted(outcome)} | {causes}]" if causes else f"E[{quoted(outcome)}]"
            return self.error(
                f"This is not a quantity, since {outcome} has no family. Declare one under "
                f"[variables], or ask for {mean}, which `fit` gives as a regression.",
                tree,
            )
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
            if argument in (0, 1):
                message = f"logit needs a number strictly between 0 and 1.{reminder(self.spec)}"
                raise self.error(message, tree)
            head, argument = "log", ex.combine("/", argument, ex.subtract(Fraction(1), argument))
        if head in ("log", "sqrt") and isinstance(argument, Fraction) and argument <= 0:
            raise self.error(f"{head} needs a positive number.{reminder(self.spec)}", tree)
        return Apply(head, (argument,))
