"""A diagram as SVG, PNG, TikZ, DOT or dagitty. Only PNG needs an extra."""

import io
import math
import re
from collections.abc import Callable, Iterable
from html import escape
from pathlib import Path
from typing import TypeVar

from symident.document.described import Printer
from symident.errors import InputError
from symident.extras import need
from symident.model.spec import Spec
from symident.model.writing import is_conventional
from symident.outputs import Target
from symident.records import Obstruction
from symident.report import tikz
from symident.report.diagram import BOLD, FILLS, INK, MARK, SMALL_FONT, Diagram, lay_out
from symident.report.shapes import FONT, HEIGHT, SQUARE, Arrow, text_width

T = TypeVar("T")

FORMATS = {
    "svg": (".svg",),
    "png": (".png",),
    "tikz": (".tex", ".tikz"),
    "dot": (".dot", ".gv"),
    "dagitty": (".dag", ".dagitty", ".txt"),
}
"""Each format, with the endings of a file's name that ask for it."""
_PENS = {False: (INK, 1.2), True: (MARK, 2.8)}
"""The colour and the width of an edge, by whether it is marked."""
_DASHES = {"<->": (5, 3), "forced": (1.5, 2.5), "latent": (4, 3)}
_ESSENTIAL = ("monotone", "indicators", "mechanism", "samples")
_PNG_PIXELS = 16_000_000
_PNG_SIDE = 30_000


class Svg(str):
    """SVG text, which a notebook shows as the picture."""

    def _repr_svg_(self) -> str:
        return str(self)

    def _repr_pretty_(self, printer: Printer, _: bool) -> None:
        printer.text("<SVG picture>")


class Png(bytes):
    """A PNG file's content, which a notebook shows as the picture."""

    def _repr_png_(self) -> bytes:
        return bytes(self)

    def _repr_pretty_(self, printer: Printer, _: bool) -> None:
        printer.text("<PNG picture>")


def format_of(format: str | None, out: Target | None, standalone: bool = False) -> str:
    """Return the format that is asked for, by name or by the ending of a file."""
    ending = Path(out).suffix.lower() if out else ""
    implied = next((kind for kind, endings in FORMATS.items() if ending in endings), None)
    default = implied if out else "svg"
    kind = str(format).lower() if format else default
    if kind not in FORMATS:
        given = f"{format} is not a format" if format else f"The ending of {out} gives no format"
        raise InputError(f"{given}. The formats are {', '.join(FORMATS)}.")
    if implied not in (None, kind) and ending != ".txt":
        raise InputError(f"{out} is named as {implied}, but the format is {kind}. Change one.")
    if standalone and kind != "tikz":
        raise InputError("Only TikZ can be made a document that stands alone.")
    return kind


def draw(spec: Spec, marks: Obstruction | None, kind: str, standalone: bool) -> str | bytes:
    """Return a model's picture in one of `FORMATS`."""
    if kind in ("dot", "dagitty"):
        diagram = lay_out(spec, marks, limited=False)
        return dot(diagram) if kind == "dot" else dagitty(diagram)
    diagram = lay_out(spec, marks)
    if kind == "tikz":
        return tikz.document(diagram) if standalone else tikz.picture(diagram)
    return svg(diagram) if kind == "svg" else png(diagram)


def _paint(
    diagram: Diagram,
    shaft: Callable[[list[complex], str, float, tuple[float, ...]], T],
    head: Callable[[list[complex], str], T],
    shape: Callable[[str, complex, complex, float, float], T],
    label: Callable[[str, complex, int, bool], T],
) -> list[tuple[str, list[T]]]:
    """Paint each edge, node and key with a format's four strokes. Return each with its class."""
    parts = []
    for arrow in diagram.arrows:
        colour, width = _PENS[arrow.marked]
        dashes = _DASHES.get("forced" if arrow.forced else arrow.sign, ())
        strokes = [shaft(arrow.shaft, colour, width, dashes)]
        strokes += [head(corners, colour) for corners in arrow.heads]
        parts.append(("edge obstruction" if arrow.marked else "edge", strokes))
    for box in diagram.boxes:
        pen = 2.2 if box.kind in BOLD else 1
        outline = shape(box.kind, box.centre, complex(box.width, HEIGHT), box.radius, pen)
        parts.append((f"node {box.kind}", [outline, label(box.name, box.centre, FONT, True)]))
    for kind, words, at in diagram.legend:
        key = []
        if kind in FILLS:
            pen = 2.2 if kind in BOLD else 1
            key = [shape(kind, at + 9, 16 + 12j, 1 if kind in SQUARE else 6, pen)]
        elif kind != "remark":
            line = [at, at + 6, at + 12, at + 18]
            key = [shaft(line, *_PENS[kind == "marked"], _DASHES.get(kind, ()))]
        parts.append(("key", [*key, label(words, at + (24 if key else 0), SMALL_FONT, False)]))
    return parts


