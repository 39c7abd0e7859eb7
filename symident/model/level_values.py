"""The value of a level, inside a sympy expression.

The symbol of a node with levels stands for the position of its level, as tables and samples do.
Arithmetic needs `Node.values`, so it goes through `LevelValue` wherever the two differ.
"""

import sympy

from symident.model.functions import indicator, symbol
from symident.model.nodes import Node


class LevelValue(sympy.Function):  # type: ignore[misc]
    """LevelValue(k, v0, v1, ...) is the value at position k. It prints as its node."""

    is_real = True

    @classmethod
    def eval(cls, position: sympy.Expr, *values: sympy.Expr) -> sympy.Expr | None:
        return values[int(position)] if position.is_Number else None

    def _sympystr(self, printer: sympy.printing.printer.Printer) -> str:
        return str(printer._print(self.args[0]))

    _latex = _sympystr


def value_of(node: Node) -> sympy.Expr:
    """Return what a scalar node counts as in arithmetic."""
    if node.values == tuple(range(len(node.levels))):
        return symbol(node.name)
    return LevelValue(symbol(node.name), *map(sympy.Rational, node.values))


def label_of(node: Node) -> sympy.Expr:
    """Return what tells a node's levels apart: its number, or the position of its word."""
    return value_of(node) if node.numbers else symbol(node.name)


def is_level(node: Node, level: int) -> sympy.Expr:
    """Return the function that is 1 at one level of a node, and else 0."""
    label = label_of(node)
    return indicator(sympy.Eq(label, label.subs(symbol(node.name), level)))
