"""An expression on many rows at once, with its first and second derivatives in the parameters.

The parts of an expression that are linear in the parameters are its predictors, as in a
regression. Derivatives are carried forward in those few predictors, and only then spread over
the parameters by each predictor's design matrix. So a logistic regression costs one predictor,
however many terms it has. No code is generated from the user's text.
"""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import sympy

from symident.errors import InputError
from symident.model.level_values import LevelValue
from symident.model.monomials import symbols_in
from symident.numerics import jets
from symident.numerics.arrays import Columns, Floats
from symident.numerics.functions import FUNCTIONS, RELATIONS
from symident.numerics.jets import Jet

log_expit, log_Phi = sympy.Function("log_expit"), sympy.Function("log_Phi")
log_cloglog, log_survival = sympy.Function("log_cloglog"), sympy.Function("log_survival")
"""The logarithms of 1 - exp(-exp(x)) and of exp(-exp(x))."""

_LINKS = ("expit", "Phi", "log_expit", "log_Phi", "log_cloglog", "log_survival")
_SMALL = 10_000
"""The predictors times parameters times rows below which numpy's calls cost more than its sums."""


class Formula:
    """An expression as a list of steps, each on the results of earlier ones.

    Parameters
    ----------
    expr : sympy.Expr
        Arithmetic, comparisons and the functions of `numerics.functions`.
    index : mapping of str to int
        Each parameter's position in the vector of parameters. Any other symbol is a column.

    Attributes
    ----------
    parameters : Ints
        The positions of the parameters that occur in it.

    Examples
    --------
    >>> a, x = sympy.symbols("a x")
    >>> here = Formula(sympy.exp(a * x), {"a": 0}).on({"x": np.array([1.0, 2.0])}).at(np.zeros(1))
    >>> here.scores(2).tolist(), here.curvature(np.ones(2)).tolist()
    ([[1.0, 2.0]], [[5.0]])
    """

    def __init__(self, expr: sympy.Expr, index: Mapping[str, int]) -> None:
        self._index = index
        self._places: dict[sympy.Expr, int] = {}
        self.steps: list[tuple[str, Any, list[int]]] = []
        self.varies: list[bool] = []
        """Whether each step depends on the parameters."""
        self.predictors: list[tuple[int, list[int], list[int]]] = []
        """The step of each one's offset, its parameters, and the step of each one's column."""
        self.last = self._step(sympy.S(expr))
        self.links = [a[0] for kind, f, a in self.steps if kind == "function" and f in _LINKS]
        """The steps that are log odds or probits."""
        self.parameters = np.array(sorted({k for _, ks, _ in self.predictors for k in ks}), int)
        self.slots = [np.searchsorted(self.parameters, ks) for _, ks, _ in self.predictors]

    @property
    def is_linear(self) -> bool:
        """Whether it is a linear function of the parameters, or holds none."""
        return self.steps[self.last][0] == "predictor" or not self.varies[self.last]

    def on(self, values: Columns) -> "BoundFormula":
        """Return the formula on some rows, ready for any parameters."""
        return BoundFormula(self, values)

    def value(self, theta: Floats, values: Columns) -> Floats:
        """Return the value in each row, or one number if the formula holds no column."""
        return self.on(values).at(theta, derivatives=False).value

    def _step(self, expr: sympy.Expr) -> int:
        if expr not in self._places:
            kind, detail, args = self._read(expr)
            self.steps.append((kind, detail, args))
            self.varies.append(kind == "predictor" or any(self.varies[k] for k in args))
            self._places[expr] = len(self.steps) - 1
        return self._places[expr]

    def _read(self, expr: sympy.Expr) -> tuple[str, Any, list[int]]:
        if expr.is_Atom and not expr.is_Symbol:
            return "number", np.float64(expr), []
        linear = self._linear(expr) if self._varies(expr) else None
        if linear is not None:
            offset = self._step(linear.pop(-1, sympy.S.Zero))
            columns = [self._step(column) for column in linear.values()]
            self.predictors.append((offset, list(linear), columns))
            return "predictor", len(self.predictors) - 1, []
        if expr.is_Symbol:
            return "column", expr.name, []
        args = list(expr.args)
        if expr.is_Add:
            straight = [term for term in args if self._linear(term) is not None]
            if 1 < len(straight) < len(args):
                args = [sympy.Add(*straight), *(term for term in args if term not in straight)]
            return "function", "+", [*map(self._step, args)]
        if expr.is_Mul:
            return "function", "*", [*map(self._step, args)]
        if expr.is_Pow and expr.exp.is_Number:
            return "function", "^", [*map(self._step, args)]
        if expr.is_Pow and not self._varies(expr):
            return "plain", np.power, [*map(self._step, args)]
        if expr.is_Pow:
            exponent = expr.exp * sympy.log(expr.base, evaluate=False)
            return "function", "exp", [self._step(exponent)]
        if isinstance(expr, sympy.Piecewise) and not self._varies(expr):
            parts = [part for pair in args[:-1] for part in pair] + [args[-1].expr]
            return "plain", _select, [*map(self._step, parts)]
        if expr.is_Relational and not self._varies(expr):
            return "plain", RELATIONS[expr.rel_op], [*map(self._step, args)]
        if isinstance(expr, sympy.And | sympy.Or):
            joined = np.logical_and if isinstance(expr, sympy.And) else np.logical_or
            return "plain", joined, [self._step(args[0]), self._step(expr.func(*args[1:]))]
        if isinstance(expr, LevelValue):
            return "plain", _level_value, [*map(self._step, args)]
        if type(expr).__name__ not in FUNCTIONS:
            raise InputError(f"The expression {expr!s:.60} cannot be evaluated. Simplify it.")
        return "function", type(expr).__name__, [self._step(args[0])]

    def _varies(self, expr: sympy.Expr) -> bool:
        return any(s.name in self._index for s in symbols_in(expr))

    def _linear(self, expr: sympy.Expr) -> dict[int, sympy.Expr] | None:
        """Return each parameter's coefficient, and the rest under -1, if there is no other term."""
        if not self._varies(expr):
            return {-1: expr}
        if expr.is_Symbol:
            return {self._index[expr.name]: sympy.S.One}
        if expr.is_Add:
            total: dict[int, sympy.Expr] = {}
            for part in map(self._linear, expr.args):
                if part is None:
                    return None
                total |= {k: total[k] + c if k in total else c for k, c in part.items()}
            return total
        varying = [factor for factor in expr.args if self._varies(factor)] if expr.is_Mul else []
        inner = self._linear(varying[0]) if len(varying) == 1 else None
        if inner is None:
            return None
        scale = sympy.Mul(*(factor for factor in expr.args if factor is not varying[0]))
        return {k: sympy.Mul(scale, c, evaluate=c.is_Number) for k, c in inner.items()}


