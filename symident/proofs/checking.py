"""No proof is written of a claim that the checker does not confirm, wherever the result is from."""

import math

from flint import ctx

from symident.algebra.spans import PRECISION
from symident.certificates.arguments import Argument
from symident.checker import verdicts
from symident.checker.claims import Claims, finding
from symident.errors import InputError, UnsettledError
from symident.model.question import Question
from symident.records import Claim, Finding, ResultRecord
from symident.verdicts import Verdict

_PRINTED = (Claim.VERDICT, Claim.CONDITIONS, Claim.PAIR, Claim.UNIQUE, Claim.LEVELS)
_GRADES = {
    "exact": "exactly",
    "randomised": "at random points",
    "theorem": "by testing the hypotheses of the results cited",
}


def confirm(claims: Claims) -> str:
    """Recheck the claims that a proof prints, and say in one line how the first was checked."""
    printed = _PRINTED if claims.result.settled else (*_PRINTED, Claim.RANK)
    with ctx.workprec(PRECISION):
        findings = [finding(claim, check) for claim, check in claims.made() if claim in printed]
    for each in findings:
        if each.holds is False:
            raise InputError(f"This result has no proof, because it is wrong: {each.text}")
    for each in findings:
        if each.holds is None:
            raise UnsettledError(f"The checker could not confirm the {each.claim}: {each.text}")
    main = [each for each in findings if each.claim in (Claim.VERDICT, Claim.PAIR)]
    return _how(main[0]) if main else ""


def _how(found: Finding) -> str:
    how = _GRADES[str(found.grade)]
    if found.error:
        how += f", with a chance of error of at most 1e{math.ceil(math.log10(found.error))}"
    return f"symident's independent checker confirmed the {found.claim} {how}: {found.text}"


def fails_only_by_conditions(question: Question, argument: Argument, result: ResultRecord) -> bool:
    """Say whether a generic verdict holds at every law that meets its conditions."""
    if result.verdict != Verdict.GENERIC or not result.conditions:
        return False
    with ctx.workprec(PRECISION):
        return verdicts.one_value(question, argument, result).everywhere
