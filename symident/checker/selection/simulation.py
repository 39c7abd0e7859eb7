"""Show by simulation that a law with families is not MAR, or that its complete cases are biased.

The parameters are the certificate's, and each unrestricted node is given some law. Nodes are held
at values by weighing each unit with their density. A difference counts if it exceeds ten standard
errors, so no bound on the chance of error is exact. The seeds are fixed: any one law is a witness.
"""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from functools import lru_cache

import numpy as np
import sympy

from symident import budget
from symident.certificates.selection import PlainAnswers
from symident.checker.findings import Basis, Grade
from symident.checker.selection.restrictions import Restrictions
from symident.checker.separation import ancestors
from symident.errors import UnsettledError
from symident.model import expressions as ex
from symident.model.declarations import read_interval
from symident.model.expressions import Expr, Names, Prob, Term
from symident.model.functions import symbol
from symident.model.queries import Query
from symident.model.symbolic import as_sympy
from symident.numerics.arrays import Columns, Floats
from symident.numerics.derivatives import Formula

Held = Mapping[str, Sequence[float]]

_GROUPS = 32
_FEWEST_UNITS = 100
_SIZES = (4_096, 4_096, 16_384, 65_536, 65_536)
"""The units in each try. Each try gives the unrestricted nodes other laws."""


@np.errstate(all="ignore")
def not_at_random(
    restrictions: Restrictions,
    answers: PlainAnswers,
    bearing: Names,
    hidden: Sequence[tuple[str, dict[str, int]]],
) -> Basis:
    """Find a pattern whose chance changes with a variable that it hides, the rest being held."""
    spec = restrictions.spec
    causes = spec.ordered(ancestors(restrictions.graph, bearing).intersection(spec.variables))
    for law in _laws(restrictions, answers):
        for variable, levels in hidden[:8]:
            pattern = dict(levels)
            for name in spec.indicators:
                level = pattern.get(name, int(law.rng.integers(2)))
                pattern[name] = level if spec.possible(pattern | {name: level}) else 1 - level
            if law.depends(pattern, [variable], causes):
                how = f"at a simulated law, a pattern that hides {variable} depends on it."
                return Basis(Grade.RANDOMISED, how, None)
    raise UnsettledError("no law was found that is not MAR, nor was the model shown to be MAR.")


@np.errstate(all="ignore")
def biased(
    restrictions: Restrictions,
    answers: PlainAnswers,
    query: Query,
    whole: Term | None,
    gates: Names,
) -> Basis:
    """Find a law at which a query, which may be one `whole` conditional law, is biased."""
    seen = restrictions.spec.indicator_levels(gates)
    for law in _laws(restrictions, answers) if query.determines_parts else ():
        if whole:
            is_biased = law.depends(seen, whole.targets, whole.nodes)
        else:
            is_biased = any(_differ(law.value(x, {}), law.value(x, seen)) for x in query.parts[:16])
        if is_biased:
            return Basis(Grade.RANDOMISED, "complete cases are biased at a simulated law.", None)
    raise UnsettledError(f"complete cases were shown neither to give {query.text} nor to fail.")


def evaluate(expr: sympy.Expr, values: Columns) -> Floats:
    return _formula(expr).value(np.zeros(0), values)


@lru_cache(maxsize=256)
def _formula(expr: sympy.Expr) -> Formula:
    return Formula(expr.replace(sympy.gamma, lambda x: sympy.exp(sympy.loggamma(x))), {})


def _differ(first: Floats, second: Floats) -> bool:
    """Compare two estimates, each given with every group of units left out in turn."""
    gap = first - second
    return bool(abs(gap.mean()) > 10 * np.sqrt(_GROUPS * gap.var()) + 1e-9 * abs(first.mean()))


