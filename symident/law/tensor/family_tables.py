"""The equations that finite families put on their tables, and their parameters in the entries.

Rows that share a parameter are solved together: by linear algebra if they are linear on some scale,
and else, where almost every law is enough, for one parameter at a time.
"""

import itertools
from collections.abc import Mapping, Sequence
from fractions import Fraction

import sympy
from sympy import Expr, Symbol, oo

from symident import budget
from symident.budget import rewrite
from symident.errors import UnsettledError
from symident.law.integrands import apply
from symident.law.tensor import links
from symident.law.tensor.links import Design, Row, family_rows
from symident.model import expressions
from symident.model.declarations import read_interval
from symident.model.functions import probit, symbol, write
from symident.model.names import probability
from symident.model.spec import Spec

MAX_ENTRIES = 128
"""The most free entries in the tables of all families together."""


class FamilyTables:
    """A model's finite families as tables. Raises `UnsettledError` if they cannot be.

    Attributes
    ----------
    equations : list of str
        Equations in the entries, whose solutions are the families' tables.
    is_exact : bool
        Whether every solution is reached by parameters within their ranges.
    holds_everywhere : bool
        Whether the equations and the parameters' formulas hold at every law, and not only at
        almost every one. It is true unless `generically` allows otherwise.
    """

    def __init__(self, spec: Spec, generically: bool) -> None:
        self.spec = spec
        self.equations: list[str] = []
        self.is_exact = True
        self.holds_everywhere = True
        self._formulas: dict[Symbol, Expr] = {}
        """Each parameter in the entries, and in dummies for whatever those leave open."""
        every = (row for name in spec.distributions for _, row in family_rows(spec, name))
        self._rows = list(itertools.islice(every, MAX_ENTRIES + 1))
        if sum(len(row.entries) - 1 for row in self._rows) > MAX_ENTRIES:
            raise UnsettledError(f"The families' tables have more than {MAX_ENTRIES} entries.")
        for rows in _sharing_parameters(self._tie(self._rows)):
            self._solve(rows, generically)

    def write(self, expr: expressions.Expr) -> str:
        """Write arithmetic on parameters and probabilities as a query about the tables."""
        value = expressions.interpret(expr, self._leaf, apply)
        if value.has(sympy.Dummy):
            value = rewrite.expand(value)
        if value.has(sympy.Dummy, probit):
            raise UnsettledError("The tables give no formula for these parameters.")
        return write(value)

    def parameters_at(self, entries: Mapping[str, Fraction]) -> dict[str, str] | None:
        """Return the parameters, and the entries with no family, at a law that is named in full."""
        at: dict[Symbol, Expr] = {}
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
                event, given = ([self.spec.term(name, k) for name, (k,) in side] for side in sides)
                return Symbol(probability(event, given, gap=""), positive=True)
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

    def _solve(self, rows: Sequence[Row], generically: bool) -> None:
        """Find the equations and the parameters of rows that share parameters."""
        for scale in links.SCALES:
            budget.check()
            design = Design.of(rows, scale)
            if design:
                self._solve_linear(design)
                return
        if not generically:
            raise UnsettledError("These families are linear in their parameters on no scale.")
        formulas, equations = links.inverted(rows)
        for left, right in equations:
            self._equate(left, right)
        self._formulas |= formulas
        self.is_exact = self.holds_everywhere = False

    def _solve_linear(self, design: Design) -> None:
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
            is_entry = any(s in row.formulas for row in design.rows)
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
