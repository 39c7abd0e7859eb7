"""What the page can ask of a worker. A job sends its answer in parts, as each is found."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any, Literal

import msgspec

from symident import appendix
from symident.api import Model, ModelText, Result, Verdict, stopped_by
from symident.document import html
from symident.document.described import HTML_WIDTH
from symident.edit.files import without_claims
from symident.errors import InputError, LimitError, SymidentError

Send = Callable[..., None]
"""Sends its keywords to the page. It raises once the page has dropped the job."""

_GLANCE_SECONDS = (0.5, 4.0, 20.0)
_PREVIEW_SECONDS = (0.2, 3.0, 20.0)
_SECONDS_BETWEEN_STAGES = 0.5


class Job(msgspec.Struct, tag=str.lower, tag_field="job", kw_only=True):
    """A request about a model's text, and about one of its queries."""

    text: str = ""
    is_toml: bool = False
    position: int = 0

    @property
    def source(self) -> ModelText:
        return _source(self.text, self.is_toml)

    def query(self, model: Model) -> str:
        return model.queries[self.position % len(model.queries)]

    def edit(self, edited: ModelText) -> dict[str, str]:
        """Return a new text, and what its author must be told of it."""
        remarks = []
        if self.source.is_graph_alone and not edited.is_graph_alone:
            remarks.append("The text is now TOML, which dagitty and Graphviz cannot read.")
        if any(edited.text.count(mark) < self.text.count(mark) for mark in ("#", "//", "/*")):
            remarks.append("A comment is gone, and Undo brings it back.")
        return {"text": edited.text, "remark": " ".join(remarks)}

    def run(self, send: Send) -> None:
        raise NotImplementedError


class Check(Job):
    """The outline of the controls, then the verdict and the picture."""

    def run(self, send: Send) -> None:
        model = self.source.model
        query = self.query(model)
        send(outline=_outline(model))
        try:
            result = model.check(query, progress=_reporter(send))
        except InputError:
            send(picture=_picture(model, query, None))  # The graph is good, if the query is not.
            raise
        send(verdict=_verdict(result), html=_html(result), is_last=True)
        send(picture=_picture(model, query, result if _verdict(result) == result.verdict else None))


class Glance(Job):
    """The picture, and what shorter checks show while a slow one runs.

    The engines share out the time allowed, so a shorter check may show less without timing out.
    None of these is therefore sent as the verdict.
    """

    def run(self, send: Send) -> None:
        model = self.source.model
        query = self.query(model)
        send(picture=_picture(model, query, None))
        for seconds in _GLANCE_SECONDS:
            result = model.check(query, timeout=seconds)
            send(verdict="timed-out", html=_html(result, is_partial=True), is_last=False)


class Previews(Job):
    """What the verdict would become with each edge added or dropped. Quick answers come first."""

    edges: list[tuple[str, str, bool]]
    is_first_urgent: bool = False

    def run(self, send: Send) -> None:
        edges = self.edges
        if self.is_first_urgent and edges and self._preview(edges[0], _PREVIEW_SECONDS[1], send):
            edges = edges[1:]
        for seconds in _PREVIEW_SECONDS:
            edges = [edge for edge in edges if not self._preview(edge, seconds, send)]

    def _preview(self, edge: tuple[str, str, bool], seconds: float, send: Send) -> bool:
        """Send one cell, and say whether it is done with.

        Its check is the very one that a click would run, so it either agrees or is stopped.
        """
        try:
            model = _with_edge(self.source, *edge).model
            with _stopped_after(seconds) as stop:
                result = model.check(self.query(model))
        except InputError as error:
            kind = "failed" if isinstance(error, LimitError) else "invalid"
            send(edge=edge, verdict=kind, text=error.message, is_last=True)
            return True
        verdict = "timed-out" if stop.is_set() else _verdict(result)
        is_last = not stop.is_set() or seconds == _PREVIEW_SECONDS[-1]
        text = result.headline if verdict == result.verdict else ""
        send(edge=edge, verdict=verdict, text=text, is_last=is_last)
        return is_last


class Suggest(Job):
    """The changes that would identify the query, each with the text that it would leave."""

    def run(self, send: Send) -> None:
        model, edits = self.source.model, dict[str, dict[str, str]]()

        def show(found: Iterable[Any], **keys: object) -> None:
            listed = []
            for each in found:
                if each.model not in edits:
                    position = self.position % len(model.queries)
                    edits[each.model] = self.edit(self.source.with_suggestion(each, position))
                words = {"change": each.change, "caveats": each.caveats, "verdict": each.verdict}
                listed.append(words | edits[each.model])
            send(suggestions=listed, **keys)

        answer = model.suggest(self.query(model), listener=show)
        show(answer, is_last=True, timed_out=answer.timed_out)


class Edge(Job):
    tail: str
    head: str
    is_wanted: bool

    def run(self, send: Send) -> None:
        send(**self.edit(_with_edge(self.source, self.tail, self.head, self.is_wanted)))


