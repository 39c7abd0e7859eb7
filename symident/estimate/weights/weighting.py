"""Inverse probability weights, read from the steps of a checked formula.

A step that finds a response probability is a regression on the units that it names, weighted by
the probabilities found before. A step that finds a law is a weight for each row, under which the
rows have that law. All the regressions go on one stack, so one sandwich allows for them.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from symident.certificates import steps
from symident.certificates.arguments import BySteps, WithoutSamples
from symident.certificates.steps import Step
from symident.data.table import name_rows
from symident.errors import InputError, UnjustifiedError
from symident.estimate.stacked import Fitted, Stack
from symident.estimate.weights import (
    heavy_weights,
    weighting_formulas,
    weighting_known,
    weighting_patterns,
)
from symident.estimate.weights.chances import Chances, Model
from symident.estimate.weights.weighting_formulas import Levels, Measure, Recipe
from symident.estimate.weights.working import WorkingFit
from symident.formula.derivation import Derivation
from symident.formula.lines import Lines
from symident.law.quadrature.designs import ORIGIN
from symident.model import independence
from symident.model.expressions import Expr, Names, Pins, Term
from symident.model.names import listing, probability, quoted
from symident.model.spec import Spec
from symident.numerics.arrays import Bools
from symident.records import ResultRecord

__all__ = ["Law", "Levels", "Recipe", "Table", "Weighting", "Weights"]

_UNEVEN = 0.25
"""Weights are reported if they leave less than this share of the units' worth."""


class Law(NamedTuple):
    """Under some weights, the rows have the population's law given the nodes that are `given`."""

    measure: Measure
    given: frozenset[str]
    at: Levels
    """The levels of some of those, if it holds only there."""


class Table(NamedTuple):
    """An indicator's chance of "seen", where some of its parents are `at` a level."""

    at: Levels
    chance: Callable[["Weights", Bools], Fitted]
    """It gives the chance in some rows, in which the indicator says "seen", and 0 in the rest."""


class _Strata(NamedTuple):
    """The law of some variables at each level of the `switches`, on rows that may have others."""

    variables: frozenset[str]
    switches: frozenset[str]
    at: Pins
    """The levels that are needed, if it is found only there."""
    weights: Callable[[Pins, "Weights"], Fitted]


