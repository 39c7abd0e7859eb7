"""A result's formula as MathML, which browsers typeset with no script, font or network.

A formula from the graph comes as LaTeX. Any other is text, whose equations are read with the
grammar of queries. Users' names enter only as the text of elements, so they cannot become markup.
"""

import re
from html import escape, unescape
from typing import Any
from xml.etree import ElementTree

from symident.errors import InputError
from symident.model import query_text
from symident.model.names import latex_name, latex_text
from symident.results import Result

_TEXT = re.compile(r"\\text\{((?:\\[a-z]+\{\}|\\[~^]\{\}|\\.|[^{}\\])*)\}")
_UNESCAPED = {latex_text(character): character for character in "\\^~<>|#$%&_{}"}
_ESCAPED = re.compile("|".join(map(re.escape, _UNESCAPED)))
_LONGEST = 2_000
_SIGNS = {"-": "\N{MINUS SIGN}", "*": "\N{DOT OPERATOR}", "==": "="}


def lines_with_latex(result: Result) -> list[tuple[str, str]]:
    """Return each line of the formula with its LaTeX, which is empty if there is none."""
    lines = (result.formula or "").split("\n")
    rows = [row.removeprefix("& ").removesuffix(r" \\") for row in (result.latex or "").split("\n")]
    sources = rows[1:-1] if len(rows) == len(lines) + 2 else [""] * len(lines)
    return list(zip(lines, sources, strict=True))


def formula(result: Result) -> list[str]:
    """Return HTML for each line of the formula."""
    return [
        sentence(line)
        if not source or _TEXT.fullmatch(source) or len(source) > _LONGEST
        else _from_latex(source)
        for line, source in lines_with_latex(result)
    ]


def sentence(line: str) -> str:
    """Typeset the equation or the quantity that a line starts with, and leave the rest as text."""
    for end in (len(line), *(match.start() for match in re.finditer(" is |, | for each ", line))):
        if end <= _LONGEST and (typeset := expression(line[:end])):
            return typeset + escape(line[end:])
    return escape(line)


def expression(text: str) -> str | None:
    """Typeset a query or an equation; None if it is neither."""
    try:
        tree = query_text.parse(text)
    except InputError:
        return None
    return f'<math displaystyle="true">{_element(text, tree)}</math>'


def _from_latex(source: str) -> str:
    from latex2mathml.converter import convert_to_element

    words: list[str] = []

    def hold(match: re.Match[str]) -> str:
        words.append(_ESCAPED.sub(lambda escaped: _UNESCAPED[escaped[0]], match[1]))
        return rf"\text{{{len(words) - 1}}}"

    root = convert_to_element(_TEXT.sub(hold, source), display="block")
    root.attrib = {"displaystyle": "true"}
    for element in root.iter():
        text = element.text or ""
        held = element.tag == "mtext" and text.isdecimal() and int(text) < len(words)
        element.text = words[int(text)].replace(" ", "\xa0") if held else unescape(text)
        if element.tag == "msub" and element[0].text in ("&#x02211;", "\N{N-ARY SUMMATION}"):
            element.tag = "munder"
        for key in set(element.attrib) - {"displaystyle", "stretchy", "mathvariant"}:
            del element.attrib[key]
    return ElementTree.tostring(root, encoding="unicode", method="html")


def _element(text: str, tree: Any, bracketed: tuple[str, ...] = ()) -> str:
    """Typeset a parsed expression, in brackets if it is of one of the kinds named."""
    kind, children = tree.data, tree.children
    if kind in bracketed:
        return _fenced(_element(text, tree), "()")
    if kind == "number":
        return f"<mn>{children[0]}</mn>"
    if kind == "name":
        return _name(query_text.word(text, tree))
    if kind == "power":
        base = _element(text, children[0], ("sum", "product", "signed", "power", "relation"))
        return f"<msup>{base}{_element(text, children[1])}</msup>"
    if kind == "call":
        inner = '<mo lspace="0.25em" rspace="0.25em" stretchy="false">|</mo>'.join(
            _element(text, terms) for terms in children[1:]
        )
        if children[0] == "sqrt":
            return f"<msqrt>{inner}</msqrt>"
        fences = "[]" if children[0] == "E" or text[children[0].end_pos] == "[" else "()"
        return f"<mrow><mi>{escape(children[0])}</mi>{_fenced(inner, fences)}</mrow>"
    if kind == "product" and "/" in children:
        signed = list(zip(["*", *children[1::2]], children[::2], strict=True))
        sides = ([factor for sign, factor in signed if sign == side] for side in "*/")
        top, bottom = (
            f"<mo>{_SIGNS['*']}</mo>".join(
                _element(text, factor, ("sum", "relation") * (len(side) > 1)) for factor in side
            )
            for side in sides
        )
        return f"<mfrac><mrow>{top}</mrow><mrow>{bottom}</mrow></mfrac>"
    loose = () if kind == "terms" else ("relation",) if kind == "relation" else ("sum", "relation")
    parts = [
        _element(text, child, loose)
        if hasattr(child, "data")
        else f"<mo>{escape(_SIGNS.get(child, child))}</mo>"
        for child in children
    ]
    glue = {"terms": "<mo>,</mo>", "interaction": "<mo>:</mo>"}.get(kind, "")
    body = f"<mrow>{glue.join(parts)}</mrow>"
    return _fenced(body, "[]") if kind == "list" else body


def _fenced(body: str, fences: str) -> str:
    stretchy = "true" if "<mfrac>" in body else "false"
    left, right = (f'<mo stretchy="{stretchy}">{fence}</mo>' for fence in fences)
    return f"<mrow>{left}{body}{right}</mrow>"


def _name(name: str) -> str:
    """Set a name as its LaTeX has it: a Latin or a Greek letter with a subscript, or else text."""
    match = re.fullmatch(r"(\\?)([A-Za-z]+)(?:_\{(\w+)\})?", latex_name(name))
    if not match:
        return f"<mi>{escape(name)}</mi>"
    letter = unescape(f"&{match[2]};") if match[1] else match[2]
    return (
        f"<msub><mi>{letter}</mi><mi>{match[3]}</mi></msub>" if match[3] else f"<mi>{letter}</mi>"
    )
