"""The stages in which a formula is estimated: a law, its working model and its weights."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass

import sympy

from symident.estimate.causal.products import (
    Integrand,
    Law,
    Slot,
    Slots,
    held,
    ranging,
)
from symident.estimate.weights.working import WorkingModel
from symident.law.quadrature.designs import ORIGIN
from symident.model.expressions import Event, Names
from symident.model.functions import symbol
from symident.model.names import listing, quoted
from symident.model.spec import Spec

Levels = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Regression:
    """A working model, the rows that it is fitted `among`, and the causes that are then held."""

    model: WorkingModel
    among: Event
    weighted: tuple[Names, Names] | None
    at: Mapping[str, float]
    idle: Collection[str] = ()
    """The conditions of those rows that, by the graph, leave the regression as it is."""

    @property
    def clause(self) -> str:
        """The model's description, and the rows that it must hold in."""
        model, spec, among = self.model, self.model.spec, dict(self.among)
        if model.is_declared:
            return model.description
        unnamed = (*model.causes, *spec.selectors)
        split = [quoted(name) for name in among if name in spec.variables and name not in unnamed]
        gates = [name for name in among if name in spec.indicators and name not in self.idle]
        samples = [spec.designs[k].name for k in among.get(ORIGIN, ())]
        parts = {
            "by": split,
            "where": [spec.term(name, among[name][0]) for name in gates],
            "in samples" if samples[1:] else "in sample": samples,
        }
        rows = ", ".join(f"{word} {listing(names)}" for word, names in parts.items() if names)
        return f"{model.description} ({rows})" if rows else model.description


@dataclass(frozen=True, eq=False)
class NodeLaw:
    """The chance that a column is at some levels, or, under no levels, its mean."""

    column: str
    regressions: Mapping[Levels, Regression]
    is_multinomial: bool = False
    """Whether each level is regressed against the commonest one alone."""
    family: Callable[..., WorkingModel] | None = None
    """If the log odds are declared, this gives the model of a level `against` another."""

    @property
    def is_declared(self) -> bool:
        return all(each.model.is_declared for each in self.regressions.values())

    @property
    def has_levels(self) -> bool:
        return () not in self.regressions


Factors = Mapping[tuple[NodeLaw, Levels], int]
"""A weight, as the power of each of some chances."""


@dataclass(frozen=True, eq=False)
class Stage:
    law: Law
    rest: "Plan"
    model: NodeLaw | Regression
    """That of the law's one target, over which the rest is mixed; or that of the rest itself."""
    factors: Factors | None
    """None if no weight is found."""
    beside: Slots = ()
    """The slots of the rest that the law's rows do not hold."""

    @property
    def regressions(self) -> list[Regression]:
        model = self.model
        return [*model.regressions.values()] if isinstance(model, NodeLaw) else [model]

    @property
    def is_saturated(self) -> bool:
        return all(each.model.is_saturated for each in self.regressions)


@dataclass(frozen=True, eq=False)
class Parts:
    parts: tuple["Plan", ...]


@dataclass(frozen=True, eq=False)
class Quotient:
    top: "Plan"
    bottom: "Plan"


Plan = Stage | Integrand | Parts | Quotient


def stages_of(plan: Plan) -> Iterator[Stage]:
    match plan:
        case Stage():
            yield plan
            yield from stages_of(plan.rest)
        case Parts(parts):
            yield from (stage for part in parts for stage in stages_of(part))
        case Quotient(top, bottom):
            yield from (*stages_of(top), *stages_of(bottom))


def event_of(spec: Spec, law: Law, slots: Slots) -> Event:
    """Return the rows of a law's samples in which some slots with levels are as they are held."""
    levels = [(name, (int(x),)) for name, x in held(slots).items() if spec.nodes[name].levels]
    return tuple(sorted([*levels, *([(ORIGIN, law.samples)] if spec.samples else [])]))


def is_chance(plan: Plan) -> bool:
    """Say whether a fitted function lies between 0 and 1."""
    if isinstance(plan, Stage):
        return is_chance(plan.rest)
    return isinstance(plan, Integrand) and plan.is_probability


def size(plan: Plan) -> int:
    """Return how many terms a fitted function mixes."""
    if not isinstance(plan, Stage) or isinstance(plan.model, Regression):
        return 1
    if plan.law.targets[0].value is not None:
        return size(plan.rest)
    return size(plan.rest) * max(2, len(plan.model.regressions))


def is_linear(plan: Plan, slot: Slot) -> bool:
    """Say whether a fitted function has one slope in a slot, whatever the others are."""
    if slot.value is not None:
        return True
    if isinstance(plan, Integrand):
        free = {symbol(each.node) for each in ranging(plan.slots)}
        return slot not in plan.slots or _has_one_slope(plan.function, slot, free)
    if not isinstance(plan, Stage) or (slot in plan.beside and isinstance(plan.model, Regression)):
        return False
    model = plan.regressions[0].model
    is_straight = slot not in plan.law.given or slot.node not in model.causes
    if not is_straight and model.is_declared:
        free = {symbol(each.node) for each in ranging(plan.law.given)}
        mean = model.spec.distributions[plan.law.targets[0].node].mean[0]
        is_straight = model.link == "identity" and _has_one_slope(mean, slot, free)
    elif not is_straight:
        is_straight = model.link == "identity" and not model.is_saturated
    if isinstance(plan.model, Regression):
        return is_straight
    is_scaled = plan.law.targets[0].value is not None and bool(model.causes)
    return is_straight and not is_scaled and is_linear(plan.rest, slot)


def knots(rest: Plan, beside: Slots) -> list[int]:
    """Return through how many values of each slot a function of them is interpolated."""
    curved = [slot for slot in beside if not is_linear(rest, slot)]
    return [(9 if curved[1:] else 15) if slot in curved else 2 for slot in beside]


def _has_one_slope(function: sympy.Expr, slot: Slot, free: set[sympy.Symbol]) -> bool:
    x = symbol(slot.node)
    return bool(function.is_polynomial(x)) and free.isdisjoint(function.diff(x).free_symbols)
