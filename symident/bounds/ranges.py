"""Order the methods that close the ranges of some numbers over one set of laws.

1. One linear program for each end. This is all that a linear problem needs.
2. Solve the identified entries, and try the linear programs again.
3. If the laws found all give one value, ask the graph whether the number is identified.
4. Branch and bound, a box at a time for each end that is still open.
5. If that is slow and SCIP is installed, hand it what is left.

Each step only narrows the outer range or widens the attained one, so time may run out anywhere.
"""

import contextlib
import importlib.util
import itertools
import math
from collections.abc import Sequence
from dataclasses import replace
from decimal import ROUND_FLOOR, ROUND_HALF_EVEN, Context
from functools import partial
from typing import NamedTuple

import numpy as np

from symident import budget
from symident.bounds import scip
from symident.bounds.branching import BranchAndBound, is_closed, solve_entries
from symident.bounds.designs import blocks_of
from symident.bounds.fibre import Fibre
from symident.bounds.intervals import System
from symident.bounds.program import Program
from symident.bounds.relaxation import Relaxation
from symident.bounds.results import Range
from symident.bounds.steps import Quantity
from symident.errors import OutOfTimeError
from symident.graphical import fusion
from symident.graphical.rules import Rules
from symident.law.tensor.cube import Cube
from symident.model.expressions import Causal, Expr, Parameter, Prob, leaves
from symident.model.queries import Knowledge, Query
from symident.model.question import Question
from symident.numerics.arrays import Floats

SIGNS = (1, -1)
"""The lower end minimises the number, and the upper end its negative."""

_PATIENCE = 500
"""The boxes for one end before SCIP is asked. A count, so that, given time, one input takes one
path."""
_PARTS = 12
_POINT = 1e-7
_POSITIVE = 1e-7
_STRAY = 1e-6
_METHODS = ("linear program", "branch and bound", "SCIP", "formula")


class End:
    """What is known of the least value of sign * number."""

    def __init__(self) -> None:
        self.proved = -math.inf
        self.claimed = -math.inf
        """A bound that rests on floating point."""
        self.best = math.inf
        self.law: tuple[Cube, Floats] | None = None
        self.enclosing: tuple[Cube, Floats] | None = None
        """The best law of a model that holds this one."""
        self.method = "linear program"

    @property
    def bound(self) -> float:
        return max(self.proved, self.claimed)

    def is_closed(self, tolerance: float) -> bool:
        return is_closed(self.bound, self.best, tolerance)

    def record(self, value: float, cube: Cube, law: Floats) -> None:
        """Take in a law. One that fits only within the slack may stray past the proved bound."""
        slack = _STRAY * max(1, abs(value)) if math.isfinite(value) else 0
        if value >= self.proved - slack and (value < self.best or not self.law):
            self.best, self.law = max(value, self.proved), (cube, law)
            if value < self.claimed - _STRAY:
                self.claimed = -math.inf


class Ends(NamedTuple):
    low: End
    high: End

    @classmethod
    def unknown(cls) -> "Ends":
        return cls(End(), End())

    def inherit(self, wider: "Ends") -> None:
        """Take the outer bounds of a model that holds this one."""
        for end, outer in zip(self, wider, strict=True):
            end.proved, end.claimed, end.method = outer.proved, outer.claimed, outer.method
            end.enclosing = outer.law


