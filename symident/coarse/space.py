"""States, sets of states and exact numbers, as users write them.

A set is a collection of names, or text: "low|mid", or "{low, mid}". "*" is every state. Where the
states are the cells of a table, named like "A=1,B=0", the text "A=1" or "A=1,B=?" stands for all
the cells that agree with it.
"""

import itertools
import math
import numbers
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import contextmanager
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from typing import Any, TypeVar, cast

from symident.errors import InputError, LimitError, did_you_mean
from symident.model import query_text
from symident.model.names import listing, quoted

MAX_STATES = 5_000

T = TypeVar("T")
Members = tuple[int, ...]
"""A set, as the rising positions of its states."""
Names = tuple[str, ...]
"""A set, as the names of its states in their order."""
State = str | float
SetLike = State | Iterable[State]
"""A set as users write it: text such as "a|b", one state, or a collection of states."""
Amount = Fraction | float | str
"""A number as users write it, such as 0.25 or "1/3"."""
Law = Mapping[Any, Amount] | Sequence[Amount]
"""A probability for each state: by name, with zeros optional, or in order."""


class Space:
    """A finite list of named states."""

    def __init__(self, states: Iterable[State]) -> None:
        if isinstance(states, str) or not isinstance(states, Iterable):
            raise InputError('The states must be a list, such as ["low", "mid", "high"].')
        given = list(itertools.islice(states, MAX_STATES + 1))
        if len(given) > MAX_STATES:
            raise LimitError(f"There may be at most {MAX_STATES:,} states.")
        if not given:
            raise InputError("There are no states.")
        self.states: Names = tuple(map(state_name, given))
        for name, times in Counter(self.states).items():
            if times > 1:
                raise InputError(f"The state {name} is listed twice.")
        self._places: dict[State, int] = {name: i for i, name in enumerate(self.states)}
        self._places |= {state: i for i, state in enumerate(given)}
        self._folded = [name.casefold() for name in self.states]

    def __len__(self) -> int:
        return len(self.states)

    def position(self, state: State) -> int:
        places = self._matching(state)
        if len(places) != 1:
            raise InputError(f"{state} stands for several states, where one is needed.")
        return places[0]

    def members(self, written: SetLike) -> Members:
        """Return the positions of the states in a set, which must not be empty."""
        if isinstance(written, str) and written in self._places:
            return (self._places[written],)
        parts = split(written)
        try:
            places = set(map(self._places.__getitem__, parts))
        except (KeyError, TypeError):
            places = {i for part in parts for i in self._matching(part)}
        if not places:
            raise InputError(
                f"The set {written!r} is empty. A set holds at least the true state; for "
                '"nothing was seen", write "*".'
            )
        return tuple(sorted(places))

    def names(self, members: Iterable[int]) -> Names:
        return tuple(self.states[i] for i in members)

    @cached_property
    def levels(self) -> dict[str, list[str]]:
        """The levels of each variable, if every state is a cell of one table. Otherwise empty."""
        levels: dict[str, list[str]] = {}
        for variable, level in self._cells:
            levels.setdefault(variable, []).append(level)
        return levels if all(_cell(state).keys() == levels.keys() for state in self.states) else {}

    def cell_position(self, name: str) -> int | None:
        """Return the state with the same levels as a cell, however the two are spelled."""
        folded = {variable.casefold(): variable for variable in self.levels}
        pairs = ((folded.get(v.casefold(), v), level) for v, level in _cell(name).items())
        places = set.intersection(*(self._cells.get(pair, set()) for pair in pairs))
        return places.pop() if len(places) == 1 else None

    def pattern(self, members: Members) -> str | None:
        """Return text such as "A=1,B=?" for a set of several cells, if such text gives it."""
        if len(members) < 2 or not self.levels:
            return None
        first, terms = _cell(self.states[members[0]]), []
        for variable, level in first.items():
            shared = self._cells[variable, level].issuperset(members)
            terms.append(cell_name([(variable, level)]) if shared else f"{quoted(variable)}=?")
        text = ",".join(terms)
        return text if self._matching(text) == members else None

    def show(self, members: Iterable[int]) -> str:
        """Write a set for a reader."""
        places = tuple(sorted(members))
        return braces([text] if (text := self.pattern(places)) else self.names(places))

    def law(self, law: Law) -> tuple[Fraction, ...]:
        """Return a law whose probabilities sum to exactly 1."""
        return self.rounded_law(law, rounding=0)[0]

    def rounded_law(self, law: Law, rounding: float = 1e-9) -> tuple[tuple[Fraction, ...], bool]:
        """Return a law, which may be in floats that sum to nearly 1, and whether it is exact."""
        given = self._listed(law)
        pairs = zip(self.states, given, strict=True)
        values = tuple(amount(value, f"The probability of {state}") for state, value in pairs)
        total = sum(values, Fraction(0))
        floats = [v for v, x in zip(values, given, strict=True) if isinstance(x, float)]
        if any(v.denominator > 10**9 for v in floats) and abs(total - 1) < rounding:
            return tuple(value / total for value in values), False
        require_one(values, "The law")
        return values, True

    def by_position(self, by_state: Mapping[Any, T], what: str) -> dict[int, T]:
        """Return a mapping by each state's position. A pandas series is read by its index."""
        entries = {self.position(state): value for state, value in by_state.items()}
        if len(entries) < len(by_state):
            raise InputError(f"{what} gives one state twice.")
        return entries

    def _listed(self, law: Law) -> list[Amount]:
        if hasattr(law, "items"):
            entries = self.by_position(cast("Mapping[State, Amount]", law), "The law")
            return [entries.get(w, 0) for w in range(len(self))]
        if not isinstance(law, Collection) or isinstance(law, str | Set):
            raise InputError("The law must give a probability for each state.")
        if len(law) != len(self):
            raise InputError(f"The law has {len(law)} numbers for {len(self)} states.")
        return list(law)

    def _matching(self, part: State) -> Members:
        name = _tidy(part)
        if name in self._places:
            return (self._places[name],)
        if name == "*":
            return tuple(range(len(self)))
        if not name:
            raise InputError("A set has an empty name in it. Look for a stray |.")
        if self._folded.count(name.casefold()) == 1:
            return (self._folded.index(name.casefold()),)
        cell = _cell(name)
        if cell and cell.keys() <= {variable for variable, _ in self._cells}:
            places = set(range(len(self))).intersection(
                *(self._cells.get(pair, ()) for pair in cell.items() if pair[1] != "?")
            )
            if places:
                return tuple(sorted(places))
        hint = did_you_mean(name, self.states) if len(name) < 200 else ""
        if re.search("[,; ]", name) and not cell:
            hint = " Put | between the states of a set."
        raise InputError(
            f"There is no state {name[:200]!r}.{hint or f' The states are {listing(self.states)}.'}"
        )

    @cached_property
    def _cells(self) -> dict[tuple[str, str], set[int]]:
        """The states in which each variable has each level."""
        cells: dict[tuple[str, str], set[int]] = {}
        for i, state in enumerate(self.states):
            for pair in _cell(state).items():
                cells.setdefault(pair, set()).add(i)
        return cells


