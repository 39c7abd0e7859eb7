"""The order in which a product of laws is summed, with the working models of each stage.

A stage takes the mean, under one law, of all that comes after it. So a product is a chain of
regressions (Robins 1986). A stage's law is read from the rows of one *event*: some samples, with
some nodes at a level. Where each stage is given all that the weights so far depend on, call it Z,

    weight = the last stage's weight * P(the last event | Z) / P(this event | Z)

makes its rows stand for the population that the formula describes. That one rule gives the inverse
chances of treatment and of response, the odds of a transport, and a mediator's ratio of densities.
"""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial

from symident.errors import UnjustifiedError
from symident.estimate.causal.products import (
    Conditions,
    Integrand,
    Law,
    Product,
    Slot,
    Slots,
    held,
    nodes,
    ranging,
    seen_slots,
)
from symident.estimate.causal.stages import (
    Factors,
    Levels,
    NodeLaw,
    Parts,
    Plan,
    Quotient,
    Regression,
    Stage,
    event_of,
    is_chance,
    is_linear,
    knots,
    size,
)
from symident.estimate.rows import is_saturated
from symident.estimate.weights.working import Link, WorkingModel
from symident.law.quadrature.designs import ORIGIN
from symident.model import independence
from symident.model.expressions import Event, Names
from symident.model.functions import write
from symident.model.names import listing, quoted
from symident.model.spec import Spec

MAX_CHAINS = 1_024
_MOST_TERMS = 64
"""The most terms in a fitted function that is a mixture over its stages' targets."""
_MOST_STRATA = 16
"""A divisor that ranges over at most so many cells is one number in each."""
_MOST_KNOTS = 256


class _LooseError(Exception):
    """A slot has no place in the chain, so each of its levels needs a chain of its own."""

    def __init__(self, slot: Slot) -> None:
        self.slot = slot


@dataclass(frozen=True)
class _Carried:
    """The weights so far, the slots that they depend on, and the law whose rows hold them."""

    factors: Factors
    scope: Slots = ()
    law: Law | None = None


