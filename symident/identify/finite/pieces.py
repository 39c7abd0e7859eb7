"""The evidence map on each piece of a model that its known equations define."""

import numpy as np

from symident.errors import UnsettledError
from symident.law.tensor import points, restrictions
from symident.law.tensor.evidence import EvidenceMap
from symident.model.queries import Knowledge
from symident.model.tables import Layout


def inhabited_first(
    layout: Layout, knowledge: Knowledge, rng: np.random.Generator
) -> list[EvidenceMap]:
    """Return the evidence map on each piece of the model, first one that has a valid law."""
    pieces = restrictions.pieces(layout, knowledge)
    for spread in (3, 9, 9):
        for piece in pieces:
            if not piece.relations or points.valid_point(layout, piece, rng, spread):
                ordered = [piece, *(other for other in pieces if other is not piece)]
                return [EvidenceMap(layout, knowledge, each) for each in ordered]
    raise UnsettledError(
        "No law was found that satisfies the known equations with every probability strictly "
        "between 0 and 1. They may contradict each other."
    )
