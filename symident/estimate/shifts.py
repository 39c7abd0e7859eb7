"""A shift in means given continuous covariates, as in the usual delta adjustment.

A known equation such as E[Y | X, R_Y=0] = E[Y | X, R_Y=1] + 2 gives each missing unit a mean, from
a working regression among the units that are seen. A query averages those with the seen values.
"""

from collections import defaultdict
from collections.abc import Mapping
from functools import cache
from itertools import chain
from typing import NamedTuple

import numpy as np

from symident.errors import InputError, UnjustifiedError, UnsettledError
from symident.estimate.calibration.gmm import FEW
from symident.estimate.route import Answer, Asked, Route, evaluate
from symident.estimate.stacked import Fitted, Operand, Stack
from symident.estimate.weights.working import Link, WorkingFit, WorkingModel
from symident.model import independence
from symident.model.constructs import Construct
from symident.model.expressions import Expr, Names
from symident.model.means import Mean, Means, Unknown
from symident.model.names import listing
from symident.model.queries import assignments
from symident.model.query_reader import statements
from symident.model.question import Question
from symident.model.symbolic import as_sympy
from symident.numerics.arrays import Bools, Floats
from symident.numerics.derivatives import Formula


class Shift(NamedTuple):
    """An expression that is 0, and is linear in the one mean in it that is not seen."""

    mean: Mean
    gap: Expr


