"""The topics. Each is a module with two steps, and a template that has its words (see `phrasing`).

`draw` makes the random choices, and returns a `Given`: only what the student is told. `pose` turns
that into a statement and parts, with answers from the engines. Every question of a topic and
difficulty has the same number of parts, so that marks can be compared.

A sheet's code is a digest of each `Given` as JSON, so their fields may not be renamed.
"""

from importlib import import_module
from typing import Protocol, TypeVar, cast

from symident.errors import InputError, did_you_mean
from symident.model.names import listing
from symident.serialize import Json, from_builtins
from symident.teach.problems import Posed, WorksheetProblem
from symident.teach.stable_rng import StableRng

TOPICS = ("mechanism", "identified", "count", "known", "recover", "counterexample", "car")
DIFFICULTIES = ("easy", "medium", "hard")

G = TypeVar("G")


class Topic(Protocol[G]):
    Given: type[G]

    def draw(self, rng: StableRng, difficulty: str) -> G: ...

    def pose(self, given: G) -> Posed: ...


def topic(name: str) -> Topic[object]:
    return cast(Topic[object], import_module(f"{__name__}.{one_of(name, TOPICS, 'topic')}"))


def problem(name: str, difficulty: str, given: Json) -> WorksheetProblem:
    """Pose the question that tells the student this."""
    module = topic(name)
    return WorksheetProblem(
        name, difficulty, given, *module.pose(from_builtins(given, module.Given))
    )


def one_of(name: object, choices: tuple[str, ...], what: str) -> str:
    word = str(name).strip().lower()
    if word not in choices:
        raise InputError(
            f"There is no {what} {word[:40]!r}.{did_you_mean(word, choices)} "
            f"There are {listing(choices, 9)}."
        )
    return word
