"""The findings of an analysis of coarse data, and the verdict that they support."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import TYPE_CHECKING

from symident.coarse.car import Check, Repair
from symident.coarse.compatible import Assumption, Compatibility
from symident.coarse.distinct import Distinctness
from symident.coarse.files import Problem
from symident.coarse.maxima import Maximum, Number, WeakMaxima
from symident.coarse.values import Value

if TYPE_CHECKING:
    from symident.coarse.parametric import Fit
    from symident.coarse.ratio import CarTest

LEVEL = 0.05
"""An assumption is rejected at this p-value or below."""


@dataclass(frozen=True)
class LawReport:
    """One named law: what its table satisfies, and how it stands with the data.

    Attributes
    ----------
    checks : tuple of Check
        Weak car, strong car and fair evidence, if the law has a coarsening table.
    repair : Repair or None
        The attempt to make a table that is only weak car into a strong one.
    likelihoods : mapping of str to Value
    compatible : mapping of str to Compatibility
        Under each assumption, whether the law can give the data's shares.
    """

    checks: tuple[Check, ...] = ()
    repair: Repair | None = None
    likelihoods: Mapping[str, Value] = field(default_factory=dict)
    compatible: Mapping[Assumption, Compatibility] = field(default_factory=dict)


@dataclass(frozen=True)
class EventReport:
    """One event's probability under each assumption.

    Attributes
    ----------
    bounds : pair of Fraction
        Its range with no assumption.
    strong, weak : Fraction or float
        Its estimates under strong and under weak car.
    range : pair of float, or None
        Its least and greatest value over the strong-car maxima, if there may be several.
    """

    bounds: tuple[Fraction, Fraction]
    strong: Number
    weak: Number
    range: tuple[float, float] | None


@dataclass(frozen=True)
class AnalysisRecord:
    """The fields of an `Analysis`, which explains each."""

    problem: Problem
    distinct: Mapping[Assumption, Distinctness]
    laws: Mapping[str, LawReport]
    strong: Maximum | None = None
    weak: WeakMaxima | None = None
    fit: "Fit | None" = None
    tests: Mapping[str, "CarTest"] = field(default_factory=dict)
    bounds: Mapping[str, tuple[Fraction, Fraction]] = field(default_factory=dict)
    vertices: Sequence[Mapping[str, Fraction]] | None = None
    events: Mapping[str, EventReport] = field(default_factory=dict)

    @property
    def estimates(self) -> dict[str, Mapping[str, Number]]:
        """The estimated law under "strong" and under "weak" car."""
        if self.fit:
            return {"strong": self.fit.strong.law, "weak": self.fit.weak.law}
        return dict.fromkeys(("strong", "weak"), self.strong.law) if self.strong else {}

    @property
    def rejected(self) -> tuple[str, ...]:
        return tuple(
            name
            for name, test in self.tests.items()
            if test.p_value is not None and test.p_value <= LEVEL
        )

    @property
    def estimate_changes(self) -> bool | None:
        """Whether weak car prefers another law to the face-value estimate. None if unsettled."""
        if self.fit is None:
            return False if self.strong else None
        settled = self.fit.estimate_changes or self.fit.complete or self.fit.weak.is_global
        return self.fit.estimate_changes if settled else None

    @property
    def ignorable(self) -> dict[str, bool | None]:
        """For each assumption: does it justify the face-value estimate, and is it tenable?"""
        if self.problem.mechanism == "not-car":
            return {"strong": False, "weak": False}
        if self.problem.mechanism == "unsettled":
            return {"strong": None, "weak": None}
        weak = None if self.estimate_changes is None else not self.estimate_changes
        if self.problem.data is None:
            weak = True if self.problem.family is None or self.distinct["weak"].holds else None
        if weak and "strong" in self.rejected and self.tests["weak"].p_value is None:
            weak = None  # It may be as badly at odds with the data.
        return {
            "strong": "strong" not in self.rejected,
            "weak": False if "weak" in self.rejected else weak,
        }

    @property
    def verdict(self) -> str:
        """One of either, strong-only, weak-only, neither, strong-at-least and undecided."""
        return {
            (True, True): "either",
            (True, False): "strong-only",
            (False, True): "weak-only",
            (False, False): "neither",
            (True, None): "strong-at-least",
            (False, None): "undecided",
        }[bool(self.ignorable["strong"]), self.ignorable["weak"]]
