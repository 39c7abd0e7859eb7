"""Split the solutions of polynomial equations into pieces that can be sampled.

An irreducible polynomial that is linear in some variable, a*u + b, is solved by u = -b/a. Doing
this for each factor of each equation in turn, and following up the case a = b = 0, gives pieces
that are irreducible, have a rational parametrisation, and whose closures cover every solution.
Factors that cannot vanish inside a given product of simplices are passed over.
"""

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from flint import fmpq_mpoly

from symident import budget
from symident.algebra.polynomials import Polynomials, Terms, evaluate
from symident.algebra.quotients import coefficients, factors, product
from symident.algebra.retractions import Retraction
from symident.algebra.rings import Array, Residues, Ring
from symident.budget import processes
from symident.errors import UnsettledError

_MAX_VERTICES = 4_096
_LIGHT_TERMS = 400
_SHORT_TERMS = 200


@dataclass(frozen=True, eq=False)
class Relation:
    """slope * x[pivot] + offset = 0, in variables that are free or are later pivots."""

    pivot: int
    slope: Terms
    offset: Terms

    @cached_property
    def terms(self) -> Terms:
        return {(*m, self.pivot): c for m, c in self.slope.items()} | self.offset

    @cached_property
    def gradient(self) -> dict[int, Terms]:
        """The derivative of the left side by each variable that it holds."""
        ring = Polynomials(sorted(set[int]().union(*self.terms)))
        polynomial = ring.from_terms(self.terms)
        return {i: ring.to_terms(polynomial.derivative(k)) for k, i in enumerate(ring.numbers)}


@dataclass(frozen=True, eq=False)
class Piece:
    """An irreducible set of solutions. With nothing `solved` or retracted it is the whole space.

    Each retraction holds variables of its own. Those are the pivots of no relation.
    """

    solved: tuple[Relation, ...] = ()
    retractions: tuple[Retraction, ...] = ()

    @property
    def is_triangular(self) -> bool:
        """Whether `relations` define it, so that the variables that are no pivots are free."""
        return not self.retractions

    @property
    def relations(self) -> tuple[Relation, ...]:
        if self.retractions:
            raise UnsettledError("The restrictions cannot be solved for one table entry at a time.")
        return self.solved

    @property
    def codimension(self) -> int:
        return len(self.solved) + sum(each.codimension for each in self.retractions)

    @property
    def pivots(self) -> list[int]:
        """The variables that `complete` changes. It changes no point of the piece."""
        retracted = [i for each in self.retractions for i in each.pivots]
        return [relation.pivot for relation in self.solved] + retracted

    @property
    def involved(self) -> list[int]:
        """The variables that its equations hold."""
        held = {i for relation in self.solved for monomial in relation.terms for i in monomial}
        return sorted(held.union(*(each.block.entries for each in self.retractions)))

    def meet(self, other: "Piece") -> "Piece":
        """Return the intersection with a piece whose equations hold other variables."""
        if not set(self.involved).isdisjoint(other.involved):
            raise UnsettledError
        return Piece(self.solved + other.solved, self.retractions + other.retractions)

    @property
    def complexity(self) -> int:
        """Bound the factor by which substitution grows a polynomial's degree plus bits.

        Relations that hold none of each other's pivots are substituted at once, and only add up.
        """

        def one(terms: Terms) -> int:
            scale = math.lcm(*(c.denominator for c in terms.values()))
            norm = int(scale * sum(map(abs, terms.values())))
            return 1 + max(map(len, terms)) + norm.bit_length()

        depths: dict[int, int] = {}
        layers: Counter[int] = Counter()
        for relation in reversed(self.solved):
            inputs = (i for monomial in relation.terms for i in monomial)
            depths[relation.pivot] = 1 + max(depths.get(i, 0) for i in inputs)
            layers[depths[relation.pivot]] += one(relation.terms)
        own, before = math.prod(layers.values()), sum(x.complexity for x in self.retractions)
        is_apart = set(Piece(self.solved).involved).isdisjoint(Piece((), self.retractions).involved)
        return own + before if is_apart else own * before

    def complete(self, ring: Ring, points: Array) -> Array:
        """Return the points (a column each) with their pivots set from their free entries."""
        points = points.copy()
        for retraction in self.retractions:
            points[retraction.pivots] = retraction(ring, points)
        for relation in reversed(self.solved):
            inverse = ring.inverse(evaluate(relation.slope, ring, points))
            ratio = ring.mul(evaluate(relation.offset, ring, points), inverse)
            points[relation.pivot] = ring.reduce(-ratio)
        return points

    def measure(self, ring: Ring, points: Array, gradient: bool) -> tuple[Array, Array]:
        """Return equations as (point, row), and any derivatives as (entry, point, row).

        On the piece, the derivatives' kernel is the tangent space.
        """
        values: Array = np.empty((points.shape[1], len(self.solved)), dtype=ring.dtype)
        gradients = ring.lift(np.zeros((len(points) if gradient else 0, *values.shape), np.int64))
        for k, relation in enumerate(self.solved):
            values[:, k] = evaluate(relation.terms, ring, points)
            for i, derivative in relation.gradient.items() if gradient else ():
                gradients[i, :, k] = evaluate(derivative, ring, points)
        for retraction in self.retractions:
            gaps, slopes = retraction.measure(ring, points, gradient)
            values, gradients = np.hstack([values, gaps]), np.dstack([gradients, slopes])
        return values, gradients


