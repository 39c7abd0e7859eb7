"""Recheck a formula: the checker proves its steps, and the verdict and wording must be theirs."""

from symident.certificates import steps
from symident.checker.findings import WrongError
from symident.checker.steps import one_value
from symident.conditions import assumptions
from symident.errors import UnsettledError
from symident.formula.derivation import Derivation
from symident.formula.words import LatexWriter, Writer
from symident.model.question import Question
from symident.results import Result, Verdict


def check_formula(question: Question, result: Result) -> str:
    """Return what a result's steps prove. Raise `WrongError` or `UnsettledError` otherwise."""
    value = one_value(question, result)
    if assumptions(value.conditions) and result.verdict == Verdict.GENERIC:
        raise WrongError("the result says generic, but its formula assumes completeness.")
    if value.conditions and result.verdict == Verdict.IDENTIFIED:
        raise WrongError("the result says identified, but its formula needs a condition.")
    if not _is_worded(question, result):
        raise UnsettledError(
            "the steps are right, but the formula or conditions are not their wording."
        )
    return f"{value.basis.how}."


def _is_worded(question: Question, result: Result) -> bool:
    derivation = Derivation(question.spec)
    formula = [steps.from_document(step) for step in result.steps]
    for step in formula:
        if derivation.support(step) is None:
            return False
        derivation.add(step)
    text, conditions = Writer(derivation).text(formula, question.query)
    latex = LatexWriter(derivation).text(formula, question.query)[0]
    wording = text, tuple(condition.text for condition in conditions), latex
    return wording == (result.formula, result.conditions, result.latex)
