"""One law of a model with families, and its conditional means by likelihood weighting.

A node that is held at a value weighs each unit by its density there, and every other node is
drawn. A node always gets the same random numbers, so two means differ by little noise. A mean is
an array: its value with each group of units left out in turn, for the jackknife.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import sympy
from numpy.typing import NDArray

from symident import budget
from symident.algebra.analytic import Numbers, Point
from symident.errors import UnsettledError
from symident.law.closed_form.joint import ClosedFormLaw
from symident.model.arguments import components
from symident.model.families import Distribution, categorical, normal
from symident.model.level_values import LevelValue

Floats = NDArray[np.float64]
Held = Mapping[str, tuple[float, ...]]
"""A value for each component of some nodes."""

_GROUPS = 32
_UNITS = _GROUPS * 512
_STANDARD_ERRORS = 12
_ROUNDING = 1e-7


@dataclass(frozen=True)
class Sample:
    values: Mapping[str, Floats]
    """For each node, a row for each component and a column for each unit."""
    weights: Floats

    def total(self, of: Floats | NDArray[np.bool_] | float = 1.0) -> Floats:
        groups: Floats = (self.weights * of).reshape(_GROUPS, -1).sum(axis=1)
        return np.asarray(groups.sum() - groups)

    def mean(self, of: Floats | NDArray[np.bool_]) -> Floats:
        return self.total(of) / self.total()


def differ(first: Floats, second: Floats) -> bool:
    """Say whether two estimates are further apart than noise or rounding could put them."""
    gap = first - second
    noise = _STANDARD_ERRORS * np.sqrt((_GROUPS - 1) * gap.var())
    return bool(abs(gap.mean()) > noise + _ROUNDING * max(1, abs(first.mean())))


def in_floats(expr: sympy.Expr | int, at: Mapping[sympy.Expr, Floats]) -> Floats:
    """Evaluate an expression at each unit. A node with levels is at the position of its level."""
    expr, values = sympy.S(expr), dict(at)
    for call in expr.atoms(LevelValue):
        position, *numbers = call.args
        values[call] = np.array(numbers, dtype=float)[at[position].astype(int)]
    return np.asarray(Point(Numbers(), values).value(expr), dtype=float)


class SimulatedLaw:
    """Random valid parameters, and some law for each node that is unrestricted."""

    def __init__(self, joint: ClosedFormLaw, rng: np.random.Generator) -> None:
        self.joint, self.spec, self.rng = joint, joint.spec, rng
        self._parameters = joint.domain.sample(rng)
        self._seed = int(rng.integers(2**32))

    def sample(self, names: Iterable[str], held: Held) -> Sample:
        """Return the units' values of these nodes and their ancestors."""
        values: dict[str, Floats] = {}
        weights = np.ones(_UNITS)
        for name in self.joint.ancestors([*names, *held]):
            budget.check()
            rng = np.random.default_rng([self._seed, self.spec.position[name]])
            law, at = self._conditional(name, values, rng)
            chances = self._chances(name, law, at, values)
            if name in held:
                values[name] = np.repeat(np.array(held[name], float)[:, None], _UNITS, axis=1)
                is_point = held[name] in chances
                weights = weights * (
                    chances[held[name]] if is_point else _density(law, held[name], at)
                )
            else:
                values[name] = self._draw(name, law, at, chances, rng)
        return Sample(values, weights)

    def _conditional(
        self, name: str, values: Mapping[str, Floats], rng: np.random.Generator
    ) -> tuple[Distribution, dict[sympy.Symbol, Floats]]:
        """Return a node's law, and the value of each symbol in it."""
        joint, node = self.joint, self.spec.nodes[name]
        parents = {
            symbol: row
            for parent in node.parents
            for symbol, row in zip(components(self.spec.nodes[parent]), values[parent], strict=True)
        }
        if name in self.spec.distributions:
            parameters = {s: self._number(s) for s in joint.declared}
            return self.spec.distributions[name], parents | parameters
        if not node.levels:
            mean = sympy.Dummy()
            return normal(mean, sympy.S.One), {mean: _score(parents.values(), rng)}
        if name in joint.tabled:
            rows = self._table_rows(name, values)
        else:
            rows = np.exp([_score(parents.values(), rng) for _ in node.levels])
            rows /= rows.sum(axis=0)
        shares = [sympy.Dummy() for _ in node.levels[1:]]
        law = categorical([1 - sympy.Add(*shares), *shares])
        return law, dict(zip(shares, rows[1:], strict=True))

    def _table_rows(self, name: str, values: Mapping[str, Floats]) -> Floats:
        joint, node = self.joint, self.spec.nodes[name]
        rows = np.zeros((len(node.levels), _UNITS))
        for state in joint.states(node.parents):
            here = np.ones(_UNITS, dtype=bool)
            for parent, (level,) in state.items():
                here &= values[parent][0] == int(level)
            for level, entry in enumerate(joint.entries(name, state), 1):
                rows[level, here] = self._number(entry)
        if node.role == "indicator" and node.seen == 0:
            rows[1] = 1 - rows[1]
        return rows

    def _number(self, parameter: sympy.Symbol) -> Floats:
        exact = parameter.xreplace(self.joint.fixed).xreplace(self._parameters)
        return in_floats(exact, {})

    def _chances(
        self,
        name: str,
        law: Distribution,
        at: Mapping[sympy.Symbol, Floats],
        values: Mapping[str, Floats],
    ) -> dict[tuple[float, ...], Floats]:
        """Return the chance of each value that has one of its own."""
        chances = {tuple(map(float, x)): _density(law, x, at) for x in law.points}
        node, dropout = self.spec.nodes[name], self.spec.dropout
        if name in dropout[1:]:
            earlier = self.spec.nodes[dropout[dropout.index(name) - 1]]
            seen = chances[node.seen,] * (values[earlier.name][0] == earlier.seen)
            chances = {(node.seen,): seen, (1 - node.seen,): 1 - seen}
        return chances

    def _draw(
        self,
        name: str,
        law: Distribution,
        at: Mapping[sympy.Symbol, Floats],
        chances: Mapping[tuple[float, ...], Floats],
        rng: np.random.Generator,
    ) -> Floats:
        choice, *uniforms = rng.random((1 + len(components(self.spec.nodes[name])), _UNITS))
        drawn = np.zeros((len(uniforms), _UNITS))
        if law.quantile:
            arguments = {key: in_floats(expr, at) for key, expr in law.arguments.items()}
            drawn[:] = law.quantile(np.array(uniforms), arguments)
        for value, chance in chances.items():
            drawn[:, (choice >= 0) & (choice < chance)] = np.array(value)[:, None]
            choice = choice - chance
        if not np.isfinite(drawn).all():
            raise UnsettledError(f"{name} could not be simulated.")
        return drawn


def _density(
    law: Distribution, value: Iterable[float], at: Mapping[sympy.Symbol, Floats]
) -> Floats:
    """Return the density at a value: a point, in whole numbers, or any other, in floats."""
    symbols = {}
    arguments = []
    for x in value:
        arguments.append(sympy.Integer(x) if isinstance(x, int) else sympy.Dummy(real=True))
        symbols[arguments[-1]] = np.asarray(x, dtype=float)
    at, density = {**at, **symbols}, np.ones(_UNITS)
    for base, exponent in law.powers(arguments):
        density = density * in_floats(base, at) ** in_floats(exponent, at)
    return density


def _score(parents: Iterable[Floats], rng: np.random.Generator) -> Floats:
    """Return a bounded function of the parents that changes with each of them."""
    score = np.zeros(_UNITS)
    for row in parents:
        score += rng.choice([-1, 1]) * rng.uniform(1, 2) * np.tanh((row - 0.5) / 2)
    return score
