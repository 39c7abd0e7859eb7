"""What causal queries mean: the truncated product, and when the mediation formula applies."""

import itertools
import math
from collections.abc import Iterator, Mapping
from fractions import Fraction
from functools import cache

from symident.errors import LimitError
from symident.model import expressions as ex
from symident.model import independence
from symident.model.expressions import Causal, Event, Expr, Mediated, Prob
from symident.model.names import listing
from symident.model.spec import Spec

MAX_TERMS = 4_096


def intervention(spec: Spec, event: Event, given: Event, do: Event) -> Causal:
    def expand() -> Expr:
        above = _truncated(spec, Prob(event, given).joint, do)
        return ex.combine("/", above, _truncated(spec, given, do))

    return Causal(event, given, do, cache(expand))


def natural(spec: Spec, nodes: tuple[str, str, str], direct: int, indirect: int) -> Mediated:
    """Return E[Y(direct, M(indirect))], for a treatment T, a mediator M and an outcome Y."""
    t, m, y = nodes
    covariates = _adjustment(spec, t, m, y)

    def expand() -> Expr:
        assert covariates is not None
        terms, values = [], spec.nodes[y].values
        for cell in _cells(spec, (*covariates, m, y), {}):
            x = {name: cell[name] for name in covariates}
            outcome = _probability({y: cell[y]}, {**x, m: cell[m], t: direct})
            mediator = _probability({m: cell[m]}, {**x, t: indirect})
            terms.append(ex.combine("*", values[cell[y]], outcome, mediator, _probability(x, {})))
        return ex.combine("+", *terms)

    return Mediated(t, m, y, spec.nodes[y].values, covariates, direct, indirect, cache(expand))


def _adjustment(spec: Spec, t: str, m: str, y: str) -> tuple[str, ...] | None:
    """Return covariates, none caused by the treatment, that give sequential ignorability."""
    parents = independence.parents_of(spec)
    caused = independence.closure(independence.children_of(parents), [t, m, y])
    chosen = [
        n
        for n in spec.ordered(independence.closure(parents, [t, m, y]))
        if n in spec.variables and n not in caused
    ]

    def ignorable(names: list[str]) -> bool:
        treatment = independence.confounded(parents, [t], (m, y), set(names), ())
        return not treatment and not independence.confounded(parents, [m], (y,), {t, *names}, ())

    if not ignorable(chosen):
        return None
    for name in sorted(chosen, key=lambda name: name not in spec.indicator_of):
        if ignorable(fewer := [other for other in chosen if other != name]):
            chosen = fewer
    return tuple(chosen)


def _truncated(spec: Spec, event: Event, do: Event) -> Expr:
    """Return a probability under an intervention, as a sum of products of table entries."""
    fixed = {name: levels[0] for name, levels in do}
    parents = independence.without_edges_into(independence.parents_of(spec), fixed)
    nodes = spec.ordered(independence.closure(parents, (name for name, _ in event)) - set(fixed))
    terms = []
    for cell in _cells(spec, nodes, dict(event)):
        levels = cell | fixed
        entries = (_probability({n: levels[n]}, {p: levels[p] for p in parents[n]}) for n in nodes)
        terms.append(ex.combine("*", Fraction(1), *entries))
    return ex.combine("+", *terms)


def _cells(
    spec: Spec, nodes: tuple[str, ...], allowed: Mapping[str, tuple[int, ...]]
) -> Iterator[dict[str, int]]:
    options = [allowed.get(name, range(len(spec.nodes[name].levels))) for name in nodes]
    if math.prod(map(len, options)) > MAX_TERMS:
        raise LimitError(
            f"This causal query sums over {listing(nodes)}: more than {MAX_TERMS:,} cells, "
            "which is the limit."
        )
    return (dict(zip(nodes, cell, strict=True)) for cell in itertools.product(*options))


def _probability(event: Mapping[str, int], given: Mapping[str, int]) -> Expr:
    if not event:
        return Fraction(1)
    top, bottom = (tuple((name, (side[name],)) for name in sorted(side)) for side in (event, given))
    return Prob(top, bottom)
