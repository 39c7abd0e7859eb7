"""The maxima of the likelihood when the law of the true state is unrestricted.

Under strong car they are the maxima of the face-value likelihood (Theorem 4.7 of Jaeger 2005).
Under weak car they are its maxima within each support (Theorem 4.4), and all of those reach the
same likelihood. A maximum is found in floating point. If it is then recognised as rational, its
optimality is checked exactly: s[w] = 1 on the support, and s[w] <= 1 off it.

The maxima within a set of states agree on p(U) for every observed U, and use only states with
s[w] = 1. So there is just one unless some direction keeps every p(U) and stays in the simplex.
"""

import copy
import math
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from functools import cached_property

import numpy as np
from flint import arb, ctx, fmpz_mat
from numpy.typing import NDArray

from symident import budget
from symident.algebra.fields import midpoint, recognise_rational, refine
from symident.coarse import concave
from symident.coarse.data import Data
from symident.coarse.space import Names, SetLike, braces, indispensable
from symident.coarse.values import EPSILON, Value
from symident.errors import LimitError
from symident.numerics import optimize
from symident.numerics.arrays import Floats, Ints

MAX_EXACT_STATES = 128
MAX_EXACT_ENTRIES = 5_000
MAX_SEARCHES = 1_024

_BITS = 600

Number = Fraction | float