def svg(diagram: Diagram) -> Svg:
    corner, size = diagram.frame

    def points(line: Iterable[complex]) -> str:
        return " ".join(f"{(p - corner).real:.1f},{(p - corner).imag:.1f}" for p in line)

    def stroke(colour: str, width: float, dashes: tuple[float, ...]) -> str:
        dashed = f' stroke-dasharray="{" ".join(map(str, dashes))}"' if dashes else ""
        return f'stroke="{colour}" stroke-width="{width}"{dashed}'

    def shaft(spline: list[complex], colour: str, width: float, dashes: tuple[float, ...]) -> str:
        path = f"M{points(spline[:1])} C{points(spline[1:])}"
        return f'<path d="{path}" fill="none" {stroke(colour, width, dashes)}/>'

    def head(corners: list[complex], colour: str) -> str:
        return f'<polygon points="{points(corners)}" fill="{colour}"/>'

    def shape(kind: str, centre: complex, extent: complex, radius: float, pen: float) -> str:
        at = centre - corner - extent / 2
        return (
            f'<rect x="{at.real:.1f}" y="{at.imag:.1f}" width="{extent.real:.1f}" '
            f'height="{extent.imag:g}" rx="{radius:g}" fill="{FILLS[kind]}" '
            f"{stroke(INK, pen, _DASHES.get(kind, ()))}/>"
        )

    def label(text: str, at: complex, font: int, centred: bool) -> str:
        style = f'font-size="{font}" text-anchor="{"middle" if centred else "start"}"'
        place = f'x="{(at - corner).real:.1f}" y="{(at - corner).imag:.1f}" dy="0.35em"'
        return f'<text {place} fill="{INK}" {style}>{escape(text)}</text>'

    width, height = math.ceil(size.real), math.ceil(size.imag)
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" role="img" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="Helvetica, Arial, sans-serif" '
        'style="max-width:100%;height:auto">',
        f"<title>{escape(diagram.spec.title or 'Missingness graph')}</title>",
        f"<desc>{escape(diagram.description)}</desc>",
        '<rect width="100%" height="100%" fill="#FFFFFF"/>',
    ]
    for kind, strokes in _paint(diagram, shaft, head, shape, label):
        lines.append(f'<g class="{kind}">{"".join(strokes)}</g>')
    return Svg("\n".join([*lines, "</svg>\n"]))


