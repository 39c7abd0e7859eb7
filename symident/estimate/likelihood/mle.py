"""Maximum likelihood for any categorical or parametric model, and the usual comparisons.

| Method | What it maximises |
|---|---|
| `mle` | the likelihood of all that is seen, with sums and adaptive quadrature over the rest |
| `em` | the same, by EM with fractional imputation (Kim 2011), finished by Newton's steps |
| `ignorable` | the likelihood of the seen values, with the mechanism left out |
| `complete-case` | that of the units with nothing missing |
| `multiple-imputation` | that of data imputed from the model, pooled by Rubin's rules |
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress, islice

import numpy as np

from symident.data.missingness import never_together
from symident.data.sample import Sample
from symident.errors import InputError
from symident.estimate import few_rows
from symident.estimate.estimates import CRITICAL, Estimate, Estimates, OtherSolution, in_range
from symident.estimate.justification import ignorable, without_mechanism
from symident.estimate.likelihood import constraints, diagnostics, imputation, maxima
from symident.estimate.likelihood.goodness import goodness_of_fit
from symident.estimate.likelihood.objective import Iterate, Objective
from symident.estimate.likelihood.profiles import MAX_WALKS, Profiles
from symident.estimate.likelihood.uncertainty import DeltaEstimates, Uncertainty
from symident.estimate.space import known_values, space
from symident.law.quadrature import conjugacy, expectations
from symident.law.quadrature.contrasts import Contrasts
from symident.law.quadrature.joint import QuadratureLaw, numeric
from symident.law.quadrature.likelihood import Likelihood, Units
from symident.law.quadrature.quantities import Numbers, Quantities
from symident.model import independence
from symident.model.expressions import Expr, Parameter
from symident.model.queries import Query
from symident.model.spec import Spec
from symident.numerics.arrays import Floats

COMPARISONS = ("ignorable", "complete-case")
"""These leave the mechanism out. The oracle's model has none."""
METHODS = ("mle", "em", *COMPARISONS, "multiple-imputation", "oracle")

Seed = int | Sequence[int]

_MOST_SOLUTIONS = 7


@dataclass(frozen=True, eq=False)
class _Mode:
    point: Iterate
    uncertainty: Uncertainty
    numbers: Numbers
    reading: DeltaEstimates
    gap: float
    """How far its mean log likelihood is below the best."""
    scale: float
    """The `Uncertainty.scale` of the best."""

    @property
    def left(self) -> float:
        """The share of a 5% test's critical value that the gap leaves. Below 0, it is rejected."""
        return 1 - 2 * max(self.gap, 0) / self.scale / CRITICAL**2

    def conditional(self, mass: float) -> float | None:
        """Return the log likelihood of so many units without the covariates' tables, if any."""
        model, units = self.uncertainty.objective.likelihood.model, self.uncertainty.units
        if not (names := model.tabled_covariates):
            return None
        logs = model.log_density(names, self.point.theta, units.values, len(units))[0]
        return mass * float(self.point.log - units.shares @ logs)


