"""A question: what is asked, how each part is marked, and the worked solution.

A key and a notebook store these types as they are, so a change to what one means needs a new
`FORMAT`, and a reader for the old one.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from string import ascii_lowercase
from typing import Literal, NamedTuple, TypedDict

import msgspec

from symident.errors import InputError, UnsettledError
from symident.serialize import Json
from symident.teach.diagrams import Diagram

FORMAT = 1


class Inset(msgspec.Struct, frozen=True, omit_defaults=True):
    """One thing that is set between paragraphs: a graph, equations, a list or a table."""

    graph: Diagram | None = None
    display: Sequence[str] = ()
    bullets: Sequence[str] = ()
    table: Sequence[Sequence[str]] = ()
    heading: int = 0
    """How many of the table's rows are its heading."""


Passage = str | Inset
"""A `str` is a paragraph, as `prose` reads it."""


class Words(NamedTuple):
    """What a template says: a statement, or a part's worked solution and its sentences."""

    passages: Sequence[Passage]
    prompt: str = ""
    wrong: str = ""
    slip: str = ""


Kind = Literal["choice", "number", "names", "polynomial", "formula", "table", "law"]


class Form(TypedDict, total=False):
    """What is needed to read an answer. Students may see it."""

    options: list[str]
    names: list[str]
    """What may be listed, or the symbols of a polynomial."""
    aliases: dict[str, str]
    """Other ways to write an option or a name."""
    entries: list[str]
    """The probabilities that are each to be given a value."""
    letters: list[str]
    """A short name for each entry."""
    model: dict[str, Json]


class Key(TypedDict, total=False):
    """What is needed to mark an answer, and to say what is wrong with it."""

    wrong: str
    """What any wrong answer overlooks."""
    slips: list[tuple[str, str]]
    """Likely wrong answers, each with its cause."""
    sets: list[list[str]]
    minimal: bool
    """Whether any one of the sets is right, each being a minimal known set."""
    query: str
    values: dict[str, str]
    complete: str | dict[str, str]
    """What complete cases would give in place of the query, or of the values."""
    first: dict[str, str]
    """The law to which a counterexample is asked."""


@dataclass(frozen=True)
class Part:
    """One thing to answer, worth one mark. Students may see `kind`, `prompt` and `form` only."""

    kind: Kind
    prompt: str
    form: Form
    answer: str
    """A right answer, as a student would type it."""
    working: Sequence[Passage]
    key: Key


@dataclass(frozen=True)
class WorksheetProblem:
    topic: str
    difficulty: str
    given: Json
    """What the student is told, as the JSON of the topic's `Given`."""
    statement: Sequence[Passage]
    parts: Sequence[Part]


Posed = tuple[Sequence[Passage], Sequence[Part]]
"""A statement and its parts."""


def labelled(problems: Iterable[WorksheetProblem], start: int = 1) -> dict[str, Part]:
    """Return each part by its label, such as 2b."""
    return {
        f"{number}{letter}": part
        for number, problem in enumerate(problems, start)
        for letter, part in zip(ascii_lowercase, problem.parts, strict=False)
    }


def require_format(saved: Json, what: str) -> None:
    if saved["format"] != FORMAT:
        raise InputError(
            f"The {what} has format {saved['format']!r:.20}, and this version of symident reads "
            f"the number {FORMAT}. If it is from a later version, upgrade symident."
        )


def part(kind: Kind, words: Words, form: Form, answer: str, key: Key) -> Part:
    return Part(kind, words.prompt, form, answer, words.passages, key)


def choice(
    words: Words, options: Sequence[str], right: str, aliases: Mapping[str, str] | None = None
) -> Part:
    form: Form = {"options": list(options), "aliases": dict(aliases or {})}
    return part("choice", words, form, right, {"wrong": words.wrong})


def yes_or_no(words: Words, truth: bool, aliases: Mapping[str, str] | None = None) -> Part:
    return choice(words, ("yes", "no"), "yes" if truth else "no", aliases)


def number(words: Words, value: Fraction | int, slip: Fraction | int | None = None) -> Part:
    """Return a part whose answer is a number. `slip` is the likeliest wrong value."""
    slips = [] if slip in (None, value) else [(str(slip), words.slip)]
    return part("number", words, {}, str(value), {"wrong": words.wrong, "slips": slips})


def names(
    words: Words, among: Iterable[str], right: list[str], aliases: Mapping[str, str] | None = None
) -> Part:
    """Return a part whose answer is one list of names, in any order, or of their `aliases`."""
    form: Form = {"names": list(among), "aliases": dict(aliases or {})}
    key: Key = {"sets": [right], "wrong": words.wrong}
    return part("names", words, form, ", ".join(right) or "none", key)


def confirm(agreed: object, what: str) -> None:
    """Refuse to hand out a worked solution that the engines do not bear out."""
    if not agreed:
        raise UnsettledError(
            f"The engines did not confirm {what}, so no worksheet was made. This is a fault in "
            "symident: please report it, with the seed and the topics."
        )
