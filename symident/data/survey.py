"""A survey's design: primary sampling units (PSUs), drawn with replacement within strata.

A PSU is a cluster, or with strata alone, one unit. The variance of a total is the spread of the
PSUs' totals within each stratum (Binder 1983). A resample draws one PSU fewer than each stratum
has, and scales the weights up to match (Rao and Wu 1988). A PSU still counts when none of its rows
is left, as the analysis of a subpopulation requires.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from symident.numerics.arrays import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Survey:
    """The PSUs, and the entries that say which rows of a table lie in each."""

    strata: Ints
    """Each PSU's stratum, numbered from 0."""
    copies: Floats
    """How many alike each PSU stands for: 1 for a cluster, and otherwise its row's count."""
    rows: Ints
    psus: Ints
    parts: Floats
    """The part of the row's mass that lies in the PSU. It is 1 until rows are merged."""
    is_clustered: bool
    origin: Ints | None = None
    """With several samples, each PSU's."""

    @classmethod
    def of(cls, strata: Ints, clusters: Ints | None, counts: Floats) -> "Survey":
        """Return the design from each row's stratum and cluster, which lies within the stratum."""
        rows, ones = np.arange(len(strata)), np.ones(len(strata))
        if clusters is None:
            return cls(strata, counts, rows, rows, ones, False)
        keys = strata * (clusters.max() + 1) + clusters
        _, first, psus = np.unique(keys, return_index=True, return_inverse=True)
        return cls(strata[first], ones[first], rows, psus, ones, True)

    @classmethod
    def joined(cls, surveys: Sequence["Survey"]) -> "Survey":
        """Return the design of independent samples, whose rows follow one another."""
        sizes = [(len(s.sizes), len(s.rows), len(s.strata)) for s in surveys]
        pairs = list(zip(surveys, np.cumsum([(0, 0, 0), *sizes[:-1]], axis=0), strict=True))
        return cls(
            np.concatenate([s.strata + start[0] for s, start in pairs]),
            np.concatenate([s.copies for s in surveys]),
            np.concatenate([s.rows + start[1] for s, start in pairs]),
            np.concatenate([s.psus + start[2] for s, start in pairs]),
            np.concatenate([s.parts for s in surveys]),
            any(s.is_clustered for s in surveys),
            np.repeat(np.arange(len(surveys)), [len(s.strata) for s in surveys]),
        )

    @cached_property
    def sizes(self) -> Floats:
        """The number of PSUs in each stratum."""
        return np.bincount(self.strata, self.copies).astype(float)

    @cached_property
    def df(self) -> float:
        """The degrees of freedom: the PSUs that have rows, less their strata.

        Of several samples, the one with the fewest counts, since a variance may be all its own.
        """
        held = np.unique(self.psus)
        origin = np.zeros(len(held), int) if self.origin is None else self.origin[held]
        samples = (held[origin == k] for k in np.unique(origin))
        least = min(self.copies[own].sum() - len(np.unique(self.strata[own])) for own in samples)
        return max(float(least), 1.0)

    @property
    def text(self) -> str:
        """Such as "20 clusters in 4 strata, with 16 degrees of freedom"."""
        df = f"{self.df:,.0f} degree{'s' if self.df > 1 else ''} of freedom"
        if self.origin is not None and self.origin.any():
            return f"with {df} in the sample that has fewest"
        psus = f"{self.copies.sum():,.0f} {'clusters' if self.is_clustered else 'units'}"
        strata = f" in {len(self.sizes):,} strata" if len(self.sizes) > 1 else ""
        return f"{psus}{strata}, with {df}"

    def take(self, which: Bools | Ints, size: int) -> "Survey":
        """Return the design of some of `size` rows. A row may be picked more than once."""
        picked, order = np.arange(size)[which], np.argsort(self.rows, kind="stable")
        lengths = np.bincount(self.rows, minlength=size)
        ends, lengths = np.cumsum(lengths)[picked], lengths[picked]
        rows = np.repeat(np.arange(len(picked)), lengths)
        entries = order[np.arange(len(rows)) + (ends - np.cumsum(lengths))[rows]]
        return replace(self, rows=rows, psus=self.psus[entries], parts=self.parts[entries])

    def merged(self, which: Ints, shares: Floats) -> "Survey":
        """Return the design once each row has gone into the row that `which` names."""
        parts = shares / np.bincount(which, shares)[which]
        return replace(self, rows=which[self.rows], parts=self.parts * parts[self.rows])

    def deviations(self, terms: Floats) -> Floats:
        """Return a column for each PSU, whose squares add up to the variance of sums over rows."""
        deviations = np.empty((len(terms), len(self.strata)))
        factors = (self.sizes / (self.sizes - 1))[self.strata]
        scales = np.sqrt(factors / np.where(self.copies > 0, self.copies, np.inf))
        for deviation, line in zip(deviations, terms, strict=True):
            totals = np.bincount(self.psus, line[self.rows] * self.parts, len(self.strata))
            means = np.bincount(self.strata, totals) / self.sizes
            deviation[:] = (totals - self.copies * means[self.strata]) * scales
        return deviations

    def multipliers(self, rng: np.random.Generator) -> Floats:
        """Return the factor by which one resample multiplies each row's weight."""
        drawn = np.zeros(len(self.strata))
        order = np.argsort(self.strata, kind="stable")
        for own in np.split(order, np.cumsum(np.bincount(self.strata))[:-1]):
            size = self.copies[own].sum()
            drawn[own] = rng.multinomial(int(size) - 1, self.copies[own] / size) * size / (size - 1)
        factors = drawn[self.psus] / self.copies[self.psus]
        return np.bincount(self.rows, factors * self.parts).astype(float)


def sandwich(influence: Floats, shares: Floats, squares: Floats, survey: Survey | None) -> Floats:
    """Return the covariance of some means, from the influence of one unit of each row."""
    if survey is None:
        return (influence * squares) @ influence.T
    deviations = survey.deviations(influence * shares)
    return deviations @ deviations.T
