"""Show that a query moves at the numbers of levels that most favour it.

Few levels of a hidden variable leave few unknowns, and many levels of a shadow give many equations.
Each level of a shadow has its own rows in the tables that it enters, and constrains the other
tables. If it enters one, the evidence is linear in those rows, so as many levels as the hidden
nodes have cells span all that any could. If it enters several, a level may add just one constraint.
But levels are alike, so once one adds none no later one does, and as many as the other tables have
entries are enough.

A hidden variable can be the shadow of others, and may then need just enough levels and no more. So
the open ones are put in every order, and each gets every count up to one more than the cells before
it. So does a shown variable whose further levels bring unknowns as well as equations. A continuous
variable may not have few levels, so its floor is raised until the finite ones cannot resolve it.
Any other may lack some of the values that stand in for it, so it is tried without them too. If
the query turns on the size of its values, it is also tried with the levels 0, 1, ... at each count.

A latent's levels are raised until the rank of the evidence stops growing. The observed laws then
fill the same variety as with any state space, and a query that moves there moves with any. A latent
that the user named could be declared with fewer levels than that, so each is held at every lower
count in turn, while the others are raised again.

All that needs a variable's levels to be alike. A known statement that picks out some values of an
open node may say anything of them, so then nothing is refuted. Nor is the count made for a
restriction or an equation that passes through an open node, for a hidden variable's indicator that
causes a hidden node or the child of one, or for a query on a hidden latent.

Those arguments vary one node at a time. That they hold for several together is not proved.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from symident import budget
from symident.errors import InputError, LimitError, UnsettledError
from symident.graphical.obstacles import MOST_VARIABLES, Obstacle, Revealing, obstacles
from symident.model import reach, stand_ins
from symident.model.expressions import grid
from symident.model.nodes import numbered
from symident.model.queries import Query
from symident.model.query_reader import resolve, settled
from symident.model.spec import Spec
from symident.model.tables import Layout
from symident.model.writing import bidirected

Counts = Mapping[str, int]
_Option = TypeVar("_Option")

_LATENT_LEVELS = (2, 3, 5, 9, 17)
_MOST_COUNTS = 64
_MOST_MIXTURES = 128
_FLOORS = (2, 3, 5, 9, 17, 33)
_TOO_MANY = "There are too many numbers of levels to try."


@dataclass(frozen=True)
class Motion:
    """What the Jacobian says, at almost every law with some numbers of levels."""

    rank: int
    moves_query: bool
    is_constant: bool
    """Whether the query has the same value at every law."""
    fills_simplex: bool
    """Whether the rank is as high as the observed cells allow."""
    error: float


Ranked = tuple[Motion, Counts]
"""A motion, with the numbers of levels at which it was found."""
Ranker = Callable[[Layout, Query], Motion]
"""It raises `LimitError`, an `InputError`, where the model is too large."""


@dataclass(frozen=True)
class Deficit:
    obstacle: Obstacle
    counts: Counts
    """The fewest levels that were tried, latents included."""
    error: float
    floor: int = 2
    """The fewest levels that stood for a continuous variable."""


def find(spec: Spec, query: Query, ranker: Ranker) -> Deficit | None:
    """Return a part of the model that leaves the query free however its levels are chosen."""
    if stand_ins.known_by_value(spec) or reach.restricts_open_nodes(spec):
        return None
    for obstacle in (each for each in obstacles(spec, query) if can_count(each, query)):
        for floor in floors(obstacle):
            try:
                deficit = _at_every(obstacle, query, favourable(obstacle, query, floor), ranker)
                if deficit and not _fewer_values_help(obstacle, query, floor, ranker):
                    return replace(deficit, floor=floor)
            except (InputError, UnsettledError):
                break
    return None


def can_count(obstacle: Obstacle, query: Query) -> bool:
    """Say whether the inner tables are of the kind that the count is for, or need no count.

    If they hold no open node, the directions that keep the evidence are the same at all levels.
    """
    spec, hidden = obstacle.spec, obstacle.hidden
    inner = [spec.nodes[name] for name in obstacle.inner]
    if all(spec.nodes[name].levels for node in inner for name in (node.name, *node.parents)):
        return True
    gates = {spec.indicator_of.get(name) for name in hidden}
    causes = (parent for node in inner if node.role != "indicator" for parent in node.parents)
    asked = () if query.keyword else query.nodes
    return gates.isdisjoint(causes) and not hidden.intersection(spec.latents, asked)


def floors(obstacle: Obstacle) -> Iterator[int]:
    """Yield numbers of levels to stand for a hidden continuous variable."""
    nodes = obstacle.spec.nodes
    near = (*obstacle.hidden, *obstacle.shadows)
    resolved = math.prod(len(nodes[name].levels) + 1 for name in near)
    for floor in _FLOORS:
        yield floor
        if floor > resolved or not any(nodes[name].continuous for name in _open(obstacle)):
            return


def favourable(
    obstacle: Obstacle, query: Query | None, floor: int = 2, least: Counts | None = None
) -> Iterator[Counts]:
    """Yield the fewest levels for the open variables, then those that most favour a query.

    A node in `least` starts from that count, and skips none.
    """
    least = least or {}
    spec, hidden = obstacle.spec, _open(obstacle)
    shown = [name for name in obstacle.shadows if name in spec.undeclared]
    lowest = {name: floor for name in (*hidden, *shown) if spec.nodes[name].continuous}
    # A query that compares a variable with several values needs a level for each way they can go.
    nodes = stand_ins.choose(spec, query, {**least, **lowest}).nodes
    fewest = {name: len(nodes[name].levels) for name in (*hidden, *shown)}
    yield fewest
    if len(hidden) > MOST_VARIABLES:
        raise UnsettledError(f"Over {MOST_VARIABLES} open variables are missing together.")
    declared = math.prod(len(spec.nodes[name].levels) or 1 for name in obstacle.hidden)
    declared *= 2 ** len(declarable_latents(obstacle))
    options = {tuple(fewest[name] + 1 for name in hidden)} if hidden[1:] else set()
    for order in itertools.permutations(hidden):
        for counts in itertools.islice(_growing(order, fewest, declared), _MOST_COUNTS + 1):
            options.add(tuple(counts[name] for name in hidden))
    costly = _costly(obstacle, shown)
    lower = {name: fewest[name] for name in shown if name in costly or name in least}

    def widest(name: str, counts: Counts) -> int:
        sizes = {other: counts[other] for other in hidden}
        return max(counts[name], _entries_beside(obstacle, name, sizes) + 1)

    richest = []
    for k, levels in enumerate(sorted(options, key=lambda each: (math.prod(each), each))):
        if k == _MOST_COUNTS:
            raise UnsettledError(_TOO_MANY)
        counts = dict(zip(hidden, levels, strict=True))
        cells = declared * math.prod(levels)
        counts |= {name: max(cells + 1, fewest[name]) for name in shown}
        counts |= {name: widest(name, counts) for name in shown if name not in lower}
        richest.append(counts)
        if counts != fewest:
            yield counts
    mixtures = (each for top in richest for each in _up_to(lower, top) if each not in (top, fewest))
    yield from _if_few(mixtures)
    first = richest[0]
    ends = {name: sorted({first[name], widest(name, first)}) for name in (*hidden, *lower)}
    yield from (first | levels for levels in _if_few(grid(ends))[1:])


def at_counts(obstacle: Obstacle, query: Query, counts: Counts, ranker: Ranker) -> Ranked:
    """Return the motion with latents on any state space, and levels for them that show it."""
    path = _saturating(obstacle, query, counts, ranker)
    motion, _ = path[-1]
    return motion, next(levels for each, levels in path if each.moves_query == motion.moves_query)


def _saturating(obstacle: Obstacle, query: Query, counts: Counts, ranker: Ranker) -> list[Ranked]:
    """Return the motions as the latents with no count get more levels, until more add nothing."""
    spec = obstacle.spec
    latents = obstacle.hidden.intersection(spec.latents, spec.undeclared).difference(counts)
    path: list[Ranked] = []
    for count in _LATENT_LEVELS:
        budget.check()
        levels = {**counts, **dict.fromkeys(latents, count)}
        motion = ranker(*with_levels(obstacle, query, levels))
        settled = bool(path) and path[-1][0].rank == motion.rank
        path.append((motion, levels))
        if not latents or settled or (motion.fills_simplex and motion.moves_query):
            return path
    raise UnsettledError("The rank still grows with the levels of the latents.")


def with_levels(obstacle: Obstacle, query: Query, counts: Counts) -> tuple[Layout, Query]:
    """Return the tables and the query with these numbers of levels, and two for any other."""
    spec = settled(stand_ins.choose(obstacle.spec, query, counts))
    law = tuple(name for name in query.law if name in spec.nodes)
    asked = replace(query, law=law) if query.law else resolve(spec, query)
    return Revealing(spec, obstacle.hidden, (expr for _, expr in asked.cells)), asked


def declarable_latents(obstacle: Obstacle) -> list[str]:
    """Return the hidden open latents that a user could give a few levels."""
    spec = obstacle.spec
    drawn = bidirected(spec)
    latents = spec.ordered(obstacle.hidden.intersection(spec.latents, spec.undeclared))
    return [name for name in latents if name not in drawn and not spec.nodes[name].continuous]


def _at_every(
    obstacle: Obstacle, query: Query, options: Iterable[Counts], ranker: Ranker
) -> Deficit | None:
    """One misjudged rank is enough to mislead, so the error is the largest of theirs."""
    shown = []
    for motion, levels in _motions(obstacle, query, options, ranker):
        if not motion.moves_query:
            return None
        shown.append((motion, levels))
    return Deficit(obstacle, shown[0][1], max(motion.error for motion, _ in shown))


def _motions(
    obstacle: Obstacle, query: Query, options: Iterable[Counts], ranker: Ranker
) -> Iterator[Ranked]:
    """Yield the motion at each option, with every count that matters for the named latents."""
    few = dict.fromkeys(declarable_latents(obstacle), 2)
    for counts in options:
        yield at_counts(obstacle, query, {**counts, **few}, ranker)
        mixtures: list[Counts] = [{}] if few else []
        for held in mixtures:
            path = _saturating(obstacle, query, {**counts, **held}, ranker)
            yield path[-1]
            enough = next(levels for motion, levels in path if motion.rank == path[-1][0].rank)
            free = (name for name in few if name not in held)
            lower = ({**held, name: k} for name in free for k in range(2, enough[name]))
            mixtures += [each for each in lower if each != few and each not in mixtures]
            if len(mixtures) > _MOST_MIXTURES:
                raise UnsettledError(_TOO_MANY)


def _fewer_values_help(obstacle: Obstacle, query: Query, floor: int, ranker: Ranker) -> bool:
    """Say whether the query is identified, and no constant, without some values that stand in."""
    for narrow, options in _narrowings(obstacle, query, floor):
        try:
            for motion, _ in _motions(narrow, query, options, ranker):
                if not motion.moves_query and not motion.is_constant:
                    return True
        except LimitError:
            raise
        except (InputError, ZeroDivisionError):  # The question has no meaning with these values.
            continue
    return False


def _narrowings(
    obstacle: Obstacle, query: Query, floor: int
) -> Iterator[tuple[Obstacle, Iterable[Counts]]]:
    """Yield the obstacle with some levels declared, and the counts to try for the other nodes."""
    spec, hidden = obstacle.spec, obstacle.hidden
    for narrowed in _if_few(stand_ins.narrowed(spec, query)):
        narrow = Obstacle(narrowed, hidden)
        yield narrow, favourable(narrow, query, floor)
    if least := stand_ins.countable(spec, query):
        for counts in favourable(obstacle, None, floor, least):
            levels = {name: numbered(counts.get(name, count)) for name, count in least.items()}
            yield Obstacle(spec.declaring(levels), hidden), [counts]


def _entries_beside(obstacle: Obstacle, name: str, counts: Counts) -> int:
    """Count the entries of the inner tables without a node, if it meets hidden ones in several.

    An open node with no count has two levels here. The latents behind <-> are left out.
    """
    nodes, drawn = obstacle.spec.nodes, bidirected(obstacle.spec)

    def size(other: str) -> int:
        return 1 if other in drawn else len(nodes[other].levels) or counts.get(other, 2)

    meetings = entries = 0
    for node in (nodes[inner] for inner in obstacle.inner):
        family = {node.name, *node.parents}
        if name in family:
            meetings += not obstacle.hidden.isdisjoint(family.union(node.indicates) - {name})
        else:
            entries += (size(node.name) - 1) * math.prod(map(size, node.parents))
    return entries if meetings > 1 and name not in drawn else 0


def _open(obstacle: Obstacle) -> tuple[str, ...]:
    spec = obstacle.spec
    return spec.ordered(obstacle.hidden.intersection(spec.variables, spec.undeclared))


def _growing(names: Sequence[str], fewest: Counts, cells: int) -> Iterator[dict[str, int]]:
    """Give each variable every count up to one more than the cells of those before it."""
    if not names:
        yield {}
        return
    name, least = names[0], fewest[names[0]]
    for count in range(least, max(least, cells + 1) + 1):
        for rest in _growing(names[1:], fewest, cells * count):
            yield {name: count, **rest}


def _costly(obstacle: Obstacle, shown: Iterable[str]) -> list[str]:
    """Return the shown variables that may favour a query by having few levels.

    One that has a hidden parent and an inner child brings new unknowns with each level. So may any,
    beside a known statement, whose equations do not multiply with the levels.
    """
    spec, inner = obstacle.spec, obstacle.inner
    between = inner.intersection(p for name in inner for p in spec.nodes[name].parents)
    drawn = bidirected(spec)
    declarable = (name for name in shown if name not in drawn and not spec.nodes[name].continuous)
    return [name for name in declarable if spec.has_statements or name in between]


def _up_to(lower: Counts, top: Counts) -> Iterator[Counts]:
    """Yield `top` with each count of some nodes, from their `lower` ones up."""
    ranges = {name: range(lower[name], top[name] + 1) for name in lower}
    return ({**top, **counts} for counts in grid(ranges))


def _if_few(options: Iterable[_Option]) -> list[_Option]:
    listed = list(itertools.islice(options, _MOST_MIXTURES + 1))
    if len(listed) > _MOST_MIXTURES:
        raise UnsettledError(_TOO_MANY)
    return listed
