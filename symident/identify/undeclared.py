"""Decide a model in which some state space is not declared, so that there is no rank to take.

A formula from the graph holds whatever the state spaces are. Failing one, the graph is cut down to
a smallest part that still has none, and two laws with few levels are found there. They are laws of
the whole model too, in which the other edges are idle.
"""

import contextlib
import itertools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from symident import budget
from symident.algebra.network import Network
from symident.algebra.rings import Array
from symident.algebra.varieties import Piece
from symident.errors import InputError, LimitError, UnsettledError
from symident.graphical import full_law, orders
from symident.graphical.rules import Rules
from symident.identify.counterexamples import find_pair
from symident.identify.pieces import inhabited_first
from symident.identify.rank import Rank, generic_rank
from symident.identify.settle import from_graph
from symident.identify.witness import certify
from symident.laws.evidence import Evidence
from symident.model.expressions import Causal, leaves
from symident.model.names import listing
from symident.model.queries import Knowledge, Query
from symident.model.query_reader import read_knowledge, read_query
from symident.model.spec import Spec
from symident.model.tables import Layout
from symident.results import Counterexample, Result, Verdict
from symident.verifier.laws import read_law

Edges = list[tuple[str, str]]

_LISTED_PARAMETERS = 600
"""A pair lists the whole graph's tables up to this size; past it, idle edges are left out."""
_FEW = 3
_SMALL = 12
_MANY_EDGES = 200
"""With more, a few obstructions are tried alone first, and parts with large tables never."""


def stages(
    spec: Spec, query: Query, knowledge: Knowledge, result: Result, rng: np.random.Generator
) -> Iterator[Result]:
    """The rules without conditions have been tried already."""

    def start(ordered: Spec) -> Rules:
        return Rules(ordered, _stand_in_networks(ordered, rng), completeness=True)

    declare = f"Declare levels for {listing(spec.undeclared)}, so that the rank can be found."
    if derived := orders.derive(spec, query, knowledge, start, True):
        if knowledge.equations:
            raise UnsettledError(
                f"A condition would identify this, but the known equations may break it. {declare}"
            )
        yield from_graph(result, *derived)
        return
    yield result.noting("The graph gave no formula, with or without a completeness condition.")
    # A pair with idle edges says nothing of most laws, so a graph that can be ranked must be.
    rankable = len(spec.nodes) <= _SMALL or set(spec.undeclared) <= set(spec.latents)
    deficit = _deficient_levels(spec, query, rng) if rankable else None
    cores = _cores(spec, query, knowledge) if deficit or not rankable else ()
    found = next(((c, pair) for c in cores if (pair := _pair(spec, c, query, rng))), None)
    if found is None:
        raise UnsettledError(
            "No formula came from the graph, and no counterexample that holds beyond special laws. "
            + declare
        )
    core, pair = found
    hedge = any(isinstance(leaf, Causal) for _, expr in query.cells for leaf in leaves(expr))
    name, drawing = full_law.obstruction(core) or ("confounding" if hedge else "", "")
    result = replace(
        result,
        verdict=Verdict.NOT_IDENTIFIED,
        unique=False,
        counterexample=pair,
        obstruction={"name": name, "edges": drawing} if name else None,
        scope=f"{result.scope}; no completeness condition known to symident helps; "
        + _where_shown(spec, deficit),
    )
    yield result
    if counts := _counts_that_succeed(spec, query, rng):
        # The idle edges may be what makes those counts succeed, so show a failure with them.
        whole = _pair(spec, spec, query, rng) if pair.special else None
        yield replace(result, counterexample=whole or pair).noting(
            f"Some category counts would give at least local identification: --levels {counts}."
        )


def _where_shown(spec: Spec, levels: Mapping[str, int] | None) -> str:
    if levels is None:
        return "shown at laws where the edges outside a small subgraph have no effect"
    counts = listing(f"{levels[name]} for {name}" for name in spec.undeclared)
    same = {levels[name] for name in spec.undeclared}
    spaces = f"{min(same)} levels for each open state space" if len(same) == 1 else ""
    intervals = any(spec.nodes[name].continuous for name in spec.undeclared)
    return f"shown with {spaces or f'numbers of levels {counts}'}" + (
        ", read as intervals where continuous" * intervals
    )


