"""The numbers that a query asks for, and the region over which quadrature sums each total."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import lru_cache

import sympy

from symident.errors import InputError, UnsettledError
from symident.law.base import Total, totals_in
from symident.law.quadrature import designs
from symident.law.quadrature.joint import QuadratureLaw
from symident.model import independence
from symident.model.arguments import components
from symident.model.expressions import Event, Expr, Settings
from symident.model.functions import symbol
from symident.model.names import listing
from symident.model.queries import MAX_CELLS, Query, law_cells
from symident.model.spec import Spec
from symident.model.supports import support_of
from symident.model.symbolic import as_sympy
from symident.model.tables import refuse_hidden_rows

Pairs = tuple[tuple[str, float], ...]


@dataclass(frozen=True)
class Region:
    """What a sum runs over."""

    nodes: tuple[str, ...]
    """Those whose densities are multiplied."""
    covariates: tuple[str, ...]
    """Those that run over the sample's rows."""
    at: Pairs
    settings: tuple[tuple[str, Pairs], ...]
    """For some nodes, the values that their parents are set to."""
    integrand: sympy.Expr
    samples: tuple[int, ...] = ()
    """Of a model's `[[samples]]`, those whose rows the covariates run over."""
    margins: tuple[sympy.Expr, ...] = ()
    """For each heavy tail, its index less the integrand's degree. At 0 the sum is infinite."""


def cells(spec: Spec, query: Query) -> list[tuple[str, Expr]] | None:
    """Return the numbers that make up a query, or None for a law that has no list of them."""
    if query.keyword == "parameters" or query.is_outline:
        return None
    if not query.law:
        for _, expr in query.cells:
            refuse_impossible_values(spec, expr)
        return list(query.cells)
    size = math.prod(len(spec.nodes[name].levels) for name in query.law)
    return list(law_cells(spec, query.law)) if 0 < size <= MAX_CELLS else None


def refuse_impossible_values(spec: Spec, expr: Expr) -> None:
    """An odds ratio has a verdict whatever its two values are, but a number needs real ones."""
    for total in totals_in([expr]):
        for name, x in total.point:
            if spec.nodes[name].dimension:
                raise InputError(f"{name} is a vector, so it cannot be set to one number.")
            if isinstance(x, Fraction) and not support_of(spec, name).holds(x):
                raise InputError(
                    f"{name} never equals {x} under its family. Give the odds ratio two values "
                    f"that it can take, as in {name}=2:1."
                )


@lru_cache(maxsize=4_096)
def region_of(model: QuadratureLaw, total: Total) -> tuple[Region, Event] | None:
    """Return what a total sums over, and within which event; or None if the total is just 1."""
    nodes, event = set(model.nodes_of(total)), dict(total.outcome)
    held, fixed = floats(total.held), floats(total.do + total.point)
    crossed = model.crossed(total)
    covariates = _covariates(model, nodes, fixed)
    _refuse_unreached_rows(model, total)
    samples = designs.representative(model.spec, covariates, held) if covariates else []
    if covariates and model.spec.samples and not samples:
        raise InputError(designs.unrepresented(covariates))
    for name in set(covariates).intersection(held):
        if not model.spec.nodes[name].levels:
            raise _no_density(name)
        event[name] = (int(held.pop(name)),)
    at, integrand = held | fixed, as_sympy(total.integrand)
    if not event and integrand == 1 and nodes.isdisjoint(at):
        return None
    kept = model.spec.ordered(nodes.difference(covariates))
    settings: tuple[tuple[str, Pairs], ...] = ()
    if total.crossing:
        treatment, level, _ = total.crossing
        direct = at.pop(treatment)
        worlds = {name: float(level) if name in crossed else direct for name in kept}
        settings = tuple((name, ((treatment, x),)) for name, x in worlds.items())
    region = Region(kept, covariates, tuple(at.items()), settings, integrand, tuple(samples))
    return _shortened(model, region, event), tuple(event.items())


def floats(settings: Settings) -> dict[str, float]:
    return {name: float(as_sympy(x)) for name, x in settings}


def _shortened(model: QuadratureLaw, region: Region, named: Iterable[str]) -> Region:
    """Put a family's mean in place of a sum over a last node in which the integrand is linear."""
    nodes, integrand = list(region.nodes), region.integrand
    held = {*named, *dict(region.at), *model.spec.with_zeros}
    margins = []
    for name in reversed(region.nodes):
        law, symbols = model.spec.distributions.get(name), components(model.spec.nodes[name])
        if law and law.tail_index != sympy.oo and integrand.has(*symbols):
            if not all(s.name in model.index for s in law.tail_index.free_symbols):
                continue
            if name not in dict(region.at) and integrand.is_polynomial(*symbols):
                margins.append(law.tail_index - sympy.degree(integrand, symbols[0]))
        if not law or name in held or any(name in model.parents[other] for other in nodes):
            continue
        if _degree(integrand, set(symbols)) <= 1:
            fixed = {symbol(n): sympy.Rational(x) for n, x in dict(region.settings).get(name, ())}
            means = (sympy.S(mean).xreplace(fixed) for mean in law.mean)
            integrand = integrand.xreplace(dict(zip(symbols, means, strict=True)))
            nodes.remove(name)
    return replace(region, nodes=tuple(nodes), integrand=integrand, margins=tuple(margins))


def _degree(expr: sympy.Expr, symbols: set[sympy.Symbol]) -> int:
    """Return the degree of a polynomial as it is written, or 2 or more for anything else."""
    if symbols.isdisjoint(expr.free_symbols):
        return 0
    if expr.is_Add or expr.is_Mul:
        degrees = [_degree(arg, symbols) for arg in expr.args]
        return max(degrees) if expr.is_Add else sum(degrees)
    return 1 if expr.is_Symbol else 2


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


def _refuse_unreached_rows(model: QuadratureLaw, total: Total) -> None:
    try:
        refuse_hidden_rows(model.layout.tables, dict(total.do))
    except UnsettledError as error:
        raise InputError(f"{error} No data speak of them.") from None


def _no_density(name: str) -> InputError:
    return InputError(
        f"This needs more of the law of {name} than the sample's rows give. If its family or its "
        "levels are known, declare them under [variables]."
    )
