"""One node's law given its parents, in floating point: its log density, and its values.

A family's density, support and quantiles come from `model.families`. An unrestricted table has a
log odds against its reference level for each free entry. A value with a density is a function of
a standard normal number, so that one rule of quadrature, and one generator, serves every family.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property

import numpy as np
import sympy
from scipy import special

from symident.model.arguments import components
from symident.model.families import Distribution, Powers
from symident.model.functions import Phi, expit
from symident.model.nodes import Node
from symident.model.tables import Table
from symident.numerics.arrays import Bools, Columns, Floats, Ints
from symident.numerics.derivatives import (
    Formula,
    log_cloglog,
    log_expit,
    log_Phi,
    log_survival,
)

ABSENT, WHOLE, SIGN = 0, 1, 2
"""What of a node's density enters a row: nothing, all, or only whether its value is zero."""

_SMALLEST, _LARGEST = 1e-300, 1 - 2e-16
_FARTHEST, _HALVINGS = 38.0, 50
"""The standard normal number beyond which no mass is left, and the steps of a bisection."""

Terms = Iterator[tuple["Formula | TableFactor", Bools]]


class Factor:
    """What tables and families share."""

    kind: str | None = None
    """The node's values besides its points: real, positive, count, or None."""
    points: Floats
    """The values with a probability of their own, a row for each."""
    expressions: tuple[sympy.Expr, ...] = ()
    """How the law depends on the parents."""

    def __init__(self, node: Node) -> None:
        self.node = node
        self.columns = node.components
        self.has_zeros = bool(node.zeros) or node.is_cut_off

    def terms(self, values: Columns, status: Ints) -> Terms:
        """Yield each form of the log density, with the rows in which it applies."""
        raise NotImplementedError

    def draw(self, theta: Floats, values: Columns, size: int, rng: np.random.Generator) -> Floats:
        """Return a random value, a row for each component, given the parents' values."""
        raise NotImplementedError


class TableFactor(Factor):
    """Any function of finite parents."""

    def __init__(self, node: Node, table: Table, index: Ints) -> None:
        """`index` is the table's, in the model's numbering of the parameters."""
        super().__init__(node)
        self.points = np.arange(len(node.levels), dtype=float)[:, None]
        self.shape = index.shape[:-1]
        self.index = index.reshape(-1, len(node.levels))
        self.free = self.index >= 0
        self.parameters = self.index[self.free]
        self.rows, self.levels = np.nonzero(self.free)
        """The row and the level of each parameter."""
        self.references = table.rest.reshape(self.index.shape).argmax(axis=1)
        """The level in each row against which the others have their log odds."""
        self._odds = np.where(table.positive, 0.0, -np.inf).reshape(self.index.shape)

    def log_probabilities(self, theta: Floats) -> Floats:
        odds = self._odds.copy()
        odds[self.free] = theta[self.parameters]
        odds -= odds.max(axis=1, keepdims=True)
        odds -= np.log(np.exp(odds).sum(axis=1, keepdims=True))
        return odds

    def jacobian(self, logs: Floats, scale: Floats | float = 1.0) -> Floats:
        """From `log_probabilities`, the free entries' derivatives, each one times its scale."""
        p, is_same_row = np.exp(logs[self.free]), self.rows[:, None] == self.rows
        return np.asarray((scale * p)[:, None] * (np.eye(len(p)) - p * is_same_row))

    def row(self, values: Columns, size: int) -> Ints:
        parents = [np.broadcast_to(values[p], size).astype(int) for p in self.node.parents]
        return np.ravel_multi_index(parents, self.shape) if parents else np.zeros(size, int)

    def terms(self, values: Columns, status: Ints) -> Terms:
        yield self, status != ABSENT

    def on(self, values: Columns) -> "BoundTable":
        level = values[self.node.name].astype(int)
        return BoundTable(self, self.row(values, len(level)), level)

    def draw(self, theta: Floats, values: Columns, size: int, rng: np.random.Generator) -> Floats:
        chances = np.exp(self.log_probabilities(theta))[self.row(values, size)]
        totals = chances.cumsum(axis=1)
        below = totals[:, :-1] <= rng.random((size, 1)) * totals[:, -1:]
        return np.asarray(self.points[below.sum(axis=1)].T)


class BoundTable:
    def __init__(self, table: TableFactor, row: Ints, level: Ints) -> None:
        self.table, self.row, self.level = table, row, level

    def at(self, theta: Floats, gradients: bool = True) -> "TableAt":
        return TableAt(self, theta)


