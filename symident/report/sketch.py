"""The nodes and edges that a picture shows: the graph as a person draws it, with no places yet."""

from dataclasses import dataclass
from typing import Literal

from symident.model.spec import Spec
from symident.model.writing import arcs

Sign = Literal["->", "<->", "--"]
Edge = tuple[str, str, Sign]


@dataclass(frozen=True)
class Sketch:
    kinds: dict[str, str]
    """Each node in order, with a key of `diagram.FILLS`."""
    edges: list[Edge]
    under: dict[str, list[str]]
    """The variables under which each indicator and each seen copy stands."""


def sketch(spec: Spec) -> Sketch:
    """Return a model's sketch. A group is one node, unless the graph tells its variables apart."""
    shown = {name: name for name in spec.nodes}
    for group, variables in spec.groups.items():
        if len({_place(spec, name) for name in variables}) == 1:
            shown |= dict.fromkeys(variables, group)
    drawn = {name: ends for name, ends in arcs(spec).items() if set(ends) <= set(shown.values())}
    kinds: dict[str, str] = {}
    edges: list[Edge] = []
    under: dict[str, list[str]] = {}
    for name, node in spec.nodes.items():
        if name in drawn:
            continue
        for variable in node.copies:
            copy = f"{shown[variable]}*"
            kinds[copy], under[copy] = "copy", [shown[variable]]
            edges += [(shown[variable], copy, "->"), (spec.indicator_of[variable], copy, "->")]
            edges.append((copy, shown[name], "->"))
        kinds[shown[name]] = _kind(spec, name)
        if node.indicates:
            under[name] = list(dict.fromkeys(shown[variable] for variable in node.indicates))
        fellows = spec.groups.get(spec.group_of.get(name, ""), ())
        parents = (p for p in node.parents if p not in node.undrawn or p in fellows)
        edges += [(shown[p], shown[name], "->") for p in parents if p not in drawn]
    edges += [(a, b, "--") for a, b in spec.undirected]
    edges += [(a, b, "<->") for a, b in drawn.values()]
    return Sketch(kinds, [edge for edge in dict.fromkeys(edges) if edge[0] != edge[1]], under)


def _kind(spec: Spec, name: str) -> str:
    if spec.nodes[name].role != "variable":
        return spec.nodes[name].role
    if name in spec.selectors:
        return "selector"
    return "partial" if name in spec.sometimes_unseen else "seen"


def _place(spec: Spec, name: str) -> object:
    """Return all that a picture says of a variable, besides its causes."""
    effects = tuple(child for child, node in spec.nodes.items() if name in node.drawn)
    of_copy = tuple(child for child, node in spec.nodes.items() if name in node.copies)
    return _kind(spec, name), spec.indicator_of.get(name), effects, of_copy
