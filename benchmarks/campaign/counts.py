"""Whether the query moves, at the numbers of levels that a case's state spaces allow.

An open variable may have any count. A continuous variable has infinitely many values, and an open
latent as many as it needs, so a finding about them must hold as their counts grow.
"""

import networkx as nx

from campaign.brute_force import Truth
from campaign.modular import Law

MANY = 4
"""The count that first stands in for a continuous variable or an open latent."""
_GROWTH = (9, 17, 33)
_QUICK, _PATIENT = 260, 1500
"""The most table entries in a model that is tried, and in one that settles a suspicion."""
_WORK = 3_000_000


def is_modular(case):
    return case.is_finite and not case.equation and case.query[0] not in ("NIE", "NDE")


def moves(case, rng):
    """Say whether the query moves at a random law, or None if the model is too large to tell."""
    if case.entries > _PATIENT:
        return None
    if is_modular(case):
        return Law(case, rng.getrandbits(32)).rank()[1]
    truth = Truth(case)
    found = truth.rank(truth.random_point(rng)) if truth.work <= _WORK else None
    return found and found[1]


def holds_as_counts_grow(case, rng, moving, names):
    """Say whether the query goes on moving, or staying fixed, as these nodes get more levels."""
    findings = []
    for count in _GROWTH if names else ():
        findings.append(moves(case.at(dict.fromkeys(names, count)), rng))
        if findings[-1] is not moving:
            return findings[-1] is None and len(findings) > 1
    return True


def infinite(case):
    """Return the continuous variables, with the open ones that have as many levels as they do."""
    if not case.continuous:
        return []
    return [n for n in case.unsized if n not in case.latent and case.levels[n] >= MANY]


def open_latents(case):
    return [name for name in case.latent if name in case.open]


def extremes(case, rng):
    """Yield the case with large shadows and small hidden variables, the reverse, and a mixture."""
    hidden = {*case.missable, *case.latent}
    choices = [
        {n: 2 if n in hidden else 4 for n in case.open},
        {n: rng.choice([3, 5]) if n in hidden else 2 for n in case.open},
        {n: rng.choice([2, 2, 3, 4]) for n in case.open},
    ]
    tried = []
    for counts in choices:
        sized = _within(case.at(counts | dict.fromkeys(case.continuous, MANY)), _QUICK)
        if sized.levels not in tried:
            tried.append(sized.levels)
            yield sized


def favourable(case, rng):
    """Yield counts at which completeness may hold. A continuous variable may have any above 2."""
    hidden = {*case.missable, *case.latent}
    least = {n: 3 if n in case.continuous else 2 for n in case.unsized}
    least |= {n: MANY for n in case.continuous if any(n in case.parents[f] for f in case.families)}
    shadows = [n for n in case.unsized if n not in hidden]
    yield case.at(least)
    for count in (4, 9):
        yield _within(case.at(least | dict.fromkeys(shadows, count)), _QUICK)
    for count in (4, 9, 17):
        for name in sorted(case.unsized, key=_distances(case).get)[:8]:
            yield case.at(least | {name: count})
    for _ in range(40):
        counts = {n: max(k, rng.choice([2, 2, 3, 4, 6, 9, 16])) for n, k in least.items()}
        yield _within(case.at(counts), _PATIENT // 2)


def _within(case, entries):
    """Give two levels to open variables, the farthest first, until the tables are small enough."""
    for name in sorted(case.open, key=_distances(case).get, reverse=True):
        if case.entries > entries and name not in case.continuous:
            case = case.at({name: 2})
    return case


def _distances(case):
    """Return each node's distance from the query, or for a whole law from an indicator."""
    sources = case.named(case.query) if len(case.query) > 1 else case.indicates or case.levels
    distances = nx.multi_source_dijkstra_path_length(case.graph(), set(sources))
    return {name: distances.get(name, len(case.levels)) for name in case.levels}
