"""The sign of an expression at an exact law, and a search for laws where it is positive."""

from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from functools import partial
from typing import TypeAlias

import numpy as np
from flint import arb, ctx, fmpq

from symident.algebra.fields import Algebraic
from symident.errors import UnsettledError
from symident.model import expressions as ex
from symident.model import rational
from symident.model.expressions import Apply, Expr
from symident.model.restrictions import Inequality
from symident.numerics import jets
from symident.numerics.arrays import Bools, Floats, Ints
from symident.numerics.newton import Room, System, batch_roots

_MARGINS = (0.02, 1e-3, 1e-6)
"""How far inside the inequalities a search aims, in turn. It is a distance among the entries."""
_STEPS = 20

_BITS = 256
_FUNCTIONS: dict[str, Callable[[arb], arb]] = {
    "exp": arb.exp,
    "log": arb.log,
    "sqrt": arb.sqrt,
    "expit": lambda x: 1 / (1 + (-x).exp()),
    "Phi": lambda x: (-x / arb(2).sqrt()).erfc() / 2,
}

Exact: TypeAlias = fmpq | Algebraic


def parts_of(inequalities: Sequence[Inequality]) -> list[Expr]:
    """Return the rational expressions, numbers aside, of which some inequalities are functions."""
    parts = (part for each in inequalities for part in rational.parts(each.excess))
    return [part for part in dict.fromkeys(parts) if not isinstance(part, Fraction)]


def sign(inequality: Inequality, value: Callable[[Expr], Exact]) -> int:
    """Return the sign of an inequality's excess, from the exact values of its rational parts."""
    if rational.is_rational(inequality.excess):
        excess = value(inequality.excess)
        return 0 if excess == 0 else 1 if excess > 0 else -1
    side = rational.zero_set(inequality.excess)
    if side is not None and value(side) == 0:
        return 0

    def ball(expr: Expr) -> arb:
        if not isinstance(expr, Apply) or rational.is_rational(expr):
            number = value(expr)
            if isinstance(number, Algebraic):
                return arb((number * 2**_BITS).floor(), 1) / 2**_BITS
            return arb(number)
        args = [*map(ball, expr.args)]
        return _FUNCTIONS[expr.op](*args) if expr.op in _FUNCTIONS else ex.arithmetic(expr.op, args)

    with ctx.workprec(_BITS):
        enclosure = ball(inequality.excess)
    if not (enclosure > 0 or enclosure < 0):
        raise UnsettledError(f"{inequality.text} cannot be decided at this law.")
    return 1 if enclosure > 0 else -1


def hold_strictly(inequalities: Sequence[Inequality], value: Callable[[Expr], Exact]) -> bool:
    """Say whether a law is shown to be strictly inside some inequalities, as those near it are."""
    try:
        return all(sign(each, value) > 0 for each in inequalities)
    except (UnsettledError, ZeroDivisionError):
        return False


def roots_inside(
    inequalities: Sequence[Inequality],
    of_parts: Callable[[Floats], tuple[Floats, Floats]],
    system: System,
    room: Room,
    starts: Floats,
    free: Ints,
) -> Iterator[tuple[Floats, Bools]]:
    """Yield where some searches for a root inside the inequalities are, and which are promising.

    Parameters
    ----------
    inequalities : sequence of Inequality
    of_parts : callable
        Gives the `parts_of` them and their gradients, as a `System` does.
    system, room, starts, free
        As in `batch_roots`.
    """
    parts = parts_of(inequalities)

    def short(margin: float, points: Floats) -> Iterator[Floats]:
        at_each = zip(*of_parts(points), strict=True)
        rows = [_shortfalls(inequalities, parts, *at, margin) for at in at_each]
        return map(np.array, zip(*rows, strict=True))

    def both(margin: float, points: Floats, active: Ints) -> tuple[Floats, Floats]:
        (values, jacobians), (gaps, slopes) = system(points, active), short(margin, points)
        return np.hstack([values, gaps]), np.hstack([jacobians, slopes])

    if len(free) and not inequalities:
        yield batch_roots(system, room, starts, free, 10 * _STEPS)
    for margin in _MARGINS if len(free) and inequalities else ():
        starts, _ = batch_roots(partial(both, margin), room, starts, free, _STEPS)
        with np.errstate(all="ignore"):
            is_inside = np.asarray(~next(short(0, starts)).any(axis=1))
        yield starts, is_inside


def _shortfalls(
    inequalities: Sequence[Inequality],
    parts: Sequence[Expr],
    values: Floats,
    gradients: Floats,
    margin: float,
) -> tuple[Floats, Floats]:
    """Return how far one point is from being a margin inside each inequality, with gradients.

    `values` and `gradients` have a row for each of their `parts`.
    """
    known = dict(zip(parts, zip(values, gradients, strict=True), strict=True))

    def walk(expr: Expr) -> jets.Differentiated:
        if isinstance(expr, Apply) and expr not in known:
            return jets.compose(expr.op, [*map(walk, expr.args)])
        return (float(expr), 0 * gradients[0]) if isinstance(expr, Fraction) else known[expr]

    excesses, slopes = map(np.array, zip(*(walk(x.excess) for x in inequalities), strict=True))
    norms = np.linalg.norm(slopes, axis=1) + 1e-12
    gaps = np.minimum(excesses / norms - margin, 0)
    return gaps, slopes * ((gaps < 0) / norms)[:, None]
