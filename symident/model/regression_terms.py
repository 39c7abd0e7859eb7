"""Expand the right side of a regression into its terms, as R's `terms.formula` does.

The operators are those of Wilkinson and Rogers (1973). A form that R would read in a way that its
writer cannot have meant, such as X^2 for X alone, is refused.
"""

import itertools
from collections.abc import Iterable, Mapping, Sequence

from symident.errors import LimitError
from symident.model import query_text
from symident.model.names import unspaced
from symident.model.query_text import ParseTree

MAX_TERMS = 500

Term = dict[str, ParseTree]
"""The names that a term multiplies, each with the tree that writes it."""

_SIGNS = {"+": 1, "-": -1}
_OPERATORS = ("sum", "signed", "product", "nesting", "interaction", "power")


class Expansion(query_text.TreeReader):
    """A formula's `terms`, with the empty one first if it has an intercept, and its `offsets`.

    `sums` gives the names that stand for a sum of others, as a group does.
    """

    def __init__(
        self, text: str, tree: ParseTree, sums: Mapping[str, Sequence[str]] | None = None
    ) -> None:
        self.text, self._sums = text, sums or {}
        self.names: Term = {}
        """Every name that is written, in order, even if its terms are then removed."""
        self._has_intercept = True
        self.offsets: dict[str, ParseTree] = {}
        terms = self._terms(tree, 1)
        self.terms: list[Term] = [{}, *terms] if self._has_intercept else terms

    def _terms(self, tree: ParseTree, sign: int = 0) -> list[Term]:
        """Expand a part that the outer sums add (1) or remove (-1), or an inner part (0)."""
        if tree.data not in _OPERATORS:
            return self._single(tree, sign)
        if tree.data == "signed":
            operator, operand = tree.children
            terms = self._terms(operand, sign * _SIGNS[operator])
            if operator == "-" and (terms or not sign):
                raise self.error(
                    "In a regression - removes a term from those before it, as in A*B - B, and "
                    "this one has none before it. For the negative of a variable, write I(-X).",
                    tree,
                )
            return terms
        if tree.data == "power":
            return self._power(tree)
        if tree.data in ("sum", "product"):
            operands = query_text.operands_of(tree)
        else:
            operands = [("%in%" if tree.data == "nesting" else ":", part) for part in tree.children]
        terms = self._terms(operands[0][1], sign if tree.data == "sum" else 0)
        for operator, operand in operands[1:]:
            more = self._terms(operand, sign * _SIGNS.get(operator, 0))
            if operator not in _SIGNS and not (terms and more):
                raise self.error(f"One side of {operator} has no term left.", tree)
            terms = self._joined(terms, operator, more, tree)
        return terms

    def _joined(
        self, left: list[Term], sign: str, right: list[Term], tree: ParseTree
    ) -> list[Term]:
        if sign == "+":
            return self._distinct(left + right, tree)
        if sign == "-":
            removed = set(map(frozenset, right))
            return [term for term in left if frozenset(term) not in removed]
        if sign == "/":
            return self._distinct(left + [_merged(left) | term for term in right], tree)
        if sign == "%in%":
            return self._distinct((self._in_order(term | _merged(right)) for term in left), tree)
        crossed = self._distinct((a | b for a, b in itertools.product(left, right)), tree)
        return crossed if sign == ":" else self._distinct(left + right + crossed, tree)

    def _power(self, tree: ParseTree) -> list[Term]:
        base, degree = self._terms(tree.children[0]), self.word(tree.children[1])
        if len(base) < 2:
            raise self.error(
                "In a regression ^ crosses terms, so R reads X^2 as X. For a power of a variable, "
                "write I( ), as in I(X^2).",
                tree,
            )
        if not (degree.isdecimal() and len(degree) < 9 and int(degree) >= 2):
            raise self.error(
                "In a regression ^ takes a whole number from 2: (A + B + C)^2 has the main effects "
                "and each interaction of two.",
                tree,
            )
        terms = base
        for _ in range(min(int(degree), len(base)) - 1):
            terms = self._joined(base, ":", terms, tree)
        return sorted(map(self._in_order, terms), key=len)

    def _single(self, tree: ParseTree, sign: int) -> list[Term]:
        """Only the outer sums may hold an intercept or an offset, which give no term."""
        word = self.word(tree)
        if sign and tree.data == "number" and word in ("0", "1"):
            self._has_intercept = (sign > 0) == (word == "1")
            return []
        if tree.data == "call" and tree.children[0] == "offset":
            if not sign:
                raise self.error("An offset cannot be part of an interaction.", tree)
            if sign < 0:
                raise self.error(
                    "R adds an offset whatever sign stands before it. Put the sign inside: "
                    "+ offset(-Z) subtracts Z, and + offset(Z) adds it.",
                    tree,
                )
            self.offsets.setdefault(unspaced(word), tree)
            return []
        if tree.data not in ("name", "call", "relation"):
            raise self.error(
                "This is not a term. In a regression, 0 and 1 stand alone and set the intercept. "
                "Arithmetic goes inside I( ), as in I(2*X).",
                tree,
            )
        name = word if tree.data == "name" else unspaced(word)
        name = f"({name})" if tree.data == "relation" else name
        names = self._sums.get(name, [name])
        for each in names:
            self.names.setdefault(each, tree)
        return [{each: tree} for each in names]

    def _in_order(self, term: Term) -> Term:
        return {name: term[name] for name in self.names if name in term}

    def _distinct(self, terms: Iterable[Term], tree: ParseTree) -> list[Term]:
        kept: dict[frozenset[str], Term] = {}
        for term in terms:
            kept.setdefault(frozenset(term), term)
            if len(kept) > MAX_TERMS:
                message = f"A regression may have at most {MAX_TERMS} terms."
                raise self.error(message, tree, LimitError)
        return list(kept.values())


def _merged(terms: list[Term]) -> Term:
    return {name: tree for term in terms for name, tree in term.items()}
