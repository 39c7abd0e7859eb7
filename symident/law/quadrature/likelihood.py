"""The log likelihood of what units show, with its exact gradient and Hessian.

A unit's density is a sum over its completions. Its score is the mean of their scores, and its
Hessian is the mean of their Hessians plus the variance of their scores (Louis 1982). A hidden
node with nothing seen below it sums to one, and is left out. Everything here is a mean over the
units, so that tolerances do not depend on how many there are.

Where a sample holds only selected units, the probability of selection is a sum of the same kind.
It enters as a further row, with minus the share of the units that it divides.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from symident.data.sample import Sample
from symident.data.survey import Survey, sandwich
from symident.law.quadrature import designs
from symident.law.quadrature.completions import Completions, distinct
from symident.law.quadrature.joint import QuadratureLaw
from symident.numerics.arrays import Bools, Columns, Floats, Ints


@dataclass(frozen=True, eq=False)
class Units:
    """The rows of a sample, each of which stands for some units."""

    values: Columns
    shares: Floats
    """Each one's part of the whole mass."""
    squares: Floats
    """The sum of the squared shares of the units that it stands for."""
    counts: Floats
    numbers: Ints
    """Where each first occurs in the user's data."""
    is_weighted: bool
    """Whether there are weights, strata or clusters, so that every variance is a sandwich."""
    survey: Survey | None = None

    @classmethod
    def of(cls, model: QuadratureLaw, sample: Sample) -> Self:
        """Return a sample's rows as they stand. Each must have some mass."""
        values, mass = model.values_of(sample), sample.mass
        if sample.origin is not None and sample.weights is not None:
            # Weights are relative within a sample, and say nothing of its size beside another.
            sizes, masses = (np.bincount(sample.origin, x) for x in (sample.counts, mass))
            mass = mass * sizes[sample.origin] / masses[sample.origin]
        shares = mass / mass.sum()
        squares = shares**2 / sample.counts
        is_weighted = sample.weights is not None or sample.survey is not None
        return cls(values, shares, squares, sample.counts, sample.rows, is_weighted, sample.survey)

    def __len__(self) -> int:
        return len(self.shares)

    def take(self, which: Ints | Bools) -> Self:
        values = {name: column[which] for name, column in self.values.items()}
        arrays = self.shares[which], self.squares[which], self.counts[which], self.numbers[which]
        survey = self.survey and self.survey.take(which, len(self))
        return type(self)(values, *arrays, self.is_weighted, survey)

    def merged(self) -> Self:
        """Return the same units, with equal rows made one."""
        first, which = distinct(list(self.values.values()), len(self))
        sums = (np.bincount(which, x) for x in (self.shares, self.squares, self.counts))
        shares, squares, counts = (x.astype(float) for x in sums)
        survey = self.survey and self.survey.merged(which, self.shares)
        kept = replace(self, survey=None).take(first)
        return replace(kept, shares=shares, squares=squares, counts=counts, survey=survey)

    def covariance(self, influence: Floats) -> Floats:
        """Return the sandwich from influences, which have a column for one unit of each row."""
        return sandwich(influence, self.shares, self.squares, self.survey)

    @property
    def df(self) -> float:
        """The degrees of freedom of `covariance`, for `Estimate.wald`."""
        return self.survey.df if self.survey else np.inf

    def resampled(self, size: int, rng: np.random.Generator) -> "Units":
        """Return a simple random sample from the law that these units stand for."""
        n = rng.multinomial(size, self.shares / self.shares.sum()).astype(float)
        return Units(self.values, n / size, n / size**2, n, self.numbers, False).take(n > 0)

    @property
    def total(self) -> float:
        """The number of units."""
        return float(self.counts.sum())


@dataclass(frozen=True, eq=False)
class Evaluation:
    value: float
    gradient: Floats
    hessian: Floats
    curvature: Floats
    """The Hessian if nothing were hidden, which is that of EM's objective. What a closed form
    has removed stays hidden."""
    metric: Floats
    scores: Floats | None
    """A column for each unit."""
    logs: Floats
    """Each unit's log density."""


