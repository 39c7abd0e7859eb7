"""The words, attributes and syntax errors that dagitty and DOT have in common."""

import re
from functools import cache

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken

from symident.errors import InputError, LimitError, did_you_mean
from symident.model.query_text import ParseTree

MAX_DEPTH = 50

_COMMON = r"""
node: _id (":" _id)*
attribute: _id ("=" _value)?
option: _id "=" _value

WORD: /[\w.]+\*?/
NEGATIVE: /-[\d.]+/
MARKUP: /<(?!-)(?:[^<>]|<[^<>]*>)*>/
ARROW: /<->|->|<-|--|→|←|↔/
%ignore /(#|\/\/)[^\n]*/
%ignore /\/\*.*?\*\//s
"""
_ARROWS = {"→": "->", "←": "<-", "↔": "<->"}
_MODEL_KEYS = {"latent", "monotone", "query", "known", "variables", "indicators"}
_FLAGS = (
    *("latent", "unobserved", "exposure", "source", "outcome", "target", "adjusted", "selected"),
    *"lueoas",
)


def parse(grammar: str, text: str) -> ParseTree:
    """Return the tree of a text, in a grammar that builds on the common rules."""
    parser, depth, token = _parser(grammar).parse_interactive(text), 0, None
    try:
        for token in parser.iter_parse():
            depth += (token.type == "LBRACE") - (token.type == "RBRACE")
            if depth > MAX_DEPTH:
                message = f"Braces are nested more than {MAX_DEPTH} deep, which is the limit."
                raise LimitError(message)
        tree: ParseTree = parser.feed_eof(token)
    except (UnexpectedCharacters, UnexpectedToken) as error:
        raise _syntax_error(text, error) from None
    for option in tree.find_data("option"):
        key = unquote(option.children[0]).lower()
        if key in _MODEL_KEYS:
            message = (
                f'`{key}` is a key of a TOML model, beside graph = "...". In a graph it would be '
                "ignored."
            )
            raise InputError(message, text, option.meta.start_pos, len(key))
    return tree


def oriented(left: str, token: Token, right: str) -> tuple[str, str, str]:
    """Return an edge's tail, its arrow in plain characters, and its head."""
    arrow = _ARROWS.get(token, str(token))
    return (right, "->", left) if arrow == "<-" else (left, arrow, right)


def read_attributes(statement: ParseTree, text: str, on_edge: bool) -> dict[str, str]:
    """Return the attributes in a statement's square brackets. A bare flag has the value yes."""
    brackets: list[ParseTree] = [
        child
        for child in statement.children
        if isinstance(child, Tree) and child.data == "attributes"
    ]
    pairs = [[*map(unquote, pair.children)] for each in brackets for pair in each.children]
    for written, *value in pairs:
        key = written.lower()
        if (key not in _FLAGS and not value) or (
            on_edge and key in ("latent", "unobserved", "observed")
        ):
            hint = "" if on_edge else did_you_mean(key, (flag for flag in _FLAGS if flag[1:]))
            place = "on an edge" if on_edge else "here"
            message = f"[{key}] means nothing {place}.{hint} A latent is marked as U [latent]."
            raise InputError(message, text, statement.meta.end_pos - 1)
    return {pair[0]: pair[-1] if len(pair) > 1 else "yes" for pair in pairs}


def unquote(token: Token) -> str:
    """Return a name or value without its quotes. DOT may join several strings with +."""
    if token.type != "STRING":
        return str(token)
    if token[0] != '"':
        return str(token[1:-1])
    pieces = re.findall(r'"((?:\\"|[^"])*+)"', token)
    return re.sub(r"\\\r?\n", "", "".join(pieces)).replace('\\"', '"')


@cache
def _parser(grammar: str) -> Lark:
    return Lark(grammar + _COMMON, parser="lalr", propagate_positions=True)


def _syntax_error(text: str, error: UnexpectedCharacters | UnexpectedToken) -> InputError:
    if isinstance(error, UnexpectedToken) and error.token.type == "$END":
        message = "The graph ends too soon. Finish the last edge, and close every { and [."
        return InputError(message, text, len(text))
    start = error.pos_in_stream or 0
    if text[start] in "\"'`":
        return InputError("This quotation mark is never closed.", text, start)
    if text[start] in "“”":
        return InputError('Use straight quotation marks (") around a name.', text, start)
    before = re.split(r"[\s;,{}>]", text[max(0, start - 80) : start])[-1]
    after = re.split(r"->|<-|[\s;,{}\[]", text[start : start + 80])[0]
    if before and re.search(r"\w", after) and text[start] not in "<>=":
        message = f'A name that holds "{text[start]}" needs quotes. Write "{before}{after}".'
        return InputError(message, text, start - len(before), len(before + after))
    message = "The graph cannot be read from here. Write edges as A -> B, A <- B or A <-> B."
    return InputError(message, text, start)
