"""The maxima of the likelihood when the law of the true state is unrestricted.

Under strong car they are the maxima of the face-value likelihood (Theorem 4.7 of Jaeger 2005).
Under weak car they are its maxima within each support (Theorem 4.4), and all of those reach the
same likelihood. A maximum is found in floating point. If it is then recognised as rational, its
optimality is checked exactly: s[w] = 1 on the support, and s[w] <= 1 off it.

The maxima within a set of states agree on p(U) for every observed U, and use only states with
s[w] = 1. So there is just one unless some direction keeps every p(U) and stays in the simplex.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import overload

import numpy as np
from flint import arb, ctx, fmpz_mat
from numpy.typing import NDArray

from symident import budget
from symident.algebra import newton
from symident.algebra.fields import midpoint, recognise_rational
from symident.coarse import concave
from symident.coarse.data import Data
from symident.coarse.space import Members, Names, SetLike
from symident.coarse.values import EPSILON, Value
from symident.errors import InputError, LimitError
from symident.numerics import optimize
from symident.numerics.arrays import Floats, Ints

MAX_EXACT_STATES = 128
MAX_EXACT_ENTRIES = 5_000
MAX_SEARCHES = 1_024

_BITS = 600

Number = Fraction | float


class FaceValueMaximum:
    """The face-value maximum among the laws on some states, which must meet every observed set."""

    def __init__(self, data: Data, within: Iterable[int]) -> None:
        self.data = data
        self.within = np.array(sorted(within), dtype=np.intp)
        self.matrix = concave.incidence(data.sets, len(data.space))
        if len(self.within) < len(data.space):
            self.matrix = self.matrix[:, self.within]
        self.n = np.array(data.counts, dtype=float)
        self.m = self.n / self.n.sum()
        self.p, self.basis = concave.maximise(self.matrix, self.m)
        self.masses: Floats = self.matrix @ self.p
        self.scores = concave.scores(self.matrix, self.m, self.p)
        rounding = 8 * EPSILON * math.sqrt(sum(self.matrix.shape))
        self.gap = max(0.0, math.log(self.scores.max())) + rounding
        """A bound on how far the log-likelihood per observation is below its maximum."""

    @cached_property
    def rational(self) -> tuple[Fraction, ...] | None:
        """The maximum on all states, if it was recognised and then proved optimal."""
        if len(self.basis) > MAX_EXACT_STATES or self.data.entries > MAX_EXACT_ENTRIES:
            return None
        for guess in self._guesses():
            law = [Fraction(0)] * len(self.data.space)
            for w, value in zip(self.within, guess, strict=True):
                law[w] = value
            if sum(law) == 1 and min(law) >= 0 and all(self.data.masses(law)):
                scores = self.data.scores(law)
                if all(scores[w] <= 1 for w in self.within):
                    return tuple(law)
        return None

    @cached_property
    def law(self) -> Sequence[Number]:
        if self.rational:
            return self.rational
        law = np.zeros(len(self.data.space))
        law[self.within] = self.p
        return list(law.tolist())

    @cached_property
    def support(self) -> Members:
        return tuple(w for w, value in enumerate(self.law) if value)

    @cached_property
    def face_value(self) -> Value:
        if self.rational:
            return Value.product(
                zip(self.data.masses(self.rational), self.data.counts, strict=True)
            )
        log = float(self.n @ np.log(self.masses))
        return Value(log, float(self.n.sum()) * self.gap + 8 * EPSILON * abs(log))

    @cached_property
    def tight(self) -> Ints:
        """The columns that a maximum may use: those whose s[w] is 1, or cannot be told from 1."""
        if self.rational:
            scores = self.data.scores(self.rational)
            return np.flatnonzero([scores[w] == 1 for w in self.within])
        curvature = (self.m / self.masses**2) @ self.matrix
        return np.flatnonzero(self.scores >= 1 - 2 * np.sqrt(2 * self.gap * curvature))

    def unique(self, on_support: bool) -> bool | None:
        """Say whether no other law is as likely, among all or among those on this support."""
        used = np.flatnonzero(np.isin(self.within, self.support))
        if not self._independent(used):
            return False
        spare = np.setdiff1d(self.tight, used)
        if on_support or not len(spare) or self._independent(np.union1d(used, spare)):
            return True
        return self._is_cornered(used, spare)

    def _independent(self, columns: Ints) -> bool:
        if self.rational and len(columns) <= 4 * MAX_EXACT_STATES:
            products = concave.gram(self.matrix[:, columns], np.ones(len(self.m)))
            return bool(fmpz_mat(np.rint(products).astype(int).tolist()).rank() == len(columns))
        known = np.array_equal(columns, np.flatnonzero(self.p))
        basis = self.basis if known else concave.independent(self.matrix, columns)
        return len(basis) == len(columns)

    def _is_cornered(self, used: Ints, spare: Ints) -> bool | None:
        """Look for weights on the sets that sum to 0 on each used state and above 0 on each spare.

        By Farkas' lemma they exist exactly when no maximum uses a spare state.
        """
        zero, positive = self.matrix[:, used].T, self.matrix[:, spare].T
        outcome = optimize.linear_program(
            np.zeros(len(self.m)),
            equal=(zero, np.zeros(len(used))),
            at_most=(-positive, -np.ones(len(spare))),
            box=(-np.inf, np.inf),
        )
        if outcome is None:
            return None
        sums = [Fraction(0)] * len(self.data.space)
        for u in np.flatnonzero(outcome.point):
            for w in self.data.sets[u]:
                sums[w] += Fraction(outcome.point[u]).limit_denominator(10**6)
        proved = not any(sums[w] for w in self.within[used])
        return True if proved and all(sums[w] > 0 for w in self.within[spare]) else None

    def _guesses(self) -> Iterator[list[Fraction]]:
        """Yield simple fractions near the maximum, and then those of a much finer solution."""
        guess = [_simplest(value) for value in self.p.tolist()]
        yield guess
        place = {int(w): k for k, w in enumerate(self.within)}
        sets = [[place[w] for w in s if w in place and self.p[place[w]]] for s in self.data.sets]
        with ctx.workprec(_BITS + 64):
            shares = [arb(m.numerator) / m.denominator for m in self.data.frequencies]

            def residual(point: NDArray[np.object_]) -> NDArray[np.object_]:
                scores = np.full(len(point), arb(-1))
                for members, share in zip(sets, shares, strict=True):
                    scores[members] += share / point[members].sum()
                return scores[self.basis]

            start = np.array([arb(x.numerator) / x.denominator for x in guess])
            start[self.basis] = [arb(value) for value in self.p[self.basis].tolist()]
            jacobian = -concave.gram(self.matrix, self.m / self.masses**2)[self.basis]
            finer = newton.refine(residual, jacobian, start, self.basis, _BITS)
            if finer is None:
                return
            guess = list(guess)
            for k in self.basis:
                value = recognise_rational(midpoint(finer[k]), _BITS - 40)
                if value is None:
                    return
                guess[k] = value
        yield guess


def _simplest(value: float) -> Fraction:
    return Fraction(value).limit_denominator(int(1000 / value)) if value else Fraction(0)


@dataclass(frozen=True, eq=False)
class Maximum:
    """A law that maximises the likelihood under strong or weak car.

    Attributes
    ----------
    law : mapping
        Fractions if `exact`, and else floats. Among several maxima, it is one of largest support.
    support : tuple of str
    exact : bool
        Whether optimality was checked in exact arithmetic.
    face_value : Value
        Its `error` also bounds the distance from the true maximum.
    unique : bool or None
        Whether it is the only maximum (under weak car, on its support). None if unsettled.
    """

    law: Mapping[str, Number]
    support: Names
    exact: bool
    face_value: Value
    unique: bool | None
    _solution: FaceValueMaximum = field(repr=False)
    _columns: Ints = field(repr=False)

    @classmethod
    def of(cls, solution: FaceValueMaximum, on_support: bool) -> "Maximum":
        """Describe a solved problem, with rivals sought on its own support or on any."""
        space = solution.data.space
        used = np.flatnonzero(np.isin(solution.within, solution.support))
        return cls(
            dict(zip(space.states, solution.law, strict=True)),
            space.names(solution.support),
            solution.rational is not None,
            solution.face_value,
            solution.unique(on_support),
            solution,
            used if on_support else np.union1d(used, solution.tight),
        )

    def over_all_laws(self) -> "Maximum":
        """Return the first weak-car maximum as the strong-car one, with rivals on any support."""
        return Maximum.of(self._solution, on_support=False)

    def probability(self, event: SetLike) -> Number:
        """Return an event's probability under this law.

        Parameters
        ----------
        event : set
            Text such as "a|b", or a collection of states.

        Returns
        -------
        Fraction or float
        """
        solution = self._solution
        return sum(solution.law[w] for w in solution.data.space.members(event))

    def range(self, event: SetLike) -> tuple[float, float]:
        """Return an event's least and greatest probability over the maxima, within 1e-7.

        Parameters
        ----------
        event : set
            Text such as "a|b", or a collection of states.

        Returns
        -------
        tuple of float
        """
        if self.unique:
            return (float(self.probability(event)),) * 2
        solution = self._solution
        inside = np.isin(solution.within[self._columns], solution.data.space.members(event))
        matrix = solution.matrix[:, self._columns]
        least, greatest = (
            optimize.linear_program(np.where(inside, sign, 0.0), equal=(matrix, solution.masses))
            for sign in (1.0, -1.0)
        )
        if least is None or greatest is None:
            raise LimitError("The range of the event over the maxima could not be computed.")
        return max(0.0, least.value), min(1.0, 0.0 - greatest.value)


@dataclass(frozen=True)
class WeakMaxima(Sequence[Maximum]):
    """One maximum for each support that has any. The first is also the strong-car maximum.

    Attributes
    ----------
    maxima : tuple of Maximum
    complete : bool
        False if the search stopped at its limit, so that other supports may have maxima too.
    """

    maxima: tuple[Maximum, ...]
    complete: bool

    @overload
    def __getitem__(self, k: int) -> Maximum: ...
    @overload
    def __getitem__(self, k: slice) -> Sequence[Maximum]: ...
    def __getitem__(self, k: int | slice) -> Maximum | Sequence[Maximum]:
        return self.maxima[k]

    def __len__(self) -> int:
        return len(self.maxima)


def strong_maximum(data: Data) -> Maximum:
    """Return the maximum under strong car, which is that of the face-value likelihood.

    Parameters
    ----------
    data : Data

    Returns
    -------
    Maximum

    Examples
    --------
    >>> strong_maximum(Data({"a": 1, "b": 3, "a|b": 5})).law
    {'a': Fraction(1, 4), 'b': Fraction(3, 4)}
    """
    return Maximum.of(FaceValueMaximum(data, range(len(data.space))), on_support=False)


def weak_maximum(data: Data, within: SetLike) -> Maximum:
    """Return a weak-car maximum whose support lies within some states (Jaeger's Theorem 4.9).

    Parameters
    ----------
    data : Data
    within : set
        States that meet every observed set.

    Returns
    -------
    Maximum
    """
    allowed = set(data.space.members(within))
    for members in filter(allowed.isdisjoint, data.sets):
        raise InputError(
            f"{data.space.show(members)} was observed, but holds none of these states."
        )
    return Maximum.of(FaceValueMaximum(data, allowed), on_support=True)


def weak_maxima(data: Data, limit: int = MAX_SEARCHES) -> WeakMaxima:
    """Return the weak-car maxima by support, from at most `limit` maximisations.

    If the maximum within V has support S, any other support in V lacks a state of S. So the search
    drops one state of S at a time, keeping those that it dropped in earlier branches.

    Parameters
    ----------
    data : Data
    limit : int
        The most maximisations.

    Returns
    -------
    WeakMaxima
        A sequence of `Maximum`.
    """
    by_support: dict[Members, Maximum] = {}
    pending = [(frozenset(range(len(data.space))), data.seen_alone)]
    for done in budget.track("Supports", range(max(1, limit))):
        if done == len(pending):
            break
        within, kept = pending[done]
        solution = FaceValueMaximum(data, within)
        if solution.support not in by_support:
            by_support[solution.support] = Maximum.of(solution, on_support=True)
        needed = {min(left) for s in data.sets if len(left := within.intersection(s)) == 1}
        for w in solution.support:
            if w not in kept and w not in needed and len(pending) <= max(1, limit):
                pending.append((within - {w}, kept))
                kept |= {w}
    return WeakMaxima(tuple(by_support.values()), len(pending) <= max(1, limit))
