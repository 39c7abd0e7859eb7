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
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import sympy

from symident.data.sample import Sample
from symident.data.table import name_rows
from symident.errors import UnjustifiedError
from symident.estimate import justification
from symident.estimate.estimates import Estimates
from symident.estimate.functionals import Average, Functional, OddsRatio, Term, evaluate
from symident.estimate.rows import Rows, is_saturated
from symident.estimate.stacked import Fitted, Operand, Stack
from symident.estimate.weighted import Weighted
from symident.estimate.weights import heavy_weights
from symident.estimate.weights.chances import Chances
from symident.estimate.weights.working import WorkingFit, WorkingModel, passed_over
from symident.law.quadrature.joint import numeric
from symident.model.functions import indicator, symbol
from symident.model.names import quoted
from symident.model.queries import Query
from symident.model.query_reader import read_query
from symident.model.spec import Spec
from symident.numerics.arrays import Bools, Floats
from symident.numerics.derivatives import Formula
from symident.numerics.jets import Differentiated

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
        self.notes += passed_over(spec, spec.variables)
        asked = []
        for query in queries:
            parts = [read_query(spec, text) for text in self._usual()] if query.keyword else [query]
            asked += [Functional.of(spec, part) for part in parts]
        if not all(functional.numbers for functional in asked):
            raise UnjustifiedError('it estimates numbers, such as "E[X*Y]" or "P(X > 0)"')
        self.numbers = {label: expr for each in asked for label, expr in each.numbers.items()}
        terms = [term for functional in asked for term in functional.terms]
        if not terms:
            raise UnjustifiedError("what is asked is the same at every law, and is no mean")
        self._means = {h: Formula(h, {}) for term in terms for h in self._powers(term)}
        self._places = {h: k for k, h in enumerate(self._means)}
        self._averages = [term for term in terms if isinstance(term, Average)]
        states = [{self.first: level} for level in (0, 1)] if self.first else [{}]
        self._later = [(at, self._response(self.second, at)) for at in states]
        self._earlier = self._response(self.first, {}) if self.first else None

    def __call__(self, sample: Sample, thorough: bool = False) -> Estimates:
        rows = Rows.read(self.spec, sample)
        rows.refuse_distant()
        stack = Stack(rows)
        chances = Chances(self.spec, stack)
        complete = rows.marks(self.spec.indicator_levels(self.spec.indicators))
        values = (formula.value(np.empty(0), rows.values) for formula in self._means.values())
        t = np.array([np.where(complete, each, 0.0) for each in values])
        phi, held = zip(*self._augmented(chances, t), strict=True)
        fitted = [stack.mean(each) for each in phi]
        means = np.array([*map(float, fitted)])
        tails = [
            heavy_weights.Tail.of(overlap, np.array([terms[overlap.subject] for terms in held]))
            for overlap in chances.overlaps
        ]
        notes = [*chances.notes, *heavy_weights.notes(tails)]
        if (is_wild := self._outside(means, t[:, complete], _MARGIN)).any():
            sizes = np.abs([each.value * rows.shares for each in phi])[is_wild].max(axis=0)
            wildest = name_rows([rows.numbers[sizes.argmax()]]).capitalize()
            notes.append(
                f"{wildest} is so far from the complete rows, or so "
                "unlikely to be seen, that it would put a mean outside the values that were seen. "
                "Check that row."
            )
        means[is_wild] = np.nan
        if self._outside(means, t[:, complete], 0).any():
            notes.append(
                "An estimated chance lies outside 0 to 1, or a mean outside the values that were "
                "seen. The influence function does not keep to those limits, and can pass them "
                "when an event is rare or a weight is large."
            )
        estimates = self._delta(
            self._values(means),
            stack.covariance(fitted),
            "influence function, with the fitted models",
            notes,
            heavy_weights.allowance(tails, len(means)),
            df=rows.df,
        )
        return replace(estimates, assumptions=tuple(chances.assumptions))

    def _augmented(
        self, chances: Chances, functions: Floats
    ) -> Iterator[tuple[Fitted, dict[str, Floats]]]:
        """Yield each function's phi, and the part of it that each indicator's chance divides."""
        spec, stack = self.spec, chances.stack
        with_y = chances.marks(spec.indicator_levels([self.second]))
        later = [(at, model) for at, model in self._later if chances.marks(at).any()]
        by_e = Fitted.of(0.0)
        for at, model in later:
            by_e += _inverse(chances.response(model, self.second, at), with_y & chances.marks(at))
        by_w = Fitted.of(with_y)
        if self.first and self._earlier:
            fit = chances.response(
                self._earlier, self.first, spec.indicator_levels([self.second]), by_e
            )
            by_w = _inverse(fit, with_y & chances.marks(spec.indicator_levels([self.first])))
        for t in functions:
            m1: Operand = t
            if self.first:
                inner = self._regression(stack.rows, [self.second]).fit(
                    stack, t, by_e * (by_w.value != 0)
                )
                m1 = inner.mean(with_y)
            u, m2 = by_w * (t - m1) + m1, Fitted.of(0.0)
            for at, _ in later:
                shown = [name for name, level in at.items() if level == spec.nodes[name].seen]
                group = chances.marks(at)
                m2 += self._regression(stack.rows, shown).fit(stack, u, group & with_y).mean(group)
            held = {self.first or "": by_e * by_w * (t - m1), self.second: by_e * (u - m2)}
            yield held[self.second] + m2, {quoted(name): x.value for name, x in held.items()}

    def _response(self, name: str, at: Mapping[str, int]) -> WorkingModel:
        """Return an indicator's model where another is `at` a level, less what that one hides."""
        nodes = self.spec.nodes
        unseen = {v: 0 for r in at if at[r] != nodes[r].seen for v in nodes[r].indicates}
        causes = [p for p in nodes[name].parents if p not in at and p not in unseen]
        return WorkingModel.of_node(self.spec, name, causes, {**at, **unseen}, nodes[name].seen)

    def _regression(self, rows: Rows, gates: Sequence[str]) -> WorkingModel:
        """Return a model in all that is seen when some indicators say so."""
        spec = self.spec
        causes = [name for name in spec.variables if spec.indicator_of.get(name) in (None, *gates)]
        columns = (column for name in causes for column in spec.nodes[name].components)
        centre = {column: np.nanmedian(rows.values[column]).item() for column in columns}
        return WorkingModel(spec, "the mean", causes, "identity", centre=centre)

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


def _inverse(chance: WorkingFit, where: Bools) -> Fitted:
    return ((chance.mean(where) + ~where) ** -1).where(where)
