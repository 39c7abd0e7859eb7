"""One variable's law given others, from its weighted likelihood.

The family is the declared one if that gives the law. If not, a working regression stands in.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import sympy

from symident.errors import UnjustifiedError
from symident.estimate.coefficients import predictors
from symident.estimate.functionals import OddsRatio
from symident.estimate.likelihood.maximization import maximize
from symident.estimate.likelihood.objective import Objective
from symident.estimate.likelihood.starts import first_start
from symident.estimate.rows import RANK, inverse, is_saturated, refuse_collinear, working_terms
from symident.estimate.space import known_values, space
from symident.estimate.stacked import Block, Equations, Fitted, Stack
from symident.law.base import bearing
from symident.law.quadrature.joint import QuadratureLaw, numeric
from symident.law.quadrature.likelihood import Likelihood
from symident.law.quadrature.quantities import Quantities
from symident.model import independence
from symident.model.arguments import components
from symident.model.declarations import with_families
from symident.model.expressions import Expr, Names
from symident.model.functions import symbol
from symident.model.names import listing, quoted
from symident.model.nodes import Node
from symident.model.query_reader import statements
from symident.model.spec import Spec
from symident.numerics.arrays import Bools, Floats, Ints
from symident.numerics.derivatives import Formula
from symident.numerics.jets import Differentiated

_TOLERANCE = 1e-14
_MOVING, _FADING = 1e-3, 0.8
"""A parameter is on its way to an edge if a step still moves it by the first share, and leaves
less than the second share of the curvature."""


def is_declared(spec: Spec, name: str, given: Names) -> bool:
    """Say whether a variable's own family is its law given these variables."""
    parents = independence.parents_of(spec)
    is_alone = bearing(parents, [name], given) == (name,) and set(parents[name]) <= set(given)
    return name in spec.distributions and is_alone


def working(spec: Spec, name: str, given: Names) -> tuple[Spec, list[str]]:
    """Return a model that is just one regression, and what it assumes. Finite cells need none."""
    node, saturated = spec.nodes[name], is_saturated(spec, given)
    if node.dimension:
        raise UnjustifiedError(f"no family gives the law of the vector {name} there")
    terms, size = working_terms(spec, given), len(node.levels)
    family = f"Categorical(~ {terms}, levels={size})" if size > 2 else f"Bernoulli(~ {terms})"
    if not size:
        family = f"Normal(~ {terms})"
    elif saturated:
        family = ""
    nodes = {other: _apart(spec.nodes[other]) for other in given}
    nodes[name] = replace(_apart(node), parents=given, family=family, continuous=False)
    alone = with_families(Spec(nodes))
    order = sorted(alone.parameters, key=f"{name}.var".__eq__)
    nodes[name] = replace(alone.nodes[name], levels=node.levels)
    assumptions = [] if saturated else [f"the mean of {quoted(name)} is that of {family}"]
    return replace(alone, nodes=nodes, parameters=tuple(order)), assumptions


def _apart(node: Node) -> Node:
    """Return a node as a variable with the same values, and nothing that ties it to others."""
    bare = Node(node.name, "variable", (), node.levels, node.continuous)
    return replace(bare, dimension=node.dimension, is_number=node.is_number)


class FamilyFit:
    """A variable's family, ready for any rows and weights."""

    def __init__(self, spec: Spec, name: str) -> None:
        self.name, self.model = name, numeric(spec, True)
        if name not in self.model.factors:
            raise UnjustifiedError(f"the family of {name} has an unknown function")
        known = known_values(spec)[0]
        self.space = space(self.model, {key: known[key] for key in known.keys() & self.model.index})
        self.owned = np.array(self.model.owners[name], int)
        self.free = np.intersect1d(self.owned, self.space.free)
        self.names = [self.model.names[k] for k in self.free]
        if predictors(self.model, name) is None and (tied := self._tied(spec)):
            raise UnjustifiedError(
                f"the family of {name} may fit as well at other values of {listing(tied)}, and "
                "weights do not use what else the model says of those"
            )

    def _tied(self, spec: Spec) -> list[str]:
        """Return the parameters that another family or a known statement names."""
        model = numeric(spec)
        others = {model.names[k] for n, ks in model.owners.items() if n != self.name for k in ks}
        others.update(name for each in statements(spec).values() for name in each.names)
        return [name for name in self.names if name in others and name in spec.parameters]

    def fit(self, stack: Stack, weights: Fitted, is_likelihood: bool = False) -> "FittedFamily":
        """With `is_likelihood`, the weights are 0 or 1, and the variance is the information's."""
        model, free, rows = self.model, self.free, stack.rows
        mass = rows.shares * weights.value
        used = mass > 0
        units = replace(rows.take(used), shares=mass[used] / mass.sum())
        likelihood = Likelihood(model, units, {self.name: np.ones(len(units), bool)})
        objective = Objective(likelihood, self.space, None)
        start = first_start(objective, np.random.default_rng(0))[0]
        top = maximize(objective, start, 0, _TOLERANCE)
        if top is None or not top.converged:
            return FittedFamily(self, self.space.theta(start)[0], Block(start[:0]), free)
        theta, hessian = top.theta, top.evaluation.hessian[np.ix_(free, free)]
        scores = np.zeros((len(self.owned), len(rows)))
        scores[:, used] = model.log_density(
            [self.name], theta, units.values, len(units), self.owned
        )[1]
        scores = scores[np.isin(self.owned, free)]
        is_edge = self._at_edge(likelihood, theta, top.evaluation.gradient[free], -hessian)
        is_linear = predictors(model, self.name) is not None
        is_regular = bool(is_linear and inverse(-hessian)[1].all() and not is_edge.any())
        if is_linear and not is_regular:
            refuse_collinear(quoted(self.name), scores)
        if is_likelihood:
            scores = _rescaled(scores, rows.covariance(scores), -hessian * mass.sum() / rows.total)
        block = add_root(stack, theta[free], scores, weights, hessian * mass.sum(), is_regular)
        return FittedFamily(self, theta, block, free[is_edge])

    def _at_edge(
        self, likelihood: Likelihood, theta: Floats, gradient: Floats, information: Floats
    ) -> Bools:
        step = inverse(information)[0] @ gradient
        moving: Bools = np.abs(step) > _MOVING * np.abs(theta[self.free])
        if not moving.any():
            return moving
        moved = theta.copy()
        moved[self.free] += step
        there = -likelihood.at(moved, 0, True).hessian[np.ix_(self.free, self.free)]
        is_inside = np.isfinite(self.space.coordinates(moved)).all()
        is_level = is_inside and step @ there @ step >= _FADING * (step @ information @ step)
        return np.zeros_like(moving) if is_level else moving


