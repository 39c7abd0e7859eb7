"""The sets of quantities that would identify a query if they were known, in words."""

from collections.abc import Sequence

from symident.document.blocks import Block, Column, Folded, Paragraph, Row, Table, Text
from symident.records import ResultRecord
from symident.report import evidence, verdict
from symident.verdicts import Verdict

Sets = Sequence[tuple[Sequence[str], ResultRecord]]
"""Each set, with the result of checking the query when it is known."""

_FORMULAS = 3
"""A short view prints the formulas only if there are at most this many sets."""


def headline(sets: Sets, subject: str, using: str, complete: bool) -> str:
    source = using or "the observed law"
    if not complete:
        return f"Undecided: the known sets for {subject} could not be listed."
    if not sets:
        return f"No known set: even with every candidate known, {source} leaves {subject} open."
    if not sets[0][0]:
        return f"Nothing needs to be known: {source} fixes {subject}, at least locally."
    which = f"any one of these {len(sets)} sets" if len(sets) > 1 else "this set"
    return f"Known sets: with {which} known, {source} fixes {subject}, at least locally."


def table(sets: Sets, width: int) -> Table:
    rows = []
    for known, result in sets:
        lines = evidence.formula_lines(result)
        formula: list[Block] = [Paragraph(line, indent=6, hang=10) for line in lines]
        cells: list[Text] = [
            ", ".join(known) or "nothing",
            verdict.tag(result.verdict),
            _exceptions(result),
        ]
        rows.append(Row(cells, [Folded("Formula", formula)] if len(sets) > _FORMULAS else formula))
    columns = [Column(most=width // 2), Column(least=10)]
    return Table([["known", "verdict", "except where"]], rows, columns, overflow="wrap")


def caveat(result: ResultRecord) -> str:
    """Say what keeps a known set from being shown to give one value."""
    if result.verdict != Verdict.LOCAL:
        return " ".join(result.notes)
    return "a second solution exists" if result.unique is False else "uniqueness is unsettled"


def _exceptions(result: ResultRecord) -> str:
    if not result.unique:
        return f"({caveat(result)})"
    others = [f"this fails: {c.text}" for c in result.typed_conditions if not c.expression]
    return "; ".join([*result.exceptional, *others]) or "-"
