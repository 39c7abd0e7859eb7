"""One fit, from verdict to result: check, choose a method, estimate, and withhold what must be."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from symident.conditions import assumptions
from symident.data.missingness import patterns
from symident.data.sample import Sample
from symident.errors import InputError, UnjustifiedError
from symident.estimate import bootstrap, knowns, methods
from symident.estimate.derived import ROUTES
from symident.estimate.estimates import Estimate, Estimates, OtherSolution
from symident.estimate.fits import Fit, combined
from symident.estimate.justification import without_idle_latents, without_mechanism
from symident.estimate.likelihood import mle
from symident.estimate.precheck import Precheck, not_identified, read_question
from symident.estimate.space import known_values
from symident.identify.selection.regressions import outcome_of
from symident.law.quadrature import expectations
from symident.law.quadrature.joint import numeric
from symident.model.expressions import Names
from symident.model.names import listing
from symident.model.queries import Query
from symident.model.query_reader import read_query
from symident.model.spec import Spec
from symident.numerics.arrays import Floats
from symident.results import Result, Verdict
from symident.sweep import Runner

_OPEN = "These data leave it undetermined, or infinite."
_UNSOLVED = "No solution of the equations was found inside the model for these data."
_NO_MAXIMUM = "No maximum of the likelihood was found for these data."
_DOUBTFUL = (Verdict.LOCAL, Verdict.UNDECIDED)
_CONDITIONS = 3


@dataclass(frozen=True)
class Settings:
    method: str | None = None
    explicit: bool = False
    """Whether the queries were asked for this fit, and are not merely the model's."""
    brief: bool = False
    """Whether to leave out the parameters that no query asks for, as a grid does."""
    varied: tuple[str, ...] = ()
    """The names in a grid."""
    seconds: float = math.inf
    seed: int = 0
    replicates: int = 0
    imputations: int = 0
    runner: Runner = field(default_factory=Runner)


