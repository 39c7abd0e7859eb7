"""Means from known equations in means, with no law for anything, as in a delta adjustment.

Each mean in a query or an equation is a ratio of sums of atoms. An atom is the mean of one term
times the indicator of one cell of the nodes that are always seen, indicators included. The sample
gives an atom if its cell shows the term. The equations give the others, and the delta method does
the rest. Equations that are left over restrict the atoms that are seen, which then move as little
as their covariance allows (Ferguson 1958). The distance that they move tests those equations.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, compress, permutations

import numpy as np
import sympy
from scipy import linalg

from symident.data.sample import Sample
from symident.errors import UnjustifiedError
from symident.estimate import few_rows
from symident.estimate.estimates import Estimate, Estimates, GoodnessOfFit
from symident.estimate.rows import Rows, inverse
from symident.estimate.space import stated_equations
from symident.estimate.weighted import Weighted
from symident.identify.means import implied_equations
from symident.law.base import Total, totals_in
from symident.law.quadrature.joint import Evaluated, numeric
from symident.model.arguments import components
from symident.model.expressions import Event, Expr, Parameter, leaves
from symident.model.functions import indicator, symbol
from symident.model.independence import gates
from symident.model.queries import Query
from symident.model.query_reader import read_knowledge, read_statement, statements
from symident.model.question import Question
from symident.model.spec import Spec
from symident.model.symbolic import as_sympy
from symident.numerics import optimize
from symident.numerics.arrays import Bools, Floats, Ints
from symident.numerics.derivatives import Formula

_STEPS = 50
_FEW = 5
"""Fewer units than this may all be alike by chance."""


class MeanEquations(Weighted):
    method, evidence = "means", "the means that are seen"

    def __init__(self, spec: Spec, queries: Sequence[Query]) -> None:
        super().__init__(spec)
        self.equations = [gap for _, gap in stated_equations(spec) if self._is_in_means(gap)]
        if not self.equations and spec.outside_families:
            name = spec.outside_families[0]
            raise UnjustifiedError(f'it needs a value for {name}, as in --known "{name} = 1/2"')
        if not self.equations:
            raise UnjustifiedError(
                'it needs a known equation in means, such as "E[Y | R_Y=0] = E[Y | R_Y=1] - 2"'
            )
        for query in queries:
            if (
                not query.cells
                or query.is_outline
                or not all(map(self._is_in_means, query.expressions))
            ):
                raise UnjustifiedError('it estimates means, such as "E[Y]" or "P(Y > 0 | T=1)"')
            self.numbers |= query.cells
        questions = (Question(spec, query, read_knowledge(spec)) for query in queries)
        for text in dict.fromkeys(chain.from_iterable(map(implied_equations, questions))):
            self.equations += (gap for _, gap in read_statement(spec, text).cells)
        exprs = [*self.equations, *self.numbers.values()]
        self._estimands = [numeric(spec, True).value(expr) for expr in exprs]
        self._parts = {total: self._split(total) for total in totals_in(exprs)}
        self._terms = list(dict.fromkeys(t for terms, _ in self._parts.values() for t in terms))
        self._bounds = np.reshape([*_bounds(self._terms)], (-1, len(self._terms) + 1))
        self._gates = [gates(spec, self._variables(term)) for term in self._terms]
        named = (name for _, event in self._parts.values() for name, _ in event)
        self._strata = spec.ordered([*named, *(name for each in self._gates for name in each)])
        if spec.distributions or any(each.inequalities for each in statements(spec).values()):
            self.notes.append("This method makes no use of families or inequalities.")

    def unproved(self, label: str) -> Question | None:
        return Question.read(self.spec, label)

    def __call__(self, sample: Sample, thorough: bool = False) -> Estimates:
        spec, rows = self.spec, Rows.read(self.spec, sample)
        cell = rows.cells(self._strata)
        first = np.unique(cell, return_index=True)[1]
        levels = {name: rows.values[name][first] for name in self._strata}
        terms = np.zeros((len(self._terms), len(first), len(rows)))
        is_seen = np.zeros(terms.shape[:2], bool)
        for k, (term, needed) in enumerate(zip(self._terms, self._gates, strict=True)):
            is_seen[k] = _within(
                tuple((r, (spec.nodes[r].seen,)) for r in needed), levels, len(first)
            )
            values = Formula(term, {}).value(np.empty(0), rows.values)
            terms[k, cell, np.arange(len(rows))] = np.where(is_seen[k, cell], values, 0)
        atoms, masses = terms @ rows.shares, np.bincount(cell, rows.shares).astype(float)
        influence = terms[is_seen] - atoms[is_seen][:, None]
        # What is not seen starts at the mean of what is.
        start = np.outer(atoms.sum(axis=1) / (is_seen @ masses), masses)
        atoms, known = np.where(is_seen, atoms, np.nan_to_num(start)).ravel(), is_seen.ravel()
        sums = {}
        for total, (scales, event) in self._parts.items():
            coefficients = [scales.get(term, 0.0) for term in self._terms]
            sums[total] = np.outer(coefficients, _within(event, levels, len(first))).ravel()
        covariance = rows.covariance(influence)
        if not (solution := self._solved(sums, atoms, known, covariance, masses, rows.df)):
            unsolved = dict.fromkeys(self.numbers, Estimate(np.nan))
            return Estimates(self.method, unsolved, converged=False)
        values, gradients, test = solution
        numbers = dict(zip(self.numbers, zip(values, gradients, strict=True), strict=True))
        estimates = replace(
            self._delta(numbers, covariance, "sandwich", df=rows.df), goodness_of_fit=test
        )
        marked = self._understated(gradients, terms, is_seen, cell, rows)
        if not (lacking := list(compress(numbers, marked & np.isfinite(values)))):
            return estimates
        return replace(
            estimates.revised({n: Estimate(estimates.values[n].estimate) for n in lacking}),
            notes=(*estimates.notes, few_rows.note(lacking)),
            allowances=dict.fromkeys(lacking, np.nan),
        )

    def _understated(
        self, gradients: Floats, terms: Floats, is_seen: Bools, cell: Ints, rows: Rows
    ) -> Bools:
        """Mark the queries that lean on a cell whose few units show no spread in a term."""
        weights = np.zeros((len(gradients), *is_seen.shape))
        weights[:, is_seen] = gradients**2
        weights *= np.bincount(cell, rows.squares)
        is_flat = np.zeros(is_seen.shape, bool)
        for k in np.flatnonzero(np.bincount(cell, rows.counts) < _FEW):
            is_flat[:, k] = np.ptp(terms[:, k, cell == k], axis=1) == 0
        is_flat[[not needed for needed in self._gates]] = False
        shown = weights.sum(axis=2)
        return np.asarray(((weights * is_flat).sum(axis=2) > few_rows.NEGLIGIBLE * shown).any(1))

    def _solved(
        self,
        sums: dict[Total, Floats],
        atoms: Floats,
        known: Bools,
        covariance: Floats,
        masses: Floats,
        design_df: float,
    ) -> tuple[Floats, Floats, GoodnessOfFit | None] | None:
        """Return the queries, their gradients in the atoms that are seen, and any test.

        A query that the equations leave open is NaN. An equation in an empty cell says nothing.
        """
        count, sampled, spread = len(self.equations), atoms[known], np.sqrt(np.diag(covariance))
        for _ in range(_STEPS):
            totals = {total: (np.float64(row @ atoms), row) for total, row in sums.items()}
            point = Evaluated(totals, np.empty(0), np.empty(0), len(atoms))
            values, gradients = map(
                np.array, zip(*(f(point) for f in self._estimands), strict=True)
            )
            is_usable = np.isfinite(values[:count] + gradients[:count].sum(axis=1))
            gaps, normals = values[:count][is_usable], gradients[:count][is_usable]
            solver = np.linalg.pinv(normals[:, ~known], 1e-10)
            seen, spare = normals[:, known], np.eye(len(gaps)) - normals[:, ~known] @ solver
            spare[np.abs(spare).max(axis=1, initial=0) < 1e-9] = 0
            binding, noise = spare @ seen, 1e-7 * np.abs(spare) @ np.abs(seen) @ spread
            binding[(binding @ covariance * binding).sum(axis=1) <= noise**2] = 0
            variance = binding @ covariance @ binding.T
            weights = inverse(variance)[0]
            misfit = spare @ (gaps + seen @ (sampled - atoms[known]))
            gain = covariance @ binding.T @ weights
            step = np.zeros(len(atoms))
            step[known] = sampled - gain @ misfit - atoms[known]
            step[~known] = -solver @ (gaps + seen @ step[known])
            if np.linalg.norm(step) <= 1e-10 * np.linalg.norm(atoms):
                break
            atoms += step
        else:
            return None
        is_met = (np.abs(gaps) <= 1e-7 * (np.abs(normals) @ np.abs(atoms) + 1)).all()
        if not (is_met and self._is_possible(atoms, known, normals, masses)):
            return None
        values, gradients = values[count:], gradients[count:]
        total = gradients - gradients[:, ~known] @ solver @ normals
        left, whole = (np.linalg.norm(x[:, ~known], axis=1) for x in (total, gradients))
        free = total[:, known] - total[:, known] @ gain @ binding
        free[np.abs(free) @ spread <= 1e-7 * (np.abs(total[:, known]) @ spread)] = 0
        statistic, df = float(misfit @ weights @ misfit), round(np.trace(weights @ variance))
        test = GoodnessOfFit.wald(statistic, df, design_df)
        return np.where(left > 1e-7 * whole, np.nan, values), free, test if df else None

    def _is_possible(self, atoms: Floats, known: Bools, normals: Floats, masses: Floats) -> bool:
        """Say whether some solution keeps to what holds of the terms' means under any law."""
        size, terms = len(masses), self._terms
        table = atoms.reshape(-1, size)
        if sympy.S.One in terms:
            masses = table[terms.index(sympy.S.One)]
        limits = np.kron(self._bounds[:, :-1], np.eye(size))
        ceilings = np.kron(self._bounds[:, -1], masses)
        for k, term in enumerate(terms):
            if term != 1 and term**2 in terms:  # The mean of (term - centre)^2 is not below 0.
                centres, row = np.nan_to_num(table[k] / masses), np.zeros((size, *table.shape))
                row[:, k], row[:, terms.index(term**2)] = np.diag(2 * centres), -np.eye(size)
                limits = np.vstack([limits, row.reshape(size, -1)])
                ceilings = np.r_[ceilings, centres**2 * masses]
        room = ceilings - limits @ atoms + 1e-9 * (1 + np.abs(ceilings))
        if (room >= 0).all():
            return True
        moves = limits[:, ~known] @ linalg.null_space(normals[:, ~known], 1e-10)
        if not moves.size:
            return False
        costs, anywhere = np.zeros(moves.shape[1]), (-np.inf, np.inf)
        return optimize.linear_program(costs, at_most=(moves, room), box=anywhere) is not None

    def _is_in_means(self, expr: Expr) -> bool:
        if any(isinstance(leaf, Parameter) for leaf in leaves(expr)):
            return False
        named = (name for total in totals_in([expr]) for name in total.targets + total.given)
        is_plain = not any(total.at or total.do for total in totals_in([expr]))
        return is_plain and set(self.spec.latents).isdisjoint(named)

    def _split(self, total: Total) -> tuple[dict[sympy.Expr, float], Event]:
        """Return the terms of what a total averages, and its event on what is always seen."""
        function, hidden = as_sympy(total.integrand), self.spec.indicator_of
        for name, levels in (item for item in total.event if item[0] in hidden):
            function *= sympy.Add(*(indicator(sympy.Eq(symbol(name), k)) for k in levels))
        terms = sympy.expand_mul(function).as_coefficients_dict()
        event = tuple(item for item in total.event if item[0] not in hidden)
        return {term: float(scale) for term, scale in terms.items()}, event

    def _variables(self, term: sympy.Expr) -> list[str]:
        nodes = self.spec.nodes
        return [v for v in self.spec.variables if term.free_symbols & {*components(nodes[v])}]


