"""A model as its author wrote it, where that differs from the DAG of `Node.parents`.

That DAG has edges which nobody drew: inside a group or a chain component, from the variable behind
a seen copy, and under a mechanism. An edit changes what was written, and the model is read again.
"""

import itertools
from dataclasses import replace

from symident.model.document import from_document
from symident.model.names import listing
from symident.model.nodes import Node
from symident.model.spec import Spec
from symident.model.writing import grouped

Term = tuple[str, ...]


def read_again(spec: Spec) -> Spec:
    """Return an edited model with the parents, zeros and order that its file would give it."""
    has_more = any(node.undrawn or node.zeros for node in spec.nodes.values())
    if not (
        has_more or spec.mechanism or spec.groups or spec.samples or spec.has_causing_indicator
    ):
        return spec
    return replace(from_document(spec.to_document()), values=spec.values)


def arrows(spec: Spec, head: str) -> list[str]:
    """Return the tails of the arrows into a node or a group: nodes, groups and seen copies.

    An arrow is left out if the model would be the same without it, or if `monotone` needs it.
    """
    node = spec.nodes[members(spec, head)[0]]
    implied = {*spec.forcers(node.name), *(spec.indicator_of[name] for name in node.copies)}
    drawn = [name for name in node.drawn if name not in implied]
    return [*grouped(spec, drawn), *(f"{name}*" for name in grouped(spec, node.copies))]


def members(spec: Spec, tail: str) -> tuple[str, ...]:
    """Return the nodes behind one end of an arrow."""
    name = tail.removesuffix("*")
    return spec.groups.get(name, (name,))


def conditions(spec: Spec, node: Node) -> tuple[str, ...] | None:
    """Return the nodes on which a node's own law depends, given the other indicators too if it
    shares a factor with them. Under a mechanism that has no terms, return None."""
    if spec.mechanism and node.role == "indicator":
        if spec.mechanism.kind != "log-linear":
            return None
        near = {name for term in spec.mechanism.terms if node.name in term for name in term}
    elif is_joined(spec, node.name):
        near = {name for edge in spec.undirected if node.name in edge for name in edge}
        near.update(node.drawn, node.copies, (spec.indicator_of[name] for name in node.copies))
    else:
        return node.parents
    return spec.ordered(near - {node.name})


def is_joined(spec: Spec, indicator: str) -> bool:
    """Say whether an indicator has no table of its own, but shares a factor with others."""
    return bool(spec.mechanism) or any(indicator in edge for edge in spec.undirected)


def interactions(spec: Spec) -> list[Term]:
    """Return each interaction that a log-linear mechanism allows, the lower ones first."""
    terms = map(spec.ordered, spec.mechanism.terms if spec.mechanism else ())
    parts = (
        part
        for term in terms
        for size in range(2, len(term) + 1)
        for part in itertools.combinations(term, size)
    )
    indicators = set(spec.indicators)
    return sorted((p for p in dict.fromkeys(parts) if not indicators.isdisjoint(p)), key=len)


def seen(indicator: Node) -> str:
    return f"{listing(indicator.indicates)} {'are' if indicator.indicates[1:] else 'is'} seen"


def meaning(spec: Spec, name: str) -> str:
    """Say what a node, a group or a seen copy is, as a cause."""
    if name.endswith("*"):
        return f"what is seen of {name[:-1]}"
    if name in spec.indicators:
        return f"whether {seen(spec.nodes[name])}"
    if name in spec.selectors:
        return f"selection by {name}"
    return f"the latent {name}" if name in spec.latents else name
