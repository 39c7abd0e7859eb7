"""Check an argument about finite families that is made in their tables.

The families map parameters to tables. Each equation of the tables must vanish on that image or be a
known one, and the query and the known quantities must have the same values in both models. Then
every law of the model is one of the tables. If the two also have one dimension, then almost every
law of the model is an ordinary law of the tables (docs/lemmas/families-as-tables.md).
"""

from collections.abc import Iterable
from dataclasses import replace
from fractions import Fraction

import numpy as np
import sympy
from flint import arb, ctx, fmpq

from symident.algebra.analytic import BALLS, Point
from symident.algebra.spans import PRECISION, Span
from symident.certificates.inner import InTables
from symident.checker import closed_values, cut, exact, pairs, pieces, ranks, steps, twins
from symident.checker.core import require_nodes
from symident.checker.densities import Densities
from symident.checker.domain import Domain, vanishes
from symident.checker.findings import Basis, Grade, Motion, OneValue, WrongError, together
from symident.errors import UnsettledError
from symident.model import expressions as ex
from symident.model.document import from_document
from symident.model.expressions import Apply, Expr, Parameter
from symident.model.functions import symbol
from symident.model.queries import Query
from symident.model.query_reader import read_query
from symident.model.question import Question
from symident.model.symbolic import apply
from symident.model.tables import Layout
from symident.records import Counterexample, ResultRecord
from symident.serialize import from_builtins

_RESTATED = Basis(Grade.RANDOMISED, "", None, ("families-as-tables",))
_IN_TABLES = "the families fill their tables' equations, tested to sixty digits, and there "


@ctx.workprec(PRECISION)
def one_value(question: Question, argument: InTables, result: ResultRecord) -> OneValue:
    tables = Tables(cut.part(question, result.set_aside)[0], argument)
    found = steps.one_value(tables.question, replace(result, steps=argument.steps, set_aside=()))
    everywhere = found.everywhere and tables.is_regular
    if found.conditions or not everywhere:
        tables.require_open()
    return OneValue(_restated(found.basis), found.conditions, everywhere)


@ctx.workprec(PRECISION)
def sizes(question: Question, argument: InTables) -> ranks.Sizes:
    """Return the rank, and the number of parameters less those that no table depends on."""
    tables = Tables(question, argument)
    tables.require_open()
    found = ranks.sizes(tables.question)
    return replace(found, basis=_restated(found.basis))


def motion(question: Question, argument: InTables, result: ResultRecord) -> Motion:
    found = sizes(cut.part(question, result.set_aside)[0], argument)
    if found.moves_query is None:
        raise UnsettledError(f"the rank does not settle whether {question.query.text} moves.")
    return Motion(found.basis, found.moves_query)


@ctx.workprec(PRECISION)
def second_value(question: Question, argument: InTables, result: ResultRecord) -> Basis:
    """Check that the query has a second value at an open set of laws of the families."""
    if argument.twins is None:
        raise UnsettledError("the certificate has no second law.")
    tables = Tables(cut.part(question, result.set_aside)[0], argument)
    pair = replace(from_builtins(argument.twins, Counterexample), model=None)
    bases = [pairs.check(tables.question, pair), twins.persists(tables.question, pair)]
    tables.require_open()
    for law in pairs.read(tables.question, pair)[1:]:
        tables.require_member(law)
    return _restated(together(bases, bases[1].how))


@ctx.workprec(PRECISION)
def in_tables(question: Question, argument: InTables) -> Question:
    return Tables(question, argument).question


def _restated(basis: Basis) -> Basis:
    return together([_RESTATED, basis], _IN_TABLES + basis.how)


