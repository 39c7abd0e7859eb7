"""Coarse data: how often each set of states was recorded."""

import operator
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from functools import cached_property
from typing import Any

from symident.coarse.space import (
    Amount,
    Members,
    Names,
    SetLike,
    Space,
    State,
    States,
    amount,
    split,
    state_name,
)
from symident.errors import InputError, LimitError
from symident.model.names import listing

MAX_ENTRIES = 20_000_000
MAX_TOTAL = 10**15
MAX_SPREAD = 10**12

Observations = Mapping[Any, Amount] | Iterable[tuple[SetLike, Amount]]


class Data:
    """Sets of states with their counts.

    Parameters
    ----------
    observed : mapping, pandas series or iterable of pairs
        The count of each set. A set is text such as "a|b", or a collection of states.
    states : iterable, optional
        By default, those that the sets name.

    Attributes
    ----------
    states : tuple of str
        The names of the states, in order.
    total : Fraction
        The number of units.

    Examples
    --------
    >>> Data({"a|b": 2, ("b", "c"): 1, "*": 1}).observed
    {('a', 'b'): Fraction(2, 1), ('b', 'c'): Fraction(1, 1), ('a', 'b', 'c'): Fraction(1, 1)}
    """

    is_open = False
    """Whether * or a missing cell was read as all of some states that nobody listed."""
    notes: tuple[str, ...] = ()
    """What `read_data` did that the user should be told."""

    def __init__(self, observed: Observations, states: States | None = None) -> None:
        pairs = _pairs(observed)
        if states is None:
            pairs = [(split(written) or written, count) for written, count in pairs]
            states = named_states(written for written, _ in pairs)
            self.is_open = any(str(part).strip() == "*" for s, _ in pairs for part in split(s))
        space = states if isinstance(states, Space) else Space(states)
        self._fill(space, ((space.members(s), _count(s, count)) for s, count in pairs))

    @classmethod
    def of(cls, space: Space, pairs: Iterable[tuple[Members, Fraction]]) -> "Data":
        """Return data from sets that are given by position.

        Parameters
        ----------
        space : Space
        pairs : iterable of pairs
            Each set, with its count.
        """
        data = cls.__new__(cls)
        data._fill(space, pairs)
        return data

    def on(self, space: Space) -> "Data":
        """Return the data on a model's states, which may be more or in another order.

        Parameters
        ----------
        space : Space
        """
        if space.states == self.states:
            return self
        moved = Data(self.observed, space)
        if self.is_open and len(space) > len(self.space):
            raise InputError(
                f"In these data, * or a missing cell stands only for the {len(self.space)} states "
                f"that they show, and the model has {len(space)}. Read the data with the model's "
                "states, as in states=family.states."
            )
        return moved

    def _fill(self, space: Space, pairs: Iterable[tuple[Members, Fraction]]) -> None:
        merged: dict[Members, Fraction] = {}
        self.entries = 0
        """The sizes of the distinct sets, added up."""
        for members, count in pairs:
            if members in merged:
                merged[members] += count
            elif count:
                merged[members] = count
                self.entries += len(members)
            if self.entries > MAX_ENTRIES:
                raise LimitError(f"The sets may hold at most {MAX_ENTRIES:,} states in all.")
        if not merged:
            raise InputError("There is no observation: no set has a count above zero.")
        self.space, self.states = space, space.states
        self.sets = tuple(merged)
        self.counts = tuple(merged.values())
        self.total = sum(self.counts, Fraction(0))
        if self.total > MAX_TOTAL or self.total > MAX_SPREAD * min(self.counts):
            raise LimitError(
                "The counts may add up to at most 10^15, and to 10^12 times the smallest."
            )

    @property
    def observed(self) -> dict[Names, Fraction]:
        """The count of each set."""
        return dict(zip(map(self.space.names, self.sets), self.counts, strict=True))

    @cached_property
    def frequencies(self) -> tuple[Fraction, ...]:
        """m[U], for each of `sets`."""
        return tuple(count / self.total for count in self.counts)

    @cached_property
    def seen_alone(self) -> frozenset[int]:
        """The states that were recorded precisely, and so lie in every possible support."""
        return frozenset(members[0] for members in self.sets if len(members) == 1)

    def masses(self, law: Sequence[Fraction]) -> list[Fraction]:
        """Return p(U) for each of `sets`.

        Parameters
        ----------
        law : sequence of Fraction
        """
        return [sum((law[w] for w in members), Fraction(0)) for members in self.sets]

    def scores(self, law: Sequence[Fraction]) -> list[Fraction]:
        """Return s[w], the sum of m[U]/p(U) over the sets that hold w. No p(U) may be 0.

        Parameters
        ----------
        law : sequence of Fraction
        """
        return self.by_state(map(operator.truediv, self.frequencies, self.masses(law)))

    def by_state(self, weights: Iterable[Fraction]) -> list[Fraction]:
        """Return, for each state, the sum of the weights of the sets that hold it.

        Parameters
        ----------
        weights : iterable of Fraction
            One for each of `sets`.
        """
        sums = [Fraction(0)] * len(self.space)
        for members, weight in zip(self.sets, weights, strict=True):
            if weight:
                for w in members:
                    sums[w] += weight
        return sums

    def require_possible(self, states: Iterable[int], reason: str) -> None:
        """Refuse a support that misses an observed set.

        Parameters
        ----------
        states : iterable of int
            The support, by position.
        reason : str
            The end of the error's sentence.
        """
        if missed := next(filter(set(states).isdisjoint, self.sets), None):
            raise InputError(f"{self.space.show(missed)} was observed, but {reason}.")

    def __repr__(self) -> str:
        return f"<coarse.Data: {len(self.sets)} sets of {len(self.space)} states, N={self.total}>"


