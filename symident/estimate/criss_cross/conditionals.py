"""The law of one variable given others, as the moments that estimating equations match.

A variable with finitely many values has the chance of each. One whose parents are all that is
given has its family's mean, and then its variance. If a child is given too, Bayes' rule applies:
the densities are multiplied on a grid of values, and a moment's gradient is its covariance with the
score. The grid is uniform, so its error falls faster than any power of the spacing.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from symident import budget
from symident.errors import LimitError
from symident.estimate.rows import Rows
from symident.law.quadrature.completions import Completions
from symident.law.quadrature.factors import FamilyFactor
from symident.law.quadrature.joint import QuadratureLaw
from symident.model.functions import symbol
from symident.numerics import quadrature
from symident.numerics.arrays import Columns, Floats
from symident.numerics.derivatives import BoundFormula, Formula

MAX_COMPONENTS = 3
MAX_GRID = 4_000

_CHUNK = 2**17
_POINTS = {1: 24, 2: 9, 3: 7}
"""The points on each axis of the rule, by the vector's length."""
_VARIANCE_LEVEL = 3
_PEAK, _PEAKED_ROWS = 0.7, 0.01
"""A grid is too coarse if one value has over the first chance, in over that share of the rows."""

Chance = Callable[[Columns], Floats]
"""From rows to each one's chance of being complete."""


class Moments(NamedTuple):
    """Some statistics of the variable. The last two axes run over them and over the rows."""

    residuals: Floats
    gradients: Floats
    """The gradient of their expectations, with a first axis for the law's `parameters`."""
    variances: Floats
    """Working variances. A wrong one costs precision, and causes no bias."""