def png(diagram: Diagram) -> Png:
    figure = need("matplotlib.figure", "plot", "A PNG picture")
    patches = need("matplotlib.patches", "plot", "A PNG picture")
    paths = need("matplotlib.path", "plot", "A PNG picture").Path
    families = _families(diagram.description)
    corner, size = diagram.frame
    scale = min(2.5, math.sqrt(_PNG_PIXELS / (size.real * size.imag)), _PNG_SIDE / abs(size))
    canvas = figure.Figure((size.real / 72, size.imag / 72), dpi=72 * scale)
    agg = need("matplotlib.backends.backend_agg", "plot", "A PNG picture")
    renderer = agg.FigureCanvasAgg(canvas).get_renderer()  # Else each label makes its own.
    axes = canvas.add_axes((0, 0, 1, 1))
    axes.set_axis_off()
    axes.set(xlim=(corner.real, (corner + size).real), ylim=((corner + size).imag, corner.imag))

    def shaft(spline: list[complex], colour: str, width: float, dashes: tuple[float, ...]) -> None:
        codes = [paths.MOVETO] + [paths.CURVE4] * (len(spline) - 1)
        path = paths([(p.real, p.imag) for p in spline], codes)
        style = (0, [dash / width for dash in dashes]) if dashes else "-"
        axes.add_artist(patches.PathPatch(path, fill=False, ec=colour, lw=width, ls=style))

    def head(corners: list[complex], colour: str) -> None:
        axes.add_artist(patches.Polygon([(p.real, p.imag) for p in corners], fc=colour, lw=0))

    def shape(kind: str, centre: complex, extent: complex, radius: float, pen: float) -> None:
        at, corners = centre - extent / 2, f"round,pad=0,rounding_size={radius}"
        style = {"fc": FILLS[kind], "ec": INK, "lw": pen, "ls": "--" if kind == "latent" else "-"}
        axes.add_artist(
            patches.FancyBboxPatch((at.real, at.imag), extent.real, extent.imag, corners, **style)
        )

    def label(text: str, at: complex, font: int, centred: bool) -> None:
        plain = {"parse_math": False, "usetex": False, "va": "center_baseline", "color": INK}
        place = {"ha": "center" if centred else "left", "family": families}
        written = axes.text(at.real, at.imag, text, size=font - 1, **place, **plain)
        excess = written.get_window_extent(renderer).width / scale / (text_width(text, font) + 6)
        written.set_size((font - 1) / max(1, excess))

    _paint(diagram, shaft, head, shape, label)
    file = io.BytesIO()
    canvas.savefig(file, format="png", dpi="figure", facecolor="white", metadata={"Software": None})
    return Png(file.getvalue())


def _families(text: str) -> list[str]:
    """Return matplotlib's own font, and those of the system that have the letters it lacks."""
    fonts = need("matplotlib.font_manager", "plot", "A PNG picture")
    files = {font.name: font.fname for font in fonts.fontManager.ttflist}
    families, lacking = [], set(map(ord, text))
    for family in ["DejaVu Sans", *sorted(name for name in files if "Last Resort" not in name)]:
        if lacking and (letters := lacking & fonts.get_font(files[family]).get_charmap().keys()):
            families.append(family)
            lacking -= letters
    return families


def mermaid(diagram: Diagram) -> str:
    """Return a flowchart for Markdown. A name is written in character codes, so it stays text."""
    keys = {box.name: f"n{k}" for k, box in enumerate(diagram.boxes, 1)}
    lines = ["flowchart LR"]
    for box in diagram.boxes:
        label = re.sub(r"\W", lambda match: f"#{ord(match[0])};", box.name)
        shape = '["{}"]' if box.kind in SQUARE else '(["{}"])'
        lines.append(f"  {keys[box.name]}{shape.format(label)}")
        if box.kind == "latent":
            lines.append(f"  style {keys[box.name]} fill:none,stroke-dasharray:4 3")
    for arrow in diagram.arrows:
        sign = {"->": "-->", "<->": "<-.->", "--": "---"}[arrow.sign]
        lines.append(f"  {keys[arrow.tail.name]} {sign} {keys[arrow.head.name]}")
    return "\n".join(lines)