class TableAt:
    """A table's log probability in each row, with the methods of `FormulaAt`."""

    def __init__(self, bound: BoundTable, theta: Floats) -> None:
        self._bound, self._logs = bound, bound.table.log_probabilities(theta)
        self.parameters = bound.table.parameters
        self.value = self._logs[bound.row, bound.level]

    def scores(self, rows: int) -> Floats:
        table, row = self._bound.table, self._bound.row
        levels = np.flatnonzero(table.free.any(axis=0))
        residuals = (self._bound.level[:, None] == levels) - np.exp(self._logs[:, levels])[row]
        total = np.zeros((len(self.parameters) + 1, rows))
        slots = np.where(table.free, table.index - self.parameters[0], -1)[:, levels]
        total[slots[row], np.arange(rows)[:, None]] = residuals
        return total[:-1]

    def curvature(self, weights: Floats) -> Floats:
        table = self._bound.table
        masses = np.bincount(self._bound.row, weights, len(table.index)).astype(float)
        return table.jacobian(self._logs, -masses[table.rows])

    def metric(self, weights: Floats, least: float) -> Floats:
        return np.zeros((len(self.parameters),) * 2)


class FamilyFactor(Factor):
    """A law from one of the families."""

    def __init__(self, node: Node, law: Distribution, index: Mapping[str, int]) -> None:
        super().__init__(node)
        self.law, self.kind, self._index = law, law.kind, index
        self.points = np.array(law.points, dtype=float).reshape(-1, len(self.columns))
        self.expressions = tuple(law.arguments.values())
        self.is_mixed = bool(law.points and law.kind)
        """Whether it is either zero, or has a density."""
        self._is_normal_scalar = law.normal and not node.dimension

    def terms(self, values: Columns, status: Ints) -> Terms:
        if self.has_zeros and not self.kind:
            for point, mass in zip(self.points, self._masses, strict=True):
                is_here = [values[c] == x for c, x in zip(self.columns, point, strict=True)]
                yield mass, np.logical_and.reduce([status != ABSENT, *is_here])
            return
        if not self.is_mixed:
            yield self._density, status != ABSENT
            return
        positive = values[self.node.name] > 0
        yield self._zero, (status != ABSENT) & ~positive
        yield self._density, (status == WHOLE) & positive
        yield self._not_zero, (status == SIGN) & positive

    def arguments(self, theta: Floats, values: Columns, size: int) -> dict[str, Floats]:
        """Return what `from_normal`, `to_normal` and `whole_numbers` need, in each row."""
        return {
            key: np.broadcast_to(formula.value(theta, values), size)
            for key, formula in self._arguments.items()
        }

    def log_masses(self, theta: Floats, values: Columns) -> tuple[Floats, Floats]:
        """Return the log probabilities of zero and of the rest, for a law that is mixed."""
        return self._zero.value(theta, values), self._not_zero.value(theta, values)

    def from_normal(self, arguments: Mapping[str, Floats], z: Floats) -> Floats:
        """Return the values at the quantiles of standard normal numbers, a row a component."""
        if self._is_normal_scalar:
            return arguments["location"] + arguments["scale"] * z
        assert self.law.quantile is not None
        drawn = np.array(self.law.quantile(special.ndtr(z).clip(_SMALLEST, _LARGEST), arguments))
        return np.maximum(drawn, _SMALLEST) if self.kind == "positive" else drawn

    def to_normal(self, arguments: Mapping[str, Floats], x: Floats) -> Floats:
        """Undo `from_normal`, for a scalar that has a density. `x` has a row for each value."""
        if self._is_normal_scalar:
            return (x - arguments["location"]) / arguments["scale"]
        if self.law.cdf:
            return np.asarray(special.ndtri(self.law.cdf(x, arguments)))
        z, step = np.zeros(np.shape(x)), _FARTHEST
        for _ in range(_HALVINGS):
            step /= 2
            at = np.array([self.from_normal(arguments, row[None])[0] for row in z])
            z += np.where(at < x, step, -step)
        return z

    def whole_numbers(
        self, arguments: Mapping[str, Floats], size: int, level: int
    ) -> tuple[Floats, Floats, Floats]:
        """Return the first of the values that hold a count's mass, their span and a safe step."""
        if self.law.lattice:
            return self.law.lattice(arguments, level)
        assert self.law.quantile is not None
        tail = np.full((1, size), 10.0 ** (-9 - level))
        low, high = (self.law.quantile(u, arguments)[0] for u in (tail, 1 - tail))
        return np.nan_to_num(low), np.nan_to_num(high - low).clip(0, 1e15), np.ones(size)

    def draw(self, theta: Floats, values: Columns, size: int, rng: np.random.Generator) -> Floats:
        if self.kind:
            z = rng.standard_normal((len(self.columns), size))
            drawn = self.from_normal(self.arguments(theta, values, size), z)
            if self.is_mixed:
                drawn *= rng.random(size) >= np.exp(self._zero.value(theta, values))
            return drawn
        left, chosen = rng.random(size), np.zeros(size, int)
        for k, point in enumerate(self.points[:-1]):
            mass = self._masses[k] if self.has_zeros else self._density
            at_point = dict(zip(self.columns, point, strict=True))
            left -= np.exp(mass.value(theta, {**values, **at_point}))
            chosen += left >= 0
        return self.points[chosen].T

    @cached_property
    def _arguments(self) -> dict[str, Formula]:
        law = self.law
        arguments = law.arguments
        if self._is_normal_scalar:
            arguments = {"location": law.mean[0], "scale": law.standard_deviation}
        return {key: Formula(expr, self._index) for key, expr in arguments.items()}

    @cached_property
    def _density(self) -> Formula:
        x, p = components(self.node), self.law.chance
        if self.is_mixed:
            x = [sympy.Symbol(self.node.name, positive=True)]
        elif isinstance(p, expit | Phi):
            # One predictor serves both outcomes, since F(-u) is 1 - F(u).
            signed = sympy.Mul(2 * x[0] - 1, p.args[0], evaluate=False)
            return Formula((log_expit if isinstance(p, expit) else log_Phi)(signed), self._index)
        return Formula(_log_product(self.law.powers(x)), self._index)

    @cached_property
    def _masses(self) -> list[Formula]:
        """The log probability of each point. One formula for all would take 0 times log(0)."""
        points = ([*map(sympy.S, np.atleast_1d(point).tolist())] for point in self.law.points)
        return [Formula(_log_product(self.law.powers(x)), self._index) for x in points]

    @cached_property
    def _zero(self) -> Formula:
        return Formula(_log_product(self.law.powers([sympy.S.Zero])), self._index)

    @cached_property
    def _not_zero(self) -> Formula:
        return Formula(_log(self.law.chance), self._index)


