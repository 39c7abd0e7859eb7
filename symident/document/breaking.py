r"""Where a long formula may break, for HTML and for LaTeX.

Browsers never break MathML, and TeX never breaks a group. So a formula's LaTeX is cut into runs
that each stand alone, and a writer lets a line end after any of them. A wide fraction becomes a
quotient with a slash first, and a long list under a sum is stacked.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate

WIDEST_GROUP = 70
"""A fraction or a bracket that is wider than this is opened up. It is nearly a line of A4."""

_WIDEST_RUN = 44
"""A term that is no wider than this stays on one line."""
_WIDEST_LIMIT = 30
_NO_WIDTH = "left|right|displaystyle|allowbreak|text|mathrm|mathinner|operatorname"
_SIZES = {"X": 1.6, "_": 0, "^": 0}
_TOKEN = re.compile(r"\\(?:left|right)(?![A-Za-z])\s*(?:\\[A-Za-z]+|\\?.)|\\[A-Za-z]+|\\?.", re.S)
_OPENS = re.compile(r"\{|\\begin$|\\left(?![A-Za-z])")
_CLOSES = re.compile(r"\}|\\end$|\\right(?![A-Za-z])")
_SIGNS = {"=", "+", "-", "<", ">", r"\ne", r"\le", r"\ge", r"\propto", r"\iff", r"\equiv"}
_PAUSES = {",", ";", r"\mid", r"\perp", r"\cdot", r"\times", "/"}
_SPACES = {r"\,", r"\;", "\\ ", r"\quad", r"\qquad", r"\allowbreak"}
_BRACKETS = {"(": 1, "[": 1, r"\{": 1, ")": -1, "]": -1, r"\}": -1}


@lru_cache(maxsize=4_096)
def runs(source: str) -> tuple[str, ...]:
    r"""Cut a formula into the parts between which a line may end. A short one is one part.

    >>> runs(r"P(Y \mid \mathrm{do}(X)) = \sum_{A, B} P(A) P(B \mid A, X) P(Y \mid A, B)")[2:]
    ('P(B \\mid A, X)', 'P(Y \\mid A, B)')
    """
    if width(source) <= _WIDEST_RUN:
        return (source,)
    return tuple(filter(None, (run.strip(" ") for run in _cut(_opened(source), 0))))


def with_breaks(source: str) -> str:
    """Return a formula that TeX can break between its runs."""
    return r"\allowbreak ".join(runs(source))


@lru_cache(maxsize=4_096)
def width(source: str) -> float:
    """Estimate the width of a formula, in characters, from its LaTeX."""
    return sum(pieces(source)) + 1


def pieces(source: str) -> list[float]:
    """Estimate the width of each sign, group and fraction. No line can break within one."""
    filler = re.sub(r"\\substack\{(.*?) \\\\ .*? \}", r"\1", source)
    filler = re.sub(r"\\(?:log|exp)\b", "xxxx", filler)
    filler = re.sub(rf"\\(?:{_NO_WIDTH})\b| ", "", filler)
    filler = re.sub(r"\\mid\b|[-+=<>]", "xxx", filler)
    filler = re.sub(r"\\(?!frac)(?:[A-Za-z]+|.)|[A-Zmw]", "X", filler)
    return list(_pieces(iter(re.findall(r"\\frac\{|.", filler))))


def _pieces(tokens: Iterator[str]) -> Iterator[float]:
    """Measure the tokens as far as the brace that closes their group."""
    for token in tokens:
        if token == "}":
            return
        if token == r"\frac{":
            above, _ = sum(_pieces(tokens)), next(tokens, "")
            yield 1 + max(above, sum(_pieces(tokens)))
        else:
            yield sum(_pieces(tokens)) if token == "{" else _SIZES.get(token, 1)


def _atoms(source: str) -> list[str]:
    """Return the signs and groups of a formula, each with its arguments and scripts."""
    atoms: list[str] = []
    depth = 0
    for token in _TOKEN.findall(source):
        last = atoms[-1] if atoms else " "
        is_argument = token == "{" and last[0] == "\\" and last not in _SIGNS | _PAUSES | _SPACES
        is_script = token in ("_", "^", "'") or (last[-1] in "_^" and last[-2:-1] != "\\")
        is_sized = re.fullmatch(r"\\[bB]igg?[lrm]?", last)
        if atoms and (depth or is_argument or is_script or is_sized):
            atoms[-1] += token
        else:
            atoms.append(token)
        depth += _deepening(token)
    return atoms


def _opened(source: str) -> list[str]:
    """Return the atoms of a formula, with each one that is too wide rewritten as several."""
    atoms, opened = _atoms(source), list[str]()
    for place, atom in enumerate(atoms):
        limit = re.fullmatch(r"(\\(?:sum|prod)_)(\{.*\})", atom)
        if limit and _is_one_group(limit[2]) and width(limit[2]) > 1.5 * _WIDEST_LIMIT:
            opened.append(rf"{limit[1]}{{\substack{{{_stacked(limit[2][1:-1])} }}}}")
        elif width(atom) <= (_WIDEST_RUN if atom.startswith(r"\text{") else WIDEST_GROUP):
            opened.append(atom)
        elif atom.startswith(r"\frac{") and len(sides := _atoms(atom[len(r"\frac") :])) == 2:
            opened += _quotient(sides, _stands_alone(atoms, place)) or [atom]
        elif inside := _unfenced(atom):
            opened += inside
        elif words := re.fullmatch(r"\\text\{((?:[^{}]|\{\}|\\[{}])*)\}", atom):
            for word in re.findall(r" *[^ ]+ *", words[1]):
                opened += [rf"\text{{{word}}}", r"\allowbreak"]
        else:
            opened.append(atom)
    return opened


def _unfenced(atom: str) -> list[str]:
    """Return the atoms of a group in sized brackets, with plain ones. Its script may have more."""
    tokens = _TOKEN.findall(atom)
    if tokens[0] not in (r"\left(", r"\left[", r"\left\{") or r"\middle" in tokens:
        return []
    end = _end_of_group(tokens)
    opening, closing = tokens[0].removeprefix(r"\left"), tokens[end].removeprefix(r"\right")
    if closing not in _BRACKETS:
        return []
    return [opening, *_opened("".join(tokens[1:end])), "".join([closing, *tokens[end + 1 :]])]


def _stacked(names: str) -> str:
    rows = [""]
    for atom in _atoms(names):
        if rows[-1].endswith(",") and width(rows[-1]) > _WIDEST_LIMIT:
            rows.append("")
        rows[-1] += atom
    return r" \\ ".join(rows)


def _stands_alone(atoms: list[str], place: int) -> bool:
    """Say whether a fraction is a whole term, so that no sum or factor can claim half of it."""
    before = [atom for atom in atoms[:place] if atom != " " and atom not in _SPACES]
    after = [atom for atom in atoms[place + 1 :] if atom != " " and atom not in _SPACES]
    return {*before[-1:], *after[:1]} <= {*_SIGNS, ",", ".", ";"}


def _quotient(sides: list[str], stands_alone: bool) -> list[str]:
    """Return a fraction on a line, or nothing if it has an exponent."""
    if not _is_one_group(sides[1]):
        return []
    above, below = (_opened(side[1:-1]) for side in sides)
    line = ["[", *above, "]", r"\,", "/", r"\,", "[", *below, "]"]
    return line if stands_alone else [r"\{", *line, r"\}"]


def _is_one_group(atom: str) -> bool:
    tokens = _TOKEN.findall(atom)
    return _end_of_group(tokens) == len(tokens) - 1


def _end_of_group(tokens: list[str]) -> int:
    """Return the place of the token that closes the first."""
    depths = accumulate(map(_deepening, tokens))
    return next((place for place, depth in enumerate(depths) if not depth), len(tokens) - 1)


def _deepening(token: str) -> int:
    return bool(_OPENS.match(token)) - bool(_CLOSES.match(token))


def _cut(atoms: list[str], level: int) -> Iterator[str]:
    """Cut between the terms inside so many brackets, and then within those that are still wide."""
    parts: list[list[str]] = [[]]
    depth, may_end, previous = 0, False, ""
    for atom in atoms:
        step = _BRACKETS.get(re.sub(r"^\\[bB]igg?[lr]?|[_^'].*", "", atom), 0)
        is_attached = atom in (" ", ".") or atom in _SIGNS | _PAUSES | _SPACES or step < 0
        if may_end and not is_attached:
            parts.append([])
        parts[-1].append(" " if atom == r"\allowbreak" else atom)
        depth += step
        if atom != " ":
            is_unary = atom in ("+", "-") and previous in ("", "(", "[", ",", *_SIGNS)
            ends_term = step < 0 or atom.startswith((r"\frac", r"\left", r"\text{ "))
            is_gap = ends_term or atom in _SIGNS | _PAUSES | _SPACES
            is_gap &= not (depth and atom == "=")  # An event such as R=1 stays whole.
            may_end = atom == r"\allowbreak" or (is_gap and depth <= level and not is_unary)
            previous = atom
    for part in parts:
        run = "".join(part)
        if width(run) > _WIDEST_RUN and level < 6:
            yield from _cut(part, level + 1)
        else:
            yield re.sub(r"\\ +$", r"\\;", run)
