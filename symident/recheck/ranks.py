"""Find a model's rank again, at fresh random points.

A pair of laws shows that a query is open at one observed law, which may be a special one. The
verdict `not-identified` is about almost every law, and only the rank or a theorem can speak for
those. This runs the same code as `check`, so it guards against an altered result and an unlucky
draw, and not against a fault in that code.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from symident import budget
from symident.identify import graph, planner
from symident.identify.facts import Continuum, Dimensions, Entries, Facts, SetAside, SucceedsAt
from symident.identify.finite import engines as tables
from symident.model.question import Question
from symident.results import Verdict


@dataclass(frozen=True)
class Ranks:
    moves_query: bool | None
    """True if the query takes a continuum of values at almost every law, and False if it takes
    isolated values. None if neither was shown."""
    sizes: tuple[tuple[int, int], ...] = ()
    """The rank and the number of parameters, for each piece of the model."""
    moves_entry: Mapping[str, bool] = field(default_factory=dict)
    """The same as `moves_query`, for the table entries of which it was shown."""
    depends_on_levels: bool = False
    """Whether some numbers of levels for the open variables leave the query isolated values."""
    argument: tuple[str, ...] | None = None
    """If the query moves by an argument that gives no rank: the theorem, if it has one."""


def recheck(question: Question) -> Ranks:
    """Return the ranks of a model. With open state spaces, they are at the most favourable levels.

    Raise `LimitError` if it is too large.
    """
    if question.has_tables_only:
        engines = [graph.meaning, tables.pieces, tables.rank]
        facts = planner.establish(question, engines, seed=None)
    else:
        facts = planner.establish(question, planner.plan(question), _is_enough)
    budget.check()
    facts.refuse_if_too_large()
    moves = None
    if facts.verdict not in (Verdict.UNDECIDED, Verdict.CONDITIONAL):
        moves = facts.verdict == Verdict.NOT_IDENTIFIED
    if question.has_tables_only:
        return _of_tables(facts, moves)
    dimensions, continuum = facts.get(Dimensions), facts.get(Continuum)
    if dimensions and dimensions.rank is not None:
        return Ranks(moves, ((dimensions.rank, dimensions.parameters),))
    argument = None
    if continuum:
        argument = (continuum.theorem,) if continuum.theorem else ()
    return Ranks(moves, depends_on_levels=facts.has(SucceedsAt), argument=argument)


def _is_enough(facts: Facts) -> bool:
    comes_later = facts.verdict == Verdict.IDENTIFIED or facts.has(SetAside)
    needs_rank = comes_later and facts.rank is None
    return facts.has(SucceedsAt) or (facts.verdict != Verdict.UNDECIDED and not needs_rank)


def _of_tables(facts: Facts, moves: bool | None) -> Ranks:
    ranked, entries = facts.get(tables.PieceRanks), facts.get(Entries)
    if not ranked or not entries:
        return Ranks(None)
    moving = {
        name: verdict == Verdict.NOT_IDENTIFIED
        for name, verdict in entries.verdicts.items()
        if verdict != Verdict.UNDECIDED
    }
    return Ranks(moves, tuple((each.rank, each.parameters) for each in ranked.ranks), moving)
