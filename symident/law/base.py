"""What a query means under a law, in any number type.

Every probability, mean, effect of an intervention and mediated mean is one `Total` over another.
A back end supplies that one primitive and its arithmetic. The meaning of a query is written here.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Generic, NamedTuple, TypeVar

from symident.errors import InputError
from symident.model import expressions, independence, integrands
from symident.model.expressions import (
    Causal,
    Event,
    Expr,
    Integral,
    Mediated,
    Parameter,
    Prob,
    Settings,
    Variable,
)
from symident.model.independence import Parents
from symident.model.names import listing
from symident.model.spec import Spec

Number = TypeVar("Number")


class Crossing(NamedTuple):
    """The mediator and its ancestors respond to this level of a treatment, whatever `do` says."""

    treatment: str
    level: int
    mediator: str


@dataclass(frozen=True)
class Total:
    """The sum, or the integral, of an integrand times the joint density, over an event.

    Attributes
    ----------
    event : Event
        The levels that are allowed, for nodes that have levels.
    integrand : Expr
        A function of the nodes. A term that names only nodes with levels has the integrand 1,
        unless it is a mediated mean.
    at : Settings
        Nodes that are held at a value, so that their density is taken there.
    do : Settings
        Nodes that are set to a value, or to the position of a level. They have no density.
    crossing : Crossing or None
        The second world of a mediated mean.
    targets, given : tuple of str
        The conditional law that the whole ratio is computed from. A back end may leave out each
        density that `Law.nodes_of` does not list, since it cancels from the ratio.
    by_level : tuple of str
        The nodes of `do` that are set by the position of a level.
    """

    event: Event = ()
    integrand: Expr = Fraction(1)
    at: Settings = ()
    do: Settings = ()
    crossing: Crossing | None = None
    targets: tuple[str, ...] = ()
    given: tuple[str, ...] = ()
    by_level: tuple[str, ...] = ()

    @property
    def held(self) -> Settings:
        """The value, or the position of the level, of each node that is given."""
        levels = ((name, Fraction(allowed[0])) for name, allowed in self.event)
        return tuple(item for item in (*self.at, *levels) if item[0] in self.given)

    @property
    def point(self) -> Settings:
        """The values whose density is wanted, as in an odds ratio."""
        return tuple(item for item in self.at if item[0] not in self.given)

    @property
    def outcome(self) -> Event:
        """The part of the event that is not given."""
        return tuple(item for item in self.event if item[0] not in self.given)


class Ratio(NamedTuple):
    """A term of a query. It has no denominator if nothing is conditioned on."""

    above: Total
    below: Total | None


class Law(ABC, Generic[Number]):
    """The joint law of a model's nodes, on which any query has a value.

    A back end defines `constant`, `parameter` and `total`. It overrides `apply` if its numbers
    lack Python's operators, or if it has functions such as log.

    Attributes
    ----------
    parents : mapping of str to tuple of str
        Each node's parents, with the nodes in topological order.
    """

    parents: Parents

    @abstractmethod
    def constant(self, number: Fraction) -> Number:
        """Return a plain number in this back end's type."""

    @abstractmethod
    def parameter(self, name: str) -> Number:
        """Return a parameter that a family names."""

    @abstractmethod
    def total(self, total: Total) -> Number:
        """Return one sum or integral."""

    def apply(self, op: str, args: list[Number]) -> Number:
        """Apply an operator. The exponent of "^" is a whole number, made by `constant`."""
        return expressions.arithmetic(op, args)

    def conditional(self, above: Number, below: Number) -> Number:
        """Divide by the total of a condition, which is not zero."""
        return self.apply("/", [above, below])

    def value(self, expr: Expr) -> Number:
        """Compute a query's cell, or a side of a known statement."""
        return expressions.interpret(expr, self._leaf, self.apply)

    def _leaf(self, leaf: Expr) -> Number:
        if isinstance(leaf, Fraction):
            return self.constant(leaf)
        if isinstance(leaf, Parameter):
            return self.parameter(leaf.name)
        above, below = ratio_of(leaf)
        if below is None:
            return self.total(above)
        return self.conditional(self.total(above), self.total(below))

    def bearing(
        self, targets: Iterable[str], given: Iterable[str] = (), do: Collection[str] = ()
    ) -> tuple[str, ...]:
        """Return the nodes whose densities do not cancel from P(targets | given, do)."""
        return bearing(self.parents, targets, given, do)

    def nodes_of(self, total: Total) -> tuple[str, ...]:
        """Return the nodes whose densities a total must multiply."""
        return self.bearing(total.targets, total.given, dict(total.do))

    def crossed(self, total: Total) -> tuple[str, ...]:
        """Return the nodes that are drawn in the second world of a mediated mean."""
        if total.crossing is None:
            return ()
        treatment, _, mediator = total.crossing
        first = self.bearing([mediator], do=[treatment])
        second = set(self.nodes_of(total)).difference(first)
        caused = independence.closure(independence.children_of(self.parents), [treatment])
        used = {parent for name in second for parent in self.parents[name]} - {mediator}
        shared = [name for name in first if name in caused and name in used]
        if shared:
            raise InputError(
                f"{treatment} causes {listing(shared)}, which bears on both {mediator} and "
                f"{total.targets[0]}, so the model does not fix a natural effect."
            )
        return first


