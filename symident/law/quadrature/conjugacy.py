"""Integrals over hidden normal values that have a closed form.

Let H be normal with mean m and variance v, and let a child depend on it through a + b H.

- A normal child with variance w has the margin N(a + b m, w + b^2 v), and H given that child is
  normal again, with the precision 1/v + b^2/w.
- A probit child has the margin Phi((a + b m) / sqrt(1 + b^2 v)). H given that child is not normal,
  so there can be just one, and it comes last.

Each child takes its margin given those before it, and H is gone (Shachter and Kenley 1989). What is
left is again normal and probit laws, so the same step may then remove a parent of H. A hidden
vector with one child has the same margins, with b'Vb for b^2 v.

Where H has other children, it stays. But if a normal child measures it almost without error, that
child takes its margin all the same, and H is rewritten as its mean given the child plus a multiple
of a standard normal number. The child's variance then divides nothing, and can fall to 0.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import combinations_with_replacement, compress

import numpy as np
import sympy

from symident.algebra.closed_forms import tree_size
from symident.law.quadrature.factors import Factor, FamilyFactor
from symident.law.quadrature.joint import QuadratureLaw
from symident.model.arguments import components
from symident.model.families import Distribution, bernoulli, normal
from symident.model.functions import Phi, symbol
from symident.numerics.arrays import Bools, Columns, Floats, Ints
from symident.numerics.derivatives import Formula

_MOST_CHILDREN, _LARGEST = 4, 400
"""With more children, or more symbols and operations in a margin, quadrature is quicker."""
_TINY = 1e-4
_MOST_PATTERNS = 16
"""Each pattern of children has its own formulas, so the rarer ones share one quadrature."""


@dataclass(frozen=True, eq=False)
class Margins:
    """A model's factors, with some hidden values integrated out."""

    removed: frozenset[str]
    factors: Mapping[str, Factor]
    is_used: bool = False
    """Whether they differ from the model's own."""


def parts(
    model: QuadratureLaw,
    hidden: Sequence[str],
    active: Mapping[str, Bools],
    units: Ints,
    exact: frozenset[str],
) -> Iterator[tuple[Ints, Margins]]:
    """Split units that hide the same nodes by which children count, and give each their margins.

    The `exact` nodes are those whose variance may be 0.
    """
    normals = tuple(name for name in hidden if is_normal(model.factors[name]))
    near = [name for name in active if not set(model.parents[name]).isdisjoint(normals)]
    counted = np.array([active[name][units] for name in near], bool).reshape(-1, len(units))
    left = np.ones(len(units), bool)
    if normals:
        patterns, which, sizes = np.unique(
            counted.T, axis=0, return_inverse=True, return_counts=True
        )
        for k in np.argsort(-sizes, kind="stable")[:_MOST_PATTERNS]:
            margins = _margins(model, tuple(hidden), frozenset(compress(near, patterns[k])), exact)
            if margins.is_used:
                left &= which.ravel() != k
                yield units[which.ravel() == k], margins
    if left.any():
        yield units[left], Margins(frozenset(), model.factors)


@lru_cache(maxsize=256)
def _margins(
    model: QuadratureLaw, hidden: tuple[str, ...], active: frozenset[str], exact: frozenset[str]
) -> Margins:
    """Remove what can be of `hidden`, which is in order. Only the `active` children count."""
    factors, removed = dict(model.factors), set[str]()
    for name in (name for name in reversed(hidden) if is_normal(model.factors[name])):
        # A table has no parent with a density.
        families = {n: f for n, f in factors.items() if isinstance(f, FamilyFactor)}
        counted = active - removed
        children = [f for n, f in families.items() if n in counted and name in f.node.parents]
        if (replaced := _without(model, families[name], children)) is not None:
            factors |= replaced
            removed.add(name)
        elif all(child.node.name not in hidden for child in children):
            factors |= _standardised(model, families[name], children, exact)
    return Margins(frozenset(removed), factors, bool(removed) or factors != model.factors)


def is_normal(factor: Factor) -> bool:
    """Say whether a factor is a normal law, of a number or a vector."""
    return isinstance(factor, FamilyFactor) and factor.law.normal


def slope_in(expr: sympy.Expr, x: sympy.Symbol) -> sympy.Expr | None:
    """Return b if the expression is a + b x."""
    if jumps(expr, x):
        return None
    slope = expr.diff(x)
    return None if slope.has(x) else slope


