"""A diagram as TikZ, with the places and the routes that the other pictures have."""

import re

from symident.document import escaping
from symident.model.names import latex_name
from symident.report.diagram import FILLS, MARK, Diagram
from symident.report.shapes import HEIGHT, SQUARE, Arrow, Box

_TEXT = 440 + 520j
"""The width and the height of a page's text, in points."""
_UNIT = 0.72


def picture(diagram: Diagram) -> str:
    """Return a tikzpicture that needs no TikZ library."""
    return "% Needs \\usepackage{tikz}.\n" + _tikzpicture(diagram)


def for_page(diagram: Diagram) -> str:
    """Return a tikzpicture, made smaller if it is larger than a page's text."""
    text = _tikzpicture(diagram).rstrip()
    size = diagram.frame[1] * _UNIT * _scale(diagram)
    excess = max(size.real / _TEXT.real, size.imag / _TEXT.imag)
    share = size.real / excess / _TEXT.real
    return rf"\resizebox{{{share:.2f}\linewidth}}{{!}}{{{text}}}" if excess > 1 else text


def document(diagram: Diagram) -> str:
    """Return a whole LaTeX document, whose page is just large enough."""
    from symident.document import pages

    extent = complex(max(diagram.frame[1].real, diagram.room), diagram.frame[1].imag)
    paper = extent * _UNIT * _scale(diagram) + (40 + 60j)
    size = {"width": f"{paper.real:.0f}", "height": f"{paper.imag:.0f}"}
    return pages.render("picture.tex", picture=_tikzpicture(diagram).rstrip(), **size)


def _scale(diagram: Diagram) -> float:
    # TeX's dimensions end at 16,383 points.
    return min(1, 5_000 / abs(diagram.frame[1]))


def _tikzpicture(diagram: Diagram) -> str:
    scale = _scale(diagram)
    colours = {"obstruction": MARK, **FILLS}
    ink = {
        name: "{rgb,255:red,%d;green,%d;blue,%d}" % tuple(bytes.fromhex(colour[1:]))  # noqa: UP031
        for name, colour in colours.items()
    }
    lines = [
        rf"\begin{{tikzpicture}}[x={_UNIT}pt, y=-{_UNIT}pt, >=latex, semithick,",
        "  seen/.style={draw, fill=white, rounded corners=12pt, minimum size=24pt},",
        f"  partial/.style={{seen, very thick, fill={ink['partial']}}},",
        "  latent/.style={seen, dashed},",
        f"  indicator/.style={{seen, rounded corners=2pt, fill={ink['indicator']}}},",
        f"  copy/.style={{seen, fill={ink['copy']}}},",
        f"  selector/.style={{indicator, very thick, fill={ink['selector']}}},",
        f"  obstruction/.style={{line width=1.6pt, color={ink['obstruction']}}}]",
    ]
    if scale < 1:
        lines.append(rf"  \tikzset{{every node/.style={{scale={scale:.3g}}}}}")
    names = {box.name: f"n{k}" for k, box in enumerate(diagram.boxes, 1)}
    nodes = [_node(box, names[box.name], scale) for box in diagram.boxes]
    edges = [_edge(arrow, names, diagram.is_row, scale) for arrow in diagram.arrows]
    if diagram.is_row:
        lines += nodes + edges
    else:
        # Without `overlay`, the control points would widen the picture.
        low, high = (_point(corner * scale) for corner in diagram.extent)
        lines += [rf"  \path {low} rectangle {high};", r"  \begin{scope}[overlay]", *edges]
        lines += [r"  \end{scope}", *nodes]
    remarks = [*diagram.remarks]
    if any(arrow.forced for arrow in diagram.arrows):
        remarks.append("dotted: monotone dropout")
    if remarks:
        text = r"\\{}".join(map(escaping.latex, remarks))
        style = rf"align=flush left, text width={diagram.room * _UNIT:.0f}pt, font=\footnotesize"
        place = "(current bounding box.south west)"
        lines.append(rf"  \node[below right, yshift=-4pt, {style}] at {place} {{{text}}};")
    return "\n".join([*lines, "\\end{tikzpicture}\n"])


def _point(point: complex) -> str:
    return f"({point.real:.1f}, {point.imag:.1f})".replace(".0", "")


def _node(box: Box, name: str, scale: float) -> str:
    mathematical = re.fullmatch("(R_)?[A-Za-z][0-9]*", box.name)
    text = f"${latex_name(box.name)}$" if mathematical else escaping.latex(box.name)
    width = round(box.width * _UNIT)
    if not box.name.isascii():
        room = f"{width - 8}pt"
        text = rf"\resizebox{{\ifdim\width>{room} {room}\else\width\fi}}{{!}}{{{text}}}"
    is_round = box.width == HEIGHT and box.kind not in SQUARE
    style = f"{box.kind}, " + ("circle, inner sep=1pt" if is_round else f"minimum width={width}pt")
    return rf"  \node[{style}] ({name}) at {_point(box.centre * scale)} {{{text}}};"


def _edge(arrow: Arrow, names: dict[str, str], is_row: bool, scale: float) -> str:
    style = [{"->": "->", "<->": "<->, dashed", "--": "-"}[arrow.sign]]
    if arrow.forced:
        style.append("densely dotted")
    if arrow.marked:
        style.append("obstruction")
    if is_row:
        way = f"to[bend {'left' if arrow.bend > 0 else 'right'}={abs(arrow.bend)}]"
        path = (
            f"({names[arrow.tail.name]}) {way if arrow.bend else '--'} ({names[arrow.head.name]})"
        )
    else:
        path, *points = (_point(point * scale) for point in arrow.spline(*arrow.tips))
        for k in range(0, len(points), 3):
            path += " .. controls {} and {} .. {}".format(*points[k : k + 3])
    return rf"  \draw[{', '.join(style)}] {path};"
