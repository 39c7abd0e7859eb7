"""The evidence for the plain answers: the mechanism, complete cases and what is testable."""

from msgspec import Struct

from symident.model.expressions import Names
from symident.serialize import Json


class Implied(Struct, frozen=True):
    """Two nodes are independent given others, where some indicators say "seen"."""

    first: str
    second: str
    given: Names = ()
    seen: Names = ()


class PlainAnswers(Struct, frozen=True, omit_defaults=True):
    """The evidence for a result's `mechanism`, `complete_cases` and `testable`.

    Attributes
    ----------
    witnesses : tuple of mappings
        Values of the parameters at which the mechanism is not MAR, or complete cases are biased.
    effects : tuple of mappings
        For each causal term of the query, the `Identity` step that gives it from the full law.
    testable : tuple of Implied
    """

    witnesses: tuple[dict[str, float], ...] = ()
    effects: tuple[dict[str, Json], ...] = ()
    testable: tuple[Implied, ...] = ()