def _stand_in_networks(spec: Spec, rng: np.random.Generator) -> list[Network]:
    """A system with full rank where two levels stand in has it generically with more."""
    if not any(node.levels for node in spec.nodes.values() if node.role != "indicator"):
        return []
    with contextlib.suppress(LimitError):
        return [Evidence(Layout(spec.with_stand_ins()), Knowledge(), Piece()).random_network(rng)]
    return []


def _cores(spec: Spec, query: Query, knowledge: Knowledge) -> Iterator[Spec]:
    """Yield several parts, since the rules may fail on a part that is identified."""
    if sum(len(node.parents) for node in spec.nodes.values()) <= _MANY_EDGES:
        yield from _parts(spec, query, knowledge)
        return
    yield from _induced(spec, query, knowledge, _obstructions(spec))
    for core in _parts(spec, query, knowledge):
        if sum(2 ** len(node.parents) for node in core.nodes.values()) <= _LISTED_PARAMETERS:
            yield core


def _parts(spec: Spec, query: Query, knowledge: Knowledge) -> Iterator[Spec]:
    yield (core := _core(spec, query, knowledge, _smallest(spec, query, knowledge)))
    groups = [set(core.nodes)]
    for variable in full_law.colluding(core)[:_FEW]:
        both = {variable, spec.indicator_of[variable]}
        shared = [name for name in core.indicators if both <= set(core.nodes[name].parents)]
        groups.insert(0, both.union(shared, *(spec.nodes[name].hides for name in shared)))
    whole = [set(spec.nodes)] * (len(spec.nodes) <= _SMALL)
    yield from _induced(spec, query, knowledge, groups + whole)


def _induced(
    spec: Spec, query: Query, knowledge: Knowledge, groups: Iterable[set[str]]
) -> Iterator[Spec]:
    for group in groups:
        edges = [(p, n) for n in group for p in spec.nodes[n].parents if p in group]
        if edges:
            yield _core(spec, query, knowledge, edges)


def _smallest(spec: Spec, query: Query, knowledge: Knowledge) -> Edges:
    """Delete edges, in shrinking blocks, for as long as the rules still find no formula."""
    implied = set(itertools.pairwise(spec.dropout))
    edges = [
        (p, name)
        for name, node in spec.nodes.items()
        for p in node.parents
        if (p, name) not in implied
    ]
    # Blocks go from the front, so a plain obstruction at the back outlasts a roundabout one.
    edges.sort(
        key=lambda e: (spec.nodes[e[0]].role != "latent", spec.indicator_of.get(e[0]) == e[1])
    )

    def fails(kept: Edges) -> bool:
        core = _core(spec, query, knowledge, kept)
        rules = Rules(core, [])
        rules.know(knowledge)
        rules.patient = False
        return (
            rules.derive(
                replace(query, law=tuple(n for n in query.law if n in core.nodes)), conditions=False
            )
            is None
        )

    size = len(edges)
    while size > 1:
        size, start = (size + 1) // 2, 0
        while start < len(edges):
            budget.check()
            rest = edges[:start] + edges[start + size :]
            edges, start = (rest, start) if rest and fails(rest) else (edges, start + size)
    return edges


def _obstructions(spec: Spec) -> Iterator[set[str]]:
    """Yield the nodes of a few self-censoring edges and colluders."""
    for variable in full_law.colluding(spec)[:_FEW]:
        both = {variable, spec.indicator_of[variable]}
        yield both
        colliders = (name for name in spec.indicators if both <= set(spec.nodes[name].parents))
        for name in itertools.islice(colliders, _FEW):
            yield both | {name, *spec.nodes[name].hides}


def _core(spec: Spec, query: Query, knowledge: Knowledge, edges: Edges) -> Spec:
    """Return the model with only these edges, on the nodes that they or the question touch."""
    named = [
        *(query.nodes if len(query.law) <= _FEW else ()),
        *(n for q in knowledge.quantities for n in q.nodes),
    ]
    names = (
        set(spec.nodes)
        if knowledge.equations
        else {*named, *spec.monotone, *(n for edge in edges for n in edge)}
    )
    names |= {spec.indicator_of[n] for n in names if n in spec.indicator_of}
    names |= {v for n in names for v in spec.nodes[n].hides}
    kept = {*edges, *itertools.pairwise(spec.dropout)}
    nodes = {
        n: replace(spec.nodes[n], parents=tuple(p for p in spec.nodes[n].parents if (p, n) in kept))
        for n in spec.ordered(names)
    }
    return replace(spec, nodes=nodes)


