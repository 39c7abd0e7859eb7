"""The likelihoods on a grid of laws: the numbers behind Figures 2 and 3 of Jaeger (2005)."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from symident.coarse.data import Data
from symident.coarse.dempster import Polytope
from symident.coarse.likelihood import factor
from symident.coarse.maxima import weak_maxima
from symident.coarse.space import Law, Names
from symident.errors import InputError
from symident.numerics.arrays import Floats

if TYPE_CHECKING:
    from symident.coarse.family import Family
    from symident.coarse.parametric import Fit

_STEPS = 120


@dataclass(frozen=True, eq=False)
class SimplexGrid:
    """The laws on three states. Each array of laws has a row for each."""

    states: Names
    laws: Floats
    face_value: Floats
    """The likelihood per observation at each of `laws`."""
    vertices: Floats
    """Those of Dempster's polytope."""
    maxima: Floats
    """The weak-car maxima. The first is the strong-car maximum."""
    unique: bool | None
    """Whether the strong-car maximum is the only one."""
    named: Mapping[str, Floats]


@dataclass(frozen=True, eq=False)
class ParameterGrid:
    """A model of one or two parameters. Each likelihood is a share of its own maximum."""

    fit: "Fit"
    points: Floats
    """For each parameter, its value at each point of the grid."""
    face_value: Floats
    profile: Floats
    """The weak-car profile likelihood, with the factor c of the model's largest support."""
    on_boundary: Floats
    """The same with the point's own factor where that is greater, and NaN elsewhere."""


def on_simplex(data: Data, named: Mapping[str, Law]) -> SimplexGrid:
    if len(data.states) != 3:
        raise InputError(f"A triangle shows three states, and these data have {len(data.states)}.")
    counts = [(i, j, _STEPS - i - j) for i in range(_STEPS + 1) for j in range(_STEPS + 1 - i)]
    laws = np.array(counts) / _STEPS
    maxima = weak_maxima(data)
    return SimplexGrid(
        data.states,
        laws,
        np.exp(_log_face_value(data, laws.T) / float(data.total)),
        np.array([list(law.values()) for law in Polytope(data).vertices()], float),
        np.array([list(maximum.law.values()) for maximum in maxima], float),
        maxima[0].over_all_laws().unique,
        {name: np.array(data.space.rounded_law(law)[0], float) for name, law in named.items()},
    )


def on_parameters(data: Data, family: "Family", fit: "Fit") -> ParameterGrid:
    size = len(family.parameters)
    if size not in (1, 2):
        raise InputError(f"A surface shows one or two parameters, and the model has {size}.")
    data = data.on(family.space)
    maxima = np.array([list(e.values.values()) for e in (fit.strong, fit.weak)], float)
    grid, laws, face = _around_peak(data, family, maxima)
    supports, which = np.unique(laws.T > 0, axis=0, return_inverse=True)
    factors = [
        factor(data, list(itertools.compress(data.states, s))).value.log if s.any() else 0
        for s in supports
    ]
    largest = factor(data, data.space.names(family.whole.support)).value.log
    jumps = np.array(factors)[which.ravel()] - largest
    profile = face + largest - fit.weak.likelihood.log
    on_boundary = np.where((jumps > 1e-9) & np.isfinite(face), profile + jumps, np.nan)
    logs = (face - fit.strong.face_value.log, profile, on_boundary)
    return ParameterGrid(fit, grid, *(np.exp(log).reshape(grid.shape[1:]) for log in logs))


def _around_peak(data: Data, family: "Family", maxima: Floats) -> tuple[Floats, Floats, Floats]:
    """Return a grid through the maxima, its laws as columns, and their log face value."""
    whole, size = family.whole, len(family.parameters)
    count = 401 if size == 1 else 61
    reach = np.maximum(3, np.abs(maxima).max(axis=0))
    low = np.where(np.isfinite(whole.low), whole.low, maxima.min(axis=0) - reach)
    high = np.where(np.isfinite(whole.high), whole.high, maxima.max(axis=0) + reach)
    for _ in range(4):  # Much data make a narrow peak, so each grid closes in on it.
        ends = zip(low, high, maxima.T, strict=True)
        lines = [np.union1d(np.linspace(a, b, count), at) for a, b, at in ends]
        grid = np.array(np.meshgrid(*lines, indexing="ij"))
        points = grid.reshape(size, -1)
        with np.errstate(all="ignore"):
            laws = whole.evaluate(points)
        laws[:, ~(laws > -1e-12).all(axis=0)] = np.nan
        laws[laws < 1e-14] = 0
        face = _log_face_value(data, laws)
        near = np.vstack([points[:, face > np.nanmax(face) - 10].T, maxima])
        narrow = np.ptp(near, axis=0) <= (high - low) / 2
        if not narrow.any():
            break
        step = (high - low) / (count - 1)
        low = np.where(narrow, np.maximum(low, near.min(axis=0) - step), low)
        high = np.where(narrow, np.minimum(high, near.max(axis=0) + step), high)
    return grid, laws, face


def _log_face_value(data: Data, laws: Floats) -> Floats:
    """The laws are columns."""
    total = np.zeros(laws.shape[1])
    with np.errstate(divide="ignore"):
        for members, count in zip(data.sets, data.counts, strict=True):
            total += float(count) * np.log(laws[list(members)].sum(axis=0))
    return total
