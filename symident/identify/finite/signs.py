"""Prove a query unique among the valid solutions, where other complex ones may exist.

In odds, or in odds ratios, the valid laws are points with positive coordinates. Write the
equations "same evidence" between a first law and a second, both in symbols, and eliminate down to
one unknown of the second. A factor whose coefficients share a sign has no valid root. If what is
left is linear, that unknown is the first law's. Then go on with the rest.
"""

import itertools
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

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
    layout = evidence.layout
    if layout.size > MAX_ENTRIES:
        return False
    every = [layout.tables[name].rows.tolist() for name in layout.spec.nodes]
    pivots = evidence.piece.pivots
    tables = [[[i for i in row if i not in pivots] for row in table] for table in every]
    rows = [row for table in tables for row in table]
    unknown = [i for row in rows if not held[row].all() for i in row]
    if len(unknown) > MAX_UNKNOWNS:
        return False
    by_table = ([i for row in table for i in row if i in unknown] for table in tables)
    baselines = {i: entries[0] for entries in by_table for i in entries[1:]}
    charts = [_Odds(evidence, rows, baselines)]
    if baselines:
        charts.append(_Odds(evidence, rows, {}))
    try:
        return any(_eliminates(chart, set(unknown), held, needed) for chart in charts)
    except UnsettledError:  # The polynomials grew too large.
        return False


@dataclass(frozen=True)
class _Odds:
    """Positive coordinates for the free entries of a piece, which are listed by `rows`.

    An entry's coordinate is its odds, divided by those of its baseline if it has one.
    """

    evidence: EvidenceMap
    rows: list[list[int]]
    baselines: Mapping[int, int]

    def law(self, unknown: Collection[int]) -> TensorLaw:
        """Return the law with the symbol i for entry i, or size + i if that is unknown."""
        size = self.evidence.layout.size
        ring = RationalFunctions(2 * size)
        context = ring.polynomials.context
        symbols = [context.gen(size + i if i in unknown else i) for i in range(size)]
        odds = list(symbols)
        for i, baseline in self.baselines.items():
            odds[i] = symbols[i] * symbols[baseline]
        point = ring.lift(np.zeros((size, 1), dtype=np.int64))
        for row in self.rows:
            for i in row:
                point[i, 0] = Quotient(odds[i], 1 + sum(odds[k] for k in row))
        return self.evidence.network(ring, self.evidence.piece.complete(ring, point))


def _eliminates(chart: _Odds, unknown: set[int], held: Bools, needed: Bools) -> bool:
    evidence, first = chart.evidence, chart.law(())
    size, at_first = evidence.layout.size, _evidence(evidence, first, held)
    while True:
        second = chart.law(unknown)
        if not _differences(first.point[needed, 0], second.point[needed, 0]):
            return True
        equations = _differences(at_first, _evidence(evidence, second, held))
        solved = _fixed_unknown(equations, [size + i for i in sorted(unknown)])
        if solved is None:
            return False
        unknown.remove(solved - size)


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
    derived = (Eliminator(unknowns, _removable).univariate(equations, [u], []) for u in unknowns)
    for equation in itertools.chain(equations, *derived):
        if list(equation.degrees.values()) == [1]:
            return next(iter(equation.degrees))
    return None


def _removable(factor: fmpq_mpoly, holds_unknown: bool) -> frozenset[str] | None:
    """A factor in the first law alone is not 0 at almost every law."""
    has_one_sign = len({coefficient > 0 for coefficient in factor.coeffs()}) == 1
    return frozenset() if has_one_sign or not holds_unknown else None
