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

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from symident.estimate.response import Fitted
from symident.numerics.arrays import Floats

_LIGHT = 4
"""Up to this many units for one that is seen, the sandwich needs no help."""
_HEAVY, _LARGEST_SHARE = 8, 0.08
"""There is no interval if the tail has more units than the first, and a share above the second."""
_SAFE_SHARE, _MOST_GROWTH = 0.045, 3
"""Past this share the addition grows in proportion to it, up to so many times."""
_STAND_INS = 10
_MOST_LEVERAGE = 0.75


@dataclass(frozen=True, eq=False)
class Tail:
    """The units that one indicator is least likely to show."""

    fitted: Fitted
    units: int
    share: float
    covariance: Floats
    """What they add to the sandwich."""

    @classmethod
    def of(cls, fitted: Fitted, terms: Floats, leverage: Floats | float = 0.0) -> "Tail":
        """`terms` are the influences that hold 1 / chance, a column for one unit of each row."""
        node, rows = fitted.model.node, fitted.rows
        order = np.argsort(fitted.chance, kind="stable")
        chances, squares = fitted.chance[order], rows.squares[order]
        counts = rows.shares[order] ** 2 / squares
        expected = np.interp(1, np.r_[0, np.cumsum(counts * chances)], np.r_[0, np.cumsum(counts)])
        units = int(np.ceil(round(expected, 6)))
        covariance, share = np.zeros((len(terms), len(terms))), units / counts.sum()
        if units > _LIGHT:
            seen = np.flatnonzero(rows.values[node.name][order] == node.seen)
            last = min(int(np.searchsorted(np.cumsum(counts[seen]), _STAND_INS)), len(seen) - 1)
            rarest = seen[chances[seen] <= chances[seen[last]]]
            plain = terms[:, order[rarest]] * chances[rarest]
            spread = (plain * squares[rarest]) @ plain.T / counts[rarest].sum()
            covariance = units * (units - 1) * spread
            pull = np.nan_to_num(leverage * rows.squares / rows.shares).clip(0, _MOST_LEVERAGE)
            covariance += rows.covariance(terms * np.sqrt((1 - pull) ** -2 - 1))
            covariance *= np.clip(share / _SAFE_SHARE, 1, _MOST_GROWTH)
        return cls(fitted, units, share, covariance)

    @property
    def is_too_heavy(self) -> bool:
        return self.units > _HEAVY and self.share > _LARGEST_SHARE


def allowance(tails: list[Tail], size: int) -> Floats:
    """Return what to add to the sandwich of so many estimates: NaN, if they get no intervals."""
    total = np.zeros((size, size))
    for tail in tails:
        count = len(tail.covariance)
        total[:count, :count] += tail.covariance
    return total * np.nan if any(tail.is_too_heavy for tail in tails) else total


def notes(tails: list[Tail]) -> Iterator[str]:
    """Yield what the reader should know of the fitted chances."""
    yield from (note for tail in tails for note in tail.fitted.notes)
    tail = max(tails, key=lambda tail: (tail.is_too_heavy, tail.units), default=None)
    if tail is None or tail.units <= _HEAVY:
        return
    effect = "The standard errors are enlarged to allow for such units."
    if tail.is_too_heavy:
        effect = (
            "That is too few for standard errors or intervals, and the estimates may be far off. "
            "The methods mle and pairwise, where they apply, use no weights."
        )
    yield (
        f"Heavy weights: {tail.fitted.model.node.name} is expected to show only one of the "
        f"{tail.units:,} units with the smallest chances. {effect}"
    )