class Procedure:
    """What can be settled before the data are read. Calling it on a sample gives the fit."""

    def __init__(self, spec: Spec, texts: Sequence[str], settings: Settings) -> None:
        """The queries come as text, since the method decides which model they are read in."""
        self.settings, self.method = settings, settings.method
        spec = without_mechanism(spec) if self.method == "oracle" else spec
        if spec.samples and spec.latents:
            spec = without_idle_latents(spec, [read_query(spec, text) for text in texts])
        self.spec, self.notes = knowns.valued(spec, self.method not in ("pairwise", "eif"))
        self.precheck = Precheck(
            read_question(self.spec, texts[0]), settings.seconds, settings.varied
        )
        self.withheld: dict[str, str] = {}
        self.results: dict[str, Result] = {}
        self.assumptions: list[str] = []
        self.provisos: dict[str, str] = {}
        self.doubts: list[str] = []
        """What the checker could not settle. Other solutions in the data say more."""
        self.parts: list[Procedure] = []
        """If no one method takes all the queries, a procedure for each group of them."""
        self.queries = list(dict.fromkeys(map(self.precheck.read, texts)))
        if self.method and self.method in methods.WEIGHTED and not settings.explicit:
            self._narrow(self.method)
        self.keywords = {query.text: query.keyword for query in self.queries if query.keyword}
        if self.method is None:
            self._choose()
        elif self.method not in methods.WEIGHTED:
            self._admit(self.queries)
        if self.queries and self.method:
            reason = methods.refusal(self.spec, self.method, self.queries, settings.seconds)
            if reason:
                raise self._unjustified(reason)
            if self.method == "complete-case" and self._is_weighted() and not settings.brief:
                self.queries += self._kept_beside()
        _refuse_shared_names(law for each in (self, *self.parts) for law in each._regressions())

    def __call__(self, sample: Sample) -> Fit:
        estimates, shown, comparison = Estimates("", {}), list[str](), None
        if self.queries and self.method:
            with np.errstate(all="ignore"):
                run = self._weighted if self._is_weighted() else self._likelihood
                estimates, shown = run(self.method, sample)
            shown = [name for name in shown if self._has_value(name, estimates)]
            comparison = None if self._is_weighted() else methods.comparison(self.spec, self.method)
        values = {name: estimates.values[name] for name in shown}
        covariance, noise = estimates.covariance, estimates.monte_carlo_errors
        if covariance is not None:
            places = [list(estimates.values).index(name) for name in values]
            covariance = covariance[np.ix_(places, places)]
        solutions = tuple(_solutions(estimates, list(values)))
        if not solutions:
            self.notes += self.doubts
        is_derived = self.method in ROUTES and self._is_weighted()
        has_searched = self._is_doubtful() and not is_derived and self.method != "means"
        if values and has_searched and not solutions:
            self.notes.append("A search from many starts found no other solution for these data.")
        elif values and is_derived and self._is_doubtful() and self.method != "gmm":
            self.notes.append("This method does not search for other solutions.")
        notes = (*estimates.notes, *self._provided(), *self.notes, *self.spec.notes, *sample.notes)
        fit = Fit(
            self.method if estimates.method else None,
            values,
            self.withheld,
            {name: result.verdict for name, result in self.results.items()},
            patterns(self.spec, sample),
            comparison,
            errors=_with_design(estimates.errors, sample),
            log_likelihood=estimates.log_likelihood,
            conditional_log_likelihood=estimates.conditional_log_likelihood,
            covariates=estimates.covariates,
            converged=estimates.converged,
            goodness_of_fit=estimates.goodness_of_fit,
            solutions=solutions,
            notes=tuple(dict.fromkeys(notes)),
            covariance=covariance,
            monte_carlo_errors={name: error for name, error in noise.items() if name in values},
            assumptions=tuple(dict.fromkeys(self.assumptions)) if values else (),
            keywords=self.keywords,
            timed_out=tuple(
                name
                for name, result in self.results.items()
                if result.timed_out and result.unique is None and result.verdict in _DOUBTFUL
            ),
        )
        return combined(fit, [part(sample) for part in self.parts]) if self.parts else fit

    def _is_weighted(self) -> bool:
        assert self.method
        return methods.is_weighted(self.spec, self.method, self.queries, self.settings.seconds)

    def _regressions(self) -> Sequence[tuple[str, Names]]:
        if not (self.queries and self.method and self._is_weighted()):
            return ()
        seconds = self.settings.seconds
        return methods.weighted(self.spec, self.method, self.queries, seconds).regressions

    def _narrow(self, method: str) -> None:
        """Keep those of the model's queries that a method takes, if there are any."""
        taken = self.queries
        if methods.refusal(self.spec, method, taken):
            taken = [query for query in taken if not methods.refusal(self.spec, method, [query])]
        if not taken and all(query.text in self.spec.parameters for query in self.queries):
            taken = [self.precheck.read("parameters")]
        left = [query for query in self.queries if query not in taken]
        if taken and left:
            self.notes.append(f"This method leaves out the model's {_listed(left)}.")
        self.queries = taken or self.queries

    def _choose(self) -> None:
        """The graph's justification of a weighted method stands in for a check of its queries."""
        spec, seconds = self.spec, self.settings.seconds
        method = methods.valid(spec, self.queries)
        if method in methods.WEIGHTED:
            self._admit([query for query in self.queries if query.law])
        else:
            self._admit(self.queries)
        if self.queries:
            self.method = methods.default(spec, self.queries, seconds)
            if self.method is None:
                self._split()
            elif method in methods.WEIGHTED and self.method not in methods.WEIGHTED:
                self._admit([query for query in self.queries if not query.law])
            elif other := methods.for_margins(spec, self.method, self.queries, seconds):
                self.notes.append(f"For each variable's mean or table, give --method {other}.")
        if not self.queries and methods.no_likelihood(spec):
            parameters = [self.precheck.read("parameters")]
            if not methods.refusal(spec, "gee", parameters):
                law = methods.weighted(spec, "gee", parameters).evidence
                self.notes.append(f'{law} is identified. To estimate it, give --query "{law}".')

    def _split(self) -> None:
        """Give each query to a method that takes it, and withhold those that none takes."""
        spec, seconds = self.spec, self.settings.seconds
        groups: list[tuple[str, list[Query]]] = []
        for query in self.queries:
            method = methods.default(spec, [query], seconds)
            if method is None:
                reason = methods.why_none(spec, [query], seconds)
                self.withheld[query.text] = f"No method estimates it in this model. {reason}"
                continue
            for other, group in groups:
                if other == method == methods.default(spec, [*group, query], seconds):
                    group.append(query)
                    break
            else:
                groups.append((method, [query]))
        if not groups:
            reason = methods.why_none(spec, self.queries, seconds)
            raise UnjustifiedError(
                f"No method estimates {_listed(self.queries)} in this model. {reason}"
            )
        for method, group in groups:
            settings = replace(self.settings, method=method, explicit=True, brief=True)
            self.parts.append(Procedure(spec, [query.text for query in group], settings))

    def _admit(self, queries: Sequence[Query]) -> None:
        """Take out the queries that may have no estimate. Of `parameters`, some may have one."""
        for query in queries:
            objection, result = self.precheck.objection(query), self.precheck.check(query)
            self.results[query.text] = result
            if objection is None:
                self._explain(query, result)
            elif query.keyword != "parameters":
                self.withheld[query.text] = objection
                self.queries = [other for other in self.queries if other != query]

    def _explain(self, query: Query, result: Result) -> None:
        if not result.settled:
            if not result.timed_out:
                self.doubts += result.notes[-1:]
        elif result.verdict == Verdict.CONDITIONAL:
            self._assume(result)
        elif result.functional_form and query.keyword:
            self.notes.append(
                "Identification rests on the families alone: the same graph with free tables fails."
            )
        elif result.conditions:
            self.provisos[result.query] = listing(result.conditions, _CONDITIONS)

    def _provided(self) -> Iterator[str]:
        """State each query's conditions. If something else is in doubt, say whose they are."""
        for query, conditions in self.provisos.items():
            start = f"The query {query} is identified" if self._is_doubtful() else "Identified"
            yield f"{start} provided that {conditions}."

    def _assume(self, result: Result) -> None:
        self.assumptions += [condition.text for condition in assumptions(result.typed_conditions)]

    def _unjustified(self, reason: str) -> UnjustifiedError:
        message = f"The model does not justify the method {self.method}: {reason}."
        asked = [query for query in self.queries if self.settings.explicit or not query.keyword]
        refused = [q for q in asked if self.precheck.check(q).verdict == Verdict.NOT_IDENTIFIED]
        if refused:
            message += f" No method would estimate {_listed(refused)}. {not_identified()}"
        elif other := methods.default(self.spec, self.queries, self.settings.seconds):
            message += f" Try --method {other}."
        return UnjustifiedError(message)

    def _likelihood(self, method: str, sample: Sample) -> tuple[Estimates, list[str]]:
        spec, settings = self.spec, self.settings
        model, fixed = numeric(spec, mle.leaves_out_mechanism(spec, method)), known_values(spec)[0]
        shown = []
        for query in self.queries:
            listed = dict(expectations.cells(spec, query) or ())
            free = (n for n in mle.reported(model, spec, query) if n not in (*listed, *fixed))
            shown += [*listed, *(name for name in free if self._passes(self.precheck, name))]
        if not settings.brief:
            taken = (*shown, *fixed, *self.withheld)
            shown += self._beside([name for name in model.named if name not in taken])
        if not shown:
            return Estimates("", {}), []
        estimator = mle.Estimator(spec, method, self.queries, imputations=settings.imputations)
        if settings.replicates:
            bootstrap.refuse_unfit(sample, settings.replicates)
        estimates, starts = estimator.fit(sample, settings.seed, thorough=self._is_doubtful())
        return self._resampled(estimates, sample, starts), shown

    def _resampled(
        self, whole: Estimates, sample: Sample, starts: Sequence[Floats] = ()
    ) -> Estimates:
        """Return the estimates with the bootstrap's intervals, if those were asked for."""
        spec, queries, settings = self.spec, self.queries, self.settings
        count, seed, seconds = settings.replicates, settings.seed, settings.seconds
        estimates = bootstrap.resampled(
            whole, spec, queries, sample, count, seed, settings.runner, starts, seconds
        )
        return bootstrap.without_one_cluster_intervals(estimates, spec, queries, sample, seconds)

    def _beside(self, names: list[str]) -> list[str]:
        """Return those of the named parameters that nobody asked for that can be shown too."""
        plain = [name for name in names if name in self.precheck.coefficients]
        if plain == names or self.precheck.follow_from_target(names):
            return names
        result = self.precheck.glance(self.precheck.read("parameters"))
        if result.verdict in (Verdict.IDENTIFIED, Verdict.GENERIC):
            return names
        if result.verdict == Verdict.LOCAL and not result.timed_out:
            own = {name: self.precheck.among(name, result) for name in names if name not in plain}
            self.results |= {name: result for name in own if own[name].verdict in _DOUBTFUL}
            return names
        return plain

    def _kept_beside(self) -> list[Query]:
        """Return the named parameters that nobody asked for that the complete cases give too."""
        spec, method, seconds = self.spec, "complete-case", self.settings.seconds
        shown = methods.weighted(spec, method, self.queries, seconds).numbers
        taken, kept = {*shown, *known_values(spec)[0], *self.withheld}, []
        for name in spec.parameters:
            if name in taken or not outcome_of(spec, name):
                continue
            query = self.precheck.read(name)
            result = self.precheck.glance(query)
            if result.timed_out:
                break
            is_identified = result.verdict in (Verdict.IDENTIFIED, Verdict.GENERIC)
            if is_identified and methods.is_weighted(spec, method, [query], seconds):
                kept.append(query)
        return kept

    def _weighted(self, method: str, sample: Sample) -> tuple[Estimates, list[str]]:
        estimator = methods.weighted(self.spec, method, self.queries, self.settings.seconds)
        estimates, shown, precheck = estimator(sample), [], None
        self.assumptions += [*estimates.assumptions, *estimator.assumptions]
        for label, estimate in estimates.values.items():
            question = estimator.unproved(label)
            if question is None:
                shown.append(label)
            elif math.isnan(estimate.estimate) and label in estimator.outside:
                self.withheld[label] = not_identified(question.using)
            else:
                precheck = precheck or Precheck(
                    question, self.settings.seconds, self.settings.varied
                )
                if self._passes(precheck, label):
                    shown.append(label)
        if self._is_doubtful() and method not in ROUTES:
            estimates = estimator(sample, thorough=True)
        rivalled = shown if estimates.converged else []
        return _without_rivalled_intervals(self._resampled(estimates, sample), rivalled), shown

    def _passes(self, precheck: Precheck, label: str) -> bool:
        is_parameter = label in numeric(self.spec).names
        result = precheck.parameter(label) if is_parameter else precheck.check(precheck.read(label))
        if result.verdict not in (Verdict.IDENTIFIED, Verdict.GENERIC):
            self.results[label] = result
        if result.verdict == Verdict.CONDITIONAL:
            self._assume(result)
        if result.verdict == Verdict.NOT_IDENTIFIED:
            self.withheld[label] = not_identified(precheck.question.using)
        return result.verdict != Verdict.NOT_IDENTIFIED

    def _is_doubtful(self) -> bool:
        return any(result.verdict in _DOUBTFUL for result in self.results.values())

    def _has_value(self, name: str, estimates: Estimates) -> bool:
        if not estimates.converged:
            self.withheld[name] = _UNSOLVED if self._is_weighted() else _NO_MAXIMUM
        elif not math.isfinite(estimates.values[name].estimate):
            self.withheld[name] = _OPEN
        return name not in self.withheld


