"""What the checker reports.

Each check returns the `Basis` on which a claim holds. It raises `WrongError` if the claim is false
or its evidence is, and `UnsettledError` if it can show neither.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Concatenate, ParamSpec, TypeVar

from symident.conditions import Condition
from symident.errors import SymidentError, UnsettledError
from symident.model.constructs import require, understood_by
from symident.model.question import Question

P = ParamSpec("P")
T = TypeVar("T")


class WrongError(SymidentError):
    """The evidence is well formed, and false."""

    def __init__(self, message: str, cell: str | None = None) -> None:
        super().__init__(message)
        self.cell = cell


class Grade(StrEnum):
    """How a claim was checked, from what needs the least trust to what needs the most."""

    EXACT = "exact"
    """By exact or ball arithmetic, or on the graph. A random point that proves a claim counts."""
    RANDOMISED = "randomised"
    """At random points, so that an unlucky draw could let a false claim through."""
    THEOREM = "theorem"
    """By a cited result whose hypotheses were checked, but which was not itself recomputed."""
    REPEATED = "repeated"
    """By the code that made it, run again. This finds an edit, but not a fault in that code."""


@dataclass(frozen=True)
class Basis:
    """Why a claim holds.

    Attributes
    ----------
    grade : Grade
    how : str
        A clause that says what was checked.
    error : float or None
        A bound on the chance that a draw misled, or None if no bound is known.
    lemmas : tuple of str
        The results that were cited, by the names of their pages in docs/lemmas.
    """

    grade: Grade
    how: str
    error: float | None = 0
    lemmas: tuple[str, ...] = ()


def together(bases: Iterable[Basis], how: str) -> Basis:
    """Return the basis of a claim that needs all of some others."""
    parts = list(bases)
    grade = max((part.grade for part in parts), key=list(Grade).index, default=Grade.EXACT)
    errors = [part.error for part in parts if part.error is not None]
    lemmas = dict.fromkeys(lemma for part in parts for lemma in part.lemmas)
    return Basis(grade, how, sum(errors) if len(errors) == len(parts) else None, tuple(lemmas))


@dataclass(frozen=True)
class OneValue:
    """The query has one value wherever some conditions hold.

    Attributes
    ----------
    basis : Basis
    conditions : tuple of Condition
        What the checker found that the argument needs. Their `text` is never compared.
    everywhere : bool
        Whether only those can fail it, and no other set of measure zero.
    """

    basis: Basis
    conditions: tuple[Condition, ...] = ()
    everywhere: bool = False


@dataclass(frozen=True)
class Motion:
    """What the evidence leaves of the query, at almost every law.

    Attributes
    ----------
    basis : Basis
    moves : bool
        True for a continuum of values, and False for isolated ones.
    """

    basis: Basis
    moves: bool


def gated(
    check: Callable[Concatenate[Question, P], T],
    question: Question,
    *args: P.args,
    **kwargs: P.kwargs,
) -> T:
    """Run a check, unless the question has a construct that it is not marked as right for."""
    require(question.constructs, understood_by(check), "this argument", UnsettledError)
    return check(question, *args, **kwargs)
