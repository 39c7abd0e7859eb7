"""Mark a folder of submissions. Each is read as text, and none is ever run.

A file belongs to the student whose id and sheet code it holds, whatever it is called. Where that
is in doubt, no mark is guessed: the student's row says why, and the teacher decides.
"""

import csv
import io
import json
import os
import re
import stat
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from symident import budget, outputs
from symident.data.table import fold
from symident.document.described import as_printed
from symident.errors import InputError
from symident.model.names import listing
from symident.outputs import Target
from symident.serialize import to_json
from symident.teach import answers, keys
from symident.teach.answers import Report, Written, printable, read_written
from symident.teach.plans import file_name
from symident.teach.worksheets import Worksheet

if TYPE_CHECKING:
    import pandas as pd

Status = Literal["graded", "missing", "blank", "unreadable", "duplicate", "misnamed", "other-sheet"]

_GRAVEST: tuple[Status, ...] = ("misnamed", "other-sheet", "unreadable", "blank", "missing")
_MAX_VERSIONS = 5
"""How many files of one student are marked, to see whether they agree."""
MAX_FILE_BYTES = 20_000_000
MAX_TEXT = 500_000
"""Characters typed, in a text file or in all the cells of a notebook."""

_LITTER = ("__macosx", "__pycache__", "thumbs.db", "desktop.ini")
_NOT_TEXT = {
    b"PK\3\4": "a Word file or a zip archive",
    b"%PDF": "a PDF file",
    b"{\\rtf": "a rich-text file",
}


@dataclass(frozen=True)
class Row:
    """One student's outcome.

    Attributes
    ----------
    student : str
    status : str
        "graded", or the reason why there is no mark. docs/teaching.md lists them.
    report : Report or None
        The marks, if the status is "graded".
    files : tuple of str
        The files that were taken for the student's.
    notes : tuple of str
        What the teacher should look at.
    """

    student: str
    status: Status
    report: Report | None = None
    files: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    def __str__(self) -> str:
        """Return the student's feedback. The notes may name other students, and are left out."""
        return str(self.report or f"No mark: the status is {self.status}.")


@dataclass(frozen=True)
class Marks:
    """A row for each student, in the roster's order. `marks["s001"]` is one of them.

    Attributes
    ----------
    labels : tuple of str
        The parts of each worksheet.
    rows : tuple of Row
    unmatched : tuple of str
        A sentence for each file that belongs to no student.
    """

    labels: tuple[str, ...]
    rows: tuple[Row, ...]
    unmatched: tuple[str, ...] = ()

    def __getitem__(self, student: str) -> Row:
        return {row.student: row for row in self.rows}[student]

    def records(self) -> list[dict[str, str | int | None]]:
        """Return the rows of the CSV. A student with no mark has None, and not 0."""
        records = []
        for row in self.rows:
            marks = row.report.marks if row.report else ()
            records.append(
                {
                    "student": row.student,
                    "status": row.status,
                    "marks": row.report.score if row.report else None,
                    "out_of": len(self.labels),
                    **dict.fromkeys(self.labels),
                    **{mark.label: int(mark.status == "right") for mark in marks},
                    "file": "; ".join(row.files),
                    "notes": " ".join(row.notes),
                    "feedback": " ".join(str(mark) for mark in marks if mark.status != "right"),
                }
            )
        return records

    def to_csv(self) -> str:
        """Return the records as CSV, in which no cell can be taken for a formula."""
        text, records = io.StringIO(), self.records()
        lines = [records[0].keys(), *(map(outputs.csv_text, r.values()) for r in records)]
        csv.writer(text, lineterminator="\n").writerows(lines)
        return text.getvalue()

    def to_json(self) -> str:
        """Return JSON with the records under `students`, and with `unmatched`."""
        return to_json({"students": self.records(), "unmatched": self.unmatched})

    def to_frame(self) -> "pd.DataFrame":
        """Return the records as a data frame, indexed by student."""
        import pandas as pd

        return pd.DataFrame(self.records()).convert_dtypes().set_index("student")

    def __str__(self) -> str:
        counts = Counter(row.status for row in self.rows)
        scores = [row.report.score for row in self.rows if row.report]
        lines = [f"Graded {len(scores)} of {len(self.rows)}."]
        if scores:
            lines[0] += f" The mean mark is {sum(scores) / len(scores):.1f} of {len(self.labels)}."
        if counts["missing"]:
            absent = (row.student for row in self.rows if row.status == "missing")
            lines.append(f"Missing: {listing(absent, 12)}.")
        lines += [
            f"{row.student}, {row.status}: {' '.join(row.notes)}" for row in self.rows if row.notes
        ]
        return "\n".join([*lines, *(f"Not matched: {note}" for note in self.unmatched)])

    _repr_pretty_ = as_printed


