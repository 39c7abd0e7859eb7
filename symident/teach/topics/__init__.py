"""The topics. Each module has a `TITLE`, the `RULES` that make its questions exact, and two steps.

`draw` makes the random choices, and returns only what the student is told. `pose` turns that into
a statement and parts, with answers from the engines. Every question of a topic and difficulty has
the same number of parts, so that marks can be compared.
"""

from importlib import import_module
from typing import Protocol, cast

from symident.errors import InputError, did_you_mean
from symident.model.names import listing
from symident.teach.problems import Given, Posed, Problem
from symident.teach.stable_rng import StableRng

TOPICS = ("mechanism", "identified", "count", "known", "recover", "counterexample", "car")
DIFFICULTIES = ("easy", "medium", "hard")


class Topic(Protocol):
    TITLE: str
    RULES: str

    def draw(self, rng: StableRng, difficulty: str) -> Given: ...

    def pose(self, given: Given) -> Posed: ...


def topic(name: str) -> Topic:
    return cast(Topic, import_module(f"{__name__}.{one_of(name, TOPICS, 'topic')}"))


def problem(name: str, difficulty: str, given: Given) -> Problem:
    return Problem(name, difficulty, given, *topic(name).pose(given))


def one_of(name: object, choices: tuple[str, ...], what: str) -> str:
    word = str(name).strip().lower()
    if word not in choices:
        raise InputError(
            f"There is no {what} {word[:40]!r}.{did_you_mean(word, choices)} "
            f"There are {listing(choices, 9)}."
        )
    return word
