"""Gaps in a chain of normal regressions, such as missed visits, filled in exactly and all at once.

If each mean is linear in the values that a unit hides, and no variance holds them, those values are
jointly normal given the rest. Their mean and precision come from weighted least squares. A score is
then quadratic in them, and its variance quartic, so three Gauss-Hermite points on each axis leave
no error. Units with any patterns share the same formulas, which `conjugacy` writes for each anew.
"""

import math
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from symident import budget
from symident.law.quadrature import conjugacy
from symident.law.quadrature.factors import ABSENT, WHOLE
from symident.law.quadrature.joint import QuadratureLaw
from symident.law.quadrature.weighted_rows import Completed, Weighted
from symident.model.functions import symbol
from symident.numerics import quadrature
from symident.numerics.arrays import Bools, Columns, Floats, Ints
from symident.numerics.derivatives import Formula

_POINTS, _MOST_GAPS = 3, 8
_FEW_PATTERNS = 3
"""So few are left to `conjugacy`, whose formulas let a variance fall to 0."""


class _Regression(NamedTuple):
    mean: Formula
    variance: Formula
    slopes: dict[str, Formula]
    """On each parent that can be missing."""


class NormalGaps:
    """Some units whose hidden values are all in such a chain."""

    def __init__(
        self, model: QuadratureLaw, units: Ints, values: Columns, active: Mapping[str, Bools]
    ) -> None:
        self.model, self.units = model, units
        self.values = {column: array[units] for column, array in values.items()}
        self.active = {name: where[units] for name, where in active.items()}
        laws = {name: law for name, law in _regressions(model).items() if name in active}
        self.names = list(laws)
        self.gaps = np.array([self.active[n] & np.isnan(self.values[n]) for n in laws]).T
        self.sizes = _POINTS ** self.gaps.sum(axis=1)
        """The number of rows for each unit."""
        at_zero = {column: np.nan_to_num(array) for column, array in self.values.items()}
        self._outcomes = np.array([at_zero[name] for name in laws]).T
        self._laws = [(law.mean.on(at_zero), law.variance.on(at_zero)) for law in laws.values()]
        self._slopes = {
            (j, self.names.index(parent)): slope.on(at_zero)
            for j, law in enumerate(laws.values())
            for parent, slope in law.slopes.items()
            if parent in laws
        }

    def at(self, theta: Floats, gradients: bool) -> Weighted:
        budget.check()
        owner = np.repeat(np.arange(len(self.units)), self.sizes)
        values = {column: array[owner] for column, array in self.values.items()}
        filled, offset = np.array([values[name] for name in self.names]), np.zeros(len(owner))
        residuals, slopes = self._standardised(theta)
        for size in np.unique(self.sizes):
            which, rows = self.sizes == size, np.flatnonzero(self.sizes[owner] == size)
            places = np.nonzero(self.gaps[which])[1].reshape(which.sum(), -1)
            design = np.take_along_axis(slopes[which], places[:, None], axis=2)
            points, logs = _points(design, residuals[which])
            filled[places[:, None], rows.reshape(-1, size, 1)], offset[rows] = points, logs.ravel()
        values |= zip(self.names, filled, strict=True)
        completed = Completed(self.model, self.units, owner, offset, values)
        for name, where in self.active.items():
            completed.multiply(self.model.factors[name], np.where(where, WHOLE, ABSENT)[owner], {})
        return completed.at(theta, gradients)

    def _standardised(self, theta: Floats) -> tuple[Floats, Floats]:
        """Return the residuals with 0 in each gap, and their slopes, in standard deviations."""
        residuals, scales = self._outcomes.copy(), np.zeros(self._outcomes.shape)
        for j, (name, (mean, variance)) in enumerate(zip(self.names, self._laws, strict=True)):
            residuals[:, j] -= mean.at(theta, False).value
            scales[:, j] = np.where(self.active[name], variance.at(theta, False).value ** -0.5, 0)
        slopes = np.tile(np.eye(len(self.names)), (len(self.units), 1, 1))
        for (j, k), slope in self._slopes.items():
            slopes[:, j, k] -= slope.at(theta, False).value
        return np.nan_to_num(residuals * scales), np.nan_to_num(slopes * scales[:, :, None])


def batches(
    model: QuadratureLaw,
    values: Columns,
    active: Mapping[str, Bools],
    hidden: Mapping[str, Bools],
    rows: int,
) -> Iterator[NormalGaps]:
    """Yield the units with such gaps, about so many `rows` at once, if they have many patterns."""
    if 2 ** len(hidden) - 1 <= _FEW_PATTERNS:
        return
    laws, gaps = _regressions(model), np.array(list(hidden.values()))
    counts = gaps.sum(axis=0)
    is_fit = (counts > 0) & (counts <= _MOST_GAPS)
    for name, where in active.items():
        for other in hidden.keys() & (() if name in laws else (name, *model.parents[name])):
            is_fit &= ~(where & hidden[other])
    if np.unique(gaps[:, is_fit], axis=1).shape[1] > _FEW_PATTERNS:
        units = np.flatnonzero(is_fit)
        batch = (_POINTS ** counts[units]).cumsum() // rows
        for part in np.split(units, np.flatnonzero(np.diff(batch)) + 1):
            yield NormalGaps(model, part, values, active)


@lru_cache(maxsize=64)
def _regressions(model: QuadratureLaw) -> dict[str, _Regression]:
    """Return the normal variables that are linear in all such variables that can be missing."""
    spec, found = model.spec, {}
    names = [n for n in spec.variables if n in model.factors and not spec.nodes[n].dimension]
    names = [name for name in names if conjugacy.is_normal(model.factors[name])]
    missing = {name: symbol(name) for name in names if name in spec.indicator_of or spec.samples}
    for name in names:
        (mean,), (variance,) = spec.distributions[name].mean, spec.distributions[name].variance
        xs = {parent: missing[parent] for parent in model.parents[name] if parent in missing}
        slopes = {p: b for p, x in xs.items() if (b := conjugacy.slope_in(mean, x)) is not None}
        parts = (variance, *slopes.values())
        if len(slopes) == len(xs) and not any(x.has(*xs.values()) for x in parts):
            formulas = {parent: Formula(slope, model.index) for parent, slope in slopes.items()}
            found[name] = _Regression(
                Formula(mean, model.index), Formula(variance, model.index), formulas
            )
    return found


def _points(design: Floats, residuals: Floats) -> tuple[Floats, Floats]:
    """Return each unit's points, and their log weights in an integral over its gaps."""
    dimension, across = design.shape[2], design.transpose(0, 2, 1)
    rule = quadrature.gauss_hermite(dimension, _POINTS)
    lengths = np.linalg.norm(design, axis=1, keepdims=True)  # Each gap has its own unit.
    scaled = np.nan_to_num(design / lengths)
    precisions, axes = np.linalg.eigh(scaled.transpose(0, 2, 1) @ scaled)
    root = (axes / np.sqrt(precisions)[:, None]).transpose(0, 2, 1) / lengths
    centre = -(root @ across @ residuals[:, :, None]).transpose(0, 2, 1)
    logs = rule.log_weights + ((rule.points**2).sum(axis=1) + dimension * math.log(2 * math.pi)) / 2
    volumes = np.log(np.sqrt(precisions)[:, None] * lengths).sum(axis=2)
    return (centre + rule.points) @ root, logs - volumes