def bearing(
    parents: Parents, targets: Iterable[str], given: Iterable[str] = (), do: Collection[str] = ()
) -> tuple[str, ...]:
    """Return the nodes whose densities reach a target, directly or through nodes that are free."""
    parents = independence.without_edges_into(parents, do)
    held = {*given, *do}
    reach, needed = set(targets).difference(do), set[str]()
    nodes = independence.closure(parents, reach | held).difference(do)
    while more := [n for n in nodes - needed if reach & {n, *parents[n]}]:
        needed.update(more)
        reach.update(other for n in more for other in (n, *parents[n]) if other not in held)
    return tuple(name for name in parents if name in needed)


def is_tabled(spec: Spec, name: str) -> bool:
    """Say whether a node's law is a free table with finitely many entries."""
    scope = (name, *spec.nodes[name].parents)
    return name not in spec.distributions and all(spec.nodes[n].levels for n in scope)


def ratio_of(leaf: Expr) -> Ratio:
    """Write a probability, a mean or a causal effect as one total over another."""
    if isinstance(leaf, Mediated):
        return Ratio(_mediated(leaf), None)
    assert isinstance(leaf, Prob | Causal)
    integral = leaf.integral or Integral()
    event, conditions = integral.on(leaf.joint), integral.on(leaf.given)
    levels = integral.on(leaf.do) if isinstance(leaf, Causal) else ()
    do = (*((name, Fraction(level)) for name, (level,) in levels), *integral.do)
    given = (*(name for name, allowed in conditions if len(allowed) == 1), *dict(integral.given))
    named = [*dict(event), *dict(integral.point)]
    integrand = integral.integrand
    if leaf.integral:
        named += sorted(integrands.nodes_in(integrand, integral.within))
        integrand = integrands.product([integrand, integral.within])
    targets = tuple(name for name in dict.fromkeys(named) if name not in given)
    at = integral.given + integral.point
    above = Total(event, integrand, at, do, None, targets, given, tuple(dict(levels)))
    if not conditions and not integral.given and integral.within == 1:
        return Ratio(above, None)
    return Ratio(
        above, replace(above, event=conditions, integrand=integral.within, at=integral.given)
    )


def totals_in(exprs: Iterable[Expr]) -> list[Total]:
    """Return each total that `Law.value` asks for, so that a back end can compute them together."""

    def of_leaf(leaf: Expr) -> Iterator[Total]:
        if not isinstance(leaf, Fraction | Parameter):
            yield from filter(None, ratio_of(leaf))

    def joined(op: str, args: list[Iterator[Total]]) -> Iterator[Total]:
        return (total for arg in args for total in arg)

    each = [expressions.interpret(expr, of_leaf, joined) for expr in exprs]
    return list(dict.fromkeys(joined("+", each)))


def _mediated(effect: Mediated) -> Total:
    """Draw the mediator, and all before it, under one treatment; then the rest under the other."""
    return Total(
        integrand=Variable(effect.outcome, effect.outcome, effect.values),
        do=((effect.treatment, Fraction(effect.direct)),),
        crossing=Crossing(effect.treatment, effect.indirect, effect.mediator),
        targets=(effect.outcome, effect.mediator),
    )
