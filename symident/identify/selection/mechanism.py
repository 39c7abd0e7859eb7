"""The class of a missingness mechanism, in the sense of Rubin (1976).

A law is MAR if the chance of each pattern, given the variables, is free of the variables that the
pattern hides. It is MCAR if that chance is free of them all. A model is MAR, or MCAR, if each of
its laws is, and MNAR if one of its laws is not MAR.

A variable bears on an indicator if it is a parent, or if a path of latents joins the two given the
other variables. The model is MAR if no variable bears on an indicator while it is hidden. Under
monotone dropout an indicator has a choice only where the earlier visits are seen, so they may bear
on it. With no family and no known equation the rule is also necessary. Otherwise:

- independences and equal laws may state MAR outright, or leave an edge idle; or they may allow
  one of the `plain_laws`, which are not MAR;
- a categorical model is tested against the definition itself, in exact arithmetic;
- in any other, the rule is applied to the edges that the formulas and equations leave, and MNAR
  needs a law at which the chance of a pattern changes with a value that it hides.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Literal

import numpy as np

from symident.identify.selection import plain_laws
from symident.identify.selection.restrictions import Restrictions, attempt
from symident.law.tensor.joint import TensorLaw
from symident.model import independence
from symident.model.spec import Spec

AtRandom = Literal["MCAR", "MAR"]
MechanismClass = Literal["MCAR", "MAR", "MNAR"]
ParentsAt = Callable[[str, Mapping[str, int]], tuple[str, ...]]
"""The parents that matter to a node, with some indicators at given levels."""


def classify(restrictions: Restrictions) -> MechanismClass | None:
    """Return MCAR, MAR or MNAR, or None if none is shown."""
    is_causing = restrictions.spec.has_causing_indicator
    if (is_causing or restrictions.knowledge.restrictions) and plain_laws.hold_mnar(restrictions):
        return "MNAR"
    if is_causing:
        return None
    return proved_class(restrictions) or ("MNAR" if _holds_mnar_law(restrictions) else None)


def proved_class(restrictions: Restrictions) -> AtRandom | None:
    """Return the narrower of MCAR and MAR that is shown to hold at every law, if either is."""
    if restrictions.spec.has_causing_indicator:  # What it causes tells of it, as its causes do.
        return None
    graph = _Dependence.drawn(restrictions.spec)
    proved = graph.proved_class()
    if proved == "MCAR" or not restrictions.nodes or _is_plainly_mnar(restrictions, graph):
        return proved
    if restrictions.knowledge.restrictions:
        proved = _stated_class(restrictions)
        if proved == "MCAR" or (proved and not restrictions.spec.known):
            return proved
    if restrictions.equations:
        active = restrictions.active_parents
        left = _Dependence(restrictions.spec, lambda name, _: active[name])
        proved = left.proved_class() or proved
    if restrictions.are_categorical(graph.nodes()):
        with attempt():
            if _satisfies(restrictions, graph, completely=True):
                return "MCAR"
            return "MAR" if proved or _satisfies(restrictions, graph, completely=False) else None
    with attempt():
        left = _Dependence(restrictions.spec, restrictions.families.parents)
        return left.proved_class() or proved
    return proved


def _stated_class(restrictions: Restrictions) -> AtRandom | None:
    """Return the class that the model's independences and equal laws give it, in any space."""
    spec, stated = restrictions.spec, restrictions.stated
    if stated.deducer.is_evident(spec.indicators, spec.variables):
        return "MCAR"
    proved = _Dependence(spec, restrictions.stated_parents).proved_class()
    return proved or ("MAR" if stated.is_at_random() else None)


def _holds_mnar_law(restrictions: Restrictions) -> bool:
    graph = _Dependence.drawn(restrictions.spec)
    if _is_plainly_mnar(restrictions, graph):
        return True
    if restrictions.are_categorical(graph.nodes()):
        with attempt():
            return _satisfies(restrictions, graph, completely=False) is False
    with attempt():
        left = _Dependence(restrictions.spec, restrictions.families.parents)
        from symident.identify.selection import witnesses

        patterns = [(v, _hiding(restrictions.spec, v, r)) for r, v in left.hidden_causes()]
        law = witnesses.not_at_random(restrictions.families, graph.nodes(), patterns)
        return restrictions.note(law)
    return False


