"""The log likelihood of what units show, with its exact gradient and Hessian.

A unit's density is a sum over its completions. Its score is the mean of their scores, and its
Hessian is the mean of their Hessians plus the variance of their scores (Louis 1982). A hidden
node with nothing seen below it sums to one, and is left out. Everything here is a mean over the
units, so that tolerances do not depend on how many there are.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from symident.data.sample import Sample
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

    @classmethod
    def of(cls, model: QuadratureLaw, sample: Sample) -> Self:
        """Return a sample's rows as they stand. Each must have some mass."""
        values, mass = model.values_of(sample), sample.mass
        shares = mass / mass.sum()
        squares = shares**2 / sample.counts
        return cls(values, shares, squares, sample.counts, sample.rows, sample.weights is not None)

    def __len__(self) -> int:
        return len(self.shares)

    def take(self, which: Ints | Bools) -> Self:
        values = {name: column[which] for name, column in self.values.items()}
        arrays = self.shares[which], self.squares[which], self.counts[which], self.numbers[which]
        return type(self)(values, *arrays, self.is_weighted)

    def merged(self) -> Self:
        """Return the same units, with equal rows made one."""
        first, which = distinct(list(self.values.values()), len(self))
        sums = (np.bincount(which, x) for x in (self.shares, self.squares, self.counts))
        shares, squares, counts = (x.astype(float) for x in sums)
        return replace(self.take(first), shares=shares, squares=squares, counts=counts)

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
        active = _needed(model, units) if active is None else active
        self.informed = [name for name, where in active.items() if where.any()]
        """The nodes whose density counts for some unit."""
        self.completions = Completions(
            model, units.values, active, len(units), closed_forms=closed_forms, exact=exact
        )

    def at(self, theta: Floats, level: int, detail: bool = False) -> Evaluation:
        """Evaluate with a level of quadrature. `detail` adds the metric and the units' terms."""
        size = self.model.size
        value, gradient = 0.0, np.zeros(size)
        variance, curvature, metric = np.zeros((3, size, size))
        every = np.zeros((size, len(self.units))) if detail else None
        logs = np.zeros(len(self.units))
        for part in self.completions.at(theta, level):
            rows, (unit_logs, posterior) = part.rows, part.posterior
            shares = self.units.shares[rows.units]
            value += np.float64(shares @ unit_logs)
            if not np.isfinite(value):
                break
            weights, scores = posterior * shares[rows.owner], part.scores()
            means = scores
            if len(shares) < len(weights):
                means = part.mean(scores)
                scores -= np.repeat(means, np.diff(rows.starts, append=len(weights)), axis=1)
                scores *= np.sqrt(weights)
                variance += scores @ scores.T
            gradient += means @ shares
            curvature += part.curvature(weights)
            if every is not None:
                metric += part.metric(weights)
                every[:, rows.units], logs[rows.units] = means, unit_logs
        return Evaluation(value, gradient, curvature + variance, curvature, metric, every, logs)


def available_cases(model: QuadratureLaw, units: Units) -> Likelihood:
    """Return the likelihood of each node where it and its parents are seen, which needs no sum.

    An indicator with a parent that can be hidden is left out, since those cases mislead about it.
    """
    spec, seen, active = model.spec, _seen(model, units), {}
    for name, factor in model.factors.items():
        parents = factor.node.parents
        if name not in spec.indicators or all(seen[parent].all() for parent in parents):
            here = np.logical_and.reduce([seen[other] for other in (name, *parents)])
            active[name] = here & model.can_respond(name, units.values)
    return Likelihood(model, units, active)


def _seen(model: QuadratureLaw, units: Units) -> dict[str, Bools]:
    blank = np.full(len(units), np.nan)
    return {n: ~np.isnan(units.values.get(model.columns(n)[0], blank)) for n in model.nodes}


def _needed(model: QuadratureLaw, units: Units) -> dict[str, Bools]:
    """Say for which units each node is seen, or lies above one that is."""
    needed = _seen(model, units)
    for name in reversed(model.factors):
        needed[name] = needed[name] & model.can_respond(name, units.values)
        for parent in model.parents[name]:
            needed[parent] = needed[parent] | needed[name]
    return {name: needed[name] for name in model.factors}
