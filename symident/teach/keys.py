"""The teacher's key: every worksheet of a set, with its answers, as JSON.

Marking reads this file and draws nothing again, so a set that was handed out is marked the same by
later versions. A change to what the file means needs a new `FORMAT`, and a reader for the old one.
"""

import json
import os
from collections.abc import Sequence
from pathlib import Path

from symident import __version__
from symident.document.blocks import Display, Items, Math, Table
from symident.errors import InputError
from symident.outputs import Target
from symident.serialize import Json, from_builtins, to_builtins, to_json
from symident.teach import prose
from symident.teach.diagrams import Diagram
from symident.teach.problems import Form, Key, Part, Passage, WorksheetProblem
from symident.teach.worksheets import Plan, Worksheet

FORMAT = 1
PLACE = Path("teacher", "key.json")

_NEEDS = {
    "choice": {"options", "wrong"},
    "number": {"slips", "wrong"},
    "names": {"names", "sets"},
    "polynomial": {"names", "slips", "wrong"},
    "formula": {"model", "query", "complete"},
    "table": {"entries", "values", "complete"},
    "law": {"entries", "letters", "model", "first", "query"},
}
"""What each kind of part has in its form and its key."""


def key_text(plan: Plan, sheets: Sequence[Worksheet]) -> str:
    """Return the key, with a line for each worksheet."""
    head = to_json({"format": FORMAT, "symident": __version__, **to_builtins(plan)})
    lines = ",\n".join(to_json(_stored(sheet)) for sheet in sheets)
    return f'{head[:-1]}, "worksheets": [\n{lines}\n]}}\n'


def find_key(source: Target) -> Path:
    """Return the key in a set's folder, in its teacher's folder, or at this path."""
    for path in (Path(source), Path(source, PLACE), Path(source, PLACE.name)):
        if os.path.isfile(path):
            return path
    raise InputError(
        f"There is no key at {source}. Give the folder that `symident exercise` wrote, or its "
        f"{PLACE.as_posix()}."
    )


def read_key(source: Target) -> tuple[Worksheet, ...]:
    """Return the worksheets of a set that `exercise` wrote.

    Parameters
    ----------
    source : str or path
        The set's folder, its `teacher` folder, or its `key.json`.

    Returns
    -------
    tuple of Worksheet
        One for each student, in the roster's order.
    """
    path = find_key(source)
    try:
        saved = json.loads(path.read_bytes())
        require_format(saved, "key")
        sheets = tuple(map(_worksheet, saved["worksheets"]))
        if not sheets[0].parts or any(s.parts.keys() != sheets[0].parts.keys() for s in sheets):
            raise ValueError
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise InputError(f"{path} is not a key from `symident exercise`, or is damaged.") from None
    return sheets


def require_format(saved: Json, what: str) -> None:
    if saved["format"] != FORMAT:
        raise InputError(
            f"The {what} has format {saved['format']!r:.20}, and this version of symident reads "
            f"the number {FORMAT}. If it is from a later version, upgrade symident."
        )


def _stored(sheet: Worksheet) -> Json:
    problems = []
    for problem in sheet.problems:
        statement = [_stored_passage(passage) for passage in problem.statement]
        parts = [
            vars(part) | {"working": [_stored_passage(passage) for passage in part.working]}
            for part in problem.parts
        ]
        problems.append(vars(problem) | {"statement": statement, "parts": parts})
    return {
        "student": sheet.student,
        "code": sheet.code,
        "title": sheet.title,
        "problems": problems,
    }


def _stored_passage(passage: Passage) -> Json:
    match passage:
        case Diagram():
            return {"graph": passage}
        case Display():
            return {"display": [line.latex for line in passage.lines if isinstance(line, Math)]}
        case Items():
            return {"bullets": [prose.written(item) for item in passage.items]}
        case Table():
            rows = [*passage.flat_head, *(row.cells for row in passage.body)]
            cells = [[prose.written(cell) for cell in row] for row in rows]
            return {"table": cells, "heading": len(passage.head)}
    return passage


def _worksheet(saved: Json) -> Worksheet:
    problems = []
    for problem in saved["problems"]:
        statement, parts = [*map(_passage, problem["statement"])], [*map(_part, problem["parts"])]
        problems.append(WorksheetProblem(**problem | {"statement": statement, "parts": parts}))
    return Worksheet(str(saved["student"]), str(saved["code"]), saved["title"], tuple(problems))


def _part(saved: Json) -> Part:
    form, key = from_builtins(saved["form"], Form), from_builtins(saved["key"], Key)
    if not _NEEDS[saved["kind"]] <= {*form, *key}:
        raise ValueError
    working = [*map(_passage, saved["working"])]
    return Part(saved["kind"], saved["prompt"], form, saved["answer"], working, key)


def _passage(saved: Json) -> Passage:
    match saved:
        case {"graph": diagram}:
            return from_builtins(diagram, Diagram)
        case {"display": lines}:
            return prose.display(*lines)
        case {"bullets": sentences}:
            return prose.bullets(sentences)
        case {"table": rows, "heading": heading}:
            return prose.table(*rows, heading=heading)
    return from_builtins(saved, str)
