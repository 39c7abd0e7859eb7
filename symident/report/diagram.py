"""Lay out a missingness graph as the literature draws it, for every kind of picture.

Variables stand in one row, in causal order, with each indicator below what it hides and latents
above. An edge is straight unless it would cross a node, and then takes the least bend that clears
them all. Lengths are in points, and y grows downward.
"""

import cmath
import itertools
import math
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from symident.errors import LimitError
from symident.model import prose
from symident.model.spec import Spec
from symident.records import Obstruction
from symident.report.sketch import Sign, Sketch, sketch

MAX_NODES = 400
MAX_EDGES = 2_000

FONT = 14
HEIGHT = 34
INK, MARK = "#222222", "#D55E00"
FILLS = {
    "seen": "#FFFFFF",
    "partial": "#DCEBF7",
    "indicator": "#E9E9E9",
    "latent": "#FFFFFF",
    "copy": "#FCF3CF",
    "selector": "#C8C8C8",
}
LEGEND = {
    "seen": "always seen",
    "partial": "can be missing",
    "indicator": "indicator",
    "latent": "latent",
    "copy": "seen copy",
    "selector": "selects units",
}
SQUARE = ("indicator", "selector")
_GAP = 46
_BENDS = (0, 18, 28, 40, 55)
_LAST_RESORTS = (12, 23, 34, 47, 65, 80)
_STEPS = 24


@dataclass(frozen=True)
class Box:
    name: str
    kind: str
    """A key of `FILLS`."""
    centre: complex
    width: float

    @property
    def radius(self) -> float:
        """The radius of its corners."""
        return 3 if self.kind in SQUARE else HEIGHT / 2

    def distance(self, point: complex) -> float:
        """Return how far a point lies outside the box; 0 or less if it is inside."""
        offset = point - self.centre
        x = max(0, abs(offset.real) - self.width / 2 + self.radius)
        return math.hypot(x, max(0, abs(offset.imag) - HEIGHT / 2 + self.radius)) - self.radius


@dataclass(frozen=True)
class Arrow:
    tail: Box
    head: Box
    sign: Sign
    marked: bool
    bend: int = 0
    """Degrees to the left, as in TikZ's `bend left`."""

    @property
    def both(self) -> bool:
        return self.sign == "<->"

    def at(self, t: float) -> complex:
        """Return a point of the curve from centre to centre."""
        a, b = self.tail.centre, self.head.centre
        turn = cmath.rect(0.3915, -math.radians(self.bend))
        c, d = a + (b - a) * turn, b + (a - b) * turn.conjugate()
        return (1 - t) ** 3 * a + 3 * (1 - t) * t * ((1 - t) * c + t * d) + t**3 * b

    @cached_property
    def line(self) -> list[complex]:
        """The shaft, which stops short of each arrowhead's tip."""
        start = self._base(self.tail) if self.both else self._leaves(self.tail, 0)
        end = self._leaves(self.head, 0) if self.sign == "--" else self._base(self.head)
        steps = _STEPS if self.bend else 1
        return [self.at(start + (end - start) * k / steps) for k in range(steps + 1)]

    @cached_property
    def heads(self) -> list[list[complex]]:
        """The corners of each arrowhead."""
        triangles = []
        ends = [] if self.sign == "--" else [(self.head, self.line[-1])]
        if self.both:
            ends.append((self.tail, self.line[0]))
        for box, base in ends:
            tip = self.at(self._leaves(box, 1))
            back = (base - tip) / abs(base - tip) * (12 if self.marked else 10)
            triangles.append([tip, tip + back * (1 + 0.38j), tip + back * (1 - 0.38j)])
        return triangles

    def _leaves(self, box: Box, margin: float) -> float:
        return self._first(box, float(box is self.head), lambda p: box.distance(p) > margin)

    def _base(self, box: Box) -> float:
        """Return where the shaft ends, inside the arrowhead at this box."""
        start = self._leaves(box, 1)
        tip = self.at(start)
        return self._first(box, start, lambda point: abs(point - tip) > 7)

    def _first(self, box: Box, inside: float, far: Callable[[complex], bool]) -> float:
        """Return where the curve first is far, on its way from one of its two boxes."""
        outside = float(box is not self.head)
        for _ in range(20):
            middle = (inside + outside) / 2
            inside, outside = (inside, middle) if far(self.at(middle)) else (middle, outside)
        return outside


