"""The rows of finite families, and the two ways of solving them for their parameters.

On a suitable scale, such as the log odds, many families are u = A h + c, where h is each parameter,
its logarithm or its logit. The left kernel of A gives the equations among the entries, and a left
inverse gives the parameters. Other families are ratios of polynomials, and can often be inverted.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import sympy
from sympy import Expr, Symbol, exp, log, oo

from symident import budget
from symident.algebra.atoms import Atoms, tidy
from symident.budget import rewrite
from symident.errors import UnsettledError
from symident.model.expressions import grid
from symident.model.functions import expit, probit, symbol
from symident.model.names import probability
from symident.model.spec import Spec


@dataclass(frozen=True)
class Row:
    """A node's probabilities at given levels of its parents."""

    entries: tuple[Symbol, ...]
    """Symbols whose names are queries, such as P(Y=1|X=0)."""
    formulas: tuple[Expr, ...]
    """The same, in the parameters."""
    positive: tuple[Expr, ...]
    """Whatever else the family needs to be positive."""

    @cached_property
    def parameters(self) -> set[Symbol]:
        return {s for formula in self.formulas for s in formula.free_symbols}

    def among(self, levels: Sequence[int]) -> "Row":
        """Return the row without its structural zeros, given the levels that are left."""
        entries, formulas = (
            [side[k] for k in sorted(levels)] for side in (self.entries, self.formulas)
        )
        return Row(tuple(entries), tuple(formulas), self.positive)


def free_rows(spec: Spec, name: str) -> Iterator[dict[str, int]]:
    """Yield the levels of a finite node's parents in each row that occurs, if not forced."""
    node = spec.nodes[name]
    for given in grid({parent: range(len(spec.nodes[parent].levels)) for parent in node.parents}):
        budget.check()
        if name not in spec.implied(given) and spec.possible(given):
            yield given


def family_rows(spec: Spec, name: str) -> Iterator[tuple[tuple[int, ...], Row]]:
    """Yield the levels of a finite family's parents with its row, unless dropout fixes that."""
    family, levels = spec.distributions[name], range(len(spec.nodes[name].levels))
    densities = [family.powers([sympy.Integer(level)]) for level in levels]
    partial = sympy.Tuple(*family.arguments.values()).atoms(log, sympy.Pow)
    for given in free_rows(spec, name):
        at = {symbol(parent): sympy.Integer(level) for parent, level in given.items()}
        terms = [spec.term(*item) for item in given.items()]
        names = (probability([spec.term(name, level)], terms, gap="") for level in levels)
        formulas = (
            sympy.Mul(*(sympy.Pow(base, power).xreplace(at) for base, power in density))
            for density in densities
        )
        bases = [f.args[0] for f in partial if not (f.is_Pow and f.exp.xreplace(at).is_Integer)]
        row = Row(
            tuple(Symbol(text, positive=True) for text in names),
            tuple(formulas),
            tuple(expr.xreplace(at) for expr in (*family.positive.values(), *bases)),
        )
        yield tuple(given.values()), row


@dataclass(frozen=True)
class Chart:
    """A one-to-one map from the real line onto a parameter's interval."""

    parameter: Callable[[Expr], Expr]
    low: Expr
    high: Expr


_ITSELF = Chart(lambda h: h, -oo, oo)
_POSITIVE = Chart(exp, sympy.S.Zero, oo)
_PROPORTION = Chart(lambda h: exp(h) / (1 + exp(h)), sympy.S.Zero, sympy.S.One)


@dataclass(frozen=True)
class Scale:
    """Coordinates that determine a row, and the chart of each parameter but an exponent."""

    coordinates: Callable[[Sequence[Expr]], list[Expr]]
    chart: Chart = _ITSELF
    is_logarithmic: bool = False
    """Whether the coordinates are the logarithms of those that are given."""


def _odds(row: Sequence[Expr]) -> list[Expr]:
    return [entry / row[0] for entry in row[1:]]


