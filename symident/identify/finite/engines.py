"""The engines for a model whose nodes all have tables, cheapest first.

The rank says whether the query's values are isolated. If they are, uniqueness is sought by the
graph's linear systems, by linear identities, by a Groebner basis and by signs, and a second value
by relabelling latent classes and by a search for twins.
"""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from symident import budget
from symident.algebra.varieties import Piece
from symident.certificates.arguments import ByRank
from symident.errors import LimitError, OutOfTimeError, UnsettledError
from symident.graphical.rules import Rules
from symident.identify import graph
from symident.identify.facts import (
    Continuum,
    Dimensions,
    Entries,
    Fact,
    Facts,
    Groundwork,
    Isolated,
    Note,
    NotUnique,
    Pair,
    TimedOut,
    TooLarge,
    Unique,
    Unsettled,
)
from symident.identify.finite import labels, ratios
from symident.identify.finite.counterexamples import NO_PAIR, find_pair
from symident.identify.finite.groebner import has_ratios
from symident.identify.finite.rank import Rank, generic_rank, work
from symident.identify.finite.twins import ROUNDS, InexactTwinError, find_twin
from symident.identify.finite.uniqueness import Uniqueness
from symident.law.tensor.evidence import EvidenceMap
from symident.law.tensor.restrictions import NoLawFoundError, inhabited_first
from symident.model.constructs import Construct, understands, understood_by
from symident.model.names import listing
from symident.model.queries import Knowledge
from symident.model.question import Question
from symident.model.tables import Layout
from symident.numerics.arrays import Bools
from symident.results import Verdict

UNDERSTOOD = (
    Construct.SAMPLES
    | Construct.CAUSING_INDICATOR
    | Construct.LATENT_QUERY
    | Construct.ZERO
    | Construct.INEQUALITY
    | Construct.RESTRICTION
)
"""The constructs that the algebra is right for."""

_QUICK_NODES = 240
_QUICK_WORK = 3 * 10**6
_FIRST_ROUNDS = 3
_FEW_UNKNOWNS = 14
"""In ratios to the complete cases, a basis in so few entries is quicker than a round for twins."""
_GROEBNER_SHARE = 0.8
"""A longer search for a twin follows the basis, so it may not take all of the time."""


@dataclass(frozen=True)
class Pieces(Groundwork):
    """The evidence map on each piece into which the known equations split the model."""

    maps: Sequence[EvidenceMap]


@dataclass(frozen=True)
class PieceRanks(Groundwork):
    """The reduced Jacobian on each piece."""

    ranks: Sequence[Rank]


@dataclass(frozen=True)
class LinearSystems(Groundwork):
    """The graph's rules, with a random law of each piece at which to test a system's rank."""

    rules: Rules


@dataclass(frozen=True)
class InexactTwin(Groundwork):
    """Second solutions appear in floating point, and none has a short exact form."""


def is_quick(question: Question, most: int = _QUICK_WORK) -> bool:
    """Say whether a model has tables only, and its rank takes well under a second."""
    spec = question.spec
    if not question.has_tables_only or len(spec.nodes) > _QUICK_NODES:
        return False
    try:
        layout = Layout.of(question)
        return bool(layout.size) and work(EvidenceMap(layout, Knowledge(), Piece())) <= most
    except (LimitError, OutOfTimeError):
        return False


@understands(UNDERSTOOD)
def pieces(question: Question, facts: Facts) -> Iterator[Fact]:
    if question.has_tables_only and not facts.is_decided:
        layout = Layout.of(question)
        if not layout.size:
            raise UnsettledError("Every node is certain, so the model has no parameter to rank.")
        if not question.knowledge.equations and not question.knowledge.unlisted:
            yield Dimensions(layout.size)
        yield Pieces(inhabited_first(layout, question.knowledge, facts.rng))


@understands(UNDERSTOOD)
def rank(question: Question, facts: Facts) -> Iterator[Fact]:
    """Say whether the Jacobian's kernel moves the query."""
    split = facts.get(Pieces)
    if not split:
        return
    ranks = [generic_rank(piece, question.query, facts.rng) for piece in split.maps]
    error = max(each.error for each in ranks)
    yield from _ranked(split, ranks)
    if len(ranks) > 1:
        described = listing(f"rank {each.rank} of {each.parameters}" for each in ranks)
        split_up = f"The known equations split the model into {len(ranks)} parts"
        yield Note(f"{split_up}, with {described}.")
    moving = [each.moves_query for each in ranks]
    if not any(moving):
        yield Isolated(error, argument=ByRank())
    elif not all(moving):
        yield Unsettled(
            "The query is locally identified on some parts and not on others. "
            "State one part's equations."
        )
    elif not question.query.determines_parts:
        yield Unsettled(
            "Some part of this expression is not identified, which does not settle the whole. "
            "Check the parts."
        )
    else:
        yield Continuum(error, argument=ByRank())


