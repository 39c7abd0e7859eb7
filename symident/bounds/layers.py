"""A finite model beside a table of counts: which observed law to use, and the ranges over it.

A model with no latents is one layer. One with latents is two: the enclosing model without them,
which gives only outer bounds, and then the model itself. If a latent is open, the second layer
has example latents, and gives only attained values. A latent that a query names is in both.
"""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from symident import budget
from symident.bounds import latents, likelihood
from symident.bounds.circuits import cleared, holds_at_zero, with_circuits
from symident.bounds.constraints import Constraints, with_slack
from symident.bounds.designs import SampleCube, blocks_of, cell_words, experiment_cells
from symident.bounds.fibre import EXACT, Fibre, Relaxed, TargetLaw
from symident.bounds.limits import Closure
from symident.bounds.ranges import Ends, FeasibleSet, RangeProblem, close, joined
from symident.bounds.restating import in_tables
from symident.bounds.results import ObservedLaw, Range
from symident.bounds.steps import Quantity
from symident.errors import InputError, LimitError, OutOfTimeError
from symident.law.tensor.cube import Cube
from symident.law.tensor.quantities import refuse_if_large
from symident.model import expressions as ex
from symident.model.expressions import Expr, Parameter
from symident.model.question import Question
from symident.model.rational import zero_set
from symident.model.spec import Spec
from symident.model.tables import Layout
from symident.numerics.arrays import Floats

MAX_CELLS = 20_000
MAX_PARAMETERS = 1_500

_EXAMPLES = 8
"""The laws with latents from which local searches set out."""
_BOXES = 60
"""The effort spent on proving that no law fits the counts."""
_UNCONVERGED = 1e-5
"""A squared misfit below this may be a search that stopped short, or rounding."""

Masses = Mapping[tuple[int, ...], Fraction]
"""The count or probability of each observed cell that has any."""
Case = Sequence[FeasibleSet]
"""The laws that give one observed law, in each layer."""


class Estimand(NamedTuple):
    """One number of a query."""

    label: str
    expressions: tuple[Expr, ...]
    """What it is in each layer."""

    def range(self, cases: Sequence[Ends], tolerance: float) -> Range:
        return joined(self.label, self.expressions[-1], cases, tolerance)


class _Layer(NamedTuple):
    cube: Cube
    equations: tuple[Quantity, ...]
    closure: Closure
    relaxed: Relaxed

    @classmethod
    def of(
        cls, spec: Spec, constraints: Constraints, asked: Sequence[Expr], is_outer: bool = False
    ) -> "_Layer":
        """The outer layer's tables do not give the law of an experiment, so it has no cells."""
        known, families, excesses, spare, restrictions = constraints
        equations = [*known, *families]
        layout = Layout(spec, [*asked, *equations, *excesses])
        layout.refuse_loose_shorthands()
        cells = layout.count_cells(tuple(spec.nodes))
        if cells * max(len(spec.samples), 1) > MAX_CELLS or layout.size > MAX_PARAMETERS:
            raise LimitError(
                f"The model is too large for bounds: the limits are {MAX_CELLS:,} cells in the "
                f"full law{', counted once for each sample,' if spec.samples else ''} and "
                f"{MAX_PARAMETERS:,} parameters. `check` takes larger models, and "
                "a query that it finds identified needs no bounds."
            )
        refuse_if_large(layout.count_cells(layout.observed), layout.size)
        slacks = [with_slack(e, Parameter(str(k))) for k, e in enumerate(excesses, spare)]
        spare += len(slacks)
        cube = SampleCube(layout, spare, not is_outer) if spec.samples else Cube(layout, spare)
        quantities = tuple(Quantity(cube, equation) for equation in equations)
        inequalities = tuple(Quantity(cube, slack) for slack in slacks)
        closure = Closure().given(inequalities + quantities)
        if families or not all(quantity.is_linear for quantity in quantities):
            # Circuits cancel entries, which must not be done where 0 = 0 may be what is meant.
            as_written = [*filter(holds_at_zero, known)]
            if as_written and not closure.may_force_a_zero():
                as_written = []
            try:
                circuits = with_circuits(layout, [e for e in equations if e not in as_written])
                circuits += [cleared(layout, equation) for equation in as_written]
                quantities = tuple(Quantity(cube, e) for e in circuits)
            except InputError:
                if families:
                    raise
        linear = (each for each in (Quantity(cube, e) for e in excesses) if each.is_linear)
        return cls(
            cube, quantities + inequalities, closure, Relaxed(tuple(linear), tuple(restrictions))
        )

    def without_denominators(self) -> "_Layer":
        ratios = (zero_set(equation.expr) or equation.expr for equation in self.equations)
        equations = (cleared(self.cube.layout, ratio) for ratio in ratios)
        return self._replace(equations=tuple(Quantity(self.cube, e) for e in equations))

    def fibre(self, target: TargetLaw) -> Fibre:
        return Fibre(self.cube, target, self.equations, self.closure, self.relaxed)


