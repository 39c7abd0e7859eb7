r"""A question as plain data: what is asked, how each part is marked, and the worked solution.

Everything here is saved as JSON in the teacher's key. Text is written in what Markdown and LaTeX
share: `$math$`, `**bold**` and `` `typed text` ``. None of it comes from a user.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Literal, TypedDict

from symident.errors import UnsettledError
from symident.model.names import listing
from symident.serialize import Json

Block = str | Mapping[str, Any]
"""A paragraph, or what `display`, `table`, `bullets` or `Diagram.picture` returns."""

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
    working: Sequence[Block]
    key: Key


@dataclass(frozen=True)
class Problem:
    topic: str
    difficulty: str
    given: Json
    """What the student is told, as the JSON of the topic's `Given`."""
    statement: Sequence[Block]
    parts: Sequence[Part]


Posed = tuple[Sequence[Block], Sequence[Part]]
"""A statement and its parts."""


def choice(
    prompt: str,
    options: Sequence[str],
    right: str,
    working: Sequence[Block],
    wrong: str,
    aliases: Mapping[str, str] | None = None,
) -> Part:
    """Return a part with one right option. `wrong` says what any other overlooks."""
    form: Form = {"options": list(options), "aliases": dict(aliases or {})}
    return Part("choice", prompt, form, right, working, {"wrong": wrong})


def yes_or_no(
    prompt: str,
    truth: bool,
    working: Sequence[Block],
    wrong: str,
    aliases: Mapping[str, str] | None = None,
) -> Part:
    return choice(prompt, ("yes", "no"), "yes" if truth else "no", working, wrong, aliases)


def number(
    prompt: str,
    value: Fraction | int,
    working: Sequence[Block],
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
    working: Sequence[Block],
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


def display(*lines: str) -> Block:
    """Return equations set on lines of their own, aligned at `&`."""
    return {"display": list(lines)}


def table(*rows: Iterable[object], heading: int = 1) -> Block:
    """Return a table whose first rows are its heading."""
    return {"table": [list(map(str, row)) for row in rows], "heading": heading}


def bullets(items: Iterable[str]) -> Block:
    return {"bullets": list(items)}


def tex(text: object) -> str:
    r"""Typeset what a student would type.

    >>> print(tex("P(Y=1|X=0,R_Y=1)*P(X=0)"), tex("X->R_Y"), tex(Fraction(2, 3)))
    P(Y=1 \mid X=0, R_Y=1) P(X=0) X \to R_Y \tfrac{2}{3}
    """
    if isinstance(text, Fraction) and text.denominator > 1:
        return "-" * (text < 0) + rf"\tfrac{{{abs(text.numerator)}}}{{{text.denominator}}}"
    written = str(text).replace("|", r" \mid ").replace(",", ", ").replace("*", " ")
    return " ".join(written.replace("->", r" \to ").split())


def subscripted(text: str) -> str:
    """Typeset letters such as r01."""
    return re.sub(r"(?<=[a-zU])(\d+)", r"_{\1}", tex(text))


def maths(items: Iterable[object], empty: str = "nothing") -> str:
    """List typeset items in a sentence."""
    return listing((f"${tex(item)}$" for item in items), 99) or empty
