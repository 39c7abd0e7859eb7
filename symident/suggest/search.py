"""Search for the smallest changes to a model that identify its query.

Every single change is screened. If none works, so are the most promising pairs. Then, for each
kind of change that has not worked yet, all changes of that kind are made at once and taken back
for as long as the query stays identified. What passes the screen is written as a model file, read
back and checked, so each suggestion has the verdict that `check` gives its file.
"""

import itertools
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import replace

from symident import budget, questions
from symident.errors import InputError, OutOfTimeError, UnsettledError
from symident.graphical import full_law
from symident.model import independence
from symident.model.document import from_document
from symident.model.query_reader import read_query
from symident.model.sources import parse_document
from symident.model.spec import Spec
from symident.model.tables import Layout
from symident.model.writing import to_toml
from symident.results import Change, Result, Suggestion, Verdict
from symident.suggest.moves import KINDS, Move, Moves, all_moves, apply, claims
from symident.suggest.screening import Screen

SMALL = 6
"""With more variables than this, only the changes near an obstruction are tried alone."""
MAX_SINGLES = 150
MAX_PAIRS = 120
"""A quarter of this for a large model, or for one with families."""
_UNUSABLE = 10**6


def checked(spec: Spec, changes: tuple[Change, ...], patience: float) -> Suggestion:
    """Write a changed model, and check what was written."""
    title = f"{spec.title} (changed)" if spec.title else ""
    remark = " ".join(f"{change.text}. {change.assumption}" for change in changes)
    text = to_toml(replace(spec, title=title), remark)
    written = replace(from_document(parse_document(text)), using=spec.using)
    with budget.allow(patience):
        return Suggestion(changes, text, questions.check(written, 0))


