"""The grammar of queries and families. Text is parsed into a tree here, and is never run."""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cache, cached_property, lru_cache
from typing import Any, Protocol

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken
from lark.tree import Meta

from symident.errors import InputError, LimitError
from symident.model.expressions import MAX_DIGITS
from symident.model.names import PLAIN, listing, quoted, require_decimal_point, unspaced

MAX_LENGTH = 20_000
MAX_DEPTH = 50
MAX_CALL_DEPTH = 8
"""The limit where each function doubles the work: in a family, and for logit anywhere."""
NO_INTERACTION = "no_interaction"

_GRAMMAR = rf"""
?relation: side (COMPARE side)?
?side: sum
     | "~" sum -> formula
?sum: product (ADD product)*
?product: nesting (MULTIPLY nesting)*
?nesting: interaction ("%in%" interaction)*
?interaction: signed (":" signed)*
?signed: ADD signed | power
?power: atom (("^" | "**") signed)?
?atom: NUMBER -> number
     | NAME -> name
     | QUOTED -> name
     | "(" relation ")"
     | "[" terms "]" -> list
     | NAME "(" terms ("|" terms)? ")" -> call
     | NAME "[" terms ("|" terms)? "]" -> call
     | QUOTED "[" terms "]" -> call
terms: relation ("," relation)*

NAME: /{PLAIN}(?!\|\|_)/
QUOTED: /`[^`]+`|"[^"]+"|'[^']+'/
NUMBER: /([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?/
COMPARE: /==|!=|<=|>=|=|<|>/
ADD: /[+-]/
MULTIPLY: /\*(?!\*)|\//
%ignore /\s+/
"""

_STATEMENTS = r"""
?statement: relation | chain | independence
chain: side COMPARE side (COMPARE side)+
independence: terms ("_||_" | "⊥" | "⟂" | "⫫" | "⊥⊥") terms ("|" terms)?
%override terms: union ("," union)*
?union: relation ("or" relation)*
%extend atom: "(" relation ("," relation)+ ")" -> case
"""
"""What a query or a known statement may hold, and a family may not."""
_STATEMENT_MARK = r"\|\||[⊥⟂⫫]|\bor\b|[<=>].*[<=>]"


class ParseTree(Protocol):
    """A `lark.Tree`. Which of its children are trees, and which tokens, its rule says."""

    data: str
    children: list[Any]

    @property
    def meta(self) -> Meta: ...

    def find_data(self, data: str) -> Iterator["ParseTree"]: ...

    def iter_subtrees(self) -> Iterator["ParseTree"]: ...


@dataclass(frozen=True)
class Syntax:
    """A query or a statement, parsed. It means nothing until it is resolved against a model."""

    typed: str
    text: str
    """The same with backticks around awkward parameters. The tree's positions refer to this."""
    tree: ParseTree = field(compare=False, repr=False)

    @classmethod
    def of(cls, text: str, parameters: tuple[str, ...] = ()) -> "Syntax":
        typed = tidy(text)
        text = _with_parameters_quoted(typed, parameters)
        return cls(typed, text, parse(text, is_statement=True))

    @property
    def is_claim(self) -> bool:
        """Whether it is true or false of a law, as an equation is and a quantity is not."""
        is_call = self.tree.data == "call" and head(self.tree).lower() == NO_INTERACTION
        return is_call or self.tree.data in ("relation", "chain", "independence")

    def with_members(self, groups: Mapping[str, tuple[str, ...]]) -> "Syntax":
        """Return the same with its variables in place of each group that stands as a term."""
        terms = (term for terms in self.tree.find_data("terms") for term in terms.children)
        named = [term for term in terms if term.data == "name" and head(term) in groups]
        text = self.text
        for term in sorted(named, key=lambda term: -term.meta.start_pos):
            members = ", ".join(map(quoted, groups[head(term)]))
            text = text[: term.meta.start_pos] + members + text[term.meta.end_pos :]
        return Syntax(self.typed, text, parse(text, is_statement=True)) if named else self

    @cached_property
    def words(self) -> tuple[str, ...]:
        """Each name that stands alone, as often as it is written."""
        return tuple(word(self.text, tree) for tree in self.tree.find_data("name"))


def tidy(text: str) -> str:
    """Return a query's text in the form that positions in its tree refer to."""
    if len(text) > MAX_LENGTH:
        raise LimitError(f"A query may have at most {MAX_LENGTH:,} characters.")
    return unicodedata.normalize("NFC", text).replace("\N{MINUS SIGN}", "-").strip()


@lru_cache(maxsize=4_096)
def parse(text: str, is_statement: bool = False) -> ParseTree:
    """Return the tree of a tidied query or equation. Callers share it, and must not change it."""
    if not text:
        raise InputError("The query is empty. Write one such as target, P(Y | X) or E[Y].")
    try:
        tree = _tree(text, is_statement)
    except (UnexpectedCharacters, UnexpectedToken) as error:
        if isinstance(error, UnexpectedToken) and error.token.type == "$END":
            advice = "Close every ( and [."
            if re.search(r"(\|_?|[⊥⟂⫫])$", text) and "(" not in text:
                advice = "Write an independence as A _||_ B | C."
            raise InputError(f"This ends too soon. {advice}", text, len(text)) from None
        start = error.pos_in_stream or 0
        require_decimal_point(text, start)
        raise InputError(
            "This cannot be read from here. Queries look like P(Y=1 | X=0), E[Y] or OR(X, Y); "
            "write * to multiply, and put `backticks` around a name or level with spaces.",
            text,
            start,
        ) from None
    layer = [tree]
    for _ in range(MAX_DEPTH):
        layer = [child for node in layer for child in node.children if isinstance(child, Tree)]
    if layer:
        raise LimitError(f"A query may be nested at most {MAX_DEPTH} deep.")
    if call_depth(tree, "logit") > MAX_CALL_DEPTH:
        raise LimitError(f"logit may be nested at most {MAX_CALL_DEPTH} deep.")
    return tree


