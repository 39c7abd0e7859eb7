"""A diagram as SVG, PNG, TikZ, DOT or dagitty. Only PNG needs an extra."""

import io
import math
import re
from collections.abc import Callable, Iterable
from html import escape
from pathlib import Path
from typing import TypeVar

from symident.document import escaping
from symident.document.described import Printer
from symident.errors import InputError
from symident.extras import need
from symident.model.names import latex_name
from symident.model.spec import Spec
from symident.model.writing import is_conventional
from symident.outputs import Target
from symident.records import Obstruction
from symident.report.diagram import FILLS, FONT, HEIGHT, INK, MARK, SQUARE, Arrow, Diagram, lay_out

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
_ESSENTIAL = ("monotone", "indicators", "mechanism", "samples")
_PNG_PIXELS = 16_000_000
_PNG_SIDE = 30_000
_TEXT_WIDTH = 440
"""In points."""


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
        diagram = lay_out(spec, marks, bend=False)
        return dot(diagram) if kind == "dot" else dagitty(diagram)
    diagram = lay_out(spec, marks)
    if kind == "tikz":
        return tikz_document(diagram) if standalone else tikz(diagram)
    return svg(diagram) if kind == "svg" else png(diagram)


def _paint(
    diagram: Diagram,
    shaft: Callable[[list[complex], str, float, bool], T],
    head: Callable[[list[complex], str], T],
    shape: Callable[[str, complex, complex, float], T],
    label: Callable[[str, complex, int, bool], T],
) -> list[tuple[str, list[T]]]:
    """Paint each edge, node and key with a format's four strokes. Return each with its class."""
    parts = []
    for arrow in diagram.arrows:
        colour, width = _PENS[arrow.marked]
        strokes = [shaft(arrow.line, colour, width, arrow.both)]
        strokes += [head(corners, colour) for corners in arrow.heads]
        parts.append(("edge obstruction" if arrow.marked else "edge", strokes))
    for box in diagram.boxes:
        outline = shape(box.kind, box.centre, complex(box.width, HEIGHT), box.radius)
        parts.append((f"node {box.kind}", [outline, label(box.name, box.centre, FONT, True)]))
    for kind, words, at in diagram.legend:
        key = []
        if kind in FILLS:
            key = [shape(kind, at, 12 + 12j, 1 if kind in SQUARE else 6)]
        elif kind != "remark":
            key = [shaft([at - 9, at + 9], *_PENS[kind == "marked"], kind == "both")]
        parts.append(("key", [*key, label(words, at + (16 if key else -6), 11, False)]))
    return parts


def svg(diagram: Diagram) -> Svg:
    corner, size = diagram.frame

    def points(line: Iterable[complex]) -> str:
        return " ".join(f"{(p - corner).real:.1f},{(p - corner).imag:.1f}" for p in line)

    def shaft(line: list[complex], colour: str, width: float, both: bool) -> str:
        stroke = f'stroke="{colour}" stroke-width="{width}"'
        dashes = ' stroke-dasharray="5 3"' if both else ""
        return f'<polyline points="{points(line)}" fill="none" {stroke}{dashes}/>'

    def head(corners: list[complex], colour: str) -> str:
        return f'<polygon points="{points(corners)}" fill="{colour}"/>'

    def shape(kind: str, centre: complex, extent: complex, radius: float) -> str:
        at = centre - corner - extent / 2
        dashes = ' stroke-dasharray="4 3"' if kind == "latent" else ""
        return (
            f'<rect x="{at.real:.1f}" y="{at.imag:.1f}" width="{extent.real:.1f}" '
            f'height="{extent.imag:g}" rx="{radius:g}" fill="{FILLS[kind]}" '
            f'stroke="{INK}"{dashes}/>'
        )

    def label(text: str, at: complex, font: int, centred: bool) -> str:
        style = f'font-size="{font}" text-anchor="{"middle" if centred else "start"}"'
        place = f'x="{(at - corner).real:.1f}" y="{(at - corner).imag:.1f}" dy="0.35em"'
        return f'<text {place} fill="{INK}" {style}>{escape(text)}</text>'

    width, height = math.ceil(size.real), math.ceil(size.imag)
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" role="img" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="Helvetica, Arial, sans-serif">',
        f"<title>{escape(diagram.spec.title or 'Missingness graph')}</title>",
        '<rect width="100%" height="100%" fill="#FFFFFF"/>',
    ]
    for kind, strokes in _paint(diagram, shaft, head, shape, label):
        lines.append(f'<g class="{kind}">{"".join(strokes)}</g>')
    return Svg("\n".join([*lines, "</svg>\n"]))


