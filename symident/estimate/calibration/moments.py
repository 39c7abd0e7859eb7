"""The moment equations of a checked derivation, and the weights that solve them.

With pi a unit's chance of being seen, E[u / pi among the units seen] = E[u] for any function u. A
derivation says for which u the right side is to hand: those of a shadow variable, of a known margin
or of another sample. The law of the variables is never modelled.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import sympy

from symident.certificates import odds, steps
from symident.certificates.arguments import ByKnownTilts
from symident.errors import InputError, UnjustifiedError
from symident.estimate.calibration import gmm, tilts
from symident.estimate.calibration.selection import (
    Selection,
    SelectionOn,
    known_parameters,
    spline_clause,
)
from symident.estimate.rows import inverse, is_saturated
from symident.estimate.stacked import Block, Equations, Fitted, Stack
from symident.estimate.weights import bases, weighting_known
from symident.estimate.weights.weighting import Levels, Recipe, Table, Weighting, Weights
from symident.estimate.weights.weighting_patterns import by_odds_ratios
from symident.estimate.weights.working import passed_over
from symident.law.quadrature.designs import ORIGIN
from symident.model import independence, predictors
from symident.model.expressions import Names, Pins
from symident.model.functions import symbol
from symident.model.names import listing, quoted
from symident.model.question import Question
from symident.numerics.arrays import Bools, Floats
from symident.numerics.derivatives import Formula
from symident.records import ResultRecord

Solved = tuple[SelectionOn, gmm.Solution]
Solver = Callable[[Weights], Solved]
Posed = tuple[Bools, Callable[[Block], list[Equations]]]
"""The rows in which a model is seen, and its equations."""
Sides = Callable[[Weights, SelectionOn], Posed]
ByEquations = odds.ByMoments | odds.ByCallback | ByKnownTilts


class MomentWeighting(Weighting):
    """A weighting in which some chances depend on what they hide.

    Attributes
    ----------
    solvers : dict
        For each named parameter of a mechanism, how to fit the model that holds it.
    """

    def __init__(self, question: Question, result: ResultRecord, argument: ByEquations | None):
        """With no `argument`, the result's steps are read."""
        self.argument, self.means = argument, predictors.known_means(question)
        self.solvers: dict[str, Solver] = {}
        self._holders: dict[str, list[str]] = defaultdict(list)
        self._chances: dict[str, Solver] = {}
        self._margins: dict[odds.Margin, Recipe] = {}
        super().__init__(question.spec, result)
        if unused := self._unused(question):
            self.notes.append(f"The equations make no use of {listing(unused)}.")
        self.notes += [
            f"The equations fit {parameter} apart for {listing(names)}, and report the first."
            for parameter, holders in self._holders.items()
            if len(names := [*dict.fromkeys(holders)]) > 1
        ]

    def law(self, targets: Sequence[str], given: Sequence[str] = (), at: Pins = ()) -> Recipe:
        if not self.spec.samples:
            return super().law(targets, given, at)
        for law in self.laws:  # A variable with no indicator may yet be absent from a sample.
            if law.measure.nodes.issuperset([*targets, *given]):
                return law.measure.on
        raise UnjustifiedError(f"the equations give no weights for {listing([*targets, *given])}")

    def _unused(self, question: Question) -> list[str]:
        """Return the known equations and inequalities about the law that play no part."""
        found = self.argument.steps if isinstance(self.argument, odds.ByMoments) else ()
        used = {*self.statements, *(label for step in found for label in step.means)}
        used.update(*(step.statements for step in self.steps if isinstance(step, steps.Tilt)))
        settled = {x.name for x in known_parameters(self.spec)}
        return [
            text
            for text, each in question.statements.items()
            if each.binds_numbers and used.isdisjoint([text, *dict(each.cells)])
            if each.expressions  # One that only names a value has been put into the others.
            if not (each.is_equation and each.names and settled >= each.names)
            if not self.spec.selectors or not set(self.spec.selectors).issuperset(each.nodes)
        ]

    def _read(self, result: ResultRecord) -> None:
        match self.argument:
            case odds.ByMoments():
                self._by_moments(self.argument)
            case odds.ByCallback(first, second):
                self._callback(first, second)
            case ByKnownTilts(indicators):
                self._known_tilts(indicators)
            case None:
                super()._read(result)

    def _add(self, step: steps.Step) -> None:
        spec, derivation = self.spec, self.derivation
        match step:
            case steps.Response(name) if derivation.hidden(step):
                if not set(spec.nodes[name].parents).isdisjoint(spec.latents):
                    raise UnjustifiedError(f"{name} has a latent cause")
                model = Selection.of_node(spec, name, spec.nodes[name].seen)
                self._table(step, model, (*derivation.strata(step), *step.shadows))
            case steps.Tilt():
                self._table(step, tilts.selection(spec, step), step.given)
            case steps.Block():
                self._block(step)
            case steps.ShadowedOdds(nodes):
                find = partial(self._shadowed, step)
                self._patterns(nodes, lambda x: by_odds_ratios(nodes, x, partial(find, x)))
            case steps.Mixture():
                pass  # It finds a chance among units that no weight uses.
            case _:
                super()._add(step)

    def _solver(self, name: str, model: Selection, sides: Sides, is_convex: bool) -> Solver:
        def solve(weights: Weights) -> Solved:
            bound = SelectionOn(model, weights.stack.rows)
            seen, equations = sides(weights, bound)
            if not seen.any():
                raise InputError(f"No row has all that the equations for {name} need seen.")
            hidden = sum(not self.spec.sometimes_unseen.isdisjoint(used) for used in bound.uses)
            system = gmm.System(name, equations, *bound.start_among(seen), is_convex, hidden)
            if not all(map(self.spec.level_count, model.causes)):
                system = system._replace(weights=lambda x: bound.odds(x, seen, -1).value + seen)
            block = gmm.solve(weights.stack, system)
            weights.record(model, model.out_of_range(block.coefficients))
            return bound, block

        for parameter in model.parameters:
            self.solvers.setdefault(parameter, solve)
            self._holders[parameter].append(name)
        return solve

    def _calibration(
        self,
        names: Names,
        model: Selection,
        margin: Names,
        is_convex: bool,
        before: Recipe = lambda weights: Fitted.of(weights.marks({})),
        goal: Recipe | None = None,
    ) -> Solver:
        """The units that some indicators show must have the margin's law, once they are weighted.

        Both sides start from the weights `before`, unless others give the `goal`.
        """

        def sides(weights: Weights, bound: SelectionOn) -> Posed:
            if not model.is_declared:
                weights.notes += passed_over(self.spec, names, [model.description])
            left = before(weights)
            right = goal(weights) if goal else left
            seen = (left.value != 0) & weights.marks(self.spec.indicator_levels(names))
            bound.refuse_unmatched(margin, seen, right.value != 0, names)
            lines, gap = bound.instruments(margin), left.where(seen) - right
            return seen, lambda block: [Equations(lines, left * bound.odds(block, seen) + gap)]

        return self._solver(listing(names), model, sides, is_convex)

    def _table(self, step: steps.Response | steps.Tilt, model: Selection, margin: Names) -> None:
        name, is_tilt = step.indicator, isinstance(step, steps.Tilt)
        pins = dict(step.at) if isinstance(step, steps.Tilt) else {}

        def before(weights: Weights) -> Fitted:
            return weights.inverse(step.seen, step.weights).where(weights.marks(pins))

        solver = self._calibration((name,), model, margin, is_tilt, before)
        gates = set(step.seen).intersection(self.derivation.parents[name])
        self.tables[name].append(_table(self.spec.indicator_levels(gates) | pins, solver))

    def _block(self, step: steps.Block) -> None:
        spec, (name, *others) = self.spec, step.seen
        margin, causes = (*step.strata, *step.shadows), self.derivation.causes(step)
        if others or causes != spec.nodes[name].parents:
            model = Selection.working(spec, f"seeing by {listing(step.seen)}", causes)
        else:
            model = Selection.of_node(spec, name, spec.nodes[name].seen)
        solver = self._calibration(step.seen, model, margin, False, goal=self.law(margin))
        shown = self.derivation.complete_in(step.seen)
        self.add_law(shown, (), partial(self._shown, {step.seen: solver}))
        if not others:
            self.tables[name].append(_table({}, solver))

    def _shadowed(
        self, step: steps.ShadowedOdds, weights: Weights, at: Pins, takers: Fitted, donors: Fitted
    ) -> Fitted:
        """Return the interaction of the indicators that a pattern has at "missing".

        It is free of their shadows, and of what is censored. But a lone one may censor itself.
        """
        spec, gate_of, shadows = self.spec, self.spec.indicator_of, dict(step.shadows)
        missing = tuple(name for name, level in at if level != spec.nodes[name].seen)
        variables = [name for name in step.nodes if name in spec.variables]
        free = {x for x in variables if gate_of.get(x) in (*missing, *shadows)}
        free.update(*(shadows.get(name, ()) for name in missing))
        margin = tuple(name for name in variables if name not in free)
        own = () if missing[1:] else shadows.get(missing[0], ())
        hidden = [x for x in variables if own and gate_of.get(x) in missing]
        subject = " and ".join(missing) + (" together" if missing[1:] else " alone")
        model = Selection.working(spec, subject, spec.ordered([*margin, *hidden]))

        def sides(weights: Weights, bound: SelectionOn) -> Posed:
            seen, lines = donors.value != 0, bound.instruments(margin + own)
            bound.refuse_unmatched(margin, seen, takers.value != 0, missing)
            return seen, lambda block: [Equations(lines, donors * bound.odds(block, seen) - takers)]

        bound, block = self._solver(subject, model, sides, not own)(weights)
        return bound.odds(block, donors.value != 0)

    def _known_tilts(self, indicators: Names) -> None:
        """Each indicator's other causes are always seen, so each is weighted on its own."""
        spec, solvers = self.spec, dict[Names, Solver]()
        always = [name for name in spec.variables if name not in spec.indicator_of]
        for name in indicators:
            model = Selection.of_node(spec, name, spec.nodes[name].seen)
            margin = tuple(x for x in spec.nodes[name].parents if x in always)
            solvers[name,] = self._calibration((name,), model, margin, True)
        for each in [*({key: x} for key, x in solvers.items()), solvers]:
            hidden = (x for (name,) in each for x in spec.nodes[name].indicates)
            self.add_law([*always, *hidden], (), partial(self._shown, each))

    def _shown(self, solvers: dict[Names, Solver], weights: Weights) -> Fitted:
        levels = self.spec.indicator_levels(name for names in solvers for name in names)
        seen = weights.marks(levels)
        total = Fitted.of(seen)
        for solver in solvers.values():
            total *= _inverse(solver, weights, seen)
        return total

    def _callback(self, first: str, second: str) -> None:
        """Those who answer second stand for all who failed at first (Kim and Im 2014)."""
        spec = self.spec
        missing = spec.indicator_levels([], spec.indicators)
        calls = independence.closure(
            independence.children_of(independence.parents_of(spec)), [first]
        )
        silent = {
            name: next(
                k for k in range(spec.level_count(name)) if spec.possible(missing | {name: k})
            )
            for name in calls
        } | missing
        failures = [predictors.log_odds(spec, name, silent) for name in (first, second)]
        model = Selection.declared(
            spec, "each attempt", [-each for each in failures if each is not None]
        )
        always = tuple(x for x in model.causes if x not in spec.indicator_of)

        def answers(weights: Weights) -> tuple[Bools, Bools, Bools]:
            failed = weights.marks({first: silent[first]})
            late = failed & ~weights.marks({second: silent[second]})
            return weights.marks({}) & ~failed, late, failed

        def sides(weights: Weights, bound: SelectionOn) -> Posed:
            early, late, failed = answers(weights)
            bound.refuse_unmatched(always, late, failed, (second,))
            seen, every = bound.instruments(always), bound.instruments(model.causes)

            def equations(block: Block) -> list[Equations]:
                left = bound.odds(block, late, 1) + late
                return [
                    Equations(seen, left - failed),
                    Equations(every, bound.odds(block, early) - left),
                ]

            return early | late, equations

        solver = self._solver(f"{first} and {second}", model, sides, True)

        def weight(weights: Weights) -> Fitted:
            (bound, block), (early, late, _) = weights.once(solver), answers(weights)
            return bound.odds(block, late, 1) + (early | late)

        if second not in spec.indicators:
            self.notes.append(f"The weights use only those who answer by {second}.")
        self.add_law(set(spec.variables).difference(calls), (), weight)

    def _by_moments(self, argument: odds.ByMoments) -> None:
        for step in argument.steps:
            name = step.response
            model = Selection.of_node(self.spec, name, step.units.levels(self.spec)[name])
            if step.instrument and not is_saturated(self.spec, rest := _beside_instrument(step)):
                model.assumptions.append(
                    spline_clause(self.spec, f"the mean of {quoted(step.instrument)}", rest)
                )
            is_convex = not (step.shadow or step.support or step.instrument)
            self._chances[name] = self._solver(name, model, partial(self._sides, step), is_convex)
            self._margins |= {margin: self._margin(margin) for margin in step.margins}
            if set(step.means) - self.means.keys() and not any(x.statement for x in step.margins):
                raise UnjustifiedError(f"it needs the values of {listing(step.means)}")
        if argument.law.nodes:
            self.add_law(argument.law.nodes, (), self._margin(argument.law))

    def _margin(self, margin: odds.Margin) -> Recipe:
        """Return the weights under which the rows have a margin's law."""
        if margin.weighting and not margin.statement:
            return partial(self._weight, source=margin.weighting)
        for nodes, law in weighting_known.laws(self.spec).items():
            if set(margin.nodes) <= set(nodes):
                self.statements += law.statements
                return partial(weighting_known.weights, law)
        raise UnjustifiedError(f"it needs each cell of {margin.statement} as a number")

    def _sides(self, step: odds.Moments, weights: Weights, bound: SelectionOn) -> Posed:
        stack, sets = weights.stack, [margin.nodes for margin in step.margins]
        before = self._weight(weights, step.units, step.response)
        seen = before.value != 0
        pairs = [(np.ones((1, len(seen))), Fitted.of(weights.marks({})))] * (not sets)
        for margin in step.margins:
            right = weights.once(self._margins[margin])
            bound.refuse_unmatched(margin.nodes, seen, right.value != 0, (step.response,))
            lines = bound.instruments(margin.nodes, sets, bool(step.support))
            pairs.append((lines, right))
        means = (self.means[label] for label in step.means if label in self.means)
        if known := [_evaluated(stack, mean.centred) for mean in means]:
            pairs.append((np.array(known), Fitted.of(0.0)))
        apart = _apart(stack, bound, step, pairs[0][1]) if step.instrument else []

        def equations(block: Block) -> list[Equations]:
            left = before * (bound.odds(block, seen) + 1)
            matched = [Equations(lines, left - right) for lines, right in pairs]
            return matched + [Equations(lines, left * residual) for lines, residual in apart]

        return seen, equations

    def _weight(self, weights: Weights, source: odds.Weighting, but: str = "") -> Fitted:
        """Return the weights of a sample's units, `but` for one response's chance."""
        rows, levels = weights.stack.rows, source.levels(self.spec)
        total, selection = Fitted.of(1.0), {}
        if source.sample:
            sample = next(each for each in self.spec.samples if each.name == source.sample)
            inside = rows.values[ORIGIN] == self.spec.samples.index(sample)
            selection = self.spec.selection(sample)
            total = self._share(weights.stack, selection) / weights.stack.mean(inside) * inside
        seen = weights.marks({x: k for x, k in levels.items() if x not in selection})
        seen &= total.value != 0
        for name in (name for name in source.responses if name != but):
            total *= _inverse(self._chances[name], weights, seen)
        return total.where(seen)

    def _share(self, stack: Stack, selection: dict[str, int]) -> Fitted:
        """Return the share of the population that a sample is drawn from."""
        if not selection:
            return Fitted.of(1.0)
        for gap in (mean.centred for mean in self.means.values()):
            if predictors.nodes_of(self.spec, gap) == selection.keys() and len(selection) == 1:
                ((name, level),) = selection.items()
                here, there = (gap.xreplace({symbol(name): sympy.S(k)}) for k in (level, 1 - level))
                return Fitted.of(float(there / (there - here)))
        whole = [k for k, each in enumerate(self.spec.samples) if not each.given and not each.do]
        inside = np.isin(stack.rows.values[ORIGIN], whole)
        inside &= bases.are_seen(self.spec, stack.rows, list(selection))
        if not inside.any():
            raise InputError(f"No row shows how common {listing(selection)} is in the population.")
        return stack.mean(stack.rows.marks(selection), inside)


