"""Test a fitted model against the data.

Where the data are a table that is not sparse, the test is the likelihood ratio against the
saturated law, and its degrees of freedom are the free cells less the model's rank. Elsewhere it
compares the frequencies of some events, in the data and in data simulated from the fit. Their
differences are regressed on the scores, which allows for the estimated parameters (Newey 1985;
Tauchen 1985), and their variance includes that of the simulation.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import special

from symident.data.several import view
from symident.estimate.estimates import GoodnessOfFit
from symident.estimate.likelihood import starts
from symident.estimate.likelihood.objective import tangent
from symident.estimate.likelihood.uncertainty import Uncertainty
from symident.law.quadrature import sampling
from symident.law.quadrature.completions import distinct
from symident.law.quadrature.designs import ORIGIN, rows_under
from symident.law.quadrature.joint import QuadratureLaw
from symident.law.quadrature.likelihood import Likelihood, Units
from symident.model import independence
from symident.model.spec import Spec
from symident.numerics.arrays import Bools, Columns, Floats, Ints

MAX_CELLS = 20_000
MAX_UNITS = 2_000_000

_SIMULATED, _MOST_COPIES = 100_000, 10
_MOST_EVENTS, _UNITS_PER_EVENT, _RAREST = 40, 25, 20


def goodness_of_fit(uncertainty: Uncertainty, rng: np.random.Generator) -> GoodnessOfFit | None:
    """Return None where the model is saturated and fits, or where no test applies."""
    units, model = uncertainty.units, uncertainty.objective.likelihood.model
    cells = _cells(model)
    if cells is not None:
        if model.has_zeros or model.spec.samples:
            cells = cells.take(~Likelihood(model, cells).impossible(uncertainty.point.theta))
        df = len(cells) - len(np.unique(_arms(model, cells))) - _rank(uncertainty, cells, rng)
        arms = _arms(model, units)
        saturated = units.shares / np.bincount(arms, units.shares)[arms]
        gap = float(units.shares @ np.log(saturated)) - uncertainty.point.log
        statistic = max(2 * units.total * gap, 0.0)
        if not df:
            return None if gap < 1e-9 or units.is_weighted else GoodnessOfFit(statistic, 0, None)
        if not units.is_weighted and units.total >= 5 * len(cells):
            return GoodnessOfFit(statistic, df, float(special.chdtrc(df, statistic)))
    return None if model.spec.samples else _moments(uncertainty, rng)


def _arms(model: QuadratureLaw, units: Units) -> Ints:
    """Number the sets of units whose size is fixed: each sample, at each value of its `do`."""
    if not model.spec.samples:
        return np.zeros(len(units), int)
    keys = [units.values[ORIGIN]]
    for name, rows in rows_under(model.spec, units.values).items():
        keys += [np.where(rows, units.values[c], np.nan) for c in model.columns(name)]
    return distinct(keys, len(units))[1]


def _cells(model: QuadratureLaw) -> Units | None:
    """Return every observation that monotone dropout allows, if they are few."""
    spec, factors = model.spec, model.factors
    if model.unrestricted or any(factors[name].kind for name in spec.variables):
        return None
    rows: list[dict[str, float]] = []
    for k, design in enumerate(spec.samples):
        given = spec.selection(design)
        own = _observations(model, view(spec, design))
        own = [row for row in own if all(row.get(n, x) == x for n, x in given.items())]
        if not own:
            return None
        rows += [row | given | {ORIGIN: k} for row in own]
    rows = rows or _observations(model, spec)
    if not 0 < len(rows) <= MAX_CELLS:
        return None
    ones = np.ones(len(rows))
    columns = [c for name in (*spec.variables, *spec.indicators) for c in model.columns(name)]
    columns += [ORIGIN] if spec.samples else []
    values = {c: np.array([row.get(c, np.nan) for row in rows], float) for c in columns}
    return Units(values, ones / len(rows), ones, ones, ones.astype(int), False)


def _observations(model: QuadratureLaw, spec: Spec) -> list[dict[str, float]]:
    """List what the variables and indicators of `spec` can show, or nothing if that is too much."""
    factors = model.factors
    rows: list[dict[str, float]] = [{}]
    for group in (*spec.indicators, *(v for v in spec.variables if v not in spec.indicator_of)):
        node = spec.nodes[group]
        names = node.indicates or (group,)
        if math.prod(len(factors[name].points) for name in names) > MAX_CELLS:
            return []
        columns = [column for name in names for column in model.columns(name)]
        points = itertools.product(*(factors[name].points for name in names))
        flag = {group: float(node.seen)} if node.indicates else {}
        seen = [dict(zip(columns, np.concatenate(p), strict=True)) | flag for p in points]
        unseen = [dict.fromkeys(columns, np.nan) | {group: 1.0 - node.seen}] * len(flag)
        if len(rows) * len(seen) > MAX_CELLS and group not in spec.with_zeros:
            return []
        is_forced = (any(row[rule.parent] == rule.when for rule in node.forced) for row in rows)
        options = zip(rows, (unseen if each else seen + unseen for each in is_forced), strict=True)
        wider = (row | choice for row, choices in options for choice in choices)
        rows = list(itertools.islice(wider, MAX_CELLS + 1))
        if len(rows) > MAX_CELLS:
            return []
    return rows


def _rank(uncertainty: Uncertainty, cells: Units, rng: np.random.Generator) -> int:
    """Return the model's dimension: at the fit if that is regular, else at a random law."""
    fitted, regular = uncertainty.objective, len(uncertainty.curvatures)
    if not uncertainty.flat.size and not uncertainty.edges:
        return regular
    likelihood = Likelihood(fitted.likelihood.model, cells)
    objective = replace(fitted, likelihood=likelihood, limits=None)
    centre = starts.neutral(objective, rng)
    frame = objective.frame(centre)
    for size in 0.3 / 2.0 ** np.arange(8):
        u = objective.restored(centre.u + size * frame @ rng.normal(size=len(frame)), frame)
        point = None if u is None else objective.point(u, 2, detail=True)
        if point:
            scores = objective.scores(point, tangent(frame, point.normals))
            sizes = np.linalg.svd(scores.T, compute_uv=False)
            least = 1e-10 if objective.likelihood.completions.is_exact else 1e-6
            return max(regular, int((sizes > least * sizes.max(initial=0)).sum()))
    return regular


