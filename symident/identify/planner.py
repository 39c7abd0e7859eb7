"""The questions that can be asked of a model, each sent to the engines that suit it.

The graph's rules run first. If they fail, the nodes that cannot bear on the query are set aside.
Then a model with a family, a conditional as its evidence, or a point to test goes to `parametric`,
which needs sympy and is loaded only then. Any other goes to `identify`. Engines yield results that
are each true as they stand, so running out of time loses only the stage in hand.
"""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from flint import ctx

from symident.algebra.spans import PRECISION
from symident.algebra.watchdog import watching
from symident.errors import InputError, LimitError, OutOfTimeError, UnsettledError
from symident.formula.known_odds import KnownOdds
from symident.formula.steps import Tilt
from symident.graphical import implications, orders
from symident.graphical.rules import Rules
from symident.identify import selection
from symident.identify.finite import decide, known_sets, tilt_equations, undeclared
from symident.identify.finite.rank import independent_cells
from symident.identify.finite.settle import from_graph
from symident.identify.finite.widening import widened
from symident.model import prose, relevance
from symident.model.expressions import Mediated, leaves
from symident.model.queries import Conditional, Query
from symident.model.query_reader import read_conditional, read_knowledge, read_query
from symident.model.question import Question
from symident.model.spec import Spec
from symident.model.tables import Layout
from symident.results import Jacobian, KnownSets, Result, Verdict

if TYPE_CHECKING:
    from symident.identify.parametric.system import EquationSystem


def check(question: Question, seed: int, sample_size: int | None = None) -> Result:
    """Return the verdict on the model's first query. A sample size asks for its `[values]` too."""
    spec, query, rng = question.spec, question.query, np.random.default_rng(seed)
    result = replace(_blank(spec, query), testable=implications.testable(spec))
    result = replace(result, **selection.answer(question)._asdict())
    if sample_size is None:
        return _last(result, _stages(spec, query, result, rng))

    def at_point() -> Iterator[Result]:
        from symident.identify.parametric import at_values

        problem = _problem(spec, rng)
        point = at_values.read_point(problem.joint)
        yield (generic := _last(result, _stages(spec, query, result, rng)))
        yield from at_values.stages(problem, point, generic, sample_size)

    return _last(result, at_point())


def verdict(question: Question, enough: Callable[[Result], bool]) -> Result:
    """Return the first result that is `enough`, without the evidence that would follow it."""
    spec, query = question.spec, question.query
    blank = _blank(spec, query)

    def stages() -> Iterator[Result]:
        for result in _stages(spec, query, blank, np.random.default_rng(0)):
            yield result
            if enough(result):
                return

    return _last(blank, stages())


def _stages(spec: Spec, query: Query, result: Result, rng: np.random.Generator) -> Iterator[Result]:
    """The graph's rules run first, whatever is declared."""
    knowledge = read_knowledge(spec)
    KnownOdds(spec).refuse_contradiction()
    for leaf in (leaf for _, expr in query.cells for leaf in leaves(expr)):
        if isinstance(leaf, Mediated) and leaf.covariates is None:
            raise UnsettledError(
                f"The mediation formula does not apply: no covariates that {leaf.treatment} "
                "leaves alone "
                f"remove the confounding among {leaf.treatment}, "
                f"{leaf.mediator} and {leaf.outcome}."
            )
    asks_names = query.text.lower() == "parameters" and spec.parameters
    aside = _set_aside(spec, query)

    def start(ordered: Spec) -> Rules:
        rules = Rules(ordered, [])
        rules.aside = aside
        return rules

    found = (
        None if spec.using or asks_names else orders.derive(spec, query, knowledge, start, False)
    )
    if found is not None:
        if any(isinstance(step, Tilt) for step in found[1]):
            tilt_equations.require_a_law(spec, rng)
        yield (result := from_graph(result, *found, query.constant))
        yield _with_rank(spec, query, result, rng)
    elif aside:
        yield from _on_part(spec, relevance.without(spec, aside), query, result, rng)
    else:
        yield from _engines(spec, query, result, rng)


def _set_aside(spec: Spec, query: Query) -> tuple[str, ...]:
    """A whole law of tables is left whole: what is always seen costs its engines nothing."""
    if _is_tables(spec) and relevance.is_whole_law(spec, query):
        return ()
    return relevance.idle_nodes(spec, query)


def _on_part(
    spec: Spec, part: Spec, query: Query, result: Result, rng: np.random.Generator
) -> Iterator[Result]:
    """Answer from the part that bears on the query. The rank, if one is given, is the whole's."""
    ranked = None
    if _is_tables(spec) and decide.is_quick(spec):
        # The whole's rank gives the same verdict as the part's, and a pair in the whole model.
        with contextlib.suppress(LimitError, UnsettledError):
            for ranked in _engines(spec, query, result, rng):
                yield ranked
                if ranked.verdict == Verdict.LOCAL:
                    break
            else:
                return
    last = result
    for later in _stages(part, read_query(part, query.text), result, rng):
        last = widened(later, spec, part, query)
        if ranked and ranked.rank is not None:
            entries = {**ranked.entries, **last.entries}
            last = replace(last, parameters=ranked.parameters, rank=ranked.rank, entries=entries)
        if not ranked or ranked.verdict == Verdict.UNDECIDED or last.verdict != Verdict.UNDECIDED:
            yield last
    if spec.distributions:
        yield _with_rank(spec, query, last, rng)