@dataclass(frozen=True)
class Diagram:
    spec: Spec
    boxes: tuple[Box, ...]
    arrows: tuple[Arrow, ...]
    obstruction: str
    """Its name, or "" if none is marked."""

    @cached_property
    def _extent(self) -> tuple[complex, complex]:
        points = [point for arrow in self.arrows for point in arrow.line]
        for box in self.boxes:
            points += [box.centre + sign * complex(box.width, HEIGHT) / 2 for sign in (1, -1)]
        xs, ys = [point.real for point in points], [point.imag for point in points]
        return complex(min(xs), min(ys)), complex(max(xs), max(ys))

    @cached_property
    def remarks(self) -> list[str]:
        """What the graph cannot show: the mechanism, and each sample."""
        spec = self.spec
        remarks = [f"mechanism: {' '.join(spec.mechanism.text.split())}"] if spec.mechanism else []
        return remarks + [f"sample {s.name}: {prose.sample_law(spec, s)}" for s in spec.samples]

    @cached_property
    def legend(self) -> list[tuple[str, str, complex]]:
        """Each key's kind, its words and its place, in a column beside the graph."""
        kinds = {box.kind for box in self.boxes}
        keys = [(kind, words) for kind, words in LEGEND.items() if kind in kinds]
        if any(arrow.both for arrow in self.arrows):
            keys.append(("both", "latent parent"))
        if self.obstruction:
            keys.append(("marked", self.obstruction))
        keys += [("remark", remark) for remark in self.remarks]
        low, high = self._extent
        top = (low.imag + high.imag) / 2 - 9 * (len(keys) - 1)
        return [(*key, complex(high.real + 40, top + 18 * k)) for k, key in enumerate(keys)]

    @cached_property
    def frame(self) -> tuple[complex, complex]:
        """The top left corner of the picture, and its size."""
        (low, high), keys = self._extent, self.legend
        right = keys[0][2].real + 16 + max(text_width(words) for _, words, _ in keys) * 11 / FONT
        corner = complex(low.real, min(low.imag, keys[0][2].imag - 6)) - (10 + 10j)
        return corner, complex(right, max(high.imag, keys[-1][2].imag + 6)) + (10 + 10j) - corner


def lay_out(spec: Spec, obstruction: Obstruction | None = None, bend: bool = True) -> Diagram:
    """Place a model's nodes, and with `bend` route its edges, marking those of the obstruction."""
    drawn = sketch(spec)
    if bend and (len(drawn.kinds) > MAX_NODES or len(drawn.edges) > MAX_EDGES):
        raise LimitError(
            f"A picture may have {MAX_NODES} nodes and {MAX_EDGES:,} edges. Ask for DOT, and give "
            "that to Graphviz."
        )
    boxes, arrows = _boxes(drawn), []
    for a, b, sign in drawn.edges:
        is_marked = obstruction is not None and obstruction.has_edge(a, b, sign == "<->")
        arrows.append(Arrow(boxes[a], boxes[b], sign, is_marked))
    if bend:
        taken: dict[frozenset[str], int] = {}
        arrows = [_routed(arrow, list(boxes.values()), taken) for arrow in arrows]
    arrows.sort(key=lambda arrow: arrow.marked)
    name = obstruction.name if obstruction and any(arrow.marked for arrow in arrows) else ""
    return Diagram(spec, tuple(boxes[name] for name in drawn.kinds), tuple(arrows), name)


def text_width(text: str) -> float:
    """Bound the width of a label, in a font as wide as the common sans-serif ones."""

    def ems(c: str) -> float:
        wide = c in "mwMW@%" or unicodedata.east_asian_width(c) in "WF"
        return 1 if wide else 0.36 if c in "iljtfr.,:;'! " else 0.64 if c.islower() else 0.74

    return FONT * sum(map(ems, text))


