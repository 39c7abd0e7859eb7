r"""The one route from a formula to LaTeX: its text is parsed as a query is, and the tree is set.

A sympy expression takes the same route, as `Math(model.functions.write(expr))`. `mathml` goes on
from the LaTeX. Users' names are always inside \text, where `with_words` can reach them.
"""

import re
from collections.abc import Callable
from functools import lru_cache

from lark import Token, Tree

from symident.document import escaping
from symident.document.blocks import Display, Equation, Math, Matrix
from symident.document.breaking import WIDEST_GROUP, pieces, width, with_breaks
from symident.errors import InputError
from symident.model import query_text
from symident.model.names import latex_name, latex_text
from symident.model.query_text import ParseTree

LONG_FORMULA = 42
"""A formula that is wider than this must be set so that it can break."""
WIDEST_PIECE = 26
"""The widest part of a long formula that cannot break."""

_LONGEST = 2_000
"""A formula with more characters than this is set as words, unless it is displayed."""
_BREAK = r"\,\allowbreak "
_UNESCAPED = {latex_text(character): character for character in "\\^~<>|#$%&_{}"}
_ESCAPED = "|".join(map(re.escape, _UNESCAPED))
_WORDS = re.compile(rf"\\text\{{((?:{_ESCAPED}|[^{{}}\\$])*)\}}")
_SIGNS = {"==": "=", "!=": r"\ne", "<=": r"\le", ">=": r"\ge"}
_FUNCTIONS = {"exp": r"\exp", "log": r"\log", "Phi": r"\Phi"}
_GLUE = {
    "terms": ", ",
    "interaction": " : ",
    "nesting": r" \text{ in } ",
    "union": r" \text{ or } \allowbreak ",
}
_LOOSE = ("sum", "relation")
_SILENT = "left|right|[bB]igg?[lr]?|displaystyle|limits"
_GROUP = r"\{((?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*)\}"
_FRACTION = re.compile(rf"\\[dt]?frac{_GROUP}{_GROUP}")
_FONT = re.compile(r"\\(?:text|operatorname|math[a-z]+)(?:\{([^{}]*)\}| )")
_PLAIN = {
    command: text
    for text, commands in {
        " ": [",", ";", " ", "quad", "qquad"],
        "...": ["dots", "ldots", "cdots"],
        "|": ["mid"],
        "!=": ["ne", "neq"],
        "<=": ["le", "leq"],
        ">=": ["ge", "geq"],
        "->": ["to", "mapsto"],
        "*": ["cdot", "times"],
        "~": ["sim"],
        ";": ["\\"],
        "⊥": ["perp"],
        "{}": ["emptyset"],
    }.items()
    for command in commands
}


@lru_cache(maxsize=4_096)
def typeset(formula: Math) -> str | None:
    r"""Return a formula for amsmath's math mode, in one piece.

    It is None if the formula has no LaTeX, and its text is not in the grammar of queries.

    >>> print(typeset(Math("P(Y=1 | X=0)*exp(-b)/sigma**2")))
    \frac{P(Y = 1 \mid X = 0) \exp(-b)}{\sigma^{2}}
    """
    return formula.latex or _Setter(formula.text, breaks=False).formula()


@lru_cache(maxsize=4_096)
def breakable(formula: Math) -> str:
    """Return a formula for a line of prose or a cell. A long one can break, if need be as words."""
    if formula.latex:
        return _given_breaks(formula)
    whole = typeset(formula) if len(formula.text) <= _LONGEST else None
    if whole:
        stacked = r"\frac" in whole
        if width(whole) <= (LONG_FORMULA if stacked else WIDEST_PIECE):
            return rf"\displaystyle {whole}" if stacked else whole
        line = _Setter(formula.text, breaks=True).formula()
        if line and max(pieces(line)) <= WIDEST_PIECE:
            return line
    return as_words(formula.text)


def _given_breaks(formula: Math) -> str:
    """Let a formula that comes with its LaTeX break, also inside its runs of words."""
    source = formula.latex
    if width(source) > LONG_FORMULA:
        source = _WORDS.sub(lambda match: as_words(_unescaped(match[1])), source)
        source = with_breaks(source) + r"\allowbreak"
        if max(pieces(source)) > WIDEST_GROUP:
            return as_words(formula.text)
    return rf"\displaystyle {source}" if r"\frac" in source else source


def from_latex(source: str) -> Math:
    r"""Return a formula of the manual, with plain text for a terminal.

    >>> from_latex(r"\frac{P(Y \mid X)}{\pi_{k}} \ne 0").text
    '(P(Y | X))/(pi_k) != 0'
    """
    source = " ".join(source.split())
    text = re.sub(rf"\\(?:{_SILENT})\b ?|\\(?:begin|end)\{{\w+\}}|\\!|&", "", source)
    text = re.sub(r"(?<=[_^])\{(\w)\}", r"\1", _FONT.sub(r"\1", text))
    while (shorter := _FRACTION.sub(r"(\1)/(\2)", text)) != text:
        text = shorter
    text = re.sub(r"\\([A-Za-z]+|.)", lambda match: _PLAIN.get(match[1], match[1]), text)
    return Math(" ".join(text.split()), source)


def as_words(text: str) -> str:
    """Return text for math mode, in short runs between which a line can break."""
    runs = re.findall(r".{1,12}(?:\b|$)|.{1,12}", text)
    return r"\allowbreak".join(rf"\text{{{latex_text(run)}}}" for run in runs)


