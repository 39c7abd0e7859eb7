"""Share each observed set's mass among its states, in integers.

A law is compatible with the data exactly when the masses m[U] can be shared out so that each state
gets p[w]: a maximum flow. Where they cannot, the minimum cut is an event whose sets weigh more than
its probability.

With the coarsening unrestricted, the profile likelihood comes from the sharing that is closest to p
in Kullback-Leibler divergence. Splitting at minimum cuts finds it (Fujishige's decomposition): the
states fall into blocks, and within a block each gets the same multiple of its probability.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction

from symident import budget
from symident.coarse.space import Members

Shares = dict[int, dict[int, int]]
"""For each state, what it gets from each set."""


def integers(values: Iterable[Fraction]) -> tuple[list[int], int]:
    """Return fractions as numerators over one denominator."""
    fractions = list(values)
    scale = math.lcm(*(value.denominator for value in fractions))
    return [value.numerator * (scale // value.denominator) for value in fractions], scale


def share(
    sets: Mapping[int, Sequence[int]], supply: dict[int, int], room: dict[int, int]
) -> tuple[Shares, set[int]]:
    """Move as much supply as fits into the states' room, changing both.

    Also return the states that the supply left over can reach, all of which are full.
    """
    shares: Shares = {w: {} for w in room}
    full: set[int] = set()
    for start in sorted(sets, key=lambda u: len(sets[u])):
        budget.check()
        while supply[start]:
            came: dict[int, int] = {}
            end, through = _search(sets, shares, room, start, came, full)
            if end is None:
                full.update(came)
                break
            path = [(came[end], end)]
            while path[-1][0] != start:
                w = through[path[-1][0]]
                path.append((came[w], w))
            undone = [(u, through[u]) for u, _ in path[:-1]]
            moved = min(supply[start], room[end], *(shares[w][u] for u, w in undone))
            supply[start] -= moved
            room[end] -= moved
            for u, w in path:
                shares[w][u] = shares[w].get(u, 0) + moved
            for u, w in undone:
                shares[w][u] -= moved
                if not shares[w][u]:
                    del shares[w][u]
    return shares, full


def _search(
    sets: Mapping[int, Sequence[int]],
    shares: Shares,
    room: Mapping[int, int],
    start: int,
    came: dict[int, int],
    full: set[int],
) -> tuple[int | None, dict[int, int]]:
    """Find a nearest state with room, noting what comes before each state and each set."""
    through = {start: -1}
    layer = [start]
    while layer:
        reached = []
        for u in layer:
            for w in sets[u]:
                if w not in came and w not in full:
                    came[w] = u
                    if room[w]:
                        return w, through
                    reached.append(w)
        layer = []
        for w in reached:
            for u in shares[w]:
                if u not in through:
                    through[u] = w
                    layer.append(u)
    return None, through


def blocks(
    sets: Sequence[Members], counts: Sequence[int], weights: Sequence[int]
) -> list[tuple[list[int], list[int]]]:
    """Return the blocks of the sharing closest to the weights, each as its sets and its states."""
    finished = []
    pending: list[dict[int, Sequence[int]]] = [dict(enumerate(sets))]
    while pending:
        part = pending.pop()
        states = {w for members in part.values() for w in members}
        full: set[int] = set()
        if len(part) > 1 and len(states) > 1:
            mass, weight = sum(counts[u] for u in part), sum(weights[w] for w in states)
            supply = {u: counts[u] * weight for u in part}
            full = share(part, supply, {w: weights[w] * mass for w in states})[1]
        if not full:
            finished.append((list(part), sorted(states)))
            continue
        rest = {u: [w for w in members if w not in full] for u, members in part.items()}
        pending.append({u: part[u] for u in part if not rest[u]})
        pending.append({u: members for u, members in rest.items() if members})
    return finished
