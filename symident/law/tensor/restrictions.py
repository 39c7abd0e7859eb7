"""Turn a model's known equations into the irreducible pieces of the laws that satisfy them.

The rank on a restricted model is the rank at a random point of each piece, which may be lower
than the rank elsewhere: Z -> Y -> R_Y has rank 5, but 4 where the odds ratio is 1.
"""

import contextlib
import math
from collections.abc import Sequence

import numpy as np

from symident.algebra import varieties
from symident.algebra.polynomials import Polynomials
from symident.algebra.varieties import Piece
from symident.errors import InputError, UnsettledError
from symident.law.base import Total, bearing, totals_in
from symident.law.tensor import points
from symident.law.tensor.evidence import EvidenceMap
from symident.law.tensor.joint import TensorLaw
from symident.law.tensor.quantities import Quotients
from symident.model import independence, rational
from symident.model.queries import Knowledge
from symident.model.tables import Layout

MAX_TERMS = 20_000


def inhabited_first(
    layout: Layout, knowledge: Knowledge, rng: np.random.Generator
) -> list[EvidenceMap]:
    """Return the evidence map on each piece of the model, first one that has a valid law."""
    components = pieces(layout, knowledge)
    for spread in (3, 9, 9):
        for piece in components:
            if not piece.relations or points.valid_point(layout, piece, rng, spread):
                ordered = [piece, *(other for other in components if other is not piece)]
                return [EvidenceMap(layout, knowledge, each) for each in ordered]
    raise UnsettledError(
        "No law was found that satisfies the known equations with every probability strictly "
        "between 0 and 1. They may contradict each other."
    )


def pieces(layout: Layout, knowledge: Knowledge) -> list[Piece]:
    """Return pieces that cover every law of the model. Some may hold no valid law."""
    if not knowledge.equations:
        return [Piece()]
    sides = {}
    for text, difference in knowledge.equations:
        sides[text] = rational.zero_set(difference)
        if sides[text] is None:
            raise UnsettledError(
                f"The equation {text} is not written in ratios of probabilities and exact "
                "numbers, so no law could be drawn on it. One such as OR(X, Y) = 2 can be used."
            )
    parts = [side for side in sides.values() if side is not None]
    totals = totals_in(parts)
    rows = [row for name in _tables_in(layout, totals) for row in layout.tables[name].rows]
    ring = Polynomials([i for row in rows for i in row])
    law = Quotients(TensorLaw(layout.tables, ring, ring.point(layout.size)), cancel=True)
    positive = [law.total(total).above for total in totals if total.integrand == 1]
    ratios = [law.value(part) for part in parts]
    equations = [ratio.above for ratio in ratios]
    components = None
    if sum(map(len, equations)) <= MAX_TERMS:
        with contextlib.suppress(UnsettledError):
            components = varieties.decompose(equations, positive + [r.below for r in ratios], rows)
    if components is None:
        raise UnsettledError(
            "No random law could be drawn from those that satisfy the known equations: they are "
            "too large, or cannot be solved for one table entry at a time."
        )
    if not components:
        raise InputError(
            f"No law with every probability strictly between 0 and 1 satisfies {'; '.join(sides)}. "
            "Check the known values, and the graph."
        )
    return components


def _tables_in(layout: Layout, totals: Sequence[Total]) -> tuple[str, ...]:
    """Return the nodes that the equations depend on, if their polynomials are small enough."""
    parents = independence.parents_of(layout.spec)
    conditionals = {(total.targets, total.given, tuple(dict(total.do))) for total in totals}
    nodes = layout.spec.ordered(name for each in conditionals for name in bearing(parents, *each))
    if math.prod(2 * size - 1 for size in layout.shape(nodes)) > MAX_TERMS:
        raise UnsettledError(
            f"The known equations depend on {len(nodes)} tables, too many to draw a random law "
            "that satisfies them."
        )
    return nodes
