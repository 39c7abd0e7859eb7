"""Data that have been matched to a model, as arrays."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction

import numpy as np

from symident.data.survey import Survey
from symident.numerics.arrays import Bools, Floats, Ints

SAMPLE_COLUMN = "sample"
"""The column that says which of a model's `[[samples]]` each row is in."""


@dataclass(frozen=True, eq=False)
class Sample:
    """The rows of a table, with a column for each variable and indicator of a model."""

    values: Mapping[str, Floats]
    """For each variable, its number or the position of its level, and NaN where it is missing. A
    vector has a second axis. For each indicator, its level."""
    counts: Floats
    """The number of units that each row stands for: ones, unless frequencies were given."""
    weights: Floats | None
    """Sampling weights, if they were given."""
    rows: Ints
    """Each row's number in the user's file or frame, for messages."""
    notes: tuple[str, ...] = ()
    """What the reader did that the user should be told."""
    fractions: Mapping[float, Fraction] = field(default_factory=dict)
    """The counts and weights that were written as fractions, such as 1/3."""
    origin: Ints | None = None
    """With `[[samples]]`, the position of each row's among them. A row then has the values of its
    `given` and `do`, and NaN for all that it does not see, indicators included."""
    survey: Survey | None = None
    """The strata and clusters, if any were given. Several samples are then strata too."""

    @property
    def mass(self) -> Floats:
        """Each row's count times its weight."""
        return self.counts if self.weights is None else self.counts * self.weights

    def exactly(self, amount: float) -> Fraction:
        """Return a count or weight as it was written: 0.1 is 1/10."""
        return self.fractions.get(amount) or Fraction(repr(float(amount)))

    def take(self, which: Bools | Ints) -> "Sample":
        """Return the rows that a mask or an array of positions picks."""
        return replace(
            self,
            values={name: column[which] for name, column in self.values.items()},
            counts=self.counts[which],
            weights=None if self.weights is None else self.weights[which],
            rows=self.rows[which],
            origin=None if self.origin is None else self.origin[which],
            survey=self.survey and self.survey.take(which, len(self.rows)),
        )

    def resampled(self, rng: np.random.Generator) -> "Sample":
        """Return one bootstrap resample, drawn as the data were. The counts must be whole."""
        if self.survey:
            factors = self.survey.multipliers(rng)
            weights = factors if self.weights is None else factors * self.weights
            return replace(self, weights=weights).take(factors > 0)
        counts, origin = self.counts.copy(), self.origin
        for own in [slice(None)] if origin is None else [origin == k for k in np.unique(origin)]:
            size = int(counts[own].sum())  # Each of several samples keeps its size.
            counts[own] = rng.multinomial(size, counts[own] / size)
        return replace(self, counts=counts).take(counts > 0)
