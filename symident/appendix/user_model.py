"""The appendix of a user's own model, whatever its kind.

Each part is tried by itself. One that does not apply, passes a limit or runs out of time is left
out, with a sentence that says why.
"""

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import sympy

from symident import budget
from symident.api import Model
from symident.api.model import Texts
from symident.appendix import parts
from symident.appendix.document import Section
from symident.appendix.exhibits import Exhibit
from symident.appendix.proofs import Prover
from symident.document.blocks import Block
from symident.errors import InputError, OutOfTimeError, UnsettledError
from symident.model.names import listing
from symident.model.nodes import numbered
from symident.model.question import Question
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
    short: dict[sympy.Symbol, sympy.Symbol] = field(default_factory=dict)

    def attempt(self, what: str, make: Callable[[], Iterable[Exhibit]]) -> None:
        try:
            self.exhibits += make()
        except OutOfTimeError:
            self.notes.append(f"Left out: {what}. Time ran out; allow more with --timeout.")
        except InputError as error:
            self.notes.append(f"Left out: {what}. {error.message}")
        except UnsettledError as error:
            self.notes.append(f"Left out: {what}. {error}")

    def section(self, title: str, proof: Sequence[Block] = ()) -> Section:
        made = Section(title, self.exhibits, self.notes, proof)
        self.exhibits, self.notes = [], []
        return made

    def equations(self) -> list[Exhibit]:
        jacobian = self.model.jacobian(using=self.using, timeout=self.timeout)
        self.short = _short_names(jacobian, self.model.spec.parameters)
        jacobian = self.jacobian = self._renamed(jacobian)
        size = len(jacobian.parameters)
        made: list[Exhibit] = [parts.equations("own", _TOPIC, jacobian)]
        if size * len(jacobian.equations) > _MOST_ENTRIES:
            self.notes.append(
                f"Left out: the Jacobian, which has more than {_MOST_ENTRIES} entries. Its "
                f"rank is {jacobian.rank}, and `symident jacobian` prints it."
            )
        elif size and jacobian.equations:
            made.append(parts.matrix("own", _TOPIC, jacobian))
        if 0 < size == jacobian.rank:
            made.append(parts.determinant("own", _TOPIC, jacobian))
        return made

    def known_sets(self, stem: str, topic: str, result: Result) -> list[Exhibit]:
        answer = self.model.known_sets(
            result.query, using=self.using, among=self.among, timeout=self.timeout
        )
        if not answer.complete:
            raise UnsettledError(" ".join(answer.notes))
        if not answer.sets:
            self.notes += ["No set of the candidates was found to be enough.", *answer.notes]
            return []
        shown = self.jacobian
        # A determinant needs a square matrix: every parameter that is left must be fixed.
        square = shown is not None and all(
            len(known) == len(shown.parameters) - shown.rank for known, _ in answer.sets
        )
        few = square and self.model.spec.distributions and len(answer.sets) <= _MOST_MINORS
        given = self._given if few else None
        return [parts.known_sets(stem, topic, answer, self.among, shown, given)]

    def counts(self, stem: str, topic: str, result: Result) -> list[Exhibit]:
        spec = self.model.spec
        if spec.distributions:
            return []
        question = Question.read(spec, result.query)
        free = [
            v for v in spec.variables if not spec.is_continuous(v) and not _is_tied(question, v)
        ]
        if not free:
            return []
        if len(free) > _MOST_RANGED:
            free = [name for name in free if name in spec.indicator_of] or free
        if len(free) > _MOST_RANGED:
            raise UnsettledError(
                f"More than {_MOST_RANGED} variables could be varied. Choose some, as in "
                "`symident check --levels X=2..4`."
            )
        ranges = dict.fromkeys(free, range(2, 4 if len(free) == _MOST_RANGED else 5))
        levels = self.model.level_table(
            ranges, result.query, using=self.using, timeout=self.timeout
        )
        table = parts.counts(stem, topic, levels)
        rest = listing(name for name in spec.variables if name not in free)
        if rest:
            table = replace(table, notes=[*table.notes, f"Not varied: {rest}."])
        return [table]

    def _given(self, known: Sequence[str]) -> Jacobian:
        jacobian = self.model.jacobian(using=self.using, known=known, timeout=self.timeout)
        return self._renamed(jacobian)

    def _renamed(self, jacobian: Jacobian) -> Jacobian:
        def renamed(expr: sympy.Expr | None) -> sympy.Expr | None:
            return None if expr is None else expr.xreplace(self.short)

        return replace(
            jacobian,
            parameters={renamed(symbol): entry for symbol, entry in jacobian.parameters.items()},
            equations={key: renamed(expr) for key, expr in jacobian.equations.items()},
            matrix=renamed(jacobian.matrix),
            determinant=renamed(jacobian.determinant),
        )


def _short_names(jacobian: Jacobian, named: Sequence[str]) -> dict[sympy.Symbol, sympy.Symbol]:
    """Give each table entry among the unknowns a symbol such as p1 that nothing else has."""
    taken = {
        *jacobian.equations,
        *(s.name for e in jacobian.equations.values() for s in e.free_symbols),
    }
    taken |= {symbol.name for symbol in jacobian.parameters}
    fresh = (sympy.Symbol(f"p{i}") for i in itertools.count(1) if f"p{i}" not in taken)
    unnamed = (
        s for s, entry in jacobian.parameters.items() if s.name == entry and entry not in named
    )
    return {symbol: next(fresh) for symbol in unnamed}


def _is_tied(question: Question, name: str) -> bool:
    """Say whether other levels would change what is known, or drop a label that the query uses."""
    spec, node = question.spec, question.spec.nodes[name]
    if not node.levels:
        return False
    if any(name in dict(sample.given) for sample in spec.samples):
        return True
    for known in question.statements.values():
        ranging = known.restriction.ranging if known.restriction else ()
        if name in known.nodes and name not in ranging:
            return True
    unlabelled = replace(node, levels=numbered(len(node.levels)))
    try:
        renamed = question.on(replace(spec, nodes={**spec.nodes, name: unlabelled}))
    except InputError:
        return True
    return renamed.query.parts != question.query.parts


def sections(model: Model, using: str | None, among: Texts, timeout: float | None) -> list[Section]:
    model.asking(known=among)  # Refuses a name that cannot be read, before any work is done.
    results = [model.check(query, using=using, timeout=timeout) for query in model.queries]
    builder = _Builder(model, using, [among] if isinstance(among, str) else among, timeout)
    builder.notes += notes.opening(model.spec.notes)
    builder.exhibits += [parts.model("own", model.spec), parts.verdicts("own", results)]
    made = [builder.section("The model and its verdicts")]
    builder.attempt("the equations and their Jacobian", builder.equations)
    made.append(builder.section("Equations"))
    prover = Prover()
    for number, result in enumerate(budget.track("Queries", results), 1):
        stem, topic = f"query-{number}", f"Query {number}"
        builder.notes.append(" ".join(parts.remarks(result)))
        builder.exhibits += parts.steps(stem, topic, result)
        builder.exhibits += parts.counterexample(stem, topic, result)
        if builder.among or result.verdict in (Verdict.NOT_IDENTIFIED, Verdict.UNDECIDED):
            builder.attempt("the known sets", partial(builder.known_sets, stem, topic, result))
        builder.attempt("the category counts", partial(builder.counts, stem, topic, result))
        made.append(builder.section(f"{topic}: {result.subject}", prover.blocks(result)))
    return made + prover.lemmas()