def _cumulative_odds(row: Sequence[Expr]) -> list[Expr]:
    return [sympy.Add(*row[:k]) / sympy.Add(*row[k:]) for k in range(1, len(row))]


SCALES = (
    Scale(lambda row: [*row[1:]]),
    Scale(_odds, _POSITIVE, is_logarithmic=True),
    Scale(_odds, _PROPORTION, is_logarithmic=True),
    Scale(lambda row: [*row[1:]], _POSITIVE, is_logarithmic=True),
    Scale(lambda row: [*row[:-1]], _POSITIVE, is_logarithmic=True),
    Scale(_cumulative_odds, _POSITIVE, is_logarithmic=True),
    Scale(lambda row: [probit(entry) for entry in row[1:]]),
    Scale(lambda row: [log(-log(entry)) for entry in row[:-1]]),
)


@dataclass(frozen=True)
class Design:
    """Rows as `matrix` h = `responses`, where h is each parameter on its chart."""

    rows: Sequence[Row]
    scale: Scale
    charts: Mapping[Symbol, Chart]
    matrix: sympy.Matrix
    responses: Sequence[Expr]
    """Each coordinate in the entries, less its constant."""

    @classmethod
    def of(cls, rows: Sequence[Row], scale: Scale) -> "Design | None":
        """Return None unless the rows are linear on this scale, with rational coefficients."""
        formulas = sympy.Tuple(*(formula for row in rows for formula in row.formulas))
        parameters = sorted(formulas.free_symbols, key=str)
        exponents = _exponents(formulas)
        charts = {s: _ITSELF if s in exponents else scale.chart for s in parameters}
        charted = {s: chart.parameter(s) for s, chart in charts.items()}
        matrix, responses = [], []
        for row in rows:
            values = scale.coordinates([formula.xreplace(charted) for formula in row.formulas])
            for value, response in zip(values, scale.coordinates(row.entries), strict=True):
                if scale.is_logarithmic:
                    value, response = _logarithm(value), log(response)
                constant, linear = rewrite.expand_mul(value).as_independent(
                    *parameters, as_Add=True
                )
                terms = linear.as_coefficients_dict() if linear != 0 else {}
                if not terms.keys() <= charts.keys() or not constant.is_real:
                    return None
                matrix.append([terms.get(s, 0) for s in parameters])
                responses.append(response - constant)
        return cls(rows, scale, charts, sympy.Matrix(matrix), responses)

    @cached_property
    def _reduced(self) -> tuple[sympy.Matrix, tuple[int, ...]]:
        """Each coordinate in terms of the first independent ones, and which those are."""
        weights, basis = self.matrix.T.rref()
        return weights, basis

    def equations(self) -> Iterator[tuple[Expr, Expr]]:
        weights, basis = self._reduced
        for j in (j for j in range(len(self.responses)) if j not in basis):
            multiple = sympy.ilcm(1, 1, *(weight.q for weight in weights[:, j]))
            left = multiple * self.responses[j]
            terms = (multiple * weights[i, j] * self.responses[k] for i, k in enumerate(basis))
            right = sympy.Add(*terms)
            if self.scale.is_logarithmic:
                left, right = exp(rewrite.expand(left)), exp(rewrite.expand(right))
            if left.has(probit, log):
                raise UnsettledError("The equations of this link are not algebraic.")
            yield left, right

    def formulas(self) -> dict[Symbol, Expr]:
        """Return the parameters, with a dummy for each that is redundant."""
        basis = self._reduced[1]
        size = len(self.charts)
        reduced, pivots = self.matrix[list(basis), :].row_join(sympy.eye(len(basis))).rref()
        solution = [sympy.Dummy(real=True) for _ in range(size)]
        for i, pivot in enumerate(pivots):
            seen = (reduced[i, size + n] * self.responses[k] for n, k in enumerate(basis))
            redundant = (reduced[i, n] * solution[n] for n in range(size) if n not in pivots)
            solution[pivot] = sympy.Add(*seen) - sympy.Add(*redundant)
        charts = self.charts.items()
        return {s: chart.parameter(h) for (s, chart), h in zip(charts, solution, strict=True)}

    def is_rational_in(self, parameter: Symbol) -> bool:
        formulas = (_without_expit(formula) for row in self.rows for formula in row.formulas)
        return all(formula.is_rational_function(parameter) for formula in formulas)


