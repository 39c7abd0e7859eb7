"""Exercises on identification: a worksheet for each student, worked solutions, and marking.

>>> from symident import teach
>>> sheet = teach.worksheet("s001", seed="autumn", topics="mechanism", difficulty="easy")
>>> sheet.grade(sheet.template(solved=True)).score
2
"""

from typing import TYPE_CHECKING, Any

from symident.lazy import fetch

if TYPE_CHECKING:
    from symident.teach.answers import Mark, Report
    from symident.teach.exercises import Exercises, exercise
    from symident.teach.grading import Marks, grade
    from symident.teach.keys import read_key
    from symident.teach.notebooks import AnswerSheet
    from symident.teach.topics import DIFFICULTIES, TOPICS
    from symident.teach.worksheets import Worksheet, worksheet

__all__ = [
    "DIFFICULTIES",
    "TOPICS",
    "AnswerSheet",
    "Exercises",
    "Mark",
    "Marks",
    "Report",
    "Worksheet",
    "exercise",
    "grade",
    "read_key",
    "worksheet",
]

_MODULES = {
    "topics": "DIFFICULTIES TOPICS",
    "notebooks": "AnswerSheet",
    "exercises": "Exercises exercise",
    "answers": "Mark Report",
    "grading": "Marks grade",
    "worksheets": "Worksheet worksheet",
    "keys": "read_key",
}


def __getattr__(name: str) -> Any:
    # Only rosters need pandas, so a student's notebook does not wait for it.
    return fetch(__name__, _MODULES, name)


def __dir__() -> list[str]:
    return list(__all__)
