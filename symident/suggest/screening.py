"""A quick look at a changed model, to choose which ones are worth a check. It gives no verdict.

A finite model costs one Jacobian at a random point, which all known quantities share. Its gap is
the number of dimensions in which the query can move while the evidence stays put. Other models go
to the graph's rules, and then to the ranks of their families. Those looks know only a DAG's
positive laws and one sample, unless they are marked for more. So a question that has more, and that
they leave open, goes to the engines of `check` until one of them proves something.
"""

import contextlib
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property

from symident import budget
from symident.errors import InputError, LimitError, OutOfTimeError
from symident.graphical import full_law
from symident.identify import cut, means, open_spaces, planner, samples, screens
from symident.identify.engine import Engine
from symident.identify.facts import Continuum, F, Facts, Isolated, Proved, Unique
from symident.identify.finite import engines as tables
from symident.model import independence
from symident.model.question import Question
from symident.model.spec import Spec
from symident.model.tables import Layout
from symident.suggest.moves import FEW_VARIABLES, Move, apply
from symident.suggest.results import Change

UNUSABLE = 10**6
"""The gap of a change that does not apply, or that assumes the answer."""
LARGE = 30
"""A categorical model with more parameters than this is large."""
_NEVER_IDENTIFYING = open_spaces.deficit, open_spaces.level_counts, open_spaces.special_case
"""These slow engines can only refute a query or illustrate it, and a screen needs neither."""


def is_large(spec: Spec) -> bool:
    if spec.undeclared or spec.distributions:
        return len(spec.variables) > FEW_VARIABLES
    with contextlib.suppress(LimitError):
        return Layout(spec).size > LARGE
    return True


class Screens:
    """Screens sets of moves on one question, each once, with so many seconds and so much work."""

    def __init__(self, question: Question, moves: list[Move], patience: float, work: float) -> None:
        self.question, self.moves, self.patience, self.work = question, moves, patience, work
        self.timed_out = False
        self._changed: dict[frozenset[Move], tuple[Question, tuple[Change, ...]]] = {}
        self._screens: dict[frozenset[Move], Screen] = {}
        self._answers: dict[tuple[frozenset[Move], str], int] = {}

    def gap(self, moves: Iterable[Move]) -> int:
        return self._ask(moves, "gap", lambda screen: screen.gap)

    def formula(self, moves: Iterable[Move]) -> bool:
        return not self._ask(moves, "formula", lambda screen: not screen.has_formula)

    def changed(self, moves: Iterable[Move]) -> tuple[Question, tuple[Change, ...]]:
        chosen = frozenset(moves)
        if chosen not in self._changed:
            self._changed[chosen] = apply(self.question, [m for m in self.moves if m in chosen])
        return self._changed[chosen]

    def _ask(self, moves: Iterable[Move], test: str, lack: Callable[["Screen"], int]) -> int:
        chosen = frozenset(moves)
        if (chosen, test) not in self._answers:
            budget.check()
            try:
                with budget.allow(self.patience), budget.ration(self.work):
                    screen = self._screen(chosen)
                    answer = lack(screen)
                    if answer == 0 and screen.assumes_answer:
                        answer = UNUSABLE
            except (InputError, OutOfTimeError) as error:
                self.timed_out |= isinstance(error, OutOfTimeError)
                answer = UNUSABLE
            self._answers[chosen, test] = answer
        return self._answers[chosen, test]

    def _screen(self, chosen: frozenset[Move]) -> "Screen":
        if chosen not in self._screens:
            self._screens[chosen] = Screen(self.changed(chosen)[0])
        return self._screens[chosen]