class Shifted(Route):
    understands = ~Construct.SAMPLES

    def __init__(self, asked: Asked) -> None:
        super().__init__(asked)
        try:
            self.means = Means(Question.read(self.spec, asked.query.text))
        except UnsettledError:
            raise UnjustifiedError('it estimates means, such as "E[Y]" or "E[Y | T=1]"') from None
        gaps = [each.expr for each in self.means.relations.values() if each.is_equation]
        self.known: dict[str, float] = {}
        for gap in gaps * len(self.spec.intervals):
            match [x for x in self.means.unknowns(gap) if x not in self.known]:
                case [str() as name] if name in self.means.multiples(gap):
                    self.known[name] = float(self._solved(gap, name))
        self.models: dict[Mean, WorkingModel] = {}
        self._shifts: dict[tuple[str, Names], list[Shift]] = defaultdict(list)
        """Under each function, and the nodes that its mean is given."""
        for gap in gaps:
            match [x for x in self.means.unknowns(gap) if not self._is_seen(x)]:
                case [Mean() as mean] if mean in self.means.multiples(gap):
                    given = self.spec.ordered([*dict(mean.levels), *mean.each])
                    self._shifts[mean.of, given].append(Shift(mean, gap))
        self.plans: dict[Mean, list[list[Shift]]] = {}
        """For each mean, the sets of shifts that give it. They must all agree."""
        self._used: set[Expr] = set()
        for _, expr in self.means.asked:
            for unknown in self.means.unknowns(expr):
                self._plan(unknown)
        if not self.numbers or not self.models:
            raise UnjustifiedError(f"no known shift in means leads to {asked.query.text}")
        self.assumptions = [x for model in self.models.values() for x in model.assumptions]

    def fit(self, stack: Stack) -> Answer:
        rows, impossible = stack.rows, list[str]()

        def function_values(mean: Mean) -> Floats:
            function = Formula(as_sympy(self.means.functions[mean.of].meaning), {})
            return np.atleast_1d(function.value(np.empty(0), rows.values))

        def values(mean: Mean) -> tuple[Floats, Bools]:
            seen = rows.marks(dict(mean.levels)) & rows.marks(self._gates(mean))
            return np.where(seen, function_values(mean), 0), seen

        @cache
        def regression(mean: Mean) -> WorkingFit:
            return self.models[mean].fit(stack, *values(mean))

        def prediction(mean: Mean, where: Bools) -> Fitted:
            fit = regression(mean)
            seen, filled_in = rows.counts[values(mean)[1]].sum(), rows.counts[where].sum()
            if seen < min(len(fit.block.coefficients) + FEW, filled_in):
                raise InputError(
                    f"Too few units show {fit.model.subject}: {seen:g} cannot stand for "
                    f"{filled_in:,g}, and give a standard error too."
                )
            return fit.mean(where)

        def filled(shift: Shift, where: Bools) -> Fitted:
            means = (x for x in self.means.unknowns(shift.gap) if isinstance(x, Mean))
            others = {x: prediction(x, where) for x in means if x != shift.mean}
            found = self._solved(shift.gap, shift.mean, others).where(where)
            if (
                self.means.functions[shift.mean.of].is_event
                and (abs(found.value - 0.5) > 0.5).any()
            ):
                impossible.append(f"The shift takes the chance of {shift.mean.of} outside 0 to 1.")
            return found

        def completed(plan: list[Shift], seen: Floats, within: Bools) -> Fitted:
            cells = ((shift, within & rows.marks(dict(shift.mean.levels))) for shift in plan)
            return sum((filled(x, where) for x, where in cells if where.any()), Fitted.of(seen))

        @cache
        def average(term: Expr) -> Fitted:
            (mean,) = self.means.unknowns(term)
            if isinstance(mean, str):
                return Fitted.of(self.known[mean])
            if mean not in self.plans:  # It is a sum, less its terms.
                gap = self.means.expansion(mean)
                return -evaluate(gap, lambda x: Fitted.of(0.0) if x == term else average(x))
            within = rows.marks(dict(mean.levels))
            if not within.any():
                raise InputError(f"No row has{self.means.bar(mean).removeprefix(' |')}.")
            (first, *others), seen = self.plans[mean], values(mean)[0]
            total = completed(first, seen, within)
            for other in others:
                gaps = completed(other, seen, within).value - total.value
                if abs(rows.shares @ gaps) > 1e-9 * (rows.shares @ np.abs(total.value * within)):
                    raise self._disagreement(mean, first, other)
            return stack.exact(stack.mean(total, within), function_values(mean))

        pairs = zip(self.numbers, self.means.asked, strict=True)
        numbers = {label: evaluate(expr, average) for label, (_, expr) in pairs}
        unused = self._unused()
        notes = [f"This method makes no use of {listing(unused)}."] if unused else []
        errors = "sandwich, with every fitted model"
        return Answer(numbers, [*impossible, *notes], converged=not impossible, errors=errors)

    def _disagreement(self, mean: Mean, first: list[Shift], second: list[Shift]) -> InputError:
        labels = {each.expr: label for label, each in self.means.relations.items()}
        one, other = (
            listing(labels[shift.gap] for shift in own if shift not in rival)
            for own, rival in ((first, second), (second, first))
        )
        return InputError(
            f"Two known shifts disagree on the mean of {mean.of} in these data. One is {one}. "
            f"The other is {other}. Keep one of them."
        )

    def _unused(self) -> list[str]:
        equations = [
            label
            for label, (gap, is_equation) in self.means.relations.items()
            if is_equation and gap not in self._used
            if not self.known.keys() >= {*self.means.unknowns(gap)}
        ]
        bounds = [text for text, each in statements(self.spec).items() if each.inequalities]
        return [*["families"] * bool(self.spec.distributions), *equations, *bounds]

    def _solved(
        self, gap: Expr, unknown: Unknown, means: Mapping[Mean, Fitted] | None = None
    ) -> Fitted:
        """Solve an equation for what it is linear in, from some means and the known parameters."""
        values: dict[Unknown, Operand] = {unknown: 0.0}
        values.update([*self.known.items(), *(means or {}).items()])
        rest = evaluate(gap, lambda term: Fitted.of(values[self.means.unknowns(term)[0]]))
        return rest / -float(self.means.multiples(gap)[unknown])

    def _gates(self, mean: Mean) -> dict[str, int]:
        gates = independence.gates(self.spec, self.means.functions[mean.of].nodes)
        return self.spec.indicator_levels(gates)

    def _is_seen(self, unknown: Unknown) -> bool:
        if isinstance(unknown, str):
            return unknown in self.known
        nodes = {*self.means.functions[unknown.of].nodes, *dict(unknown.levels), *unknown.each}
        gates = self.spec.indicator_levels(independence.gates(self.spec, nodes))
        return gates.items() <= set(unknown.levels) and nodes.isdisjoint(self.spec.latents)

    def _plan(self, mean: Unknown) -> None:
        """Find a shift for each cell in which a function is missing, all given the same nodes."""
        if isinstance(mean, str) or mean.each:
            if mean not in self.known:
                raise UnjustifiedError(f"{self.asked.query.text} is no function of plain means")
            return
        spec, held, gates = self.spec, dict(mean.levels), self._gates(mean)
        if self._is_seen(mean):
            self.plans[mean] = [[]]
            return
        plans = []
        for (function, given), shifts in self._shifts.items():
            is_usable = {*held, *gates} <= set(given) and spec.sometimes_unseen.isdisjoint(given)
            if function != mean.of or not is_usable:
                continue
            cells = assignments(spec, tuple(name for name in given if spec.level_count(name)))
            needed = (x for x in cells if held.items() <= x.items() and spec.possible(x))
            lacking = (cell for cell in needed if gates.items() - cell.items())
            choices = [[x for x in shifts if dict(x.mean.levels) == cell] for cell in lacking]
            if all(choices):
                first = [each[0] for each in choices]
                plans.append(first)
                for k, each in enumerate(choices):
                    plans += ([*first[:k], rival, *first[k + 1 :]] for rival in each[1:])
                self._used.update(shift.gap for shift in shifts)
        if plans:
            self.plans[mean] = plans
            for shift in chain.from_iterable(plans):
                self._model(shift)
            return
        if mean.of not in self.means.sums:
            raise UnjustifiedError(f"no known shift gives {mean.of} in every unit that lacks it")
        for term in self.means.unknowns(self.means.expansion(mean)):
            if term != mean:
                self._plan(term)

    def _model(self, shift: Shift) -> None:
        for mean in self.means.unknowns(shift.gap):
            if isinstance(mean, Mean) and mean != shift.mean:
                if not set(mean.each) <= set(shift.mean.each):
                    raise UnjustifiedError(
                        f"only one side of a shift is given {listing(mean.each)}"
                    )
                where = listing(self.spec.term(*pin) for pin in mean.levels)
                subject = f"{mean.of} where {where}" if where else mean.of
                is_event = self.means.functions[mean.of].is_event
                link: Link = "expit" if is_event else "identity"
                self.models[mean] = WorkingModel(self.spec, subject, mean.each, link)
