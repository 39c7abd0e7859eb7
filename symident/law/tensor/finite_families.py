"""A question about finite families, restated for tables and the equations that cut them out.

Rows that share a parameter are solved together: by linear algebra if they are linear on some scale,
and else, where almost every law is enough, for one parameter at a time.
"""

import contextlib
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction

import sympy
from sympy import Expr, Symbol, oo

from symident import budget
from symident.budget import rewrite
from symident.errors import InputError, UnsettledError
from symident.law.tensor import links
from symident.law.tensor.links import Design, Row, family_rows
from symident.model import expressions
from symident.model.certain_events import levels_left
from symident.model.declarations import before_reading, read_interval
from symident.model.expressions import Parameter, grid
from symident.model.functions import Phi, expit, probit, symbol, write
from symident.model.names import probability, quoted
from symident.model.queries import Query
from symident.model.query_reader import read_query, settled
from symident.model.query_text import Syntax
from symident.model.question import Question
from symident.model.spec import Spec
from symident.model.symbolic import apply
from symident.model.tables import Layout

MAX_ENTRIES = 128
"""The most free entries in the tables of all families together."""


def as_tables(question: Question, generically: bool = False) -> "Restatement | None":
    """Restate a question for the engines that work on tables.

    Parameters
    ----------
    question : Question
        Every node with a family, and each of its parents, must have levels.
    generically : bool
        Whether to accept a restatement that fails on a set of laws of measure zero. Any family
        that can be solved for one parameter at a time then has one.

    Returns
    -------
    Restatement or None
        None unless the tables can say exactly the same: the families must be linear in their
        parameters on some scale, and the tables must determine whatever the
        query and the known statements say of parameters.

    Examples
    --------
    With ``R_Y = "Bernoulli(~ Z + Y)"``, the table of R_Y gets one equation, that Y has the same
    odds ratio at each Z, and the query ``R_Y.Y`` becomes the logarithm of that ratio.
    """
    spec = question.spec
    if question.using or not all(_is_finite(spec, name) for name in spec.distributions):
        return None
    try:
        # A known equation could put every law into that set of measure zero.
        return Restatement(question, generically and not question.knowledge.equations)
    except (UnsettledError, InputError):
        return None


def with_free_parameters(question: Question) -> Question | None:
    """Restate a question for tables, with an equation that gives each entry in the parameters.

    This has just the model's laws under any link, but leaves the parameters to a search. Return
    None unless the families are finite and small, and a statement can spell their formulas.
    """
    spec = question.spec
    if spec.functions or not all(_is_finite(spec, name) for name in spec.distributions):
        return None
    try:
        _refuse_large(spec)
        _refuse_rows_of_experiments(question)
        rows = [*_uncertain_rows(spec)]
        known = [
            f"{write(entry)} = {write(formula)}"
            for row in rows
            for entry, formula in zip(row.entries[1:], row.formulas[1:], strict=True)
        ]
        limits = (e for row in rows for e in row.positive if not _is_implied(e, row))
        known += [f"{write(limit)} > 0" for limit in limits if not limit.is_positive]
        tables = _without_families(spec, (), ())
        intervals = dict.fromkeys(spec.parameters, "(-inf, inf)") | dict(spec.intervals)
        for name in _coefficients(spec, rows):  # Intervals pass through a logarithm both ways.
            intervals[f"exp.{len(intervals)}"] = "(0, inf)"
            known.insert(0, f"{write(symbol(name))} = log(`exp.{len(intervals) - 1}`)")
        texts = dict.fromkeys([*known, *spec.known, *tables.known])
        known = [Syntax.of(text, spec.parameters).text for text in texts]
        tables = replace(tables, known=tuple(known), intervals=intervals, parameters=(*intervals,))
        if question.query.keyword != "parameters":
            return question.on(tables)
        each = [Question.read(tables, quoted(name)) for name in spec.parameters]
    except (UnsettledError, InputError):
        return None
    cells = tuple(zip(spec.parameters, (one.query.cells[0][1] for one in each), strict=True))
    return replace(each[0], query=Query(question.query.text, cells=cells))


