"""Read a query as arithmetic on sums over a model's law, which have values in floating point.

Each term is one sum over another: P(Y > 0), E[X*Y | T=1], or a density in an odds ratio.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import lru_cache
from typing import Any

import sympy

from symident.errors import InputError
from symident.law.closed_form.integrals import as_sympy
from symident.law.quadrature.joint import QuadratureLaw
from symident.model import independence
from symident.model.arguments import components
from symident.model.expressions import (
    Causal,
    Event,
    Expr,
    Integral,
    Mediated,
    Prob,
    Settings,
    leaves,
)
from symident.model.functions import symbol
from symident.model.level_values import value_of
from symident.model.names import listing
from symident.model.queries import MAX_CELLS, law_cells
from symident.model.query_reader import read_query, statements
from symident.model.spec import Spec
from symident.model.supports import support_of

Pairs = tuple[tuple[str, float], ...]


@dataclass(frozen=True)
class Ratio:
    """E[above | at, do] / E[below | at, do], each within an event on finite nodes."""

    above: Any = sympy.S.One
    below: Any = sympy.S.One
    event: Event = ()
    given: Event = ()
    at: Pairs = ()
    do: Pairs = ()
    point: Pairs = ()
    """Values whose density multiplies `above`."""


@dataclass(frozen=True)
class Domain:
    """What a sum runs over."""

    nodes: tuple[str, ...]
    """Those whose densities are multiplied."""
    covariates: tuple[str, ...]
    """Those that run over the sample's rows."""
    at: Pairs
    settings: tuple[tuple[str, Pairs], ...] = ()
    integrand: Any = sympy.S.One


@dataclass(frozen=True)
class Total:
    domain: Domain
    event: Event = ()


def cells(spec: Spec, text: str) -> list[tuple[str, Any]] | None:
    """Return the numbers that make up a query, or None for a law that has no list of them."""
    query = read_query(spec, text)
    if query.keyword == "parameters" or query.is_outline:
        return None
    if not query.law:
        for _, expr in query.cells:
            _refuse_impossible_values(spec, expr)
        return list(query.cells)
    size = 1
    for name in query.law:
        size *= len(spec.nodes[name].levels)
    return list(law_cells(spec, query.law)) if 0 < size <= MAX_CELLS else None


def equation(spec: Spec, text: str) -> Any:
    """Return the left side of a known equation minus its right."""
    ((_, difference),) = statements(spec)[text].cells
    _refuse_impossible_values(spec, difference)
    return difference


def _refuse_impossible_values(spec: Spec, expr: Expr) -> None:
    """An odds ratio has a verdict whatever its two values are, but a number needs real ones."""
    for leaf in leaves(expr):
        integral = leaf.integral if isinstance(leaf, Prob | Causal) else None
        for name, x in integral.point if integral else ():
            if spec.nodes[name].dimension:
                raise InputError(f"{name} is a vector, so it cannot be set to one number.")
            if isinstance(x, Fraction) and not support_of(spec, name).holds(x):
                raise InputError(
                    f"{name} never equals {x} under its family. Give the odds ratio two values "
                    f"that it can take, as in {name}=2:1."
                )


@lru_cache(maxsize=4_096)
def totals(model: QuadratureLaw, leaf: Any) -> tuple[Total, Total | None]:
    """Return a term as one sum over another."""
    if isinstance(leaf, Mediated):
        return _mediated(model, leaf), None
    ratio = ratio_of(leaf)
    pinned = dict(ratio.at) | {n: float(k[0]) for n, k in ratio.given if len(k) == 1}
    do, point = dict(ratio.do), dict(ratio.point)
    events = dict(ratio.given) | dict(ratio.event), dict(ratio.given)
    named = [*_nodes_in(model, ratio.above), *_nodes_in(model, ratio.below), *events[0], *point]
    parents = independence.without_edges_into(model.parents, do)
    nodes = bearing(parents, set(named) - {*pinned, *do}, {*pinned, *do}) - set(do)
    covariates = _covariates(model, nodes, {**do, **point})
    for name in set(covariates).intersection(pinned):
        if not model.spec.nodes[name].levels:
            raise _no_density(name)
        for event in events:
            event[name] = (int(pinned[name]),)
        del pinned[name]
    kept = model.spec.ordered(nodes.difference(covariates))
    above, below = (
        Total(
            _shortened(model, Domain(kept, covariates, tuple(at.items()), (), integrand), event),
            tuple((name, own) for name, own in event.items() if name not in at),
        )
        for integrand, at, event in (
            (ratio.above, pinned | do | point, events[0]),
            (ratio.below, pinned | do, events[1]),
        )
    )
    is_one = not below.event and ratio.below == 1 and nodes.isdisjoint(pinned)
    return above, None if is_one else below


