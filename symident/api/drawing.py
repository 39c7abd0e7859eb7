"""The methods of `Model` for pictures and reports."""

import contextlib
from pathlib import Path

from symident import budget, outputs
from symident.api.base import DEFAULT_TIMEOUT, Base, Texts
from symident.api.suggesting import Suggesting
from symident.document.blocks import Block, Folded, Heading, Paragraph, Strong, Verbatim
from symident.document.described import HTML_WIDTH
from symident.errors import InputError, LimitError
from symident.model.levels import Levels
from symident.model.question import Question
from symident.model.writing import to_toml
from symident.records import Obstruction
from symident.report import notes
from symident.results import Result

FORMATS = {
    "svg": (".svg",),
    "png": (".png",),
    "tikz": (".tex", ".tikz"),
    "dot": (".dot", ".gv"),
    "dagitty": (".dag", ".dagitty", ".txt"),
}
"""Each format, with the endings of a file's name that ask for it."""
_SECONDS_TO_MARK = 5.0


class Drawing(Base):
    def draw(
        self,
        format: str | None = None,
        *,
        out: outputs.Target | None = None,
        query: str | None = None,
        known: Texts = None,
        levels: Levels | None = None,
        obstruction: bool = True,
        standalone: bool = False,
        force: bool = False,
    ) -> str | bytes:
        """Draw the graph, with its indicators, latents and obstruction marked.

        Parameters
        ----------
        format : {"svg", "png", "tikz", "dot", "dagitty"}, optional
            By default the one that the ending of `out` names, or else "svg".
        out : path, optional
            A file to write as well.
        query, known, levels : optional
            The question whose obstruction is marked, as for `check`.
        obstruction : bool
            Whether to mark the obstruction. None is marked if the query is identified.
        standalone : bool
            Whether to make TikZ a whole LaTeX document.
        force : bool
            Whether to replace `out` if it exists.

        Returns
        -------
        str or bytes
            Bytes for PNG, and text for the others. A notebook shows SVG and PNG as pictures.
        """
        from symident.report import pictures
        from symident.report.diagram import lay_out

        kind = picture_format(format, out)
        if standalone and kind != "tikz":
            raise InputError("Only TikZ can be made a document that stands alone.")
        outputs.refuse_existing([out] if out else [], force)
        ask, spec = self._asker(query, None), self._amended(known, levels)
        marks = _obstruction(ask(spec)) if obstruction else None
        diagram = lay_out(spec, marks, bend=kind not in ("dot", "dagitty"))
        content = pictures.tikz_document(diagram) if standalone else pictures.WRITERS[kind](diagram)
        outputs.write({Path(out): content} if out else {}, force)
        return content

    def report(
        self,
        out: outputs.Target | None = None,
        *,
        query: Texts = None,
        known: Texts = None,
        levels: Levels | None = None,
        force: bool = False,
        timeout: float | None = DEFAULT_TIMEOUT,
        progress: budget.Progress | None = None,
    ) -> str:
        """Make one offline HTML page: the graph, and each query's verdict, evidence and remedies.

        Parameters
        ----------
        out : path, optional
            A file to write as well.
        query : str or sequence of str, optional
            By default the model's queries.
        known, levels, timeout, progress : optional
            As for `suggest`. Each query is given the time in `timeout`.
        force : bool
            Whether to replace `out` if it exists.

        Returns
        -------
        str
            The page. It has no script, and fetches nothing.
        """
        from symident.document import html
        from symident.report.model import describe
        from symident.suggest.results import remedies

        outputs.refuse_existing([out] if out else [], force)
        spec, queries = self._amended(known, levels), self._asked(query)
        questions = [Question.read(spec, text) for text in queries]
        model, marks = Suggesting._of(spec), None
        sections: list[Block] = []
        for question in questions:
            answer = model.suggest(question.query.text, timeout=timeout, progress=progress)
            result, title = answer.result, answer.result.subject
            marks = marks or _obstruction(question, result)
            if question.query.keyword:
                title = title[0].upper() + title[1:]
            sections += [Heading(title), *result.document(HTML_WIDTH)]
            if not result.settled:
                sections += [Heading("Suggestions: what would fix it?", 3), *remedies(answer)]
        opening = [
            notes.paragraphs(notes.opening(spec.notes)),
            *describe(spec, marks),
            Folded("The model file", [Verbatim(to_toml(spec, queries))]),
        ]
        page = html.page(spec.title or "Identification report", opening + sections)
        outputs.write({Path(out): page} if out else {}, force)
        return page

    def _repr_html_(self) -> str:
        from symident.document import html
        from symident.report.model import describe

        title = [Paragraph(Strong(self.spec.title))] if self.spec.title else []
        return html.cell([*title, *describe(self.spec)])

    def _repr_svg_(self) -> str | None:
        with contextlib.suppress(LimitError):
            return str(self.draw("svg", obstruction=False))
        return None


def picture_format(format: str | None, out: outputs.Target | None) -> str:
    """Return the format that is asked for, by name or by the ending of a file."""
    ending = Path(out).suffix.lower() if out else ""
    implied = next((kind for kind, endings in FORMATS.items() if ending in endings), None)
    default = implied if out else "svg"
    kind = str(format).lower() if format else default
    if kind not in FORMATS:
        given = f"{format} is not a format" if format else f"The ending of {out} gives no format"
        raise InputError(f"{given}. The formats are {', '.join(FORMATS)}.")
    if implied not in (None, kind) and ending != ".txt":
        raise InputError(f"{out} is named as {implied}, but the format is {kind}. Change one.")
    return kind


def _obstruction(question: Question, result: Result | None = None) -> Obstruction | None:
    """Return the obstruction that bears on a query, unless something gets around it."""
    from symident.graphical import implications
    from symident.identify import planner

    in_graph = implications.obstruction(question.spec, question.query)
    if in_graph and result is None:
        with contextlib.suppress(LimitError), budget.allow(_SECONDS_TO_MARK):
            result = planner.check(question, 0)
    if result is None:
        return in_graph
    return None if result.settled else result.obstruction or in_graph
