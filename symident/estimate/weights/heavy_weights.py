"""What weights with a heavy tail add to a variance.

A unit with a very small chance of being seen carries a very large weight, and most samples hold
none. The sandwich then leaves out the part of the variance that such units make, and its
intervals are too short. But the fitted response model gives the chance of the unseen units too.
Take the N units with the smallest chances, as many as hold one seen unit on average. Such a unit
stands for N, so it adds N (N - 1) times its squared influence before weighting, for which the seen
units with the smallest chances stand in. Fay and Feuer (1997) add one unit of the largest weight
to a weighted sum of counts for the same reason.

Where the sample does hold such a unit, the fit bends towards it and its residual is too small. So
each influence is divided by one minus its leverage, as in the jackknife (Mancl and DeRouen 2001).

If those N are a sizeable part of the sample, the data say too little about them for any interval.
The samples that fall just short of that limit tend to be those whose fit understates N, so the
addition grows on the way to it. The rate was chosen by simulation.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from symident.data.table import name_rows
from symident.estimate.rows import Rows
from symident.estimate.weights.working import WorkingFit
from symident.numerics.arrays import Bools, Floats

_LIGHT = 4
"""Up to this many units for one that is seen, the sandwich needs no help."""
_HEAVY, _LARGEST_SHARE = 8, 0.08
"""There is no interval if the tail has more units than the first, and a share above the second."""
_SAFE_SHARE, _MOST_GROWTH = 0.045, 3
"""Past this share the addition grows in proportion to it, up to so many times."""
_STAND_INS = 10
_MOST_NOTES = 3
_MOST_LEVERAGE = 0.75
_SMALL_CHANCE, _NOTABLE_SHARE = 0.05, 0.005
"""Overlap is reported if this share of the units has a chance below the first."""


@dataclass(frozen=True, eq=False)
class Overlap:
    """The fitted chance, in each row that is `used`, of being among those that are `kept`."""

    subject: str
    rows: Rows
    chance: Floats
    used: Bools
    kept: Bools
    is_response: bool = True
    """If not, the subject is an event, such as a treatment, that the units kept have."""

    @classmethod
    def of(cls, subject: str, fit: WorkingFit, kept: Bools, of_rest: bool = False) -> "Overlap":
        """With `of_rest`, what was fitted is the chance of not being kept."""
        chance = fit.mean().value
        return cls(subject, fit.rows, 1 - chance if of_rest else chance, fit.used, kept)

    @property
    def least(self) -> float:
        return float(self.chance[self.used].min())

    @property
    def is_poor(self) -> bool:
        shares = self.rows.shares * self.used
        return bool(shares @ (self.chance < _SMALL_CHANCE) >= _NOTABLE_SHARE * shares.sum())

    @property
    def text(self) -> str:
        rows, rare = self.rows, self.used & (self.chance < _SMALL_CHANCE)
        which = rows.numbers[rare][np.lexsort([rows.numbers[rare], self.chance[rare]])]
        size = effective_size(rows, self.kept / np.where(self.kept, self.chance, 1))
        event, kept = ("being seen", "seen") if self.is_response else ("it", "that have it")
        return (
            f"Poor overlap for {self.subject}: the smallest chance of {event} is "
            f"{self.least:.2g}, and it is below {_SMALL_CHANCE} in {name_rows(which)}. Weighted, "
            f"the {rows.counts[self.kept].sum():,.0f} units {kept} have an effective sample size "
            f"of {size:,.0f}."
        )


def effective_size(rows: Rows, weights: Floats) -> float:
    """Return how many units of equal weight would give a mean as precise (Kish 1965)."""
    mass = rows.shares * weights
    return float(mass.sum() ** 2 / (mass**2 / rows.counts).sum())


@dataclass(frozen=True, eq=False)
class Tail:
    """The units that one indicator is least likely to show."""

    overlap: Overlap
    units: int
    share: float
    covariance: Floats
    """What they add to the sandwich."""

    @classmethod
    def of(cls, overlap: Overlap, terms: Floats, leverage: Floats | float = 0.0) -> "Tail":
        """`terms` are the influences that hold 1 / chance, a column for one unit of each row."""
        rows, covariance = overlap.rows, np.zeros((len(terms), len(terms)))
        if overlap.least * _LIGHT >= 1:
            return cls(overlap, 1, 0.0, covariance)
        order = np.flatnonzero(overlap.used)[
            np.argsort(overlap.chance[overlap.used], kind="stable")
        ]
        chances, squares = overlap.chance[order], rows.squares[order]
        counts = rows.shares[order] ** 2 / squares
        expected = np.interp(1, np.r_[0, np.cumsum(counts * chances)], np.r_[0, np.cumsum(counts)])
        units = int(np.ceil(round(expected, 6)))
        share = units / counts.sum()
        if units > _LIGHT:
            seen = np.flatnonzero(overlap.kept[order])
            last = min(int(np.searchsorted(np.cumsum(counts[seen]), _STAND_INS)), len(seen) - 1)
            rarest = seen[chances[seen] <= chances[seen[last]]]
            plain = terms[:, order[rarest]] * chances[rarest]
            spread = (plain * squares[rarest]) @ plain.T / counts[rarest].sum()
            covariance = units * (units - 1) * spread
            pull = np.nan_to_num(leverage * rows.squares / rows.shares).clip(0, _MOST_LEVERAGE)
            covariance += rows.covariance(terms * np.sqrt((1 - pull) ** -2 - 1))
            covariance *= np.clip(share / _SAFE_SHARE, 1, _MOST_GROWTH)
        return cls(overlap, units, share, covariance)

    @property
    def is_too_heavy(self) -> bool:
        return self.units > _HEAVY and self.share > _LARGEST_SHARE


def tails(overlaps: Sequence[Overlap], influence: Floats) -> list[Tail]:
    """Return the tails of weighted means, in which a unit's leverage is its share of the weight."""
    influence = np.nan_to_num(influence)
    return [Tail.of(x, influence, x.kept / np.where(x.kept, x.chance, 1)) for x in overlaps]


def allowance(tails: list[Tail], size: int) -> Floats:
    """Return what to add to the sandwich of so many estimates: NaN, if they get no intervals."""
    total = np.zeros((size, size))
    for tail in tails:
        count = len(tail.covariance)
        total[:count, :count] += tail.covariance
    return total * np.nan if any(tail.is_too_heavy for tail in tails) else total


def notes(tails: list[Tail]) -> Iterator[str]:
    """Yield what the reader should know of the fitted chances."""
    poor = [tail.overlap for tail in tails if tail.overlap.is_poor]
    yield from (each.text for each in sorted(poor, key=lambda each: each.least)[:_MOST_NOTES])
    tail = max(tails, key=lambda tail: (tail.is_too_heavy, tail.units), default=None)
    if tail is None or tail.units <= _HEAVY or tail.share < _NOTABLE_SHARE:
        return
    effect = "The standard errors are enlarged to allow for such units."
    if tail.is_too_heavy:
        effect = (
            "That is too few for standard errors or intervals, and the estimates may be far off. "
            "The methods mle and pairwise, where they apply, use no weights."
        )
    verb = "to show" if tail.overlap.is_response else "in"
    yield (
        f"Heavy weights: {tail.overlap.subject} is expected {verb} only one of the "
        f"{tail.units:,} units with the smallest chances. {effect}"
    )
