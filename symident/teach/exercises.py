"""Write a set of worksheets: one folder to hand out, and one to keep."""

from dataclasses import dataclass
from pathlib import Path

from symident import budget, outputs
from symident.document.described import as_printed
from symident.errors import InputError
from symident.model.names import listing
from symident.teach import keys
from symident.teach.plans import DEFAULT_TITLE, Choices, Plan, chosen, file_name
from symident.teach.roster import Roster, read_roster
from symident.teach.worksheets import Worksheet

FORMATS = ("markdown", "latex", "notebook")

_ENDINGS = {"markdown": "md", "latex": "tex", "notebook": "ipynb"}
_SHORT_SEED = 8


@dataclass(frozen=True)
class Exercises:
    """A set of worksheets, and where it was written.

    Attributes
    ----------
    worksheets : tuple of Worksheet
        One for each student, in the roster's order.
    students : Path
        The folder to hand out from. It has a folder for each student.
    teacher : Path
        The folder of the key and the worked solutions.
    files : tuple of Path
        Every file that was written.
    notes : tuple of str
        How the roster was read, and any warnings.
    """

    worksheets: tuple[Worksheet, ...]
    students: Path
    teacher: Path
    files: tuple[Path, ...]
    notes: tuple[str, ...] = ()

    def __str__(self) -> str:
        count, sheet = len(self.worksheets), self.worksheets[0]
        noun = "worksheets" if count > 1 else "worksheet"
        return "\n".join(
            [
                f"Wrote {count} {noun}, with {len(sheet.parts)} marks each.",
                f"  Hand out:     {self.students} (a folder for each student)",
                f"  Keep private: {self.teacher} (the key and the worked solutions)",
                *(f"Note: {note}" for note in self.notes),
            ]
        )

    _repr_pretty_ = as_printed


def exercise(
    roster: Roster,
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

    Parameters
    ----------
    roster : str, path, DataFrame or sequence of ids
        The students. A file may be any table that symident reads.
    out : str or path
        The folder to write.
    seed : int or str
        With a student's id, it fixes that student's questions. Anyone who has it can make the
        solutions.
    topics : str or sequence of str
        Some of `TOPICS`, or "all".
    difficulty : str or sequence of str
        Some of `DIFFICULTIES`, or "all".
    questions : int
        The number of questions for each topic and difficulty, from 1 to 5.
    title : str
        The heading of the pages.
    formats : str or sequence of str
        Some of "markdown", "latex" and "notebook", or "all".
    practice : bool
        Whether the students' notebooks mark answers at once.
    id_column : str, optional
        The roster's column of ids, if it has none of the usual names.
    force : bool
        Whether files that exist may be replaced.
    progress : callable, optional
        Is told of each step, as in `Model.check`.
    """
    plan = Plan.of(seed, topics, difficulty, questions, title)
    kinds = chosen(formats, FORMATS, "format")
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
        folder, solved = handed / name, kept / "solutions"
        files[folder / f"{name}-answers.txt"] = sheet.template()
        files[solved / f"{name}-solutions.txt"] = sheet.template(solved=True)
        for kind in kinds:
            files[folder / f"{name}.{_ENDINGS[kind]}"] = _page(sheet, kind, False, practice)
            files[solved / f"{name}-solutions.{_ENDINGS[kind]}"] = _page(sheet, kind, True)
    # The key goes last, so that a set that has one is whole.
    files[key] = keys.key_text(plan, sheets)
    outputs.write(files, force)
    present = (path for folder in (handed, kept) for path in sorted(folder.rglob("*")))
    if stale := [path.name for path in present if path.is_file() and path not in files]:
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
