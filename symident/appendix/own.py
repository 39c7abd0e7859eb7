"""The appendix of a user's own model, whatever its kind.

Each part is tried by itself. One that does not apply, passes a limit or runs out of time is left
out, with a sentence that says why.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from symident import budget
from symident.api import Model
from symident.api.base import Texts
from symident.appendix import parts
from symident.appendix.document import Section
from symident.appendix.exhibits import Exhibit
from symident.errors import InputError, OutOfTimeError, UnsettledError
from symident.results import Jacobian, Result

_TOPIC = "The model"
_MOST_MINORS = 40
"""The most known sets that are each given a determinant."""
_MOST_RANGED = 3
"""The most variables whose numbers of levels are varied."""


@dataclass
class _Builder:
    model: Model
    using: str | None
    among: Texts
    timeout: float | None
    exhibits: list[Exhibit] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    jacobian: Jacobian | None = None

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
        found = self.jacobian = self.model.jacobian(using=self.using, timeout=self.timeout)
        if len(found.parameters) * len(found.equations) > parts.MAX_JACOBIAN:
            self.notes.append(
                f"Left out: the Jacobian, which has more than {parts.MAX_JACOBIAN} entries. Its "
                f"rank is {found.rank}, and `symident jacobian` prints it."
            )
        return [parts.equations("own", _TOPIC, found), *parts.matrix("own", _TOPIC, found)]

    def known_sets(self, stem: str, result: Result) -> list[Exhibit]:
        found = self.model.known_sets(
            result.query, using=self.using, among=self.among, timeout=self.timeout
        )
        if not found.complete:
            raise UnsettledError(" ".join(found.notes))
        shown = self.jacobian
        # A determinant needs a square matrix: every parameter that is left must be fixed.
        square = shown is not None and all(
            len(known) == len(shown.parameters) - shown.rank for known, _ in found.sets
        )
        if not (square and self.model._spec.distributions and len(found.sets) <= _MOST_MINORS):
            return [parts.known_sets(stem, _topic(stem), found)]
        minors = {
            known: self.model.jacobian(using=self.using, known=known, timeout=self.timeout)
            for known, _ in found.sets
        }
        return [parts.known_sets(stem, _topic(stem), found, shown, lambda k: minors[tuple(k)])]

    def counts(self, stem: str, result: Result) -> list[Exhibit]:
        spec = self.model._spec
        free = [name for name in spec.variables if not spec.is_continuous(name)]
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
        return [parts.counts(stem, _topic(stem), found)]


def _topic(stem: str) -> str:
    return stem.replace("-", " ").capitalize()


def sections(model: Model, using: str | None, among: Texts, timeout: float | None) -> list[Section]:
    model.asking(known=among)  # Refuses a name that cannot be read, before any work is done.
    results = [model.check(query, using=using, timeout=timeout) for query in model.queries]
    builder = _Builder(model, using, among, timeout)
    builder.exhibits += [parts.model("own", model._spec), parts.verdicts("own", results)]
    made = [builder.section("The model and its verdicts")]
    builder.attempt("the equations and their Jacobian", builder.equations)
    made.append(builder.section("Equations"))
    for number, result in enumerate(budget.track("Queries", results), 1):
        _query(builder, f"query-{number}", result)
        made.append(builder.section(f"Query {number}: {result.subject}"))
    return made


def _query(builder: _Builder, stem: str, result: Result) -> None:
    builder.exhibits += parts.steps(stem, _topic(stem), result)
    builder.exhibits += parts.counterexample(stem, _topic(stem), result)
    if result.settled and not builder.among:
        builder.notes.append("Nothing more needs to be known.")
    else:
        builder.attempt("the known sets", lambda: builder.known_sets(stem, result))
    builder.attempt("the category counts", lambda: builder.counts(stem, result))
