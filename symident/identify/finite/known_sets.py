"""Every minimal set of candidates whose gradients, with the evidence's, span a query's.

All rows are taken modulo the evidence's, so they are as short as its kernel is small.
"""

from collections.abc import Sequence

from symident import budget
from symident.algebra.spans import Gradient, Span
from symident.errors import LimitError

MAX_SETS = 500
MAX_TRIED = 50_000


def minimal_sets(
    candidates: Sequence[Sequence[Gradient]], query: Sequence[Gradient]
) -> list[tuple[int, ...]]:
    """Return the sets as positions, smallest first; one empty set if none is needed."""

    def spans_query(span: Span) -> bool:
        return all(value.is_zero() for row in query for value in span.reduce(row).values())

    if spans_query(Span()):
        return [()]
    found: list[tuple[int, ...]] = []
    if not spans_query(Span().plus(row for rows in candidates for row in rows)):
        return found
    # A set is extended only if every set one smaller has failed and has no idle member.
    failing: dict[tuple[int, ...], Span] = {(): Span()}
    tried = 0
    while failing:
        larger = {}
        for chosen, span in budget.track("Listing the known sets", list(failing.items())):
            for k in range(chosen[-1] + 1 if chosen else 0, len(candidates)):
                members = (*chosen, k)
                smaller = [failing.get(members[:i] + members[i + 1 :]) for i in range(len(members))]
                if None in smaller:
                    continue
                wider = span.plus(candidates[k])
                if spans_query(wider):
                    found.append(members)
                elif all(len(wider) > len(other or ()) for other in smaller):
                    larger[members] = wider
                tried += 1
                if tried > MAX_TRIED or len(found) > MAX_SETS:
                    raise LimitError(
                        f"There are more than {MAX_SETS} known sets, or {MAX_TRIED:,} to try, "
                        "which is the limit. Name the quantities that could be known with --among."
                    )
        failing = larger
    return found
