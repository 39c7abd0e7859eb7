"""Fit a model at each point of a grid, and between the points to find where an interval tips.

The grid's corners are searched from many starts. If each has a single maximum, then every other
fit starts from that of its nearest neighbour.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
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
from symident.numerics.arrays import Floats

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
        self._nodes = knowns.with_values(spec, dict.fromkeys(axes)).nodes
        self._fits: dict[Point, Fit] = {}
        self._starts: dict[Point, Sequence[Floats]] = {}
        self._corners = list(product(*(sorted({min(x), max(x)}) for x in axes.values())))

    def fits(self, null: float | None) -> Fits:
        """Return the grid's fits. With no `null` it is 0, and a whole law is not searched."""
        points = list(product(*self.axes.values()))
        for point in budget.track("Fitting", list(dict.fromkeys([*self._corners, *points]))):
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
        spec = knowns.with_values(self.spec, written)
        procedure, fit = Procedure(spec, self.queries, self.settings), None
        # A probability of 0 or 1 makes a model with other parameters.
        is_usual = spec.nodes == self._nodes
        if is_usual and all(self._starts.get(corner) for corner in self._corners):
            procedure.starts = self._nearest_start(point)
            with suppress(InputError):
                fit = procedure(self.sample)
            if fit is None or not procedure.starts:
                procedure, fit = Procedure(spec, self.queries, self.settings), None
        if fit is None:
            fit = procedure(self.sample)
        self._starts[point] = procedure.starts if is_usual else ()
        self._fits[point] = self._finish(procedure, replace(fit, grid=grid))

    def _nearest_start(self, point: Point) -> Sequence[Floats]:
        spans = [(max(values) - min(values)) or 1 for values in self.axes.values()]

        def distance(other: Point) -> float:
            return sum(abs(a - b) / span for a, b, span in zip(point, other, spans, strict=True))

        return self._starts[min(filter(self._starts.get, self._starts), key=distance)]
