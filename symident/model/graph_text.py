"""Read a graph written in dagitty or DOT syntax.

A `digraph` is read as Graphviz reads it. A default such as `node [...]` holds for what is made
after it, within its braces, and a later value of an attribute replaces an earlier one. The two
syntaxes disagree on `A -> B, C -> D`, so a `digraph` that holds it is refused.
"""

import itertools
import unicodedata
from dataclasses import dataclass, field

from symident.errors import InputError, LimitError
from symident.model import graph_syntax
from symident.model.drawing import Drawing, check_size, marks_latent
from symident.model.graph_syntax import arrows_in, oriented, read_attributes, unquote
from symident.model.names import clean, listing
from symident.model.query_text import ParseTree

MAX_TEXT = 500_000


@dataclass
class _Scope:
    """The graph or a subgraph. One with a name can be opened again."""

    parent: "_Scope | None" = None
    defaults: dict[str, dict[str, str]] = field(default_factory=dict)
    members: dict[str, None] = field(default_factory=dict)
    subgraphs: dict[str, "_Scope"] = field(default_factory=dict)

    def default(self, kind: str) -> dict[str, str]:
        inherited = self.parent.default(kind) if self.parent else {}
        return inherited | self.defaults.get(kind, {})


def read_text(text: str) -> Drawing:
    """Read dagitty or DOT text, with or without its `dag { }` or `digraph { }` wrapper."""
    if len(text) > MAX_TEXT:
        raise LimitError(f"The graph's text is longer than the limit of {MAX_TEXT:,} characters.")
    return _Reader(unicodedata.normalize("NFC", text)).drawing


class _Reader:
    """Gathers the attributes of each node and edge, which are final only at the last brace."""

    def __init__(self, text: str) -> None:
        self.drawing = Drawing(text=text)
        self.nodes: dict[str, dict[str, str]] = {}
        self.edges: dict[tuple[str, str, str, str | int], dict[str, str]] = {}
        self.written_edges = 0
        self.is_dot = graph_syntax.is_dot(text)
        if self.is_dot:
            statements, self.is_strict = graph_syntax.dot_statements(text)
        else:
            statements, self.is_strict = graph_syntax.dagitty_statements(text), False
        self._body(statements, _Scope())
        for name, attributes in self.nodes.items() if self.is_dot else ():
            self.drawing.add_node(name, attributes)
        for (tail, arrow, head, _), attributes in self.edges.items():
            self.drawing.add_edge(tail, arrow, head, attributes)

    def _body(self, statements: list[ParseTree], scope: _Scope) -> None:
        if not self.is_dot:
            statements = graph_syntax.dagitty_chains(statements, self.drawing.text)
        for statement in statements:
            if statement.data == "defaults":
                attributes = read_attributes(statement, self.drawing.text)
                scope.defaults.setdefault(statement.children[0].lower(), {}).update(attributes)
            elif statement.data == "chain":
                self._chain(statement, scope)

    def _chain(self, chain: ParseTree, scope: _Scope) -> None:
        arrows, attributes = arrows_in(chain), read_attributes(chain, self.drawing.text)
        trees = chain.children[: 2 * len(arrows) + 1 : 2]
        ends = [self._end(tree, scope) for tree in trees]
        if not arrows and not self.is_dot:  # In dagitty, every statement about a node holds.
            for name in ends[0]:
                self.drawing.add_node(name, attributes)
        elif not arrows:
            # Graphviz draws nothing for attributes after braces, but a latent mark is plain.
            is_latent = marks_latent({key.lower(): value for key, value in attributes.items()})
            if trees[0].data == "subgraph":
                attributes = {"latent": "yes"} if is_latent else {}
            for name in ends[0]:
                self.nodes[name].update(attributes)
        for tree, names in zip(trees[1:-1], ends[1:-1], strict=True):
            if tree.data == "nodes" and len(names) > 1:
                raise InputError(
                    "This comma is ambiguous. Write ; if it ends a statement. If the arrows on "
                    f"both sides join each of {listing(names)}, as in Graphviz, put them in {{ }}.",
                    self.drawing.text,
                    tree.children[0].meta.end_pos,
                )
        for left, token, right in zip(ends, arrows, ends[1:], strict=False):
            for a, b in itertools.product(left, right):
                tail, arrow, head = oriented(a, token, b)
                self.written_edges += 1
                check_size(0, self.written_edges)
                key = "" if self.is_strict else attributes.get("key", self.written_edges)
                edge = self.edges.setdefault((tail, arrow, head, key), scope.default("edge"))
                edge.update(attributes)
                self.drawing.positions[tail, head] = token.start_pos or 0

    def _end(self, tree: ParseTree, scope: _Scope) -> dict[str, None]:
        if tree.data == "nodes":
            return {self._node(node, scope): None for node in tree.children}
        *name, body = tree.children
        inner = _Scope(scope)
        if name:
            inner = scope.subgraphs.setdefault(unquote(name[0]), inner)
        self._body(body.children, inner)
        scope.members |= inner.members
        return inner.members

    def _node(self, node: ParseTree, scope: _Scope) -> str:
        token, *ports = node.children
        if ports and not self.is_dot:
            message = 'A name that holds ":" needs quotes.'
            raise InputError(message, self.drawing.text, token.start_pos, len(token) + 1)
        name = clean(unquote(token))
        if name not in self.nodes:
            self.nodes[name] = scope.default("node")
            self.drawing.positions[name] = token.start_pos + (token.type == "STRING")
            self.drawing.nodes[name] = False
            check_size(len(self.nodes), 0)
        scope.members[name] = None
        return name
