"""The object that checks answers inside a worksheet's notebook.

A student's notebook holds no key. By default it holds only what is needed to read an answer, since
anything that marks a choice among three gives it away in two tries. A notebook for practice holds
what the questions show, and solves them again to mark each answer at once.
"""

import json
from collections.abc import Sequence

from symident.errors import InputError
from symident.serialize import from_builtins, to_json
from symident.teach import answers, topics
from symident.teach.answers import Report
from symident.teach.marking import KINDS
from symident.teach.problems import FORMAT, Form, Kind, WorksheetProblem, labelled, require_format


def saved(problems: Sequence[WorksheetProblem], practice: bool) -> str:
    """Return the text that a notebook hands to `AnswerSheet`."""
    if practice:
        questions = [(p.topic, p.difficulty, p.given) for p in problems]
        return to_json({"format": FORMAT, "practice": questions})
    forms = {label: (part.kind, part.form) for label, part in labelled(problems).items()}
    return to_json({"format": FORMAT, "forms": forms})


class AnswerSheet:
    """Checks the answers typed in a worksheet's notebook, whose first cell makes one.

    Parameters
    ----------
    text : str
        The JSON that `exercise` wrote into that cell.
    """

    def __init__(self, text: str) -> None:
        try:
            held = json.loads(text)
            require_format(held, "notebook")
            self._forms = from_builtins(held.get("forms", {}), dict[str, tuple[Kind, Form]])
            self._parts = labelled(topics.problem(*item) for item in held.get("practice", ()))
        except InputError:
            raise
        except (ValueError, KeyError, TypeError):
            raise InputError("This cell has been changed. Copy it from a fresh notebook.") from None

    def answer(self, written: str) -> None:
        """Print whether each answer can be read; or, for practice, whether it is right.

        Parameters
        ----------
        written : str
            Lines such as "1a: MAR".
        """
        if not isinstance(written, str):
            raise InputError(
                "Type the answers between the quotes, as the cell had them. The notebook is not "
                "run when it is marked, so no other form would count."
            )
        filled = answers.read_written([written])
        lines = list(answers.strays([*self._forms, *self._parts], filled))
        if parts := {label: part for label, part in self._parts.items() if label in filled.answers}:
            lines.append(str(Report(answers.mark(parts, filled).marks)))
        for label, (kind, form) in self._forms.items():
            for text in filled.answers.get(label, ()):
                try:
                    KINDS[kind].read(text, form)
                    lines.append(f"{label}: can be read. It will be marked when you hand it in.")
                except InputError as error:
                    lines.append(f"{label}: cannot be read. {answers.complaint(error)}")
        print("\n".join(lines) or "Nothing is answered yet.")
