"""The Fisher information of the observed law, as standard errors to expect.

This is floating point, and decides nothing: it is reported only where the rank is proved full. The
points of a quadrature over the whole law stand for an endless sample. With what their indicators
hide taken out, the information is the mean square of their scores in the likelihood.
"""

from collections.abc import Sequence

import numpy as np
import sympy

from symident import budget
from symident.algebra import analytic
from symident.errors import UnsettledError
from symident.law.closed_form.domain import Values
from symident.law.closed_form.joint import ClosedFormLaw
from symident.law.quadrature import sampling
from symident.law.quadrature.completions import Completions
from symident.law.quadrature.joint import QuadratureLaw, numeric
from symident.law.quadrature.likelihood import Likelihood, Units
from symident.model.functions import symbol
from symident.numerics.arrays import Columns, Floats

_FINEST = 3
_MOST_UNITS, _MOST_ROWS = 10_000, 300_000
"""A finer level of quadrature is taken while the units, and their completions, stay this few."""
_LARGEST_GRID, _DRAWS = 2_000_000, 100_000
_TOO_MANY_ROWS = 30_000_000
_NEGLIGIBLE = 1e-30


def standard_errors(
    joint: ClosedFormLaw, values: Values, unknown: Sequence[sympy.Symbol], sample_size: int
) -> dict[str, float]:
    """Return the standard errors of the maximum likelihood estimates, to three digits.

    Each node must have a family or a table. Parameters that are not `unknown` are taken as known.
    """
    model = numeric(joint.spec)
    theta = model.vector(joint.in_floats(values))
    formulas = [symbol(name).xreplace(joint.fixed) for name in model.names]
    gradients = [[analytic.ball(f.diff(s).xreplace(values)) for s in unknown] for f in formulas]
    with np.errstate(all="ignore"):
        jacobian = np.linalg.solve(model.shown(theta)[1], np.array(gradients, dtype=float))
        total = jacobian.T @ information(model, theta) @ jacobian
    scale = np.sqrt(np.diag(total))
    is_regular = np.isfinite(total).all() and scale.all()
    if not is_regular or np.linalg.cond(total / np.outer(scale, scale)) > 1e12:
        raise UnsettledError("The information is too near singular here to give standard errors.")
    errors = np.sqrt(np.diag(np.linalg.inv(total)) / sample_size)
    return {
        s.name: float(f"{error:.3g}") for s, error in zip(unknown, errors.tolist(), strict=True)
    }


def information(model: QuadratureLaw, theta: Floats) -> Floats:
    """Return the information in one unit of the observed law."""
    total = np.zeros((model.size, model.size))
    for values, weights in budget.track("Integrating the information", _population(model, theta)):
        kept = weights > _NEGLIGIBLE
        shown = sampling.hidden(model, {c: x[kept] for c, x in values.items()})
        shares = weights[kept]
        units = Units(shown, shares, shares**2, shares, np.flatnonzero(kept), False).merged()
        completions = Likelihood(model, units).completions
        for completed in completions.at(theta, _level(completions, _MOST_ROWS)):
            scores = completed.mean(completed.scores())
            total += (scores * units.shares[completed.rows.units]) @ scores.T
    return total


def _population(model: QuadratureLaw, theta: Floats) -> list[tuple[Columns, Floats]]:
    """Return weighted units that stand for the whole law: a grid, or else a random sample."""
    every = sympy.Add(*(symbol(c) for name in model.nodes for c in model.columns(name)))
    active = {name: np.ones(1, bool) for name in model.nodes}
    whole = Completions(model, {}, active, 1, integrand=every)
    if whole.count(0) > _LARGEST_GRID:
        drawn = sampling.draw(model, theta, _DRAWS, np.random.default_rng(0))
        return [(drawn, np.full(_DRAWS, 1 / _DRAWS))]
    parts = whole.at(theta, _level(whole, _MOST_UNITS), gradients=False)
    return [(part.rows.values, np.exp(part.log)) for part in parts]


def _level(completions: Completions, most_rows: int) -> int:
    if completions.count(0) > _TOO_MANY_ROWS:
        raise UnsettledError(
            "A pattern hides too many continuous values for the information to be integrated."
        )
    return max(k for k in range(_FINEST + 1) if k == 0 or completions.count(k) <= most_rows)
