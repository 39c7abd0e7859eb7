"""Dempster's polytope: the laws that fit the data when nothing is assumed of the coarsening.

Order the states, and give each observation to its first state. The polytope is the convex hull of
the laws made so. It is also the set of laws under which every event has at least the frequency of
the sets inside it, so bounds and membership need no ordering at all.
"""

from collections.abc import Iterable
from fractions import Fraction

from symident import budget
from symident.coarse import flows
from symident.coarse.compatible import compatibility
from symident.coarse.data import Data
from symident.coarse.space import Law, Members, SetLike, State
from symident.errors import InputError, LimitError

MAX_VERTEX_STATES = 12
MAX_PARTIAL_VERTICES = 300_000

_TOO_MANY = (
    f"Vertices are listed for at most {MAX_VERTEX_STATES} states in the coarse sets, and "
    f"{MAX_PARTIAL_VERTICES:,} partial orderings. Bounds and membership have no such limit."
)


class Polytope:
    """The laws that are compatible with some data. `law in polytope` is decided exactly.

    Parameters
    ----------
    data : Data

    Examples
    --------
    >>> Polytope(Data({"a": 1, "a|b": 2, "b|c": 1})).bounds("a")
    (Fraction(1, 4), Fraction(3, 4))
    """

    def __init__(self, data: Data) -> None:
        self.data = data
        self._counts = dict(zip(data.sets, flows.integers(data.counts)[0], strict=True))
        self._total = sum(self._counts.values())
        self._precise = tuple(self._counts.get((w,), 0) for w in range(len(data.space)))

    def __contains__(self, law: Law) -> bool:
        return compatibility(self.data, law).holds

    def bounds(self, event: SetLike, given: SetLike = "*") -> tuple[Fraction, Fraction]:
        """Return the least and the greatest probability of an event, perhaps given another.

        Parameters
        ----------
        event : set
            Text such as "a|b", or a collection of states.
        given : set, optional
            The condition.
        """
        condition = set(self.data.space.members(given))
        inside = condition.intersection(self.data.space.members(event))
        (sure, possible), (sure_not, possible_not) = map(self._weigh, (inside, condition - inside))
        if not possible + possible_not:
            raise InputError(f"No observation allows the condition {given!r}.")
        return (
            Fraction(sure, sure + possible_not) if possible_not else Fraction(1),
            Fraction(possible, possible + sure_not) if possible else Fraction(0),
        )

    def state_bounds(self) -> dict[str, tuple[Fraction, Fraction]]:
        """Return the least and the greatest probability of every state."""
        most = [0] * len(self.data.space)
        for members, count in self._counts.items():
            for w in members:
                most[w] += count
        lows, highs = self._law(self._precise), self._law(most)
        return {state: (lows[state], highs[state]) for state in lows}

    def vertex(self, ordering: Iterable[State]) -> dict[str, Fraction]:
        """Return the law that gives each observation to its first state in an ordering of all.

        Parameters
        ----------
        ordering : iterable of str
        """
        places = [self.data.space.position(state) for state in ordering]
        if sorted(places) != list(range(len(self.data.space))):
            raise InputError("An ordering must list every state once.")
        rank = {w: k for k, w in enumerate(places)}
        totals = [0] * len(places)
        for members, count in self._counts.items():
            totals[min(members, key=rank.__getitem__)] += count
        return self._law(totals)

    def vertices(self) -> list[dict[str, Fraction]]:
        """Return each vertex once, as a law. At most 12 states may lie in sets of two or more."""
        coarse = {members: count for members, count in self._counts.items() if len(members) > 1}
        if len(set().union(*coarse)) > MAX_VERTEX_STATES:
            raise LimitError(_TOO_MANY)
        # Orderings whose beginnings leave the same sets go on in the same ways.
        layers: list[dict[frozenset[Members], set[tuple[int, ...]]]]
        layers = [{} for _ in coarse] + [{frozenset(coarse): {self._precise}}]
        made = 0
        while len(layers) > 1:
            for left, partial in layers.pop().items():
                budget.check()
                for w in set().union(*left):
                    rest = frozenset(members for members in left if w not in members)
                    gain = sum(coarse[members] for members in left - rest)
                    made += len(partial) * max(1, len(self._precise) // MAX_VERTEX_STATES)
                    if made > MAX_PARTIAL_VERTICES:
                        raise LimitError(_TOO_MANY)
                    layers[len(rest)].setdefault(rest, set()).update(
                        (*v[:w], v[w] + gain, *v[w + 1 :]) for v in partial
                    )
        return [self._law(totals) for totals in sorted(layers[0][frozenset()], reverse=True)]

    def _weigh(self, event: set[int]) -> tuple[int, int]:
        """Return the count of the sets inside an event, and of those that meet it."""
        inside = sum(n for members, n in self._counts.items() if event.issuperset(members))
        meeting = sum(n for members, n in self._counts.items() if not event.isdisjoint(members))
        return inside, meeting

    def _law(self, totals: Iterable[int]) -> dict[str, Fraction]:
        shares = (Fraction(total, self._total) for total in totals)
        return dict(zip(self.data.states, shares, strict=True))
