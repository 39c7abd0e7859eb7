"""What the methods of `Model` share."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

from symident.errors import InputError
from symident.model.document import texts
from symident.model.levels import Levels, with_levels
from symident.model.question import Question
from symident.model.spec import Spec

DEFAULT_TIMEOUT = 60.0

Texts = str | Sequence[str] | None


class Base:
    _spec: Spec

    @classmethod
    def _of(cls, spec: Spec) -> Self:
        model = cls.__new__(cls)
        model._spec = spec
        return model

    @property
    def spec(self) -> Spec:
        """The model's nodes, laws and known statements, as the engines read them."""
        return self._spec

    def _asking(self, query: Texts, known: Texts, using: str | None, levels: Levels | None) -> Spec:
        spec = self._spec if levels is None else with_levels(self._spec, levels)
        return replace(
            spec,
            queries=texts(query, "query") or spec.queries,
            known=tuple(dict.fromkeys(spec.known + texts(known, "known"))),
            using=(one(using) or "").strip(),
        )

    def _question(
        self, query: str | None, known: Texts, using: str | None, levels: Levels | None
    ) -> Question:
        spec = self._asking(one(query), known, using, levels)
        return Question.read(spec, spec.queries[0], spec.using)


def one(text: str | None) -> str | None:
    if not isinstance(text, str | None):
        raise InputError("Give one query, as text. For several, call once for each.")
    return text
