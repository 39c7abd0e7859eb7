"""Minimisers and root finders, which are scipy's, and the drivers that repeat them.

No other module imports `scipy.optimize`. It is slow to load, so each function here imports it
when called. Every entry point checks the time allowed between steps.

The tolerances are absolute: scale a problem so that a step of length 1 is a moderate one.
"""

import itertools
import math
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from symident import budget
from symident.numerics.arrays import Floats

Start = TypeVar("Start")
Run = TypeVar("Run")
State = TypeVar("State")

_SHORTEST, _HUGE = 1e-11, 1e100

Objective = Callable[[Floats], tuple[float, Floats]]
"""From a point to a value and its gradient."""
ArrayFunction = Callable[[Floats], Floats]
Box = tuple[Floats | float, Floats | float]
"""The least and the greatest value of each coordinate. Either may be infinite."""


class Equations(NamedTuple):
    """Functions of a point, and their Jacobian with a row for each function."""

    values: ArrayFunction
    jacobian: ArrayFunction


class Smooth(NamedTuple):
    """An objective in two parts, so that a line search need not pay for the gradient."""

    value: Callable[[Floats], float]
    gradient: ArrayFunction


@dataclass(frozen=True, eq=False)
class Outcome:
    """Where an iteration ended.

    Attributes
    ----------
    point : Floats
        The last point accepted.
    value : float
        The objective there, the length of the residual, or the error of a fixed point.
    converged : bool
        Whether the method met its tolerance. The point may be good enough without that.
    steps : int
        The iterations, or the evaluations where a method does not count those.
    """

    point: Floats
    value: float
    converged: bool
    steps: int


def minimize(
    objective: Smooth,
    start: Floats,
    *,
    box: Box,
    nonnegative: Equations | None = None,
    tolerance: float = 1e-12,
    steps: int = 300,
) -> Outcome:
    """Find a local minimum within limits, by sequential quadratic programming (SLSQP).

    It can end exactly on a limit. For a function whose Hessian is known, see `trust_region`.

    Parameters
    ----------
    objective : Smooth
        The function and its gradient.
    start : Floats
        The first point.
    box : tuple
        The least and the greatest value of each coordinate.
    nonnegative : Equations, optional
        Functions that must not be negative.
    tolerance : float
        The change in the value at which to stop.
    steps : int
        The most iterations.

    Returns
    -------
    Outcome
    """
    from scipy import optimize

    constraints = []
    if nonnegative:
        constraints = [{"type": "ineq", "fun": nonnegative.values, "jac": nonnegative.jacobian}]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Values in x were outside bounds")
        result = optimize.minimize(
            _timed(objective.value),
            start,
            jac=objective.gradient,
            method="SLSQP",
            bounds=optimize.Bounds(*box),
            constraints=constraints,
            tol=tolerance,
            options={"maxiter": steps},
        )
    point = np.clip(result.x, *box)
    return Outcome(point, float(result.fun), bool(result.success), int(result.get("nit", 0)))


class Quadratic(NamedTuple):
    """A function near a point, in coordinates that have the point at 0."""

    gradient: Floats
    hessian: Floats
    """Positive definite."""


def trust_region(
    start: State,
    approximate: Callable[[State], Quadratic | None],
    move: Callable[[State, Floats], tuple[State, float] | None],
    steps: int,
) -> tuple[State, int]:
    """Raise a function by Newton's method, where each point has its own coordinates.

    That serves where the scale changes from point to point, or where the points lie on a curved
    surface. scipy chooses each step and the region to trust, by Powell's dogleg.

    Parameters
    ----------
    start : object
        The first point, with whatever the two functions need of it.
    approximate : callable
        From a point to the function's gradient and minus its Hessian, or to None to stop there.
        The number of coordinates must not change.
    move : callable
        From a point and a step, to the point reached and the gain; or to None if there is none.
    steps : int
        The most points to try.

    Returns
    -------
    point : object
        The last point accepted.
    steps : int
        The number of points tried.
    """
    first = approximate(start)
    if first is None:
        return start, 0
    from scipy import optimize

    origin = np.zeros(len(first.gradient))
    path = _Path(approximate, move, steps, _Visit(start, origin, 0.0), first)
    while not path.is_over:
        # The dogleg asks for derivatives only at a point that it has accepted and reported.
        optimize.minimize(
            path.loss,
            origin,
            jac=lambda _: -path.quadratic.gradient,
            hess=lambda _: path.quadratic.hessian,
            method="dogleg",
            callback=path.accept,
            options={"gtol": 1e-300, "maxiter": 100 * steps},
        )
        # After large gains, small ones are lost in the rounding of their sum. So count afresh.
        path.is_over |= not path.accepted.loss
        path.accepted = _Visit(path.accepted.point, origin, 0.0)
    return path.accepted.point, path.tried