class Weighting:
    """The weights that a result's steps give, ready for any rows.

    Raises
    ------
    UnjustifiedError
        If some step has no weighting form.
    """

    def __init__(self, spec: Spec, result: ResultRecord) -> None:
        self.sample: dict[str, int] = {}
        """The one sample that the formula reads, if there are several."""
        self.notes: list[str] = []
        self.statements: list[str] = []
        """The known values that the weights use."""
        argument = result.certificate.argument if result.certificate else None
        if isinstance(argument, WithoutSamples):
            spec, argument = self._in_one_sample(spec), argument.argument
        elif spec.samples and isinstance(argument, BySteps):
            spec = self._in_one_sample(spec)
        self.spec, self.derivation = spec, Derivation(spec)
        self.laws: list[Law] = []
        self.tables: dict[str, list[Table]] = {name: [] for name in spec.indicators}
        self._strata: list[_Strata] = []
        self._is_by_steps = result.settled and isinstance(argument, BySteps)
        self.steps = [steps.from_document(step) for step in result.steps]
        self._read(result)

    def fit(self, stack: Stack) -> "Weights":
        """Return the weights of a stack's rows. Each regression is fitted when first needed."""
        return Weights(self, stack)

    def law(self, targets: Sequence[str], given: Sequence[str] = (), at: Pins = ()) -> Recipe:
        """Return how `Weights.of` finds a weight, or raise `UnjustifiedError`."""
        return self._measure(targets, given, at).on

    def law_within(self, targets: Sequence[str], given: Sequence[str], at: Pins) -> Recipe:
        """Return how `Weights.within` finds a weight, or raise `UnjustifiedError`."""
        free = {*targets, *given}.difference(dict(at))
        try:
            whole = self.law(targets, given, at)
        except UnjustifiedError:
            for each in self._strata:
                pins = tuple(pin for pin in at if pin[0] in each.switches)
                rest = {name: k for name, k in at if name not in each.switches}
                if free.union(rest) <= each.variables and set(each.at) <= set(pins):
                    return partial(_among, partial(each.weights, pins), rest)
            raise
        return partial(_among, whole, dict(at))

    def add_law(self, nodes: Iterable[str], given: Names, weights: Recipe, at: Pins = ()) -> None:
        """Record a law that a step finds. Its weights are worked out once for any rows."""
        measure = Measure(frozenset([*nodes, *given]), {}, weights)
        self.laws.append(Law(measure, frozenset(given), dict(at)))

    def _in_one_sample(self, spec: Spec) -> Spec:
        wholes = [*filter(spec.is_whole, spec.samples)]
        sample = next(iter(wholes or filter(spec.is_whole_but_for_selectors, spec.samples)), None)
        if sample is None:
            raise UnjustifiedError("no sample sees every variable")
        if spec.samples[1:]:
            self.sample = {ORIGIN: spec.samples.index(sample)}
            self.notes.append(f"The weights read only sample {sample.name}.")
        kept = spec.nodes.keys() - (() if wholes else spec.selectors)
        return replace(spec, samples=()).keeping(kept, spec.known, spec.parameters)

    def _read(self, result: ResultRecord) -> None:
        if not self._is_by_steps:
            raise UnjustifiedError(
                f"the verdict on {result.query} rests on no formula to weight by"
            )
        for step in self.steps:
            self._add(step)
            self.derivation.add(step)

    def _add(self, step: Step) -> None:
        match step:
            case steps.Response() if not self.derivation.hidden(step):
                self._response(step)
            case steps.Conditional():
                self._conditional(step)
            case steps.Product():
                self._product(step)
            case steps.Identity(left, right) if not left.do:
                self._identity(left, right)
            case steps.OddsRatios(nodes):
                self._patterns(nodes, partial(weighting_patterns.by_odds_ratios, nodes))
            case steps.AtRandom(nodes):
                self._patterns(nodes, partial(weighting_patterns.when_at_random, nodes))
            case steps.ByPattern():
                self._borrowed(step)
            case steps.Known(nodes):
                law = weighting_known.laws(self.spec).get(nodes)
                if law is None:
                    raise UnjustifiedError(
                        f"it needs each cell of {probability(map(quoted, nodes))} as a number"
                    )
                self.add_law(nodes, (), partial(weighting_known.weights, law))
                self.statements += law.statements
            case steps.Deduced() | steps.Identity():
                pass  # Neither finds a law of what is seen.
            case steps.Algebraic() | steps.KeptOdds():
                raise UnjustifiedError("a step of the formula has no weighting form")
            case _:
                raise UnjustifiedError("a step of the formula solves moment equations")

    def _response(self, step: steps.Response) -> None:
        spec, name = self.spec, step.indicator
        at = spec.indicator_levels(step.seen)
        held = {parent: k for parent, k in at.items() if parent in self.derivation.parents[name]}
        model = weighting_formulas.given_parents(spec, name, self.derivation.strata(step), held)

        def fit(weights: Weights) -> WorkingFit:
            return weights.response(model, name, at, weights.inverse(step.seen, step.weights))

        self.tables[name].append(Table(held, lambda weights, rows: weights.once(fit).mean(rows)))

    def _conditional(self, step: steps.Conditional) -> None:
        def inverse(weights: Weights) -> Fitted:
            return weights.inverse(step.seen, step.weights)

        among = self.spec.indicator_levels(name for name in step.seen if name not in step.weights)
        nodes = frozenset(step.targets + step.given)
        measure = Measure(nodes, among, inverse if step.weights else None)
        self.laws.append(Law(measure, frozenset(step.given), {}))

    def _identity(self, left: Term, right: Expr) -> None:
        found = weighting_formulas.measure(self.spec, left, right, self._quotient)
        nodes, given, pins = frozenset(left.nodes), frozenset(left.given), dict(left.pins)
        if found.nodes >= nodes.difference(pins):
            self.laws.append(Law(replace(found, nodes=nodes), given, pins))
        elif found.nodes.isdisjoint(given) and not pins:  # The law is the same in every stratum.
            self._strata.append(_Strata(nodes - given, given, (), lambda _, x: found.on(x)))

    def _product(self, step: steps.Product) -> None:
        """An indicator with none among its parents may be held at either level."""
        spec, parents = self.spec, self.derivation.parents
        above = spec.ordered(independence.closure(parents, step.nodes))
        indicators = [name for name in above if name in spec.indicators]
        variables = tuple(name for name in above if name not in indicators)
        if indicators and not any(map(self.derivation.gates, above)):
            whole = self.law(variables)

            def within(at: Pins, weights: Weights) -> Fitted:
                found = whole(weights)
                rows = found.value != 0
                for name, level in at:
                    chance = weights.chance(name, rows)
                    found *= chance if level == spec.nodes[name].seen else 1 - chance
                return found

            self.add_law(variables, (), whole)
            switches = frozenset(name for name in indicators if self.tables[name])
            self._strata.append(_Strata(frozenset(variables), switches, (), within))
            return
        (line,) = Lines(self.derivation).of(step)
        self._add(steps.Identity(line.left, line.right))

    def _patterns(
        self, nodes: Names, find: Callable[["Weights"], weighting_patterns.Patterns]
    ) -> None:
        def within(at: Pins, weights: Weights) -> Fitted:
            return weighting_patterns.within(weights.once(find), at)

        switches = frozenset(nodes).intersection(self.spec.indicators)
        self._strata.append(_Strata(frozenset(nodes) - switches, switches, (), within))
        self.add_law(frozenset(nodes) - switches, (), partial(within, ()))

    def _borrowed(self, step: steps.ByPattern) -> None:
        """A donor's own level of a switch may be read only if it is that of the units it serves."""
        borrowed = partial(weighting_patterns.Borrowed, step)

        def within(at: Pins, weights: Weights) -> Fitted:
            return weights.once(borrowed).within(at)

        switches = frozenset(step.nodes).intersection(step.switches)
        variables, kept = frozenset(step.nodes) - switches, set(switches)
        for each in step.borrowings:
            kept.intersection_update(dict(set(each.at).intersection(*each.donors)))
        self._strata.append(_Strata(variables, switches, step.at, within))
        if kept.issuperset(dict(step.at)):
            self.add_law(variables | kept, tuple(dict(step.at)), partial(within, step.at), step.at)

    def _measure(self, targets: Sequence[str], given: Sequence[str], at: Pins) -> Measure:
        nodes, held = frozenset([*targets, *given]), dict(at)
        gates = self.spec.indicator_levels(independence.gates(self.spec, nodes))
        if not targets or all(name in given and held.get(name) == gates[name] for name in gates):
            return Measure(nodes, gates)
        for law in self.laws:
            holds = law.given <= set(given) and law.at.items() <= held.items()
            if holds and nodes <= law.measure.nodes:
                return replace(law.measure, nodes=nodes)
        wanted = probability(map(quoted, targets), map(quoted, given))
        raise UnjustifiedError(f"the formula gives no weights for {wanted}")

    def _quotient(self, term: Term) -> tuple[Measure, Measure]:
        """Return a term's law of all its nodes, and its law of those that are given."""
        pins, spec = dict(term.pins), self.spec
        held = {name: k for name, k in pins.items() if name in term.given}
        sides = (term.nodes, pins), (term.given, held)
        are_seen = all(
            spec.indicator_levels(independence.gates(spec, nodes)).items() <= at.items()
            for nodes, at in sides
        )
        found = Measure(frozenset(), {})
        if not are_seen:
            found = self._measure(term.targets, term.given, tuple(held.items()))
        above, below = (
            Measure(
                frozenset(nodes).difference(at),
                {**found.among, **at},
                partial(_among, found.on, at) if found.weights and at else found.weights,
            )
            for nodes, at in sides
        )
        return above, below


