"""Narrow a box by interval arithmetic on a program's rows, products and functions.

Every result is moved outward by more than its rounding error, so no solution is ever cut off.
"""

import math

import numpy as np

from symident.bounds.program import Program
from symident.numerics.arrays import Floats, Ints
from symident.numerics.functions import INCREASING

ROUNDING = 2.0**-50
"""Eight times the relative error of one operation."""
LIBRARY = 1e-13
"""Covers the error of exp, log and the like."""

_TINY, _HUGE = 1e-100, 1e100
_OUTWARD = np.array([[-1.0], [1.0]])


class System:
    """A program as arrays."""

    def __init__(self, program: Program) -> None:
        rows = program.rows
        self.program = program
        self.size = len(program.spans)
        self.lengths = np.array([len(row.columns) for row in rows], dtype=np.int64)
        self.rows = np.repeat(np.arange(len(rows)), self.lengths)
        self.columns = np.array([c for row in rows for c in row.columns], dtype=np.int64)
        self.weights = np.array([w for row in rows for w in row.weights], dtype=np.float64)
        self.sides = np.array([(row.low, row.high) for row in rows]).reshape(-1, 2).T
        self.z, self.x, self.y, self.branch_on = (
            np.array(program.products, np.int64).reshape(-1, 4).T
        )
        self._starts = np.cumsum(self.lengths) - self.lengths
        self._tops, self._bottoms = np.r_[self.z, self.z], np.r_[self.y, self.x]
        self._quotients = np.r_[self.x, self.y]

    def narrow(self, box: Floats, rounds: int = 12) -> bool:
        """Narrow a box in place. Return False if it holds no solution."""
        with np.errstate(all="ignore"):
            for _ in range(rounds):
                before = box[1] - box[0]
                self._products(box)
                self._rows(box)
                self._functions(box)
                widths = box[1] - box[0]
                if (widths < 0).any():
                    return False
                if not ((widths < 0.95 * before) & (before > 1e-10)).any():
                    break
        return True

    def _rows(self, box: Floats) -> None:
        if not len(self.rows):
            return
        terms = box[:, self.columns] * self.weights
        terms = np.where(self.weights > 0, terms, terms[::-1])
        infinite = np.isinf(terms)
        terms[infinite] = 0
        parts = np.add.reduceat(np.vstack([terms, np.abs(terms), infinite]), self._starts, axis=1)
        error = (parts[2:4] + np.abs(self.sides[::-1])) * (self.lengths + 2) * ROUNDING
        # The least of the other terms gives the most that this one can be, and the reverse.
        room = (self.sides[::-1] - parts[:2] - _OUTWARD * error)[:, self.rows] + terms
        room = np.where(parts[4:, self.rows] > infinite, -_OUTWARD * np.inf, room) / self.weights
        _meet(box, self.columns, np.where(self.weights > 0, room[::-1], room))

    def _products(self, box: Floats) -> None:
        _meet(box, self.z, _times(box[:, self.x], box[:, self.y]))
        top, bottom = box[:, self._tops], box[:, self._bottoms]
        inverse = np.where(bottom == 0, -_OUTWARD * np.inf, 1 / bottom)[::-1]
        spanning = (bottom[0] < 0) & (bottom[1] > 0)
        silent = spanning | ((bottom == 0).any(axis=0) & (top[0] <= 0) & (top[1] >= 0))
        _meet(box, self._quotients, np.where(silent, _OUTWARD * np.inf, _times(top, inverse)))

    def _functions(self, box: Floats) -> None:
        for name, result, arg in self.program.functions:
            function = INCREASING[name]
            box[0, arg] = max(box[0, arg], function.domain)
            for apply, source, column in (
                (function.value, arg, result),
                (function.inverse, result, arg),
            ):
                if box[0, source] <= box[1, source]:
                    ends = np.array([[apply(end)] for end in box[:, source].tolist()])
                    ends = np.clip(ends, [[-math.inf], [-_HUGE]], [[_HUGE], [math.inf]])
                    _meet(box, np.array([column]), ends + _OUTWARD * LIBRARY * (1 + np.abs(ends)))


def _times(left: Floats, right: Floats) -> Floats:
    corners = (left[:, None] * right).reshape(4, -1)
    corners[np.isnan(corners)] = 0
    return np.array([corners.min(axis=0), corners.max(axis=0)])


def _meet(box: Floats, columns: Ints, ends: Floats) -> None:
    """Intersect columns with intervals. No upper end becomes 0, for 0 may multiply infinity."""
    low, high = np.minimum(ends[0], _HUGE), np.maximum(ends[1], -_HUGE)
    np.maximum.at(box[0], columns, low - ROUNDING * np.abs(low))
    np.minimum.at(box[1], columns, high + ROUNDING * np.abs(high) + _TINY)
