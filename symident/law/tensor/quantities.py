"""Values and gradients of queries and known quantities, in any ring."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from symident import budget
from symident.algebra.jets import Jet
from symident.algebra.quotients import Quotient
from symident.algebra.rings import Array, Residues
from symident.errors import LimitError
from symident.law.tensor.joint import TensorLaw
from symident.model import expressions
from symident.model.expressions import Causal, Event, Expr, Prob
from symident.model.queries import Query
from symident.model.tables import ZERO, Table

MAX_JACOBIAN = 9_000_000
"""The most entries in a matrix of derivatives."""


def refuse_if_large(rows: int, columns: int) -> None:
    if rows * columns > MAX_JACOBIAN:
        raise LimitError(
            f"This needs a Jacobian of {rows:,} by {columns:,}, and the limit is "
            f"{MAX_JACOBIAN:,} entries."
        )


def jets(network: TensorLaw, parts: Sequence[Expr], gradient: bool = False) -> list[Jet]:
    """Return each rational expression at the network's points."""
    ring = network.ring
    leaves = dict.fromkeys(leaf for part in parts for leaf in expressions.leaves(part))
    effects = [leaf for leaf in leaves if isinstance(leaf, Causal)]
    plain = [leaf for leaf in leaves if not isinstance(leaf, Causal)]
    if gradient:
        refuse_if_large(len(parts), len(network.point))
    totals = _totals(network, plain, gradient)
    under: dict[Causal, Jet] = {}
    for do in dict.fromkeys(effect.do for effect in effects):
        alike = [effect for effect in effects if effect.do == do]
        terms = [Prob(effect.event, effect.given) for effect in alike]
        under.update(zip(alike, jets(_intervened(network, do), terms, gradient), strict=True))
    found = []
    for part in parts:
        budget.check()
        found.append(
            expressions.evaluate(part, totals, lambda c: Jet.constant(ring, c), under.__getitem__)
        )
    return found


def _intervened(network: TensorLaw, do: Event) -> TensorLaw:
    """Return the tables in which some nodes have no parents, and are sure of their levels."""
    tables = dict(network.tables)
    for name, (level,) in do:
        tables[name] = Table((name,), np.full(tables[name].index.shape[-1], ZERO), level)
    return TensorLaw(tables, network.ring, network.point)


def _totals(network: TensorLaw, terms: Sequence[Expr], gradient: bool) -> Callable[[Event], Jet]:
    """Return a function that gives the probability of each event in the terms."""
    if gradient:
        return _with_gradients(network, terms).__getitem__
    return lambda event: Jet(network.ring, network.total(event))


def stack(network: TensorLaw, found: Sequence[Jet], gradient: bool) -> tuple[Array, Array]:
    """Return values as (point, jet), and gradients as (entry, point, jet) or with no entries."""
    size, points = network.point.shape
    shape = (size if gradient else 0, points, len(found))
    values = np.empty(shape[1:], dtype=network.ring.dtype)
    gradients = network.ring.lift(np.zeros(shape, dtype=np.int64))
    for k, jet in enumerate(found):
        values[:, k] = jet.value
        if jet.gradient is not None:
            gradients[:, :, k] = jet.gradient
    return values, gradients


def query_gradient(network: TensorLaw, query: Query, rng: np.random.Generator) -> Array:
    """Return the gradient of a random combination of a query's cells, at one residue point."""
    ring = network.ring
    assert isinstance(ring, Residues)
    if query.law:
        sizes = [network.tables[name].index.shape[-1] for name in query.law]
        weights = [
            ((name,), ring.draw(rng, n, 1, 1)) for name, n in zip(query.law, sizes, strict=True)
        ]
        return network.gradient(weights)[1][:, 0, 0]
    _, gradients = stack(network, jets(network, query.parts, gradient=True), gradient=True)
    return ring.dot(gradients[:, 0], ring.draw(rng, len(query.parts)))


def quotient(network: TensorLaw, part: Expr) -> Quotient:
    """Return a rational expression as a ratio, in a network whose entries are polynomials."""
    one = network.ring.number(Fraction(1))
    result: Any = expressions.evaluate(
        part,
        lambda event: Quotient(network.total(event)[0] * one, one),
        lambda constant: Quotient(network.ring.number(constant), one),
    )
    assert isinstance(result, Quotient)
    return result


def _with_gradients(network: TensorLaw, parts: Sequence[Expr]) -> dict[Event, Jet]:
    """Differentiate every event that the parts mention, in one batch."""
    events = list(dict.fromkeys(event for part in parts for event in expressions.events(part)))
    if not events:
        return {}
    refuse_if_large(len(events), len(network.point))
    masks: dict[str, Array] = {}
    for k, event in enumerate(events):
        for name, levels in event:
            if name not in masks:
                size = network.tables[name].index.shape[-1]
                masks[name] = np.ones((size, 1, len(events)), dtype=np.int64)
            masks[name][:, 0, k] = 0
            masks[name][list(levels), 0, k] = 1
    values, gradients = network.gradient([((n,), network.ring.lift(m)) for n, m in masks.items()])
    return {e: Jet(network.ring, values[:, k], gradients[:, :, k]) for k, e in enumerate(events)}
