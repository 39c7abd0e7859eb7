"""The six verdicts."""

from collections.abc import Sequence
from enum import StrEnum

from symident.conditions import Condition, assumptions


class Verdict(StrEnum):
    """Each member equals its string. docs/verdicts.md says what each guarantees."""

    IDENTIFIED = "identified"
    GENERIC = "generic"
    CONDITIONAL = "conditional"
    LOCAL = "local"
    NOT_IDENTIFIED = "not-identified"
    UNDECIDED = "undecided"

    def __repr__(self) -> str:
        return repr(self.value)

    @classmethod
    def of_formula(cls, conditions: Sequence[Condition], everywhere: bool) -> "Verdict":
        """Return what a formula earns. `everywhere` says that only its conditions can fail it."""
        if assumptions(conditions):
            return cls.CONDITIONAL
        return cls.IDENTIFIED if everywhere and not conditions else cls.GENERIC


UNIQUE = (Verdict.IDENTIFIED, Verdict.GENERIC, Verdict.CONDITIONAL)
"""The verdicts that give a query one value, strongest first."""
ISOLATED = (Verdict.IDENTIFIED, Verdict.GENERIC, Verdict.LOCAL)
"""The verdicts that leave a query only isolated values, at almost every law."""
