"""Relabel the classes of a latent: to find a twin, or to show that inequalities leave none.

A relabelled law has the same evidence, so it is a twin wherever it changes the query and meets what
is known. It never meets the inequalities if some of their slacks, at a law and at its image, have a
sum with positive weights that is never positive. That is Farkas's lemma, on identities that hold
at every law.
"""

import itertools
import math
from dataclasses import replace
from fractions import Fraction

import numpy as np

from symident import budget
from symident.algebra.linear import Echelon
from symident.algebra.rings import RATIONALS, Array, Residues
from symident.certificates.algebra import OrderedLabels, Relabelling
from symident.identify.finite.counterexamples import certify
from symident.law.tensor import points, quantities
from symident.law.tensor.evidence import EvidenceMap, relabelled
from symident.law.tensor.joint import TensorLaw
from symident.model import expressions, relabellings
from symident.model.queries import Query
from symident.model.relabellings import Labels
from symident.results import Counterexample

_SPREADS = (3, 3, 3, 4, 4, 6, 9, 9)
_MOST_RELABELLINGS = 23
_MOST_WEIGHTS = 6


def relabelled_twin(
    evidence: EvidenceMap, query: Query, rng: np.random.Generator
) -> Counterexample | None:
    """Return a law and its relabelling, if that is a law of the model with another value."""
    layout = evidence.layout
    latents = tuple(name for name in layout.spec.latents if name in query.nodes)
    law = evidence.random_network(rng)
    changing = (
        labels
        for labels in relabellings.candidates(layout, latents)
        if _keeps_knowledge(evidence, law, labels) and not _keeps_query(law, query, labels)
    )
    for labels in itertools.islice(changing, _MOST_RELABELLINGS):
        for spread in _SPREADS:
            budget.check()
            if point := points.valid_point(layout, evidence.piece, rng, spread):
                first = evidence.network(RATIONALS, RATIONALS.array(point))
                second = relabelled(first, labels).point[:, 0]
                if pair := certify(evidence, query, first.point[:, 0], second):
                    return replace(pair, relabelled=labels)
    return None


def ordering(evidence: EvidenceMap, query: Query, rng: np.random.Generator) -> OrderedLabels | None:
    """Return why each relabelling keeps the query or breaks an inequality, if each one does."""
    layout, sides = evidence.layout, relabellings.slacks(evidence.knowledge)
    named = {*query.nodes, *expressions.nodes_named(*sides)}
    latents = tuple(name for name in layout.spec.latents if name in named)
    if not latents or query.law:
        return None
    ring = Residues.random(rng)
    drawn = ring.draw(rng, layout.size, 2 * len(sides) + 3)
    law = evidence.network(ring, evidence.piece.complete(ring, drawn))
    others = []
    for labels in relabellings.candidates(layout, latents):
        if not _keeps_knowledge(evidence, law, labels):
            continue
        other = Relabelling(tuple((name, tuple(order)) for name, order in labels.items()))
        if not _keeps_query(law, query, labels):
            values = [quantities.evaluate(x, sides)[0] for x in (law, relabelled(law, labels))]
            weights = _weights(np.hstack([*values, np.ones_like(drawn[:1].T)]), ring)
            if weights is None:
                return None
            count = len(sides)
            other = Relabelling(other.labels, weights[:count], weights[count:-1], weights[-1])
        others.append(other)
    is_needed = any(other.first for other in others)
    return OrderedLabels(tuple(others)) if is_needed and len(others) <= _MOST_RELABELLINGS else None


def _keeps_knowledge(evidence: EvidenceMap, law: TensorLaw, labels: Labels) -> bool:
    """Say whether the known quantities and equations are the same under the new labels."""
    before, after = (evidence.measure(x, [], False)[0] for x in (law, relabelled(law, labels)))
    return np.array_equal(before, after)


def _keeps_query(law: TensorLaw, query: Query, labels: Labels) -> bool:
    def values(each: TensorLaw) -> Array:
        return each.margin(query.law) if query.law else quantities.evaluate(each, query.parts)[0]

    return np.array_equal(values(law), values(relabelled(law, labels)))


def _weights(values: Array, ring: Residues) -> tuple[int, ...] | None:
    """Return whole weights, none negative, under which the columns add up to 0 in every row.

    The columns are the first law's slacks, the second's, and 1. The second's alone do not count.
    """
    width = values.shape[1]
    useful = np.flatnonzero(~Echelon.of(values, ring).determined).tolist()
    for size in range(2, _MOST_WEIGHTS + 1):
        for chosen in itertools.combinations(useful, size):
            budget.check()
            echelon = Echelon.of(values[:, chosen], ring)
            if len(echelon.free) != 1 or (chosen[0] >= width // 2 and chosen[-1] < width - 1):
                continue
            ratios = [ring.fraction(x) or Fraction(0) for x in echelon.kernel_vector(0).tolist()]
            if min(ratios) > 0:
                scale = math.lcm(*(ratio.denominator for ratio in ratios))
                weights = dict(zip(chosen, ratios, strict=True))
                return tuple(int(scale * weights.get(k, 0)) for k in range(width))
    return None
