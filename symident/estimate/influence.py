"""Means in the permutation model, by the efficient influence function (Robins 1997).

Write X for the variables of the earlier indicator, Y for those of the later, and X* for what is
seen of X. With e = P(R_Y=1 | R_X, X*) and w = P(R_X=1 | Y), the mean of T = h(X, Y) is that of

    phi = R_Y (U - m2) / e + m2,    U = R_X (T - m1) / w + m1,

where m1 = E[T | R_X=1, Y] and m2 = E[U | R_Y=1, R_X, X*]. Both w and m1 are fitted on the units
with Y seen, weighted by 1/e; without those weights they are biased. Variables that are always seen
enter every regression. With one indicator there is no X, and this is the augmented weighted mean.

m1 and m2 are saturated in finite variables, and otherwise quadratic. If they are right, the
variance is that of phi. The estimate needs only e and w to be right, so the variance also carries
the influence of all four fits, which vanishes in the efficient case.
"""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np
import sympy

from symident.data.sample import Sample
from symident.errors import UnjustifiedError
from symident.estimate import heavy_weights, justification
from symident.estimate.estimates import Estimates
from symident.estimate.functionals import Average, Functional, OddsRatio, Term, evaluate
from symident.estimate.response import Response
from symident.estimate.rows import Rows, inverse, is_saturated, seen
from symident.estimate.weighted import Weighted
from symident.law.quadrature.joint import numeric
from symident.model.functions import indicator, symbol
from symident.model.names import quoted
from symident.model.queries import Query
from symident.model.query_reader import read_query
from symident.model.spec import Spec
from symident.numerics.arrays import Bools, Floats
from symident.numerics.derivatives import Formula
from symident.numerics.jets import Differentiated

_MOST_QUADRATIC = 8
"""With more regressors than this, m1 and m2 are linear."""
_MARGIN = 0.1
"""A share of a function's range. The estimate of a rare event's chance may be a little below 0."""