class Planner:
    """Plans products with no data. Equal working models are one object, and so are fitted once."""

    def __init__(self, spec: Spec, most_cells: int) -> None:
        """A model in several finite causes is saturated if they have at most so many cells."""
        self._most_cells = most_cells
        self.spec, self._conditions = spec, Conditions(spec)
        self._node_law, self._membership = cache(self._new_node_law), cache(self._new_membership)
        self._chains = 0

    def plan(self, product: Product) -> Plan:
        """Return a plan for a product with no free slot, or raise `UnjustifiedError`."""
        self._chains = 0
        return self._whole(product, _Carried({}))

    def _whole(self, product: Product, carried: _Carried | None) -> Plan:
        product = product.joined(self._is_density).shortened()
        for k, divisor in enumerate(product.divisors):
            if not divisor.free:
                others = replace(product, divisors=product.divisors[:k] + product.divisors[k + 1 :])
                return Quotient(self._whole(others, carried), self._whole(divisor, carried))
        self._chains += 1
        if self._chains > MAX_CHAINS:
            raise UnjustifiedError(f"its formula needs more than {MAX_CHAINS:,} sums of their own")
        laws = tuple(part for law in product.laws for part in self._split(law))
        try:
            for divisor in product.divisors if carried else ():
                if 0 < self._cells(divisor.free) <= _MOST_STRATA:
                    raise _LooseError(divisor.free[0])
            return self._chain(replace(product, laws=laws), carried)
        except _LooseError as error:
            if error.slot not in product.over:
                raise
            slot = error.slot
        if not (count := self._cells((slot,))):
            raise UnjustifiedError(f"its formula needs the density of {quoted(slot.node)}")
        return Parts(tuple(self._whole(product.at(slot, k), carried) for k in range(count)))

    def _is_density(self, law: Law) -> bool:
        return not all(self.spec.nodes[name].levels for name in held(law.targets))

    def _split(self, law: Law) -> Iterator[Law]:
        """Yield the chance of each target that is held, and then the law of the others."""
        given = law.given
        for name in self._ordered(held(law.targets), law):
            if not self.spec.nodes[name].levels:
                raise UnjustifiedError(f"its formula needs the density of {quoted(name)}")
            slot = law.targets[nodes(law.targets).index(name)]
            yield replace(law, targets=(slot,), given=given)
            given += (slot,)
        if ranging(law.targets):
            yield replace(law, targets=ranging(law.targets), given=given)

    def _chain(self, product: Product, carried: _Carried | None) -> Plan:
        over = set(product.over)
        for k, divisor in enumerate(product.divisors):
            if over.isdisjoint(divisor.free):
                others = replace(product, divisors=product.divisors[:k] + product.divisors[k + 1 :])
                return Quotient(self._chain(others, None), self._whole(divisor, None))
        if not product.laws and not over:
            return product.integrand
        options = []
        for k, law in enumerate(product.laws):
            if over.isdisjoint(law.given) and over.issuperset(ranging(law.targets)):
                left = tuple(slot for slot in product.over if slot not in law.targets)
                rest = replace(product, laws=product.laws[:k] + product.laws[k + 1 :], over=left)
                wider = self._widened(law, (*rest.free, *(carried.scope if carried else ())))
                beside = tuple(s for s in rest.free if s not in wider.targets + wider.given)
                order = len(beside), len(ranging(wider.given)), bool(ranging(law.targets))
                options.append(((*order, len(law.given)), wider, rest, beside))
        if not options:
            stuck = [s for law in product.laws for s in ranging(law.targets) if s not in over]
            raise _LooseError(max([*stuck, *product.over], key=lambda s: self._cells((s,)) > 0))
        _, law, rest, beside = min(options, key=lambda option: option[0])
        # Once it is held, a target's chance can come earlier, where it has weights.
        movable = ranging(law.targets) if beside and carried and not law.targets[1:] else ()
        for slot in beside + movable:
            if self._cells((slot,)):
                raise _LooseError(slot)
        if not beside and ranging(law.targets) and self._has_cells(self._causes(law)[0]):
            law, rest = self._grown(law, rest)
        carried = self._carried(carried, law) if carried and not beside else None
        plan = self._chain(rest, carried)
        model = self._mixing(law, plan, beside) or self._regression(law, plan, beside)
        return Stage(law, plan, model, carried.factors if carried else None, beside)

    def _grown(self, law: Law, rest: Product) -> tuple[Law, Product]:
        """Take in each later law that the same rows show, which then needs no working model."""
        whole = law.targets + law.given
        for k, other in enumerate(rest.laws):
            if not set(other.targets) <= set(rest.over) or not set(other.given) <= set(whole):
                continue
            wider = self._widened(other, whole)
            is_alike = replace(wider, targets=law.targets, given=law.given) == law
            is_new = set(nodes(other.targets)).isdisjoint(nodes(whole))
            if is_alike and is_new and set(wider.given) == set(whole):
                left = tuple(slot for slot in rest.over if slot not in other.targets)
                fewer = replace(rest, laws=rest.laws[:k] + rest.laws[k + 1 :], over=left)
                return self._grown(replace(law, targets=law.targets + other.targets), fewer)
        return law, rest

    def _widened(self, law: Law, wanted: Slots) -> Law:
        """Add those conditions that the law's rows hold, and that the graph shows to be idle."""
        spec = self.spec
        for slot in wanted:
            if slot.node in nodes(law.targets + law.given):
                continue
            added: Slots = (slot,)
            if law.weighted:
                is_seen = slot.node in law.weighted[0] and not law.weighted[1]
            else:
                designs = (spec.designs[k] for k in law.samples)
                is_seen = all(slot.node in (*design.sees, *design.do) for design in designs)
                if slot.node not in law.do:
                    added += tuple(s for s in seen_slots(spec, [slot.node]) if s not in law.given)
            given = law.given + added
            if is_seen and len({*nodes(given + law.targets)}) == len(given + law.targets):
                mattering = self._conditions.mattering(nodes(law.targets), nodes(given), law.do)
                law = replace(law, given=given) if mattering.isdisjoint(nodes(added)) else law
        return law

    def _carried(self, last: _Carried, law: Law) -> _Carried | None:
        """Return the weights of a law's rows, from those of the stage before."""
        spec, scope, before = self.spec, ranging(law.given), last.law
        if not all(spec.nodes[name].levels for name in held(law.given)):
            return None
        if not set(last.scope) <= set(scope):
            return None
        if before is None or not scope:
            return _Carried({}, (), law)
        if before.weighted != law.weighted:
            return None
        sides = (before, before.given + before.targets), (law, law.given)
        events = [dict(event_of(spec, *side)) for side in sides]
        common = dict(events[0].items() & events[1].items())
        factors = Counter(last.factors)
        for side, event, power in zip((before, law), events, (1, -1), strict=True):
            for chance in self._chances(side, event, common, scope, (before, law)):
                factors[chance] += power
        kept = {chance: power for chance, power in factors.items() if power}
        causes = {c for by, _ in kept for x in by.regressions.values() for c in x.model.causes}
        return _Carried(kept, tuple(slot for slot in scope if slot.node in causes), law)

    def _chances(
        self,
        law: Law,
        event: Mapping[str, Levels],
        common: Mapping[str, Levels],
        scope: Slots,
        pair: tuple[Law, Law],
    ) -> Iterator[tuple[NodeLaw, Levels]]:
        """Yield the chances whose product is P(event | common, scope)."""
        spec, among, causes = self.spec, dict(common), self.spec.ordered(nodes(scope))
        either = tuple(sorted({*pair[0].samples, *pair[1].samples}))
        if law.samples != either:
            first = min(x.samples for x in pair if x.samples != either)
            is_disjoint = set(pair[0].samples).isdisjoint(pair[1].samples)
            hit = first if is_disjoint else law.samples
            rows = tuple(sorted((among | {ORIGIN: either}).items()))
            yield self._membership(hit, causes, rows), law.samples
        among |= {ORIGIN: law.samples} if spec.samples else {}
        for name in self._ordered([name for name in event if name not in among], law):
            selected = (spec.selection(spec.designs[k]) for k in law.samples)
            if not all(name in selection for selection in selected):
                rows, do = self._in_graph(law, name, causes, among)
                yield self._node_law(name, causes, rows, law.weighted, (), do), event[name]
            among[name] = event[name]

    def _in_graph(
        self, law: Law, name: str, causes: Names, among: Mapping[str, Levels]
    ) -> tuple[Event, Names | None]:
        """Return some rows of a law, and the actions under which a node has the graph's law there.

        Those are None if there are none, as for a treatment that an experiment assigns.
        """
        spec, rows = self.spec, tuple(sorted(among.items()))
        if not spec.samples:
            return rows, None if law.weighted and law.weighted[1] else ()
        first, *others = (spec.designs[k] for k in law.samples)
        chosen = spec.selection(first)
        is_alike = all((x.given, x.do) == (first.given, first.do) for x in others)
        is_known = {*first.do} <= {*causes, *among} and {*chosen} <= {*spec.selectors}
        if law.weighted or not is_alike or not is_known:
            return rows, None
        return tuple(sorted({*rows, *((n, (k,)) for n, k in chosen.items())})), first.do

    def _ordered(self, names: Mapping[str, float] | list[str], law: Law) -> list[str]:
        """Put causes first, and an indicator before what it hides."""
        ordered = self.spec.ordered(names)
        steps = [(*independence.gates(self.spec, [name]), name) for name in ordered]
        all_steps = [*law.do, *(name for step in steps for name in step)]
        return [name for name in dict.fromkeys(all_steps) if name in names]

    def _mixing(self, law: Law, rest: Plan, beside: Slots) -> NodeLaw | None:
        """Return the model of a law's one target, where that gives the mean of the rest.

        A second regression of the rest could contradict the first: a logistic curve in a mean,
        say, is not linear.
        """
        spec, target = self.spec, law.targets[0]
        node, (causes, at) = spec.nodes[target.node], self._causes(law)
        if target.value is None:
            if law.targets[1:] or node.dimension or not (causes or beside):
                return None
            if not node.levels and not is_linear(rest, target):
                return None
            is_simple = self._has_cells(causes) or (
                not node.levels
                and isinstance(rest, Stage)
                and all(is_linear(rest, slot) for slot in law.given)
            )
            if is_simple and not beside and target.node not in spec.distributions:
                return None
            if size(rest) * (len(node.levels) or 2) > _MOST_TERMS and not beside:
                return None
        among = event_of(spec, law, law.given)
        return self._node_law(target.node, causes, among, law.weighted, (*at.items(),), law.do)

    def _regression(self, law: Law, rest: Plan, beside: Slots) -> Regression:
        spec, (causes, at) = self.spec, self._causes(law)
        has_vector = any(spec.nodes[slot.node].dimension for slot in beside)
        if has_vector or math.prod(knots(rest, beside)) > _MOST_KNOTS:
            raise UnjustifiedError(
                f"its formula integrates {listing(nodes(law.targets))} at each value of "
                f"{listing(nodes(beside))}, which are too many without levels"
            )
        subject = f"the prediction from {listing(map(quoted, nodes(law.targets)))}"
        if isinstance(rest, Integrand):
            subject = write(rest.function)
        link: Link = "expit" if is_chance(rest) else "identity"
        model = self._model(subject, causes, link)
        mattering = self._conditions.mattering(nodes(law.targets), nodes(law.given), law.do)
        idle = set(nodes(law.given)) - mattering
        return Regression(model, event_of(spec, law, law.given), law.weighted, at, idle)

    def _causes(self, law: Law) -> tuple[Names, dict[str, float]]:
        """Return a law's regressors, and the values of those that are held but have no levels."""
        at = {n: x for n, x in held(law.given).items() if not self.spec.nodes[n].levels}
        return self.spec.ordered([*nodes(ranging(law.given)), *at]), at

    def _new_node_law(
        self,
        name: str,
        causes: Names,
        among: Event,
        weighted: tuple[Names, Names] | None,
        settings: tuple[tuple[str, float], ...],
        do: Names | None,
    ) -> NodeLaw:
        """`do` is None if the rows' law of the node is not one of the graph's."""
        spec, node = self.spec, self.spec.nodes[name]
        levels = {other: k[0] for other, k in among if other != ORIGIN}
        is_kernel, idle = False, set[str]()
        if do is not None:
            mattering = self._conditions.mattering((name,), [*causes, *levels], do)
            causes = tuple(cause for cause in causes if cause in mattering)
            idle = set(levels) - mattering
            is_kernel = mattering == set(node.parents) and name in spec.distributions
        at = {cause: x for cause, x in settings if cause in causes}
        count = len(node.levels)
        hits: list[Levels] = [(node.seen if name in spec.indicators else 1,)] if count else [()]
        hits = hits if count in (0, 2) else [(k,) for k in range(count)]
        if is_kernel:
            # A family's coefficients are shared by all levels of its parents, so all rows serve.
            pooled = {p: k for p, k in levels.items() if p in mattering and p in spec.variables}
            rows = tuple(item for item in among if item[0] not in pooled)
            wider, gates = spec.ordered([*causes, *pooled]), dict(levels.items() - pooled.items())
            paired = count > 2 and len(spec.distributions[name].logits or ()) == count - 1
            family = partial(WorkingModel.of_node, spec, name, wider, gates)
            models = {x: family(*x, against=0 if paired else None) for x in hits}
            if all(model.is_declared for model in models.values()):
                fits = {x: Regression(models[x], rows, weighted, at | pooled) for x in models}
                return NodeLaw(name, fits, paired, family if paired else None)
        model = self._model(quoted(name), causes, "expit" if count else "identity")
        fits = dict.fromkeys(hits, Regression(model, among, weighted, at, idle))
        return NodeLaw(name, fits, count > 2 and not model.is_saturated)

    def _new_membership(self, samples: Levels, causes: Names, among: Event) -> NodeLaw:
        names = listing(self.spec.designs[k].name for k in samples)
        model = self._model(f"being in sample {names}", causes, "expit")
        return NodeLaw(ORIGIN, {samples: Regression(model, among, None, {})})

    def _model(self, subject: str, causes: Names, link: Link) -> WorkingModel:
        return WorkingModel(self.spec, subject, causes, link, has_cells=self._has_cells(causes))

    def _has_cells(self, causes: Names) -> bool:
        is_few = len(causes) < 2 or self._cells(tuple(map(Slot, causes))) <= self._most_cells
        return is_few and is_saturated(self.spec, causes)

    def _cells(self, slots: Slots) -> int:
        return math.prod(len(self.spec.nodes[slot.node].levels) for slot in slots)
