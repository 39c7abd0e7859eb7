"""One law of a model of tables, in any ring: its margins, a query's value, and their gradients.

The joint law is the product of the tables. An intervention puts a point mass in place of a node's
table. Every term of a query is one weighted sum of such a product, divided by another.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from fractions import Fraction
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from symident.algebra.rings import Array, Residues, Ring
from symident.checker.separation import ancestors
from symident.checker.tables.sums import Factor, Scope, contract, derivatives
from symident.errors import UnsettledError
from symident.model import expressions as ex
from symident.model.expressions import Apply, Causal, Event, Expr, Mediated, Pins, Prob
from symident.model.tables import Layout, refuse_hidden_rows

_TABULATED = 4_096

_Slope = tuple[Any, Array]
"""A number, with its derivative by each parameter."""


class Mean(NamedTuple):
    """The mean of a product of functions of single nodes, each given by its value at each level."""

    weights: tuple[tuple[str, tuple[Fraction | int, ...]], ...]
    do: Pins = ()
    effect: Mediated | None = None
    """If given, the mediator and its ancestors respond to this effect's indirect treatment."""


class Law:
    """The law with some free entries. A number is an element of the ring, and a residue an int.

    Parameters
    ----------
    layout : Layout
    ring : Ring
        Residues, or objects such as rationals, algebraic numbers, balls and polynomials. `value`
        divides, so it needs `RationalFunctions` in place of polynomials.
    point : Array
        A value for each of the layout's parameters.
    """

    def __init__(self, layout: Layout, ring: Ring, point: Array) -> None:
        self.layout, self.ring, self.point = layout, ring, point
        self._entries = np.concatenate([point, ring.array([Fraction(1), Fraction(0)])])
        self._graph = {name: table.scope[:-1] for name, table in layout.tables.items()}
        self._tables: dict[str, Array] = {}
        self._margins: dict[object, Array] = {}
        self._values: dict[Expr, Any] = {}

    @classmethod
    def random(cls, layout: Layout) -> "Law":
        """Draw a fresh prime, and a law modulo it. Known equations are ignored."""
        rng = np.random.default_rng()
        ring = Residues.random(rng)
        return cls(layout, ring, ring.draw(rng, layout.size))

    def table(self, name: str) -> Array:
        """Return the table of a node or a seen copy: an axis for each parent, then its own."""
        if name not in self._tables:
            table = self.layout.tables[name]
            array = self._entries[table.index][..., None]
            rest = self._entries[-2:-1] - self.ring.sum(array, (array.ndim - 2,))
            array[table.rest] = self.ring.reduce(rest).reshape(-1, 1)
            self._tables[name] = array[..., 0]
        return self._tables[name]

    def factors(
        self, nodes: Iterable[str], do: Pins = (), effect: Mediated | None = None
    ) -> dict[str, Factor]:
        """Return the tables of some nodes and of their ancestors. The others sum to one."""
        graph, fixed = self._graph | {name: () for name, _ in do}, dict(do)
        refuse_hidden_rows(self.layout.tables, [*fixed, *([effect.mediator] if effect else [])])
        if effect:
            second = f"`{effect.treatment}"  # No node's name holds a backtick.
            for name in _before_mediator(graph, effect):
                graph[name] = tuple(second if p == effect.treatment else p for p in graph[name])
            graph[second], fixed[second] = (), effect.indirect
        needed, factors = ancestors(graph, nodes), {}
        for name in (name for name in graph if name in needed):
            if name in fixed:
                (size,) = self.layout.shape((name.lstrip("`"),))
                table = self.ring.lift(np.eye(size, dtype=np.int64)[fixed[name]])
            else:
                table = self.table(name)
            varies = name in self.layout.spec.nodes and name not in fixed
            factors[name] = Factor((*graph[name], name), table[..., None], varies)
        return factors

    def margin(self, nodes: Scope, do: Pins = (), effect: Mediated | None = None) -> Array:
        """Return the joint table of some nodes or seen copies, with an axis for each."""
        if (nodes, do, effect) not in self._margins:
            factors = [*self.factors(nodes, do, effect).values()]
            self._margins[nodes, do, effect] = contract(self.ring, factors, nodes).array[..., 0]
        return self._margins[nodes, do, effect]

    def probability(self, event: Event, do: Pins = ()) -> Any:
        """Return the chance that each of some nodes or seen copies is at one of its levels."""
        return self.mean(self._chance(event, do))

    def mean(self, mean: Mean) -> Any:
        nodes = tuple(name for name, _ in mean.weights)
        weights = self._stacked([mean])
        if self.layout.count_cells(nodes) <= _TABULATED:
            factors = [Factor(nodes, self.margin(nodes, mean.do, mean.effect)[..., None])]
        else:
            factors = [*self.factors(nodes, mean.do, mean.effect).values()]
        total = contract(self.ring, factors + [Factor((n,), w) for n, w in weights.items()])
        return total.array.tolist()[0]

    def means_in(self, leaf: Expr) -> list[Mean]:
        """Return the mean that a term of a query is, then the one that divides it, if any."""
        if isinstance(leaf, Mediated):
            return [Mean(((leaf.outcome, leaf.values),), ((leaf.treatment, leaf.direct),), leaf)]
        if not isinstance(leaf, Prob | Causal) or leaf.integral:
            raise UnsettledError("the quantity is not a function of the model's tables.")
        do = tuple(ex.held(leaf.do).items()) if isinstance(leaf, Causal) else ()
        events = [leaf.joint, leaf.given] if leaf.given else [leaf.joint]
        return [self._chance(event, do) for event in events]

    def value(self, expr: Expr) -> Any:
        """Return a rational expression's value. Raise `ZeroDivisionError` where it has none."""
        if expr not in self._values:
            slopes = self.ring.lift(np.zeros(0, dtype=np.int64))
            self._values[expr] = self._walk(expr, lambda mean: (self.mean(mean), slopes), slopes)[0]
        return self._values[expr]

    def gradients(self, exprs: Sequence[Expr]) -> Array:
        """Return a row for each rational expression: its derivative by each parameter."""
        leaves = [x for expr in exprs for x in ex.leaves(expr) if not isinstance(x, Fraction)]
        worlds: dict[tuple[Pins, Mediated | None], list[Mean]] = {}
        for mean in dict.fromkeys(mean for leaf in leaves for mean in self.means_in(leaf)):
            worlds.setdefault((mean.do, mean.effect), []).append(mean)
        found: dict[Mean, _Slope] = {}
        for world, means in worlds.items():
            values, rows = self.differentiate(self._stacked(means), *world)
            found.update(zip(means, zip(values.tolist(), rows, strict=True), strict=True))
        rows = self.ring.lift(np.zeros((len(exprs), self.layout.size), dtype=np.int64))
        for k, expr in enumerate(exprs):
            rows[k] = self._walk(expr, found.__getitem__, rows[k])[1]
        return rows

    def differentiate(
        self, weights: Mapping[str, Array], do: Pins = (), effect: Mediated | None = None
    ) -> tuple[Array, Array]:
        """Return the means of several products of weights, and a row with each one's gradient.

        A node's weights have a row for each of its levels, and a column for each product.
        """
        ring, tables = self.ring, self.factors(weights, do, effect)
        total = contract(ring, [*tables.values(), *(Factor((n,), w) for n, w in weights.items())])
        slopes = derivatives(ring, total)
        columns = ring.lift(np.zeros((self.layout.size, total.array.size), dtype=np.int64))
        for name in (name for name, factor in tables.items() if factor.varies):
            table = self.layout.tables[name]
            slope = np.broadcast_to(slopes[tables[name]], (*table.index.shape, total.array.size))
            net = slope - slope[table.rest].reshape(*table.index.shape[:-1], 1, -1)
            columns[table.parameters] = ring.reduce(net[table.index >= 0])
        return total.array, columns.T

    def _chance(self, event: Event, do: Pins) -> Mean:
        sizes = self.layout.shape(tuple(name for name, _ in event))
        weights = [
            (name, tuple(int(k in levels) for k in range(size)))
            for (name, levels), size in zip(event, sizes, strict=True)
        ]
        return Mean(tuple(weights), do)

    def _stacked(self, means: Sequence[Mean]) -> dict[str, Array]:
        weights: dict[str, Array] = {}
        for k, mean in enumerate(means):
            for name, values in mean.weights:
                if name not in weights:
                    weights[name] = self.ring.lift(np.ones((len(values), len(means)), np.int64))
                weights[name][:, k] = self.ring.array([*map(Fraction, values)])
        return weights

    def _walk(self, expr: Expr, of_mean: Callable[[Mean], _Slope], zero: Array) -> _Slope:
        """Compute an expression with its gradient, by the sum, product and quotient rules."""
        ring = self.ring
        prime = ring.prime if isinstance(ring, Residues) else None

        def reduced(number: Any) -> Any:
            return number % prime if prime else number

        def scaled(slopes: Array, number: Any) -> Array:
            return ring.mul(slopes, np.fromiter([number], ring.dtype)) if slopes.size else slopes

        def plus(a: _Slope, b: _Slope) -> _Slope:
            return reduced(a[0] + b[0]), ring.reduce(a[1] + b[1])

        def times(a: _Slope, b: _Slope) -> _Slope:
            return reduced(a[0] * b[0]), ring.reduce(scaled(a[1], b[0]) + scaled(b[1], a[0]))

        def over(a: _Slope, b: _Slope) -> _Slope:
            (inverse,) = ring.inverse(np.fromiter([b[0]], ring.dtype)).tolist()
            return times(a, (inverse, scaled(b[1], reduced(-inverse * inverse))))

        def walk(part: Expr) -> _Slope:
            match part:
                case Fraction():
                    return ring.number(part), zero
                case Apply("either", (first, _)):
                    return walk(first)
                case Apply("^", (base, Fraction() as exponent)):
                    return reduce(times, [walk(base)] * int(exponent))
                case Apply("+" | "*" | "/" as op, args):
                    return reduce({"+": plus, "*": times, "/": over}[op], map(walk, args))
            return reduce(over, map(of_mean, self.means_in(part)))

        return walk(expr)


def _before_mediator(graph: Mapping[str, Scope], effect: Mediated) -> set[str]:
    """Return the mediator and its ancestors, none of which may be needed under both treatments."""
    first = ancestors(graph, [effect.mediator]) - {effect.treatment}
    shared = ancestors({**graph, effect.mediator: ()}, [effect.outcome]) & first
    if effect.treatment in ancestors(graph, shared - {effect.mediator}):
        raise UnsettledError("the model does not fix this natural effect.")
    return first