@understands(UNDERSTOOD)
def everywhere(question: Question, facts: Facts) -> Iterator[Fact]:
    """Find ratios that give the query at every law, since their divisors cannot be 0."""
    split, ranked, knowledge = facts.get(Pieces), facts.get(PieceRanks), question.knowledge
    if not (question.constructs or knowledge.quantities or knowledge.equations):
        return  # The graph's rules have found nearly all of these.
    if not (split and ranked and facts.has(Isolated) and _is_irreducible(facts)):
        return
    evidence, rules = split.maps[0], None
    if not ratios.may_exist(evidence, question.query, facts.rng):
        return
    if not (question.constructs & ~understood_by(graph.formula) or evidence.layout.intervened):
        rules = Rules(question.spec, [])
    with contextlib.suppress(UnsettledError):
        if proof := Uniqueness(evidence, question, ranked.ranks[0], rules, facts.rng).by_ratios():
            yield proof


@understands(UNDERSTOOD & understood_by(graph.formula))
def linear_systems(question: Question, facts: Facts) -> Iterator[Fact]:
    split = facts.get(Pieces)
    if split and not facts.has(TooLarge) and not split.maps[0].layout.intervened:
        rules = Rules(question.spec, [piece.random_network(facts.rng) for piece in split.maps])
        rules.use_tilts()
        yield LinearSystems(rules)


@understands(UNDERSTOOD & understood_by(graph.formula))
def formula(question: Question, facts: Facts) -> Iterator[Fact]:
    """Find a formula from the graph whose linear systems have full rank at almost every law."""
    systems = facts.get(LinearSystems)
    if not systems or (facts.has(PieceRanks) and not facts.has(Isolated)):
        return
    steps = systems.rules.derive(question.query)
    if steps is not None:
        yield graph.proved(question, systems.rules.derivation, steps)


@understands(UNDERSTOOD)
def relabelling(question: Question, facts: Facts) -> Iterator[Fact]:
    """Show a second value of a query on a latent, by giving its classes other labels."""
    split = facts.get(Pieces)
    if Construct.LATENT_QUERY not in question.constructs or not question.query.determines_parts:
        return
    if split and facts.has(Isolated) and not facts.is_decided:
        pair = labels.relabelled_twin(split.maps[0], question.query, facts.rng)
        if pair:
            yield Pair(pair)
            yield NotUnique()


@understands(UNDERSTOOD)
def identities(question: Question, facts: Facts) -> Iterator[Fact]:
    """Solve for entries by identities that are linear in them, until the query follows."""
    uniqueness = _uniqueness(question, facts)
    if not uniqueness or facts.is_decided or not facts.has(Isolated):
        return
    proof = uniqueness.by_identities() if _is_irreducible(facts) else None
    if proof or budget.afford(_work_of_solving(uniqueness)):
        yield uniqueness
    if proof:
        yield proof


@understands(UNDERSTOOD)
def near_twin(question: Question, facts: Facts) -> Iterator[Fact]:
    """Look briefly for a second valid solution, unless a basis is quicker."""
    return _twin(question, facts, range(_rounds_before_basis(question, facts)))


@understands(UNDERSTOOD)
def groebner(question: Question, facts: Facts) -> Iterator[Fact]:
    """Show that all complex solutions give the query one value."""
    solved = _unfinished(facts)
    if not solved:
        return
    proof, reason = None, ""
    if _is_irreducible(facts):
        try:
            with budget.allow(_GROEBNER_SHARE * budget.remaining()):
                if question.knowledge.inequalities:
                    proof = solved.by_ordered_labels()
                proof = proof or solved.by_groebner()
        except UnsettledError as error:
            reason = str(error)
        except OutOfTimeError:
            yield TimedOut()
            reason = "The Groebner basis ran out of time; a longer time-out may settle it."
    failure = "No linear identity gave the query, and no second valid solution was found."
    yield proof or Unsettled(f"{failure} {reason}".strip())


@understands(UNDERSTOOD)
def monotone_odds_ratio(question: Question, facts: Facts) -> Iterator[Fact]:
    """Show that an independence of two variables is met by only one valid solution."""
    solved = _unfinished(facts)
    if solved and _is_irreducible(facts) and not facts.has(TimedOut):
        with contextlib.suppress(UnsettledError):  # The Groebner basis has given its reason.
            proof = solved.by_monotone_odds_ratio()
            yield from [proof] if proof else []


@understands(UNDERSTOOD)
def postponed_twin(question: Question, facts: Facts) -> Iterator[Fact]:
    """Look briefly for a second valid solution, if the basis came first."""
    return _twin(question, facts, range(_rounds_before_basis(question, facts), _FIRST_ROUNDS))


@understands(UNDERSTOOD)
def signs(question: Question, facts: Facts) -> Iterator[Fact]:
    """Show that the other complex solutions are no valid laws."""
    solved = _unfinished(facts)
    if solved and _is_irreducible(facts):
        proof = solved.by_signs()
        if proof:
            yield proof


