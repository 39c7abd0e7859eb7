"""A number that is asked for, as a short list of arithmetic steps on masses and table entries.

The steps are recorded by a back end of `Law`. They give the number's rows in a polynomial program,
and its value at a point, so the two agree even where a probability is 0. They keep the program as
linear as may be: conditions that the graph makes irrelevant are dropped, a conditional mean is one
ratio, and an odds ratio is four cells. What is asked of a sample's population is read there.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import reduce

import numpy as np

from symident.bounds.designs import Population, blocks_of, populations_of
from symident.errors import InputError
from symident.law.base import Law, Total
from symident.law.tensor.cube import Cube, Entry, Leaf, Terms
from symident.model import effects, independence
from symident.model import expressions as ex
from symident.model.expressions import Apply, Causal, Event, Expr, Mediated, Parameter, Prob
from symident.numerics import jets
from symident.numerics.arrays import Floats
from symident.numerics.functions import INCREASING

_LARGEST = 10**30
_ZERO, _ONE = Fraction(0), Fraction(1)


@dataclass(frozen=True)
class Affine:
    args: tuple[int, ...]
    """The positions of earlier steps."""
    weights: tuple[Fraction, ...]
    constant: Fraction


@dataclass(frozen=True)
class Operation:
    op: str
    """One of "*" and "/", or a function's name."""
    args: tuple[int, ...]
    span: tuple[Fraction, Fraction] | None = None
    """The least and greatest value of a ratio, where they are evident."""


@dataclass(frozen=True)
class Within:
    """The probability of an event in the population of a sample."""

    population: Population
    event: Event


Step = Leaf | Within | Affine | Operation


class Quantity:
    """A query's cell, or the two sides of an equation subtracted, as a function on the cube.

    A `Parameter` in the expression is a spare coordinate, named by its index. A point may hold
    flint's `arb` numbers, and sums and products then keep their digits.
    """

    def __init__(self, cube: Cube, expr: Expr) -> None:
        self.cube, self.expr = cube, expr
        self.steps = _Recorder(cube).steps(expr)
        """The last step is the number."""
        steps = list(enumerate(self.steps))
        self._terms = {k: cube.terms(step) for k, step in steps if isinstance(step, Leaf)}
        self._divisors: dict[int, Terms] = {}
        for k, step in steps:
            if isinstance(step, Within):
                units = populations_of(cube)[step.population]
                self._terms[k] = units.terms(Prob(step.event))
                self._divisors[k] = units.terms(Prob(()))
        self._affine = {
            k: (np.array(step.weights, dtype=float), float(step.constant))
            for k, step in steps
            if isinstance(step, Affine)
        }

    @property
    def is_linear(self) -> bool:
        """Whether it is a weighted sum of masses and table entries."""
        return not any(isinstance(step, Operation) for step in self.steps)

    def value(self, point: Floats) -> float:
        """Return the number, which is infinite or NaN where it divides by zero."""
        return float(self._values(point)[-1])

    def gradient(self, point: Floats) -> Floats:
        """Return the derivatives, with 0 for any that is not finite."""
        gradient = self._jets(point)[1][-1]
        return np.where(np.abs(gradient) < 1e100, gradient, 0)

    def imbalance(self, point: Floats) -> tuple[float, Floats]:
        """Return the log of an equation's positive terms over its negative ones, and its gradient.

        If it lacks either kind, return its own value and gradient.
        """
        (values, rows), last = self._jets(point), self.steps[-1]
        if isinstance(last, Affine):
            weights, constant = self._affine[len(self.steps) - 1]
            terms = np.append(weights * values.take(last.args), constant)
            above, below = terms[terms > 0].sum(), -terms[terms < 0].sum()
            if 0 < above < np.inf and 0 < below < np.inf:
                shares = weights / np.where(terms[:-1] > 0, above, below)
                size = np.log1p(abs(values[-1]) / min(above, below))
                return np.copysign(size, values[-1]), shares @ rows.take(last.args, axis=0)
        return values[-1], rows[-1]

    def _jets(self, point: Floats) -> tuple[Floats, Floats]:
        values = np.asarray(self._values(point), float)
        rows = np.empty((len(self.steps), self.cube.size))
        with np.errstate(all="ignore"):
            for k, step in enumerate(self.steps):
                if isinstance(step, Operation):
                    rows[k] = jets.compose(step.op, [(values[a], rows[a]) for a in step.args])[1]
                elif isinstance(step, Affine):
                    rows[k] = self._affine[k][0] @ rows.take(step.args, axis=0)
                else:
                    rows[k] = self.cube.gradient(self._terms[k], point)
                if k in self._divisors:
                    rows[k] -= values[k] * self.cube.gradient(self._divisors[k], point)
                    rows[k] /= float(self.cube.total(self._divisors[k], point))
        return values, rows

    def _values(self, point: Floats) -> Floats:
        values = np.empty(len(self.steps), point.dtype)
        with np.errstate(all="ignore"):
            for k, step in enumerate(self.steps):
                if isinstance(step, Affine):
                    weights, constant = self._affine[k]
                    values[k] = weights @ values.take(step.args) + constant
                elif not isinstance(step, Operation):
                    values[k] = self.cube.total(self._terms[k], point)
                    if k in self._divisors:
                        values[k] /= self.cube.total(self._divisors[k], point)
                elif step.op in INCREASING:
                    values[k] = INCREASING[step.op].value(np.array(values[step.args[0]], float))
                else:
                    values[k] = ex.arithmetic(step.op, [values[arg] for arg in step.args])
        return values


