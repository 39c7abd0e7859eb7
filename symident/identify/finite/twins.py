"""Search for a second valid solution where solutions are isolated.

Newton's method starts from many points, on the evidence of many laws with small fractions. A
solution counts only if it is regular and has the first law's tangent space, as a twin that
persists on an open set of laws must; it is then recovered exactly and verified.
"""

import itertools
from fractions import Fraction

import numpy as np

from symident import budget
from symident.algebra.rings import FLOATS, RATIONALS
from symident.errors import UnsettledError
from symident.identify.finite.counterexamples import certify
from symident.identify.finite.fibres import Fibres, batch_size, valid_laws
from symident.identify.finite.rank import Rank
from symident.law.tensor import points, quantities
from symident.law.tensor.evidence import EvidenceMap
from symident.model.queries import Query
from symident.numerics.arrays import Bools, Floats, Ints
from symident.results import Counterexample

ROUNDS = 14

_STEPS = 40
_FAILURES = 3


def find_twin(
    evidence: EvidenceMap,
    query: Query,
    rank: Rank,
    held: Bools,
    rounds: range,
    rng: np.random.Generator,
) -> Counterexample | None:
    """Search for these rounds, and up to `ROUNDS` once a solution appears in floating point."""
    layout = evidence.layout
    free = np.flatnonzero(~held)
    batch = batch_size(evidence, len(free))
    if not batch or not len(free):
        return None
    failures = 0
    for turn in budget.track("Searching for a second solution", range(rounds.start, ROUNDS)):
        if turn not in rounds and not failures:
            break
        firsts = valid_laws(evidence, batch // 2, (4, 6, 9)[turn % 3], rng)
        if not firsts:
            continue
        fibres = Fibres(evidence, firsts, len(free), rng)
        which = np.arange(batch) % len(firsts)
        starts = np.array([points.small_point(layout, rng, 9) for _ in which], dtype=float).T
        starts[held] = fibres.origins[:, which][held]
        seconds, solved = fibres.solve(starts, which, free, _STEPS)
        solved &= evidence.are_inside(seconds)
        gaps = _gap(evidence, query, seconds, fibres.origins[:, which], rng)
        # A twin that changes fewer entries has a simpler exact form.
        changes = np.count_nonzero(abs(seconds - fibres.origins[:, which]) > 1e-9, axis=0)
        distinct = [k for k in np.lexsort((-gaps, changes)) if solved[k] and gaps[k] > 1e-5]
        regular = (k for k in distinct if _persists(fibres, which[k], seconds[:, k], rank, free))
        for k in itertools.islice(regular, 1):
            if pair := _recover(fibres, query, rank, which[k], seconds[:, k], free):
                return pair
            failures += 1
            if failures == _FAILURES:
                raise UnsettledError(
                    "Second solutions appear in floating point, but none was confirmed exactly."
                )
    return None


@np.errstate(all="ignore")
def _gap(
    evidence: EvidenceMap, query: Query, seconds: Floats, origins: Floats, rng: np.random.Generator
) -> Floats:
    """Return the largest relative difference in the query between each pair of points."""
    sizes = evidence.layout.shape(query.law)
    probes = [((n,), rng.uniform(0, 2, (k, 1, 4))) for n, k in zip(query.law, sizes, strict=True)]

    def value(batch: Floats) -> Floats:
        law = evidence.network(FLOATS, batch)
        return law.margin((), probes) if query.law else quantities.evaluate(law, query.parts)[0]

    a, b = value(seconds), value(origins)
    return np.asarray(np.nan_to_num(np.abs(a - b) / (np.abs(a) + np.abs(b) + 1e-9)).max(axis=1))


def _persists(fibres: Fibres, k: int, second: Floats, rank: Rank, free: Ints) -> bool:
    if fibres.evidence.knowledge.quantities and not fibres.evidence.piece.codimension:
        free = np.arange(len(second))  # It must follow the known values too.
    first, twin = fibres.jacobians[k][:, free], fibres.jacobian(k, second)[:, free]
    expected = len(np.setdiff1d(free, rank.echelon.free))
    matrices = (first, twin, np.hstack([first, twin]))
    return all(np.linalg.matrix_rank(matrix, rtol=1e-9) == expected for matrix in matrices)


def _recover(
    fibres: Fibres, query: Query, rank: Rank, k: int, approximate: Floats, free: Ints
) -> Counterexample | None:
    """Round the entries that no evidence fixes, solve for the rest, and verify exactly."""
    first, fixed = RATIONALS.array(fibres.firsts[k]), list(fibres.firsts[k])
    arbitrary = np.intersect1d(rank.echelon.free, free)
    rest = np.setdiff1d(free, arbitrary)
    for denominator in (10, 100, 10_000):
        start = approximate.copy()
        for i in arbitrary.tolist():
            fixed[i] = Fraction(approximate[i]).limit_denominator(denominator)
            start[i] = fixed[i]
        if not points.is_valid(fibres.evidence.layout, [Fraction(x) for x in start.tolist()]):
            continue
        solution, solved = fibres.solve(start[:, None], np.array([k]), rest, _STEPS)
        if solved[0]:
            for bits in (300, 1_500, 6_000):
                second = fibres.exactly(k, fixed, solution[:, 0], rest, bits, algebraic=bits > 300)
                if second is not None:
                    return certify(fibres.evidence, query, first, second)
            return None
    return None