class Search:
    """`most` limits the suggestions of each kind, and `patience` the seconds for each check."""

    def __init__(self, spec: Spec, result: Result, most: int, patience: float) -> None:
        self.spec, self.result, self.most, self.patience = spec, result, most, patience
        self.moves = all_moves(spec)
        self.cut_short = False
        """Whether `most` left out a change that may work."""
        self.timed_out = False
        self._gaps: dict[frozenset[Move], int] = {}
        self._formulas: dict[frozenset[Move], bool] = {}
        self._enough: list[frozenset[Hashable]] = []
        self._tried: list[frozenset[Hashable]] = []
        self._counts: Counter[str] = Counter()
        self._slow: list[Moves] = []

    def run(self) -> Iterator[Suggestion]:
        """Yield suggestions as they are checked. Those that are slow to settle come last."""
        near = self._near_trouble()
        singles = [(move,) for move in near]
        yield from self._confirm("Trying single changes", singles)
        if not self._enough:
            yield from self._confirm("Trying pairs of changes", self._pairs(near))
        sets: list[Moves] = []
        for kind in budget.track("Combining changes", KINDS):
            if not self._counts[kind]:
                pool = self.moves if kind == "drop" else near
                sets += self._pruned([move for move in pool if move.kind == kind])
        yield from self._confirm("Checking combinations", sorted(sets, key=len))
        if not self._enough:
            sets = self._pruned([move for move in near if move.kind in ("drop", "shadow")])
            yield from self._confirm("Checking combinations", sets)
        for moves in budget.track("Settling uniqueness", sorted(self._slow, key=len)):
            if self._wanted(moves) and not any(asked <= claims(moves) for asked in self._tried):
                yield from self._check(moves, slow=True)

    def _confirm(self, stage: str, candidates: list[Moves]) -> Iterator[Suggestion]:
        for moves in budget.track(stage, candidates):
            if self._covered(moves) or self._gap(moves) or not self._wanted(moves):
                continue
            if self._has_formula(moves):
                yield from self._check(moves, slow=False)
            else:
                self._slow.append(moves)

    def _check(self, moves: Moves, slow: bool) -> Iterator[Suggestion]:
        if slow:
            self._counts[f"slow {_kind(moves)}"] += 1
            if self._counts[f"slow {_kind(moves)}"] > (self.most + 2) // 3:
                self.cut_short = True
                return
        try:
            found = checked(*apply(self.spec, moves), self.patience)
        except InputError:
            return
        self.timed_out |= found.result.timed_out and not found.result.settled
        if found.result.settled:
            self._enough.append(claims(moves))
            self._counts[_kind(moves)] += 1
            yield found
        elif found.verdict == Verdict.LOCAL != self.result.verdict:
            if not any(asked <= claims(moves) for asked in self._tried):
                yield found
            self._tried.append(claims(moves))

    def _covered(self, moves: Moves) -> bool:
        asked = claims(moves)
        return any(enough <= asked for enough in self._enough)

    def _wanted(self, moves: Moves) -> bool:
        if self._covered(moves):
            return False
        room = self._counts[_kind(moves)] < (self.most / 2 if moves[1:] else self.most)
        self.cut_short |= not room
        return room

    def _gap(self, moves: Iterable[Move]) -> int:
        key = frozenset(moves)
        if key not in self._gaps:
            budget.check()
            try:
                with budget.allow(self.patience):
                    screen = self._screen(key)
                    self._gaps[key] = screen.gap or _UNUSABLE * screen.assumes_answer
            except (InputError, UnsettledError, ZeroDivisionError, OutOfTimeError) as error:
                self.timed_out |= isinstance(error, OutOfTimeError)
                self._gaps[key] = _UNUSABLE
        return self._gaps[key]

    def _has_formula(self, moves: Iterable[Move]) -> bool:
        key = frozenset(moves)
        if key not in self._formulas:
            try:
                with budget.allow(self.patience):
                    self._formulas[key] = not self._gap(key) and self._screen(key).has_formula
            except OutOfTimeError:
                budget.check()
                self._formulas[key], self.timed_out = False, True
        return self._formulas[key]

    def _screen(self, moves: frozenset[Move]) -> Screen:
        return Screen(apply(self.spec, [move for move in self.moves if move in moves])[0])

    def _near_trouble(self) -> list[Move]:
        """Return the moves that bear on a table that is not identified, or on a colluding path."""
        spec = self.spec
        if len(spec.variables) <= SMALL:
            return self.moves
        entries = self.result.entries
        if Verdict.NOT_IDENTIFIED in entries.values() and not spec.distributions:
            verdicts = zip(Layout(spec).owners, entries.values(), strict=True)
            suspects = {name for name, verdict in verdicts if verdict == Verdict.NOT_IDENTIFIED}
        else:
            nodes = read_query(spec, spec.queries[0]).nodes or spec.nodes
            hidden = full_law.colluding(spec, independence.closed_under_indicators(spec, nodes))
            gates = {spec.indicator_of[name] for name in hidden}
            suspects = {*hidden, *gates}
            suspects |= {n for n in spec.indicators if gates.intersection(spec.nodes[n].parents)}
        suspects |= {name for suspect in suspects for name in spec.nodes[suspect].hides}
        near = [move for move in self.moves if move.about in suspects or not move.about]
        seen: Counter[str] = Counter()
        kept = []
        for move in near:
            seen[move.kind] += 1
            if seen[move.kind] <= MAX_SINGLES // len(KINDS) or len(near) <= MAX_SINGLES:
                kept.append(move)
        return kept

    def _pairs(self, moves: list[Move]) -> list[Moves]:
        """Return the pairs whose members come nearest to working alone, the smaller ones first."""
        usable = [move for move in moves if self._gap([move]) < _UNUSABLE]
        pairs = [
            (first, second)
            for first, second in itertools.combinations(usable, 2)
            if not (first.claims <= second.claims or second.claims <= first.claims)
        ]
        costly = self.spec.distributions or len(self.spec.variables) > SMALL
        pairs.sort(key=lambda pair: sum(self._gap([move]) for move in pair))
        return sorted(
            pairs[: MAX_PAIRS // 4 if costly else MAX_PAIRS],
            key=lambda pair: (len(claims(pair)), sum(move.size for move in pair)),
        )

    def _pruned(self, pool: list[Move]) -> list[Moves]:
        """Return sets of these moves that pass the screen with no member to spare."""
        pool = [m for m in pool if self._gaps.get(frozenset([m]), 0) < _UNUSABLE]
        whole = [m for m in pool if not any(m.claims < other.claims for other in pool)]
        if whole and whole[0].kind == "know":
            # Every joint law at once would give the answer away, so take the small quantities.
            whole = [m for m in pool if len(m.claims) == 1 or ("margin", m.about) in m.claims]
            whole = [m for m in whole if len(m.claims) <= 2]
            whole = self._prefix(whole)
        whole.sort(key=lambda move: (-self._gaps.get(frozenset([move]), _UNUSABLE), -move.size))
        if len(whole) < 2 or self._gap(whole):
            return []
        found = [self._smallest(whole, pool, lambda moves: not self._gap(moves))]
        if not self._has_formula(found[0]) and self._has_formula(whole):
            found = [self._smallest(whole, pool, self._has_formula)]
        return found

    def _prefix(self, moves: list[Move]) -> list[Move]:
        """Return the shortest run of moves from the front that closes the gap, by doubling."""
        count = 2
        while count < len(moves) and 0 < self._gap(moves[:count]) < _UNUSABLE:
            count += max(1, count // 2)
        return moves[:count]

    def _smallest(
        self, moves: list[Move], pool: list[Move], works: Callable[[list[Move]], bool]
    ) -> Moves:
        """Take moves back in shrinking blocks, and then trade each for a smaller one."""
        size = len(moves)
        while size > 1:
            size, start = (size + 1) // 2, 0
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
