"""The tables of a categorical missingness model as expressions, and the values that it knows.

A known equation carries over to the coarse model if it fixes one parameter. One that only ties the
mechanism's parameters together leaves the face-value likelihood as it is. One on the indicators of
a mechanism that need not be car bears only on whether it is. Any other is refused, since the
estimate would be that of a wider model than the user's.
"""

import itertools
from collections.abc import Iterator, Mapping
from fractions import Fraction
from typing import Any

import sympy

from symident.errors import InputError
from symident.model import expressions
from symident.model.arguments import components
from symident.model.functions import symbol
from symident.model.query_reader import read_knowledge
from symident.model.tables import Layout

Cell = Mapping[str, int]

_OPERATORS = {"+": sympy.Add, "*": sympy.Mul, "^": sympy.Pow, "/": lambda a, b: a / b}


class Entries:
    """Each entry of each node's table, as an expression in the parameters."""

    def __init__(self, layout: Layout) -> None:
        self.layout, self.spec = layout, layout.spec
        self.free = [symbol(name.replace("`", "")) for name in layout.names]

    def entry(self, name: str, cell: Cell) -> Any:
        table, law = self.layout.tables[name], self.spec.distributions.get(name)
        row = table.index[tuple(cell[parent] for parent in table.scope[:-1])].tolist()
        if law and max(row) >= 0:
            at = {components(self.spec.nodes[p])[0]: sympy.Integer(cell[p]) for p in table.scope}
            powers = law.powers([sympy.Integer(cell[name])])
            return sympy.Mul(*(sympy.Pow(base, e).xreplace(at) for base, e in powers))
        if cell[name] == table.reference:
            return 1 - sympy.Add(*(self.free[i] for i in row if i >= 0))
        return self.free[row[cell[name]]] if row[cell[name]] >= 0 else sympy.S.Zero

    def table(self, name: str) -> dict[tuple[int, ...], Any]:
        scope = self.layout.tables[name].scope
        return {tuple(cell.values()): self.entry(name, cell) for cell in self.cells(scope)}

    def cells(self, names: tuple[str, ...]) -> Iterator[dict[str, int]]:
        for levels in itertools.product(*map(range, self.layout.shape(names))):
            yield dict(zip(names, levels, strict=True))

    def parameters(self, names: tuple[str, ...]) -> list[Any]:
        used = set().union(*(e.free_symbols for name in names for e in self.table(name).values()))
        return [x for x in (*map(symbol, self.spec.parameters), *self.free) if x in used]


def known_values(
    tables: Entries, target: Entries, at_random: bool
) -> tuple[dict[Any, Any], list[str]]:
    """Return the parameters that the known equations fix, and whatever else is known.

    A parameter of the mechanism may be fixed in terms of others. `target` has the tables that give
    the law of the variables, and `at_random` says that the mechanism is car whatever is known.
    """
    spec = tables.spec
    if not spec.known:
        return {}, []
    knowledge = read_knowledge(spec)
    mechanism = set(tables.parameters(spec.indicators))
    own = set(target.parameters(tuple(set(target.spec.nodes) - set(spec.indicators))))
    fixed: dict[Any, Any] = {}
    unused = [quantity.text for quantity in knowledge.quantities]
    for text, difference in knowledge.equations:
        side = _written(tables, difference).xreplace(fixed)
        named = side.free_symbols
        nodes = {name for event in expressions.events(difference) for name, _ in event}
        apart = bool(named) and named <= mechanism - own
        linear = [x for x in sorted(named, key=str) if side.diff(x).is_Rational and side.diff(x)]
        if linear and (apart or (len(named) == 1 and named <= own)):
            root = {linear[0]: -side.xreplace({linear[0]: sympy.S.Zero}) / side.diff(linear[0])}
            fixed = {x: value.xreplace(root) for x, value in fixed.items()} | root
        elif apart or (nodes & {*spec.indicators} and not at_random):
            unused.append(text)
        elif side != 0:
            raise InputError(
                f"The known equation {text} has no coarse form: it must give a new value to one "
                "parameter, or to one entry of a table. Write the "
                "restricted law under [model] in a coarse file."
            )
    return fixed, unused


def _written(tables: Entries, expr: expressions.Expr) -> Any:
    """Write a quantity in the parameters. It is NaN unless it is arithmetic on table entries."""
    if isinstance(expr, Fraction):
        return sympy.Rational(expr)
    if isinstance(expr, expressions.Parameter):
        return symbol(expr.name)
    if isinstance(expr, expressions.Apply) and expr.op in _OPERATORS:
        return _OPERATORS[expr.op](*(_written(tables, arg) for arg in expr.args))
    if isinstance(expr, expressions.Prob) and len(expr.event) == 1:
        ((name, levels),) = expr.event
        cell = {parent: at[0] for parent, at in expr.given if len(at) == 1}
        if len(cell) == len(expr.given) and cell.keys() == {*tables.layout.tables[name].scope[:-1]}:
            return sympy.Add(*(tables.entry(name, cell | {name: level}) for level in levels))
    return sympy.nan