class Estimator:
    """One of the `METHODS`, a model and its queries, ready for any number of samples.

    The model must have a likelihood, and a value for each thing that it knows. With `parameters`,
    every parameter is reported too, before the queries. `at_random` leaves the mechanism out
    whatever the method. With 0 `imputations`, their number is chosen.
    """

    def __init__(
        self,
        spec: Spec,
        method: str,
        queries: Sequence[Query],
        parameters: bool = True,
        *,
        at_random: bool = False,
        imputations: int = 0,
    ) -> None:
        self.method, self.imputations = method, imputations
        self.is_comparison = at_random or leaves_out_mechanism(spec, method)
        self.model = model = numeric(spec, self.is_comparison)
        model.refuse_if_large()
        told = without_mechanism(spec) if self.is_comparison else spec
        fixed, equations = known_values(told)
        self.space, self.equations = space(model, fixed), [gap for _, gap in equations]
        restrictions = constraints.binding(told)
        self.contrasts = Contrasts(model, restrictions) if restrictions else None
        self.inequalities = constraints.open_inequalities(model, told, fixed)
        self.expressions: dict[str, Expr] = {name: Parameter(name) for name in model.names}
        self.names = list(model.names) if parameters else []
        for query in queries:
            for label, expr in reported(model, spec, query).items():
                self.expressions.setdefault(label, expr)
                if label not in self.names:
                    self.names.append(label)

    def fit(
        self,
        sample: Sample,
        seed: Seed = 0,
        *,
        thorough: bool = False,
        starts: Sequence[Floats] = (),
        test: bool = True,
    ) -> tuple[Estimates, list[Floats]]:
        """Return the estimates, and starts for a fit to similar data, if there are good ones.

        A quantity that the data leave undetermined, or infinite, has the estimate NaN and a note.
        `thorough` tries many more starts. Without `test`, there is no goodness of fit, the errors
        hold a boundary fixed, and the imputations are few.
        """
        if self.method == "multiple-imputation":
            estimates, starts = self._imputed(sample, seed, thorough, test), []
        else:
            if self.method == "complete-case":
                sample = _complete_cases(self.model.spec, sample)
            estimates, starts = self._fit(sample, seed, thorough, starts, test)
        if test and self.inequalities and estimates.converged:
            asked = {name: self.expressions[name] for name in estimates.values}
            with np.errstate(all="ignore"):
                ranges = constraints.ranges(
                    self.space, self._units(sample), self.inequalities, asked
                )
            values = {n: in_range(e, None, ranges[n]) for n, e in estimates.values.items()}
            estimates = replace(estimates, values=values)
        return estimates, list(starts)

    def _units(self, sample: Sample) -> Units:
        return Units.of(self.model, sample.take(sample.mass > 0)).merged()

    def _objective(self, sample: Sample) -> Objective:
        units = self._units(sample)
        equations, limits = None, constraints.limits(self.space, units, self.inequalities)
        if self.equations or self.contrasts:
            equations = constraints.Equations(self.model, units, self.equations, self.contrasts)
        likelihood = Likelihood(self.model, units, closed_forms=self.method != "em")
        return Objective(likelihood, self.space, equations, limits)

    def imputed(
        self, sample: Sample, seed: Seed, thorough: bool = False
    ) -> tuple[Floats, Iterator[Sample]]:
        """Return the likelihood's maximum, and ever more completed copies of the sample."""
        same, rng = np.random.default_rng(seed).spawn(2)
        objective = self._objective(sample)
        top = maxima.maxima(objective, same, thorough=thorough)[0]
        return top.u, imputation.completed(objective, top, sample, rng)

    def _imputed(self, sample: Sample, seed: Seed, thorough: bool, test: bool) -> Estimates:
        seen, starts = self._fit(sample, seed, thorough, test=test)
        if not seen.converged:
            return seen
        is_plain = sample.weights is None and sample.survey is None
        is_plain &= not (self.equations and self.model.empirical)
        with np.errstate(all="ignore"):
            top, samples = self.imputed(sample, seed, thorough)
            pooled = imputation.pooled(
                samples,
                lambda complete: self._fit(complete, seed, starts=[top])[0],
                seen,
                is_regular=bool(starts) and is_plain and not seen.has_rivals,
                count=self.imputations if test else imputation.ROUGH,
            )
        return replace(pooled, values=self._in_range(pooled.values))

    def _fit(
        self,
        sample: Sample,
        seed: Seed,
        thorough: bool = False,
        starts: Sequence[Floats] = (),
        test: bool = False,
    ) -> tuple[Estimates, list[Floats]]:
        # A stream apart from that of `simulate`, which may have made the data with this seed.
        model, rng = self.model, np.random.default_rng(seed).spawn(1)[0]
        with np.errstate(all="ignore"):
            objective, em = self._objective(sample), self.method == "em"
            units = objective.likelihood.units
            quantities = Quantities(model, units, list(self.expressions.values()))
            tops = maxima.maxima(objective, rng, em=em, thorough=thorough, starts=starts)
            exact = conjugacy.exact_measures(model, tops[0].theta, units.values)
            if exact and not objective.likelihood.completions.is_exact:
                objective = replace(objective, likelihood=Likelihood(model, units, exact=exact))
                tops = maxima.maxima(objective, rng, starts=[top.u for top in tops])
            point = tops[0]
            quantities.refine(point.theta)
            best = self._mode(objective, quantities, point)
            modes = [best, *(self._mode(objective, quantities, top, best) for top in tops[1:])]
            chosen = [list(self.expressions).index(name) for name in self.names]
            failure = diagnostics.failure(best.point, best.uncertainty)
            tested = test and not failure and not self.is_comparison
            tested = tested and not never_together(model.spec, sample)  # A note says it better.
            goodness = None
            if tested and not units.survey:
                goodness = goodness_of_fit(
                    best.uncertainty, np.random.default_rng(seed).spawn(3)[2]
                )
            rivals = _different([mode for mode in modes if mode.left > 0], chosen)[1:]
            if failure:
                values = dict.fromkeys(self.expressions, Estimate(np.nan))
                errors, notes = "", [failure]
            else:
                values, errors, notes = self._intervals(best, rivals, quantities, test)
            if tested and units.survey:
                notes.append("There is no test of fit, since it would need independent units.")
            lacking = []
            if test and not failure:
                marked = few_rows.understated(best.uncertainty, quantities, best.numbers)
                lacking = [name for name in compress(values, marked) if name in self.names]
            if lacking:
                values |= {name: Estimate(values[name].estimate) for name in lacking}
                notes.append(few_rows.note(lacking))
        others, mass = _others(modes, chosen, units.total), float(sample.counts.sum())
        solutions = []
        for mode in others:
            named = dict(zip(self.names, mode.reading.values[chosen].tolist(), strict=True))
            solutions.append(
                OtherSolution(named, mass * float(mode.point.log), mode.conditional(mass))
            )
        source = "sandwich" if best.uncertainty.is_sandwich else "observed information"
        estimates = Estimates(
            self.method,
            {},
            best.reading.covariance[np.ix_(chosen, chosen)],
            errors=source + errors,
            log_likelihood=None if failure else float(mass * point.log),
            conditional_log_likelihood=None if failure else best.conditional(mass),
            covariates=model.tabled_covariates,
            converged=not failure,
            notes=tuple(notes),
            solutions=tuple(solutions),
            has_rivals=bool(rivals),
            is_irregular=bool(best.uncertainty.edges) or few_rows.has_flat_sample(best.uncertainty),
            goodness_of_fit=goodness,
            allowances=dict.fromkeys(lacking, np.nan),
        ).revised({name: values[name] for name in self.names})
        near = [mode for mode in others if mass * mode.gap < maxima.REPORTED_GAP]
        regular = not (failure or best.uncertainty.flat.size or objective.has_inequalities)
        return estimates, [mode.point.u for mode in (best, *near)] if regular else []

    def _mode(
        self, objective: Objective, asked: Quantities, point: Iterate, best: _Mode | None = None
    ) -> _Mode:
        uncertainty = Uncertainty(objective, point)
        numbers = asked.at(point.theta)
        reading = self._read(uncertainty, numbers)
        if point.is_shoulder:
            values = numbers.values
            reading = reading.without(np.ones(len(values), bool))._replace(values=values)
        is_open = point.converged and np.isnan(reading.values).any()
        nearby = uncertainty.along_ridge() if is_open else None
        if nearby:
            # A quantity may be at its extreme on a ridge, and so have no gradient just here.
            there = self._read(nearby, asked.at(nearby.point.theta))
            reading = reading.without(np.isnan(there.values))
        if best is None:
            return _Mode(point, uncertainty, numbers, reading, 0.0, uncertainty.scale())
        return _Mode(point, uncertainty, numbers, reading, best.point.log - point.log, best.scale)

    def _read(self, uncertainty: Uncertainty, numbers: Numbers) -> DeltaEstimates:
        plain = {self.model.names[k] for k in self.space.free[~self.space.bounded]}
        has_unit = [isinstance(e, Parameter) and e.name in plain for e in self.expressions.values()]
        return uncertainty.read(numbers, np.array(has_unit, bool))

    def _intervals(
        self, best: _Mode, rivals: list[_Mode], asked: Quantities, widen: bool
    ) -> tuple[dict[str, Estimate], str, list[str]]:
        """Return the estimates, the words for how their intervals were widened, and the notes.

        Each interval spans every point found that a likelihood ratio test would not reject.
        """
        top, df = best.uncertainty, best.uncertainty.units.df
        weak = top.weak(best.numbers) & ~np.isnan(np.diag(best.reading.covariance))
        values = self._normal(best.reading, 1.0, df)
        notes = list(diagnostics.notes(top, list(self.expressions), best.reading, weak))
        notes += diagnostics.accuracy(top, asked)
        if not widen:
            return values, "", notes
        notes += diagnostics.rivals(
            [top.units.total * mode.gap for mode in rivals if not mode.point.is_shoulder]
        )
        profiles = Profiles(top)
        ways = list(islice(profiles.ways(), MAX_WALKS + 1))
        # With nothing to sum over, a boundary in one row of a table tells nothing of the others.
        if ways[MAX_WALKS:] and not top.objective.likelihood.completions.hidden:
            ways = []
        if weak.any():
            ways += islice(profiles.weak_ways(), MAX_WALKS + 1)
        for shoulder in (mode.point for mode in rivals if mode.point.is_shoulder):
            ways += profiles.towards(shoulder.u)
        if ways[MAX_WALKS:]:
            notes.append(
                f"The fit has over {MAX_WALKS} boundaries or nearly flat directions, too many for "
                "its information to give standard errors."
            )
            return {name: Estimate(value.estimate) for name, value in values.items()}, "", notes
        is_regular = not (ways or rivals)
        if not weak.any():
            ways += profiles.skewed_ways(asked, best.reading)
        stops = [self._normal(mode.reading, mode.left, df) for mode in rivals]
        for uncertainty, left in (stop for way in ways for stop in profiles.walk(way)):
            reading = self._read(uncertainty, asked.at(uncertainty.point.theta))
            stops.append(self._normal(reading, left, df))
        if not stops:
            return values, "", notes
        wider = {name: _spanning(values[name], [stop[name] for stop in stops]) for name in values}
        if is_regular:
            wider = {name: replace(wider[name], se=values[name].se) for name in values}
            return wider, "; the intervals follow the profile likelihood", notes
        return wider, ", widened to profile-likelihood intervals", notes

    def _normal(self, reading: DeltaEstimates, share: float, df: float) -> dict[str, Estimate]:
        """Return normal intervals, from a share of each variance."""
        parts = zip(self.expressions, reading.values, np.diag(reading.covariance), strict=True)
        return self._in_range({name: Estimate.wald(x, share * v, df) for name, x, v in parts})

    def _in_range(self, values: Mapping[str, Estimate]) -> dict[str, Estimate]:
        entries = dict.fromkeys(self.model.names[len(self.model.named) :], (0.0, 1.0))
        limits = self.space.ranges | entries
        return {n: in_range(e, self.expressions[n], limits.get(n)) for n, e in values.items()}


