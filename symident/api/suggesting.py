"""The methods of `Model` for what would identify a query."""

from collections.abc import Callable, Mapping
from typing import Any

from symident import budget
from symident.api.base import DEFAULT_TIMEOUT, Base, Texts
from symident.errors import InputError
from symident.model.levels import Levels
from symident.suggest.results import Suggestions
from symident.suggest.verdict_table import LevelTable


class Suggesting(Base):
    def suggest(
        self,
        query: str | None = None,
        *,
        known: Texts = None,
        levels: Levels | None = None,
        most: int = 6,
        timeout: float | None = DEFAULT_TIMEOUT,
        progress: budget.Progress | None = None,
        listener: Callable[[Suggestions], None] | None = None,
    ) -> Suggestions:
        """Return the smallest changes that identify a query, each checked and with its model file.

        `most` limits the single changes of each kind; there are half as many combinations.
        `listener` is called with the answer so far: once with the verdict as things stand, and
        again whenever a suggestion is added. If the verdict is slow, a preview may come first,
        marked `timed_out`.
        """
        from symident.suggest.advice import suggest

        if most < 1:
            raise InputError("Ask for 1 or more suggestions of each kind.")
        with budget.allow(budget.seconds(timeout), progress):
            return suggest(self._question(query, known, None, levels), most, listener)

    def level_table(
        self,
        levels: str | range | Mapping[str, Any],
        query: str | None = None,
        *,
        known: Texts = None,
        using: str | None = None,
        timeout: float | None = DEFAULT_TIMEOUT,
        progress: budget.Progress | None = None,
    ) -> LevelTable:
        """Return a query's verdict at each combination of counts, allowing `timeout` for each.

        `levels` is text such as "M=2..4,Y=2..4", or maps names to ranges or lists of counts.
        """
        from symident.suggest.counts import level_table

        ask, spec = self._asker(query, using), self._amended(known, None)
        with budget.allow(budget.seconds(None), progress):
            return level_table(spec, ask, levels, budget.seconds(timeout))

    def to_toml(self) -> str:
        """Return the model as a model file."""
        from symident.model.writing import to_toml

        return to_toml(self._spec, self._queries)
