"""Illustrate a deficit with two laws in which the open state spaces have a few levels.

The verdict comes from the deficit; nothing here can change it. A small model gets a pair of its
own. In a large one the pair is found in the part that has the deficit, with the other edges idle.
"""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np

from symident.algebra.rings import Array
from symident.algebra.varieties import Piece
from symident.checker.tables.exact import read_law
from symident.errors import InputError, LimitError, UnsettledError
from symident.graphical import deficits, obstacles
from symident.graphical.deficits import Deficit
from symident.identify.finite.counterexamples import certify, find_pair
from symident.identify.finite.engines import UNDERSTOOD
from symident.identify.finite.rank import generic_rank
from symident.law.tensor.evidence import EvidenceMap
from symident.law.tensor.restrictions import inhabited_first
from symident.model import constructs
from symident.model.queries import Query
from symident.model.query_reader import read_knowledge, resolve
from symident.model.question import Question
from symident.model.spec import Spec
from symident.model.tables import Layout
from symident.results import Counterexample

_SMALL = 150
"""A model with at most this many parameters gets a pair of its own."""
_LISTED_PARAMETERS = 600
"""A pair lists the whole graph's tables up to this size; past it, idle edges are left out."""


def pair(question: Question, deficit: Deficit, rng: np.random.Generator) -> Counterexample | None:
    whole, query = obstacles.whole(question.spec), question.query
    with contextlib.suppress(InputError, UnsettledError):
        layout, asked = deficits.with_levels(whole, query, deficit.counts)
        if layout.size <= _SMALL or deficit.obstacle == whole:
            twins = _pair_in(layout, asked, rng)
            return replace(twins, model=layout.spec.to_document()) if twins else None
    with contextlib.suppress(InputError, UnsettledError):
        layout, asked = deficits.with_levels(deficit.obstacle, query, deficit.counts)
        if twins := _pair_in(layout, asked, rng):
            return _lifted(question.stand_in_model(deficit.counts), layout, twins, query)
    return None


def evidence_maps(layout: Layout, query: Query, rng: np.random.Generator) -> Sequence[EvidenceMap]:
    """Return the pieces of a special case, unless it has a construct that tables cannot take."""
    constructs.require(constructs.used(layout.spec, query), UNDERSTOOD, "A rank", UnsettledError)
    return inhabited_first(layout, read_knowledge(layout.spec), rng)


def _pair_in(layout: Layout, query: Query, rng: np.random.Generator) -> Counterexample | None:
    evidence = evidence_maps(layout, query, rng)[0]
    rank = generic_rank(evidence, query, rng)
    if not rank.moves_query:
        return None
    # Through a latent, solving for entries is slow and seldom gives small fractions.
    return find_pair(evidence, query, rank, rng, quick=bool(layout.spec.latents))


def _lifted(spec: Spec, small: Layout, pair: Counterexample, query: Query) -> Counterexample | None:
    """Extend a pair to every node, and to every edge too if the tables stay small."""
    inner = small.spec.nodes
    thin = {
        n: inner.get(n)
        or replace(node, parents=tuple(p for p in node.parents if p in spec.forcers(n)))
        for n, node in spec.nodes.items()
    }
    models = [spec] if spec.groups or spec.has_statements else [spec, replace(spec, nodes=thin)]
    for model in models if pair.exact else ():
        with contextlib.suppress(LimitError):
            layout = Layout(model)
            if model is spec and layout.size > _LISTED_PARAMETERS:
                continue
            points = [_extended(layout, small, entries) for entries in (pair.first, pair.second)]
            evidence = EvidenceMap(layout, read_knowledge(model), Piece())
            idle = any(thin[name].parents != node.parents for name, node in spec.nodes.items())
            lifted = certify(evidence, resolve(model, query), points[0], points[1], idle)
            return replace(lifted, model=model.to_document()) if lifted else None
    return None


def _extended(layout: Layout, small: Layout, entries: Mapping[str, object]) -> Array:
    law = read_law(small, entries, "small")
    point = np.empty(layout.size, dtype=object)
    for name, node in layout.spec.nodes.items():
        table = layout.tables[name]
        if name in small.spec.nodes:
            absent = [k for k, n in enumerate(table.scope) if n not in small.tables[name].scope]
            rows = np.expand_dims(law.table(name), absent)
            values = np.broadcast_to(rows, table.index.shape)[table.index >= 0]
        else:
            values = law.ring.array([Fraction(1, len(node.levels))])
        point[table.parameters] = values
    return point