class FeasibleSet:
    """The laws of a model that fit one observed law, with what has been learnt of them."""

    def __init__(self, fibre: Fibre, points: Sequence[Floats], program: Program | None = None):
        self.fibre, self.points = fibre, list(points)
        if program is None:
            program = Program(fibre.cube, fibre.target, fibre.relaxed.restrictions)
            # A known ratio stays beside its circuit, since it often keeps the program linear.
            for steps in dict.fromkeys(e.steps for e in fibre.equations + fibre.closure.equations):
                program = program.restricted(steps)
            for excess in fibre.relaxed.inequalities:
                program = program.restricted(excess.steps, math.inf)
        self.program, self.box = program, program.box()
        self.solved = False

    def given(self, difference: Expr, starts: Sequence[Floats]) -> "FeasibleSet":
        """Return the part on which an expression is zero, with laws sought from these starts."""
        equation, closure = Quantity(self.fibre.cube, difference), self.fibre.closure
        # With no other equation, each law is in the model. With no empty cell, none need hold a 0.
        if self.fibre.equations or len(self.fibre.target.cells) < len(self.fibre.cube.cells):
            closure = closure.given([equation])
        fibre = replace(self.fibre, equations=(*self.fibre.equations, equation), closure=closure)
        points = (point for point in map(fibre.project, starts) if point is not None)
        part = FeasibleSet(
            fibre, list(itertools.islice(points, 1)), self.program.restricted(equation.steps)
        )
        part.box = part.program.box(self.box)
        return part

    def within(self, tolerance: float) -> "FeasibleSet":
        """Return the laws that give any observed law within a tolerance of this one."""
        target = replace(self.fibre.target, tolerance=max(tolerance, self.fibre.target.tolerance))
        return FeasibleSet(replace(self.fibre, target=target), self.points)

    def solve_entries(self) -> bool:
        """Return False if no law fits. On a large model this takes half of the time at most."""
        self.solved = True
        with contextlib.suppress(OutOfTimeError), budget.allow(budget.remaining() / 2):
            return solve_entries(System(self.program), self.box)
        return True

    def is_empty(self, boxes: int) -> bool:
        """Try to prove that no law fits. A law that turns up on the way is kept."""
        if not self.solve_entries():
            return True

        def offer(solution: Floats) -> None:
            law = self.fibre.project(self.program.point(solution))
            if law is not None:
                self.points.append(law)

        search = BranchAndBound(System(self.program), self.box, (0, 1), lambda: math.inf, offer, 0)
        while not self.points and not search.exhausted and search.boxes < boxes:
            search.advance()
        return search.bound == math.inf