def _ranked(spec: Spec, query: Query, rng: np.random.Generator) -> tuple[Evidence, Query, Rank]:
    asked = (
        replace(query, law=tuple(n for n in query.law if n in spec.nodes))
        if query.law
        else read_query(spec, query.text)
    )
    evidence = inhabited_first(Layout(spec), read_knowledge(spec), rng)[0]
    return evidence, asked, generic_rank(evidence, asked, rng)


def _pair(spec: Spec, core: Spec, query: Query, rng: np.random.Generator) -> Counterexample | None:
    for counts in _stand_ins(core) if query.faithful else ():
        levels = dict.fromkeys(spec.undeclared, 2) | counts
        with contextlib.suppress(InputError, UnsettledError):
            evidence, asked, rank = _ranked(core.with_stand_ins(levels), query, rng)
            pair = find_pair(evidence, asked, rank, rng) if rank.moves_query else None
            if lifted := pair and _lift(spec.with_stand_ins(levels), evidence.layout, pair, query):
                return lifted
    return None


def _stand_ins(core: Spec) -> Iterator[dict[str, int]]:
    """Yield numbers of levels to try, fewest first. One more than a shadow has defeats it."""
    variables = [name for name in core.undeclared if name not in core.latents]
    latents = [name for name in core.undeclared if name in core.latents]
    for hidden in (2, 4) if latents else (2,):
        base = dict.fromkeys(latents, hidden)
        yield base
        yield from (base | {name: 3} for name in variables[: 2 * _FEW])
    yield dict.fromkeys(core.undeclared, 4)
    yield from ({name: 5} for name in variables[: 2 * _FEW])


def _lift(spec: Spec, small: Layout, pair: Counterexample, query: Query) -> Counterexample | None:
    """Extend a pair to every node, and to every edge too if the tables stay small."""
    inner = small.spec.nodes
    thin = {
        n: inner.get(n)
        or replace(node, parents=tuple(p for p in node.parents if {p, n} <= set(spec.dropout)))
        for n, node in spec.nodes.items()
    }
    for model in (spec, replace(spec, nodes=thin)) if pair.exact else ():
        with contextlib.suppress(LimitError):
            layout = Layout(model)
            if model is spec and layout.size > _LISTED_PARAMETERS:
                continue
            points = [_extended(layout, small, entries) for entries in (pair.first, pair.second)]
            evidence = Evidence(layout, read_knowledge(model), Piece())
            idle = any(thin[name].parents != node.parents for name, node in spec.nodes.items())
            lifted = certify(evidence, read_query(model, query.text), points[0], points[1], idle)
            return lifted and replace(lifted, model=model.to_document())
    return None


def _extended(layout: Layout, small: Layout, entries: Mapping[str, Any]) -> Array:
    law = read_law(small, entries, "small")
    point = np.empty(layout.size, dtype=object)
    for name, node in layout.spec.nodes.items():
        table = layout.tables[name]
        if name in small.spec.nodes:
            shape = [
                size if n in small.tables[name].scope else 1
                for n, size in zip(table.scope, table.index.shape, strict=True)
            ]
            values = np.broadcast_to(law.network.array(name).reshape(shape), table.index.shape)[
                table.index >= 0
            ]
        else:
            values = law.network.ring.array([Fraction(1, len(node.levels))])
        point[table.parameters] = values
    return point


def _deficient_levels(spec: Spec, query: Query, rng: np.random.Generator) -> dict[str, int] | None:
    """Return numbers of levels at which the query moves at almost every law of the whole graph."""
    for counts in _stand_ins(spec):
        levels = dict.fromkeys(spec.undeclared, 2) | counts
        with contextlib.suppress(InputError, UnsettledError):
            if _ranked(spec.with_stand_ins(levels), query, rng)[2].moves_query:
                return levels
    return None


def _counts_that_succeed(spec: Spec, query: Query, rng: np.random.Generator) -> str | None:
    """Return the first small counts with no rank deficit. A latent is never given any."""
    if len(spec.nodes) > _SMALL or not set(spec.undeclared).isdisjoint(spec.latents):
        return None
    names = spec.undeclared
    options = (
        sorted(itertools.product((2, 3, 4), repeat=len(names)), key=sum)
        if len(names) <= _FEW
        else [(2,) * len(names)]
    )
    for counts in options:
        levels = dict(zip(names, counts, strict=True))
        with contextlib.suppress(InputError, UnsettledError):
            if not _ranked(spec.with_stand_ins(levels), query, rng)[2].moves_query:
                return ",".join(f"{name}={count}" for name, count in levels.items())
    return None
