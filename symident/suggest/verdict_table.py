"""A query's verdict by the numbers of levels of some variables, and the rule that sums it up."""

import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral

from symident import budget, serialize
from symident.document.blocks import Document, Paragraph, Table, Text
from symident.document.described import Described
from symident.errors import InputError, LimitError
from symident.model.levels import MAX_LEVELS, items, with_levels
from symident.model.names import clean, listing, quoted
from symident.model.question import Question
from symident.model.spec import Spec
from symident.report import notes
from symident.report.verdict import tag
from symident.serialize import Json
from symident.suggest.results import Change, Suggestion
from symident.suggest.search import checked
from symident.verdicts import Verdict

MAX_CELLS = 500

Counts = int | str | Iterable[int]
Ranges = str | range | Mapping[str, Counts]

_SPAN = r"([0-9]{1,30})(?:\s*(?:\.\.\.?|[-:\u2013])\s*([0-9]{1,30}))?"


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


def level_table(
    spec: Spec, ask: Callable[[Spec], Question], levels: Ranges, seconds: float
) -> LevelTable:
    """Check the query at each combination of counts, allowing `seconds` for each.

    `ask` reads the question, which may name levels that only the counts give.
    """
    ranges = _read(spec, levels)
    names = tuple(name for name, counts in ranges.items() if counts[1:]) or tuple(ranges)
    if math.prod(map(len, ranges.values())) > MAX_CELLS:
        raise LimitError(
            f"The table would have more than {MAX_CELLS} cells, which is the limit. Give fewer "
            "variables a range, or narrow the ranges."
        )
    models, wording = {}, {}
    for counts in itertools.product(*ranges.values()):
        chosen = dict(zip(ranges, counts, strict=True))
        words = listing((f"{count} levels for {name}" for name, count in chosen.items()), 20)
        try:
            question = ask(with_levels(spec, chosen))
        except InputError as error:
            raise type(error)(f"With {words}: {error}") from None
        change = Change("levels", f"Use {words}", "The variables have just these categories.")
        key = tuple(chosen[name] for name in names)
        models[key], wording[key] = (question, (change,)), words
    cells = {
        counts: checked(*models[counts], seconds)
        for counts in budget.track("Checking each count", list(models))
    }
    rule = _rule(names, {counts: cell.verdict for counts, cell in cells.items()})
    return LevelTable(names, cells, wording, rule)


def _read(spec: Spec, levels: Ranges) -> dict[str, list[int]]:
    """A range with no name goes to the undeclared variables, or with none to the categorical."""
    given: dict[str, Counts] = {}
    if not isinstance(levels, str | Mapping):
        given[""] = levels
    else:
        given.update(_parse(levels) if isinstance(levels, str) else levels)
    fill = given.pop("", None)
    ranges = {spec.node(clean(name)).name: _counts(counts) for name, counts in given.items()}
    if fill is not None:
        free = [spec.nodes[name] for name in spec.variables if name not in spec.selectors]
        free = [n for n in free if not (n.family or n.continuous or n.name in ranges)]
        blank = [node for node in free if not node.levels]
        counts = _counts(fill)
        ranges |= {node.name: counts for node in blank or (free if counts[1:] else [])}
    if not ranges:
        raise InputError("No variable is left to take these levels. Name one, as in X=2..4.")
    return ranges


def _parse(text: str) -> dict[str, range]:
    given: dict[str, range] = {}
    for match in items(text, _SPAN, "Write ranges of levels as M=2..4,Y=2..4."):
        name = (match[1] or "").strip("`")
        if name in given:
            raise InputError(
                f"Give {name or 'the other variables'} one range only.", text, match.start()
            )
        given[name] = range(int(match[2]), int(match[3] or match[2]) + 1)
    return given


def _counts(counts: Counts) -> list[int]:
    if isinstance(counts, str):
        counts = _parse(counts).get("", ())
    listed = (
        list(itertools.islice(counts, MAX_LEVELS)) if isinstance(counts, Iterable) else [counts]
    )
    if not listed or not all(isinstance(count, Integral) for count in listed):
        raise InputError("A range of levels runs up through whole numbers, as in 2..4.")
    if len(listed) == MAX_LEVELS:
        raise LimitError(f"A variable may have 2 to {MAX_LEVELS} levels. Narrow the range.")
    return sorted(set(map(int, listed)))


def _rule(names: Sequence[str], verdicts: Mapping[tuple[int, ...], Verdict]) -> str | None:
    """Fit the tightest bounds on the counts and their differences, and keep those that matter."""
    passing = {counts for counts, verdict in verdicts.items() if verdict != Verdict.NOT_IDENTIFIED}
    if Verdict.UNDECIDED in verdicts.values() or not 0 < len(passing) < len(verdicts):
        return None
    # The position past the last name holds 0, so that a bound on one count is a difference too.
    zero = len(names)
    rows = {counts: (*counts, 0) for counts in verdicts}
    pairs = sorted(itertools.permutations(range(zero + 1), 2), key=lambda pair: zero not in pair)
    bounds = {(a, b): max(rows[k][a] - rows[k][b] for k in passing) for a, b in pairs}

    def exact(kept: Mapping[tuple[int, int], int]) -> bool:
        allowed = (
            k for k, r in rows.items() if all(r[a] - r[b] <= c for (a, b), c in kept.items())
        )
        return passing == set(allowed)

    if not exact(bounds):
        return None
    for pair in pairs:
        if exact(fewer := {other: bound for other, bound in bounds.items() if other != pair}):
            bounds = fewer
    parts = []
    for (a, b), bound in bounds.items():
        equal = bounds.get((b, a)) == -bound
        if a == zero and not equal:
            parts.append(f"{quoted(names[b])} >= {-bound}")
        elif a < b or not equal:
            shift = f" {'+' if bound > 0 else '-'} {abs(bound)}" if bound else ""
            right = bound if b == zero else quoted(names[b]) + shift
            parts.append(f"{quoted(names[a])} {'=' if equal else '<='} {right}")
    return listing(parts, len(parts))