def png(diagram: Diagram) -> Png:
    figure = need("matplotlib.figure", "plot", "A PNG picture")
    patches = need("matplotlib.patches", "plot", "A PNG picture")
    corner, size = diagram.frame
    scale = min(2.5, math.sqrt(_PNG_PIXELS / (size.real * size.imag)), _PNG_SIDE / size.real)
    canvas = figure.Figure((size.real / 72, size.imag / 72), dpi=72 * scale)
    axes = canvas.add_axes((0, 0, 1, 1))
    axes.set_axis_off()
    axes.set(xlim=(corner.real, (corner + size).real), ylim=((corner + size).imag, corner.imag))

    def shaft(line: list[complex], colour: str, width: float, both: bool) -> None:
        style = {"fill": False, "ec": colour, "lw": width, "ls": "--" if both else "-"}
        axes.add_artist(patches.Polygon([(p.real, p.imag) for p in line], closed=False, **style))

    def head(corners: list[complex], colour: str) -> None:
        axes.add_artist(patches.Polygon([(p.real, p.imag) for p in corners], fc=colour, lw=0))

    def shape(kind: str, centre: complex, extent: complex, radius: float) -> None:
        at, corners = centre - extent / 2, f"round,pad=0,rounding_size={radius}"
        style = {"fc": FILLS[kind], "ec": INK, "ls": "--" if kind == "latent" else "-"}
        axes.add_artist(
            patches.FancyBboxPatch((at.real, at.imag), extent.real, extent.imag, corners, **style)
        )

    def label(text: str, at: complex, font: int, centred: bool) -> None:
        plain = {"parse_math": False, "usetex": False, "va": "center_baseline", "color": INK}
        axes.text(
            at.real, at.imag, text, size=font - 1, ha="center" if centred else "left", **plain
        )

    _paint(diagram, shaft, head, shape, label)
    file = io.BytesIO()
    canvas.savefig(file, format="png", dpi="figure", facecolor="white", metadata={"Software": None})
    return Png(file.getvalue())


def tikz(diagram: Diagram) -> str:
    """Return a tikzpicture that needs no TikZ library."""
    return "% Needs \\usepackage{tikz}.\n" + _tikzpicture(diagram)


def tikz_for_page(diagram: Diagram) -> str:
    """Return a tikzpicture, made smaller if it is wider than a page's text."""
    picture = _tikzpicture(diagram).rstrip()
    width = max(box.centre.real + box.width for box in diagram.boxes) - diagram.frame[0].real
    is_wide = width * _tikz_unit(diagram) > _TEXT_WIDTH
    return rf"\resizebox{{\linewidth}}{{!}}{{{picture}}}" if is_wide else picture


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


def tikz_document(diagram: Diagram) -> str:
    """Return a whole LaTeX document, whose page is just large enough."""
    from symident.document import pages

    paper = diagram.frame[1] * _tikz_unit(diagram) + (40 + 60j)
    size = {"width": f"{paper.real:.0f}", "height": f"{paper.imag:.0f}"}
    return pages.render("picture.tex", picture=_tikzpicture(diagram).rstrip(), **size)


def _tikz_unit(diagram: Diagram) -> float:
    # TeX's dimensions end at 16,383 points.
    return min(0.72, 4_000 / diagram.frame[1].real)