def _with_design(errors: str, sample: Sample) -> str:
    return f"{errors}; by the design, {sample.survey.text}" if errors and sample.survey else errors


def _refuse_shared_names(regressions: Iterable[tuple[str, Names]]) -> None:
    """A regression's coefficients are named after its outcome alone."""
    causes: dict[str, Names] = {}
    for outcome, given in regressions:
        if causes.setdefault(outcome, given) != given:
            raise InputError(
                f"Two regressions of {outcome} would have coefficients of the same names. Fit one "
                "at a time."
            )


def _listed(queries: Sequence[Query]) -> str:
    return listing([query.text for query in queries])


def _without_rivalled_intervals(estimates: Estimates, shown: Sequence[str]) -> Estimates:
    """An interval around one root of the equations says nothing of another root."""
    rivalled = [
        name
        for name in shown
        if math.isfinite(estimates.values[name].estimate) and _solutions(estimates, [name])
    ]
    if not rivalled:
        return estimates
    note = f"The equations have several solutions, so there is no interval for {listing(rivalled)}."
    points = {name: Estimate(estimates.values[name].estimate) for name in rivalled}
    return replace(estimates.revised(points), notes=(*estimates.notes, note))


def _solutions(estimates: Estimates, names: Sequence[str]) -> list[OtherSolution]:
    """Return the other solutions that differ in what is shown, with nothing else in them."""

    def point(values: Mapping[str, float]) -> list[float]:
        return [values.get(name, math.nan) for name in names]

    points, kept = [point({name: e.estimate for name, e in estimates.values.items()})], []
    for solution in estimates.solutions:
        candidate = point(solution.values)
        if not any(np.allclose(candidate, other, 1e-4, 1e-6, equal_nan=True) for other in points):
            points.append(candidate)
            kept.append(replace(solution, values=dict(zip(names, candidate, strict=True))))
    return kept
