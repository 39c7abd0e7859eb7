"""The maxima of a parametric model under strong car, weak car and no assumption.

Strong car maximises the face-value likelihood. Weak car multiplies it by c(support), which jumps up
as the support shrinks, so each stratum of the model is searched and the best product wins. The
searches are local, from several starts. A maximum is called global only if it reaches the product
of m[U]^n[U], which nothing can exceed.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, cached_property

import numpy as np
import sympy

from symident.coarse import concave, likelihood, local_maxima
from symident.coarse.compatible import Assumption, compatibility
from symident.coarse.data import Data
from symident.coarse.family import Family
from symident.coarse.local_maxima import TIE, LocalMaximum
from symident.coarse.maxima import Number
from symident.coarse.space import Members, Names
from symident.coarse.strata import Stratum, reachable
from symident.coarse.values import Value
from symident.errors import InputError
from symident.numerics.arrays import Floats

STARTS = 12

_SAME = 1e-4
"""Laws that are this close count as one maximum."""


@dataclass(frozen=True)
class Estimate:
    """The best point found under one assumption, or on one support.

    Attributes
    ----------
    values : mapping
        The value of each parameter.
    law : mapping
        The probability of each state.
    support : tuple of str
    face_value : Value
    likelihood : Value
        The profile likelihood under the assumption.
    exact : bool
        Whether the values are fractions at which the first-order conditions hold exactly.
    is_global : bool
        Whether it was shown that no point is likelier: exactly if `exact`, and else to 1e-11 in the
        log-likelihood per observation.
    flat : bool
        Whether the likelihood is flat here, or still rising towards an end that is not allowed.
    tied : bool
        Whether other values of the parameters were found to be as likely.
    """

    values: Mapping[str, Number]
    law: Mapping[str, Number]
    support: Names
    face_value: Value
    likelihood: Value
    exact: bool
    is_global: bool
    flat: bool = False
    tied: bool = False


@dataclass(frozen=True)
class Fit:
    """A parametric model's maxima under each assumption.

    Attributes
    ----------
    strong, weak : Estimate
    unrestricted : Estimate
        With any coarsening allowed. Many other points may be as likely.
    by_support : tuple of Estimate
        The weak-car maximum of each support that has one, the likeliest first.
    complete : bool
        Whether every support that can give the data was searched.
    estimate_changes : bool
        Whether weak car prefers another law to the face-value estimate.
    statistics : mapping
        For "strong" and "weak", the likelihood-ratio statistic against `unrestricted`.
    """

    strong: Estimate
    weak: Estimate
    unrestricted: Estimate
    by_support: tuple[Estimate, ...]
    complete: bool
    estimate_changes: bool
    statistics: Mapping[str, float]


class StrataSearch:
    """The numbers behind a fit. A loss is the shortfall from the saturated fit, per unit."""

    def __init__(
        self, data: Data, family: Family, starts: int, hints: Sequence[Floats] = ()
    ) -> None:
        """The hints are further starts, as values of all the parameters."""
        self.data, self.family, self._starts, self._hints = data, family, starts, hints
        self.objective = concave.FaceValue(data)
        self.least, self.maxima = cache(self._least), cache(self._maxima)

    def _least(self, support: Members) -> float:
        """Return the least face-value loss of any law on a support."""
        return -float(self.objective.log(self.objective.maximum(support)[0]))

    def _maxima(self, stratum: Stratum) -> list[LocalMaximum]:
        points = local_maxima.starts(stratum, self.objective, self._starts)
        points += self._hints if stratum is self.family.whole else []
        least = self.least(stratum.support) if self._hints else -np.inf
        return local_maxima.search(stratum, self.objective.loss, points, least)

    @cached_property
    def strata(self) -> tuple[list[Stratum], bool]:
        return reachable(self.family.whole, self.data.sets)

    @cached_property
    def best_of_strata(self) -> list[LocalMaximum]:
        """The best of each stratum; of equals, the one farthest from a smaller support."""
        return [
            max(
                (maximum for maximum in maxima if maximum.loss < maxima[0].loss + TIE / 100),
                key=lambda maximum: maximum.law[list(maximum.stratum.support)].min(),
            )
            for maxima in map(self.maxima, self.strata[0])
            if maxima
        ]

    def loss(self, maximum: LocalMaximum, assumption: str) -> float:
        if assumption == "none":
            return maximum.loss
        everything = tuple(range(len(self.data.space)))
        support = maximum.stratum.support if assumption == "weak" else everything
        return maximum.loss - self.least(support)

    def unrestricted(self, maxima: Sequence[LocalMaximum]) -> LocalMaximum:
        """Search from these maxima first, so that the result is at least as likely as they."""
        whole = self.family.whole
        points = [*(s.stratum.parameters(s.point) for s in maxima), *self._hints]
        points += local_maxima.starts(whole, self.objective, self._starts // 2)
        return local_maxima.search(whole, local_maxima.unrestricted_loss(self.data), points, 0.0)[0]

    def statistic(self, loss: float, unrestricted: float) -> float:
        excess = loss - unrestricted
        return 2 * float(self.data.total) * excess if excess > TIE else 0.0


def fit(data: Data, family: Family, *, starts: int = STARTS) -> Fit:
    """Return a model's maxima under strong car, weak car and no assumption.

    Parameters
    ----------
    data : Data
    family : Family
    starts : int
        The number of local searches on each support.
    """
    data = on_states(data, family)
    search = StrataSearch(data, family, max(2, starts))
    best = search.best_of_strata
    maxima = [maximum for maximum in best if not any(_has_slid(maximum, other) for other in best)]
    possible = (m for m in maxima if all(m.law[list(s)].any() for s in data.sets))
    polished = [local_maxima.polish(maximum, search.objective.loss) for maximum in possible]
    if not polished:
        raise InputError(
            "No values of the parameters were found that can give these data. Check the "
            "expressions and the ranges."
        )
    lowest = min(maximum.loss for maximum in polished)
    at_strong = next(maximum for maximum in polished if maximum.loss < lowest + TIE)
    ranked = sorted(polished, key=lambda maximum: search.loss(maximum, "weak"))
    changes = search.loss(ranked[0], "weak") < search.loss(at_strong, "weak") - TIE
    if not changes:
        ranked.sort(key=lambda maximum: maximum is not at_strong)
    at_weak = ranked[0]
    strong = _estimate(search, at_strong, "strong", polished)
    weak = _estimate(search, at_weak, "weak", polished)
    by_support = {at_weak.stratum.support: weak}
    for maximum in ranked:
        if maximum.stratum.support not in by_support:
            by_support[maximum.stratum.support] = _estimate(search, maximum, "weak")
    unrestricted, least = weak, 0.0
    if not weak.is_global:
        at_any = search.unrestricted([at_weak, at_strong])
        unrestricted, least = _estimate(search, at_any, "none"), at_any.loss
    statistics = {
        name: search.statistic(search.loss(maximum, name), least)
        for name, maximum in (("strong", at_strong), ("weak", at_weak))
    }
    supports = tuple(by_support.values())
    return Fit(strong, weak, unrestricted, supports, search.strata[1], changes, statistics)


def on_states(data: Data, family: Family) -> Data:
    """Return the data on the model's states, which must be able to give them."""
    data = data.on(family.space)
    data.require_possible(family.whole.support, "the model gives it probability 0")
    return data


