"""Inverse probability weights, read from the steps of a checked formula.

A step that finds a response probability is a regression on the units that it names, weighted by
the probabilities found before. A step that finds a law is a weight for each row, under which the
rows have that law. All the regressions go on one stack, so one sandwich allows for them.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from symident.certificates import steps
from symident.certificates.arguments import BySteps
from symident.certificates.steps import Step
from symident.errors import UnjustifiedError
from symident.estimate import chances
from symident.estimate.stacked import Fitted, Stack
from symident.estimate.working import WorkingFit, WorkingModel
from symident.formula.derivation import Derivation
from symident.model import independence
from symident.model.expressions import Apply, Names, Pins, Sum, Term
from symident.model.names import probability, quoted
from symident.model.spec import Spec
from symident.numerics.arrays import Bools
from symident.records import ResultRecord

Levels = Mapping[str, int]
T = TypeVar("T")
Recipe = Callable[["Weights"], Fitted]
"""How to find a number for each row."""


class Model(Protocol):
    """What the output says of a fitted model, as `WorkingModel` has it."""

    assumptions: list[str]
    description: str


class Law(NamedTuple):
    """Under these weights, the `nodes` have the population's law given those that are `given`."""

    nodes: frozenset[str]
    given: frozenset[str]
    at: Levels
    """The levels of some of those, if it holds only there."""
    weights: Recipe


class Table(NamedTuple):
    """An indicator's chance of "seen", where some of its parents are `at` a level."""

    at: Levels
    chance: Callable[["Weights", Bools], Fitted]
    """It gives the chance in some rows, in which the indicator says "seen", and 0 in the rest."""


class Weighting:
    """The weights that a result's steps give, ready for any rows.

    Raises
    ------
    UnjustifiedError
        If some step has no weighting form.
    """

    def __init__(self, spec: Spec, result: ResultRecord) -> None:
        self.spec, self.derivation = spec, Derivation(spec)
        self.laws: list[Law] = []
        self.tables: dict[str, list[Table]] = {name: [] for name in spec.indicators}
        self._read(result)

    def _read(self, result: ResultRecord) -> None:
        argument = result.certificate.argument if result.certificate else None
        if not result.settled or not isinstance(argument, BySteps):
            raise UnjustifiedError(
                f"the verdict on {result.query} rests on no formula to weight by"
            )
        self.steps = [steps.from_document(step) for step in result.steps]
        for step in self.steps:
            self._add(step)

    def fit(self, stack: Stack) -> "Weights":
        """Return the weights of a stack's rows. Each regression is fitted when first needed."""
        return Weights(self, stack)

    def law(self, targets: Sequence[str], given: Sequence[str] = (), at: Pins = ()) -> Recipe:
        """Return how `Weights.of` finds a weight, or raise `UnjustifiedError`."""
        nodes, held = {*targets, *given}, dict(at)
        gates = self.spec.indicator_levels(independence.gates(self.spec, nodes))
        if not targets or all(name in given and held.get(name) == gates[name] for name in gates):
            return lambda weights: Fitted.of(weights.stack.rows.marks(gates))
        for law in self.laws:
            if nodes <= law.nodes and law.given <= set(given) and law.at.items() <= held.items():
                return law.weights
        wanted = probability(map(quoted, targets), map(quoted, given))
        raise UnjustifiedError(f"the formula gives no weights for {wanted}")

    def add_law(self, nodes: Iterable[str], given: Names, weights: Recipe, at: Pins = ()) -> None:
        """Record a law that a step finds. Its weights are worked out once for any rows."""
        law = Law(
            frozenset([*nodes, *given]), frozenset(given), dict(at), lambda x: x.once(weights)
        )
        self.laws.append(law)

    def _add(self, step: Step) -> None:
        match step:
            case steps.Response() if not self.derivation.hidden(step):
                self._response(step)
            case steps.Conditional(targets, given, seen, divisors):
                self.add_law(targets, given, lambda weights: weights.inverse(seen, divisors))
            case steps.Product(nodes):
                self._product(nodes)
            case steps.Deduced():
                pass
            case steps.Identity(left) if left.do:
                pass  # It is a formula in laws that other steps find.
            case steps.Identity(left, right):
                product = right.body if isinstance(right, Sum) else right
                match product:
                    case Apply("*", (Term(rest, base, ()), Term(always, (), ()))) if base == always:
                        self.add_law(left.targets, (), self._joined(rest, base))
                    case _:
                        raise UnjustifiedError("a step of the formula has no weighting form")
            case _:
                raise UnjustifiedError("a step of the formula has no weighting form")

    def _response(self, step: steps.Response) -> None:
        spec, name = self.spec, step.indicator
        at = spec.indicator_levels(step.seen)
        model = WorkingModel.of_node(
            spec, name, self.derivation.strata(step), at, spec.nodes[name].seen
        )

        def fit(weights: Weights) -> WorkingFit:
            before = weights.inverse(step.seen, step.weights)
            fitted, notes = chances.response(weights.stack, model, name, at, before)
            weights.record(model, notes)
            return fitted

        held = {parent: k for parent, k in at.items() if parent in self.derivation.parents[name]}
        self.tables[name].append(Table(held, lambda weights, rows: weights.once(fit).mean(rows)))

    def _joined(self, rest: Names, base: Names) -> Recipe:
        first, second = self.law(base), self.law(rest, base)
        gates = independence.gates(self.spec, rest)
        model = WorkingModel(self.spec, " and ".join(gates), base)

        def joined(weights: Weights) -> Fitted:
            part = second(weights)
            fit = model.fit(weights.stack, part, first(weights))
            weights.record(model)
            rows = part.value != 0
            return part / (fit.mean(rows) + ~rows)

        return joined

    def _product(self, nodes: Names) -> None:
        above = independence.closure(self.derivation.parents, nodes)
        if not set(above).isdisjoint(self.spec.indicators):
            raise UnjustifiedError("a step of the formula has no weighting form")
        self.add_law(nodes, (), self.law(self.spec.ordered(above)))


