"""Make `Math` cells from sympy expressions, and from the text that results hold."""

import re
from fractions import Fraction
from typing import Any

import sympy
from sympy.printing.latex import LatexPrinter

from symident.appendix.exhibits import Cell, Math
from symident.appendix.typesetting import LONG_FORMULA, formula_width, pieces, text
from symident.errors import InputError
from symident.model.arguments import Reader
from symident.model.functions import write
from symident.model.names import latex_name
from symident.report.mathml import lines_with_latex
from symident.results import Result

_BREAK = r"\,\allowbreak "
_WIDEST_PIECE = 26
_WIDEST_FRACTION = 70
"""A step of a formula has nearly a whole line for itself."""
_LONGEST = 2_000
"""A formula with more characters than this is not typeset."""
_SHORT = r"[A-Za-z]\w{0,11}"
_WORDS = re.compile(r"\\text\{([\w ,]*)\}")
_PROBABILITY = re.compile(rf"P\((?:(?:{_SHORT}|\d{{1,12}})\b[=,| ]*)+\)", re.ASCII)


class _Printer(LatexPrinter):  # type: ignore[misc]
    """Writes every function as a name and brackets outside any group, so that it can break."""

    def _print_Function(self, expr: Any, exp: str | None = None) -> str:
        word = expr.func.__name__
        head = rf"\{word}" if word in ("exp", "log", "Phi") else rf"\operatorname{{{word}}}"
        call = rf"{head}\left({', '.join(map(self._print, expr.args))}\right)"
        return f"{call}^{{{exp}}}" if exp else call

    _print_log = _print_ExpBase = _print_Function

    def _print_Piecewise(self, expr: Any) -> str:
        if [piece.expr for piece in expr.args] != [1, 0]:
            return str(super()._print_Piecewise(expr))
        return rf"\mathbf{{1}}[{self._print(expr.args[0].cond)}]"


def expression(written: str) -> Any:
    """Read text with the grammar of families, which runs none of it."""
    reader = Reader(written, {})
    return reader.value(reader.tree)


def formula(expr: Any) -> Math:
    """Typeset an expression. A long one is set so that it can break, if need be as text."""
    written = write(expr)
    names = {symbol: _factor(symbol.name) for symbol in expr.free_symbols}

    def typeset(part: Any, between: str | None = None) -> str:
        return str(_Printer({"symbol_names": names, "mul_symbol": between}).doprint(part))

    def on_a_line(term: Any) -> str:
        above, below = sympy.fraction(term)
        if below == 1 or formula_width(typeset(term)) <= _WIDEST_PIECE:
            return typeset(term, _BREAK)
        top = f"({typeset(above, _BREAK)})" if above.is_Add else typeset(above, _BREAK)
        return rf"{top}\,/{_BREAK}[{typeset(below, _BREAK)}]"

    if len(written) <= _LONGEST:
        stacked = r"\frac" in (whole := typeset(expr))
        if formula_width(whole) <= (LONG_FORMULA if stacked else _WIDEST_PIECE):
            return Math(written, r"\displaystyle " * stacked + whole)
        line = " + ".join(map(on_a_line, expr.as_ordered_terms())).replace("+ -", "-")
        line = line.replace(r"\left(", "(").replace(r"\right)", ")")
        if max(pieces(line)) <= _WIDEST_PIECE:
            return Math(written, line)
    return _as_text(written)


def _as_text(written: str) -> Math:
    runs = re.findall(r".{1,12}(?:\b|$)|.{1,12}", written)
    return Math(written, r"\allowbreak".join(rf"\text{{{text(run)}}}" for run in runs))


def _factor(written: str) -> str:
    """Give a name of several letters some room, so that it stands apart in a product."""
    latex = name(written).latex
    return rf"\mathinner{{{latex}}}" if latex.startswith(r"\text") else latex


def name(written: str) -> Math:
    """Typeset the name of a node or a parameter, or a probability such as P(Y=1|X=0)."""
    if _PROBABILITY.fullmatch(written):
        inner = re.sub(_SHORT, lambda match: latex_name(match[0]), written[2:-1])
        return Math(
            written, "P(" + inner.replace("|", r"\mid ").replace(",", r",\allowbreak ") + ")"
        )
    if re.fullmatch(_SHORT, written, re.ASCII):
        return Math(written, latex_name(written))
    return _as_text(written)


def label(written: str) -> str | Math:
    """As `name`, but what would only be text in a formula stays text, so that it can break."""
    typeset = name(written)
    is_text = typeset.latex.startswith(r"\text") and not re.fullmatch(
        r"\w{1,12}", written, re.ASCII
    )
    return written if is_text else typeset


def reread(written: str) -> Cell:
    """Typeset a number, an expression or `expression = 0` from a result, or leave it as text."""
    if re.fullmatch(r"-?\d+(/\d+)?", written) and len(written) <= LONG_FORMULA:
        return Fraction(written)
    left = written.removesuffix(" = 0")
    try:
        found = formula(expression(left))
    except InputError:
        return label(written)
    return Math(written, found.latex + " = 0" * (left != written))


def steps(result: Result) -> list[str | Math]:
    """Typeset each line of a result's formula, or leave it as text if it could not break."""
    return [
        _from_graph(line, source) or _equation(line) for line, source in lines_with_latex(result)
    ]


def _from_graph(line: str, source: str) -> Math | None:
    # The engine's LaTeX does not escape every name for pdflatex, and has long runs of words.
    if not source or source.startswith(r"\text") or not line.isascii() or "`" in line:
        return None
    source = _WORDS.sub(lambda match: _as_text(match[1]).latex, source) + r"\allowbreak"
    if max(pieces(source)) > _WIDEST_FRACTION:
        return None
    return Math(line, r"\displaystyle " * (r"\frac" in source) + source)


def _equation(line: str) -> str | Math:
    """Typeset `name = expression`, and keep any words that follow it."""
    head, verb, rest = line.partition(" is ")
    if " = " not in head or len(line) > _LONGEST:
        return line
    try:
        sides = [formula(expression(side)).latex for side in head.split(" = ")]
    except InputError:
        return line
    stacked = r"\displaystyle " * any(side.startswith(r"\displaystyle") for side in sides)
    return Math(line, stacked + rf" ={_BREAK}".join(sides) + _as_text(verb + rest).latex)
