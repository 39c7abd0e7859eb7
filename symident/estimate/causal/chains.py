"""Fit the stages of a plan to the rows of a stack, and take its value by weights or regressions.

With m the fitted function of a stage, m' that of the next and w the stage's weight, the augmented
estimate is the first m plus the mean of w (m' - m) at each stage. If all the regressions are right,
each added mean is 0. If all the weights are, the sum telescopes to the weighted mean of the last
stage (Bang and Robins 2005; Tchetgen Tchetgen and Shpitser 2012).
"""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cache

import numpy as np

from symident.data.table import name_rows
from symident.errors import InputError
from symident.estimate.causal.products import Integrand, Slot, ranging
from symident.estimate.causal.stages import (
    Levels,
    NodeLaw,
    Parts,
    Plan,
    Quotient,
    Regression,
    Stage,
    event_of,
    knots,
    stages_of,
)
from symident.estimate.stacked import Fitted, Operand, Stack
from symident.estimate.weights.chances import predicting
from symident.estimate.weights.heavy_weights import Overlap
from symident.estimate.weights.working import WorkingFit, WorkingModel, extrapolated
from symident.law.quadrature.designs import ORIGIN
from symident.model.expressions import Event, Names
from symident.model.names import listing, quoted
from symident.model.spec import Spec
from symident.numerics.arrays import Bools
from symident.numerics.derivatives import Formula

At = Mapping[Slot, float]
"""The values that some slots take in place of the rows' own."""

_NO_CHANCE, _LEAST = 1e-3, 1e-30
_FEW_UNITS = 15


