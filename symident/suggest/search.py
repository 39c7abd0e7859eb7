"""Search for the smallest changes to a model that identify its query.

Every single change is screened. If none works, so are the most promising pairs. Then, for each
kind of change that has not worked yet, all changes of that kind are made at once and taken back
for as long as the query stays identified. That may miss a shorter set, so shorter sets of edges are
tried in turn. What passes the screen is written as a model file, read back and checked, so each
suggestion has the verdict that `check` gives its file.

A large model's ranks are slow, so the graph's rules go over it first. The work is rationed by the
size of the model and not by the clock, so that the same input gives the same list.
"""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace

from symident import budget
from symident.errors import InputError
from symident.identify import planner
from symident.model.document import from_document
from symident.model.question import Question
from symident.model.sources import parse_document
from symident.model.writing import to_toml
from symident.results import Result, Verdict
from symident.suggest.moves import (
    FEW_VARIABLES,
    KINDS,
    Move,
    Moves,
    all_moves,
    apply,
    claims,
    near_trouble,
)
from symident.suggest.results import Change, Suggestion
from symident.suggest.screening import UNUSABLE, Screens, is_large

MAX_PAIRS = 120
"""An eighth of this for a large model, or for one with families."""
MAX_EDGE_SETS = 250


def checked(question: Question, changes: tuple[Change, ...], patience: float) -> Suggestion:
    """Write a changed model, and check what was written."""
    spec = question.spec
    title = f"{spec.title} (changed)" if spec.title else ""
    remark = " ".join(f"{change.text}. {change.assumption}" for change in changes)
    text = to_toml(replace(spec, title=title), (question.query.text,), remark)
    written = question.on(from_document(parse_document(text)))
    with budget.allow(patience):
        return Suggestion(changes, text, planner.check(written))


