"""Recheck a saved result.

The checker goes first. If it leaves a claim open, as it must for a result saved with no
certificate, the question is answered afresh. That answer is checked too, so it can confirm or
refute the open claim. Last, `repeats` confirms what the result shows beside its certificate.
"""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from symident import migration
from symident.certificates import steps
from symident.checker import claims
from symident.errors import InputError, LimitError
from symident.formula.known_odds import KnownOdds
from symident.graphical import contradictions
from symident.identify import planner
from symident.identify.finite import tilt_equations
from symident.model import prose, vacuity
from symident.model.document import from_document
from symident.model.names import unspaced
from symident.model.question import Question
from symident.records import Claim, Finding
from symident.repeats import Repeats
from symident.results import Result, Verdict, Verification
from symident.verdicts import ISOLATED


def verification(result: Result, sentences: Sequence[str] = ()) -> Verification:
    """Say whether a result's verdict follows, and whether its other claims are true.

    `sentences` are the conditions as the result's file words them.
    """
    question = Question.read(from_document(result.model), result.query, result.using or "")
    repeats, formula = Repeats(question, result), [*map(steps.from_document, result.steps)]
    findings = {each.claim: each for each in claims.recheck(question, result)}
    outcomes = {finding.holds for finding in findings.values()}
    if False not in outcomes and (objection := _objection(question, formula)):
        return _summed_up(result, [objection])
    if None in outcomes and False not in outcomes:
        with contextlib.suppress(LimitError):
            fresh = repeats.fresh
            findings |= {c: _compared(x, result, fresh) for c, x in findings.items() if not x.holds}
    if _claims_only_its_pair(result) and not result.entries:
        findings = {c: x for c, x in findings.items() if (c, x.holds) != (Claim.RANK, None)}
    if all(finding.holds for finding in findings.values()):
        findings |= {claim: claims.finding(claim, check) for claim, check in repeats.made()}
    outcome = _summed_up(result, [*findings.values()])
    if not outcome.valid:
        return outcome
    return replace(outcome, message=" ".join([outcome.message, *_rewordings(repeats, sentences)]))


def _rewordings(repeats: Repeats, sentences: Sequence[str]) -> Iterator[str]:
    """Say what was checked, where a valid result puts that in words of its own."""
    question, result = repeats.question, repeats.result
    subject = prose.subject(question.spec, question.query)
    if unspaced(result.subject) not in ("", unspaced(subject)):
        yield f"It is about {subject}."
    needed = repeats.rewritten.conditions if result.settled else ()
    wordings = result.conditions, sentences or result.conditions
    if any({*map(unspaced, needed)} - {*map(unspaced, each)} for each in wordings):
        yield f"Its conditions are reworded. Those that were checked are: {'; '.join(needed)}."


def in_own_words(result: Result) -> Result:
    """Return a result whose verdict was confirmed, with no sentence that was put into its formula.

    Raises
    ------
    SymidentError
        If it shows a formula that was not the one checked.
    """
    if not result.settled:
        return result
    question = Question.read(from_document(result.model), result.query, result.using or "")
    repeats = Repeats(question, result)
    repeats.formula()
    return result if repeats.rewritten.conditions == result.conditions else repeats.rewritten


def _objection(question: Question, formula: Sequence[steps.Step]) -> Finding | None:
    """Refuse known statements that no law has, as `check` does. Any formula would hold of them."""
    try:
        KnownOdds(question.spec).refuse_contradiction()
        contradictions.refuse(question.spec)
        vacuity.provisos(question)
        if any(isinstance(step, steps.Tilt) for step in formula):
            with planner.exact_arithmetic():
                tilt_equations.require_a_law(question, np.random.default_rng(0))
    except claims.FAILURES as error:
        return claims.failed(Claim.VERDICT, error)
    except InputError as error:
        return Finding(Claim.VERDICT, False, str(error))
    return None