def _inverse(solver: Solver, weights: Weights, rows: Bools) -> Fitted:
    """Return 1 over a fitted chance in some rows, and 1 in the others."""
    bound, block = weights.once(solver)
    return bound.odds(block, rows) + 1


def _table(at: Levels, solver: Solver) -> Table:
    return Table(at, lambda weights, rows: (_inverse(solver, weights, rows) ** -1).where(rows))


def _evaluated(stack: Stack, function: sympy.Expr) -> Floats:
    values = Formula(function, {}).value(np.empty(0), stack.rows.values)
    return np.nan_to_num(np.broadcast_to(values, len(stack.rows)))


def _beside_instrument(step: odds.Moments) -> Names:
    return tuple(name for name in step.margins[0].nodes if name != step.instrument)


def _apart(
    stack: Stack, bound: SelectionOn, step: odds.Moments, weights: Fitted
) -> list[tuple[Floats, Fitted]]:
    """What the rest of its margin leaves of an instrument is uncorrelated with each hidden term."""
    spec, rows, margin = bound.spec, stack.rows, step.margins[0].nodes
    design = bases.basis(spec, rows, _beside_instrument(step), bases.curvature(rows))
    mass = design * rows.shares * weights.value
    hidden = bound.designs[0][[not used.issubset(margin) for used in bound.uses]]
    hidden = np.vstack(
        [hidden, bases.basis(spec, rows, [x for x in bound.model.causes if x not in margin])[1:]]
    )
    pairs = []
    for line in bases.basis(spec, rows, [step.instrument], ranked=True)[1:]:
        block = Block(inverse(mass @ design.T)[0] @ (mass @ line))
        residual = line - block.predict(design)
        stack.add(block, Equations(design, weights * residual))
        pairs.append((hidden, residual))
    return pairs
