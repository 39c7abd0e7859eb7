"""One random law of a model with families, and its conditional means by simulation.

A mean is an array: its value with each group of units left out in turn, for the jackknife.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np
import sympy

from symident.errors import UnsettledError
from symident.law.base import Law, Total
from symident.law.closed_form.joint import ClosedFormLaw
from symident.law.quadrature import sampling
from symident.law.quadrature.joint import QuadratureLaw
from symident.law.quadrature.sampling import Held
from symident.model.arguments import components
from symident.model.families import Distribution, bernoulli, categorical, normal, softmax
from symident.model.functions import expit
from symident.model.spec import Spec
from symident.model.symbolic import as_sympy
from symident.numerics.arrays import Bools, Columns, Floats
from symident.numerics.derivatives import Formula

_GROUPS = 32
_UNITS = _GROUPS * 512
_STANDARD_ERRORS = 12
_ROUNDING = 1e-7


@dataclass(frozen=True)
class WeightedUnits(Law[Floats]):
    """A weighted sample, as a law on which probabilities and means have estimates."""

    model: QuadratureLaw
    values: Columns
    weights: Floats

    def sum(self, of: Floats | Bools | float = 1.0) -> Floats:
        groups: Floats = (self.weights * of).reshape(_GROUPS, -1).sum(axis=1)
        return np.asarray(groups.sum() - groups)

    def mean(self, of: Floats | Bools) -> Floats:
        return self.sum(of) / self.sum()

    def components(self, name: str) -> Floats:
        """Return a node's values, with a row for each component."""
        return np.array([self.values[column] for column in self.model.columns(name)])

    def first(self, names: Iterable[str]) -> Held:
        return {name: tuple(self.components(name)[:, 0].tolist()) for name in names}

    def constant(self, number: Fraction) -> Floats:
        return np.asarray(float(number))

    def parameter(self, name: str) -> Floats:
        raise UnsettledError("A sample gives no parameter.")

    def total(self, total: Total) -> Floats:
        integrand = Formula(as_sympy(total.integrand), {}).value(np.zeros(0), self.values)
        inside = [np.isin(self.values[name], levels) for name, levels in total.event]
        return self.mean(integrand * np.all(inside, axis=0))


def differ(first: Floats, second: Floats) -> bool:
    """Say whether two estimates are further apart than noise or rounding could put them."""
    gap = first - second
    noise = _STANDARD_ERRORS * np.sqrt((_GROUPS - 1) * gap.var())
    return bool(abs(gap.mean()) > noise + _ROUNDING * max(1, abs(first.mean())))


class RandomLaw:
    """Random valid parameters, and some law for each node that is unrestricted."""

    def __init__(self, joint: ClosedFormLaw, rng: np.random.Generator) -> None:
        spec, values = joint.spec, joint.in_floats(joint.domain.sample(rng))
        self.point = values
        self._seed = int(rng.integers(2**32))
        free = [n for n in spec.nodes if n not in spec.distributions and n not in joint.tabled]
        laws = {**spec.distributions, **{name: _some_law(spec, name, rng) for name in free}}
        self.model = QuadratureLaw(replace(spec, distributions=laws), ignorable=False)
        self._theta = self.model.vector(values)

    def sample(self, names: Iterable[str], held: Held) -> WeightedUnits:
        """Return the units' values of these nodes and their ancestors."""
        model, theta = self.model, self._theta
        values, weights = sampling.draw_weighted(model, theta, _UNITS, self._seed, names, held)
        if not all(np.isfinite(column).all() for column in values.values()):
            raise UnsettledError("This law could not be simulated.")
        return WeightedUnits(self.model, values, weights)


def _some_law(spec: Spec, name: str, rng: np.random.Generator) -> Distribution:
    """Return a law for a node that changes with each of its parents, by a bounded amount."""
    node = spec.nodes[name]
    symbols = [x for parent in node.parents for x in components(spec.nodes[parent])]

    def score() -> sympy.Expr:
        sizes = rng.choice([-1, 1], len(symbols)) * rng.integers(1_000, 2_000, len(symbols))
        curves = (2 * expit(x - sympy.S.Half) - 1 for x in symbols)
        return sympy.Add(*(int(k) * curve / 1_000 for k, curve in zip(sizes, curves, strict=True)))

    if not node.levels:
        return normal(score(), sympy.S.One)
    if len(node.levels) == 2:
        return bernoulli(expit(score()))
    return categorical(softmax([score() for _ in node.levels[1:]]))
