"""Every missingness graph on n variables that can all be missing, up to renaming them.

A graph is a DAG on the variables, a DAG on the indicators, and any edges from variables to
indicators. Each part is a set of pairs (i, j), held as the bits i n + j of an integer. Of the
graphs that differ by a renaming, the one with the least parts is kept.

Graphs with the same skeleton and the same unshielded colliders have the same positive laws (Verma
and Pearl 1990), and so the same verdicts. They are yielded together.
"""

import itertools
from collections import defaultdict
from collections.abc import Hashable, Iterator
from functools import cache

import networkx as nx

Pairs = list[tuple[int, int]]
Renaming = tuple[int, ...]


def count(size: int) -> int:
    """Return the number of graphs, by Burnside's lemma.

    >>> count(2), count(3)
    (74, 53480)
    """
    fixed = []
    for renaming in _renamings(size):
        dags = sum(_rename(dag, renaming) == dag for dag in _dags(size))
        orbits = nx.Graph((1 << k, _rename(1 << k, renaming)) for k in range(size * size))
        fixed.append(dags**2 * 2 ** nx.number_connected_components(orbits))
    return int(sum(fixed) // len(fixed))


def classes(size: int) -> Iterator[list[str]]:
    """Yield the graphs as text, in a fixed order, a class of Markov equivalent ones at a time."""
    dags, renamings = _dags(size), _renamings(size)
    renamed = {r: {dag: _rename(dag, r) for dag in dags} for r in renamings}
    of_variables = _leaders(0, size)
    for across in range(1 << size * size):
        if any(_rename(across, r) < across for r in renamings):
            continue
        symmetries = [renamed[r] for r in renamings if _rename(across, r) == across]
        of_indicators = _leaders(across, size)
        by_class = defaultdict(list)
        for pair in itertools.product(dags, dags):
            images = [(symmetry[pair[0]], symmetry[pair[1]]) for symmetry in symmetries]
            if pair == min(images):
                by_class[min((of_variables[v], of_indicators[r]) for v, r in images)].append(pair)
        for members in by_class.values():
            yield [_text(size, variables, across, indicators) for variables, indicators in members]


def _leaders(across: int, size: int) -> dict[int, int]:
    """Map each DAG to the first that is equivalent to it, when `across` gives it more parents."""
    first: dict[Hashable, int] = {}
    outer = [(size + i, j) for i, j in _pairs(across, size)]
    leaders = {}
    for dag in _dags(size):
        edges = _pairs(dag, size) + outer
        skeleton = frozenset(map(frozenset, edges))
        colliders = frozenset(
            (a, b, child)
            for (a, child), (b, other) in itertools.permutations(edges, 2)
            if child == other and {a, b} not in skeleton
        )
        leaders[dag] = first.setdefault((skeleton, colliders), dag)
    return leaders


def _text(size: int, variables: int, across: int, indicators: int) -> str:
    names = "XYZ"[:size] if size < 4 else "WXYZ"
    edges = [
        (tail + names[i], head + names[j])
        for part, tail, head in ((variables, "", ""), (across, "", "R_"), (indicators, "R_", "R_"))
        for i, j in _pairs(part, size)
    ]
    joined = set(itertools.chain(*edges))
    lone = [p + name for p in ("", "R_") for name in names if p + name not in joined]
    return "; ".join([f"{a} -> {b}" for a, b in edges] + lone)


@cache
def _dags(size: int) -> list[int]:
    forward = [1 << i * size + j for i, j in itertools.combinations(range(size), 2)]
    ordered = map(sum, itertools.product(*((0, edge) for edge in forward)))
    return sorted({_rename(dag, r) for dag in ordered for r in _renamings(size)})


def _renamings(size: int) -> list[Renaming]:
    return list(itertools.permutations(range(size)))


def _rename(part: int, renaming: Renaming) -> int:
    size = len(renaming)
    return sum(1 << renaming[i] * size + renaming[j] for i, j in _pairs(part, size))


def _pairs(part: int, size: int) -> Pairs:
    return [divmod(k, size) for k in range(size * size) if part >> k & 1]
