"""A document as LaTeX that pdflatex compiles, whatever names are in it."""

from typing import assert_never

from symident.document import blocks, breaking, latex_lines, latex_tables, maths
from symident.document.blocks import Block, Document
from symident.document.latex_lines import environment, inline

PACKAGES = r"\usepackage{amsmath,amssymb,array,booktabs,float,graphicx,longtable}"
"""What a fragment may need. A figure in TikZ needs that too."""
_PAGE = 84
"""The width of the widest display that fits on one line, in characters."""


def page(title: str, document: Document, template: str = "article.tex", **values: object) -> str:
    """Return a whole file, from a template that is given `title`, `packages`, `body` and these."""
    from symident.document import pages

    body = write(document)
    return pages.render(template, title=inline(title), packages=PACKAGES, body=body, **values)


def write(document: Document) -> str:
    """Return a fragment that needs `PACKAGES`, with no line break at its end."""
    return "\n\n".join(filter(None, map(_block, document)))


def _block(block: Block) -> str:
    match block:
        case blocks.Heading():
            if block.level == 1:
                return rf"{{\Large\bfseries {inline(block.text)}}}"
            return rf"\{'sub' * (block.level - 2)}section*{{{inline(block.text)}}}"
        case blocks.Paragraph():
            return inline(block.text)
        case blocks.Items():
            return _items(block)
        case blocks.Display() | blocks.Matrix():
            return _display(block)
        case blocks.Table():
            return latex_tables.write(block)
        case blocks.SideBySide():
            return write([block.left, block.right])
        case blocks.Figure():
            return _figure(block)
        case blocks.Verbatim():
            lines = (inline(blocks.Code(line)) for line in block.text.splitlines())
            return environment("flushleft", [rf"\mbox{{}}{line}\par" for line in lines])
        case blocks.Group():
            return _group(block)
        case blocks.Quote():
            return environment("quote", [write(block.blocks)])
        case blocks.Folded() | blocks.IfAbridged():
            return ""
    assert_never(block)


def _group(group: blocks.Group) -> str:
    """A display goes on from the words before it, and no page ends between the other blocks."""
    if group.environment:
        return environment(group.environment, [write(group.blocks)])
    written = ""
    for block in group.blocks:
        part = _block(block)
        if written and part:
            is_display = isinstance(block, blocks.Display | blocks.Matrix)
            written += "\n" if is_display else "\\par\\nopagebreak\n"
        written += part
    return written


def _items(block: blocks.Items) -> str:
    if not block.items:
        return ""
    opening = r"\item[]" if block.marker == "none" else r"\item"
    lines = [r"\setlength{\itemsep}{0pt}", *(f"{opening} {inline(item)}" for item in block.items)]
    return environment("itemize", lines)


def _display(block: blocks.Display | blocks.Matrix) -> str:
    lines = maths.displayed(block)
    if not lines:
        return ""
    if isinstance(block, blocks.Display) and max(map(breaking.width, lines)) > _PAGE:
        return "\n".join(map(_wide, lines))
    if maths.is_aligned(block, lines):
        name = "align*"
    else:
        name = "gather*" if len(lines) > 1 else "equation*"
    return environment(name, [maths.for_pdflatex(" \\\\\n".join(lines))])


def _wide(line: str) -> str:
    """Break a formula over lines, or make it smaller if one piece of it is wider than the page."""
    line = maths.unaligned(line)
    formula = rf"$\displaystyle {maths.for_pdflatex(breaking.with_breaks(line))}$"
    if max(map(breaking.width, breaking.runs(line))) > _PAGE or r"\begin" in line:
        formula = (
            rf"\resizebox{{\ifdim\width>\linewidth\linewidth\else\width\fi}}{{!}}{{{formula}}}"
        )
    return environment("center", [r"\lineskiplimit=4pt\lineskip=4pt", formula])


def _figure(figure: blocks.Figure) -> str:
    if figure.file:
        size = rf"width=\linewidth,height={figure.height}\textheight,keepaspectratio"
        body = rf"\includegraphics[{size}]{{{figure.file}}}"
    else:
        body = figure.tikz or inline(figure.absent)
    if not figure.title:
        return environment("center", [body, *latex_lines.notes(figure)])
    lines = [r"\centering", body, latex_lines.caption(figure), *latex_lines.notes(figure)]
    return environment("figure", lines, "[H]")
