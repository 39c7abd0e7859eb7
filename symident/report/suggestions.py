"""Suggestions and tables of verdicts as plain text. Each part can be printed as it is found."""

import itertools
import re
from collections.abc import Callable

from symident.model.names import listing
from symident.report import notes
from symident.report.text import columns, headline, wrap
from symident.results import UNIQUE, Verdict
from symident.suggest.results import LevelTable, Suggestion, Suggestions

WORKS = "Each of these would identify it:"
LOCAL = "These leave isolated values, with uniqueness refuted or unsettled:"
STANDING = "As things stand, the data determine:"


def describe(answer: Suggestions, width: int = 80) -> str:
    strong = [found for found in answer if found.result.settled]
    items = [item(found, not k, width) for k, found in enumerate(strong)]
    return "\n".join(filter(None, [opening(answer, width), *items, closing(answer, width)]))


class Stream:
    """Writes the text as the answer grows. Without `previews`, the clock cannot change it."""

    def __init__(self, write: Callable[[str], None], width: int, previews: bool) -> None:
        self.write, self.width, self.previews = write, width, previews
        self._opening = ""
        self._written: set[str] = set()

    def __call__(self, answer: Suggestions) -> None:
        if answer.timed_out and not self.previews:
            return
        if (text := opening(answer, self.width)) != self._opening:
            self.write("\nOn a longer look:\n\n" * bool(self._opening) + text)
            self._opening = text
        for found in answer:
            if found.result.settled and found.change not in self._written:
                self.write(item(found, not self._written, self.width))
                self._written.add(found.change)


def opening(answer: Suggestions, width: int) -> str:
    sentences = [*notes.opening(answer.result.notes), headline(answer.result)]
    return "\n".join(line for sentence in sentences for line in wrap(sentence, width))


def item(found: Suggestion, first: bool, width: int) -> str:
    lines = ["", WORKS] * first + [""]
    for k, change in enumerate(found.changes):
        text = change.text[0].lower() + change.text[1:] if k else change.text
        lead = f"{'and' if k else found.verdict:>12}  "
        lines += wrap(f"{text}.", width, lead, " " * len(lead))
    return "\n".join(lines + wrap(commitment(found), width, " " * 14, " " * 14))


def commitment(found: Suggestion) -> str:
    sentences = [f"Assumes: {found.assumption}"]
    if found.verdict == Verdict.CONDITIONAL:
        sentences.append("A completeness condition holds too.")
    if any(change.kind == "logistic" for change in found.changes):
        sentences.append("The answer then rests on this form.")
    if found.result.unique is False:
        sentences.append("Even then, two laws can fit the same data.")
    return " ".join(sentences)


def closing(answer: Suggestions, width: int) -> str:
    """Return all that follows the changes that identify the query."""
    lines = []
    if remark := outcome(answer):
        lines += ["", *wrap(remark, width)]
    if answer.result.settled:
        for condition in answer.result.conditions:
            lines += wrap(condition, width, "  ", "      ")
    if weak := [found for found in answer if not found.result.settled]:
        lines += ["", *wrap(LOCAL, width), *(item(found, False, width) for found in weak)]
    if groups := standing(answer):
        lines += ["", STANDING, ""]
        for verdict, texts in groups.items():
            lines += wrap(listing(texts, len(texts)), width, f"{verdict:>12}  ", " " * 14)
    for k, note in enumerate(notes.closing(answer.notes)):
        lines += [""] * (not k) + wrap(note, width)
    return "\n".join(lines)


def outcome(answer: Suggestions) -> str:
    """Say why there is no list of changes, if there is none."""
    if answer.result.settled:
        needs = "It rests on:" if answer.result.conditions else ""
        return f"No change is needed. {needs}".strip()
    works = any(found.result.settled for found in answer)
    if works:
        return ""
    if answer.timed_out:
        return "Time ran out before a change was found that identifies it."
    return "No change that was tried identifies it."


def standing(answer: Suggestions) -> dict[Verdict, list[str]]:
    groups: dict[Verdict, list[str]] = {verdict: [] for verdict in UNIQUE}
    for result in answer.identified:
        groups[result.verdict].append(result.subject if result.query == "target" else result.query)
    listed = {result.query.replace(" ", "") for result in answer.identified}
    for text in () if answer.result.settled else answer.result.combinations:
        entry = text.replace(" ", "")
        # An entry goes without saying when its whole table is listed.
        if listed.isdisjoint((entry, re.sub("=[^,|)]*", "", entry))):
            groups[Verdict.GENERIC].append(text)
    return {verdict: texts for verdict, texts in groups.items() if texts}


def describe_table(table: LevelTable, width: int = 80) -> str:
    lines = [*wrap(table_title(table), width), "", *columns(grid(table, width))]
    for k, remark in enumerate(table_remarks(table)):
        lines += [""] * (not k) + wrap(remark, width)
    return "\n".join(lines)


def table_title(table: LevelTable) -> str:
    result = next(iter(table.cells.values())).result
    subject = result.subject + f" from {result.using} alone" * bool(result.using)
    title = f"Verdicts on {subject}, by the number of levels of {listing(table.names)}:"
    return " ".join([*notes.opening(result.notes), title])


def grid(table: LevelTable, width: int = 80) -> list[list[str]]:
    """Return a heading and rows, with the last variable across if there is room for it."""
    verdicts, (*down, last) = table.verdicts, table.names
    across = sorted({counts[-1] for counts in verdicts})
    if not down or 16 * len(across) + sum(len(name) + 6 for name in down) > width:
        return [[*table.names, "verdict"], *([*map(str, k), v] for k, v in verdicts.items())]
    rows = [[*[""] * len(down), *(f"{last}={count}" for count in across)]]
    for first, cells in itertools.groupby(verdicts, lambda counts: counts[:-1]):
        labels = [f"{name}={count}" for name, count in zip(down, first, strict=True)]
        rows.append([*labels, *(verdicts[counts] for counts in cells)])
    return rows


def table_remarks(table: LevelTable) -> list[str]:
    results = [cell.result for cell in table.cells.values()]
    remarks = []
    if table.rule:
        verdicts = set(table.verdicts.values())
        strength = "at least locally" if Verdict.LOCAL in verdicts else "at least generically"
        claim = f"{strength} identified"
        if Verdict.CONDITIONAL in verdicts:
            others = verdicts - {Verdict.CONDITIONAL, Verdict.NOT_IDENTIFIED}
            assuming = "identified if completeness holds"
            claim = f"{claim}, or {assuming}," if others else f"{assuming},"
        remarks.append(
            f"In this table it is {claim} exactly where the numbers of levels have {table.rule}."
        )
    if any(result.timed_out for result in results):
        remarks.append("Note: Time ran out in some cells. Allow more with --timeout.")
    shared = [note for note in results[0].notes if all(note in r.notes for r in results)]
    return remarks + notes.closing(shared)