def call_depth(tree: ParseTree, name: str = "") -> int:
    """Return how deep functions, or those of one name, are nested in a tree."""
    inner = (call_depth(child, name) for child in tree.children if isinstance(child, Tree))
    is_counted = tree.data == "call" and name in ("", tree.children[0].lower())
    return int(is_counted) + max(inner, default=0)


def word(text: str, tree: ParseTree) -> str:
    """Return a name without its quotes, or the text of any other tree."""
    if tree.data in ("name", "number"):
        return head(tree)
    return text[tree.meta.start_pos : tree.meta.end_pos]


def head(tree: ParseTree) -> str:
    """Return a name, a number or the name before a call's brackets, without any quotes."""
    token = tree.children[0]
    return str(token[1:-1].strip() if token.type == "QUOTED" else token)


def names_in(tree: ParseTree) -> set[str]:
    """Return the names that a tree holds, whether alone or before brackets."""
    return {head(part) for part in tree.iter_subtrees() if part.data in ("name", "call")}


class TreeReader:
    """What the readers of queries, families and regressions do alike with a text's tree."""

    text: str

    def word(self, tree: ParseTree) -> str:
        return word(self.text, tree)

    def component(self, tree: ParseTree) -> tuple[str, str]:
        """Return the name in X, X[1] or `a b`[1] without any quotes, and with its brackets."""
        name = head(tree)
        brackets = self.text[tree.children[0].end_pos : tree.meta.end_pos]
        return name, name + unspaced(brackets) if tree.data == "call" else name

    def only_argument(self, call: ParseTree) -> ParseTree:
        arguments = arguments_of(call)
        if len(arguments) != 1:
            raise self.error(f"{call.children[0]} takes one argument.", call)
        return arguments[0]

    def require_among(self, written: str, options: list[str], tree: ParseTree) -> None:
        if written not in options:
            raise self.error(f"Write {listing(options).replace(' and ', ' or ')} here.", tree)

    def error(
        self, message: str, tree: ParseTree, kind: type[InputError] = InputError
    ) -> InputError:
        start = tree.meta.start_pos
        return kind(message, self.text, start, tree.meta.end_pos - start)

    @contextmanager
    def pointing_at(self, tree: ParseTree) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise self.error(str(error), tree, type(error)) from None


def arguments_of(call: ParseTree) -> list[ParseTree]:
    """Return the terms inside a call's brackets, on both sides of any bar."""
    return [term for terms in call.children[1:] for term in terms.children]


def parts_of(call: ParseTree) -> tuple[list[ParseTree], list[ParseTree], list[ParseTree]]:
    """Return the terms before a call's bar, the conditions after it, and those inside do( )."""
    targets = call.children[1].children
    given = arguments_of(call)[len(targets) :]
    actions = [t for t in given if t.data == "call" and t.children[0].lower() == "do"]
    settings = [term for action in actions for term in action.children[1].children]
    return targets, [term for term in given if term not in actions], settings


def operands_of(tree: ParseTree) -> list[tuple[str, ParseTree]]:
    """Return the parts of a sum or a product, each with the sign before it, at first + or *."""
    signs = ["+" if tree.data == "sum" else "*", *tree.children[1::2]]
    return list(zip(signs, tree.children[::2], strict=True))


def number(text: str, max_digits: int = MAX_DIGITS) -> Fraction:
    """Read an integer, a decimal or a fraction exactly."""
    match = re.fullmatch(r"\s*[+-]?[0-9.]+(?:[eE]([+-]?[0-9]+)|\s*/\s*[0-9]+)?\s*", text)
    if match and (len(text) > max_digits or abs(float(match[1] or 0)) > max_digits):
        raise LimitError(f"A number may have at most {max_digits:,} digits.")
    try:
        if match:
            return Fraction(unspaced(text))
    except (ValueError, ZeroDivisionError):
        pass
    raise InputError(f'{text[:40]!r} is not a number. Write a fraction or a decimal: "2/3", 0.25.')


def _tree(text: str, is_statement: bool) -> Tree[Token]:
    """Most statements need only the smaller grammar, so the larger one is seldom compiled."""
    try:
        return _parser(is_statement=False).parse(text)
    except (UnexpectedCharacters, UnexpectedToken):
        if not is_statement or not re.search(_STATEMENT_MARK, text, re.DOTALL):
            raise
    return _parser(is_statement=True).parse(text)


@cache
def _parser(*, is_statement: bool) -> Lark:
    grammar, start = (
        (_GRAMMAR + _STATEMENTS, "statement") if is_statement else (_GRAMMAR, "relation")
    )
    return Lark(grammar, start=start, parser="lalr", propagate_positions=True)


def _with_parameters_quoted(text: str, parameters: tuple[str, ...]) -> str:
    """Put backticks around coefficients such as R_Y.M:T, so that users need not."""
    awkward = sorted((name for name in parameters if quoted(name) != name), key=len, reverse=True)
    if not awkward:
        return text
    pattern = rf"`[^`]*`|(?<![\w.])({'|'.join(map(re.escape, awkward))})(?![\w.:\[])"
    return re.sub(pattern, lambda match: f"`{match[1]}`" if match[1] else match[0], text)
