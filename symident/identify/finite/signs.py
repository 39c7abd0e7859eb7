"""Prove a query unique among the valid solutions, where other complex ones may exist.

In the odds of each row, the valid laws are the points with positive coordinates. Write the
equations "same evidence" between a first law and a second, both in symbols, and eliminate down to
one unknown of the second. A factor whose coefficients share a sign has no valid root. If what is
left is linear, that unknown is the first law's. Then go on with the rest.
"""

import itertools
from collections.abc import Iterable, Sequence

import numpy as np
from flint import fmpq_mpoly

from symident.algebra.elimination import Eliminator
from symident.algebra.polynomials import RationalFunctions
from symident.algebra.quotients import Quotient
from symident.errors import UnsettledError
from symident.law.tensor.evidence import EvidenceMap
from symident.law.tensor.joint import TensorLaw
from symident.numerics.arrays import Bools

MAX_ENTRIES = 24
MAX_UNKNOWNS = 8


def are_unique(evidence: EvidenceMap, held: Bools, needed: Bools) -> bool:
    """Say whether, at almost every law, valid laws with its evidence share the needed entries.

    The entries that are `held` must be known to be unique. If the piece has equations, the rank
    must be full, so that no second law lies where one of them cannot be solved for its pivot.
    """
    layout, size = evidence.layout, evidence.layout.size
    rows = [
        [i for i in row if i not in evidence.piece.pivots]
        for name in layout.spec.nodes
        for row in layout.tables[name].rows.tolist()
    ]
    unknown = [i for row in rows if not held[row].all() for i in row]
    if size > MAX_ENTRIES or len(unknown) > MAX_UNKNOWNS:
        return False
    try:
        return _eliminates(evidence, rows, unknown, held, needed)
    except UnsettledError:  # The polynomials grew too large.
        return False


def _eliminates(
    evidence: EvidenceMap, rows: list[list[int]], unknown: list[int], held: Bools, needed: Bools
) -> bool:
    """The first law's odds are the first symbols, and the unknown odds of the second follow."""
    size = evidence.layout.size
    ring = RationalFunctions(2 * size)
    first = _law(evidence, ring, rows, range(size))
    at_first = _evidence(evidence, first, held)
    while True:
        second = _law(evidence, ring, rows, [i + size if i in unknown else i for i in range(size)])
        if not _differences(first.point[needed, 0], second.point[needed, 0]):
            return True
        equations = _differences(at_first, _evidence(evidence, second, held))
        solved = _fixed_unknown(equations, [i + size for i in unknown])
        if solved is None:
            return False
        unknown.remove(solved - size)


def _law(
    evidence: EvidenceMap, ring: RationalFunctions, rows: list[list[int]], symbols: Sequence[int]
) -> TensorLaw:
    """Return the law of the piece in which each free entry has these symbols as its odds."""
    one = ring.polynomials.context.constant(1)
    point = ring.lift(np.zeros((evidence.layout.size, 1), dtype=np.int64))
    for row in rows:
        odds = [ring.polynomials.context.gen(symbols[i]) for i in row]
        for i, level_odds in zip(row, odds, strict=True):
            point[i, 0] = Quotient(level_odds, sum(odds, one))
    return evidence.network(ring, evidence.piece.complete(ring, point))


def _evidence(evidence: EvidenceMap, law: TensorLaw, held: Bools) -> list[Quotient]:
    known = [law.value(part).value[0] for part in evidence.knowledge.parts]
    return [*law.margin(evidence.layout.observed).flat, *known, *law.point[held, 0]]


def _differences(first: Iterable[Quotient], second: Iterable[Quotient]) -> list[fmpq_mpoly]:
    """Return the numerators of the differences that are not always 0."""
    numerators = ((a - b).cancelled().above for a, b in zip(first, second, strict=True))
    return [numerator for numerator in numerators if not numerator.is_zero()]


def _fixed_unknown(polynomials: list[fmpq_mpoly], unknowns: list[int]) -> int | None:
    """Return an unknown for which the equations leave one positive value, if one is found."""
    start = Eliminator(unknowns, _removable)
    equations = [e for p in polynomials if (e := start.equation(p, frozenset()))]
    derived = (
        Eliminator(unknowns, _removable).univariate(equations, [last], []) for last in unknowns
    )
    for equation in itertools.chain(equations, *derived):
        if list(equation.degrees.values()) == [1]:
            return next(iter(equation.degrees))
    return None


def _removable(factor: fmpq_mpoly, holds_unknown: bool) -> frozenset[str] | None:
    """A factor in the first law alone is not 0 at almost every law."""
    has_one_sign = len({coefficient > 0 for coefficient in factor.coeffs()}) == 1
    return frozenset() if has_one_sign or not holds_unknown else None
