"""A model beside a table of counts: which observed law to use, and the ranges over it.

A model with no latents is one layer. One with latents is two: the enclosing model without them,
which gives only outer bounds, and then the model itself. If a latent is open, the second layer
has example latents, and gives only attained values.
"""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from symident import budget
from symident.bounds import latents, likeliest
from symident.bounds.fibre import EXACT, Fibre, Target
from symident.bounds.laws import Floats, Laws, Number
from symident.bounds.ranges import Ends, Quest, Setting, close
from symident.bounds.results import ObservedLaw
from symident.bounds.steps import compile_number
from symident.errors import InputError, LimitError, OutOfTimeError
from symident.model import expressions as ex
from symident.model.expressions import Expr, Mediated
from symident.model.names import listing
from symident.model.queries import law_cells
from symident.model.query_reader import read_knowledge, read_query
from symident.model.spec import Spec
from symident.model.tables import Layout

_STARTS = 4
_BOXES = 60
"""The effort spent on proving that no law fits the counts."""

Cell = tuple[str, tuple[Expr, ...]]
"""A number's label, and its expression in each layer."""
Case = Sequence[Setting]
"""One observed law's setting in each layer."""


@dataclass(frozen=True, eq=False)
class _Layer:
    laws: Laws
    equations: tuple[Number, ...]

    @classmethod
    def of(cls, spec: Spec, equations: Sequence[Expr], spare: int = 0) -> "_Layer":
        laws = Laws(spec, spare)
        return cls(laws, tuple(Number(laws, compile_number(spec, e)) for e in equations))


class Study:
    def __init__(self, spec: Spec, texts: Sequence[str]) -> None:
        """`texts` are all the quantities that will be asked about."""
        equations = _equations(spec)
        self.spec, self.rng = spec, np.random.default_rng(0)
        self.timed_out = False
        """Whether a search for laws that fit was cut short."""
        self.cells: dict[str, list[Cell]] = {
            text: [(k, (e,)) for k, e in _numbers(spec, text)] for text in texts
        }
        if not spec.latents:
            self.layers = [_Layer.of(spec, equations)]
            return
        rewrite = latents.Rewriter(spec)
        kept = [rewrite(e) for e in equations if not latents.named_in(spec, e)]
        own = latents.with_examples(spec)
        for text, cells in self.cells.items():
            pairs = zip(cells, _numbers(own, text), strict=True)
            cells[:] = [(label, (rewrite(e), exact)) for (label, (e,)), (_, exact) in pairs]
        kept += rewrite.equations
        self.layers = [_Layer.of(latents.without_latents(spec), kept, rewrite.spares)]
        with contextlib.suppress(*[LimitError] * bool(spec.undeclared)):
            self.layers.append(_Layer.of(own, _equations(own)))

    def fit(self, masses: Mapping[tuple[int, ...], Fraction]) -> tuple[list[Case], ObservedLaw]:
        """Return a case for the counts' own law if a law fits it, else for each most likely one."""
        layer = self.layers[0 if self.spec.undeclared else -1]
        total, places = sum(masses.values()), {c: k for k, c in enumerate(layer.laws.cells)}
        cells = np.array([places[cell] for cell in masses])
        data = Target(cells, np.array([float(mass / total) for mass in masses.values()]))
        fibre = Fibre(layer.laws, data, layer.equations)
        found, empty = self._laws(fibre, 1), False
        if not found:
            setting = Setting(fibre, [])
            with contextlib.suppress(OutOfTimeError), budget.allow(budget.remaining() / 4):
                empty = setting.is_empty(_BOXES)
            found = setting.found
        if not found:
            maxima, starts = likeliest.maxima(fibre, self.rng)
            best = maxima[0]
            if empty or (law := fibre.project(best.point)) is None:
                change = layer.laws.observed(best.point)
                change[cells] -= data.values
                return [self._case(layer, m.target, m.point) for m in maxima], ObservedLaw(
                    "maximum-likelihood",
                    max(m.target.tolerance for m in maxima),
                    empty,
                    max(2 * float(total) * best.divergence, 0),
                    float(np.abs(change).max()),
                    best.on_boundary,
                    starts,
                )
            found = [law]
        # The band must hold the law that was found, or the program could be empty.
        tolerance = max(EXACT, 10 * float(np.abs(fibre.misfit(found[0])).max()))
        case = self._case(layer, Target(cells, data.values, tolerance), found[0])
        return [case], ObservedLaw("exact", tolerance)

    def within(self, case: Case, tolerance: float) -> Case:
        """Return a case that holds every observed law within a tolerance of this one's."""
        settings = []
        for setting in case:
            target = setting.fibre.target
            wider = replace(target, tolerance=max(tolerance, target.tolerance))
            settings.append(Setting(replace(setting.fibre, target=wider), setting.found))
        return settings

    def close(
        self, case: Case, cells: Sequence[Cell], ends: Sequence[Ends], tolerance: float, solver: str
    ) -> None:
        """Work on the ranges of some numbers. The ends hold what is known, also on a time-out."""

        def quests(layer: int, own: Sequence[Ends]) -> list[Quest]:
            pairs = zip(budget.track("Setting up", cells), own, strict=True)
            return [Quest(case[layer], cell[1][layer], end, tolerance) for cell, end in pairs]

        if not self.spec.latents:
            close(case[0], quests(0, ends), solver)
            return
        wider = [Ends.unknown() for _ in cells]
        try:
            with budget.allow(budget.remaining() / 2):
                close(case[0], quests(0, wider), solver)
        except OutOfTimeError:
            unfinished = True
        else:
            unfinished = False
        for own, outer in zip(ends, wider, strict=True):
            own.inherit(outer)
        for setting in case[1:]:
            inner = quests(1, ends)
            for quest in inner:
                quest.climb(setting.found)
            if not self.spec.undeclared:
                close(setting, inner, solver)
        if unfinished and self.spec.undeclared:
            raise OutOfTimeError("The time allowed ran out.")

    def _case(self, fitted: _Layer, target: Target, law: Floats) -> Case:
        case: list[Setting] = []
        for layer in self.layers:
            fibre = Fibre(layer.laws, target, layer.equations)
            found = [law] * (layer is fitted)
            if self.spec.latents:
                try:
                    with budget.allow(budget.remaining() / 4):
                        found += self._laws(fibre, 2 * _STARTS if case else 1)
                except OutOfTimeError:
                    self.timed_out = True
            case.append(Setting(fibre, found))
        return case

    def _laws(self, fibre: Fibre, wanted: int) -> list[Floats]:
        """Look for laws that fit, from a few starts."""
        found: list[Floats] = []
        for start in range(_STARTS * min(wanted, 4)):
            point = fibre.start(self.rng, not start)
            if (law := fibre.project(point, 100, damping=1.0)) is not None:
                found.append(law)
            if len(found) == wanted:
                break
        return found


