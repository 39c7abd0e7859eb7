"""Take a solution in floating point to any precision.

Nothing here is trusted: what it finds is checked exactly afterwards.
"""

from collections.abc import Callable

import numpy as np
from flint import arb

from symident import budget
from symident.algebra.rings import Array
from symident.numerics.arrays import Floats, Ints


def refine(
    residual: Callable[[Array], Array], jacobian: Floats, point: Array, free: Ints, bits: int
) -> Array | None:
    """Improve a solution, held as balls, to this many bits by reusing one float Jacobian."""
    inverse = np.linalg.pinv(jacobian[:, free])
    point = point.copy()
    previous = arb(1)
    while True:
        budget.check()
        errors = [value.mid() for value in residual(point)]
        size = max(map(abs, errors))
        if size < arb(2) ** -bits:
            return point
        if not size < previous / 16:
            return None
        previous = size
        step = inverse @ np.array([float(error / size) for error in errors])
        for i, change in zip(free, step.tolist(), strict=True):
            point[i] = (point[i] - size * change).mid()
