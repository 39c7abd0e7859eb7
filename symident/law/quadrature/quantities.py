"""The values of queries at given parameters, with what the delta method needs.

A sum over the model's law has the gradient E[g * score] + E[g']. Where covariates take their
values from the sample, each unit also has its own effect on the sum, which adds to the variance.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from symident.law.base import totals_in
from symident.law.quadrature.completions import Completions, distinct
from symident.law.quadrature.designs import ORIGIN
from symident.law.quadrature.expectations import Region, region_of
from symident.law.quadrature.joint import Evaluated, QuadratureLaw
from symident.law.quadrature.likelihood import Units
from symident.model.expressions import Event, Expr
from symident.numerics import quadrature
from symident.numerics.arrays import Floats
from symident.numerics.derivatives import Formula
from symident.numerics.jets import Differentiated

_FIRST_LEVEL = 2
_MOST_ROWS = 3_000_000
"""A sum is not refined beyond this many rows."""
_TOLERANCE = 1e-5
"""The change from one level to the next. The finer level's own error is far smaller."""
_UNSETTLED = 1e-3
"""A sum that still changes by this much has no value, as when a mean is infinite."""


class Numbers(NamedTuple):
    values: Floats
    gradients: Floats
    """A row for each quantity."""
    effects: Floats
    """For each quantity, its derivative in each unit's share. It has no columns if all are 0."""


class Quantities:
    """Expressions in parameters, probabilities and means, ready to evaluate at any parameters.

    The `units` give the law of covariates that have no family.
    """

    def __init__(
        self, model: QuadratureLaw, units: Units | None, expressions: Sequence[Expr]
    ) -> None:
        self.model, self.expressions = model, expressions
        self._estimands = [model.value(expr) for expr in expressions]
        self._places = {total: region_of(model, total) for total in totals_in(expressions)}
        events: dict[Region, dict[Event, None]] = {}
        for region, event in filter(None, self._places.values()):
            events.setdefault(region, {})[event] = None
        self._sums = {r: _Sum(model, units, r, list(within)) for r, within in events.items()}
        empirical = units is not None and any(region.covariates for region in events)
        self._width = model.size + (len(units) if units and empirical else 0)
        self.is_accurate = True

    def refine(self, theta: Floats) -> None:
        """Make each integral as fine as it needs to be here."""
        errors = [sums.refine(theta) for sums in self._sums.values()]
        self.is_accurate = not any(error > _UNSETTLED for error in errors)

    def at(self, theta: Floats) -> Numbers:
        """Return the expressions' values and derivatives at some parameters."""
        size, width = self.model.size, self._width
        numbers = {region: sums.at(theta, width) for region, sums in self._sums.items()}
        one = np.float64(1), np.zeros(width)
        totals = {
            total: numbers[place[0]][place[1]] if place else one
            for total, place in self._places.items()
        }
        point = Evaluated(totals, *self.model.shown(theta), width)
        results = [estimand(point) for estimand in self._estimands]
        vectors = np.array([vector for _, vector in results]).reshape(len(results), width)
        return Numbers(np.array([x for x, _ in results]), vectors[:, :size], vectors[:, size:])


class _Sum:
    """The sums of one integrand over one region, within each of some events."""

    def __init__(
        self, model: QuadratureLaw, units: Units | None, region: Region, events: list[Event]
    ) -> None:
        self.events, self.model = events, model
        self.shares: Floats = np.ones(1)
        self.which, values = None, {}
        if region.covariates:
            assert units is not None
            columns = [c for name in region.covariates for c in model.columns(name)]
            self.rows = np.arange(len(units))
            if region.samples:
                self.rows = np.flatnonzero(np.isin(units.values[ORIGIN], region.samples))
                units = units.take(self.rows)
            first, self.which = distinct([units.values[c] for c in columns], len(units))
            self.mass = float(units.shares.sum())
            self.shares = np.bincount(self.which, units.shares / self.mass).astype(float)
            values = {column: units.values[column][first] for column in columns}
        size = len(self.shares)
        values |= {name: np.full(size, float(x)) for name, x in region.at}
        for name, levels in set(events[0]).intersection(*events):
            if len(levels) == 1 and name in region.nodes:
                values[name] = np.full(size, float(levels[0]))
        active = {name: np.ones(size, bool) for name in region.nodes}
        settings = {
            name: {parent: np.array(x) for parent, x in pairs} for name, pairs in region.settings
        }
        self.completions = Completions(model, values, active, size, settings, region.integrand)
        self.integrand = Formula(region.integrand, model.index)
        self.diverges, self.margins = False, [Formula(x, model.index) for x in region.margins]
        self.level, self._done = _FIRST_LEVEL, (b"", 0)
        while self.level and self.completions.count(self.level + 1) > _MOST_ROWS // 10:
            self.level -= 1

    def refine(self, theta: Floats) -> float:
        """Move to finer levels until two agree. Return the last relative change."""
        change = 0.0 if self.completions.is_exact else np.inf
        while change > _TOLERANCE and self.level < quadrature.FINEST:
            if self.level and self.completions.count(self.level + 1) > 4 * _MOST_ROWS:
                break
            self.compute(theta)
            before = self.terms @ self.shares
            self.level += 1
            self.compute(theta)
            changes = np.abs(self.terms @ self.shares - before) / np.maximum(self.sizes, 1e-300)
            change = float(np.nan_to_num(changes, nan=np.inf).max())
        self.diverges = change > _UNSETTLED
        return change

    def compute(self, theta: Floats) -> None:
        if self._done == (theta.tobytes(), self.level):
            return
        self._done = theta.tobytes(), self.level
        self.terms = np.zeros((len(self.events), len(self.shares)))
        self.gradients = np.zeros((len(self.events), self.model.size))
        self.sizes = np.zeros(len(self.events))
        for part in self.completions.at(theta, self.level):
            rows, weights = part.rows, np.exp(part.log)
            integrand = self.integrand.on(rows.values).at(theta)
            gradients = part.scores() * integrand.value
            gradients[integrand.parameters] += integrand.scores(len(weights))
            shares = self.shares[rows.units][rows.owner]
            for k, event in enumerate(self.events):
                inside = weights
                for name, levels in event:
                    inside = inside * np.isin(rows.values[name], levels)
                terms = inside * integrand.value
                self.terms[k, rows.units] = np.add.reduceat(terms, rows.starts)
                self.sizes[k] += np.abs(terms) @ shares
                self.gradients[k] += gradients @ (inside * shares)

    def at(self, theta: Floats, width: int) -> dict[Event, Differentiated]:
        """Return each sum, with one vector of its gradient and then each unit's effect on it."""
        self.compute(theta)
        diverges = self.diverges or any(x.value(theta, {}) <= 0 for x in self.margins)
        sums: dict[Event, Differentiated] = {}
        for event, terms, gradient in zip(self.events, self.terms, self.gradients, strict=True):
            value, vector = np.float64(terms @ self.shares), np.zeros(width)
            vector[: len(gradient)] = gradient
            if self.which is not None:
                vector[len(gradient) + self.rows] = (terms[self.which] - value) / self.mass
            sums[event] = np.nan if diverges else value, vector
        return sums