def _laws(restrictions: Restrictions, answers: PlainAnswers) -> Iterator["SimulatedLaw"]:
    spec = restrictions.spec
    ranges = {name: read_interval(name, text) for name, text in spec.ranges.items()}
    points = [
        {name: point[name] for name in spec.parameters}
        for point in answers.witnesses[:2]
        if point.keys() >= {*spec.parameters}
        if all(low < point[name] < high for name, (low, high) in ranges.items())
    ]
    points = [x for x in points if not restrictions.equations or _is_solution(restrictions, x)]
    for (seed, size), point in itertools.product(enumerate(_SIZES), points):
        yield SimulatedLaw(restrictions, point, size, seed)


def _is_solution(restrictions: Restrictions, point: Mapping[str, float]) -> bool:
    """Say whether valid parameters meet the known equations, which must be about them alone.

    Rounding is allowed only where the equations cross steeply, since b^20 is tiny far from b = 0.
    """
    from symident.checker.families import closed_values, densities, domain

    model = densities.Densities(restrictions.spec, mechanisms=False)
    exact = {symbol(name): sympy.Rational(repr(x)) for name, x in point.items()}
    at = {name: np.asarray(x) for name, x in point.items()}
    sides = [closed_values.value(model, side) for _, side in restrictions.equations]
    bounds = [x for x in domain.Domain(model).positive if x.free_symbols <= exact.keys()]
    if not all(side.free_symbols <= exact.keys() for side in sides):
        return False
    if not all(evaluate(x, at) > 0 for x in bounds):
        return False
    if not all(abs(evaluate(side, at)) < 1e-12 for side in sides):
        return False
    slopes = np.array([[float(evaluate(side.diff(s), at)) for s in exact] for side in sides])
    is_steep = np.isfinite(slopes).all() and np.linalg.matrix_rank(slopes, tol=0.01) == len(sides)
    return bool(is_steep) or all(side.xreplace(exact) == 0 for side in sides)