def inverted(rows: Sequence[Row]) -> tuple[dict[Symbol, Expr], list[tuple[Expr, Expr]]]:
    """Return the parameters in the entries, and the equations left over, for almost every law.

    Where some odds are a ratio of two linear functions of a parameter, they take its place. That
    is one-to-one except where a denominator vanishes.
    """
    formulas = sympy.Tuple(*(formula for row in rows for formula in row.formulas))
    exponents = _exponents(formulas)
    unknowns = {
        s: sympy.Dummy(positive=True) if s in exponents else s
        for s in sorted(formulas.free_symbols, key=str)
    }
    solution = {s: log(t) if s in exponents else t for s, t in unknowns.items()}
    meanings, pending = {}, {}
    for row in rows:
        for odds, formula in zip(_odds(row.entries), _odds(row.formulas), strict=True):
            name = sympy.Dummy(positive=True)
            meanings[name] = odds
            pending[name] = _without_expit(formula.xreplace(solution))
    parts = sympy.Tuple(*pending.values()).atoms(sympy.Function, sympy.NumberSymbol, sympy.Pow)
    if not all(part.is_Pow and part.exp.is_Integer for part in parts):
        raise UnsettledError("These families are not ratios of polynomials.")
    atoms = Atoms.holding([*pending, *pending.values()], spare=len(unknowns))
    left = list(unknowns.values())
    while left:
        name, unknown, value = _linear_step(atoms, pending, left)
        left.remove(unknown)
        pending = {u: f.xreplace({unknown: value}) for u, f in pending.items() if u != name}
        solution = {s: formula.xreplace({unknown: value}) for s, formula in solution.items()}
    equations = [(meanings[name], tidy(f).xreplace(meanings)) for name, f in pending.items()]
    return {s: tidy(formula).xreplace(meanings) for s, formula in solution.items()}, equations


def _linear_step(
    atoms: Atoms, pending: Mapping[Symbol, Expr], unknowns: Sequence[Symbol]
) -> tuple[Symbol, Symbol, Expr]:
    """Return the odds of the shortest equation that is linear in an unknown, it and its value."""
    sides = {name: atoms.ratio(name - formula).above for name, formula in pending.items()}
    for name in sorted(sides, key=lambda name: len(sides[name])):
        for unknown in unknowns:
            side, k = sides[name], atoms.position(unknown)
            if side.degrees()[k] == 1:
                return name, unknown, atoms.quotient(-side.subs({k: 0}), side.derivative(k))
    raise UnsettledError("These families cannot be solved for one parameter at a time.")


def _exponents(formulas: sympy.Tuple) -> set[Symbol]:
    """Return the parameters that occur only in exponents, and under no logarithm."""
    hidden = {f: sympy.Dummy() for f in formulas.atoms(exp, expit)}
    outside = sympy.Tuple(formulas.xreplace(hidden), *formulas.atoms(log))
    return set(formulas.free_symbols - outside.free_symbols)


def _without_expit(expr: Expr) -> Expr:
    """Write expit(x) and expit(-x) over one denominator, which then cancels from their ratio."""

    def fraction(x: Expr) -> Expr:
        return 1 / (1 + exp(-x)) if x.could_extract_minus_sign() else exp(x) / (1 + exp(x))

    return expr.replace(expit, fraction)


def _logarithm(expr: Expr) -> Expr:
    """Return the logarithm of a positive product, as a sum."""
    expr = _without_expit(expr)
    if any(factor.as_base_exp()[0].is_Add for factor in sympy.Mul.make_args(expr)):
        expr = rewrite.factor(sympy.together(expr))
    return sympy.expand_log(log(expr))
