"""Changes to a case whose effect on the verdict is a theorem."""

import itertools
from dataclasses import replace

from campaign import large
from campaign.case import Case

MAX_NODES = 30


def padded(case, rng):
    """Add lone nodes, or a part that nothing joins to the model.

    Where the query covers every node, what is added is always seen and has no family.
    """
    room = max(1, MAX_NODES - len(case.levels))
    kind = rng.choice(["large declared", "large open", "large mixed", "large mixed"])
    if room >= 5 and rng.random() < 0.5:
        extra, _ = large.draw_graph(rng, kind, rng.randint(5, min(room, 12)), "W")
    else:
        names = [f"W{k:02}" for k in range(rng.choice([1, rng.randint(1, room)]))]
        extra = Case(kind, dict.fromkeys(names, 2), {name: [] for name in names}, {}, {})
    whole = len(case.query) == 1
    if whole or case.monotone or extra.monotone:
        extra = extra.part(extra.variables)
    extra.monotone = ()
    large.declare(extra, rng)
    if not whole and rng.random() < 0.3:
        leaves = [n for n in extra.variables if not any(n in ps for ps in extra.parents.values())]
        family = rng.choice(["Normal", "Poisson", "Bernoulli"])
        large.add_family(extra, rng, rng.choice(leaves or extra.variables[-1:]), family)
    mappings = ("levels", "parents", "indicates", "seen", "families", "labels")
    return replace(
        case,
        **{key: getattr(case, key) | getattr(extra, key) for key in mappings},
        **{k: getattr(case, k) + getattr(extra, k) for k in ("latent", "open", "continuous")},
    )


def with_more_edges(case, rng):
    """Add up to three edges into free tables, near the query. Every law of the model stays."""
    near = case.connected_part().levels
    absent = [
        (parent, child)
        for parent, child in itertools.combinations(case.levels, 2)
        if child in near and parent not in case.parents[child] and _is_free(case, child)
    ]
    added = rng.sample(absent, min(len(absent), rng.randint(1, 3)))
    parents = {
        child: [p for p in case.levels if p in before or (p, child) in added]
        for child, before in case.parents.items()
    }
    return replace(case, parents=parents) if added else None


def with_fewer_edges(case, rng):
    """Take away an edge into a free table. Every law that is left is a law of the model."""
    dropout = set(itertools.pairwise(case.indicates)) if case.monotone else set()
    present = [
        (parent, child)
        for child, parents in case.connected_part().parents.items()
        for parent in parents
        if _is_free(case, child) and (parent, child) not in dropout
    ]
    if not present or case.equation:
        return None
    parent, child = rng.choice(present)
    return replace(
        case, parents=case.parents | {child: [p for p in case.parents[child] if p != parent]}
    )


def _is_free(case, name):
    return name not in case.families and name not in case.latent