def leaves_out_mechanism(spec: Spec, method: str) -> bool:
    return method in COMPARISONS or (method == "multiple-imputation" and ignorable(spec))


def reported(model: QuadratureLaw, spec: Spec, query: Query) -> dict[str, Expr]:
    """Return a query's numbers. A law with no list of them is given by its parameters."""
    cells = expectations.cells(spec, query)
    if cells is not None:
        return dict(cells)
    nodes = independence.closure(model.parents, query.nodes)
    if query.is_table:
        given = {name for name, _ in getattr(query.cells[0][1], "given", ())}
        nodes = set(model.bearing(set(query.nodes) - given, given))
    positions = sorted({k for name in nodes for k in model.owners.get(name, ())})
    return {model.names[k]: Parameter(model.names[k]) for k in positions}


def _spanning(normal: Estimate, stops: list[Estimate]) -> Estimate:
    """Return the interval that spans all of these. The error grows as its longer arm does."""
    ends = np.array(
        [x for e in (normal, *stops) for x in (e.estimate, e.lower, e.upper) if x is not None]
    )
    if not np.isfinite(ends).all() or np.ptp(ends) <= 1e-7 * np.abs(ends).max():
        return Estimate(normal.estimate)
    low, high = float(ends.min()), float(ends.max())
    if normal.se is None or normal.lower is None or normal.upper is None:
        return Estimate(normal.estimate, None, low, high)
    before = max(normal.estimate - normal.lower, normal.upper - normal.estimate)
    after = max(normal.estimate - low, high - normal.estimate)
    return Estimate(normal.estimate, normal.se * after / before, low, high)