def _with_rank(spec: Spec, query: Query, result: Result, rng: np.random.Generator) -> Result:
    """A verdict that needs no rank gets one if it is quick. It also shows up faulty input."""
    with contextlib.suppress(LimitError, UnsettledError):
        if spec.distributions:
            ranked = next(_engines(spec, query, result, rng))
            return replace(result, parameters=ranked.parameters, rank=ranked.rank)
        if _is_tables(spec) and decide.is_quick(spec):
            return decide.with_rank(spec, query, read_knowledge(spec), result, rng)
    return result


def _is_tables(spec: Spec) -> bool:
    return not spec.is_parametric and not spec.undeclared


def _engines(
    spec: Spec, query: Query, result: Result, rng: np.random.Generator
) -> Iterator[Result]:
    if not spec.is_parametric:
        engine = undeclared.stages if spec.undeclared else decide.stages
        results = engine(spec, query, read_knowledge(spec), result, rng)
    else:
        from symident.identify.parametric.decide import stages

        results = stages(_problem(spec, rng), query, result)
    for later in results:
        named = later.obstruction or later.verdict != Verdict.NOT_IDENTIFIED or spec.undeclared
        yield later if named else replace(later, obstruction=implications.obstruction(spec, query))


def list_known_sets(spec: Spec, among: Sequence[str], seed: int) -> KnownSets:
    """Return every minimal set of these quantities, or of the parameters, that fixes the query."""
    query, rng = read_query(spec, spec.queries[0]), np.random.default_rng(seed)
    answer = KnownSets(query.text, prose.subject(spec, query), spec.using)
    with _precise():
        try:
            if not spec.is_parametric:
                names, candidates, wanted = decide.kernel_rows(spec, query, among, rng)

                def stages(told: Spec, result: Result) -> Iterator[Result]:
                    return _stages(told, query, result, rng)

            else:
                from symident.identify.parametric.known import Candidates

                found = Candidates(_problem(spec, rng), query, among)
                names, candidates, wanted, stages = (
                    found.names,
                    found.rows,
                    found.wanted,
                    found.stages,
                )
                answer = replace(answer, combinations=found.combinations(), notes=found.notes)
            sets = [
                tuple(names[k] for k in members)
                for members in known_sets.minimal_sets(candidates, wanted)
            ]
        except (UnsettledError, OutOfTimeError) as error:
            return replace(answer, notes=(*answer.notes, str(error)), complete=False)
    for known in sets:
        told = replace(spec, known=spec.known + known)
        blank = _blank(told, query)
        answer = replace(answer, sets=(*answer.sets, (known, _last(blank, stages(told, blank)))))
    return answer


def jacobian(spec: Spec) -> Jacobian:
    if spec.is_parametric or spec.known:
        from symident.identify.parametric.jacobian import jacobian as of_problem

        with _precise():
            return of_problem(_problem(spec, np.random.default_rng(0)))
    from symident.law.tensor import symbolic

    layout = Layout(spec)
    symbolic.refuse_if_large(layout)
    return symbolic.jacobian(layout, independent_cells(layout))


def observed_law(spec: Spec) -> dict[str, Any]:
    if spec.distributions or spec.undeclared:
        from symident.law.closed_form import joint, patterns

        return patterns.observed_law(joint.ClosedFormLaw(spec, mechanisms=False))
    from symident.law.tensor import symbolic

    return symbolic.observed_law(Layout(spec))


def _problem(spec: Spec, rng: np.random.Generator) -> "EquationSystem":
    from symident.identify.parametric.system import EquationSystem

    using = Conditional(spec.using, *read_conditional(spec, spec.using)) if spec.using else None
    return EquationSystem.of(spec, read_knowledge(spec), using, rng)


def _blank(spec: Spec, query: Query) -> Result:
    if spec.using:
        read_conditional(spec, spec.using)
    return Result(
        query.text,
        Verdict.UNDECIDED,
        prose.scope(spec, query, read_knowledge(spec)),
        model=spec.to_document(),
        subject=prose.subject(spec, query),
        notes=spec.notes,
        using=spec.using or None,
    )


@contextmanager
def _precise() -> Iterator[None]:
    scope: AbstractContextManager[None] = ctx.workprec(PRECISION)
    try:
        with scope, watching():
            yield
    except ZeroDivisionError:
        raise InputError(
            "The query, or a known quantity, divides by zero at every law of the model."
        ) from None
    except ValueError as error:
        if "integer string conversion" not in str(error):  # Python has no type for this one.
            raise
        raise UnsettledError("The exact numbers grow to thousands of digits.") from None


def _last(result: Result, stages: Iterator[Result]) -> Result:
    """Return the strongest result that the stages reach, with a note on why they stopped."""
    try:
        with _precise():
            for later in stages:
                result = later
    except OutOfTimeError:
        return (
            result
            if result.timed_out
            else replace(result, timed_out=True).noting(_time_note(result))
        )
    except (UnsettledError, LimitError) as error:
        if (
            isinstance(error, LimitError)
            and result.verdict == Verdict.UNDECIDED
            and result.rank is None
        ):
            raise
        return result.noting(str(error))
    return result


def _time_note(result: Result) -> str:
    unfinished = "the details were worked out"
    if result.verdict == Verdict.UNDECIDED:
        unfinished = "the rank was found" if result.rank is None else "a verdict was reached"
    elif result.unique is None:
        unfinished = "uniqueness was settled"
    elif result.verdict == Verdict.NOT_IDENTIFIED and not result.counterexample:
        unfinished = "a counterexample was built"
    return f"Time ran out before {unfinished}. Allow more with --timeout."
