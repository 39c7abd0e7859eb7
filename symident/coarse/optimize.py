"""Local searches over a stratum, for the face-value likelihood or the unrestricted profile.

Both objectives are minus a log-likelihood per observation, as a function of the law, with its
gradient. The search is sequential quadratic programming, which can stop on a boundary.
"""

import math
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from symident import budget
from symident.coarse import concave, flows
from symident.coarse.concave import Floats
from symident.coarse.data import Data
from symident.coarse.strata import SLACK, Stratum

Objective = Callable[[Floats], tuple[float, Floats]]

TIE = 1e-11
"""Log-likelihoods per observation that are this close count as equal."""

_FLOOR = 1e-18


@dataclass(frozen=True, eq=False)
class Summit:
    """Where a search ended."""

    stratum: Stratum
    point: Floats
    law: Floats
    loss: float


def face_value_loss(data: Data) -> Objective:
    matrix, m = concave.incidence(data.sets, len(data.space)), np.array(data.frequencies, float)

    def loss(p: Floats) -> tuple[float, Floats]:
        masses = np.maximum(matrix @ p, 1e-150)
        return -float(m @ np.log(masses)), -((m / masses) @ matrix)

    return loss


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


def starts(stratum: Stratum, data: Data, count: int) -> list[Floats]:
    """Return the stratum's likeliest samples, and as many others."""
    points, values = stratum.samples
    if not len(points):
        return [np.clip(np.zeros(len(stratum.free)), stratum.low, stratum.high)]
    masses = concave.incidence(data.sets, len(data.space)) @ values[:, : len(data.space)].T
    heights = np.array(data.frequencies, float) @ np.log(np.maximum(masses, 1e-150))
    best = np.argsort(-heights, kind="stable")[: (count + 1) // 2].tolist()
    return list(points[list(dict.fromkeys([*best, *range(len(points))]))[:count]])


def search(
    stratum: Stratum, objective: Objective, points: Iterable[Floats], least: float
) -> list[Summit]:
    """Climb from each point, or until the loss is the `least` possible. The best comes first."""
    found = []
    with np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Values in x were outside bounds")
        for point in points:
            budget.check()
            if summit := _climb(stratum, objective, point):
                found.append(summit)
                if summit.loss < least + TIE:
                    break
    return sorted(found, key=lambda summit: summit.loss)


def polish(summit: Summit, objective: Objective) -> tuple[Summit, bool]:
    """Take Newton steps in the parameters that are off their ends. Also say if the top is flat."""
    stratum, point = summit.stratum, summit.point
    room = np.minimum(point - stratum.low, stratum.high - point)
    ends = np.where(point - stratum.low == room, stratum.low, stratum.high)

    def is_off_its_end(k: int) -> bool:
        """The chance of a rare event is near its end, yet much likelier than the end itself."""
        if room[k] > 1e-7 * scale[k]:
            return True
        at_end = _summit(stratum, objective, np.where(np.arange(len(point)) == k, ends, point))
        return at_end is not None and at_end.loss > summit.loss + TIE

    with np.errstate(all="ignore"):
        scale = _scale(stratum, point)
        moving = np.array(list(filter(is_off_its_end, range(len(point)))), dtype=int)
        if not len(moving) or (stratum.evaluate(point)[stratum.binding] < 1e-7).any():
            return summit, False
        steps = 1e-5 * np.minimum(scale, room)
        columns = [
            (_slope(stratum, objective, point + d) - _slope(stratum, objective, point - d))
            / (2 * h)
            for d, h in zip(np.diag(steps)[moving], steps[moving], strict=True)
        ]
        curvature = np.array(columns)[:, moving]
        sizes = np.minimum(scale, np.sqrt(room * scale))[moving]
        if not np.isfinite(curvature).all():
            return summit, False
        if np.linalg.eigvalsh(curvature * sizes * sizes[:, None])[0] < 1e-8:
            return summit, True
        for _ in range(3):
            point = summit.point.copy()
            point[moving] -= np.linalg.solve(curvature, _slope(stratum, objective, point)[moving])
            better = _summit(stratum, objective, np.clip(point, stratum.low, stratum.high))
            summit = better if better and better.loss < summit.loss + 1e-14 else summit
    return summit, False


def _climb(stratum: Stratum, objective: Objective, start: Floats) -> Summit | None:
    best = _summit(stratum, objective, start)
    if not stratum.free:
        return best
    point, binding = start, stratum.binding
    for _ in range(4):
        end, settled = _descend(stratum, objective, point, binding)
        summit = _summit(stratum, objective, end)
        if summit is None:
            more = np.union1d(binding, np.flatnonzero(stratum.evaluate(end) < -SLACK))
            if len(more) > len(binding):
                binding = more
                continue
            if best is None:
                break
            summit, settled = _pulled_back(best, objective, end), False
        if best is None or summit.loss < best.loss:
            best = summit
        if settled and summit is best:
            break
        # A stalled search starts afresh a little way back, where the slopes are milder.
        point = 0.99 * best.point + 0.01 * start
    return best


def _pulled_back(inside: Summit, objective: Objective, outside: Floats) -> Summit:
    """Return the last point of the model on the way to where a search left it."""
    for _ in range(40):
        middle = (inside.point + outside) / 2
        if summit := _summit(inside.stratum, objective, middle, slack=0):
            inside = summit
        else:
            outside = middle
    return inside


def _descend(
    stratum: Stratum, objective: Objective, start: Floats, binding: concave.Places
) -> tuple[Floats, bool]:
    size, scale = len(stratum.law), _scale(stratum, start)
    latest: tuple[bytes, Floats] = b"", np.zeros(size)

    def loss(y: Floats) -> float:
        nonlocal latest
        law = stratum.evaluate(y * scale)[:size]
        if not np.isfinite(law).all():
            return 1e6
        value, gradient = objective(law)
        latest = y.tobytes(), gradient
        return value

    def slope(y: Floats) -> Floats:
        if latest[0] != y.tobytes():
            loss(y)
        return np.asarray(latest[1] @ stratum.jacobian(y * scale)[:size] * scale)

    limits = {
        "type": "ineq",
        "fun": lambda y: np.nan_to_num(stratum.evaluate(y * scale)[binding], nan=-1),
        "jac": lambda y: stratum.jacobian(y * scale)[binding] * scale,
    }
    found = minimize(
        loss,
        start / scale,
        jac=slope,
        method="SLSQP",
        bounds=list(zip(stratum.low / scale, stratum.high / scale, strict=True)),
        constraints=[limits] * (len(binding) > 0),
        options={"ftol": 1e-14, "maxiter": 300},
    )
    return np.clip(found.x * scale, stratum.low, stratum.high), bool(found.success)


def _summit(
    stratum: Stratum, objective: Objective, point: Floats, slack: float = SLACK
) -> Summit | None:
    values = stratum.evaluate(point)
    if not np.isfinite(values).all() or values.min() < -slack:
        return None
    law = np.maximum(values[: len(stratum.law)], 0)
    law /= law.sum()
    return Summit(stratum, point, law, objective(law)[0])


def _slope(stratum: Stratum, objective: Objective, point: Floats) -> Floats:
    size = len(stratum.law)
    return objective(stratum.evaluate(point)[:size])[1] @ stratum.jacobian(point)[:size]


def _scale(stratum: Stratum, point: Floats) -> Floats:
    """Return each parameter's unit. On a wide range it is less where the law changes quickly."""
    scale: Floats = np.minimum(stratum.high - stratum.low, np.maximum(1, np.abs(point)))
    if stratum.wide.any():
        speed = np.abs(stratum.jacobian(point)[: len(stratum.law)]).sum(axis=0)
        scale /= np.where(stratum.wide, np.maximum(1, scale * speed / 10), 1)
    return scale
