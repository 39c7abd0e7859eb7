"""From a seed and a student's id to a worksheet.

A question is drawn from the seed, the student's id, its topic, its difficulty and its number within
those. So the roster, the other topics and the formats change nothing in it.
"""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral

from symident.errors import InputError, LimitError
from symident.serialize import Json, to_builtins
from symident.teach import answers, topics
from symident.teach.stable_rng import StableRng, digest
from symident.teach.topics import DIFFICULTIES, TOPICS
from symident.teach.worksheets import Worksheet

MAX_QUESTIONS = 5
MAX_ID_LENGTH = 100
DEFAULT_TITLE = "Exercises on missing data"

Choices = str | Sequence[str]

_ATTEMPTS = 20
_SAFE = re.compile(r"[A-Za-z0-9]([A-Za-z0-9_.@-]{0,48}[A-Za-z0-9])?")
_DEVICE = re.compile(r"(?i)(con|prn|aux|nul|com\d|lpt\d)(\..*)?")


@dataclass(frozen=True)
class Plan:
    """What every worksheet of a set has in common."""

    seed: str
    topics: tuple[str, ...]
    difficulties: tuple[str, ...]
    questions: int
    title: str

    @classmethod
    def of(
        cls, seed: int | str, topics: Choices, difficulty: Choices, questions: int, title: str
    ) -> "Plan":
        if isinstance(seed, bool) or not isinstance(seed, Integral | str) or not str(seed).strip():
            raise InputError("The seed must be a whole number, or some text.")
        if not isinstance(questions, Integral) or questions < 1:
            raise InputError("The number of questions for each topic must be 1 or more.")
        if questions > MAX_QUESTIONS:
            raise LimitError(f"A topic may have at most {MAX_QUESTIONS} questions of a difficulty.")
        return cls(
            unicodedata.normalize("NFC", str(seed).strip()),
            chosen(topics, TOPICS, "topic"),
            chosen(difficulty, DIFFICULTIES, "difficulty"),
            int(questions),
            answers.printable(str(title)),
        )

    def worksheet(self, student: str) -> Worksheet:
        problems = [
            topics.problem(name, difficulty, given)
            for name in self.topics
            for difficulty in self.difficulties
            for given in self._drawn(student, name, difficulty)
        ]
        code = digest(student, [(p.topic, p.given) for p in problems])[:10]
        return Worksheet(student, code, self.title, tuple(problems))

    def _drawn(self, student: str, name: str, difficulty: str) -> list[Json]:
        rng = StableRng(self.seed, student, name, difficulty)
        drawn: list[object] = []
        for _ in range(self.questions):
            for _ in range(_ATTEMPTS):
                given = topics.topic(name).draw(rng, difficulty)
                if given not in drawn:
                    break
            drawn.append(given)
        return [to_builtins(given) for given in drawn]


def worksheet(
    student: str,
    *,
    seed: int | str,
    topics: Choices,
    difficulty: Choices = "medium",
    questions: int = 1,
    title: str = DEFAULT_TITLE,
) -> Worksheet:
    """Return the worksheet that `exercise` gives this student, writing no file.

    Parameters
    ----------
    student : str
        The student's id.
    seed, topics, difficulty, questions, title
        As in `exercise`.

    Examples
    --------
    >>> list(worksheet("s001", seed="autumn", topics="count").parts)
    ['1a', '1b', '1c']
    """
    return Plan.of(seed, topics, difficulty, questions, title).worksheet(student_id(student))


def student_id(cell: object) -> str:
    """Return an id as text. A spreadsheet's 17.0 is 17."""
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    text = " ".join(unicodedata.normalize("NFC", str(cell)).split())
    if not text or len(text) > MAX_ID_LENGTH or not text.isprintable():
        raise InputError(
            f"The id {text[:40]!r} cannot be used. An id has 1 to {MAX_ID_LENGTH} printable "
            "characters."
        )
    return text


def file_name(student: str) -> str:
    """Return the id if every system can name a file so; else its safe part, + and a fingerprint.

    >>> file_name("007"), file_name("../a b")
    ('007', 'a_b+9f8a7b9bd2')
    """
    if _SAFE.fullmatch(student) and not _DEVICE.fullmatch(student):
        return student
    words = "_".join(re.findall("[A-Za-z0-9]+", student))[:40]
    return f"{words or 'id'}+{digest(student)[:10]}"


def chosen(given: Choices, choices: tuple[str, ...], what: str) -> tuple[str, ...]:
    """Read one name, several, several with commas between them, or "all"."""
    several = isinstance(given, Iterable) and not isinstance(given, str | Mapping)
    words = [word for item in (given if several else [given]) for word in str(item).split(",")]
    names: list[str] = []
    for word in filter(str.strip, words):
        if word.strip().lower() == "all":
            names += choices
        else:
            names.append(topics.one_of(word, choices, what))
    if not names:
        raise InputError(f"Give a {what}: {', '.join(choices)} or all.")
    return tuple(dict.fromkeys(names))
