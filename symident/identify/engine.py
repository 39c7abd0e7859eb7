"""What an engine is, and the loop that runs some in turn."""

from collections.abc import Callable, Iterable, Iterator

from symident.errors import LimitError, UnsettledError
from symident.identify.facts import Fact, Facts, TooLarge, Undecidable, Unsettled
from symident.model.constructs import understood_by
from symident.model.question import Question

Engine = Callable[[Question, Facts], Iterator[Fact]]
"""Reads the facts so far, and yields what it proves. It yields nothing if it does not apply.

It is given a question with a `Construct` only if it is marked, by `understands`, as right for that.
"""


def run(engines: Iterable[Engine], question: Question, facts: Facts) -> Iterator[Fact]:
    """Run engines in turn, adding each fact as it is proved.

    Parameters
    ----------
    engines
        In the order in which to try them. One that raises `UnsettledError` or `LimitError` leaves
        its reason as a fact, and the next one runs.
    question
        What the facts are about.
    facts
        Those known so far. It gains the new ones.

    Yields
    ------
    Fact
        Each new fact, so that the caller may stop as soon as it knows enough.
    """
    for engine in engines:
        if question.constructs & ~understood_by(engine):
            continue
        for fact in _attempt(engine, question, facts):
            facts.add(fact)
            yield fact
        if facts.has(Undecidable):
            return


def _attempt(engine: Engine, question: Question, facts: Facts) -> Iterator[Fact]:
    try:
        yield from engine(question, facts)
    except UnsettledError as error:
        yield Unsettled(str(error))
    except LimitError as error:
        yield TooLarge(str(error), error)
