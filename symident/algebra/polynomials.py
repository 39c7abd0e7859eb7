"""Polynomials as plain dictionaries, which can pass between processes as FLINT's cannot."""

import operator
from collections.abc import Sequence
from fractions import Fraction
from functools import reduce

import numpy as np
from flint import fmpq_mpoly, fmpq_mpoly_ctx

from symident import budget
from symident.algebra.quotients import Quotient, product
from symident.algebra.rings import RATIONALS, Array, Objects, Ring, to_fraction

Terms = dict[tuple[int, ...], Fraction]
"""A polynomial: each monomial as its variables' numbers, repeated for powers."""


class Polynomials(Objects):
    """FLINT's rational polynomials in the variables that have these numbers."""

    def __init__(self, numbers: Sequence[int]) -> None:
        self.numbers = numbers
        self.context = fmpq_mpoly_ctx.get(("x", len(numbers)), "lex")
        super().__init__(lambda value: self.context.constant(RATIONALS.number(value)))

    def point(self, size: int) -> Array:
        """Return a vector with each variable at its number."""
        variables = dict(zip(self.numbers, self.context.gens(), strict=True))
        return np.fromiter(map(variables.get, range(size)), object)

    def from_terms(self, terms: Terms) -> fmpq_mpoly:
        return self.context.from_dict(
            {tuple(map(m.count, self.numbers)): RATIONALS.number(c) for m, c in terms.items()}
        )

    def to_terms(self, polynomial: fmpq_mpoly) -> Terms:
        terms = {}
        for powers, coefficient in polynomial.terms():
            monomial = np.repeat(self.numbers, list(map(int, powers)))
            terms[tuple(monomial.tolist())] = to_fraction(coefficient)
        return terms


class RationalFunctions(Objects):
    """Ratios of rational polynomials in some variables, in lowest terms after each sum."""

    def __init__(self, count: int) -> None:
        self.polynomials = Polynomials(range(count))
        one = self.polynomials.number(Fraction(1))
        super().__init__(lambda value: Quotient(self.polynomials.number(value), one))

    def lift(self, integers: Array) -> Array:
        return self.array([*map(Fraction, integers.ravel().tolist())]).reshape(integers.shape)

    def reduce(self, a: Array) -> Array:
        return np.asarray(np.frompyfunc(Quotient.cancelled, 1, 1)(a))


def evaluate(terms: Terms, ring: Ring, points: Array) -> Array:
    """Evaluate a polynomial at each column of `points`."""
    total = ring.array([Fraction(0)])
    for monomial, coefficient in zip(terms, ring.array(terms.values())[:, None], strict=True):
        budget.check()
        total = ring.reduce(total + reduce(ring.mul, [points[i] for i in monomial], coefficient))
    return total


def jacobian_determinant(polynomials: Sequence[Terms]) -> tuple[Fraction, list[tuple[Terms, int]]]:
    """Factor the Jacobian determinant of n polynomials in the variables 0 to n - 1."""
    size = len(polynomials)
    ring = Polynomials(range(size))
    rows = [[ring.from_terms(p).derivative(k) for k in range(size)] for p in polynomials]
    unit, factors = determinant(rows, limited=False).factor()
    return to_fraction(unit), [(ring.to_terms(f), int(power)) for f, power in factors]


def determinant(rows: list[list[fmpq_mpoly]], limited: bool) -> fmpq_mpoly:
    """Return a nonzero determinant of FLINT polynomials, by Bareiss with the shortest pivot first.

    If `limited`, give up rather than form a product that is too large.
    """
    times = product if limited else operator.mul
    sign, previous = 1, rows[0][0].context().constant(1)
    while rows:
        sizes = ((len(e), i, j) for i, row in enumerate(rows) for j, e in enumerate(row) if len(e))
        _, i, j = min(sizes)
        sign *= (-1) ** (i + j)
        top, columns = rows[i], [k for k in range(len(rows)) if k != j]
        rows = [
            [(times(row[k], top[j]) - times(row[j], top[k])) / previous for k in columns]
            for row in rows[:i] + rows[i + 1 :]
        ]
        previous = top[j]
    return sign * previous
