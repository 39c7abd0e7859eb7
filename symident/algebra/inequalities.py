"""The sign of an expression at an exact law, and residuals that lead a search to where it is +."""

from collections.abc import Callable, Sequence
from fractions import Fraction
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
from symident.numerics.arrays import Floats

MARGINS = (0.02, 1e-3, 1e-6)
"""How far inside the inequalities a search aims, in turn. It is a distance among the entries."""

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


def shortfalls(
    inequalities: Sequence[Inequality], values: Floats, gradients: Floats, margin: float
) -> tuple[Floats, Floats]:
    """Return how far one point is from being a margin inside each inequality, with gradients.

    `values` and `gradients` have a row for each of the `parts_of` them.
    """
    known = dict(zip(parts_of(inequalities), zip(values, gradients, strict=True), strict=True))

    def walk(expr: Expr) -> jets.Differentiated:
        if isinstance(expr, Apply) and expr not in known:
            return jets.compose(expr.op, [*map(walk, expr.args)])
        return (float(expr), 0 * gradients[0]) if isinstance(expr, Fraction) else known[expr]

    excesses, slopes = map(np.array, zip(*(walk(x.excess) for x in inequalities), strict=True))
    norms = np.linalg.norm(slopes, axis=1) + 1e-12
    gaps = np.minimum(excesses / norms - margin, 0)
    return gaps, slopes * ((gaps < 0) / norms)[:, None]