@dataclass(frozen=True, eq=False)
class FittedFamily:
    family: FamilyFit
    theta: Floats
    block: Block
    lost: Ints
    """The parameters that have no finite maximum inside the model."""

    def value(self, expr: Expr) -> Fitted:
        """Return a parameter, or a mean or a chance at some values of what is given."""
        quantities = Quantities(self.family.model, None, [expr])
        quantities.refine(self.theta)
        numbers = quantities.at(self.theta)
        return self._fitted(numbers.values[0], numbers.gradients[0])

    def log_odds_ratio(self, term: OddsRatio) -> Fitted:
        return self._fitted(
            *log_odds_ratio(self.family.model, [self.family.name], self.theta, term)
        )

    def _fitted(self, value: float, gradient: Floats) -> Fitted:
        if gradient[self.lost].any() or not np.isfinite(value):
            return Fitted.of(np.nan)
        if not gradient.any():
            return Fitted.of(value)
        return self.block.value(np.array([value]), gradient[self.family.free, None])


def _rescaled(scores: Floats, covariance: Floats, wanted: Floats) -> Floats:
    """Return the linear function of some scores that has another covariance, and is nearest."""
    scale = np.sqrt(np.abs(np.diag(wanted)))[:, None]
    scale[scale == 0] = 1

    def power(matrix: Floats, exponent: float) -> Floats:
        values, vectors = np.linalg.eigh(matrix / scale / scale.T)
        kept = values > RANK
        return np.asarray(vectors[:, kept] * values[kept] ** exponent @ vectors[:, kept].T)

    return np.asarray(scale * power(wanted, 0.5) @ power(covariance, -0.5) @ (scores / scale))


def add_root(
    stack: Stack,
    root: Floats,
    scores: Floats,
    weights: Fitted,
    derivative: Floats,
    is_regular: bool = False,
) -> Block:
    """Add coefficients at which the weighted scores sum to 0, given that sum's derivative."""
    block, zero = Block(root, is_regular=is_regular), np.zeros(1)
    slopes = (
        Equations(unit[:, None], block.value(zero, line[:, None]))
        for unit, line in zip(np.eye(len(root)), derivative, strict=True)
    )
    stack.add(block, Equations(scores, weights), *slopes)
    return block


def log_odds_ratio(
    model: QuadratureLaw, nodes: Sequence[str], theta: Floats, term: OddsRatio
) -> Differentiated:
    """Return the part of a log odds ratio that some nodes' densities make."""
    (at, signs), laws = term.corners(), model.spec.distributions
    normal = tuple(name for name in nodes if getattr(laws.get(name), "normal", False))
    rest = [name for name in nodes if name not in normal]
    logs, scores = model.log_density(rest, theta, at, 4, np.arange(model.size))
    points = tuple((name, tuple(column.tolist())) for name, column in at.items())
    exact, gradient = _contrast(model, normal, points).on({}).at(theta), scores @ signs
    gradient[exact.parameters] += exact.scores(1)[:, 0]
    return logs @ signs + np.ravel(exact.value)[0], gradient


@lru_cache(maxsize=256)
def _contrast(
    model: QuadratureLaw, nodes: tuple[str, ...], points: tuple[tuple[str, tuple[float, ...]], ...]
) -> Formula:
    """Return the normal nodes' part of a log odds ratio, with its large terms cancelled exactly."""
    laws = ((model.spec.distributions[n], components(model.spec.nodes[n])) for n in nodes)
    logs = sympy.Add(*(e * sympy.log(base) for law, x in laws for base, e in law.powers(x)))
    corners = (
        {symbol(name): sympy.Rational(column[k]) for name, column in points} for k in range(4)
    )
    first, second, third, fourth = map(logs.xreplace, corners)
    total = first - second - third + fourth
    return Formula(sympy.expand(total, power_exp=False, log=False), model.index)
