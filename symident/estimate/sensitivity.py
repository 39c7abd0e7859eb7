"""Fit a model at each point of a grid, and between the points to find where an interval tips.

Each fit makes its own search. One that started from a neighbour's maximum would follow it past the
value at which another overtakes it.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import product

from symident import budget
from symident.data.sample import Sample
from symident.errors import InputError
from symident.estimate import knowns, tipping
from symident.estimate.estimates import Estimate
from symident.estimate.fits import Fit, Fits
from symident.estimate.procedure import Procedure, Settings
from symident.model.spec import Spec

Point = tuple[float, ...]


class Sensitivity:
    """The fits of one model to one sample, as some known values vary."""

    def __init__(
        self,
        spec: Spec,
        queries: Sequence[str],
        sample: Sample,
        axes: knowns.Axes,
        settings: Settings,
        finish: Callable[[Procedure, Fit], Fit],
    ) -> None:
        """`finish` adds to a fit what else was asked of it."""
        self.spec, self.queries, self.sample, self.axes = spec, queries, sample, axes
        self.settings, self._finish = replace(settings, brief=True, varied=tuple(axes)), finish
        self._fits: dict[Point, Fit] = {}

    def fits(self, null: float | None) -> Fits:
        """Return the grid's fits. With no `null` it is 0, and a whole law is not searched."""
        points = list(product(*self.axes.values()))
        for point in budget.track("Fitting", points):
            self._fit(point)
        fits = [self._fits[point] for point in points]
        if null is None and fits[0].keywords:
            return Fits(tuple(fits))
        terms = list(dict.fromkeys(term for fit in fits for term in fit))
        found = list(self._tipping(terms, null or 0.0))
        own = (tuple(t for t in found if t.held.items() <= fit.grid.items()) for fit in fits)
        return Fits(tuple(replace(f, tipping=t) for f, t in zip(fits, own, strict=True)))

    def _tipping(self, terms: Sequence[str], null: float) -> Iterator[tipping.Tipping]:
        """Search along the first name that varies, at each value of the others."""
        along = next((name for name, values in self.axes.items() if len(values) > 1), None)
        if along is None:
            return
        others = {name: values for name, values in self.axes.items() if name != along}
        is_noisy = any(fit.monte_carlo_errors for fit in self._fits.values())
        lines = list(product(terms, product(*others.values())))
        for term, rest in budget.track("Tipping points", lines):
            held = dict(zip(others, rest, strict=True))
            estimate_at = partial(self._estimate, term, held)
            yield tipping.search(
                term, null, along, sorted(self.axes[along]), held, estimate_at, is_noisy
            )

    def _estimate(self, term: str, held: Mapping[str, float], value: float) -> Estimate | None:
        point = tuple(held.get(name, value) for name in self.axes)
        if point not in self._fits:
            try:
                self._fit(point)
            except InputError:  # Such as a value at which the known equations cannot hold.
                return None
        return self._fits[point].estimates.get(term)

    def _fit(self, point: Point) -> None:
        grid = dict(zip(self.axes, point, strict=True))
        written = {name: self.axes[name].get(x, f"{x:.10g}") for name, x in grid.items()}
        procedure = Procedure(knowns.with_values(self.spec, written), self.queries, self.settings)
        self._fits[point] = self._finish(procedure, replace(procedure(self.sample), grid=grid))