@understands(UNDERSTOOD)
def far_twin(question: Question, facts: Facts) -> Iterator[Fact]:
    """Look at length for a second valid solution."""
    return _twin(question, facts, range(_FIRST_ROUNDS, ROUNDS))


@understands(UNDERSTOOD)
def quick_rank(question: Question, facts: Facts) -> Iterator[Fact]:
    """Give a verdict that needed no rank one all the same. It also shows up faulty input."""
    if facts.has(Pieces) or not is_quick(question):
        return
    with contextlib.suppress(LimitError, UnsettledError):
        try:
            split = Pieces(inhabited_first(Layout.of(question), question.knowledge, facts.rng))
        except NoLawFoundError as error:
            if facts.has(Unique):
                yield Note(str(error))
            return
        # A query that divides by zero shows here. A causal one can take far longer than the rank.
        query = None if question.query.is_causal else question.query
        ranks = [generic_rank(piece, query, facts.rng) for piece in split.maps]
        yield split
        yield from _ranked(split, ranks)
        if not question.constructs & ~understood_by(linear_systems):
            yield from linear_systems(question, facts)


@understands(UNDERSTOOD)
def counterexample(question: Question, facts: Facts) -> Iterator[Fact]:
    """Illustrate a rank deficit with two exact laws."""
    split, ranked = facts.get(Pieces), facts.get(PieceRanks)
    if split and ranked and facts.has(Continuum) and not facts.has(Pair):
        pair = find_pair(split.maps[0], question.query, ranked.ranks[0], facts.rng)
        yield Pair(pair) if pair else Note(NO_PAIR)


@understands(UNDERSTOOD)
def entries(question: Question, facts: Facts) -> Iterator[Fact]:
    """Say which table entries were shown to be unique along the way."""
    solved, ranked = facts.get(Uniqueness), facts.get(PieceRanks)
    uniqueness = solved or _uniqueness(question, facts)
    if not ranked or not uniqueness or not facts.has(Unique, Isolated, Continuum):
        return
    if not solved:
        uniqueness.take_stock()
    yield _entries(uniqueness.layout, ranked.ranks, uniqueness.held)


DECIDING = (
    pieces,
    rank,
    everywhere,
    linear_systems,
    formula,
    relabelling,
    identities,
    near_twin,
    groebner,
    postponed_twin,
    monotone_odds_ratio,
    signs,
    far_twin,
)


def _ranked(split: Pieces, ranks: Sequence[Rank]) -> Iterator[Fact]:
    layout = split.maps[0].layout
    yield PieceRanks(ranks)
    yield Dimensions(ranks[0].parameters, ranks[0].rank, max(each.error for each in ranks))
    yield _entries(layout, ranks, np.zeros(layout.size, dtype=bool))


def _entries(layout: Layout, ranks: Sequence[Rank], held: Bools) -> Entries:
    counts = np.sum([each.echelon.determined for each in ranks], axis=0).tolist()

    def verdict(k: int) -> Verdict:
        """By the number of pieces on which the entry is determined."""
        if counts[k] == len(ranks):
            return Verdict.GENERIC if held[k] else Verdict.LOCAL
        return Verdict.UNDECIDED if counts[k] else Verdict.NOT_IDENTIFIED

    return Entries({name: verdict(k) for k, name in enumerate(layout.names)})


def _work_of_solving(uniqueness: Uniqueness) -> float:
    """Guess the work of the searches that follow the identities, which all start from those."""
    return np.count_nonzero(~uniqueness.held_outright) ** 3 / 20


def _is_irreducible(facts: Facts) -> bool:
    split = facts.get(Pieces)
    return split is not None and len(split.maps) == 1


def _unfinished(facts: Facts) -> Uniqueness | None:
    """Return what was solved so far, if a further search may settle uniqueness."""
    return None if facts.is_decided or facts.has(InexactTwin) else facts.get(Uniqueness)


def _rounds_before_basis(question: Question, facts: Facts) -> int:
    solved, spec = facts.get(Uniqueness), question.spec
    is_plain = has_ratios(spec) and not spec.has_statements and not spec.latents
    is_quicker = solved and is_plain and np.count_nonzero(~solved.held) <= _FEW_UNKNOWNS
    return 0 if is_quicker else _FIRST_ROUNDS


def _uniqueness(question: Question, facts: Facts) -> Uniqueness | None:
    split, ranked, systems = facts.get(Pieces), facts.get(PieceRanks), facts.get(LinearSystems)
    if not (split and ranked):
        return None
    rules = systems.rules if systems else None
    return Uniqueness(split.maps[0], question, ranked.ranks[0], rules, facts.rng)


def _twin(question: Question, facts: Facts, rounds: range) -> Iterator[Fact]:
    solved = _unfinished(facts)
    if not solved or not question.query.determines_parts:
        return
    held = solved.held_outright
    try:
        pair = find_twin(solved.evidence, question.query, solved.rank, held, rounds, facts.rng)
    except InexactTwinError:
        yield InexactTwin()
        raise
    if pair:
        yield Pair(pair)
        yield NotUnique()
