"""Stacked estimating equations, and the one sandwich that they share.

An estimator is a list of blocks. Each block has some coefficients, which solve

    the sum over rows of share * instruments * residual = 0,

where the residual may use the blocks before it: a response probability in a weight, say, or a
regression in an outcome. The derivative of all the equations is then triangular. A unit's influence
on an estimate is found by going back through the blocks, so that no matrix has a side for all the
coefficients and a side for the rows (Stefanski and Boos 2002).

>>> rows = Rows({}, np.full(4, 1 / 4), np.full(4, 1 / 16), np.ones(4), np.arange(4), False)
>>> stack = Stack(rows)
>>> mean = stack.mean(np.array([1.0, 2.0, 3.0, 6.0]))
>>> float(mean), float(stack.covariance([mean])[0, 0])
(3.0, 0.875)
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from symident.estimate.rows import Rows, products
from symident.numerics import jets
from symident.numerics.arrays import Bools, Floats
from symident.numerics.jets import Jet

_RANK = 1e-11
"""A singular value of a block's derivative, with its sides scaled, counts as zero below this."""
_OPEN, _ROUNDING = 1e-6, 1e-6

Design: TypeAlias = "Floats | sparse.csr_array"
"""A line for each coefficient, and a column for each row or one for all."""


@dataclass(frozen=True, eq=False)
class Block:
    """Coefficients that are fitted together."""

    coefficients: Floats
    equations: list["Equations | Scores"] = field(default_factory=list)
    """The sum of these has a line for each coefficient, and is 0 at the coefficients."""
    is_regular: bool = False
    """Whether their derivative is known to have an inverse, however nearly singular it is."""

    def predict(self, design: Design) -> "Fitted":
        """Return the linear predictor. `design` has a column for each row, or one for all."""
        return self.value(self.coefficients @ design, design)

    def value(self, value: Floats, gradient: "Design | Callable[[], Design]") -> "Fitted":
        """Return any function of the coefficients, from its value and gradient in each row."""
        return Fitted(Jet(value, {Predictor(self, gradient): np.ones(1)}))

    def coefficient(self, k: int) -> "Fitted":
        return self.predict(np.eye(len(self.coefficients))[:, [k]])


@dataclass(frozen=True, eq=False)
class Predictor:
    """A number in each row, through which alone a block's coefficients act there."""

    block: Block
    source: "Design | Callable[[], Design]"
    """The gradient, or how to make it again if it is too large to keep."""

    @property
    def gradient(self) -> Design:
        return self.source() if callable(self.source) else self.source


@dataclass(frozen=True, eq=False)
class Fitted:
    """A number for each row, or one for all, with its derivative in each predictor that it uses."""

    jet: Jet[Floats]

    __array_ufunc__ = None  # So that an array times this is left to `__rmul__`.

    @classmethod
    def of(cls, value: "Operand") -> "Fitted":
        if isinstance(value, Fitted):
            return value
        return cls(Jet(np.atleast_1d(np.asarray(value, float)), {}))

    @property
    def value(self) -> Floats:
        return self.jet.value

    def apply(self, function: str) -> "Fitted":
        """Return one of `numerics.functions.FUNCTIONS` of this, such as "expit"."""
        return Fitted(jets.apply(function, [self.jet]))

    def where(self, mask: Bools) -> "Fitted":
        """Return this in some rows, and 0 in the others, even if it is NaN there."""
        slopes = {key: np.where(mask, slope, 0.0) for key, slope in self.jet.gradient.items()}
        return Fitted(Jet(np.where(mask, self.value, 0.0), slopes))

    def __float__(self) -> float:
        return float(self.value.item())

    def __add__(self, other: "Operand") -> "Fitted":
        return Fitted(jets.add(self.jet, Fitted.of(other).jet))

    def __mul__(self, other: "Operand") -> "Fitted":
        return Fitted(jets.multiply(self.jet, Fitted.of(other).jet))

    def __pow__(self, exponent: float) -> "Fitted":
        return Fitted(jets.apply("^", [self.jet, Jet(np.asarray(exponent), {})]))

    def __neg__(self) -> "Fitted":
        return self * -1.0

    def __sub__(self, other: "Operand") -> "Fitted":
        return self + -Fitted.of(other)

    def __rsub__(self, other: "Operand") -> "Fitted":
        return -self + other

    def __truediv__(self, other: "Operand") -> "Fitted":
        return self * Fitted.of(other) ** -1

    def __rtruediv__(self, other: "Operand") -> "Fitted":
        return self**-1 * other

    __radd__, __rmul__ = __add__, __mul__


Operand = Fitted | Floats | Bools | float


class Equations(NamedTuple):
    instruments: Design
    residual: Fitted
    """It is 0, and not NaN, in the rows that take no part."""


class Scores(NamedTuple):
    """Equations whose instruments are a predictor's gradient, as in a regression."""

    predictor: Predictor
    residual: Fitted

    @property
    def instruments(self) -> Design:
        return self.predictor.gradient


