"""Completed rows, grouped by the unit that they complete, and their densities."""

from collections.abc import Iterator, Mapping
from functools import cached_property

import numpy as np

from symident.law.quadrature.factors import BoundTable, Factor, TableAt
from symident.law.quadrature.joint import QuadratureLaw
from symident.numerics.arrays import Columns, Floats, Ints
from symident.numerics.derivatives import BoundFormula, FormulaAt

Settings = Mapping[str, Columns]
"""For some nodes, the one value at which an intervention holds each of some parents."""


class Completed:
    def __init__(
        self, model: QuadratureLaw, units: Ints, owner: Ints, offset: Floats, values: Columns
    ) -> None:
        """`owner` is each row's place among `units`, and `offset` its log weight in the sum."""
        self.model, self.units, self.owner, self.offset = model, units, owner, offset
        self.values = values
        self.starts = np.flatnonzero(np.diff(owner, prepend=-1))
        self.drawn: frozenset[str] = frozenset()
        """The nodes whose values were placed by their own law, so that the weights hold it."""
        self.terms: list[tuple[str, Ints | slice, BoundFormula | BoundTable]] = []
        self.with_zeros: dict[BoundFormula, Columns] = {}
        """The terms whose density is 0 in some rows, each with its columns."""

    def multiply(self, factor: Factor, status: Ints, settings: Settings) -> None:
        """Take a node's density into each row, as far as its status there says."""
        name, values = factor.node.name, self.values
        columns = [c for n in (name, *factor.node.parents) for c in self.model.columns(n)]
        for term, applies in factor.terms(values, status):
            if applies.any():
                where = slice(None) if applies.all() else np.flatnonzero(applies)
                given = {c: values[c][where] for c in columns if c in values}
                given |= settings.get(name, {})
                bound = term.on(given)
                self.terms.append((name, where, bound))
                if factor.has_zeros and isinstance(bound, BoundFormula):
                    self.with_zeros[bound] = given

    def at(self, theta: Floats, gradients: bool = True) -> "Weighted":
        return Weighted(self, theta, gradients)

    def fixed_at(self, theta: Floats) -> "Completed":
        """Make the rows serve at any parameters, as draws from their law at these."""
        for name, where, term in self.at(theta, gradients=False).terms:
            if name in self.drawn:
                self.offset[where] -= term.value
        self.drawn = frozenset()
        return self


class Weighted:
    """Rows at one value of the parameters."""

    def __init__(self, rows: Completed, theta: Floats, gradients: bool) -> None:
        self.rows = rows
        self.log = rows.offset.copy()
        """Each row's share of its unit's density, as a logarithm."""
        self.terms: list[tuple[str, Ints | slice, FormulaAt | TableAt]] = []
        for name, where, bound in rows.terms:
            term = bound.at(theta, gradients)
            if name not in rows.drawn:
                self.log[where] += term.value
            if bound in rows.with_zeros and np.isneginf(term.value).any():
                # A row that cannot occur has no weight, and its derivatives are not numbers.
                assert isinstance(bound, BoundFormula)
                places = np.arange(len(self.log))[where]
                kept = np.broadcast_to(~np.isneginf(term.value), len(places))
                if not kept.any():
                    continue
                given = {c: x[kept] if x.ndim else x for c, x in rows.with_zeros[bound].items()}
                where, term = places[kept], bound.formula.on(given).at(theta, gradients)
            self.terms.append((name, where, term))

    @cached_property
    def posterior(self) -> tuple[Floats, Floats]:
        """Each unit's log density, and each row's probability given its unit."""
        starts, owner = self.rows.starts, self.rows.owner
        top = np.maximum.reduceat(self.log, starts)
        weights = np.exp(self.log - top[owner])
        totals = np.add.reduceat(weights, starts)
        return top + np.log(totals), weights / totals[owner]

    def mean(self, columns: Floats) -> Floats:
        """Return each unit's posterior mean of numbers that have a last axis for the rows."""
        return np.add.reduceat(columns * self.posterior[1], self.rows.starts, axis=-1)

    def scores(self) -> Floats:
        """Return the gradient of the log density, with a column for each row."""
        total = np.zeros((self.rows.model.size, len(self.log)))
        for where, term in self._varying():
            if isinstance(where, slice):
                total[term.parameters] += term.scores(len(self.log))
            else:
                total[term.parameters[:, None], where] += term.scores(len(where))
        return total

    def curvature(self, weights: Floats) -> Floats:
        """Return the weighted sum of the Hessians of the rows' log densities."""
        total = np.zeros((self.rows.model.size,) * 2)
        for where, term in self._varying():
            total[term.parameters[:, None], term.parameters] += term.curvature(weights[where])
        return total

    def metric(self, weights: Floats) -> Floats:
        """Return a matrix in which a step's length is about its effect on the nodes' laws."""
        total = np.zeros((self.rows.model.size,) * 2)
        for name, where, term in self.terms:
            # A probability near 0 or 1 has no curvature, and yet its predictor has a scale.
            least = 0.05 if self.rows.model.factors[name].points.size else 0.0
            total[term.parameters[:, None], term.parameters] += term.metric(weights[where], least)
        return total

    def _varying(self) -> Iterator[tuple[Ints | slice, FormulaAt | TableAt]]:
        return ((where, term) for _, where, term in self.terms if len(term.parameters))