def refuse_unless_categorical(spec: Spec) -> None:
    if spec.distributions:
        raise InputError(
            f"Bounds need a categorical model, and {listing(spec.distributions)} "
            f"{'has' if len(spec.distributions) == 1 else 'have'} a family. Use "
            '`fit --grid "g=-2,0,2"` to vary a parameter that is not identified.'
        )
    if names := [name for name in spec.undeclared if name not in spec.latents]:
        raise InputError(
            f"Bounds need a categorical model, and {names[0]} is continuous, or the data show no "
            "short list of its levels. If it has such a list, declare it under [variables]."
        )


def _equations(spec: Spec) -> list[Expr]:
    knowledge = read_knowledge(spec)
    for quantity in knowledge.quantities:
        raise InputError(
            f"Bounds need the value of the known quantity {quantity.text}. Write an equation for "
            "each number that is known, such as P(Y=1) = 0.4."
        )
    for text, difference in knowledge.equations:
        _refuse_confounded(difference)
        if names := [n for n in latents.named_in(spec, difference) if n in spec.undeclared]:
            raise InputError(
                f"{text} needs the levels of {names[0]}. Declare them under [variables]."
            )
    return [difference for _, difference in knowledge.equations]


def _numbers(spec: Spec, text: str) -> list[tuple[str, Expr]]:
    query = read_query(spec, text)
    if names := [name for name in query.law if name in spec.latents]:
        raise InputError(f"{query.text} involves the latent {names[0]}. Ask for target or full.")
    if query.text.lower() == "parameters":
        return [cell for name in Layout(spec).names for cell in read_query(spec, name).cells]
    cells = list(query.cells or law_cells(spec, query.law))
    for _, expr in cells:
        _refuse_confounded(expr)
    return cells


def _refuse_confounded(expr: Expr) -> None:
    for leaf in ex.leaves(expr):
        if isinstance(leaf, Mediated) and leaf.covariates is None:
            raise InputError(
                f"The mediation formula does not apply: no covariates that {leaf.treatment} leaves "
                f"alone remove the confounding among {leaf.treatment}, {leaf.mediator} and "
                f"{leaf.outcome}. So the tables do not define a natural effect to bound."
            )
