"""Decide, exactly, whether a law and a coarsening table are coarsened at random.

The true state w has probability p[w], and the set U is then recorded with probability lam[w,U].
In the numbering of Jaeger (2005):

    weak car (3.1)       lam[w,U] is the same for all w in U with p[w] > 0
    strong car (3.2)     lam[w,U] is the same for all w in U
    fair evidence (3.4)  P(w | U is recorded) = p[w]/p(U), whenever U can be recorded

To make a weak-car table strong, only rows with p[w] = 0 may change. Their entries are forced in
every set that meets the support, and what is left of a row can go to the set {w}. So a repair
exists exactly when no row's forced entries sum to more than 1.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

from symident.coarse.space import (
    Amount,
    Law,
    Members,
    Names,
    SetLike,
    Space,
    State,
    States,
    amount,
    braces,
    require_one,
)
from symident.errors import InputError
from symident.model.names import listing

Columns = dict[Members, dict[int, Fraction]]
"""For each set, the entries lam[w,U] that are not zero."""

_ZERO = Fraction(0)


@dataclass(frozen=True)
class Violation:
    """The entries of one set that break a condition.

    Attributes
    ----------
    set : tuple of str
        The set's states.
    label : str
        The set as it is printed.
    entries : mapping
        For car, the chance of recording the set from each state that is compared. For fair
        evidence, each state's probability once the set is recorded.
    expected : mapping or None
        For fair evidence, what those should be: p[w]/p(U).
    """

    set: Names
    label: str = field(repr=False)
    entries: Mapping[str, Fraction]
    expected: Mapping[str, Fraction] | None = None

    def __str__(self) -> str:
        if self.expected is None:
            shown = list(self.entries.items())
            if len(shown) > 3:
                shown = [shown[0], next(entry for entry in shown if entry[1] != shown[0][1])]
            chances = [f"{value} from {state}" for state, value in shown]
            return f"{self.label} is recorded with probability {listing(chances)}"
        chances = [
            f"{state} has probability {value}, not {self.expected[state]}"
            for state, value in self.entries.items()
        ]
        return f"once {self.label} is recorded, " + "; ".join(chances[:4])


@dataclass(frozen=True)
class Check:
    """Whether a condition holds. It is true in an `if` exactly when it does.

    Attributes
    ----------
    condition : str
        "weak car", "strong car" or "fair evidence".
    violations : tuple of Violation
        One for each set that breaks the condition.
    """

    condition: str
    violations: tuple[Violation, ...]

    @property
    def holds(self) -> bool:
        """Whether no set breaks the condition."""
        return not self.violations

    def __bool__(self) -> bool:
        return self.holds

    def __str__(self) -> str:
        head = f"{self.condition}: {'holds' if self else 'fails'}"
        return "\n  ".join([head, *map(str, self.violations)])


@dataclass(frozen=True)
class Repair:
    """A strong-car table with the same joint law, or the proof that there is none.

    Attributes
    ----------
    repaired : Coarsening or None
        The strong-car table, if there is one.
    reason : str
        What was changed, or why nothing helps.
    state : str or None
        A state of probability zero whose row cannot be filled in.
    forced : mapping or None
        The entries that strong car forces in that row. They sum to more than 1.
    """

    repaired: "Coarsening | None"
    reason: str
    state: str | None = None
    forced: Mapping[Names, Fraction] | None = None

    @property
    def possible(self) -> bool:
        """Whether there is such a table."""
        return self.repaired is not None

    def __bool__(self) -> bool:
        return self.possible

    def __str__(self) -> str:
        return self.reason


class Coarsening:
    """A law of the true state, and for each state the probability of recording each set.

    Parameters
    ----------
    law : mapping or sequence
        A probability for each state, by name or in the states' order.
    table : mapping
        For each state, a mapping from sets to probabilities. Entries that are left out are 0.
    states : iterable, optional
        By default, the keys of `table`.

    Examples
    --------
    >>> both = Coarsening({"a": 1}, {"a": {"a|b": 1}, "b": {"b": 1}})
    >>> both.weak_car().holds, both.strong_car().holds, both.make_strong().possible
    (True, False, True)
    """

    def __init__(
        self, law: Law, table: Mapping[Any, Mapping[Any, Amount]], states: States | None = None
    ) -> None:
        if not isinstance(table, Mapping):
            raise InputError("The coarsening table must give a row for each state.")
        self.space = states if isinstance(states, Space) else Space(states or table)
        self.p = self.space.law(law)
        rows = self.space.by_position(table, "The coarsening table")
        columns: Columns = {}
        for w in range(len(self.space)):
            for members, value in self._row(w, rows.get(w)).items():
                if value:
                    columns.setdefault(members, {})[w] = value
        self.columns = _sorted(columns)

    @classmethod
    def of(cls, space: Space, p: tuple[Fraction, ...], columns: Columns) -> "Coarsening":
        """Return a table from some of its entries. The rest of each row goes to the set {w}.

        Parameters
        ----------
        space : Space
        p : tuple of Fraction
        columns : mapping
            For each set, the chance that it is recorded at each state, all given by position.
        """
        filled = {s: {w: x for w, x in column.items() if x} for s, column in columns.items()}
        left = [Fraction(1)] * len(space)
        for column in filled.values():
            for w, value in column.items():
                left[w] -= value
        for w, rest in enumerate(left):
            assert rest >= 0, "A row sums to more than 1."
            if rest:
                filled[w,] = {w: filled.get((w,), {}).get(w, _ZERO) + rest}
        made = cls.__new__(cls)
        made.space, made.p = space, p
        made.columns = _sorted({s: column for s, column in filled.items() if column})
        return made

    @property
    def states(self) -> Names:
        """The names of the states, in order."""
        return self.space.states

    @property
    def law(self) -> dict[str, Fraction]:
        """The probability of each state."""
        return dict(zip(self.states, self.p, strict=True))

    @property
    def table(self) -> dict[str, dict[Names, Fraction]]:
        """The entries that are not zero, by state and then by set."""
        rows: dict[str, dict[Names, Fraction]] = {state: {} for state in self.states}
        for members, column in self.columns.items():
            names = self.space.names(members)
            for w, value in column.items():
                rows[self.states[w]][names] = value
        return rows

    def entry(self, state: State, recorded: SetLike) -> Fraction:
        """Return the probability that a set, such as "a|b", is recorded given the true state.

        Parameters
        ----------
        state : str
        recorded : str or collection of states
        """
        column = self.columns.get(self.space.members(recorded), {})
        return column.get(self.space.position(state), _ZERO)

    def chance(self, members: Members) -> Fraction:
        """Return the probability of recording a set that is given by position.

        Parameters
        ----------
        members : tuple of int
        """
        return sum((self.p[w] * x for w, x in self.columns.get(members, {}).items()), _ZERO)

    def observed_law(self) -> dict[Names, Fraction]:
        """Return the probability of each set that can be recorded, by its tuple of states."""
        return {self.space.names(s): x for s in self.columns if (x := self.chance(s))}

    def weak_car(self) -> Check:
        """Decide if each set is as likely to be recorded from every possible state in it."""
        return Check("weak car", self._unequal([p > 0 for p in self.p]))

    def strong_car(self) -> Check:
        """Decide if each set is as likely to be recorded from every state in it."""
        return Check("strong car", self._unequal([True] * len(self.p)))

    def fair_evidence(self) -> Check:
        """Decide if recording a set tells no more than that the state is in it."""
        violations = []
        for members, column in self.columns.items():
            if chance := self.chance(members):
                mass = sum(self.p[w] for w in members)
                actual = {self.states[w]: self.p[w] * column.get(w, 0) / chance for w in members}
                fair = {self.states[w]: self.p[w] / mass for w in members}
                if wrong := [state for state in actual if actual[state] != fair[state]]:
                    entries, expected = ({s: side[s] for s in wrong} for side in (actual, fair))
                    violations.append(self._violation(members, entries, expected))
        return Check("fair evidence", tuple(violations))

    def make_strong(self) -> Repair:
        """Make the table strong car by changing rows of probability zero, if that can be done."""
        if self.strong_car():
            return Repair(self, "The table is strong car as it stands.")
        if not (weak := self.weak_car()):
            return Repair(None, f"The table is not even weak car: {weak.violations[0]}.")
        forced = {
            members: value
            for members, column in self.columns.items()
            for w, value in column.items()
            if self.p[w]
        }
        for w in (w for w, p in enumerate(self.p) if not p):
            row = {self.space.names(s): value for s, value in forced.items() if w in s}
            if (total := sum(row.values())) > 1:
                needs = listing([f"{value} for {braces(s)}" for s, value in row.items()], 12)
                reason = (
                    f"No change to rows of probability zero gives strong car. The row of "
                    f"{self.states[w]} would need {needs}, which sum to {total}."
                )
                return Repair(None, reason, self.states[w], row)
        columns = {members: dict.fromkeys(members, value) for members, value in forced.items()}
        repaired = Coarsening.of(self.space, self.p, columns)
        before, after = self.table, repaired.table
        changed = listing(state for state in self.states if before[state] != after[state])
        return Repair(repaired, f"Changing the row of {changed} gives strong car.")

    def __repr__(self) -> str:
        return f"<coarse.Coarsening: {len(self.space)} states, {len(self.columns)} sets>"

    def _unequal(self, compared: list[bool]) -> tuple[Violation, ...]:
        violations = []
        for members, column in self.columns.items():
            entries = {self.states[w]: column.get(w, _ZERO) for w in members if compared[w]}
            if len(set(entries.values())) > 1:
                violations.append(self._violation(members, entries))
        return tuple(violations)

    def _violation(self, members: Members, *entries: dict[str, Fraction]) -> Violation:
        return Violation(self.space.names(members), self.space.show(members), *entries)

    def _row(self, w: int, row: object) -> dict[Members, Fraction]:
        what = f"The coarsening row of {self.states[w]}"
        if not isinstance(row, Mapping):
            raise InputError(
                f"{what} is missing, or is not a table of sets. Every state needs a row, even "
                "one of probability zero."
            )
        entries: dict[Members, Fraction] = {}
        for written, given in row.items():
            members = self.space.members(written)
            if members in entries:
                raise InputError(f"{what} gives {self.space.show(members)} twice.")
            entries[members] = amount(given, f"{what}, at {written!r:.80},")
            if entries[members] and w not in members:
                raise InputError(
                    f"{what} records {self.space.show(members)}, which does not hold it."
                )
        require_one(entries.values(), what)
        return entries


def _sorted(columns: Columns) -> Columns:
    return {members: columns[members] for members in sorted(columns, key=lambda s: (len(s), s))}
