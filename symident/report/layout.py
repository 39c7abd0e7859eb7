"""Give a sketch's nodes their places, and its edges their routes.

The literature puts the variables in one row, in causal order, with each indicator below what it
hides and latents above. That is kept while it is narrow, no edge meets a box, and few edges cross.
Otherwise Graphviz's dot sets the graph in layers (Gansner et al. 1993). It is given only numbers
and sizes, and never a name.
"""

import itertools
import math
import threading
from dataclasses import dataclass, replace
from importlib.util import find_spec

import networkx as nx

from symident.report.shapes import HEIGHT, Arrow, Box, text_width
from symident.report.sketch import Sketch

MAX_NODES = 400
MAX_EDGES = 2_000

_GAP = 46
_BENDS = (0, 18, 28, 40, 55)
_ROW_WIDTH = 720
_ROW_EDGES = 30
_FEW_CROSSINGS = 3
_PAGE_WIDTH = 1_100
"""Layers run from left to right if they fit in this, and otherwise downward."""
_FULL_EFFORT = 600
_MOST_STEPS = 8_000
"""dot's time goes by its steps, each of one edge from one layer to the next."""
_GRAPHVIZ = threading.Lock()
"""Graphviz keeps its state in global variables."""


@dataclass(frozen=True)
class Layout:
    boxes: list[Box]
    arrows: list[Arrow]
    """In the order of the sketch's edges."""
    is_row: bool
    unrouted: int = 0
    """How many edges may pass behind a box."""

    def crossings(self) -> int:
        return sum(a.crosses(b) for a, b in itertools.combinations(self.arrows, 2))


def is_too_large(drawn: Sketch) -> bool:
    return len(drawn.kinds) > MAX_NODES or len(drawn.edges) > MAX_EDGES


def arrange(drawn: Sketch) -> Layout:
    """Return one row if that serves, and else layers."""
    boxes = _row(drawn)
    has_graphviz = find_spec("pygraphviz") is not None  # It has no wheel for Windows on ARM.
    if is_too_large(drawn) or (not has_graphviz and len(drawn.edges) > 4 * _ROW_EDGES):
        arrows = [Arrow(boxes[a], boxes[b], sign) for a, b, sign in drawn.edges]
        return Layout(list(boxes.values()), arrows, True, len(arrows))
    if not has_graphviz:
        return _with_arcs(drawn, boxes)
    width = max(box.centre.real + box.width / 2 for box in boxes.values())
    if width > _ROW_WIDTH or len(drawn.edges) > _ROW_EDGES:
        return _layers(drawn)
    row = _with_arcs(drawn, boxes)
    if row.unrouted:
        return _layers(drawn)
    crossings = row.crossings()
    if crossings <= _FEW_CROSSINGS:
        return row
    layers = _layers(drawn)
    return row if crossings <= 1.5 * layers.crossings() + _FEW_CROSSINGS else layers


def _width(name: str) -> float:
    return max(HEIGHT, math.ceil(text_width(name)) + 18)


def _row(drawn: Sketch) -> dict[str, Box]:
    widths = {name: _width(name) for name in drawn.kinds}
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
    for name in drawn.kinds:
        down = 0 if name in above else drop if name in below else -78
        boxes[name] = Box(name, drawn.kinds[name], complex(x[name], down), widths[name])
    return boxes


def _with_arcs(drawn: Sketch, boxes: dict[str, Box]) -> Layout:
    """Give each edge of a row the least bend that clears the boxes, and never its twin's."""
    every, arrows, unrouted = list(boxes.values()), [], 0
    taken: dict[frozenset[str], int] = {}
    for a, b, sign in drawn.edges:
        start, end, ends = boxes[a].centre, boxes[b].centre, frozenset((a, b))
        outward = 1 if (end.real > start.real) == (min(start.imag, end.imag) <= 0) else -1
        sides = (outward,) if start.imag == end.imag else (outward, -outward)
        left, right = sorted((start.real, end.real))
        level = (box.centre.real for box in every if box.centre.imag == start.imag == end.imag)
        # An arc over two nodes rises more than one over a single node, so their heads stay apart.
        is_steep = ends in taken or sum(left < x < right for x in level) > 1
        sizes = [size for size in _BENDS[3 if is_steep else 0 :] if size != taken.get(ends)]
        options = [Arrow(boxes[a], boxes[b], sign, bend=n * side) for n in sizes for side in sides]
        clear = next((option for option in options if option.clearance(every) > 7), None)
        unrouted += clear is None
        arrows.append(clear or options[0])
        taken[ends] = abs(arrows[-1].bend)
    return Layout(every, arrows, True, unrouted)