class Screen:
    """Each answer raises `InputError` if the model cannot be used, and may run out of time."""

    def __init__(self, question: Question) -> None:
        self.question = cut.bearing_part(samples.plain_if_one(question))

    @cached_property
    def gap(self) -> int:
        """0 if the query may be identified; else larger for a model that is further from it."""
        has_families = bool(self.question.spec.distributions)
        unknown = 1 + len(full_law.colluding(self.question.spec))
        if has_families and not self.question.spec.undeclared:
            from symident.identify.finite import rational  # It loads sympy.

            if ranked := _look(self.question, Proved, rational.rank):
                return 0 if isinstance(ranked, Isolated) else unknown
        if (has_families or not self._is_plain) and self._by_graph:
            return 0
        if has_families and not (self.question.spec.undeclared or self._is_affordable):
            return UNUSABLE
        if self._tables:
            gap = _look(self._tables, screens.Gap, screens.gap_in_tables)
            if gap:
                return gap.dimensions
        if self._by_graph:
            return 0
        if has_families:
            from symident.identify.odds.engines import last_resorts

            if _look(self.question, screens.Gap, screens.gap_in_families):
                return 0
            if _look(self.question, Proved, last_resorts):
                return 0
        if self._by_engines.has(Unique) or self._by_engines.has(Isolated):
            return 0
        return unknown

    @cached_property
    def has_formula(self) -> bool:
        """Whether the graph gives a formula. If so, a check will need no search."""
        question = self.question
        if self._by_graph:
            return True
        if not question.has_tables_only:
            return bool(question.spec.undeclared or question.using) and not self.gap
        engines = tables.pieces, tables.linear_systems, screens.by_linear_systems
        return _look(question, screens.Derivable, *engines) is not None

    @cached_property
    def assumes_answer(self) -> bool:
        """Whether what is known or assumed gives the query with no data at all."""
        question = self.question
        wanted = _nodes_behind(question)
        if wanted and any(wanted <= set(known.law) for known in question.knowledge.quantities):
            return True
        if question.query.text in question.spec.known:
            return True
        if question.query.law and not question.spec.known and not question.spec.distributions:
            return False  # With nothing known, a joint law of variables is never a constant.
        if question.spec.distributions and (bare := _without_idle_families(question)):
            return Screen(bare).assumes_answer
        with contextlib.suppress(InputError):
            if question.spec.distributions and not self._tables:
                return _look(question, screens.Assumed, screens.assumed_in_families) is not None
            finite = self._tables or question.with_stand_ins({})
            return _look(finite, screens.Assumed, screens.assumed_in_tables) is not None
        return False

    @cached_property
    def _is_affordable(self) -> bool:
        from symident.identify.finite.restated import work  # It loads sympy.

        return budget.afford(work(self.question.spec))

    @property
    def _is_plain(self) -> bool:
        return not self.question.constructs and not self.question.knowledge.restrictions

    @cached_property
    def _by_graph(self) -> bool:
        if _look(self.question, screens.Derivable, screens.by_graph):
            return True
        engines: list[Engine] = [samples.formula]
        if not (self.question.query.law and self.question.has_tables_only):
            engines.append(means.formula)
        if self.question.spec.distributions:
            from symident.identify.odds.engines import callback, matched  # It loads sympy.

            engines += [matched, callback]
        return _look(self.question, Unique, *engines) is not None

    @cached_property
    def _by_engines(self) -> Facts:
        """What `check` first proves of a question that is not plain. Of a plain one, nothing."""
        question = self.question
        deciding = [] if self._is_plain else planner.deciding(question)
        engines = [engine for engine in deciding if engine not in _NEVER_IDENTIFYING]
        kinds = Unique, Isolated, Continuum
        facts = planner.establish(question, engines, lambda facts: any(map(facts.has, kinds)))
        budget.check()
        return facts

    @cached_property
    def _tables(self) -> Question | None:
        """The question in tables alone, if it is finite."""
        if self.question.has_tables_only:
            return self.question
        if self.question.spec.undeclared:
            return None
        from symident.law.tensor.finite_families import as_tables  # It loads sympy.

        restated = as_tables(self.question)
        return restated.question if restated else None


def _nodes_behind(question: Question) -> set[str]:
    """Return the nodes whose joint law the query speaks of, also through their parameters."""
    spec, nodes = question.spec, set(question.query.nodes)
    if not spec.distributions:
        return nodes
    from symident.model.predictors import asked_parameters  # It loads sympy.

    asked = asked_parameters(question)
    for name, law in spec.distributions.items():
        if any(x.name in asked for each in law.arguments.values() for x in each.free_symbols):
            nodes.update([name, *spec.nodes[name].parents])
    return nodes


def _without_idle_families(question: Question) -> Question | None:
    """Return the question with no families, if they bear on no node that is asked or known."""
    spec, query = question.spec, question.query
    kept = {text: each for text, each in question.statements.items() if each.nodes}
    named = [name for each in (query, *kept.values()) for name in (*each.nodes, *each.names)]
    if spec.outside_families or not query.nodes or not set(named).isdisjoint(spec.parameters):
        return None
    bearing = independence.closure(independence.parents_of(spec), spec.nodes.keys() & named)
    if query.keyword == "parameters" or not bearing.isdisjoint(spec.distributions):
        return None
    nodes = {name: replace(node, family="") for name, node in spec.nodes.items()}
    spec = replace(spec, nodes=nodes, distributions={}, parameters=(), functions=(), intervals={})
    return question.on(replace(spec, known=tuple(kept)))


def _look(question: Question, kind: type[F], *engines: Engine) -> F | None:
    """Run engines until one gives a fact of this kind."""
    facts = planner.establish(question, engines, lambda facts: facts.has(kind))
    budget.check()
    return facts.get(kind)
