"""The law of one variable given others, as the moments that estimating equations match.

A variable with finitely many values has the chance of each. One whose parents are all that is
given has its family's mean, and then its variance. If a child is given too, Bayes' rule applies:
the densities are multiplied on a grid of values, and a moment's gradient is its covariance with the
score. The grid is uniform, so its error falls faster than any power of the spacing.
"""

import itertools
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from symident import budget
from symident.errors import LimitError
from symident.estimate.rows import Rows
from symident.law.quadrature.completions import Completions
from symident.law.quadrature.factors import FamilyFactor
from symident.law.quadrature.joint import QuadratureLaw
from symident.model.functions import symbol
from symident.numerics import quadrature
from symident.numerics.derivatives import Array, Formula, Values

MAX_COMPONENTS = 3
MAX_GRID = 4_000

_CHUNK = 2**17
_POINTS = {1: 24, 2: 9, 3: 7}
"""The points on each axis of the rule, by the vector's length."""
_VARIANCE_LEVEL = 3


class Moments(NamedTuple):
    """Some statistics of the variable. The last two axes run over them and over the rows."""

    residuals: Array
    slopes: Array
    """The gradient of their expectations, with a first axis for the law's `parameters`."""
    variances: Array
    """Working variances. A wrong one costs precision, and causes no bias."""


