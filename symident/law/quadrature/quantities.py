"""The values of queries at given parameters, with what the delta method needs.

A sum over the model's law has the gradient E[g * score] + E[g']. Where covariates take their
values from the sample, each unit also has its own effect on the sum, which adds to the variance.
"""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from symident.errors import InputError
from symident.law.quadrature.completions import Completions, distinct
from symident.law.quadrature.expectations import Domain, Total, totals
from symident.law.quadrature.joint import QuadratureLaw
from symident.law.quadrature.likelihood import Units
from symident.model.expressions import Apply, Event, Parameter, interpret
from symident.numerics import jets, quadrature
from symident.numerics.derivatives import Array, Formula

_FIRST_LEVEL = 2
_MOST_ROWS = 3_000_000
"""A sum is not refined beyond this many rows."""
_TOLERANCE = 1e-5
"""The change from one level to the next. The finer level's own error is far smaller."""
_UNSETTLED = 1e-3
"""A sum that still changes by this much has no value, as when a mean is infinite."""

_Number = tuple[Any, Array]
"""A value, and one vector of its gradient and then each unit's effect on it."""


class Numbers(NamedTuple):
    values: Array
    gradients: Array
    """A row for each quantity."""
    effects: Array
    """For each quantity, its derivative in each unit's share. It has no columns if all are 0."""


class Quantities:
    """Expressions in parameters, probabilities and means."""

    def __init__(
        self, model: QuadratureLaw, units: Units | None, expressions: Sequence[Any]
    ) -> None:
        self.model, self.expressions = model, expressions
        self._index = {name: k for k, name in enumerate(model.names)}
        leaves = dict.fromkeys(leaf for expr in expressions for leaf in _leaves(expr))
        self._totals = {leaf: totals(model, leaf) for leaf in leaves}
        events: dict[Domain, dict[Event, None]] = {}
        for total in (total for pair in self._totals.values() for total in pair if total):
            events.setdefault(total.domain, {})[total.event] = None
        self._sums = {d: _Sum(model, units, d, list(own)) for d, own in events.items()}
        empirical = units is not None and any(domain.covariates for domain in events)
        self._width = model.size + (len(units) if units and empirical else 0)
        self.is_accurate = True

    def refine(self, theta: Array) -> None:
        """Make each integral as fine as it needs to be here."""
        errors = [own.refine(theta) for own in self._sums.values()]
        self.is_accurate = not any(error > _UNSETTLED for error in errors)

    def at(self, theta: Array) -> Numbers:
        found: dict[Total, _Number] = {}
        for own in self._sums.values():
            own.compute(theta)
            found |= own.numbers(self._width)
        return self._combined(theta, found)

    def _combined(self, theta: Array, found: dict[Total, _Number]) -> Numbers:
        shown, slopes = self.model.shown(theta)
        size, zero = self.model.size, np.zeros(self._width)

        def number(expr: Any) -> _Number:
            if isinstance(expr, Fraction):
                return np.float64(expr), zero
            if isinstance(expr, Parameter):
                if expr.name not in self._index:
                    raise InputError(f"{expr.name} belongs to the mechanism, which is not fitted.")
                k = self._index[expr.name]
                return shown[k], np.concatenate([slopes[k], zero[size:]])
            above, below = self._totals[expr]
            return jets.compose("/", [found[above], found[below]]) if below else found[above]

        numbers = [interpret(expr, number, jets.compose) for expr in self.expressions]
        vectors = np.array([vector for _, vector in numbers]).reshape(len(numbers), self._width)
        return Numbers(np.array([x for x, _ in numbers]), vectors[:, :size], vectors[:, size:])


class _Sum:
    """The sums of one integrand over one domain, within each of some events."""

    def __init__(
        self, model: QuadratureLaw, units: Units | None, domain: Domain, events: list[Event]
    ) -> None:
        self.domain, self.events, self.model = domain, events, model
        self.shares: Array = np.ones(1)
        self.which, values = None, {}
        if domain.covariates:
            assert units is not None
            columns = [c for name in domain.covariates for c in model.columns(name)]
            first, self.which = distinct([units.values[c] for c in columns], len(units))
            self.shares = np.bincount(self.which, units.shares)
            values = {column: units.values[column][first] for column in columns}
        size = len(self.shares)
        values |= {name: np.full(size, float(x)) for name, x in domain.at}
        for name, levels in set(events[0]).intersection(*events):
            if len(levels) == 1 and name in domain.nodes:
                values[name] = np.full(size, float(levels[0]))
        active = {name: np.ones(size, bool) for name in domain.nodes}
        settings = {name: dict(pairs) for name, pairs in domain.settings}
        self.completions = Completions(model, values, active, size, settings, domain.integrand)
        self.integrand = Formula(domain.integrand, model.index)
        self.diverges = False
        self.level, self._done = _FIRST_LEVEL, (b"", 0)
        while self.level and self.completions.count(self.level + 1) > _MOST_ROWS // 10:
            self.level -= 1

    def refine(self, theta: Array) -> float:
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

    def compute(self, theta: Array) -> None:
        if self._done == (theta.tobytes(), self.level):
            return
        self._done = theta.tobytes(), self.level
        self.terms = np.zeros((len(self.events), len(self.shares)))
        self.gradients = np.zeros((len(self.events), self.model.size))
        self.sizes = np.zeros(len(self.events))
        for part in self.completions.at(theta, self.level):
            rows, weights = part.rows, np.exp(part.log)
            integrand = self.integrand.on(rows.values).at(theta)
            slopes = part.scores() * integrand.value
            slopes[integrand.parameters] += integrand.scores(len(weights))
            shares = self.shares[rows.units][rows.owner]
            for k, event in enumerate(self.events):
                own = weights
                for name, levels in event:
                    own = own * np.isin(rows.values[name], levels)
                terms = own * integrand.value
                self.terms[k, rows.units] = np.add.reduceat(terms, rows.starts)
                self.sizes[k] += np.abs(terms) @ shares
                self.gradients[k] += slopes @ (own * shares)

    def numbers(self, width: int) -> dict[Total, _Number]:
        found = {}
        for event, terms, gradient in zip(self.events, self.terms, self.gradients, strict=True):
            value, vector = terms @ self.shares, np.zeros(width)
            vector[: len(gradient)] = gradient
            if self.which is not None:
                vector[len(gradient) :] = terms[self.which] - value
            found[Total(self.domain, event)] = np.nan if self.diverges else value, vector
        return found


def _arguments(expr: Apply) -> Sequence[Any]:
    return expr.args[:1] if expr.op == "either" else expr.args


def _leaves(expr: Any) -> Iterator[Any]:
    if isinstance(expr, Apply):
        for arg in _arguments(expr):
            yield from _leaves(arg)
    elif not isinstance(expr, Fraction | Parameter):
        yield expr
