"""Set each claim that the papers print beside the computed one.

The claims are data in the catalog, and whether they agree is computed. A printed fraction must be
met exactly, and a printed decimal to its last digit.
"""

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

import sympy

from symident import budget
from symident.api.model import Texts
from symident.appendix import checks, printed
from symident.appendix.document import Appendix, Section
from symident.appendix.exhibits import ValueTable
from symident.document import plain
from symident.document.blocks import Block, Group, Heading, Paragraph
from symident.model.functions import write
from symident.model.names import listing
from symident.serialize import Json, to_json

STATUSES = ("agrees", "differs", "unsettled", "reading", "private")
"""No computation tests the last two: a remark on the text, and a table that needs private data."""

_MARGIN = 13


@dataclass(frozen=True)
class Finding:
    """A printed claim and the computed one.

    Attributes
    ----------
    paper : {"criss-cross", "mediation", "coarse"}
    source : str
        The paper's authors and year.
    where : str
        The place in the paper.
    claim : str
        What is claimed, in words.
    status : {"agrees", "differs", "unsettled", "reading", "private"}
    printed, computed : str or None
        The two answers.
    explanation : str or None
        Why they do not agree, if they do not.
    model : str or None
        The catalog entry on which it was computed.
    """

    paper: str
    source: str
    where: str
    claim: str
    status: str
    printed: str | None
    computed: str | None
    explanation: str | None
    model: str | None

    def to_json(self) -> str:
        """Return the attributes as one line of JSON."""
        return to_json(self)


@dataclass(frozen=True)
class Audit:
    """The papers' claims, each beside the computed one. Iterating over it gives the findings.

    Attributes
    ----------
    findings : sequence of Finding
    """

    findings: Sequence[Finding]

    @property
    def differences(self) -> list[Finding]:
        """The findings whose status is "differs"."""
        return [finding for finding in self.findings if finding.status == "differs"]

    @property
    def summary(self) -> str:
        """A sentence that counts the findings of each status."""
        counts = Counter(finding.status for finding in self.findings)
        totals = [f"{status}: {counts[status]}" for status in STATUSES if counts[status]]
        return f"{len(self.findings)} claims ({', '.join(totals)})."

    def __iter__(self) -> Iterator[Finding]:
        return iter(self.findings)

    def listed(self, agreeing: bool) -> list[Finding]:
        """Return the findings, without those that agree unless `agreeing` is true.

        Parameters
        ----------
        agreeing : bool
        """
        return [finding for finding in self.findings if agreeing or finding.status != "agrees"]

    def describe(self, width: int = 80, agreeing: bool = True) -> str:
        """Write the audit as plain text.

        Parameters
        ----------
        width : int
            The number of characters at which lines are wrapped.
        agreeing : bool
            Whether to list the claims that agree. If not, they are only counted.
        """
        document: list[Block] = []
        for source, findings in itertools.groupby(self.listed(agreeing), lambda f: f.source):
            document += [Heading(source), *(_described(finding, width) for finding in findings)]
        return plain.write([*document, Paragraph(self.summary)], width)

    def as_appendix(self, agreeing: bool = True) -> Appendix:
        """Make a table for each paper, to be written as files. `agreeing` is as in `describe`.

        Parameters
        ----------
        agreeing : bool
        """
        columns = ["Where", "Claim", "Printed", "Computed", "Status"]
        sections = []
        for (paper, source), group in itertools.groupby(self, lambda f: (f.paper, f.source)):
            findings = list(group)
            listed = Audit(findings).listed(agreeing)
            rows = [[f.where, f.claim, f.printed, f.computed, f.status] for f in listed]
            notes = dict.fromkeys(f"{f.where}: {f.explanation}" for f in findings if f.explanation)
            table = ValueTable(
                printed.AUDIT_TABLES[paper], f"Claims of {source}", columns, rows, list(notes)
            )
            sections.append(Section(source, [table], [Audit(findings).summary]))
        return Appendix("Printed claims beside computed ones", sections, "audit")

    __str__ = describe

    def __repr__(self) -> str:
        return f"<symident.appendix.Audit: {self.summary}>"

    def _repr_markdown_(self) -> str:
        return self.as_appendix().to_markdown()


def audit(papers: Texts = None, *, progress: budget.Progress | None = None) -> Audit:
    """Recompute the claims that the papers print.

    Parameters
    ----------
    papers : str or sequence of str, optional
        Some of "criss-cross", "mediation" and "coarse". By default, all three.
    progress : callable, optional
        Is told of each step, as in `Model.check`.
    """
    with budget.allow(budget.seconds(None), progress):
        claims = printed.claims(printed.chosen(papers))
        return Audit([examine(claim) for claim in budget.track("Claims", claims)])


def examine(claim: printed.Claim) -> Finding:
    if claim.check in ("reading", "private"):
        status, outcome, computed = claim.check, checks.Outcome(None), None
    else:
        outcome = getattr(checks, f"check_{claim.check}".replace(" ", "_"))(claim)
        computed = "not shown" if outcome.value is None else _written(outcome.value)
        if outcome.detail:
            computed += f" ({outcome.detail})"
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


def _agrees(shown: Json, value: Json) -> bool:
    if isinstance(shown, Mapping):
        return all(_agrees(item, value[key]) for key, item in shown.items())
    if isinstance(shown, list):
        return len(shown) == len(value) and all(map(_agrees, shown, value))
    if isinstance(value, sympy.Expr):
        return bool(sympy.simplify(printed.expression(shown) - value) == 0)
    if isinstance(value, bool) or not isinstance(value, int | float | Fraction):
        return bool(shown == value)
    digits = len(shown.partition(".")[2])
    rounding = Fraction(1, 2 * 10**digits) if digits else 0
    return bool(abs(Fraction(shown) - Fraction(value)) <= rounding)


def _written(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Mapping):
        return "; ".join(f"{key}: {_written(item)}" for key, item in value.items())
    if isinstance(value, list):
        return listing(map(_written, value), len(value))
    if isinstance(value, sympy.Expr):
        return write(value)
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _described(finding: Finding, width: int) -> Group:
    status = finding.status.upper() if finding.status == "differs" else finding.status
    lines = [Paragraph(f"{status:<{_MARGIN - 2}}{finding.where}. {finding.claim}", 2, _MARGIN)]
    both = f"printed: {finding.printed}   computed: {finding.computed}"
    if finding.printed and _MARGIN + len(both) <= width:
        lines.append(Paragraph(both, _MARGIN))
    elif finding.printed and finding.computed:
        for answer in (f"printed:  {finding.printed}", f"computed: {finding.computed}"):
            lines.append(Paragraph(answer, _MARGIN, _MARGIN + len("computed: ")))
    return Group([*lines, Paragraph(finding.explanation or "", _MARGIN, _MARGIN)])
