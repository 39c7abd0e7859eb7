"""Estimates from the checker's derivation: a route for each query, and one sandwich for all."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from symident.data.sample import Sample
from symident.errors import UnjustifiedError
from symident.estimate import justification
from symident.estimate.calibration import roots
from symident.estimate.calibration.bridges import Bridged
from symident.estimate.calibration.gmm import NoRootError
from symident.estimate.calibration.routes import Calibrated, CalibratedEffects, Mechanism
from symident.estimate.causal.effects import Effects
from symident.estimate.estimates import Estimate, Estimates
from symident.estimate.functionals import parts_of
from symident.estimate.observational import CompleteCases, Observational, WholeSample
from symident.estimate.precheck import read_question
from symident.estimate.route import Answer, Asked, Route
from symident.estimate.rows import Rows
from symident.estimate.stacked import Fitted, Stack
from symident.estimate.weighted import Weighted
from symident.estimate.weights import heavy_weights
from symident.estimate.weights.weighting import Weights
from symident.model.constructs import Construct, in_words, used
from symident.model.names import listing
from symident.model.queries import Query
from symident.model.query_reader import read_query
from symident.model.question import Question
from symident.model.spec import Spec
from symident.results import Verdict

ROUTES: Mapping[str, Sequence[type[Route]]] = {
    "complete-case": [CompleteCases],
    "aipw": [Effects],
    "ipw": [Observational, Effects, WholeSample, CompleteCases],
    "gmm": [Bridged, Mechanism, Calibrated, CalibratedEffects],
}
"""For each method, in the default's order, the routes to try. The first that applies is taken."""


class Derived(Weighted):
    def __init__(
        self,
        spec: Spec,
        queries: Sequence[Query],
        method: str,
        seconds: float = math.inf,
        kinds: Sequence[type[Route]] = (),
    ) -> None:
        """The routes are the method's own, unless other `kinds` are given."""
        super().__init__(spec)
        self.method = method
        self.routes: list[Route] = []
        for query in queries:
            parts = [read_query(spec, text) for text in parts_of(spec, query)]
            self.routes += [
                _route(Asked(spec, each, method, seconds), kinds) for each in parts or [query]
            ]
            if parts:
                self.notes.append(f"{query.text} is described by {listing(x.text for x in parts)}.")
        for route in self.routes:
            self.numbers |= route.numbers
            self.regressions += route.regressions
            self.ranges = {**self.ranges, **route.ranges}
            self.assumptions += [*route.asked.assumed, *route.assumptions]

    def unproved(self, label: str) -> Question | None:
        if any(label in route.unproved for route in self.routes):
            return read_question(self.spec, "parameters")
        return None

    def __call__(self, sample: Sample, thorough: bool = False) -> Estimates:
        rows = Rows.read(self.spec, sample)
        rows.refuse_distant()
        try:
            return roots.reviewed(self._estimates, Stack(rows))
        except NoRootError as error:
            unsolved = dict.fromkeys(self.numbers, Estimate(np.nan))
            return Estimates(self.method, unsolved, converged=False, notes=(str(error),))

    def _estimates(self, stack: Stack) -> tuple[Estimates, dict[str, Fitted]]:
        rows = stack.rows
        answers = [route.fit(stack) for route in self.routes]
        numbers = {label: x for answer in answers for label, x in answer.numbers.items()}
        weights = [each for answer in answers for each in answer.weights]
        models = [model for each in weights for model in each.models]
        sources: list[Answer | Weights] = [*weights, *answers]
        notes = [note for each in sources for note in each.notes]
        if named := [model.description for model in models if not model.assumptions]:
            notes.append(f"In the weights, {'; '.join(dict.fromkeys(named))}.")
        influence = stack.influence(list(numbers.values()))
        covariance = rows.covariance(influence)
        overlaps = [x for each in weights for x in each.overlaps]
        overlaps += [x for answer in answers for x in answer.overlaps]
        tails = heavy_weights.tails(overlaps, influence)
        # A number that the equations leave open must not spread its NaN to the others.
        is_open = ~np.isfinite(np.diag(covariance))
        covariance[is_open] = covariance[:, is_open] = 0
        values = np.where(is_open, np.nan, [float(x) for x in numbers.values()])
        errors = " and ".join(sorted({answer.errors for answer in answers}))
        estimates = self._delta(
            dict(zip(numbers, zip(values, np.eye(len(values)), strict=True), strict=True)),
            covariance,
            errors + (", with every fitted model" if models or overlaps else ""),
            [*notes, *heavy_weights.notes(tails)],
            heavy_weights.allowance(tails, len(numbers))
            + covariance * roots.growth(stack, numbers),
            df=rows.df,
        )
        estimates = replace(
            estimates,
            assumptions=tuple(x for each in sources for x in each.assumptions),
            converged=all(answer.converged for answer in answers),
            goodness_of_fit=next((answer.test for answer in answers if answer.test), None),
        )
        return estimates, numbers


def _route(asked: Asked, kinds: Sequence[type[Route]]) -> Route:
    """Return the first route that applies, or raise the reason of the first that might have."""
    spec, query = asked.spec, asked.query
    if asked.declared.verdict == Verdict.NOT_IDENTIFIED and query.keyword != "parameters":
        raise UnjustifiedError(f"{query.text} is not identified")
    constructs = used(spec, query)
    if justification.are_surely_seen(spec):
        constructs &= ~Construct.ZERO
    reasons, unsuited = [], []
    for kind in kinds or ROUTES[asked.method]:
        if not kind.is_for(asked):
            continue
        if beyond := constructs & ~kind.understands:
            unsuited.append(f"it does not allow for {in_words(beyond)}")
            continue
        try:
            return kind(asked)
        except UnjustifiedError as error:
            reasons.append(str(error))
    if asked.method == "gmm" and spec.distributions and not asked.may_assume:
        with suppress(UnjustifiedError):
            return _route(replace(asked, may_assume=True, assumed=[]), kinds)
    raise UnjustifiedError([*reasons, *unsuited, "it does not apply"][0])