@dataclass(frozen=True, eq=False)
class _Visit(Generic[State]):
    """A point as scipy sees it: at the sum of the steps so far, with minus their gains as loss."""

    point: State
    position: Floats
    loss: float


@dataclass(eq=False)
class _Path(Generic[State]):
    approximate: Callable[[State], Quadratic | None]
    move: Callable[[State, Floats], tuple[State, float] | None]
    most: int
    accepted: _Visit[State]
    quadratic: Quadratic
    trial: _Visit[State] | None = None
    tried: int = 0
    is_over: bool = False

    def loss(self, position: Floats) -> float:
        budget.check()
        step = position - self.accepted.position
        if not step.any():
            return self.accepted.loss
        self.tried += 1
        self.is_over = self.tried >= self.most or bool(step @ step < _SHORTEST**2)
        self.trial, reached = None, self.move(self.accepted.point, step)
        if reached is None or not math.isfinite(reached[1]):
            return math.inf
        self.trial = _Visit(reached[0], position, self.accepted.loss - reached[1])
        return self.trial.loss

    def accept(self, position: Floats) -> None:
        if self.trial and (position == self.trial.position).all():
            self.accepted, self.trial = self.trial, None
            quadratic = self.approximate(self.accepted.point)
            if quadratic is None:
                self.is_over = True
            else:
                self.quadratic = quadratic
        if self.is_over:
            raise StopIteration


def least_squares(
    equations: Equations,
    start: Floats,
    *,
    tolerance: float = 1e-14,
    steps: int = 200,
    radius: float = 100.0,
) -> Outcome:
    """Make the sum of squares of some functions least, and so find a root if one is near.

    The method is MINPACK's Levenberg-Marquardt. There may be fewer functions than coordinates.

    Parameters
    ----------
    equations : Equations
        The functions, which must be finite at the start, and their Jacobian.
    start : Floats
        The first point.
    tolerance : float
        The relative change, in the point or in the sum of squares, at which to stop.
    steps : int
        The most evaluations of the functions.
    radius : float
        The longest first step, as a multiple of the start's length or of 1.

    Returns
    -------
    Outcome
        Its value is the length of the residual, which says whether the point is a root.
    """
    from scipy import optimize

    values = _timed(equations.values)
    point, _, report, _, status = optimize.leastsq(
        lambda x: _padded(values(x), len(start)),
        start,
        Dfun=lambda x: _padded(equations.jacobian(x), len(start)),
        full_output=True,
        ftol=tolerance,
        xtol=tolerance,
        maxfev=steps,
        factor=radius,
        diag=np.ones(len(start)),
    )
    return Outcome(point, float(np.linalg.norm(report["fvec"])), status != 5, report["nfev"])


class Linearization(NamedTuple):
    """Some functions at a point, with their Jacobian."""

    values: Floats
    jacobian: Floats
    is_solved: bool
    """Whether the point is near enough to a root, or for another reason the place to stop."""


