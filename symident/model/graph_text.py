"""Read a graph written in dagitty or DOT syntax, or held by networkx.

One grammar serves both syntaxes. Whatever would change the meaning of the graph if it were
ignored (an undirected edge, a selection node, an invisible edge) is refused.
"""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise
from typing import Any

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken

from symident.errors import InputError, LimitError, did_you_mean
from symident.model.names import clean

MAX_NODES = 5_000
MAX_EDGES = 50_000
MAX_TEXT = 500_000
MAX_DEPTH = 50

_GRAMMAR = r"""
start: _statement*
_statement: chain | option
option: _id "=" _value
chain: _end (ARROW _end)* attributes*
_end: node | group
node: _id (":" _id)*
group: "{" _statement* "}"
attributes: "[" attribute* "]"
attribute: _id ("=" _value)?
_id: WORD | STRING
_value: _id | NEGATIVE | MARKUP

WORD: /[\w.]+\*?/
NEGATIVE: /-[\d.]+/
MARKUP: /<(?:[^<>]|<[^<>]*>)*>/
STRING: /"(?:[\\]"|[^"])*+"/ | /'[^'\n]*'/ | /`[^`\n]*`/
ARROW: /<->|->|<-|--|→|←|↔/
%ignore /[\s;,]+/
%ignore /(#|\/\/)[^\n]*/
%ignore /\/\*.*?\*\//s
"""
_ARROWS = {"→": "->", "←": "<-", "↔": "<->"}
_KINDS = {"dag", "digraph", "graph", "pdag", "mag", "pag"}
_MODEL_KEYS = {"latent", "monotone", "query", "known", "variables", "indicators"}
_FLAGS = [
    "latent",
    "unobserved",
    "exposure",
    "source",
    "outcome",
    "target",
    "adjusted",
    "selected",
    "l",
    "u",
    "e",
    "o",
    "a",
    "s",
]
_OLD_DAGITTY = re.compile(r"\s*(?:\S+ [1EOAU]+(?: @\S+)?[ \r]*\n){2,}+[ \r]*\n\S")
_NO = {"no", "false", "0"}
_UNDIRECTED = (
    "An undirected edge is ambiguous: some tools mean a latent parent by it, others an unknown "
    "direction. Write <-> for a latent parent, or -> for a cause."
)


@dataclass
class Drawing:
    """A graph as it was written, before its nodes are given roles."""

    nodes: dict[str, bool] = field(default_factory=dict)
    """Each node in order of appearance, and whether it is marked latent."""
    edges: dict[tuple[str, str], None] = field(default_factory=dict)
    bidirected: dict[tuple[str, str], None] = field(default_factory=dict)
    text: str = ""
    positions: dict[str | tuple[str, str], int] = field(default_factory=dict)

    def error(self, message: str, at: str | tuple[str, str]) -> InputError:
        """Return an error that points at a node or an edge, if the graph came as text."""
        if at not in self.positions:
            return InputError(message)
        return InputError(message, self.text, self.positions[at], len(at))

    def add_node(self, name: str, attributes: Mapping[str, str]) -> None:
        def flagged(*keys: str) -> bool:
            return any(attributes.get(key, "no") not in _NO for key in keys)

        if flagged("selected", "s"):
            raise self.error(
                f"{name} is marked as a selection node, which symident does not model. Remove the "
                "mark, or draw the selection as a response indicator.",
                name,
            )
        latent = flagged("latent", "l", "unobserved", "u") or attributes.get("observed") in _NO
        self.nodes[name] = self.nodes.get(name, False) or latent
        if len(self.nodes) > MAX_NODES:
            raise LimitError(f"The graph has more than {MAX_NODES:,} nodes, which is the limit.")

    def add_edge(self, tail: str, arrow: str, head: str, attributes: Mapping[str, str]) -> None:
        direction = attributes.get("dir", attributes.get("arrowhead"))
        if arrow == "--" or direction == "none":
            raise self.error(_UNDIRECTED, (tail, head))
        if "invis" in attributes.get("style", ""):
            raise self.error(
                f"The edge from {tail} to {head} is invisible. Delete it if it is only for "
                "layout, or make it visible if it is a cause.",
                (tail, head),
            )
        if arrow == "<->" or direction == "both":
            self.bidirected[min(tail, head), max(tail, head)] = None
        else:
            self.edges[(head, tail) if direction == "back" else (tail, head)] = None
        if len(self.edges) + len(self.bidirected) > MAX_EDGES:
            raise LimitError(f"The graph has more than {MAX_EDGES:,} edges, which is the limit.")


