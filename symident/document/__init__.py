"""One model of a document, and a writer for each format. Nothing here knows a result.

A document is a sequence of the blocks in `blocks`. The modules `plain`, `latex`, `markdown` and
`html` each have a function `write` that takes one.

>>> from symident.document import latex, markdown, plain
>>> from symident.document.blocks import Math, Paragraph
>>> document = [Paragraph(("50% of ", Math("beta1/2")))]
>>> print(plain.write(document))
50% of beta1/2
>>> print(markdown.write(document))
50% of $\\frac{\\beta_{1}}{2}$
>>> print(latex.write(document))
50\\% of $\\displaystyle \\frac{\\beta_{1}}{2}$
"""