class Weights(Chances):
    """A weighting of some rows."""

    may_pool = True

    def __init__(self, weighting: Weighting, stack: Stack) -> None:
        super().__init__(weighting.spec, stack, weighting.sample)
        self.weighting = weighting
        self.notes += weighting.notes

    def of(self, targets: Sequence[str], given: Sequence[str] = (), at: Pins = ()) -> Fitted:
        """Return a weight for each row, under which P(targets | given) is the population's.

        It is 0 where one of those nodes is unseen. The law is needed only where some of the
        nodes that are given are `at` a level, and the caller picks out those rows.
        """
        return self._noted(self.weighting.law(targets, given, at)(self))

    def within(self, targets: Sequence[str], given: Sequence[str], at: Pins) -> Fitted:
        """Do as `of` does, and pick out the rows that stand for the units `at` some levels.

        Those rows may have other levels, as when one arm stands for the other's dropouts.
        """
        return self._noted(self.weighting.law_within(targets, given, at)(self))

    def inverse(self, seen: Names, divisors: Names) -> Fitted:
        """Return 1 over some indicators' chances where all of `seen` say so, and 0 elsewhere."""
        rows = self.marks(self.spec.indicator_levels(seen))
        if not rows.any():
            variables = [name for gate in seen for name in self.spec.nodes[gate].indicates]
            raise InputError(f"No row has all of {listing(variables)} seen.")
        chance = Fitted.of(1.0)
        for name in divisors:
            chance *= self.chance(name, rows)
        return ((chance + ~rows) ** -1).where(rows)

    def chance(self, name: str, rows: Bools) -> Fitted:
        """Return an indicator's chance in some rows that it shows, and 0 in the others."""
        chance, left = Fitted.of(np.zeros(len(rows))), rows
        for table in self.weighting.tables[name]:
            covered = left & self.marks(table.at)
            if covered.any():
                chance, left = chance + table.chance(self, covered), left & ~covered
        if left.any():
            which = name_rows(np.sort(self.stack.rows.numbers[left]))
            raise InputError(f"The formula gives no chance of {quoted(name)} for {which}.")
        return chance

    def pass_over(self, indicators: Iterable[str], model: Model | None = None) -> None:
        """Only a model that assumes nothing may stand in for a family, which might rule it out."""
        names = [name for name in indicators if name in self.spec.distributions]
        if names and model and model.assumptions:
            raise InputError(
                f"The weights cannot use the family of {listing(map(quoted, names))}, and would "
                f"assume in its place that {model.description}. Delete the family to accept that, "
                "or give every node a family and use mle."
            )
        super().pass_over(names, model)

    def _noted(self, weights: Fitted) -> Fitted:
        """Several chances that are each large enough may still have a small product."""
        rows, used = self.stack.rows, weights.value != 0
        if self.models and used.any():
            size = heavy_weights.effective_size(rows, weights.value)
            if size < _UNEVEN * heavy_weights.effective_size(rows, used * 1.0):
                self.notes.append(
                    f"Uneven weights: the {rows.counts[used].sum():,.0f} units that are used have "
                    f"an effective sample size of {size:,.0f}. The largest weight is in "
                    f"{name_rows([rows.numbers[weights.value.argmax()]])}."
                )
        return weights


def _among(recipe: Recipe, levels: Levels, weights: Weights) -> Fitted:
    found = recipe(weights)
    return found.where(weights.marks(levels)) if levels else found
