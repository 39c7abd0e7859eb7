"""One student's worksheet, and its files: Markdown, LaTeX, a notebook and an answer sheet."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, lru_cache
from typing import NamedTuple

import msgspec

from symident.document import blocks, latex, markdown
from symident.document.blocks import Block, Code, Figure, Group, Heading, Paragraph, Strong
from symident.serialize import Json
from symident.teach import answers, notebooks, prose, topics, typed
from symident.teach.answers import Answers, Report
from symident.teach.diagrams import Diagram
from symident.teach.marking import PLACES
from symident.teach.problems import Part, Passage, WorksheetProblem, labelled

Draw = Callable[[Diagram], Figure]

_CONVENTIONS = (
    "$R_Y$ is 1 when $Y$ is seen, and 0 when it is missing. A model holds every law that "
    "factorises along its graph, with all table entries strictly between 0 and 1. Levels count "
    "from 0."
)
_HINTS = {
    "number": "a number",
    "polynomial": "an expression, such as 2*K^2 + 1",
    "formula": "a formula, with terms such as P(Y=1 | X=0, R_Y=1)",
    "table": "a number after each =",
    "law": "an exact fraction after each =",
}
_HOW = (
    "Type each answer after its label, between the quotes, and run the cell: that {}. Then save "
    "this notebook and hand it in. It is marked on what you typed, so it need not be run."
)


class _Question(NamedTuple):
    heading: str
    rules: str
    """The topic's definitions, which come before its first question only."""
    statement: Sequence[Passage]
    parts: Mapping[str, Part]


@dataclass(frozen=True, repr=False)
class Worksheet:
    """A student's questions with their key. In Jupyter it displays the questions alone.

    Attributes
    ----------
    student : str
        The student's id.
    code : str
        A fingerprint of the id and of what the questions show. It says nothing of the seed.
    title : str
    problems : tuple of WorksheetProblem
        The questions, each with its statement and its parts.
    """

    student: str
    code: str
    title: str
    problems: tuple[WorksheetProblem, ...]

    @cached_property
    def parts(self) -> dict[str, Part]:
        """Each part by its label, such as 2b."""
        return labelled(self.problems)

    def grade(self, written: Answers) -> Report:
        """Mark a student's answers.

        Parameters
        ----------
        written : str or dict
            The text of an answer sheet, or answers by label, such as {"1a": "MAR"}.
        """
        return answers.mark(self.parts, answers.as_written(written))

    def template(self, solved: bool = False) -> str:
        """Write the answer sheet.

        Parameters
        ----------
        solved : bool
            Whether to fill in the right answers.
        """
        return _filled("answer-sheet.txt", sheet=self, questions=_questions(self), solved=solved)

    def to_markdown(self, solutions: bool = False) -> str:
        """Write the worksheet as Markdown, with its graphs in Mermaid.

        Parameters
        ----------
        solutions : bool
            Whether each part is followed by its worked solution.
        """
        return markdown.write(_document(self, solutions, _mermaid)) + "\n"

    def to_latex(self, solutions: bool = False) -> str:
        """Write the worksheet as a whole LaTeX file, with its graphs in TikZ.

        Parameters
        ----------
        solutions : bool
            Whether each part is followed by its worked solution.
        """
        document = _document(self, solutions, _tikz)
        return latex.page(self.title, document, "worksheet.tex", solutions=solutions)

    def to_notebook(self, solutions: bool = False, practice: bool = False) -> str:
        """Write the worksheet as a Jupyter notebook: the text of an .ipynb file.

        Parameters
        ----------
        solutions : bool
            Whether it has the worked solutions, in place of cells for the answers.
        practice : bool
            Whether those cells mark answers at once. If not, they say only what can be read.
        """
        cells = [_cell("markdown", markdown.write(_opening(self, solutions)))]
        if not solutions:
            check = "says whether the answer can be read, not if it is right"
            cells.append(_cell("markdown", _HOW.format("marks it" if practice else check)))
            saved = repr(notebooks.saved(self.problems, practice))
            cells.append(
                _cell("code", _filled("notebook-setup.txt", sheet=self, saved=saved).strip())
            )
        for question in _questions(self):
            cells.append(_cell("markdown", markdown.write(_asked(question, solutions, _mermaid))))
            if not solutions:
                lines = _filled("answer-lines.txt", question=question, solved=False)
                cells.append(_cell("code", f'sheet.answer(r"""\n{lines}""")'))
        kernel = {"display_name": "Python 3", "language": "python", "name": "python3"}
        notebook = {
            "cells": [{"id": f"cell-{k}", **cell} for k, cell in enumerate(cells)],
            "metadata": {"kernelspec": kernel},
            "nbformat": 4,
            "nbformat_minor": 5,
        }
        return msgspec.json.format(json.dumps(notebook), indent=1) + "\n"

    def _repr_markdown_(self) -> str:
        return self.to_markdown()

    def __repr__(self) -> str:
        return f"<teach.Worksheet for {self.student!r}: {len(self.parts)} parts>"


