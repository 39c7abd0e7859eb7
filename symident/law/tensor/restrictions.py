"""Turn a model's known equations into the irreducible pieces of the laws that satisfy them.

The rank on a restricted model is the rank at a random point of each piece, which may be lower
than the rank elsewhere: Z -> Y -> R_Y has rank 5, but 4 where the odds ratio is 1.
"""

import math
from collections.abc import Iterable
from fractions import Fraction

from symident.algebra import isolation, varieties
from symident.algebra.polynomials import Polynomials
from symident.algebra.varieties import Piece
from symident.errors import InputError, UnsettledError
from symident.law.tensor import quantities
from symident.law.tensor.joint import TensorLaw
from symident.model import expressions
from symident.model.queries import Knowledge
from symident.model.tables import Layout

MAX_TERMS = 20_000
_LIGHT_TERMS = 60


def pieces(layout: Layout, knowledge: Knowledge) -> list[Piece]:
    """Return pieces that cover every law of the model. Some may hold no valid law."""
    if not knowledge.equations:
        return [Piece()]
    sides = {}
    for text, difference in knowledge.equations:
        sides[text] = expressions.zero_set(difference)
        if sides[text] is None:
            raise UnsettledError(
                f"The equation {text} is not written in ratios of probabilities and exact "
                "numbers, so no "
                "law could be drawn on it. One such as OR(X, Y) = 2 can be used."
            )
    parts = [side for side in sides.values() if side is not None]
    events = dict.fromkeys(event for part in parts for event in expressions.events(part))
    nodes = _ancestors(layout, (name for event in events for name, _ in event))
    rows = [row for name in nodes for row in layout.tables[name].rows.tolist()]
    ring = Polynomials([i for row in rows for i in row])
    network = TensorLaw(layout.tables, ring, ring.point(layout.size))
    one = ring.number(Fraction(1))
    positive = [network.total(event)[0] * one for event in events]
    ratios = [quantities.quotient(network, part) for part in parts]
    equations = [ratio.above for ratio in ratios]
    terms = sum(map(len, equations))
    found = None
    if terms <= MAX_TERMS:
        found = isolation.call(
            varieties.decompose,
            [ring.to_terms(p) for p in equations],
            [ring.to_terms(p) for p in positive + [r.below for r in ratios]],
            rows,
            heavy=terms * len(equations) > _LIGHT_TERMS,
        )
    if found is None:
        raise UnsettledError(
            "No random law could be drawn from those that satisfy the known equations: they are "
            "too large, or cannot be solved for one table entry at a time."
        )
    if not found:
        raise InputError(
            f"No law with every probability strictly between 0 and 1 satisfies {'; '.join(sides)}. "
            "Check the known values, and the graph."
        )
    return found


def _ancestors(layout: Layout, names: Iterable[str]) -> list[str]:
    """Return the nodes that the equations depend on, if their polynomials are small enough."""
    needed = set(names)
    for node in reversed(list(layout.spec.nodes.values())):
        if node.name in needed:
            needed.update(node.parents)
    nodes = list(layout.spec.ordered(needed))
    if math.prod(2 * size - 1 for size in layout.shape(tuple(nodes))) > MAX_TERMS:
        raise UnsettledError(
            f"The known equations depend on {len(nodes)} tables, too many to draw a random law "
            "that satisfies them."
        )
    return nodes
