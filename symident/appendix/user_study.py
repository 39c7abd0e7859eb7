"""A simulation study of a user's own model at its `[values]`: bias, spread and coverage.

Each replicate is drawn by `Model.simulate` and fitted by `Model.fit` with its default method, so a
query that is not identified gets no estimate here either.
"""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from symident.api import Model
from symident.appendix.document import Section
from symident.appendix.exhibits import Boxes, Cell, Figure, Measured, Panel, Table
from symident.appendix.formulas import label
from symident.errors import InputError, SymidentError
from symident.estimate import simulation
from symident.estimate.fits import Fit
from symident.law.quadrature import expectations
from symident.law.quadrature.joint import numeric
from symident.law.quadrature.quantities import Quantities
from symident.model.document import from_document
from symident.model.query_reader import read_query
from symident.sweep import Runner

REPLICATES = 100
SAMPLE_SIZE = 1_000

_MOST_BOXES = 30
_KEY = "Monte Carlo standard errors are in brackets. A row uses the fits that gave its estimate."

_Numbers = tuple[float, ...]
"""An estimate, its standard error and the ends of its interval; NaN where there is none."""


@dataclass(frozen=True)
class _Outcome:
    estimates: Mapping[str, _Numbers]
    method: str | None = None
    remarks: tuple[str, ...] = ()


@dataclass(frozen=True)
class Study:
    model: Model
    size: int
    seed: int

    @classmethod
    def of(cls, model: Model, size: int | None, seed: int) -> "Study":
        """Refuse at once a model that cannot be simulated."""
        try:
            model.simulate(1)
        except InputError as error:  # That option belongs to `simulate`.
            raise type(error)(re.sub(r", or with --value .*", ".", str(error))) from None
        return cls(model, size or SAMPLE_SIZE, seed)

    def section(self, replicates: int | None, runner: Runner) -> Section:
        spec, count = self.model.spec, replicates or REPLICATES
        document = {**spec.to_document(), "query": list(spec.queries), "values": dict(spec.values)}
        seeds = np.random.default_rng(self.seed).integers(2**62, size=count).tolist()
        work = partial(_replicate, document, self.size)
        outcomes = list(runner.map("Simulating", work, seeds, count))
        remarks = [*dict.fromkeys(remark for o in outcomes for remark in o.remarks)][:3]
        fitted = [o for o in outcomes if o.estimates]
        if not fitted:
            return Section("Simulation", [], ["Left out: nothing was estimated.", *remarks])
        names = [*dict.fromkeys(name for o in fitted for name in o.estimates)]
        truths = {name: self._truth(name) for name in names}
        draws = {n: np.array([o.estimates[n] for o in fitted if n in o.estimates]) for n in names}
        design = (
            f"Simulated data: {count} replicates of {self.size:,} units at the model's values, "
            f"with the seed {self.seed}, fitted by the method {fitted[0].method}. "
            f"Replicates left out, having no fit that converged: {count - len(fitted)}."
        )
        table = Table(
            "own-simulation",
            "Bias, spread and the coverage of 95% intervals",
            ["Quantity", "Truth", "Bias", "SD", "Mean SE", "Coverage", "Fits"],
            [
                [label(name), *_summary(draws[name], truths[name]), len(draws[name])]
                for name in names
            ],
            [design, _KEY, *remarks],
            digits=3,
        )
        shown = names[:_MOST_BOXES]
        errors = Boxes("error", shown, [(draws[n][:, 0] - truths[n]).tolist() for n in shown])
        panel = Panel("", [errors], y_label="estimate minus truth", reference=0)
        figure = Figure("own-errors", "The errors of the estimates", [panel], [design], 1)
        return Section("Simulation", [table, figure])

    def _truth(self, name: str) -> float:
        spec = self.model.spec
        model = numeric(spec)
        theta = simulation.parameters(spec, model.unrestricted)
        if name in model.names:
            return float(model.shown(theta)[0][model.names.index(name)])
        try:
            cells = [cell for _, cell in expectations.cells(spec, read_query(spec, name)) or ()]
            quantities = Quantities(model, None, cells)
            quantities.refine(theta)
            values = quantities.at(theta).values
        except SymidentError:
            return math.nan
        return float(values[0]) if len(values) == 1 and quantities.is_accurate else math.nan


def _replicate(document: Mapping[str, Any], size: int, seed: int) -> _Outcome:
    model = Model._of(from_document(document))
    try:
        fit = model.fit(model.simulate(size, seed=seed))
    except InputError as error:
        return _Outcome({}, remarks=(str(error).splitlines()[0],))
    assert isinstance(fit, Fit)
    withheld = tuple(f"No estimate of {name}. {why}" for name, why in fit.withheld.items())
    estimates = {
        name: (e.estimate, *(math.nan if x is None else x for x in (e.se, e.lower, e.upper)))
        for name, e in fit.estimates.items()
    }
    return _Outcome(estimates if fit.converged else {}, fit.method, withheld)


def _summary(draws: Any, truth: float) -> list[Cell]:
    """An estimate with no interval counts as not covering."""
    estimates, errors, lower, upper = draws.T
    if len(draws) < 2:
        return [truth, None, None, None, None]
    known = not math.isnan(truth)
    reported = errors[np.isfinite(errors)]
    return [
        truth,
        Measured.mean(estimates - truth) if known else None,
        Measured.spread(estimates),
        float(reported.mean()) if len(reported) else None,
        Measured.mean((lower <= truth) & (truth <= upper)) if known else None,
    ]