class Tables:
    """The question about the tables, once it is shown to hold every law of the families."""

    def __init__(self, outer: Question, argument: InTables) -> None:
        spec, self._outer = from_document(argument.model), outer
        require_nodes(outer.spec, spec)
        self._model = Densities(outer.spec)
        is_finite = all(
            [*self._model.cases(name)] == [(k,) for k in range(outer.spec.level_count(name))]
            for name in outer.spec.nodes
        )
        if outer.using or not is_finite or spec.nodes.keys() != outer.spec.nodes.keys():
            raise WrongError("the model's families cannot be written as these tables.")
        self._domain = Domain(self._model)
        self._domain.start_at({name: sympy.Float(x) for name, x in argument.point.items()})
        self._point = self._domain.point(self._domain.draw(), varying=True)

        def read(text: str) -> Expr:
            return _only_cell(read_query(spec, text, allow_latents=True))

        self._inverse = {symbol(name): read(text) for name, text in argument.parameters.items()}
        asked, cells = self._in_parameters(outer.query), [*map(read, argument.cells)]
        if len(asked) != len(cells) or not all(map(self._are_equal, asked, cells)):
            raise WrongError(f"the certificate's cells are not those of {outer.query.text}.")
        self.question = Question.read(spec, "target" if cells else outer.query.text)
        if cells:
            labels = [label for label, _ in outer.query.cells] or outer.spec.parameters
            query = Query(outer.query.text, cells=tuple(zip(labels, cells, strict=False)))
            self.question = replace(self.question, query=query)
        self.is_regular = all(map(_is_defined, cells + self._added_statements()))
        """Whether all that is written in the tables has a value at every law."""

    def _in_parameters(self, query: Query) -> list[Expr]:
        """Return the cells of a query or a statement if it names parameters, and else nothing."""
        if query.keyword == "parameters":
            return [*map(Parameter, self._outer.spec.parameters)]
        cells = [expr for _, expr in query.cells]
        has_names = any(isinstance(x, Parameter) for cell in cells for x in ex.leaves(cell))
        return cells if has_names else []

    def _added_statements(self) -> list[Expr]:
        """Match what the two models know. Return what only the tables say."""
        outer, inner = self._outer.statements, self.question.statements
        plain = {text for text, known in outer.items() if not self._in_parameters(known)}
        added = [(x.is_equation, _only_cell(x)) for text, x in inner.items() if text not in plain]
        own = [(x.is_equation, cell) for x in outer.values() for cell in self._in_parameters(x)]

        def is_among(items: Iterable[tuple[bool, Expr]], kind: bool, cell: Expr) -> bool:
            return any(kind == other and self._are_equal(cell, expr) for other, expr in items)

        is_true = all(is_among([(True, Fraction(0)), *own], *item) for item in added)
        if not (is_true and plain <= inner.keys() and all(is_among(added, *item) for item in own)):
            raise WrongError("the tables' statements are not those of the model and its families.")
        return [cell for _, cell in added]

    def require_open(self) -> None:
        """Require that the families fill an open part of the tables' laws, near each of theirs."""
        layout, count = Layout(self.question.spec), len(self._outer.knowledge.equations)
        split = pieces.split(layout, self.question.knowledge)
        rank = len(Span().plus(self._point.jet(x).gradient for x in self._entries(layout)))
        if any(layout.size - len(piece.relations) + count > rank for piece in split):
            raise UnsettledError("the families were not shown to fill their tables' equations.")
        if count:  # A known equation could keep the laws where the families fold or pinch.
            names = map(Parameter, self._outer.spec.parameters)
            has_inverse = all(
                self._are_equal(p, self._inverse.get(symbol(p.name), Fraction(0))) for p in names
            )
            if not (
                has_inverse and self.is_regular and all(map(_is_defined, self._inverse.values()))
            ):
                raise UnsettledError(
                    "the tables were not shown to give the parameters at each law."
                )

    def require_member(self, law: exact.ExactLaw) -> None:
        """Require valid parameters that give a law of the tables, and the laws near it."""
        entries, fault = self._entries(law.layout), "a twin was not shown to lie in the families."
        again = {s: closed_values.value(self._model, x) for s, x in self._inverse.items()}
        if again.keys() != set(map(symbol, self._outer.spec.parameters)):
            raise UnsettledError(fault)
        values = dict(zip(map(symbol, law.layout.names), map(_ball, law.point), strict=True))
        for s, formula in self._inverse.items():
            terms = {leaf: sympy.Dummy() for leaf in ex.leaves(formula)}
            leaves = Point(BALLS, {x: _ball(law.value(leaf)) for leaf, x in terms.items()})
            values[s] = leaves.value(ex.interpret(formula, lambda x: _number(x) or terms[x], apply))
        point = self._domain.point(values)
        is_inverse = all(vanishes(self._point.value(x.xreplace(again) - x)) for x in entries)
        is_at_law = all(
            _ball(y).overlaps(point.value(x)) for x, y in zip(entries, law.point, strict=True)
        )
        if not (
            is_inverse and is_at_law and all(point.value(x) > 0 for x in self._domain.positive)
        ):
            raise UnsettledError(fault)

    def _entries(self, layout: Layout) -> list[sympy.Expr]:
        """Return each free entry in the parameters."""
        entries = []
        for name in layout.spec.nodes:
            table = layout.tables[name]
            for cell in np.argwhere(table.index >= 0).tolist():
                state = {n: (sympy.Integer(k),) for n, k in zip(table.scope, cell, strict=True)}
                entries.append(self._model.density(name, state))
        return entries

    def _are_equal(self, left: Expr, right: Expr) -> bool:
        a, b = (self._point.value(closed_values.value(self._model, x)) for x in (left, right))
        return vanishes(a - b)


def _only_cell(query: Query) -> Expr:
    if len(query.cells) != 1:
        raise WrongError(f"the certificate has {query.text} where one number should stand.")
    return query.cells[0][1]


def _number(leaf: Expr) -> sympy.Expr | None:
    return sympy.Rational(leaf) if isinstance(leaf, Fraction) else None


def _ball(number: exact.Exact) -> arb:
    ends = exact.written(number)
    low, high = (ends, ends) if isinstance(ends, str) else ends
    return arb(fmpq(low)).union(arb(fmpq(high)))


def _is_defined(expr: Expr) -> bool:
    """Return True if each divisor, and all under a logarithm or a root, is evidently positive."""
    if not isinstance(expr, Apply):
        return True
    guarded = {"/": expr.args[1:], "log": expr.args, "sqrt": expr.args}.get(expr.op, ())
    return all(map(_is_defined, expr.args)) and all(map(_is_positive, guarded))


def _is_positive(expr: Expr) -> bool:
    if isinstance(expr, Apply):
        is_built = expr.op != "log" and all(map(_is_positive, expr.args))
        return is_built or expr.op in ("exp", "expit", "Phi")
    return expr > 0 if isinstance(expr, Fraction) else ex.is_probability(expr)
