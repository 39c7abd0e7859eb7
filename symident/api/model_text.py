"""`ModelText`: a model as its author wrote it, and edits that keep it so."""

import contextlib
import itertools
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

from symident.api.model import Model
from symident.errors import InputError, Place
from symident.model import graph_edits, sources
from symident.model.document import default_queries, from_document
from symident.model.graph_text import read_text
from symident.model.groups import members
from symident.serialize import Json

if TYPE_CHECKING:
    from symident.model.file_edits import Changes
    from symident.suggest.results import Suggestion


@dataclass(frozen=True)
class ModelText:
    """The text of a model. Each edit returns a copy that keeps the comments and the layout.

    Parameters
    ----------
    text : str
        TOML, dagitty, DOT or bare graph text. It is never taken as the name of a file. A byte order
        mark is dropped, as it is from a file.
    is_toml : bool
        Whether it must be TOML, as in a file that ends in .toml.

    Examples
    --------
    >>> source = ModelText("Z -> Y -> R_Y  # a shadow variable")
    >>> source.without_edge("Y", "R_Y").with_edge("Z", "R_Y").text
    'Z -> Y; Z -> R_Y  # a shadow variable'
    >>> source.with_levels("Y", 2).with_levels("Z", 2).model.check().verdict
    'generic'
    """

    text: str
    is_toml: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "text", self.text.removeprefix("\ufeff"))

    @classmethod
    def read(cls, source: sources.Source) -> "ModelText":
        """Return the text that `load` would read.

        Parameters
        ----------
        source : str or path
            As for `load`.
        """
        name = os.fspath(source)
        text = name if sources.is_graph_text(source) else sources.read_text(source)
        return cls(text, name.lower().endswith(".toml"))

    @cached_property
    def model(self) -> Model:
        """The model that the text describes. If it has a mistake, `InputError` is raised."""
        return Model._of(from_document(self._keys), default_queries(self._keys))

    @property
    def is_graph_alone(self) -> bool:
        """Whether the text is a graph, and not TOML. An edit that needs TOML makes it so."""
        return not self.is_toml and not sources.looks_like_toml(self.text)

    def locate(self, error: InputError) -> Place | None:
        """Return the characters of the text that an error is about, if it says.

        Parameters
        ----------
        error : InputError
            Raised by `model`, or by one of its methods.
        """
        key = self._key_place(error.key)
        if error.place is None:
            return key
        part, start, length = error.place
        start = min(start, max(len(part.rstrip()) - 1, 0))
        if part == self.text:
            return Place(part, start, length)
        line_start = part.rfind("\n", 0, start) + 1
        line = part[line_start:].partition("\n")[0]
        # The part is a string of the file. With escapes, or as a list, it is found by its line.
        for piece, within in ((part, start), (line, start - line_start)):
            spelled = "".join(rf"\\?{c}" if c == '"' else re.escape(c) for c in piece.strip())
            pattern = re.compile(rf"""(?m)(?:["']|^)[ \t]*({spelled})\s*(?:["']|$)""")
            if found := pattern.search(self.text, key.start if key else 0):
                within = max(0, within - (len(piece) - len(piece.lstrip())))
                if found[1] != piece.strip():
                    within += piece.strip().count('"', 0, within)
                return Place(self.text, found.start(1) + within, length)
        return key

    def with_edge(self, tail: str, head: str) -> "ModelText":
        """Add the edge tail -> head.

        Parameters
        ----------
        tail, head : str
            Nodes or groups.

        Raises
        ------
        InputError
            If no model has that edge too, as when it makes a cycle.
        """
        return self._with_graph(graph_edits.with_edge(self._graph, tail, head))._valid()

    def without_edge(self, tail: str, head: str) -> "ModelText":
        """Drop the edge tail -> head, and keep its nodes.

        Parameters
        ----------
        tail, head : str
            Nodes or groups.

        Raises
        ------
        InputError
            If the model needs the edge, as when a family uses it.
        """
        edited = self._with_graph(self._graph_without(self._graph, tail, head))
        spec, edges = edited.model.spec, edited._shape[1]
        for cause, effect in itertools.product(*(members(spec.groups, [n]) for n in (tail, head))):
            if (cause, effect, None) in edges:
                is_dropout = cause in spec.forcers(effect)
                source = "`monotone`" if is_dropout else "a seen copy or a group"
                raise InputError(f"{tail} -> {head} follows from {source}.")
        return edited

    def with_levels(self, name: str, levels: int | str | list[str] | None) -> "ModelText":
        """Declare the state space of a variable or a group.

        Parameters
        ----------
        name : str
        levels : int, list, str or None
            As under [variables]. None leaves the variable out, so that it may have any.
        """
        spec = self.model.spec
        changes: dict[tuple[str, ...], Json] = {}
        if group := spec.group_of.get(name):
            declared = self._keys_folded.get("variables", {})
            if levels is None and group in declared:
                others = (each for each in spec.groups[group] if each not in declared)
                changes = {("variables", each): declared[group] for each in others}
                changes["variables", group] = None
        changes |= {("variables", each): None for each in spec.groups.get(name, ())}
        return self._changed({**changes, ("variables", name): levels})._valid()

    def with_query(self, query: str, position: int = 0) -> "ModelText":
        """Replace one of the model's queries. The new one is read only when it is asked.

        Parameters
        ----------
        query : str
        position : int
            Which to replace, from 0.
        """
        queries = list(default_queries(self._keys))
        if queries[position : position + 1] == [query]:
            return self
        queries[position : position + 1] = [query]
        is_list = isinstance(self._keys_folded.get("query"), list)
        return self._changed({("query",): queries if is_list or queries[1:] else query})

    def with_suggestion(self, suggestion: "Suggestion", position: int = 0) -> "ModelText":
        """Make a suggestion's changes. If no edit gives just its model, take its file instead.

        Parameters
        ----------
        suggestion : Suggestion
            One that `model.suggest` gave for this text.
        position : int
            Which of the queries it was for, from 0.
        """
        goal = ModelText(suggestion.model, is_toml=True)
        wanted, changes = goal._content, _differences(self._content, goal._content)
        for makes_graph in (self._graph_like, lambda other: other._graph):
            with contextlib.suppress(InputError):
                edited = self._with_graph(makes_graph(goal))._changed(changes)
                if (edited._content, edited._shape) == (wanted, goal._shape):
                    return edited.with_query(goal.model.queries[0], position)
        if not self.model.queries[1:]:
            return self._rewritten(goal.text)
        kept = self._rewritten(goal.text)._changed({("query",): list(self.model.queries)})
        return kept.with_query(goal.model.queries[0], position)

    @cached_property
    def _keys(self) -> dict[str, Json]:
        return sources.parse_document(self.text, self.is_toml)

    @property
    def _keys_folded(self) -> dict[str, Json]:
        return {key.lower(): value for key, value in self._keys.items()}

    @property
    def _graph(self) -> str:
        graph = self._valid()._keys_folded["graph"]
        return graph if isinstance(graph, str) else "\n".join(graph)

    @cached_property
    def _content(self) -> dict[str, Json]:
        """The keys besides the graph, in the one spelling that `to_toml` gives them."""
        keys = sources.parse_document(self.model.to_toml(), is_toml=True)
        return {key: keys[key] for key in keys if key not in ("title", "graph", "query")}

    @property
    def _shape(self) -> tuple[set[str], set[tuple[str, str, str | None]]]:
        graph = self.model.graph
        edges = set(graph.edges(data="dir"))
        return set(graph), edges | {(b, a, kind) for a, b, kind in edges if kind}

    def _valid(self) -> "ModelText":
        _ = self.model
        return self

    def _changed(self, changes: "Changes") -> "ModelText":
        from symident.model import file_edits

        if not changes:
            return self
        text = file_edits.as_toml(self.text) if self.is_graph_alone else self.text
        return self._rewritten(file_edits.changed(text, changes))

    def _rewritten(self, text: str) -> "ModelText":
        """Return another text, with the line endings of this one."""
        return replace(self, text=re.sub(r"\r?\n", "\r\n", text) if "\r\n" in self.text else text)

    def _with_graph(self, graph: str) -> "ModelText":
        if self.is_graph_alone:
            return self._rewritten(graph)
        if graph == self._graph:
            return self
        is_list = isinstance(self._keys_folded["graph"], list)
        return self._changed({("graph",): graph.split("\n") if is_list else graph})

    def _graph_without(self, graph: str, tail: str, head: str) -> str:
        """Drop an edge, whether it is written from a group or from the group's variables."""
        spec = self.model.spec
        group = spec.group_of.get(tail.removesuffix("*"), "") + "*" * tail.endswith("*")
        if (group, head) in read_text(graph).edges:
            graph = graph_edits.without_edge(graph, group, head)
            for other in (each for each in members(spec.groups, [group]) if each != tail):
                graph = graph_edits.with_edge(graph, other, head)
        for name in dict.fromkeys([tail, *members(spec.groups, [tail])]):
            graph = graph_edits.without_edge(graph, name, head)
        return graph

    def _graph_like(self, other: "ModelText") -> str:
        """Return this graph's text, with the edges of another."""
        graph = self._graph
        mine, theirs = (read_text(ModelText(each.model.to_toml())._graph) for each in (self, other))
        for edge in (edge for edge in mine.edges if edge not in theirs.edges):
            graph = self._graph_without(graph, *edge)
        for tail, head, sign in sorted(graph_edits.links(mine) - graph_edits.links(theirs)):
            if sign != "->":
                graph = graph_edits.without_edge(graph, tail, head, sign)
        for edge in (edge for edge in theirs.edges if edge not in mine.edges):
            graph = graph_edits.with_edge(graph, *edge)
        return graph

    def _key_place(self, key: tuple[str, ...]) -> Place | None:
        place = None
        for name in key:
            pattern = re.compile(rf"""(?im)(?:^|[{{,])[ \t\["']*({re.escape(name)})["' \t]*[=\]]""")
            if found := pattern.search(self.text, place.start if place else 0):
                place = Place(self.text, found.start(1), len(name))
        return place


def _differences(old: Mapping[str, Json], new: Mapping[str, Json]) -> "Changes":
    changes: dict[tuple[str, ...], Json] = {}
    for key in {**old, **new}:
        if isinstance(new.get(key, old.get(key)), Mapping):
            before, after = old.get(key, {}), new.get(key, {})
            names = (name for name in {**before, **after} if before.get(name) != after.get(name))
            changes |= {(key, name): after.get(name) for name in names}
        elif old.get(key) != new.get(key):
            changes[key,] = new.get(key)
    return changes
