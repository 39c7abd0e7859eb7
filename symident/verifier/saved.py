"""Recheck a saved result: its counterexample, or the steps of its formula."""

from symident.checker import exact, pairs
from symident.checker.findings import WrongError
from symident.errors import UnsettledError
from symident.formula.derivation import rests_on_steps
from symident.model import relevance
from symident.model.document import from_document
from symident.model.question import Question
from symident.results import Counterexample, Result, Verdict
from symident.verifier.formulas import check_formula


def read_question(result: Result) -> Question:
    """Return the question that a result answers."""
    return Question.read(from_document(result.model), result.query, result.using or "")


def check_evidence(question: Question, result: Result) -> str:
    """Return what a pair or a formula proves. Raise `WrongError` or `UnsettledError` otherwise."""
    positive = result.settled
    if result.counterexample is not None:
        part = _part(question, result.set_aside) if result.set_aside else question
        check = _check_densities if part.needs_densities else _check_pair
        message = check(part, result.counterexample)
        if message is None:
            text = question.query.text
            raise WrongError(f"{text} is the same under the two laws, so they refute nothing.")
        if result.verdict == Verdict.IDENTIFIED:
            raise WrongError(f"the result says identified, but {message}")
        if not positive:
            return message
    if not positive:
        raise UnsettledError(f"this {result.verdict} result holds no pair or formula to recheck.")
    if question.needs_densities and not rests_on_steps(question, bool(result.steps)):
        raise UnsettledError(
            "this rests on a theorem, or on equations that only `check` can solve again."
        )
    return check_formula(question, result)


def _part(question: Question, aside: tuple[str, ...]) -> Question:
    if set(aside) != set(relevance.idle_nodes(question)):
        raise WrongError("the nodes that are set aside are not those that have no bearing.")
    return question.on(relevance.without(question.spec, aside))


def _check_densities(question: Question, pair: Counterexample) -> str | None:
    from symident.verifier import densities

    spec, query = question.spec, question.query
    differing = densities.compare(question, pair.first, pair.second)
    if not differing:
        return None
    for label, saved in pair.values.items():
        if not exact.same(saved, differing.get(label, ["none"])):
            raise WrongError(f"the two values of {label} are listed wrongly.", label)
    label, (first, second) = next(iter(differing.items()))
    return pairs.conclusion(spec, query, label, first, second, question.using)


def _check_pair(question: Question, pair: Counterexample) -> str:
    return pairs.check(question, pair).how