def _boxes(drawn: Sketch) -> dict[str, Box]:
    widths = {name: max(HEIGHT, text_width(name) + 18) for name in drawn.kinds}
    edges, below = drawn.edges, drawn.under
    latents = [name for name, kind in drawn.kinds.items() if kind == "latent"]
    above = dict.fromkeys(name for name in drawn.kinds if name not in below and name not in latents)
    needed = dict.fromkeys(above, -_GAP * 1.0)
    for name, variables in below.items():
        for variable in variables:
            needed[variable] += widths[name] + _GAP
    x: dict[str, float] = {}
    edge = 0.0
    for name in above:
        column = max(widths[name], needed[name])
        x[name], edge = edge + column / 2, edge + column + _GAP

    def place(wanted: dict[str, float]) -> None:
        edge = -math.inf
        for name in sorted(wanted, key=wanted.__getitem__):
            x[name] = max(wanted[name], edge + widths[name] / 2)
            edge = x[name] + widths[name] / 2 + _GAP

    def mean(names: list[str]) -> float:
        return sum(x[name] for name in names) / len(names) if names else 0

    place({name: mean(variables) for name, variables in below.items()})
    children = {name: [b for a, b, _ in edges if a == name and b in x] for name in latents}
    for name in reversed(latents):
        # One that causes only latents stands beside them.
        among = [b for a, b, _ in edges if a == name and b in x]
        x[name] = mean(children[name]) if children[name] else mean(among) - 1
        # Half a step aside, a latent has a straight way down to an indicator.
        if any(abs(x[child] - x[name]) < 20 for child in children[name] if child in below):
            x[name] += _GAP
    place({name: x[name] for name in latents})
    crossing = (abs(x[a] - x[b]) for a, b, _ in edges if a in above and b in below)
    drop = min(260, max(84, 0.42 * max(crossing, default=0)))
    boxes = {}
    for name, across in x.items():
        down = 0 if name in above else drop if name in below else -78
        boxes[name] = Box(name, drawn.kinds[name], complex(across, down), widths[name])
    return boxes


def _routed(arrow: Arrow, boxes: list[Box], taken: dict[frozenset[str], int]) -> Arrow:
    """Bend an arrow away from the middle of the picture first, and never onto its twin."""
    tail, head = arrow.tail, arrow.head
    left, right = sorted((tail.centre.real, head.centre.real))
    reach = abs(head.centre - tail.centre) / 4
    near = [
        box
        for box in boxes
        if box not in (tail, head)
        and left - reach - box.width < box.centre.real < right + reach + box.width
    ]
    upward = min(tail.centre.imag, head.centre.imag) <= 0
    outward = 1 if (head.centre.real > tail.centre.real) == upward else -1
    signs = (outward,) if tail.centre.imag == head.centre.imag else (outward, -outward)
    ends = frozenset((tail.name, head.name))
    # An arc over two nodes rises more than one over a single node, so their heads stay apart.
    row = [box for box in near if box.centre.imag == tail.centre.imag == head.centre.imag]
    steep = ends in taken or sum(left < box.centre.real < right for box in row) in (2, 3)
    sizes = (_BENDS[3:] if steep else _BENDS) + _BENDS[1:] + _LAST_RESORTS
    bends = (size * sign for size, sign in itertools.product(sizes, signs))
    samples = max(_STEPS, int(reach / 3))
    heights = {box.centre.imag for box in near}
    best, most = arrow, -math.inf
    for bend in dict.fromkeys(bends):
        if abs(bend) == taken.get(ends):
            continue
        option = replace(arrow, bend=bend)
        points = [option.at(k / samples) for k in range(1, samples)] if near else []
        close = (
            box.distance(point)
            for point in points
            if any(abs(point.imag - height) < 40 for height in heights)
            for box in near
            if abs(point.real - box.centre.real) < box.width
        )
        room = min(close, default=math.inf)
        if room > most:
            best, most = option, room
        if most > 7:
            break
    taken[ends] = abs(best.bend)
    return best
