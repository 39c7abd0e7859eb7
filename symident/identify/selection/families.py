"""The edges that remain once known equations, and the indicators' levels, are put into a model."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import replace

import sympy

from symident.algebra import closed_forms
from symident.budget import rewrite
from symident.errors import UnsettledError
from symident.law.closed_form import quantities
from symident.law.closed_form.joint import ClosedFormLaw, State
from symident.model.arguments import components
from symident.model.expressions import Apply, Expr
from symident.model.rational import zero_set
from symident.model.spec import Spec

_LARGEST_EXPANDED = 200


class Families:
    def __init__(self, spec: Spec, equations: Sequence[tuple[str, Expr]]) -> None:
        self.spec = spec
        self.joint = ClosedFormLaw(spec)
        """The model, with each equation that can be solved for a parameter put in."""
        solved = [self._restrict(text, zero_set(side) or side) for text, side in equations]
        self.is_exact = all(solved)
        """Whether `joint` is the model itself. If not, it holds further laws."""
        if not any(solved):  # A table needs parameters only if an equation may restrict it.
            self.joint = ClosedFormLaw(spec)
            self.joint.tabled = []

    def _restrict(self, text: str, side: Expr) -> bool:
        for form in (side, _mirrored(side)):
            with contextlib.suppress(UnsettledError):
                self.joint = quantities.restricted(self.joint, text, form)
                return True
        return False

    def parents(self, name: str, levels: Mapping[str, int]) -> tuple[str, ...]:
        """Return the parents on which a node's law may depend, with some indicators at levels."""
        node = self.spec.nodes[name]
        state = {p: (sympy.Integer(levels[p]),) for p in node.parents if p in levels}
        free = [parent for parent in node.parents if parent not in state]
        if name in self.spec.distributions:
            used = self._symbols(name, state)
            matter = [p for p in free if not used.isdisjoint(components(self.spec.nodes[p]))]
        elif name in self.joint.tabled:
            matter = [parent for parent in free if self._rows_differ(name, parent, state)]
        else:
            matter = free
        # A parent that can force the node matters, whatever the formula says.
        return tuple(p for p in free if p in matter or p in self.spec.forcers(name))

    def _symbols(self, name: str, state: State) -> set[sympy.Symbol]:
        used: set[sympy.Symbol] = set()
        for argument in self.spec.distributions[name].arguments.values():
            value = self.joint.at(argument, state)
            if closed_forms.tree_size(value) <= _LARGEST_EXPANDED:
                value = rewrite.expand_mul(value)
            used |= value.free_symbols
        return used

    def _rows_differ(self, name: str, parent: str, fixed: State) -> bool:
        joint = self.joint
        for state in joint.states(joint.parents[name], fixed):
            first = {**state, parent: joint.cases(parent)[0]}
            for a, b in zip(joint.entries(name, state), joint.entries(name, first), strict=False):
                if rewrite.cancel((a - b).xreplace(joint.fixed)) != 0:
                    return True
        return False


def _mirrored(expr: Expr) -> Expr:
    """Write each odds ratio the other way round, which may be the one that has a closed form."""
    if not isinstance(expr, Apply):
        return expr
    args = expr.args[::-1] if expr.op == "either" else tuple(map(_mirrored, expr.args))
    return replace(expr, args=args)
