"""Data that have been matched to a model, as arrays."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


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
    rows: NDArray[np.int64]
    """Each row's number in the user's file or frame, for messages."""
    notes: tuple[str, ...] = ()
    """What the reader did that the user should be told."""

    @property
    def mass(self) -> Floats:
        """Each row's count times its weight."""
        return self.counts if self.weights is None else self.counts * self.weights
