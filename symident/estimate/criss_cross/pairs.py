"""The pairwise conditional likelihood, as arithmetic on arrays (Guo, Zhao and Nabi 2023).

Let the log odds ratio function be sum_j theta_j f_j(x) g_j(y). Given that two units hold the values
{y_i, y_k}, the chance that they hold them as they do is expit(theta . d), where
d_j = (f_ij - f_kj)(g_ij - g_kj). Any factor of the density in x alone or in y alone cancels, and
with it the chance of being seen. With q = expit(-theta . d),

    score = sum_{i<k} d q,    H = sum_{i<k} d d' q (1 - q),    s_i = sum_{k != i} d q.

Pairs share units, so the variance is that of a U-statistic, H^-1 (sum_i s_i s_i') H^-1, not H^-1.

Equal rows are merged, and pairs are formed a tile at a time, so memory is linear in the rows.
Newton's method starts from a few pairs for each unit, after which two or three full passes suffice.
"""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from symident import budget
from symident.errors import LimitError
from symident.numerics import optimize
from symident.numerics.arrays import Floats, Ints

MAX_PAIRS = 5_000_000_000
MAX_COEFFICIENTS = 400

_TILE = 2**15
"""Numbers in one tile of pairs: few enough to stay in the processor's cache."""
_PARTNERS = 24
_STEPS = 150
_SETTLED = 1e-12
"""Newton's decrement for each pair, below which the step just taken was the last that matters."""


@dataclass(frozen=True, eq=False)
class Units:
    """Distinct complete rows, sorted by stratum. `f` and `g` have a line for each coefficient."""

    f: Floats
    g: Floats
    strata: Ints
    mass: Floats
    places: Ints
    """The row that each of those before the merging went into."""

    @classmethod
    def merged(cls, f: Floats, g: Floats, strata: Ints, mass: Floats) -> "Units":
        table = np.vstack([strata, f, g])
        order = np.lexsort(table[::-1])
        table = table[:, order]
        is_new = np.r_[True, (table[:, 1:] != table[:, :-1]).any(axis=0)]
        first, places = np.flatnonzero(is_new), np.empty(len(order), int)
        places[order] = np.cumsum(is_new) - 1
        f, g = np.split(np.ascontiguousarray(table[1:, first]), 2)
        return cls(f, g, strata[order][first], np.add.reduceat(mass[order], first), places)

    def spans(self) -> Iterator[tuple[int, int]]:
        edges = np.flatnonzero(np.r_[True, np.diff(self.strata) != 0, True]).tolist()
        return itertools.pairwise(edges)


@dataclass(frozen=True, eq=False)
class PairwiseFit:
    """`open` has a column for each direction in which the pairs say nothing, or theta diverges."""

    theta: Floats
    influence: Floats
    """A column for one unit of each row, before the merging."""
    open: Floats
    diverges: bool


class _Pass(NamedTuple):
    """One pass over some pairs, at one value of the coefficients. The sums are for each pair."""

    theta: Floats
    score: Floats
    hessian: Floats
    shares: Floats
    """Each row's s_i. A pass over only some pairs has none."""


class _Ascent:
    """Newton's method, in the directions that the pairs speak of at the start."""

    def __init__(self, at: Callable[[Floats], _Pass], start: Floats) -> None:
        self._at, first = at, at(start)
        values, vectors = np.linalg.eigh(first.hessian)
        informed = values > 1e-11 * values[-1]
        self.silent, self._axes = vectors[:, ~informed], vectors[:, informed]
        self.step, self.diverges = start, True
        self.basis = np.zeros_like(self._axes)
        """Steps that each have information 1, at the last point that had some in every one."""
        self.top = optimize.trust_region(first, self._approximate, self._move, _STEPS)[0]

    def _approximate(self, here: _Pass) -> optimize.Quadratic | None:
        values, vectors = np.linalg.eigh(self._axes.T @ here.hessian @ self._axes)
        if not values.min(initial=np.inf) > 1e-13 * values.max(initial=0):
            return None  # The pairs are fitted with certainty in the direction of the last step.
        self.basis = self._axes @ vectors / np.sqrt(values)
        gradient = here.score @ self.basis
        self.step = self.basis @ gradient
        # At a finite maximum the steps vanish with the score. On the way to infinity they do not.
        is_short = np.abs(self.step).max() <= 1e-4 * max(1.0, np.abs(here.theta).max())
        self.diverges = not (is_short and gradient @ gradient <= _SETTLED)
        return optimize.Quadratic(gradient, np.eye(len(gradient))) if self.diverges else None

    def _move(self, here: _Pass, step: Floats) -> tuple[_Pass, float]:
        """The likelihood costs more than its score, so the gain is by the trapezoid rule."""
        move = self.basis @ step
        there = self._at(here.theta + move)
        return there, float((here.score + there.score) @ move / 2)