def ratio_of(term: Prob | Causal) -> Ratio:
    integral = term.integral or Integral()
    levels = integral.on(term.do) if isinstance(term, Causal) else ()
    within = as_sympy(integral.within)
    return Ratio(
        within * as_sympy(integral.integrand),
        within,
        integral.on(term.event),
        integral.on(term.given),
        _floats(integral.given),
        (*((name, float(own[0])) for name, own in levels), *_floats(integral.do)),
        _floats(integral.point),
    )


def _floats(settings: Settings) -> Pairs:
    return tuple((name, float(as_sympy(x))) for name, x in settings)


def _mediated(model: QuadratureLaw, effect: Mediated) -> Total:
    """Draw the mediator, and all before it, under one treatment; then the rest under the other."""
    t, parents = effect.treatment, model.parents
    first = independence.closure(parents, [effect.mediator], [t])
    second = independence.closure(parents, [effect.outcome], [t, *first]) - first
    caused = independence.closure(independence.children_of(parents), [t]) - {effect.mediator}
    if shared := first & caused & {parent for name in second for parent in parents[name]}:
        raise InputError(
            f"{t} causes {listing(model.spec.ordered(shared))}, which bears on both "
            f"{effect.mediator} and {effect.outcome}, so the model does not fix a natural effect."
        )
    covariates = _covariates(model, first | second, [t])
    nodes = model.spec.ordered((first | second).difference(covariates))
    worlds = {name: effect.indirect if name in first else effect.direct for name in nodes}
    settings = tuple((name, ((t, float(level)),)) for name, level in worlds.items())
    outcome = value_of(model.spec.nodes[effect.outcome])
    return Total(_shortened(model, Domain(nodes, covariates, (), settings, outcome)))


def _shortened(model: QuadratureLaw, domain: Domain, named: Iterable[str] = ()) -> Domain:
    """Put a family's mean in place of a sum over a last node in which the integrand is linear."""
    nodes, integrand = list(domain.nodes), domain.integrand
    held = {*named, *dict(domain.at), *model.spec.dropout}
    for name in reversed(domain.nodes):
        law, own = model.spec.distributions.get(name), components(model.spec.nodes[name])
        if not law or name in held or any(name in model.parents[other] for other in nodes):
            continue
        if _degree(integrand, set(own)) <= 1:
            fixed = {symbol(n): sympy.Rational(x) for n, x in dict(domain.settings).get(name, ())}
            means = (sympy.S(mean).xreplace(fixed) for mean in law.mean)
            integrand = integrand.xreplace(dict(zip(own, means, strict=True)))
            nodes.remove(name)
    return replace(domain, nodes=tuple(nodes), integrand=integrand)


def _degree(expr: Any, symbols: set[Any]) -> int:
    """Return the degree of a polynomial as it is written, or 2 or more for anything else."""
    if symbols.isdisjoint(expr.free_symbols):
        return 0
    if expr.is_Add or expr.is_Mul:
        degrees = [_degree(arg, symbols) for arg in expr.args]
        return max(degrees) if expr.is_Add else sum(degrees)
    return 1 if expr.is_Symbol else 2


def bearing(parents: independence.Parents, targets: set[str], given: set[str]) -> set[str]:
    """Return the nodes whose densities reach a target, directly or through nodes not given."""
    reach, needed = set(targets), set[str]()
    nodes = independence.closure(parents, targets | given)
    while more := [n for n in nodes - needed if reach & {n, *parents[n]}]:
        needed.update(more)
        reach.update(other for n in more for other in (n, *parents[n]) if other not in given)
    return needed


def _covariates(model: QuadratureLaw, nodes: set[str], fixed: Iterable[str]) -> tuple[str, ...]:
    """Return the nodes that take their values from the sample."""
    if lacking := nodes.difference(model.factors, model.empirical):
        raise InputError(
            f"This needs the law of {listing(model.spec.ordered(lacking))}, which is not fitted. "
            "If its family is known, declare it, and use a method that models the mechanism."
        )
    needed = independence.closure(model.parents, nodes.intersection(model.unrestricted))
    for name in needed.intersection(fixed):
        later = independence.closure(independence.children_of(model.parents), [name])
        raise _no_density(model.spec.ordered(later & nodes & set(model.unrestricted))[0])
    return model.spec.ordered(needed)


def _no_density(name: str) -> InputError:
    return InputError(
        f"This needs more of the law of {name} than the sample's rows give. If its family or its "
        "levels are known, declare them under [variables]."
    )


def _nodes_in(model: QuadratureLaw, expr: Any) -> list[str]:
    names = {s.name for s in expr.free_symbols}
    return [name for name in model.spec.nodes if names.intersection(model.columns(name))]