def _without(
    model: QuadratureLaw, hidden: FamilyFactor, children: list[FamilyFactor]
) -> dict[str, FamilyFactor] | None:
    """Return the children's margins, or None if they have no closed form."""
    probits = [child for child in children if not is_normal(child)]
    if len(probits) > 1 or len(children) > (1 if hidden.node.dimension else _MOST_CHILDREN):
        return None
    xs, means, variance = components(hidden.node), hidden.law.mean, hidden.law.variance
    precision, weighted = 1 / variance[0], means[0] / variance[0]
    parents, replaced = set(hidden.node.parents), dict[str, FamilyFactor]()
    for child in [*filter(is_normal, children), *probits]:
        if (index := _index(child, xs)) is None:
            return None
        slopes = [slope for x in xs if (slope := slope_in(index, x)) is not None]
        if len(slopes) < len(xs) or any(slope.has(*xs) for slope in slopes):
            return None
        centre = index.xreplace(dict(zip(xs, means, strict=True)))
        spread = _quadratic(slopes, variance)
        if tree_size(centre) + tree_size(spread) > _LARGEST:
            return None
        if child in probits:
            law = bernoulli(Phi(centre / sympy.sqrt(1 + spread)))
        else:
            noise, gap = child.law.variance[0], symbol(child.node.name) - index.xreplace({xs[0]: 0})
            law = normal(centre, noise + spread)
            precision += slopes[0] ** 2 / noise
            weighted += slopes[0] * gap / noise
            means, variance = [weighted / precision], [1 / precision]
        parents |= set(child.node.parents) - {hidden.node.name}
        node = replace(child.node, parents=model.spec.ordered(parents - {child.node.name}))
        replaced[node.name] = FamilyFactor(node, law, model.index)
        parents.add(node.name)
    return replaced


def _standardised(
    model: QuadratureLaw, hidden: FamilyFactor, children: list[FamilyFactor], exact: frozenset[str]
) -> dict[str, FamilyFactor]:
    """Return factors in which a hidden scalar is standard normal given an exact child, if any."""
    measure = next((child for child in children if child.node.name in exact), None)
    x = symbol(hidden.node.name)
    if measure is None or hidden.node.dimension:
        return {}
    has_jump = any(jumps(expr, x) for child in children for expr in child.expressions)
    if has_jump or (replaced := _without(model, hidden, [measure])) is None:
        return {}
    (margin,) = replaced.values()
    mean, variance, total = hidden.law.mean[0], hidden.law.variance[0], margin.law.variance[0]
    gap = symbol(measure.node.name) - margin.law.mean[0]
    centre = mean + measure.law.mean[0].diff(x) * variance * gap / total
    value = centre + x * sympy.sqrt(variance * measure.law.variance[0] / total)
    for child in children:
        if child is not measure:
            parents = {*child.node.parents, *margin.node.parents, measure.node.name}
            node = replace(child.node, parents=model.spec.ordered(parents - {child.node.name}))
            replaced[node.name] = FamilyFactor(node, _rewritten(child.law, x, value), model.index)
    standard = FamilyFactor(hidden.node, normal(sympy.S.Zero, sympy.S.One), model.index)
    return {**replaced, hidden.node.name: standard}


def _rewritten(law: Distribution, x: sympy.Symbol, value: sympy.Expr) -> Distribution:
    def put(expr: sympy.Expr) -> sympy.Expr:
        return sympy.S(expr).xreplace({x: value})

    return replace(
        law,
        powers=lambda y: [(put(base), put(power)) for base, power in law.powers(y)],
        arguments={key: put(argument) for key, argument in law.arguments.items()},
        mean=[*map(put, law.mean)],
        variance=[*map(put, law.variance)],
    )


def exact_measures(model: QuadratureLaw, theta: Floats, values: Columns) -> frozenset[str]:
    """Return the normal nodes whose variance is a tiny part of that of their seen values."""
    names = set()
    for name, factor in model.factors.items():
        if isinstance(factor, FamilyFactor) and factor.law.normal and name in values:
            noise = factor.law.variance[0]
            if all(s.name in model.index for s in noise.free_symbols):
                variance = Formula(noise, model.index).value(theta, {})
                if np.all(variance < _TINY * np.nanvar(values[name])):
                    names.add(name)
    return frozenset(names)


def jumps(expr: sympy.Expr, x: sympy.Symbol) -> bool:
    """Say whether an expression compares something that holds x."""
    return any(relation.has(x) for relation in expr.atoms(sympy.core.relational.Relational))


def _index(child: FamilyFactor, xs: Sequence[sympy.Symbol]) -> sympy.Expr | None:
    """Return a normal child's mean or a binary child's probit, if `xs` act through it alone."""
    if child.node.dimension:
        return None
    if is_normal(child):
        return None if child.law.variance[0].has(*xs) else child.law.mean[0]
    chance = child.law.chance
    return chance.args[0] if isinstance(chance, Phi) and not child.kind else None


def _quadratic(slopes: Sequence[sympy.Expr], covariances: Sequence[sympy.Expr]) -> sympy.Expr:
    """Return b'Vb, from the entries of V on and above its diagonal."""
    pairs = combinations_with_replacement(range(len(slopes)), 2)
    terms = zip(pairs, covariances, strict=True)
    return sympy.Add(*((1 if i == j else 2) * slopes[i] * slopes[j] * v for (i, j), v in terms))
