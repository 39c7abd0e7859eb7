"""Turn what is written as on paper, or in LaTeX, into plain text for the grammar of queries."""

import re
import unicodedata
from collections.abc import Iterator

from symident.errors import InputError, LimitError

MAX_LENGTH = 2_000

_MAX_EXPANDED = 10_000

_SPELLINGS = {
    r"\\mid\b|\\vert\b|\u2223": "|",
    r"\\(?:cdot|times)\b|[\u00d7\u00b7\u22c5\u2217]": "*",
    r"\\(?:to|rightarrow)\b|\u2192|[-\u2013\u2014=]+>": "->",
    r"\\leftarrow\b|\u2190": "<-",
    r"\\approx\b|[~\u2248]|\b(?:approx\.|approx(?:imately)?\b|about\b)": "=",
    r"\\cap\b|\u2229": ",",
    r"\\(?:emptyset|varnothing)\b|\u2205": "none",
    r"[\u2044\u2215\u00f7]|\bout of\b": "/",
    r"[\u2212\u2013\u2014]": "-",
    r"\\(?:left|right|limits|[Bb]igg?|[,;! ])|[$`\"'\u2018\u2019\u201c\u201d\u200b\ufeff]": "",
    r"\\(?:math[a-z]+|text|operatorname)\{(\w+)\}": r"\1",
    r"_\{(\d), ?(\d)\}": r"_\1\2",
    r"([_^])\{(\w+)\}": r"\1\2",
    r"\\(?=[_*|{}%]|Pr\b|sum)": "",
}
_FRACTION = re.compile(r"\\[td]?frac\{((?:[^{}]|\{[^{}]*\})*)\}\{((?:[^{}]|\{[^{}]*\})*)\}")
_REASON = re.compile(
    r"(?i)\b(?:because|since|as|which|using|by(?= [a-z]{2})|it is|already)\b"
    r"|(?<= )\((?!(?:and|or|maybe)\b)[^()]*\b[a-z]{3,}(?![(\w])[^()]*\)$"
    r"|\(\d ?d\.?p\.?\)"
)
_SUM = re.compile(
    r"(?i)(?:(?<![a-z])sum|\u03a3|\u2211)(?: over |_| )?"
    r"[{(]?((?:[a-z], ?)*(?!pr?\()[a-z])(?![a-oq-z])"
    r"(?: ?= ?0[})]?\^1| ?(?:\\in|\u2208) ?[{(]0, ?1[})]{2}|[})])?"
)


def lines(text: str) -> list[str]:
    if len(text) > MAX_LENGTH:
        raise LimitError(f"An answer may have at most {MAX_LENGTH:,} characters.")
    return [line for line in map(_tidy, text.splitlines()) if line] or [""]


def first_line(text: str) -> tuple[str, list[str]]:
    """Return the first line, with any hedge that follows it, and the other lines."""
    answer, *rest = lines(text)
    while rest and re.match(r"(?i)(?:or|maybe)\b", rest[0]):
        answer += f" {rest.pop(0)}"
    return answer, rest


def _tidy(line: str) -> str:
    line = re.sub("(?<=[0-9])(?=[\u00bc-\u00be\u2150-\u215e])", "+", line)
    text = unicodedata.normalize("NFKC", line.replace("\u00b2", "^2").replace("\u00b3", "^3"))
    for pattern, plain in _SPELLINGS.items():
        text = re.sub(pattern, plain, text)
    while _FRACTION.search(text):
        text = _FRACTION.sub(r"((\1)/(\2))", text)
    return text.partition("#")[0].strip()


def without_reason(text: str) -> str:
    """Return an answer without the words that explain it.

    >>> without_reason("0.6, because P(T=0) = 0.4"), without_reason("7 (8 cells)")
    ('0.6', '7')
    """
    return _REASON.split(text)[0].rstrip(".,;:( ")


def sides(text: str) -> list[str]:
    """Split "P(Y=1) = 6/20 = 0.3" at each = that is outside brackets."""
    cuts = [k for k, character, depth in _depths(text) if character == "=" and not depth]
    return [text[a + 1 : b].strip() for a, b in zip([-1, *cuts], [*cuts, len(text)], strict=True)]


def written_out(text: str) -> str:
    """Expand each sum over a binary variable. A sum runs to the end of its product.

    >>> written_out("1 - sum_x P(X=x) P(Y=1|x)")
    '1 - ( P(X=0) P(Y=1|x=0)+ P(X=1) P(Y=1|x=1))'
    """
    while sums := list(_SUM.finditer(text)):
        rest = text[sums[-1].end() :]
        ends = (k for k, c, depth in _depths(rest) if depth < 0 or (c in "+-" and not depth))
        end = next(ends, len(rest))
        body = rest[:end]
        for index in re.findall(r"\w", sums[-1][1]):
            body = re.sub(rf"(?i)(?<=[(,|]) ?({index}) ?(?=[,|)])", r"\1=\1", body)
            terms = [re.sub(rf"(?i)= ?{index}\b", f"={level}", body) for level in (0, 1)]
            if terms[0] == terms[1]:
                raise InputError(f"The sum is over {index}, and no term has {index} as a level.")
            body = f"({'+'.join(terms)})"
            if len(text) + len(body) > _MAX_EXPANDED:
                raise LimitError("This is far longer than any answer needs. Simplify it.")
        text = text[: sums[-1].start()] + body + rest[end:]
    return text


def _depths(text: str) -> Iterator[tuple[int, str, int]]:
    depth = 0
    for k, character in enumerate(text):
        depth += (character in "([{") - (character in ")]}")
        yield k, character, depth
