"""What `level_table` returns: a query's verdict by the numbers of levels of some variables."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass

from symident import serialize
from symident.document.blocks import Document, Paragraph, Table, Text
from symident.document.described import Described
from symident.model.names import listing
from symident.records import Verdict
from symident.report import notes
from symident.report.verdict import tag
from symident.serialize import Json
from symident.suggest.results import Suggestion


@dataclass(frozen=True)
class LevelTable(Described):
    """A query's verdict at each combination of some variables' numbers of levels.

    Attributes
    ----------
    names : tuple of str
        The variables.
    cells : mapping of tuple to Suggestion
        For each combination of counts, the model with those counts and its result.
    wording : mapping of tuple to str
        Each combination in words, such as "2 levels for Z and 3 levels for Y".
    rule : str or None
        Inequalities that hold in just those cells that are at least `local`, if simple ones do.
    verdicts : dict of tuple to Verdict
        The verdict of each cell.
    suggestions : tuple of Suggestion
        The cells that are `identified`, `generic` or `conditional`.
    """

    names: tuple[str, ...]
    cells: Mapping[tuple[int, ...], Suggestion]
    wording: Mapping[tuple[int, ...], str]
    rule: str | None = None

    @property
    def verdicts(self) -> dict[tuple[int, ...], Verdict]:
        return {counts: cell.verdict for counts, cell in self.cells.items()}

    @property
    def suggestions(self) -> tuple[Suggestion, ...]:
        return tuple(cell for cell in self.cells.values() if cell.result.settled)

    def rows(self) -> list[dict[str, Json]]:
        """Return each cell's result as its JSON has it, with the further key `levels`."""
        return [
            cell.result.to_dict() | {"levels": dict(zip(self.names, counts, strict=True))}
            for counts, cell in self.cells.items()
        ]

    def to_json(self) -> str:
        """Return one line of JSON, with the keys that docs/suggest.md lists."""
        rows, keys = self.rows(), ("levels", "verdict", "parameters", "rank")
        return serialize.to_json(
            {
                "query": rows[0]["query"],
                "table": [{key: row[key] for key in keys} for row in rows],
                "rule": self.rule,
                "suggestions": [suggestion.to_dict() for suggestion in self.suggestions],
            }
        )

    def document(self, width: int = 80, everything: bool = False) -> Document:
        result = next(iter(self.cells.values())).result
        subject = f"{result.subject} from {result.using} alone" if result.using else result.subject
        title = f"Verdicts on {subject}, by the number of levels of {listing(self.names)}:"
        lead = Paragraph(" ".join([*notes.opening(result.notes), title]))
        return [lead, _grid(self, width), notes.paragraphs(table_remarks(self))]


def table_remarks(table: LevelTable) -> list[str]:
    """Return the rule that the cells follow, and the notes that they share."""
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


def _grid(table: LevelTable, width: int) -> Table:
    """Put the last variable across, if there is room for it."""
    verdicts, (*down, last) = table.verdicts, table.names
    across = sorted({counts[-1] for counts in verdicts})
    rows: list[list[Text]] = []
    if not down or 16 * len(across) + sum(len(name) + 6 for name in down) > width:
        rows = [[*map(str, counts), tag(verdict)] for counts, verdict in verdicts.items()]
        return Table([[*table.names, "verdict"]], rows)
    for first, cells in itertools.groupby(verdicts, lambda counts: counts[:-1]):
        labels = [f"{name}={count}" for name, count in zip(down, first, strict=True)]
        rows.append([*labels, *(tag(verdicts[counts]) for counts in cells)])
    return Table([[*[""] * len(down), *(f"{last}={count}" for count in across)]], rows)
