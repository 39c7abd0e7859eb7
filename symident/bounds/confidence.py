"""A confidence interval for a number that the data only bound, by inverting a test of each value.

A value is kept if some law of the model gives it, and fits the counts nearly as well as the best.
So each end is one smooth search among the laws, and no derivative of a bound is ever taken.

- The critical value is chi-squared with a degree of freedom for each constraint that the law at the
  end presses on (Cox and Shi 2023). That is 1 at a plain end, which serves for a point too, and
  more where a bound is the greatest of several pieces.
- Each cell counts the lesser of its terms in the deviance and in Pearson's statistic. The first
  alone gives too short an interval beside an empty cell, and the second beside a count of 1.
- With weights, strata, clusters or split rows, the critical value is scaled by the design effect in
  the directions that are tested (Rao and Scott 1984).
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy import linalg, special

from symident.bounds.designs import blocks_of
from symident.bounds.fibre import Fibre
from symident.bounds.steps import Quantity
from symident.bounds.tally import Tally
from symident.numerics import optimize
from symident.numerics.arrays import Bools, Floats

LEVEL = 0.95

_ROUNDS = 7
"""How often an end is sought again with the critical value that the last one called for."""
_MOST_DF = 8
"""The degrees of freedom with which the first search is made, if the table has as many."""
_CLUMPING = 2
_FLOOR, _EDGE, _RANK, _PRECISION = 1e-3, 1e-7, 1e-6, 1e-6


class Region:
    """The laws of a model that fit a tally nearly as well as the law `best`."""

    def __init__(self, fibre: Fibre, tally: Tally, best: Floats) -> None:
        self.cube, self.equations, self.tally = fibre.cube, fibre.equations, tally
        places = {cell: k for k, cell in enumerate(self.cube.cells)}
        self._held = np.array([places[cell] for cell in tally.cells])
        self._shares, self._sizes = np.zeros((2, len(places)))
        self._shares[self._held], self._sizes[self._held] = tally.shares, tally.sizes
        self._blocks = [block.cells for block in blocks_of(self.cube)]
        for block in self._blocks:
            self._sizes[block] = self._sizes[block].max()
        self._fitted = self.cube.observed(best)
        self._least = self._misfit(self._fitted)[0]

    def least(self, quantity: Quantity, sign: int, starts: Sequence[Floats]) -> float | None:
        """Return the least value of sign * quantity that is kept, or None if no search ends."""
        # A value far out may press on more constraints, and be kept though a nearer one is not.
        df = int(min(max(len(self._held) - len(self._blocks), 1), _MOST_DF, self.tally.df))
        radius, tried, value = self._critical(df), starts[:1], math.inf
        for done in range(_ROUNDS):
            ends = (self._search(quantity, sign, start, radius) for start in tried)
            found = [end for end in ends if end is not None]
            if not found and done:
                return None
            if not found:
                radius, tried = self._critical(1), starts
                continue
            law = min(found, key=lambda end: sign * quantity.value(end))
            value, normals = sign * quantity.value(law), self._normals(law)
            df = max(1 + len(normals), df if done > 1 else 1)
            if df > self.tally.df:
                return -math.inf
            wanted = self._critical(df) * self._design_effect(law, normals)
            if 0.95 * radius <= wanted <= 1.005 * radius and (done or len(starts) == 1):
                break
            tried = [law, starts[0]] if wanted < radius and len(tried) > 1 else [law]
            radius, tried = wanted, tried if done else starts
        return value

    def _critical(self, df: int) -> float:
        """Allow for the error of an estimated design effect, as Hotelling's test does."""
        if self.tally.is_multinomial:
            return float(special.chdtri(df, 1 - LEVEL))
        known = min(self.tally.df, max(self.tally.sizes.min(), df + 1))
        return float(df * known / (known - df + 1) * special.fdtri(df, known - df + 1, LEVEL))

    def _misfit(self, cells: Floats) -> tuple[float, Floats]:
        """Return the statistic, and its derivatives in the cells.

        Near 0 a cell's term follows its tangent, so that a search that oversteps can return.
        """
        shares, cells = self._shares, np.nan_to_num(cells)
        short = np.minimum(cells - _FLOOR * shares - 1e-30, 0)
        cells = np.maximum(cells, _FLOOR * shares + 1e-30)
        ratios = shares / cells
        deviances = 2 * (special.xlogy(shares, ratios) - shares + cells)
        terms = np.where(ratios > 1, deviances, cells * (1 - ratios) ** 2)
        slopes = np.where(ratios > 1, 2 * (1 - ratios), 1 - ratios**2)
        return float(self._sizes @ (terms + slopes * short)), self._sizes * slopes

    def _search(self, quantity: Quantity, sign: int, start: Floats, radius: float) -> Floats | None:
        """Search in steps of about a standard error, from just inside the faces of the cube."""
        cube, sizes = self.cube, self._sizes
        inset = 0.05 / (sizes.max() + 1)
        start = np.clip(start, inset, 1 - inset)
        precisions = sizes / (cube.observed(start) + 1 / (sizes + 1))
        scales = 1 / np.sqrt(precisions @ cube.jacobian(start) ** 2 + 16)
        size, *norms = (
            np.linalg.norm(each.gradient(start) * scales) or 1.0
            for each in (quantity, *self.equations)
        )
        pairs, first = list(zip(self.equations, norms, strict=True)), quantity.value(start)

        def law(step: Floats) -> Floats:
            return np.clip(start + scales * step, 0, 1)

        def value(step: Floats) -> float:
            change = sign * (quantity.value(law(step)) - first) / size
            return change if math.isfinite(change) else 1e9

        # An equation is two inequalities, since the search cannot take redundant equations.
        def room(step: Floats) -> Floats:
            at = law(step)
            left = (self._least + radius - self._misfit(cube.observed(at))[0]) / radius
            gaps = np.nan_to_num([equation.value(at) / norm for equation, norm in pairs], nan=1e9)
            return np.concatenate([[left], _PRECISION + gaps, _PRECISION - gaps])

        def slopes(step: Floats) -> Floats:
            at = law(step)
            left = -self._misfit(cube.observed(at))[1] @ np.nan_to_num(cube.jacobian(at)) / radius
            rows = [equation.gradient(at) / norm for equation, norm in pairs]
            return np.array([row * scales for row in (left, *rows, *(-row for row in rows))])

        step = np.zeros(cube.size)
        for _ in range(3):
            found = optimize.minimize(
                value,
                lambda step: sign * quantity.gradient(law(step)) * scales / size,
                step,
                (-start / scales, (1 - start) / scales),
                optimize.Equations(room, slopes),
                tolerance=_PRECISION,
            )
            has_settled = found.converged or np.abs(found.point - step).max() < 1e-3
            step = found.point
            if has_settled and room(step).min() > -1e-3 and value(step) < 1e9:
                return law(step)
        return None

    def _normals(self, law: Floats) -> Floats:
        """Return scores for the ways in which the model lets the cells move, but not on the face
        of the cube that a law is on. Each has variance 1 in a simple random sample."""
        cells = self.cube.observed(law)
        is_held = cells * self._sizes > 1e-4
        roots = np.sqrt(np.where(is_held, self._sizes / np.maximum(cells, 1e-300), 0))
        moves = self.cube.jacobian(law) * is_held[:, None]
        for block in self._blocks:
            moves[block] -= np.outer(cells[block], moves[block].sum(axis=0))
        moves *= roots[:, None]
        rows = np.reshape([e.gradient(law) for e in self.equations], (-1, self.cube.size))
        rows /= np.linalg.norm(rows, axis=1, keepdims=True) + 1e-100

        def span(free: Bools) -> Floats:
            along = moves[:, free]
            if len(rows) and free.any():
                along = along @ linalg.null_space(rows[:, free], _RANK)
            return _basis(along, _RANK * np.abs(moves).max())

        model, face = span(np.ones(len(law), bool)), span(np.minimum(law, 1 - law) > _EDGE)
        return np.asarray(_basis(model - face @ (face.T @ model), 0.5).T * roots)

    def _design_effect(self, law: Floats, normals: Floats) -> float:
        """Return the effect along the move to a law, or the mean over all directions if greater.

        What the move adds to a cell counts as further units, so an empty cell has an effect too.
        Few clusters understate the effect of a rare event, so there those units count for more.
        """
        if self.tally.is_multinomial:
            return 1.0
        cells = self.cube.observed(law)
        move = (cells - self._fitted) / np.maximum(cells, 1e-12) * self._sizes
        added = np.maximum(cells - self._shares, 0)
        survey, effects = self.tally.sample.survey, []
        is_clustered = survey and survey.is_clustered
        for scores in (move, *normals):
            spread = np.zeros(len(cells))
            for block in (block for block in self._blocks if self._sizes[block].any()):
                centred = scores[block] - self._shares[block] @ scores[block]
                spread[block] = centred**2 / self._sizes[block]
            plain, further = self._shares @ spread, added @ spread + 1e-9
            variance = self.tally.variance(scores[self._held])
            each = _CLUMPING * max(variance / float(plain + 1e-9), 1) if is_clustered else 1
            effects.append((variance + each * further) / (plain + further))
        return max(float(effects[0]), float(np.mean(effects)))


def _basis(vectors: Floats, least: float) -> Floats:
    """Return orthonormal columns for the directions in which some columns reach this far."""
    directions, lengths, _ = np.linalg.svd(vectors, full_matrices=False)
    return np.asarray(directions[:, lengths > least])
