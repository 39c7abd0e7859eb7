"""Errors. A model that is not identified is a result, never an error."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from numbers import Integral
from typing import NamedTuple

_CONTEXT = 36


class Place(NamedTuple):
    """Some characters of a text, such as a graph or a query. The first character is number 0."""

    text: str
    start: int
    length: int


class SymidentError(Exception):
    """The root of every error that symident raises."""


class InputError(SymidentError, ValueError):
    """Input that cannot be used. Given a position in a text, the message points at it.

    Attributes
    ----------
    message : str
        The sentences alone, without the excerpt of the text.
    place : Place or None
        The characters that the message points at.
    key : tuple of str
        The key of the model file that is at fault, such as ("variables", "Y"), if that is known.
    """

    def __init__(self, message: str, text: str = "", start: int = 0, length: int = 1) -> None:
        super().__init__(f"{message}\n{_excerpt(text, start, length)}" if text else message)
        self.message = message
        self.place = Place(text, start, length) if text else None
        self.key: tuple[str, ...] = ()


class LimitError(InputError):
    """Input past one of the limits in docs/limits.md."""


class NoEstimateError(SymidentError, KeyError):
    """A fit holds no estimate of this quantity. The message says why."""

    def __str__(self) -> str:
        return str(self.args[0])


class UnjustifiedError(InputError):
    """The model does not justify the method that was asked for."""


class MissingExtraError(SymidentError):
    """A feature needs a package that is not installed. The message names the extra."""


class OutOfTimeError(SymidentError):
    """The time allowed has run out."""


class UnsettledError(SymidentError):
    """A method does not apply to this model. The message says why."""


@contextmanager
def under_key(*key: str) -> Iterator[None]:
    """Lay an `InputError` of the enclosed work to this key of the model file."""
    try:
        yield
    except InputError as error:
        error.key = error.key or key
        raise


def did_you_mean(name: str, choices: Iterable[str]) -> str:
    """Return a sentence that offers the closest choice, or "" if none is close."""
    folded = {choice.casefold(): choice for choice in choices}
    close = get_close_matches(name.casefold(), folded, n=1)
    return f" Did you mean {folded[close[0]]}?" if close else ""


def whole_number(number: object, what: str, least: int = 0) -> int:
    """Return an argument that must be a whole number. `what` names it in the error."""
    if not isinstance(number, Integral) or isinstance(number, bool) or int(number) < least:
        raise InputError(f"The {what} must be a whole number, {least} or more.")
    return int(number)


def _excerpt(text: str, start: int, length: int) -> str:
    start = min(start, len(text.rstrip()))
    begin = text.rfind("\n", 0, start) + 1
    line = text[begin:].split("\n", 1)[0].rstrip()
    left = max(0, start - begin - _CONTEXT)
    shown = "".join(c if c.isprintable() else " " for c in line[left : left + 2 * _CONTEXT])
    number = text.count("\n", 0, start) + 1
    margin = f"  line {number}: " if "\n" in text.strip() else "  "
    caret = " " * (len(margin) + start - begin - left) + "^" * max(1, min(length, _CONTEXT))
    return f"{margin}{shown}\n{caret}"
