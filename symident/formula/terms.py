"""The lines of a formula as trees: probabilities, sums, products and ratios."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

Names = tuple[str, ...]
Pins = tuple[tuple[str, int], ...]
"""Nodes, each with the position of one of its levels."""


@dataclass(frozen=True)
class Term:
    """P(targets | do(do), given), with some of those nodes held at a level."""

    targets: Names
    given: Names = ()
    pins: Pins = ()
    do: Names = ()
    symbol: str = "P"
    """Any other symbol names a function, defined by an earlier line, of the `given` nodes."""

    @property
    def nodes(self) -> Names:
        return self.targets + self.given + self.do


@dataclass(frozen=True)
class Total:
    """A sum, or an integral, over the values of some nodes."""

    over: Names
    body: "Tree"


@dataclass(frozen=True)
class Times:
    factors: tuple["Tree", ...]


@dataclass(frozen=True)
class Over:
    top: "Tree"
    bottom: "Tree"


Tree = Term | Total | Times | Over


@dataclass(frozen=True)
class Line:
    """`left` is read from the data, is known, equals `right`, or solves `side` = `right`.

    A scaled line equals `right` divided by its sum over the targets. A text line has only words.
    In an odds line, `right` is the odds against `left`.
    """

    kind: Literal["read", "known", "equals", "scaled", "solves", "odds", "text"]
    left: Term = Term(())
    right: Tree = Times(())
    side: Tree = Times(())
    each: Names = ()
    """The nodes at whose every level the equation holds."""
    text: str = ""


def total(over: Names, body: Tree) -> Tree:
    """Return a sum, without the conditional laws that it turns into one."""
    factors, names = list(body.factors if isinstance(body, Times) else [body]), list(over)
    for name in reversed(over):
        holders = [k for k, factor in enumerate(factors) if name in free(factor)]
        only = factors[holders[0]] if len(holders) == 1 else None
        if isinstance(only, Term) and only.symbol == "P" and name in only.targets:
            rest = tuple(target for target in only.targets if target != name)
            factors[holders[0] : holders[0] + 1] = [
                Term(rest, only.given, only.pins, only.do)
            ] * bool(rest)
            names.remove(name)
    return Total(tuple(names), times(*factors)) if names else times(*factors)


def times(*factors: Tree) -> Tree:
    flat = [part for f in factors for part in (f.factors if isinstance(f, Times) else [f])]
    return flat[0] if len(flat) == 1 else Times(tuple(flat))


def over(top: Tree, bottom: Tree) -> Tree:
    return top if bottom == Times(()) else Over(top, bottom)


def pinned(tree: Tree, pins: Pins) -> Tree:
    """Return a tree with some nodes held at a level wherever they are free."""
    if isinstance(tree, Term):
        added = tuple(pin for pin in pins if pin[0] in free(tree))
        return replace(tree, pins=added + tree.pins)
    if isinstance(tree, Total):
        outside = tuple(pin for pin in pins if pin[0] not in tree.over)
        return Total(tree.over, pinned(tree.body, outside))
    parts = tuple(pinned(child, pins) for child in children(tree))
    return Times(parts) if isinstance(tree, Times) else Over(*parts)


def children(tree: Tree) -> tuple[Tree, ...]:
    if isinstance(tree, Term | Times):
        return tree.factors if isinstance(tree, Times) else ()
    return (tree.body,) if isinstance(tree, Total) else (tree.top, tree.bottom)


def terms(tree: Tree) -> Iterator[Term]:
    if isinstance(tree, Term):
        yield tree
    for child in children(tree):
        yield from terms(child)


def free(tree: Tree) -> set[str]:
    """Return the nodes that are neither summed over nor held at a level."""
    if isinstance(tree, Term):
        return set(tree.nodes) - {name for name, _ in tree.pins}
    return set[str]().union(*map(free, children(tree))) - set(
        tree.over if isinstance(tree, Total) else ()
    )


def from_document(document: Mapping[str, Any]) -> Tree:
    """Read a tree that `dataclasses.asdict` wrote."""
    if "factors" in document:
        return Times(tuple(map(from_document, document["factors"])))
    if "top" in document:
        return Over(from_document(document["top"]), from_document(document["bottom"]))
    if "over" in document:
        return Total(tuple(map(str, document["over"])), from_document(document["body"]))
    targets, given, do = (tuple(map(str, document[key])) for key in ("targets", "given", "do"))
    return Term(
        targets,
        given,
        tuple((str(n), int(k)) for n, k in document["pins"]),
        do,
        str(document["symbol"]),
    )
