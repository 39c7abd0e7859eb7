"""Show that a query moves at the numbers of levels that most favour it.

Few levels of a hidden variable leave few unknowns, and many levels of a shadow give many equations.
A hidden variable can be the shadow of another, so the open ones are put in every order, each with
more levels than those before it have cells. The shown ones come last. A continuous variable may not
have few levels, so its floor is raised until the finite variables cannot resolve it.

A latent's levels are raised until the rank of the evidence stops growing. The observed laws then
fill the same variety as with any state space, and a query that moves there moves with any. A latent
that the user named could be declared with few levels, so the query must move on the way there too.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from symident import budget
from symident.errors import InputError, UnsettledError
from symident.graphical.obstacles import MOST_VARIABLES, Obstacle, Revealing, obstacles
from symident.model.queries import Query
from symident.model.query_reader import read_query
from symident.model.spec import Spec
from symident.model.tables import Layout
from symident.model.writing import bidirected

Counts = Mapping[str, int]

_LATENT_LEVELS = (2, 3, 5, 9, 17)
_FLOORS = (2, 3, 5, 9, 17, 33)


@dataclass(frozen=True)
class Motion:
    """What the Jacobian says, at almost every law with some numbers of levels."""

    rank: int
    moves_query: bool
    fills_simplex: bool = False
    """Whether the rank is as high as the observed cells allow."""
    error: float = 0.0


Ranker = Callable[[Layout, Query], Motion]
"""It raises `LimitError`, an `InputError`, where the model is too large."""


@dataclass(frozen=True)
class Deficit:
    obstacle: Obstacle
    counts: Counts
    """The fewest levels that were tried, latents included."""
    error: float


def find(spec: Spec, query: Query, ranker: Ranker) -> Deficit | None:
    """Return a part of the model that leaves the query free however its levels are chosen."""
    for obstacle in obstacles(spec, query):
        for floor in floors(obstacle):
            try:
                deficit = _at_every(obstacle, query, favourable(obstacle, floor), ranker)
            except (InputError, UnsettledError):
                break
            if deficit:
                return deficit
    return None


def floors(obstacle: Obstacle) -> Iterator[int]:
    """Yield numbers of levels to stand for a hidden continuous variable."""
    nodes = obstacle.spec.nodes
    near = (*obstacle.hidden, *obstacle.shadows)
    resolved = math.prod(len(nodes[name].levels) + 1 for name in near)
    for floor in _FLOORS:
        yield floor
        if floor > resolved or not any(nodes[name].continuous for name in _open(obstacle)):
            return


def favourable(obstacle: Obstacle, floor: int = 2) -> list[Counts]:
    """Return the fewest levels for the open variables, then those that most favour a query."""
    spec, hidden = obstacle.spec, _open(obstacle)
    if len(hidden) > MOST_VARIABLES:
        raise UnsettledError(f"Over {MOST_VARIABLES} open variables are missing together.")
    shown = [name for name in obstacle.shadows if name in spec.undeclared]
    fewest = {name: floor if spec.nodes[name].continuous else 2 for name in (*hidden, *shown)}
    declared = math.prod(len(spec.nodes[name].levels) or 1 for name in obstacle.hidden)
    named_latents = obstacle.hidden.intersection(spec.latents, spec.undeclared)
    latent = 2 ** len(named_latents.difference(bidirected(spec)))
    options = [fewest]
    for groups in _rankings(hidden):
        for behind in sorted({1, declared * latent}):
            counts = _growing(groups, fewest, behind)
            cells = declared * latent * math.prod(counts.values())
            options.append(counts | {name: max(cells + 1, fewest[name]) for name in shown})
            if behind > 1:
                counts = _growing(groups, fewest, behind, first_is_small=False)
                cells = declared * latent * math.prod(counts.values())
                options.append(counts | dict.fromkeys(shown, cells + 1))
    return [counts for k, counts in enumerate(options) if counts not in options[:k]]


def at_counts(
    obstacle: Obstacle, query: Query, counts: Counts, ranker: Ranker
) -> tuple[Motion, Counts]:
    """Return the motion with latents on any state space, and levels for them that show it."""
    spec = obstacle.spec
    latents = obstacle.hidden.intersection(spec.latents, spec.undeclared).difference(counts)
    earlier: list[tuple[Motion, Counts]] = []
    for count in _LATENT_LEVELS:
        budget.check()
        levels = {**counts, **dict.fromkeys(latents, count)}
        motion = ranker(*with_levels(obstacle, query, levels))
        settled = bool(earlier) and earlier[-1][0].rank == motion.rank
        earlier.append((motion, levels))
        if not latents or settled or (motion.fills_simplex and motion.moves_query):
            agreeing = (at for each, at in earlier if each.moves_query == motion.moves_query)
            return motion, next(agreeing)
    raise UnsettledError("The rank still grows with the levels of the latents.")


def with_levels(obstacle: Obstacle, query: Query, counts: Counts) -> tuple[Layout, Query]:
    """Return the tables and the query with these numbers of levels, and two for any other."""
    spec = obstacle.spec.with_stand_ins(counts)
    if query.law:
        asked = replace(query, law=tuple(name for name in query.law if name in spec.nodes))
    else:
        asked = read_query(spec, query.text)
    return Revealing(spec, obstacle.hidden), asked


def declarable_latents(obstacle: Obstacle) -> list[str]:
    """Return the hidden open latents that a user could give a few levels."""
    spec = obstacle.spec
    drawn = bidirected(spec)
    latents = spec.ordered(obstacle.hidden.intersection(spec.latents, spec.undeclared))
    return [name for name in latents if name not in drawn and not spec.nodes[name].continuous]


def _at_every(
    obstacle: Obstacle, query: Query, options: Sequence[Counts], ranker: Ranker
) -> Deficit | None:
    """One misjudged rank is enough to mislead, so the error is the largest of theirs."""
    few = dict.fromkeys(declarable_latents(obstacle), 2)
    if few:
        options = [each for counts in options for each in ({**counts, **few}, counts)]
    shown = []
    for counts in options:
        motion, levels = at_counts(obstacle, query, counts, ranker)
        if not motion.moves_query:
            return None
        shown.append((motion, levels))
    return Deficit(obstacle, shown[0][1], max(motion.error for motion, _ in shown))


def _open(obstacle: Obstacle) -> tuple[str, ...]:
    spec = obstacle.spec
    return spec.ordered(obstacle.hidden.intersection(spec.variables, spec.undeclared))


def _growing(
    groups: Sequence[Sequence[str]], fewest: Counts, behind: int, first_is_small: bool = True
) -> dict[str, int]:
    """Give each group more levels than the earlier ones have cells, times those `behind` them."""
    counts: dict[str, int] = {}
    for k, group in enumerate(groups):
        least = 0 if first_is_small and not k else behind * math.prod(counts.values()) + 1
        counts |= {name: max(least, fewest[name]) for name in group}
    return counts


def _rankings(names: Sequence[str]) -> Iterator[list[Sequence[str]]]:
    """Yield every order of the names, ties allowed, as a list of groups."""
    if not names:
        yield []
    for size in range(len(names), 0, -1):
        for first in itertools.combinations(names, size):
            for rest in _rankings([name for name in names if name not in first]):
                yield [first, *rest]
