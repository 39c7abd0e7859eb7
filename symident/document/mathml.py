"""LaTeX as MathML, which browsers typeset with no script, font or network."""

from html import unescape
from xml.etree import ElementTree

from markupsafe import Markup

from symident.document import maths

_ATTRIBUTES = {"displaystyle", "stretchy", "mathvariant", "width"}


def from_latex(source: str) -> Markup:
    """Return a `math` element. Names go round the converter, so that they stay text."""
    from latex2mathml.converter import convert_to_element

    words: list[str] = []

    def hold(text: str) -> str:
        words.append(text.replace(" ", "\N{NO-BREAK SPACE}"))
        return str(len(words) - 1)

    bare = maths.with_words(source, hold).replace(r"\allowbreak", "")
    root = convert_to_element(bare, display="block")
    root.attrib = {"displaystyle": "true"}
    for element in root.iter():
        text = element.text or ""
        held = element.tag == "mtext" and text.isdecimal() and int(text) < len(words)
        element.text = words[int(text)] if held else unescape(text)
        if element.tag == "msub" and element[0].text in ("&#x02211;", "\N{N-ARY SUMMATION}"):
            element.tag = "munder"
        for key in set(element.attrib) - _ATTRIBUTES:
            del element.attrib[key]
    return Markup(ElementTree.tostring(root, encoding="unicode", method="html"))