def _compared(open_claim: Finding, saved: Result, fresh: Result) -> Finding:
    """Settle a claim by a checked answer to the same question, if that has anything to say."""
    claim = open_claim.claim
    checked = next((each for each in fresh.checked if each.claim == claim), None)
    if claim == Claim.VERDICT:
        if truth := _contradiction(saved, fresh):
            return Finding(claim, False, f"the result says {saved.verdict}, but {truth}.")
        if saved.certificate or saved.settled:  # Its own argument must stand.
            return open_claim
        if _claims_only_its_pair(saved):
            return Finding(claim, True, "it claims no more than its pair shows.", "exact")
        is_weaker = saved.verdict == Verdict.LOCAL and fresh.verdict in ISOLATED
        return checked if checked and (saved.verdict == fresh.verdict or is_weaker) else open_claim
    if claim == Claim.UNIQUE and checked and not saved.certificate and saved.unique == fresh.unique:
        return checked
    if checked is None or claim not in (Claim.RANK, Claim.MECHANISM, Claim.COMPLETE_CASES):
        return open_claim
    if claim == Claim.RANK and _moving(saved).items() - _moving(fresh).items():
        return open_claim
    said, true = (_value(each, claim) for each in (saved, fresh))
    if said == true:
        return checked
    if (said, true) == ("MCAR", "MAR"):  # A restriction may make it so.
        return open_claim
    return Finding(claim, False, f"the result gives {claim} as {said}, but it is {true}.")


def _claims_only_its_pair(saved: Result) -> bool:
    """Format 1 could refute for two mechanisms alone, with the rank of a part of the evidence."""
    is_refuted = saved.verdict == Verdict.NOT_IDENTIFIED
    is_limited = is_refuted and migration.is_for_some_mechanisms(saved.scope)
    return is_limited and saved.counterexample is not None and saved.certificate is None


def _moving(result: Result) -> dict[str, bool]:
    decided = (name for name, verdict in result.entries.items() if verdict != Verdict.UNDECIDED)
    return {name: result.entries[name] == Verdict.NOT_IDENTIFIED for name in decided}


def _value(result: Result, claim: Claim) -> object:
    if claim != Claim.RANK:
        return getattr(result, claim)
    rank = result.at_values["generic_rank"] if result.at_values else result.rank
    return f"{rank} of {result.parameters}"


def _contradiction(saved: Result, fresh: Result) -> str | None:
    if saved.verdict in ISOLATED and fresh.verdict == Verdict.NOT_IDENTIFIED:
        return f"at almost every law {saved.query} has a continuum of values"
    if saved.verdict == Verdict.NOT_IDENTIFIED and fresh.verdict in ISOLATED:
        return f"at almost every law {saved.query} has only isolated values"
    if saved.verdict == Verdict.NOT_IDENTIFIED and fresh.succeeds_at:
        return f"with some numbers of levels {saved.query} has only isolated values"
    is_twinned = saved.verdict == Verdict.GENERIC and fresh.verdict == Verdict.LOCAL
    if fresh.unique is False and (saved.verdict == Verdict.IDENTIFIED or is_twinned):
        return f"two laws with the same evidence differ on {saved.query}"
    return None


def _summed_up(result: Result, findings: Sequence[Finding]) -> Verification:
    """A wrong claim outweighs an open one. With neither, lead with the pair or the verdict."""
    whole = Verification(None, "", findings=tuple(findings))
    for outcome in (False, None):
        for finding in findings:
            if finding.holds is outcome:
                return replace(whole, valid=outcome, message=finding.text, cell=finding.cell)
    texts = {finding.claim: finding.text for finding in findings}
    if _claims_only_its_pair(result):
        message = "the pair of laws is right. It speaks only of its own two mechanisms."
        return replace(whole, valid=True, message=message)
    if Claim.VERDICT in texts:
        return replace(whole, valid=True, message=f"the verdict {result.verdict} follows.")
    if Claim.PAIR in texts:
        return replace(whole, valid=True, message="the pair of laws is right. It has no verdict.")
    return replace(whole, message="this undecided result holds no verdict or pair to recheck.")