def _layers(drawn: Sketch) -> Layout:
    """Lay a graph out by dot, with each indicator in the layer of its variable and next to it."""
    import pygraphviz

    host = {name: name for name in drawn.kinds}
    host |= {name: under[-1] for name, under in drawn.under.items() if drawn.kinds[name] != "copy"}
    layer = _depths(drawn, host)
    steps = [layer[b] - layer[a] for a, b, _ in drawn.edges]
    shortest = sorted(range(len(steps)), key=lambda k: abs(steps[k]))
    totals = itertools.accumulate(abs(steps[k]) for k in shortest)
    routed = sorted(k for k, total in zip(shortest, totals, strict=True) if total <= _MOST_STEPS)
    pairs = [{a, b} for (a, b, _), step in zip(drawn.edges, steps, strict=True) if not step]
    ids = {name: f"n{k}" for k, name in enumerate(drawn.kinds)}

    direction, lines = _settings(drawn, layer, sum(map(abs, steps)))
    lines += [f"{ids[name]} [width={_width(name) / 72:.3f}]" for name in ids]
    for name, variable in host.items():
        if name != variable:
            room = 1 + 2 * pairs.count({name, variable})
            # dot starts with the indicator below or to the right, and may swap the two.
            first, last = (name, variable) if direction == "LR" else (variable, name)
            pair = f"{ids[first]} -> {ids[last]} [minlen={room}, weight=100, style=invis]"
            lines.append(f"subgraph cluster_{ids[name]} {{ margin=9; {{ rank=same; {pair} }} }}")
    for name, variables in drawn.under.items():
        for variable in variables:
            if layer[variable] != layer[name]:
                first, last = sorted((variable, name), key=layer.__getitem__)
                lines.append(f"{ids[first]} -> {ids[last]} [weight=4, style=invis]")
    for k in routed:
        a, b, _ = drawn.edges[k]
        if steps[k]:
            first, last = (a, b) if steps[k] > 0 else (b, a)
            lines.append(f"{ids[first]} -> {ids[last]} [id={k}]")
    with _GRAPHVIZ:
        graph = pygraphviz.AGraph(string="digraph {\n" + "\n".join(lines) + "\n}")
        graph.layout("dot")
        places = {name: _point(graph.get_node(ids[name]).attr["pos"]) for name in ids}
        splines = {edge.attr["id"]: edge.attr["pos"] for edge in graph.edges_iter()}
        graph.close()

    boxes = {name: Box(name, drawn.kinds[name], places[name], _width(name)) for name in ids}
    arrows, unrouted = [], 0
    for k, (a, b, sign) in enumerate(drawn.edges):
        arrow = Arrow(boxes[a], boxes[b], sign)
        if not steps[k]:
            is_twin = sign != "->" and pairs.count({a, b}) > 1
            arrow = replace(arrow, bend={"<->": 50, "--": -50}[sign] if is_twin else 0)
        elif spline := splines.get(str(k)):
            route = tuple(map(_point, spline.split()))
            along = (route[-1] - route[0]) / abs(route[-1] - route[0])
            if any(abs(((point - route[0]) / along).imag) > 0.5 for point in route):
                arrow = replace(arrow, route=route if steps[k] > 0 else route[::-1])
        else:
            unrouted += 1
        arrows.append(arrow)
    return Layout(list(boxes.values()), arrows, False, unrouted)


def _depths(drawn: Sketch, host: dict[str, str]) -> dict[str, int]:
    """Return a layer for each node, so that only a variable and its indicator share an edge in one.

    Edges between variables all point onward, and so does each other edge that can.
    """
    order = nx.DiGraph()
    order.add_nodes_from(host.values())
    for a, b, _ in sorted(drawn.edges, key=lambda e: (e[2] != "->", e[1] in drawn.under)):
        a, b = host[a], host[b]
        if a != b and not order.has_edge(a, b):
            order.add_edge(*((b, a) if nx.has_path(order, b, a) else (a, b)))
    depth = {name: k for k, names in enumerate(nx.topological_generations(order)) for name in names}
    return {name: depth[variable] for name, variable in host.items()}


def _settings(drawn: Sketch, layer: dict[str, int], steps: int) -> tuple[str, list[str]]:
    """Return the direction of the layers, and the graph's opening lines."""
    count = max(layer.values()) + 1
    # The more edges run between two layers, the more room they need to turn.
    gap = min(120, 22 + 2.6 * steps / count)
    widths = dict.fromkeys(range(count), 0.0)
    for name, k in layer.items():
        widths[k] = max(widths[k], _width(name))
    direction = "LR" if sum(widths.values()) + gap * (count - 1) <= _PAGE_WIDTH else "TB"
    effort = "mclimit=2" if steps <= _FULL_EFFORT else "mclimit=0.3; nslimit=1; nslimit1=1"
    return direction, [
        f"rankdir={direction}; ranksep={gap / 72:.2f}; nodesep=0.13; newrank=true; {effort}",
        f'node [shape=box, label="", fixedsize=true, height={HEIGHT / 72:.3f}]',
        "edge [dir=none, headclip=false, tailclip=false]",
    ]


def _point(text: str) -> complex:
    x, y = text.split(",")
    return complex(float(x), -float(y))