class SimulatedLaw:
    """One law of a model, with weighted samples of it."""

    def __init__(
        self, restrictions: Restrictions, point: Mapping[str, float], size: int, seed: int
    ) -> None:
        self.restrictions, self.spec = restrictions, restrictions.spec
        self.size, self.seed, self.rng = size, seed, np.random.default_rng(seed)
        self.point = {name: np.asarray(value) for name, value in point.items()}

    def depends(self, pattern: Mapping[str, int], on: Sequence[str], held: Iterable[str]) -> bool:
        """Say whether a pattern's chance, given some nodes, changes with some of those."""
        units = self.sample(held := [*held], {})[0]
        at = {name: np.array([units[x] for x in self.spec.nodes[name].components]) for name in held}
        first = {name: values[:, 0].tolist() for name, values in at.items()}

        def chance(given: Held) -> Floats:
            joint = self.sample((), {**given, **{name: [k] for name, k in pattern.items()}})[1]
            return _totals(joint) / _totals(self.sample((), given)[1])

        base = chance(first)
        for name in on:
            order = np.lexsort(at[name])
            picks = order[[0, self.size // 10, self.size // 2, -self.size // 10, -1]]
            for value in np.unique(at[name][:, picks], axis=1).T:
                if _differ(base, chance(first | {name: value.tolist()})):
                    return True
        return False

    def value(self, expr: Expr, seen: Mapping[str, int]) -> Floats:
        """Estimate a query's part among the units with some indicators' levels."""

        def leaf(term: Expr) -> Floats:
            if isinstance(term, Fraction):
                return np.full(_GROUPS, float(term))
            integral = (term.integral or ex.Integral()) if isinstance(term, Prob) else None
            settings = dict(integral.given) if integral else {}
            numbers = {n: [float(x)] for n, x in settings.items() if isinstance(x, Fraction)}
            if (
                not isinstance(term, Prob)
                or not (term.integral or all(self.spec.nodes[n].levels for n, _ in term.joint))
                or not integral
                or integral.point
                or numbers.keys() < settings.keys()
            ):
                return np.full(_GROUPS, np.nan)
            held = numbers | {name: [float(k)] for name, k in seen.items()}
            units, weights = self.sample(dict(term.joint), held)
            weights = weights * evaluate(as_sympy(integral.within), units)
            above, below = (
                weights * np.all([np.isin(units[n], k) for n, k in integral.on(event)], axis=0)
                for event in (term.joint, term.given)
            )
            return _sums(above * evaluate(as_sympy(integral.integrand), units)) / _totals(below)

        return ex.interpret(expr, leaf, ex.arithmetic)

    def sample(self, names: Iterable[str], held: Held) -> tuple[Columns, Floats]:
        """Draw some nodes and their ancestors, with each unit's density of the nodes held."""
        spec, units, weights = self.spec, dict(self.point), np.ones(self.size)
        for name in spec.ordered(ancestors(self.restrictions.graph, [*names, *held])):
            budget.check()
            node, law = spec.nodes[name], spec.distributions.get(name)
            if law and not all((evaluate(x, units) >= 0).all() for x in law.positive.values()):
                raise UnsettledError("the certificate's parameters are not those of a valid law.")
            if name in held:
                value = np.array(held[name], dtype=float)[:, None] * np.ones(self.size)
                density = self._density(name, held[name], units)
                for parent, when, level in node.forced:
                    density = np.where(units[parent] == when, value[0] == level, density)
                weights = weights * density
            else:
                value = self._draw(name, units)
                for parent, when, level in node.forced:
                    value = np.where(units[parent] == when, level, value)
            units.update(zip(node.components, value, strict=True))
        return units, weights

    def _draw(self, name: str, units: Columns) -> Floats:
        node, law = self.spec.nodes[name], self.spec.distributions.get(name)
        rng = np.random.default_rng([self.seed, self.spec.position[name]])
        points = law.points if law else [(k,) for k in range(len(node.levels))]
        value = np.zeros((len(node.components), self.size))
        if law and law.quantile:
            arguments = {key: evaluate(x, units) + value[0] for key, x in law.arguments.items()}
            value = np.array(law.quantile(rng.random(value.shape), arguments))
        elif not points:
            value = self._score(name, 0, units) + rng.normal(size=value.shape)
        left = rng.random(self.size)
        for point in points:
            chance = self._density(name, point, units)
            value = np.where((left >= 0) & (left < chance), np.array(point)[:, None], value)
            left = left - chance
        return np.asarray(value)

    def _density(self, name: str, value: Sequence[float], units: Columns) -> Floats:
        node, law = self.spec.nodes[name], self.spec.distributions.get(name)
        if law:
            at = [sympy.Integer(x) if x == int(x) else sympy.Float(x) for x in value]
            return evaluate(sympy.Mul(*itertools.starmap(sympy.Pow, law.powers(at))), units)
        if name in self.restrictions.tied:
            raise UnsettledError(f"a known equation restricts {name}, which has no family.")
        if not node.levels:
            return np.asarray(np.exp(-((value[0] - self._score(name, 0, units)) ** 2) / 2))
        odds = [np.exp(self._score(name, k, units)) for k in range(len(node.levels))]
        return np.asarray(odds[int(value[0])] / sum(odds))

    def _score(self, name: str, level: int, units: Columns) -> Floats:
        """Return a bounded function that changes with each parent of an unrestricted node."""
        rng = np.random.default_rng([self.seed, self.spec.position[name], level + 1])
        columns = [x for p in self.restrictions.graph[name] for x in self.spec.nodes[p].components]
        return sum((rng.normal() * np.tanh(units[x] - 0.5) for x in columns), np.zeros(self.size))


def _totals(weights: Floats) -> Floats:
    """Sum some weights, or give NaN if so few units carry them that a standard error misleads."""
    scaled = weights / weights.max()
    units = scaled.sum() ** 2 / (scaled**2).sum()
    return _sums(weights) if units >= _FEWEST_UNITS else np.full(_GROUPS, np.nan)


def _sums(weights: Floats) -> Floats:
    groups = weights.reshape(_GROUPS, -1).sum(axis=1)
    return np.asarray(groups.sum() - groups)
