"""Confirm the parts of a saved result that have no certificate, by making them again.

No sentence is read. The formula and the testable independences are written again from the typed
values that the checker confirmed, and must come out the same but for spacing. What only an engine
can write or find is compared with a fresh answer to the same question. Text that differs may still
be true, so it is unsettled, and never valid.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from msgspec import structs

from symident.certificates import steps
from symident.certificates.arguments import BySteps, Certificate
from symident.checker import claims
from symident.checker.findings import Basis, Grade, WrongError
from symident.conditions import Condition, exceptional
from symident.errors import InputError, OutOfTimeError, UnsettledError
from symident.formula.derivation import Derivation
from symident.graphical import implications
from symident.identify import graph, planner
from symident.model.names import unspaced
from symident.model.question import Question
from symident.records import Claim
from symident.results import Result
from symident.verdicts import UNIQUE, Verdict


class Repeats:
    """The claims of one result that the checker does not read, each with its check."""

    def __init__(self, question: Question, result: Result) -> None:
        self.question, self.result = question, result
        self.certificate = result.certificate or Certificate(result.verdict, BySteps())

    def made(self) -> Iterator[tuple[Claim, Callable[[], Basis]]]:
        """Yield the claims. The checker must have confirmed the result's steps."""
        result = self.result
        shown = result.formula, result.latex, result.steps, result.conditions, result.exceptional
        if result.settled or any(shown):
            yield Claim.FORMULA, self.formula
        if result.testable:
            yield Claim.TESTABLE, self.testable
        if any(verdict in UNIQUE for verdict in result.entries.values()):
            yield Claim.ENTRIES, self.entries
        if result.combinations:
            yield Claim.COMBINATIONS, self.combinations
        if result.functional_form is not None:
            yield Claim.FUNCTIONAL_FORM, self.functional_form

    @cached_property
    def fresh(self) -> Result:
        """A new answer to the same question."""
        return planner.check(self.question)

    @cached_property
    def rewritten(self) -> Result:
        """The result in symident's own words: from its steps if they serve, or else afresh."""
        result, formula = self.result, self._steps(self.result)
        is_worded = any(isinstance(step, steps.Algebraic) for step in formula)
        if isinstance(self.certificate.argument, BySteps) and not is_worded:
            derivation = Derivation(self.question.spec)
            for step in formula:
                derivation.add(step)
            proof = graph.proved(self.question, derivation, formula)
            written = replace(
                result, formula=proof.formula, latex=proof.latex, typed_conditions=proof.conditions
            )
            if self._difference(written) is None:
                return written
        return self.fresh

    def formula(self) -> Basis:
        if not self.result.settled:
            raise WrongError(f"a result that is {self.result.verdict} has no formula to show.")
        own = self.rewritten
        if part := self._difference(own):
            raise _open(own, f"the result's {part} could not be matched with what was checked.")
        source = "its steps" if own.certificate is self.result.certificate else "a fresh answer"
        return Basis(Grade.REPEATED, f"it reads the same when written from {source}")

    def _difference(self, own: Result) -> str | None:
        """Name a key in which the result says something that `own` does not."""
        result = self.result
        if not _is_as_strong(own.verdict, result.verdict):
            return "`formula`"
        zeros = exceptional(result.typed_conditions)
        agrees = {
            "`formula`": _lines(result.formula) == _lines(own.formula),
            "`latex`": not result.latex or unspaced(result.latex) == unspaced(own.latex),
            "`steps`": self._unchecked_steps(result) == self._unchecked_steps(own),
            "`conditions`": _kinds(own.typed_conditions) <= _kinds(result.typed_conditions),
            "`exceptional`": {*map(unspaced, result.exceptional)} == {*map(unspaced, zeros)},
        }
        return next((key for key in agrees if not agrees[key]), None)

    def _unchecked_steps(self, result: Result) -> list[object]:
        """Return the words of the algebra, and any steps that the argument does not use."""
        are_checked = isinstance(self.certificate.argument, BySteps)
        return [
            _lines("\n".join(step.lines)) if isinstance(step, steps.Algebraic) else step
            for step in self._steps(result)
            if isinstance(step, steps.Algebraic) or not are_checked
        ]

    @staticmethod
    def _steps(result: Result) -> list[steps.Step]:
        return [*map(steps.from_document, result.steps)]

    def testable(self) -> Basis:
        spec, answers = self.question.spec, self.certificate.answers
        answers = structs.replace(answers, testable=answers.testable or implications.testable(spec))
        typed = replace(self.result, certificate=structs.replace(self.certificate, answers=answers))
        basis = claims.Claims(self.question, typed).testable()
        sentences = (implications.sentence(spec, each) for each in answers.testable)
        if _others(self.result.testable, sentences):
            raise UnsettledError("an independence that is called testable was not the one checked.")
        return basis

    def entries(self) -> Basis:
        """Check the entries that are said to have one value. The rank speaks for the others."""
        for name, verdict in self.result.entries.items():
            if verdict in UNIQUE and not _is_as_strong(self.fresh.entries.get(name), verdict):
                self._require_one_value(name, verdict)
        return Basis(Grade.REPEATED, "a fresh answer also gives them one value")

    def combinations(self) -> Basis:
        for text in _others(self.result.combinations, self.fresh.combinations):
            self._require_one_value(text, Verdict.GENERIC)
        return Basis(Grade.REPEATED, "a fresh answer also finds them determined")

    def functional_form(self) -> Basis:
        is_needed = self.fresh.functional_form
        if is_needed is None:
            raise _open(self.fresh, "a fresh answer does not say whether the families are needed.")
        if is_needed != self.result.functional_form:
            raise WrongError(f"`functional_form` should be {str(is_needed).lower()}.")
        return Basis(Grade.REPEATED, "a fresh answer with free tables agrees")

    def _require_one_value(self, text: str, claimed: Verdict) -> None:
        try:
            answer = planner.check(Question.read(self.question.spec, text, self.result.using or ""))
        except InputError:
            raise UnsettledError(f"{text:.60} could not be checked in this model.") from None
        if answer.unique is False:
            raise WrongError(f"the evidence does not determine {text:.60}.", text)
        if not _is_as_strong(answer.verdict, claimed):
            raise _open(answer, f"{text:.60} was not shown to be {claimed}.")


def _open(answer: Result, reason: str) -> Exception:
    return OutOfTimeError(reason) if answer.timed_out else UnsettledError(reason)


def _is_as_strong(shown: Verdict | None, claimed: Verdict) -> bool:
    return shown in UNIQUE[: UNIQUE.index(claimed) + 1]


def _lines(text: str | None) -> list[str]:
    return [unspaced(line) for line in (text or "").splitlines() if line.strip()]


def _kinds(conditions: Sequence[Condition]) -> Counter[tuple[str, str]]:
    return Counter((each.kind, unspaced(each.expression)) for each in conditions)


def _others(texts: Iterable[str], confirmed: Iterable[str]) -> list[str]:
    known = {*map(unspaced, confirmed)}
    return [text for text in texts if unspaced(text) not in known]
