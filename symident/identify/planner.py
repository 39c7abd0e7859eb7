"""Choose the engines for a question, run them, and keep the facts that they prove.

The question is first cut to the nodes that bear on it. The engines then run from the cheapest to
the dearest, and each says for itself whether it applies and has anything to add. `check`,
`known-sets`, `suggest`, `verify` and the atlas all come here, and differ only in which engines they
ask for and in when they have heard enough.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from flint import ctx

from symident.algebra.spans import PRECISION
from symident.errors import InputError, OutOfTimeError, UnsettledError
from symident.graphical import implications
from symident.identify import (
    cut,
    declared_core,
    graph,
    inversions,
    large_tables,
    means,
    open_spaces,
    samples,
    selection,
    views,
)
from symident.identify.conclusion import conclude
from symident.identify.engine import Engine, run
from symident.identify.facts import (
    Fact,
    Facts,
    Note,
    Pair,
    SucceedsAt,
    Testable,
    TimedOut,
    Unsettled,
)
from symident.identify.finite import changes
from symident.identify.finite import engines as tables
from symident.model.constructs import EVERY, Construct, in_words, understands, understood_by
from symident.model.question import Question
from symident.results import Result, Verdict

Enough = Callable[[Facts], bool]


def check(
    question: Question, seed: int = 0, sample_size: int | None = None, describes: bool = True
) -> Result:
    """Return the verdict on a question, with all its evidence.

    Parameters
    ----------
    question
        The model and what is asked of it.
    seed
        Chooses the counterexample. It does not change a settled verdict.
    sample_size
        If given, the verdict is tested at the model's `[values]`, with the standard errors to
        expect from this many units.
    describes
        Whether to give the answers that no verdict rests on: the class of the mechanism, whether
        complete cases are valid, and what the data can test.

    Returns
    -------
    Result
    """
    question = samples.plain_if_one(question)
    engines = plan(question)
    if sample_size is not None:
        from symident.identify.parametric import at_values, twin_at_values

        after = [at_values.verdict_at_point, twin_at_values.twin, at_values.precision(sample_size)]
        engines = [at_values.point, *engines, *after]
    engines = [_plain_answers, *engines] if describes else engines
    return conclude(question, establish(question, engines, seed=seed))


def verdict(question: Question, enough: Enough) -> Result:
    """Run only the engines that can prove a verdict, and those only until enough is known."""
    question = samples.plain_if_one(question)
    return conclude(question, establish(question, proving(question), enough))


def proving(question: Question) -> list[Engine]:
    """Return the engines that give a question its verdict, without those that explain it."""
    return [graph.meaning, *_on_bearing_part(question)]


def _on_bearing_part(question: Question) -> list[Engine]:
    part = cut.bearing_part(question)
    return deciding(part) if part is question else [cut.on_part(part, deciding(part))]


def plan(question: Question) -> list[Engine]:
    """Return the engines that give a question its verdict and the evidence for it."""
    part = cut.bearing_part(question)
    if part is question:
        return [graph.meaning, *deciding(question), *_sizing(question), *explaining(question)]
    if tables.is_quick(question):  # The whole can then have a rank and a pair of its own.
        on_part = cut.on_part(part, [*deciding(part), graph.obstruction, tables.entries])
        return [graph.meaning, tables.quick_rank, on_part, *explaining(question)]
    on_part = cut.on_part(part, [*deciding(part), *explaining(part)])
    return [graph.meaning, on_part, *_sizing(question)]


def deciding(question: Question) -> list[Engine]:
    """Return the engines that can prove a verdict, cheapest first."""
    engines: list[Engine] = [
        graph.formula,
        means.formula,
        samples.formula,
        samples.effect,
        samples.idle_kernel,
        samples.free_share,
        samples.as_one_sample(_on_bearing_part),
        samples.without_selectors(_on_bearing_part),
        large_tables.by_parts,
        *tables.DECIDING,
        open_spaces.conditional_formula,
        open_spaces.deficit,
        declared_core.by_algebra,
        views.latent_classes,
        open_spaces.level_counts,
        open_spaces.special_case,
    ]
    slower = tables.near_twin if question.has_tables_only else open_spaces.deficit
    engines.insert(engines.index(slower), inversions.formula)
    if question.needs_densities:
        engines += deciding_with_families()
    return [*engines, changes.everywhere, _out_of_reach(engines)]


def deciding_with_families() -> list[Engine]:
    """Return the engines for families. They load sympy, which takes longer than most checks."""
    from symident.identify import known_tilts
    from symident.identify.finite import rational, restated
    from symident.identify.odds import engines as odds
    from symident.identify.parametric import engines as families
    from symident.identify.parametric import free_latent, integrals

    return [
        known_tilts.formula,
        odds.matched,
        odds.callback,
        rational.early_rank,
        rational.solve,
        changes.before_solving,
        restated.price,
        *map(restated.leaving_time, families.SOLVING),
        rational.rank,
        restated.restate,
        restated.everywhere,
        restated.decide,
        restated.plainer,
        restated.out_of_time,
        families.relabelling,
        families.twin,
        families.groebner_basis,
        integrals.rank,
        odds.last_resorts,
        odds.too_few,
        free_latent.deficit,
    ]


def explaining(question: Question) -> list[Engine]:
    """Return the engines that say more about a verdict, and never change it."""
    engines: list[Engine] = [graph.obstruction, tables.counterexample, tables.entries]
    if question.needs_densities:
        from symident.identify.finite import rational, restated
        from symident.identify.parametric import engines as families

        engines += [rational.counterexample, restated.counterexample, *families.EXPLAINING]
        engines += [rational.determined_combinations, rational.by_functional_form]
    return engines


def establish(
    question: Question,
    engines: Sequence[Engine],
    enough: Enough | None = None,
    seed: int | None = 0,
) -> Facts:
    """Run engines on a question, until they end, enough is known or the time runs out.

    Parameters
    ----------
    question
        The model and what is asked of it.
    engines
        Usually `plan(question)`.
    enough
        Asked after each new fact.
    seed
        Of the random points. With None they are new at each call.

    Returns
    -------
    Facts
    """
    facts = Facts(np.random.default_rng(seed))
    try:
        with exact_arithmetic():
            for _ in run(engines, question, facts):
                if enough and enough(facts):
                    break
    except OutOfTimeError:
        if not facts.has(TimedOut):
            facts.add(Note(_time_note(facts)))
            facts.add(TimedOut())
    except UnsettledError as error:
        facts.add(Unsettled(str(error)))
    return facts


@contextmanager
def exact_arithmetic() -> Iterator[None]:
    """Set the precision of balls, and give arithmetic's errors a cause."""
    try:
        with ctx.workprec(PRECISION):
            yield
    except ZeroDivisionError:
        raise InputError(
            "The query, or a known quantity, divides by zero at every law of the model."
        ) from None
    except ValueError as error:
        if "integer string conversion" not in str(error):  # Python has no type for this one.
            raise
        raise UnsettledError("The exact numbers grow to thousands of digits.") from None