def _bounds(terms: list[sympy.Expr]) -> Iterator[Floats]:
    """Yield the coefficients of sums of terms, each followed by a number that it never exceeds."""
    unit, events = np.eye(len(terms) + 1), [_partition(term) for term in terms]
    for kind in dict.fromkeys(event for event in events if event is not None):
        yield np.array([*(event == kind for event in events), 1], float)
    for k, term in enumerate(terms):
        if events[k] is not None or term.is_nonnegative:
            yield -unit[k]
    sets = {k: each for k, event in enumerate(events) if (each := _interval(event)) is not None}
    for (j, (x, first)), (k, (y, second)) in permutations(sets.items(), 2):
        if x == y and first.is_subset(second):
            yield unit[j] - unit[k]
        elif x == y and first.is_disjoint(second):
            yield unit[j] + unit[k] + unit[-1]
        elif x == y and first.union(second) == sympy.S.Reals:
            yield -unit[j] - unit[k] - unit[-1]


def _interval(event: sympy.Basic | None) -> tuple[sympy.Basic, sympy.Set] | None:
    """Return what an event compares with a number, and the values that it allows."""
    if event is None or len(event.args) != 1:
        return None
    condition, x = event.args[0], sympy.Dummy(real=True)
    if not (condition.is_Relational and condition.rhs.is_number):
        return None
    return condition.lhs, condition.func(x, condition.rhs).as_set()


def _partition(term: sympy.Expr) -> sympy.Basic | None:
    """Return a key that indicators of disjoint events share, or None if a term is no indicator."""
    conditions = []
    for factor in () if term == 1 else sympy.Mul.make_args(term):
        if not (isinstance(factor, sympy.Piecewise) and factor == indicator(factor.args[0][1])):
            return None
        condition = factor.args[0][1]
        is_level = isinstance(condition, sympy.Eq) and condition.rhs.is_number
        conditions.append(condition.lhs if is_level else condition)
    return sympy.Tuple(*conditions)


def _within(event: Event, levels: dict[str, Floats], size: int) -> Bools:
    tests = [np.isin(levels[name], allowed) for name, allowed in event]
    return np.asarray(np.logical_and.reduce([np.ones(size, bool), *tests]))