def _questions(sheet: Worksheet) -> Iterator[_Question]:
    from symident.teach.phrasing import introduction  # Marking needs no template.

    defined = set()
    for number, problem in enumerate(sheet.problems, 1):
        title, rules = introduction(topics.one_of(problem.topic, topics.TOPICS, "topic"))
        if problem.topic in defined:
            rules = ""
        defined.add(problem.topic)
        yield _Question(f"{number}. {title}", rules, problem.statement, labelled([problem], number))


def _document(sheet: Worksheet, solutions: bool, draw: Draw) -> list[Block]:
    document = _opening(sheet, solutions)
    for question in _questions(sheet):
        document += _asked(question, solutions, draw)
    return document


def _opening(sheet: Worksheet, solutions: bool) -> list[Block]:
    preface = (
        f"Each part is worth one mark. Give numbers exactly, or rounded to at least {PLACES} "
        "decimal places."
    )
    if any(problem.topic != "car" for problem in sheet.problems):
        preface += f" {_CONVENTIONS}"
    return [
        Heading(f"{sheet.title}: worked solutions" if solutions else sheet.title, 1),
        Paragraph((f"For {sheet.student}. Sheet ", Code(sheet.code), ".")),
        Paragraph(prose.read(preface)),
    ]


def _asked(question: _Question, solutions: bool, draw: Draw) -> list[Block]:
    document: list[Block] = [Heading(question.heading)]
    if question.rules:
        document.append(blocks.Quote([Paragraph(prose.read(question.rules))]))
    document += _blocks(question.statement, draw)
    for label, part in question.parts.items():
        document.append(Paragraph((Strong(f"({label[-1]})"), " ", prose.read(part.prompt))))
        if solutions:
            document.append(Group(_blocks(_solution(part), draw), environment="solution"))
    return document


def _solution(part: Part) -> list[Passage]:
    """Give a short answer before its working. A longer one is the working's last line."""
    if part.kind in ("table", "law", "formula"):
        opening = "**Solution.**"
    elif part.kind == "choice" or part.answer == "none":
        opening = f"**Answer: {part.answer}.**"
    elif part.kind == "number":
        opening = f"**Answer:** ${prose.tex(Fraction(part.answer))}$."
    else:
        opening = f"**Answer:** {prose.maths(part.answer.split(', '))}."
    first, *rest = part.working
    return [f"{opening} {first}", *rest] if isinstance(first, str) else [opening, first, *rest]


def _blocks(passages: Iterable[Passage], draw: Draw) -> list[Block]:
    """A display is grouped with the words that lead up to it."""
    document: list[Block] = []
    for passage in passages:
        if isinstance(passage, str):
            document.append(Paragraph(prose.read(passage)))
        elif passage.graph:
            document.append(draw(passage.graph))
        elif passage.display:
            lines = blocks.Display([*map(prose.formula, passage.display)])
            document[-1:] = [Group([*document[-1:], lines])]
        elif passage.table:
            cells = [[*map(prose.read, row)] for row in passage.table]
            columns = [blocks.Column(), *(blocks.Column("center") for _ in cells[0][1:])]
            document.append(
                blocks.Table(cells[: passage.heading], cells[passage.heading :], columns)
            )
        else:
            document.append(blocks.Items([*map(prose.read, passage.bullets)], "bullet"))
    return document


def _mermaid(diagram: Diagram) -> Figure:
    lines = ["flowchart LR"]
    lines += [f"  {n}[{n}]" if n in diagram.indicators else f"  {n}(({n}))" for n in diagram.size]
    lines += [f"  {parent} --> {child}" for parent, child in diagram.edges]
    if "U" in diagram.size:
        lines.append("  style U fill:none,stroke-dasharray:4 3")
    return Figure(mermaid="\n".join(lines))


@lru_cache(maxsize=512)
def _tikz(diagram: Diagram) -> Figure:
    from symident.report import tikz
    from symident.report.diagram import lay_out

    return Figure(tikz=tikz.picture(lay_out(diagram.spec)).strip())


def _filled(template: str, **values: object) -> str:
    from symident.document.pages import render

    return render(template, hint=_hint, **values)


def _hint(part: Part) -> str:
    if part.kind == "choice":
        return " / ".join(part.form["options"])
    if part.kind != "names":
        return _HINTS[part.kind]
    if typed.lists_edges(part.form):
        return "edges, such as X -> R_Y, or none"
    return f"any of {', '.join(part.form['names'])}"


def _cell(kind: str, source: str) -> dict[str, Json]:
    cell = {"cell_type": kind, "metadata": {}, "source": source.splitlines(keepends=True)}
    return cell | {"execution_count": None, "outputs": []} if kind == "code" else cell