class Maximum:
    """A law that maximises the likelihood under strong or weak car.

    Parameters
    ----------
    data : Data
    within : iterable of int
        The positions of the states that may have mass.
    on_support : bool
        Whether it is a maximum under weak car, and so only on its support.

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

    def __init__(self, data: Data, within: Iterable[int], on_support: bool = True) -> None:
        self._data, self._within, self._on_support = data, sorted(within), on_support
        objective = concave.FaceValue(data)
        self._matrix, self._m = objective.matrix, objective.m
        self._p, self._basis = objective.maximum(self._within)
        self._masses: Floats = self._matrix @ self._p
        self._scores = objective.scores(self._p)[self._within]
        rounding = 8 * EPSILON * math.sqrt(len(data.sets) + len(self._within))
        self._gap = max(0.0, math.log(self._scores.max())) + rounding
        """A bound on how far the log-likelihood per observation is below its maximum."""
        self._rational = next(filter(self._is_optimal, self._guesses()), None)
        self.exact = self._rational is not None
        law: Sequence[Number] = self._rational or self._p.tolist()
        self._used = np.flatnonzero(np.array(law))
        self.law = dict(zip(data.states, law, strict=True))
        self.support = data.space.names(self._used)

    @cached_property
    def face_value(self) -> Value:
        if self._rational:
            masses = self._data.masses(self._rational)
            return Value.product(zip(masses, self._data.counts, strict=True))
        total = float(self._data.total)
        log = total * float(self._m @ np.log(self._masses))
        return Value(log, total * self._gap + 8 * EPSILON * abs(log))

    @cached_property
    def unique(self) -> bool | None:
        if not self._are_independent(self._used):
            return False
        spare = np.setdiff1d(self._usable(), self._used)
        if not len(spare) or self._are_independent(np.union1d(self._used, spare)):
            return True
        return self._is_cornered(spare)

    def over_all_laws(self) -> "Maximum":
        """Return the first weak-car maximum as the strong-car one, with rivals on any support."""
        strong = copy.copy(self)
        strong._on_support = False
        vars(strong).pop("unique", None)
        return strong

    def probability(self, event: SetLike) -> Number:
        """Return the probability of a set, such as "a|b", under this law.

        Parameters
        ----------
        event : str or collection of states
        """
        space = self._data.space
        return sum(self.law[state] for state in space.names(space.members(event)))

    def range(self, event: SetLike) -> tuple[float, float]:
        """Return the least and greatest probability of a set over the maxima, within 1e-7.

        Parameters
        ----------
        event : str or collection of states
        """
        if self.unique:
            return (float(self.probability(event)),) * 2
        columns = self._usable()
        inside = np.isin(columns, self._data.space.members(event))
        same_masses = (self._matrix[:, columns], self._masses)
        least, greatest = (
            optimize.linear_program(np.where(inside, sign, 0.0), equal=same_masses)
            for sign in (1.0, -1.0)
        )
        if least is None or greatest is None:
            raise LimitError("The range of the event over the maxima could not be computed.")
        return max(0.0, least.value), min(1.0, 0.0 - greatest.value)

    def car_table(self) -> list[Number]:
        """Return l[U] = m[U]/p(U) for each observed set: the best table under car."""
        if self._rational:
            masses = self._data.masses(self._rational)
            return [m / mass for m, mass in zip(self._data.frequencies, masses, strict=True)]
        return list((self._m / self._masses / self._scores.max()).tolist())

    def __repr__(self) -> str:
        return f"<coarse.Maximum: {self.face_value} on {braces(self.support)}>"

    def _usable(self) -> Ints:
        """Return the states that a rival may use: those whose s[w] cannot be told from 1."""
        if self._on_support:
            return self._used
        if self._rational:
            is_tight = np.array(self._data.scores(self._rational))[self._within] == 1
        else:
            curvature = ((self._m / self._masses**2) @ self._matrix)[self._within]
            is_tight = self._scores >= 1 - 2 * np.sqrt(2 * self._gap * curvature)
        return np.union1d(self._used, np.array(self._within)[is_tight])

    def _are_independent(self, columns: Ints) -> bool:
        if self.exact and len(columns) <= 4 * MAX_EXACT_STATES:
            products = concave.gram(self._matrix[:, columns], np.ones(len(self._m)))
            return bool(fmpz_mat(np.rint(products).astype(int).tolist()).rank() == len(columns))
        known = np.array_equal(columns, np.flatnonzero(self._p))
        basis = self._basis if known else concave.independent(self._matrix, columns)
        return len(basis) == len(columns)

    def _is_cornered(self, spare: Ints) -> bool | None:
        """Look for weights on the sets that sum to 0 on each used state and above 0 on each spare.

        By Farkas' lemma they exist exactly when no maximum uses a spare state.
        """
        outcome = optimize.linear_program(
            np.zeros(len(self._m)),
            equal=(self._matrix[:, self._used].T, np.zeros(len(self._used))),
            at_most=(-self._matrix[:, spare].T, -np.ones(len(spare))),
            box=(-np.inf, np.inf),
        )
        if outcome is None:
            return None
        weights = (Fraction(x).limit_denominator(10**6) for x in outcome.point)
        sums = np.array(self._data.by_state(weights))
        return True if (sums[self._used] == 0).all() and (sums[spare] > 0).all() else None

    def _is_optimal(self, law: list[Fraction]) -> bool:
        if sum(law) != 1 or min(law) < 0 or not all(self._data.masses(law)):
            return False
        scores = self._data.scores(law)
        return all(scores[w] <= 1 for w in self._within)

    def _guesses(self) -> Iterator[list[Fraction]]:
        """Yield simple fractions near the maximum, and then those of a much finer solution."""
        data, p, basis = self._data, self._p, self._basis
        if len(basis) > MAX_EXACT_STATES or data.entries > MAX_EXACT_ENTRIES:
            return
        guess = [_simplest(value) for value in p.tolist()]
        yield guess
        sets = [[w for w in members if p[w]] for members in data.sets]
        with ctx.workprec(_BITS + 64):
            shares = [arb(m.numerator) / m.denominator for m in data.frequencies]

            def residual(point: NDArray[np.object_]) -> NDArray[np.object_]:
                scores = np.full(len(point), arb(-1))
                for members, share in zip(sets, shares, strict=True):
                    scores[members] += share / point[members].sum()
                return scores[basis]

            start = np.array([arb(x.numerator) / x.denominator for x in guess])
            start[basis] = [arb(value) for value in p[basis].tolist()]
            jacobian = np.zeros((len(basis), len(p)))
            jacobian[:, basis] = -concave.gram(self._matrix[:, basis], self._m / self._masses**2)
            finer = refine(residual, jacobian, start, basis, _BITS)
            if finer is None:
                return
            for w in basis:
                value = recognise_rational(midpoint(finer[w]), _BITS - 40)
                if value is None:
                    return
                guess[w] = value
        yield guess


def _simplest(value: float) -> Fraction:
    return Fraction(value).limit_denominator(int(1000 / value)) if value else Fraction(0)


class WeakMaxima(list[Maximum]):
    """One maximum for each support that has any. The first is also the strong-car maximum."""

    complete = True
    """False if the search stopped at its limit, so that other supports may have maxima too."""


def strong_maximum(data: Data) -> Maximum:
    """Return the maximum under strong car, which is that of the face-value likelihood.

    Parameters
    ----------
    data : Data

    Examples
    --------
    >>> strong_maximum(Data({"a": 1, "b": 3, "a|b": 5})).law
    {'a': Fraction(1, 4), 'b': Fraction(3, 4)}
    """
    return Maximum(data, range(len(data.space)), on_support=False)


def weak_maximum(data: Data, within: SetLike) -> Maximum:
    """Return a weak-car maximum whose support lies within some states (Jaeger's Theorem 4.9).

    Parameters
    ----------
    data : Data
    within : set
        States that meet every observed set.
    """
    allowed = data.space.members(within)
    data.require_possible(allowed, "holds none of these states")
    return Maximum(data, allowed)


def weak_maxima(data: Data, limit: int = MAX_SEARCHES) -> WeakMaxima:
    """Return the weak-car maxima by support, from at most `limit` maximisations.

    If the maximum within V has support S, any other support in V lacks a state of S. So the search
    drops one state of S at a time, keeping those that it dropped in earlier branches.

    Parameters
    ----------
    data : Data
    limit : int
        The most maximisations.
    """
    limit = max(1, limit)
    by_support: dict[Names, Maximum] = {}
    pending = [(frozenset(range(len(data.space))), data.seen_alone)]
    for done in budget.track("Supports", range(limit)):
        if done == len(pending):
            break
        within, kept = pending[done]
        maximum = Maximum(data, within)
        by_support.setdefault(maximum.support, maximum)
        needed = indispensable(within, data.sets)
        for w in data.space.members(maximum.support):
            if w not in kept and w not in needed and len(pending) <= limit:
                pending.append((within - {w}, kept))
                kept |= {w}
    maxima = WeakMaxima(by_support.values())
    maxima.complete = len(pending) <= limit
    return maxima