class RangeProblem:
    """The work on one number over one feasible set."""

    def __init__(self, feasible: FeasibleSet, expr: Expr, ends: Ends, tolerance: float) -> None:
        self.feasible, self.expr, self.ends, self.tolerance = feasible, expr, ends, tolerance
        self.quantity = Quantity(feasible.fibre.cube, expr)
        self.program, self.column = feasible.program.extended(self.quantity.steps)
        self.system = System(self.program)
        self.box = self.program.box(feasible.box)
        for law in feasible.points:
            self._record(law)

    def open_sides(self) -> list[int]:
        """The aim is half the tolerance, so that the range's width is within it too."""
        return [side for side in (0, 1) if not self.ends[side].is_closed(self.tolerance / 2)]

    def may_be_a_point(self) -> bool:
        """Say whether the laws found give one value, though the outer range is wider."""
        low, high = self.ends
        return abs(low.best + high.best) < _POINT < -(low.bound + high.bound)

    def search_locally(self, starts: Sequence[Floats]) -> None:
        """Widen the attained range by local search from laws that fit."""
        for law in starts:
            for side in self.open_sides():
                self._record(self.feasible.fibre.optimise(law, self.quantity, SIGNS[side]))

    def relax(self, thorough: bool) -> None:
        """Bound both ends by one linear program each."""
        box, system = self.box, self.system
        shared = self.feasible.box
        box[:, : shared.shape[1]] = shared
        if not system.narrow(box) or (thorough and not self._narrow_steps()):
            self._prove([math.inf, math.inf])
            return
        self._prove([box[0, self.column], -box[1, self.column]])
        relaxation = Relaxation(system, box)
        relaxation.load(box)
        solutions = [relaxation.minimise(self.column, sign) for sign in SIGNS]
        self._prove([solution.bound for solution in solutions])
        if not thorough:
            # A rare event deserves digits of its own.
            size = max(abs(end.proved) for end in self.ends)
            self.tolerance = max(self.tolerance * min(100 * size, 1), min(self.tolerance, 1e-6))
        elif not relaxation.is_linear:
            for end in self.ends:
                end.method = "branch and bound"
        for side, solution in enumerate(solutions):
            if solution.point is not None and (thorough or side in self.open_sides()):
                self.offer(side, solution.point, optimise=thorough)
        if thorough and any(end.proved == -math.inf < end.best for end in self.ends):
            self._explore(relaxation)

    def _explore(self, relaxation: Relaxation) -> None:
        """An unbounded number gives its program no direction. It is infinite where a divisor or a
        logarithm's argument is 0, so try the extremes of its parts, and their centre."""
        parts = itertools.product(self._parts()[:_PARTS], SIGNS)
        solutions = (relaxation.minimise(column, sign) for column, sign in parts)
        points = [solution.point for solution in solutions if solution.point is not None]
        for point in points:
            self.offer(0, point, optimise=False)
        for side in self.open_sides() if points else ():
            self.offer(side, np.mean(points, axis=0))

    def offer(self, side: int, solution: Floats, optimise: bool = True) -> None:
        fibre = self.feasible.fibre
        law = fibre.project(self.program.point(solution), 40 if optimise else 8)
        if law is not None:
            self._record(law)
            if optimise and side in self.open_sides():
                self._record(fibre.optimise(law, self.quantity, SIGNS[side]))

    def settle_if_identified(self) -> None:
        """A formula from the graph holds at every law whose observed cells are all positive."""
        low = self.ends.low
        if not low.law or not self.may_be_a_point():
            return
        if any(isinstance(leaf, Parameter) for leaf in leaves(self.expr)):
            return
        attaining, point = low.law
        if attaining.observed(point).min(initial=1) < _POSITIVE:
            return
        query = Query("", cells=(("", self.expr),))
        if _has_formula(self.feasible.fibre, query):
            for end in self.ends:
                end.claimed, end.method = end.best, "formula"

    def search(self, side: int) -> BranchAndBound:
        end, offer = self.ends[side], partial(self.offer, side)
        objective = self.column, SIGNS[side]
        return BranchAndBound(
            self.system, self.box, objective, lambda: end.best, offer, self.tolerance
        )

    def ask_scip(self, side: int, seconds: float) -> None:
        end, objective = self.ends[side], (self.column, SIGNS[side])
        with budget.allow(seconds):
            gap = self.tolerance / 4
            bound, solution = scip.minimise(self.system, self.box, objective, end.best, gap)
        if bound > end.bound:
            end.claimed, end.method = bound, "SCIP"
        if solution is not None:
            self.offer(side, solution)

    def _parts(self) -> list[int]:
        """Return the columns that the number's own products and functions work on."""
        shared = self.feasible.program
        products = self.program.products[len(shared.products) :]
        functions = self.program.functions[len(shared.functions) :]
        columns = [c for product in products for c in product[:3]] + [f[2] for f in functions]
        return list(dict.fromkeys(columns))

    def _narrow_steps(self) -> bool:
        parts = self._parts()
        return not parts or solve_entries(self.system, self.box, 3, parts)

    def _prove(self, bounds: Sequence[float]) -> None:
        for side, (end, bound) in enumerate(zip(self.ends, bounds, strict=True)):
            end.proved = max(end.proved, float(bound))
            if math.isfinite(end.proved):
                self.box[side, self.column] = SIGNS[side] * end.proved

    def _record(self, law: Floats) -> None:
        value, closure = self.quantity.value(law), self.feasible.fibre.closure
        for end, sign in zip(self.ends, SIGNS, strict=True):
            if (sign * value < end.best or not end.law) and closure.attains(law, self.quantity):
                end.record(sign * value, self.quantity.cube, law)


def _has_formula(fibre: Fibre, query: Query) -> bool:
    """Say whether the graph alone gives a query. With samples, each cell must have data."""
    spec = fibre.cube.spec
    if not spec.samples:
        return Rules(spec, []).derive(query, conditions=False) is not None
    if not 0 < len(fibre.target.cells) == len(fibre.cube.cells):
        return False
    read = {block.key[0] for block in blocks_of(fibre.cube)}
    spec = replace(spec, samples=tuple(spec.samples[position] for position in sorted(read)))
    return fusion.derive(Question(spec, query, Knowledge())) is not None


