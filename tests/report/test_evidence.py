"""How the lines of a formula are typeset."""

import symident
from symident.appendix.parts import steps
from symident.document import html, latex
from symident.document.blocks import Paragraph
from symident.report.evidence import formula_lines


def test_a_line_with_words_keeps_its_mathematics():
    result = symident.load("normal-selection-probit").check()
    lines = formula_lines(result)
    assert [maths.text + words for maths, words in lines] == result.formula.split("\n")
    position = next(k for k, (maths, _) in enumerate(lines) if maths.text.endswith("mu/v"))
    assert "</mfrac></mrow></math> is the coefficient of Y " in html.write(result.document())
    cell = steps("stem", "Topic", result)[0].rows[position][1]
    assert r"\frac{\mu}{v}" in latex.write([Paragraph(cell)])
    assert "typed_lines" not in result.to_dict()


def test_a_saved_formula_from_the_graph_is_typeset_as_it_was():
    result = symident.load("shadow-variable").check()
    saved = symident.Result.from_dict(result.to_dict())
    assert formula_lines(saved) == formula_lines(result)
    assert r"\sum" in formula_lines(saved)[0][0].latex
