"""The moment equations of a checked derivation, and the weights that solve them.

With pi a unit's chance of being seen, E[u / pi among the units seen] = E[u] for any function u. A
derivation says for which u the right side is to hand: those of a shadow variable, of a known margin
or of another sample. The law of the variables is never modelled.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import sympy

from symident.certificates import odds, steps
from symident.certificates.arguments import ByKnownTilts
from symident.errors import InputError, UnjustifiedError
from symident.estimate import bases, gmm, tilts
from symident.estimate.rows import is_saturated
from symident.estimate.selection import Selection, SelectionOn, spline_clause
from symident.estimate.stacked import Block, Equations, Fitted, Stack
from symident.estimate.weighting import Levels, Recipe, Table, Weighting, Weights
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
        self._chances: dict[str, Solver] = {}
        super().__init__(question.spec, result)

    def law(self, targets: Sequence[str], given: Sequence[str] = (), at: Pins = ()) -> Recipe:
        if not self.spec.samples:
            return super().law(targets, given, at)
        for law in self.laws:  # A variable with no indicator may yet be absent from a sample.
            if law.measure.nodes.issuperset([*targets, *given]):
                return law.measure.on
        raise UnjustifiedError(f"the equations give no weights for {listing([*targets, *given])}")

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
            shares = weights.stack.rows.shares * seen
            metric = np.mean([(x * shares) @ x.T for x in bound.designs], axis=0) / shares.sum()
            system = gmm.System(name, equations, bound.start, metric, is_convex)
            weights.record(model)
            return bound, gmm.solve(weights.stack, system)

        self.solvers |= dict.fromkeys({*model.parameters}.difference(self.solvers), solve)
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
            left = before(weights)
            right = goal(weights) if goal else left
            seen = (left.value != 0) & weights.stack.rows.marks(self.spec.indicator_levels(names))
            bound.refuse_unmatched(margin, seen, right.value != 0, names)
            lines, gap = bound.instruments(margin), left.where(seen) - right
            return seen, lambda block: [Equations(lines, left * bound.odds(block, seen) + gap)]

        return self._solver(listing(names), model, sides, is_convex)

    def _table(self, step: steps.Response | steps.Tilt, model: Selection, margin: Names) -> None:
        name, is_tilt = step.indicator, isinstance(step, steps.Tilt)
        pins = dict(step.at) if isinstance(step, steps.Tilt) else {}

        def before(weights: Weights) -> Fitted:
            return weights.inverse(step.seen, step.weights).where(weights.stack.rows.marks(pins))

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
        seen = weights.stack.rows.marks(levels)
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
            name: next(k for k in range(2) if spec.possible(missing | {name: k})) for name in calls
        } | missing
        failures = [predictors.log_odds(spec, name, silent) for name in (first, second)]
        model = Selection.declared(
            spec, "each attempt", [-each for each in failures if each is not None]
        )
        always = tuple(x for x in model.causes if x not in spec.indicator_of)

        def answers(stack: Stack) -> tuple[Bools, Bools]:
            early = ~stack.rows.marks({first: silent[first]})
            return early, ~early & ~stack.rows.marks({second: silent[second]})

        def sides(weights: Weights, bound: SelectionOn) -> Posed:
            early, late = answers(weights.stack)
            bound.refuse_unmatched(always, late, ~early, (second,))
            seen, every = bound.instruments(always), bound.instruments(model.causes)

            def equations(block: Block) -> list[Equations]:
                left = bound.odds(block, late, 1) + late
                return [
                    Equations(seen, left - ~early),
                    Equations(every, bound.odds(block, early) - left),
                ]

            return early | late, equations

        solver = self._solver(f"{first} and {second}", model, sides, True)

        def weight(weights: Weights) -> Fitted:
            (bound, block), (early, late) = weights.once(solver), answers(weights.stack)
            return bound.odds(block, late, 1) + (early | late)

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
        sources = [argument.law, *(each for step in argument.steps for each in step.margins)]
        if any(each.statement for each in sources):
            raise UnjustifiedError("it needs the values of a known law")
        if source := argument.law.weighting:
            self.add_law(source.nodes, (), lambda weights: self._weight(weights, source))

    def _sides(self, step: odds.Moments, weights: Weights, bound: SelectionOn) -> Posed:
        stack, sets = weights.stack, [margin.nodes for margin in step.margins]
        before = self._weight(weights, step.units, step.response)
        seen = before.value != 0
        pairs = [(np.ones((1, len(seen))), Fitted.of(1.0))] * (not sets)
        for margin in step.margins:
            assert margin.weighting
            right = self._weight(weights, margin.weighting)
            bound.refuse_unmatched(margin.nodes, seen, right.value != 0, (step.response,))
            lines = bound.instruments(margin.nodes, sets, bool(step.support))
            pairs.append((lines, right))
        if step.means:
            known = [_evaluated(stack, self.means[label].centred) for label in step.means]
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
        seen = rows.marks({x: k for x, k in levels.items() if x not in selection})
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
        block = Block(np.linalg.lstsq(mass @ design.T, mass @ line, rcond=1e-13)[0])
        residual = line - block.predict(design)
        stack.add(block, Equations(design, weights * residual))
        pairs.append((hidden, residual))
    return pairs
