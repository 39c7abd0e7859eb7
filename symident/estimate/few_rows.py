"""Standard errors that a sample has too few rows to give.

An average over one row has no spread, and a row that is fitted exactly has no score. A variance
that is estimated from those would leave that sample's part out.
"""

from collections.abc import Iterator

import numpy as np

from symident.estimate.likelihood.uncertainty import Uncertainty
from symident.law.base import totals_in
from symident.law.quadrature.designs import ORIGIN
from symident.law.quadrature.expectations import region_of
from symident.law.quadrature.likelihood import Likelihood
from symident.law.quadrature.quantities import Numbers, Quantities
from symident.model.expressions import Expr
from symident.model.names import listing
from symident.numerics.arrays import Bools, Floats

NEGLIGIBLE = 0.1
"""The share of a variance that may be left out. A 95% interval then still covers 93.7%."""


def note(names: list[str]) -> str:
    return f"Part of the data has too few different rows to give the error of {listing(names)}."


def understated(top: Uncertainty, asked: Quantities, numbers: Numbers) -> Bools:
    """Mark the quantities whose variance lacks the part of some sample."""
    if not top.objective.likelihood.model.spec.samples:
        return np.zeros(len(numbers.values), bool)
    marked = np.array([_averages_one_value(top, expr) for expr in asked.expressions], bool)
    return marked | _rests_on_exact_fit(top, numbers) if top.is_sandwich else marked


def has_flat_sample(top: Uncertainty) -> bool:
    """Say whether the units of some sample, or of one of its arms, are all alike."""
    return any(own.sum() == 1 for own in _arms(top))


def _arms(top: Uncertainty) -> Iterator[Bools]:
    """Yield the distinct rows of each sample, apart by the levels that it sets."""
    spec, values = top.objective.likelihood.model.spec, top.units.values
    for k, design in enumerate(spec.samples):
        own = values[ORIGIN] == k
        names = [ORIGIN, *(name for name in design.do if spec.nodes[name].levels)]
        keys = np.transpose([values[name] for name in names if name in values])
        yield from ((keys == key).all(axis=1) for key in np.unique(keys[own], axis=0))


def _averages_one_value(top: Uncertainty, expr: Expr) -> bool:
    model, values = top.objective.likelihood.model, top.units.values
    for region, _ in filter(None, (region_of(model, total) for total in totals_in([expr]))):
        own = np.isin(values[ORIGIN], region.samples or values[ORIGIN])
        columns = [values[c][own] for name in region.covariates for c in model.columns(name)]
        if columns and not np.ptp(columns, axis=1).any():
            return True
    return False


def _rests_on_exact_fit(top: Uncertainty, numbers: Numbers) -> Bools:
    """Compare each arm's part of the sandwich with the part that its information gives it."""
    objective, point, units = top.objective, top.point, top.units
    model = objective.likelihood.model
    along = np.nan_to_num(objective.gradients(numbers.gradients, point) @ top.steep)
    weights = along / top.curvatures
    effects, moves = weights @ top.scores, weights @ top.steep.T
    expected: Floats = (weights * along).sum(axis=1)
    marked = np.zeros(len(along), bool)
    for own in (own for own in _arms(top) if own.sum() <= model.size):
        arm = units.take(own)
        centre = np.average(effects[:, own], axis=1, weights=arm.shares)
        shown = (effects[:, own] - centre[:, None]) ** 2 @ arm.shares
        hessian = Likelihood(model, arm).at(point.theta, point.level).hessian
        part = -(moves @ objective.moved(hessian, point.derivative) * moves).sum(axis=1)
        marked |= (shown < 1e-6 * part) & (part > NEGLIGIBLE * expected)
    return marked
