"""Order the engines for a categorical model, cheapest first. Each result is true as it stands."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from flint import fmpz_mod_ctx

from symident import budget
from symident.algebra.linear import Echelon
from symident.algebra.rings import Array, Residues
from symident.algebra.spans import Gradient
from symident.algebra.varieties import Piece
from symident.errors import LimitError, UnsettledError
from symident.graphical.rules import Rules
from symident.identify.finite.counterexamples import NO_PAIR, find_pair
from symident.identify.finite.pieces import inhabited_first
from symident.identify.finite.rank import Rank, generic_rank, work
from symident.identify.finite.settle import proved, settle
from symident.identify.finite.uniqueness import Proof, Uniqueness
from symident.law.tensor.evidence import EvidenceMap
from symident.law.tensor.quantities import query_gradient
from symident.model.names import listing
from symident.model.queries import Knowledge, Query
from symident.model.query_reader import read_knowledge, read_quantity
from symident.model.spec import Spec
from symident.model.tables import Layout
from symident.results import Result, Verdict

_QUICK_NODES = 240
_QUICK_WORK = 10**7


def kernel_rows(
    spec: Spec, query: Query, among: Sequence[str], rng: np.random.Generator
) -> tuple[list[str], list[list[Gradient]], list[Gradient]]:
    """Return candidates for a known set, and their gradients and the query's on the kernel."""
    layout = Layout(spec)
    evidence, *others = inhabited_first(layout, read_knowledge(spec), rng)
    if others or not query.determines_parts:
        raise UnsettledError(
            "Known sets need a model in one piece, and a query that is one ratio of probabilities."
        )
    network = evidence.random_network(rng)
    assert isinstance(network.ring, Residues)
    echelon, field = (
        Echelon.of(evidence.jacobian(network, rng, layout.size), network.ring),
        fmpz_mod_ctx(network.ring.prime),
    )

    def on_kernel(quantity: Query, count: int) -> list[Gradient]:
        rows = (
            echelon.on_kernel(query_gradient(network, quantity, rng))
            for _ in range(min(count, len(echelon.free)))
        )
        return [{k: field(value) for k, value in enumerate(row.tolist()) if value} for row in rows]

    names = list(among or itertools.compress(layout.names, ~echelon.determined))
    quantities = (
        read_quantity(spec, name) for name in budget.track("Reading the candidates", names)
    )
    return (
        names,
        [on_kernel(quantity, len(quantity.parts)) for quantity in quantities],
        on_kernel(query, 1),
    )


def is_quick(spec: Spec) -> bool:
    """Say whether the rank takes well under a second."""
    if len(spec.nodes) > _QUICK_NODES:
        return False
    try:
        return work(EvidenceMap(Layout(spec), Knowledge(), Piece())) <= _QUICK_WORK
    except LimitError:
        return False


def with_rank(
    spec: Spec, query: Query, knowledge: Knowledge, result: Result, rng: np.random.Generator
) -> Result:
    """Add the rank, and the verdict on each entry, to a result that needs neither."""
    layout = Layout(spec)
    pieces = inhabited_first(layout, knowledge, rng)
    # A query that divides by zero shows here. A causal one can take far longer than the rank.
    ranks = [generic_rank(piece, None if query.is_causal else query, rng) for piece in pieces]
    systems = Rules(spec, [piece.random_network(rng) for piece in pieces])
    systems.use_tilts()
    uniqueness = Uniqueness(pieces[0], query, ranks[0], systems, rng)
    uniqueness.take_stock()
    entries = _entries(layout, ranks, uniqueness.held)
    return replace(result, parameters=ranks[0].parameters, rank=ranks[0].rank, entries=entries)


def _entries(layout: Layout, ranks: Sequence[Rank], held: Array) -> dict[str, Verdict]:
    determined = np.all([rank.echelon.determined for rank in ranks], axis=0)
    moving = np.all([~rank.echelon.determined for rank in ranks], axis=0)
    kinds = (Verdict.UNDECIDED, Verdict.NOT_IDENTIFIED, Verdict.LOCAL, Verdict.GENERIC)
    codes = moving + determined * (2 + held)
    return {name: kinds[code] for name, code in zip(layout.names, codes.tolist(), strict=True)}


def stages(
    spec: Spec, query: Query, knowledge: Knowledge, result: Result, rng: np.random.Generator
) -> Iterator[Result]:
    layout = Layout(spec)
    if not knowledge.equations:
        yield (result := replace(result, parameters=layout.size))
    pieces = inhabited_first(layout, knowledge, rng)
    ranks = [generic_rank(piece, query, rng) for piece in pieces]
    evidence, rank = pieces[0], ranks[0]
    result = replace(
        result,
        parameters=rank.parameters,
        rank=rank.rank,
        error_bound=max(r.error for r in ranks),
        entries=_entries(layout, ranks, np.zeros(layout.size, dtype=bool)),
    )
    if len(pieces) > 1:
        described = listing(f"rank {r.rank} of {r.parameters}" for r in ranks)
        result = result.noting(
            f"The known equations split the model into {len(pieces)} parts, with {described}.",
        )
    yield result
    if any(r.moves_query for r in ranks) and not all(r.moves_query for r in ranks):
        raise UnsettledError(
            "The query is locally identified on some parts and not on others. "
            "State one part's equations."
        )
    if rank.moves_query and not query.determines_parts:
        raise UnsettledError(
            "Some part of this expression is not identified, which does not settle the whole. "
            "Check the parts."
        )

    systems = Rules(spec, [piece.random_network(rng) for piece in pieces])
    systems.use_tilts()
    uniqueness = Uniqueness(evidence, query, rank, systems, rng)
    if rank.moves_query:
        yield (result := replace(result, verdict=Verdict.NOT_IDENTIFIED, unique=False))
        result = replace(result, counterexample=find_pair(evidence, query, rank, rng))
        yield (result := result if result.counterexample else result.noting(NO_PAIR))
        uniqueness.take_stock()
    else:
        yield (result := replace(result, verdict=Verdict.LOCAL))
        formula = systems.derive(query)
        if formula is not None:
            yield (
                result := proved(replace(result, error_bound=0), systems.derivation, Proof(formula))
            )
            uniqueness.take_stock()
        else:
            for later in settle(result, uniqueness, rank, len(pieces) == 1):
                yield (result := later)
    yield replace(result, entries=_entries(layout, ranks, uniqueness.held))
