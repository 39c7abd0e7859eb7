"""Read one answer as a student types it. Nothing here knows whether it is right.

Arithmetic goes through the grammar of queries, and is never run as code. Of words, only set phrases
are understood: anything else, and any hedge, is left for the teacher to read.
"""

import contextlib
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cache
from typing import NamedTuple, TypeVar

from symident.errors import InputError, LimitError
from symident.model import expressions
from symident.model.document import from_document
from symident.model.expressions import Expr
from symident.model.names import listing
from symident.model.query_reader import read_query
from symident.model.spec import Spec
from symident.teach import notation
from symident.teach.problems import Form

T = TypeVar("T")

MAX_DEGREE = 200
MAX_BITS = 4_000

_ENTRY = re.compile(
    r"(?:^[-*\s]*|[,;]\s*|(?<=[\d%])\s+|\b(?i:and|let|take|set|with|so)\s+)"
    r"((?i:pr?)\([^()]*\)|[A-Za-z]_?\d*)\s*[=:](?![^()]*\))"
)
_UNIT = re.compile(r"(?i) (?:free )?(?:parameter|equation)s?$")
_IDENTIFIED = "identifi(?:ed|able)"
_ALMOST = "(?:generically|at almost (?:every law|all laws)|almost everywhere)"
_PHRASES = {
    "yes": "y|yes|true",
    "no": "n|no|false",
    "MCAR": "mcar|(?:missing )?completely at random",
    "MAR": "mar|missing at random",
    "MNAR": "mnar|nmar|(?:missing )?not at random|not missing at random",
    "identified": f"(?:globally )?{_IDENTIFIED}(?: everywhere| at every law)?",
    "generic": rf"generic|(?:{_IDENTIFIED}\W+(?:but )?(?:only )?)?{_ALMOST}(?: {_IDENTIFIED})?",
    "not identified": f"(?:not|non|un)[ -]?{_IDENTIFIED}",
    "strong": r"both|s-?car|strong(?: car)?(?:\W+and weak)?|weak(?: car)?\W+and strong",
    "weak only": "w-?car|weak",
    "neither": "none|not (?:weak|car)|neither(?: (?:weak|strong)(?: car)? nor (?:weak|strong))?",
}
"""How each option may be said. The words "car" and "only" may follow any of them."""

_LEAD = r"\W*(?:(?:its|it is|this is|(?:the )?(?:answer|mechanism|table) is|only) )*"
_BREAK = r"[,:;.!(]| - |\b(?:and|but|or|maybe|it|its|they)\b| (?=\d)"
_CONSEQUENCE = r"\b(?:because|since|as|so|hence|thus|therefore)\b"
_NOTHING = r"(?i)-|\{ ?\}|\[ ?\]|\W*(?:none(?: needed)?|nothing|empty ?(?:set)?|no edges?)\W*"
_FILLERS = r"(?i)\b(?:and|only|just|alone|delete|remove|the|from|edges?|columns?|e\.g)\b\.?|^[-*] "


class Number(NamedTuple):
    value: Fraction
    places: int = 0
    """The decimal places, if it was typed as one decimal."""

    def is_near(self, exact: Fraction) -> bool:
        """Say whether this is a decimal whose last digit is at most one out."""
        return self.places > 0 and abs(self.value - exact) * 10**self.places < 1


def _wrappable(reader: Callable[[str, Form], T]) -> Callable[[str, Form], T]:
    """Let a line of arithmetic be wrapped at an operator. Any other line below it is working."""

    def unwrapping(text: str, form: Form) -> T:
        answer, rest = notation.first_line(text)
        whole = answer
        while rest and (whole.endswith(tuple("+-*/(,=")) or re.match(r"[-+*/)=]", rest[0])):
            whole += f" {rest.pop(0)}"
        if whole != answer:
            with contextlib.suppress(InputError):
                return reader(_bare(whole), form)
        return reader(_bare(answer), form)

    return unwrapping


@_wrappable
def number(text: str, _: Form) -> Number:
    return _number(text)


