"""What a model knows, as equations and inequalities in the parameters of its likelihood."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from itertools import product

import numpy as np

from symident.errors import InputError
from symident.estimate.space import ParameterSpace
from symident.law.quadrature import contrasts
from symident.law.quadrature.contrasts import Contrasts
from symident.law.quadrature.joint import QuadratureLaw
from symident.law.quadrature.likelihood import Units
from symident.law.quadrature.quantities import Numbers, Quantities
from symident.model import independence
from symident.model.expressions import Expr, Parameter, leaves
from symident.model.query_reader import read_knowledge
from symident.model.restrictions import Independent, Inequality, Restriction
from symident.model.spec import Spec
from symident.numerics.arrays import Floats

_LAWS = 4
_EDGE = 0.01
"""How far inside an inequality its barrier reaches. Beyond that it pushes nothing along a ridge."""


def binding(spec: Spec) -> list[Restriction]:
    """Return a model's restrictions, less the independences that its graph gives already."""
    parents = independence.parents_of(spec)

    def is_drawn(each: Restriction) -> bool:
        if not isinstance(each, Independent) or any(levels[1:] for _, levels in each.context):
            return False
        given = {*each.given, *dict(each.context)}
        return independence.separated(parents, each.left, each.right, given)

    return [each for each in read_knowledge(spec).restrictions if not is_drawn(each)]


def obstacle(model: QuadratureLaw, spec: Spec) -> str | None:
    """Say why a likelihood cannot be held to a model's restrictions, or return None if it can."""
    for outline in read_knowledge(spec).outlines:
        return f"it cannot be held to {outline.text} at each value of a variable with no levels"
    reasons = (contrasts.obstacle(model, each) for each in binding(spec))
    return next(
        (f"it cannot be held to a restriction, since {why}" for why in reasons if why), None
    )


class Equations:
    """The known equations, and after them the contrasts of the restrictions."""

    def __init__(
        self,
        model: QuadratureLaw,
        units: Units | None,
        gaps: Sequence[Expr],
        restricted: Contrasts | None,
    ) -> None:
        self.typed = Quantities(model, units, gaps) if gaps else None
        self.count, self.contrasts = len(gaps), restricted

    def at(self, theta: Floats) -> Numbers:
        """Only the typed equations have rows among the effects."""
        nothing = Numbers(np.zeros(0), np.zeros((0, len(theta))), np.zeros((0, 0)))
        typed = self.typed.at(theta) if self.typed else nothing
        if not self.contrasts:
            return typed
        values, gradients = self.contrasts.at(theta)
        return Numbers(
            np.r_[typed.values, values], np.vstack([typed.gradients, gradients]), typed.effects
        )


class Limits:
    """The known inequalities, each as a number that must be above 0."""

    def __init__(
        self, model: QuadratureLaw, units: Units | None, inequalities: Sequence[Inequality]
    ) -> None:
        self.texts = [each.text for each in inequalities]
        self.quantities = Quantities(model, units, [each.excess for each in inequalities])

    @staticmethod
    def barrier(excess: Floats) -> tuple[Floats, Floats, Floats]:
        """Return (1 - t)^2 log(t) for t = excess / _EDGE below 1, and its two derivatives."""
        t = np.minimum(excess / _EDGE, 1)
        log, rest = np.log(t), 1 - t
        first, second = rest**2 / t - 2 * rest * log, 2 * log - 4 * rest / t - (rest / t) ** 2
        return rest**2 * log, first / _EDGE, second / _EDGE**2


def limits(
    space: ParameterSpace, units: Units, inequalities: Sequence[Inequality]
) -> Limits | None:
    """Return the inequalities, less those whose two sides the model makes equal at every law."""
    if not inequalities:
        return None
    theta = space.theta(space.draw(np.random.default_rng(0)))[0]
    numbers, kept = Limits(space.model, units, inequalities).quantities.at(theta), []
    for each, excess, gradient in zip(inequalities, numbers.values, numbers.gradients, strict=True):
        if not abs(excess) + np.linalg.norm(gradient) < 1e-12:
            kept.append(each)
        elif each.is_strict:
            raise InputError(f"No law satisfies {each.text}: the model makes its two sides equal.")
    return Limits(space.model, units, kept) if kept else None


def ranges(
    space: ParameterSpace,
    units: Units,
    inequalities: Sequence[Inequality],
    asked: Mapping[str, Expr],
) -> dict[str, tuple[float, float]]:
    """Return the ends that inequalities put on quantities, however either side is written.

    An inequality gives one if its excess is a straight line in the quantity, its log or its
    exponential, at random laws.
    """
    rng, count = np.random.default_rng(0), len(inequalities)
    exprs = [*(each.excess for each in inequalities), *asked.values()]
    quantities = Quantities(space.model, units, exprs)
    points = [quantities.at(space.theta(space.draw(rng))[0]) for _ in range(_LAWS)]
    values = np.transpose([point.values for point in points])
    slopes = np.stack([np.c_[p.gradients, p.effects] for p in points], axis=1)
    ends = {}
    for name, x, dx in zip(asked, values[count:], slopes[count:], strict=True):
        low, high = -np.inf, np.inf
        scales = (x, x**0, np.positive), (np.log(x), 1 / x, np.exp), (np.exp(x), np.exp(x), np.log)
        for (y, stretch, back), k in product(scales, range(count)):
            run = np.c_[y - y[0], dx * stretch[:, None]]
            rise = np.c_[values[k] - values[k, 0], slopes[k]]
            slope = (run * rise).sum() / (run * run).sum()
            if np.abs(rise - slope * run).max() < 1e-8 * np.abs(rise).max():
                end = float(back(y[0] - values[k, 0] / slope))
                end = 0.0 if abs(end) < 1e-12 * np.abs(x).max() else float(f"{end:.12g}")
                low, high = (np.fmax(low, end), high) if slope > 0 else (low, np.fmin(high, end))
        ends[name] = float(low), float(high)
    return ends


def open_inequalities(
    model: QuadratureLaw, spec: Spec, fixed: Mapping[str, Fraction]
) -> list[Inequality]:
    """Return the inequalities that known values do not settle. Refuse any that those break."""
    left, theta = [], np.array([float(fixed.get(name, 0)) for name in model.names])
    for each in read_knowledge(spec).inequalities:
        terms = (leaf for leaf in leaves(each.excess) if not isinstance(leaf, Fraction))
        if all(isinstance(term, Parameter) and term.name in fixed for term in terms):
            refuse_broken(model, [each], theta, "The known values")
        else:
            left.append(each)
    return left


def refuse_broken(
    model: QuadratureLaw, inequalities: Sequence[Inequality], theta: Floats, subject: str
) -> None:
    excesses = Limits(model, None, inequalities).quantities.at(theta).values
    for each, excess in zip(inequalities, excesses, strict=True):
        if not excess > (1e-12 if each.is_strict else -1e-9):
            raise InputError(f"{subject} contradict the inequality {each.text}. Correct them.")