class Chains:
    """The fitted stages of some plans. A regression is fitted when it is first needed."""

    def __init__(
        self, spec: Spec, stack: Stack, weights: Callable[[tuple[Names, Names]], Fitted]
    ) -> None:
        """`weights` gives the response weights for the law of some targets given others."""
        self.spec, self.stack, self.rows, self.weights = spec, stack, stack.rows, weights
        self.overlaps: dict[tuple[NodeLaw, Levels] | Event, Overlap] = {}
        self.notes: list[str] = []
        self.is_separated = False
        """Whether a fit predicts some rows with certainty, which a note then says."""
        self.marks, self._fit = cache(self._new_marks), cache(self._new_fit)
        self._fit_rest, self._reference = cache(self._new_fit_rest), cache(self._new_reference)

    def weighted(self, plan: Plan) -> Fitted:
        """Return a plan's value by the weights of its last stage."""
        return self._exact(plan, self._number(plan, self._weighted))

    def augmented(self, plan: Plan) -> Fitted:
        """Return a plan's value by its regressions, each corrected by its weights if it has any."""
        return self._exact(plan, self._number(plan, self._augmented))

    def _exact(self, plan: Plan, number: Fitted) -> Fitted:
        is_modelled = any(x.factors is None and not x.is_saturated for x in stages_of(plan))
        if is_modelled and not self.is_separated:  # A curve's tail is tiny, and yet not 0.
            return number
        every = np.ones(len(self.rows), bool)
        ends = (stage.rest for stage in stages_of(plan) if isinstance(stage.rest, Integrand))
        values = [self._value(end, every, {}).value for end in ends]
        return self.stack.exact(number, np.concatenate(values)) if values else number

    def _number(self, plan: Plan, chain: Callable[[Plan], Fitted]) -> Fitted:
        if isinstance(plan, Parts):
            return sum((self._number(part, chain) for part in plan.parts), Fitted.of(0.0))
        if isinstance(plan, Quotient):
            return self._number(plan.top, chain) / self._number(plan.bottom, chain)
        return chain(plan)

    def _weighted(self, plan: Plan) -> Fitted:
        if not (weighted := [*self._weights(plan)]) or not isinstance(
            weighted[-1][0].rest, Integrand
        ):
            return self._augmented(plan)
        stage, weights = weighted[-1]
        return self.stack.mean(weights * self._outcome(stage, weights.value != 0, {}))

    def _augmented(self, plan: Plan) -> Fitted:
        weighted = [*self._weights(plan)]
        terms = self._value(plan, np.ones(len(self.rows), bool), {})
        for stage, weights in weighted:
            if not stage.is_saturated:
                where = weights.value != 0
                terms += weights * (self._outcome(stage, where, {}) - self._value(stage, where, {}))
        return self.stack.mean(terms)

    def _weights(self, plan: Plan) -> Iterator[tuple[Stage, Fitted]]:
        """Yield each stage's weights, scaled to the mass that the stage before hands on."""
        mass = Fitted.of(1.0)
        if isinstance(plan, Stage) and isinstance(plan.rest, Integrand):
            self._check_size(event_of(self.spec, plan.law, plan.law.given))
        while isinstance(plan, Stage) and plan.factors is not None and float(mass):
            law = plan.law
            weights = self._base(event_of(self.spec, law, law.given), law.weighted)
            where = weights.value != 0
            for (by, levels), power in plan.factors.items():
                if power < 0:
                    self._check_overlap(by, levels)
                weights *= (self._chance(by, levels, where, {}) + ~where) ** power
            if not weights.value.any():
                return
            weights *= mass / self.stack.mean(weights)
            yield plan, weights
            if not ranging(law.targets):
                mass = self.stack.mean(weights * self.marks(event_of(self.spec, law, law.targets)))
            plan = plan.rest

    def _check_size(self, event: Event) -> None:
        """A plain mean over a few of many units has heavy weights too, though they are equal."""
        rows, kept = self.rows, self.marks(event)
        terms = [self.spec.term(name, levels[0]) for name, levels in event if name != ORIGIN]
        if terms and 0 < rows.counts[kept].sum() < _FEW_UNITS:
            used = self.marks(tuple(item for item in event if item[0] == ORIGIN))
            chance = np.full(len(rows), rows.counts[kept].sum() / rows.counts[used].sum())
            self.overlaps[event] = Overlap(listing(terms), rows, chance, used, kept, False)

    def _check_overlap(self, by: NodeLaw, levels: Levels) -> None:
        """Record how rare an event that is divided by can be, and refuse if it is impossible."""
        if (by, levels) in self.overlaps:
            return
        spec, rows, fits = self.spec, self.rows, [self._fit(by, hit) for hit in self._hits(by)]
        pooled = tuple(
            (name, (int(k),)) for name, k in by.regressions[min(by.regressions)].at.items()
        )
        used = np.any([fit.used for fit in fits], axis=0) & self.marks(pooled)
        chance, kept = self._chance(by, levels, used, {}).value, self.marks(((by.column, levels),))
        if by.column == ORIGIN:
            subject = f"a place in sample {listing(spec.designs[k].name for k in levels)}"
        else:
            subject = spec.term(by.column, levels[0])
        if not (kept & used).any():
            raise InputError(f"No row has {subject} where the formula needs it.")
        for fit in fits:
            if fit.model.causes and (lost := fit.separated & used & (chance < _NO_CHANCE)).any():
                raise InputError(
                    f"Separation: {predicting(fit)} with certainty that {subject} does not occur, "
                    f"in {name_rows(np.sort(rows.numbers[lost]))}. No unit can stand for those."
                )
        is_response = by.column in spec.indicators
        subject = quoted(by.column) if is_response else subject
        self.overlaps[by, levels] = Overlap(subject, rows, chance, used, kept & used, is_response)

    def _value(self, plan: Plan, where: Bools, at: At) -> Fitted:
        """Return a plan's fitted function in some rows, and 0 in the others."""
        if not where.any():
            return Fitted.of(np.zeros(len(where)))
        match plan:
            case Integrand(function, slots):
                fixed = {
                    s.node: at.get(s, s.value) for s in slots if s in at or s.value is not None
                }
                values = {**self.rows.values, **{k: np.full(1, x) for k, x in fixed.items()}}
                return Fitted.of(Formula(function, {}).value(np.empty(0), values)).where(where)
            case Parts(parts):
                return sum((self._value(part, where, at) for part in parts), Fitted.of(0.0))
            case Quotient(top, bottom):
                return self._value(top, where, at) / (self._value(bottom, where, at) + ~where)
        given = {slot.node: at[slot] for slot in plan.law.given if slot in at}
        if isinstance(plan.model, Regression):
            return self._regressed(plan, plan.model, where, at, given)
        total = Fitted.of(0.0)
        for x, share in self._shares(plan.law.targets[0], plan.model, where, given):
            there = where & (share.value != 0) if plan.model.has_levels else where
            total += share * self._value(plan.rest, there, {**at, plan.law.targets[0]: x})
        return total

    def _shares(
        self, target: Slot, by: NodeLaw, where: Bools, given: Mapping[str, float]
    ) -> list[tuple[float, Fitted]]:
        """Return some values of a target, and what share of the rest's mean each one has."""
        if not by.has_levels:
            mean = self._chance(by, (), where, given)
            return [(0.0, 1 - mean), (1.0, mean)]
        count = self.spec.level_count(target.node)
        levels = range(count) if target.value is None else [int(target.value)]
        return [(k, self._chance(by, (k,), where, given)) for k in levels]

    def _regressed(
        self, stage: Stage, by: Regression, where: Bools, at: At, given: Mapping[str, float]
    ) -> Fitted:
        """In each slot that the stage's rows do not hold, it is a spline through several fits."""
        from scipy.interpolate import CubicSpline  # It is slow to load.

        axes = []
        for slot, count in zip(stage.beside, knots(stage.rest, stage.beside), strict=True):
            column = self.rows.values[slot.node]
            points = np.unique(np.nanquantile(column, np.linspace(0, 1, count)))
            x = np.where(where, at.get(slot, column), points[0])
            basis = CubicSpline(points, np.eye(len(points)))(x).T if len(points) > 1 else [1.0]
            axes.append([((slot, point), line) for point, line in zip(points, basis, strict=True)])
        total = Fitted.of(0.0)
        for corner in itertools.product(*axes):
            fit = self._fit_rest(stage, by, tuple(point for point, _ in corner))
            total += fit.mean(where, {**given, **by.at}) * math.prod(line for _, line in corner)
        return total

    def _outcome(self, stage: Stage, where: Bools, at: At) -> Fitted:
        """Return what a stage takes the mean of, at the rows' own targets."""
        hit = self.marks(event_of(self.spec, stage.law, stage.law.targets))
        return self._value(stage.rest, where & hit, at)

    def _chance(
        self, by: NodeLaw, levels: Levels, where: Bools, given: Mapping[str, float]
    ) -> Fitted:
        means = {}
        for hit in self._hits(by):
            if hit == levels or by.is_multinomial or levels not in by.regressions:
                each = by.regressions[hit]
                at = {name: x for name, x in given.items() if name in each.model.causes}
                means[hit] = self._fit(by, hit).mean(where, {**at, **each.at})
        if by.is_multinomial:
            self._refuse_lost_reference(by)
            odds = {hit: mean / (1 - mean + _LEAST) for hit, mean in means.items()}
            return (odds.get(levels, 1.0) / sum(odds.values(), Fitted.of(1.0))).where(where)
        return (
            means[levels]
            if levels in means
            else (1 - sum(means.values(), Fitted.of(0.0))).where(where)
        )

    def _hits(self, by: NodeLaw) -> list[Levels]:
        """Return the levels that each have a fit."""
        reference = self._reference(by) if by.is_multinomial else None
        return [hit for hit in by.regressions if hit != reference]

    def _new_reference(self, by: NodeLaw) -> Levels:
        def count(hit: Levels) -> float:
            return float(
                self.rows.counts @ self.marks((*by.regressions[hit].among, (by.column, hit)))
            )

        return max(by.regressions, key=count)

    def _refuse_lost_reference(self, by: NodeLaw) -> None:
        """Where the reference never occurs, the odds against it do not compare two other levels."""
        spec, reference = self.spec, self._reference(by)
        fits = (self._fit(by, hit) for hit in self._hits(by))
        lost = [
            fit for fit in fits if (fit.separated & ~self.marks(((by.column, reference),))).any()
        ]
        if lost[1:]:
            raise InputError(
                f"Separation: {predicting(lost[0])} with certainty where "
                f"{spec.term(by.column, reference[0])} does not occur, so its other levels cannot "
                "be compared there. Merge some levels."
            )

    def _new_fit(self, by: NodeLaw, hit: Levels) -> WorkingFit:
        each = by.regressions[hit]
        if by.family:
            each = replace(each, model=by.family(*hit, against=self._reference(by)[0]))
        outcome = self.marks(((by.column, hit),)) if hit else self.rows.values[by.column]
        pair = ((by.column, self._reference(by) + hit),) if by.is_multinomial else ()
        is_level = hit and by.column != ORIGIN
        subject = self.spec.term(by.column, hit[0]) if is_level else each.model.subject
        return self._fitted(each, subject, outcome, self._base(each.among + pair, each.weighted))

    def _new_fit_rest(
        self, stage: Stage, by: Regression, at: tuple[tuple[Slot, float], ...]
    ) -> WorkingFit:
        base = self._base(by.among, by.weighted)
        outcome = self._outcome(stage, base.value != 0, dict(at))
        return self._fitted(by, by.model.subject, outcome, base)

    def _fitted(self, by: Regression, subject: str, outcome: Operand, base: Fitted) -> WorkingFit:
        model, used = by.model, base.value != 0
        if model.link in ("expit", "Phi") and not model.is_saturated and used.any():
            seen = Fitted.of(outcome).value[used]
            if not seen.any() or (seen == 1).all():  # A search would only come near that chance.
                model, self.is_separated = WorkingModel(self.spec, subject, ()), True
                self.notes.append(
                    f"The chance of {subject} is {seen[0]:g} in all the rows that it is fitted "
                    "to. The intervals take that as known."
                )
        fit = model.fit(self.stack, outcome, base)
        self.notes += extrapolated(self.spec, self.rows, by.at, fit.used)
        if fit.separated.any() and not model.is_saturated:
            self.is_separated = True
            self.notes.append(
                f"Separation: {predicting(fit)} {model.subject} with certainty, in "
                f"{name_rows(np.sort(self.rows.numbers[fit.separated]))}. The intervals take "
                "that as known."
            )
        return fit

    def _base(self, event: Event, weighted: tuple[Names, Names] | None) -> Fitted:
        base = self.weights(weighted) if weighted else Fitted.of(1.0)
        return base.where(self.marks(event))

    def _new_marks(self, event: Event) -> Bools:
        marks = np.ones(len(self.rows), bool)
        for name, levels in event:
            marks &= np.isin(self.rows.values[name], levels)
        return marks