def maximise(units: Units) -> PairwiseFit:
    """Return the coefficients that maximise the likelihood of all pairs within strata."""
    size = len(units.f)
    pairs = sum((end - start) ** 2 // 2 for start, end in units.spans())
    if size > MAX_COEFFICIENTS or pairs * size > MAX_PAIRS:
        raise LimitError(
            f"The pairwise likelihood has {pairs:,} pairs of distinct rows and {size} terms. "
            f"The limits are {MAX_COEFFICIENTS} terms, and {MAX_PAIRS:,} for the product. "
            "The method mle forms no pairs, but needs levels or a family for what is unseen."
        )
    scale = np.array([(f.std() * g.std()) or 1.0 for f, g in zip(units.f, units.g, strict=True)])
    units = Units(units.f / scale[:, None], units.g, units.strata, units.mass, units.places)
    start = _start(units) if pairs > 8 * _PARTNERS * len(units.mass) else np.zeros(size)
    total = units.mass.sum() ** 2 - units.mass @ units.mass

    def at(theta: Floats) -> _Pass:
        shares, hessian = _sums(units, theta)
        return _Pass(theta, shares @ units.mass / 2 / total, hessian / total, shares / total)

    ascent = _Ascent(at, start)
    if start.any() and (ascent.diverges or ascent.silent.size):
        # From beyond the maximum, where there is little curvature, a direction can look silent.
        ascent = _Ascent(at, np.zeros(size))
    influence = ascent.basis @ (ascent.basis.T @ ascent.top.shares)
    return PairwiseFit(
        (ascent.top.theta + ascent.step) / scale,
        influence[:, units.places] / scale[:, None],
        (ascent.step[:, None] if ascent.diverges else ascent.silent) / scale[:, None],
        ascent.diverges,
    )


def _start(units: Units) -> Floats:
    """Maximise over a few random partners for each unit; or return zero if that diverges."""
    rng = np.random.default_rng(0)
    partners = max(2, _PARTNERS // len(units.f))
    unit = np.tile(np.arange(len(units.mass)), partners)
    other = np.concatenate(
        [rng.integers(a, b, (partners, b - a)) for a, b in units.spans()], axis=1
    ).ravel()
    d = (units.f[:, unit] - units.f[:, other]) * (units.g[:, unit] - units.g[:, other])
    weight = units.mass[unit] * units.mass[other] * np.bincount(units.strata)[units.strata[unit]]
    weight = weight / weight.sum()

    def at(theta: Floats) -> _Pass:
        t = np.tanh(theta @ d / 2)
        hessian = (d * (weight * (1 - t * t))) @ d.T / 4
        return _Pass(theta, d @ (weight * (1 - t)) / 2, hessian, np.empty(0))

    ascent = _Ascent(at, np.zeros(len(d)))
    return np.zeros(len(d)) if ascent.diverges else ascent.top.theta


def _sums(units: Units, theta: Floats) -> tuple[Floats, Floats]:
    """Return each row's s_i, and H. As q = (1 - t)/2 with t = tanh(theta . d/2), none overflows."""
    f, g, mass, size = units.f, units.g, units.mass, len(theta)
    shares, hessian = np.zeros_like(f), np.zeros((size, size))
    for rows, columns in _tiles(units, size):
        d = f[:, rows, None] - f[:, None, columns]
        d *= g[:, rows, None] - g[:, None, columns]
        t = np.tanh(d[0] * (theta[0] / 2) if size == 1 else np.tensordot(theta / 2, d, 1))
        twice = d * (1 - t)
        shares[:, rows] += twice @ mass[columns]
        if rows != columns:
            shares[:, columns] += mass[rows] @ twice
        t += 1
        t *= mass[columns]
        t *= mass[rows, None] / (1 + (rows == columns))
        twice *= t
        hessian += twice.reshape(size, -1) @ d.reshape(size, -1).T
    return shares / 2, hessian / 4


def _tiles(units: Units, size: int) -> Iterator[tuple[slice, slice]]:
    """Yield the tiles on and above the diagonal, but for those in which no f differs."""
    side = max(32, int((_TILE / size) ** 0.5))
    strips = [(a, end) for start, end in units.spans() for a in range(start, end, side)]
    for first, end in budget.track("Summing over pairs", strips):
        rows = slice(first, min(first + side, end))
        for start in range(first, end, side):
            columns = slice(start, min(start + side, end))
            if (units.f[:, first] != units.f[:, columns.stop - 1]).any():
                yield rows, columns
