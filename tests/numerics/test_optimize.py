"""The entry points to scipy's optimisers, on problems with known answers."""

import numpy as np
import pytest

from symident import budget
from symident.errors import OutOfTimeError
from symident.numerics import optimize
from symident.numerics.optimize import Equations

CENTRE = np.array([2.0, -1.0])
CIRCLE = Equations(lambda x: np.array([1 - x @ x]), lambda x: -2 * x[None])
DISTANCE = (lambda x: (x - CENTRE) @ (x - CENTRE), lambda x: 2 * (x - CENTRE))
SQUARES = Equations(lambda x: x * x - [4, 9], lambda x: np.diag(2 * x))
EVERYWHERE = -np.inf, np.inf


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"box": EVERYWHERE}, CENTRE),
        ({"box": (0, 1)}, [1, 0]),
        ({"box": EVERYWHERE, "nonnegative": CIRCLE}, CENTRE / 5**0.5),
    ],
)
def test_the_nearest_point_within_limits(options, expected):
    outcome = optimize.minimize(*DISTANCE, np.array([0.5, 0.5]), **options)
    assert outcome.point == pytest.approx(expected, abs=1e-6)


def test_a_root_of_two_equations():
    assert optimize.least_squares(SQUARES, np.array([0.3, 0.4])) == pytest.approx([2, 3])


@pytest.mark.parametrize("start", [0.5, 40.0])
def test_a_trust_region_keeps_small_gains_after_large_ones(start):
    """The function is -cosh(x), and a step is measured from the present point."""

    def approximate(x):
        if abs(x) < 1e-9:
            return None
        return optimize.Quadratic(np.array([-np.sinh(x)]), np.array([[np.cosh(x)]]))

    def move(x, step):
        return x + step[0], -2 * np.sinh(x + step[0] / 2) * np.sinh(step[0] / 2)

    assert abs(optimize.trust_region(start, approximate, move, 100)[0]) < 1e-9
    assert optimize.trust_region(start, approximate, move, 2)[1] == 2


def test_a_scalar_root_and_a_linear_program():
    assert optimize.scalar_root(lambda x: x * x - 2, 0, 2) == pytest.approx(2**0.5)
    simplex = np.ones((1, 2)), np.ones(1)
    assert optimize.linear_program(CENTRE, equal=simplex).value == pytest.approx(-1)
    assert optimize.linear_program(CENTRE, equal=simplex, box=(2, 3)) is None


def test_starts_stop_when_the_results_are_enough():
    runs = optimize.multistart(lambda k: k if k % 2 else None, range(99), lambda r, _: len(r) == 3)
    assert runs == [1, 3, 5]


def test_a_fixed_point_reports_the_error_of_the_point_that_it_returns():
    def halve(x):
        return x / 2, float(x[0])

    outcome = optimize.fixed_point(halve, np.ones(1), tolerance=0.2, steps=9)
    assert (outcome.point[0], outcome.value, outcome.steps) == (0.125, 0.125, 3)
    assert not optimize.fixed_point(halve, np.ones(1), tolerance=0.2, steps=2).converged


@pytest.mark.parametrize(
    "run",
    [
        lambda: optimize.minimize(*DISTANCE, np.zeros(2), box=EVERYWHERE),
        lambda: optimize.least_squares(SQUARES, np.ones(2)),
        lambda: optimize.scalar_root(float, -1, 1),
        lambda: optimize.multistart(float, [1]),
    ],
)
def test_the_time_allowed_is_kept(run):
    with budget.allow(0), pytest.raises(OutOfTimeError):
        run()
