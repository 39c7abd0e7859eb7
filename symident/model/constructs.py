"""The ways in which a question can go beyond one sample from the positive laws of a DAG.

Code that is written for that plain case would give a wrong answer elsewhere, and no error. So each
engine and each check lists the constructs that it understands, and is given no other.
"""

from collections.abc import Callable
from enum import Flag, auto
from typing import TypeVar

from symident.errors import InputError, SymidentError
from symident.model.names import listing
from symident.model.queries import Query
from symident.model.query_reader import read_knowledge, settled
from symident.model.spec import Spec

F = TypeVar("F", bound=Callable[..., object])


class Construct(Flag):
    NONE = 0
    RESTRICTION = auto()
    """One of `Knowledge.unlisted`. Those that are listed as equations need no special care."""
    INEQUALITY = auto()
    ZERO = auto()
    """`Node.zeros` or `Node.is_cut_off`. Monotone dropout is not counted: all code knows it."""
    CAUSING_INDICATOR = auto()
    """An indicator is a parent of a variable or a latent, so the indicators do not come last."""
    FUNCTION = auto()
    """A family has an unknown function of a node with no levels."""
    SAMPLES = auto()
    LATENT_QUERY = auto()
    FREE_PARAMETER = auto()
    """A parameter is in a known statement and in no family, and no equation defines it."""
    OUTLINE = auto()
    """One of `Knowledge.outlines`, such as E[Y | X, R_Y=0] = E[Y | X, R_Y=1] + 2 for an open X."""


EVERY = ~Construct.NONE

_FOR_LACK_OF_LEVELS = Construct.FUNCTION | Construct.OUTLINE

_WORDS = {
    Construct.RESTRICTION: "an independence or equal laws that cannot be listed cell by cell",
    Construct.INEQUALITY: "an inequality",
    Construct.ZERO: "an event that cannot occur",
    Construct.CAUSING_INDICATOR: "an indicator that causes a variable",
    Construct.FUNCTION: "an unknown function of a variable with no levels",
    Construct.SAMPLES: "[[samples]]",
    Construct.LATENT_QUERY: "a query on a latent",
    Construct.FREE_PARAMETER: "a parameter that no family or linear equation defines",
    Construct.OUTLINE: "a statement about each value of a variable with no levels",
}


def used(spec: Spec, query: Query | None = None) -> Construct:
    """Return the constructs of a model, and of a query about it."""
    spec = settled(spec)
    knowledge = read_knowledge(spec)
    asked = query.nodes if query and not query.keyword else ()
    is_there = {
        Construct.RESTRICTION: knowledge.unlisted,
        Construct.INEQUALITY: knowledge.inequalities,
        Construct.ZERO: spec.has_other_zeros or spec.is_cut_off,
        Construct.CAUSING_INDICATOR: spec.has_causing_indicator,
        Construct.FUNCTION: any(node.has_open_function for node in spec.nodes.values()),
        Construct.SAMPLES: spec.samples,
        Construct.LATENT_QUERY: not set(spec.latents).isdisjoint(asked),
        Construct.FREE_PARAMETER: spec.free_parameters,
        Construct.OUTLINE: knowledge.outlines,
    }
    found = Construct.NONE
    for construct in (construct for construct, there in is_there.items() if there):
        found |= construct
    return found


def understands(constructs: Construct) -> Callable[[F], F]:
    """Mark an engine, or a check, as right for questions with these constructs too."""

    def mark(function: F) -> F:
        function.__dict__["understands"] = constructs
        return function

    return mark


def understood_by(function: Callable[..., object]) -> Construct:
    return getattr(function, "understands", Construct.NONE)


def in_words(constructs: Construct) -> str:
    return listing(_WORDS[construct] for construct in constructs)


def require(
    found: Construct, understood: Construct, job: str, error: type[SymidentError] = InputError
) -> None:
    """Refuse a job on a model that has a construct which the job does not understand."""
    if beyond := found & ~understood:
        advice = " With levels declared, it would." if beyond in _FOR_LACK_OF_LEVELS else ""
        raise error(f"{job} does not apply to a model with {in_words(beyond)}.{advice}")
