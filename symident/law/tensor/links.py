"""The equations that finite families put on their tables, and their parameters in the entries.

On a suitable scale, such as the log odds, the rows of a family's table are u = A h + c, where h is
each parameter, its logarithm or its logit. The left kernel of A gives the equations, and a left
inverse gives the parameters. Nodes that share a parameter are solved together.
"""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import sympy
from sympy import Expr, Symbol, exp, log, oo

from symident import budget
from symident.budget import rewrite
from symident.errors import UnsettledError
from symident.model import expressions
from symident.model.declarations import read_interval
from symident.model.functions import FUNCTIONS, expit, probit, symbol, write
from symident.model.names import probability
from symident.model.spec import Spec

MAX_ROWS = 256
"""The most rows in the tables of all families together."""

_OPERATIONS = {
    **FUNCTIONS,
    "+": sympy.Add,
    "*": sympy.Mul,
    "/": lambda a, b: a / b,
    "^": sympy.Pow,
}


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


def family_rows(spec: Spec, name: str) -> Iterator[tuple[tuple[int, ...], Row]]:
    """Yield the levels of a finite family's parents with its row, unless dropout fixes that."""
    node, family = spec.nodes[name], spec.distributions[name]
    levels = range(len(node.levels))
    densities = [family.powers([sympy.Integer(level)]) for level in levels]
    partial = sympy.Tuple(*family.arguments.values()).atoms(log, sympy.Pow)
    for cell in itertools.product(*(range(len(spec.nodes[p].levels)) for p in node.parents)):
        budget.check()
        given = dict(zip(node.parents, cell, strict=True))
        if not all(spec.possible({**given, name: level}) for level in levels):
            continue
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
        yield cell, row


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


_SCALES = (
    Scale(lambda row: [*row[1:]]),
    Scale(_odds, _POSITIVE, is_logarithmic=True),
    Scale(_odds, _PROPORTION, is_logarithmic=True),
    Scale(lambda row: [*row[1:]], _POSITIVE, is_logarithmic=True),
    Scale(lambda row: [*row[:-1]], _POSITIVE, is_logarithmic=True),
    Scale(lambda row: [probit(entry) for entry in row[1:]]),
    Scale(lambda row: [log(-log(entry)) for entry in row[:-1]]),
)


