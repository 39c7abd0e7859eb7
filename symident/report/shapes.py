"""The boxes and the arrows of a picture. Lengths are in points, and y grows downward."""

import cmath
import itertools
import math
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from symident.report.sketch import Sign

FONT = 14
HEIGHT = 34
SQUARE = ("indicator", "selector")
_STEPS = 16


def text_width(text: str, font: float = FONT) -> float:
    """Bound the width of a label, in a font as wide as the common sans-serif ones."""

    def ems(c: str) -> float:
        if c in "mwMW@%жмфшщыюЖМФШЩЫЮ" or unicodedata.east_asian_width(c) in "WF":
            return 1
        if c in "iljtfr.,:;'! ":
            return 0.36
        return 0.64 if c.islower() else 0.74 if c.isascii() else 0.82

    return font * sum(ems(c) for c in text if not unicodedata.combining(c))


@dataclass(frozen=True)
class Box:
    name: str
    kind: str
    """A key of `diagram.FILLS`."""
    centre: complex
    width: float

    @property
    def radius(self) -> float:
        """The radius of its corners."""
        return 3 if self.kind in SQUARE else HEIGHT / 2

    def distance(self, point: complex) -> float:
        """Return how far a point lies outside the box; 0 or less if it is inside."""
        offset, radius = point - self.centre, self.radius
        x = max(0, abs(offset.real) - self.width / 2 + radius)
        return math.hypot(x, max(0, abs(offset.imag) - HEIGHT / 2 + radius)) - radius


@dataclass(frozen=True)
class Arrow:
    tail: Box
    head: Box
    sign: Sign
    marked: bool = False
    forced: bool = False
    """Whether monotone dropout gives this edge."""
    bend: int = 0
    """Degrees to the left, as in TikZ's `bend left`."""
    route: tuple[complex, ...] = ()
    """In place of a bend, the control points of a cubic spline from centre to centre."""

    @property
    def is_straight(self) -> bool:
        return not self.bend and not self.route

    @cached_property
    def _controls(self) -> tuple[complex, ...]:
        a, b = self.tail.centre, self.head.centre
        turn = cmath.rect(0.3915, -math.radians(self.bend))
        return self.route or (a, a + (b - a) * turn, b + (a - b) * turn.conjugate(), b)

    def at(self, t: float) -> complex:
        """Return a point of the curve, from the tail's centre at 0 to the head's at 1."""
        pieces = len(self._controls) // 3
        piece = min(int(t * pieces), pieces - 1)
        return self._blossom(piece, *[t * pieces - piece] * 3)

    def _blossom(self, piece: int, r: float, s: float, t: float) -> complex:
        """Run de Casteljau's algorithm on one piece, with its own parameter for each round."""
        a, b, c, d = self._controls[3 * piece : 3 * piece + 4]
        a, b, c = a + (b - a) * r, b + (c - b) * r, c + (d - c) * r
        a, b = a + (b - a) * s, b + (c - b) * s
        return a + (b - a) * t

    def spline(self, start: float, end: float) -> list[complex]:
        """Return the control points of a part of the curve."""
        pieces = len(self._controls) // 3
        points = [self.at(start)]
        for piece in range(pieces):
            s, t = max(0, start * pieces - piece), min(1, end * pieces - piece)
            if s < t:
                points += [self._blossom(piece, *at) for at in ((s, s, t), (s, t, t), (t, t, t))]
        return points

    @cached_property
    def tips(self) -> tuple[float, float]:
        """Where the curve leaves the tail's box, and where it meets the head's."""
        return (
            self._first(0, 1, lambda point: self.tail.distance(point) > (self.sign == "<->")),
            self._first(1, 0, lambda point: self.head.distance(point) > (self.sign != "--")),
        )

    @cached_property
    def _shaft(self) -> tuple[float, float]:
        start, end = self.tips
        first, last = self.at(start), self.at(end)
        if self.sign == "<->":
            start = self._first(start, 1, lambda point: abs(point - first) > 7)
        if self.sign != "--":
            end = self._first(end, 0, lambda point: abs(point - last) > 7)
        return start, end

    @cached_property
    def shaft(self) -> list[complex]:
        """The control points of the shaft, which ends inside each arrowhead."""
        return self.spline(*self._shaft)

    @cached_property
    def line(self) -> list[complex]:
        """Points along the shaft."""
        start, end = self._shaft
        steps = 1 if self.is_straight else _STEPS * (len(self._controls) // 3)
        return [self.at(start + (end - start) * k / steps) for k in range(steps + 1)]

    @cached_property
    def heads(self) -> list[list[complex]]:
        """The corners of each arrowhead."""
        triangles = []
        for end in {"--": (), "->": (-1,), "<->": (-1, 0)}[self.sign]:
            tip = self.at(self.tips[end])
            back = cmath.rect(12 if self.marked else 10, cmath.phase(self.shaft[end] - tip))
            triangles.append([tip, tip + back * (1 + 0.38j), tip + back * (1 - 0.38j)])
        return triangles

    def clearance(self, boxes: list[Box]) -> float:
        """Return how near the curve comes to a box that is not one of its two."""
        steps = _STEPS + min(100, int(abs(self.head.centre - self.tail.centre) / 8))
        points = [self.at(k / steps) for k in range(1, steps)]
        distances = (
            box.distance(point)
            for box in boxes
            if box is not self.tail and box is not self.head
            for point in points
            if abs(point - box.centre) < box.width
        )
        return min(distances, default=math.inf)

    def crosses(self, other: "Arrow") -> bool:
        def side(a: complex, b: complex, point: complex) -> bool:
            return ((point - a) * (b - a).conjugate()).imag > 0

        return any(
            side(a, b, c) != side(a, b, d) and side(c, d, a) != side(c, d, b)
            for a, b in itertools.pairwise(self._outline)
            for c, d in itertools.pairwise(other._outline)
        )

    @cached_property
    def _outline(self) -> list[complex]:
        return [*self.line[:-1:4], self.line[-1]]

    def _first(self, near: float, far: float, is_far: Callable[[complex], bool]) -> float:
        """Return where the curve first is far, by bisection."""
        for _ in range(16):
            middle = (near + far) / 2
            near, far = (near, middle) if is_far(self.at(middle)) else (middle, far)
        return far