def decompose(
    equations: list[fmpq_mpoly], nonzero: list[fmpq_mpoly], simplices: Sequence[Sequence[int]]
) -> list[Piece]:
    """Return the pieces of the solution set. An empty list proves that the region holds none.

    The polynomials are in the variables of the simplices, in that order. In the region, each
    simplex's are positive with a sum below one, and the polynomials in `nonzero` never vanish.
    Raises `UnsettledError` if a factor is linear in no variable, or grows too large.
    """
    numbers = [i for simplex in simplices for i in simplex]
    ring = Polynomials(numbers)
    rows = [[numbers.index(i) for i in simplex] for simplex in simplices]
    gens = ring.context.gens()
    edges = [*gens, *(1 - sum(gens[k] for k in row) for row in rows)]
    chains = _Splitter(ring, rows, len(equations)).split(equations, [*nonzero, *edges], [])
    distinct: list[_Chain] = []
    for chain in sorted(chains, key=len):
        if not any(_lies_in(chain, other) for other in distinct):
            distinct.append(chain)
    return [
        Piece(tuple(Relation(numbers[k], ring.to_terms(a), ring.to_terms(b)) for k, a, b in chain))
        for chain in distinct
    ]


def through(equations: list[fmpq_mpoly], ring: Polynomials, field: Residues, point: Array) -> Piece:
    """Return a piece of the solutions, by following only the factors that are zero at a point.

    Raises `UnsettledError` as soon as a polynomial is not short.
    """

    def vanishes(polynomial: fmpq_mpoly) -> bool:
        return not evaluate(ring.to_terms(polynomial), field, point).any()

    relations = []
    while equations := sorted(filter(len, equations), key=len):
        first, *rest = equations
        if len(first) > _SHORT_TERMS or len(equations[-1]) > _SHORT_TERMS**2:
            raise UnsettledError
        options = [factor for factor, _ in factors(first)[1] if vanishes(factor)]
        if not options:
            raise UnsettledError
        pivot, slope, offset = _linear_form(options[0])
        relations.append(Relation(ring.numbers[pivot], ring.to_terms(slope), ring.to_terms(offset)))
        equations = [_substitute(equation, pivot, slope, offset) for equation in rest]
    return Piece(tuple(relations))


_Chain = list[tuple[int, fmpq_mpoly, fmpq_mpoly]]


