"""What a step must avoid where some event cannot occur, or an indicator causes a variable.

With neither, every conditional law is defined, and dividing by an indicator's probability leaves
the law of the variables alone. The rules are written for that case, and `Hazards` vets their steps
in the others. docs/lemmas/positive-events.md says why the events that it allows can occur.
"""

import math
from collections.abc import Collection, Iterable, Mapping

from symident.certificates import steps
from symident.certificates.steps import Step
from symident.formula.derivation import Derivation
from symident.model import independence
from symident.model.expressions import Apply, Expr, Names, Sum, Term, grid
from symident.model.queries import MAX_CELLS


class Hazards:
    def __init__(self, derivation: Derivation) -> None:
        self.derivation, self.spec = derivation, derivation.spec
        nodes = self.spec.nodes
        self.vanishing = {name for name, node in nodes.items() if node.zeros or node.is_cut_off}
        """The nodes with a zero that is not that of monotone dropout."""
        self._drawn = independence.parents_of(self.spec)

    def allow(self, step: Step) -> bool:
        """Say whether a step that holds in a plain model with this graph holds in this one."""
        if self.spec.has_causing_indicator and not self._keeps_its_independences(step):
            return False
        return not self.vanishing or self._divides_safely(step)

    def are_changed(self, names: Iterable[str], weights: Collection[str]) -> bool:
        """Say whether dividing by some indicators' probabilities may change the law of nodes."""
        return not independence.closure(self.derivation.parents, names).isdisjoint(weights)

    def can_occur(self, levels: Mapping[str, int], free: Iterable[str]) -> bool:
        """Say whether indicators can have these levels wherever the `free` nodes can be."""
        for name, level in levels.items():
            node = self.spec.nodes[name]
            conditions = (zero.when for zero in node.every_zero if zero.level == level)
            may_apply = any(all(levels.get(p, k) == k for p, k in when) for when in conditions)
            if may_apply or node.is_cut_off:
                return False
        narrowed = self.vanishing.intersection(free).difference(levels)
        return independence.closure(self._drawn, narrowed).isdisjoint(levels)

    def _keeps_its_independences(self, step: Step) -> bool:
        derivation = self.derivation
        match step:
            case steps.Conditional(targets, given, _, weights):
                return not self.are_changed(targets + given, weights)
            case steps.Response(indicator, _, weights, shadows):
                weighted = independence.without_edges_into(derivation.parents, weights)
                behind = (self.spec.behind(name).name for name in shadows)
                return indicator not in independence.closure(weighted, behind)
            case steps.Block(seen):
                causes = derivation.causes(step)
                others = set(derivation.complete_in(seen)).difference(causes)
                return independence.separated(self._drawn, seen, others, causes)
        return True

    def _divides_safely(self, step: Step) -> bool:
        derivation, at = self.derivation, self.spec.indicator_levels
        match step:
            case steps.Conditional(targets, given, seen) | steps.KeptOdds(targets, given, seen):
                return self.can_occur(at(seen), targets + given)
            case steps.Response(indicator, seen) if not derivation.hidden(step):
                return self.can_occur(at(seen), derivation.parents[indicator])
            case steps.Response(indicator, seen) | steps.Mixture(indicator, seen):
                return self._has_no_zero_above((indicator, *seen, *step.missing, *step.shadows))
            case steps.Block(seen, _, shadows):
                return self._has_no_zero_above(seen + shadows)
            case steps.Tilt(indicator, variable, given, _, seen):
                return self._has_no_zero_above((indicator, variable, *given, *seen))
            case steps.OddsRatios(nodes) | steps.ShadowedOdds(nodes):
                return self.vanishing.isdisjoint(nodes)
            case steps.Identity(left, right):
                is_defined = not left.do or self.vanishing.isdisjoint(left.given)
                return is_defined and self._is_defined(right, is_divisor=False)
        return True

    def _has_no_zero_above(self, names: Names) -> bool:
        behind = [self.spec.behind(name).name for name in names]
        shown = (*behind, *independence.gates(self.spec, behind))
        return self.vanishing.isdisjoint(independence.closure(self._drawn, shown))

    def _is_defined(self, tree: Expr, is_divisor: bool) -> bool:
        match tree:
            case Term():
                return self._is_positive(tree.nodes if is_divisor else tree.given, dict(tree.pins))
            case Sum(_, body):
                return self._is_defined(body, is_divisor)
            case Apply("/", (top, bottom)):
                return self._is_defined(top, is_divisor) and self._is_defined(bottom, True)
        assert isinstance(tree, Apply)
        return all(self._is_defined(factor, is_divisor) for factor in tree.args)

    def _is_positive(self, names: Names, pins: Mapping[str, int]) -> bool:
        """Say whether some nodes can take all their values together, with a few of them held."""
        spec = self.spec
        above = independence.closure(self._drawn, self.vanishing.intersection(names))
        if any(spec.nodes[name].is_cut_off for name in above):
            return False
        options = {
            name: [pins[name]] if name in pins else range(spec.level_count(name))
            for name in names
            if name in spec.with_zeros
        }
        is_small = math.prod(map(len, options.values())) <= MAX_CELLS
        return is_small and all(map(spec.possible, grid(options)))
