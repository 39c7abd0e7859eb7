"""Share each observed set's mass among its states, in integers.

A law is compatible with the data exactly when the masses m[U] can be shared out so that each state
gets p[w]: a maximum flow. Where they cannot, the minimum cut is an event whose sets weigh more than
its probability.

With the coarsening unrestricted, the profile likelihood comes from the sharing that is closest to p
in Kullback-Leibler divergence. Splitting at minimum cuts finds it (Fujishige's decomposition): the
states fall into blocks, and within a block each gets the same multiple of its probability.
"""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction

from symident import budget
from symident.coarse.space import Members

Sets = Mapping[int, Sequence[int]]
Steps = list[tuple[int, int]]
"""Pairs of a set and the state that it gives to."""
Shares = dict[int, dict[int, int]]
"""For each state, what it gets from each set."""


def integers(values: Iterable[Fraction]) -> tuple[list[int], int]:
    """Return fractions as numerators over one denominator."""
    fractions = list(values)
    scale = math.lcm(*(value.denominator for value in fractions))
    return [value.numerator * (scale // value.denominator) for value in fractions], scale


def share(sets: Sets, supply: dict[int, int], room: dict[int, int]) -> tuple[Shares, set[int]]:
    """Move as much supply as fits into the states' room, changing both.

    Also return the states that the supply left over can reach, all of which are full.
    """
    shares: Shares = {w: {} for w in room}
    full: set[int] = set()
    for start in sorted(sets, key=lambda u: len(sets[u])):
        budget.check()
        while supply[start] and (path := _path_to_room(sets, shares, room, start, full)):
            # Each set on the path gives to its state what it takes back from the one before.
            taken_back = [(u, w) for (_, w), (u, _) in itertools.pairwise(path)]
            end = path[-1][1]
            moved = min(supply[start], room[end], *(shares[w][u] for u, w in taken_back))
            supply[start] -= moved
            room[end] -= moved
            for u, w in path:
                shares[w][u] = shares[w].get(u, 0) + moved
            for u, w in taken_back:
                shares[w][u] -= moved
                if not shares[w][u]:
                    del shares[w][u]
    return shares, full


def _path_to_room(
    sets: Sets, shares: Shares, room: Mapping[int, int], start: int, full: set[int]
) -> Steps:
    """Return a shortest way to room. If there is none, add to `full`."""
    asked, reached = set(), set()
    queue: list[tuple[Iterable[int], Steps]] = [([start], [])]
    for givers, path in queue:
        for u in givers:
            if u in asked:
                continue
            asked.add(u)
            for w in sets[u]:
                if w not in reached and w not in full:
                    if room[w]:
                        return [*path, (u, w)]
                    reached.add(w)
                    queue.append((shares[w], [*path, (u, w)]))
    full |= reached
    return []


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