def dot(diagram: Diagram) -> str:
    def name(text: str) -> str:
        # Graphviz pairs backslashes, so an odd run before a quotation mark cannot be written.
        return _string(re.sub(r'(?<!\\)(\\\\)*\\(?=")', r"\g<0>\\", text))

    styles = {
        "seen": [],
        "partial": ["style=filled", "penwidth=2", f'fillcolor="{FILLS["partial"]}"'],
        "indicator": ["shape=box", "style=filled", f'fillcolor="{FILLS["indicator"]}"'],
        "latent": ["latent=true", "style=dashed"],
        "copy": ["style=filled", f'fillcolor="{FILLS["copy"]}"'],
        "selector": ["shape=box", "style=filled", "penwidth=2", f'fillcolor="{FILLS["selector"]}"'],
    }
    lines = ["digraph {", *(f"  {line}" for line in _disclaimers(diagram.spec))]
    lines.append(r'  node [fontname="Helvetica", label="\N"]')
    if diagram.obstruction:
        lines.append(f'  graph [fontname="Helvetica", label="Obstruction: {diagram.obstruction}"]')
    for box in diagram.boxes:
        # A label reads backslashes and ampersands as escapes, and % starts an anonymous name.
        label = box.name.replace("&", "&amp;").replace("\\", "&#92;&#92;")
        labelled = [f"label={_string(label)}"] if label != box.name or label[0] == "%" else []
        lines.append(f"  {name(box.name)}{_attributes(styles[box.kind] + labelled)}")
    for arrow in diagram.arrows:
        style = {"->": [], "<->": ["dir=both", "style=dashed"], "--": ["dir=none"]}[arrow.sign]
        if arrow.marked:
            style += [f'color="{MARK}"', "penwidth=2.5"]
        lines.append(f"  {name(arrow.tail.name)} -> {name(arrow.head.name)}{_attributes(style)}")
    for kinds in (("seen", "partial", "selector"), ("indicator", "copy")):
        row = [name(box.name) for box in diagram.boxes if box.kind in kinds]
        if len(row) > 1 and diagram.is_row and not diagram.unrouted:
            lines.append(f"  {{ rank=same; {'; '.join(row)} }}")
    return "\n".join([*lines, "}\n"])


def dagitty(diagram: Diagram) -> str:
    def name(text: str) -> str:
        return text if re.fullmatch("[A-Za-z0-9_.]+", text) and text != "graph" else _string(text)

    def place(point: complex) -> str:
        return f'pos="{point.real / 80:.2f},{point.imag / 80:.2f}"'

    def edge(arrow: Arrow) -> str:
        ends = f"{name(arrow.tail.name)} {arrow.sign} {name(arrow.head.name)}"
        flags = ['obstruction="yes"'] if arrow.marked else []
        if not arrow.is_straight:
            # dagitty bends an edge by one control point. This one keeps the route's middle.
            start, end = arrow.tail.centre, arrow.head.centre
            halfway = min(arrow.line, key=lambda p: abs(abs(p - start) - abs(p - end)))
            flags.append(place(2 * halfway - (start + end) / 2))
        return ends + _attributes(flags)

    flags = {"latent": ["latent"], "indicator": ['indicator="yes"']}
    lines = ["dag {", *_disclaimers(diagram.spec)]
    for box in diagram.boxes:
        lines.append(name(box.name) + _attributes([*flags.get(box.kind, []), place(box.centre)]))
    return "\n".join([*lines, *map(edge, diagram.arrows), "}\n"])


def omitted(spec: Spec) -> list[str]:
    """Return the parts of a model that DOT and dagitty cannot hold."""
    nodes = spec.nodes.values()
    parts = {
        "levels": any(n.role != "indicator" and n.levels and not n.family for n in nodes),
        "continuity": any(node.continuous for node in nodes),
        "families": spec.distributions,
        "known": spec.known,
        "monotone": spec.monotone,
        "mechanism": spec.mechanism,
        "samples": spec.samples,
        "groups": spec.groups,
        "indicators": not all(is_conventional(spec.nodes[name]) for name in spec.indicators),
    }
    return [part for part, present in parts.items() if present]


def _disclaimers(spec: Spec) -> list[str]:
    """Say what is left out, as options of the graph, since dagitty has no comments.

    Without some parts, such as `monotone`, the same nodes would mean something else. Those are
    written as keys, which the reader of graphs refuses, so that no other model loads.
    """
    parts = omitted(spec)
    keys = [f'{key}="see the model file"' for key in parts if key in _ESSENTIAL]
    return [f'omits="{", ".join(parts)}"', *keys] if parts else []


def _string(text: str) -> str:
    """Quote a name. A space, which a reader strips, keeps a last backslash off the quote."""
    escaped = text.replace('"', '\\"')
    return f'"{escaped} "' if text.endswith("\\") else f'"{escaped}"'


def _attributes(items: list[str]) -> str:
    return f" [{', '.join(items)}]" if items else ""