class LayeredModel:
    """A model's layers, and the numbers that are asked of them.

    The questions share one model, and `estimands` lists the numbers of each. `timed_out` says
    whether a search for laws that fit was cut short.
    """

    def __init__(self, questions: Sequence[Question]) -> None:
        self.rng, self.timed_out = np.random.default_rng(0), False
        spec, constraints, numbers = exact = in_tables(questions)
        self.spec = spec
        self._experiments: dict[tuple[int, ...], Expr] = {}
        """Each cell of the experiments, as the outer layer has it."""
        kept = {name for expr in exact.expressions for name in latents.named_in(spec, expr)}
        is_observational = not any(sample.do for sample in spec.samples)
        self.has_outer = bool(spec.undeclared or (set(spec.latents) - kept and is_observational))
        if not self.has_outer:
            self.layers = [_Layer.of(spec, constraints, exact.expressions)]
            self.estimands = [[Estimand(label, (e,)) for label, e in each] for each in numbers]
            return
        inner = exact
        if spec.undeclared:
            examples = latents.with_examples(questions[0].spec)
            inner = in_tables([question.on(examples) for question in questions])
        projected = latents.as_variables(spec, kept)
        rewrite = latents.Rewriter(projected, constraints.spares)
        known, families, excesses = (
            [rewrite(e) for e in group if not latents.named_in(projected, e)]
            for group in (constraints.known, constraints.families, constraints.inequalities)
        )
        self.estimands = []
        for outer_numbers, inner_numbers in zip(numbers, inner.numbers, strict=True):
            pairs = zip(outer_numbers, inner_numbers, strict=True)
            self.estimands.append(
                [Estimand(label, (rewrite(e), within)) for (label, e), (_, within) in pairs]
            )
        self._experiments = {key: rewrite(term) for key, term in experiment_cells(spec)}
        # The formula of an effect may use rows that the zeros leave out.
        enclosing = latents.without_latents(spec, kept, not rewrite.has_interventions)
        among = [r for r in constraints.restrictions if enclosing.nodes.keys() >= set(r.nodes)]
        wider = Constraints(known + rewrite.equations, families, excesses, rewrite.spares, among)
        self.layers = [_Layer.of(enclosing, wider, (), is_outer=True)]
        try:
            self.layers.append(_Layer.of(inner.spec, inner.constraints, inner.expressions))
        except LimitError:
            if self.fits_inner:
                raise

    @property
    def fits_inner(self) -> bool:
        """Whether the counts are fitted in the last layer, and not in the one that encloses it."""
        return not self.spec.undeclared or bool(self._experiments)

    @property
    def cube(self) -> Cube:
        """The cube of the layer in which the counts are fitted."""
        return self.layers[-1 if self.fits_inner else 0].cube

    def fit(self, masses: Masses) -> tuple[list[Case], ObservedLaw]:
        """Return a case for the counts' own law if a law fits it, else for each most likely one."""
        cases, observed = self._fit(self.layers[-1 if self.fits_inner else 0], masses)
        has_law = any(feasible.points for case in cases for feasible in case[self.has_outer :])
        is_proved = observed.misfit_proved and not (self.spec.undeclared and self.fits_inner)
        return cases, replace(observed, in_model=has_law, misfit_proved=is_proved)

    def may_be_refuted(self, cases: Sequence[Case], size: float) -> bool:
        """Say whether it counts against the model that no law was found for data of this size.

        With an open latent it does only if the examples have all the states that are wanted, and
        still miss by more than sampling error, by a chi-squared test on all cells at about 1%.
        """
        if not self.spec.undeclared:
            return True
        examples = [feasible.fibre for case in cases for feasible in case[1:]]
        if not examples or not latents.has_enough_states(self.spec, examples[0].cube.spec):
            return False
        cells = len(self.cube.cells)
        allowed = max((cells + 4 * cells**0.5) / size, _UNCONVERGED)
        with contextlib.suppress(OutOfTimeError):
            return all(fibre.least_misfit(self.rng) > allowed for fibre in examples)
        return False

    def close(
        self,
        case: Case,
        estimands: Sequence[Estimand],
        ends: Sequence[Ends],
        tolerance: float,
        solver: str,
    ) -> None:
        """Work on the ranges of some numbers. The ends hold what is known, also on a time-out."""

        def problems(layer: int, known: Sequence[Ends]) -> list[RangeProblem]:
            return [
                RangeProblem(case[layer], estimand.expressions[layer], pair, tolerance)
                for estimand, pair in zip(budget.track("Setting up", estimands), known, strict=True)
            ]

        if not self.has_outer:
            close(case[0], problems(0, ends), solver)
            return
        outer_ends, unfinished = [Ends.unknown() for _ in estimands], True
        with contextlib.suppress(OutOfTimeError), budget.allow(budget.remaining() / 2):
            close(case[0], problems(0, outer_ends), solver)
            unfinished = False
        for pair, outer in zip(ends, outer_ends, strict=True):
            pair.inherit(outer)
        for feasible in case[1:]:
            inner = problems(1, ends)
            for problem in inner:
                problem.search_locally(feasible.points)
                if self._experiments:
                    problem.settle_if_identified()
            if not self.spec.undeclared:
                close(feasible, inner, solver)
        if unfinished and self.spec.undeclared:
            raise OutOfTimeError("The time allowed ran out.")

    def _fit(self, layer: _Layer, masses: Masses) -> tuple[list[Case], ObservedLaw]:
        total, data = sum(masses.values()), _shares(layer.cube, masses)
        cells, fibre = data.cells, layer.fibre(data)
        points, is_empty = fibre.sample(self.rng, 1), False
        if not points:
            feasible = FeasibleSet(fibre, [])
            with contextlib.suppress(OutOfTimeError), budget.allow(budget.remaining() / 4):
                is_empty = feasible.is_empty(_BOXES)
            points = feasible.points
        if not (points or is_empty) and layer.equations and len(cells) < len(layer.cube.cells):
            # A known ratio may be 0/0 at every law that fits, and yet hold in the limit.
            wider = layer.without_denominators()
            if Fibre(wider.cube, data, wider.equations).sample(self.rng, 1):
                layer, fibre = wider, wider.fibre(data)
                points = fibre.sample(self.rng, 1)
        if not points:
            maxima, starts = likelihood.maxima(fibre, self.rng)
            best = maxima[0]
            point = None if is_empty else fibre.project(best.point)
            if point is None:
                change = layer.cube.observed(best.point)
                change[cells] -= data.values
                return [self._case(layer, m.target, m.point) for m in maxima], ObservedLaw(
                    kind="maximum-likelihood",
                    tolerance=max(m.target.tolerance for m in maxima),
                    misfit_proved=is_empty,
                    deviance=max(2 * float(total) * best.divergence, 0),
                    largest_change=float(np.abs(change).max()),
                    on_boundary=best.on_boundary,
                    starts=starts,
                )
            points = [point]
        # The band must hold the law that was found, or the program could be empty.
        tolerance = max(EXACT, 10 * float(np.abs(fibre.misfit(points[0])).max()))
        case = self._case(layer, TargetLaw(cells, data.values, tolerance), points[0])
        return [case], ObservedLaw("exact", tolerance)

    def _case(self, fitted: _Layer, target: TargetLaw, point: Floats) -> Case:
        case: list[FeasibleSet] = []
        for layer in (fitted if each.cube is fitted.cube else each for each in self.layers):
            fibre = layer.fibre(target) if layer is fitted else self._moved(target, fitted, layer)
            if fibre is None:
                break
            points = [point] if layer is fitted and layer.closure.holds(point) else []
            if self.spec.latents or not points:
                try:
                    with budget.allow(budget.remaining() / 4):
                        points += fibre.sample(self.rng, _EXAMPLES if case else 1)
                except OutOfTimeError:
                    self.timed_out = True
            case.append(FeasibleSet(fibre, points))
        return case

    def _moved(self, target: TargetLaw, fitted: _Layer, layer: _Layer) -> Fibre | None:
        """Return another layer's laws that give an observed law, or None if its zeros forbid it."""
        places = {cell: k for k, cell in enumerate(layer.cube.cells)}
        cells, values, equations = [], [], []
        for position, value in zip(target.cells.tolist(), target.values.tolist(), strict=True):
            cell = fitted.cube.cells[position]
            if cell in places:
                cells.append(places[cell])
                values.append(value)
            elif cell in self._experiments:
                difference = ex.subtract(self._experiments[cell], Fraction(value))
                equations.append(Quantity(layer.cube, difference))
            else:
                return None
        fibre = layer.fibre(TargetLaw(np.array(cells, int), np.array(values), target.tolerance))
        return replace(fibre, equations=(*fibre.equations, *equations))


def _shares(cube: Cube, masses: Masses) -> TargetLaw:
    """Return each count's share of its block."""
    places = {cell: k for k, cell in enumerate(cube.cells)}
    for cell in (cell for cell in masses if cell not in places):
        raise InputError(
            f"The data have units with {cell_words(cube.layout, cell)}, which the model says "
            "cannot occur. Correct those rows, or the model's zeros."
        )
    totals = [Fraction(0)] * len(places)
    for block in blocks_of(cube):
        held = cube.cells[block.cells]
        total = sum((masses[cell] for cell in held if cell in masses), Fraction(0))
        totals[block.cells] = [total] * len(held)
    values = [float(mass / totals[places[cell]]) for cell, mass in masses.items()]
    everyone = sum(masses.values())
    weights = np.array([float(total / everyone) for total in totals])
    return TargetLaw(np.array([places[cell] for cell in masses]), np.array(values), EXACT, weights)
