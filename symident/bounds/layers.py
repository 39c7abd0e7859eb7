"""A finite model beside a table of counts: which observed law to use, and the ranges over it.

A model with no latents is one layer. One with latents is two: the enclosing model without them,
which gives only outer bounds, and then the model itself. If a latent is open, the second layer
has example latents, and gives only attained values.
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
from symident.bounds.fibre import EXACT, Fibre, TargetLaw
from symident.bounds.limits import Closure
from symident.bounds.ranges import Ends, FeasibleSet, RangeProblem, close, joined
from symident.bounds.results import ObservedLaw, Range
from symident.bounds.steps import Operation, Quantity
from symident.errors import InputError, LimitError, OutOfTimeError
from symident.law.tensor.cube import Cube
from symident.law.tensor.quantities import refuse_if_large
from symident.model import expressions as ex
from symident.model.expressions import Expr, Mediated
from symident.model.names import listing
from symident.model.queries import law_cells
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

_GRID = 'Use `fit --grid "g=-2,0,2"` to vary a parameter that is not identified.'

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

    @classmethod
    def of(
        cls, spec: Spec, known: Sequence[Expr], families: Sequence[Expr], spare: int = 0
    ) -> "_Layer":
        """Take the equations that the user knows, and those that cut out the families."""
        layout, equations = Layout(spec), [*known, *families]
        if layout.count_cells(tuple(spec.nodes)) > MAX_CELLS or layout.size > MAX_PARAMETERS:
            raise LimitError(
                f"The model is too large for bounds: the limits are {MAX_CELLS:,} cells in the "
                f"full law and {MAX_PARAMETERS:,} parameters. `check` takes larger models, and "
                "a query that it finds identified needs no bounds."
            )
        refuse_if_large(layout.count_cells(layout.observed), layout.size)
        cube = Cube(layout, spare)
        quantities = tuple(Quantity(cube, equation) for equation in equations)
        closure = Closure().given(quantities)
        is_linear = not any(isinstance(step, Operation) for e in quantities for step in e.steps)
        if families or not is_linear:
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
        return cls(cube, quantities, closure)

    def without_denominators(self) -> "_Layer":
        ratios = (zero_set(equation.expr) or equation.expr for equation in self.equations)
        equations = (cleared(self.cube.layout, ratio) for ratio in ratios)
        return self._replace(equations=tuple(Quantity(self.cube, e) for e in equations))

    def fibre(self, target: TargetLaw) -> Fibre:
        return Fibre(self.cube, target, self.equations, self.closure)


class NotFiniteError(InputError):
    """A model that tables and equations cannot express."""


class LayeredModel:
    """A model's layers, and the numbers that are asked of them.

    The questions share one model, and `estimands` lists the numbers of each. `timed_out` says
    whether a search for laws that fit was cut short.
    """

    def __init__(self, questions: Sequence[Question]) -> None:
        restated = [_in_tables(question) for question in questions]
        spec = self.spec = restated[0].spec
        count = len(questions[0].knowledge.equations)
        equations = _equations(restated[0], count)
        self.rng, self.timed_out = np.random.default_rng(0), False
        if not spec.latents:
            self.layers = [_Layer.of(spec, *equations)]
            self.estimands = [[Estimand(label, (e,)) for label, e in _cells(q)] for q in restated]
            return
        inner = restated
        if spec.undeclared:
            examples = latents.with_examples(questions[0].spec)
            inner = [_in_tables(question.on(examples)) for question in questions]
        rewrite = latents.Rewriter(spec)
        known, families = (
            [rewrite(e) for e in group if not latents.named_in(spec, e)] for group in equations
        )
        self.estimands = []
        for outer_question, inner_question in zip(restated, inner, strict=True):
            pairs = zip(_cells(outer_question), _cells(inner_question), strict=True)
            self.estimands.append(
                [Estimand(label, (rewrite(e), exact)) for (label, e), (_, exact) in pairs]
            )
        known += rewrite.equations
        self.layers = [_Layer.of(latents.without_latents(spec), known, families, rewrite.spares)]
        try:
            self.layers.append(_Layer.of(inner[0].spec, *_equations(inner[0], count)))
        except LimitError:
            if not spec.undeclared:
                raise

    def fit(self, masses: Masses) -> tuple[list[Case], ObservedLaw]:
        """Return a case for the counts' own law if a law fits it, else for each most likely one."""
        cases, observed = self._fit(self.layers[0 if self.spec.undeclared else -1], masses)
        inner = 1 if self.spec.latents else 0
        has_law = any(feasible.points for case in cases for feasible in case[inner:])
        return cases, replace(observed, in_model=has_law)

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

        if not self.spec.latents:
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
            if not self.spec.undeclared:
                close(feasible, inner, solver)
        if unfinished and self.spec.undeclared:
            raise OutOfTimeError("The time allowed ran out.")

    def _fit(self, layer: _Layer, masses: Masses) -> tuple[list[Case], ObservedLaw]:
        total, places = sum(masses.values()), {c: k for k, c in enumerate(layer.cube.cells)}
        cells = np.array([places[cell] for cell in masses])
        data = TargetLaw(cells, np.array([float(mass / total) for mass in masses.values()]))
        fibre = layer.fibre(data)
        points, is_empty = fibre.sample(self.rng, 1), False
        if not points:
            feasible = FeasibleSet(fibre, [])
            with contextlib.suppress(OutOfTimeError), budget.allow(budget.remaining() / 4):
                is_empty = feasible.is_empty(_BOXES)
            points = feasible.points
        if not (points or is_empty) and layer.equations and len(cells) < len(places):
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
            fibre = layer.fibre(target)
            points = [point] if layer is fitted and layer.closure.holds(point) else []
            if self.spec.latents or not points:
                try:
                    with budget.allow(budget.remaining() / 4):
                        points += fibre.sample(self.rng, _EXAMPLES if case else 1)
                except OutOfTimeError:
                    self.timed_out = True
            case.append(FeasibleSet(fibre, points))
        return case