class Levels(Job):
    name: str
    levels: int | Literal["continuous"] | None

    def run(self, send: Send) -> None:
        send(**self.edit(self.source.with_levels(self.name, self.levels)))


class Query(Job):
    wanted: str

    def run(self, send: Send) -> None:
        position = self.position % len(self.source.model.queries)
        send(**self.edit(self.source.with_query(self.wanted, position)))


class Export(Job):
    file: Literal[
        "proof.html", "proof.tex", "proof.md", "picture.svg", "picture.tex", "report.html"
    ]

    def run(self, send: Send) -> None:
        model = self.source.model
        query = self.query(model)
        writers: dict[str, Callable[[], str | bytes]] = {
            "proof.html": lambda: model.prove(query).to_html(),
            "proof.tex": lambda: model.prove(query).to_latex(),
            "proof.md": lambda: model.prove(query).to_markdown(),
            "picture.svg": lambda: model.draw("svg", query=query),
            "picture.tex": lambda: model.draw("tikz", query=query),
            "report.html": model.report,
        }
        send(content=str(writers[self.file]()))


class Catalog(Job):
    def run(self, send: Send) -> None:
        models = (entry for entry in appendix.catalog() if entry.kind == "model")
        send(entries=[vars(entry) | {"text": without_claims(entry.text)} for entry in models])


AnyJob = Check | Glance | Previews | Suggest | Edge | Levels | Query | Export | Catalog


def run(job: Job, send: Send) -> None:
    """Do a job. A mistake in the model is sent with its place in the text."""
    try:
        job.run(send)
    except InputError as error:
        place = job.source.locate(error)
        mark = len(job.text) - len(job.source.text)  # A byte order mark may have been pasted.
        send(error=error.message, place=place and (mark + place.start, place.length))
    except SymidentError as error:
        send(error=str(error))


@lru_cache(maxsize=4)
def _source(text: str, is_toml: bool) -> ModelText:
    return ModelText(text, is_toml)


def _with_edge(source: ModelText, tail: str, head: str, is_wanted: bool) -> ModelText:
    return source.with_edge(tail, head) if is_wanted else source.without_edge(tail, head)


def _verdict(result: Result) -> str:
    """Return the verdict, unless more time might give another."""
    is_final = result.verdict in (Verdict.IDENTIFIED, Verdict.NOT_IDENTIFIED)
    return result.verdict if is_final or not result.timed_out else "timed-out"


def _html(result: Result, is_partial: bool = False) -> str:
    """Describe a result, unless it is undecided for what may be lack of time."""
    if result.verdict == Verdict.UNDECIDED and (is_partial or result.timed_out):
        return ""
    return str(html.write(result.document(HTML_WIDTH)))


@contextlib.contextmanager
def _stopped_after(seconds: float) -> Iterator[threading.Event]:
    stop = threading.Event()
    timer = threading.Timer(seconds, stop.set)
    timer.start()
    try:
        with stopped_by(stop):
            yield stop
    finally:
        timer.cancel()
        timer.join()


def _reporter(send: Send) -> Callable[[str, int, int], None]:
    last = time.monotonic()

    def report(stage: str, done: int, total: int) -> None:
        nonlocal last
        if time.monotonic() > last + _SECONDS_BETWEEN_STAGES:
            last = time.monotonic()
            send(stage=stage)

    return report


def _picture(model: Model, query: str, result: Result | None) -> str:
    """Draw the graph. With no verdict yet, something may still get around an obstruction."""
    with contextlib.suppress(LimitError):
        return str(model.draw("svg", query=query, obstruction=False if result is None else result))
    return "<p>The graph is too large to draw.</p>"


def _outline(model: Model) -> dict[str, object]:
    """Return what the grid, the levels and the query are built from."""
    spec, graph = model.spec, model.graph
    heads = spec.indicators
    effects = {
        tail: [head for head, edge in graph[tail].items() if head in heads and "dir" not in edge]
        for tail in graph
    }
    named = [*spec.variables, *(name for name in spec.latents if not spec.nodes[name].is_edge)]
    copies = [name for name in graph if name not in spec.nodes]
    spaces = {name: _state_space(model, name) for name in named}
    return {
        "queries": model.queries,
        "variables": spec.variables,
        "has_parameters": bool(spec.parameters),
        "indicators": {name: spec.nodes[name].indicates for name in heads},
        "causes": _by_group(model, {name: effects[name] for name in (*named, *copies, *heads)}),
        "levels": _by_group(model, spaces),
    }


def _state_space(model: Model, name: str) -> int | str | None:
    node = model.spec.nodes[name]
    return node.family or len(node.levels) or ("continuous" if node.continuous else None)


def _by_group(model: Model, values: dict[str, Any]) -> dict[str, Any]:
    """Put a group in place of its variables, or of their seen copies, if their values agree."""
    merged = {}
    for name, value in values.items():
        star = "*" if name.endswith("*") else ""
        group = model.spec.group_of.get(name.removesuffix("*"))
        if group and all(values.get(each + star) == value for each in model.spec.groups[group]):
            merged[group + star] = value
        else:
            merged[name] = value
    return merged
