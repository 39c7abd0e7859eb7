"""Eliminate the parameters that are in no family, where an equation says what they are.

In E[Y | R_Y=0] = E[Y | R_Y=1] + delta, delta is only a name for a difference of means. The equation
rules out no law, but for delta's range. So the difference takes its place in every other statement
and in the query, and no engine need know of it.
"""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import lru_cache

from symident.errors import InputError, LimitError
from symident.model import expressions as ex
from symident.model.expressions import Apply, Expr, Parameter
from symident.model.names import quoted
from symident.model.queries import Query
from symident.model.query_text import Syntax
from symident.model.restrictions import Inequality
from symident.model.spec import Spec
from symident.model.statement_reader import StatementReader

_MOST_TERMS = 20_000


@dataclass
class Definitions:
    """What a model's statements say of the parameters that are in no family."""

    spec: Spec
    values: dict[str, Expr] = field(default_factory=dict)
    """The expression for each that is eliminated. None holds such a parameter."""
    sources: dict[tuple[str, str], str] = field(default_factory=dict)
    """The parameter that an equation defines, under its statement's text and its own label."""
    linked: dict[str, frozenset[str]] = field(default_factory=dict)
    """For each that is used, the names in all the statements that such parameters join to it."""

    @property
    def left(self) -> list[str]:
        """Those that are used, and cannot be eliminated."""
        return [n for n in self.spec.intervals if n in self.linked and n not in self.values]

    def applied(self, query: Query) -> Query:
        """Return a query or a statement with the expressions in place of the parameters."""
        named = query.names.intersection(self.linked)
        if not named:
            return query
        cells, inequalities = (
            [],
            [replace(x, excess=self._in(x.excess)) for x in query.inequalities],
        )
        for label, expr in query.cells:
            if name := self.sources.get((query.text, label)):
                inequalities += self._range(name)
            else:
                cells.append((label, self._in(expr)))
        names = query.names.union(*(self.linked[name] for name in named))
        return replace(query, cells=tuple(cells), inequalities=tuple(inequalities), names=names)

    def define(self, statement: Query, label: str, difference: Expr) -> None:
        """Solve an equation for a parameter that it holds with a plain number as coefficient."""
        terms = ex.collected(self._in(difference))
        for name in self.left:
            others = {term: x for term, x in terms.items() if term != Parameter(name)}
            is_inside = any(Parameter(name) in ex.leaves(term) for term in others)
            if Parameter(name) in terms and not is_inside:
                self.values[name] = ex.sum_of(
                    {t: -x / terms[Parameter(name)] for t, x in others.items()}
                )
                self.values = {each: self._in(value) for each, value in self.values.items()}
                self.sources[statement.text, label] = name
                return

    def _in(self, expr: Expr) -> Expr:
        def leaf(term: Expr) -> Expr:
            return self.values.get(term.name, term) if isinstance(term, Parameter) else term

        if all(leaf(term) is term for term in ex.leaves(expr)):
            return expr
        substituted = ex.sum_of(ex.collected(ex.interpret(expr, leaf, _apply, lambda ratio: ratio)))
        if len(ex.leaves(substituted)) > _MOST_TERMS:
            raise LimitError(f"A parameter may stand for at most {_MOST_TERMS:,} terms.")
        return substituted

    def _range(self, name: str) -> list[Inequality]:
        (low, high), value = parameter_range(self.spec, name), self.values[name]
        ends = []
        if low is not None:
            ends.append(Inequality(f"{quoted(name)} > {low}", ex.subtract(value, low), True))
        if high is not None:
            ends.append(Inequality(f"{quoted(name)} < {high}", ex.subtract(high, value), True))
        return ends


def definitions(spec: Spec) -> Definitions:
    """Return the definitions that the statements give. One that cannot be read gives none."""
    return _definitions(spec) if spec.outside_families else Definitions(spec)


@lru_cache(maxsize=64)
def _definitions(spec: Spec) -> Definitions:
    found, outside = Definitions(spec), set(spec.outside_families)
    statements: list[Query] = []
    for text in spec.known:
        with contextlib.suppress(InputError):
            syntax = Syntax.of(text, spec.parameters)
            if not outside.isdisjoint(syntax.words):
                statements.append(StatementReader(spec, syntax).resolve())
    _link(found, statements, outside)
    equations = [(each, *cell) for each in statements if each.is_equation for cell in each.cells]
    # A plain value is the best definition, and may make another equation linear.
    for equation in sorted(equations, key=lambda each: bool(ex.nodes_named(each[2]))):
        with contextlib.suppress(InputError):
            found.define(*equation)
    return found


def _link(found: Definitions, statements: Sequence[Query], outside: set[str]) -> None:
    for statement in statements:
        names = statement.names.union(statement.nodes)
        names = names.union(*(found.linked.get(name, ()) for name in names))
        found.linked |= dict.fromkeys(names & outside, names)


def parameter_range(spec: Spec, name: str) -> tuple[Fraction | None, Fraction | None]:
    """Return the ends of the open interval that `[parameters]` gives, with None for no end."""
    if name not in spec.intervals:
        return None, None
    from symident.model.declarations import read_interval

    ends = read_interval(name, spec.intervals[name])
    low, high = (Fraction(int(end.p), int(end.q)) if end.is_finite else None for end in ends)
    return low, high


def _apply(op: str, args: list[Expr]) -> Expr:
    if op in ("log", "sqrt") and isinstance(args[0], Fraction) and args[0] <= 0:
        raise InputError(f"{op} needs a positive number, and a known parameter makes it {args[0]}.")
    if op in ex.FUNCTIONS:
        return Apply(op, tuple(args))
    return ex.power(*args) if op == "^" else ex.combine(op, *args)