def _hiding(spec: Spec, variable: str, indicator: str) -> dict[str, int]:
    """Return the levels that indicators must have if a variable is hidden and one has a choice."""
    missing = spec.indicator_levels((), [spec.indicator_of[variable]])
    return spec.indicator_levels(spec.forcers(indicator)) | missing | spec.implied(missing)


def _is_plainly_mnar(restrictions: Restrictions, graph: "_Dependence") -> bool:
    """Say whether a hidden variable bears on an indicator in a way that nothing restricts."""
    for indicator, variable in graph.hidden_causes():
        if indicator in restrictions.nodes:
            continue
        is_parent = variable in restrictions.parents[indicator]
        if is_parent or restrictions.leave_free(graph.nodes()) or restrictions.leave_latents_free():
            return True
    return False


def _satisfies(restrictions: Restrictions, graph: "_Dependence", completely: bool) -> bool | None:
    """Test the definition of MAR, or of MCAR, on the tables."""
    spec, nodes = restrictions.spec, graph.nodes()
    causes = [name for name in nodes if name in spec.variables]
    pattern_axes = tuple(range(len(causes), len(nodes)))

    def identity(network: TensorLaw) -> bool:
        ring, joint = network.ring, network.margin([*causes, *spec.indicators])[..., 0, 0]
        totals = np.expand_dims(ring.sum(joint, pattern_axes), pattern_axes)
        chances = ring.mul(joint, ring.inverse(totals))
        for axis, name in enumerate(causes):
            patterns = chances
            if not completely:
                gate = spec.indicator_of.get(name)
                if gate is None:
                    continue
                gate_axis = len(causes) + spec.indicators.index(gate)
                patterns = chances.take(1 - spec.nodes[gate].seen, gate_axis)
            if (patterns != patterns.take([0], axis)).any():
                return False
        return True

    return restrictions.satisfy(identity, nodes)


class _Dependence:
    """Which variables bear on which indicators."""

    def __init__(self, spec: Spec, parents_at: ParentsAt) -> None:
        self.spec = spec
        self._parents_at = parents_at
        self._parents = {name: parents_at(name, {}) for name in spec.variables + spec.latents}
        self._children = independence.children_of(self._parents)
        self._ancestors = independence.closure(self._parents, spec.variables)
        self._through = cache(self._joined_to)

    @classmethod
    def drawn(cls, spec: Spec) -> "_Dependence":
        return cls(spec, lambda name, _: spec.nodes[name].parents)

    def proved_class(self) -> AtRandom | None:
        if any(self.hidden_causes()):
            return None
        return "MAR" if any(map(self._causes, self.spec.indicators)) else "MCAR"

    def nodes(self) -> tuple[str, ...]:
        """Return the indicators, and the variables given which the others do not bear on them."""
        indicators = self.spec.indicators
        return self.spec.ordered(set(indicators).union(*map(self._causes, indicators)))

    def hidden_causes(self) -> Iterator[tuple[str, str]]:
        """Yield each indicator with each variable that bears on it while hidden."""
        spec = self.spec
        for indicator in spec.indicators:
            seen = spec.forcers(indicator)
            for variable in spec.ordered(self._causes(indicator)):
                if variable not in spec.indicator_of or spec.indicator_of[variable] in seen:
                    continue
                parents = self._parents_at(indicator, _hiding(spec, variable, indicator))
                if variable in self._bearing_on(parents):
                    yield indicator, variable

    def _causes(self, indicator: str) -> set[str]:
        seen = self.spec.indicator_levels(self.spec.forcers(indicator))
        return self._bearing_on(self._parents_at(indicator, seen))

    def _bearing_on(self, parents: tuple[str, ...]) -> set[str]:
        latents = [name for name in parents if self.spec.nodes[name].role == "latent"]
        variables = {name for name in parents if self.spec.nodes[name].role == "variable"}
        return variables.union(*map(self._through, latents))

    def _joined_to(self, latent: str) -> set[str]:
        """Return the variables that a latent depends on, given the others: by the moral graph."""
        nodes = self.spec.nodes
        ancestors = independence.closure(self._parents, [latent], self._ancestors)
        reached, stack = {latent}, [latent]
        while stack:
            name = stack.pop()
            children = [c for c in self._children[name] if c in self._ancestors or c in ancestors]
            neighbours = {n for c in (name, *children) for n in (c, *self._parents[c])}
            stack += [n for n in neighbours - reached if nodes[n].role == "latent"]
            reached |= neighbours
        return {name for name in reached if nodes[name].role == "variable"}
