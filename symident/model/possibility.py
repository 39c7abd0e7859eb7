"""Which levels can occur together, when some entries of the kernels are zero.

Every other entry is positive. So some levels have positive probability exactly when the other
nodes can be given levels that meet no zero, and a search in the model's order decides that.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from symident import budget
from symident.model.expressions import Pins

_MOST_REMEMBERED = 65_536
_FEW_STATES = 1_000
"""A search this short ignores the clock, so that a result can be described after a time-out."""


class Zero(NamedTuple):
    """A structural zero of a node's kernel: where some parents are at `when`, `level` cannot be."""

    when: Pins
    level: int


class Possibilities:
    """The assignments that some zeros allow.

    Parameters
    ----------
    counts : mapping of str to int
        The number of levels of each node that has a zero or is named in one, parents first.
    zeros : mapping of str to sequence of Zero
    """

    def __init__(self, counts: Mapping[str, int], zeros: Mapping[str, Sequence[Zero]]) -> None:
        self._counts, self._zeros = counts, zeros
        self._parents = {n: {p for zero in zeros[n] for p, _ in zero.when} for n in counts}
        self._answers: dict[tuple[frozenset[tuple[str, int]], frozenset[str]], bool] = {}

    def allow(self, levels: Mapping[str, int], do: frozenset[str] = frozenset()) -> bool:
        """Say whether nodes can be at these levels, when those in `do` are set from outside."""
        key = frozenset(item for item in levels.items() if item[0] in self._counts), do
        if key not in self._answers:
            if len(self._answers) > _MOST_REMEMBERED:
                self._answers.clear()
            self._answers[key] = self._extends(dict(key[0]), do)
        return self._answers[key]

    def dead_ends(self, do: frozenset[str] = frozenset()) -> Iterator[tuple[str, dict[str, int]]]:
        """Yield each node that has no level left at some levels of its parents that can occur."""
        for name, count in self._counts.items():
            cases: list[dict[str, int]] = [{}]
            for level in range(count):
                if len(cases) > _FEW_STATES:
                    budget.check()
                cases = [
                    case | dict(when)
                    for when, excluded in self._zeros[name]
                    if excluded == level
                    for case in cases
                    if all(case.get(parent, k) == k for parent, k in when)
                ]
            yield from ((name, case) for case in cases if self.allow(case, do))

    def _extends(self, levels: Mapping[str, int], do: frozenset[str]) -> bool:
        """Search depth first. A state keeps only the levels that a later zero asks about."""
        needed, steps = set(levels), []
        asked: frozenset[str] = frozenset()
        for name in reversed([*self._counts]):
            if name in needed:
                steps.append((name, asked))
                parents = set() if name in do else self._parents[name]
                needed |= parents
                asked |= parents
        stack: list[tuple[int, Pins]] = [(len(steps), ())]
        visited = set(stack)
        while stack:
            if len(visited) > _FEW_STATES:
                budget.check()
            left, state = stack.pop()
            if not left:
                return True
            (name, asked), held = steps[left - 1], set(state)
            zeros = () if name in do else self._zeros[name]
            excluded = {level for when, level in zeros if held.issuperset(when)}
            for level in [levels[name]] if name in levels else range(self._counts[name]):
                following = left - 1, tuple(x for x in (*state, (name, level)) if x[0] in asked)
                if level not in excluded and following not in visited:
                    visited.add(following)
                    stack.append(following)
        return False
