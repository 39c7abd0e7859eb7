"""The whole analysis of a problem, with one answer: may the coarsening be ignored?

To ignore it is to maximise the face-value likelihood. Strong car always justifies that. Weak car
does so in the saturated model, and in a parametric one only if it prefers no smaller support. In a
parametric model the data can also reject either assumption.
"""

import json
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import TYPE_CHECKING

from symident import budget
from symident.coarse import description, likelihood, maxima
from symident.coarse.as_json import to_json
from symident.coarse.compatible import ASSUMPTIONS, compatibility
from symident.coarse.data import Data, in_order
from symident.coarse.dempster import Polytope
from symident.coarse.distinct import distinctness
from symident.coarse.files import Problem
from symident.coarse.loading import load
from symident.coarse.records import AnalysisRecord, EventReport, LawReport
from symident.coarse.space import split
from symident.document.blocks import Document
from symident.document.described import Described
from symident.errors import InputError, LimitError
from symident.serialize import Json

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from symident.coarse.convert import Model
    from symident.coarse.family import Family
    from symident.data.files import Source

_SEARCH_WORK = 20_000
_MAX_SEARCHES = 64
_MAX_LISTED_STATES = 6

Event = str | Sequence[str]
"""A set of states, as a collection or as text such as "w1|w2"."""


class Analysis(AnalysisRecord, Described):
    """All that was found about coarse data. `print` gives the command's text.

    Attributes
    ----------
    answer : str
        Whether the coarsening may be ignored, in plain words.
    verdict : {"either", "strong-only", "weak-only", "neither", "strong-at-least", "undecided"}
        The assumptions under which it may.
    ignorable : dict
        For "strong" and for "weak" car: whether it is tenable, and justifies the face-value
        estimate. None is unsettled.
    estimates : dict
        The estimated law under "strong" and under "weak" car.
    estimate_changes : bool or None
        Whether weak car prefers another law to the face-value estimate.
    strong, weak : Maximum, and a sequence of them
        With the law unrestricted: the maximum under strong car, and that of each support.
    fit : Fit or None
        With a parametric model: its estimates.
    tests : mapping of str to CarTest
        With a parametric model: the test of "strong" and of "weak" car.
    rejected : tuple of str
        The assumptions whose p-value is 0.05 or less.
    bounds : mapping of str to a pair of Fraction
        The range of each state's probability, with no assumption.
    vertices : list of laws, or None
        The corners of Dempster's polytope, if there are few states.
    events : mapping of str to EventReport
    distinct : mapping of str to Distinctness
        Whether parameter distinctness holds under each assumption.
    laws : mapping of str to LawReport
        The findings on each law that the problem names.
    problem : Problem
    """

    @property
    def answer(self) -> str:
        return description.answer(self)

    def document(self, width: int = 80, everything: bool = False) -> Document:
        return description.describe(self, everything)

    def to_dict(self) -> dict[str, Json]:
        """Return the JSON as a dictionary. Exact numbers are strings."""
        return dict(json.loads(self.to_json()))

    def to_json(self) -> str:
        """Return one line of JSON, with the keys that docs/coarse.md lists."""
        return to_json(self)

    def plot(self) -> "Figure":
        """Return a matplotlib figure. It needs the extra `plot`."""
        from symident.coarse import figures

        return figures.figure(self)

    def __repr__(self) -> str:
        return f"<coarse.Analysis: {self.verdict}>"


def analyse(
    problem: "Problem | Model | Data | Source",
    family: "Family | None" = None,
    *,
    events: Sequence[Event] = (),
    replicates: int | None = None,
    seed: int = 0,
    jobs: int = 1,
    scheduler: str | None = None,
    timeout: float | None = None,
    progress: budget.Progress | None = None,
) -> Analysis:
    """Say whether the coarsening of some data may be ignored, and estimate their law.

    Parameters
    ----------
    problem : Problem, Data, or whatever `load` reads
    family : Family, optional
        A parametric model for the law, in place of the problem's own.
    events : sequence of sets of states
        Sets whose probability is wanted.
    replicates, seed, jobs, scheduler
        For the bootstrap of `car_test`.
    timeout : float, optional
        The seconds allowed.
    progress : callable, optional
        Is called with a stage's name, its steps done and its steps in all.

    Examples
    --------
    >>> analyse("jaeger-table-1").verdict
    'either'
    """
    if not isinstance(problem, Problem):
        problem = load(problem)
    if family is not None:
        moved = problem.data.on(family.space) if problem.data else None
        problem = replace(problem, states=family.states, data=moved, family=family)
    data, family = problem.data, problem.family
    events = [events] if isinstance(events, str) else events
    seconds = budget.seconds(timeout)
    if events and data is None:
        raise InputError("The probability of an event needs data.")
    with budget.allow(seconds, progress):
        distinct = {name: distinctness(family or problem.states, name) for name in ASSUMPTIONS}
        analysis = Analysis(problem, distinct, {name: _law(problem, name) for name in problem.laws})
        if data is None:
            return analysis
        polytope = Polytope(data)
        ranges = {_label(event): polytope.bounds(event) for event in events}
        analysis = replace(analysis, bounds=polytope.state_bounds(), vertices=_vertices(polytope))
        if family is None:
            limit = min(_MAX_SEARCHES, _SEARCH_WORK // (data.entries + len(data.space) ** 2 // 20))
            weak = maxima.weak_maxima(data, limit)
            analysis = replace(analysis, strong=weak[0].over_all_laws(), weak=weak)
        else:
            from symident.coarse import parametric, ratio

            fitted = parametric.fit(data, family)
            test = partial(ratio.car_test, data, family, replicates=replicates, seed=seed)
            tests = {
                name: test(name, jobs=jobs, scheduler=scheduler, fitted=fitted)
                for name in ("strong", "weak")
            }
            analysis = replace(analysis, fit=fitted, tests=tests)
        reports = {_label(e): _event(analysis, data, e, ranges[_label(e)]) for e in events}
        return replace(analysis, events=reports)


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
    analysis: Analysis, data: Data, event: Event, bounds: tuple[Fraction, Fraction]
) -> EventReport:
    names = data.space.names(data.space.members(event))
    strong, weak = (sum(law[state] for state in names) for law in analysis.estimates.values())
    if analysis.strong and not analysis.strong.unique:
        return EventReport(bounds, strong, weak, analysis.strong.range(event))
    return EventReport(bounds, strong, weak, None)


def _label(event: Event) -> str:
    return event if isinstance(event, str) else "|".join(in_order(map(str, split(event))))