@dataclass(frozen=True)
class _Splitter:
    ring: Polynomials
    rows: list[list[int]]
    codimension: int

    def split(
        self, equations: list[fmpq_mpoly], nonzero: list[fmpq_mpoly], chain: _Chain
    ) -> Iterator[_Chain]:
        if any(polynomial.is_zero() for polynomial in nonzero):
            return
        equations = [equation for equation in equations if not equation.is_zero()]
        if not equations:
            yield chain
            return
        if len(chain) == self.codimension:  # Too small to be a component: another piece holds it.
            return
        first, *rest = sorted(equations, key=len)
        terms, is_long = self.ring.to_terms(first), len(first) > _LIGHT_TERMS
        parts = processes.call(_factors, terms, self.ring.numbers, heavy=is_long)
        for factor in map(self.ring.from_terms, parts):
            if self._never_zero(factor, nonzero):
                continue
            pivot, slope, offset = _linear_form(factor)
            yield from self.split(
                [_substitute(p, pivot, slope, offset) for p in rest],
                [_substitute(p, pivot, slope, offset) for p in [*nonzero, slope]],
                [*chain, (pivot, slope, offset)],
            )
            if len(chain) + 2 <= self.codimension:
                yield from self.split([slope, offset, *rest], nonzero, chain)

    def _never_zero(self, factor: fmpq_mpoly, nonzero: list[fmpq_mpoly]) -> bool:
        """A polynomial that is affine on each simplex is an average of its values at vertices."""
        budget.check()
        if any(not other.gcd(factor).is_constant() for other in nonzero):
            return True
        degrees = factor.degrees()
        rows = [[k for k in row if degrees[k]] for row in self.rows]
        rows = [row for row in rows if row]
        if math.prod(len(row) + 1 for row in rows) > _MAX_VERTICES or any(
            sum(powers[k] for k in row) > 1 for powers in factor.monoms() for row in rows
        ):
            return False
        signs = set()
        for corner in itertools.product(*([None, *row] for row in rows)):
            value = factor(*(int(k in corner) for k in range(len(degrees))))
            signs.add((value > 0) - (value < 0))
            if {1, -1} <= signs:
                return False
        return True


def _linear_form(factor: fmpq_mpoly) -> tuple[int, fmpq_mpoly, fmpq_mpoly]:
    slopes = {k: factor.derivative(k) for k, d in enumerate(factor.degrees()) if d == 1}
    if not slopes:
        raise UnsettledError
    pivot = min(slopes, key=lambda k: (len(slopes[k]), slopes[k].total_degree(), -k))
    return pivot, slopes[pivot], factor.subs({pivot: 0})


def _factors(terms: Terms, numbers: Sequence[int]) -> list[Terms]:
    ring = Polynomials(numbers)
    return [ring.to_terms(factor) for factor, _ in ring.from_terms(terms).factor()[1]]


def _substitute(
    polynomial: fmpq_mpoly, pivot: int, slope: fmpq_mpoly, offset: fmpq_mpoly
) -> fmpq_mpoly:
    """Return the numerator of a polynomial at x[pivot] = -offset / slope."""
    if polynomial.degrees()[pivot] <= 0:
        return polynomial
    result, power = polynomial * 0, polynomial.context().constant(1)
    for coefficient in coefficients(polynomial, pivot):
        result = product(result, slope) + product(coefficient, power)
        power = product(power, -offset)
    return result


def _lies_in(chain: _Chain, other: _Chain) -> bool:
    """Say whether a piece lies in the part of another where that one's slopes are not zero."""

    def vanishes(polynomial: fmpq_mpoly) -> bool:
        for relation in chain:
            polynomial = _substitute(polynomial, *relation)
        return bool(polynomial.is_zero())

    return all(
        vanishes(slope * slope.context().gen(pivot) + offset) and not vanishes(slope)
        for pivot, slope, offset in other
    )