def displayed(block: Display | Matrix) -> list[str]:
    """Return the lines of a display. A matrix is one line."""
    if isinstance(block, Matrix):
        head = " & ".join(["", *map(_whole, block.columns)]) + r" \\ \hline"
        named = zip(block.rows, block.entries, strict=True)
        rows = " \\\\\n".join(" & ".join(map(_whole, [name, *row])) for name, row in named)
        layout = "c|" + "c" * len(block.columns)
        return [f"\\begin{{array}}{{{layout}}}\n{head}\n{rows}\n\\end{{array}}"]
    return [
        f"{_whole(line.left)} &= {_whole(line.right)}"
        if isinstance(line, Equation)
        else _whole(line)
        for line in block.lines
    ]


def is_aligned(block: Display | Matrix, lines: list[str]) -> bool:
    """Say whether the lines that `displayed` gave have points at which they are aligned."""
    return isinstance(block, Display) and any(re.search(r"(?<!\\)&", line) for line in lines)


def unaligned(line: str) -> str:
    """Return a line of a display without the points at which it is aligned with the others."""
    return line if r"\begin" in line else re.sub(r"(?<!\\)&", "", line)


def with_words(source: str, rewrite: Callable[[str], str]) -> str:
    r"""Rewrite what is inside each \text. The function is given it with no escapes."""
    return _WORDS.sub(lambda match: rf"\text{{{rewrite(_unescaped(match[1]))}}}", source)


def _unescaped(words: str) -> str:
    return re.sub(_ESCAPED, lambda escape: _UNESCAPED[escape[0]], words)


def for_pdflatex(source: str) -> str:
    """Escape the names in a formula so that it compiles, whatever characters they have."""
    return with_words(source, escaping.latex)


def _whole(formula: Math) -> str:
    return typeset(formula) or rf"\text{{{latex_text(formula.text)}}}"


class _Setter:
    """Sets a parsed formula. With `breaks`, no bracket or wide fraction keeps it on one line."""

    def __init__(self, text: str, breaks: bool) -> None:
        self.text = text
        self.breaks = breaks

    def formula(self) -> str | None:
        try:
            return self.set(query_text.parse(self.text, is_statement=True))
        except InputError:
            return None

    def set(self, tree: ParseTree, bracketed: tuple[str, ...] = ()) -> str:
        """Set a tree, in brackets if it is of one of the kinds named."""
        kind = tree.data
        operands: list[ParseTree] = [child for child in tree.children if isinstance(child, Tree)]
        tokens = [child for child in tree.children if isinstance(child, Token)]
        if kind in bracketed:
            return self.fenced(self.set(tree), "()")
        match kind:
            case "number":
                return re.sub(r"[eE]\+?(-?)0*(\d+)", r" \\cdot 10^{\1\2}", tokens[0])
            case "name":
                return latex_name(query_text.word(self.text, tree))
            case "power":
                base = self.set(operands[0], (*_LOOSE, "product", "signed", "power"))
                return f"{base}^{{{self.set(operands[1])}}}"
            case "call":
                return self.call(query_text.head(tree), tokens[0], operands)
            case "product":
                return self.product(tokens, operands)
            case "signed":
                return tokens[0] + self.set(operands[0], _LOOSE)
            case "list":
                return self.fenced(self.set(operands[0]), "[]")
            case "independence":
                left, right, *given = map(self.set, operands)
                return r" \mid ".join([rf"{left} \perp {right}", *given])
            case "case":
                return self.fenced(", ".join(map(self.set, operands)), "()")
            case "formula":
                raise InputError("In a regression formula, * and : are not arithmetic.")
        loose = {"terms": (), "union": (), "chain": (), "relation": ("relation",)}.get(kind, _LOOSE)
        parts = [
            self.set(child, loose) if isinstance(child, Tree) else _SIGNS.get(child, child)
            for child in tree.children
        ]
        if kind == "terms" and self.breaks:
            return r",\allowbreak ".join(parts)
        return _GLUE.get(kind, " ").join(parts)

    def call(self, name: str, head: Token, arguments: list[ParseTree]) -> str:
        inner = r" \mid ".join(map(self.set, arguments))
        if name == "sqrt":
            return rf"\sqrt{{{inner}}}"
        square = name == "E" or self.text.startswith("[", head.end_pos)
        return _FUNCTIONS.get(name, latex_name(name)) + self.fenced(inner, "[]" if square else "()")

    def product(self, signs: list[Token], operands: list[ParseTree]) -> str:
        signed = list(zip(["*", *signs], operands, strict=True))
        above = [factor for sign, factor in signed if sign == "*"]
        below = [factor for sign, factor in signed if sign == "/"]
        if not below:
            return self.factors(above)
        minus = ""
        if above[0].data == "signed":
            minus, above[0] = above[0].children
        top, bottom = (
            self.set(side[0]) if len(side) == 1 else self.factors(side) for side in (above, below)
        )
        fraction = rf"{minus}\frac{{{top}}}{{{bottom}}}"
        if self.breaks and width(fraction) > WIDEST_PIECE:
            return rf"{minus}{self.factors(above)}\,/{_BREAK}[{bottom}]"
        return fraction

    def factors(self, factors: list[ParseTree]) -> str:
        line = previous = self.set(factors[0], _LOOSE)
        for factor in factors[1:]:
            written = self.set(factor, _LOOSE)
            if written.startswith(("-", "+")):
                written = self.fenced(written, "()")
            if re.match(r"[\d.]|\\frac", written):  # Else 2*(1/3) would read as a mixed number.
                line += r" \cdot "
            elif self.breaks:
                line += _BREAK
            else:  # A name of several letters needs room to stand apart.
                line += r"\," if r"\text" in (previous[:5], written[:5]) else " "
            line += written
            previous = written
        return line

    def fenced(self, body: str, fences: str) -> str:
        if r"\frac" in body and not self.breaks:
            return rf"\left{fences[0]}{body}\right{fences[1]}"
        return f"{fences[0]}{body}{fences[1]}"