class Conditional:
    """p(name | the other nodes in the factors of `bearing`), in the rows that it is put on."""

    is_finite = False

    def __init__(self, model: QuadratureLaw, name: str, bearing: Sequence[str], rows: Rows) -> None:
        self.model, self.bearing, self.rows = model, bearing, rows
        self.factor = model.factors[name]
        self.parameters = np.array(sorted({k for n in bearing for k in model.owners[n]}), int)
        self.observed = np.array([rows.values[column] for column in self.factor.columns])

    def moments(self, theta: Floats) -> list[Moments]:
        """Return sets of moments. A later one serves only for what the earlier leave open."""
        raise NotImplementedError

    def expected(self, theta: Floats, chance: Chance) -> Floats:
        """Return the mean of the first set's squared residuals, each divided by `chance`."""
        raise NotImplementedError

    def refine(self, theta: Floats) -> bool:
        """Make the moments more exact if they are too rough at a point, and say whether so."""
        return False

    def rounding(self, theta: Floats) -> Floats:
        """Return the size below which each parameter's score has cancelled, in its own units."""
        if len(self.bearing) == 1:
            return np.zeros(len(self.parameters))
        rows = self.rows
        scores = self.model.log_density(
            self.bearing, theta, rows.values, len(rows), self.parameters
        )[1]
        return np.asarray(1e-10 * np.nan_to_num(np.abs(scores), posinf=0).mean(axis=1))

    def _chunks(self, width: int) -> Iterator[tuple[slice, Columns]]:
        step = max(1, _CHUNK // width)
        for start in range(0, len(self.rows), step):
            budget.check()
            part = slice(start, start + step)
            yield part, {name: column[part] for name, column in self.rows.values.items()}

    def _spread(self, values: Columns, nodes: Floats) -> Columns:
        """Repeat rows for each node. `nodes` runs over components, nodes and rows."""
        placed = dict(zip(self.factor.columns, nodes.reshape(len(nodes), -1), strict=True))
        return {name: np.tile(column, nodes.shape[1]) for name, column in values.items()} | placed

    def _posterior(
        self, theta: Floats, values: Columns, nodes: Floats, logs: Floats | float
    ) -> tuple[Floats, Floats]:
        """Return each node's chance in each row, and the gradient of that chance."""
        spread, size = self._spread(values, nodes), nodes[0].size
        total, scores = self.model.log_density(self.bearing, theta, spread, size, self.parameters)
        total = total.reshape(nodes.shape[1:]) + logs
        chances = np.exp(total - total.max(axis=0))
        chances /= chances.sum(axis=0)
        scores = scores.reshape(-1, *chances.shape)
        scores -= (scores * chances).sum(axis=1, keepdims=True)
        return chances, scores * chances


class Finite(Conditional):
    is_finite = True

    def moments(self, theta: Floats) -> list[Moments]:
        parts = [
            self._posterior(theta, values, self._nodes(values), 0.0)
            for _, values in self._chunks(len(self.factor.points))
        ]
        chances, gradients = (np.concatenate(each, axis=-1) for each in zip(*parts, strict=True))
        hits = (self.factor.points.T[:, :, None] == self.observed[:, None, :]).all(axis=0)
        return [Moments(hits - chances, gradients, np.maximum(chances, 1e-300))]

    def expected(self, theta: Floats, chance: Chance) -> Floats:
        """Here the optimal weights need the chance of being seen at each value."""
        nodes = self._nodes(self.rows.values)
        seen = chance(self._spread(self.rows.values, nodes))
        return np.broadcast_to(seen, nodes[0].size).reshape(nodes.shape[1:])

    def _nodes(self, values: Columns) -> Floats:
        return np.repeat(self.factor.points.T[:, :, None], len(values[self.factor.columns[0]]), 2)


class Explicit(Conditional):
    """A family with infinitely many values, given its parents."""

    def __init__(self, model: QuadratureLaw, name: str, bearing: Sequence[str], rows: Rows) -> None:
        super().__init__(model, name, bearing, rows)
        self._forms = [[form.on(rows.values) for form in each] for each in _formulas(model, name)]

    def moments(self, theta: Floats) -> list[Moments]:
        (mean, gradients), (spread, spread_gradients), *zero = (
            self._at(each, theta) for each in self._forms
        )
        if not len(spread):
            spread, spread_gradients = self._variance(theta, mean[0])
        gaps = self.observed - mean
        products, variances, scales = _second(gaps, spread)
        sets = [
            Moments(gaps, gradients, variances),
            Moments(products - spread, spread_gradients, scales),
        ]
        return [Moments((self.observed > 0) - p, d, p * (1 - p)) for p, d in zero] + sets

    def expected(self, theta: Floats, chance: Chance) -> Floats:
        factor = self.factor
        assert isinstance(factor, FamilyFactor)
        z, weights = _hermite(len(self.observed))
        first, means = self.moments(theta)[0], []
        for part, values in self._chunks(len(weights)):
            size = len(values[factor.columns[0]])
            arguments = factor.arguments(theta, values, size)
            nodes = [factor.from_normal(arguments, np.repeat(at[:, None], size, 1)) for at in z.T]
            shares = np.outer(weights, np.ones(size))
            if factor.is_mixed:
                p = np.broadcast_to(np.exp(factor.log_masses(theta, values)[1]), size)
                nodes.append(np.zeros((1, size)))
                shares = np.vstack([shares * p, 1 - p])
            x = np.stack(nodes, axis=1)
            gaps = x - self.observed[:, None, part] + first.residuals[:, None, part]
            gaps = (x > 0) - p if factor.is_mixed else gaps
            seen = np.broadcast_to(chance(self._spread(values, x)), shares.size)
            means.append((gaps**2 * (shares / seen.reshape(shares.shape))).sum(axis=1))
        return np.concatenate(means, axis=-1)

    def _variance(self, theta: Floats, mean: Floats) -> tuple[Floats, Floats]:
        """Return the variance of a family that states none, and its gradient, by quadrature."""
        name, size = self.factor.node.name, len(self.rows)
        given = {column: x for column, x in self.rows.values.items() if column != name}
        active = {name: np.ones(size, bool)}
        completions = Completions(self.model, given, active, size, integrand=symbol(name))
        variance, gradients = np.empty((1, size)), np.empty((len(self.parameters), 1, size))
        for part in completions.at(theta, _VARIANCE_LEVEL):
            units = part.rows.units
            squares = (part.rows.values[name] - mean[units][part.rows.owner]) ** 2
            variance[0, units] = part.mean(squares)
            gradients[:, 0, units] = part.mean(part.scores()[self.parameters] * squares)
        return variance, gradients

    def _at(self, forms: list[BoundFormula], theta: Floats) -> tuple[Floats, Floats]:
        size = len(self.rows)
        values = np.empty((len(forms), size))
        gradients = np.zeros((len(self.parameters), len(forms), size))
        for k, here in enumerate(form.at(theta) for form in forms):
            values[k] = here.value
            gradients[np.searchsorted(self.parameters, here.parameters), k] = here.scores(size)
        return values, gradients


class Integrated(Conditional):
    """A family with infinitely many values, given children too. Mean and variance are one set."""

    def __init__(self, model: QuadratureLaw, name: str, bearing: Sequence[str], rows: Rows) -> None:
        super().__init__(model, name, bearing, rows)
        given = {n for each in bearing for n in (each, *model.parents[each])} - {name}
        columns = [rows.values[c] for n in model.spec.ordered(given) for c in model.columns(n)]
        root, design = np.sqrt(rows.shares), np.array([np.ones(len(rows)), *columns]).T
        coefficients = np.linalg.lstsq(design * root[:, None], (self.observed * root).T, None)[0]
        fitted = (design @ coefficients).T
        spread = np.atleast_2d(np.cov(self.observed - fitted, aweights=rows.shares, bias=True))
        self._sd, self._fineness = float(np.sqrt(spread[0, 0])) or 1.0, 1
        if len(self.observed) > 1:
            z, weights = _hermite(len(self.observed))
            self._centres, self._offsets = fitted, np.linalg.cholesky(spread) @ z
            self._logs = np.log(weights) + (z**2).sum(axis=0) / 2
        else:
            self._centres, (self._offsets, self._logs) = np.zeros_like(fitted), self._grid()

    def refine(self, theta: Floats) -> bool:
        """The children may fix the value far more sharply in some rows than on average."""
        if len(self.observed) > 1 or self.factor.kind == "count":
            return False
        atoms = len(self.factor.points)
        peaks = [chances[atoms:].max(axis=0) for _, _, chances, _, _ in self._statistics(theta)]
        if np.average(np.concatenate(peaks) > _PEAK, weights=self.rows.shares) <= _PEAKED_ROWS:
            return False
        self._fineness *= 2
        self._offsets, self._logs = self._grid()
        return True

    def moments(self, theta: Floats) -> list[Moments]:
        parts = []
        for part, _, chances, gradients, statistics in self._statistics(theta):
            expected = (statistics[:, :-1] * chances).sum(axis=1)
            spreads = expected[len(self.observed) :]
            if len(spreads) == 1:  # A law that is narrower than the grid would get no variance.
                spreads = np.maximum(spreads, self._least_variance(chances))
            _, variances, scales = _second(self.observed[:, part], spreads)
            gradient = np.einsum("pnr,knr->pkr", gradients, statistics[:, :-1])
            parts.append((statistics[:, -1] - expected, gradient, np.vstack([variances, scales])))
        return [Moments(*(np.concatenate(each, axis=-1) for each in zip(*parts, strict=True)))]

    def expected(self, theta: Floats, chance: Chance) -> Floats:
        means = []
        for _, spread, chances, _, statistics in self._statistics(theta):
            gaps = statistics[:, :-1] - (statistics[:, :-1] * chances).sum(axis=1, keepdims=True)
            seen = np.broadcast_to(chance(spread()), chances.size).reshape(chances.shape)
            means.append((gaps**2 * (chances / np.maximum(seen, 1e-12))).sum(axis=1))
        return np.concatenate(means, axis=-1)

    def _statistics(
        self, theta: Floats
    ) -> Iterator[tuple[slice, Callable[[], Columns], Floats, Floats, Floats]]:
        """Yield x - m and its products at each node, and last at the value that was seen."""
        for part, values in self._chunks(len(self._logs)):
            nodes = self._centres[:, None, part] + self._offsets[:, :, None]
            chances, gradients = self._posterior(theta, values, nodes, self._logs[:, None])
            gaps = np.concatenate([nodes, self.observed[:, None, part]], axis=1)
            gaps -= (nodes * chances).sum(axis=1, keepdims=True)
            statistics = np.array([*gaps, *(gaps[i] * gaps[j] for i, j in _pairs(len(gaps)))])
            yield part, partial(self._spread, values, nodes), chances, gradients, statistics

    def _least_variance(self, chances: Floats) -> Floats:
        """Return that of rounding to the grid, at each row's likeliest value."""
        if self.factor.kind == "count":
            return np.zeros(1)
        return np.asarray(np.gradient(self._offsets[0])[chances.argmax(axis=0)] ** 2 / 12)

    def _grid(self) -> tuple[Floats, Floats]:
        """Return values and their log weights. Positive values are spaced geometrically near 0."""
        x, kind, sd = self.observed[0], self.factor.kind, self._sd
        low, high, step = x.min() - 6 * sd, x.max() + 6 * sd, sd / 2
        if kind == "count":
            low, high, step = max(0, np.floor(low) - 5), high + 6, 1
        elif kind == "positive":
            low, high, step = min(np.log(x[x > 0].min() / sd) - 6, -12), 2 * high / sd, 0.4
        step /= self._fineness
        if (high - low) / step > MAX_GRID:
            raise LimitError(
                f"Bayes' rule for {self.factor.node.name} needs more than {MAX_GRID:,} points, "
                "which is the limit. Try the method mle, which needs no such grid."
            )
        grid = np.arange(low, high, step, dtype=float)
        if kind != "positive":
            return grid[None], np.zeros(len(grid))
        zero = [0.0] * len(self.factor.points)
        logs = np.log(sd * step) - np.logaddexp(0, -grid)
        return np.r_[zero, sd * np.logaddexp(0, grid)][None], np.r_[zero, logs]


def conditional(model: QuadratureLaw, name: str, bearing: Sequence[str], rows: Rows) -> Conditional:
    kind = Explicit if len(bearing) == 1 else Integrated
    return (kind if model.factors[name].kind else Finite)(model, name, bearing, rows)


@lru_cache(maxsize=64)
def _formulas(model: QuadratureLaw, name: str) -> list[list[Formula]]:
    """Return the means, the covariances, and the chance of a positive value if 0 has one."""
    factor = model.factors[name]
    assert isinstance(factor, FamilyFactor)
    sets = [factor.law.mean, factor.law.variance]
    if factor.is_mixed:
        sets.append([factor.law.chance])
    return [[Formula(expr, model.index) for expr in expressions] for expressions in sets]


def _pairs(size: int) -> list[tuple[int, int]]:
    return list(itertools.combinations_with_replacement(range(size), 2))


def _second(gaps: Floats, covariances: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the products of gaps, the variances, and the products' variances if all are normal."""
    left, right = np.array(_pairs(len(gaps))).T
    variances = covariances[left == right]
    return gaps[left] * gaps[right], variances, variances[left] * variances[right] + covariances**2


def _hermite(size: int) -> tuple[Floats, Floats]:
    """Return points, a column for each, and weights for a standard normal vector."""
    if size > MAX_COMPONENTS:
        raise LimitError(
            f"In this method a normal vector may have at most {MAX_COMPONENTS} components. Try "
            "the method mle."
        )
    rule = quadrature.gauss_hermite(size, _POINTS[size])
    return rule.points.T, np.exp(rule.log_weights)
