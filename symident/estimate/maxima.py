"""Find the maxima of a likelihood: several starts on a coarse rule, then finer rules.

The starts move at random from the first, most of all in what the seen values say nothing about:
the dependence of an indicator on what can be hidden, and the laws around a latent.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from symident import budget
from symident.errors import InputError
from symident.estimate import fractional, quadrature
from symident.estimate.climbing import Point, Problem, climb, tangent
from symident.estimate.completions import MAX_ROWS
from symident.estimate.derivatives import Array
from symident.estimate.likelihood import Likelihood
from symident.estimate.starts import first_start, neutral

REPORTED_GAP = 10.0
"""A maximum whose log likelihood is further below the best is passed over."""

_STARTS, _CHEAP_STARTS = (5, 15), (11, 31)
"""The usual number, and the number if those disagree; for most fits, and for small tables."""
_THOROUGH_STARTS = 61
_CHEAP_ROWS = 300
_SEARCH_UNITS = 10_000
"""Beyond twice as many distinct units, the starts are tried on a random part of them."""
_MOST_MAXIMA = 12
_ROUGH_TIE = 0.01
"""The error that quadrature may leave in a log likelihood."""


@dataclass(frozen=True, eq=False)
class Maximum:
    point: Point
    is_accurate: bool
    """Whether a finer rule of quadrature gave the same answer."""


def maxima(
    problem: Problem,
    rng: np.random.Generator,
    *,
    em: bool = False,
    thorough: bool = False,
    starts: Sequence[Array] = (),
) -> list[Maximum]:
    """Return the maxima that were found, the highest first. `starts` replace the usual ones."""
    units = problem.likelihood.units
    small = problem
    if len(units) > 2 * _SEARCH_UNITS and not starts and not em:
        part = Likelihood(problem.likelihood.model, units.resampled(_SEARCH_UNITS, rng))
        small = Problem(part, problem.space, problem.equations)
    first, loose = (starts[0], None) if starts else first_start(small, rng)
    steps = 0
    if em:
        first, steps = fractional.expectation_maximisation(problem, first, rng)
    found: list[Point] = []
    tries = starts or _starts(small, first, loose, rng, found, thorough)
    for u in tries:
        budget.check()
        point = climb(small, u, 0, 1e-9, found=[p for p in found if p.converged])
        if point is not None and all(point is not other for other in found):
            found.append(point)
    if em:
        found = fractional.trusted(problem, found)
    if not found:
        raise InputError(
            "No parameter values were found at which the known equations hold and the data have a "
            "positive likelihood. Check the equations, and the families against the data."
        )
    # The coarse rule can flatter a point with steep integrands, so a finer one must agree.
    logs = {point: point.log for point in found}
    if small.is_rough and len(found) > 1 and small.likelihood.completions.count(1) <= MAX_ROWS:
        logs = {p: np.fmin(p.log, small.likelihood.at(p.theta, 1).value) for p in found}
    top = max(logs.values())
    found.sort(key=lambda point: max(top - logs[point], 1e-8))
    reach = 2 * REPORTED_GAP / small.likelihood.units.total + 0.003 * problem.is_rough
    kept = [found[0], *(p for p in found[1:] if p.converged and top - logs[p] < reach)]
    kept = _distinct(problem, kept)
    if em and np.abs(kept[0].u - first).max(initial=0) > 0.5:
        fractional.impute(problem, kept[0].u, rng)
    polished = [_polished(problem, replace(p, steps=p.steps + steps)) for p in kept]
    # Of maxima that tie, the one from the earliest start comes first.
    heights = {own: own.point.log - _doubt(problem, own) for own in polished}
    best = max(heights.values())
    return sorted(polished, key=lambda own: max(best - heights[own], 1e-10))


def _doubt(problem: Problem, maximum: Maximum) -> float:
    """Return how much of an unsettled maximum's height may be the error of quadrature.

    The far end of a ridge has the steepest integrands, and would win by that error alone.
    """
    point, likelihood = maximum.point, problem.likelihood
    if not problem.is_rough or (maximum.is_accurate and point.converged):
        return 0.0
    change = abs(likelihood.at(point.theta, max(point.level - 1, 0)).value - point.log)
    return float(3 * np.nan_to_num(change) + _ROUGH_TIE / likelihood.units.total)


def _starts(
    problem: Problem,
    first: Array,
    loose: Array,
    rng: np.random.Generator,
    found: list[Point],
    thorough: bool,
) -> Iterator[Array]:
    """Yield starts, and more of them if those so far disagree. `found` grows meanwhile."""
    yield first
    completions = problem.likelihood.completions
    nodes = problem.likelihood.model.spec.nodes.values()
    # Regressions and tables, with nothing to sum over, have one maximum.
    plain = all("~" in node.family or not (node.family and node.parents) for node in nodes)
    plain &= not (thorough or completions.hidden or problem.equations)
    if not len(first) or (plain and found and found[0].converged):
        return
    centre = problem.point(first, 0, detail=True) or neutral(problem, rng)
    frame = problem.frame(centre)
    usual, most = _CHEAP_STARTS if completions.count(0) <= _CHEAP_ROWS else _STARTS
    move, tried = np.zeros(len(first)), set[bytes]()
    for count in range(1, _THOROUGH_STARTS if thorough else most):
        logs = [point.log if point.converged else np.inf for point in found]
        if count >= usual and not thorough and logs and np.ptp(logs) < 1e-6:
            return
        wide = count >= _STARTS[0] or not loose.any()
        spread = np.where(loose, 0.5, 0.3 * wide) * (2 if thorough and count % 8 in (7, 0) else 1)
        move = frame @ (spread * rng.normal(size=len(first))) if count % 2 else -move
        if problem.likelihood.model.spec.latents and count % 6 == 3:
            yield first_start(problem, rng)[0]
        if thorough and count % 6 == 0:
            yield problem.space.draw(rng)
            continue
        if count >= usual and (crossed := _crossed(problem, found, frame, tried)) is not None:
            yield crossed
        inside = (u for k in range(8) if problem.space.is_inside(u := centre.u + move / 2**k))
        yield next(inside, centre.u)


def _crossed(problem: Problem, found: list[Point], frame: Array, tried: set[bytes]) -> Array | None:
    """Return the best point with one indicator, and what it hides, as at another maximum.

    Each of several indicators can have two explanations, which random starts seldom all get right.
    """
    model, best = problem.likelihood.model, max(found, key=lambda point: point.log, default=None)
    indicators = [name for name in model.spec.indicators if name in model.factors]
    if best is None or len(indicators) < 2:
        return None
    options = []
    for name in indicators:
        nodes = (name, *model.spec.nodes[name].hides)
        own = np.isin(problem.space.free, [k for node in nodes for k in model.owners[node]])
        for other in found:
            u: Array = np.where(own, other.u, best.u)
            apart = min(np.linalg.norm(np.linalg.solve(frame, u - point.u)) for point in found)
            if other.converged and apart > 0.3 and u.tobytes() not in tried:
                options.append((other.log, u))
    if not options:
        return None
    u = max(options, key=lambda option: option[0])[1]
    tried.add(u.tobytes())
    return u


def _distinct(problem: Problem, points: list[Point]) -> list[Point]:
    """Drop a point if an earlier one is as high and has the same named values."""
    kept: list[tuple[Point, Array]] = []
    for point in points:
        shown = problem.likelihood.model.shown(point.theta)[0]
        level = (own for other, own in kept if abs(other.log - point.log) < 1e-7)
        if not any(np.allclose(own, shown, rtol=1e-3, atol=1e-5) for own in level):
            kept.append((point, shown))
    return [point for point, _ in kept[:_MOST_MAXIMA]]


def _polished(problem: Problem, point: Point) -> Maximum:
    """Climb on finer rules until the next one would change nothing that is printed."""
    completions, size = problem.likelihood.completions, problem.likelihood.units.total
    steps, size = point.steps, min(max(size, 1e3), 1e5)
    exact = not problem.is_rough
    for level in range(1, quadrature.FINEST + 1):
        finer = climb(problem, point.u, level, 1e-13 if exact else 1e-11, settled=True)
        if finer is None:
            break
        point, steps = finer, steps + finer.steps
        if exact or not point.converged:
            return Maximum(replace(point, steps=steps), True)
        if level == quadrature.FINEST or completions.count(level + 1) > MAX_ROWS:
            break
        check = problem.point(point.u, level + 1, detail=True)
        if check is None:
            break
        basis = tangent(problem.frame(check), check.normals)
        bends, axes = np.linalg.eigh(-basis.T @ check.hessian @ basis)
        change = check.evaluation.gradient - point.evaluation.gradient
        slopes = (change[problem.space.free] * check.slope) @ basis @ axes
        shift = size * slopes @ (slopes / np.maximum(np.abs(bends), 1e-6))
        if shift < 1e-5 and size * abs(check.log - point.log) < _ROUGH_TIE:
            return Maximum(replace(check, converged=True, steps=steps), True)
    return Maximum(replace(point, steps=steps), False)
