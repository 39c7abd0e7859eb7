"""Prove a query unique over all complex solutions, by a Groebner basis.

Take the evidence of a random law modulo a prime, and put in the entries that are held. The query
is unique if the ideal of the remaining equations holds "query = its value at that law". No
component of a generic fibre lies on the boundary, so nothing needs to be saturated away, except
the denominators of known quantities.

A 31-bit prime screens. A positive answer is then confirmed with a prime large enough to bound the
chance of error: by Bezout's inequality, the laws at which a second solution is lost lie on a
hypersurface whose degree has fewer than (2n + 2) log2(d) bits, for n entries and degree d (Hong,
Ovchinnikov, Pogudin and Yap 2020), and its height has only a few more.
"""

import math
from fractions import Fraction
from typing import Any

import numpy as np
from flint import fmpz_mod_ctx, fmpz_mod_mpoly_ctx

from symident import budget
from symident.algebra import singular
from symident.algebra.polynomials import evaluate
from symident.algebra.quotients import product
from symident.algebra.rings import Array, Objects, random_integer, random_prime, residue
from symident.errors import UnsettledError
from symident.laws import quantities
from symident.laws.evidence import Evidence
from symident.model import expressions
from symident.model.queries import Query

ERROR = 2.0**-64
MAX_UNKNOWNS = 150
MAX_TERMS = 1_000_000

_MOST_CELLS = 1_024


def is_unique(evidence: Evidence, query: Query, held: Array, rng: np.random.Generator) -> bool:
    """Return True, with a chance of error below `ERROR`, or False if complex solutions differ."""
    layout = evidence.layout
    unknown = np.flatnonzero(~held)
    terms = math.prod(layout.shape(tuple({layout.owners[i] for i in unknown}))) ** 2
    if len(unknown) > MAX_UNKNOWNS or terms > MAX_TERMS:
        raise UnsettledError(
            f"The {len(unknown)} unsolved entries are too many for a Groebner basis."
        )
    parts = evidence.knowledge.parts + query.parts
    degree = len(layout.spec.nodes) * max([2, *(2 * expressions.degree(part) for part in parts)])
    size = evidence.complexity + evidence.complexity_of(parts)
    bits = (2 * layout.size + 2) * math.log2(degree) + math.log2(size * layout.size**2) + 96
    stages = budget.track("Computing a Groebner basis", [31, math.ceil(bits)])
    return all(_one_value(evidence, query, unknown, random_prime(rng, b), rng) for b in stages)


def _one_value(
    evidence: Evidence, query: Query, unknown: Array, prime: int, rng: np.random.Generator
) -> bool:
    layout = evidence.layout
    bits = prime.bit_length() + 64
    field = fmpz_mod_ctx(prime)
    numbers = Objects(lambda value: field(residue(value, prime)))
    context = fmpz_mod_mpoly_ctx.get(("x", len(unknown) + 1), modulus=prime)
    polynomials = Objects(lambda value: context.constant(residue(value, prime)))

    def draw(*shape: int) -> Array:
        values = [random_integer(rng, bits) % prime for _ in range(math.prod(shape))]
        return np.array(values, dtype=object).reshape(shape)

    free = numbers.array([Fraction(value) for value in draw(layout.size)])
    values = evidence.piece.complete(numbers, free[:, None])[:, 0]
    point = polynomials.array([Fraction(int(value)) for value in values])
    truth = evidence.network(polynomials, point.copy())
    *generators, inverse = context.gens()
    for i, generator in zip(unknown, generators, strict=True):
        point[i] = generator
    network = evidence.network(polynomials, point)

    def law_equations(nodes: tuple[str, ...], count: int) -> list[Any]:
        if count > 1 and layout.count_cells(nodes) <= _MOST_CELLS:
            return list((network.margin(nodes) - truth.margin(nodes)).ravel())
        probes = [
            ((n,), draw(k, 1, count)) for n, k in zip(nodes, layout.shape(nodes), strict=True)
        ]
        return list((network.margin((), probes) - truth.margin((), probes)).ravel())

    def part_equation(part: expressions.Expr) -> Any:
        ratio, value = quantities.quotient(network, part), quantities.quotient(truth, part)
        return ratio.above * value.below - ratio.below * value.above

    equations = law_equations(layout.observed, len(unknown) + 2)
    equations += map(part_equation, evidence.knowledge.parts)
    nonzero = [quantities.quotient(network, part).below for part in evidence.knowledge.parts]
    for relation in evidence.piece.relations:
        equations.append(evaluate(relation.terms, polynomials, network.point).value[0])
        nonzero.append(evaluate(relation.slope, polynomials, network.point).value[0])
    for polynomial in {str(p): p for p in nonzero}.values():
        inverse = product(inverse, polynomial)
    candidates = law_equations(query.law, 1) if query.law else [*map(part_equation, query.parts)]
    return singular.all_in_ideal(candidates, [*equations, inverse - 1], prime)