def _moments(uncertainty: Uncertainty, rng: np.random.Generator) -> GoodnessOfFit | None:
    units, model = uncertainty.units, uncertainty.objective.likelihood.model
    given = independence.closure(model.parents, model.unrestricted)
    hidden = {*model.spec.indicator_of, *model.spec.latents}
    if (units.counts % 1).any() or units.total > MAX_UNITS or given & hidden:
        return None
    which = np.repeat(np.arange(len(units)), units.counts.astype(int))
    size, copies = len(which), min(max(_SIMULATED // len(which), 1), _MOST_COPIES)
    seen = {column: numbers[which] for column, numbers in units.values.items()}
    kept = {c: np.tile(seen[c], copies) for name in given for c in model.columns(name)}
    drawn = sampling.draw(model, uncertainty.point.theta, size * copies, rng, kept)
    drawn = sampling.hidden(model, drawn)
    most = min(_MOST_EVENTS, size // _UNITS_PER_EVENT, max(8, 8_000_000 // size))
    differences: list[Floats] = []
    both = {column: np.r_[seen[column], drawn[column]] for column in drawn if column in seen}
    for event in _events(model, both, size, given):
        if len(differences) == most:
            break
        expected = event[size:].reshape(copies, size).mean(axis=0)
        if _RAREST <= expected.sum() <= size - _RAREST:
            differences.append(event[:size] - expected)
    if not differences:
        return None
    shares = (units.shares / units.counts)[which]
    moments, scores = np.array(differences), uncertainty.scores[:, which]
    fitting = np.linalg.pinv((scores * shares) @ scores.T, hermitian=True) @ (scores * shares)
    mean, leverage = moments @ shares, (scores * fitting).sum(axis=0)
    # Each residual is as if its unit had been left out of the regression.
    residuals = moments - moments @ fitting.T @ scores - mean[:, None]
    residuals *= shares / (1 - leverage.clip(max=0.9))
    sizes, axes = np.linalg.eigh(residuals @ residuals.T)
    live = sizes > 1e-9 * sizes[-1]
    statistic, df = float(((mean @ axes[:, live]) ** 2 / sizes[live]).sum()), int(live.sum())
    spare = size - df
    if not df or len(scores) + df > size / 2:
        return None
    # As Hotelling's statistic, it has an F law, which matters in small samples.
    p_value = special.fdtrc(df, spare, statistic * spare / (df * size))
    return GoodnessOfFit(statistic, df, float(p_value), "simulated moments")


def _events(model: QuadratureLaw, rows: Columns, size: int, given: set[str]) -> Iterator[Bools]:
    """Yield events on one column, then on two. A missing value is in no event.

    The first `size` rows are the data. The rest are simulated, and set the cuts.
    """
    spec = model.spec
    names = [*reversed(spec.variables), *spec.indicators]
    columns = {c: name for name in names for c in model.columns(name)}
    halves, tails = {}, {}
    for column, name in columns.items():
        x = rows[column]
        values = x[size:][~np.isnan(x[size:])]
        if not len(values):
            continue
        cuts = np.quantile(values, [0.08, 0.25, 0.5, 0.75, 0.92], method="lower")
        low, middle, high = cuts[1:4]
        halves[column] = x > (middle if middle < values.max() else middle - 0.5)
        if low < middle < high:
            tails[column] = (x <= low) | (x > high)
        if name not in given:
            levels = np.unique(values) if len(spec.nodes[name].levels) in range(2, 7) else cuts
            yield from (x > cut for cut in np.unique(levels) if cut < values.max())
    for one, other in itertools.combinations(halves, 2):
        a, b = columns[one], columns[other]
        if {a, b} <= given or spec.indicator_of.get(a) == b:
            continue
        yield halves[one] & halves[other]
        for first, second in ((one, other), (other, one)):
            if first in tails:
                yield tails[first] & halves[second]
        if one in tails and other in tails:
            yield tails[one] & tails[other]
