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
        """Draw units from the model at its `[values]`.

        Parameters
        ----------
        n : int
            The number of units.
        seed : int
            The same seed gives the same data.
        values : dict, optional
            Parameters or table entries, to add to the model's `[values]` or to replace some.
        complete : bool
            Whether to hide nothing. The latents and the indicators then have columns too.

        Returns
        -------
        pandas.DataFrame
            A column for each variable, with NA for what is not seen.

        Raises
        ------
        InputError
            If a node has no law, or a parameter has no valid value.

        Examples
        --------
        >>> from symident import Model
        >>> model = Model("Y; R_Y", {"Y": "Poisson(m)", "R_Y": "Bernoulli(1/2)"})
        >>> model.simulate(100, values={"m": 3}).shape
        (100, 1)
        """
        from symident.estimate import simulation

        for number, least, what in ((n, 1, "number of units"), (seed, 0, "seed")):
            if not isinstance(number, Integral) or isinstance(number, bool) or number < least:
                raise InputError(f"The {what} must be a whole number, {least} or more.")
        if not isinstance(values, Mapping | None):
            raise InputError('Give the values by name, as in values={"b": 0.5}.')
        spec = simulation.with_values(self._spec, values or {})
        return simulation.as_frame(spec, simulation.simulate(spec, int(n), int(seed)), complete)
