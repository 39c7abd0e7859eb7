"""Every minimal set of candidates whose gradients, with the evidence's, span a query's.

All rows are taken modulo the evidence's, so they are as short as its kernel is small.
"""

from collections.abc import Sequence

import numpy as np
from flint import fmpz_mod_ctx

from symident import budget
from symident.algebra.linear import Echelon
from symident.algebra.rings import Residues
from symident.algebra.spans import Gradient, Span
from symident.errors import LimitError, UnsettledError
from symident.law.tensor.quantities import query_gradient
from symident.law.tensor.restrictions import inhabited_first
from symident.model.queries import Query
from symident.model.query_reader import read_quantity
from symident.model.question import Question
from symident.model.tables import Layout
from symident.numerics.arrays import Bools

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
    sets: list[tuple[int, ...]] = []
    if not spans_query(Span().plus(row for rows in candidates for row in rows)):
        return sets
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
                    sets.append(members)
                elif all(len(wider) > len(other or ()) for other in smaller):
                    larger[members] = wider
                tried += 1
                if tried > MAX_TRIED or len(sets) > MAX_SETS:
                    raise LimitError(
                        f"There are more than {MAX_SETS} known sets, or {MAX_TRIED:,} to try, "
                        "which is the limit. Name the quantities that could be known with --among."
                    )
        failing = larger
    return sets


def kernel_rows(
    question: Question, among: Sequence[str], rng: np.random.Generator
) -> tuple[list[str], list[list[Gradient]], list[Gradient]]:
    """Return candidates for a known set, and their gradients and the query's on the kernel."""
    spec, query = question.spec, question.query
    quantities = [read_quantity(spec, name) for name in among]
    layout = Layout(spec, (expr for each in (query, *quantities) for _, expr in each.cells))
    evidence, *others = inhabited_first(layout, question.knowledge, rng)
    if others or not query.determines_parts:
        raise UnsettledError(
            "Known sets need a model in one piece, and a query that is one ratio of probabilities."
        )
    network = evidence.random_network(rng)
    assert isinstance(network.ring, Residues)
    echelon = Echelon.of(evidence.jacobian(network, rng, layout.size), network.ring)
    field = fmpz_mod_ctx(network.ring.prime)

    def on_kernel(quantity: Query, count: int) -> list[Gradient]:
        count = min(count, len(echelon.free))
        rows = (echelon.on_kernel(query_gradient(network, quantity, rng)) for _ in range(count))
        return [{k: field(value) for k, value in enumerate(row.tolist()) if value} for row in rows]

    names = list(among or _nameable(layout, ~echelon.determined))
    if not among:
        quantities = [read_quantity(spec, n) for n in budget.track("Reading the candidates", names)]
    rows = [on_kernel(quantity, len(quantity.parts)) for quantity in quantities]
    return names, rows, on_kernel(query, 1)


def _nameable(layout: Layout, wanted: Bools) -> list[str]:
    """Name some entries. One in a row that only an intervention reaches is written with do( )."""
    spec, names = layout.spec, []
    for name in spec.nodes:
        table = layout.tables[name]
        for cell in np.argwhere((table.index >= 0) & wanted[table.index]).tolist():
            row = dict(zip(table.scope[:-1], cell, strict=False))
            if not layout.intervened or spec.possible(row):
                names.append(layout.entry_name(name, tuple(cell)))
            else:
                setting = ",".join(spec.term(*pin) for pin in row.items())
                names.append(f"P({spec.term(name, cell[-1])}|do({setting}))")
    return names