class BoundFormula:
    """A formula on given rows, with all that needs no parameter worked out."""

    def __init__(self, formula: Formula, values: Columns) -> None:
        self.formula = formula
        known: list[Floats] = []
        for (kind, detail, args), varies in zip(formula.steps, formula.varies, strict=True):
            if varies:
                known.append(np.empty(0))
            elif kind == "number":
                known.append(detail)
            elif kind == "column":
                known.append(values[detail])
            elif kind == "plain":
                known.append(detail(*(known[k] for k in args)))
            else:
                known.append(jets.apply(detail, [Jet(known[k], {}, {}) for k in args]).value)
        self._known = [Jet(_plain(value), {}, {}) for value in known]
        self._is_array = any(np.ndim(x) for x in known if np.size(x)) or bool(formula.predictors)
        self.designs = []
        for _, _, columns in formula.predictors:
            design = np.empty((len(columns), max(np.size(known[k]) for k in columns)))
            for row, k in zip(design, columns, strict=True):
                row[:] = known[k]
            self.designs.append(design)
        self._factors = [
            design[:, 0] if design.shape[1] == 1 else design for design in self.designs
        ]
        self.rows = max((np.size(value) for value in known), default=1)

    @cached_property
    def stacked(self) -> Floats | None:
        """The designs as one array over parameters, predictors and rows, if that is small."""
        shape = len(self.formula.parameters), len(self.designs), self.rows
        if not 0 < math.prod(shape) <= _SMALL:
            return None
        stacked = np.zeros(shape)
        for p, (slots, design) in enumerate(zip(self.formula.slots, self.designs, strict=True)):
            stacked[slots, p] = design
        return stacked

    def at(self, theta: Floats, derivatives: bool = True) -> "FormulaAt":
        formula, results = self.formula, list(self._known)
        for place, (kind, detail, args) in enumerate(formula.steps):
            if kind == "predictor":
                offset, parameters, _ = formula.predictors[detail]
                value = theta[parameters] @ self._factors[detail] + results[offset].value
                unit: dict[int, Any] = {detail: 1.0} if derivatives else {}
                results[place] = Jet(value, unit, {})
            elif formula.varies[place]:
                results[place] = jets.apply(detail, [results[k] for k in args])
        links = {p: partial for k in formula.links for p, partial in results[k].gradient.items()}
        jet = results[formula.last]
        if self._is_array:
            jet = Jet(np.atleast_1d(jet.value), jet.gradient, jet.hessian)
        return FormulaAt(self, jet, links)


