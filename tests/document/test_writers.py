"""One document through each of the four writers."""

import re
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from symident.document import html, latex, markdown, maths, plain
from symident.document.blocks import (
    Abridged,
    Column,
    Display,
    Equation,
    Group,
    IfAbridged,
    Items,
    Link,
    Math,
    Number,
    Paragraph,
    Table,
    Verbatim,
)

MARKUP = r"<b>50% & $x_1$ \input{a} | *b*"
TABLE = Table(
    [["", "law", "law"], ["entry", "first", "second"]],
    [[Math("P(Y=1)"), Number("1/2"), Number.rounded(3e-7)], ["rest"]],
    [Column(), Column("right"), Column("right")],
)


def test_a_table_with_two_rows_of_heads_in_each_format():
    assert plain.write([TABLE]).split("\n") == [
        "            law       law",
        "  entry   first    second",
        "  P(Y=1)    1/2  3.00e-07",
        "  rest",
    ]
    assert markdown.write([TABLE], typeset=False).split("\n")[:3] == [
        "| entry | law first | law second |",
        "| --- | ---: | ---: |",
        "| `P(Y=1)` | 1/2 | 3.00e-07 |",
    ]
    source = latex.write([TABLE])
    assert "entry & first & second" in source
    assert r"$P(Y = 1)$ & $1/2$ & $3.00\cdot10^{-7}$" in source
    (rows,) = ElementTree.fromstring(html.write([TABLE]))
    assert [len(row) for row in rows] == [3, 3, 3, 3] and rows[0][1].get("class") == "right"


def test_a_link_leads_somewhere_only_where_it_can():
    document = [Paragraph(Link("a [paper]", "https://doi.org/1"))]
    assert markdown.write(document) == r"[a \[paper\]](https://doi.org/1)"
    assert '<a href="https://doi.org/1">a [paper]</a>' in html.write(document)
    assert "doi" not in plain.write(document) + latex.write(document)


def test_words_and_names_stay_text():
    document = [
        Paragraph((MARKUP, Math(f"P(`{MARKUP}`=1)"))),
        Table([[MARKUP]], [[MARKUP]], title=MARKUP),
        Display([Equation(Math(MARKUP), Math(f"2*`{MARKUP}`"))]),
        Verbatim(MARKUP),
    ]
    assert "<b>" not in html.page(MARKUP, document)
    assert r"\input" not in latex.page(MARKUP, document)
    assert "<b>" not in markdown.write(document[:3])


def test_plain_text_says_when_it_cuts_something_short():
    hint = IfAbridged("There is more.")
    items = [Group([Paragraph("Steps:"), Items([*"abcdef"], most=4)]), hint]
    assert plain.write(items) == "Steps:\n  a\n  b\n  ... and 3 more ...\n  f\n\nThere is more."
    assert plain.write(items, everything=True).split() == ["Steps:", *"abcdef"]
    rounded = [Paragraph(Abridged("~0.33", "1/3")), hint]
    assert plain.write(rounded) == "~0.33\n\nThere is more."
    assert plain.write(rounded, everything=True) == "1/3"


@pytest.mark.parametrize(
    ("text", "source"),
    [
        ("a - (b - c)", "a - (b - c)"),
        ("-(a + b)*c/(2*d)", r"-\frac{(a + b) c}{2 d}"),
        ("(-a)**2*3", r"(-a)^{2} \cdot 3"),
        ("a*-b", "a (-b)"),
        ("a*(-b*c)", "a (-b c)"),
        ("2*(1/3)", r"2 \cdot \frac{1}{3}"),
        ("Normal(~ X*M)", None),
        ("a/b/c", r"\frac{a}{b c}"),
        ("E[Y | age >= 2]", r"E[Y \mid \text{age} \ge 2]"),
        ("not a formula", None),
    ],
)
def test_a_formula_keeps_its_meaning_in_latex(text, source):
    assert maths.typeset(Math(text)) == source


def test_plain_text_loads_no_heavy_library():
    code = "import sys, symident.document.plain; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "symident.document.plain" in loaded
    assert {"jinja2", "sympy", "pandas", "lark"}.isdisjoint(loaded.split())


@pytest.mark.parametrize(
    ("sizes", "most", "shown"),
    [
        ([1, 1, 1], 3, ["a", "b", "c"]),
        ([1, 1, 1, 1], 3, ["a", "... and 2 more ...", "d"]),
        ([2, 1, 2], 3, ["a", "a", "... and 2 more"]),
        ([4, 2], 3, ["a", "a", "a", "a", "... and 1 more"]),
        ([4], 3, ["a", "a", "a", "a"]),
        ([6], 4, ["a", "a", "...", "a"]),
    ],
)
def test_a_short_list_starts_with_its_first_item(sizes, most, shown):
    items = [" ".join([c * 40] * size) for c, size in zip("abcd", sizes, strict=False)]
    text = plain.write([Items(items, most=most), IfAbridged("Cut")], 60)
    lines = [re.sub(r"(\w)\1{39}", r"\1", line).strip() for line in text.split("\n")]
    assert lines == ([*shown, "", "Cut"] if any("..." in line for line in shown) else shown)


@pytest.mark.parametrize(
    ("source", "shown"),
    [
        ("a - (b + c)*d", "a\u2212(b+c)d"),
        ("(-a)^2", "(\u2212a)2"),
        ("P(R_Y=1 | `<b>`)", "P(RY=1\u2223<b>)"),
        ("mu1 = E[Y]", "\u03bc1=E[Y]"),
    ],
)
def test_mathml_keeps_its_brackets(source, shown):
    assert "".join(ElementTree.fromstring(html.inline(Math(source))).itertext()) == shown


def test_a_quotient_keeps_its_sides():
    top, bottom = ElementTree.fromstring(html.inline(Math("a/b*c/d"))).find(".//mfrac")
    assert ["".join(side.itertext()) for side in (top, bottom)] == ["ac", "bd"]