@understands(~Construct.SAMPLES)
def _plain_answers(question: Question, facts: Facts) -> Iterator[Fact]:
    yield Testable(implications.testable(question.spec))
    yield selection.answer(question)


def _out_of_reach(engines: Sequence[Engine]) -> Engine:
    """Return the engine that names the constructs for which some of these were passed over."""

    @understands(EVERY)
    def reason(question: Question, facts: Facts) -> Iterator[Fact]:
        beyond = Construct.NONE
        for engine in engines:
            beyond |= question.constructs & ~understood_by(engine)
        is_explained = facts.has(Unsettled, TimedOut, SucceedsAt)
        if beyond and facts.verdict == Verdict.UNDECIDED and not is_explained:
            remedy = " Declare levels for the function's arguments, or give it a form."
            remedy = remedy if Construct.FUNCTION in beyond else ""
            yield Unsettled(f"No method that applies here can use {in_words(beyond)}.{remedy}")

    return reason


def _sizing(question: Question) -> list[Engine]:
    """Return the engine that gives a verdict its rank, if it came without one."""
    if not question.needs_densities:
        return [tables.quick_rank]
    from symident.identify.finite import rational
    from symident.identify.parametric import engines as families

    return [rational.quick_rank, families.quick_rank]


def _time_note(facts: Facts) -> str:
    unfinished = "the details were worked out"
    if facts.verdict == Verdict.UNDECIDED:
        unfinished = "the rank was found" if facts.rank is None else "a verdict was reached"
    elif facts.unique is None:
        unfinished = "uniqueness was settled"
    elif facts.verdict == Verdict.NOT_IDENTIFIED and not facts.has(Pair):
        unfinished = "a counterexample was built"
    return f"Time ran out before {unfinished}. Allow more with --timeout."
