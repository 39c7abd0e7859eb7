"""A number that is asked for, as a short list of arithmetic steps on masses and table entries.

The same steps give the number's value at one law, and its rows in a polynomial program. They are
arranged to keep that program as linear as may be: conditions that the graph makes irrelevant are
dropped, a conditional mean is one ratio, and an odds ratio is four cells.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from functools import reduce
from typing import Any

from symident.errors import InputError
from symident.model import expressions as ex
from symident.model import independence
from symident.model.expressions import Apply, Causal, Event, Expr, Mediated, Parameter, Prob
from symident.model.spec import Spec

_LARGEST = 10**30


@dataclass(frozen=True)
class Step:
    op: str
    """One of "mass", "entry", "spare", "sum", "*", "/", or a function's name."""
    args: tuple[int, ...] = ()
    """The positions of earlier steps."""
    detail: Any = None
    """A mass's event; an entry's node and cell; a spare's number; a sum's weights and constant;
    the least and greatest value of a ratio, where they are evident."""


Steps = tuple[Step, ...]
"""The last step is the number."""

_Sum = dict[int | None, Fraction]
"""A weight for each step, and under None a constant."""


def compile_number(spec: Spec, expr: Expr) -> Steps:
    """Return the steps of an expression. A `Parameter` is a spare number between 0 and 1."""
    compiler = _Compiler(spec)
    last = compiler.step(expr)
    steps = tuple(compiler.positions)
    return steps if last == len(steps) - 1 else (*steps, Step("sum", (last,), ((1,), 0)))


class _Compiler:
    def __init__(self, spec: Spec) -> None:
        self.parents = independence.parents_of(spec)
        self.children = independence.children_of(self.parents)
        self.positions: dict[Step, int] = {}
        self.shares: dict[int, tuple[Event, Event]] = {}
        """Conditional probabilities that wait to be joined, under negative positions."""

    def step(self, expr: Expr) -> int:
        return self._settle(self._sum(expr))

    def _add(self, op: str, args: tuple[int, ...] = (), detail: Any = None) -> int:
        return self.positions.setdefault(Step(op, args, detail), len(self.positions))

    def _mass(self, event: Event) -> int:
        return self._add("mass", (), event)

    def _sum(self, expr: Expr) -> _Sum:
        if isinstance(expr, Fraction):
            return {None: expr}
        if isinstance(expr, Prob):
            return self._probability(expr)
        if isinstance(expr, Causal | Mediated):
            return self._sum(expr.expand())
        if isinstance(expr, Parameter):
            return {self._add("spare", (), int(expr.name)): Fraction(1)}
        assert isinstance(expr, Apply)
        first = expr.args[0]
        if expr.op == "+":
            total: _Sum = defaultdict(Fraction)
            for arg in expr.args:
                for key, weight in self._sum(arg).items():
                    total[key] += weight
            return total
        if expr.op == "either":
            return self._sum(self._cross_ratio(first))
        if expr.op == "^":
            assert isinstance(expr.args[1], Fraction)
            return self._product([self._sum(first)] * int(expr.args[1]))
        if expr.op == "*":
            return self._product(map(self._sum, expr.args))
        if expr.op == "/":
            below = {key: weight for key, weight in self._sum(expr.args[1]).items() if weight}
            if not below:
                raise InputError("This divides by zero at every law of the model.")
            if set(below) == {None}:
                return self._product([self._sum(first), {None: 1 / below[None]}])
            return {self._add("/", (self.step(first), self._settle(below))): Fraction(1)}
        return {self._add(expr.op, tuple(map(self.step, expr.args))): Fraction(1)}

    def _product(self, sums: Iterable[_Sum]) -> _Sum:
        scale, factors = Fraction(1), []
        for factor in sums:
            if set(factor) == {None}:
                scale *= factor[None]
            else:
                factors.append(factor)
        if len(factors) > 1:
            last = reduce(lambda a, b: self._add("*", (a, b)), map(self._settle, factors))
            return {last: scale}
        only = factors[0] if factors else {None: Fraction(1)}
        return {key: scale * weight for key, weight in only.items()}

    def _cross_ratio(self, ratio: Expr) -> Expr:
        """Cancel the conditions of an odds ratio's four probabilities."""
        leaves = ex.leaves(ratio)
        cells = [cell for cell in leaves if isinstance(cell, Prob)]
        if not len(leaves) == len(cells) == 4:
            return ratio
        if self._reduced(cells[0]) == self._reduced(cells[2]):
            return Fraction(1)
        joints = tuple(Prob(cell.joint) for cell in cells)
        return Apply("/", (Apply("*", joints[:2]), Apply("*", joints[2:])))

    def _reduced(self, prob: Prob) -> Prob:
        """Drop each condition that the others separate from the event."""
        given, targets = dict(prob.given), [name for name, _ in prob.event]
        if all(len(levels) == 1 for levels in given.values()):
            for name in list(given):
                others = set(given) - {name}
                if name not in independence.connected(self.parents, self.children, targets, others):
                    del given[name]
        return Prob(prob.event, tuple(given.items()))

    def _probability(self, prob: Prob) -> _Sum:
        prob = self._reduced(prob)
        if not prob.given:
            return {self._mass(prob.event): Fraction(1)}
        (name, own), *others = prob.event
        at = {parent: levels[0] for parent, levels in prob.given if len(levels) == 1}
        if not others and len(at) == len(prob.given) and set(at) == set(self.parents[name]):
            row = tuple(at[parent] for parent in self.parents[name])
            return {self._add("entry", (), (name, (*row, level))): Fraction(1) for level in own}
        key = -1 - len(self.shares)
        self.shares[key] = prob.joint, prob.given
        return {key: Fraction(1)}

    def _settle(self, terms: _Sum) -> int:
        """Return one step for a sum. Probabilities with the same condition share one division."""
        weights: dict[int, Fraction] = defaultdict(Fraction)
        tops: dict[Event, dict[Event, Fraction]] = defaultdict(lambda: defaultdict(Fraction))
        for key, weight in terms.items():
            if key is not None and key < 0:
                joint, given = self.shares[key]
                tops[given][joint] += weight
            elif key is not None:
                weights[key] += weight
        for given, top in tops.items():
            above = self._settle({self._mass(event): weight for event, weight in top.items()})
            weights[self._add("/", (above, self._mass(given)), _span(top))] += 1
        constant = terms.get(None, Fraction(0))
        kept = {key: weight for key, weight in weights.items() if weight}
        if any(c and not 1 / _LARGEST < abs(c) < _LARGEST for c in (constant, *kept.values())):
            raise InputError("Bounds take numbers from 1e-30 to 1e30 in size. Rescale the query.")
        if list(kept.values()) == [1] and not constant:
            return next(iter(kept))
        return self._add("sum", tuple(kept), (tuple(kept.values()), constant))


def _span(weights: dict[Event, Fraction]) -> tuple[Fraction, Fraction]:
    """Bound a weighted sum of probabilities."""
    zero = Fraction(0)
    names = {tuple(name for name, _ in event) for event in weights}
    if len(names) == 1 and all(len(levels) == 1 for event in weights for _, levels in event):
        return min(zero, *weights.values()), max(zero, *weights.values())
    values = weights.values()
    return sum((w for w in values if w < 0), zero), sum((w for w in values if w > 0), zero)
