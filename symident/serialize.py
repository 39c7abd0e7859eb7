"""Dataclasses to JSON and back, by msgspec."""

import json
from fractions import Fraction
from typing import Any, TypeVar

import msgspec
import numpy as np

T = TypeVar("T")

Json = Any
"""What `json.loads` returns."""


def to_builtins(value: object) -> Json:
    """Return a value as dictionaries, sequences, numbers and text. A fraction becomes text."""
    return msgspec.to_builtins(value, enc_hook=_builtin)


def to_json(value: object, indent: int | None = None) -> str:
    return json.dumps(to_builtins(value), indent=indent)


def to_finite(value: object) -> Json:
    """Return a value as strict JSON would hold it: with None for a number that is not finite."""
    return json.loads(msgspec.json.encode(value, enc_hook=_builtin))


def from_builtins(document: Json, kind: type[T]) -> T:
    """Build a dataclass. A `ValueError` names the first key that is missing or of a wrong type."""
    return msgspec.convert(document, kind, dec_hook=_fraction)


def _builtin(value: object) -> Json:
    if isinstance(value, Fraction):
        return str(value)
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise NotImplementedError(f"{type(value).__name__} has no JSON form")


def _fraction(kind: type, text: Json) -> Fraction:
    if kind is not Fraction:
        raise NotImplementedError(f"{kind.__name__} has no JSON form")
    return Fraction(text)
