"""Write out linear identities whose coefficients are polynomials in the entries found.

A certificate names only the terms. Their relations are found here from random laws, as the checker
finds them, and each is tested at a fresh law modulo another prime.
"""

import itertools
from collections.abc import Sequence
from functools import cached_property, reduce

import numpy as np
import sympy

from symident.algebra.linear import Echelon
from symident.algebra.rings import Array, Residues
from symident.certificates import algebra, steps
from symident.checker.graph.steps import Found
from symident.checker.tables import pieces
from symident.checker.tables.entries import Entries
from symident.checker.tables.linear_identities import known_factors, unknown_factors
from symident.checker.tables.sampling import Sampler
from symident.numerics.arrays import Bools

Relation = dict[int, sympy.Expr]
"""The coefficient of each term, by its position. An entry's symbol has the entry's name."""

_MOST_ENTRIES = 6
_MOST_SQUARED = 4
_MOST_TERMS = 16


def of(model: Sampler, before: Sequence[steps.Step], step: algebra.Linear) -> list[Relation]:
    """Return a basis of a step's relations, or nothing if some coefficient is not simple."""
    if step.part is not None or len(step.terms) > _MOST_TERMS:
        return []
    found = _found(model, before)
    laws, fresh = (_Laws(model, step, found) for _ in range(2))
    if len(laws.entries) > _MOST_ENTRIES:
        return []
    kernel = Echelon.of(laws.terms(laws.draw(len(step.terms) + 2, found)).T, laws.ring)
    supports = [np.flatnonzero(kernel.kernel_vector(k)).tolist() for k in range(len(kernel.free))]
    points = laws.draw(max(map(len, supports)) * len(laws.products) + 2, np.zeros_like(found))
    terms = laws.terms(points)
    relations = [laws.relation(points, terms, support) for support in supports]
    return relations if all(each and fresh.satisfy(each) for each in relations) else []


def _found(model: Sampler, before: Sequence[steps.Step]) -> Bools:
    ledger = Found(model.question)
    entries = Entries(model.question, ledger)
    for step in before:
        if isinstance(step, steps.Algebraic) and step.reason:
            entries.add(step.reason)
        else:
            ledger.add(step)
    entries.add(algebra.Stated(()))  # This takes in what the graph's last steps found.
    return entries.found


class _Laws:
    """Laws of the model modulo one prime, as the columns of a matrix."""

    def __init__(self, model: Sampler, step: algebra.Linear, found: Bools) -> None:
        self.model, self.step = model, step
        self.first = pieces.random_law(model.layout, model.question.knowledge, model.piece)
        assert isinstance(self.first.ring, Residues)
        self.ring = self.first.ring
        one, other = self.draw(2, found).T
        self.entries: list[int] = np.flatnonzero(found & (one == other)).tolist()
        """Those found, less any that a known equation ties to an unknown."""
        self.symbols = {i: sympy.Symbol(model.layout.names[i]) for i in self.entries}

    @cached_property
    def products(self) -> list[tuple[int, ...]]:
        """What a coefficient is a combination of, by degree. A few entries may be squared."""
        repeated = self.entries * (2 if len(self.entries) <= _MOST_SQUARED else 1)
        sizes = range(len(repeated) + 1)
        every = (x for size in sizes for x in itertools.combinations(sorted(repeated), size))
        return [*dict.fromkeys(every)]

    def draw(self, count: int, shared: Bools) -> Array:
        drawn = self.ring.draw(np.random.default_rng(), len(shared), count)
        drawn = np.where(shared[:, None], self.first.point[:, None], drawn)
        return self.model.piece.complete(self.ring, drawn)

    def terms(self, points: Array) -> Array:
        """Return a row for each term."""
        model, step = self.model, self.step
        unknowns = unknown_factors(model, step, self.first, points)
        one = np.ones_like(points[0])
        held = np.array([one if x.unknown is None else unknowns[x.unknown] for x in step.terms])
        return self.ring.mul(known_factors(model, step, self.ring, points), held)

    def relation(self, points: Array, terms: Array, support: list[int]) -> Relation:
        """Find coefficients of the least degree for some terms."""
        ring, one = self.ring, np.ones_like(points[0])
        products: list[tuple[int, ...]] = []
        for _, of_degree in itertools.groupby(self.products, len):
            products += of_degree
            values = np.array([reduce(ring.mul, points[[*each]], one) for each in products])
            columns = [*itertools.product(support, Echelon.of(values.T, ring).pivots)]
            matrix = np.array([ring.mul(terms[k], values[j]) for k, j in columns])
            kernel = Echelon.of(matrix.T, ring)
            if len(kernel.free):
                break
        else:
            return {}
        vector = min(map(kernel.kernel_vector, range(len(kernel.free))), key=np.count_nonzero)
        relation = dict.fromkeys(support, sympy.S.Zero)
        for (k, j), residue in zip(columns, vector.tolist(), strict=True):
            if (number := ring.fraction(residue)) is None:
                return {}
            relation[k] += sympy.Mul(sympy.Rational(number), *map(self.symbols.get, products[j]))
        return relation if all(relation.values()) else {}

    def satisfy(self, relation: Relation) -> bool:
        point = self.first.point
        terms = self.terms(point[:, None])[:, 0].tolist()
        values = {symbol: sympy.Integer(int(point[i])) for i, symbol in self.symbols.items()}
        total = sympy.Add(*(c.xreplace(values) * terms[k] for k, c in relation.items()))
        return bool(total.p % self.ring.prime == 0)
