"""Minimisers and root finders, which are scipy's, and the drivers that repeat them.

No other module imports `scipy.optimize`. It is slow to load, so each function here imports it
when called. Every entry point checks the time allowed between steps.

The tolerances are absolute: scale a problem so that a step of length 1 is a moderate one.
"""

import itertools
import math
import warnings
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Generic, NamedTuple, TypeVar

import numpy as np

from symident import budget
from symident.numerics.arrays import Floats

if TYPE_CHECKING:
    from scipy.optimize import OptimizeResult

Start = TypeVar("Start")
Run = TypeVar("Run")
State = TypeVar("State")

_SHORTEST = 1e-11

Objective = Callable[[Floats], tuple[float, Floats]]
"""From a point to a value and its gradient."""
ArrayFunction = Callable[[Floats], Floats]
Box = tuple[Floats | float, Floats | float]
"""The least and the greatest value of each coordinate. Either may be infinite."""


class Equations(NamedTuple):
    """Functions of a point, and their Jacobian with a row for each function."""

    values: ArrayFunction
    jacobian: ArrayFunction


class Outcome(NamedTuple):
    """Where an iteration ended. The point may be good enough although it has not `converged`."""

    point: Floats
    value: float
    """The objective there, or the error of a fixed point."""
    converged: bool
    steps: int


def minimize(
    value: Callable[[Floats], float],
    gradient: ArrayFunction,
    start: Floats,
    box: Box,
    nonnegative: Equations | None = None,
    zero: Equations | None = None,
    tolerance: float = 1e-14,
) -> Outcome:
    """Find a local minimum within limits, by sequential quadratic programming (SLSQP).

    It can end exactly on a limit. For a function whose Hessian is known, see `trust_region`.
    The functions in `nonnegative` and in `zero` must stay so.
    """
    from scipy import optimize

    kinds = {"ineq": nonnegative, "eq": zero}
    constraints = [{"type": k, "fun": f.values, "jac": f.jacobian} for k, f in kinds.items() if f]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Values in x were outside bounds")
        result = optimize.minimize(
            _timed(value),
            start,
            jac=gradient,
            method="SLSQP",
            bounds=optimize.Bounds(*box),
            constraints=constraints,
            tol=tolerance,
            options={"maxiter": 300},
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
        The most points to try. The number tried is returned with the last point accepted.
    """
    first = approximate(start)
    if first is None:
        return start, 0
    from scipy import optimize

    quadratic, origin, tried, is_over = first, np.zeros(len(first.gradient)), 0, False
    accepted = trial = _Visit(start, origin, 0.0)

    def loss(position: Floats) -> float:
        nonlocal trial, tried, is_over
        budget.check()
        step = position - accepted.position
        length = math.sqrt(step @ step)
        if not length:
            return accepted.loss
        tried += 1
        is_over = tried >= steps or length < _SHORTEST
        trial, reached = accepted, move(accepted.point, step)
        if reached is None or not math.isfinite(reached[1]):
            return math.inf
        trial = _Visit(reached[0], position, accepted.loss - reached[1])
        return trial.loss

    def report(intermediate_result: "OptimizeResult") -> None:
        nonlocal accepted, quadratic, is_over
        if trial.loss == intermediate_result.fun != accepted.loss:
            accepted, following = trial, approximate(trial.point)
            is_over |= following is None
            quadratic = following or quadratic
        if is_over:
            raise StopIteration

    while not is_over:
        # The dogleg asks for derivatives only at a point that it has accepted and reported.
        optimize.minimize(
            loss,
            origin,
            jac=lambda _: -quadratic.gradient,
            hess=lambda _: quadratic.hessian,
            method="dogleg",
            callback=report,
            options={"gtol": 1e-300, "maxiter": 100 * steps},
        )
        # After large gains, small ones are lost in the rounding of their sum. So count afresh.
        is_over |= not accepted.loss
        accepted = trial = _Visit(accepted.point, origin, 0.0)
    return accepted.point, tried


class _Visit(NamedTuple, Generic[State]):
    """A point as scipy sees it: at the sum of the steps so far, with minus their gains as loss."""

    point: State
    position: Floats
    loss: float


def least_squares(
    equations: Equations, start: Floats, steps: int = 200, radius: float = 100.0
) -> Floats:
    """Make the sum of squares of some functions least, and so find a root if one is near.

    The method is MINPACK's Levenberg-Marquardt. There must be no fewer functions than
    coordinates, and they must be finite at the start.
    `radius` is the longest first step, as a multiple of the start's length or of 1.
    """
    from scipy import optimize

    point, *_ = optimize.leastsq(
        _timed(equations.values),
        start,
        Dfun=equations.jacobian,
        full_output=True,
        ftol=1e-14,
        xtol=1e-14,
        maxfev=steps,
        factor=radius,
        diag=np.ones(len(start)),
    )
    return np.asarray(point)


def scalar_root(function: Callable[[float], float], low: float, high: float) -> float:
    """Find where a function of one number is 0, by Brent's method. Its sign must change."""
    from scipy import optimize

    return float(optimize.brentq(_timed(function), low, high, xtol=1e-12, disp=False))


def linear_program(
    costs: Floats,
    *,
    equal: tuple[Floats, Floats] | None = None,
    at_most: tuple[Floats, Floats] | None = None,
    box: tuple[float, float] = (0, np.inf),
) -> Outcome | None:
    """Make a linear function least, by HiGHS. Return None if no least value was found.

    `equal` and `at_most` each hold a matrix A, dense or sparse, and a vector b, for A x = b and
    for A x <= b. `box` has the least and the greatest value of every coordinate.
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
    """Search from each start in turn, and return the results that are not None.

    `enough` is asked after each start, with the results so far and the number of starts tried.
    A caller that passes the list of `runs` to add to keeps the results if the time runs out.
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

    `update` returns the next point, and the error of the point that it was given.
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