class Influence(Weighted):
    method, evidence = "eif", "the target law"

    def __init__(self, spec: Spec, queries: Sequence[Query]) -> None:
        spec = justification.without_idle_censoring(spec)
        super().__init__(spec)
        self.first, self.second = justification.permutation(spec)
        if spec.known and justification.without_mechanism(spec).known:
            self.notes.append(
                "The influence function makes no use of what is known of the variables."
            )
        asked = []
        for query in queries:
            parts = [read_query(spec, text) for text in self._usual()] if query.keyword else [query]
            asked += [Functional.of(spec, part) for part in parts]
        if not all(functional.numbers for functional in asked):
            raise UnjustifiedError('it estimates numbers, such as "E[X*Y]" or "P(X > 0)"')
        self.numbers = {label: expr for each in asked for label, expr in each.numbers.items()}
        terms = [term for functional in asked for term in functional.terms]
        self._means = {h: Formula(h, {}) for term in terms for h in self._powers(term)}
        self._places = {h: k for k, h in enumerate(self._means)}
        self._averages = [term for term in terms if isinstance(term, Average)]
        states = [{self.first: level} for level in (0, 1)] if self.first else [{}]
        self._later = [Response(spec, self.second, at) for at in states]
        self._earlier = Response(spec, self.first, {}) if self.first else None
        responses = filter(None, (*self._later, self._earlier))
        self.assumptions = [a for response in responses for a in response.assumptions]

    def __call__(self, sample: Sample, thorough: bool = False) -> Estimates:
        spec, rows = self.spec, Rows.read(self.spec, sample)
        rows.refuse_distant()
        later = spec.nodes[self.second]
        always = [name for name in spec.variables if name not in spec.indicator_of]
        places = ((rows.where(model.at), model) for model in self._later)
        groups = [(at, model.fit(rows.take(at))) for at, model in places if len(at)]
        by_e = np.zeros(len(rows))
        for at, fitted in groups:
            by_e[at] = np.where(rows.values[self.second][at] == later.seen, 1 / fitted.chance, 0)

        # The first stage, on the units with Y seen.
        with_y = rows.where(seen(spec, [self.second]))
        some, over_e = rows.take(with_y), by_e[with_y]
        response, with_x = None, np.ones(len(some), bool)
        if self._earlier:
            response = self._earlier.fit(some, over_e)
            with_x = some.values[self._earlier.node.name] == self._earlier.node.seen
        over_w = np.where(with_x, 1 / (response.chance if response else 1), 0)
        complete = some.take(with_x)
        t = np.zeros((len(self._means), len(some)))
        for line, formula in zip(t, self._means.values(), strict=True):
            line[with_x] = formula.value(np.empty(0), complete.values)
        inner = _Regression(
            self._basis(some, [*always, *later.indicates]), some.shares * over_e * with_x
        )
        m1 = inner.fitted(t * inner.weights)
        u = np.zeros((len(t), len(rows)))
        u[:, with_y] = over_w * (t - m1) + m1

        # The second stage, for each level of the earlier indicator.
        m2, reach = np.zeros_like(u), np.zeros(len(rows))
        for at, fitted in groups:
            group = fitted.rows
            held = ((spec.nodes[name], level) for name, level in fitted.model.at.items())
            shown = [v for node, level in held if level == node.seen for v in node.indicates]
            outer = _Regression(
                self._basis(group, [*always, *shown]), group.shares * (by_e[at] > 0)
            )
            m2[:, at] = outer.fitted(u[:, at] * outer.weights)
            reach[at] = outer.fitted(group.shares * (1 - by_e[at])) * (by_e[at] > 0)
        phi = by_e * (u - m2) + m2
        means = phi @ rows.shares / rows.shares.sum()

        # Carry each fit's influence back, the last first. `pull` is the weight on a unit's U.
        pull = some.shares * (by_e + reach)[with_y]
        weighted = by_e * (u - m2)
        rest = m2 - means[:, None] + reach * (u - m2)
        weighted[:, with_y] += inner.fitted(pull * (1 - over_w)) * over_e * with_x * (t - m1)
        weighted[:, with_y] += response.correction(pull * over_w * (t - m1)) if response else 0
        for at, fitted in groups:
            rest[:, at] += fitted.correction(weighted[:, at] * rows.shares[at])
        covariance = rows.covariance((weighted + rest) / rows.shares.sum())
        terms = by_e * (u - m2) / rows.shares.sum()
        rare = [heavy_weights.Tail.of(fitted.overlap, terms[:, at]) for at, fitted in groups]
        if response:
            terms = over_e * over_w * (t - m1) / rows.shares.sum()
            rare.append(heavy_weights.Tail.of(response.overlap, terms))
        errors = "influence function, with the fitted models"
        allowance = heavy_weights.allowance(rare, len(means))
        notes = [note for _, fitted in groups for note in fitted.notes]
        notes += [*(response.notes if response else ()), *heavy_weights.notes(rare)]
        if (is_wild := self._outside(means, t[:, with_x], _MARGIN)).any():
            row = rows.numbers[np.abs(phi[is_wild] * rows.shares).max(axis=0).argmax()]
            notes.append(
                f"Row {row} is so far from the complete rows, or so unlikely to be seen, that it "
                "would put a mean outside the values that were seen. Check that row."
            )
        means[is_wild] = np.nan
        if self._outside(means, t[:, with_x], 0).any():
            notes.append(
                "An estimated chance lies outside 0 to 1, or a mean outside the values that were "
                "seen. The influence function does not keep to those limits, and can pass them "
                "when an event is rare or a weight is large."
            )
        return self._delta(self._values(means), covariance, errors, notes, allowance, df=rows.df)

    def _powers(self, term: Term) -> dict[sympy.Expr, float]:
        """Write a term as a product of powers of means, and return each function's power."""
        spec = self.spec
        parts: list[tuple[sympy.Expr, Mapping[str, float], float]]
        if isinstance(term, OddsRatio):
            at, signs = term.corners()
            points = [{name: column[k] for name, column in at.items()} for k in range(4)]
            parts = [(sympy.S.One, *pair) for pair in zip(points, signs, strict=True)]
        elif isinstance(term, Average):
            parts = [(term.above, term.at, 1.0), (term.below, term.at, -1.0)]
        else:
            raise UnjustifiedError('it estimates means such as "E[X*Y]", and no parameters')
        columns = {c for name in spec.variables for c in numeric(spec, True).columns(name)}
        counts = [name for name, law in spec.distributions.items() if law.kind == "count"]
        powers: dict[sympy.Expr, float] = {}
        for h, point, power in parts:
            if not all(spec.nodes[name].levels or name in counts for name in point):
                raise UnjustifiedError("it can hold only a variable with levels at one value")
            held = (indicator(sympy.Eq(symbol(n), sympy.Rational(x))) for n, x in point.items())
            function = sympy.Mul(h, *held)
            if not {s.name for s in function.free_symbols} <= columns:
                raise UnjustifiedError("it estimates functions of the variables only")
            powers[function] = powers.get(function, 0.0) + power
        return powers

    def _outside(self, means: Floats, seen_values: Floats, share: float) -> Bools:
        """Mark each mean that is outside its function's values, overall or given a condition."""
        marks = np.array([*map(_is_outside, means, seen_values, itertools.repeat(share))], bool)
        for term in self._averages:
            at = [self._places[h] for h in self._powers(term)]
            within = seen_values[at[0], seen_values[at[-1]] > 0]
            if len(at) > 1 and len(within):
                marks[at[0]] |= _is_outside(means[at[0]] / means[at[1]], within, share)
        return marks

    def _values(self, means: Floats) -> dict[str, Differentiated]:
        place, unit = self._places, np.eye(len(means))

        def number(term: Term) -> Differentiated:
            at, powers = zip(*((place[h], p) for h, p in self._powers(term).items()), strict=True)
            factors = means[list(at)]
            if isinstance(term, OddsRatio):
                return np.log(factors) @ powers, powers / factors @ unit[list(at)]
            ratio = factors[0] / factors[-1]
            return ratio, (unit[at[0]] - ratio * unit[at[-1]]) / factors[-1]

        return {name: evaluate(expr, number, len(means)) for name, expr in self.numbers.items()}

    def _basis(self, rows: Rows, names: list[str]) -> Floats:
        spec, ones = self.spec, np.ones(len(rows))
        if names and is_saturated(spec, names):
            cells = rows.cells(names)
            return np.equal.outer(np.arange(cells.max() + 1), cells) * 1.0
        columns = []
        for name in names:
            dummies = [rows.values[name] == k for k in range(1, len(spec.nodes[name].levels))]
            numbers = (rows.values[c] for c in numeric(spec, True).columns(name))
            columns += dummies or [column - np.median(column) for column in numbers]
        products = itertools.combinations_with_replacement(columns, 2)
        squares = [a * b for a, b in products] if len(columns) <= _MOST_QUADRATIC else []
        return np.array([ones, *columns, *squares], dtype=float)

    def _usual(self) -> list[str]:
        """Return the target law's cells, or else each variable's mean or chances."""
        spec = self.spec
        if is_saturated(spec, spec.variables):
            return [f"P({', '.join(map(quoted, spec.variables))})"]
        return [
            f"P({quoted(name)})" if spec.nodes[name].levels else f"E[{quoted(name)}{part}]"
            for name in spec.variables
            for part in [f"[{k + 1}]" for k in range(spec.nodes[name].dimension)] or [""]
        ]


def _is_outside(mean: float, seen_values: Floats, share: float) -> bool:
    """Say whether a mean passes its function's range on the complete rows, by a share of it."""
    low, high = seen_values.min(), seen_values.max()
    margin = share * (high - low) + 1e-6 * abs(high)
    return bool(mean < low - margin or mean > high + margin)


class _Regression:
    """Weighted least squares on a basis, which has a column for each row."""

    def __init__(self, basis: Floats, weights: Floats) -> None:
        self.weights, self._basis = weights, basis
        self._inverse = inverse((basis * weights) @ basis.T)[0]

    def fitted(self, weighted: Floats) -> Floats:
        """Return the fitted values for outcomes that are given times their weights."""
        return weighted @ self._basis.T @ self._inverse @ self._basis
