"""Write a set of worksheets: one folder to hand out, and one to keep."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from symident import budget, outputs
from symident.errors import InputError
from symident.model.names import listing
from symident.teach import keys
from symident.teach.roster import file_name, read_roster
from symident.teach.worksheets import DEFAULT_TITLE, Choices, Plan, Worksheet, chosen

FORMATS = ("markdown", "latex", "notebook")

_ENDINGS = {"markdown": "md", "latex": "tex", "notebook": "ipynb"}
_SHORT_SEED = 8


@dataclass(frozen=True)
class Exercises:
    """A set of worksheets, and where it was written."""

    worksheets: tuple[Worksheet, ...]
    students: Path
    """The folder to hand out from. It has a folder for each student."""
    teacher: Path
    """The folder of the key and the worked solutions."""
    files: tuple[Path, ...]
    notes: tuple[str, ...] = ()

    def __str__(self) -> str:
        count, sheet = len(self.worksheets), self.worksheets[0]
        return "\n".join(
            [
                f"Wrote {count} worksheet{'s' * (count > 1)}, with {len(sheet.parts)} marks each.",
                f"  Hand out:     {self.students} (a folder for each student)",
                f"  Keep private: {self.teacher} (the key and the worked solutions)",
                *(f"Note: {note}" for note in self.notes),
            ]
        )

    def _repr_pretty_(self, printer: Any, _: bool) -> None:
        printer.text(str(self))


def exercise(
    roster: Any,
    *,
    seed: int | str,
    topics: Choices,
    out: outputs.Target,
    difficulty: Choices = "medium",
    questions: int = 1,
    formats: Choices = FORMATS,
    title: str = DEFAULT_TITLE,
    practice: bool = False,
    id_column: str | None = None,
    force: bool = False,
    progress: budget.Progress | None = None,
) -> Exercises:
    """Write a worksheet for each student under `out`, with the solutions in a folder apart.

    The roster is a table's file, a frame or a list of ids. With `practice`, the students' notebooks
    mark answers at once.
    """
    plan, kinds = (
        Plan.of(seed, topics, difficulty, questions, title),
        chosen(formats, FORMATS, "format"),
    )
    if practice and "notebook" not in kinds:
        raise InputError("Only a notebook can mark answers for practice. Add the format notebook.")
    students, notes = read_roster(roster, id_column)
    key = Path(out, keys.PLACE)
    handed, kept = Path(out, "students"), key.parent
    outputs.refuse_existing([key], force)
    with budget.allow(float("inf"), progress):
        sheets = [
            plan.worksheet(student) for student in budget.track("Setting questions", students)
        ]
    files: dict[Path, str | bytes] = {}
    for sheet in sheets:
        name = file_name(sheet.student)
        files[handed / name / f"{name}-answers.txt"] = sheet.template()
        files[kept / "solutions" / f"{name}-solutions.txt"] = sheet.template(solved=True)
        for kind in kinds:
            files[handed / name / f"{name}.{_ENDINGS[kind]}"] = _page(sheet, kind, False, practice)
            files[kept / "solutions" / f"{name}-solutions.{_ENDINGS[kind]}"] = _page(
                sheet, kind, True
            )
    # The key goes last, so that a set that has one is whole.
    files[key] = keys.key_text(plan, sheets)
    outputs.write(files, force)
    found = (path for folder in (handed, kept) for path in sorted(folder.rglob("*")))
    if stale := [path.name for path in found if path.is_file() and path not in files]:
        notes += (f"These files were there before, and are not of this set: {listing(stale)}.",)
    if len(plan.seed) < _SHORT_SEED:
        notes += (
            "Anyone who guesses the seed can make the solutions. For marked work, use a long one.",
        )
    return Exercises(tuple(sheets), handed, kept, tuple(files), notes)


def _page(sheet: Worksheet, kind: str, solutions: bool, practice: bool = False) -> str:
    if kind == "notebook":
        return sheet.to_notebook(solutions, practice)
    return sheet.to_latex(solutions) if kind == "latex" else sheet.to_markdown(solutions)
