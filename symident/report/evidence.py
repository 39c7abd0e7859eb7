"""The result of a check as a document, which leads with the verdict and fits a screen."""

import itertools
from collections.abc import Mapping, Sequence
from decimal import Context
from fractions import Fraction

from symident.document.blocks import (
    Abridged,
    Block,
    Document,
    Folded,
    Group,
    IfAbridged,
    Items,
    Math,
    Number,
    Paragraph,
    SideBySide,
    Table,
    Text,
    joined,
)
from symident.model.names import listing
from symident.records import AtValuesReport, Counterexample, Exact, FormulaLine, ResultRecord
from symident.report import notes, verdict
from symident.verdicts import Verdict

_LINES = 12
"""The most lines of a table or a formula that a short view shows."""
_LONGEST_NUMBER = 13
_ENTRIES = {
    Verdict.GENERIC: "Entries identified",
    Verdict.LOCAL: "Entries identified at least locally",
    Verdict.NOT_IDENTIFIED: "Entries not identified",
}


def describe(result: ResultRecord, width: int, everything: bool) -> Document:
    """Return the verdict, its evidence, and what else was found on the way."""
    return [*claim(result), *details(result, width, everything)]


def details(result: ResultRecord, width: int, everything: bool) -> list[Block]:
    """Return all that follows the claim."""
    document: list[Block] = []
    if result.formula is not None:
        document.append(_listed("Formula:", formula_lines(result), _LINES))
    if result.counterexample is not None:
        document += pair_tables(result.counterexample, result.using, everything)
    if Verdict.NOT_IDENTIFIED in result.entries.values():
        document.append(_entries(result.entries, width))
    if result.combinations:
        refuted = result.verdict == Verdict.NOT_IDENTIFIED
        title = "Determined all the same:" if refuted else "Determined:"
        document.append(_listed(title, [joined([*map(Math, result.combinations)])], 4))
    if result.at_values and result.at_values.get("standard_errors"):
        document.append(_standard_errors(result.at_values))
    if result.testable:
        document.append(_listed("The data can test:", result.testable, 3))
    return [
        *document,
        notes.paragraphs(notes.closing(result.notes)),
        IfAbridged("Some of this is cut short; --all or --json shows the rest."),
    ]


def claim(result: ResultRecord) -> list[Block]:
    """Return what is claimed: the verdict, its scope, and the conditions of any formula."""
    document: list[Block] = [
        Group([verdict.lead(result), notes.paragraphs(verdict.summary(result))])
    ]
    if result.formula is None:
        return document
    if not result.conditions:
        return [*document, Paragraph("No condition is needed beyond the scope.")]
    title = "Conditions:" if len(result.conditions) > 1 else "Condition:"
    return [*document, _listed(title, result.conditions, _LINES // 2)]


def formula_lines(result: ResultRecord) -> list[tuple[Math, str]]:
    """Return each line of the formula as its mathematics, and the words that follow."""
    typed = {line.text: line for line in result.typed_lines}
    lines = (typed.get(text, FormulaLine(text)) for text in (result.formula or "").splitlines())
    return [(Math(line.maths, line.latex), line.words) for line in lines]


def _listed(title: str, items: Sequence[Text], most: int) -> Group:
    return Group([Paragraph(title), Items(items, most=most)])


def pair_tables(pair: Counterexample, using: str | None, everything: bool) -> Document:
    where = "some edges have no effect" if pair.model else "the rank is lower still"
    special = f", at a special law where {where}" if pair.special else ""
    sharing = f"with the same {using}" if using else "that fit the same data"
    rows: list[list[Text]] = []
    differing, shared = [], []
    for name in _without_complements(list(pair.first)):
        first, second = pair.first[name], pair.second[name]
        if _equal(first, second):
            rows.append([name, _value(first), "same"])
            shared.append(rows[-1])
        else:
            rows.append([name, _value(first), _value(second)])
            differing.append(rows[-1])
    title, rest = "entry", []
    if len(rows) > _LINES and not everything:
        title, rows = "entries that differ", differing
        rest.append(Folded("The entries that are the same", [Table([], shared)]))
    laws = Table([[title, "first", "second"]], rows, most=_LINES, overflow="stack")
    cells = [[cell, _value(value)] for cell, value in pair.observed.items()]
    values = [[label, *map(_value, both)] for label, both in pair.values.items()]
    tables = SideBySide(laws, Table([["observed law", "both"]], cells, most=_LINES))
    return [
        Group([Paragraph(f"Two laws {sharing} (checked exactly{special}):"), tables, *rest]),
        Table([["the query", "first", "second"]], values),
    ]


def _entries(entries: Mapping[str, Verdict], width: int) -> Group:
    paragraphs = []
    for kind, title in _ENTRIES.items():
        names = [name for name in entries if entries[name] == kind]
        most = len(names)
        while most > 2 and len(listing(names, most)) > 2 * width - 50:
            most = min(most - 1, 20)
        shown: Text = listing(names, len(names))
        if most < len(names):
            shown = Abridged(listing(names, most), shown)
        if names:
            paragraphs.append(Paragraph((f"{title}: ", shown, "."), hang=2))
    return Group(paragraphs)


def _standard_errors(at_values: AtValuesReport) -> Group:
    errors = sorted(at_values["standard_errors"].items(), key=lambda item: -item[1])
    rows: list[list[Text]] = [[name, Number(f"{error:g}")] for name, error in errors]
    title = f"Standard errors to expect from {at_values['sample_size']:,} units:"
    return Group([Paragraph(title), Table([], rows, most=_LINES // 2)])


def _value(value: Exact) -> Text:
    """Give an exact number, or round it, with a tilde, if it is long or irrational."""
    if not isinstance(value, str):
        return _rounded(Fraction(value[0]))
    if not value.replace("/", "").lstrip("-").isdigit():
        return Math(value)
    if len(value) > _LONGEST_NUMBER:
        return Abridged(_rounded(Fraction(value)), value)
    return Number(value)


def _rounded(value: Fraction) -> str:
    return f"~{Context(prec=6).divide(value.numerator, value.denominator):g}"


def _equal(first: Exact, second: Exact) -> bool:
    if isinstance(first, str) and not isinstance(second, str):
        return Fraction(second[0]) <= Fraction(first) <= Fraction(second[1])
    return first == second


def _without_complements(names: list[str]) -> list[str]:
    """Leave out the first level of each row that lists all its levels: it is one minus the rest."""

    def row(name: str) -> tuple[str, str]:
        return name.partition("=")[0], name.partition("|")[2]

    groups = (list(group) for _, group in itertools.groupby(names, row))
    return [name for group in groups for name in group[1:] or group]
