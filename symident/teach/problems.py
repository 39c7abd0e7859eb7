"""A question: what is asked, how each part is marked, and the worked solution.

A key and a notebook store these types as they are, so a change to what one means needs a new
`FORMAT`, and a reader for the old one.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from string import ascii_lowercase
from typing import Literal, TypedDict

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


def display(*lines: str) -> Inset:
    """Return equations in LaTeX, set on lines of their own and aligned at `&`."""
    return Inset(display=lines)


def table(*rows: Iterable[object], heading: int = 1) -> Inset:
    return Inset(table=[[*map(str, row)] for row in rows], heading=heading)


def bullets(sentences: Iterable[str]) -> Inset:
    return Inset(bullets=[*sentences])


def choice(
    prompt: str,
    options: Sequence[str],
    right: str,
    working: Sequence[Passage],
    wrong: str,
    aliases: Mapping[str, str] | None = None,
) -> Part:
    """Return a part with one right option. `wrong` says what any other overlooks."""
    form: Form = {"options": list(options), "aliases": dict(aliases or {})}
    return Part("choice", prompt, form, right, working, {"wrong": wrong})


def yes_or_no(
    prompt: str,
    truth: bool,
    working: Sequence[Passage],
    wrong: str,
    aliases: Mapping[str, str] | None = None,
) -> Part:
    return choice(prompt, ("yes", "no"), "yes" if truth else "no", working, wrong, aliases)


def number(
    prompt: str,
    value: Fraction | int,
    working: Sequence[Passage],
    wrong: str,
    slips: Iterable[tuple[Fraction | int, str]] = (),
) -> Part:
    """Return a part whose answer is a number. `slips` are likely wrong values, with their cause."""
    key: Key = {"wrong": wrong, "slips": [(str(v), cause) for v, cause in slips if v != value]}
    return Part("number", prompt, {}, str(value), working, key)


def names(
    prompt: str,
    among: Sequence[str],
    right: Sequence[str],
    working: Sequence[Passage],
    wrong: str,
    aliases: Mapping[str, str] | None = None,
) -> Part:
    """Return a part whose answer is one list of names, in any order, or of their `aliases`."""
    form: Form = {"names": list(among), "aliases": dict(aliases or {})}
    key: Key = {"sets": [list(right)], "wrong": wrong}
    return Part("names", prompt, form, ", ".join(right) or "none", working, key)


def confirm(agreed: object, what: str) -> None:
    """Refuse to hand out a worked solution that the engines do not bear out."""
    if not agreed:
        raise UnsettledError(
            f"The engines did not confirm {what}, so no worksheet was made. This is a fault in "
            "symident: please report it, with the seed and the topics."
        )