def evident_limits(expr: Expr) -> tuple[float, float]:
    """Return the least values that a number and its negative can have at any law."""
    return (0.0, -1.0) if isinstance(expr, Prob | Causal) else (-math.inf, -math.inf)


def joined(label: str, expr: Expr, cases: Sequence[Ends], tolerance: float) -> Range:
    """Join the ends of several cases, and round them to ten digits: the outer ones outward."""
    outer, proved, attained, laws, closed = [], [], [], [], True
    for floor, ends in zip(evident_limits(expr), zip(*cases, strict=True), strict=True):
        best: End = min(ends, key=lambda end: (end.best, not end.law))
        bound = max(floor, min(best.best, *(end.bound for end in ends)))
        outer.append(_rounded(bound, ROUND_HALF_EVEN if best.method == "formula" else ROUND_FLOOR))
        proved.append(_rounded(max(floor, min(bound, *(end.proved for end in ends))), ROUND_FLOOR))
        attained.append(_rounded(max(best.best, outer[-1]), ROUND_HALF_EVEN))
        closed &= is_closed(bound, best.best, tolerance)
        if best.law:
            cube, point = best.law
            laws.append(cube.tables(point, cube.spec.nodes))
    return Range(
        label,
        *_as_range(outer),
        _as_range(attained) if len(laws) == 2 else None,
        _as_range(proved),
        closed,
        max((end.method for ends in cases for end in ends), key=_METHODS.index),
        tuple(laws),
    )


def _rounded(value: float, mode: str) -> float:
    return float(Context(prec=10, rounding=mode).create_decimal(value))


def _as_range(least: Sequence[float]) -> tuple[float, float]:
    """Turn the least values of a number and of its negative into two ends, neither of them -0."""
    return least[0] + 0.0, 0.0 - least[1]


def close(feasible: FeasibleSet, problems: Sequence[RangeProblem], solver: str) -> None:
    def still_open() -> list[RangeProblem]:
        return [problem for problem in problems if problem.open_sides() or problem.may_be_a_point()]

    for problem in budget.track("Solving linear programs", still_open()):
        problem.relax(thorough=False)
    if still_open() and not feasible.solved:
        feasible.solve_entries()
    for problem in budget.track("Solving linear programs", still_open()):
        problem.relax(thorough=True)
        problem.search_locally(feasible.points[:1])
    for problem in problems:
        problem.settle_if_identified()
    searches = {
        (problem, side): problem.search(side)
        for problem in problems
        for side in problem.open_sides()
    }
    if solver == "scip" or (solver == "auto" and importlib.util.find_spec("pyscipopt")):
        # A large model's boxes are slow, and SCIP must get its turn.
        with contextlib.suppress(OutOfTimeError), budget.allow(budget.remaining() / 2):
            _branch(searches, _PATIENCE if solver == "auto" else 0)
        for done, (problem, side) in enumerate(budget.track("Running SCIP", list(searches))):
            # SCIP cannot resume, so it gets most of the time at once.
            problem.ask_scip(side, budget.remaining() / (len(searches) - done + 0.2))
        for problem, side in list(searches):
            if problem.ends[side].is_closed(problem.tolerance):
                del searches[problem, side]
    _branch(searches, math.inf)


def _branch(searches: dict[tuple[RangeProblem, int], BranchAndBound], boxes: float) -> None:
    """Give each open end a box in turn, and forget the searches that are over."""
    while waiting := [key for key, search in searches.items() if search.boxes < boxes]:
        for problem, side in budget.track("Branching", waiting):
            search, end = searches[problem, side], problem.ends[side]
            if search.finished or side not in problem.open_sides():
                del searches[problem, side]
                continue
            search.advance()
            end.proved = max(end.proved, search.bound)
            if end.proved >= end.claimed:
                end.method = "branch and bound"