def cloglog_predictor(expr: sympy.Expr) -> sympy.Expr | None:
    """Return x if the expression is exp(-exp(x))."""
    inner = -expr.args[0] if isinstance(expr, sympy.exp) else None
    return inner.args[0] if isinstance(inner, sympy.exp) else None


def _log_product(powers: Powers) -> sympy.Expr:
    return sympy.Add(*(e * _log(sympy.S(base)) for base, e in powers if e != 0))


_LOGS: Mapping[type, Callable[..., sympy.Expr]] = {
    sympy.exp: lambda u: u,
    expit: log_expit,
    Phi: log_Phi,
    sympy.gamma: lambda u: sympy.loggamma(u, evaluate=False),
    sympy.factorial: lambda u: sympy.loggamma(u + 1, evaluate=False),
    sympy.binomial: lambda n, k: _log_product(
        [(sympy.factorial(u, evaluate=False), sign) for u, sign in ((n, 1), (k, -1), (n - k, -1))]
    ),
}


def _log(expr: sympy.Expr) -> sympy.Expr:
    """Return the logarithm of a positive expression, in a form that does not overflow."""
    if (predictor := cloglog_predictor(expr)) is not None:
        return log_survival(predictor)
    if expr.is_Add and (predictor := cloglog_predictor(1 - expr)) is not None:
        return log_cloglog(predictor)
    if expr.func in _LOGS:
        return _LOGS[expr.func](*expr.args)
    if expr.is_Mul and any(factor.func in _LOGS for factor in expr.args):
        known = [factor for factor in expr.args if factor.func in _LOGS]
        rest = sympy.Mul(*(factor for factor in expr.args if factor not in known))
        return sympy.Add(*map(_log, known), _log(rest))
    if expr.is_Pow and expr.exp == -1:
        return -_log(expr.base)
    return sympy.log(expr, evaluate=expr.is_number and not expr.is_zero)