def read_networkx(graph: Any) -> Drawing:
    """Read a directed networkx graph, with the attributes that DOT would carry."""
    if not graph.is_directed():
        raise InputError("The networkx graph is undirected. Pass a DiGraph.")

    def plain(data: Mapping[Any, Any]) -> dict[str, str]:
        return {str(key).lower(): str(value).lower() for key, value in data.items()}

    drawing = Drawing()
    for node, data in graph.nodes(data=True):
        if clean(node) in drawing.nodes:
            raise InputError(f"Two nodes of the networkx graph are both written {clean(node)}.")
        drawing.add_node(clean(node), plain(data))
    for tail, head, data in graph.edges(data=True):
        drawing.add_edge(clean(tail), "->", clean(head), plain(data))
    return drawing


def read_text(text: str) -> Drawing:
    """Read dagitty or DOT text, with or without its `dag { }` or `digraph { }` wrapper."""
    if len(text) > MAX_TEXT:
        raise LimitError(f"The graph's text is longer than the limit of {MAX_TEXT:,} characters.")
    text = unicodedata.normalize("NFC", text)
    if _OLD_DAGITTY.match(text) and not re.search("[<>{→←↔]", text):
        raise InputError(
            "This looks like dagitty's old format, a list of nodes and then of their children. "
            "Load it in dagitty and copy the model code again, or write the edges as A -> B."
        )
    try:
        statements = _parse(text).children
    except (UnexpectedCharacters, UnexpectedToken) as error:
        raise _syntax_error(text, error) from None
    reader = _Reader(Drawing(text=text))
    reader.block(reader.unwrap(statements), {"node": {}, "edge": {}})
    return reader.drawing


def write_name(name: str) -> str:
    """Write a node's name so that `read_text` reads it back."""
    if re.fullmatch(r"[\w.]+", name) and name.lower() not in _KINDS:
        return name
    return f"`{name}`" if re.search(r'["\\]', name) else f'"{name}"'


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr", propagate_positions=True)


def _parse(text: str) -> Any:
    parser, depth, token = _parser().parse_interactive(text), 0, None
    for token in parser.iter_parse():
        depth += (token.type == "LBRACE") - (token.type == "RBRACE")
        if depth > MAX_DEPTH:
            raise LimitError(f"Braces are nested more than {MAX_DEPTH} deep, which is the limit.")
    return parser.feed_eof(token)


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


def _unquote(token: Any) -> str:
    if token.type != "STRING":
        return str(token)
    inner = str(token[1:-1])
    return inner.replace('\\"', '"') if token[0] == '"' else inner


def _lone(statement: Any) -> Any:
    """Return the one node's token, or the one group, that a statement starts with and ends at."""
    ends = [c for c in statement.children if not (isinstance(c, Tree) and c.data == "attributes")]
    if statement.data != "chain" or len(ends) != 1:
        return None
    return ends[0].children[0] if ends[0].data == "node" else ends[0]


def _keyword(statement: Any) -> str:
    token = _lone(statement)
    return token.lower() if isinstance(token, Token) and token.type == "WORD" else ""


