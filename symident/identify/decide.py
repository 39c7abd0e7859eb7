"""Order the engines, cheapest first, and keep the strongest verdict shown so far.

Each stage yields a result that is true as it stands, so that running out of time loses only the
stage in hand.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from symident import budget
from symident.algebra import singular
from symident.algebra.rings import Array
from symident.algebra.varieties import Piece
from symident.errors import InputError, LimitError, OutOfTimeError, UnsettledError
from symident.formula import steps
from symident.formula.ledger import Ledger
from symident.formula.words import Writer
from symident.identify.counterexamples import find_pair
from symident.identify.rank import Rank, generic_rank
from symident.identify.systems import Systems
from symident.identify.twins import find_twin
from symident.identify.uniqueness import Proof, Uniqueness
from symident.laws import points, restrictions
from symident.laws.evidence import Evidence
from symident.model import prose
from symident.model.names import listing
from symident.model.queries import Knowledge, Query, read_knowledge, read_query
from symident.model.spec import Spec
from symident.model.tables import Layout
from symident.results import Result, Verdict


def decide(spec: Spec, text: str, seed: int) -> Result:
    """Return the verdict on a query, within the time that `budget.allow` has given."""
    query, knowledge = read_query(spec, text), read_knowledge(spec)
    result = Result(
        query.text,
        Verdict.UNDECIDED,
        prose.scope(spec, query, knowledge),
        model=spec.to_document(),
        subject=prose.subject(spec, query),
        notes=spec.notes,
    )
    stages = _from_graph if spec.undeclared else _from_tables
    try:
        for result in stages(spec, query, knowledge, result, np.random.default_rng(seed)):  # noqa: B007, B020
            pass
    except OutOfTimeError:
        return _noting(replace(result, timed_out=True), _time_note(result))
    except (UnsettledError, LimitError) as error:
        if (
            isinstance(error, LimitError)
            and result.verdict == Verdict.UNDECIDED
            and result.rank is None
        ):
            raise
        return _noting(result, str(error))
    except ZeroDivisionError:
        raise InputError(
            f"{query.text}, or a known quantity, divides by zero at every law of the model."
        ) from None
    return result


def _from_tables(
    spec: Spec, query: Query, knowledge: Knowledge, result: Result, rng: np.random.Generator
) -> Iterator[Result]:
    layout = Layout(spec)
    if not knowledge.equations:
        yield (result := replace(result, parameters=layout.size))
    pieces = _inhabited_first(layout, knowledge, rng)
    ranks = [generic_rank(piece, query, rng) for piece in pieces]
    evidence, rank = pieces[0], ranks[0]
    determined = np.all([r.echelon.determined for r in ranks], axis=0)
    moving = np.all([~r.echelon.determined for r in ranks], axis=0)

    def entries(held: Array) -> dict[str, Verdict]:
        kinds = (Verdict.UNDECIDED, Verdict.NOT_IDENTIFIED, Verdict.LOCAL, Verdict.GENERIC)
        codes = moving + determined * (2 + held)
        return {name: kinds[code] for name, code in zip(layout.names, codes.tolist(), strict=True)}

    result = replace(
        result,
        parameters=rank.parameters,
        rank=rank.rank,
        error_bound=max(r.error for r in ranks),
        entries=entries(np.zeros(layout.size, dtype=bool)),
    )
    if len(pieces) > 1:
        described = listing(f"rank {r.rank} of {r.parameters}" for r in ranks)
        result = _noting(
            result,
            f"The known equations split the model into {len(pieces)} parts, with {described}.",
        )
    yield result
    if any(r.moves_query for r in ranks) and not all(r.moves_query for r in ranks):
        raise UnsettledError(
            "The query is locally identified on some parts and not on others. State one part's equations."
        )
    if rank.moves_query and not query.faithful:
        raise UnsettledError(
            "Some part of this expression is not identified, which does not settle the whole. Check the parts."
        )

    systems = Systems(spec, [piece.random_network(rng) for piece in pieces])
    uniqueness = Uniqueness(evidence, query, rank, systems, rng)
    if rank.moves_query:
        yield (result := replace(result, verdict=Verdict.NOT_IDENTIFIED, unique=False))
        result = replace(result, counterexample=find_pair(evidence, query, rank, rng))
        yield (
            result := result
            if result.counterexample
            else _noting(result, "No exact pair of laws was found to illustrate this.")
        )
        uniqueness.take_stock()
    else:
        yield (result := replace(result, verdict=Verdict.LOCAL))
        formula = systems.derive(query)
        if formula is not None:
            yield (
                result := _proved(replace(result, error_bound=0), systems.ledger, Proof(formula))
            )
            uniqueness.take_stock()
        else:
            for result in _settle(result, uniqueness, rank, len(pieces) == 1):  # noqa: B020
                yield result
    yield replace(result, entries=entries(uniqueness.held))


def _settle(
    result: Result, uniqueness: Uniqueness, rank: Rank, irreducible: bool
) -> Iterator[Result]:
    """Try to prove a locally identified query unique, or to find a second value for it."""
    evidence, query, ledger = uniqueness.evidence, uniqueness.query, uniqueness.systems.ledger
    if irreducible and (proof := uniqueness.by_identities()):
        yield _proved(result, ledger, proof)
        return

    def twin(rounds: range) -> Result | None:
        pair = query.faithful and find_twin(
            evidence, query, rank, uniqueness.held_outright, rounds, uniqueness.rng
        )
        return replace(result, counterexample=pair, unique=False) if pair else None

    if refuted := twin(range(2)):
        yield refuted
        return
    reason = "Install Singular, so that a Groebner basis can be tried." if irreducible else ""
    if irreducible and singular.available():
        try:
            # A longer search for a twin follows, so the basis may not take all of the time.
            with budget.allow(0.8 * budget.remaining()):
                proof = uniqueness.by_groebner()
            if proof:
                yield _proved(result, ledger, proof)
                return
            reason = "A Groebner basis shows complex solutions with other values, so a valid twin may exist at some laws."
        except UnsettledError as error:
            reason = str(error)
        except OutOfTimeError:
            result = replace(result, timed_out=True)
            reason = "The Groebner basis ran out of time; a longer time-out may settle it."
    unsettled = (
        f"No linear identity gave the query, and no second valid solution was found. {reason}"
    )
    yield _noting(result, unsettled.strip())
    if refuted := twin(range(2, 14)):
        yield refuted


def _from_graph(
    spec: Spec, query: Query, knowledge: Knowledge, result: Result, rng: np.random.Generator
) -> Iterator[Result]:
    """With a state space undeclared, only the steps that the graph proves can give a verdict.

    A system that has full rank with two levels standing in has it generically with any more.
    """
    stand_in = spec.with_stand_ins()
    evidence = Evidence(Layout(stand_in), Knowledge(), Piece())
    systems = Systems(spec, [] if knowledge.equations else [evidence.random_network(rng)])
    formula = systems.derive(query)
    if formula is not None:
        yield _proved(result, systems.ledger, Proof(formula))
        return
    yield (result := _noting(result, prose.ask_for_levels(spec)))
    try:
        binary = decide(stand_in, query.text, int(rng.integers(2**31)))
    except InputError:
        return
    if binary.verdict != Verdict.UNDECIDED:
        yield _noting(
            result,
            f"With two levels for {listing(spec.undeclared)}, the verdict is {binary.verdict} "
            f"(rank {binary.rank} of {binary.parameters}). Other state spaces may differ.",
        )


def _inhabited_first(
    layout: Layout, knowledge: Knowledge, rng: np.random.Generator
) -> list[Evidence]:
    """Return the evidence map on each piece of the model, starting with one that has a valid law."""
    pieces = restrictions.pieces(layout, knowledge)
    for spread in (3, 9, 9):
        for piece in pieces:
            if not piece.relations or points.valid_point(layout, piece, rng, spread):
                ordered = [piece, *(other for other in pieces if other is not piece)]
                return [Evidence(layout, knowledge, each) for each in ordered]
    raise UnsettledError(
        "No law was found that satisfies the known equations with every probability strictly "
        "between 0 and 1. They may contradict each other."
    )


def _proved(result: Result, ledger: Ledger, proof: Proof) -> Result:
    writer = Writer(ledger)
    lines = [line for step in proof.steps for line in writer.lines(step)]
    return replace(
        result,
        verdict=Verdict.GENERIC,
        unique=True,
        error_bound=result.error_bound + proof.error,
        formula="\n".join(lines) or f"{result.query} is read from the data",
        conditions=tuple(dict.fromkeys(c for step in proof.steps for c in writer.conditions(step))),
        steps=tuple(map(steps.to_document, proof.steps)),
    )


def _noting(result: Result, note: str) -> Result:
    return replace(result, notes=(*result.notes, note))


def _time_note(result: Result) -> str:
    unfinished = "the table entries were sorted"
    if result.verdict == Verdict.UNDECIDED:
        unfinished = "the rank was found" if result.rank is None else "a verdict was reached"
    elif result.unique is None:
        unfinished = "uniqueness was settled"
    elif result.verdict == Verdict.NOT_IDENTIFIED and not result.counterexample:
        unfinished = "a counterexample was built"
    return f"Time ran out before {unfinished}. Allow more with --timeout."