class FormulaAt:
    """A formula's value in each row, and its derivatives in the `parameters` that it holds."""

    def __init__(self, bound: BoundFormula, jet: Jet[Floats], links: Mapping[int, Floats]) -> None:
        """`links` has the derivative of a log odds or a probit in each predictor that it holds."""
        self._bound, self._links = bound, links
        self._designs, self._slots, self._jet = bound.designs, bound.formula.slots, jet
        self.parameters = bound.formula.parameters
        self.value: Floats = jet.value
        self._hessian = jet.hessian or {}

    def scores(self, rows: int) -> Floats:
        """Return the gradient, with a column for each row."""
        total = np.zeros((len(self.parameters), rows))
        for p, partial in self._jet.gradient.items():
            total[self._slots[p]] += self._designs[p] * partial
        return total

    def curvature(self, weights: Floats) -> Floats:
        """Return the weighted sum of the rows' Hessians."""
        if (stacked := self._stacked(weights)) is not None:
            seconds = np.zeros((stacked.shape[1], *stacked.shape[1:]))
            for (p, q), second in self._hessian.items():
                seconds[p, q] = seconds[q, p] = second
            return _crossed(np.einsum("pqn,kqn->kpn", seconds * weights, stacked), stacked)
        total = np.zeros((len(self.parameters),) * 2)
        for (p, q), second in self._hessian.items():
            block = self._cross(p, q, weights * second)
            total[self._slots[p][:, None], self._slots[q]] += block
            if p != q:
                total[self._slots[q][:, None], self._slots[p]] += block.T
        return total

    def metric(self, weights: Floats, least: float) -> Floats:
        """Return the design's cross products, times each predictor's mean curvature or `least`."""
        sizes, mass = np.zeros(len(self._slots)), weights.sum()
        for p in range(len(sizes)):
            if mass and (p, p) in self._hessian:
                second = abs(self._hessian[p, p])
                second = weights @ second / mass if np.ndim(second) else second
                floor = least and least * np.mean(np.square(self._links.get(p, 1.0)))
                sizes[p] = max(second, floor)
        if (stacked := self._stacked(weights)) is not None:
            return _crossed(stacked * (sizes[:, None] * weights), stacked)
        total = np.zeros((len(self.parameters),) * 2)
        for p, slots in enumerate(self._slots):
            if sizes[p]:
                total[slots[:, None], slots] += sizes[p] * self._cross(p, p, weights)
        return total

    def _stacked(self, weights: Floats) -> Floats | None:
        return self._bound.stacked if len(weights) == self._bound.rows else None

    def _cross(self, p: int, q: int, weights: Floats) -> Floats:
        left, right = self._designs[p], self._designs[q]
        if left.shape[1] == right.shape[1]:
            return (left * (weights if left.shape[1] > 1 else weights.sum())) @ right.T
        if left.shape[1] == 1:
            return left * (right @ weights)
        return (left @ weights)[:, None] * right.T


def _plain(value: Floats) -> Floats:
    """Return an array of one number as that number, whose arithmetic is ten times as fast."""
    return np.ravel(value)[0] if np.shape(value) == (1,) else value


def _crossed(left: Floats, right: Floats) -> Floats:
    return left.reshape(len(left), -1) @ right.reshape(len(right), -1).T


def _level_value(position: Floats, *values: Floats) -> Floats:
    """Return the value at each position, and NaN where the level is missing."""
    return np.interp(position, np.arange(len(values)), values)


def _select(*parts: Floats) -> Floats:
    return np.where(parts[1], parts[0], _select(*parts[2:])) if parts[1:] else parts[0]
