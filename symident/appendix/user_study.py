"""A simulation study of a user's own model at its `[values]`: bias, spread and coverage.

Each replicate is drawn by `Model.simulate` and fitted by `Model.fit` with its default method, so a
query that is not identified gets no estimate here either.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from symident.api import Model
from symident.appendix import replicates
from symident.appendix.document import Section
from symident.appendix.exhibits import Boxes, Cell, Panel, Plot, ValueTable
from symident.document.blocks import Math
from symident.errors import InputError
from symident.estimate.fits import Fit
from symident.numerics.arrays import Floats
from symident.serialize import Json
from symident.sweep import Runner

REPLICATES = 100
SAMPLE_SIZE = 1_000

_MOST_BOXES = 30
_KEY = f"{replicates.ERRORS} A row uses the fits that gave its estimate."

_Numbers = tuple[float, ...]
"""An estimate, its standard error and the ends of its interval; NaN where there is none."""


@dataclass(frozen=True)
class _Outcome:
    estimates: Mapping[str, _Numbers]
    method: str | None = None
    remarks: tuple[str, ...] = ()


def section(
    model: Model, size: int | None, count: int | None, runner: Runner, seed: int
) -> Section:
    spec, count, size = model.spec, count or REPLICATES, size or SAMPLE_SIZE
    keys = {**spec.to_document(), "query": model.queries, "values": dict(spec.values)}
    work = partial(_replicate, size, seed)
    (outcomes,) = replicates.run("Simulating", work, [keys], count, runner)
    remarks = [*dict.fromkeys(remark for o in outcomes for remark in o.remarks)][:3]
    fitted = [o for o in outcomes if o.estimates]
    if not fitted:
        return Section("Simulation", [], ["Left out: nothing was estimated.", *remarks])
    names = [*dict.fromkeys(name for o in fitted for name in o.estimates)]
    truths = {name: replicates.true_value(spec, name) for name in names}
    draws = {n: np.array([o.estimates[n] for o in fitted if n in o.estimates]) for n in names}
    design = (
        f"Simulated data: {count} replicates of {size:,} units at the model's values, "
        f"with the seed {seed}, fitted by the method {fitted[0].method}. "
        f"Replicates left out, having no fit that converged: {count - len(fitted)}."
    )
    table = ValueTable(
        "own-simulation",
        "Bias, spread and the coverage of 95% intervals",
        ["Quantity", "Truth", "Bias", "SD", "Mean SE", "Coverage", "Fits"],
        [[Math(name), *_summary(draws[name], truths[name]), len(draws[name])] for name in names],
        [design, _KEY, *remarks],
        digits=3,
    )
    shown = names[:_MOST_BOXES]
    errors = Boxes("error", shown, [(draws[n][:, 0] - truths[n]).tolist() for n in shown])
    panel = Panel("", [errors], y_label="estimate minus truth", reference=0)
    figure = Plot("own-errors", "The errors of the estimates", [panel], [design], 1)
    return Section("Simulation", [table, figure])


def _replicate(size: int, study_seed: int, keys: Mapping[str, Json], number: int) -> _Outcome:
    model = Model(**keys)
    seed = int(np.random.Generator(np.random.PCG64(study_seed).advance(number)).integers(2**62))
    try:
        fit = model.fit(model.simulate(size, seed=seed))
    except InputError as error:
        return _Outcome({}, remarks=(error.message,))
    assert isinstance(fit, Fit)
    withheld = tuple(f"No estimate of {name}. {why}" for name, why in fit.withheld.items())
    estimates = {
        name: (e.estimate, *(math.nan if x is None else x for x in (e.se, e.lower, e.upper)))
        for name, e in fit.estimates.items()
    }
    return _Outcome(estimates if fit.converged else {}, fit.method, withheld)


def _summary(draws: Floats, truth: float) -> list[Cell]:
    """An estimate with no interval counts as not covering."""
    estimates, errors, lower, upper = draws.T
    if len(draws) < 2:
        return [truth, None, None, None, None]
    reported = errors[np.isfinite(errors)]
    covered = (lower <= truth) & (truth <= upper)
    return [
        truth,
        replicates.mean(estimates - truth),
        replicates.spread(estimates),
        float(reported.mean()) if len(reported) else None,
        None if math.isnan(truth) else replicates.mean(covered.astype(float)),
    ]