States = Iterable[State] | Space


def split(written: SetLike) -> list[State]:
    """Return the parts of a set, each a state or a pattern."""
    if not isinstance(written, str):
        return list(written) if isinstance(written, Iterable) else [written]
    text = written.strip()
    if text[:1] + text[-1:] == "{}":
        text = text[1:-1].strip()
        if "|" not in text and "=" not in text:
            text = text.replace(",", "|")
    return [*_outside_backticks("|", text)] if text else []


def state_name(state: object) -> str:
    name = _tidy(state)
    plain = isinstance(state, str | numbers.Number) and name.isprintable()
    if not plain or name in ("", "*") or split(name) != [name] or name.count("`") % 2:
        raise InputError(
            f"{name[:40]!r} cannot be the name of a state. Use a number, or printable text "
            "other than *, with no | in it and no braces around it."
        )
    return name


def cell_name(levels: Iterable[tuple[str, str]]) -> str:
    """Name the state in which these variables have these levels."""
    return ",".join(f"{quoted(variable)}={quoted(level)}" for variable, level in levels)


def braces(names: Sequence[str], most: int = 8) -> str:
    """Write a set for a reader, cutting a long one short."""
    shown = [*names[: most - 1], f"{len(names) - most + 1} more"] if len(names) > most else names
    return "{" + (" | " if any("," in name for name in names) else ", ").join(shown) + "}"


def exact(value: object) -> Fraction:
    """Read a number. A float is the simple fraction that it rounds, or else its decimal."""
    if isinstance(value, bool):
        raise InputError(f"{value} is not a number.")
    if isinstance(value, numbers.Rational):
        return Fraction(int(value.numerator), int(value.denominator))
    if isinstance(value, float) and math.isfinite(value):
        simple = Fraction(value).limit_denominator(10**6)
        return simple if float(simple) == value else Fraction(Decimal(repr(float(value))))
    return query_text.number(str(value))


def amount(value: object, what: str) -> Fraction:
    """Read a number that cannot be negative."""
    with errors_in(what):
        number = exact(value)
    if number < 0:
        raise InputError(f"{what} is negative: {value}.")
    return number


@contextmanager
def errors_in(place: str) -> Iterator[None]:
    """Begin the message of any `InputError` with where it arose."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{place}: {error}") from None


def indispensable(support: Set[int], sets: Iterable[Members]) -> set[int]:
    """Return the states without which a support would miss one of these sets."""
    remaining = map(frozenset(support).intersection, sets)
    return {min(states) for states in remaining if len(states) == 1}


def require_one(values: Iterable[Fraction], what: str) -> None:
    total = sum(values, Fraction(0))
    if total != 1:
        close = abs(total - 1) <= Fraction(1, 50)
        hint = ' Numbers are read exactly: write "1/3" and not 0.333.' if close else ""
        shown = total if len(str(total)) < 8 or total > 2 else Decimal(repr(float(total)))
        raise InputError(f"{what} sums to {shown}, not 1.{hint}")


def _tidy(state: object) -> str:
    if isinstance(state, float) and state.is_integer():
        state = int(state)
    return unicodedata.normalize("NFC", str(state)).strip()


def _outside_backticks(mark: str, text: str) -> list[str]:
    parts: list[str] = []
    inside = False
    for piece in text.split(mark):
        parts.append(f"{parts.pop()}{mark}{piece}" if inside else piece)
        inside ^= piece.count("`") % 2 == 1
    return parts


def _cell(name: str) -> dict[str, str]:
    """Read "A=1,B=0". Any other name gives nothing."""
    terms = [_outside_backticks("=", term) for term in _outside_backticks(",", name)]
    if any(len(term) != 2 for term in terms):
        return {}
    cell = {left.strip().strip("`"): right.strip().strip("`") for left, right in terms}
    return cell if len(cell) == len(terms) else {}
