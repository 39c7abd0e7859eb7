"""The lines of an answer sheet, such as `1a: MAR`, and the report on them.

A template and a notebook hold the same lines, so one reader serves both, and a notebook need never
be run.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from symident.document import plain
from symident.document.blocks import Group, Paragraph
from symident.document.described import as_printed
from symident.errors import InputError
from symident.model.names import listing
from symident.teach import marking, typed
from symident.teach.problems import Part

Answers = str | Mapping[str, object]
"""The text of an answer sheet, or answers by label. A table or a law may be a mapping itself."""

_MAX_ANSWERS = 8
_LABEL = re.compile(
    r"(?i)[\s*>-]{0,9}(?:q(?:uestion)? ?)?(\d{1,3})"
    r"(?:\.?([a-f])|\.? ?\(([a-f])\)|\.? ([a-f])(?=[:)]))"
    r"\**(?: ?[:=)]|\.(?!\d)|\s|$)\**(.*)"
)
_HEADER = re.compile(r"(?i)[\s#*]{0,9}(student|sheet)(?: id| code)? ?:\**(.*)")
_QUOTES = re.compile(r"""(?:\.answer\(r?)?(?:"{3}|'{3})|\.answer\(r?["']|["']\)\s*$""")


@dataclass(frozen=True)
class Written:
    """What one file says."""

    answers: Mapping[str, tuple[str, ...]]
    """The different answers given under each label, leaving out blank ones."""
    students: tuple[str, ...] = ()
    codes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Mark:
    """The outcome of one part.

    Attributes
    ----------
    label : str
        Such as "2b".
    status : {"right", "wrong", "unreadable", "blank"}
        Only "right" scores.
    message : str
        What is wrong, in words for the student.
    typed : str
        The answer, if it is unreadable, for the teacher to judge.
    """

    label: str
    status: Literal["right", "wrong", "unreadable", "blank"]
    message: str = ""
    typed: str = ""

    def __str__(self) -> str:
        return f"{self.label}: {self.status}. {self.message}".strip()


@dataclass(frozen=True)
class Report:
    """A mark for each part of a worksheet. `report["2b"]` is one of them.

    Attributes
    ----------
    marks : tuple of Mark
    notes : tuple of str
        Remarks on answers under labels that the worksheet does not have.
    """

    marks: tuple[Mark, ...]
    notes: tuple[str, ...] = ()

    @property
    def score(self) -> int:
        """The number of parts that are right."""
        return sum(mark.status == "right" for mark in self.marks)

    @property
    def out_of(self) -> int:
        """The number of parts."""
        return len(self.marks)

    def __getitem__(self, label: str) -> Mark:
        return {mark.label: mark for mark in self.marks}[label]

    def __str__(self) -> str:
        blank = [mark.label for mark in self.marks if mark.status == "blank"]
        lines = [str(mark) for mark in self.marks if mark.status != "blank"]
        if blank:
            lines.append(f"Not answered: {listing(blank, 12)}.")
        lines += [*self.notes, f"Marks: {self.score} of {self.out_of}."]
        return plain.write([Group([Paragraph(line, hang=4) for line in lines])])

    _repr_pretty_ = as_printed


def read_written(texts: Iterable[str]) -> Written:
    """Read a template, or each cell of a notebook. An answer runs to the next label."""
    blocks: list[tuple[str, list[str]]] = []
    header: dict[str, list[str]] = {"student": [], "sheet": []}
    for piece in (piece for text in texts for piece in _pieces(text)):
        lines: list[str] = []
        for line in piece:
            if match := _HEADER.fullmatch(line):
                header[match[1].lower()] += filter(None, [match[2].strip()])
            elif match := _LABEL.fullmatch(line):
                lines = [match[5]]
                letter = match[2] or match[3] or match[4]
                blocks.append((f"{int(match[1])}{letter.lower()}", lines))
            elif not line.lstrip().startswith(("#", "```")):
                lines.append(line)
    answers: dict[str, dict[str, None]] = {}
    for label, lines in blocks:
        text = "\n".join(filter(None, map(str.strip, lines)))
        if not typed.is_blank(text):
            answers.setdefault(label, {})[text] = None
    students, codes = (tuple(dict.fromkeys(given)) for given in header.values())
    return Written({label: tuple(given) for label, given in answers.items()}, students, codes)


def as_written(answers: Answers) -> Written:
    if isinstance(answers, str):
        return read_written([answers])
    if not isinstance(answers, Mapping):
        raise InputError('Give the answers as text such as "1a: MAR", or as a dict by label.')

    def text(answer: object) -> str:
        if isinstance(answer, Mapping):
            return "\n".join(f"{name} = {value}" for name, value in answer.items())
        if isinstance(answer, list | tuple | set | frozenset):
            return ", ".join(sorted(map(str, answer))) or "none"
        return "" if answer is None else str(answer)

    texts = {str(label).strip().lower(): text(answer) for label, answer in answers.items()}
    return Written({label: (text,) for label, text in texts.items() if not typed.is_blank(text)})


def mark(parts: Mapping[str, Part], written: Written) -> Report:
    marks = (_mark(label, part, written.answers.get(label, ())) for label, part in parts.items())
    return Report(tuple(marks), strays(parts, written))


def strays(labels: Iterable[str], written: Written) -> tuple[str, ...]:
    unknown = [printable(label[:20]) for label in written.answers if label not in labels]
    return (f"The worksheet has no part {listing(unknown)}.",) if unknown else ()


def printable(text: str) -> str:
    """Return a student's text on one line, with nothing that a terminal would obey."""
    return "".join(c if c.isprintable() else "?" for c in " ".join(text.split()))


def complaint(error: InputError) -> str:
    """Return a message without the excerpt that points into the tidied text."""
    return printable(error.message[:400])


def _pieces(text: str) -> list[list[str]]:
    """Split a cell at the quotes around answers. A line that names a student is whole."""
    pieces: list[list[str]] = [[]]
    for line in text.splitlines():
        first, *rest = [line] if _HEADER.fullmatch(line) else _QUOTES.split(line)
        pieces[-1].append(first)
        pieces += [[part] for part in rest]
    return pieces


def _mark(label: str, part: Part, texts: tuple[str, ...]) -> Mark:
    """A label may head a student's notes too, so text that is no answer does not count as one."""
    if not texts:
        return Mark(label, "blank")
    if len(texts) > _MAX_ANSWERS:
        return _several(label, texts)
    marks = []
    for text in texts:
        try:
            fault = marking.fault(part, text)
            marks.append(Mark(label, "wrong" if fault else "right", printable(fault)))
        except InputError as error:
            marks.append(Mark(label, "unreadable", complaint(error), printable(text)))
    read = [mark for mark in marks if mark.status != "unreadable"] or marks
    if len({mark.status for mark in read}) > 1:
        return _several(label, texts)
    return read[0]


def _several(label: str, texts: tuple[str, ...]) -> Mark:
    message = f"It has {len(texts)} different answers. Keep one."
    return Mark(label, "unreadable", message, printable(" / ".join(texts)))
