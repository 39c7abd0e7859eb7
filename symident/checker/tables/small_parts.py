"""Test the hypotheses under which a part of a graph speaks for the whole.

They are those of docs/lemmas/small-part.md and docs/lemmas/free-censoring.md.
"""

from dataclasses import dataclass, replace
from functools import cached_property

from symident.certificates.small_parts import BySmallPart
from symident.checker.findings import WrongError
from symident.model.question import Question
from symident.model.spec import Spec


@dataclass(frozen=True)
class Part:
    """A model in which every node is shown but some `hidden` ones."""

    spec: Spec
    hidden: frozenset[str]
    merged: tuple[str, ...] = ()
    """Parents that were left out because an open one with the same inner children stands in."""

    @classmethod
    def whole(cls, spec: Spec) -> "Part":
        return cls(spec, frozenset((*spec.latents, *spec.indicator_of)))

    @cached_property
    def inner(self) -> frozenset[str]:
        """The hidden nodes, their children and their indicators."""
        nodes = self.spec.nodes.values()
        return self.hidden | {n.name for n in nodes if self.hidden & {*n.parents, *n.indicates}}

    @cached_property
    def shown(self) -> tuple[str, ...]:
        """The nodes whose law is the evidence. A seen copy says what its indicator does."""
        copies = {v: copy for v, copy in self.spec.proxy_of.items() if v in self.hidden}
        told = self.hidden | {self.spec.indicator_of[variable] for variable in copies}
        return (*(name for name in self.spec.nodes if name not in told), *copies.values())

    def inner_children(self, name: str) -> frozenset[str]:
        return frozenset(child for child in self.inner if name in self.spec.nodes[child].parents)


def read(question: Question, argument: BySmallPart) -> Part:
    """Return the part that an argument names, if it may stand for the model."""
    spec, query = question.spec, question.query
    kept, edges = set(argument.nodes), set(argument.edges)
    whole = Part(spec, frozenset(argument.hidden))
    every = {(parent, name) for name, node in spec.nodes.items() for parent in node.parents}
    if not (whole.hidden <= Part.whole(spec).hidden and kept <= set(spec.nodes) and edges <= every):
        raise WrongError("the small part is not a part of the model.")
    needed = {*whole.inner, *(() if query.law else query.nodes), *(n for e in edges for n in e)}
    needed |= {n for pair in spec.indicator_of.items() if kept & {*pair} for n in pair}
    forcing = {(rule.parent, name) for name in kept for rule in spec.nodes[name].forced}
    if needed - kept or forcing - edges or (query.law and kept.isdisjoint(query.law)):
        raise WrongError("the small part leaves out a node or an edge that it needs.")
    if spec.has_statements and (len(kept), edges) != (len(spec.nodes), every):
        raise WrongError("with known statements, the small part must keep the whole graph.")
    nodes = {
        name: replace(node, parents=tuple(p for p in node.parents if (p, name) in edges))
        for name, node in spec.nodes.items()
        if name in kept
    }
    part = Part(replace(spec, nodes=nodes), whole.hidden)
    dropped = spec.ordered(parent for parent, child in every - edges if child in whole.inner)
    return replace(part, merged=tuple(p for p in dropped if not _is_spare(p, whole, part)))


def _is_spare(parent: str, whole: Part, part: Part) -> bool:
    """Say whether a dropped parent of inner nodes adds nothing. If not, another must stand in."""
    spec, children = whole.spec, whole.inner_children(parent)
    if parent not in {*whole.inner, *spec.with_zeros} and not part.inner_children(parent):
        indicator = spec.indicator_of.get(min(whole.hidden)) if len(whole.hidden) == 1 else None
        is_last = indicator and not whole.inner_children(indicator)
        if children == whole.inner or (is_last and children == {indicator}):
            return True
        if children in map(part.inner_children, set(part.spec.undeclared) - whole.inner):
            return False
    raise WrongError(f"the small part drops an edge from {parent} that may carry evidence.", parent)


def censors_freely(spec: Spec, hidden: frozenset[str]) -> bool:
    """Say whether one variable's indicator depends on all that its law and its children's do."""
    if spec.has_statements or len(hidden) != 1 or min(hidden) not in spec.indicator_of:
        return False
    indicator = spec.indicator_of[min(hidden)]
    others = spec.ordered(Part(spec, hidden).inner - {indicator})
    given = set(spec.nodes[others[0]].parents)
    for name in others:
        if set(spec.nodes[name].parents) != given:
            return False
        given.add(name)
    return given <= set(spec.nodes[indicator].parents)
