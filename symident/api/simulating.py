"""The method of `Model` for simulated data."""

from collections.abc import Mapping
from numbers import Integral
from typing import TYPE_CHECKING, Any

from symident.api.base import Base
from symident.errors import InputError

if TYPE_CHECKING:
    import pandas as pd


class Simulating(Base):
    def simulate(
        self,
        n: int,
        *,
        seed: int = 0,
        values: Mapping[str, Any] | None = None,
        complete: bool = False,
    ) -> "pd.DataFrame":
        """Return `n` units drawn from the model, with NA for what is not seen.

        `values` adds to the model's `[values]`, or replaces some. With `complete`, nothing is
        hidden, and the latents and the indicators have columns too.
        """
        from symident.estimate import simulation

        for number, least, what in ((n, 1, "number of units"), (seed, 0, "seed")):
            if not isinstance(number, Integral) or isinstance(number, bool) or number < least:
                raise InputError(f"The {what} must be a whole number, {least} or more.")
        if not isinstance(values, Mapping | None):
            raise InputError('Give the values by name, as in values={"b": 0.5}.')
        spec = simulation.with_values(self._spec, values or {})
        return simulation.as_frame(spec, simulation.simulate(spec, int(n), int(seed)), complete)
