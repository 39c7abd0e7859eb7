"""What `suggest` and a table of verdicts return, and their JSON."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from symident.results import Result, Verdict, as_printed


@dataclass(frozen=True)
class Change:
    """One change to a model."""

    kind: str
    """know, drop, shadow, merge, logistic or levels."""
    text: str
    assumption: str
    """What the change commits the user to, in sentences."""
    count: int = 1
    """The number of edges, if it drops several."""


@dataclass(frozen=True)
class Suggestion:
    """Changes to be made together, the model file that has them, and that file's result."""

    changes: tuple[Change, ...]
    model: str
    result: Result

    @property
    def change(self) -> str:
        first, *others = (change.text for change in self.changes)
        return "; and ".join([first, *(text[0].lower() + text[1:] for text in others)])

    @property
    def size(self) -> int:
        """The number of single changes."""
        return sum(change.count for change in self.changes)

    @property
    def assumption(self) -> str:
        return " ".join(dict.fromkeys(change.assumption for change in self.changes))

    @property
    def verdict(self) -> Verdict:
        return self.result.verdict

    def to_dict(self) -> dict[str, Any]:
        own = {
            key: getattr(self, key) for key in ("change", "model", "verdict", "assumption", "size")
        }
        shown = {key: getattr(self.result, key) for key in ("query", "conditions", "unique")}
        return own | shown | {"kinds": [change.kind for change in self.changes]}


@dataclass(frozen=True)
class Suggestions:
    """What would identify a query, smallest first, with the changes that earn `local` last."""

    result: Result
    """The result as things stand."""
    suggestions: tuple[Suggestion, ...] = ()
    identified: tuple[Result, ...] = ()
    """Other quantities that have one value as things stand."""
    notes: tuple[str, ...] = ()
    timed_out: bool = False

    def __iter__(self) -> Iterator[Suggestion]:
        return iter(self.suggestions)

    def __len__(self) -> int:
        return len(self.suggestions)

    def __getitem__(self, position: int) -> Suggestion:
        return self.suggestions[position]

    def to_json(self) -> str:
        return json.dumps(
            {
                "query": self.result.query,
                "verdict": self.result.verdict,
                "suggestions": [found.to_dict() for found in self.suggestions],
                "identified": [{"query": r.query, "verdict": r.verdict} for r in self.identified],
                "combinations": self.result.combinations,
                "notes": self.notes,
                "timed_out": self.timed_out,
            }
        )

    _repr_pretty_ = as_printed

    def __str__(self) -> str:
        from symident.report.suggestions import describe

        return describe(self)

    def _repr_html_(self) -> str:
        from symident.report import web

        return web.cell(web.verdict(self.result) + web.suggestions(self))


@dataclass(frozen=True)
class LevelTable:
    """A query's verdict at each combination of some variables' numbers of levels."""

    names: tuple[str, ...]
    cells: Mapping[tuple[int, ...], Suggestion]
    """For each combination of counts, the model with those counts and its result."""
    rule: str | None = None
    """Inequalities that hold in just those cells that are at least `local`, if simple ones do."""

    @property
    def verdicts(self) -> dict[tuple[int, ...], Verdict]:
        return {counts: cell.verdict for counts, cell in self.cells.items()}

    @property
    def suggestions(self) -> tuple[Suggestion, ...]:
        """The cells that are `identified`, `generic` or `conditional`."""
        return tuple(cell for cell in self.cells.values() if cell.result.settled)

    def rows(self) -> list[dict[str, Any]]:
        """Return each cell's result as its JSON has it, with the further key `levels`."""
        return [
            cell.result.to_dict() | {"levels": dict(zip(self.names, counts, strict=True))}
            for counts, cell in self.cells.items()
        ]

    def to_json(self) -> str:
        rows, keys = self.rows(), ("levels", "verdict", "parameters", "rank")
        return json.dumps(
            {
                "query": rows[0]["query"],
                "table": [{key: row[key] for key in keys} for row in rows],
                "rule": self.rule,
                "suggestions": [found.to_dict() for found in self.suggestions],
            }
        )

    _repr_pretty_ = as_printed

    def __str__(self) -> str:
        from symident.report.suggestions import describe_table

        return describe_table(self)

    def _repr_html_(self) -> str:
        from symident.report import web

        return web.cell(web.level_table(self))
