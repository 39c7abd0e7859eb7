"""A result as plain text that leads with the verdict and fits a screen."""

import itertools
import re
import textwrap
from collections.abc import Sequence
from decimal import Context
from fractions import Fraction
from typing import Any

from symident.model.names import listing
from symident.report import notes, state_spaces
from symident.results import Counterexample, Result, Verdict

_LINES = 12
"""The most lines of a table or a formula that a short view shows."""
_LONGEST_NUMBER = 13


def describe(result: Result, width: int = 80, everything: bool = False) -> str:
    """Return the text. Long tables and formulas are cut short unless `everything` is asked for."""
    page = Page(width, everything)
    for sentence in (*notes.opening(result.notes), headline(result), *summary(result)):
        page.paragraph(sentence)
    if result.formula is not None:
        _formula(page, result)
    if result.counterexample is not None:
        _pair(page, result.counterexample, result.using)
    _entries(page, result)
    if result.combinations:
        page.paragraph(
            "Determined all the same:"
            if result.verdict == Verdict.NOT_IDENTIFIED
            else "Determined:",
            gap=True,
        )
        page.items([", ".join(result.combinations)], 4)
    if errors := (result.at_values or {}).get("standard_errors"):
        page.paragraph(
            f"Standard errors to expect from {(result.at_values or {})['sample_size']:,} units:",
            gap=True,
        )
        largest = sorted(errors, key=errors.get, reverse=True)
        page.lines += columns(
            page.fit([[name, f"{errors[name]:g}"] for name in largest], _LINES // 2)
        )
    if result.testable:
        page.paragraph("The data can test:", gap=True)
        page.items(result.testable, 3)
    for k, note in enumerate(notes.closing(result.notes)):
        page.paragraph(note, gap=not k)
    if page.shortened:
        page.paragraph("Some of this is cut short; --all or --json shows the rest.", gap=True)
    return "\n".join(page.lines)


def summary(result: Result) -> list[str]:
    """Return the scope, the class of the mechanism and the obstruction, as sentences."""
    counts = ""
    if result.rank is not None:
        counts = f" Rank {result.rank}, with {result.parameters} parameters."
    sentences = [f"Scope: {result.scope}.{counts}"]
    if result.set_aside:
        sentences.append(
            f"Set aside, as of no bearing on the verdict: {listing(result.set_aside)}."
        )
    answers = [f"The mechanism is {result.mechanism}."] if result.mechanism else []
    if result.complete_cases is not None:
        finding = "are valid" if result.complete_cases else "can be biased"
        answers.append(f"Complete cases {finding} for this query.")
    if answers and not notes.opening(result.notes):
        sentences.append(" ".join(answers))
    if result.obstruction:
        sentences.append(f"Obstruction: {', '.join(filter(None, result.obstruction.values()))}.")
    return sentences


def pair_title(pair: Counterexample, using: str | None) -> str:
    where = "some edges have no effect" if pair.model else "the rank is lower still"
    special = f", at a special law where {where}" if pair.special else ""
    sharing = f"with the same {using}" if using else "that fit the same data"
    return f"Two laws {sharing} (checked exactly{special}):"


def pair_entries(pair: Counterexample) -> tuple[list[str], list[str]]:
    """Return the entries that a reader needs, and those of them that differ."""
    names = _without_complements(list(pair.first))
    return names, [name for name in names if not _equal(pair.first[name], pair.second[name])]


def number(value: Any, exact: bool = False) -> str:
    """Write an exact number, or round it, with a tilde, if it is long or irrational."""
    if not isinstance(value, str):
        return _rounded(Fraction(value[0]))
    if exact or len(value) <= _LONGEST_NUMBER or not value.replace("/", "").lstrip("-").isdigit():
        return value
    return _rounded(Fraction(value))


def headline(result: Result) -> str:
    subject = result.subject or result.query
    if result.timed_out and result.unique is None and result.verdict == Verdict.LOCAL:
        return (
            f"Locally identified at least: time ran out before it was settled whether {subject} "
            "has just one value."
        )
    if result.timed_out and result.unique is None and result.verdict == Verdict.UNDECIDED:
        return f"Undecided: time ran out before a verdict on {subject} was reached."
    if result.using and result.verdict == Verdict.NOT_IDENTIFIED:
        return f"Not determined by {result.using}: that conditional alone leaves {subject} open."
    if result.using and result.verdict == Verdict.GENERIC:
        unless = ", except where a condition below fails" if result.conditions else ""
        return f"Generically identified: {result.using} determines {subject}{unless}."
    if result.using and result.verdict == Verdict.LOCAL:
        rest = (
            "two of them can give the same conditional"
            if result.unique is False
            else "whether just one fits it is unsettled"
        )
        isolated = f"{result.using} leaves only isolated values for {subject}"
        return f"Locally identified: {isolated}, but {rest}."
    if result.verdict == Verdict.IDENTIFIED:
        return f"Identified: the data determine {subject}."
    if result.verdict == Verdict.GENERIC:
        unless = ", except at rare laws where a condition below fails" if result.conditions else ""
        return f"Generically identified: the data determine {subject}{unless}."
    if result.verdict == Verdict.CONDITIONAL:
        return state_spaces.conditional(result, subject)
    if result.verdict == Verdict.NOT_IDENTIFIED:
        return f"Not identified: the data do not determine {subject}."
    if result.verdict == Verdict.LOCAL:
        rest = (
            "two of them can fit the same data"
            if result.unique is False
            else "whether just one fits is unsettled"
        )
        return f"Locally identified: the data leave only isolated values for {subject}, but {rest}."
    if result.succeeds_at:
        return state_spaces.dependent(result, subject)
    if result.unique is False:
        return (
            f"Undecided: two laws that fit the same data differ on {subject}, so it is not "
            "identified at every law. Whether it is at most laws was not shown."
        )
    return f"Undecided: nothing has been shown about {subject}."


def wrap(text: str, width: int = 80, first: str = "", rest: str = "") -> list[str]:
    """Break text into lines, but not inside a probability that fits on one."""
    joined = re.sub(rf"P\([^()]{{1,{width - 16}}}\)", lambda m: m[0].replace(" ", "\0"), text)
    wrapper = textwrap.TextWrapper(
        width, first, rest, break_long_words=False, break_on_hyphens=False
    )
    return [line.replace("\0", " ") for line in wrapper.wrap(joined)]


class Page:
    """Lines of text, which keep long lists and tables short unless `everything` is asked for."""

    def __init__(self, width: int, everything: bool) -> None:
        self.width = width
        self.everything = everything
        self.lines: list[str] = []
        self.shortened = False

    def paragraph(self, text: str, gap: bool = False, first: str = "", rest: str = "") -> None:
        self.lines += [""] * gap + wrap(text, self.width, first, rest)

    def items(self, texts: Sequence[str], most: int) -> None:
        """Add indented items. A short view keeps the first few, and the last if there is room."""
        whole = [wrap(text, self.width, "  ", "      ") for text in texts]
        blocks = whole
        if not self.everything and sum(map(len, whole)) > most:
            blocks = [b if len(b) <= 4 else [*b[:2], "      ...", b[-1]] for b in whole]
            last = blocks[1:][-1:] if len(blocks[0]) + len(blocks[-1]) < most else []
            room = most - sum(map(len, last))
            totals = itertools.accumulate(map(len, blocks[: len(blocks) - len(last)]))
            kept = max(1, sum(total < room for total in totals))
            if sum(map(len, cut := blocks[kept : len(blocks) - len(last)])) > 1:
                more = f"  ... and {len(cut)} more" + " ..." * bool(last)
                blocks = [*blocks[:kept], [more], *last]
            self.shortened |= blocks != whole
        self.lines += [line for block in blocks for line in block]

    def fit(self, rows: list[list[str]], most: int) -> list[list[str]]:
        if self.everything or len(rows) <= most:
            return rows
        self.shortened = True
        return [*rows[: most - 1], [f"... {len(rows) - most + 1} more"]]

    def number(self, value: Any) -> str:
        text = number(value, self.everything)
        self.shortened |= isinstance(value, str) and text != value
        return text


def _formula(page: Page, result: Result) -> None:
    if result.conditions:
        page.paragraph("Conditions:" if result.conditions[1:] else "Condition:", gap=True)
        page.items(result.conditions, _LINES // 2)
    else:
        page.paragraph("No condition is needed beyond the scope.", gap=True)
    page.paragraph("Formula:", gap=True)
    page.items((result.formula or "").split("\n"), _LINES)


def _pair(page: Page, pair: Counterexample, using: str | None) -> None:
    page.paragraph(pair_title(pair, using), gap=True)
    names, differing = pair_entries(pair)
    title = "entry"
    if len(names) > _LINES and not page.everything:
        names, title, page.shortened = differing, "entries that differ", True
    rows = [
        [
            name,
            page.number(pair.first[name]),
            page.number(pair.second[name]) if name in differing else "same",
        ]
        for name in names
    ]
    left = columns([[title, "first", "second"], *page.fit(rows, _LINES)])
    cells = [[cell, page.number(value)] for cell, value in pair.observed.items()]
    right = columns([["observed law", "both"], *page.fit(cells, _LINES)]) if cells else []
    span = max(map(len, left))
    if span > page.width:  # Long expressions go one below the other.
        left = columns(
            [
                [title, "first", "second"],
                *(row for row in rows if len("".join(row)) <= page.width // 2),
            ]
        )
        for name, *both in (row for row in rows if len("".join(row)) > page.width // 2):
            left += [
                f"  {name}",
                *(
                    line
                    for w, x in zip(("first: ", "second:"), both, strict=True)
                    for line in wrap(f"{w} {x}", page.width, " " * 6, " " * 14)
                ),
            ]
    if right and span + 3 + max(map(len, right)) <= page.width:
        pairs = itertools.zip_longest(left, right, fillvalue="")
        page.lines += [f"{a:<{span}}  |{b[1:]}".rstrip() for a, b in pairs]
    else:
        page.lines += left
        page.lines += ["", *columns([["observed law", "both"], *page.fit(cells, 5)])] * bool(cells)
    values = [[label, *map(page.number, both)] for label, both in pair.values.items()]
    page.lines += ["", *columns([["the query", "first", "second"], *values])]


def _entries(page: Page, result: Result) -> None:
    if Verdict.NOT_IDENTIFIED not in result.entries.values():
        return
    titles = {
        Verdict.GENERIC: "Entries identified",
        Verdict.LOCAL: "Entries identified at least locally",
        Verdict.NOT_IDENTIFIED: "Entries not identified",
    }
    page.lines.append("")
    for verdict, title in titles.items():
        names = [name for name, found in result.entries.items() if found == verdict]
        most = len(names)
        while not page.everything and most > 2 and len(listing(names, most)) > 2 * page.width - 50:
            most, page.shortened = min(most - 1, 20), True
        if names:
            page.paragraph(f"{title}: {listing(names, most)}.", rest="  ")


def _without_complements(names: list[str]) -> list[str]:
    """Leave out the first level of each row that lists all its levels: it is one minus the rest."""

    def row(name: str) -> tuple[str, str]:
        return name.partition("=")[0], name.partition("|")[2]

    groups = (list(group) for _, group in itertools.groupby(names, row))
    return [name for group in groups for name in group[1:] or group]


def _equal(first: str, second: Any) -> bool:
    return (
        first == second
        if isinstance(second, str)
        else Fraction(second[0]) <= Fraction(first) <= Fraction(second[1])
    )


def _rounded(value: Fraction) -> str:
    return f"~{Context(prec=6).divide(value.numerator, value.denominator):g}"


def columns(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in itertools.zip_longest(*rows, fillvalue="")]
    return [("  " + "  ".join(map(str.ljust, row, widths))).rstrip() for row in rows]