class Stack:
    """The blocks that have been fitted to some rows, in order."""

    def __init__(self, rows: Rows) -> None:
        self.rows, self.blocks = rows, list[Block]()

    def add(self, block: Block, *equations: Equations | Scores) -> None:
        """Record a block, with the equations that its coefficients solve."""
        block.equations.extend(equations)
        self.blocks.append(block)

    def mean(self, values: Operand, weights: Operand = 1.0) -> Fitted:
        """Return a weighted mean. A row with no weight may have no value."""
        weights = Fitted.of(weights)
        mass = self.rows.shares * weights.value
        values = Fitted.of(values).where(mass != 0)
        block = Block(np.array([mass @ values.value / mass.sum()]))
        mean = block.coefficient(0)
        self.add(block, Equations(np.ones((1, 1)), weights * (values - mean)))
        return mean

    def exact(self, mean: Fitted, values: Floats) -> Fitted:
        """Return a mean of some values, or the one value at which it lies with no spread.

        With no events, a fitted chance is only near 0. Its logarithm would seem finite and precise.
        """
        values = np.union1d(values[np.isfinite(values)], [0.0])
        nearest, *others = values[np.argsort(np.abs(values - float(mean)))[:2]]
        limit = _ROUNDING * abs(others[0] - nearest if others else 1.0)
        if abs(float(mean) - nearest) < limit and (np.abs(self.influence([mean])) < limit).all():
            return Fitted.of(nearest)
        return mean

    def total(self, equations: Equations) -> Floats:
        """Return the value of some equations."""
        terms = self.rows.shares * equations.residual.value
        return _summed(equations.instruments, terms, np.ones((1, 1)))[:, 0]

    def derivative(self, equations: Equations | Scores, block: Block) -> Floats:
        """Return the derivative of some equations in a block's coefficients."""
        instruments = equations.instruments
        derivative = np.zeros((instruments.shape[0], len(block.coefficients)))
        for predictor, slope in equations.residual.jet.gradient.items():
            if predictor.block is block:
                is_own = isinstance(equations, Scores) and predictor is equations.predictor
                gradient = instruments if is_own else predictor.gradient
                derivative += _summed(instruments, self.rows.shares * slope, gradient)
        return derivative

    def influence(self, numbers: Sequence[Fitted]) -> Floats:
        """Return a unit's influence on each number, a column for each row.

        A number that the equations do not determine has NaN.
        """
        pulls = {block: np.zeros((len(numbers), len(block.coefficients))) for block in self.blocks}
        for k, number in enumerate(numbers):
            for predictor, slope in number.jet.gradient.items():
                pulls[predictor.block][k] += predictor.gradient[:, 0] * slope.item()
        influence = np.zeros((len(numbers), len(self.rows)))
        is_open = np.zeros(len(numbers), bool)
        for block in reversed(self.blocks):
            if not pulls[block].any():
                continue
            is_open |= self._pass_back(block, pulls, influence)
        influence[is_open] = np.nan
        return influence

    def _pass_back(self, block: Block, pulls: dict[Block, Floats], influence: Floats) -> Bools:
        """Add a block's part to the influence, and to the pulls on the blocks before it."""
        derivative = np.sum([self.derivative(each, block) for each in block.equations], axis=0)
        multipliers, is_outside = _solved(derivative, -pulls[block], block.is_regular)
        for each in block.equations:
            reach, residual = multipliers @ each.instruments, each.residual
            influence += reach * residual.value
            for predictor, slope in residual.jet.gradient.items():
                if predictor.block is not block:
                    terms = self.rows.shares * slope
                    pulls[predictor.block] += _summed(reach, terms, predictor.gradient)
        return is_outside

    def covariance(self, numbers: Sequence[Fitted]) -> Floats:
        return self.rows.covariance(self.influence(numbers))


def _summed(left: Design, terms: Floats, right: Design) -> Floats:
    """Return the sum over rows of term * left * right', where a side may have one column."""
    if len(terms) == 1:  # With one row, a sparse side has one column too.
        left, right = (sparse.csr_array(side).toarray() for side in (left, right))
    if left.shape[1] == 1 and right.shape[1] == 1:
        return np.outer(left, right) * float(terms.sum())
    if right.shape[1] == 1:
        return np.outer(left @ terms, right)
    if left.shape[1] == 1:
        return np.outer(left, right @ terms)
    if isinstance(right, np.ndarray):
        if isinstance(left, np.ndarray):
            return products(left, terms, right)
        return np.asarray(left @ (right * terms).T)
    if isinstance(left, np.ndarray):
        return _summed(right, terms, left).T
    return np.asarray(sparse.csr_array((left * terms) @ right.T).toarray())


def _solved(derivative: Floats, pulls: Floats, is_regular: bool) -> tuple[Floats, Bools]:
    """Solve x @ derivative = pulls, and mark the lines of `pulls` that have no solution."""
    if not np.isfinite(derivative).all():
        return np.zeros_like(pulls), np.asarray(pulls.any(axis=1))
    lines = np.linalg.norm(derivative, axis=1, keepdims=True)
    lines[lines == 0] = 1
    columns = np.linalg.norm(derivative / lines, axis=0)
    columns[columns == 0] = 1
    scaled, goal = derivative / lines / columns, pulls / columns
    # Under separation a singular value is near the limit, and a residual would be all rounding.
    left, values, right = np.linalg.svd(scaled, full_matrices=False)
    kept = values > (0 if is_regular else _RANK) * values.max(initial=0)
    reached = goal @ right[kept].T
    solution = reached / values[kept] @ left[:, kept].T
    gap = np.linalg.norm(goal - reached @ right[kept], axis=1)
    return solution / lines.T, np.asarray(gap > _OPEN * np.linalg.norm(goal, axis=1))