class FamilyTables:
    """A model's finite families as tables. Raises `UnsettledError` if they cannot be.

    Attributes
    ----------
    equations : list of str
        Equations in the entries, whose solutions are the families' tables.
    is_exact : bool
        Whether every solution is reached by parameters within their ranges.
    """

    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        self.equations: list[str] = []
        self.is_exact = True
        self._formulas: dict[Symbol, Expr] = {}
        """Each parameter in the entries, and in dummies for whatever those leave open."""
        every = (row for name in spec.distributions for _, row in family_rows(spec, name))
        self._rows = list(itertools.islice(every, MAX_ROWS + 1))
        if len(self._rows) > MAX_ROWS:
            raise UnsettledError(f"The families have more than {MAX_ROWS} rows.")
        for rows in _sharing_parameters(self._tie(self._rows)):
            self._solve(rows)

    def write(self, expr: expressions.Expr) -> str:
        """Write arithmetic on parameters and probabilities as a query about the tables."""
        value = expressions.interpret(expr, self._leaf, lambda op, args: _OPERATIONS[op](*args))
        if value.has(sympy.Dummy):
            value = rewrite.expand(value)
        if value.has(sympy.Dummy, probit):
            raise UnsettledError("The tables give no formula for these parameters.")
        return write(value)

    def parameters_at(self, entries: Mapping[str, Fraction]) -> dict[str, str] | None:
        """Return the parameters, and the entries with no family, at a law that is named in full."""
        at = {}
        for row in self._rows:
            rest = 1 - sum(entries.get(entry.name, 0) for entry in row.entries)
            at |= {entry: sympy.Rational(entries.get(entry.name, rest)) for entry in row.entries}
        values = {}
        for name in self.spec.parameters:
            formula = self._formulas.get(symbol(name), sympy.S.Zero)
            value = formula.xreplace(at | dict.fromkeys(formula.atoms(sympy.Dummy), sympy.S.Zero))
            if value.has(probit):
                return None
            values[name] = write(sympy.logcombine(value))
        replaced = {entry.name for entry in at}
        return values | {name: str(x) for name, x in entries.items() if name not in replaced}

    def _leaf(self, leaf: expressions.Expr) -> Expr:
        if isinstance(leaf, Fraction):
            return sympy.Rational(leaf)
        if isinstance(leaf, expressions.Parameter):
            return self._formulas.get(symbol(leaf.name), sympy.Dummy())
        if isinstance(leaf, expressions.Prob) and not leaf.integral:
            sides = [leaf.event, leaf.given]
            if all(len(levels) == 1 for side in sides for _, levels in side):
                terms = ([self.spec.term(name, k) for name, (k,) in side] for side in sides)
                return Symbol(probability(*terms, gap=""), positive=True)
        raise UnsettledError("Only plain probabilities can be written beside parameters.")

    def _tie(self, rows: Sequence[Row]) -> list[Row]:
        """State which rows are constant or repeat another, and return the rest."""
        distinct: dict[tuple[Expr, ...], Row] = {}
        for row in rows:
            if any(formula.is_number and not formula.is_positive for formula in row.formulas):
                raise UnsettledError("A table holds only probabilities strictly between 0 and 1.")
            first = distinct.setdefault(row.formulas, row)
            if first is not row or not row.parameters:
                values = first.entries if row.parameters else row.formulas
                for entry, value in zip(row.entries[1:], values[1:], strict=True):
                    self._equate(entry, value)
        return [row for row in distinct.values() if row.parameters]

    def _equate(self, left: Expr, right: Expr) -> None:
        self.equations.append(f"{write(left)} = {write(right)}")

    def _solve(self, rows: Sequence[Row]) -> None:
        """Find the equations and the parameters of rows that share parameters."""
        for scale in _SCALES:
            budget.check()
            if (design := _Design.of(rows, scale)) is not None:
                break
        else:
            raise UnsettledError("These families are linear in their parameters on no scale.")
        for left, right in design.equations():
            self._equate(left, right)
        formulas = design.formulas()
        for s, formula in formulas.items():
            chart = design.charts[s]
            declared = self.spec.intervals.get(s.name)
            low, high = read_interval(s.name, declared) if declared else (-oo, oo)
            # With p^2 for p, say, the tables do not put p on its chart, so its range must.
            is_forced = formula.is_rational_function() and design.is_rational_in(s)
            if not is_forced and not chart.low <= low < high <= chart.high:
                raise UnsettledError(f"The tables do not determine the sign of {s}.")
            is_entry = any(s in row.formulas for row in rows)
            taken = (0, 1) if is_entry else (chart.low, chart.high)
            self.is_exact &= bool(low <= taken[0] and taken[1] <= high)
        charted = {s: chart.parameter(s) for s, chart in design.charts.items()}
        limits = {e for row in self._rows for e in row.positive if e not in row.formulas}
        for limit in (limit for limit in limits if limit.has(*formulas)):
            self.is_exact &= bool(sympy.together(limit.xreplace(charted)).is_positive)
        self._formulas |= formulas


def _sharing_parameters(rows: Sequence[Row]) -> list[list[Row]]:
    """Return the groups of rows that parameters link, each in the order given."""
    groups: list[set[Symbol]] = []
    for row in rows:
        linked = [group for group in groups if group & row.parameters]
        groups = [group for group in groups if group not in linked]
        groups.append(row.parameters.union(*linked))
    return [[row for row in rows if row.parameters <= group] for group in groups]


@dataclass(frozen=True)
class _Design:
    """Rows as `matrix` h = `responses`, where h is each parameter on its chart."""

    rows: Sequence[Row]
    scale: Scale
    charts: Mapping[Symbol, Chart]
    matrix: sympy.Matrix
    responses: Sequence[Expr]
    """Each coordinate in the entries, less its constant."""

    @classmethod
    def of(cls, rows: Sequence[Row], scale: Scale) -> "_Design | None":
        """Return None unless the rows are linear on this scale, with rational coefficients."""
        formulas = sympy.Tuple(*(formula for row in rows for formula in row.formulas))
        parameters = sorted(formulas.free_symbols, key=str)
        hidden = {f: sympy.Dummy() for f in formulas.atoms(exp, expit)}
        outside = sympy.Tuple(formulas.xreplace(hidden), *formulas.atoms(log)).free_symbols
        charts = {s: scale.chart if s in outside else _ITSELF for s in parameters}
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
