"""Find a model's rank again, at fresh random points.

A pair of laws shows that a query is open at one observed law, which may be a special one. The
verdict `not-identified` is about almost every law, and only the rank or a theorem can speak for
those. This runs the same code as `check`, so it guards against an altered result and an unlucky
draw, and not against a fault in that code.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from symident import budget
from symident.errors import UnsettledError
from symident.identify import planner
from symident.identify.finite.pieces import inhabited_first
from symident.identify.finite.rank import generic_rank
from symident.model.expressions import Mediated, leaves
from symident.model.queries import Query
from symident.model.query_reader import read_knowledge
from symident.model.question import Question
from symident.model.spec import Spec
from symident.model.tables import Layout
from symident.results import Result, Verdict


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
    """If the query moves by an argument that gives no rank: what `check` notes of it."""


def recheck(spec: Spec, query: Query) -> Ranks:
    """Return the ranks of a model. With open state spaces, they are at the most favourable levels.

    Raise `LimitError` if it is too large, and `UnsettledError` if the method does not apply.
    """
    terms = (leaf for _, expr in query.cells for leaf in leaves(expr))
    if any(isinstance(term, Mediated) and term.covariates is None for term in terms):
        raise UnsettledError("the mediation formula does not apply, so the query has no rank.")
    if spec.is_parametric or spec.undeclared:
        return _by_engines(spec, query)
    return _of_tables(spec, query)


def _of_tables(spec: Spec, query: Query) -> Ranks:
    layout, rng = Layout(spec), np.random.default_rng()
    pieces = inhabited_first(layout, read_knowledge(spec), rng)
    ranks = [generic_rank(piece, query, rng) for piece in pieces]
    moves = _agreed({rank.moves_query for rank in ranks})
    entries = {
        name: _agreed({not rank.echelon.determined[k] for rank in ranks})
        for k, name in enumerate(layout.names)
    }
    return Ranks(
        None if moves and not query.determines_parts else moves,
        tuple((rank.rank, rank.parameters) for rank in ranks),
        {name: moving for name, moving in entries.items() if moving is not None},
    )


def _by_engines(spec: Spec, query: Query) -> Ranks:
    def is_enough(result: Result) -> bool:
        needs_rank = result.verdict == Verdict.IDENTIFIED and result.rank is None
        return bool(result.succeeds_at) or (result.verdict != Verdict.UNDECIDED and not needs_rank)

    result = planner.verdict(Question.read(spec, query.text, spec.using), is_enough)
    budget.check()
    moves = None
    if result.verdict not in (Verdict.UNDECIDED, Verdict.CONDITIONAL):
        moves = result.verdict == Verdict.NOT_IDENTIFIED
    if result.rank is None or result.parameters is None:
        notes = tuple(note for note in result.notes if note not in spec.notes)
        argument = notes if moves else None
        return Ranks(moves, depends_on_levels=bool(result.succeeds_at), argument=argument)
    return Ranks(moves, ((result.rank, result.parameters),))


def _agreed(answers: set[bool]) -> bool | None:
    return next(iter(answers)) if len(answers) == 1 else None
