"""The Fisher information of the observed law, as standard errors to expect.

This is floating point, and decides nothing: it is reported only where the rank is proved full. The
points of a quadrature over the whole law stand for an endless sample. With what their indicators
hide taken out, the information is the mean square of their scores in the likelihood. Each of
several samples has the whole size, in even arms, and its information adds to the others'.
"""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
import sympy

from symident import budget
from symident.algebra import analytic
from symident.errors import UnsettledError
from symident.law.closed_form.domain import Values
from symident.law.closed_form.joint import ClosedFormLaw
from symident.law.quadrature import designs, sampling
from symident.law.quadrature.completions import Completions
from symident.law.quadrature.joint import QuadratureLaw, numeric, obstacle
from symident.law.quadrature.likelihood import Likelihood, Units
from symident.model.functions import symbol
from symident.model.query_reader import read_knowledge
from symident.model.spec import SampleDesign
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
    knowledge = read_knowledge(joint.spec)
    if knowledge.restrictions or knowledge.outlines:
        raise UnsettledError("Standard errors need all that is known to be parameters.")
    if reason := obstacle(joint.spec):
        raise UnsettledError(f"Standard errors need a likelihood, and {reason}.")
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
    """Return the information in one unit of the observed law, or in one of each sample."""
    total = np.zeros((model.size, model.size))
    parts = [*_samples(model, theta)] if model.spec.samples else _population(model, theta, {})
    for values, weights in budget.track("Integrating the information", parts):
        kept = weights > _NEGLIGIBLE
        shown = sampling.hidden(model, {c: x[kept] for c, x in values.items()})
        shares = weights[kept]
        units = Units(shown, shares, shares**2, shares, np.flatnonzero(kept), False).merged()
        likelihood = Likelihood(model, units)
        scores = likelihood.scores(theta, _level(likelihood.completions, _MOST_ROWS))
        total += (scores * units.shares) @ scores.T
    return total


def _samples(model: QuadratureLaw, theta: Floats) -> Iterator[tuple[Columns, Floats]]:
    """Yield weighted units that stand for one unit of each sample."""
    for k, design in enumerate(model.spec.samples):
        arms, selection = _arms(model, design), model.spec.selection(design).items()
        for arm in arms:
            parts = []
            for values, weights in _population(model, theta, arm):
                for name, level in selection:
                    weights = weights * (values[name] == level)
                parts.append(({**values, designs.ORIGIN: np.full(len(weights), k)}, weights))
            if not (chance := sum(weights.sum() for _, weights in parts)) > 0:
                raise UnsettledError(f"Sample {design.name} has no units at these values.")
            yield from ((x, weights / chance / len(arms)) for x, weights in parts if weights.any())


def _arms(model: QuadratureLaw, design: SampleDesign) -> list[dict[str, float]]:
    for name in (name for name in design.do if model.factors[name].kind):
        raise UnsettledError(f"Standard errors depend on the values that {name} is set to.")
    columns = [column for name in design.do for column in model.columns(name)]
    points = itertools.product(*(model.factors[name].points.tolist() for name in design.do))
    return [dict(zip(columns, itertools.chain(*point), strict=True)) for point in points]


def _population(
    model: QuadratureLaw, theta: Floats, do: dict[str, float]
) -> list[tuple[Columns, Floats]]:
    """Return weighted units that stand for the whole law: a grid, or else a random sample."""
    every = sympy.Add(*(symbol(c) for name in model.nodes for c in model.columns(name)))
    active = {name: np.ones(1, bool) for name in model.nodes if model.columns(name)[0] not in do}
    whole = Completions(
        model, {c: np.full(1, x) for c, x in do.items()}, active, 1, integrand=every
    )
    if whole.count(0) > _LARGEST_GRID:
        given = {column: np.full(_DRAWS, x) for column, x in do.items()}
        drawn = sampling.draw(model, theta, _DRAWS, np.random.default_rng(0), given)
        return [(drawn, np.full(_DRAWS, 1 / _DRAWS))]
    parts = whole.at(theta, _level(whole, _MOST_UNITS), gradients=False)
    return [(part.rows.values, np.exp(part.log)) for part in parts]


def _level(completions: Completions, most_rows: int) -> int:
    if completions.count(0) > _TOO_MANY_ROWS:
        raise UnsettledError(
            "A pattern hides too many continuous values for the information to be integrated."
        )
    return max(k for k in range(_FINEST + 1) if k == 0 or completions.count(k) <= most_rows)
