"""What `suggest` returns. Each part of it can be printed as soon as it is found."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from symident import serialize
from symident.document import plain
from symident.document.blocks import (
    Block,
    Column,
    Document,
    Folded,
    Group,
    Items,
    Paragraph,
    Row,
    Strong,
    Table,
    Text,
    Verbatim,
)
from symident.document.described import Described
from symident.model.names import listing
from symident.report import notes, verdict
from symident.results import Result
from symident.serialize import Json
from symident.verdicts import UNIQUE, Verdict

_WORKS = Paragraph("Each of these would identify it:")


@dataclass(frozen=True)
class Change:
    """One change to a model.

    Attributes
    ----------
    kind : str
        One of the kinds that docs/suggest.md lists, such as "know" or "drop"; or "levels".
    text : str
        What to do.
    assumption : str
        What the change commits the user to, in sentences.
    count : int
        The number of edges, if it drops several.
    """

    kind: str
    text: str
    assumption: str
    count: int = 1


@dataclass(frozen=True)
class Suggestion:
    """Changes to be made together.

    Attributes
    ----------
    changes : tuple of Change
    model : str
        The text of a model file that has them.
    result : Result
        The result of checking that file: the verdict with its certificate, but no explanation.
    cut_short : bool
        Whether uniqueness was left open for lack of work, so that `check` may show more.
    change, assumption : str
        All the changes in words, and what they commit the user to.
    caveats : str
        The assumption, and what else must be said beside the verdict.
    size : int
        The number of single changes.
    verdict : Verdict
    """

    changes: tuple[Change, ...]
    model: str
    result: Result
    cut_short: bool = False

    @property
    def change(self) -> str:
        return "; and ".join(self._clauses)

    @property
    def size(self) -> int:
        return sum(change.count for change in self.changes)

    @property
    def assumption(self) -> str:
        return " ".join(dict.fromkeys(change.assumption for change in self.changes))

    @property
    def verdict(self) -> Verdict:
        return self.result.verdict

    @property
    def caveats(self) -> str:
        sentences = [f"Assumes: {self.assumption}"]
        if self.verdict == Verdict.CONDITIONAL:
            sentences.append("A completeness condition holds too.")
        if any(change.kind == "logistic" for change in self.changes):
            sentences.append("The answer then rests on this form.")
        if self.result.unique is False:
            sentences.append("Even then, two laws can fit the same data.")
        if self.cut_short:
            sentences.append("`check` on its file searches longer, and may show more.")
        return " ".join(sentences)

    def to_dict(self) -> dict[str, Json]:
        """Return the suggestion as the JSON of `suggest` has it."""
        return {
            "change": self.change,
            "model": self.model,
            "verdict": self.verdict,
            "assumption": self.assumption,
            "size": self.size,
            "query": self.result.query,
            "conditions": self.result.conditions,
            "unique": self.result.unique,
            "cut_short": self.cut_short,
            "kinds": [change.kind for change in self.changes],
        }

    @property
    def _clauses(self) -> list[str]:
        first, *others = (change.text for change in self.changes)
        return [first, *(text[0].lower() + text[1:] for text in others)]


@dataclass(frozen=True)
class Suggestions(Described):
    """What would identify a query. It can be indexed and iterated over, as its `suggestions`.

    Attributes
    ----------
    result : Result
        The result as things stand.
    suggestions : tuple of Suggestion
        The smallest first, with those that earn only `local` last.
    identified : tuple of Result
        Other quantities that have one value as things stand.
    notes : tuple of str
    timed_out : bool
        Whether time ran out, so that more of it might find further suggestions.
    combinations : tuple of str
        The functions of the parameters that are determined, besides those in `identified`.
    """

    result: Result
    suggestions: tuple[Suggestion, ...] = ()
    identified: tuple[Result, ...] = ()
    notes: tuple[str, ...] = ()
    timed_out: bool = False
    combinations: tuple[str, ...] = ()

    def __iter__(self) -> Iterator[Suggestion]:
        return iter(self.suggestions)

    def __len__(self) -> int:
        return len(self.suggestions)

    def __getitem__(self, position: int) -> Suggestion:
        return self.suggestions[position]

    def document(self, width: int = 80, everything: bool = False) -> Document:
        return [verdict.lead(self.result), *remedies(self)]

    def to_json(self) -> str:
        """Return one line of JSON, with the keys that docs/suggest.md lists."""
        return serialize.to_json(
            {
                "query": self.result.query,
                "verdict": self.result.verdict,
                "suggestions": [suggestion.to_dict() for suggestion in self.suggestions],
                "identified": [{"query": r.query, "verdict": r.verdict} for r in self.identified],
                "combinations": self.result.combinations,
                "notes": self.notes,
                "timed_out": self.timed_out,
            }
        )


class Stream:
    """Writes the text as the answer grows. Without `previews`, the clock cannot change it."""

    def __init__(self, write: Callable[[str], None], width: int, previews: bool) -> None:
        self.write, self.width, self.previews = write, width, previews
        self._lead: Group | None = None
        self._written: set[str] = set()

    def __call__(self, answer: Suggestions) -> None:
        if answer.timed_out and not self.previews:
            return
        lead = verdict.lead(answer.result)
        if self._lead is None:
            self.write(plain.write([lead], self.width))
        elif lead != self._lead:
            self._go_on([Paragraph("On a longer look:"), lead])
        self._lead = lead
        for suggestion in answer:
            if suggestion.result.settled and suggestion.change not in self._written:
                self._go_on([_item(suggestion)] if self._written else [_WORKS, _item(suggestion)])
                self._written.add(suggestion.change)

    def finish(self, answer: Suggestions) -> None:
        """Write all that follows the changes that identify the query."""
        self._go_on(_closing(answer))

    def _go_on(self, document: Document) -> None:
        if text := plain.write(document, self.width):
            self.write(f"\n{text}")


def remedies(answer: Suggestions) -> Document:
    """Return all that an answer says after its verdict."""
    items = [_item(suggestion) for suggestion in answer if suggestion.result.settled]
    return [_WORKS, *items, *_closing(answer)] if items else _closing(answer)


def _item(suggestion: Suggestion) -> Table:
    conditions = suggestion.result.conditions
    summary = "The conditions and the model file" if conditions else "The model file"
    details = Folded(summary, [Items(conditions), Verbatim(suggestion.model)])
    first, *others = (Strong(f"{clause}.") for clause in suggestion._clauses)
    rows = [Row([verdict.tag(suggestion.verdict), first])]
    rows += [Row(["and", clause]) for clause in others]
    return _labelled([*rows, Row(["", suggestion.caveats], [details])])


def _labelled(rows: Sequence[Sequence[Text] | Row]) -> Table:
    return Table([], rows, [Column("right", least=12)], overflow="wrap", indent=0)


def _closing(answer: Suggestions) -> Document:
    document = [_outcome(answer)]
    if local := [suggestion for suggestion in answer if not suggestion.result.settled]:
        title = "These leave isolated values, with uniqueness refuted or unsettled:"
        document += [Paragraph(title), *map(_item, local)]
    rows: list[list[Text]] = [
        [verdict.tag(kind), listing(texts, len(texts))]
        for kind, texts in _determined(answer).items()
        if texts
    ]
    if rows:
        document += [Paragraph("As things stand, the data determine:"), _labelled(rows)]
    return [*document, notes.paragraphs(notes.closing(answer.notes))]


def _outcome(answer: Suggestions) -> Block:
    """Say why there is no list of changes, if there is none."""
    result = answer.result
    if result.settled and result.conditions:
        return Group([Paragraph("No change is needed. It rests on:"), Items(result.conditions)])
    if result.settled:
        return Paragraph("No change is needed.")
    if any(suggestion.result.settled for suggestion in answer):
        return Group([])
    if answer.timed_out:
        return Paragraph("Time ran out before a change was found that identifies it.")
    return Paragraph("No change that was tried was shown to identify it.")


def _determined(answer: Suggestions) -> dict[Verdict, list[str]]:
    groups: dict[Verdict, list[str]] = {kind: [] for kind in UNIQUE}
    for result in answer.identified:
        groups[result.verdict].append(result.subject if result.query == "target" else result.query)
    groups[Verdict.GENERIC] += answer.combinations
    return groups
