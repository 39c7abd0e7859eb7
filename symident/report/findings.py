"""How each claim of a result was checked, as a table."""

from collections.abc import Sequence

from symident.document.blocks import Table
from symident.records import Finding


def table(findings: Sequence[Finding]) -> Table:
    rows = [[each.claim.replace("_", " "), _grade(each), _how(each)] for each in findings]
    return Table([], rows, overflow="wrap")


def _grade(finding: Finding) -> str:
    if finding.holds:
        return "by theorem" if finding.grade == "theorem" else str(finding.grade)
    return "unsettled" if finding.holds is None else "WRONG"


def _how(finding: Finding) -> str:
    sentences = [finding.text]
    if finding.error:
        sentences.append(f"The chance of error is below {finding.error * 1.5:.0e}.")
    if finding.lemmas:
        sentences.append(f"Lemmas: {', '.join(finding.lemmas)}.")
    return " ".join(sentences)
