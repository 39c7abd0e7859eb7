"""Read a `digraph` as Graphviz does.

A comma lists nodes, so `A, B -> C` is two edges. A default such as `node [...]` holds for what is
made after it, within its braces. A later value of an attribute replaces an earlier one. dagitty's
arrows, quotes, flags and other commas, at which Graphviz would stop, are allowed too. The two
syntaxes disagree on `A -> B, C -> D`, so it is refused.
"""

import itertools
import re
from collections import ChainMap
from dataclasses import dataclass, field

from lark import Token

from symident.errors import InputError
from symident.model.drawing import Drawing, check_size, marks_latent
from symident.model.graph_syntax import oriented, parse, read_attributes, unquote
from symident.model.names import clean, listing
from symident.model.query_text import ParseTree

_GRAMMAR = r"""
start: STRICT? "digraph"i _id? "{" body "}" ";"?
body: (chain | option | defaults | ";" | ",")*
defaults: (NODE | EDGE | GRAPH) attributes+
chain: _end (ARROW _end)* attributes*
_end: nodes | subgraph
nodes: node ("," node)*
subgraph: ("subgraph"i _id?)? "{" body "}"
attributes: "[" (attribute | "," | ";")* "]"
_id: WORD | STRING
_value: _id | NEGATIVE | MARKUP

STRICT: "strict"i
NODE: "node"i
EDGE: "edge"i
GRAPH: "graph"i
STRING: /"(?:[\\]"|[^"])*+"(?:\s*\+\s*"(?:[\\]"|[^"])*+")*/ | /'[^'\n]*'/ | /`[^`\n]*`/
%ignore /\s+|,(?=\s*[;}])/
"""
_GAP = r"(?:\s|(?:#|//)[^\n]*|/\*.*?\*/)*+"
_START = re.compile(
    rf"""{_GAP}(?:strict\b{_GAP})?digraph\b{_GAP}(?:[\w.]+|"(?:\\"|[^"])*+"|'[^']*'|`[^`]*`)?{_GAP}\{{""",
    re.IGNORECASE | re.DOTALL,
)


@dataclass
class _Scope:
    """The graph or a subgraph. One with a name can be opened again."""

    parent: "_Scope | None" = None
    defaults: dict[str, dict[str, str]] = field(default_factory=dict)
    members: dict[str, None] = field(default_factory=dict)
    subgraphs: dict[str, "_Scope"] = field(default_factory=dict)

    def lineage(self) -> list["_Scope"]:
        return [self, *self.parent.lineage()] if self.parent else [self]

    def default(self, kind: str) -> dict[str, str]:
        return dict(ChainMap(*(scope.defaults.get(kind, {}) for scope in self.lineage())))


def is_dot(text: str) -> bool:
    return bool(_START.match(text))


def read_dot(text: str) -> Drawing:
    tree = parse(_GRAMMAR, text)
    first = tree.children[0]
    reader = _Reader(Drawing(text=text), isinstance(first, Token) and first.type == "STRICT")
    reader.body(tree.children[-1], _Scope())
    for name, attributes in reader.nodes.items():
        reader.drawing.add_node(name, attributes)
    for (tail, arrow, head, _), attributes in reader.edges.items():
        reader.drawing.add_edge(tail, arrow, head, attributes)
    return reader.drawing


class _Reader:
    """Gathers the attributes of each node and edge, which are final only at the last brace."""

    def __init__(self, drawing: Drawing, is_strict: bool) -> None:
        self.drawing = drawing
        self.is_strict = is_strict
        self.nodes: dict[str, dict[str, str]] = {}
        self.edges: dict[tuple[str, str, str, str | int], dict[str, str]] = {}
        self.written_edges = 0

    def body(self, body: ParseTree, scope: _Scope) -> None:
        for statement in body.children:
            if statement.data == "defaults":
                attributes = read_attributes(statement, self.drawing.text, on_edge=False)
                scope.defaults.setdefault(statement.children[0].lower(), {}).update(attributes)
            elif statement.data == "chain":
                self._chain(statement, scope)

    def _chain(self, chain: ParseTree, scope: _Scope) -> None:
        arrows = [child for child in chain.children if isinstance(child, Token)]
        attributes = read_attributes(chain, self.drawing.text, on_edge=bool(arrows))
        trees = chain.children[: 2 * len(arrows) + 1 : 2]
        ends = [self._end(tree, scope) for tree in trees]
        if not arrows:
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
            return {self._node(node.children[0], scope): None for node in tree.children}
        *name, body = tree.children
        inner = _Scope(scope)
        if name:
            inner = scope.subgraphs.setdefault(unquote(name[0]), inner)
        self.body(body, inner)
        return inner.members

    def _node(self, token: Token, scope: _Scope) -> str:
        name = clean(unquote(token))
        if name not in self.nodes:
            self.nodes[name] = scope.default("node")
            self.drawing.positions[name] = (token.start_pos or 0) + (token.type == "STRING")
            check_size(len(self.nodes), 0)
        for enclosing in scope.lineage():
            enclosing.members[name] = None
        return name