class Restatement:
    """The same question, about a model with no families.

    Attributes
    ----------
    question : Question
        Its known statements include the families' zeros, and their `equations`. A query that
        names parameters keeps its text and labels, but its cells are in the tables, so that text
        cannot be read again on this model.
    equations : list of str
        Those that cut the families out of the tables.
    definitions : tuple of str
        If the query names parameters, each of its cells as an equation in the entries.
    cells : tuple of str
        The right sides of those equations.
    is_exact : bool
        Whether the two models have the same laws. If not, ranges of parameters make the user's
        model an open part of this one: what holds at almost every law here holds there too, but
        a second law may lie outside it, and bounds may be too wide.
    holds_everywhere : bool
        Whether every law of the user's model is one of this, and not just almost every law.
    """

    def __init__(self, question: Question, generically: bool) -> None:
        spec = self._spec = question.spec
        self.is_exact = self.holds_everywhere = True
        self.equations: list[str] = []
        self._formulas: dict[Symbol, Expr] = {}
        """Each parameter in the entries, and in dummies for whatever those leave open."""
        _refuse_large(spec)
        _refuse_rows_of_experiments(question)
        self._rows = [*_uncertain_rows(spec)]
        for rows in _sharing_parameters(self._tie(self._rows)):
            self._solve(rows, generically)
        tables = _without_families(spec, [*self._known(question)], self.equations)
        written = self._cells(question.query)
        self.cells = tuple(written.values())
        self.definitions = tuple(f"{label} = {text}" for label, text in written.items())
        self.question = Question.read(tables, "target" if written else question.query.text)
        if written:
            exprs = (
                read_query(tables, t, allow_latents=True).cells[0][1] for t in written.values()
            )
            cells = tuple(zip(written, exprs, strict=True))
            self.question = replace(self.question, query=Query(question.query.text, cells=cells))

    def parameters_at(self, entries: Mapping[str, Fraction]) -> dict[str, str] | None:
        """Return the parameters, and the entries with no family, at a law that is named in full.

        Return None if a value has no exact form. Unless `is_exact`, it may lie outside its range.
        """
        at: dict[Symbol, Expr] = {}
        for row in self._rows:
            rest = 1 - sum(entries.get(entry.name, 0) for entry in row.entries)
            at |= {entry: sympy.Rational(entries.get(entry.name, rest)) for entry in row.entries}
        values = {}
        for name in self._spec.parameters:
            value = self._formula(name).xreplace(at)
            if value.has(probit):
                return None
            values[name] = write(sympy.logcombine(value))
        replaced = {entry.name for entry in at}
        return values | {name: str(x) for name, x in entries.items() if name not in replaced}

    def inverse(self) -> dict[str, str]:
        """Return each parameter that has a formula in the entries. A redundant one is put at 0."""
        written = {}
        for name in self._spec.parameters:
            text = write(self._formula(name))
            with contextlib.suppress(InputError):  # A query has no probit, and no cube root.
                read_query(self.question.spec, text, allow_latents=True)
                written[name] = text
        return written

    def _formula(self, name: str) -> Expr:
        formula = self._formulas.get(symbol(name), sympy.S.Zero)
        return formula.xreplace(dict.fromkeys(formula.atoms(sympy.Dummy), sympy.S.Zero))

    def _known(self, question: Question) -> Iterator[str]:
        """Yield the known statements, with the tables in place of any parameter."""
        spec = self._spec
        in_no_family = spec.intervals.keys() - (set(spec.parameters) - set(spec.free_parameters))
        for text, statement in question.statements.items():
            if not _has_parameters(spec, statement):
                yield text
            elif statement.names & in_no_family:
                raise UnsettledError(f"{text} joins a family's parameter to one that is in none.")
            elif statement.is_equation:
                yield from (f"{self._write(difference)} = 0" for _, difference in statement.cells)
            elif statement.restricts:
                for each in statement.inequalities:
                    yield f"{self._write(each.excess)} {'>' if each.is_strict else '>='} 0"
            else:
                yield from self._cells(statement).values()

    def _cells(self, query: Query) -> dict[str, str]:
        return {label: self._write(e) for label, e in _cells_with_parameters(self._spec, query)}

    def _write(self, expr: expressions.Expr) -> str:
        """Write arithmetic on parameters and probabilities as a query about the tables."""
        value = expressions.interpret(expr, self._leaf, apply)
        if value.has(sympy.Dummy):
            value = rewrite.expand(value)
        if value.has(sympy.Dummy, probit):
            raise UnsettledError("The tables give no formula for these parameters.")
        return write(value)

    def _leaf(self, leaf: expressions.Expr) -> Expr:
        if isinstance(leaf, Fraction):
            return sympy.Rational(leaf)
        if isinstance(leaf, Parameter) and leaf.name in self._spec.free_parameters:
            return symbol(leaf.name)
        if isinstance(leaf, Parameter):
            return self._formulas.get(symbol(leaf.name), sympy.Dummy())
        if isinstance(leaf, expressions.Prob) and not leaf.integral:
            sides = [leaf.event, leaf.given]
            if all(len(levels) == 1 for side in sides for _, levels in side):
                event, given = ([self._spec.term(name, k) for name, (k,) in side] for side in sides)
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
            declared = self._spec.intervals.get(s.name)
            low, high = read_interval(s.name, declared) if declared else (-oo, oo)
            # With p^2 for p, say, the tables do not put p on its chart, so its range must.
            is_forced = formula.is_rational_function() and design.is_rational_in(s)
            if not is_forced and not chart.low <= low < high <= chart.high:
                raise UnsettledError(f"The tables do not determine the sign of {s}.")
            is_entry = any(s in row.formulas for row in design.rows)
            taken = (0, 1) if is_entry else (chart.low, chart.high)
            self.is_exact &= bool(low <= taken[0] and taken[1] <= high)
        charted = {s: chart.parameter(s) for s, chart in design.charts.items()}
        limits = {e for row in self._rows for e in row.positive if not _is_implied(e, row)}
        for limit in (limit for limit in limits if limit.has(*formulas)):
            self.is_exact &= bool(sympy.together(limit.xreplace(charted)).is_positive)
        self._formulas |= formulas