def root(
    linearize: Callable[[Floats], Linearization | None],
    size: int,
    *,
    radius: float = 100.0,
    steps: int = 200,
) -> Floats:
    """Search from 0 for a root of some functions, by `least_squares`, until the caller is content.

    Parameters
    ----------
    linearize : callable
        From a point to the functions there, or to None where they have no value. It is called
        once for each point. The functions must have a value at 0.
    size : int
        The number of coordinates.
    radius : float
        The longest first step.
    steps : int
        The most points to try.

    Returns
    -------
    Floats
        The first point that is solved, or else the one with the least sum of squares.
    """
    latest = np.zeros(size), linearize(np.zeros(size))
    first = latest[1]
    if first is None or first.is_solved or not size:
        return latest[0]
    outside = Linearization(np.full(len(first.values), _HUGE), first.jacobian, False)

    def at(point: Floats) -> Linearization:
        nonlocal latest
        if (point != latest[0]).any():
            latest = point.copy(), linearize(point.copy())
        return latest[1] or outside

    def values(point: Floats) -> Floats:
        here = at(point)
        return np.zeros_like(here.values) if here.is_solved else here.values

    equations = Equations(values, lambda point: at(point).jacobian)
    return least_squares(equations, np.zeros(size), steps=steps, radius=radius).point


def scalar_root(
    function: Callable[[float], float], low: float, high: float, tolerance: float = 1e-12
) -> float:
    """Find where a function of one number is 0, by Brent's method.

    Parameters
    ----------
    function : callable
        It must have opposite signs at the two ends.
    low, high : float
        The ends.
    tolerance : float
        The error allowed in the root.

    Returns
    -------
    float
    """
    from scipy import optimize

    return float(optimize.brentq(_timed(function), low, high, xtol=tolerance, disp=False))


def linear_program(
    costs: Floats,
    *,
    equal: tuple[Floats, Floats] | None = None,
    at_most: tuple[Floats, Floats] | None = None,
    box: tuple[float, float] = (0, np.inf),
) -> Outcome | None:
    """Make a linear function least, by HiGHS.

    Parameters
    ----------
    costs : Floats
        The coefficient of each coordinate.
    equal, at_most : tuple, optional
        A matrix A, dense or sparse, and a vector b, for A x = b and for A x <= b.
    box : tuple of float
        The least and the greatest value of every coordinate.

    Returns
    -------
    Outcome or None
        None if no least value was found.
    """
    from scipy import optimize

    budget.check()
    result = optimize.linprog(costs, *(at_most or (None, None)), *(equal or (None, None)), box)
    return Outcome(result.x, float(result.fun), True, result.nit) if result.success else None


def multistart(
    search: Callable[[Start], Run | None],
    starts: Iterable[Start],
    enough: Callable[[list[Run], int], bool] = lambda runs, tried: False,
    runs: list[Run] | None = None,
) -> list[Run]:
    """Search from each start, until the results are enough.

    Parameters
    ----------
    search : callable
        From a start to a result, or to None if it failed.
    starts : iterable
        Drawn one at a time. Wrap them in `budget.track` to report progress.
    enough : callable, optional
        Asked after each start, with the results so far and the number of starts tried.
    runs : list, optional
        The list to add to. A caller that holds it keeps the results if the time runs out.

    Returns
    -------
    list
        The results, in the order of their starts.
    """
    runs = [] if runs is None else runs
    for tried, start in enumerate(starts, 1):
        budget.check()
        run = search(start)
        if run is not None:
            runs.append(run)
        if enough(runs, tried):
            break
    return runs


def fixed_point(
    update: Callable[[Floats], tuple[Floats, float]],
    start: Floats,
    *,
    tolerance: float = 0.0,
    steps: int,
) -> Outcome:
    """Repeat a map, such as a step of EM, until its error is small.

    Parameters
    ----------
    update : callable
        From a point to the next point, and the error of the point that it was given.
    start : Floats
        The first point.
    tolerance : float
        The error at which to stop.
    steps : int
        The most steps.

    Returns
    -------
    Outcome
        Its value is the error of its point.
    """
    point = start
    for done in itertools.count():
        budget.check()
        following, error = update(point)
        if error <= tolerance or done >= steps:
            break
        point = following
    return Outcome(point, error, error <= tolerance, done)


def _timed(function: Callable[[Start], Run]) -> Callable[[Start], Run]:
    def timed(point: Start) -> Run:
        budget.check()
        return function(point)

    return timed


def _padded(rows: Floats, count: int) -> Floats:
    """Add rows of zeros, since MINPACK needs as many functions as coordinates."""
    if len(rows) >= count:
        return rows
    return np.concatenate([rows, np.zeros((count - len(rows), *rows.shape[1:]))])