def named_states(sets: Iterable[SetLike]) -> list[State]:
    """Return the states that some sets name. A name that looks like a set is refused."""
    parts: dict[State, None] = {}
    try:
        for written in sets:
            parts.update(dict.fromkeys(split(written)))
    except TypeError:
        raise InputError("A set must be a flat list of states.") from None
    names = {state_name(part): part for part in parts if str(part).strip() not in ("*", "")}
    folded: dict[str, str] = {}
    for name in names:
        words = [word for word in re.split(r" or | to |[-\u2013\s/+]", name) if word]
        if re.search(r"[,;?]|^\[.*\]$", name) or (len(words) > 1 and names.keys() >= set(words)):
            raise InputError(
                f"Is {name!r} one state or several? Put | between the states of a set, and write "
                "* for all of them. If it is one state, list the states."
            )
        key = re.sub(r"\.0*$", "", unicodedata.normalize("NFKC", name).casefold())
        if folded.setdefault(key, name) != name:
            raise InputError(
                f"Are {folded[key]!r} and {name!r} one state? Spell it one way, or list the states."
            )
    matches = (re.match(r"(\w+) *=", name) for name in names)
    variables = {match[1] if match else None for match in matches}
    if len(variables) > 1 and None not in variables:
        raise InputError(
            f"Are {listing(names, 4)} states, or sets of a table's cells? List the states."
        )
    if not names:
        raise InputError("No state is named. List the states.")
    return [names[name] for name in in_order(names)]


def in_order(names: Iterable[str]) -> list[str]:
    """Sort names, with w2 before w10."""

    def key(name: str) -> list[tuple[int, str]]:
        return [(len(p) if p.isdigit() else 0, p) for p in re.split(r"([0-9]+)", name)]

    return sorted(names, key=key)


def _pairs(observed: Observations) -> list[tuple[SetLike, Amount]]:
    if hasattr(observed, "items"):  # A mapping, or a pandas series.
        return list(observed.items())
    pairs = list(observed) if isinstance(observed, Iterable) else [observed]
    if not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in pairs):
        raise InputError(
            'Give the count of each set, as in {"a|b": 3, "c": 1}. For a table with missing '
            "cells, use read_data."
        )
    return pairs


def _count(written: SetLike, count: Amount) -> Fraction:
    if type(count) is int and count >= 0:
        return Fraction(count)
    return amount(count, f"The count of {written!r:.80}")
