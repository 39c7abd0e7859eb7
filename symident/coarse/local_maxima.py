"""Local searches over a stratum, for the face-value likelihood or the unrestricted profile.

Both objectives are minus a log-likelihood per observation, as a function of the law, with its
gradient. The search is sequential quadratic programming, which can stop on a boundary.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache, partial

import numpy as np

from symident.coarse import flows
from symident.coarse.concave import FaceValue
from symident.coarse.data import Data
from symident.coarse.strata import SLACK, Stratum
from symident.numerics import optimize
from symident.numerics.arrays import Floats, Ints
from symident.numerics.optimize import Equations, Objective

TIE = 1e-11
"""Log-likelihoods per observation that are this close count as equal."""

_FLOOR = 1e-18


@dataclass(frozen=True, eq=False)
class LocalMaximum:
    """Where a search ended."""

    stratum: Stratum
    point: Floats
    law: Floats
    loss: float
    flat: bool = False


def unrestricted_loss(data: Data) -> Objective:
    """The least divergence from a completion of the data to the law. It is 0 on the polytope."""
    counts = flows.integers(data.counts)[0]
    total = sum(counts)

    def loss(p: Floats) -> tuple[float, Floats]:
        weights = [int(x / _FLOOR) + 1 for x in np.clip(p, 0, 1e6).tolist()]
        value, gradient = 0.0, np.zeros(len(p))
        for sets, states in flows.blocks(data.sets, counts, weights):
            share = sum(counts[u] for u in sets) / total
            rate = share / (_FLOOR * sum(weights[w] for w in states))
            value += share * math.log(rate)
            gradient[states] = -rate
        # A step past a zero must gain nothing by the clipping, or the search stalls outside.
        return value + float(np.maximum(gradient, -1e3) @ np.minimum(p, 0)), gradient

    return loss


def starts(stratum: Stratum, face_value: FaceValue, count: int) -> list[Floats]:
    """Return the stratum's likeliest samples, and as many others."""
    points, values = stratum.samples
    if not len(points):
        return [np.clip(np.zeros(len(stratum.free)), stratum.low, stratum.high)]
    heights = face_value.log(values[:, : len(stratum.law)].T)
    best = np.argsort(-heights, kind="stable")[: (count + 1) // 2].tolist()
    return list(points[list(dict.fromkeys([*best, *range(len(points))]))[:count]])


def search(
    stratum: Stratum, objective: Objective, points: Iterable[Floats], least: float
) -> list[LocalMaximum]:
    """Search from each point, or until the loss is the `least` possible. The best comes first."""

    def is_enough(maxima: list[LocalMaximum], _: int) -> bool:
        return bool(maxima) and maxima[-1].loss < least + TIE

    with np.errstate(all="ignore"):
        maxima = optimize.multistart(partial(_from_start, stratum, objective), points, is_enough)
    return sorted(maxima, key=lambda maximum: maximum.loss)


@np.errstate(all="ignore")
def polish(maximum: LocalMaximum, objective: Objective) -> LocalMaximum:
    """Solve for a zero gradient in the parameters off their ends. Mark a top that is flat."""
    stratum, point = maximum.stratum, maximum.point
    scale = _scale(stratum, point)
    room = np.minimum(point - stratum.low, stratum.high - point)
    ends = np.where(point - stratum.low == room, stratum.low, stratum.high)

    def is_off_its_end(k: int) -> bool:
        """The chance of a rare event is near its end, yet much likelier than the end itself."""
        if room[k] > 1e-7 * scale[k]:
            return True
        at_end = _scored(stratum, objective, np.where(np.arange(len(point)) == k, ends, point))
        return at_end is not None and at_end.loss > maximum.loss + TIE

    moving = list(filter(is_off_its_end, range(len(point))))
    if not moving or (stratum.evaluate(point)[stratum.binding] < 1e-7).any():
        return maximum
    units = np.minimum(scale, np.sqrt(room * scale))
    axes = np.diag(units)[moving]

    def gradient(move: Floats) -> Floats:
        moved, size = point + move @ axes, len(stratum.law)
        in_law = objective(stratum.evaluate(moved)[:size])[1]
        return np.asarray(axes @ (in_law @ stratum.jacobian(moved)[:size]))

    steps = np.diag(1e-5 * np.minimum(scale, room)[moving] / units[moving])
    hessian = np.array([(gradient(h) - gradient(-h)) / (2 * h.sum()) for h in steps])
    if not np.isfinite(hessian).all():
        return maximum
    if np.linalg.eigvalsh(hessian)[0] < 1e-8:
        return replace(maximum, flat=True)
    equations = Equations(gradient, lambda _: hessian)
    move = optimize.least_squares(equations, np.zeros(len(moving)), steps=6)
    better = _scored(stratum, objective, np.clip(point + move @ axes, stratum.low, stratum.high))
    return better if better and better.loss < maximum.loss + 1e-14 else maximum


def _from_start(stratum: Stratum, objective: Objective, start: Floats) -> LocalMaximum | None:
    """Search again with each constraint that was broken, and wherever the search stalled."""
    best = _scored(stratum, objective, start)
    if not stratum.free:
        return best
    point, binding = start, stratum.binding
    for _ in range(4):
        end, converged = _minimize(stratum, objective, point, binding)
        maximum = _scored(stratum, objective, end)
        if maximum is None:
            more = np.union1d(binding, np.flatnonzero(stratum.evaluate(end) < -SLACK))
            if len(more) > len(binding):
                binding = more
                continue
            if best is None:
                break
            maximum, converged = _pulled_back(best, objective, end), False
        if best is None or maximum.loss < best.loss:
            best = maximum
        if converged and maximum is best:
            break
        # A stalled search starts afresh a little way back, where the gradient is milder.
        point = 0.99 * best.point + 0.01 * start
    return best


def _pulled_back(inside: LocalMaximum, objective: Objective, outside: Floats) -> LocalMaximum:
    """Return the last point of the model on the way to where a search left it."""

    def at(share: float) -> LocalMaximum | None:
        point = inside.point + share * (outside - inside.point)
        return _scored(inside.stratum, objective, point, slack=0) if share > 0 else inside

    edge = optimize.scalar_root(lambda share: 1 if at(share) else -1, 0, 1)
    return at(edge - 2e-12) or inside


def _minimize(
    stratum: Stratum, objective: Objective, start: Floats, binding: Ints
) -> tuple[Floats, bool]:
    size, scale = len(stratum.law), _scale(stratum, start)

    @lru_cache(maxsize=1)
    def loss(*y: float) -> tuple[float, Floats]:
        """Return the loss, and its gradient in the law, which is asked for next."""
        law = stratum.evaluate(scale * y)[:size]
        return objective(law) if np.isfinite(law).all() else (1e6, np.zeros(size))

    def gradient(y: Floats) -> Floats:
        return np.asarray(loss(*y.tolist())[1] @ stratum.jacobian(y * scale)[:size] * scale)

    constraints = Equations(
        lambda y: np.nan_to_num(stratum.evaluate(y * scale)[binding], nan=-1),
        lambda y: stratum.jacobian(y * scale)[binding] * scale,
    )
    box, limits = (stratum.low / scale, stratum.high / scale), constraints if len(binding) else None
    outcome = optimize.minimize(
        lambda y: loss(*y.tolist())[0], gradient, start / scale, box, limits
    )
    return np.clip(outcome.point * scale, stratum.low, stratum.high), outcome.converged


def _scored(
    stratum: Stratum, objective: Objective, point: Floats, slack: float = SLACK
) -> LocalMaximum | None:
    """Return a point with its law and loss, unless it is outside the model."""
    values = stratum.evaluate(point)
    if not np.isfinite(values).all() or values.min() < -slack:
        return None
    law = np.maximum(values[: len(stratum.law)], 0)
    law /= law.sum()
    return LocalMaximum(stratum, point, law, objective(law)[0])


def _scale(stratum: Stratum, point: Floats) -> Floats:
    """Return each parameter's unit. On a wide range it is less where the law changes quickly."""
    scale: Floats = np.minimum(stratum.high - stratum.low, np.maximum(1, np.abs(point)))
    if stratum.wide.any():
        speed = np.abs(stratum.jacobian(point)[: len(stratum.law)]).sum(axis=0)
        scale /= np.where(stratum.wide, np.maximum(1, scale * speed / 10), 1)
    return scale
