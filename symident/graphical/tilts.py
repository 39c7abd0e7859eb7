"""The known tilt: response probabilities from the odds ratios of an indicator and what it hides.

In a stratum, the odds of being missing are a constant over the odds ratio of each level against
the first. The share of units that are missing fixes the constant, at every law. If the stratum
names the indicator's other parents, this is its table, and can serve as a weight. If it does not,
Bayes' rule still gives the law of the hidden variable in that stratum, and nothing finer.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from symident.certificates import terms
from symident.certificates.steps import Conditional, Identity, Independence, Tilt
from symident.formula.derivation import Need
from symident.formula.known_odds import KnownOdds
from symident.formula.lines import Lines
from symident.graphical.systems import Systems
from symident.model.expressions import Names, Pins, Sum, Term


class Tilts(Systems):
    _known: KnownOdds | None = None

    def use_tilts(self) -> bool:
        """Let later steps use the model's known odds ratios. Say whether there are any."""
        known = KnownOdds(self.spec)
        self._known = known if known.tables() else None
        return self._known is not None

    def _solve_response(self, indicator: str, conditions: bool) -> None:
        self._add_tilts({}, indicator)
        super()._solve_response(indicator, conditions)

    def stratum(self, levels: Mapping[str, int]) -> Pins:
        """Return those of some variables' levels that pick out strata with known odds ratios."""
        tables = self._known.tables() if self._known else []
        named = {name for _, _, given in tables for name in given}.intersection(self.spec.variables)
        chosen = self.spec.ordered(named.intersection(levels))
        return tuple((name, levels[name]) for name in chosen if self.spec.nodes[name].levels)

    def in_stratum(self, need: Need, levels: Mapping[str, int]) -> bool:
        """Find a conditional law where some of its conditions are held at these levels."""
        at = self.stratum({name: k for name, k in levels.items() if name in need.given})
        if not at:
            return False
        wanted = Term(*need, at)
        self._add_tilts(dict(at))
        if self.derivation.term(wanted) is None:
            if set(self.spec.indicators).isdisjoint(wanted.nodes):
                self._weigh(need, at)
            else:
                self._with_indicator(wanted)
        return self.derivation.term(wanted) is not None

    def _add_tilts(self, levels: Mapping[str, int], only: str | None = None) -> None:
        """Add the new steps whose odds ratios are known wherever variables have these levels."""
        known, derivation = self._known, self.derivation
        for indicator, variable, given in known.tables() if known else []:
            if only not in (None, indicator):
                continue
            at = tuple((name, levels[name]) for name in given if name in levels)
            for tilt in self._options(Tilt(indicator, variable, given, at)):
                assert known is not None
                texts = known.statements(indicator, variable, given, derivation.held_in(tilt))
                step = replace(tilt, statements=texts or ())
                if texts and step not in derivation.uses and self.add(step):
                    self._invert(step)

    def _options(self, plain: Tilt) -> Iterator[Tilt]:
        """A table's other parents may be seen only with more indicators fixed, or divided out."""
        if not self.derivation.is_table(plain):
            yield plain
            return
        for fixed in self._fixings(plain.indicator):
            step = self._response(plain.indicator, fixed, ())
            if step and self.derivation.table(plain.indicator, step.seen, at=plain.at) is None:
                yield replace(plain, seen=step.seen, weights=step.weights)

    def _invert(self, tilt: Tilt) -> None:
        """Divide the seen units of a stratum by their chance of being seen, if that is no table."""
        if self.derivation.is_table(tilt):
            return
        held, chance = tuple(dict(tilt.at)), self.derivation.chance(tilt)
        targets = tuple(name for name in chance.given if name not in held)
        seen = Term((*targets, tilt.indicator), held, chance.pins)
        self.add(Identity(Term(targets, held, tilt.at), terms.over(seen, chance)))

    def _weigh(self, need: Need, at: Pins) -> None:
        closed = self._weighting(need, at)
        if closed is None:
            return
        (line,) = Lines(self.derivation).of(Conditional(*need, *closed))
        table = terms.pinned(line.right, at)
        seen, weights = closed
        unweighted = tuple(name for name in seen if name not in weights)
        unbiased = Independence(need.targets, unweighted, need.given, weights)
        scaled = terms.over(table, Sum(need.targets, table))
        self.add(Identity(Term(*need, at), scaled, (unbiased,)))

    def _with_indicator(self, wanted: Term) -> None:
        """Multiply the stratum's law of the variables by one indicator's probability."""
        spec, at = self.spec, wanted.pins
        held: Names = tuple(dict(at))
        variables = set(wanted.nodes).difference(spec.indicators)
        for tilt in [step for step in self.derivation.uses if isinstance(step, Tilt)]:
            causes = spec.ordered((tilt.variable, *tilt.given))
            if set(wanted.nodes) - variables != {tilt.indicator} or {*causes} - {*spec.variables}:
                continue
            if not self.derivation.is_table(tilt) and not variables <= {*causes}:
                continue
            targets = spec.ordered(variables.union(causes).difference(held))
            product = terms.times(Term(targets, held), Term((tilt.indicator,), causes))
            idle = Independence((tilt.indicator,), spec.ordered(variables - {*causes}), causes)
            if self.hazards.are_changed(idle.right, idle.left):
                continue
            left = Term((*targets, tilt.indicator), held, at)
            joint = Identity(left, terms.pinned(product, at), (idle,))
            if self.in_stratum(Need(targets, held), dict(at)) and self.add(joint):
                return
