"""The methods of `Model` for pictures and reports."""

import contextlib
from collections.abc import Mapping
from dataclasses import replace
from html import escape
from pathlib import Path
from typing import Any

from symident import budget, outputs
from symident.api.base import DEFAULT_TIMEOUT, Base, Texts, one
from symident.api.suggesting import Suggesting
from symident.errors import InputError, LimitError
from symident.model.levels import Levels
from symident.model.query_reader import read_query
from symident.model.question import Question
from symident.model.spec import Spec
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
    ) -> Any:
        """Return the graph as "svg", "tikz", "dot" or "dagitty" text, or as "png" bytes.

        `out` names a file to write as well; its ending gives the format if none is named. The
        obstruction is marked unless the query is identified. `standalone` makes TikZ a document.
        """
        from symident.report import pictures
        from symident.report.diagram import lay_out

        kind = _format(format, out)
        if standalone and kind != "tikz":
            raise InputError("Only TikZ can be made a document that stands alone.")
        outputs.refuse_existing([out] if out else [], force)
        spec = self._asking(one(query), known, None, levels)
        marks = _obstruction(spec) if obstruction else None
        diagram = lay_out(spec, marks, bend=kind not in ("dot", "dagitty"))
        content = pictures.tikz(diagram, True) if standalone else getattr(pictures, kind)(diagram)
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
        """Return one offline HTML page on the model's queries, and write it to `out` if given."""
        from symident.report import web

        outputs.refuse_existing([out] if out else [], force)
        spec = self._asking(query, known, None, levels)
        for text in spec.queries:
            read_query(spec, text)
        model = Suggesting._of(spec)
        answers = [model.suggest(q, timeout=timeout, progress=progress) for q in spec.queries]
        marks = (_obstruction(replace(spec, queries=(a.result.query,)), a.result) for a in answers)
        page = web.page(spec, answers, next(filter(None, marks), None))
        outputs.write({Path(out): page} if out else {}, force)
        return page

    def _repr_html_(self) -> str:
        from symident.report import web

        title = f"<p><strong>{escape(self._spec.title)}</strong></p>" * bool(self._spec.title)
        return web.cell(title + web.model(self._spec))

    def _repr_svg_(self) -> str | None:
        with contextlib.suppress(LimitError):
            return str(self.draw("svg", obstruction=False))
        return None


def _format(format: str | None, out: outputs.Target | None) -> str:
    ending = Path(out).suffix.lower() if out else ""
    implied = next((kind for kind, endings in FORMATS.items() if ending in endings), None)
    kind = str(format).lower() if format else implied if out else "svg"
    if kind not in FORMATS:
        given = f"{format} is not a format" if format else f"The ending of {out} gives no format"
        raise InputError(f"{given}. The formats are {', '.join(FORMATS)}.")
    if implied not in (None, kind) and ending != ".txt":
        raise InputError(f"{out} is named as {implied}, but the format is {kind}. Change one.")
    return kind


def _obstruction(spec: Spec, result: Result | None = None) -> Mapping[str, str] | None:
    """Return the obstruction that bears on the first query, unless something gets around it."""
    from symident.graphical import implications
    from symident.identify import planner

    found = implications.obstruction(spec, read_query(spec, spec.queries[0]))
    if found and result is None:
        with contextlib.suppress(LimitError), budget.allow(_SECONDS_TO_MARK):
            result = planner.check(Question.read(spec, spec.queries[0], spec.using), 0)
    if result is None:
        return found
    return None if result.settled else result.obstruction or found
