"""Find the maxima of a likelihood: several starts on a coarse rule, then finer rules.

The starts move at random from the first, most of all in what the seen values say nothing about:
the dependence of an indicator on what can be hidden, and the laws around a latent.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from symident.errors import InputError
from symident.estimate import coefficients
from symident.estimate.estimates import CRITICAL
from symident.estimate.likelihood import fractional
from symident.estimate.likelihood.maximization import maximize
from symident.estimate.likelihood.objective import (
    Iterate,
    Objective,
    distance,
    principal_axes,
    tangent,
)
from symident.estimate.likelihood.starts import first_start, mirrored, neutral, refuse_impossible
from symident.law.quadrature.joint import QuadratureLaw
from symident.law.quadrature.likelihood import Likelihood
from symident.numerics import optimize, quadrature
from symident.numerics.arrays import Bools, Floats

REPORTED_GAP = 10.0
"""Of the maxima whose log likelihood is further below the best, only the highest is kept."""

_STARTS, _CHEAP_STARTS = (5, 15), (11, 31)
"""The usual number, and the number if those disagree; for most fits, and for small tables."""
_THOROUGH_STARTS = 61
_FAR = (1.5, 5.0)
"""How far some starts move each coordinate, where a mean is not linear in its parameters."""
_INFLATION = 16.0
"""How far a start moves the logarithm of one scale."""
_CHEAP_ROWS = 300
_SEARCH_UNITS = 10_000
"""Beyond twice as many distinct units, the starts are tried on a random part of them."""
_MOST_MAXIMA = 12
_ROUGH_TIE = 0.01
"""The error that quadrature may leave in a log likelihood."""
_LEVEL, _STATIONARY = 2e-3, 1e-5
"""The curvature and the gradient below which a search cannot tell a top from an inflection."""
_COARSE_ERROR = 0.003
"""The error that a search may leave in the mean log likelihood."""
_SEARCH_LEVELS, _SEARCH_ROWS = (0, 2, 4), 1_000_000
_SETTLED, _TOLERABLE = 0.003, 0.05
"""How far a finer rule may move the estimates, in standard errors: the aim, and the limit."""


def maxima(
    objective: Objective,
    rng: np.random.Generator,
    *,
    em: bool = False,
    thorough: bool = False,
    starts: Sequence[Floats] = (),
) -> list[Iterate]:
    """Return the maxima that were found, the highest first. `starts` replace the usual ones."""
    units = objective.likelihood.units
    small = objective
    if len(units) > 2 * _SEARCH_UNITS and not starts and not em:
        part = Likelihood(objective.likelihood.model, units.resampled(_SEARCH_UNITS, rng))
        small = replace(objective, likelihood=part)
    first, loose = (starts[0], np.zeros(0, bool)) if starts else first_start(small, rng)
    refuse_impossible(objective.likelihood, objective.space.theta(first)[0])
    steps = 0
    if em:
        first, steps = fractional.expectation_maximisation(objective, first, rng)
    points: list[Iterate] = []
    tries = starts or _starts(small, first, loose, rng, points, thorough)

    # A single exact search can go to full precision at once.
    tolerance = small.precision if len(starts) == 1 and not small.is_rough else 1e-9

    def search(u: Floats) -> Iterate | None:
        point = _searched(small, u, [other for other in points if other.converged], tolerance)
        return None if point in points else point

    optimize.multistart(search, tries, runs=points)
    if em:
        points = fractional.trusted(objective, points)
    points = [point for point in points if not small.is_contradicted(point)]
    if not points:
        raise InputError(
            "No parameter values were found at which the known equations hold and the data have a "
            "positive likelihood. Check what is known, and the families against the data."
        )
    # The coarse rule can flatter a point with steep integrands, so a finer one must agree.
    logs = {p: np.fmin(p.log, _finer_log(small, p)) if points[1:] else p.log for p in points}
    top = max(logs.values())
    points.sort(key=lambda point: max(top - logs[point], 1e-8))
    reach = 2 * REPORTED_GAP / small.likelihood.units.total
    if objective.is_rough:
        reach += _COARSE_ERROR
    # A search that is still rising may yet be a rival, if a test would not reject it.
    rising = CRITICAL**2 / 2 * units.squares.sum()
    rivals = (p for p in points[1:] if top - logs[p] < (reach if p.converged else rising))
    near = [points[0], *rivals]
    lower = [p for p in points if p.converged and p not in near]
    kept = _distinct(objective, near) + lower[:1]
    if em and np.abs(kept[0].u - first).max(initial=0) > 0.5:
        fractional.impute(objective, kept[0].u, rng)
    polished = []
    for point in kept:
        above = _past_shoulder(objective, point)
        if above and point is not kept[0]:
            level_place = objective.point(point.u, above.level) or point
            polished.append(replace(level_place, is_shoulder=True))
        else:
            polished.append(_polished(objective, above or point, point.steps + steps))
    # Of maxima that tie, the one from the earliest start comes first.
    heights = {maximum: maximum.log - _doubt(objective, maximum) for maximum in polished}
    best = max(heights.values())
    polished.sort(key=lambda maximum: max(best - heights[maximum], 1e-10))
    if em and not starts and not objective.likelihood.completions.is_exact:
        exact = fractional.by_quadrature(objective)
        fractional.refuse_if_beaten(exact, polished[0], maxima(exact, rng.spawn(1)[0])[0])
    return polished


def _searched(
    objective: Objective, u: Floats, earlier: list[Iterate], tolerance: float
) -> Iterate | None:
    """Search from a start. Where the rule is wrong at the top, start again on a finer one."""
    for level, finer in itertools.zip_longest(_SEARCH_LEVELS, _SEARCH_LEVELS[1:]):
        point = maximize(objective, u, level, tolerance, earlier=earlier)
        if point is None or point in earlier or finer is None or not objective.is_rough:
            break
        too_many = objective.likelihood.completions.count(finer) > _SEARCH_ROWS
        if too_many or abs(_finer_log(objective, point) - point.log) < _COARSE_ERROR:
            break
    return point


def _past_shoulder(objective: Objective, point: Iterate) -> Iterate | None:
    """Return a higher point along the one level direction, if the top is only an inflection.

    A normal outcome's selection on itself has one where the selection vanishes.
    """
    if not point.converged or not objective.likelihood.completions.hidden:
        return None
    level = max(point.level, 1)
    here = objective.point(point.u, level, detail=True)
    if here is None:
        return None
    frame = objective.frame(here)
    curvatures, basis = principal_axes(here, tangent(frame, here.normals))
    if (curvatures < _LEVEL).sum() != 1 or np.linalg.norm(here.gradient @ basis) > _STATIONARY:
        return None
    direction = basis[:, 0]
    held = np.linalg.solve(frame @ frame.T, direction).astype(float)
    across = replace(objective, held=held)
    for step in (0.3, -0.3):
        other = maximize(across, here.u + step * direction, level, 1e-9, settled=True, most=20)
        if other and (other.log - here.log) * objective.likelihood.units.total > _ROUGH_TIE:
            return other
    return None


def _finer_log(objective: Objective, point: Iterate) -> float:
    """Return the mean log likelihood by the next rule, if there is one."""
    can_refine = objective.can_refine(point.level)
    return objective.log(point.theta, point.level + 1) if can_refine else point.log


def _doubt(objective: Objective, point: Iterate) -> float:
    """Return how much of an unsettled maximum's height may be the error of quadrature.

    The far end of a ridge has the steepest integrands, and would win by that error alone.
    """
    if not objective.is_rough or (point.is_accurate and point.converged):
        return 0.0
    change = abs(objective.log(point.theta, max(point.level - 1, 0)) - point.log)
    return float(3 * np.nan_to_num(change) + _ROUGH_TIE / objective.likelihood.units.total)


def _starts(
    objective: Objective,
    first: Floats,
    loose: Bools,
    rng: np.random.Generator,
    points: list[Iterate],
    thorough: bool,
) -> Iterator[Floats]:
    """Yield starts, and more of them if those so far disagree. `points` grows meanwhile."""
    yield first
    model, completions = objective.likelihood.model, objective.likelihood.completions
    families = [name for name in model.spec.distributions if name in model.factors]
    curved = {name for name in families if coefficients.predictors(model, name) is None}
    is_regression = not (curved or completions.hidden or objective.equations or objective.limits)
    if not len(first):
        return
    reach, top = 0.3, points[0] if points and points[0].converged else None
    is_uneven = _weighs_unevenly(model)
    if top and is_regression:
        if is_uneven or not _is_concave(objective, top, families):
            reach, is_uneven = 3.0, True  # Under heavy tails, each cluster can have a maximum.
        elif not thorough:
            return
    if top and is_uneven:
        yield from _inflated(objective, top)
    if top:
        yield from mirrored(objective.space, top.u)
    if not curved.isdisjoint(model.spec.variables):  # Such a mean can have maxima far apart.
        for length in _FAR:
            far = length * rng.choice([-1.0, 1.0], len(first))
            yield from (objective.space.toward(first, move) for move in (far, -far))
    centre = objective.point(first, 0, detail=True) or neutral(objective, rng)
    frame = objective.frame(centre)
    usual, most = _CHEAP_STARTS if completions.count(0) <= _CHEAP_ROWS else _STARTS
    move, tried = np.zeros(len(first)), set[bytes]()
    for count in range(1, _THOROUGH_STARTS if thorough else most):
        logs = [point.log if point.converged else np.inf for point in points]
        if count >= usual and not thorough and logs and np.ptp(logs) < 1e-6:
            return
        wide = count >= _STARTS[0] or not loose.any()
        spread = np.where(loose, 0.5, reach if wide else 0.0)
        if thorough and count % 8 in (7, 0):
            spread *= 2
        move = frame @ (spread * rng.normal(size=len(first))) if count % 2 else -move
        if model.spec.latents and count % 6 == 3:
            yield first_start(objective, rng)[0]
        if thorough and count % 6 == 0:
            yield objective.space.draw(rng)
            continue
        crossed = _crossed(objective, points, frame, tried) if count >= usual else None
        if crossed is not None:
            yield crossed
        yield objective.space.toward(centre.u, move)


def _scales(model: QuadratureLaw) -> set[str]:
    """Return the parameters of families that are in no mean, as a variance is."""
    laws = [law for name, law in model.spec.distributions.items() if name in model.factors]
    in_means = {s.name for law in laws for mean in law.mean for s in mean.free_symbols}
    return set(model.named) - in_means


def _weighs_unevenly(model: QuadratureLaw) -> bool:
    """Say whether groups with their own scales may share a mean, which has a maximum near each."""
    scales, spec = _scales(model), model.spec
    families = [name for name in spec.variables if name in spec.distributions]
    owned = [k for name in families for k in model.owners[name] if model.names[k] not in scales]
    arguments = (a for name in families for a in spec.distributions[name].arguments.values())
    symbols = [{s.name for s in argument.free_symbols} for argument in arguments]
    varies_by_row = any(names & scales and names - model.index.keys() for names in symbols)
    return varies_by_row or bool(scales and len(set(owned)) < len(owned))


def _inflated(objective: Objective, top: Iterate) -> Iterator[Floats]:
    """Yield a start with each scale very large, so that other groups decide a mean they share.

    A scale may be written as a precision. Far too much spread loses less than far too little.
    """
    space, scales = objective.space, _scales(objective.space.model)
    is_scale = space.one_sided | [space.model.names[k] in scales for k in space.free]
    for move in _INFLATION * np.eye(space.size)[is_scale]:
        ends = [space.toward(top.u, move), space.toward(top.u, -move)]
        yield max(ends, key=lambda u: np.fmax(objective.log(space.theta(u)[0], 0), -np.inf))


def _is_concave(objective: Objective, point: Iterate, families: list[str]) -> bool:
    """Say whether each row's log densities are concave on a long chord through a point.

    A scale, such as a variance, is held. That is right only if it is its family's one plain scale.
    """
    model, space, units = objective.likelihood.model, objective.space, objective.likelihood.units
    scales = _scales(model)
    is_scale = space.one_sided & [model.names[k] in scales for k in space.free]
    scales = {model.names[k] for k in itertools.compress(space.free, is_scale)}
    for law in (model.spec.distributions[name] for name in families):
        held = [a for a in law.arguments.values() if scales & {s.name for s in a.free_symbols}]
        if held[1:] or not all(argument.is_Symbol for argument in held):
            return False
    if point.evaluation.scores is None:
        point = objective.point(point.u, point.level, detail=True) or point
    move = objective.frame(point) @ np.random.default_rng(0).uniform(1, 2, space.size) * ~is_scale
    thetas = [space.theta(point.u + share * move)[0] for share in (-1, 0, 1)]
    rows = np.arange(0, len(units), 1 + len(units) // _CHEAP_ROWS)
    values = {name: column[rows] for name, column in units.values.items()}
    for name in families:
        columns = [c for node in (name, *model.parents[name]) for c in model.columns(node)]
        seen = ~np.isnan(sum(values[c] for c in columns))
        cases = {column: numbers[seen] for column, numbers in values.items()}
        left, top, right = (model.log_density([name], t, cases, seen.sum())[0] for t in thetas)
        if not (left + right <= 2 * top + 1e-9).all():
            return False
    return True


def _crossed(
    objective: Objective, points: list[Iterate], frame: Floats, tried: set[bytes]
) -> Floats | None:
    """Return the best point with one indicator, and what it hides, as at another maximum.

    Each of several indicators can have two explanations, which random starts seldom all get right.
    """
    model, best = objective.likelihood.model, max(points, key=lambda point: point.log, default=None)
    indicators = [name for name in model.spec.indicators if name in model.factors]
    if best is None or len(indicators) < 2:
        return None
    options = []
    for name in indicators:
        nodes = (name, *model.spec.nodes[name].indicates)
        swapped = np.isin(objective.space.free, [k for node in nodes for k in model.owners[node]])
        for other in points:
            u: Floats = np.where(swapped, other.u, best.u)
            apart = min(distance(frame, u, point.u) for point in points)
            if other.converged and apart > 0.3 and u.tobytes() not in tried:
                options.append((other.log, u))
    if not options:
        return None
    u = max(options, key=lambda option: option[0])[1]
    tried.add(u.tobytes())
    return u


def _distinct(objective: Objective, points: list[Iterate]) -> list[Iterate]:
    """Drop a point if an earlier one is as high and has the same named values."""
    kept: list[tuple[Iterate, Floats]] = []
    for point in points:
        shown = objective.likelihood.model.shown(point.theta)[0]
        level = (values for other, values in kept if abs(other.log - point.log) < 1e-7)
        if not any(np.allclose(values, shown, rtol=1e-3, atol=1e-5) for values in level):
            kept.append((point, shown))
    return [point for point, _ in kept[:_MOST_MAXIMA]]


def _polished(objective: Objective, start: Iterate, steps: int) -> Iterate:
    """Maximise on finer rules until the next one would change nothing that is printed."""
    point = replace(start, steps=steps)
    for level in range(max(start.level, 1), quadrature.FINEST + 1):
        top = maximize(objective, start.u, level, objective.precision, settled=True)
        if top is None:
            break
        steps += top.steps
        point = replace(top, steps=steps)
        if not objective.is_rough:
            return point
        can_refine = objective.can_refine(level)
        check = objective.point(point.u, level + 1 if can_refine else level - 1, detail=True)
        if check is None:
            break
        is_right = abs(check.log - point.log) < _COARSE_ERROR
        if not point.converged and (is_right or not can_refine):
            return replace(point, is_accurate=is_right)
        shift, change = _disagreement(objective, point, check)
        if not can_refine:
            return replace(point, is_accurate=shift < _TOLERABLE and change < 10 * _ROUGH_TIE)
        if point.converged and shift < _SETTLED and change < _ROUGH_TIE:
            return replace(check, converged=True, steps=steps)
        if is_right:  # Otherwise this search followed the rule's error, and the next starts over.
            start = point
    return replace(point, is_accurate=False)


def _disagreement(objective: Objective, point: Iterate, check: Iterate) -> tuple[float, float]:
    """Return how far another rule moves the top, in standard errors, and its log likelihood."""
    size = min(max(objective.likelihood.units.total, 1e3), 1e5)
    curvatures, basis = principal_axes(check, tangent(objective.frame(check), check.normals))
    change = check.evaluation.gradient - point.evaluation.gradient
    gradients = objective.gradients(change, check) @ basis
    shift = np.sqrt(size * gradients @ (gradients / np.maximum(np.abs(curvatures), 1e-6)))
    return float(shift), size * abs(check.log - point.log)