def _is_implied(limit: Expr, row: Row) -> bool:
    """Say whether a limit has the sign of an entry, as the gap between two ordinal cuts has."""
    gap = 1 - sympy.exp(-limit)
    return limit in row.formulas or any((formula / gap).is_positive for formula in row.formulas)


def _uncertain_rows(spec: Spec) -> Iterator[Row]:
    """Yield each row of each family that leaves a choice, with only the levels that can occur."""
    for name in spec.distributions:
        node = spec.nodes[name]
        for given, row in family_rows(spec, name):
            levels = levels_left(node, dict(zip(node.parents, given, strict=True)))
            if len(levels) > 1:
                yield row.among(levels)


def _coefficients(spec: Spec, rows: Sequence[Row]) -> list[str]:
    """Return the parameters that occur only inside links."""
    formulas = sympy.Tuple(*(formula for row in rows for formula in row.formulas))
    hidden = dict.fromkeys(formulas.atoms(sympy.exp, expit, Phi), sympy.Dummy())
    inside = formulas.free_symbols - formulas.xreplace(hidden).free_symbols
    return [name for name in spec.parameters if symbol(name) in inside]


def _refuse_large(spec: Spec) -> None:
    nodes = (spec.nodes[name] for name in spec.distributions)
    widths = (len(node.levels) - 1 for node in nodes for _ in links.free_rows(spec, node.name))
    if any(count > MAX_ENTRIES for count in itertools.accumulate(widths)):
        raise UnsettledError(f"The families' tables have more than {MAX_ENTRIES} entries.")


def _refuse_rows_of_experiments(question: Question) -> None:
    """No equation can be written on a row that only an intervention reaches."""
    spec = question.spec
    do = Layout.of(question).intervened if spec.has_other_zeros and not spec.undeclared else ()
    for node in (spec.nodes[name] for name in spec.distributions if do):
        for given in grid({parent: range(spec.level_count(parent)) for parent in node.parents}):
            is_new = spec.possible(given, do) and not spec.possible(given)
            if is_new and len(levels_left(node, given)) > 1:
                raise UnsettledError(f"An intervention reaches a new row of {node.name}'s family.")


def _without_families(spec: Spec, known: Sequence[str], equations: Sequence[str]) -> Spec:
    """Return the model of tables. Each family's zeros become statements, as a file has them."""
    bare, zeros = before_reading(spec).without_families(), []
    nodes = dict(bare.nodes)
    for name in spec.distributions:
        nodes[name] = replace(nodes[name], copies=(), undrawn=())  # Its rows are tied already.
        for when, level in spec.nodes[name].zeros:
            event = [spec.term(*item) for item in (*when, (name, level))]
            zeros.append(f"{probability(event, gap='')} = 0")
    return settled(replace(bare, nodes=nodes, known=(*known, *zeros, *equations), values={}))


def _sharing_parameters(rows: Sequence[Row]) -> list[list[Row]]:
    """Return the groups of rows that parameters link, each in the order given."""
    groups: list[set[Symbol]] = []
    for row in rows:
        linked = [group for group in groups if group & row.parameters]
        groups = [group for group in groups if group not in linked]
        groups.append(row.parameters.union(*linked))
    return [[row for row in rows if row.parameters <= group] for group in groups]


def names_parameters(question: Question) -> bool:
    """Say whether the query, or anything that is known, names a family's parameter."""
    queries = (question.query, *question.statements.values())
    return any(_has_parameters(question.spec, query) for query in queries)


def _has_parameters(spec: Spec, query: Query) -> bool:
    own = set(spec.parameters).difference(spec.free_parameters)
    if query.keyword == "parameters":
        return bool(own)
    leaves = (leaf for expr in query.expressions for leaf in expressions.leaves(expr))
    return any(isinstance(leaf, Parameter) and leaf.name in own for leaf in leaves)


def _is_finite(spec: Spec, name: str) -> bool:
    node = spec.nodes[name]
    positions = [(k,) for k in range(len(node.levels))]
    has_levels = all(spec.nodes[other].levels for other in (name, *node.parents))
    return has_levels and list(spec.distributions[name].points) == positions


def _cells_with_parameters(spec: Spec, query: Query) -> tuple[tuple[str, expressions.Expr], ...]:
    """Return a query's cells if it names parameters, and else nothing."""
    if query.keyword == "parameters":
        return tuple((name, Parameter(name)) for name in spec.parameters)
    return query.cells if _has_parameters(spec, query) else ()
