"""Read a graph written in dagitty or DOT syntax, and write a name so that it is read back.

Text with no `digraph` around it is dagitty's, in which commas and semicolons are like spaces.
"""

import re
import unicodedata
from itertools import pairwise, product
from typing import Any

from lark import Token, Tree

from symident.errors import InputError, LimitError
from symident.model.dot import is_dot, read_dot
from symident.model.drawing import Drawing
from symident.model.graph_syntax import oriented, parse, read_attributes, unquote
from symident.model.names import clean
from symident.model.query_text import ParseTree

MAX_TEXT = 500_000

_GRAMMAR = r"""
start: _statement*
_statement: chain | option
chain: _end (ARROW _end)* attributes*
_end: node | group
group: "{" _statement* "}"
attributes: "[" attribute* "]"
_id: WORD | STRING
_value: _id | NEGATIVE | MARKUP

STRING: /"(?:[\\]"|[^"])*+"/ | /'[^'\n]*'/ | /`[^`\n]*`/
%ignore /[\s;,]+/
"""
_KINDS = {"dag", "digraph", "graph", "pdag", "mag", "pag"}
_OF_DAGITTY = {"pos", "latent", "exposure", "outcome", "adjusted"}
_OLD_STATUS = re.compile(r"[ \t]*\S+ +([1EOAU]+|([1EOAU]+ +)?@\S+)\s*")


def read_text(text: str) -> Drawing:
    """Read dagitty or DOT text, with or without its `dag { }` or `digraph { }` wrapper."""
    if len(text) > MAX_TEXT:
        raise LimitError(f"The graph's text is longer than the limit of {MAX_TEXT:,} characters.")
    text = unicodedata.normalize("NFC", text)
    if is_dot(text):
        return read_dot(text)
    if _is_old_dagitty(text):
        raise InputError(
            "This looks like dagitty's old format, a list of nodes and then of their children. "
            "Load it in dagitty and copy the model code again, or write the edges as A -> B."
        )
    reader = _Reader(Drawing(text=text))
    reader.block(reader.unwrap(parse(_GRAMMAR, text).children))
    return reader.drawing


def write_name(name: str) -> str:
    """Write a node's name so that `read_text` reads it back."""
    if re.fullmatch(r"[\w.]+", name) and name.lower() not in _KINDS:
        return name
    return f"`{name}`" if re.search(r'["\\]', name) else f'"{name}"'


def _is_old_dagitty(text: str) -> bool:
    """Recognise lines of nodes, each with any status, and then lines of a node and its children."""
    bare = re.sub(r"(#|//).*", "", text)
    if re.search("[<>{→←↔\"'`]|--", bare):
        return False
    lines = [line for line in bare.splitlines() if line.strip()]
    first_words = [line.split()[0] for line in lines if "[" not in line]
    has_status = len(lines) > 1 and any(map(_OLD_STATUS.fullmatch, lines))
    has_children = any(len(line.split()) > 1 for line in lines)
    return has_status or (has_children and len(set(first_words)) < len(first_words))


def _lone(statement: ParseTree) -> Any:
    """Return the one node's token, or the one group, that a statement starts with and ends at."""
    ends = [c for c in statement.children if not (isinstance(c, Tree) and c.data == "attributes")]
    if statement.data != "chain" or len(ends) != 1:
        return None
    return ends[0].children[0] if ends[0].data == "node" else ends[0]


def _keyword(statement: ParseTree) -> str:
    token = _lone(statement)
    return token.lower() if isinstance(token, Token) and token.type == "WORD" else ""


class _Reader:
    def __init__(self, drawing: Drawing) -> None:
        self.drawing = drawing

    def unwrap(self, statements: list[ParseTree]) -> list[ParseTree]:
        """Strip `[strict] KIND [NAME] { ... }` from around the statements."""
        rest = statements[1:] if statements and _keyword(statements[0]) == "strict" else statements
        kind = _keyword(rest[0]) if rest else ""
        body = next((i for i, s in enumerate(rest[:3]) if isinstance(_lone(s), Tree)), None)
        if kind not in _KINDS - {"digraph"} or body is None:
            for word, group in pairwise(statements):
                if _keyword(word) in ("dag", "digraph") and isinstance(_lone(group), Tree):
                    message = "Something comes before the graph. Move it inside; a remark needs #."
                    raise InputError(message, self.drawing.text, statements[0].meta.start_pos)
            return statements
        start = _lone(rest[0]).start_pos
        if kind != "dag":
            message = (
                f"A {kind} is not a directed acyclic graph, and its edges mean something else. "
                "Check each dag that it stands for."
            )
            raise InputError(message, self.drawing.text, start, len(kind))
        if body + 1 < len(rest):
            message = f"Something follows the closing brace of this {kind}. Move it inside."
            raise InputError(message, self.drawing.text, start, len(kind))
        return list(_lone(rest[body]).children)

    def block(self, statements: list[ParseTree]) -> list[str]:
        """Add a run of statements to the drawing, and return the nodes that they name."""
        members: list[str] = []
        self._refuse_ambiguous_commas(statements)
        for statement in (s for s in statements if s.data == "chain"):
            attributes = read_attributes(statement, self.drawing.text, _lone(statement) is None)
            word = _keyword(statement)
            if attributes and word in ("node", "edge") and not attributes.keys() <= _OF_DAGITTY:
                message = (
                    f"{word} [...] sets defaults only in DOT. Put digraph {{ }} around the text."
                )
                raise InputError(message, self.drawing.text, statement.meta.start_pos, len(word))
            if not (attributes and word == "graph"):
                members += self._chain(statement, attributes)
        return list(dict.fromkeys(members))

    def _refuse_ambiguous_commas(self, statements: list[ParseTree]) -> None:
        text = self.drawing.text
        for left, right in pairwise(s for s in statements if s.data == "chain"):
            gap = text[left.meta.end_pos : right.meta.start_pos]
            if gap.strip() == "," and (_lone(left) is None) != (_lone(right) is None):
                raise InputError(
                    "This comma is ambiguous. Write {A B} -> C for several edges, or ; before a "
                    "node alone.",
                    text,
                    left.meta.end_pos + gap.index(","),
                )

    def _chain(self, chain: ParseTree, attributes: dict[str, str]) -> list[str]:
        arrows = [child for child in chain.children if isinstance(child, Token)]
        ends = [
            self.block(end.children) if end.data == "group" else [self._node(end)]
            for end in chain.children[: 2 * len(arrows) + 1 : 2]
        ]
        if not arrows:
            for name in ends[0]:
                self.drawing.add_node(name, attributes)
        for left, token, right in zip(ends, arrows, ends[1:], strict=False):
            for a, b in product(left, right):
                tail, arrow, head = oriented(a, token, b)
                self.drawing.positions[tail, head] = token.start_pos or 0
                self.drawing.add_edge(tail, arrow, head, attributes)
        return [name for end in ends for name in end]

    def _node(self, node: ParseTree) -> str:
        token = node.children[0]
        if len(node.children) > 1:
            message = 'A name that holds ":" needs quotes.'
            raise InputError(message, self.drawing.text, token.start_pos, len(token) + 1)
        name = clean(unquote(token))
        if name not in self.drawing.nodes:
            self.drawing.positions[name] = token.start_pos + (token.type == "STRING")
            self.drawing.add_node(name, {})
        return name
