"""Read one answer as a student types it. Nothing here knows whether it is right.

Arithmetic goes through the grammar of queries, and is never run as code.
"""

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cache
from typing import Any, NamedTuple

from symident.errors import InputError, LimitError
from symident.model import expressions
from symident.model.document import from_document
from symident.model.expressions import Expr
from symident.model.names import listing
from symident.model.query_reader import read_query
from symident.model.spec import Spec
from symident.teach.problems import Kind

MAX_LENGTH = 2_000
MAX_DEGREE = 200
MAX_BITS = 4_000

Form = Mapping[str, Any]

_SPELLINGS = {
    r"\\mid\b|\\vert\b|\u2223": "|",
    r"\\(?:cdot|times)\b|[\u00d7\u00b7\u22c5\u2217]": "*",
    r"\\(?:to|rightarrow)\b|\u2192|[-\u2013\u2014=]+>": "->",
    r"[\u2044\u2215\u00f7]": "/",
    r"[\u2212\u2013]": "-",
    r"\\(?:left|right|[,;! ])|[$`\"'\u2018\u2019\u201c\u201d\u200b\ufeff]": "",
    r"\\[td]?frac\{([^{}]*)\}\{([^{}]*)\}": r"((\1)/(\2))",
    r"([_^])\{(\w+)\}": r"\1\2",
    r"\\(?=[_*|{}%])": "",
}
_SYNONYMS = {
    "yes": ("y", "true"),
    "no": ("n", "false"),
    "mcar": ("missingcompletelyatrandom",),
    "mar": ("missingatrandom",),
    "mnar": ("nmar", "missingnotatrandom", "notmissingatrandom"),
    "generic": ("generically", "genericallyidentified"),
    "identified": ("identifiable",),
    "notidentified": ("unidentified", "nonidentified", "notidentifiable"),
    "strong": ("strongcar", "scar"),
    "weakonly": ("weak", "weakcar", "weakcaronly", "onlyweak", "wcar"),
    "neither": ("none", "notcar"),
}
_ENTRY = re.compile(r"(?:^|[,;\s])((?i:pr?)\([^()]*\)|[A-Za-z]_?\d*)\s*[=:](?![^()]*\))")
_NOTHING = ("", "none", "nothing", "empty", "emptyset", "\u2205")


class Number(NamedTuple):
    value: Fraction
    places: int = 0
    """The decimal places, if it was typed as one decimal."""


def read(kind: Kind, form: Form, text: str) -> Any:
    """Return what an answer says, or raise `InputError` in words for the student."""
    if len(text) > MAX_LENGTH:
        raise LimitError(f"An answer may have at most {MAX_LENGTH:,} characters.")
    lines = [line for line in map(_tidy, text.splitlines()) if line]
    if kind in ("table", "law"):
        return _entries(lines, form)
    # An answer may be wrapped at an operator. Any other line below it is the student's working.
    answer, *rest = lines[: 1 if kind == "choice" else None] or [""]
    while rest and (answer.endswith(tuple("+-*/(,=")) or re.match(r"[+*/)=]|- ?[P(\d]", rest[0])):
        answer += f" {rest.pop(0)}"
    return _READERS[kind](answer.rstrip(".; "), form)


def is_blank(text: str) -> bool:
    """Say whether an answer is as the template left it: nothing, or entries with no values."""
    return all(re.fullmatch(r"\s*(P\([^()]*\)\s*=\s*)?", line) for line in text.splitlines())


def level_zero(entry: str) -> str:
    """Return the entry for level 0 in the same row."""
    return re.sub(r"=\d", "=0", entry, count=1)


def arithmetic(spec: Spec, text: str, functions: Sequence[str] = ()) -> Expr:
    """Read arithmetic of modest size on numbers, a model's parameters and these functions."""
    for name in re.findall(r"([^\W\d][\w.]*)\s*[(\[]", text):
        if name.lower() not in functions:
            raise InputError(f"There is no {name[:20]}( ) here. Use + - * / and write sums out.")
    query = read_query(spec, text)
    if len(query.cells) != 1 or query.is_table:
        raise InputError("This is not one number. Give each variable a level, as in P(Y=1).")
    expr = query.cells[0][1]
    if expressions.degree(expr) > MAX_DEGREE or expressions.height(expr) > MAX_BITS:
        raise LimitError("This is far longer than any answer needs. Simplify it.")
    return expr


def _tidy(line: str) -> str:
    line = re.sub("(?<=[0-9])(?=[\u00bc-\u00be\u2150-\u215e])", "+", line)
    text = unicodedata.normalize("NFKC", line.replace("\u00b2", "^2").replace("\u00b3", "^3"))
    for pattern, plain in _SPELLINGS.items():
        text = re.sub(pattern, plain, text)
    return text.partition("#")[0].strip()


def _squeezed(text: str) -> str:
    return re.sub(r"[\s_]", "", text).casefold()


def _choice(text: str, form: Form) -> str:
    def word(phrase: str) -> str:
        return re.sub(r"[\W_]", "", phrase).casefold()

    spellings = {
        spelling: option
        for option in form["options"]
        for spelling in (word(option), *_SYNONYMS.get(word(option), ()))
    }
    # A reason may follow, so long as it does not hedge with another option.
    head, *rest = re.split(r"(?i)[,:;.(]|\s-\s|\b(?:because|since|as)\b", text)
    found = spellings.get(word(text)) or spellings.get(word(head))
    others = (word(phrase) for piece in rest for phrase in re.split(r"(?i)\b(?:or|maybe)\b", piece))
    if found is None or any(spellings.get(other, found) != found for other in others if other[1:]):
        raise InputError(f"Write one of: {', '.join(form['options'])}.")
    return str(found)