class Conditional:
    """p(name | the other nodes in the factors of `bearing`), in the rows that it is put on."""

    is_finite = False

    def __init__(self, model: QuadratureLaw, name: str, bearing: Sequence[str], rows: Rows) -> None:
        self.model, self.bearing, self.rows = model, bearing, rows
        self.factor = model.factors[name]
        self.parameters = np.array(sorted({k for n in bearing for k in model.owners[n]}), int)
        self.own = np.array([rows.values[column] for column in self.factor.columns])

    def moments(self, theta: Array) -> list[Moments]:
        """Return sets of moments. A later one serves only for what the earlier leave open."""
        raise NotImplementedError

    def expected(self, theta: Array, chance: Any) -> Array:
        """Return the mean of the first set's squared residuals, each divided by `chance`."""
        raise NotImplementedError

    def _chunks(self, width: int) -> Iterator[tuple[slice, Values]]:
        step = max(1, _CHUNK // width)
        for start in range(0, len(self.rows), step):
            budget.check()
            part = slice(start, start + step)
            yield part, {name: column[part] for name, column in self.rows.values.items()}

    def _spread(self, values: Values, nodes: Array) -> Values:
        """Repeat rows for each node. `nodes` runs over components, nodes and rows."""
        own = dict(zip(self.factor.columns, nodes.reshape(len(nodes), -1), strict=True))
        return {name: np.tile(column, nodes.shape[1]) for name, column in values.items()} | own

    def _posterior(
        self, theta: Array, values: Values, nodes: Array, logs: Array
    ) -> tuple[Array, Array]:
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

    def moments(self, theta: Array) -> list[Moments]:
        parts = [
            self._posterior(theta, values, self._nodes(values), 0.0)
            for _, values in self._chunks(len(self.factor.points))
        ]
        chances, slopes = (np.concatenate(own, axis=-1) for own in zip(*parts, strict=True))
        hits = (self.factor.points.T[:, :, None] == self.own[:, None, :]).all(axis=0)
        return [Moments(hits - chances, slopes, np.maximum(chances, 1e-300))]

    def expected(self, theta: Array, chance: Any) -> Array:
        """Here the optimal weights need the chance of being seen at each value."""
        nodes = self._nodes(self.rows.values)
        found = chance(self._spread(self.rows.values, nodes))
        return np.broadcast_to(found, nodes[0].size).reshape(nodes.shape[1:])

    def _nodes(self, values: Values) -> Array:
        return np.repeat(self.factor.points.T[:, :, None], len(values[self.factor.columns[0]]), 2)


class Explicit(Conditional):
    """A family with infinitely many values, given its parents."""

    def __init__(self, model: QuadratureLaw, name: str, bearing: Sequence[str], rows: Rows) -> None:
        super().__init__(model, name, bearing, rows)
        self._forms = [[form.on(rows.values) for form in own] for own in _formulas(model, name)]

    def moments(self, theta: Array) -> list[Moments]:
        (mean, slopes), (spread, bends), *zero = (self._at(own, theta) for own in self._forms)
        if not len(spread):
            spread, bends = self._variance(theta, mean[0])
        gaps = self.own - mean
        products, variances, scales = _second(gaps, spread)
        found = [Moments(gaps, slopes, variances), Moments(products - spread, bends, scales)]
        return [Moments((self.own > 0) - p, d, p * (1 - p)) for p, d in zero] + found

    def expected(self, theta: Array, chance: Any) -> Array:
        factor = self.factor
        assert isinstance(factor, FamilyFactor)
        z, weights = _hermite(len(self.own))
        first, found = self.moments(theta)[0], []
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
            gaps = x - self.own[:, None, part] + first.residuals[:, None, part]
            gaps = (x > 0) - p if factor.is_mixed else gaps
            seen = np.broadcast_to(chance(self._spread(values, x)), shares.size)
            found.append((gaps**2 * (shares / seen.reshape(shares.shape))).sum(axis=1))
        return np.concatenate(found, axis=-1)

    def _variance(self, theta: Array, mean: Array) -> tuple[Array, Array]:
        """Return the variance of a family that states none, and its gradient, by quadrature."""
        name, size = self.factor.node.name, len(self.rows)
        given = {column: x for column, x in self.rows.values.items() if column != name}
        active = {name: np.ones(size, bool)}
        completions = Completions(self.model, given, active, size, integrand=symbol(name))
        variance, slopes = np.empty((1, size)), np.empty((len(self.parameters), 1, size))
        for part in completions.at(theta, _VARIANCE_LEVEL):
            rows = part.rows
            terms = np.exp(part.log) * (rows.values[name] - mean[rows.units][rows.owner]) ** 2
            variance[0, rows.units] = np.add.reduceat(terms, rows.starts)
            scores = part.scores()[self.parameters]
            slopes[:, 0, rows.units] = np.add.reduceat(scores * terms, rows.starts, axis=1)
        return variance, slopes

    def _at(self, forms: list[Any], theta: Array) -> tuple[Array, Array]:
        size = len(self.rows)
        values, slopes = (
            np.empty((len(forms), size)),
            np.zeros((len(self.parameters), len(forms), size)),
        )
        for k, here in enumerate(form.at(theta) for form in forms):
            values[k] = here.value
            slopes[np.searchsorted(self.parameters, here.parameters), k] = here.scores(size)
        return values, slopes


class Integrated(Conditional):
    """A family with infinitely many values, given children too. Mean and variance are one set."""

    def __init__(self, model: QuadratureLaw, name: str, bearing: Sequence[str], rows: Rows) -> None:
        super().__init__(model, name, bearing, rows)
        given = {n for own in bearing for n in (own, *model.parents[own])} - {name}
        columns = [rows.values[c] for n in model.spec.ordered(given) for c in model.columns(n)]
        root, design = np.sqrt(rows.mass), np.array([np.ones(len(rows)), *columns]).T
        fitted = (design @ np.linalg.lstsq(design * root[:, None], (self.own * root).T, None)[0]).T
        spread = np.atleast_2d(np.cov(self.own - fitted, aweights=rows.mass, bias=True))
        if len(self.own) > 1:
            z, weights = _hermite(len(self.own))
            self._centres, self._offsets = fitted, np.linalg.cholesky(spread) @ z
            self._logs = np.log(weights) + (z**2).sum(axis=0) / 2
        else:
            grid, self._logs = self._grid(float(np.sqrt(spread[0, 0])))
            self._centres, self._offsets = np.zeros_like(fitted), grid[None]

    def moments(self, theta: Array) -> list[Moments]:
        parts = []
        for part, _, chances, slopes, statistics in self._statistics(theta):
            expected = (statistics[:, :-1] * chances).sum(axis=1)
            _, variances, scales = _second(self.own[:, part], expected[len(self.own) :])
            gradient = np.einsum("pnr,knr->pkr", slopes, statistics[:, :-1])
            parts.append((statistics[:, -1] - expected, gradient, np.vstack([variances, scales])))
        return [Moments(*(np.concatenate(own, axis=-1) for own in zip(*parts, strict=True)))]

    def expected(self, theta: Array, chance: Any) -> Array:
        found = []
        for _, spread, chances, _, statistics in self._statistics(theta):
            gaps = statistics[:, :-1] - (statistics[:, :-1] * chances).sum(axis=1, keepdims=True)
            seen = np.broadcast_to(chance(spread()), chances.size).reshape(chances.shape)
            found.append((gaps**2 * (chances / np.maximum(seen, 1e-12))).sum(axis=1))
        return np.concatenate(found, axis=-1)

    def _statistics(self, theta: Array) -> Iterator[Any]:
        """Yield x - m and its products at each node, and last at the value that was seen."""
        for part, values in self._chunks(len(self._logs)):
            nodes = self._centres[:, None, part] + self._offsets[:, :, None]
            chances, slopes = self._posterior(theta, values, nodes, self._logs[:, None])
            gaps = np.concatenate([nodes, self.own[:, None, part]], axis=1)
            gaps -= (nodes * chances).sum(axis=1, keepdims=True)
            statistics = np.array([*gaps, *(gaps[i] * gaps[j] for i, j in _pairs(len(gaps)))])
            yield part, lambda v=values, x=nodes: self._spread(v, x), chances, slopes, statistics

    def _grid(self, sd: float) -> tuple[Array, Array]:
        """Return values and their log weights. Positive values are spaced geometrically near 0."""
        x, kind = self.own[0], self.factor.kind
        sd = sd or 1.0
        low, high, step = x.min() - 6 * sd, x.max() + 6 * sd, sd / 2
        if kind == "count":
            low, high, step = max(0, np.floor(low) - 5), high + 6, 1
        elif kind == "positive":
            low, high, step = min(np.log(x[x > 0].min() / sd) - 6, -12), 2 * high / sd, 0.4
        if (high - low) / step > MAX_GRID:
            raise LimitError(
                f"Bayes' rule for {self.factor.node.name} needs more than {MAX_GRID:,} points, "
                "which is the limit. Try the method mle, which needs no such grid."
            )
        grid = np.arange(low, high, step, dtype=float)
        if kind != "positive":
            return grid, np.zeros(len(grid))
        zero = [0.0] * len(self.factor.points)
        logs = np.log(sd * step) - np.logaddexp(0, -grid)
        return np.r_[zero, sd * np.logaddexp(0, grid)], np.r_[zero, logs]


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
    return [[Formula(expr, model.index) for expr in own] for own in sets]


def _pairs(size: int) -> list[tuple[int, int]]:
    return list(itertools.combinations_with_replacement(range(size), 2))


def _second(gaps: Array, covariances: Array) -> tuple[Array, Array, Array]:
    """Return the products of gaps, the variances, and the products' variances if all are normal."""
    left, right = np.array(_pairs(len(gaps))).T
    variances = covariances[left == right]
    return gaps[left] * gaps[right], variances, variances[left] * variances[right] + covariances**2


def _hermite(size: int) -> tuple[Array, Array]:
    """Return points, a column for each, and weights for a standard normal vector."""
    if size > MAX_COMPONENTS:
        raise LimitError(
            f"In this method a normal vector may have at most {MAX_COMPONENTS} components. Try "
            "the method mle."
        )
    rule = quadrature.gauss_hermite(size, _POINTS[size])
    return rule.points.T, np.exp(rule.log_weights)
