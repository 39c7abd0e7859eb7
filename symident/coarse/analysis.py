"""The whole analysis of a problem, with one answer: may the coarsening be ignored?

To ignore it is to maximise the face-value likelihood. Strong car always justifies that. Weak car
does so in the saturated model, and in a parametric one only if it prefers no smaller support. In a
parametric model the data can also reject either assumption.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import TYPE_CHECKING, Any

from symident import budget
from symident.coarse import likelihood, maxima
from symident.coarse.answer import answer
from symident.coarse.car import Check, Repair
from symident.coarse.compatible import ASSUMPTIONS, Assumption, Compatibility, compatibility
from symident.coarse.data import Data, in_order
from symident.coarse.dempster import Polytope
from symident.coarse.distinct import Distinctness, distinctness
from symident.coarse.files import Problem
from symident.coarse.maxima import Maximum, Number, WeakMaxima
from symident.coarse.record import record
from symident.coarse.space import split
from symident.coarse.values import Value
from symident.errors import InputError, LimitError

if TYPE_CHECKING:
    from symident.coarse.parametric import Fit
    from symident.coarse.ratio import CarTest

LEVEL = 0.05
"""An assumption is rejected at this p-value or below."""

_SEARCH_WORK = 20_000
_MAX_SEARCHES = 64
_MAX_LISTED_STATES = 6


@dataclass(frozen=True)
class LawReport:
    """One named law: what its table satisfies, and how it stands with the data."""

    checks: tuple[Check, ...] = ()
    repair: Repair | None = None
    likelihoods: Mapping[str, Value] = field(default_factory=dict)
    compatible: Mapping[Assumption, Compatibility] = field(default_factory=dict)


@dataclass(frozen=True)
class EventReport:
    """One event's probability under each assumption."""

    bounds: tuple[Fraction, Fraction]
    strong: Number
    weak: Number
    range: tuple[float, float] | None
    """Its least and greatest value over the strong-car maxima, if there may be several."""


@dataclass(frozen=True)
class Analysis:
    """`print` gives the command's text, and `to_dict` its JSON."""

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
            weak = self.problem.family is None or self.distinct["weak"].holds or None
        if "strong" in self.rejected and self.tests["weak"].p_value is None:
            weak = weak and None  # It may be as badly at odds with the data.
        return {
            "strong": "strong" not in self.rejected,
            "weak": "weak" not in self.rejected and weak,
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

    @property
    def answer(self) -> str:
        """The verdict in plain words."""
        return answer(self)

    def to_dict(self) -> dict[str, Any]:
        return record(self)

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), allow_nan=False)

    def plot(self) -> Any:
        """Return a matplotlib figure. It needs the extra `plot`."""
        from symident.report import coarse_figures

        return coarse_figures.figure(self)

    def __str__(self) -> str:
        from symident.report import coarse

        return coarse.describe(self)

    def __repr__(self) -> str:
        return f"<coarse.Analysis: {self.verdict}>"


def analyse(
    problem: Any,
    family: Any = None,
    *,
    events: Sequence[Any] = (),
    replicates: int | None = None,
    seed: int = 0,
    jobs: int = 1,
    scheduler: str | None = None,
    timeout: float | None = None,
    progress: budget.Progress | None = None,
) -> Analysis:
    """Analyse a `Problem`, `Data` with or without a `Family`, or whatever `load` reads.

    `events` are sets whose probability is wanted. `replicates`, `seed`, `jobs` and `scheduler` are
    for the bootstrap of `car_test`.

    >>> analyse("jaeger-table-1").verdict
    'either'
    """
    if not isinstance(problem, Problem):
        from symident.coarse.loading import load

        problem = load(problem)
    if family is not None:
        moved = problem.data and problem.data.on(family.space)
        problem = replace(problem, states=family.states, data=moved, family=family)
    data, family = problem.data, problem.family
    events = [events] if isinstance(events, str) else events
    seconds = budget.seconds(timeout)
    if events and data is None:
        raise InputError("The probability of an event needs data.")
    with budget.allow(seconds, progress):
        distinct = {name: distinctness(family or problem.states, name) for name in ASSUMPTIONS}
        found = Analysis(problem, distinct, {name: _law(problem, name) for name in problem.laws})
        if data is None:
            return found
        polytope = Polytope(data)
        ranges = {_label(event): polytope.bounds(event) for event in events}
        found = replace(found, bounds=polytope.state_bounds(), vertices=_vertices(polytope))
        if family is None:
            limit = min(_MAX_SEARCHES, _SEARCH_WORK // (data.entries + len(data.space) ** 2 // 20))
            weak = maxima.weak_maxima(data, limit)
            found = replace(found, strong=weak[0].over_all_laws(), weak=weak)
        else:
            from symident.coarse import parametric, ratio

            fitted = parametric.fit(data, family)
            tests = {
                name: ratio.car_test(
                    data,
                    family,
                    name,
                    replicates=replicates,
                    seed=seed,
                    jobs=jobs,
                    scheduler=scheduler,
                    fitted=fitted,
                )
                for name in ("strong", "weak")
            }
            found = replace(found, fit=fitted, tests=tests)
        reports = {_label(e): _event(found, data, e, ranges[_label(e)]) for e in events}
        return replace(found, events=reports)


def _law(problem: Problem, name: str) -> LawReport:
    report, law, data = LawReport(), problem.laws[name], problem.data
    both = problem.coarsenings.get(name)
    if both:
        checks = (both.weak_car(), both.strong_car(), both.fair_evidence())
        report = LawReport(checks, both.make_strong() if checks[0] and not checks[1] else None)
    if data is None or (problem.mechanism and name == "example"):
        return report
    values = {"face_value": likelihood.face_value(data, law)}
    if both:
        values["observed"] = likelihood.observed_likelihood(data, both)
    values["c_weak"] = likelihood.factor(data, [state for state in law if law[state]]).value
    values["c_strong"] = likelihood.factor(data).value
    values |= {f"profile_{a}": values["face_value"] * values[f"c_{a}"] for a in ("weak", "strong")}
    values["profile_none"] = likelihood.profile(data, law, "none")
    compatible = {a: compatibility(data, law, a) for a in ASSUMPTIONS}
    return replace(report, likelihoods=values, compatible=compatible)


def _vertices(polytope: Polytope) -> list[dict[str, Fraction]] | None:
    try:
        return polytope.vertices() if len(polytope.data.space) <= _MAX_LISTED_STATES else None
    except LimitError:
        return None


def _event(
    found: Analysis, data: Data, event: Any, bounds: tuple[Fraction, Fraction]
) -> EventReport:
    names = data.space.names(data.space.members(event))
    strong, weak = (sum(law[state] for state in names) for law in found.estimates.values())
    several = found.strong and not found.strong.unique
    return EventReport(
        bounds, strong, weak, found.strong.range(event) if found.strong and several else None
    )


def _label(event: Any) -> str:
    return event if isinstance(event, str) else "|".join(in_order(map(str, split(event))))