def _in_tables(question: Question) -> Question:
    """Return the question about tables that have just the model's laws, or say why none do."""
    spec = question.spec
    if names := [name for name in spec.distributions if not spec.nodes[name].levels]:
        raise NotFiniteError(
            f"Bounds need a categorical model, and {listing(names)} "
            f"{'has' if len(names) == 1 else 'have'} a family with no short list of levels. {_GRID}"
        )
    if names := [name for name in spec.undeclared if name not in spec.latents]:
        raise NotFiniteError(
            f"Bounds need a categorical model, and {names[0]} is continuous, or the data show no "
            "short list of its levels. If it has such a list, declare it under [variables]."
        )
    if not spec.distributions:
        return question
    from symident.law.tensor.finite_families import as_tables  # It loads sympy.

    restated = as_tables(question)
    if restated is None:
        raise NotFiniteError(
            f"Bounds work on tables, and {question.query.text} under the families of "
            f"{listing(spec.distributions)} cannot be written exactly in them. That needs an "
            "identity, log or logit link, or a parameter for each row; and the tables must "
            f"determine each parameter that is named. {_GRID}"
        )
    if not restated.is_exact:
        raise NotFiniteError(
            "Bounds cannot keep parameters within limits narrower than a table's own, such as "
            "those under [parameters]. Without such limits, the range is that of a wider model."
        )
    return restated.question


def _equations(question: Question, count: int) -> tuple[list[Expr], list[Expr]]:
    """Return the user's equations, which are the first `count`, and those of the families."""
    spec, knowledge = question.spec, question.knowledge
    if knowledge.quantities:
        raise InputError(
            f"Bounds need the value of the known quantity {knowledge.quantities[0].text}. Write an "
            "equation for each number that is known, such as P(Y=1) = 0.4."
        )
    for text, difference in knowledge.equations:
        _refuse_confounded(difference)
        if names := [n for n in latents.named_in(spec, difference) if n in spec.undeclared]:
            raise InputError(
                f"{text} needs the levels of {names[0]}. Declare them under [variables]."
            )
    differences = [difference for _, difference in knowledge.equations]
    return differences[:count], differences[count:]


def _cells(question: Question) -> list[tuple[str, Expr]]:
    spec, query = question.spec, question.query
    if names := [name for name in query.law if name in spec.latents]:
        raise InputError(f"{query.text} involves the latent {names[0]}. Ask for target or full.")
    if query.keyword == "parameters":
        return [cell for name in Layout(spec).names for cell in question.asking(name).query.cells]
    cells = list(query.cells or law_cells(spec, query.law))
    for label, expr in cells:
        _refuse_confounded(expr)
        if names := latents.named_in(spec, expr):
            raise InputError(f"{label} involves the latent {names[0]}. Ask about the other nodes.")
    return cells


def _refuse_confounded(expr: Expr) -> None:
    for leaf in ex.leaves(expr):
        if isinstance(leaf, Mediated) and leaf.covariates is None:
            raise InputError(
                f"The mediation formula does not apply: no covariates that {leaf.treatment} leaves "
                f"alone remove the confounding among {leaf.treatment}, {leaf.mediator} and "
                f"{leaf.outcome}. So the tables do not define a natural effect to bound."
            )