class _Reader:
    def __init__(self, drawing: Drawing) -> None:
        self.drawing = drawing
        self.dot = False

    def unwrap(self, statements: list[Any]) -> list[Any]:
        """Strip `[strict] KIND [NAME] { ... }` from around the statements."""
        rest = statements[1:] if statements and _keyword(statements[0]) == "strict" else statements
        kind = _keyword(rest[0]) if rest else ""
        body = next((i for i, s in enumerate(rest[:3]) if isinstance(_lone(s), Tree)), None)
        if kind not in _KINDS or body is None:
            for word, group in pairwise(statements):
                if _keyword(word) in ("dag", "digraph") and isinstance(_lone(group), Tree):
                    message = "Something comes before the graph. Delete it, or start it with #."
                    raise InputError(message, self.drawing.text, statements[0].meta.start_pos)
            return statements
        start = _lone(rest[0]).start_pos
        if kind not in ("dag", "digraph"):
            message = f"A {kind} is not a directed acyclic graph. Write dag {{ }} or digraph {{ }}."
            raise InputError(message, self.drawing.text, start, len(kind))
        if body + 1 < len(rest):
            message = f"Something follows the closing brace of this {kind}. Move it inside."
            raise InputError(message, self.drawing.text, start, len(kind))
        self.dot = kind == "digraph"
        return list(_lone(rest[body]).children)

    def block(self, statements: list[Any], outer: Mapping[str, dict[str, str]]) -> list[str]:
        """Add a run of statements to the drawing, and return the nodes that they name."""
        defaults = dict(outer)
        members: list[str] = []
        previous = ""
        self._refuse_misreadings(statements)
        for statement in statements:
            word = _keyword(statement)
            attributes = self._attributes(statement)
            names_subgraph = previous == "subgraph" and isinstance(_lone(statement), Token)
            previous = word if self.dot else ""
            if word in ("node", "edge", "graph") and (self.dot or (attributes and word == "graph")):
                defaults[word] = defaults.get(word, {}) | attributes
            elif statement.data == "chain" and previous != "subgraph" and not names_subgraph:
                members += self._chain(statement, attributes, defaults)
        return list(dict.fromkeys(members))

    def _refuse_misreadings(self, statements: list[Any]) -> None:
        text = self.drawing.text
        for statement in statements:
            key = _unquote(statement.children[0]).lower() if statement.data == "option" else ""
            if key in _MODEL_KEYS:
                message = (
                    f'`{key}` is a key of a TOML model, beside graph = "...". In a graph it would '
                    "be ignored."
                )
                raise InputError(message, text, statement.meta.start_pos, len(key))
        for left, right in pairwise(s for s in statements if s.data == "chain"):
            gap = text[left.meta.end_pos : right.meta.start_pos]
            if gap.strip() == "," and (_lone(left) is None) != (_lone(right) is None):
                raise InputError(
                    "This comma is ambiguous. Write {A B} -> C for several edges, or ; before a "
                    "node alone.",
                    text,
                    left.meta.end_pos + gap.index(","),
                )

    def _chain(
        self,
        chain: Any,
        attributes: dict[str, str],
        defaults: Mapping[str, dict[str, str]],
    ) -> list[str]:
        arrows = [child for child in chain.children if isinstance(child, Token)]
        ends = [
            self.block(end.children, defaults)
            if end.data == "group"
            else [self._node(end, defaults["node"])]
            for end in chain.children[: 2 * len(arrows) + 1 : 2]
        ]
        if not arrows:
            for name in ends[0]:
                self.drawing.add_node(name, attributes)
        for left, token, right in zip(ends, arrows, ends[1:], strict=False):
            arrow = _ARROWS.get(token, str(token))
            tails, heads = (right, left) if arrow == "<-" else (left, right)
            for tail in tails:
                for head in heads:
                    self.drawing.positions[tail, head] = token.start_pos or 0
                    self.drawing.add_edge(tail, arrow, head, defaults["edge"] | attributes)
        return [name for end in ends for name in end]

    def _node(self, node: Any, defaults: Mapping[str, str]) -> str:
        token = node.children[0]
        if self.dot and token.lower() == "subgraph":
            message = "An edge cannot end at a named subgraph. List its nodes in braces."
            raise InputError(message, self.drawing.text, token.start_pos, len(token))
        if len(node.children) > 1 and not self.dot:  # In DOT the rest names a port.
            message = 'A name that holds ":" needs quotes.'
            raise InputError(message, self.drawing.text, token.start_pos, len(token) + 1)
        name = clean(_unquote(token))
        if name not in self.drawing.nodes:
            self.drawing.positions[name] = token.start_pos + (token.type == "STRING")
            self.drawing.add_node(name, defaults)
        return name

    def _attributes(self, statement: Any) -> dict[str, str]:
        pairs = [
            [_unquote(token).lower() for token in attribute.children]
            for child in statement.children
            if isinstance(child, Tree) and child.data == "attributes"
            for attribute in child.children
        ]
        on_edge = statement.data == "chain" and _lone(statement) is None
        for key, *value in pairs:
            if (key not in _FLAGS and not value) or (
                on_edge and key in ("latent", "unobserved", "observed")
            ):
                hint = "" if on_edge else did_you_mean(key, (flag for flag in _FLAGS if flag[1:]))
                place = "on an edge" if on_edge else "here"
                message = f"[{key}] means nothing {place}.{hint} Mark a latent as U [latent]."
                raise InputError(message, self.drawing.text, statement.meta.end_pos - 1)
        return {pair[0]: pair[-1] if len(pair) > 1 else "yes" for pair in pairs}