@dataclass(frozen=True)
class _Share:
    """One mass over another that holds it. Those with one divisor wait to share a division."""

    joint: Prob | Within
    given: Prob | Within


_Sum = dict[Step | _Share | None, Fraction]
"""A weight for each term, and under None a constant."""


class _Recorder(Law[_Sum]):
    """Keeps sums as they are, and records a step wherever one is multiplied or transformed."""

    def __init__(self, cube: Cube) -> None:
        self.spec, self.parents = cube.spec, independence.parents_of(cube.spec)
        self._blocks, self._populations = blocks_of(cube), populations_of(cube)
        self._children = independence.children_of(self.parents)
        self._positions: dict[Step, int] = {}

    def steps(self, expr: Expr) -> tuple[Step, ...]:
        last = self._record(self.value(self._simplified(expr)))
        steps = tuple(self._positions)
        return steps if last == len(steps) - 1 else (*steps, Affine((last,), (_ONE,), _ZERO))

    def value(self, expr: Expr) -> _Sum:
        def leaf(part: Expr) -> _Sum:
            if isinstance(part, Prob | Causal) and (population := self._population(part)):
                joint = Within(population, part.joint)
                if set(part.given) <= set(population.given):
                    return {joint: _ONE}
                return {_Share(joint, Within(population, part.given)): _ONE}
            return Law.value(self, part)

        return ex.interpret(expr, leaf, self.apply)

    def constant(self, number: Fraction) -> _Sum:
        return {None: number}

    def parameter(self, name: str) -> _Sum:
        return {Parameter(name): _ONE}

    def total(self, total: Total) -> _Sum:
        """Given just its parents, a node needs only its own table, since the others cancel."""
        name, *others = total.targets or ("",)
        if others or not total.given or set(total.given) != set(self.parents.get(name, ())):
            return {Prob(total.event): _ONE}
        levels = dict(total.event)
        if name not in levels:
            return self.constant(_ONE)
        row = tuple(levels[parent][0] for parent in self.parents[name])
        return {Entry(name, (*row, level)): _ONE for level in levels[name]}

    def conditional(self, above: _Sum, below: _Sum) -> _Sum:
        match [*above, *below]:
            case [*_, None]:
                return above
            case [Prob() as joint, Prob() as given]:
                return {_Share(joint, given): _ONE}
        return {Operation("/", (self._record(above), self._record(below)), (_ZERO, _ONE)): _ONE}

    def apply(self, op: str, args: list[_Sum]) -> _Sum:
        if op == "+":
            total: _Sum = defaultdict(Fraction)
            for arg in args:
                for term, weight in arg.items():
                    total[term] += weight
            return total
        if op == "*":
            return self._product(args)
        if op == "^":
            return self._product([args[0]] * int(args[1][None]))
        if op == "/":
            below = {term: weight for term, weight in args[1].items() if weight}
            if not below:
                raise InputError("This divides by zero at every law of the model.")
            if set(below) == {None}:
                return self._product([args[0], self.constant(1 / below[None])])
            args = [args[0], below]
        return {Operation(op, tuple(map(self._record, args))): _ONE}

    def _product(self, sums: Sequence[_Sum]) -> _Sum:
        scale, factors = _ONE, []
        for factor in sums:
            if set(factor) == {None}:
                scale *= factor[None]
            else:
                factors.append(factor)
        if len(factors) > 1:
            *first, last = map(self._record, factors)
            product = reduce(lambda a, b: self._position(Operation("*", (a, b))), first)
            return {Operation("*", (product, last)): scale}
        only = factors[0] if factors else self.constant(_ONE)
        return {term: scale * weight for term, weight in only.items()}

    def _position(self, step: Step) -> int:
        return self._positions.setdefault(step, len(self._positions))

    def _record(self, terms: _Sum) -> int:
        """Return the position of one step for a sum."""
        weights: dict[int, Fraction] = defaultdict(Fraction)
        numerators: dict[Prob | Within, dict[Prob | Within, Fraction]] = defaultdict(dict)
        for term, weight in terms.items():
            if isinstance(term, _Share):
                numerators[term.given][term.joint] = weight
            elif term is not None:
                weights[self._position(term)] += weight
        for given, numerator in numerators.items():
            args = self._record(dict(numerator.items())), self._position(given)
            weights[self._position(Operation("/", args, _span(numerator)))] += 1
        constant = terms.get(None, _ZERO)
        kept = {position: weight for position, weight in weights.items() if weight}
        sizes = [abs(number) for number in (constant, *kept.values()) if number]
        if not all(1 / _LARGEST < size < _LARGEST for size in sizes):
            raise InputError("Bounds take numbers from 1e-30 to 1e30 in size. Rescale the query.")
        if list(kept.values()) == [1] and not constant:
            return next(iter(kept))
        return self._position(Affine(tuple(kept), tuple(kept.values()), constant))

    def _simplified(self, expr: Expr) -> Expr:
        """Write an expression in plain probabilities, with no condition that does not matter."""

        def leaf(part: Expr) -> Expr:
            if self._population(part):
                return part
            if isinstance(part, Causal | Mediated):
                return self._simplified(effects.expanded(self.spec, part))
            return self._reduced(part) if isinstance(part, Prob) else part

        return ex.interpret(expr, leaf, self._applied, self._cross_ratio)

    def _applied(self, op: str, args: list[Expr]) -> Expr:
        """Turn a ratio of chances of selection round by Bayes' rule, so that the share of units
        selected cancels. It may be as near 0 as one likes."""
        match args:
            case [Prob(event, first), Prob(other, second)] if op == "/" and event == other:
                is_apart = dict(event).keys().isdisjoint(dict(first + second))
                if first and second and is_apart and Population((), event) in self._populations:
                    selected = Apply("/", (Prob(first, event), Prob(second, event)))
                    return Apply("*", (selected, Apply("/", (Prob(second), Prob(first)))))
        return Apply(op, tuple(args))

    def _cross_ratio(self, odds_ratio: Apply) -> Expr:
        for form in odds_ratio.args:
            if all(map(self._population, ex.leaves(form))):
                return form
        ratio, cells = cross_ratio(odds_ratio), ex.leaves(odds_ratio.args[0])
        if ratio is None:
            return self._simplified(odds_ratio.args[0])
        return _ONE if self._simplified(cells[0]) == self._simplified(cells[2]) else ratio

    def _population(self, leaf: Expr) -> Population | None:
        """Return a population, other than the model's own, in which a term has the same value.

        That of a sample which shows all of the term's nodes comes first. It may have conditions
        that the term lacks, if the graph makes them irrelevant.
        """
        if not isinstance(leaf, Prob | Causal) or len(self._populations) == 1:
            return None
        do, given = leaf.do if isinstance(leaf, Causal) else (), ex.held(leaf.given)
        targets, named = [name for name, _ in leaf.event], set(dict(leaf.joint))
        parents = independence.without_edges_into(self.parents, dict(do))
        options = []
        for population, units in self._populations.items():
            further = set(dict(population.given)) - set(given)
            if population.do != do or not len(units.within(leaf.given)):
                continue
            unsaid = named - set(dict(population.given))
            is_shown = any(
                block.population == population
                and unsaid <= {self.spec.behind(name).name for name in block.cube.view.shown}
                for block in self._blocks
            )
            is_plain = len(given) == len(leaf.given) and further.isdisjoint(targets)
            if not further or (
                is_shown and is_plain and independence.separated(parents, targets, further, given)
            ):
                options.append((is_shown, -len(further), len(population.given), population))
        best = max(options)[-1] if options else Population()
        return None if best == Population() else best

    def _reduced(self, prob: Prob) -> Prob:
        """Drop each condition that the others separate from the event."""
        given, targets = dict(prob.given), [name for name, _ in prob.event]
        if all(len(levels) == 1 for levels in given.values()):
            for name in list(given):
                rest = set(given) - {name}
                if name not in independence.connected(self.parents, self._children, targets, rest):
                    del given[name]
        return Prob(prob.event, tuple(given.items()))


def cross_ratio(odds_ratio: Apply) -> Expr | None:
    """Cancel the conditions of an odds ratio, if it is made of four plain probabilities."""
    leaves = ex.leaves(odds_ratio.args[0])
    joints = tuple(Prob(cell.joint) for cell in leaves if isinstance(cell, Prob))
    if not len(leaves) == len(joints) == 4:
        return None
    return Apply("/", (Apply("*", joints[:2]), Apply("*", joints[2:])))


def _span(weights: Mapping[Prob | Within, Fraction]) -> tuple[Fraction, Fraction]:
    """Bound a weighted sum of probabilities."""
    events, values = [mass.event for mass in weights], weights.values()
    names = {tuple(name for name, _ in event) for event in events}
    if len(names) == 1 and all(len(levels) == 1 for event in events for _, levels in event):
        return min(_ZERO, *values), max(_ZERO, *values)
    return sum((w for w in values if w < 0), _ZERO), sum((w for w in values if w > 0), _ZERO)
