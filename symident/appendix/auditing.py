"""Set each claim that the papers print beside the computed one.

The claims are data in the catalog, and whether they agree is computed. A printed fraction must be
met exactly, and a printed decimal to its last digit.
"""

import itertools
import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import sympy

from symident import budget
from symident.api.base import Texts
from symident.appendix import printed
from symident.appendix.checks import CHECKS, Outcome
from symident.appendix.document import Appendix, Section
from symident.appendix.exhibits import Cell, Table
from symident.appendix.formulas import expression
from symident.model.functions import write
from symident.model.names import listing
from symident.report.text import wrap

STATUSES = ("agrees", "differs", "unsettled", "reading", "private")
"""No computation tests the last two: a remark on the text, and a table that needs private data."""


@dataclass(frozen=True)
class Finding:
    """A printed claim and the computed one. The status is one of `STATUSES`."""

    paper: str
    source: str
    where: str
    claim: str
    status: str
    printed: str | None
    computed: str | None
    explanation: str | None
    model: str | None
    """The catalog entry on which it was computed."""

    def to_json(self) -> str:
        return json.dumps(vars(self))


@dataclass(frozen=True)
class Audit:
    findings: Sequence[Finding]

    @property
    def differences(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.status == "differs"]

    @property
    def summary(self) -> str:
        counts = Counter(finding.status for finding in self.findings)
        totals = [f"{status}: {counts[status]}" for status in STATUSES if counts[status]]
        return f"{len(self.findings)} claims ({', '.join(totals)})."

    def __iter__(self) -> Iterator[Finding]:
        return iter(self.findings)

    def describe(self, width: int = 80, agreeing: bool = True) -> str:
        """Return the text. Without `agreeing`, claims that agree are only counted."""
        lines: list[str] = []
        shown = (f for f in self.findings if agreeing or f.status != "agrees")
        for source, findings in itertools.groupby(shown, lambda finding: finding.source):
            lines += [source, ""]
            for finding in findings:
                lines += [*_lines(finding, width), ""]
        return "\n".join([*lines, *wrap(self.summary, width)])

    def as_appendix(self, agreeing: bool = True) -> Appendix:
        """Return a table for each paper, to be written as LaTeX, Markdown and JSON."""
        columns = ["Where", "Claim", "Printed", "Computed", "Status"]
        sections = []
        for (paper, source), found in itertools.groupby(self, lambda f: (f.paper, f.source)):
            findings = list(found)
            rows: list[list[Cell]] = [
                [f.where, f.claim, f.printed, f.computed, f.status]
                for f in findings
                if agreeing or f.status != "agrees"
            ]
            notes = dict.fromkeys(f"{f.where}: {f.explanation}" for f in findings if f.explanation)
            table = Table(f"audit-{paper}", f"Claims of {source}", columns, rows, list(notes))
            sections.append(Section(source, [table], [Audit(findings).summary]))
        return Appendix("Printed claims beside computed ones", sections, "audit")

    def __str__(self) -> str:
        return self.describe()

    def __repr__(self) -> str:
        return f"<symident.appendix.Audit: {self.summary}>"

    def _repr_markdown_(self) -> str:
        return self.as_appendix().to_markdown()


def audit(papers: Texts = None, *, progress: budget.Progress | None = None) -> Audit:
    """Recompute the claims of "criss-cross", "mediation" or "coarse", or by default of all."""
    with budget.allow(budget.seconds(None), progress):
        claims = printed.claims(printed.chosen(papers))
        return Audit([examine(claim) for claim in budget.track("Claims", claims)])


def examine(claim: printed.Claim) -> Finding:
    if claim.check in ("reading", "private"):
        status, outcome, computed = claim.check, Outcome(None), None
    else:
        outcome = CHECKS[claim.check](claim)
        shown = "not shown" if outcome.value is None else _written(outcome.value)
        computed = shown + f" ({outcome.detail})" * bool(outcome.detail)
        status = "unsettled"
        if outcome.value is not None:
            status = "agrees" if _agrees(claim.printed, outcome.value) else "differs"
    return Finding(
        claim.paper,
        claim.source,
        claim.where,
        claim.says or outcome.says,
        status,
        None if claim.printed is None else _written(claim.printed),
        computed,
        None if status == "agrees" else claim.why or "No explanation is recorded.",
        claim.arguments.get("model"),
    )


def _agrees(shown: Any, value: Any) -> bool:
    if isinstance(shown, Mapping):
        return all(_agrees(item, value[key]) for key, item in shown.items())
    if isinstance(shown, list):
        return all(itertools.starmap(_agrees, zip(shown, value, strict=True)))
    if isinstance(value, sympy.Expr):
        return bool(sympy.simplify(expression(shown) - value) == 0)
    if isinstance(value, bool) or not isinstance(value, int | float | Fraction):
        return bool(shown == value)
    digits = len(shown.partition(".")[2])
    rounding = Fraction(1, 2 * 10**digits) if digits else 0
    return bool(abs(Fraction(shown) - Fraction(value)) <= rounding)


def _written(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Mapping):
        return "; ".join(f"{key}: {_written(item)}" for key, item in value.items())
    if isinstance(value, list):
        return listing(map(_written, value), len(value))
    if isinstance(value, sympy.Expr):
        return write(value)
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _lines(finding: Finding, width: int) -> list[str]:
    indent = " " * 13
    mark = finding.status.upper() if finding.status == "differs" else finding.status
    lines = wrap(f"{finding.where}. {finding.claim}", width, f"  {mark:<11}", indent)
    both = f"{indent}printed: {finding.printed}   computed: {finding.computed}"
    if finding.printed and len(both) <= width:
        lines.append(both)
    elif finding.printed and finding.computed:
        lines += wrap(finding.printed, width, f"{indent}printed:  ", indent + " " * 10)
        lines += wrap(finding.computed, width, f"{indent}computed: ", indent + " " * 10)
    return lines + wrap(finding.explanation or "", width, indent, indent)