class ChangeSearch:
    """`most` limits the suggestions of each kind, and `patience` the seconds for each check."""

    def __init__(self, question: Question, result: Result, most: int, patience: float) -> None:
        self.question, self.result, self.most, self.patience = question, result, most, patience
        spec = question.spec
        self.moves = all_moves(question)
        self.screens = Screens(question, self.moves, patience)
        self.cut_short = False
        """Whether a change that may work was left out."""
        self._large = is_large(spec)
        self._few = len(spec.variables) <= FEW_VARIABLES and not spec.distributions
        self._suggested: list[tuple[frozenset[Hashable], Suggestion]] = []
        self._sizes: dict[str, list[int]] = {}
        """For each kind, the number of moves in each suggestion that identifies the query."""
        self._failures: Counter[tuple[str, int]] = Counter()
        self._slow: list[Moves] = []

    def run(self) -> Iterator[Suggestion]:
        """Yield suggestions as they are checked. Those that are slow to settle come last."""
        near = near_trouble(self.question, self.moves, self.result.entries)
        singles = [(move,) for move in near]
        drops = [move for move in self.moves if move.kind == "drop"]
        if self._large:
            yield from self._by_graph(singles, drops)
        yield from self._confirm("Trying single changes", singles)
        if not any(
            suggestion.result.settled and suggestion.size == 1 for _, suggestion in self._suggested
        ):
            yield from self._confirm("Trying pairs of changes", self._pairs(near))
        sets: list[Moves] = []
        for kind in budget.track("Combining changes", KINDS):
            if kind not in self._sizes:
                sets += self._pruned(
                    [m for m in near if m.kind == kind] if kind != "drop" else drops
                )
        yield from self._confirm("Checking combinations", sorted(sets, key=len))
        if not self._sizes:
            sets = self._pruned(
                [move for move in near if move.kind in ("drop", "measure", "shadow")]
            )
            yield from self._confirm("Checking combinations", sets)
        if self._few:
            yield from self._fewer_edges(drops)
        yield from self._settle_the_slow()

    def smallest(self) -> list[Suggestion]:
        """Return what was found, less whatever asks for more than another and earns no more."""
        strength = list(Verdict).index
        return [
            suggestion
            for asked, suggestion in self._suggested
            if not any(
                less < asked and strength(other.verdict) <= strength(suggestion.verdict)
                for less, other in self._suggested
            )
        ]

    def _by_graph(self, singles: Sequence[Moves], drops: list[Move]) -> Iterator[Suggestion]:
        for moves in budget.track("Trying the graph's rules", singles):
            if self._has_room(moves) and not self._covered(moves) and self.screens.formula(moves):
                yield from self._check(moves)
        if drops[1:] and "drop" not in self._sizes and self.screens.formula(drops):
            for order in self._orders(drops):
                # With few variables, several edges are only a quick first answer: one may do.
                if self._few and self._sizes:
                    return
                if not self._covered(moves := self._taken_back(order, drops, self.screens.formula)):
                    yield from self._check(moves)

    def _fewer_edges(self, drops: list[Move]) -> Iterator[Suggestion]:
        size = 2
        while size < min(self._sizes.get("drop", [len(drops)])):
            if math.comb(len(drops), size) > MAX_EDGE_SETS:
                return
            sets = list(itertools.combinations(drops, size))
            yield from self._confirm("Trying fewer edges", sets)
            size += 1

    def _orders(self, moves: list[Move]) -> list[list[Move]]:
        """Return orders in which to take moves back. One keeps self-censoring out to the last."""
        indicator_of = self.question.spec.indicator_of
        censoring = [move for move in moves if indicator_of.get(move.tail) == move.about]
        others = [move for move in moves if move not in censoring]
        return [others + censoring, censoring + others] if censoring and others else [moves]

    def _confirm(self, stage: str, candidates: Sequence[Moves]) -> Iterator[Suggestion]:
        for moves in budget.track(stage, candidates):
            if self._covered(moves) or self.screens.gap(moves):
                continue
            if not self._has_room(moves):
                self.cut_short = True
            elif self.screens.formula(moves) or self._by_algebra(moves):
                yield from self._check(moves)
            else:
                self._slow.append(moves)

    def _by_algebra(self, moves: Moves) -> bool:
        """A search for identities is slow only when it fails, so each kind has a few failures."""
        ration = _kind(moves), len(moves)
        if self._large and self._failures[ration] >= self.most / 3:
            return False
        has_formula = self.screens.formula(moves, algebra=True)
        if not has_formula:
            self._failures[ration] += 1
        return has_formula

    def _settle_the_slow(self) -> Iterator[Suggestion]:
        spent: Counter[str] = Counter()

        def priority(moves: Moves) -> tuple[int, bool]:
            return len(moves), len(moves) in self._sizes.get(_kind(moves), ())

        for moves in budget.track("Settling uniqueness", sorted(self._slow, key=priority)):
            if any(asked <= claims(moves) for asked, _ in self._suggested):
                continue
            ration = "" if self._large else _kind(moves)
            spent[ration] += 1
            if self._has_room(moves) and spent[ration] <= (self.most + 2) // 3:
                yield from self._check(moves)
            else:
                self.cut_short = True

    def _check(self, moves: Moves) -> Iterator[Suggestion]:
        try:
            suggestion = checked(*apply(self.question, moves), self.patience)
        except InputError:
            return
        self.screens.timed_out |= suggestion.result.timed_out and not suggestion.result.settled
        if suggestion.result.settled:
            self._sizes.setdefault(_kind(moves), []).append(len(moves))
        if suggestion.result.settled or suggestion.verdict == Verdict.LOCAL != self.result.verdict:
            self._suggested.append((claims(moves), suggestion))
            yield suggestion

    def _covered(self, moves: Moves) -> bool:
        asked = claims(moves)
        return any(
            suggestion.result.settled and less <= asked for less, suggestion in self._suggested
        )

    def _has_room(self, moves: Moves) -> bool:
        """A longer set of moves never takes the place of a shorter one."""
        taken = sum(size <= len(moves) for size in self._sizes.get(_kind(moves), ()))
        return taken < (self.most / 2 if moves[1:] else self.most)

    def _pairs(self, moves: list[Move]) -> list[Moves]:
        """Return the pairs whose members come nearest to working alone, the smaller ones first."""
        gaps = {move: self.screens.gap([move]) for move in moves}
        pairs = [
            (first, second)
            for first, second in itertools.combinations([m for m in moves if gaps[m] < UNUSABLE], 2)
            if not (first.claims <= second.claims or second.claims <= first.claims)
        ]
        pairs.sort(key=lambda pair: gaps[pair[0]] + gaps[pair[1]])
        return sorted(
            pairs[
                : MAX_PAIRS // 8 if self._large or self.question.spec.distributions else MAX_PAIRS
            ],
            key=lambda pair: (len(claims(pair)), pair[0].size + pair[1].size),
        )

    def _pruned(self, pool: list[Move]) -> list[Moves]:
        """Return sets of these moves that pass the screen with no member to spare."""
        gap = self.screens.gap
        if pool and pool[0].kind != "drop":
            # Every joint law at once would give the answer away, so only margins are combined.
            pool = [move for move in pool if gap([move]) < UNUSABLE and not move.joint]
            pool.sort(key=lambda move: gap([move]))
        whole = [move for move in pool if not any(move.claims < other.claims for other in pool)]
        # Moves are added, the most telling first, until they work or spoil the question.
        count = len(whole) if pool and pool[0].kind == "drop" else 2
        while count < len(whole) and 0 < gap(whole[:count]) < UNUSABLE:
            count += max(1, count // 2)
        if len(chosen := whole[:count][::-1]) < 2 or gap(chosen):
            return []
        sets = []
        for order in self._orders(chosen):
            sets.append(self._taken_back(order, pool, lambda moves: not gap(moves)))
            if not self.screens.formula(sets[-1]) and self.screens.formula(order):
                sets.append(self._taken_back(order, pool, self.screens.formula))
        return sets

    def _taken_back(
        self, moves: list[Move], pool: list[Move], works: Callable[[list[Move]], bool]
    ) -> Moves:
        """Take moves back in shrinking blocks and then singly, and trade each for a smaller one."""
        size, before = len(moves), 0
        while size > 1 or len(moves) != before:
            size, start, before = (size + 1) // 2, 0, len(moves)
            while start < len(moves):
                rest = moves[:start] + moves[start + size :]
                moves, start = (rest, start) if rest and works(rest) else (moves, start + size)
        for k, move in enumerate(list(moves)):
            trades = ([*moves[:k], m, *moves[k + 1 :]] for m in pool if m.claims < move.claims)
            moves = next(filter(works, trades), moves)
        return tuple(move for move in self.moves if move in moves)


def _kind(moves: Moves) -> str:
    kinds = {move.kind for move in moves}
    return kinds.pop() if len(kinds) == 1 else "mixed"
