"""A document as HTML, for a notebook's cell or for a page that stands alone.

There is no script, and nothing is fetched: pictures are inline SVG and mathematics is MathML.
Every element is made by `_element`, which escapes all that is not already markup.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar, assert_never

from markupsafe import Markup, escape

from symident.document import blocks, breaking, mathml, maths, pages, plain
from symident.document.blocks import Block, Document, Text

T = TypeVar("T")

_SHOWN = 14
"""What a list or a table has beyond this many lines starts folded, if it may be cut short."""
_MOST = 40
"""One that is longer than this is always folded."""
_LONGEST = 6_000
"""A formula with more characters than this stays text."""


def page(title: str, document: Document) -> str:
    """Return a page that stands alone, under this title."""
    return pages.render("page.html", title=title, body=write(document))


def cell(document: Document) -> str:
    """Return the output of a notebook's cell, whose MathJax is told to leave users' text alone."""
    return pages.render("cell.html", body=write(document))


def write(document: Document) -> Markup:
    """Return the elements, with no page or style around them. `page` and `cell` add those."""
    return Markup("\n").join(filter(None, map(_block, document)))


def inline(text: Text) -> Markup:
    match text:
        case str():
            return escape(text)
        case tuple():
            return Markup().join(map(inline, text))
        case blocks.Math():
            source = maths.typeset(text) if len(text.latex or text.text) <= _LONGEST else None
            return _formula(source) if source else escape(text.text)
        case blocks.Number():
            return escape(text.text)
        case blocks.Code():
            return _element("code", text.text)
        case blocks.Strong():
            return _element("strong", inline(text.text), style=text.style and f"tag {text.style}")
        case blocks.Link():
            return _element("a", inline(text.text), href=text.url)
        case blocks.Abridged():
            return _element("span", inline(text.text), title=plain.inline(text.full or ""))
    assert_never(text)


def _formula(source: str) -> Markup:
    """A line can end between two `math` elements, though never inside one."""
    runs = [*map(mathml.from_latex, breaking.runs(source))]
    return runs[0] if len(runs) == 1 else _element("span", Markup("<wbr>").join(runs), style="runs")


def _element(tag: str, *children: str, style: str = "", **attributes: str) -> Markup:
    named = {"class": style, **attributes}
    written = Markup().join(Markup(' {}="{}"').format(*pair) for pair in named.items() if pair[1])
    return Markup("<{0}{1}>{2}</{0}>").format(tag, written, Markup().join(children))


def _block(block: Block) -> Markup:
    match block:
        case blocks.Heading():
            return _element(f"h{block.level}", inline(block.text))
        case blocks.Paragraph():
            return _paragraph(block.text)
        case blocks.Items():
            return _folding(block.items, block.most, lambda items: _list(items, block.marker))
        case blocks.Display() | blocks.Matrix():
            return _display(block)
        case blocks.Table():
            table = _folding(block.body, block.most, lambda rows: _table(block, rows))
            return _captioned(block, table)
        case blocks.SideBySide():
            tables = (_element("div", _block(table)) for table in (block.left, block.right))
            return _element("div", *tables, style="tables")
        case blocks.Figure():
            if block.svg:
                return _captioned(block, _element("div", Markup(block.svg), style="picture"))
            return _captioned(block, _paragraph(block.absent))
        case blocks.Verbatim():
            return _element("pre", block.text)
        case blocks.Group():
            return write(block.blocks)
        case blocks.Quote():
            return _element("blockquote", write(block.blocks))
        case blocks.Folded():
            return _details(block.summary, write(block.blocks))
        case blocks.IfAbridged():
            return Markup()
    assert_never(block)


def _paragraph(text: Text) -> Markup:
    written = inline(text)
    return _element("p", written) if written else written


def _captioned(block: blocks.Table | blocks.Figure, body: Markup) -> Markup:
    return Markup().join([_paragraph(block.title), body, *map(_paragraph, block.notes)])


def _details(summary: str, body: Markup) -> Markup:
    return _element("details", _element("summary", summary), body)


def _folding(lines: Sequence[T], most: int | None, show: Callable[[Sequence[T]], Markup]) -> Markup:
    if len(lines) > (_SHOWN + 2 if most else _MOST):
        return show(lines[:_SHOWN]) + _details(f"{len(lines) - _SHOWN} more", show(lines[_SHOWN:]))
    return show(lines) if lines else Markup()


def _list(items: Iterable[Text], marker: str) -> Markup:
    if marker == "none":
        return Markup().join(_element("div", inline(item), style="line") for item in items)
    return _element("ul", *(_element("li", inline(item)) for item in items))


def _display(block: blocks.Display | blocks.Matrix) -> Markup:
    lines = maths.displayed(block)
    if any(breaking.width(line) > breaking.WIDEST_GROUP for line in lines):
        lines = [*map(maths.unaligned, lines)]
    elif maths.is_aligned(block, lines):
        lines = [r"\begin{array}{rl}" + r" \\ ".join(lines) + r"\end{array}"]
    return Markup().join(_element("div", _formula(line), style="line") for line in lines)


def _table(table: blocks.Table, rows: Sequence[blocks.Row]) -> Markup:
    styles = [_column_style(column) for column in table.layout]

    def line(tag: str, texts: Sequence[Text]) -> Markup:
        cells = zip(map(inline, texts), styles, strict=False)
        return _element("tr", *(_element(tag, text, style=style) for text, style in cells))

    lines = [line("th", head) for head in table.head]
    for row in rows:
        lines.append(line("td", row.cells))
        if row.details:
            details = _element("td", write(row.details), colspan=str(max(1, len(styles) - 1)))
            lines.append(_element("tr", _element("td"), details))
    return _element("div", _element("table", *lines), style="table")


def _column_style(column: blocks.Column) -> str:
    if column.least:
        return "fixed"
    return "" if column.align == "left" else column.align
