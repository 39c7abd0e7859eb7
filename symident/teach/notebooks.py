"""A worksheet as a Jupyter notebook, and the object that checks answers inside it.

A student's notebook holds no key. By default it holds only what is needed to read an answer, since
anything that marks a choice among three gives it away in two tries. A notebook for practice holds
what the questions show, and solves them again to mark each answer at once.
"""

import json
from collections.abc import Mapping
from typing import Any

from symident.errors import InputError
from symident.teach import answers, pages, topics, typed
from symident.teach.answers import Report
from symident.teach.keys import FORMAT, require_format
from symident.teach.worksheets import Worksheet, labelled

_HOW = (
    "Type each answer after its label, between the quotes, and run the cell: {}. Then save this "
    "notebook and hand it in. It is marked on what you typed, so it need not be run."
)


class AnswerSheet:
    """Checks the answers typed in a worksheet's notebook."""

    def __init__(self, text: str) -> None:
        try:
            saved = json.loads(text)
            require_format(saved, "notebook")
            self._forms = saved.get("forms", {})
            self._parts = labelled(topics.problem(*item) for item in saved.get("practice", ()))
        except (json.JSONDecodeError, KeyError, TypeError):
            raise InputError("This cell has been changed. Copy it from a fresh notebook.") from None

    def answer(self, written: str) -> None:
        """Print whether each answer can be read; or, for practice, whether it is right."""
        if not isinstance(written, str):
            raise InputError(
                "Type the answers between the quotes, as the cell had them. The notebook is not "
                "run when it is marked, so no other form would count."
            )
        found = answers.read_written([written])
        lines = list(answers.strays([*self._forms, *self._parts], found))
        if parts := {label: part for label, part in self._parts.items() if label in found.answers}:
            lines.append(str(Report(answers.mark(parts, found).marks)))
        for label, (kind, form) in self._forms.items():
            for text in found.answers.get(label, ()):
                try:
                    typed.read(kind, form, text)
                    lines.append(f"{label}: can be read. It will be marked when you hand it in.")
                except InputError as error:
                    lines.append(f"{label}: cannot be read. {answers.complaint(error)}")
        print("\n".join(lines) or "Nothing is answered yet.")


def notebook(sheet: Worksheet, solutions: bool, practice: bool) -> str:
    cells = [_cell("markdown", pages.markdown_head(sheet, solutions))]
    if not solutions:
        check = (
            "marks it" if practice else "says whether the answer can be read, not if it is right"
        )
        cells += [_cell("markdown", _HOW.format(f"that {check}")), _setup(sheet, practice)]
    for question in pages.outline(sheet, solutions):
        cells.append(_cell("markdown", pages.markdown_question(question)))
        if not solutions:
            cells.append(_cell("code", f'sheet.answer(r"""\n{pages.slots(question.parts)}\n""")'))
    kernel = {"display_name": "Python 3", "language": "python", "name": "python3"}
    document = {
        "cells": [{"id": f"cell-{k}", **cell} for k, cell in enumerate(cells)],
        "metadata": {"kernelspec": kernel},
        "nbformat": 4,
        "nbformat_minor": 5,
    }
    return json.dumps(document, indent=1) + "\n"


def _setup(sheet: Worksheet, practice: bool) -> Mapping[str, Any]:
    saved: dict[str, Any] = {"format": FORMAT}
    if practice:
        saved["practice"] = [[p.topic, p.difficulty, p.given] for p in sheet.problems]
    else:
        saved["forms"] = {label: [part.kind, part.form] for label, part in sheet.parts.items()}
    source = (
        "# Run this cell first, and do not change it.\n"
        f"# student: {sheet.student}\n# sheet: {sheet.code}\n"
        f"from symident import teach\n\nsheet = teach.AnswerSheet({json.dumps(saved)!r})"
    )
    return _cell("code", source)


def _cell(kind: str, source: str) -> Mapping[str, Any]:
    cell = {"cell_type": kind, "metadata": {}, "source": source.splitlines(keepends=True)}
    return cell | {"execution_count": None, "outputs": []} if kind == "code" else cell