def _last_side(text: str) -> str:
    """Return what follows the last = outside brackets: the answer in "P(Y=1) = 6/20 = 0.3"."""
    depth, start = 0, 0
    for k, character in enumerate(text):
        depth += (character in "([") - (character in ")]")
        if character in "=\u2248" and not depth:
            start = k + 1
    return text[start:].strip()


def _number(text: str, _: Form | None = None) -> Number:
    text = re.sub(r"^(\d+),(\d+ ?%?)$", r"\1.\2", _last_side(text))
    text = re.sub(r"(?i)(?<=\d) (parameters?|equations?)$", "", text)
    decimal = re.fullmatch(r"\d*\.(\d+) ?(%?)", text)
    try:
        value = arithmetic(_constants(), re.sub(r"^([\d.]+) ?%$", r"\1/100", text))
    except LimitError:
        raise
    except InputError:
        value = None
    if not isinstance(value, Fraction):
        raise InputError(f"{text[:40]!r} is not a number. Write one such as 3/8 or 0.375.")
    return Number(value, len(decimal[1]) + 2 * len(decimal[2]) if decimal else 0)


def _names(text: str, form: Form) -> list[str]:
    known = {_squeezed(name): name for name in form["names"]}
    text = re.sub(r"\s*(->|<-)\s*", r"\1", re.sub(r"[{}()\[\]]", " ", text))
    if _squeezed(text) in _NOTHING:
        return []
    found = []
    for word in re.split(r"(?:[\s,;&]|\band\b)+", text):
        name = "->".join(reversed(_squeezed(word).split("<-")))
        if name and name not in known:
            edges = "->" in form["names"][0]
            choices = "edges such as X -> R_Y" if edges else f"some of {listing(form['names'], 12)}"
            raise InputError(f"{word[:40]!r} cannot be listed here. List {choices}, or write none.")
        found += [known[name]] if name else []
    return list(dict.fromkeys(found))


def _polynomial(text: str, form: Form) -> Expr:
    text = _last_side(text)
    for name in form["names"]:
        text = re.sub(name, name, text, flags=re.IGNORECASE)
    symbols = "".join(form["names"])
    text = re.sub(rf"(?<=[\d){symbols}])\s*(?=[({symbols}])", "*", text)
    return arithmetic(replace(_constants(), parameters=tuple(form["names"])), text)


def _formula(text: str, form: Form) -> Expr:
    spec = from_document(form["model"])
    nodes = {_squeezed(name): name for name in spec.nodes}
    if re.search(r"(?i)sum|\u03a3|\u2211", text):
        raise InputError("Write sums out term by term.")
    text = re.sub(
        r"[A-Za-z]\w*\b(?!\s*[(\[])", lambda m: nodes.get(_squeezed(m[0]), m[0]), _last_side(text)
    )
    text = text.translate(str.maketrans("[]{}", "()()"))
    # A product written side by side binds before a division, as it does on paper.
    factor = r"(?:[PpE]r?\([^()]*\))"
    text = re.sub(rf"{factor}(?:\s*{factor})+(?!\s*\^)", r"(\g<0>)", text)
    return arithmetic(spec, re.sub(r"(?<=[\d)])\s*(?=[PpE]?r?\()", "*", text), ("p", "pr", "e"))


def _entries(lines: Sequence[str], form: Form) -> dict[str, Number]:
    """Read "P(Y=1) = 2/3", or "p = 2/3", several to a line or one each."""

    def key(name: str) -> object:
        sides = _squeezed(name).removeprefix("p(").removeprefix("pr(").removesuffix(")").split("|")
        return tuple(frozenset(side.split(",")) for side in sides)

    known = {key(name): name for name in form["entries"]}
    known |= dict(zip(map(key, form.get("letters", ())), form["entries"], strict=False))
    if "letters" in form:  # A law may give level 0 of a row in place of another.
        known |= {key(name): name for name in map(level_zero, form["entries"])}
    found: dict[str, Number] = {}
    for line in lines:
        pieces = _ENTRY.split(line)[1:]
        for name, text in zip(pieces[::2], pieces[1::2], strict=True):
            if not text.strip(",;. "):
                continue
            entry = known.get(key(name))
            if entry is None:
                raise InputError(f"{name[:40]} is not one of {listing(form['entries'], 12)}.")
            number = _number(text.strip(",; ").rstrip("."))
            if found.setdefault(entry, number).value != number.value:
                raise InputError(f"{entry} is given two values. Keep one.")
    if not found:
        raise InputError(f"Name each value, as in {form['entries'][0]} = 1/2.")
    return found


@cache
def _constants() -> Spec:
    """Return a model to read plain arithmetic against."""
    return from_document({"graph": "Y -> R_Y", "variables": {"Y": 2}})


_READERS: Mapping[str, Callable[[str, Form], Any]] = {
    "choice": _choice,
    "number": _number,
    "names": _names,
    "polynomial": _polynomial,
    "formula": _formula,
}
