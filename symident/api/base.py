"""What the methods of `Model` share."""

from collections.abc import Callable, Sequence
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
    _queries: tuple[str, ...]

    @classmethod
    def _of(cls, spec: Spec, queries: tuple[str, ...] = ("target",)) -> Self:
        model = cls.__new__(cls)
        model._spec, model._queries = spec, queries
        return model

    @property
    def spec(self) -> Spec:
        """The model's nodes, laws and known statements, as the engines read them."""
        return self._spec

    def _asked(self, query: Texts) -> tuple[str, ...]:
        """Return the queries that are given, or else the model's."""
        return texts(query, "query") or self._queries

    def _amended(self, known: Texts, levels: Levels | None) -> Spec:
        """Return the model with more that is known, and with other levels."""
        spec = self._spec if levels is None else with_levels(self._spec, levels)
        return replace(spec, known=tuple(dict.fromkeys(spec.known + texts(known, "known"))))

    def _asker(self, query: str | None, using: str | None) -> Callable[[Spec], Question]:
        """Return the function that puts one query, by default the first, to a model."""
        text, evidence = self._asked(one(query))[0], (one(using) or "").strip()
        return lambda spec: Question.read(spec, text, evidence)

    def _question(
        self, query: str | None, known: Texts, using: str | None, levels: Levels | None
    ) -> Question:
        return self._asker(query, using)(self._amended(known, levels))


def one(text: str | None) -> str | None:
    if not isinstance(text, str | None):
        raise InputError("Give one query, as text. For several, call once for each.")
    return text