def _complete_cases(spec: Spec, sample: Sample) -> Sample:
    seen = [sample.values[name] != 1 - spec.nodes[name].seen for name in spec.indicators]
    complete = np.logical_and.reduce([sample.mass > 0, *seen])
    if not complete.any():
        raise InputError("No unit has every variable seen, so there are no complete cases.")
    return sample.take(complete)


def _others(modes: list[_Mode], chosen: list[int], size: float) -> list[_Mode]:
    """Return the further maxima that are nearly as high, or else the next isolated one."""
    sound = [m for m in modes[1:] if m.point.converged and m.point.is_accurate]
    others = _different([modes[0], *sound], chosen)[1:]
    near = [mode for mode in others if size * mode.gap < maxima.REPORTED_GAP]
    isolated = [mode for mode in others if not mode.uncertainty.flat.size]
    return near[:_MOST_SOLUTIONS] or isolated[:1]


def _different(modes: list[_Mode], chosen: list[int]) -> list[_Mode]:
    """Drop each maximum that an earlier one equals in all that is reported."""
    kept: list[_Mode] = []
    for mode in modes:
        if all(_differ(mode.reading, earlier.reading, chosen) for earlier in kept):
            kept.append(mode)
    return kept


def _differ(a: DeltaEstimates, b: DeltaEstimates, chosen: list[int]) -> bool:
    errors = np.nan_to_num(np.sqrt(np.fmin(np.diag(a.covariance), np.diag(b.covariance))))
    slack = np.where(errors > 0, np.minimum(0.05 * errors, 1e-2 * np.abs(a.values) + 1e-3), 1e-4)
    only_one = np.isnan(a.values) & ~np.isnan(b.values)
    return bool(((np.abs(a.values - b.values) > slack) | only_one)[chosen].any())
