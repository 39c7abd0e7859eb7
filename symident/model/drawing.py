"""A graph as it was written, and what the attributes of its nodes and edges mean.

Whatever would change the meaning of the graph if it were ignored (a selection node, an invisible
edge) is refused.
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from symident.errors import InputError, LimitError
from symident.model.names import clean, is_usable

if TYPE_CHECKING:
    import networkx as nx

MAX_NODES = 5_000
MAX_EDGES = 50_000

Attributes = Mapping[str, str]

_YES = {"yes", "y", "true", "t", "on", "1", "1.0"}
_NO = {"no", "n", "false", "f", "off", "0", "0.0"}
_PARTLY = {"partial", "partially", "partly", "sometimes"}
_HOW_OFTEN = {"full", "fully", "always", *_PARTLY}
_DIRECTION_KEYS = ("dir", "arrowhead", "arrowtail")
_TURNING = ("back", "both", "none")
"""The values that make an edge something other than an arrow at its head."""


@dataclass
class Drawing:
    """A graph before its nodes are given roles."""

    nodes: dict[str, bool] = field(default_factory=dict)
    """Each node in order of appearance, and whether it is marked latent."""
    edges: dict[tuple[str, str], None] = field(default_factory=dict)
    bidirected: dict[tuple[str, str], None] = field(default_factory=dict)
    undirected: dict[tuple[str, str], None] = field(default_factory=dict)
    text: str = ""
    positions: dict[str | tuple[str, str], int] = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)
    """What a picture shows on each node that has a label."""
    partly_observed: set[str] = field(default_factory=set)

    def error(self, message: str, at: str | tuple[str, str]) -> InputError:
        """Return an error that points at a node or an edge, if the graph came as text."""
        if at not in self.positions:
            return InputError(message)
        return InputError(message, self.text, self.positions[at], len(at))

    def add_node(self, name: str, attributes: Attributes) -> None:
        attributes = {key.lower(): value.strip() for key, value in attributes.items()}
        for key in ("latent", "unobserved", "observed", "selected"):
            allowed = {"", *_YES, *_NO, *(_HOW_OFTEN if key == "observed" else ())}
            if attributes.get(key, "").lower() not in allowed:
                raise self.error(f"For {name}, {key} must be yes or no.", name)
        if _is_marked(attributes, "selected", "s"):
            raise self.error(
                f"{name} is marked as a selection node. Take the mark off, and say which units are "
                f'seen under [[samples]], with given = "{name}=1".',
                name,
            )
        self.nodes[name] = self.nodes.get(name, False) or marks_latent(attributes)
        if _is_invisible(attributes) and not self.nodes[name]:
            raise self.error(
                f"The node {name} is invisible. Delete it if it is only for layout, mark it "
                "[latent=true] if it is never measured, or else make it visible.",
                name,
            )
        if attributes.get("observed", "").lower() in _PARTLY:
            self.partly_observed.add(name)
        if label := _shown(attributes.get("label", ""), name):
            self.labels[name] = label
        check_size(len(self.nodes), 0)

    def add_edge(self, tail: str, arrow: str, head: str, attributes: Attributes) -> None:
        at_tail, at_head = self._arrowheads((tail, head), attributes)
        if _is_invisible(attributes):
            raise self.error(
                f"The edge from {tail} to {head} is invisible. Delete it if it is only for "
                "layout, or make it visible if it is a cause.",
                (tail, head),
            )
        if arrow == "--" or not (at_tail or at_head):
            self.undirected[tail, head] = None
        elif arrow == "<->" or (at_tail and at_head):
            self.bidirected[min(tail, head), max(tail, head)] = None
        else:
            self.edges[(head, tail) if at_tail else (tail, head)] = None
        check_size(0, len(self.edges) + len(self.bidirected) + len(self.undirected))

    def named_by_labels(self, declared: Collection[str]) -> "Drawing":
        """Return the drawing with each node that is only a number called by its label.

        The numbers stay if the model itself calls such a node by its number.
        """
        numbers = [node for node in self.labels if node.isdecimal()]
        if any(node in declared or f"R_{node}" in self.nodes for node in numbers):
            return self
        names = {n: self.labels.get(n, n) if n.isdecimal() else n for n in self.nodes}
        owner: dict[str, str] = {}
        for node, name in names.items():
            if not is_usable(name):
                raise self.error(f"The label of node {node} cannot be a variable's name.", node)
            if owner.setdefault(name, node) != node:
                message = f"The nodes {owner[name]} and {node} are both shown as {name}."
                raise self.error(f"{message} Give each variable one node and its own name.", node)
        return replace(
            self,
            nodes={names[node]: latent for node, latent in self.nodes.items()},
            edges={(names[tail], names[head]): None for tail, head in self.edges},
            bidirected={
                (min(names[a], names[b]), max(names[a], names[b])): None for a, b in self.bidirected
            },
            undirected={(names[a], names[b]): None for a, b in self.undirected},
            positions={
                names[at] if isinstance(at, str) else (names[at[0]], names[at[1]]): start
                for at, start in self.positions.items()
            },
            labels={names[node]: label for node, label in self.labels.items()},
            partly_observed={names[node] for node in self.partly_observed},
        )

    def _arrowheads(self, edge: tuple[str, str], attributes: Attributes) -> tuple[bool, bool]:
        """Say whether Graphviz draws an arrow at an edge's tail, and at its head."""
        for key, value in attributes.items():
            matters = key.lower() in _DIRECTION_KEYS and value.lower() in _TURNING
            if matters and not f"{key}{value}".islower():
                raise self.error(f"Graphviz ignores {key}={value}. It needs lower case.", edge)
        direction = attributes.get("dir", "").lower() or "forward"
        if direction not in ("forward", *_TURNING):
            raise self.error(f"dir must be forward, back or both, not {direction}.", edge)
        tail = attributes.get("arrowtail", "") if direction in ("back", "both") else "none"
        head = attributes.get("arrowhead", "") if direction in ("forward", "both") else "none"
        if direction == "both" and {tail, head} & {"dot", "odot"}:
            raise self.error(
                "A circle at the end of an edge leaves its direction open, so this is a class of "
                "graphs. Check each graph that it stands for.",
                edge,
            )
        return tail != "none", head != "none"