def _tikzpicture(diagram: Diagram) -> str:
    unit = _tikz_unit(diagram)
    colours = {"obstruction": MARK, **FILLS}
    ink = {
        name: "{rgb,255:red,%d;green,%d;blue,%d}" % tuple(bytes.fromhex(colour[1:]))  # noqa: UP031
        for name, colour in colours.items()
    }
    lines = [
        rf"\begin{{tikzpicture}}[x={unit:.2g}pt, y=-{unit:.2g}pt, >=latex, semithick,",
        "  seen/.style={draw, rounded corners=12pt, minimum size=24pt, inner xsep=6pt},",
        f"  partial/.style={{seen, fill={ink['partial']}}},",
        "  latent/.style={seen, dashed},",
        f"  indicator/.style={{seen, rounded corners=2pt, fill={ink['indicator']}}},",
        f"  copy/.style={{seen, fill={ink['copy']}}},",
        f"  selector/.style={{indicator, fill={ink['selector']}}},",
        f"  obstruction/.style={{line width=1.6pt, color={ink['obstruction']}}}]",
    ]
    names = {box.name: f"n{k}" for k, box in enumerate(diagram.boxes, 1)}
    for box in diagram.boxes:
        mathematical = re.fullmatch("(R_)?[A-Za-z][0-9]*", box.name)
        text = f"${latex_name(box.name)}$" if mathematical else escaping.latex(box.name)
        place = f"({box.centre.real:.0f}, {box.centre.imag:.0f})"
        is_round = mathematical and box.kind not in SQUARE and len(box.name) <= 2
        shape = ", circle, inner sep=2pt" if is_round else ""
        lines.append(rf"  \node[{box.kind}{shape}] ({names[box.name]}) at {place} {{{text}}};")
    for arrow in diagram.arrows:
        style = [{"->": "->", "<->": "<->, dashed", "--": "-"}[arrow.sign]]
        if arrow.marked:
            style.append("obstruction")
        way = f"to[bend {'left' if arrow.bend > 0 else 'right'}={abs(arrow.bend)}]"
        ends = (
            f"({names[arrow.tail.name]}) {way if arrow.bend else '--'} ({names[arrow.head.name]})"
        )
        lines.append(rf"  \draw[{', '.join(style)}] {ends};")
    if diagram.remarks:
        remarks = r"\\".join(map(escaping.latex, diagram.remarks))
        place = "(current bounding box.south west)"
        lines.append(rf"  \node[below right, align=left, font=\small] at {place} {{{remarks}}};")
    return "\n".join([*lines, "\\end{tikzpicture}\n"])


def dot(diagram: Diagram) -> str:
    def name(text: str) -> str:
        # Graphviz pairs backslashes, so an odd run before a quotation mark cannot be written.
        return _string(re.sub(r'(?<!\\)(\\\\)*\\(?=")', r"\g<0>\\", text))

    styles = {
        "seen": [],
        "partial": ["style=filled", f'fillcolor="{FILLS["partial"]}"'],
        "indicator": ["shape=box", "style=filled", f'fillcolor="{FILLS["indicator"]}"'],
        "latent": ["latent=true", "style=dashed"],
        "copy": ["style=filled", f'fillcolor="{FILLS["copy"]}"'],
        "selector": ["shape=box", "style=filled", f'fillcolor="{FILLS["selector"]}"'],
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
        if len(row) > 1:
            lines.append(f"  {{ rank=same; {'; '.join(row)} }}")
    return "\n".join([*lines, "}\n"])


def dagitty(diagram: Diagram) -> str:
    def name(text: str) -> str:
        return text if re.fullmatch("[A-Za-z0-9_.]+", text) and text != "graph" else _string(text)

    def edge(arrow: Arrow) -> str:
        ends = f"{name(arrow.tail.name)} {arrow.sign} {name(arrow.head.name)}"
        return ends + _attributes(['obstruction="yes"'] if arrow.marked else [])

    flags = {"latent": ["latent"], "indicator": ['indicator="yes"']}
    lines = ["dag {", *_disclaimers(diagram.spec)]
    for box in diagram.boxes:
        place = f'pos="{box.centre.real / 80:.2f},{box.centre.imag / 80:.2f}"'
        lines.append(name(box.name) + _attributes([*flags.get(box.kind, []), place]))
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