class Likelihood:
    def __init__(
        self,
        model: QuadratureLaw,
        units: Units,
        active: Mapping[str, Bools] | None = None,
        closed_forms: bool = True,
        exact: frozenset[str] = frozenset(),
    ) -> None:
        """`active` says for which units each node's density counts, if not wherever it matters.

        Without `closed_forms`, every hidden value is filled in, as EM needs. `exact` names the
        normal nodes whose variance may be 0.
        """
        self.model, self.units = model, units
        values, self._divided, self._divisors = units.values, np.zeros(0, int), np.zeros(0, int)
        if active is None:
            values, self._divided, self._divisors = _with_selections(model, units)
            active = _needed(model, values)
        self.size = int(self._divisors.max(initial=len(units) - 1)) + 1
        """The number of rows: the units', and then the probabilities of selection."""
        self.informed = [name for name, where in active.items() if where.any()]
        """The nodes whose density counts for some unit."""
        self.completions = Completions(
            model, values, active, self.size, closed_forms=closed_forms, exact=exact
        )

    @property
    def is_selected(self) -> bool:
        return bool(self._divided.size)

    @property
    def shares(self) -> Floats:
        """The weight of each row's logarithm."""
        shares = self.units.shares
        if not self.is_selected:
            return shares
        signed = -np.bincount(self._divisors, shares[self._divided]).astype(float)
        signed[: len(shares)] = shares
        return signed

    def impossible(self, theta: Floats) -> Bools:
        """Mark the units that a structural zero rules out."""
        marks = np.zeros(self.size, bool)
        for part in self.completions.at(theta, 0, gradients=False):
            marks[part.rows.units] = np.isneginf(np.maximum.reduceat(part.log, part.rows.starts))
        return marks[: len(self.units)]

    def at(self, theta: Floats, level: int, detail: bool = False) -> Evaluation:
        """Evaluate with a level of quadrature. `detail` adds the metric and the units' terms."""
        size = self.model.size
        value, gradient = 0.0, np.zeros(size)
        variance, curvature, metric = np.zeros((3, size, size))
        every = np.zeros((size, self.size)) if detail else None
        logs, signed = np.zeros(self.size), self.shares
        for part in self.completions.at(theta, level):
            rows, (unit_logs, posterior) = part.rows, part.posterior
            shares = signed[rows.units]
            value += np.float64(shares @ unit_logs)
            if not np.isfinite(value):
                break
            weights, scores = posterior * shares[rows.owner], part.scores()
            means = scores
            if len(shares) < len(weights):
                means = part.mean(scores)
                scores -= np.repeat(means, np.diff(rows.starts, append=len(weights)), axis=1)
                scores *= np.sqrt(np.abs(weights))
                variance += (scores * np.sign(weights) if self.is_selected else scores) @ scores.T
            gradient += means @ shares
            curvature += part.curvature(weights)
            if every is not None:
                metric += part.metric(np.abs(weights))
                every[:, rows.units], logs[rows.units] = means, unit_logs
        every, logs = None if every is None else self._of_units(every), self._of_units(logs)
        return Evaluation(value, gradient, curvature + variance, curvature, metric, every, logs)

    def scores(self, theta: Floats, level: int) -> Floats:
        """Return just the units' scores, a column for each."""
        every = np.zeros((self.model.size, self.size))
        for part in self.completions.at(theta, level):
            every[:, part.rows.units] = part.mean(part.scores())
        return self._of_units(every)

    def _of_units(self, terms: Floats) -> Floats:
        """Return each unit's term less that of its selection. The rows are on the last axis."""
        terms[..., self._divided] -= terms[..., self._divisors]
        return terms[..., : len(self.units)]


def available_cases(model: QuadratureLaw, units: Units) -> Likelihood:
    """Return the likelihood of each node where it and its parents are seen, which needs no sum.

    An indicator with a parent that can be hidden is left out, since those cases mislead about it.
    So is a node where it selects the sample, or is set.
    """
    spec, seen, active = model.spec, _seen(model, units.values), {}
    fixed = designs.rows_under(spec, units.values, with_given=True)
    for name, factor in model.factors.items():
        parents = factor.node.parents
        if name not in spec.indicators or all(seen[parent].all() for parent in parents):
            here = np.logical_and.reduce([seen[other] for other in (name, *parents)])
            active[name] = (
                here & model.can_respond(name, units.values) & ~fixed.get(name, np.False_)
            )
    return Likelihood(model, units, active)


def _with_selections(model: QuadratureLaw, units: Units) -> tuple[Columns, Ints, Ints]:
    """Return the units, and after them a row for each condition under which some were selected.

    Also return which units were selected, and the row of each one's condition.
    """
    values, size = dict(units.values), len(units)
    divided, divisors = np.zeros(0, int), np.zeros(0, int)
    for k, design in enumerate(model.spec.samples):
        own = np.flatnonzero(units.values[designs.ORIGIN] == k)
        if not (design.given and own.size):
            continue
        names = designs.conditioned_on(model.spec, design, model.unrestricted)
        kept = [designs.ORIGIN, *(c for name in names for c in model.columns(name))]
        first, which = distinct([units.values[column][own] for column in kept], len(own))
        for column, numbers in units.values.items():
            added = numbers[own[first]] if column in kept else np.full(len(first), np.nan)
            values[column] = np.r_[values[column], added]
        divided, divisors = np.r_[divided, own], np.r_[divisors, size + which]
        size += len(first)
    return values, divided, divisors


def _seen(model: QuadratureLaw, values: Columns) -> dict[str, Bools]:
    blank = np.full(len(next(iter(values.values()))), np.nan)
    return {n: ~np.isnan(values.get(model.columns(n)[0], blank)) for n in model.nodes}


def _needed(model: QuadratureLaw, values: Columns) -> dict[str, Bools]:
    """Say for which units each node is seen, or lies above one that is."""
    needed, is_set = _seen(model, values), designs.rows_under(model.spec, values)
    for name in reversed(model.factors):
        needed[name] = needed[name] & model.can_respond(name, values) & ~is_set.get(name, np.False_)
        for parent in model.parents[name]:
            needed[parent] = needed[parent] | needed[name]
    return {name: needed[name] for name in model.factors}