def grade(
    key: Target,
    submissions: Target | Iterable[Target],
    *,
    out: Target | None = None,
    feedback: Target | None = None,
    force: bool = False,
    progress: budget.Progress | None = None,
) -> Marks:
    """Mark the files that were handed in. Nothing in them is run.

    Parameters
    ----------
    key : str or path
        The folder that `exercise` wrote, or its `key.json`.
    submissions : str, path, or several
        Answer sheets and notebooks, or folders of them.
    out : str or path, optional
        A CSV file to write the marks to.
    feedback : str or path, optional
        A folder in which to write a text for each student.
    force : bool
        Whether files that exist may be replaced.
    progress : callable, optional
        Is told of each step, as in `Model.check`.
    """
    sheets = keys.read_key(key)
    letters = {
        sheet.student: Path(feedback, f"{file_name(sheet.student)}-feedback.txt")
        for sheet in sheets
        if feedback is not None
    }
    written = [*letters.values(), *([] if out is None else [out])]
    outputs.refuse_existing(written, force)
    sources = [submissions] if isinstance(submissions, str | os.PathLike) else submissions
    # The solutions are answer sheets too, and must not be taken for the students'.
    path = keys.find_key(key)
    handed_in = _collect(sources, [path, path.with_name("solutions"), *written])
    with budget.allow(float("inf"), progress):
        marks = _Sorter(sheets, handed_in).marks()
    files: dict[Path, str | bytes] = {letters[r.student]: f"{r}\n" for r in marks.rows if letters}
    if out is not None:
        files[Path(out)] = marks.to_csv()
    outputs.write(files, force)
    return marks


@dataclass(frozen=True)
class Submission:
    place: tuple[str, ...]
    """The names of its folders and its own, below the folder that was given."""
    written: Written
    fault: str = ""
    """Why it cannot be read."""

    @property
    def name(self) -> str:
        return printable("/".join(self.place))


class _Sorter:
    """Gives each file to its student, or to a note on why it was not marked."""

    def __init__(self, sheets: Sequence[Worksheet], handed_in: Iterable[Submission]) -> None:
        self.sheets = {sheet.student: sheet for sheet in sheets}
        self.by_id = {fold(student): student for student in self.sheets}
        self.by_code = {sheet.code: sheet.student for sheet in sheets}
        self.by_name = self.by_id | {fold(file_name(student)): student for student in self.sheets}
        self.accepted: dict[str, list[Submission]] = defaultdict(list)
        self.refused: dict[str, list[tuple[Status, str]]] = defaultdict(list)
        self.unmatched: list[str] = []
        for submission in handed_in:
            self._sort(submission)

    def marks(self) -> Marks:
        sheets = list(self.sheets.values())
        rows = tuple(map(self._row, budget.track("Marking", sheets)))
        return Marks(tuple(sheets[0].parts), rows, tuple(self.unmatched))

    def _named(self, submission: Submission) -> str | None:
        """Return the student whose id begins the name of a folder of the file, or else its own."""
        for name in map(fold, submission.place):
            ends = [len(name), *(match.start() for match in re.finditer(r"[\W_]", name))]
            for end in sorted(ends, reverse=True):
                if name[:end] in self.by_name:
                    return self.by_name[name[:end]]
        return None

    def _sort(self, submission: Submission) -> None:
        written, name, named = submission.written, submission.name, self._named(submission)
        owners = [self.by_code.get(code.lower()) for code in written.codes]
        claimed = [self.by_id.get(fold(student)) for student in written.students]
        inside = [student for student in dict.fromkeys(owners + claimed) if student]
        student = named or (inside[0] if inside else None)
        if submission.fault:
            self._refuse(named, "unreadable", f"{name} {submission.fault}.")
        elif not written.answers:
            self._refuse(student, "blank", f"{name} has no answers.")
        elif student is None:
            told = f" It names {printable(written.students[0][:40])!r}." if written.students else ""
            self.unmatched.append(f"{name} has no id or sheet code of this set.{told}")
        elif others := [other for other in inside if other != student]:
            note = f"{name} is not marked: it points to both {student} and {listing(others)}."
            self._refuse(student, "misnamed", note)
            for other in others:
                self._refuse(other, "missing", note)
        elif None in owners:
            note = f"{name} has a sheet code that is not {self.sheets[student].code}."
            self._refuse(student, "other-sheet", note)
        elif not inside and written.students:
            note = f"{name} is not marked: it names {printable(written.students[0][:40])!r}."
            self._refuse(student, "misnamed", note)
        else:
            self.accepted[student].append(submission)

    def _refuse(self, student: str | None, status: Status, note: str) -> None:
        if student is None:
            self.unmatched.append(note)
        else:
            self.refused[student].append((status, note))

    def _row(self, sheet: Worksheet) -> Row:
        student = sheet.student
        files, refused = self.accepted[student], self.refused[student]
        notes = [note for status, note in refused if status != "blank"]
        # Anyone can type an id. A file that also has the sheet's code is not displaced by that.
        if coded := [file for file in files if file.written.codes]:
            notes += [
                f"{file.name} is not marked: it has no sheet code."
                for file in files
                if not file.written.codes
            ]
            files = coded
        if not files:
            status = next(s for s in _GRAVEST if s == "missing" or s in dict(refused))
            return Row(student, status, notes=tuple(notes or (note for _, note in refused)))
        names = tuple(file.name for file in files)
        reports = [answers.mark(sheet.parts, file.written) for file in files[:_MAX_VERSIONS]]
        outcomes = {tuple(mark.status == "right" for mark in report.marks) for report in reports}
        if len(outcomes) == 1 and len(files) <= _MAX_VERSIONS:
            return Row(student, "graded", reports[0], names, (*notes, *_doubts(reports[0])))
        scores = listing(f"{n} would get {r.score}" for n, r in zip(names, reports, strict=False))
        note = f"There are {len(files)} files: {scores}. Keep one, and grade again."
        return Row(student, "duplicate", None, names, (note, *notes))


