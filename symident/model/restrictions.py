"""What a model says of its law besides its graph, in any state space.

A user types these under `known`. A mechanism, an undirected edge and a seen copy as a cause are
shorthand for them, so no engine needs to know which was written.
"""

from collections.abc import Collection
from dataclasses import dataclass, field

from symident.model.expressions import Event, Expr, Names

Equation = tuple[str, Expr]
"""A statement's text, and its left side minus its right."""
Events = tuple[Event, ...]
"""The union of some disjoint events, on nodes with levels. `((),)` is the sure event."""


@dataclass(frozen=True)
class Independent:
    """`left` is independent of `right` given `given`, among the units in `context`."""

    left: Names
    right: Names
    given: Names = ()
    context: Event = ()
    text: str = field(default="", compare=False)
    """The statement as a user would type it, as in the other kinds."""

    @property
    def nodes(self) -> Names:
        return (*self.left, *self.right, *self.given, *dict(self.context))

    @property
    def ranging(self) -> Names:
        """The nodes of which it names no level, as in the other kinds."""
        return self.left + self.right + self.given


@dataclass(frozen=True)
class SameLaw:
    """P(targets | given, first) = P(targets | given, second), wherever both are defined."""

    targets: Names
    given: Names
    first: Events
    second: Events
    text: str = field(default="", compare=False)

    @property
    def nodes(self) -> Names:
        return tuple(dict.fromkeys([*self.targets, *self.given, *self.held]))

    @property
    def held(self) -> Names:
        """The nodes of which its two events name levels."""
        return tuple(dict.fromkeys(name for event in self.first + self.second for name, _ in event))

    @property
    def ranging(self) -> Names:
        return self.targets + self.given


@dataclass(frozen=True)
class NoInteraction:
    """The logarithm of P(among, given) is a sum of functions that each leave out one of `among`.

    For three nodes, the odds ratio of any two is the same at each value of the third.
    """

    among: Names
    given: Names = ()
    text: str = field(default="", compare=False)

    @property
    def nodes(self) -> Names:
        return self.among + self.given

    @property
    def ranging(self) -> Names:
        return self.nodes


Restriction = Independent | SameLaw | NoInteraction


def holds_if_idle(restriction: Restriction, idle: Collection[str]) -> bool:
    """Say whether a restriction must hold if some nodes are independent of all the others."""
    match restriction:
        case Independent(left, right):
            return any(all(name in idle for name in side) for side in (left, right))
        case SameLaw(targets, held=held):
            return all(name in idle for name in held) and not any(n in idle for n in targets)
    return any(name in idle for name in restriction.among)


def sets_apart(restriction: Restriction, names: set[str]) -> bool:
    """Say whether a restriction may forbid two of some nodes to depend on each other."""
    match restriction:
        case Independent(left, right):
            return not names.isdisjoint(left) and not names.isdisjoint(right)
        case SameLaw(targets, held=held):
            return not names.isdisjoint(targets) and not names.isdisjoint(held)
    return len(restriction.among) < 3 and not names.isdisjoint(restriction.among)


@dataclass(frozen=True)
class Inequality:
    """`excess` is above 0, or unless `is_strict` may be 0. A chain a <= x <= b gives two."""

    text: str
    excess: Expr
    is_strict: bool