class Weights:
    """A weighting of some rows.

    Attributes
    ----------
    models : list of Model
        Those fitted so far.
    notes : list of str
        What the reader should know of their fits.
    """

    def __init__(self, weighting: Weighting, stack: Stack) -> None:
        self.weighting, self.spec, self.stack = weighting, weighting.spec, stack
        self.models: list[Model] = []
        self.notes: list[str] = []
        self._found: dict[object, object] = {}

    @property
    def assumptions(self) -> list[str]:
        """The form of each working model so far that could be wrong, as a clause."""
        return list(dict.fromkeys(x for model in self.models for x in model.assumptions))

    def of(self, targets: Sequence[str], given: Sequence[str] = (), at: Pins = ()) -> Fitted:
        """Return a weight for each row, under which P(targets | given) is the population's.

        It is 0 where one of those nodes is unseen. The law is needed only where some of the
        nodes that are given are `at` a level, and the caller picks out those rows.
        """
        return self.weighting.law(targets, given, at)(self)

    def inverse(self, seen: Names, divisors: Names) -> Fitted:
        """Return 1 over some indicators' chances where all of `seen` say so, and 0 elsewhere."""
        rows = self.stack.rows.marks(self.spec.indicator_levels(seen))
        chance = Fitted.of(1.0)
        for name in divisors:
            chance *= self.chance(name, rows)
        return ((chance + ~rows) ** -1).where(rows)

    def chance(self, name: str, rows: Bools) -> Fitted:
        """Return an indicator's chance in some rows that it shows, and 0 in the others."""
        chance, left = Fitted.of(np.zeros(len(rows))), rows
        for table in self.weighting.tables[name]:
            covered = left & self.stack.rows.marks(table.at)
            if covered.any():
                chance, left = chance + table.chance(self, covered), left & ~covered
        assert not left.any()
        return chance

    def once(self, find: Callable[["Weights"], T]) -> T:
        """Return what a function finds for these rows, calling it the first time only."""
        if find not in self._found:
            self._found[find] = find(self)
        return self._found[find]  # type: ignore[return-value]

    def record(self, model: Model, notes: Iterable[str] = ()) -> None:
        """Note a working model that was fitted."""
        self.models.append(model)
        self.notes += notes
