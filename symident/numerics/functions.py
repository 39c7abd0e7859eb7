"""The functions that models and queries use, in floating point, each with its derivatives.

Each takes a number or an array, and follows numpy's rules for infinities and warnings.
`model.functions` has their symbolic forms.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from importlib import import_module

import numpy as np

from symident.numerics.arrays import Floats

Elementwise = Callable[[Floats], Floats]

_LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2


@dataclass(frozen=True)
class Function:
    """A smooth function of one number."""

    value: Elementwise
    derivatives: Callable[[Floats, Floats], tuple[Floats, Floats]]
    """From an argument and the value there, to the first and second derivatives."""

    def derivative(self, x: Floats) -> Floats:
        return self.derivatives(x, self.value(x))[0]


@dataclass(frozen=True)
class Increasing(Function):
    """An increasing function, with what interval arithmetic needs of it."""

    inverse_in_span: Elementwise
    curvature: Callable[[float, float], tuple[float, float]]
    """From the ends of an interval, to bounds on the second derivative within it."""
    domain: float = -math.inf
    """The least argument."""
    span: tuple[float, float] = (-math.inf, math.inf)
    """The least and the greatest value."""

    def inverse(self, y: Floats) -> Floats:
        """Return the argument whose value is nearest."""
        return self.inverse_in_span(np.clip(y, *self.span))


def _special(name: str) -> Callable[..., Floats]:
    """Return one of scipy's special functions. They are slow to load, so that waits for a call."""
    load = cache(lambda: getattr(import_module("scipy.special"), name))
    return lambda *args: load()(*args)


_digamma, _zeta = _special("digamma"), _special("zeta")


def _normal_derivatives(x: Floats, _: Floats) -> tuple[Floats, Floats]:
    density = np.exp(-x * x / 2 - _LOG_ROOT_TWO_PI)
    return density, -x * density


def _expit_derivatives(_: Floats, p: Floats) -> tuple[Floats, Floats]:
    variance = p * (1 - p)
    return variance, variance * (1 - 2 * p)


def _log_expit_derivatives(_: Floats, value: Floats) -> tuple[Floats, Floats]:
    rest = -np.expm1(value)
    return rest, rest * (rest - 1)


def _log_normal_derivatives(x: Floats, value: Floats) -> tuple[Floats, Floats]:
    hazard = np.exp(-x * x / 2 - _LOG_ROOT_TWO_PI - value)
    return hazard, -hazard * (x + hazard)


def _hazard(x: Floats) -> Floats:
    """Return exp(x), kept so far from 0 and infinity that its square is a number too."""
    return np.exp(np.clip(x, -200, 200))


def _log_cloglog(x: Floats) -> Floats:
    return np.where(x < -200, x, np.log(-np.expm1(-_hazard(x))))


def _log_cloglog_derivatives(x: Floats, _: Floats) -> tuple[Floats, Floats]:
    first = 1 / _special("exprel")(_hazard(x))
    return first, first * (1 - _hazard(x) - first)


INCREASING: Mapping[str, Increasing] = {
    "exp": Increasing(
        np.exp,
        lambda _, f: (f, f),
        np.log,
        lambda _, high: (0, np.exp(high)),
        span=(0, math.inf),
    ),
    "log": Increasing(
        np.log,
        lambda x, _: (1 / x, -1 / (x * x)),
        np.exp,
        lambda low, _: (-np.power(low, -2.0), 0),
        domain=0,
    ),
    "sqrt": Increasing(
        np.sqrt,
        lambda x, f: (0.5 / f, -0.25 / (x * f)),
        np.square,
        lambda low, _: (-np.power(low, -1.5) / 4, 0),
        domain=0,
        span=(0, math.inf),
    ),
    "expit": Increasing(
        _special("expit"),
        _expit_derivatives,
        _special("logit"),
        lambda low, high: (-0.1, 0.1),
        span=(0, 1),
    ),
    "Phi": Increasing(
        _special("ndtr"),
        _normal_derivatives,
        _special("ndtri"),
        lambda low, high: (-0.25, 0.25),
        span=(0, 1),
    ),
}
"""The functions that a query may use."""

FUNCTIONS: Mapping[str, Function] = {
    **INCREASING,
    "Abs": Function(np.abs, lambda x, _: (np.sign(x), np.zeros_like(x))),
    "log_expit": Function(
        lambda x: np.minimum(x, 0) - np.log1p(np.exp(-np.abs(x))), _log_expit_derivatives
    ),
    "log_Phi": Function(_special("log_ndtr"), _log_normal_derivatives),
    "log_cloglog": Function(_log_cloglog, _log_cloglog_derivatives),
    "log_survival": Function(lambda x: -_hazard(x), lambda _, f: (f, f)),
    "loggamma": Function(_special("gammaln"), lambda x, _: (_digamma(x), _zeta(2, x))),
    "gamma": Function(
        _special("gamma"), lambda x, f: (f * _digamma(x), f * (_digamma(x) ** 2 + _zeta(2, x)))
    ),
    "digamma": Function(_digamma, lambda x, _: (_zeta(2, x), -2 * _zeta(3, x))),
}
"""Those, and the ones in log densities, each under the name of its sympy class."""

RELATIONS: Mapping[str, np.ufunc] = {
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
}
