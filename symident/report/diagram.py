"""A model's picture before it has a format: boxes, arrows, and a legend below them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from symident.errors import LimitError
from symident.model import prose
from symident.model.groups import members
from symident.model.names import listing
from symident.model.spec import Spec
from symident.records import Obstruction
from symident.report.layout import MAX_EDGES, MAX_NODES, arrange, is_too_large
from symident.report.shapes import HEIGHT, Arrow, Box, text_width
from symident.report.sketch import sketch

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
    "copy": "seen copy (*)",
    "selector": "selects units",
}
BOLD = ("partial", "selector")
"""The kinds with a heavy outline, so that none is told by its fill alone."""
SMALL_FONT = 11
_SIGNS = {"->": "causes", "<->": "shares a latent parent with", "--": "is joined to"}
_LINE = 18
_LEGEND_WIDTH = 300
"""The least that it may take."""


@dataclass(frozen=True)
class Diagram:
    spec: Spec
    boxes: tuple[Box, ...]
    arrows: tuple[Arrow, ...]
    obstruction: str
    """Its name, or "" if none is marked."""
    is_row: bool
    unrouted: int
    """How many edges may pass behind a box."""

    @cached_property
    def extent(self) -> tuple[complex, complex]:
        """The top left and the bottom right corner of the graph."""
        points = [point for arrow in self.arrows for point in arrow.line]
        for box in self.boxes:
            points += [box.centre + sign * complex(box.width, HEIGHT) / 2 for sign in (1, -1)]
        xs, ys = [point.real for point in points], [point.imag for point in points]
        return complex(min(xs), min(ys)), complex(max(xs), max(ys))

    @cached_property
    def remarks(self) -> list[str]:
        """What the graph cannot show."""
        spec, shown = self.spec, {box.name for box in self.boxes}
        remarks = []
        for group, variables in spec.groups.items():
            is_whole = group in shown or not variables[1:]
            caveat = "" if is_whole else " (the arrows among them stand for any dependence)"
            remarks.append(f"group {group}: {listing(variables, 12)}{caveat}")
        for name in spec.indicators:
            hidden = spec.nodes[name].indicates
            named = name.removeprefix("R_")
            if named == name or set(members(spec.groups, [named])) != set(hidden):
                remarks.append(f"{name} hides {listing(hidden, 12)}")
        if spec.mechanism:
            text = " ".join(spec.mechanism.text.split())
            remarks.append(f"mechanism: {text} (its edges are not drawn)")
        remarks += [f"sample {s.name}: {prose.sample_law(spec, s)}" for s in spec.samples]
        if self.unrouted:
            remarks.append(f"edges that may pass behind a node: {self.unrouted:,}")
        return remarks

    @cached_property
    def room(self) -> float:
        """The width at which the legend wraps."""
        low, high = self.extent
        return max(_LEGEND_WIDTH, (high - low).real)

    @cached_property
    def legend(self) -> list[tuple[str, str, complex]]:
        """Each key's kind, its words and its left end, in lines below the graph."""
        kinds = {box.kind for box in self.boxes}
        keys = [(kind, words) for kind, words in LEGEND.items() if kind in kinds]
        signs = {"forced" if arrow.forced else arrow.sign for arrow in self.arrows}
        edges = {"<->": "latent parent", "--": "undirected", "forced": "monotone dropout"}
        keys += [(sign, words) for sign, words in edges.items() if sign in signs]
        if self.obstruction:
            keys.append(("marked", f"obstruction: {self.obstruction}"))
        low, high = self.extent
        x, y, placed = 0.0, high.imag + 24, []
        for kind, words in keys:
            width = 24 + text_width(words, SMALL_FONT)
            if x and x + width > self.room:
                x, y = 0, y + _LINE
            placed.append((kind, words, complex(low.real + x, y)))
            x += width + 8
        for remark in self.remarks:
            for k, line in enumerate(_wrapped(remark, self.room - 12)):
                y += _LINE
                placed.append(("remark", line, complex(low.real + (12 if k else 0), y)))
        return placed

    @cached_property
    def frame(self) -> tuple[complex, complex]:
        """The top left corner of the picture, and its size."""
        low, high = self.extent
        right = max(
            at.real + (0 if kind == "remark" else 24) + text_width(words, SMALL_FONT)
            for kind, words, at in self.legend
        )
        corner = low - (10 + 10j)
        return corner, complex(max(right, high.real) + 10, self.legend[-1][2].imag + 16) - corner

    @cached_property
    def description(self) -> str:
        """The picture in words, for a reader who cannot see it."""
        sentences = []
        for kind, words in LEGEND.items():
            if names := [box.name for box in self.boxes if box.kind == kind]:
                sentences.append(f"{words}: {', '.join(names)}")
        for words, is_marked in (("edges", False), (f"obstruction ({self.obstruction})", True)):
            arrows = (arrow for arrow in self.arrows if arrow.marked == is_marked)
            if edges := [f"{a.tail.name} {_SIGNS[a.sign]} {a.head.name}" for a in arrows]:
                sentences.append(f"{words}: {', '.join(edges)}")
        return "; ".join(sentences + self.remarks) + "."


def lay_out(spec: Spec, obstruction: Obstruction | None = None, limited: bool = True) -> Diagram:
    """Place a model's nodes and route its edges, marking those of the obstruction.

    A graph that is too large is refused if `limited`, and otherwise gets a row and straight edges.
    """
    drawn = sketch(spec)
    if limited and is_too_large(drawn):
        raise LimitError(
            f"A picture may have {MAX_NODES} nodes and {MAX_EDGES:,} edges. Ask for DOT, and give "
            "that to Graphviz."
        )
    forced = {(rule.parent, name) for name in spec.indicators for rule in spec.nodes[name].forced}
    if obstruction:
        nodes = (
            name if name in drawn.kinds else spec.group_of.get(name, name)
            for name in obstruction.nodes
        )
        obstruction = replace(obstruction, nodes=tuple(nodes))
    layout, arrows = arrange(drawn), []
    for (a, b, sign), arrow in zip(drawn.edges, layout.arrows, strict=True):
        is_marked = obstruction is not None and obstruction.has_edge(a, b, sign == "<->")
        is_forced = sign == "->" and (a, b) in forced
        arrows.append(replace(arrow, marked=is_marked, forced=is_forced))
    arrows.sort(key=lambda arrow: arrow.marked)
    name = obstruction.name if obstruction and any(arrow.marked for arrow in arrows) else ""
    return Diagram(spec, tuple(layout.boxes), tuple(arrows), name, layout.is_row, layout.unrouted)


def _wrapped(text: str, width: float) -> Iterator[str]:
    """Break a remark into lines, at spaces where there are any."""
    line = ""
    for character in text:
        if text_width(line + character, SMALL_FONT) > width:
            full, _, line = line.rpartition(" ") if " " in line else (line, "", "")
            yield full
        line += character
    yield line
