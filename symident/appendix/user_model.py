"""The appendix of a user's own model, whatever its kind.

Each part is tried by itself. One that does not apply, passes a limit or runs out of time is left
out, with a sentence that says why.
"""

import itertools
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import sympy

from symident import budget
from symident.api import Model
from symident.api.base import Texts
from symident.appendix import parts
from symident.appendix.document import Section
from symident.appendix.exhibits import Exhibit
from symident.errors import InputError, OutOfTimeError, UnsettledError
from symident.model.names import listing
from symident.model.spec import Spec, numbered
from symident.report import notes
from symident.results import Jacobian, Result, Verdict

_TOPIC = "The model"
_MOST_ENTRIES = 600
"""The most entries of a Jacobian that is written out."""
_MOST_MINORS = 40
"""The most known sets that are each given a determinant."""
_MOST_RANGED = 3
"""The most variables whose numbers of levels are varied."""


@dataclass
class _Builder:
    model: Model
    using: str | None
    among: Sequence[str] | None
    timeout: float | None
    exhibits: list[Exhibit] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    jacobian: Jacobian | None = None
    short: dict[Any, Any] = field(default_factory=dict)

    def attempt(self, what: str, make: Callable[[], Iterable[Exhibit]]) -> None:
        try:
            self.exhibits += make()
        except OutOfTimeError:
            self.notes.append(f"Left out: {what}. Time ran out; allow more with --timeout.")
        except (InputError, UnsettledError) as error:
            self.notes.append(f"Left out: {what}. {str(error).splitlines()[0]}")

    def section(self, title: str) -> Section:
        made = Section(title, self.exhibits, self.notes)
        self.exhibits, self.notes = [], []
        return made

    def equations(self) -> list[Exhibit]:
        found = self.model.jacobian(using=self.using, timeout=self.timeout)
        self.short = _short_names(found)
        found = self.jacobian = self._renamed(found)
        size = len(found.parameters)
        made: list[Exhibit] = [parts.equations("own", _TOPIC, found)]
        if size * len(found.equations) > _MOST_ENTRIES:
            self.notes.append(
                f"Left out: the Jacobian, which has more than {_MOST_ENTRIES} entries. Its "
                f"rank is {found.rank}, and `symident jacobian` prints it."
            )
        elif size and found.equations:
            made.append(parts.matrix("own", _TOPIC, found))
        if 0 < size == found.rank:
            made.append(parts.determinant("own", _TOPIC, found))
        return made

    def known_sets(self, stem: str, result: Result) -> list[Exhibit]:
        found = self.model.known_sets(
            result.query, using=self.using, among=self.among, timeout=self.timeout
        )
        if not found.complete:
            raise UnsettledError(" ".join(found.notes))
        if not found.sets:
            self.notes += ["No set of the candidates was found to be enough.", *found.notes]
            return []
        shown = self.jacobian
        # A determinant needs a square matrix: every parameter that is left must be fixed.
        square = shown is not None and all(
            len(known) == len(shown.parameters) - shown.rank for known, _ in found.sets
        )
        few = square and self.model.spec.distributions and len(found.sets) <= _MOST_MINORS
        given = self._given if few else None
        return [parts.known_sets(stem, _topic(stem), found, self.among, shown, given)]

    def counts(self, stem: str, result: Result) -> list[Exhibit]:
        spec = self.model.spec
        free = [name for name in spec.variables if not spec.is_continuous(name)]
        held = [name for name in free if _is_tied(spec, name, result.query)]
        free = [name for name in free if name not in held]
        if not free or spec.distributions:
            return []
        if len(free) > _MOST_RANGED:
            free = [name for name in free if name in spec.indicator_of] or free
        if len(free) > _MOST_RANGED:
            raise UnsettledError(
                f"More than {_MOST_RANGED} variables could be varied. Choose some, as in "
                "`symident check --levels X=2..4`."
            )
        ranges = dict.fromkeys(free, range(2, 4 if len(free) == _MOST_RANGED else 5))
        found = self.model.level_table(ranges, result.query, using=self.using, timeout=self.timeout)
        table = parts.counts(stem, _topic(stem), found)
        rest = listing(name for name in spec.variables if name not in free)
        return [replace(table, notes=[*table.notes, *[f"Not varied: {rest}."] * bool(rest)])]

    def _given(self, known: Sequence[str]) -> Jacobian:
        found = self.model.jacobian(using=self.using, known=known, timeout=self.timeout)
        return self._renamed(found)

    def _renamed(self, found: Jacobian) -> Jacobian:
        def renamed(expr: Any) -> Any:
            return expr.xreplace(self.short) if hasattr(expr, "xreplace") else expr

        return replace(
            found,
            parameters={renamed(symbol): entry for symbol, entry in found.parameters.items()},
            equations={key: renamed(expr) for key, expr in found.equations.items()},
            matrix=renamed(found.matrix),
            determinant=renamed(found.determinant),
        )


def _short_names(found: Jacobian) -> dict[Any, Any]:
    """Give each table entry among the unknowns a symbol such as p1 that nothing else has."""
    taken = {*found.equations, *(s.name for e in found.equations.values() for s in e.free_symbols)}
    taken |= {symbol.name for symbol in found.parameters}
    fresh = (sympy.Symbol(f"p{i}") for i in itertools.count(1) if f"p{i}" not in taken)
    return {symbol: next(fresh) for symbol in found.parameters if symbol.name.startswith("P(")}


def _is_tied(spec: Spec, name: str, query: str) -> bool:
    """Say whether other levels would change what is known, or drop a label that the query uses."""

    def used(word: str, text: str) -> bool:
        return bool(re.search(rf"(?<![\w.]){re.escape(word)}(?![\w.])", text))

    levels = spec.nodes[name].levels or ()
    labels = () if levels == numbered(len(levels)) else levels
    if levels and any(used(name, text) for text in spec.known):
        return True
    return used(name, query) and any(used(label, query) for label in labels)


def _topic(stem: str) -> str:
    return stem.replace("-", " ").capitalize()


def sections(model: Model, using: str | None, among: Texts, timeout: float | None) -> list[Section]:
    model.asking(known=among)  # Refuses a name that cannot be read, before any work is done.
    results = [model.check(query, using=using, timeout=timeout) for query in model.queries]
    builder = _Builder(model, using, [among] if isinstance(among, str) else among, timeout)
    builder.notes += notes.opening(model.spec.notes)
    builder.exhibits += [parts.model("own", model.spec), parts.verdicts("own", results)]
    made = [builder.section("The model and its verdicts")]
    builder.attempt("the equations and their Jacobian", builder.equations)
    made.append(builder.section("Equations"))
    for number, result in enumerate(budget.track("Queries", results), 1):
        _query(builder, f"query-{number}", result)
        made.append(builder.section(f"Query {number}: {result.subject}"))
    return made


def _query(builder: _Builder, stem: str, result: Result) -> None:
    builder.notes.append(" ".join(parts.remarks(result)))
    builder.exhibits += parts.steps(stem, _topic(stem), result)
    builder.exhibits += parts.counterexample(stem, _topic(stem), result)
    if builder.among or result.verdict in (Verdict.NOT_IDENTIFIED, Verdict.UNDECIDED):
        builder.attempt("the known sets", lambda: builder.known_sets(stem, result))
    builder.attempt("the category counts", lambda: builder.counts(stem, result))