def _alike(first: LocalMaximum, second: LocalMaximum) -> bool:
    points = [maximum.stratum.parameters(maximum.point) for maximum in (first, second)]
    same_law = np.abs(first.law - second.law).max() < _SAME
    return bool(same_law and np.allclose(points[0], points[1], 10 * _SAME, 10 * _SAME))


def _has_slid(maximum: LocalMaximum, onto: LocalMaximum) -> bool:
    """Say whether a search ran down to a smaller support, whose own maximum is as good."""
    larger, smaller = set(maximum.stratum.support), set(onto.stratum.support)
    return (
        smaller < larger
        and onto.loss < maximum.loss + TIE
        and bool(maximum.law[list(larger - smaller)].max() < _SAME / 10)
    )


def _estimate(
    search: StrataSearch,
    maximum: LocalMaximum,
    assumption: Assumption,
    rivals: Sequence[LocalMaximum] = (),
) -> Estimate:
    """Describe a maximum. It may be tied with a rival, or with another in its own stratum."""
    data, family, stratum = search.data, search.family, maximum.stratum
    support = data.space.names(stratum.support)
    loss = search.loss(maximum, assumption)
    others = [] if assumption == "none" else [*search.maxima(stratum), *rivals]
    tied = any(search.loss(s, assumption) < loss + TIE and not _alike(s, maximum) for s in others)
    point = stratum.parameters(maximum.point)
    ranges = stratum.ranges.values()
    flat = maximum.flat or any(
        abs(x - float(end)) < 1e-7 and end not in allowed.ends
        for x, allowed in zip(point, ranges, strict=True)
        for end in (allowed.low, allowed.high)
    )
    rational = None if assumption == "none" or flat else _rational(data, maximum)
    numbers, probabilities = rational or (point.tolist(), maximum.law.tolist())
    values = dict(zip(family.parameters, numbers, strict=True))
    law = dict(zip(data.states, probabilities, strict=True))
    if rational:
        reaches = loss < TIE and compatibility(data, law, assumption).holds
        profile = likelihood.profile(data, law, assumption)
        face_value = likelihood.face_value(data, law)
        support = tuple(state for state in law if law[state])
        return Estimate(values, law, support, face_value, profile, True, reaches, flat, tied)
    total = float(data.total)
    error = total * 1e-12
    profile = Value(likelihood.saturated_likelihood(data).log - total * max(0.0, loss), error)
    face_value = Value(total * float(search.objective.log(maximum.law)), error)
    return Estimate(values, law, support, face_value, profile, False, loss < TIE, flat, tied)


def _rational(data: Data, maximum: LocalMaximum) -> tuple[list[Fraction], list[Fraction]] | None:
    """Return nearby fractions and their law, if each derivative is 0 or leads out of range."""
    stratum = maximum.stratum
    for at, fixed in stratum.rational_points(maximum.point, (10**3, 10**6), tolerance=1e-7):
        values = [Fraction(x.p, x.q) for x in fixed.values.values()]
        law = [Fraction(p.p, p.q) for p in fixed.law]
        if sum(law) != 1 or not all(data.masses(law)):
            continue
        scores = data.scores(law)
        gradient = [sympy.S.Zero] * len(at)
        for (w, k), derivative in stratum.derivatives.items():
            if w < len(law):
                gradient[k] += derivative.xreplace(at) * sympy.Rational(scores[w])
        blocked = (
            s == 0 or x == (stratum.ranges[name].high if s > 0 else stratum.ranges[name].low)
            for (name, x), s in zip(at.items(), gradient, strict=True)
        )
        if all(s.is_Rational for s in gradient) and all(blocked):
            return values, law
    return None