def _doubts(report: Report) -> list[str]:
    """Point the teacher to what scored nothing without being shown wrong."""
    unread = [f"{m.label} {m.typed[:60]!r}" for m in report.marks if m.status == "unreadable"]
    if not unread:
        return list(report.notes)
    return [f"Not understood, and given 0: {'; '.join(unread)}.", *report.notes]


def _collect(sources: Iterable[Target], skipped: Iterable[Target] = ()) -> list[Submission]:
    """Read these files, and all the files in these folders but the hidden and the `skipped`."""
    passed = {os.path.realpath(path) for path in skipped}
    files: dict[str, tuple[Path, tuple[str, ...]]] = {}
    for source in map(Path, sources):
        if not os.path.exists(source):
            raise InputError(f"There is no file or folder {source}.")
        if source.is_dir():
            paths = [(path, path.relative_to(source).parts) for path in _walk(source, passed)]
        else:
            paths = [(source.resolve(), (source.name,))]
        for path, place in paths:
            files.setdefault(os.path.abspath(path), (path, place))
    return [_submission(path, place) for path, place in files.values()]


def _walk(top: Path, passed: set[str]) -> Iterator[Path]:
    """A link is yielded and never followed, and so is a folder that cannot be listed."""
    waiting = [top]
    while waiting:
        path = waiting.pop()
        try:
            inside = (
                sorted(path.iterdir(), reverse=True) if path is top or _is_folder(path) else None
            )
        except OSError:
            inside = None
        if inside is None:
            yield path
        waiting += [
            entry
            for entry in inside or ()
            if not entry.name.startswith((".", "~$"))
            and entry.name.lower() not in _LITTER
            and (os.path.islink(entry) or os.path.realpath(entry) not in passed)
        ]


def _is_folder(path: Path) -> bool:
    return stat.S_ISDIR(path.lstat().st_mode)


def _submission(path: Path, place: tuple[str, ...]) -> Submission:
    try:
        return Submission(place, read_written(_texts(path)))
    except InputError as error:
        return Submission(place, Written({}), str(error))
    except OSError as error:
        return Submission(place, Written({}), f"cannot be read: {error.strerror}")


def _texts(path: Path) -> list[str]:
    if not stat.S_ISREG(path.lstat().st_mode):
        raise InputError("is a link, or is not an ordinary file")
    with path.open("rb") as file:
        data = file.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"is larger than the limit of {MAX_FILE_BYTES:,} bytes")
    for start, kind in _NOT_TEXT.items():
        if data.startswith(start):
            raise InputError(f"is {kind}, not plain text or a notebook")
    text = data.decode("utf-8-sig", errors="replace")
    if "\0" in text:
        raise InputError("is not UTF-8 text")
    is_notebook = path.suffix.lower() == ".ipynb" or text.lstrip().startswith("{")
    texts = _cells(text) if is_notebook else [text]
    if sum(map(len, texts)) > MAX_TEXT:
        raise InputError(f"has more than the limit of {MAX_TEXT:,} characters of text")
    return texts


def _cells(text: str) -> list[str]:
    """Return what was typed in each cell. Outputs are not read."""
    try:
        return ["".join(cell["source"]) for cell in json.loads(text)["cells"]]
    except (ValueError, KeyError, TypeError, RecursionError):
        raise InputError("is not a whole notebook") from None