def check_size(nodes: int, edges: int) -> None:
    if nodes > MAX_NODES:
        raise LimitError(f"The graph has more than {MAX_NODES:,} nodes, which is the limit.")
    if edges > MAX_EDGES:
        raise LimitError(f"The graph has more than {MAX_EDGES:,} edges, which is the limit.")


def marks_latent(attributes: Attributes) -> bool:
    is_unobserved = attributes.get("observed", "").lower() in _NO
    return is_unobserved or _is_marked(attributes, "latent", "l", "unobserved", "u")


def read_networkx(graph: "nx.DiGraph") -> Drawing:
    """Read a directed networkx graph, with the attributes that DOT would carry."""
    if not graph.is_directed():
        raise InputError("The networkx graph is undirected. Pass a DiGraph of the causes.")
    for kind in ("node", "edge"):
        stored = graph.graph.get(kind)
        defaults = _unquoted(stored) if isinstance(stored, Mapping) else {}
        turns_edges = any(defaults.get(key) in _TURNING for key in _DIRECTION_KEYS)
        if turns_edges or marks_latent(defaults) or _is_invisible(defaults):
            raise InputError(
                f"The networkx graph has defaults from a DOT statement {kind} [...], and does not "
                f"record which {kind}s they apply to. Load the DOT file itself."
            )
    drawing = Drawing()
    for node, data in graph.nodes(data=True):
        name = clean(node)
        if name in drawing.nodes:
            raise InputError(f"Two nodes of the networkx graph are both written {name}.")
        if re.search(r":([ns][ew]?|[ewc])$", name):
            raise InputError(f"The node {name} ends in a port of DOT. Load the DOT file itself.")
        drawing.add_node(name, _unquoted(data))
    for tail, head, data in graph.edges(data=True):
        drawing.add_edge(clean(tail), "->", clean(head), _unquoted(data))
    return drawing


def _unquoted(data: Mapping[object, object]) -> dict[str, str]:
    """Return attributes as text. pydot leaves DOT's quotation marks on them."""
    return {
        str(key).strip('"'): str(value).strip('"')
        for key, value in data.items()
        if value is not None
    }


def _is_marked(attributes: Attributes, *keys: str) -> bool:
    return any(attributes.get(key, "").lower() in _YES for key in keys)


def _is_invisible(attributes: Attributes) -> bool:
    return "invis" in attributes.get("style", "").lower()


def _shown(label: str, name: str) -> str:
    """Return a label as plain text, with a subscript in HTML or LaTeX written as in R_Y."""
    if label.startswith("<") and label.endswith(">"):
        label = re.sub(r"(?i)<br[^<>]*>", " ", re.sub(r"(?i)<sub>", "_", label[1:-1]))
        label = re.sub(r"<[^<>]*>", "", label)
    label = re.sub(r"\\[nlr]", " ", label.replace(r"\N", name))
    label = re.sub(r"@?_\{([^{}]*)\}", r"_\1", label.strip("$"))
    return " ".join(label.split())