@_wrappable
def polynomial(text: str, form: Form) -> Expr:
    text = notation.sides(text)[-1]
    for name in form["names"]:
        text = re.sub(name, name, text, flags=re.IGNORECASE)
    spec = replace(_constants(), parameters=tuple(form["names"]))
    return arithmetic(spec, _products(text, "".join(form["names"])))


@_wrappable
def formula(text: str, form: Form) -> list[Expr]:
    """Return each reading. On paper, A / B C may mean A / (B C) or (A / B) C."""
    spec = from_document(form["model"])
    nodes = {_squeezed(name): name for name in spec.nodes}
    text = notation.sides(text)[-1].replace(" and ", ",").translate(str.maketrans("[]{}", "()()"))
    text = re.sub(
        r"[A-Za-z]\w*\b(?!\s*\()",
        lambda m: nodes.get(_squeezed(m[0]), m[0]),
        re.sub(r"(?<=\))\s*[x.]\s*(?=[PpE(])", "*", notation.written_out(text)),
    )
    factor = r"(?:[PpE]r?\([^()]*\))"
    grouped = re.sub(rf"(?<=/)\s*{factor}(?:\s*{factor})+(?!\s*\^)", r"(\g<0>)", text)
    return [
        arithmetic(spec, re.sub(r"(?<=[\d)])\s*(?=[PpE]?r?\()", "*", reading), ("p", "pr", "e"))
        for reading in dict.fromkeys([grouped, text])
    ]


def entries(text: str, form: Form) -> dict[str, Number]:
    """Read "P(Y=1) = 2/3", or "p = 2/3", several to a line or one each."""
    asked = form["entries"]
    known = {_unordered(name): name for name in asked}
    known |= dict(zip(map(_unordered, form.get("letters", ())), asked, strict=False))
    if "letters" in form:  # A law may give level 0 of a row in place of another.
        known |= {_unordered(name): name for name in map(level_zero, asked)}
    values: dict[str, Number] = {}
    strange = []
    for line in notation.lines(text):
        pieces = _ENTRY.split(line)[1:]
        for name, value in zip(pieces[::2], map(_bare, pieces[1::2]), strict=True):
            entry = known.get(_unordered(name))
            if entry is None:
                strange.append(name)
            elif value.strip().casefold() not in ("", "same", "unchanged"):
                given = _number(value.strip())
                if values.setdefault(entry, given).value != given.value:
                    raise InputError(f"{entry} is given two values. Keep one.")
    # Other probabilities are working. So are other letters, unless one may be a slip of the pen.
    slips = [name for name in strange if not values or "(" not in name]
    if slips and len(values) < len(asked):
        raise InputError(f"{slips[0][:40]} is not one of {listing(asked, 12)}.")
    if not values:
        raise InputError(f"Name each value, as in {asked[0]} = 1/2.")
    return values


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
            raise InputError(f"There is no {name[:20]}( ) here. Use + - * / and sums.")
    query = read_query(spec, text)
    if len(query.cells) != 1 or query.is_table:
        raise InputError("This is not one number. Give each variable a level, as in P(Y=1).")
    expr = query.cells[0][1]
    if expressions.degree(expr) > MAX_DEGREE or expressions.height(expr) > MAX_BITS:
        raise LimitError("This is far longer than any answer needs. Simplify it.")
    return expr


def _bare(text: str) -> str:
    return _UNIT.sub("", notation.without_reason(text))


def _number(text: str) -> Number:
    """Read the last side of an equation; or the side before, if the last only rounds that."""
    if twice := re.fullmatch(r"([\d./%]+) \(([^()]+)\)", text):
        with contextlib.suppress(InputError):
            first, second = sorted(map(_one_number, twice.groups()), key=lambda n: n.places)
            if first.value == second.value or second.is_near(first.value):
                return first
    *before, last = filter(None, notation.sides(text)) if text.strip("= ") else [text]
    rounded = _one_number(last)
    if before:
        with contextlib.suppress(InputError):
            exact = _one_number(before[-1])
            return exact if rounded.is_near(exact.value) else rounded
    return rounded


