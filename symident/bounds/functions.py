"""The increasing functions that a query may use, with what a relaxation needs of each."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist

_NORMAL = NormalDist()


@dataclass(frozen=True)
class Function:
    value: Callable[[float], float]
    inverse: Callable[[float], float]
    slope: Callable[[float], float]
    bend: Callable[[float, float], tuple[float, float]]
    """Bounds the second derivative on an interval."""
    domain: float = -math.inf
    """The least argument."""
    span: tuple[float, float] = (-math.inf, math.inf)


def _exp(x: float) -> float:
    return math.inf if x > 709 else math.exp(x)


def _log(x: float) -> float:
    return math.log(x) if x > 0 else -math.inf


def _expit(x: float) -> float:
    return 1 / (1 + _exp(-x))


def _probit(p: float) -> float:
    return _NORMAL.inv_cdf(p) if 0 < p < 1 else math.copysign(math.inf, p - 0.5)


def _power(x: float, exponent: float) -> float:
    return _exp(exponent * _log(x))


FUNCTIONS = {
    "exp": Function(_exp, _log, _exp, lambda _, high: (0, _exp(high)), span=(0, math.inf)),
    "log": Function(
        _log, _exp, lambda x: _power(x, -1), lambda low, _: (-_power(low, -2), 0), domain=0
    ),
    "sqrt": Function(
        math.sqrt,
        lambda y: y * y,
        lambda x: _power(x, -0.5) / 2,
        lambda low, _: (-_power(low, -1.5) / 4, 0),
        domain=0,
        span=(0, math.inf),
    ),
    "expit": Function(
        _expit,
        lambda p: _log(p) - _log(1 - p),
        lambda x: _expit(x) * _expit(-x),
        lambda *_: (-0.1, 0.1),
        span=(0, 1),
    ),
    "Phi": Function(
        lambda x: math.erfc(-x / math.sqrt(2)) / 2,
        _probit,
        _NORMAL.pdf,
        lambda *_: (-0.25, 0.25),
        span=(0, 1),
    ),
}
