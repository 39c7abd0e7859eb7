"""Recheck a saved result: its evidence, the rank behind its verdict, and its plain answers.

A wrong claim outweighs one that cannot be settled, so each is tried before any doubt is raised.
"""

import contextlib
from dataclasses import replace

from symident import migration
from symident.checker.findings import WrongError
from symident.errors import LimitError, UnsettledError
from symident.identify import selection
from symident.model import relevance
from symident.model.queries import Query
from symident.model.question import Question
from symident.recheck import ranks
from symident.recheck.ranks import Ranks
from symident.results import Result, Verdict
from symident.verifier import saved

_ISOLATED = (Verdict.IDENTIFIED, Verdict.GENERIC, Verdict.LOCAL)
"""The verdicts that leave a query only isolated values, at almost every law."""
_ARGUED = "That rests on the argument of `check`, which was run again on the saved model."


def check_result(result: Result) -> str:
    """Return why a result's verdict follows. Raise `WrongError` or `UnsettledError` otherwise."""
    question = saved.read_question(result)
    query = question.query
    doubt, message = None, ""
    try:
        message = saved.check_evidence(question, result)
    except UnsettledError as error:
        doubt = error
    unshown = _check_plain_answers(question, result)
    has_formula = result.settled and not doubt
    rechecked = _check_ranks(question, result, need_motion=not has_formula)
    if unshown:
        raise unshown
    moves = rechecked.moves_query
    if result.verdict == Verdict.NOT_IDENTIFIED and moves and not result.counterexample:
        return _continuum(query, rechecked)
    if doubt:
        raise doubt
    if result.verdict == Verdict.NOT_IDENTIFIED:
        return f"{message} {_why_at_most_laws(question, result, rechecked)}"
    if result.verdict == Verdict.LOCAL:
        if moves is None:
            raise UnsettledError("the pair is right, but no rank shows that values are isolated.")
        return f"{message} The rank shows that the values are isolated, at almost every law."
    return message


def _continuum(query: Query, rechecked: Ranks) -> str:
    if rechecked.argument is None:
        return f"at almost every law, the rank leaves {query.text} a continuum of values."
    claim = f"at almost every law, {query.text} has a continuum of values."
    return " ".join([claim, _ARGUED, *rechecked.argument])


def _why_at_most_laws(question: Question, result: Result, rechecked: Ranks) -> str:
    if rechecked.argument is not None:
        return " ".join(["The same is true at almost every law.", _ARGUED, *rechecked.argument])
    if rechecked.moves_query:
        return "The rank shows that the same is true at almost every law."
    if question.needs_densities and migration.is_for_some_mechanisms(result.scope):
        return "The result claims no more than this, for these mechanisms."
    raise UnsettledError("the pair is right, but no rank shows that it speaks for most laws.")


def _check_ranks(question: Question, result: Result, need_motion: bool) -> Ranks:
    """Compare what a result says with the rank, and return what was found again."""
    if result.at_values:  # Its own rank is at the model's values, which are not saved.
        result = replace(result, rank=result.at_values["generic_rank"])
    if result.rank is None:
        if not need_motion or result.verdict in (Verdict.UNDECIDED, Verdict.CONDITIONAL):
            return Ranks(None)
        question = question.on(relevance.without(question.spec, relevance.idle_nodes(question)))
    query, rechecked = question.query, Ranks(None)
    with contextlib.suppress(LimitError, UnsettledError):
        rechecked = ranks.recheck(question)
    if result.verdict == Verdict.NOT_IDENTIFIED and rechecked.depends_on_levels:
        raise WrongError(
            f"the result says not-identified, but with some numbers of levels the rank leaves "
            f"{query.text} only isolated values."
        )
    if result.verdict == Verdict.NOT_IDENTIFIED and rechecked.moves_query is False:
        raise WrongError(
            f"the result says not-identified, but at almost every law the rank leaves {query.text} "
            "only isolated values. A pair at a special law does not show otherwise."
        )
    if result.verdict in _ISOLATED and rechecked.moves_query:
        raise WrongError(f"the result says {result.verdict}, but {_continuum(query, rechecked)}")
    _check_sizes(result, rechecked)
    return rechecked


def _check_sizes(result: Result, rechecked: Ranks) -> None:
    stated = result.rank, result.parameters
    if result.rank is not None and rechecked.sizes and stated not in rechecked.sizes:
        rank, parameters = rechecked.sizes[0]
        raise WrongError(
            f"the result gives rank {result.rank} with {result.parameters} parameters, but the "
            f"model has rank {rank} with {parameters}."
        )
    for name, verdict in result.entries.items():
        moves = rechecked.moves_entry.get(name)
        if moves is not None and verdict in (_ISOLATED if moves else [Verdict.NOT_IDENTIFIED]):
            raise WrongError(f"the rank contradicts the verdict {verdict} on {name}.", name)


def _check_plain_answers(question: Question, result: Result) -> UnsettledError | None:
    """Raise `WrongError` at a false answer, and return a doubt about one that was not shown."""
    spec, query = question.spec, question.query
    if not spec.indicators and (result.mechanism == "MNAR" or result.complete_cases is False):
        raise WrongError("the model has no indicator, so missing values can bias nothing.")
    if not spec.indicators or (result.mechanism is None and result.complete_cases is None):
        return None
    true = selection.answer(replace(question, using=None))
    claimed = result.complete_cases
    if claimed is not None and true.complete_cases not in (None, claimed):
        truth = "give" if true.complete_cases else "can be biased for"
        raise WrongError(f"complete cases {truth} {query.text}, and the result says otherwise.")
    said, shown = result.mechanism, true.mechanism
    is_weaker = (said, shown) == ("MAR", "MCAR")
    if said and said != shown and not is_weaker:
        # A restriction may make it MCAR where only MAR was shown.
        is_restricted = spec.distributions or question.knowledge.equations
        if shown is None or (is_restricted and (said, shown) == ("MCAR", "MAR")):
            return UnsettledError(f"the result says {said}, which could not be shown again.")
        raise WrongError(f"the result says {said}, but the mechanism is {shown}.")
    if claimed is not None and true.complete_cases is None:
        claim = "give" if claimed else "be biased for"
        return UnsettledError(f"complete cases could not be shown again to {claim} {query.text}.")
    return None