def _one_number(text: str) -> Number:
    text = re.sub(r"^(\d+),(\d+ ?%?)$", r"\1.\2", text)
    decimal = re.fullmatch(r"\d*\.(\d+) ?(%?)", text)
    try:
        value = arithmetic(_constants(), _products(re.sub(r"^([\d.]+) ?%$", r"\1/100", text)))
    except LimitError:
        raise
    except InputError:
        value = None
    if not isinstance(value, Fraction):
        raise InputError(f"{text[:40]!r} is not a number. Write one such as 3/8 or 0.375.")
    return Number(value, len(decimal[1]) + 2 * len(decimal[2]) if decimal else 0)


def _products(text: str, symbols: str = "") -> str:
    """Put * between factors that stand side by side, or have an x between them."""
    text = re.sub(rf"(?<=[\d){symbols}])\s*x\s*(?=[\d({symbols}])", "*", text)
    return re.sub(rf"(?<=[\d){symbols}])\s*(?=[({symbols}])", "*", text)


@cache
def _constants() -> Spec:
    """Return a model to read plain arithmetic against."""
    return from_document({"graph": "Y -> R_Y", "variables": {"Y": 2}})


def choice(text: str, form: Form) -> str:
    """Return the option that the text begins with, unless it goes on to name another."""
    meanings = {option: option for option in form["options"]} | form.get("aliases", {})

    def begun(piece: str) -> str | None:
        ending = rf"(?: car| only)*[^\w/]*?(?=$|{_BREAK})"
        matches = [
            (match.end(), option)
            for phrase, option in meanings.items()
            if (match := re.match(f"{_LEAD}(?:{_PHRASES[phrase]}){ending}", piece))
        ]
        if not matches:
            return None
        end, option = max(matches)
        # One letter after the answer is more likely a variable than "y" or "n".
        rest = (part.strip() for part in re.split(_BREAK, piece[end:]))
        others = {begun(part.removeprefix("is ")) for part in rest if part[1:]}
        return option if others <= {option, None} else None

    answer = " ".join(notation.first_line(text)[0].casefold().split())
    option = begun(re.split(_CONSEQUENCE, answer)[0].strip())
    if option is None:
        raise InputError(f"Write one of: {', '.join(form['options'])}.")
    return option


def names(text: str, form: Form) -> list[str]:
    """Read a list, which goes on for as many lines as hold only names."""
    first, *rest = notation.lines(text)
    listed = _listed(first, form)
    for line in rest:
        try:
            listed += _listed(line, form)
        except InputError:
            if re.match(r"(?i)or\b", line):
                raise
            break
    return list(dict.fromkeys(listed))


def lists_edges(form: Form) -> bool:
    """Say whether the names are edges. A stored key has no other mark of that than their arrow."""
    return "->" in form["names"][0]


def _squeezed(text: str) -> str:
    return re.sub(r"[\s_]", "", text).casefold()


def _unordered(name: str) -> object:
    """Return what is the same in all spellings of a letter, a probability or a set."""
    inside = re.sub(r"^(?:pr?\(|\{)|[)}]$", "", _squeezed(name))
    return tuple(frozenset(side.split(",")) for side in inside.split("|"))


def _listed(line: str, form: Form) -> list[str]:
    known = {_squeezed(name): name for name in form["names"]}
    aliases = {_unordered(alias): name for alias, name in form.get("aliases", {}).items()}
    text = notation.without_reason(line)
    if re.fullmatch(_NOTHING, text):
        return []
    for named in (r"(?i)\bpr?\([^()]*\)", r"\{[^{}]*\}"):
        text = re.sub(named, lambda m: f" {aliases.get(_unordered(m[0]), m[0])} ", text)
    text = re.sub(r"[{}()\[\]]", " ", re.sub(_FILLERS, " ", text.replace(" to ", "->")))
    words = re.findall(r"[^\s,;&=]+", re.sub(r"\s*(->|<-)\s*", r"\1", text))
    listed = []
    for word in words or [line]:
        name = "->".join(reversed(_squeezed(word).split("<-")))
        if name not in known:
            some = f"some of {listing(form['names'], 12)}"
            choices = "edges such as X -> R_Y" if lists_edges(form) else some
            raise InputError(f"{word[:40]!r} cannot be listed here. List {choices}, or write none.")
        listed.append(known[name])
    return listed
