"""Which names are allowed, and how names and levels are written in queries."""

import re
import unicodedata
from collections.abc import Iterable
from fractions import Fraction
from functools import lru_cache

from symident.errors import InputError

PLAIN = r"[^\W\d][\w.]*"
MAX_NAME_LENGTH = 200

_NUMBER = r"[+-]?(([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,2})?|[0-9]+/0*[1-9][0-9]*)"

_GREEK = "alpha|beta|gamma|delta|zeta|eta|theta|kappa|lambda|mu|nu|pi|rho|sigma|tau|phi|psi|omega"
_ESCAPES = {
    "\\": r"\textbackslash{}",
    "^": r"\^{}",
    "~": r"\~{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}


def clean(name: object, what: str = "name") -> str:
    """Return a name or label in the one spelling that is compared and printed."""
    text = unicodedata.normalize("NFC", str(name)).strip()
    if not is_usable(text):
        raise InputError(
            f"The {what} {text[:40]!r} cannot be used. Write 1 to {MAX_NAME_LENGTH} printable "
            "characters, with no backtick."
        )
    return text


def unspaced(text: object) -> str:
    """Return the form in which two spellings of a query or of an entry's name are compared."""
    return "".join(str(text).split())


def is_usable(text: str) -> bool:
    return 0 < len(text) <= MAX_NAME_LENGTH and text.isprintable() and "`" not in text


def number_in(label: str) -> Fraction | None:
    """Return the number that a label spells, such as 5, -0.5 or 1/3, if it spells one."""
    text = label.replace("\N{MINUS SIGN}", "-")
    return Fraction(text) if len(text) <= MAX_NAME_LENGTH and re.fullmatch(_NUMBER, text) else None


def require_decimal_point(text: str, position: int) -> None:
    """Explain an error at this position, if it is the comma of a number such as 0,5."""
    if re.fullmatch(r"\d,\d", text[max(0, position - 1) : position + 2]):
        raise InputError("Write decimals with a point, as in 0.5.", text, position) from None


@lru_cache(maxsize=4_096)
def quoted(name: str) -> str:
    """Write a name or a level as a query needs it."""
    return name if re.fullmatch(rf"{PLAIN}|[0-9]+", name) else f"`{name}`"


def probability(targets: Iterable[str], given: Iterable[str] = (), gap: str = " ") -> str:
    """Write P(targets | given) from terms that are already quoted."""
    left, right = f",{gap}".join(targets), f",{gap}".join(given)
    return f"P({left}{gap}|{gap}{right})" if right else f"P({left})"


def listing(items: Iterable[str], most: int = 6) -> str:
    """Join items as prose, cutting a long list short."""
    words = list(items)
    if len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


@lru_cache(maxsize=4_096)
def latex_name(name: str) -> str:
    """Typeset a name for math mode: a letter with a subscript, a Greek letter, or else text."""
    match = re.fullmatch(rf"([A-Za-z]|{_GREEK})(?:_?([0-9]+)|_([A-Za-z0-9]+))?", name)
    if not match:
        return rf"\text{{{latex_text(name)}}}"
    stem = f"\\{match[1]}" if len(match[1]) > 1 else match[1]
    index = match[2] or match[3]
    return f"{stem}_{{{index}}}" if index else stem


def latex_text(text: str) -> str:
    return re.sub(r"[\\^~<>|#$%&_{}]", lambda match: _ESCAPES.get(match[0], f"\\{match[0]}"), text)


def texts(value: object, key: str) -> tuple[str, ...]:
    """Return a key's value, which may be absent, one text or a list of them, as a tuple."""
    items = () if value is None else (value,) if isinstance(value, str) else value
    if not isinstance(items, list | tuple) or not all(isinstance(item, str) for item in items):
        raise InputError(f'`{key}` must be text in quotes, or a list such as ["first", "second"].')
    return tuple(items)
